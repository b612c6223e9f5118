"""Which kernels `model` lists for each way of serving, and what fits in a rank's memory."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from checkpoints import DENSE, MOE, Checkpoint, findings
from listings import HYBRID, LATENT, described, kernels, launch, listed, products, saved_config
from product import answer, cubesim, reference, refusal

import cubesim as package

COMPRESSED = {
    "model_type": "deepseek_v4",
    "num_hidden_layers": 4,
    "compress_ratios": [0, 4, 128, 4, 0],
    "num_nextn_predict_layers": 1,
    "hidden_size": 256,
    "num_attention_heads": 8,
    "head_dim": 64,
    "q_lora_rank": 128,
    "o_groups": 4,
    "o_lora_rank": 96,
    "index_n_heads": 2,
    "index_head_dim": 32,
    "hc_mult": 4,
    "sliding_window": 128,
    "n_routed_experts": 8,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 128,
    "swiglu_limit": 10.0,
    "vocab_size": 64,
}
ON_A3 = "--soc 910_9382 --tp 4 --expert-parallel"


def deployment(config, options=""):
    return answer(f"model {saved_config(config)} --tokens 1 --no-timing {options}")


def test_a_compiled_model_fuses_each_norm_that_follows_a_residual_add():
    step = listed(saved_config(DENSE | {"num_hidden_layers": 5, "rms_norm_eps": 1e-5}), "--scheme W8A8")
    assert kernels(step, "qkv_proj") == {"static_quant": 1, "add_rms_norm_quant": 4, "quant_matmul": 5}
    assert kernels(step, "gate_up_proj") == {"add_rms_norm_quant": 5, "quant_matmul": 5}
    assert kernels(step, "o_proj") == kernels(step, "down_proj") == {"static_quant": 5, "quant_matmul": 5}
    assert "--epsilon 1e-05" in launch(step, "qkv_proj", "add_rms_norm_quant")["options"]
    assert launch(listed("model.json"), "qkv_proj", "dynamic_quant")["count"] == 5
    assert kernels(listed(saved_config(LATENT)), "fused_qkv_a_proj") == {"static_quant": 5, "quant_matmul": 5}


@pytest.mark.parametrize(("changes", "options"), [({}, "--eager"), ({}, "--soc 310P3"), ({"rms_norm_eps": 1e-7}, "")])
def test_norms_that_stay_apart(changes, options):
    step = listed(saved_config(DENSE | changes), f"--scheme W8A8 {options}")
    assert kernels(step, "gate_up_proj") == {"static_quant": 2, "quant_matmul": 2}


def test_a_norms_bias_is_the_fused_kernels_beta():
    checkpoint = Checkpoint()
    assert "--has-beta" not in launch(listed(checkpoint.save()), "qkv_proj", "add_rms_norm_quant")["options"]
    checkpoint.add("model.norm.bias", np.zeros(128, np.float32))
    assert "--has-beta" in launch(listed(checkpoint.save("biased")), "qkv_proj", "add_rms_norm_quant")["options"]
    dynamic = kernels(listed("biased", "--scheme W8A8_DYNAMIC"), "qkv_proj")
    assert dynamic == {"dynamic_quant": 1, "AddRmsNormDynamicQuant": 1, "quant_matmul": 2}


@pytest.mark.parametrize(("changes", "tokens"), [({"hidden_size": 16384}, 512), ({"torch_dtype": "float16"}, 1)])
def test_a_plain_quantizer_stands_in_where_the_fused_norm_is_not_modelled(changes, tokens):
    step = listed(saved_config(DENSE | changes), "--scheme W8A8", tokens)
    assert (kernels(step, "gate_up_proj"), step["complete"]) == ({"AddRmsNormQuant": 2, "quant_matmul": 2}, True)


def test_experts_use_the_swiglu_kernels():
    step = listed(saved_config(LATENT), tokens=5)
    assert kernels(step, "experts.gate_up_proj") == {"grouped_swiglu": 3}
    assert kernels(step, "shared_experts.down_proj") == {"dequant_swiglu": 3, "quant_matmul": 3}
    shared = launch(step, "shared_experts.down_proj", "dequant_swiglu")
    assert (shared["k"], "--group-sizes 5" in shared["options"], "--swiglu-mode 1" in shared["options"]) == (512, 1, 1)

    limited = listed(saved_config(LATENT | {"swiglu_limit": 10}), tokens=5)
    options = [each["options"] for each in limited["launches"] if each["op"].endswith("swiglu")]
    assert [("--swiglu-limit 10" in each, "--group-sizes" in each) for each in options] == [(1, 0), (1, 1)]

    on_310p = listed("model.json", "--soc 310P3 --allow-cann9")
    assert kernels(on_310p, "shared_experts.down_proj") == {"dynamic_quant": 3, "quant_matmul": 3}


def test_the_shared_expert_is_fused_only_beside_quantized_routed_experts():
    step = listed(described({".experts.": "FLOAT"}))
    assert kernels(step, "shared_experts.down_proj") == {"dynamic_quant": 3, "quant_matmul": 3}
    assert "--per-token" in launch(step, "shared_experts.gate_up_proj", "quant_matmul")["options"]
    assert "must be W8A8_DYNAMIC or float, not W8A8" in refusal(f"model {described({'shared': 'W8A8'})}")
    mixed = listed(described({"shared": "W8A8_MIX"}), "--decode-only")
    assert kernels(mixed, "shared_experts.gate_up_proj") == {"dynamic_quant": 3, "quant_matmul": 3}


def test_load_balancing_passes_lists_and_adds_copies():
    plain, balanced = (deployment(LATENT, f"{ON_A3} {more}") for more in ("", "--redundant-experts 8"))
    grouped = [each for each in balanced["steps"][0]["launches"] if each["groups"]]
    assert [(each["groups"], "--tensor-lists" in each["options"]) for each in grouped] == [(18, True)] * 2
    assert balanced["steps"][0]["complete"]
    assert balanced["weight_bytes"] - plain["weight_bytes"] == 3 * 2 * plain["expert_bytes"]
    assert "do not divide the experts (67)" in refusal(f"model model.json {ON_A3} --redundant-experts 3")


def test_experts_without_their_fusion():
    with_mc2, gathered = (listed(saved_config(LATENT), f"--unfused-experts {more}", 8) for more in (ON_A3, ""))
    assert kernels(with_mc2, "experts.gate_up_proj") == {"grouped_matmul": 3, "dequant_swiglu": 3}
    assert kernels(gathered, "experts.gate_up_proj") == {"grouped_matmul": 3, "swiglu_quant": 3}
    assert (with_mc2["complete"], gathered["complete"]) == (True, True)


@pytest.mark.parametrize(
    ("options", "can_fuse"),
    [(ON_A3, True), (f"{ON_A3} --dp 16", False), ("--soc 910_9382 --tp 4", False), ("--tp 4 --expert-parallel", False)],
)
def test_fused_mc2_is_named_where_it_would_apply(options, can_fuse):
    found = deployment(LATENT, options)
    assert found["can_fuse_mc2"] == any("enable_fused_mc2" in note for note in found["notes"]) == can_fuse


def test_the_audit_refuses_a_static_shared_expert_too():
    checkpoint = Checkpoint(config=MOE, n_shared_experts=1)
    shapes = {"gate": (64, 128), "up": (64, 128), "down": (128, 64)}
    for layer, (part, shape) in itertools.product(range(2), shapes.items()):
        checkpoint.put(f"model.layers.{layer}.mlp.shared_experts.{part}_proj", shape, "W8A8" if layer else "W8A8_MIX")
    found = findings(checkpoint.save())
    assert set(found) == {f"model.layers.1.mlp.shared_experts.{part}_proj.weight" for part in shapes}
    assert all("must be W8A8_DYNAMIC or float" in each for each in found.values())


def test_a_speculative_layer_runs_once_for_each_token_with_its_own_schemes():
    config = described({"layers.5.self_attn.o_proj": "FLOAT"})
    without, with_drafts = (answer(f"model {config} --tokens 4 --speculative-tokens {count}") for count in (0, 3))
    found = products(with_drafts["steps"][0])
    drafts = {name.removeprefix("mtp."): found.pop(name) for name in list(found) if name.startswith("mtp.")}
    assert found == products(without["steps"][0])
    assert drafts == {name: (3, *found[name][1:]) for name in set(found) - {"o_proj", "gate_up_proj", "down_proj"}}
    assert with_drafts["weight_bytes"] > without["weight_bytes"] + 64 * without["expert_bytes"]
    assert with_drafts["kv_cache"]["bytes_per_token"] * 5 == without["kv_cache"]["bytes_per_token"] * 6
    assert ["the speculative layers" in each["left_out"] for each in (without, with_drafts)] == [True, False]


def test_compressed_attention():
    step = listed(saved_config(COMPRESSED), "--tp 2 --speculative-tokens 1")
    assert {name: shape for name, shape in products(step).items() if "experts" not in name} == {
        "wq_a": (4, None, 256, 128),
        "wkv": (4, None, 256, 64),
        "wq_b": (4, None, 128, 256),
        "indexer.wq_b": (2, None, 128, 64),
        "mtp.wq_a": (1, None, 256, 128),
        "mtp.wkv": (1, None, 256, 64),
        "mtp.wq_b": (1, None, 128, 256),
    }
    assert kernels(step, "wq_b") == {"RmsNormDynamicQuant": 4, "quant_matmul": 4}
    assert kernels(step, "indexer.wq_b") == {"quant_matmul": 2}
    assert kernels(listed("model.json", tokens=1024), "indexer.wq_b") == {"dynamic_quant": 2, "quant_matmul": 2}
    assert products(listed("model.json", "--tp 2 --scheme W8A8_DYNAMIC"))["wo_b"] == (4, None, 192, 256)
    assert "the groups of heads (4)" in refusal("model model.json --tp 8")


def test_the_published_minimax_and_deepseek_v4():
    assert products(listed(reference("data/configs/minimax-m2.5.json"), "--tp 8")) == {
        "qkv_proj": (62, None, 3072, 1024),
        "o_proj": (62, None, 768, 3072),
        "experts.gate_up_proj": (62, 256, 3072, 384),
        "experts.down_proj": (62, 256, 192, 3072),
    }
    found = products(listed(reference("data/configs/deepseek-v4-flash.json"), "--tp 8 --expert-parallel"))
    assert (found["wq_a"], found["indexer.wq_b"]) == ((43, None, 4096, 1024), (21, None, 1024, 8192))
    assert found["experts.gate_up_proj"] == (43, 32, 4096, 4096)


@pytest.mark.parametrize(
    ("config", "options", "per_token", "per_request"),
    [
        (DENSE, "", 2 * 2 * 64 * 2, 0),
        (DENSE, "--tp 4", 2 * 2 * 32 * 2, 0),
        (DENSE | {"model_type": "mistral", "sliding_window": 100}, "", 0, 100 * 2 * 2 * 64 * 2),
        (DENSE | {"model_type": "mistral", "sliding_window": 100}, "--context 50", 2 * 2 * 64 * 2, 0),
        (DENSE | {"model_type": "qwen2", "sliding_window": 100, "use_sliding_window": False}, "", 2 * 2 * 64 * 2, 0),
        (LATENT, "--tp 4", 5 * (64 + 16 + 40) * 2, 0),
        (HYBRID | {"mamba_ssm_dtype": "float32"}, "--tp 2", 2 * 64 * 2, 3 * (3 * 112 * 2 + 3 * 16 * 32 * 4)),
        (COMPRESSED, "--tp 2", 2 * (128 + 34) / 4 + 1, 4 * 128 * 128 + (2 * 8 * 4 * (64 + 32) + 128 * 2 * 64) * 4),
    ],
)
def test_the_kv_cache_fills_what_the_weights_leave(config, options, per_token, per_request):
    found = deployment(config, f"{options} --memory-utilization 0.5")
    cache = found["kv_cache"]
    assert (cache["bytes_per_token"], cache["bytes_per_request"]) == (per_token, per_request)
    requests = (found["memory_bytes"] / 2 - found["weight_bytes"]) / (per_request + per_token * cache["context"])
    assert cache["tokens"] == pytest.approx(requests * cache["context"], abs=1)


def test_a_step_is_within_8_percent_of_a_devices_launches():
    """The mean times of the six kinds of launch in a published profile, which has no AddRmsNormQuant in layer 0."""
    config = reference("data/configs/qwen3-30b-a3b.json")
    step = answer(f"model {config} --soc 910B3 --tp 4 --tokens 16")["steps"][0]
    assert launch(step, "qkv_proj", "add_rms_norm_quant")["count"] == 47
    assert step["total_us"] == pytest.approx(7190, rel=0.08)


def test_results_from_before_the_kv_cache_was_sized_still_open():
    found = package.model(saved_config(MOE), tokens=[1, 4])
    assert found.deployments[0].kv_cache.tokens == found.document["kv_cache"]["tokens"] > 0
    for each in (found.document, *found.document["deployments"]):
        for key in ("scheme", "expert_bytes", "kv_cache", "can_fuse_mc2"):
            del each[key]
    found.save("old.json")
    cubesim("report old.json")
    assert "experts.down_proj" in Path("old.html").read_text()
