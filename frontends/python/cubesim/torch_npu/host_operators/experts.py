"""A mixture of experts: choosing them, and sorting the tokens to them and back."""

from itertools import pairwise

import torch
from torch import Tensor

from cubesim.errors import not_modelled
from cubesim.torch_npu.host_operators.definition import (
    host_operator,
    quantize_rows,
    require,
    require_indices,
    require_one_float_type,
    require_one_of,
)

SOFTMAX, SIGMOID = 0, 1  # values of norm_type
BY_BEST, BY_BEST_TWO = 0, 1  # of group_select_mode
RUNNING_TOTALS, COUNTS = 0, 1  # of expert_tokens_num_type
UNQUANTIZED, DYNAMIC = -1, 1  # of quant_mode


def best(scores: Tensor, count: int) -> Tensor:
    """The indices of each row's largest, with the lower index first among equals."""
    return scores.argsort(dim=-1, descending=True, stable=True)[:, :count].contiguous()


@host_operator(
    "npu::npu_moe_gating_top_k(Tensor x, int k, *, Tensor? bias=None, int k_group=1, int group_count=1,"
    " int group_select_mode=0, int renorm=0, int norm_type=0, bool out_flag=False, float routed_scaling_factor=1.0,"
    " float eps=1e-20) -> (Tensor, Tensor, Tensor)"
)
@host_operator(
    "_C_ascend::moe_gating_top_k(Tensor x, int k, int k_group, int group_count, int group_select_mode, int renorm,"
    " int norm_type, bool out_flag, float routed_scaling_factor, float eps, Tensor? bias_opt=None)"
    " -> (Tensor, Tensor, Tensor)"
)
def gating_top_k(
    x: Tensor,
    k: int,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
    bias: Tensor | None = None,
    bias_opt: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The bias steers the choice of experts, and is no part of their weights."""
    require_one_of("norm_type", norm_type, SOFTMAX, SIGMOID)
    require_one_of("group_select_mode", group_select_mode, BY_BEST, BY_BEST_TWO)
    require_one_float_type(x=x)
    require(x.ndim == 2 and 1 <= k_group <= group_count, "x must be (tokens, experts), and k_group 1 to group_count")
    require(x.shape[1] % group_count == 0, "group_count must divide the experts")
    require(1 <= k <= x.shape[1] // group_count * k_group, "k must be 1 to the number of experts in k_group groups")
    scores = x.float().softmax(-1) if norm_type == SOFTMAX else x.float().sigmoid()
    bias = bias_opt if bias is None else bias
    groups = (scores if bias is None else scores + bias).unflatten(-1, (group_count, -1))
    merits = groups.sort(descending=True).values[..., : 2 if group_select_mode == BY_BEST_TWO else 1].sum(-1)
    is_dropped = torch.ones_like(merits, dtype=torch.bool).scatter(-1, best(merits, k_group), False)
    experts = best(groups.masked_fill(is_dropped.unsqueeze(-1), -torch.inf).flatten(1), k)
    weights = scores.gather(-1, experts)
    if renorm or norm_type == SIGMOID:
        weights = weights / (weights.sum(-1, keepdim=True) + eps)
    return (weights * routed_scaling_factor).to(x.dtype), experts.int(), scores


@host_operator(
    "npu::npu_moe_gating_top_k_softmax(Tensor x, Tensor? finished=None, int k=1) -> (Tensor, Tensor, Tensor)"
)
def gating_top_k_softmax(x: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    weights, experts, _ = gating_top_k(x, k, 1, 1, BY_BEST, 0, SOFTMAX, False, 1.0, 0.0)
    rows = torch.arange(experts.numel(), dtype=torch.int32, device=x.device)
    return weights, experts, rows.view(k, x.shape[0]).T.contiguous()


def routing_schema(name: str, quant_mode: int) -> str:
    return (
        f"{name}(Tensor x, Tensor expert_idx, *, Tensor? scale=None, Tensor? offset=None, SymInt active_num=-1,"
        " int expert_capacity=-1, int expert_num=-1, int drop_pad_mode=0, int expert_tokens_num_type=0,"
        f" bool expert_tokens_num_flag=False, int quant_mode={quant_mode}, int[] active_expert_range=[],"
        " int row_idx_type=0, int? x_dtype=None) -> (Tensor, Tensor, Tensor, Tensor)"
    )


def fake_routing(
    x: Tensor, expert_idx: Tensor, expert_num: int, quant_mode: int, active_expert_range: list[int], **_: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    low, high = active_expert_range or (0, expert_num)
    choices = expert_idx.numel()
    return (
        x.new_empty(choices, x.shape[1], dtype=x.dtype if quant_mode == UNQUANTIZED else torch.int8),
        x.new_empty(choices, dtype=torch.int32),
        x.new_empty(high - low, dtype=torch.int64),
        x.new_empty(choices, dtype=torch.float32),
    )


@host_operator(routing_schema("npu::npu_moe_init_routing_v2", UNQUANTIZED), fake=fake_routing)
@host_operator(routing_schema("_C_ascend::npu_moe_init_routing_custom", 0), fake=fake_routing)
def init_routing(
    x: Tensor,
    expert_idx: Tensor,
    scale: Tensor | None,
    active_num: int,
    expert_num: int,
    expert_tokens_num_type: int,
    expert_tokens_num_flag: bool,
    quant_mode: int,
    active_expert_range: list[int],
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A row for each choice, sorted by expert; each choice's row; each expert's number of rows; and each row's scale.

    The choices of another rank's experts come last, and their row is given as -1.
    """
    require_one_of("quant_mode", quant_mode, UNQUANTIZED, DYNAMIC)
    require_one_of("expert_tokens_num_type", expert_tokens_num_type, RUNNING_TOTALS, COUNTS)
    if 0 < active_num < expert_idx.numel():
        raise not_modelled("an active_num that drops some of the choices")
    if quant_mode == DYNAMIC and scale is not None:
        raise not_modelled("smoothing scales in the routing's quantizer")
    require(x.ndim == expert_idx.ndim == 2 and len(x) == len(expert_idx), "x and expert_idx need a row for each token")
    require(expert_idx.dtype == torch.int32, "expert_idx must be int32")
    low, high = active_expert_range or (0, expert_num)
    require(0 <= low < high, "give expert_num or active_expert_range")

    experts = expert_idx.flatten().long()
    is_own = (experts >= low) & (experts < high)
    order = torch.where(is_own, experts, high).argsort(stable=True)
    tokens = order // expert_idx.shape[1]
    counts = torch.bincount(experts[is_own] - low, minlength=high - low)
    if quant_mode == DYNAMIC:
        x, scale = quantize_rows(x)
    return (
        x[tokens],
        torch.where(is_own, order.argsort(), -1).int(),
        counts if expert_tokens_num_type == COUNTS else counts.cumsum(0),
        x.new_zeros(len(tokens), dtype=torch.float32) if scale is None else scale.flatten()[tokens],
    )


def fake_unpermute(permuted_tokens: Tensor, sorted_indices: Tensor, probs: Tensor | None, **_: object) -> Tensor:
    return permuted_tokens.new_empty((sorted_indices if probs is None else probs).shape[0], permuted_tokens.shape[1])


@host_operator(
    "npu::npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, Tensor? probs=None,"
    " bool padded_mode=False, int[]? restore_shape=None) -> Tensor",
    fake=fake_unpermute,
)
def token_unpermute(permuted_tokens: Tensor, sorted_indices: Tensor, probs: Tensor | None) -> Tensor:
    """A choice of weight 0 adds nothing: vllm-ascend points those of other ranks at rows that nobody wrote."""
    require_one_float_type(permuted_tokens=permuted_tokens)
    require_indices("sorted_indices", sorted_indices, len(permuted_tokens))
    rows = permuted_tokens[sorted_indices]
    if probs is None:
        return rows
    require(probs.ndim == 2 and probs.numel() == len(rows), "probs must be (tokens, k), with a weight for each index")
    weights = probs.float().unsqueeze(-1)
    return (torch.unflatten(rows, 0, probs.shape) * weights).masked_fill_(weights == 0, 0).sum(1).to(rows.dtype)


@host_operator(
    "npu::npu_quant_grouped_matmul_dequant(Tensor x, Tensor quantized_weight, Tensor weight_scale, Tensor group_list,"
    " *, Tensor? bias=None, Tensor? x_scale=None, Tensor? x_offset=None, Tensor? smooth_scale=None,"
    " str? quant_mode='pertoken') -> Tensor",
    fake=lambda x, quantized_weight, **_: x.new_empty(x.shape[0], quantized_weight.shape[1]),
)
def quant_grouped_matmul_dequant(
    x: Tensor, quantized_weight: Tensor, weight_scale: Tensor, group_list: Tensor
) -> Tensor:
    """The 310P's experts. The weight is (experts, n, k), and the list holds running totals."""
    require(x.dtype == torch.float16 and quantized_weight.dtype == torch.int8, "x must be float16, and the weight int8")
    require_one_of("the type of weight_scale", weight_scale.dtype, torch.float32)
    require(len(group_list) == len(quantized_weight), "group_list must have an element for each expert")
    values, token_scale = quantize_rows(x)
    out = x.new_zeros(len(x), quantized_weight.shape[1])
    for expert, (start, end) in enumerate(pairwise([0, *group_list.tolist()])):
        require(start <= end <= len(x), "group_list must be running totals of the rows of x")
        if start < end:
            sums = values[start:end].double() @ quantized_weight[expert].double().T
            out[start:end] = sums.float() * weight_scale[expert] * token_scale[start:end, None]
    return out
