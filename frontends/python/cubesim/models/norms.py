"""RMSNorms as vllm-ascend runs them: with a bias, and fused with the quantizer after them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

import cubesim
from cubesim.models.layers import StaticLinear


def with_bias(norm: nn.Module, _: object, output: Tensor) -> Any:
    return output + norm.bias  # type: ignore[operator]


def add_norm_bias(norm: nn.Module, bias: Tensor) -> None:
    """vllm-ascend adds it to the output of an RMSNorm, in the model's type."""
    norm.bias = nn.Parameter(bias)
    norm.register_forward_hook(with_bias)


class Addends:
    """The two terms of a residual sum. Transformers gives a norm their rounded sum, but the kernel adds them."""

    def __init__(self) -> None:
        self.seen: dict[str, Tensor] = {}

    def watch(self, norm_before: nn.Module, branch: nn.Module) -> None:
        norm_before.register_forward_pre_hook(self.keep_residual)
        branch.register_forward_hook(self.keep_branch)

    def keep_residual(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self.seen["residual"] = inputs[0]

    def keep_branch(self, _: nn.Module, __: object, output: Tensor | tuple[Tensor, ...]) -> None:
        self.seen["branch"] = output[0] if isinstance(output, tuple) else output

    def of(self, total: Tensor) -> tuple[Tensor, Tensor]:
        """If a caller has run one layer alone, or a hook has changed the sum, the sum itself holds."""
        branch, residual = self.seen.pop("branch", None), self.seen.pop("residual", None)
        if branch is None or residual is None or branch.shape != residual.shape or not total.equal(branch + residual):
            return total, torch.zeros_like(total)
        return branch, residual


@dataclass(frozen=True)
class NormFusion:
    epsilon: float
    have_bias: bool  # zeros, where the checkpoint has none for this norm
    adds_one: bool  # to its weight, as Gemma's norm does


class QuantizingNorm(nn.Module):
    """AddRmsNormQuant in a norm's place. Its output is the int8 input of `linear`."""

    linear: StaticLinear

    def __init__(self, norm: Any, linear: StaticLinear, fusion: NormFusion) -> None:
        super().__init__()
        self.weight = norm.weight
        self.bias = getattr(norm, "bias", None)
        self.fusion = fusion
        self.addends = Addends()
        vars(self)["linear"] = linear  # no submodule, so that state_dict has its tensors once

    def forward(self, total: Tensor) -> Any:
        fusion, linear = self.fusion, self.linear
        x, residual = (each.reshape(-1, linear.in_features) for each in self.addends.of(total))
        return cubesim.npu_add_rms_norm_quant(
            x,
            residual,
            1.0 + self.weight if fusion.adds_one else self.weight,
            linear.input_scale,
            linear.offset,
            torch.zeros_like(self.weight) if self.bias is None and fusion.have_bias else self.bias,
            epsilon=fusion.epsilon,
            **linear.serving.options,
        )[0].view(total.shape)


def fuse_norms(layers: Any, linears: dict[tuple[int, bool], StaticLinear], fusion: NormFusion) -> None:
    """`linears` follow the norms to fuse, by their layer's number and whether they are in its MLP."""
    names = {False: "input_layernorm", True: "post_attention_layernorm"}
    for (number, in_mlp), linear in linears.items():
        layer = layers[number]
        setattr(layer, names[in_mlp], QuantizingNorm(getattr(layer, names[in_mlp]), linear, fusion))
    for number, in_mlp in linears:
        layer = layers[number]
        if in_mlp:
            attention = layer.linear_attn if hasattr(layer, "linear_attn") else layer.self_attn
            layer.post_attention_layernorm.addends.watch(layer.input_layernorm, attention)
        else:
            layer.input_layernorm.addends.watch(layers[number - 1].post_attention_layernorm, layers[number - 1].mlp)
