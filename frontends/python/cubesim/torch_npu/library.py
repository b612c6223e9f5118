"""`torch.ops.npu`: the modelled operators under torch_npu's schemas, with fake kernels for tracing."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cubesim import operators
from cubesim.errors import CubesimWarning
from cubesim.tensors import FORMAT_FRACTAL_NZ, FORMAT_ND
from cubesim.torch_npu import device


def fake_quant_matmul(
    x1: Tensor, x2: Tensor, scale: Tensor, *, output_dtype: int | None = None, **rest: object
) -> Tensor:
    batch = torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])  # type: ignore[no-untyped-call]
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    return x1.new_empty((*batch, x1.shape[-2], x2.shape[-1]), dtype=dtype)


def fake_grouped_matmul(
    x: list[Tensor], weight: list[Tensor], *, output_dtype: int | None = None, **rest: object
) -> list[Tensor]:
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    return [x[0].new_empty((x[0].shape[0], weight[0].shape[-1]), dtype=dtype)]


def fake_trans_quant_param(scale: Tensor, offset: Tensor | None = None, round_mode: int | None = 0) -> Tensor:
    longer = offset if offset is not None and offset.numel() > scale.numel() else scale
    return scale.new_empty(longer.shape or (1,), dtype=torch.int64)


def fake_dynamic_quant(input: Tensor, **rest: object) -> tuple[Tensor, Tensor]:
    return input.new_empty(input.shape, dtype=torch.int8), input.new_empty(input.shape[:-1], dtype=torch.float32)


def fake_quantize(input: Tensor, *rest: object) -> Tensor:
    return input.new_empty(input.shape, dtype=torch.int8)


def fake_format_cast(input: Tensor, *rest: object, **keywords: object) -> Tensor:
    is_transposed = input.ndim >= 2 and not input.is_contiguous() and input.mT.is_contiguous()
    return torch.empty_like(input) if is_transposed else input.new_empty(input.shape)


def format_cast(input: Tensor, acl_format: int, *rest: object, **keywords: object) -> Any:
    if acl_format == FORMAT_FRACTAL_NZ and not device.config.allow_internal_format:
        warnings.warn("torch.npu.config.allow_internal_format is off, so the tensor stays ND", CubesimWarning, 2)
        acl_format = FORMAT_ND
    return operators.npu_format_cast(input, acl_format, *rest, **keywords)


def on_the_chosen_chip(operator: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **keywords: operator(*arguments, **keywords, **device.options)


class Registration(NamedTuple):
    schema: str
    kernel: Callable[..., Any]
    fake: Callable[..., Any]


REGISTRATIONS = {
    "npu_quant_matmul": Registration(
        "(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, Tensor? pertoken_scale=None, Tensor? bias=None,"
        " int? output_dtype=None, int? x1_dtype=None, int? x2_dtype=None, int? pertoken_scale_dtype=None,"
        " int? scale_dtype=None, int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor",
        on_the_chosen_chip(operators.npu_quant_matmul),
        fake_quant_matmul,
    ),
    "npu_grouped_matmul": Registration(
        "(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None, Tensor[]? scale=None, Tensor[]? offset=None,"
        " Tensor[]? antiquant_scale=None, Tensor[]? antiquant_offset=None, Tensor[]? per_token_scale=None,"
        " Tensor? group_list=None, Tensor[]? activation_input=None, Tensor[]? activation_quant_scale=None,"
        " Tensor[]? activation_quant_offset=None, int? split_item=0, int? group_type=None, int? group_list_type=0,"
        " int? act_type=0, int[]? tuning_config=None, int? output_dtype=None, int? x_dtype=None,"
        " int? weight_dtype=None, int? scale_dtype=None, int? per_token_scale_dtype=None) -> Tensor[]",
        on_the_chosen_chip(operators.npu_grouped_matmul),
        fake_grouped_matmul,
    ),
    "npu_trans_quant_param": Registration(
        "(Tensor scale, Tensor? offset=None, int? round_mode=0) -> Tensor",
        on_the_chosen_chip(operators.npu_trans_quant_param),
        fake_trans_quant_param,
    ),
    "npu_dynamic_quant": Registration(
        "(Tensor input, *, Tensor? smooth_scales=None, Tensor? group_index=None, int? dst_type=None,"
        ' str quant_mode="pertoken", float dst_type_max=0.0) -> (Tensor, Tensor)',
        on_the_chosen_chip(operators.npu_dynamic_quant),
        fake_dynamic_quant,
    ),
    "npu_quantize": Registration(
        "(Tensor input, Tensor scales, Tensor? zero_points, int dtype, int axis=1, bool div_mode=True) -> Tensor",
        on_the_chosen_chip(operators.npu_quantize),
        fake_quantize,
    ),
    "npu_format_cast": Registration(
        "(Tensor input, int acl_format, int? customize_dtype=None, int? input_dtype=None) -> Tensor",
        format_cast,
        fake_format_cast,
    ),
}

LIBRARY = torch.library.Library("npu", "FRAGMENT")  # type: ignore[no-untyped-call]

for name, (schema, kernel, fake) in REGISTRATIONS.items():
    LIBRARY.define(name + schema)  # type: ignore[no-untyped-call]
    LIBRARY.impl(name, kernel, "CPU")  # type: ignore[no-untyped-call]
    LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")  # type: ignore[no-untyped-call]
    torch.library.register_fake(f"npu::{name}", fake, lib=LIBRARY)
