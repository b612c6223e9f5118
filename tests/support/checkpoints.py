"""Small random quantized checkpoints in both formats, saved with the safetensors library."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from product import answer
from safetensors.numpy import save_file

DENSE = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 64,
    "torch_dtype": "bfloat16",
}
MOE = DENSE | {"model_type": "qwen3_moe", "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}


def findings(folder, options="", status=1):
    """What the audit finds in each tensor, as one text."""
    found = {}
    for each in answer(f"audit {folder} {options}", status=status)["findings"]:
        line = f"{each['severity']} {each['check']}: {each['message']}\n"
        found[each["tensor"]] = found.get(each["tensor"], "") + line
    return found


def linear_shapes(config):
    """(n, k) of each projection's parts, by their names in a checkpoint."""
    hidden = config["hidden_size"]
    keys = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
    width = config.get("moe_intermediate_size", config["intermediate_size"])
    shapes = {
        f"self_attn.{part}_proj": (n, hidden) for part, n in zip("qkvo", (hidden, keys, keys, hidden), strict=True)
    }
    for mlp in [f"mlp.experts.{expert}" for expert in range(config.get("num_experts", 0))] or ["mlp"]:
        shapes |= {f"{mlp}.{part}_proj": (width, hidden) for part in ("gate", "up")}
        shapes[f"{mlp}.down_proj"] = (hidden, width)
    layers = range(config["num_hidden_layers"])
    return {f"model.layers.{layer}.{name}": shape for layer in layers for name, shape in shapes.items()}


def float_shapes(config):
    """The norms and routers."""
    hidden = config["hidden_size"]
    shapes = {"input_layernorm": (hidden,), "post_attention_layernorm": (hidden,)}
    if config["model_type"].startswith("qwen3"):
        shapes |= {f"self_attn.{part}_norm": (hidden // config["num_attention_heads"],) for part in "qk"}
    if "num_experts" in config:
        shapes["mlp.gate"] = (config["num_experts"], hidden)
    layers = range(config["num_hidden_layers"])
    in_layers = {f"model.layers.{layer}.{name}": shape for layer in layers for name, shape in shapes.items()}
    return in_layers | {"model.norm": (hidden,)}


class Checkpoint:
    """A clean checkpoint, which a test changes and then saves. Routed experts have a scheme of their own."""

    def __init__(self, scheme="W8A8", compressed=False, config=DENSE, experts="W8A8_DYNAMIC", **changes):
        self.config = config | changes
        self.compressed = compressed
        self.random = np.random.default_rng(0)
        self.tensors, self.description = (
            {},
            {"version": "1.0.0", "group_size": 0, "model_quant_type": scheme, "metadata": {}},
        )
        for name in ("model.embed_tokens", "lm_head"):
            self.put(name, (self.config["vocab_size"], self.config["hidden_size"]), "FLOAT")
        for name, shape in linear_shapes(self.config).items():
            self.put(name, shape, experts if ".experts." in name else scheme)
        for name, shape in float_shapes(self.config).items():
            self.put(name, shape, "FLOAT")
        if compressed:
            dynamic = scheme == "W8A8_DYNAMIC"
            common = {"num_bits": 8, "type": "int", "symmetric": True}
            self.group = {
                "targets": ["Linear"],
                "weights": common | {"strategy": "channel", "dynamic": False},
                "input_activations": common | {"strategy": "token" if dynamic else "tensor", "dynamic": dynamic},
            }
            self.config["quantization_config"] = {
                "quant_method": "compressed-tensors",
                "format": "int-quantized",
                "config_groups": {"group_0": self.group},
                "ignore": ["lm_head"],
            }
            if experts == "W4A8_DYNAMIC":
                self.experts_group = {
                    "targets": ["re:.*experts.*_proj"],
                    "weights": self.group["weights"] | {"num_bits": 4},
                    "input_activations": common | {"strategy": "token", "dynamic": True},
                }
                self.config["quantization_config"]["config_groups"]["group_1"] = self.experts_group

    def put(self, layer, shape, scheme):
        """Adds a linear layer, or replaces it."""
        for name in [name for name in self.tensors if name.startswith(layer + ".")]:
            self.drop(name)
        for suffix, tensor in self.layer_tensors(shape, scheme, 16 if layer.endswith("down_proj") else 1).items():
            self.tensors[f"{layer}.{suffix}"] = tensor
            self.description[f"{layer}.{suffix}"] = scheme

    def add(self, name, tensor, scheme="FLOAT"):
        self.tensors[name], self.description[name] = tensor, scheme

    def drop(self, name):
        del self.tensors[name], self.description[name]

    def layer_tensors(self, shape, scheme, assist_parts):
        if scheme == "FLOAT":
            return {"weight": self.random.normal(size=shape).astype(ml_dtypes.bfloat16)}
        weight = self.random.integers(*((-8, 8) if scheme.startswith("W4") else (-127, 128)), shape, np.int8)
        scale = self.random.uniform(1e-4, 1e-3, (shape[0], 1)).astype(np.float32)
        input_scale, input_offset = np.float32([0.05]), np.float32([3])
        if self.compressed:
            tensors = {"weight": weight, "weight_scale": scale.astype(ml_dtypes.bfloat16)}
            return tensors | ({"input_scale": input_scale} if scheme == "W8A8" else {})
        dynamic = {"weight_scale": scale, "weight_offset": np.zeros_like(scale)}
        if scheme == "W4A8_DYNAMIC":
            sums = weight.reshape(shape[0], assist_parts, -1).sum(axis=2)
            packed = (weight[0::2] & 15) | (weight[1::2] << 4)
            return dynamic | {"weight": packed, "scale_bias": (8 * scale * sums).astype(np.float32)}
        deq_scale = (input_scale * scale).ravel()
        static = {
            "input_scale": input_scale,
            "input_offset": input_offset,
            "quant_bias": -3 * weight.sum(axis=1, dtype=np.int32),
            "deq_scale": deq_scale
            if self.config["torch_dtype"] == "bfloat16"
            else deq_scale.view(np.int32).astype(np.int64),
        }
        return {"weight": weight} | {"W8A8": static, "W8A8_DYNAMIC": dynamic, "W4A4_DYNAMIC": dynamic}.get(
            scheme, static | dynamic
        )

    def save(self, folder="checkpoint", shards=1):
        folder = Path(folder)
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(self.config))
        if not self.compressed:
            (folder / "quant_model_description.json").write_text(json.dumps(self.description))
        stem = "model" if self.compressed else "quant_model_weights"
        if shards == 1:
            save_file(self.tensors, folder / f"{stem}.safetensors", {"format": "pt"})
            return folder
        files = [f"{stem}-{shard + 1:05}-of-{shards:05}.safetensors" for shard in range(shards)]
        weight_map = {name: files[number % shards] for number, name in enumerate(self.tensors)}
        for file in files:
            save_file({name: self.tensors[name] for name in weight_map if weight_map[name] == file}, folder / file)
        (folder / f"{stem}.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
        return folder
