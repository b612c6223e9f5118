"""`torch.ops.npu`: the matmuls and the operators that prepare their inputs, under torch_npu's schemas."""

import warnings
from typing import Any

import torch
from torch import Tensor

from cubesim import int4, operators
from cubesim.errors import CubesimWarning
from cubesim.tensors import FORMAT_FRACTAL_NZ, FORMAT_ND
from cubesim.torch_npu import backend
from cubesim.torch_npu.library import Function, define_simulated, fake_of, on_chosen_chip, schema_of


def schema_of_method(operator: Function) -> str:
    """torch_npu names the first argument of some operators `self`."""
    return schema_of(operator).replace("(Tensor input,", "(Tensor self,")


@fake_of(operators.npu_quant_matmul)
def fake_quant_matmul(
    x1: Tensor, x2: Tensor, scale: Tensor, *, output_dtype: int | None = None, **rest: object
) -> Tensor:
    batch = torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    is_packed_along_n = x1.dtype == torch.int32 and x2.shape[-2] != x1.shape[-1]
    n = x2.shape[-1] * (operators.INT4_PER_INT32 if is_packed_along_n else 1)
    return x1.new_empty((*batch, x1.shape[-2], n), dtype=dtype)


@fake_of(operators.npu_grouped_matmul)
def fake_grouped_matmul(
    x: list[Tensor], weight: list[Tensor], *, output_dtype: int | None = None, **rest: object
) -> list[Tensor]:
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    n = weight[0].shape[-1] * (operators.INT4_PER_INT32 if weight[0].dtype == torch.int32 else 1)
    return [x[0].new_empty((x[0].shape[0], n), dtype=dtype)]


@fake_of(operators.npu_trans_quant_param)
def fake_trans_quant_param(scale: Tensor, offset: Tensor | None = None, round_mode: int | None = 0) -> Tensor:
    longer = offset if offset is not None and offset.numel() > scale.numel() else scale
    return scale.new_empty(longer.shape or (1,), dtype=torch.int64)


def empty_int4(values: Tensor) -> Tensor:
    return values.new_empty((*values.shape[:-1], values.shape[-1] // operators.INT4_PER_INT32), dtype=torch.int32)


def empty_quantized(input: Tensor, dtype: int | None) -> Tensor:
    return empty_int4(input) if operators.is_int4(dtype) else input.new_empty(input.shape, dtype=torch.int8)


@fake_of(operators.npu_dynamic_quant)
def fake_dynamic_quant(input: Tensor, *, dst_type: int | None = None, **rest: object) -> tuple[Tensor, Tensor]:
    return empty_quantized(input, dst_type), input.new_empty(input.shape[:-1], dtype=torch.float32)


def fake_quantize(input: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: int, *rest: object) -> Tensor:
    return empty_quantized(input, dtype)


def fake_int4pack(weight: Tensor, inner_k_tiles: int = 0) -> Tensor:
    return empty_int4(weight[0] if weight.ndim == 3 else weight)


def fake_format_cast(input: Tensor, *rest: object, **keywords: object) -> Tensor:
    is_transposed = input.ndim >= 2 and not input.is_contiguous() and input.mT.is_contiguous()
    return torch.empty_like(input) if is_transposed else input.new_empty(input.shape)


def format_cast(input: Tensor, acl_format: int, *rest: object, **keywords: object) -> Any:
    if acl_format == FORMAT_FRACTAL_NZ and not torch.get_device_module("npu").config.allow_internal_format:
        warnings.warn("torch.npu.config.allow_internal_format is off, so the tensor stays ND", CubesimWarning, 2)
        acl_format = FORMAT_ND
    return operators.npu_format_cast(input, acl_format, *rest, **keywords)


def grouped_matmul_by_list(
    x: list[Tensor], weight: list[Tensor], *, group_list: list[int] | None = None, **named: object
) -> Any:
    counts = (
        None if group_list is None else backend.on_device(torch.tensor(group_list, device="cpu"), x[0].get_device())
    )
    return on_chosen_chip(operators.npu_grouped_matmul)(x, weight, group_list=counts, **named)


define_simulated(schema_of_method(operators.npu_quantize), on_chosen_chip(operators.npu_quantize), fake_quantize)
define_simulated(schema_of(int4.npu_convert_weight_to_int4pack), int4.npu_convert_weight_to_int4pack, fake_int4pack)
define_simulated(schema_of_method(operators.npu_format_cast), format_cast, fake_format_cast)
define_simulated(
    schema_of(operators.npu_grouped_matmul, "npu::npu_grouped_matmul.List").replace(
        "Tensor? group_list=", "int[]? group_list="
    ),
    grouped_matmul_by_list,
    fake_grouped_matmul,
)
