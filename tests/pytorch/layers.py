"""W8A8 linear layers as a serving framework writes them: load, cast, apply."""

import torch
from torch import nn


def frozen(tensor):
    return nn.Parameter(tensor, requires_grad=False)


class Layer(nn.Module):
    def __init__(self, k, n, dtype, seed=0):
        super().__init__()
        self.random = torch.Generator().manual_seed(seed)
        self.dtype = dtype
        self.weight = frozen(torch.randint(-128, 128, (n, k), dtype=torch.int8, generator=self.random))
        self.weight_scale = frozen(1e-3 + 1e-3 * torch.rand(n, generator=self.random))

    def process_weights_after_loading(self, on_310p):
        import torch_npu

        if on_310p:
            self.weight.data = torch_npu.npu_format_cast(self.weight.data, 29).transpose(0, 1)
        else:
            self.weight.data = torch_npu.npu_format_cast(self.weight.data.transpose(0, 1).contiguous(), 29)
        return self


class DynamicLayer(Layer):
    def __init__(self, k, n, dtype):
        super().__init__(k, n, dtype)
        if dtype == torch.bfloat16:
            self.weight_scale.data = self.weight_scale.data.to(dtype)

    def forward(self, x):
        import torch_npu

        quantized, token_scale = torch_npu.npu_dynamic_quant(x, dst_type=torch.int8)
        return torch_npu.npu_quant_matmul(
            quantized, self.weight, self.weight_scale, pertoken_scale=token_scale, output_dtype=self.dtype
        )


class StaticLayer(Layer):
    def __init__(self, k, n, dtype):
        super().__init__(k, n, dtype)
        self.reciprocal = frozen(1 / torch.full((k,), 0.03, dtype=dtype))
        self.offset = frozen(torch.full((k,), 3, dtype=dtype))
        self.quant_bias = frozen(torch.randint(-999, 999, (n,), dtype=torch.int32, generator=self.random))
        scale = 0.03 * self.weight_scale.data
        self.deq_scale = frozen(scale if dtype == torch.bfloat16 else scale.view(torch.int32).to(torch.int64))

    def forward(self, x):
        import torch_npu

        quantized = torch_npu.npu_quantize(x, self.reciprocal, self.offset, torch.qint8, -1, False)
        return torch_npu.npu_quant_matmul(
            quantized, self.weight, self.deq_scale, bias=self.quant_bias, output_dtype=self.dtype
        )
