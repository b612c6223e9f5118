"""Checks the calls in a folder that msprobe has dumped."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cubesim import dump_fused
from cubesim._core import DeviceOptions
from cubesim.dtypes import dtype_name
from cubesim.dump_arguments import Arguments
from cubesim.dump_folders import DumpFolder, dump_folders
from cubesim.dump_weights import CheckpointWeights
from cubesim.errors import CubesimWarning, InputError
from cubesim.extras import require_extra
from cubesim.keywords import Path as PathName
from cubesim.keywords import Unpack
from cubesim.options import Document
from cubesim.results import Result, Verification
from cubesim.verification import best_of, output_dtypes_of, verify

MATMUL_WEIGHT = ("input.1", "kwargs.x2")


def verify_quant_matmul(call: Arguments, options: Mapping[str, Any]) -> Verification:
    x1 = call.required("input.0", "kwargs.x1")
    recorded = call.call.scalar(None, "output_dtype")  # such as "torch.bfloat16"
    arguments = {
        "x2_scale": call.required("input.2", "kwargs.scale"),
        "expected": call.required("output.0"),
        "x1_scale": call.tensor("kwargs.pertoken_scale"),
        "x2_offset": call.tensor("kwargs.offset"),
        "bias": call.tensor("kwargs.bias"),
        "out_dtype": None if recorded is None else dtype_name(recorded),
    }
    weights: Iterable[Any]
    if call.has(*MATMUL_WEIGHT):
        weights = [call.tensor(*MATMUL_WEIGHT)]
    else:
        weights = call.weights_for(arguments["x2_scale"], x1.shape[-1])
    # msprobe makes each tensor contiguous, so a weight that was a transposed view no longer shows it.
    readings = itertools.chain.from_iterable(map(both_orders, weights))
    return best_of(readings, lambda weight: verify(x1, weight, **{**arguments, **options}))


def both_orders(weight: Any) -> list[Any]:
    if weight.ndim < 2 or not weight.is_contiguous():
        return [weight]
    return [weight, weight.mT.contiguous().mT]


def verify_grouped_matmul(call: Arguments, options: Mapping[str, Any]) -> Verification:
    """msprobe numbers the tensors of a list. The weight's format and order change nothing in this operator's bits."""
    expected = call.required("output.0", "output.0.0")
    tensors = {
        "x1": call.required("input.0.0", "kwargs.x.0"),
        "x2_scale": call.stacked("kwargs.scale"),
        "x1_scale": call.tensor("kwargs.per_token_scale.0"),
        "bias": call.stacked("kwargs.bias"),
        "group_list": call.required("kwargs.group_list"),
    }
    weights: Iterable[Any]
    if (dumped := call.stacked("input.1", "kwargs.weight")) is not None:
        weights = [dumped]
    elif tensors["x2_scale"] is None:
        raise InputError("msprobe 26.1 and later saves no NZ weight, and without scales none is found in a checkpoint")
    else:
        weights = call.experts_for(tensors["x2_scale"], tensors["x1"].shape[-1])
    recorded = call.call.scalar(None, "group_list_type")
    list_types = [recorded or 0] if call.call.record else [2] if tensors["group_list"].ndim == 2 else [0, 1]
    readings: Iterator[dict[str, Any]] = (
        {"tensors": tensors | {"x2": weight}, "group_list_type": list_type, "out_dtype": dtype}
        for weight in weights
        for list_type in list_types
        for dtype in output_dtypes_of(expected.dtype)
    )
    has_scale_words = tensors["x2_scale"] is not None and tensors["x2_scale"].ndim == 3  # as an int4 weight does
    stated = {"op": "grouped_matmul", "x2_format": "nz" if has_scale_words else "nd", "expected": expected, **options}
    return best_of(readings, lambda reading: verify(**reading | stated))


def quantized_as(output: Any) -> str:
    return "int4" if dtype_name(output.dtype) == "int32" else "int8"


def verify_dynamic_quant(call: Arguments, options: Mapping[str, Any]) -> Verification:
    tensors = {
        "x": call.required("input.0", "kwargs.input"),
        "smooth": call.tensor("kwargs.smooth_scales"),
        "expected_scale": call.tensor("output.1"),
    }
    expected = call.required("output.0")
    return verify(op="dynamic_quant", tensors=tensors, expected=expected, out_dtype=quantized_as(expected), **options)


def verify_quantize(call: Arguments, options: Mapping[str, Any]) -> Verification:
    tensors = {
        "x": call.required("input.0", "kwargs.input"),
        "scale": call.required("input.1", "kwargs.scales"),
        "offset": call.tensor("input.2", "kwargs.zero_points"),
    }
    expected = call.required("output.0")
    recorded = call.call.scalar(5, "div_mode")
    modes = [recorded] if recorded is not None else [True] if call.call.record else [False, True]
    stated = {"op": "static_quant", "expected": expected, "out_dtype": quantized_as(expected), **options}
    return best_of(modes, lambda mode: verify(tensors=tensors, div_mode=mode, **stated))


VERIFIERS = {
    "npu_quant_matmul": verify_quant_matmul,
    "npu_grouped_matmul": verify_grouped_matmul,
    "npu_dynamic_quant": verify_dynamic_quant,
    "npu_quantize": verify_quantize,
    **dump_fused.VERIFIERS,
}


@dataclass(frozen=True)
class DumpVerification(Result):
    """True if every call was checked and matches. `calls` has a row for each, in the order in which they ran."""

    match: bool
    calls: list[Document] = field(repr=False)
    first_difference: Document | None

    def __bool__(self) -> bool:
        return self.match


def check_call(arguments: Arguments, options: Mapping[str, Any]) -> tuple[Document, Verification | None]:
    try:
        arguments.require_listed()
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("ignore", CubesimWarning)
            found = VERIFIERS[arguments.call.operator](arguments, options)
    except InputError as error:
        return {"match": False, "error": str(error)}, None
    kept = ("title", "grade", "match", "elements", "mismatches", "accepted", "max_ulp", "cause", "warnings")
    return {key: found.document[key] for key in kept}, found


def why_no_tensors(folders: list[DumpFolder]) -> str:
    index = next((each.index for each in folders if each.index), {})
    task, level = index.get("task"), index.get("level")
    if level not in (None, "L1", "mix"):
        return f"it was dumped at the level {level}, and msprobe saves operators' calls only at L1 or mix"
    if task != "tensor":
        return "msprobe saves them with the task 'tensor'"
    if any(each.calls(VERIFIERS) for each in folders):
        return "dump.json lists calls of them, but their .pt files are absent: copy dump_tensor_data too"
    return "dump.json lists no call of them either, so none ran, or the dump's scope left them out"


def verify_dump(
    folder: PathName, *, ulp: int | None = None, checkpoint: PathName | None = None, **options: Unpack[DeviceOptions]
) -> DumpVerification:
    """Checks every call of a modelled operator in a folder that msprobe has dumped, or in the folders below it.

    Weights that the dump lacks are taken from the `checkpoint`, which is a model's folder.
    """
    if not Path(folder).is_dir():
        raise InputError(f"there is no folder '{folder}'")
    folders = dump_folders(Path(folder))
    calls = [(each.path, call) for each in folders for call in each.calls(VERIFIERS)]
    if not any(call.files for _, call in calls):
        raise InputError(f"{folder}: it has no tensors of {', '.join(VERIFIERS)}; {why_no_tensors(folders)}")
    require_extra("torch", "torch", "reading a dump")
    weights = None if checkpoint is None else CheckpointWeights(Path(checkpoint))
    stated = {name: value for name, value in options.items() if value is not None} | {"ulp": ulp}
    rows: list[Document] = []
    first_difference = None
    for place, call in calls:
        name = (place / call.name).relative_to(folder).as_posix()
        row, found = check_call(Arguments(call, weights), stated)
        rows.append({"call": name} | row)
        if first_difference is None and found is not None and not found.match:
            first_difference = found.document | {"call": name}
    if all("error" in row for row in rows):
        raise InputError(f"{rows[0]['call']}: {rows[0]['error']}")
    for each in folders:
        if each.is_hollow:
            error = "it has neither a dump.json nor any tensor"
            rows.append({"call": each.path.relative_to(folder).as_posix(), "match": False, "error": error})
    match = all(row["match"] for row in rows)
    return DumpVerification.of(
        {
            "format_version": 1,
            "command": "verify_dump",
            "match": match,
            "calls": rows,
            "first_difference": first_difference,
        }
    )
