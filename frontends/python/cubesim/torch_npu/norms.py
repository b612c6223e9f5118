"""DequantSwigluQuant in its two builds, and AddRmsNormQuant."""

import torch
from torch import Tensor

from cubesim import norms
from cubesim.torch_npu.library import fake_of


def fake_dequant_swiglu_quant(x: Tensor, **rest: object) -> tuple[Tensor, Tensor]:
    rows = x.shape[:-1]
    return x.new_empty((*rows, x.shape[-1] // 2), dtype=torch.int8), x.new_empty(rows, dtype=torch.float32)


fake_of(norms.npu_dequant_swiglu_quant)(fake_dequant_swiglu_quant)
fake_of(norms.ascend_dequant_swiglu_quant, "_C_ascend::npu_dequant_swiglu_quant")(fake_dequant_swiglu_quant)


@fake_of(norms.npu_add_rms_norm_quant)
def fake_add_rms_norm_quant(x1: Tensor, *rest: object, **keywords: object) -> tuple[Tensor, Tensor, Tensor]:
    return x1.new_empty(x1.shape, dtype=torch.int8), x1.new_empty(x1.shape, dtype=torch.int8), x1.new_empty(x1.shape)
