"""The routed and the shared experts of a layer, with the launches that vllm-ascend makes for them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

import cubesim
from cubesim.models.layers import DynamicLinear, Int8Module, Part, Serving, joined
from cubesim.tensors import Blocks

SIZES = 1  # the group_list_type of a list of row counts


def stacked_scales(experts: Sequence[Sequence[Part]]) -> Tensor:
    return torch.stack([joined(parts, "weight_scale") for parts in experts])


class GroupedLinear(Int8Module):
    """The same projection of every expert, for quantized rows that are sorted by expert."""

    def __init__(self, experts: Sequence[Sequence[Part]], serving: Serving) -> None:
        super().__init__(experts, serving, is_stack=True)
        self.scale = stacked_scales(experts).to(serving.scale_dtype)

    def operands(self) -> dict[str, Any]:
        return {"weight": [self.blocks()], "scale": [self.scale], "output_dtype": self.serving.dtype}

    def forward(self, values: Tensor, token_scale: Tensor, rows_per_expert: Tensor) -> Any:
        return cubesim.npu_grouped_matmul(
            [values],
            per_token_scale=[token_scale],
            group_list=rows_per_expert,
            split_item=2,
            group_type=0,
            group_list_type=SIZES,
            **self.operands(),
            **self.serving.options,
        )[0]

    def swiglu(self, values: Tensor, token_scale: Tensor, rows_per_expert: Tensor, limit: float) -> Any:
        """The quantized activations and their scales, in one launch."""
        totals = rows_per_expert.cumsum(0)
        return cubesim.ascend_grouped_matmul_swiglu_quant_weight_nz(
            values, self.blocks(), self.scale.float(), token_scale, totals, swiglu_limit=limit, **self.serving.options
        )[:2]


def in_packed_layout(part: Part) -> Part:
    """compressed-tensors stores a value in each byte and no assist bias, so the loader packs and computes it."""
    if "scale_bias" in part:
        return part
    weight, scale = part["weight"], part["weight_scale"].to(torch.bfloat16).float().view(-1, 1)
    return {
        "weight": (weight[0::2] & 0xF) | (weight[1::2] << 4),
        "weight_scale": scale,
        "scale_bias": 8 * (weight.float() * scale).sum(1, keepdim=True),
    }


def assist_of(parts: Sequence[Part]) -> Tensor:
    return torch.cat([part["scale_bias"].float().view(2 * len(part["weight"]), -1).sum(1) for part in parts])


class Int4GroupedLinear(GroupedLinear):
    """Two columns of its weight share a byte, and its scales are words."""

    def __init__(self, experts: Sequence[Sequence[Part]], serving: Serving) -> None:
        experts = [[in_packed_layout(part) for part in parts] for parts in experts]
        Int8Module.__init__(self, experts, serving, is_stack=True)
        self.scale = stacked_scales(experts).float().view(torch.int32).long()
        self.assist = torch.stack([assist_of(parts) for parts in experts])

    def blocks(self) -> Blocks:
        experts, k, row_bytes = self.stored_shape
        return Blocks(self.held, (experts, k, 2 * row_bytes), transposed=False, is_int4=True)

    def operands(self) -> dict[str, Any]:
        return {
            "weight": [self.blocks()],
            "scale": [self.scale.unsqueeze(1)],
            "bias": [self.assist],
            "output_dtype": torch.bfloat16,
        }

    def swiglu(self, values: Tensor, token_scale: Tensor, rows_per_expert: Tensor, limit: float) -> Any:
        return cubesim.ascend_grouped_matmul_swiglu_quant_v2(
            values,
            [self.blocks()],
            [self.scale],
            token_scale,
            rows_per_expert,
            weight_assist_matrix=[self.assist],
            group_list_type=SIZES,
            swiglu_limit=limit,
            **self.serving.options,
        )


class RoutedExperts(nn.Module):
    """Those of one layer, with the signature that Transformers gives its own.

    An `activation` is given only where the fused kernel is not modelled, and then runs in torch.
    """

    def __init__(
        self, gate_up: GroupedLinear, down: GroupedLinear, limit: float, activation: Callable[[Tensor], Tensor] | None
    ) -> None:
        super().__init__()
        self.gate_up = gate_up
        self.down = down
        self.limit = limit
        self.activation = activation

    def activations(self, rows: Tensor, rows_per_expert: Tensor) -> Any:
        options = self.gate_up.serving.options
        quantized = cubesim.npu_dynamic_quant(rows, **options)  # a device does this while it routes
        if self.activation is None:
            return self.gate_up.swiglu(*quantized, rows_per_expert, self.limit)
        gate, up = self.gate_up(*quantized, rows_per_expert).chunk(2, dim=-1)
        if self.limit > 0:
            gate, up = gate.clamp(max=self.limit), up.clamp(-self.limit, self.limit)
        return cubesim.npu_dynamic_quant(self.activation(gate) * up, **options)

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        experts = top_k_index.flatten()
        by_expert = experts.argsort(stable=True)
        rows_per_expert = torch.bincount(experts, minlength=self.gate_up.stored_shape[0])
        rows = hidden_states[by_expert // top_k_index.shape[-1]]
        outputs: Tensor = self.down(*self.activations(rows, rows_per_expert), rows_per_expert)
        by_token = outputs[by_expert.argsort()].view(*top_k_index.shape, -1)
        return (by_token.float() * top_k_weights.float().unsqueeze(-1)).sum(-2).to(hidden_states.dtype)


class SharedExpert(nn.Module):
    """Its first matmul leaves the sums in int32, and DequantSwigluQuant scales them."""

    def __init__(self, gate_up: DynamicLinear, down: DynamicLinear, limit: float) -> None:
        super().__init__()
        self.gate_up = gate_up
        self.down = down
        self.limit = limit

    def forward(self, x: Tensor) -> Any:
        gate_up, options = self.gate_up, self.gate_up.serving.options
        values, token_scale = cubesim.npu_dynamic_quant(x.reshape(-1, gate_up.in_features), **options)
        activations = cubesim.ascend_dequant_swiglu_quant(
            cubesim.npu_quant_matmul(values, gate_up.blocks(), gate_up.scale, output_dtype=torch.int32, **options),
            weight_scale=gate_up.scale.float(),
            activation_scale=token_scale,
            group_index=None if self.limit > 0 else torch.tensor([len(values)], device=values.device),
            quant_mode=1,
            swiglu_mode=1,
            clamp_limit=self.limit,
            **options,
        )
        return self.down.multiply(*activations).view(x.shape)
