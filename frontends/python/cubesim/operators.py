"""torch_npu's operators, with its signatures and defaults.

They take NumPy arrays or torch tensors, and return the same kind. This module does only what torch_npu does before
it calls the API; the API's own rules are in the core. `options` are those of the command line, such as `soc`.
"""

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from cubesim import _core
from cubesim._core import DeviceOptions
from cubesim.dtypes import dtype_name
from cubesim.errors import INNER_ERROR, PARAM_NULLPTR, RUNTIME_ERROR, CubesimWarning, InputError, not_modelled, refusal
from cubesim.keywords import Unpack
from cubesim.options import given_fields
from cubesim.tensors import (
    FORMAT_FRACTAL_NZ,
    FORMAT_NCHW,
    FORMAT_ND,
    NzWeight,
    Placement,
    TensorList,
    as_stored,
    as_weight,
    as_weight_for,
    element_name,
    empty_weight,
    is_torch,
    note_weight,
    passed,
    place,
    placement_of,
    to_numpy,
    with_plain_values,
)

# An operator's annotations also give its schema in `torch.ops.npu`, where a type or a format is an integer.
Tensor = Annotated[Any, "Tensor"]
Code = Annotated[Any, "int"]

OUTPUT_DTYPES = ("int8", "int32", "float16", "bfloat16", "float32")
INT4_DTYPES = ("int4", "quint4x2")
INT4_PER_INT32 = 8
CONVOLUTION_FORMATS = (1, 3, 4, 30, 32, 33)  # NHWC, NC1HWC0, FRACTAL_Z and their like in three dimensions


def launch(op: str, tensors: dict[str, Any], arguments: dict[str, object], options: Mapping[str, object]) -> list[Any]:
    """The operator's outputs, of the same kind as its first tensor."""
    first = next(iter(tensors.values()))
    if first is None:
        raise refusal("the first tensor is required, but is None", PARAM_NULLPTR)
    outputs, npu_index, said = _core.launch(op, tensors, arguments, given_fields(options), is_torch(first), note_weight)
    for warning in said:
        warnings.warn(warning, CubesimWarning, stacklevel=3)
    if npu_index is None:
        return outputs
    on_device = sys.modules["torch"].ops.cubesim.on_device.default
    return [on_device(out, npu_index) for out in outputs]


def output_dtype_name(dtype: object) -> str:
    name = "int8" if dtype is None else dtype_name(dtype)
    if name not in OUTPUT_DTYPES:
        raise refusal(f"the output cannot be {name}")
    return name


def require_own_dtypes(declared: Mapping[str, tuple[Any, object]]) -> None:
    """Arguments such as `x1_dtype` reinterpret a tensor as a type that torch lacks."""
    for name, (tensor, dtype) in declared.items():
        first = tensor[0] if isinstance(tensor, TensorList) else tensor
        if dtype is not None and tensor is not None and dtype_name(dtype) != passed(first)[3]:
            if dtype_name(dtype) in INT4_DTYPES:
                raise not_modelled(f"{name} declared as {dtype_name(dtype)}; pass int4 as int32, and declare no type")
            raise refusal(f"{name} is declared as {dtype_name(dtype)}, which is not its own type")


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: Code | None = None,
    x1_dtype: Code | None = None,
    x2_dtype: Code | None = None,
    pertoken_scale_dtype: Code | None = None,
    scale_dtype: Code | None = None,
    group_sizes: Sequence[int] | None = None,
    y_scale: Tensor | None = None,
    **options: Unpack[DeviceOptions],
) -> Tensor:
    """The bits that the device writes for x1 (..., m, k) times x2 (..., k, n).

    The output is int8 unless `output_dtype` says otherwise. A plain x2 is an ND weight; `npu_format_cast(x2, 29)` or
    `x2_format="nz"` makes it NZ. For A4W4 both are int32, with eight values in each: x1 is (m, k/8), and x2 is (k, n/8)
    or a transposed view of (n, k/8).
    """
    out_dtype = output_dtype_name(output_dtype)
    if group_sizes and len(group_sizes) != len("mnk"):
        raise refusal(f"group_sizes is {list(group_sizes)}, but must have a size for each of m, n and k, or be None")
    if any(group_sizes or ()):
        raise not_modelled("the per-group and per-block modes, which group_sizes selects")
    if not (x1_dtype is x2_dtype is pertoken_scale_dtype is scale_dtype is None):
        require_own_dtypes(
            {
                "x1": (x1, x1_dtype),
                "x2": (x2, x2_dtype),
                "x1_scale": (pertoken_scale, pertoken_scale_dtype),
                "x2_scale": (scale, scale_dtype),
            }
        )
        if (
            x1_dtype is not None
            and out_dtype == "bfloat16"
            and pertoken_scale is None
            and dtype_name(scale.dtype) == "float32"
        ):
            raise refusal("torch_npu refuses x1_dtype with a float32 scale and bfloat16 output: leave x1_dtype out")

    left, transpose_x1 = as_stored(x1)
    weight, transpose_x2, is_nz = as_weight_for(left, x2)
    tensors = {
        "x1": left,
        "x2": weight,
        "x2_scale": scale,
        "x1_scale": pertoken_scale,
        "x2_offset": offset,
        "bias": bias,
        "y_scale": y_scale,
    }
    arguments: dict[str, object] = {
        "transpose_x1": transpose_x1,
        "transpose_x2": transpose_x2,
        "x2_format": options.get("x2_format") or ("nz" if is_nz else "nd"),
        "out_dtype": out_dtype,
    }
    if pertoken_scale is not None and element_name(left.dtype) == "int32":
        arguments["api"] = "v5"  # even for an NZ weight
    return launch("quant_matmul", tensors, arguments, options)[0]


def tensors_in(name: str, tensors: Sequence[Any] | None) -> TensorList:
    if tensors is not None and not isinstance(tensors, list | tuple):
        raise InputError(f"{name} must be a list of tensors: pass [{name}]")
    return TensorList(tensors or ())


def sole_tensor(name: str, tensors: Sequence[Any] | None) -> Any:
    """The tensor in a list that may have only one, or None."""
    members = tensors_in(name, tensors)
    if len(members) > 1:
        raise not_modelled(f"{name} as a list of {len(members)} tensors; only a list of one is")
    return members[0] if members else None


def by_expert(name: str, tensors: Sequence[Any] | None, has_lists: bool) -> Any:
    """The tensors of all experts, as one stack or as a list. One tensor of shape (0) stands for none."""
    members = tensors_in(name, tensors)
    if not has_lists and len(members) > 1:
        raise refusal(f"{name} is a list of {len(members)} tensors, but weight is one stack")
    return members if has_lists and members and tuple(members[0].shape) != (0,) else sole_tensor(name, members)


def npu_grouped_matmul(
    x: Sequence[Tensor],
    weight: Sequence[Tensor],
    *,
    bias: Sequence[Tensor] | None = None,
    scale: Sequence[Tensor] | None = None,
    offset: Sequence[Tensor] | None = None,
    antiquant_scale: Sequence[Tensor] | None = None,
    antiquant_offset: Sequence[Tensor] | None = None,
    per_token_scale: Sequence[Tensor] | None = None,
    group_list: Tensor | None = None,
    activation_input: Sequence[Tensor] | None = None,
    activation_quant_scale: Sequence[Tensor] | None = None,
    activation_quant_offset: Sequence[Tensor] | None = None,
    split_item: int | None = 0,
    group_type: int | None = None,
    group_list_type: int | None = 0,
    act_type: int | None = 0,
    tuning_config: Sequence[int] | None = None,
    output_dtype: Code | None = None,
    x_dtype: Code | None = None,
    weight_dtype: Code | None = None,
    scale_dtype: Code | None = None,
    per_token_scale_dtype: Code | None = None,
    **options: Unpack[DeviceOptions],
) -> list[Tensor]:
    """Each run of the rows of x (m, k) times its own expert's matrix of weight (experts, k, n).

    Every argument that is a tensor, but for `group_list`, is a list of one, and so is the result. `weight`, `scale`
    and `bias` may also have a tensor for each expert. Rows after the last group are not written, and hold garbage as on
    a device.

    A weight of int32 (experts, k, n/8) holds int4, and needs its assist as `bias`. **That call overwrites x**, as on a
    device.
    """
    has_lists = len(tensors_in("weight", weight)) > 1
    tensors = {
        "x1": sole_tensor("x", x),
        "x2": by_expert("weight", weight, has_lists),
        "bias": by_expert("bias", bias, has_lists),
        "x2_scale": by_expert("scale", scale, has_lists),
        "offset": sole_tensor("offset", offset),
        "antiquant_scale": sole_tensor("antiquant_scale", antiquant_scale),
        "antiquant_offset": sole_tensor("antiquant_offset", antiquant_offset),
        "x1_scale": sole_tensor("per_token_scale", per_token_scale),
        "group_list": group_list,
        "activation_input": sole_tensor("activation_input", activation_input),
        "activation_quant_scale": sole_tensor("activation_quant_scale", activation_quant_scale),
        "activation_quant_offset": sole_tensor("activation_quant_offset", activation_quant_offset),
    }
    if group_list is None and group_type == -1:
        raise not_modelled("group_type -1, without groups; only 0 is, the split along m")
    if tensors["x1"] is None or tensors["x2"] is None or group_list is None or group_type is None:
        raise refusal("npu_grouped_matmul needs x, weight, group_list and group_type, which is 0 for a split along m")
    if as_stored(tensors["x1"])[1]:
        raise refusal("x is a transposed view: make it contiguous")
    declared = {"x1": x_dtype, "x2": weight_dtype, "x2_scale": scale_dtype, "x1_scale": per_token_scale_dtype}
    require_own_dtypes({name: (tensors[name], dtype) for name, dtype in declared.items()})

    if isinstance(tensors["x1"], np.ndarray) and not tensors["x1"].flags.writeable:
        tensors["x1"] = tensors["x1"].copy()  # which an int4 weight's kernel may overwrite
    tensors["x2"], transposed, is_nz = as_weight(tensors["x2"])
    arguments: dict[str, object] = {
        "transpose_x2": transposed,
        "x2_format": options.get("x2_format") or ("nz" if is_nz else "nd"),
        "out_dtype": output_dtype_name(output_dtype),
        "split_item": int(split_item or 0),
        "group_type": int(group_type),
        "group_list_type": int(group_list_type or 0),
        "tensor_lists": has_lists,
        "act_type": int(act_type or 0),
        "tuning_config": None if tuning_config is None else [int(entry) for entry in tuning_config],
    }
    return launch("grouped_matmul", tensors, arguments, options)


def npu_trans_quant_param(
    scale: Tensor, offset: Tensor | None = None, round_mode: int | None = 0, **options: Unpack[DeviceOptions]
) -> Tensor:
    """Packs float32 scales and offsets into int64 scale words. Mode 0 cuts a scale to 19 bits, and mode 1 rounds it."""
    return launch("scale_pack", {"scale": scale, "offset": offset}, {"round_mode": int(round_mode or 0)}, options)[0]


def npu_dynamic_quant(
    input: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: Code | None = None,
    quant_mode: str = "pertoken",
    dst_type_max: float = 0.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor]:
    """Quantizes each row of a 16-bit input by its own peak. Returns int8 values, and the scale of each row.

    With `dst_type=torch.quint4x2` or "int4" the values are int4, and come as int32 with eight in each.
    """
    if quant_mode != "pertoken":
        raise refusal(f"quant_mode is {quant_mode!r}, but these chips quantize only per token", INNER_ERROR)
    if group_index is not None or dst_type_max != 0:
        raise not_modelled("group_index and dst_type_max")
    arguments: dict[str, object] = {"out_dtype": quantized_dtype(input, dst_type)}
    values, scale = launch("dynamic_quant", {"x": input, "smooth": smooth_scales}, arguments, options)
    return values, scale


def npu_quantize(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    dtype: Code,
    axis: int = 1,
    div_mode: bool = True,
    **options: Unpack[DeviceOptions],
) -> Tensor:
    """Rounds `input / scales + zero_points` to int8. Without `div_mode` it multiplies by `scales` instead.

    It then also takes `torch.quint4x2` or "int4", and returns int32 with eight values in each.
    """
    if div_mode:
        require_int8(dtype, on_a_device=("uint8", "quint8", "int32", "qint32"))
    out_dtype = quantized_dtype(input, dtype)
    if out_dtype == "int4" and get_npu_format(input) == FORMAT_FRACTAL_NZ:
        plain = npu_quantize(npu_format_cast(input, FORMAT_ND), scales, zero_points, dtype, axis, div_mode, **options)
        return npu_format_cast(plain, FORMAT_FRACTAL_NZ)
    if div_mode and zero_points is not None and dtype_name(zero_points.dtype) == "uint8":
        # The same numbers, in a type that the core holds.
        zero_points = zero_points.int() if is_torch(zero_points) else to_numpy(zero_points).astype(np.int32)
    tensors = {"x": input, "scale": scales, "offset": zero_points}
    # For AscendQuantV3, torch_npu takes every axis above -2 for the last.
    arguments: dict[str, object] = {"div_mode": bool(div_mode), "axis": int(axis) if div_mode or axis <= -2 else -1}
    return launch("static_quant", tensors, arguments | {"out_dtype": out_dtype}, options)[0]


def is_int4(dtype: object) -> bool:
    return dtype is not None and dtype_name(dtype) in INT4_DTYPES


def quantized_dtype(input: Tensor, dtype: object) -> str:
    if not is_int4(dtype):
        require_int8(dtype)
        return "int8"
    if not input.shape or input.shape[-1] % INT4_PER_INT32:
        raise refusal(f"the input has shape {tuple(input.shape)}, but for int4 its last size must be a multiple of 8")
    return "int4"


def require_int8(dtype: object, on_a_device: Sequence[str] = ()) -> None:
    """A device also quantizes to the types in `on_a_device`."""
    name = "int8" if dtype is None else dtype_name(dtype)
    if name in on_a_device:
        raise not_modelled(f"quantizing to {name}; only int8 is")
    if name not in ("int8", "qint8"):
        raise refusal(f"this call cannot quantize to {name}")


def npu_format_cast(
    input: Tensor, acl_format: Code, customize_dtype: Code | None = None, input_dtype: Code | None = None
) -> Tensor:
    """A copy that the device holds as NZ (format 29) or as plain rows (2 or 0), with the same shape and values.

    A torch tensor stays a tensor, and a NumPy array in NZ becomes an `NzWeight`. Of a transposed view, it is the
    storage that is converted, and the result is the same view of that. A torch tensor that has the format already is
    returned as it is, and so is one with a single axis, which cannot be NZ.
    """
    wanted = get_npu_format(acl_format) if is_torch(acl_format) else int(acl_format)
    if wanted in CONVOLUTION_FORMATS:
        raise not_modelled(f"a cast with format {wanted}; only ND (2) and FRACTAL_NZ (29) are")
    if wanted not in (FORMAT_NCHW, FORMAT_ND, FORMAT_FRACTAL_NZ):
        raise refusal(f"there is no cast to format {wanted}: ND is 2, and FRACTAL_NZ is 29", RUNTIME_ERROR)
    if customize_dtype is not None and dtype_name(customize_dtype) != passed(input)[3]:
        raise not_modelled("blocks for another type; leave customize_dtype out")
    require_own_dtypes({"input": (input, input_dtype)})
    stored, transposed = as_stored(input)
    if is_torch(input):
        if not input.is_meta:
            with_plain_values(input)  # which refuses freed memory, before torch copies it
        if wanted == get_npu_format(input) or (wanted == FORMAT_FRACTAL_NZ and input.ndim < 2):
            return input
        copy = empty_weight(stored, stored.shape).copy_(stored.detach())
        place(copy, Placement(wanted, tuple(copy.shape)[-2:]))
        return copy.transpose(-1, -2) if transposed else copy
    if wanted == FORMAT_FRACTAL_NZ:
        return NzWeight(np.array(stored, order="C"), transposed)
    return np.array(input.logical(), order="C") if isinstance(input, NzWeight) else input


def get_npu_format(tensor: Any) -> int:
    """29 for a tensor that the device holds as NZ, and otherwise 2 unless it was cast to another plain format."""
    if is_torch(tensor):
        placement = placement_of(tensor)
        return FORMAT_ND if placement is None else placement.acl_format
    return FORMAT_FRACTAL_NZ if isinstance(tensor, NzWeight) else FORMAT_ND
