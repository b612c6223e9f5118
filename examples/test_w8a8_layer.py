"""A test as it would be written for an Ascend device. Without one: pytest -p cubesim.torch_npu test_w8a8_layer.py"""

import torch
import torch_npu

FRACTAL_NZ = 29


def test_a_w8a8_layer_is_close_to_the_float_layer():
    torch.manual_seed(0)
    x = torch.randn(16, 512, dtype=torch.bfloat16)
    weight = torch.randn(512, 256)
    weight_scale = (weight.abs().amax(dim=0) / 127).bfloat16()
    weight_int8 = (weight / weight_scale).round().clamp(-127, 127).to(torch.int8)

    x_int8, token_scale = torch_npu.npu_dynamic_quant(x.npu())
    y = torch_npu.npu_quant_matmul(
        x_int8,
        torch_npu.npu_format_cast(weight_int8.npu(), FRACTAL_NZ),
        weight_scale.npu(),
        pertoken_scale=token_scale,
        output_dtype=torch.bfloat16,
    )

    expected = x.float() @ weight
    assert (y.cpu().float() - expected).norm() < 0.02 * expected.norm()
