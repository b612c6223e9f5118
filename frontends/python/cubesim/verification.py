"""`cubesim verify` as a function."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import ml_dtypes
import numpy as np

from cubesim import _core
from cubesim._core import CallOptions
from cubesim.dtypes import dtype_name
from cubesim.errors import InputError
from cubesim.keywords import Unpack, with_keywords
from cubesim.options import given_fields, warn_of
from cubesim.results import Verification
from cubesim.tensors import Array, as_stored, as_weight, element_name, is_packed_along_k, to_numpy

MATMUL_OUTPUT_DTYPES = ("int8", "int32", "float16", "bfloat16")

Reading = TypeVar("Reading")


def as_dump(tensor: object, out_dtype: object) -> Array:
    """Unsigned 16-bit integers are bit patterns: of float16 if the output is said to be that, and else of bfloat16."""
    array = to_numpy(tensor)
    if array.dtype == np.uint16:
        return array.view(np.float16 if dtype_name(out_dtype) == "float16" else ml_dtypes.bfloat16)
    return array


def compare(tensors: Mapping[str, object], options: Mapping[str, object], ulp: int | None) -> Verification:
    found = json.loads(_core.verify(given_fields(options), dict(tensors), ulp))
    cause = found["cause"] or {}
    histogram = {each["ulp"]: each["count"] for each in found["ulp_histogram"]}
    return Verification.of(found, cause=cause.get("name"), explanation=cause.get("text"), ulp_histogram=histogram)


def best_of(readings: Iterable[Reading], attempt: Callable[[Reading], Verification]) -> Verification:
    """The first reading of a dump that matches, or else the nearest. It is an error only if all are refused."""
    found: list[Verification] = []
    refusals: list[InputError] = []
    for reading in readings:
        try:
            found.append(attempt(reading))
        except InputError as error:
            refusals.append(error)
        if found and found[-1].match:
            break
    if not found:
        raise refusals[0]
    return min(found, key=lambda each: each.mismatches)


def output_dtypes_of(dump_dtype: object) -> list[object]:
    """What a matmul may have written. A float32 dump was widened from one of the 16-bit types."""
    name = dtype_name(dump_dtype)
    if name == "float32":
        return ["bfloat16", "float16"]
    if name not in MATMUL_OUTPUT_DTYPES:
        raise InputError(f"expected is {name}: pass it in the type that the device wrote, or give out_dtype")
    return [name]


def compare_matmul(tensors: dict[str, Any], options: dict[str, object], ulp: int | None) -> Verification:
    """A plain array does not say how the device held the weight, so it is tried both as ND and as NZ."""
    dtypes = [options["out_dtype"]] if options.get("out_dtype") else output_dtypes_of(tensors["expected"].dtype)
    x1, x2 = tensors["x1"], tensors["x2"]
    tensors["x1"], x1_is_transposed = as_stored(x1)
    tensors["x2"], x2_is_transposed, is_nz = as_weight(x2)
    if element_name(tensors["x1"].dtype) == "int32":  # the shapes show how int4 is packed, whatever the memory order
        tensors["x1"], x1_is_transposed = x1, False
        if options.get("transpose_x2") or not is_packed_along_k(x1, x2):
            tensors["x2"], x2_is_transposed = x2, False
    options["transpose_x1"] = bool(options.get("transpose_x1")) != x1_is_transposed
    options["transpose_x2"] = bool(options.get("transpose_x2")) != x2_is_transposed

    stated = options.get("x2_format") or ("nz" if is_nz else None)
    formats = [stated] if stated else ["nz", "nd"]
    readings = [{"out_dtype": dtype, "x2_format": x2_format} for dtype in dtypes for x2_format in formats]
    return best_of(readings, lambda reading: compare(tensors, options | reading, ulp))


@with_keywords
def verify(
    x1: Any = None,
    x2: Any = None,
    x2_scale: Any = None,
    expected: Any = None,
    *,
    x1_scale: Any = None,
    x2_offset: Any = None,
    bias: Any = None,
    tensors: Mapping[str, object] | None = None,
    ulp: int | None = None,
    **options: Unpack[CallOptions],
) -> Verification:
    """Compares a device's output with ours, bit for bit unless `ulp` is given.

    `tensors` has those of another operator than the matmul, under the names of the command's options:
    `verify(op="dynamic_quant", tensors={"x": x, "expected_scale": scale}, expected=y)`.
    """
    if expected is None:
        raise InputError("give the device's output as `expected`")
    named = {"x1": x1, "x2": x2, "x2_scale": x2_scale, "x1_scale": x1_scale, "x2_offset": x2_offset, "bias": bias}
    given = {**named, **(tensors or {}), "expected": as_dump(expected, options.get("out_dtype"))}
    is_matmul = options.get("op") in (None, "quant_matmul") and x1 is not None and x2 is not None
    found = compare_matmul(given, dict(options), ulp) if is_matmul else compare(given, options, ulp)
    warn_of(found.document)
    return found
