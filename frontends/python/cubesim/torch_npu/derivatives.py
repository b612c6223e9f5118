"""The derivatives that torch_npu gives the operators here. Without one, a gradient would silently stop."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cubesim.torch_npu.host_operators.norms import rms_norm, swiglu

# The first output of each, in operators that torch can differentiate.
FORMULAS: dict[str, Callable[..., Tensor]] = {
    "npu::npu_rms_norm": lambda *arguments: rms_norm(*arguments)[0],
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
