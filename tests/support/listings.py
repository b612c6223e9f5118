"""Small configurations, and ways to read what `model` lists for them."""

import json
from collections import Counter
from pathlib import Path

from checkpoints import DENSE
from product import answer

LATENT = {
    "model_type": "deepseek_v32",
    "num_hidden_layers": 5,
    "first_k_dense_replace": 2,
    "hidden_size": 512,
    "intermediate_size": 1536,
    "num_attention_heads": 8,
    "head_dim": 7,
    "q_lora_rank": 192,
    "kv_lora_rank": 64,
    "qk_nope_head_dim": 32,
    "qk_rope_head_dim": 16,
    "v_head_dim": 24,
    "index_n_heads": 4,
    "index_head_dim": 40,
    "n_routed_experts": 64,
    "n_shared_experts": 2,
    "num_experts_per_tok": 4,
    "moe_intermediate_size": 128,
    "vocab_size": 1000,
    "quantization_config": {"quant_method": "fp8"},
}
HYBRID = DENSE | {
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 4,
    "layer_types": 3 * ["linear_attention"] + ["full_attention"],
    "head_dim": 64,
    "attn_output_gate": True,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 16,
}


def saved_config(config):
    Path("model.json").write_text(json.dumps(config))
    return "model.json"


def listed(path, options="", tokens=1):
    return answer(f"model {path} --tokens {tokens} --no-timing {options}")["steps"][0]


def products(step):
    return {
        each["name"]: (each["count"], each["groups"], each["k"], each["n"]) for each in step["launches"] if each["n"]
    }


def launch(step, name, op):
    return next(each for each in step["launches"] if (each["name"], each["op"]) == (name, op))


def kernels(step, name):
    """How often each kernel runs for a projection, by the device's name for one that is not modelled."""
    counts = Counter()
    for each in step["launches"]:
        if each["name"] == name:
            counts[each["stands_in_for"] or each["op"]] += each["count"]
    return dict(counts)


def described(schemes):
    """LATENT with a description alone. Each projection has the first scheme whose key is in its name."""
    parts = [f"self_attn.{part}" for part in ("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "o_proj", "indexer.wq_b")]
    for mlp in ("mlp", "mlp.shared_experts", "mlp.experts.0"):
        parts += [f"{mlp}.{part}_proj" for part in ("gate", "up", "down")]
    names = [f"model.layers.{layer}.{part}.weight" for layer in range(6) for part in parts]
    description = {name: next((schemes[key] for key in schemes if key in name), "W8A8_DYNAMIC") for name in names}
    Path("config.json").write_text(json.dumps(LATENT | {"num_nextn_predict_layers": 1}))
    Path("quant_model_description.json").write_text(json.dumps(description | {"version": "1.0.0", "group_size": 0}))
    return "config.json"
