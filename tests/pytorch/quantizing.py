"""Saves a float Transformers model as W8A8 in compressed-tensors' format. examples/quantize.py writes msmodelslim's."""

import copy
from pathlib import Path

from quantize import channel_scales

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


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
