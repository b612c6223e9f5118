"""Checks the dumped calls of the fused operators, whose values are within a tolerance of a device's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from cubesim.dump_arguments import Arguments
from cubesim.errors import InputError, not_modelled
from cubesim.results import Verification
from cubesim.verification import best_of, verify


def verify_dequant_swiglu(call: Arguments, options: Mapping[str, Any]) -> Verification:
    """Without a dump.json, the attributes are taken to be those that frameworks pass, in either mode."""
    tensors = {
        "x": call.required("input.0", "kwargs.x"),
        "weight_scale": call.tensor("kwargs.weight_scale"),
        "x_scale": call.tensor("kwargs.activation_scale"),
        "bias": call.tensor("kwargs.bias"),
        "smooth": call.tensor("kwargs.quant_scale"),
        "offset": call.tensor("kwargs.quant_offset"),
        "group_list": call.tensor("kwargs.group_index"),
        "expected_scale": call.tensor("output.1"),
    }
    readings: list[dict[str, Any]] = [{}, {"swiglu_mode": 1}]
    if call.call.record:
        is_canns = call.call.name.startswith("NPU.")
        left = call.call.scalar(None, "activate_left")
        if call.call.scalar(None, "quant_mode") != 1 or (is_canns if left is None else not left):
            raise not_modelled("DequantSwigluQuant without quant_mode=1 and activate_left=True")
        readings = [{}]
        if call.call.scalar(None, "swiglu_mode") == 1:
            if is_canns:
                raise not_modelled("CANN's swiglu_mode 1")
            names = {"swiglu_limit": "clamp_limit", "glu_alpha": "glu_alpha", "glu_bias": "glu_bias"}
            readings = [{"swiglu_mode": 1} | {ours: call.call.scalar(None, name) for ours, name in names.items()}]
    stated = {"op": "dequant_swiglu", "tensors": tensors, "expected": call.required("output.0"), **options}
    return best_of(readings, lambda reading: verify(**reading | stated))


def verify_add_rms_norm_quant(call: Arguments, options: Mapping[str, Any]) -> Verification:
    tensors = {
        "x": call.required("input.0", "kwargs.x1"),
        "residual": call.required("input.1", "kwargs.x2"),
        "gamma": call.required("input.2", "kwargs.gamma"),
        "scale": call.required("input.3", "kwargs.scales1"),
        "offset": call.required("input.4", "kwargs.zero_points1"),
        "beta": call.tensor("input.5", "kwargs.beta"),
        "expected_sum": call.tensor("output.2"),
    }
    if call.has("input.6", "kwargs.scales2") or call.call.scalar(None, "div_mode") is False:
        raise not_modelled("AddRmsNormQuant with scales2, or without div_mode")
    epsilons = [call.call.scalar(None, "epsilon")] if call.call.record else [1e-6, 1e-5]
    stated: dict[str, Any] = {
        "op": "add_rms_norm_quant",
        "tensors": tensors,
        "expected": call.required("output.0"),
        **options,
    }
    return best_of(epsilons, lambda epsilon: verify(**{"epsilon": epsilon, **stated}))


def verify_grouped_swiglu(call: Arguments, options: Mapping[str, Any], names: Sequence[str]) -> Verification:
    """`names` are those of the arguments that may be passed by position. A list of experts gives its stack's bits."""

    def argument(name: str) -> Any:
        position = [f"input.{names.index(name)}"] if name in names else []
        return call.stacked(*position, f"kwargs.{name}")

    slots = {"x1": "x", "x2_scale": "weight_scale", "x1_scale": "x_scale", "group_list": "group_list"}
    tensors = {slot: argument(name) for slot, name in slots.items()}
    if absent := [name for slot, name in slots.items() if tensors[slot] is None]:
        raise InputError(f"the dump has no {absent[0]} for {call.call.name}")
    tensors |= {"bias": argument("weight_assist_matrix"), "expected_scale": call.tensor("output.1")}
    weight = argument("weight")
    weights = call.experts_for(tensors["x2_scale"], tensors["x1"].shape[-1]) if weight is None else [weight]
    may_be_sizes = tensors["bias"] is not None and not call.call.record  # only V2 has an assist, or takes sizes
    list_types = [0, 1] if may_be_sizes else [call.call.scalar(None, "group_list_type") or 0]
    readings: Iterator[dict[str, Any]] = (
        {"tensors": tensors | {"x2": each}, "group_list_type": kind} for each in weights for kind in list_types
    )
    stated = {"op": "grouped_swiglu", "expected": call.required("output.0"), **options}
    stated.setdefault("swiglu_limit", call.call.scalar(None, "swiglu_limit"))
    return best_of(readings, lambda reading: verify(**reading | stated))


ASCEND_ARGUMENTS = ("x", "weight", "weight_scale", "x_scale", "group_list")
TORCH_NPU_ARGUMENTS = ("x", "weight", "group_list", "weight_scale", "x_scale")

VERIFIERS: dict[str, Callable[[Arguments, Mapping[str, Any]], Verification]] = {
    "grouped_matmul_swiglu_quant_weight_nz": partial(verify_grouped_swiglu, names=ASCEND_ARGUMENTS),
    "grouped_matmul_swiglu_quant_weight_nz_tensor_list": partial(verify_grouped_swiglu, names=ASCEND_ARGUMENTS),
    "grouped_matmul_swiglu_quant_v2": partial(verify_grouped_swiglu, names=ASCEND_ARGUMENTS),
    "npu_grouped_matmul_swiglu_quant": partial(verify_grouped_swiglu, names=TORCH_NPU_ARGUMENTS),
    "npu_dequant_swiglu_quant": verify_dequant_swiglu,
    "npu_add_rms_norm_quant": verify_add_rms_norm_quant,
}
