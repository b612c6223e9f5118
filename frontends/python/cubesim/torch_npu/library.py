"""`torch.ops.npu`: the modelled operators under torch_npu's schemas, with fake kernels for tracing."""

import functools
import inspect
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_args, get_origin

import torch
from torch import Tensor

from cubesim import operators
from cubesim.errors import CubesimWarning
from cubesim.tensors import FORMAT_FRACTAL_NZ, FORMAT_ND
from cubesim.torch_npu import device

Function = Callable[..., Any]

REGISTRATIONS: list[str] = []


@functools.cache
def library_of(namespace: str) -> Any:
    return torch.library.Library(namespace, "FRAGMENT")  # type: ignore[no-untyped-call]


def schema_type(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return str(inner[1])
    if origin is tuple:
        return f"({', '.join(map(schema_type, inner))})"
    return schema_type(inner[0]) + ("[]" if origin in (list, Sequence) else "?") if inner else str(annotation.__name__)


def schema_of(operator: Function) -> str:
    signature = inspect.signature(operator)
    parts: list[str] = []
    for each in signature.parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if each.kind != each.VAR_KEYWORD:
            default = json.dumps(each.default) if isinstance(each.default, str) else each.default
            parts.append(
                f"{schema_type(each.annotation)} {each.name}" + ("" if default is each.empty else f"={default}")
            )
    return f"({', '.join(parts)}) -> {schema_type(signature.return_annotation)}"


def register(operator: Function, kernel: Function, fake: Function, qualified_name: str | None = None) -> None:
    namespace, name = (qualified_name or f"npu::{operator.__name__}").split("::")
    library = library_of(namespace)
    library.define(name + schema_of(operator))
    library.impl(name, kernel, "CPU")
    library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"{namespace}::{name}", fake, lib=library)
    if namespace == "npu":
        REGISTRATIONS.append(name)


def fake_of(operator: Function, qualified_name: str | None = None) -> Callable[[Function], None]:
    """Registers the operator, on the chosen chip. The decorated function makes its outputs, without values."""
    return lambda fake: register(
        operator, lambda *given, **named: operator(*given, **named, **device.options), fake, qualified_name
    )


@fake_of(operators.npu_quant_matmul)
def fake_quant_matmul(
    x1: Tensor, x2: Tensor, scale: Tensor, *, output_dtype: int | None = None, **rest: object
) -> Tensor:
    batch = torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])  # type: ignore[no-untyped-call]
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    return x1.new_empty((*batch, x1.shape[-2], x2.shape[-1]), dtype=dtype)


@fake_of(operators.npu_grouped_matmul)
def fake_grouped_matmul(
    x: list[Tensor], weight: list[Tensor], *, output_dtype: int | None = None, **rest: object
) -> list[Tensor]:
    dtype = getattr(torch, operators.output_dtype_name(output_dtype))
    return [x[0].new_empty((x[0].shape[0], weight[0].shape[-1]), dtype=dtype)]


@fake_of(operators.npu_trans_quant_param)
def fake_trans_quant_param(scale: Tensor, offset: Tensor | None = None, round_mode: int | None = 0) -> Tensor:
    longer = offset if offset is not None and offset.numel() > scale.numel() else scale
    return scale.new_empty(longer.shape or (1,), dtype=torch.int64)


@fake_of(operators.npu_dynamic_quant)
def fake_dynamic_quant(input: Tensor, **rest: object) -> tuple[Tensor, Tensor]:
    return input.new_empty(input.shape, dtype=torch.int8), input.new_empty(input.shape[:-1], dtype=torch.float32)


@fake_of(operators.npu_quantize)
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


register(operators.npu_format_cast, format_cast, fake_format_cast)
