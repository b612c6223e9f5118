"""The experts' gate and up projection, fused with SwiGLU and a new quantization: GroupedMatmulSwigluQuant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cubesim._core import DeviceOptions
from cubesim.errors import not_modelled, refusal
from cubesim.keywords import Unpack
from cubesim.operators import Tensor, launch, sole_tensor, tensors_in
from cubesim.tensors import TensorList, as_weight, is_torch


def launch_swiglu(tensors: dict[str, Any], arguments: dict[str, object], options: Mapping[str, object]) -> list[Any]:
    weight, transposed, is_nz = as_weight(tensors["x2"])
    if transposed:
        raise not_modelled("a transposed view as the weight of GroupedMatmulSwigluQuant")
    arguments["x2_format"] = options.get("x2_format") or ("nz" if is_nz else "nd")
    arguments["tensor_lists"] = isinstance(weight, TensorList)
    return launch("grouped_swiglu", tensors | {"x2": weight}, arguments, options)


def unwritten_like(scale: Any, shape: tuple[int, ...]) -> Any:
    """The offset that a device returns and never writes."""
    return scale.new_full(shape, np.nan) if is_torch(scale) else np.full(shape, np.nan, np.float32)


def ascend_grouped_matmul_swiglu_quant_weight_nz(
    x: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    x_scale: Tensor,
    group_list: Tensor,
    *,
    bias: Tensor | None = None,
    offset: Tensor | None = None,
    swiglu_limit: float = 0.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor, Tensor]:
    """vllm-ascend's operator in `torch.ops._C_ascend`, for x (m, k) and an NZ weight (experts, k, n).

    The first half of the columns are gates, and `group_list` holds running totals. Returns int8 values (m, n / 2), the
    scale of each row, and an offset that is not written. Nor are the rows after the last group. `bias` and `offset` are
    ignored, as on a device.
    """
    tensors = {"x1": x, "x2": weight, "x2_scale": weight_scale, "x1_scale": x_scale, "group_list": group_list}
    tensors |= {"ignored_bias": bias, "ignored_offset": offset}
    values, scale = launch_swiglu(tensors, {"api_version": 1, "swiglu_limit": float(swiglu_limit)}, options)
    return values, scale, unwritten_like(scale, tuple(scale.shape) if isinstance(weight, TensorList) else ())


def ascend_grouped_matmul_swiglu_quant_weight_nz_tensor_list(
    x: Tensor,
    weight: Sequence[Tensor],
    weight_scale: Sequence[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    *,
    bias: Tensor | None = None,
    offset: Tensor | None = None,
    swiglu_limit: float = 0.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor, Tensor]:
    """The same bits, from an NZ weight (k, n) and a scale (n) for each expert."""
    weights, scales = tensors_in("weight", weight), tensors_in("weight_scale", weight_scale)
    if not (weights and scales):
        raise refusal("weight and weight_scale need a tensor for each expert")
    return ascend_grouped_matmul_swiglu_quant_weight_nz(
        x, weights, scales, x_scale, group_list, bias=bias, offset=offset, swiglu_limit=swiglu_limit, **options
    )


def ascend_grouped_matmul_swiglu_quant_v2(
    x: Tensor,
    weight: Sequence[Tensor],
    weight_scale: Sequence[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    smooth_scale: Tensor | None = None,
    weight_assist_matrix: Sequence[Tensor] | None = None,
    bias: Tensor | None = None,
    dequant_mode: int | None = 0,
    dequant_dtype: int | None = 0,
    quant_mode: int | None = 0,
    quant_dtype: int | None = 0,
    transpose_weight: bool = False,
    group_list_type: int = 0,
    tuning_config: Sequence[int] | None = None,
    swiglu_limit: float = 0.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor]:
    """vllm-ascend's operator for W4A8 experts. Returns int8 values (m, n / 2), and the scale of each row.

    Each list has one tensor: the NZ weight as int32 (experts, k, n / 8), its int64 scale words (experts, n), and its
    float32 assist bias (experts, n). Unlike `npu_grouped_matmul`, it leaves x as it is.
    """
    if transpose_weight:
        raise not_modelled("transpose_weight in GroupedMatmulSwigluQuantV2")
    tensors = {
        "x1": x,
        "x2": sole_tensor("weight", weight),
        "x2_scale": sole_tensor("weight_scale", weight_scale),
        "bias": sole_tensor("weight_assist_matrix", weight_assist_matrix),
        "x1_scale": x_scale,
        "group_list": group_list,
        "smooth": smooth_scale,
        "ignored_bias": bias,
    }
    if tensors["x2"] is None:
        raise refusal("weight needs a tensor")
    arguments: dict[str, object] = {
        "api_version": 2,
        "dequant_mode": int(dequant_mode or 0),
        "quant_mode": int(quant_mode or 0),
        "group_list_type": int(group_list_type),
        "tuning_config": [int(entry) for entry in tuning_config or ()],
        "swiglu_limit": float(swiglu_limit),
    }
    values, scale = launch_swiglu(tensors, arguments, options)
    return values, scale


def npu_grouped_matmul_swiglu_quant(
    x: Tensor,
    weight: Tensor,
    group_list: Tensor,
    weight_scale: Tensor,
    x_scale: Tensor,
    *,
    bias: Tensor | None = None,
    offset: Tensor | None = None,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor, Tensor]:
    """torch_npu's operator. It runs the kernel of `ascend_grouped_matmul_swiglu_quant_weight_nz`, without a limit."""
    return ascend_grouped_matmul_swiglu_quant_weight_nz(
        x, weight, weight_scale, x_scale, group_list, bias=bias, offset=offset, **options
    )
