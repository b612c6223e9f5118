"""GroupedMatmulSwigluQuant in its builds."""

import torch
from torch import Tensor

from cubesim import experts
from cubesim.torch_npu.library import fake_of

Outputs = tuple[Tensor, Tensor, Tensor]


def fake_outputs(x: Tensor, n: int, offset_shape: tuple[int, ...] = ()) -> Outputs:
    scale = x.new_empty(x.shape[:1], dtype=torch.float32)
    return x.new_empty((x.shape[0], n // 2), dtype=torch.int8), scale, scale.new_empty(offset_shape)


@fake_of(experts.npu_grouped_matmul_swiglu_quant)
def fake_alias(x: Tensor, weight: Tensor, group_list: Tensor, scale: Tensor, *rest: object, **named: object) -> Outputs:
    return fake_outputs(x, scale.shape[-1])


@fake_of(experts.ascend_grouped_matmul_swiglu_quant_weight_nz, "_C_ascend::grouped_matmul_swiglu_quant_weight_nz")
def fake_stacked(x: Tensor, weight: Tensor, scale: Tensor, *rest: object, **named: object) -> Outputs:
    return fake_outputs(x, scale.shape[-1])


@fake_of(
    experts.ascend_grouped_matmul_swiglu_quant_weight_nz_tensor_list,
    "_C_ascend::grouped_matmul_swiglu_quant_weight_nz_tensor_list",
)
def fake_listed(x: Tensor, weight: list[Tensor], scale: list[Tensor], *rest: object, **named: object) -> Outputs:
    return fake_outputs(x, scale[0].shape[-1], x.shape[:1])


@fake_of(experts.ascend_grouped_matmul_swiglu_quant_v2, "_C_ascend::grouped_matmul_swiglu_quant_v2")
def fake_v2(x: Tensor, weight: list[Tensor], scale: list[Tensor], *rest: object, **named: object) -> tuple[Tensor, ...]:
    return fake_outputs(x, scale[0].shape[-1])[:2]
