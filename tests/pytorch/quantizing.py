"""Quantizes a float Transformers model to W8A8, and saves it in the two formats that vllm-ascend reads."""

import copy
import json
from pathlib import Path

import torch
from safetensors.torch import save_file

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUANTIZED = ("_proj", "_with_mqa", "wq_b", "in_proj_qkv", "in_proj_z", "in_proj_qkvz")
LEFT_FLOAT = ("kv_b_proj", "weights_proj")


def channel_scales(weight):
    return weight.float().abs().amax(1, keepdim=True) / 127


def input_ranges(model, tokens):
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


def projections_of(model):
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


def static_tensors(weight, scale, minimum, largest):
    input_scale = ((largest - minimum) / 255).reshape(1)
    input_offset = (-128 - minimum / input_scale).round()
    quant_bias = (-input_offset * weight.float().sum(1)).round().int()
    deq_scale = (input_scale * scale).flatten()
    return {"input_scale": input_scale, "input_offset": input_offset, "quant_bias": quant_bias, "deq_scale": deq_scale}


def save_as_msmodelslim(model, folder, tokens, static=("q_proj", "k_proj", "v_proj")):
    """Projections whose names end in one of `static` are W8A8, and the others W8A8_DYNAMIC."""
    tensors = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    description = dict.fromkeys(tensors, "FLOAT")
    ranges = input_ranges(model, tokens) if static else {}
    for source, layer, weight in projections_of(model):
        tensors.pop(source, None)
        description.pop(source, None)
        scale = channel_scales(weight)
        values = (weight.float() / scale).round().to(torch.int8)
        if layer.endswith(static):
            scheme, beside = "W8A8", static_tensors(values, scale, *ranges[layer])
        else:
            scheme, beside = "W8A8_DYNAMIC", {"weight_scale": scale, "weight_offset": torch.zeros_like(scale)}
        for role, tensor in {"weight": values, **beside}.items():
            tensors[f"{layer}.{role}"], description[f"{layer}.{role}"] = tensor, scheme
    model.config.save_pretrained(folder)
    save_file(tensors, Path(folder) / "quant_model_weights.safetensors")
    (Path(folder) / "quant_model_description.json").write_text(json.dumps(description))
    return Path(folder)


def save_as_compressed_tensors(model, folder):
    """Dynamic W8A8, compressed and described by the real library."""
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config, preset_name_to_scheme

    model = copy.deepcopy(model)
    scheme = preset_name_to_scheme("W8A8", ["Linear"])
    apply_quantization_config(model, QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"]))
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            module.weight_scale.data.copy_(channel_scales(module.weight.data))
    compressor = ModelCompressor.from_pretrained_model(model, quantization_format="int-quantized")
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    return Path(folder)
