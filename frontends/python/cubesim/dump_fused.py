"""Checks the dumped calls of the fused operators, whose values are within a tolerance of a device's."""

from collections.abc import Mapping
from typing import Any

from cubesim.dump_arguments import Arguments
from cubesim.errors import not_modelled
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
    stated = {"op": "add_rms_norm_quant", "tensors": tensors, "expected": call.required("output.0"), **options}
    return best_of(epsilons, lambda epsilon: verify(**{"epsilon": epsilon} | stated))


VERIFIERS = {
    "npu_dequant_swiglu_quant": verify_dequant_swiglu,
    "npu_add_rms_norm_quant": verify_add_rms_norm_quant,
}
