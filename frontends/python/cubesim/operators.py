"""torch_npu's operators, with its signatures and defaults."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cubesim import _core
from cubesim.errors import InputError, refusal
from cubesim.options import document_of, dtype_name, fields_of
from cubesim.tensors import NzWeight, as_stored, like, raw_tensors, to_numpy

FORMAT_ND = 2
FORMAT_FRACTAL_NZ = 29


def npu_quant_matmul(
    x1: Any,
    x2: Any,
    scale: Any,
    *,
    offset: Any = None,
    pertoken_scale: Any = None,
    bias: Any = None,
    output_dtype: Any = None,
    x1_dtype: Any = None,
    x2_dtype: Any = None,
    pertoken_scale_dtype: Any = None,
    scale_dtype: Any = None,
    group_sizes: Sequence[int] | None = None,
    y_scale: Any = None,
    **options: object,
) -> Any:
    """The bits that the device writes for x1 (..., m, k) times x2 (..., k, n), as an array of x1's kind.

    The output is int8 unless `output_dtype` says otherwise. A plain x2 is an ND weight; `npu_format_cast(x2, 29)` or
    `x2_format="nz"` makes it NZ. `options` are those of the command line, such as `soc`, `tile` and `allow_cann9`.
    """
    if y_scale is not None or any(group_sizes or ()):
        raise refusal("y_scale and group_sizes belong to modes that cubesim does not model")
    left, transpose_x1 = as_stored(to_numpy(x1))
    is_nz = isinstance(x2, NzWeight)
    right, transpose_x2 = (x2.converted, x2.transposed) if is_nz else as_stored(to_numpy(x2))
    tensors = raw_tensors(
        {"x1": left, "x2": right, "x2_scale": scale, "x1_scale": pertoken_scale, "x2_offset": offset, "bias": bias}
    )
    for name, declared in {
        "x1": x1_dtype,
        "x2": x2_dtype,
        "x1_scale": pertoken_scale_dtype,
        "x2_scale": scale_dtype,
    }.items():
        if declared is not None and name in tensors and dtype_name(declared) != tensors[name][2]:
            raise refusal(f"{name} is declared as {declared}, but cubesim models only the int8 modes")

    out_dtype = "int8" if output_dtype is None else dtype_name(output_dtype).lower()
    call = {"transpose_x1": transpose_x1, "transpose_x2": transpose_x2, "out_dtype": out_dtype}
    if taken := sorted(call.keys() & options.keys()):
        raise InputError(
            f"npu_quant_matmul takes no {taken[0]}: strides carry a transposition, and output_dtype the type"
        )
    out, shape, document = _core.matmul(fields_of({"x2_format": "nz" if is_nz else "nd", **options, **call}), tensors)
    return like(x1, out.view(document_of(document)["problem"]["out_dtype"]).reshape(shape))


def npu_trans_quant_param(scale: Any, offset: Any = None, round_mode: int = 0) -> Any:
    """Packs float32 scales and offsets into int64 scale words. Mode 0 cuts a scale to 19 bits, and mode 1 rounds it."""
    if round_mode not in (0, 1):
        raise refusal(f"round_mode must be 0 or 1, not {round_mode}")
    scales = to_numpy(scale)
    offsets = np.zeros(1, np.float32) if offset is None else to_numpy(offset)
    for name, array in {"scale": scales, "offset": offsets}.items():
        if array.dtype.name != "float32" or array.size == 0 or array.shape not in ((array.size,), (1, array.size)):
            raise refusal(f"{name} is {array.dtype.name} {array.shape}, but must be float32 (n) or (1, n)")
    try:
        words = _core.pack_scales(scales.ravel().tolist(), offsets.ravel().tolist(), round_mode == 1)
    except InputError as error:
        raise refusal(str(error)) from None
    return like(scale, np.array(words, np.int64).reshape((1,) * (scales.ndim - 1) + (-1,)))


def npu_format_cast(input: Any, acl_format: int, customize_dtype: Any = None) -> Any:
    """Format 29 gives an `NzWeight` of the same logical shape, and format 2 a plain array."""
    if acl_format not in (FORMAT_ND, FORMAT_FRACTAL_NZ) or customize_dtype is not None:
        raise refusal("cubesim casts only between ND (2) and FRACTAL_NZ (29)", 361001)
    if isinstance(input, NzWeight):
        return input if acl_format == FORMAT_FRACTAL_NZ else np.ascontiguousarray(input.logical())
    return NzWeight(np.array(to_numpy(input), order="C")) if acl_format == FORMAT_FRACTAL_NZ else input
