"""Quantizes a float Transformers model by rounding, and saves it in msmodelslim's format, which vllm-ascend reads.

python examples/quantize.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2-w8a8

It makes a checkpoint to try things with. Unlike msmodelslim, it neither smooths outliers nor calibrates on a data set.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

CALIBRATION_TEXT = (
    "The river rises in the hills and flows south through a wide valley. Farmers grow wheat on its banks, and in "
    "spring the water often covers the lowest fields. Near the coast it divides into channels and meets the sea."
)
QUANTIZED = ("_proj", "_with_mqa", "wq_b", "in_proj_qkv", "in_proj_z", "in_proj_qkvz")
LEFT_FLOAT = ("kv_b_proj", "weights_proj")
QKV = ("q_proj", "k_proj", "v_proj")


def channel_scales(weight: Tensor, max_value: int = 127) -> Tensor:
    return weight.float().abs().amax(1, keepdim=True) / max_value


def input_ranges(model: PreTrainedModel, tokens: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
    """The least and the largest input of each linear layer, over a calibration text."""
    ranges = {}
    hooks = [
        module.register_forward_pre_hook(
            lambda _, inputs, name=name: ranges.update({name: inputs[0].float().aminmax()})
        )
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
    ]
    with torch.no_grad():
        model(tokens)
    for hook in hooks:
        hook.remove()
    return ranges


def projections_of(model: PreTrainedModel) -> Iterator[tuple[str, str, Tensor]]:
    """The decoder's projections under a checkpoint's names, with one entry for each expert."""
    for name, tensor in model.state_dict().items():
        layer = name.rpartition(".")[0]
        if name.endswith(".weight") and layer.endswith(QUANTIZED) and not layer.endswith(LEFT_FLOAT):
            yield name, layer, tensor
        elif name.endswith("experts.gate_up_proj"):
            for number, both in enumerate(tensor):
                for part, weight in zip(("gate_proj", "up_proj"), both.chunk(2), strict=True):
                    yield name, f"{layer}.{number}.{part}", weight
        elif name.endswith("experts.down_proj"):
            yield from ((name, f"{layer}.{number}.down_proj", weight) for number, weight in enumerate(tensor))


def dynamic_tensors(weight: Tensor, max_value: int = 127) -> dict[str, Tensor]:
    scale = channel_scales(weight, max_value)
    values = (weight.float() / scale).round().to(torch.int8)
    return {"weight": values, "weight_scale": scale, "weight_offset": torch.zeros_like(scale)}


def static_tensors(weight: Tensor, min_input: Tensor, max_input: Tensor) -> dict[str, Tensor]:
    values, scale, _ = dynamic_tensors(weight).values()
    input_scale = ((max_input - min_input) / 255).reshape(1)
    input_offset = (-128 - min_input / input_scale).round()
    deq_scale = (input_scale * scale).flatten()
    return {
        "weight": values,
        "input_scale": input_scale,
        "input_offset": input_offset,
        "quant_bias": (-input_offset * values.float().sum(1)).round().int(),
        # A float16 model keeps the scale's bits in an int64, which the cube applies as it writes.
        "deq_scale": deq_scale.view(torch.int32).long() if weight.dtype == torch.float16 else deq_scale,
    }


def int4_tensors(weight: Tensor, is_split_along_k: bool) -> dict[str, Tensor]:
    """Two rows share a byte. The assist bias is kept for each sixteenth of k, where ranks may split k among them."""
    tensors = dynamic_tensors(weight, max_value=7)
    values, parts = tensors["weight"], 16 if is_split_along_k else 1
    assist = 8 * tensors["weight_scale"] * values.float().unflatten(1, (parts, -1)).sum(-1)
    return tensors | {"weight": (values[0::2] & 0xF) | (values[1::2] << 4), "scale_bias": assist}


def save_as_msmodelslim(
    model: PreTrainedModel,
    folder: str | Path,
    tokens: Tensor,
    static: tuple[str, ...] = QKV,
    int4_experts: bool = False,
) -> Path:
    """Projections whose names end in one of `static` are W8A8. Routed experts and all others are dynamic."""
    tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    description: dict[str, object] = dict.fromkeys(tensors, "FLOAT")
    ranges = input_ranges(model, tokens) if static else {}
    for source, layer, weight in projections_of(model):
        tensors.pop(source, None)
        description.pop(source, None)
        is_expert = ".experts." in layer
        if is_expert and int4_experts:
            scheme, quantized = "W4A8_DYNAMIC", int4_tensors(weight, layer.endswith("down_proj"))
        elif layer.endswith(static) and not is_expert:
            scheme, quantized = "W8A8", static_tensors(weight, *ranges[layer])
        else:
            scheme, quantized = "W8A8_DYNAMIC", dynamic_tensors(weight)
        for role, tensor in quantized.items():
            tensors[f"{layer}.{role}"], description[f"{layer}.{role}"] = tensor, scheme
    if int4_experts:
        description |= {"version": "1.0.0", "group_size": 0}
    model.config.save_pretrained(folder)
    save_file(tensors, Path(folder) / "quant_model_weights.safetensors")
    (Path(folder) / "quant_model_description.json").write_text(json.dumps(description))
    return Path(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("original", help="the float model, by folder or by name")
    parser.add_argument("folder", type=Path, help="a new folder for the checkpoint")
    parser.add_argument("--dtype", choices=("bfloat16", "float16"), default="bfloat16", help="float16 is for the 310P")
    parser.add_argument("--int4-experts", action="store_true", help="make routed experts W4A8")
    given = parser.parse_args()
    if given.folder.exists():
        parser.error(f"{given.folder} exists already")

    tokenizer = AutoTokenizer.from_pretrained(given.original)
    model = AutoModelForCausalLM.from_pretrained(given.original, dtype=given.dtype)
    tokens = tokenizer(CALIBRATION_TEXT, return_tensors="pt").input_ids
    static = QUANTIZED if given.dtype == "float16" else QKV  # the API refuses a dynamic layer's float16 scales
    save_as_msmodelslim(model, given.folder, tokens, static, given.int4_experts)
    tokenizer.save_pretrained(given.folder)
    model.generation_config.save_pretrained(given.folder)


if __name__ == "__main__":
    main()
