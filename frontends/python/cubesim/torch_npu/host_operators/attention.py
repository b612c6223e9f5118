"""Attention, and the paged cache of keys and values.

A cache is (blocks, rows, heads, d), or on the 310P (blocks, heads * d / 16, rows, 16). It may fill the chip's memory,
so nothing here touches more of it than a request's own blocks. Masks are not read: a mode says which mask it is.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from cubesim.errors import not_modelled
from cubesim.torch_npu.host_operators.definition import (
    host_operator,
    no_outputs,
    require,
    require_indices,
    require_one_float_type,
    require_one_of,
)

NZ_WIDTH = 16
NO_LIMIT = 2**31 - 1
UNMASKED, CAUSAL, BAND = 0, 3, 4  # values of sparse_mode
QUERIES_AT_ONCE = 512  # bounds the memory of a long prompt's scores


def by_rows(cache: Tensor, heads: int, head_size: int) -> Tensor:
    """A view of the cache whose first two axes are the block and the row."""
    if cache.shape[2:] in ((heads, head_size), (heads * head_size,)):
        return cache
    is_nz = cache.ndim == 4 and (cache.shape[1] * NZ_WIDTH, cache.shape[3]) == (heads * head_size, NZ_WIDTH)
    require(is_nz, f"a cache of shape {list(cache.shape)} does not hold {heads} heads of {head_size}")
    return cache.transpose(1, 2)


def paged(cache: Tensor, block_table: Tensor, lengths: Sequence[int], heads: int, head_size: int) -> Iterable[Tensor]:
    """Each request's (length, heads, d)."""
    cache = by_rows(cache, heads, head_size)
    require(len(block_table) >= len(lengths), "block_table must have a row for each request")
    for table, length in zip(block_table, lengths, strict=False):
        count = -(-length // cache.shape[1])
        require(0 <= count <= len(table), f"block_table has no room for a request of {length} tokens")
        require_indices("block_table", table[:count], len(cache))
        yield cache[table[:count]].flatten(0, 1)[:length].reshape(length, heads, head_size)


def packed(tokens: Tensor, ends: Sequence[int]) -> list[Tensor]:
    """Each request's tokens, from the running totals of their lengths."""
    spans = list(pairwise([0, *ends]))
    require(
        all(start <= end <= len(tokens) for start, end in spans),
        f"{list(ends)} are no running totals of {len(tokens)} tokens",
    )
    return [tokens[start:end] for start, end in spans]


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float, back: int, ahead: int) -> Tensor:
    """One request. Its last query stands at its last key, and a query that sees no key gives zeros."""
    require(query.shape[1] % key.shape[1] == 0, "the heads of the query must be a multiple of those of the key")
    grouped = query.float().unflatten(1, (key.shape[1], -1))
    key, value = key.float(), value.float()
    places = torch.arange(len(key) - len(query), len(key), device="cpu")
    parts = []
    for rows, place in zip(grouped.split(QUERIES_AT_ONCE), places.split(QUERIES_AT_ONCE), strict=True):
        distance = place.unsqueeze(-1) - torch.arange(len(key), device="cpu")
        hidden = (distance > back) | (distance < -ahead)
        scores = torch.einsum("qhgd,khd->hgqk", rows, key).mul_(scale).masked_fill_(hidden, -torch.inf)
        parts.append(torch.einsum("hgqk,khd->qhgd", scores.softmax(-1).masked_fill_(hidden, 0), value))
    return torch.cat(parts).flatten(1, 2)


def attend_all(
    out: Tensor,
    query: Tensor,
    ends: Sequence[int],
    keys: Iterable[Tensor],
    values: Iterable[Tensor],
    scale: float,
    back: int = NO_LIMIT,
    ahead: int = 0,
) -> None:
    for rows, queries, key, value in zip(packed(out, ends), packed(query, ends), keys, values, strict=True):
        rows.copy_(attend(queries, key, value, scale, back, ahead).reshape(rows.shape))


def require_heads(query: Tensor, num_heads: int) -> None:
    require(query.ndim == 3 and query.shape[1] == num_heads, f"query must be (tokens, {num_heads} heads, d)")


@host_operator(
    "atb::_npu_reshape_and_cache(Tensor key, Tensor value, Tensor(a!) key_cache, Tensor(b!) value_cache,"
    " Tensor slot_indices) -> ()",
    fake=no_outputs,
)
def reshape_and_cache(key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slot_indices: Tensor) -> None:
    """A negative slot marks padding."""
    require(slot_indices.shape == key.shape[:1] == value.shape[:1], "each token needs a key, a value and a slot")
    is_real = slot_indices >= 0
    slots = slot_indices[is_real]
    for tokens, cache in ((key, key_cache), (value, value_cache)):
        require(
            tokens.ndim == 3 and tokens.dtype == cache.dtype, "tokens must be (tokens, heads, d), in the cache's type"
        )
        rows = by_rows(cache, *tokens.shape[1:])
        blocks, size, *row = rows.shape
        require_indices("the slots", slots, blocks * size)
        rows[slots // size, slots % size] = tokens[is_real].reshape(len(slots), *row)


@host_operator(
    "npu::npu_scatter_pa_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache, Tensor(b!) value_cache,"
    " Tensor slot_mapping, *, Tensor? compress_lens=None, Tensor? compress_seq_offsets=None, Tensor? seq_lens=None,"
    " str? cache_mode='PA_NZ') -> ()",
    fake=no_outputs,
)
def scatter_kv_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slot_mapping: Tensor, cache_mode: str | None
) -> None:
    require_one_of("cache_mode", cache_mode, "Norm")
    reshape_and_cache(key, value, key_cache, value_cache, slot_mapping)


@host_operator(
    "atb::_npu_flash_attention(Tensor query, Tensor key, Tensor value, Tensor mask, Tensor seq_len, float scale_value,"
    " int num_heads, int num_kv_heads, Tensor(a!) out) -> ()",
    fake=no_outputs,
    host_arguments=("seq_len",),
)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    seq_len: Tensor,
    scale_value: float,
    num_heads: int,
    num_kv_heads: int,
    out: Tensor,
) -> None:
    """This one has no mode. An encoder passes a mask of zeros, and a decoder a causal one."""
    require_one_float_type(query=query, key=key, value=value, out=out)
    require_heads(query, num_heads)
    require(key.shape[1] == num_kv_heads, f"key must have {num_kv_heads} heads")
    ends = list(accumulate(seq_len.tolist()))
    ahead = 0 if mask.flatten()[:NZ_WIDTH].any() else NO_LIMIT
    attend_all(out, query, ends, packed(key, ends), packed(value, ends), scale_value, ahead=ahead)


@host_operator(
    "atb::_npu_paged_attention_splitfuse(Tensor query, Tensor key_cache, Tensor value_cache, Tensor block_table,"
    " Tensor context_lens, Tensor mask, Tensor seq_len, int num_kv_heads, int num_heads, float scale_value,"
    " Tensor(a!) out) -> ()",
    fake=no_outputs,
    host_arguments=("context_lens", "seq_len"),
)
@host_operator(
    "atb::_npu_paged_attention(Tensor query, Tensor key_cache, Tensor value_cache, int num_kv_heads, int num_heads,"
    " float scale_value, Tensor block_table, Tensor context_lens, Tensor(a!) out, *, Tensor? workspace=None) -> ()",
    fake=no_outputs,
    host_arguments=("context_lens",),
)
def paged_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
    seq_len: Tensor | None = None,
    mask: Tensor | None = None,
    workspace: Tensor | None = None,
) -> None:
    """Causal. A request has `seq_len` queries, or else one."""
    require_one_float_type(query=query, key_cache=key_cache, value_cache=value_cache, out=out)
    require_heads(query, num_heads)
    lengths = context_lens.tolist()
    ends = list(accumulate([1] * len(lengths) if seq_len is None else seq_len.tolist()))
    keys, values = (
        paged(cache, block_table, lengths, num_kv_heads, query.shape[2]) for cache in (key_cache, value_cache)
    )
    attend_all(out, query, ends, keys, values, scale_value)


UNMODELLED_TENSORS = (
    "pse_shift dequant_scale1 quant_scale1 dequant_scale2 quant_scale2 quant_offset2 antiquant_scale antiquant_offset"
    " key_antiquant_scale key_antiquant_offset value_antiquant_scale value_antiquant_offset query_padding_size"
    " kv_padding_size key_shared_prefix value_shared_prefix query_rope key_rope key_rope_antiquant_scale"
)
FUSED_ARGUMENTS = (
    "Tensor query, Tensor key, Tensor value, *, Tensor? atten_mask=None, SymInt[]? actual_seq_lengths=None,"
    " SymInt[]? actual_seq_lengths_kv=None, Tensor? block_table=None, SymInt[]? actual_shared_prefix_len=None, "
    + "".join(f"Tensor? {name}=None, " for name in UNMODELLED_TENSORS.split())
    + f"int num_heads=1, float scale=1.0, int pre_tokens={NO_LIMIT}, int next_tokens={NO_LIMIT},"
    " str input_layout='BSH', int num_key_value_heads=0, int sparse_mode=0, int inner_precise=0, int block_size=0,"
    " int antiquant_mode=0, int key_antiquant_mode=0, int value_antiquant_mode=0, bool softmax_lse_flag=False"
)


def fake_fused_attention(query: Tensor, **_: object) -> tuple[Tensor, Tensor]:
    return query.new_empty(query.shape), query.new_empty(0, dtype=torch.float32)


@host_operator(
    f"npu::npu_fused_infer_attention_score.out({FUSED_ARGUMENTS}, Tensor? workspace=None, Tensor(a!)[] out)"
    " -> (Tensor, Tensor)",
    fake=fake_fused_attention,
)
@host_operator(
    f"npu::npu_fused_infer_attention_score({FUSED_ARGUMENTS}) -> (Tensor, Tensor)", fake=fake_fused_attention
)
def fused_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    atten_mask: Tensor | None,
    actual_seq_lengths: list[int] | None,
    actual_seq_lengths_kv: list[int] | None,
    block_table: Tensor | None,
    num_heads: int,
    scale: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    num_key_value_heads: int,
    sparse_mode: int,
    block_size: int,
    workspace: Tensor | None = None,
    out: list[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """The lengths of the queries are running totals. So are those of the keys, unless there is a block table."""
    require_one_of("input_layout", input_layout, "TND")
    require_one_of("sparse_mode", sparse_mode, UNMASKED, CAUSAL, BAND)
    if sparse_mode == UNMASKED and atten_mask is not None:
        raise not_modelled("a mask of the caller's own, in sparse_mode 0")
    require(sparse_mode == UNMASKED or atten_mask is not None, f"sparse_mode {sparse_mode} needs atten_mask")
    require_one_float_type(query=query, key=key, value=value)
    require_heads(query, num_heads)
    ends, lengths = actual_seq_lengths or [], actual_seq_lengths_kv or []
    require(ends[-1:] == [len(query)], f"the last of actual_seq_lengths must be the query's {len(query)} tokens")
    require(len(lengths) >= len(ends), "actual_seq_lengths_kv must have a length for each request")
    lengths, heads = lengths[: len(ends)], num_key_value_heads or num_heads
    if key.shape != value.shape:
        raise not_modelled("values of another size than the keys")
    keys: Iterable[Tensor]
    values: Iterable[Tensor]
    if block_table is None:
        require(key.shape[1:] == (heads, query.shape[2]), f"key must be (tokens, {heads} heads, d)")
        keys, values = packed(key, lengths), packed(value, lengths)
    else:
        require(key.shape[1] == block_size, f"block_size is {block_size}, but a block has {key.shape[1]} rows")
        keys, values = (paged(cache, block_table, lengths, heads, query.shape[2]) for cache in (key, value))
    back, ahead = {UNMASKED: (NO_LIMIT, NO_LIMIT), CAUSAL: (NO_LIMIT, 0), BAND: (pre_tokens, next_tokens)}[sparse_mode]
    result, log_sum_exp = fake_fused_attention(query)
    attend_all(result, query, ends, keys, values, scale, back, ahead)
    if out:
        out[0].copy_(result)
    return result, log_sum_exp


def no_workspace(query: Tensor, **_: object) -> Tensor:
    return query.new_empty(0, dtype=torch.uint8)


host_operator(f"npu::_npu_fused_infer_attention_score_get_max_workspace({FUSED_ARGUMENTS}) -> Tensor")(no_workspace)
