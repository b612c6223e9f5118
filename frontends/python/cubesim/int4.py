"""Packing int4 weights, which torch_npu does on the host."""

import warnings

import numpy as np

from cubesim.errors import CubesimWarning, refusal
from cubesim.operators import INT4_PER_INT32, Tensor, get_npu_format, npu_format_cast
from cubesim.tensors import FORMAT_FRACTAL_NZ, element_name, is_torch, to_numpy


def npu_convert_weight_to_int4pack(weight: Tensor, inner_k_tiles: int = 0) -> Tensor:
    """Packs an int32 matrix of values from -8 to 7 along its rows, eight to an int32 with the first one lowest.

    An NZ weight stays NZ, and `inner_k_tiles` is ignored.
    """
    values = to_numpy(weight)
    if element_name(values.dtype) != "int32" or values.ndim not in (2, 3) or values.size == 0:
        raise refusal(f"the weight is {values.dtype} {values.shape}, but must be a matrix of int32 that is not empty")
    is_contiguous = weight.is_contiguous() if is_torch(weight) else values.flags.c_contiguous
    if not is_contiguous or values.shape[-1] % INT4_PER_INT32:
        raise refusal(f"the weight of shape {values.shape} must be contiguous, and its last size a multiple of 8")
    if values.ndim == 3:
        warnings.warn("a device returns only the first matrix of a 3-D weight: flatten it first", CubesimWarning, 2)
        values = values[0]
    if values.min() < -8 or values.max() > 7:
        warnings.warn("the weight has values outside -8 to 7, which keep only their low four bits", CubesimWarning, 2)
    nibbles = values.astype(np.uint8)
    packed = (nibbles[:, 0::2] & 15 | nibbles[:, 1::2] << 4).view(np.int32)
    result = weight.new_tensor(packed) if is_torch(weight) else packed
    return npu_format_cast(result, FORMAT_FRACTAL_NZ) if get_npu_format(weight) == FORMAT_FRACTAL_NZ else result
