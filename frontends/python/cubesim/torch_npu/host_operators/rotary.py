"""Rotary position embeddings."""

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
from cubesim.torch_npu.host_operators.norms import normalize


def quarter_turn(x: Tensor, by_halves: bool) -> Tensor:
    """Each pair (a, b) becomes (-b, a). A pair is half a row apart, as in GPT-NeoX, or else adjacent."""
    axis = -2 if by_halves else -1
    a, b = x.unflatten(-1, (2, -1) if by_halves else (-1, 2)).unbind(axis)
    return torch.stack((-b, a), axis).flatten(-2)


def rotate(x: Tensor, cos: Tensor, sin: Tensor, by_halves: bool) -> Tensor:
    wide = x.float()
    return (wide * cos + quarter_turn(wide, by_halves) * sin).to(x.dtype)


def rotate_by_position(x: Tensor, positions: Tensor, cache: Tensor, head_size: int, by_halves: bool) -> Tensor:
    """A row of the cache is cosines and then sines. What a head has beyond the width of a row is left as it is."""
    require(positions.shape == x.shape[:1], "positions must have an element for each token")
    require(cache.shape[-1] <= head_size, "cos_sin_cache is wider than a head")
    require_indices("positions", positions, len(cache))
    cos, sin = (
        half.repeat(1, 1, 2) if by_halves else half.repeat_interleave(2, -1)
        for half in cache[positions].unsqueeze(1).chunk(2, -1)
    )
    heads, width = x.flatten(1).unflatten(1, (-1, head_size)), cache.shape[-1]
    return torch.cat((rotate(heads[..., :width], cos, sin, by_halves), heads[..., width:]), -1).view(x.shape)


def is_by_halves(rotary_mode: str | None) -> bool:
    require_one_of("rotary_mode", rotary_mode or "half", "half", "interleave", "interleaved")
    return rotary_mode in (None, "half")


def like_query_and_key(query: Tensor, key: Tensor, **_: object) -> tuple[Tensor, Tensor]:
    return query.new_empty(query.shape), key.new_empty(key.shape)


@host_operator(
    "atb::_npu_rotary_embedding(Tensor positions, Tensor(a!) query, Tensor(b!) key, int head_size,"
    " Tensor cos_sin_cache, bool is_neox_style) -> ()",
    fake=no_outputs,
)
def rotary_embedding(
    positions: Tensor, query: Tensor, key: Tensor, head_size: int, cos_sin_cache: Tensor, is_neox_style: bool
) -> None:
    require_one_float_type(query=query, key=key)
    for x in (query, key):
        x.copy_(rotate_by_position(x, positions, cos_sin_cache, head_size, is_neox_style))


@host_operator(
    "npu::npu_mrope(Tensor positions, Tensor query, Tensor key, Tensor cos_sin_cache, int head_size, *,"
    " int[]? mrope_section=None, str? rotary_mode='half', str? cache_mode='default') -> (Tensor, Tensor)",
    fake=like_query_and_key,
)
def mrope(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    cos_sin_cache: Tensor,
    head_size: int,
    mrope_section: list[int] | None,
    rotary_mode: str | None,
) -> tuple[Tensor, ...]:
    if any(mrope_section or ()):
        raise not_modelled("mrope_section, which gives an image's tokens a position on each axis")
    require_one_float_type(query=query, key=key)
    by_halves = is_by_halves(rotary_mode)
    return tuple(rotate_by_position(x, positions, cos_sin_cache, head_size, by_halves) for x in (query, key))


@host_operator(
    "npu::npu_apply_rotary_pos_emb(Tensor query, Tensor key, Tensor cos, Tensor sin, str layout='BSND',"
    " str rotary_mode='half') -> (Tensor, Tensor)"
)
def apply_rotary_pos_emb(query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, rotary_mode: str) -> tuple[Tensor, ...]:
    require_one_float_type(query=query, key=key, cos=cos, sin=sin)
    return tuple(rotate(x, cos, sin, is_by_halves(rotary_mode)) for x in (query, key))


def fake_qkv(input: Tensor, q_hidden_size: int, kv_hidden_size: int, **_: object) -> tuple[Tensor, ...]:
    return tuple(input.new_empty(input.shape[0], width) for width in (q_hidden_size, kv_hidden_size, kv_hidden_size))


@host_operator(
    "vllm::qkv_rmsnorm_rope(Tensor input, Tensor cos_sin_cache, Tensor positions, Tensor q_weight, Tensor k_weight,"
    " SymInt q_hidden_size, SymInt kv_hidden_size, SymInt head_dim, float eps, Tensor? q_bias=None,"
    " Tensor? k_bias=None) -> (Tensor, Tensor, Tensor)",
    fake=fake_qkv,
)
def qkv_rms_norm_rope(
    input: Tensor,
    cos_sin_cache: Tensor,
    positions: Tensor,
    q_weight: Tensor,
    k_weight: Tensor,
    q_hidden_size: int,
    kv_hidden_size: int,
    head_dim: int,
    eps: float,
    q_bias: Tensor | None,
    k_bias: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """vllm-ascend defines it only where Triton has a driver, yet its compiler fuses into it everywhere."""

    def embed(x: Tensor, gamma: Tensor, beta: Tensor | None) -> Tensor:
        heads = normalize(x.unflatten(-1, (-1, head_dim)), gamma, beta, eps)[0].to(x.dtype)
        return rotate_by_position(heads, positions, cos_sin_cache, head_dim, by_halves=True).flatten(1)

    q, k, v = torch.split(input, [q_hidden_size, kv_hidden_size, kv_hidden_size], -1)
    return embed(q, q_weight, q_bias), embed(k, k_weight, k_bias), v.clone(memory_format=torch.contiguous_format)
