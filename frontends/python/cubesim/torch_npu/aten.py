"""The few ATen operators that a device is expected to have and the CPU has not, and autocast."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# As on CUDA, whose lists torch_npu follows.
AUTOCAST_DOWN = """addbmm addmm addmv addr baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input
    conv_transpose3d.input convolution einsum linear matmul mm mv prelu scaled_dot_product_attention"""
AUTOCAST_UP = """acos asin binary_cross_entropy_with_logits cdist cosh cosine_similarity cumprod cumsum erfinv exp expm1
    group_norm huber_loss kl_div l1_loss layer_norm log log10 log1p log2 log_softmax.int logsumexp mse_loss nll_loss
    nll_loss2d pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor prod prod.dim_int reciprocal rsqrt sinh smooth_l1_loss
    softmax.int softplus sum sum.dim_IntList tan"""

ATEN: Any = torch.library.Library("aten", "IMPL")
EVERYTHING: Any = torch.library.Library("_", "IMPL")


def may_swap_data(tensor: Tensor, other: Tensor) -> bool:
    """For `p.data = p.npu()`, without which Module.npu() would untie weights."""
    return all(each.layout == torch.strided and each.device.type in ("cpu", "npu") for each in (tensor, other))


def with_bias(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    inputs: Tensor, hidden: Tensor, cell: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = with_bias(hidden, hidden_bias) + with_bias(inputs, input_bias)
    admit, forget, candidate, show = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return show.sigmoid() * cell.tanh(), cell, gates


def gru_cell(
    inputs: Tensor, hidden: Tensor, state: Tensor, input_bias: Tensor | None = None, hidden_bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    given, kept = with_bias(inputs, input_bias).chunk(3, 1), with_bias(hidden, hidden_bias).chunk(3, 1)
    candidate = (given[2] + kept[2] * (kept[0] + given[0]).sigmoid()).tanh()
    return (state - candidate) * (kept[1] + given[1]).sigmoid() + candidate, candidate


def widened(product: Callable[[Tensor, Tensor], Tensor], left: Tensor, right: Tensor, dtype: torch.dtype) -> Tensor:
    return product(left.float(), right.float()).to(dtype)


def autocast(name: str, lowers: bool, *arguments: Any, **keywords: Any) -> Any:
    dtype = torch.get_autocast_dtype("npu") if lowers else torch.float32

    def cast(tensor: Tensor) -> Tensor:
        is_eligible = tensor.device.type == "npu" and tensor.is_floating_point() and tensor.dtype != torch.float64
        return tensor.to(dtype) if is_eligible else tensor

    packet, _, overload = name.partition(".")
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)):
        arguments, keywords = torch.utils._pytree.tree_map_only(Tensor, cast, (arguments, keywords))
        return getattr(getattr(torch.ops.aten, packet), overload or "default")(*arguments, **keywords)


def register() -> None:
    composites = {
        "_has_compatible_shallow_copy_type": may_swap_data,
        "_thnn_fused_lstm_cell": lstm_cell,
        "_thnn_fused_gru_cell": gru_cell,
        "mm.dtype": functools.partial(widened, torch.mm),
        "bmm.dtype": functools.partial(widened, torch.bmm),
    }
    for name, kernel in composites.items():
        ATEN.impl(name, kernel, "PrivateUse1")
        ATEN.impl(name, kernel, "AutogradPrivateUse1")
    EVERYTHING.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for names, lowers in [(AUTOCAST_DOWN, True), (AUTOCAST_UP, False)]:
        for name in names.split():
            ATEN.impl(name, functools.partial(autocast, name, lowers), "AutocastPrivateUse1")
