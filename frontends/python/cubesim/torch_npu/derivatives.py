"""The derivatives that torch_npu gives the operators here. Without one, a gradient would silently stop."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Tensor:
    return torch.rms_norm(x.float(), gamma.shape, gamma.float(), epsilon).to(x.dtype)


def swiglu(x: Tensor, dim: int = -1) -> Tensor:
    gate, up = x.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * up).to(x.dtype)


# The first output of each, in operators that torch can differentiate.
FORMULAS: dict[str, Callable[..., Tensor]] = {
    "npu::npu_rms_norm": rms_norm,
    "npu::npu_swiglu": swiglu,
    "npu::npu_format_cast": lambda x, *_: x * 1,
}


def register(name: str, library: Any) -> None:
    def save(ctx: Any, inputs: tuple[Any, ...], output: Any, keyword_only_inputs: Any = None) -> None:
        ctx.save_for_backward(*(each for each in inputs if isinstance(each, Tensor)))
        ctx.others = [each for each in inputs if not isinstance(each, Tensor)]  # which follow the tensors

    def backward(ctx: Any, gradient: Tensor, *_: Tensor) -> tuple[Any, ...]:
        pull_back = torch.func.vjp(lambda *tensors: FORMULAS[name](*tensors, *ctx.others), *ctx.saved_tensors)[1]
        return *pull_back(gradient), *(None for _ in ctx.others)

    torch.library.register_autograd(name, backward, setup_context=save, lib=library)
