"""Defines operators under `torch.ops` for the device, with fake kernels for tracing."""

import functools
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_args, get_origin

import torch

from cubesim.torch_npu import backend, chip, derivatives

Function = Callable[..., Any]

# The dispatch key of a kernel that only the backend calls, on host views. See backend/host_kernel.hpp.
DEVICE_ONLY = "PrivateUse3"

DEFINED: list[str] = []  # as "npu::npu_quantize", with any overload after a dot


@functools.cache
def library_of(name: str) -> Any:
    return torch.library.Library(name.partition("::")[0], "FRAGMENT")


def declare(schema: str, fake: Function | None) -> str:
    """Returns the operator's name."""
    name = schema.partition("(")[0].strip()
    library_of(name).define(schema.partition("::")[2])
    if name in derivatives.FORMULAS:
        derivatives.register(name, library_of(name))
    else:
        library_of(name).impl(name, torch.library.fallthrough_kernel, "Autograd")
    if fake is not None:
        torch.library.register_fake(name, fake, lib=library_of(name))
    DEFINED.append(name)
    return name


def implement(name: str, function: Function, on_host: Sequence[str] = ()) -> None:
    """Gives an operator a device kernel, which gets host views and returns host tensors. It takes no device time.

    The arguments named in `on_host` may be host tensors.
    """
    library_of(name).impl(name, function, DEVICE_ONLY)
    backend.run_on_host(name, on_host)


def define(schema: str, function: Function, fake: Function | None, on_host: Sequence[str] = ()) -> None:
    """The same for a new operator, whose schema starts with its namespace."""
    implement(declare(schema, fake), function, on_host)


def define_simulated(schema: str, kernel: Function, fake: Function) -> None:
    """The kernel gets the device's own tensors, which it passes to `operators.launch`."""
    name = declare(schema, fake)
    library_of(name).impl(name, kernel, "PrivateUse1")


def schema_type(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return str(inner[1])
    if origin is tuple:
        return f"({', '.join(map(schema_type, inner))})"
    return schema_type(inner[0]) + ("[]" if origin in (list, Sequence) else "?") if inner else str(annotation.__name__)


def schema_of(operator: Function, name: str | None = None) -> str:
    """From its annotations. By default it has its own name, in the namespace npu."""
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
    return f"{name or 'npu::' + operator.__name__}({', '.join(parts)}) -> {schema_type(signature.return_annotation)}"


def on_chosen_chip(operator: Function) -> Function:
    return lambda *given, **named: operator(*given, **named, **chip.options)


def fake_of(operator: Function, name: str | None = None) -> Callable[[Function], Function]:
    """Defines one of cubesim's operators for the device. The decorated function makes its outputs, without values."""

    def define_with(fake: Function) -> Function:
        define_simulated(schema_of(operator, name), on_chosen_chip(operator), fake)
        return fake

    return define_with
