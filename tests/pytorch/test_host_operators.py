"""The float and routing operators, on the device, against references in float64 that work an element at a time."""

import math

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import cubesim

pytestmark = pytest.mark.usefixtures("torch_npu")
npu, atb, ascend = torch.ops.npu, torch.ops.atb, torch.ops._C_ascend
HEADS, KV_HEADS, D, BLOCK = 4, 2, 16, 16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def ints(*values):
    return torch.tensor(values, dtype=torch.int32)


def call(op, *given, **named):
    """Runs on the device, brings back what was written, and holds the fake kernel to the real outputs."""
    on_device = tree_map_only(torch.Tensor, torch.Tensor.npu, (given, named))
    on_meta = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (given, named))
    real, fake = (op(*each[0], **each[1]) for each in (on_device, on_meta))
    described = [tree_map_only(torch.Tensor, lambda t: (t.shape, t.dtype, t.stride()), each) for each in (real, fake)]
    assert described[0] == described[1]
    for host, device in zip(tree_leaves((given, named)), tree_leaves(on_device), strict=True):
        if isinstance(host, torch.Tensor):
            host.copy_(device)
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, real)


def wide(tensor):
    return tensor.double().numpy()


def assert_rounds(result, expected):
    tolerance = max(torch.finfo(result.dtype).eps, 1e-5)
    np.testing.assert_allclose(wide(result), expected, rtol=tolerance, atol=1e-5)


def normalized(x, gamma, epsilon):
    return np.apply_along_axis(lambda row: row / math.sqrt(row @ row / len(row) + epsilon) * wide(gamma), -1, wide(x))


def assert_quantizes(values, scale, rows):
    assert values.dtype == torch.int8
    assert_rounds(scale, np.abs(rows).max(-1) / 127)
    assert (np.abs(wide(values) * wide(scale)[:, None] - rows) <= 0.501 * wide(scale)[:, None]).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_norms(dtype):
    x1, x2, gamma, beta = (randn(*shape, dtype=dtype) for shape in ((5, 48), (5, 48), (48,), (48,)))
    y, rstd = call(npu.npu_rms_norm, x1, gamma, 0.25)
    assert_rounds(y, normalized(x1, gamma, 0.25))
    assert_rounds(rstd, ((wide(x1) ** 2).mean(-1, keepdims=True) + 0.25) ** -0.5)

    y, _, total = call(npu.npu_add_rms_norm, x1, x2, gamma)
    assert_rounds(total, wide(x1) + wide(x2))
    assert_rounds(y, normalized(total, gamma, 1e-6))
    expected = normalized(total, gamma, 0.5) + wide(beta)
    assert_rounds(call(ascend.npu_add_rms_norm_bias, x1, x2, gamma, beta, 0.5)[0], expected)
    values, _, same_total, scale, _ = call(npu.npu_add_rms_norm_dynamic_quant, x1, x2, gamma, beta=beta, epsilon=0.5)
    assert torch.equal(same_total, total)
    assert_quantizes(values, scale, expected)


def test_swiglu_and_the_warm_up():
    x = randn(6, 8, dtype=torch.bfloat16)
    for dim in (0, -1):
        gate, up = np.split(wide(x), 2, dim)
        assert_rounds(call(npu.npu_swiglu, x, dim), gate / (1 + np.exp(-gate)) * up)
    total = torch.ones(8, 8)
    call(atb._npu_matmul_add_fp32, x, x, total)
    assert_rounds(total, 1 + wide(x).T @ wide(x))


ANGLES = np.outer(np.arange(40), np.linspace(0.1, 1, D // 2))
COS_SIN = torch.tensor(np.hstack([np.cos(ANGLES), np.sin(ANGLES)])).float()


def rotated(x, positions, neox):
    """Each pair is a complex number."""
    heads = np.array(x).reshape(len(x), -1, D)
    first, second = (slice(D // 2), slice(D // 2, D)) if neox else (slice(0, D, 2), slice(1, D, 2))
    turned = (heads[..., first] + 1j * heads[..., second]) * np.exp(1j * ANGLES[positions.tolist(), None])
    heads[..., first], heads[..., second] = turned.real, turned.imag
    return heads.reshape(x.shape)


@pytest.mark.parametrize(("neox", "mode"), [(True, "half"), (False, "interleave")])
def test_the_rotations(neox, mode):
    positions, query, key = torch.tensor([0, 39, 7]), randn(3, HEADS * D), randn(3, KV_HEADS * D)
    expected = [rotated(wide(x), positions, neox) for x in (query, key)]
    by_mrope = call(npu.npu_mrope, positions, query, key, COS_SIN, D, mrope_section=[0, 0, 0], rotary_mode=mode)
    cos, sin = (
        (half.repeat(1, 2) if neox else half.repeat_interleave(2, 1)).view(1, 3, 1, D)
        for half in COS_SIN[positions].chunk(2, 1)
    )
    by_tables = call(
        npu.npu_apply_rotary_pos_emb, query.view(1, 3, -1, D), key.view(1, 3, -1, D), cos, sin, "BSND", mode
    )
    call(atb._npu_rotary_embedding, positions, query, key, D, COS_SIN, neox)
    for results in (by_mrope, by_tables, (query, key)):
        for result, wanted in zip(results, expected, strict=True):
            assert_rounds(result.view(3, -1), wanted)


def test_the_fused_split_norm_and_rotation():
    widths = [HEADS * D, KV_HEADS * D, KV_HEADS * D]
    positions, qkv, gammas, betas = torch.tensor([3, 9]), randn(2, sum(widths)), randn(2, D), randn(2, D)
    *embedded, v = call(torch.ops.vllm.qkv_rmsnorm_rope, qkv, COS_SIN, positions, *gammas, *widths[:2], D, 0.1, *betas)
    assert torch.equal(v, qkv.split(widths, 1)[2])
    for result, x, gamma, beta in zip(embedded, qkv.split(widths, 1), gammas, betas, strict=False):
        heads = normalized(x.reshape(2, -1, D), gamma, 0.1) + wide(beta)
        assert_rounds(result, rotated(heads, positions, neox=True).reshape(2, -1))


def attention(query, key, value, query_lengths, key_lengths, sees=lambda distance: distance >= 0):
    query, key, value = wide(query), wide(key), wide(value)
    out, token, first = np.zeros_like(query), 0, 0
    for queries, keys in zip(query_lengths, key_lengths, strict=True):
        for place in range(keys - queries, keys):
            seen = [first + other for other in range(keys) if sees(place - other)]
            for head in range(HEADS):
                shared = head // (HEADS // KV_HEADS)
                weights = np.exp(0.3 * key[seen, shared] @ query[token, head])
                out[token, head] = weights @ value[seen, shared] / weights.sum()
            token += 1
        first += keys
    return out


FUSED = {"num_heads": HEADS, "num_key_value_heads": KV_HEADS, "scale": 0.3, "input_layout": "TND"}
MASK = torch.ones(32, 32).triu(1)
MODES = {
    "causal": ({"sparse_mode": 3, "atten_mask": MASK}, lambda distance: distance >= 0),
    "unmasked": ({}, lambda distance: True),
    "window": ({"sparse_mode": 4, "atten_mask": MASK, "pre_tokens": 3, "next_tokens": 0}, lambda d: 0 <= d <= 3),
}


@pytest.mark.parametrize("mode", MODES)
def test_attention_over_prompts(mode):
    options, sees = MODES[mode]
    query, key, value = randn(12, HEADS, D), randn(12, KV_HEADS, D), randn(12, KV_HEADS, D)
    expected = attention(query, key, value, [5, 7], [5, 7], sees)
    lengths = {"actual_seq_lengths": [5, 12], "actual_seq_lengths_kv": [5, 12]}
    assert_rounds(
        call(npu.npu_fused_infer_attention_score, query, key, value, **FUSED, **lengths, **options)[0], expected
    )
    if mode != "window":
        out, mask = torch.empty_like(query), MASK * (mode == "causal")
        call(atb._npu_flash_attention, query, key, value, mask, ints(5, 7), 0.3, HEADS, KV_HEADS, out)
        assert_rounds(out, expected)


@pytest.mark.parametrize("nz", [False, True])
def test_attention_over_a_paged_cache(nz):
    table, lengths = ints([4, 1, 3], [2, 0, 0]), [35, 6]
    slots = [
        row[at // BLOCK] * BLOCK + at % BLOCK for row, n in zip(table.tolist(), lengths, strict=True) for at in range(n)
    ]
    key, value = randn(42, KV_HEADS, D), randn(42, KV_HEADS, D)  # the last token is padding
    shape = (5, KV_HEADS * D // 16, BLOCK, 16) if nz else (5, BLOCK, KV_HEADS, D)
    caches, others = ([torch.full(shape, torch.nan) for _ in "kv"] for _ in range(2))
    call(atb._npu_reshape_and_cache, key, value, *caches, ints(*slots, -1))
    call(npu.npu_scatter_pa_kv_cache, key, value, *others, ints(*slots, -1), cache_mode="Norm")
    torch.testing.assert_close(caches, others, equal_nan=True)
    assert (~caches[0].isnan()).sum() == 41 * KV_HEADS * D
    assert torch.equal(caches[1][1, :, 2] if nz else caches[1][1, 2], value[BLOCK + 2])

    query, out = randn(2, HEADS, D), torch.empty(2, HEADS, D)
    call(atb._npu_paged_attention, query, *caches, KV_HEADS, HEADS, 0.3, table, ints(*lengths), out)
    assert_rounds(out, attention(query, key, value, [1, 1], lengths))

    query, out = randn(7, HEADS, D), torch.empty(7, HEADS, D)
    if nz:
        arguments = (table, ints(*lengths), MASK, ints(4, 3), KV_HEADS, HEADS, 0.3, out)
        call(atb._npu_paged_attention_splitfuse, query, *caches, *arguments)
    else:
        given = (query, *(cache.flatten(2) for cache in caches))
        named = FUSED | MODES["causal"][0] | {"block_table": table, "block_size": BLOCK}
        named |= {"actual_seq_lengths": [4, 7], "actual_seq_lengths_kv": lengths}
        workspace = call(npu._npu_fused_infer_attention_score_get_max_workspace, *given, **named)
        call(npu.npu_fused_infer_attention_score.out, *given, **named, workspace=workspace, out=[out, torch.empty(1)])
    assert_rounds(out, attention(query, key, value, [4, 3], lengths))


def test_a_long_prompt_agrees_with_torch():
    query, key, value = randn(3, 700, 1, D)
    named = FUSED | MODES["causal"][0] | {"actual_seq_lengths": [700], "actual_seq_lengths_kv": [700]}
    out, _ = call(
        npu.npu_fused_infer_attention_score, query, key, value, **named | {"num_heads": 1, "num_key_value_heads": 0}
    )
    heads = (x.transpose(0, 1) for x in (query, key, value))
    expected = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True, scale=0.3)
    assert_rounds(out, wide(expected.transpose(0, 1)))


def test_top_k_and_top_p():
    logits = torch.tensor([[0.1, 0.4, 0.2, 0.25, 0.05]]).log().repeat(4, 1)
    p, k = torch.tensor([1, 0.6, 0.8, 0]), ints(2, 5, 5, 3)
    for named, kept in [
        ({"k": k}, [[1, 3], [0, 1, 2, 3, 4], [0, 1, 2, 3, 4], [1, 2, 3]]),
        ({"p": p}, [[0, 1, 2, 3, 4], [1, 3], [1, 2, 3], [1]]),
        ({"p": p, "k": ints(2, 2, 4, 5)}, [[1, 3], [1], [1, 2, 3], [1]]),
    ]:
        filtered = call(npu.npu_top_k_top_p, logits, **named)
        assert [row.isfinite().nonzero().flatten().tolist() for row in filtered] == kept
        assert ((filtered == logits) | (filtered == -torch.inf)).all()


@pytest.mark.parametrize(("sigmoid", "renorm", "best_two"), [(0, 0, 0), (0, 1, 1), (1, 0, 1)])
def test_gating(sigmoid, renorm, best_two):
    x, bias = randn(9, 16), 0.2 * randn(16)
    x[0], bias[:8] = 0, 0.125  # ties
    weights, experts, scores = call(
        ascend.moe_gating_top_k, x, 3, 2, 4, best_two, renorm, sigmoid, False, 2.5, 0.01, bias
    )
    named = {"group_select_mode": best_two, "renorm": renorm, "norm_type": sigmoid, "routed_scaling_factor": 2.5}
    by_keywords = call(npu.npu_moe_gating_top_k, x, 3, bias=bias, k_group=2, group_count=4, eps=0.01, **named)
    torch.testing.assert_close(by_keywords, (weights, experts, scores))
    assert experts.dtype == torch.int32
    for token, row in enumerate(np.exp(wide(x))):
        plain = row / (1 + row) if sigmoid else row / row.sum()
        biased = plain + wide(bias)
        groups = sorted(range(4), key=lambda group: -sum(sorted(biased[4 * group : 4 * group + 4])[-1 - best_two :]))[
            :2
        ]
        chosen = sorted((expert for expert in range(16) if expert // 4 in groups), key=lambda e: -biased[e])[:3]
        assert experts[token].tolist() == chosen
        assert_rounds(scores[token], plain)
        assert_rounds(weights[token], 2.5 * plain[chosen] / (plain[chosen].sum() + 0.01 if sigmoid or renorm else 1))


def test_the_310ps_gating():
    x = torch.tensor([[0.1, 0.6, 0.3], [0.5, 0.2, 0.3], [0.2, 0.1, 0.7]]).log()
    weights, experts, rows = call(npu.npu_moe_gating_top_k_softmax, x, k=2)
    assert_rounds(weights, [[0.6, 0.3], [0.5, 0.3], [0.7, 0.2]])
    assert (experts.tolist(), rows.tolist()) == ([[1, 2], [0, 2], [2, 0]], [[0, 3], [1, 4], [2, 5]])


def test_routing_to_a_ranks_own_experts_and_back():
    x, experts, probs = randn(3, 32, dtype=torch.bfloat16), ints([3, 0], [2, 5], [2, 3]), torch.rand(3, 2)
    x[2] = 0
    named = {"active_num": 6, "expert_num": 6, "active_expert_range": [2, 5], "expert_tokens_num_flag": True}
    rows, where, totals, scales = call(npu.npu_moe_init_routing_v2, x, experts, scale=torch.arange(3.0), **named)
    assert (where.tolist(), totals.tolist(), scales[:4].tolist()) == ([2, -1, 0, -1, 1, 3], [2, 4, 4], [1, 2, 0, 2])
    assert torch.equal(rows[:4], x[[1, 2, 0, 2]])
    values, _, counts, scales = call(
        ascend.npu_moe_init_routing_custom, x, experts, quant_mode=1, expert_tokens_num_type=1, **named
    )
    assert counts.tolist() == [2, 2, 0]
    assert_quantizes(values[:4], scales[:4], wide(rows[:4]))

    probs *= where.view(3, 2) >= 0
    rows[4:] = torch.nan
    combined = call(npu.npu_moe_token_unpermute, rows, torch.where(where < 0, 5, where), probs)
    assert_rounds(combined, wide(x) * wide(probs).sum(1, keepdims=True))


def test_the_310ps_experts():
    x, weight = torch.randint(-126, 127, (5, 32)), torch.randint(-128, 128, (3, 16, 32), dtype=torch.int8)
    x[:, 0] = 127  # so that quantizing is exact
    x, scale = (x * 2.0 ** -torch.arange(5).unsqueeze(1)).half(), torch.rand(3, 16) / 100
    out = call(npu.npu_quant_grouped_matmul_dequant, x, weight, scale, torch.tensor([2, 2, 5]))
    assert_rounds(
        out, [wide(weight[e]) @ row * wide(scale[e]) for row, e in zip(wide(x), [0, 0, 2, 2, 2], strict=True)]
    )


def test_what_is_not_described_is_refused():
    x, heads, positions = randn(2, D), randn(2, HEADS, D), torch.tensor([0, 1])
    lengths = FUSED | {"num_key_value_heads": HEADS, "actual_seq_lengths": [2], "actual_seq_lengths_kv": [2]}
    for message, op, given, named in [
        ("query_rope", npu.npu_fused_infer_attention_score, [heads] * 3, lengths | {"query_rope": heads}),
        ("softmax_lse_flag", npu.npu_fused_infer_attention_score, [heads] * 3, lengths | {"softmax_lse_flag": True}),
        ("BSH", npu.npu_fused_infer_attention_score, [heads] * 3, {}),
        ("caller's own", npu.npu_fused_infer_attention_score, [heads] * 3, lengths | {"atten_mask": MASK}),
        ("mrope_section", npu.npu_mrope, [positions, x, x, COS_SIN, D], {"mrope_section": [2, 3, 3]}),
        ("drop_pad_mode", npu.npu_moe_init_routing_v2, [x, ints([0], [1])], {"expert_num": 2, "drop_pad_mode": 1}),
        ("quant_mode", ascend.npu_moe_init_routing_custom, [x, ints([0], [1])], {"expert_num": 2}),
        ("smooth_scale1", npu.npu_add_rms_norm_dynamic_quant, [x, x, x[0]], {"smooth_scale1": x[0]}),
        ("fuse_allreduce_rms", ascend.matmul_allreduce_add_rmsnorm, [x, x, x, x[0], "", 1, 0, 0.1, True, False], {}),
    ]:
        with pytest.raises(cubesim.NotModelledError, match=message):
            call(op, *given, **named)


def test_a_callers_mistake_is_refused():
    x, heads, cache = randn(2, D), randn(2, HEADS, D), randn(2, BLOCK, HEADS, D)
    paged = (heads, cache, cache, HEADS, HEADS, 1.0)
    for message, op, given in [
        ("gamma", npu.npu_rms_norm, [x, torch.ones(1)]),
        ("one type", npu.npu_add_rms_norm, [x, x.half(), x[0]]),
        ("even", npu.npu_swiglu, [x[:, :3]]),
        ("positions", atb._npu_rotary_embedding, [torch.tensor([0, -1]), x, x, D, COS_SIN, True]),
        ("slots", atb._npu_reshape_and_cache, [heads, heads, cache, cache, ints(0, 2 * BLOCK)]),
        ("block_table has an index", atb._npu_paged_attention, [*paged, ints([0], [-1]), ints(1, 1), heads]),
        ("no room", atb._npu_paged_attention, [*paged, ints([0], [1]), ints(1, BLOCK + 1), heads]),
        ("sorted_indices", npu.npu_moe_token_unpermute, [x, ints(0, -1)]),
    ]:
        with pytest.raises(cubesim.AclnnError, match=message):
            call(op, *given)
    with pytest.raises(RuntimeError, match="cpu"):
        npu.npu_rms_norm(x.npu(), x[0])
