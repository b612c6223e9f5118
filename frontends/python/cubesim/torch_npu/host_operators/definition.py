"""How a host operator is declared, and the checks that several share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from cubesim.errors import not_modelled, refusal

Function = Callable[..., Any]
Declared = TypeVar("Declared", bound=Function)

FLOATS = (torch.float16, torch.bfloat16, torch.float32)


@dataclass(frozen=True)
class HostOperator:
    schema: str  # with its namespace
    kernel: Function
    fake: Function
    host_arguments: tuple[str, ...]  # tensors that may be in the host's memory


OPERATORS: dict[str, HostOperator] = {}


def host_operator(
    schema: str, fake: Function | None = None, host_arguments: tuple[str, ...] = ()
) -> Callable[[Declared], Declared]:
    """Declares an operator under the vendor's schema.

    The function names the arguments that it models, and any other must keep its default. `fake` gets all of them
    by name, and makes the outputs without values. A function that never looks at a value is its own fake.
    """
    parsed = torch._C.parse_schema(schema)
    names = [argument.name for argument in parsed.arguments]
    defaults = {each.name: each.default_value for each in parsed.arguments if each.has_default_value()}

    def by_name(given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        return defaults | dict(zip(names, given, strict=False)) | named

    def declare(function: Declared) -> Declared:
        parameters = inspect.signature(function).parameters
        takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        unmodelled = [] if takes_all else [name for name in names if name not in parameters]

        def kernel(*given: Any, **named: Any) -> Any:
            arguments = by_name(given, named)
            for name in unmodelled:
                if isinstance(value := arguments.pop(name), Tensor) or value != defaults[name]:
                    raise not_modelled(f"the argument {name} of {parsed.name}")
            return function(**arguments)

        def fake_kernel(*given: Any, **named: Any) -> Any:
            return fake(**by_name(given, named)) if fake else kernel(*given, **named)

        OPERATORS[schema.partition("(")[0]] = HostOperator(schema, kernel, fake_kernel, host_arguments)
        return function

    return declare


def no_outputs(**_: object) -> None:
    """The fake of an operator that only writes its arguments."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise refusal(reason)


def require_one_of(name: str, value: object, *modelled: object) -> None:
    if value not in modelled:
        raise not_modelled(f"{name}={value!r}; only {' or '.join(map(repr, modelled))} is")


def require_one_float_type(**tensors: Tensor) -> None:
    dtypes = {tensor.dtype for tensor in tensors.values()}
    if len(dtypes) > 1 or dtypes.isdisjoint(FLOATS):
        found = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        raise refusal(f"{found}, but must be of one type: float16, bfloat16 or float32")


def require_indices(name: str, indices: Tensor, count: int) -> None:
    """torch would take a negative index from the end, where a device reads or writes outside the tensor."""
    require(((indices >= 0) & (indices < count)).all(), f"{name} has an index outside 0 to {count - 1}")


def quantize_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """int8 values, and the float32 scale of each row."""
    scale = rows.float().abs().amax(-1) / 127
    return (rows.float() / scale.unsqueeze(-1)).nan_to_num(0).round().to(torch.int8), scale
