"""The experts' gate and up projection, fused with SwiGLU and a new quantization: GroupedMatmulSwigluQuant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cubesim._core import DeviceOptions
from cubesim.errors import not_modelled, refusal
from cubesim.keywords import Unpack
from cubesim.operators import Tensor, launch, tensors_in
from cubesim.tensors import TensorList, as_weight, is_torch


def launch_swiglu(tensors: dict[str, Any], arguments: dict[str, object], options: Mapping[str, object]) -> list[Any]:
    weight = as_weight(tensors["x2"])
    if weight.transposed:
        raise not_modelled("a transposed view as the weight of GroupedMatmulSwigluQuant")
    arguments["x2_format"] = options.get("x2_format") or ("nz" if weight.is_nz else "nd")
    arguments["tensor_lists"] = isinstance(weight.stored, TensorList)
    return launch("grouped_swiglu", tensors | {"x2": weight.stored}, arguments, options)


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
    values, scale = launch_swiglu(tensors, {"swiglu_limit": float(swiglu_limit)}, options)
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
