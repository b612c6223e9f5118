"""W4A4_DYNAMIC layers as vllm-ascend and sglang run them."""

import pytest
import torch

import cubesim as package


def layer(torch_npu, x, weight, scale, transposed):
    values, token_scale = torch_npu.npu_dynamic_quant(x, dst_type=torch.quint4x2)
    pack = torch_npu.npu_convert_weight_to_int4pack
    packed = pack(weight).t() if transposed else pack(weight.t().contiguous())
    y = torch_npu.npu_quant_matmul(values, packed, scale, pertoken_scale=token_scale, output_dtype=torch.float16)
    return values, token_scale, packed, y


def operands():
    torch.manual_seed(0)
    return torch.randn(5, 256).half(), torch.randint(-8, 8, (72, 256), dtype=torch.int32), torch.rand(72) / 50


@pytest.mark.parametrize("transposed", [True, False])
def test_a_layer_equals_torchs_arithmetic_and_its_fake_kernels_agree(torch_npu, transposed):
    x, weight, scale = operands()
    results = layer(torch_npu, x.npu(), weight.npu(), scale.npu(), transposed)
    peak = x.float().abs().amax(1, keepdim=True)
    sums = (x.float() * (torch.full_like(peak, 7) / peak)).round() @ weight.float().t()
    assert torch.equal(results[-1].cpu(), (sums * scale * (peak * (1 / 7))).half())
    fakes = layer(torch_npu, *(each.to("meta") for each in operands()), transposed)
    assert [(each.shape, each.dtype) for each in fakes] == [(each.shape, each.dtype) for each in results]


def test_both_packers_keep_nz(torch_npu, monkeypatch):
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", True, raising=False)
    weight = operands()[1].npu()
    plain = torch_npu.npu_convert_weight_to_int4pack(weight)
    blocked = torch_npu.npu_format_cast(weight.float(), 29)
    for packed in (
        torch_npu.npu_convert_weight_to_int4pack(torch_npu.npu_format_cast(weight, 29)),
        torch_npu.npu_quantize(blocked, torch.ones(1).npu(), None, torch.quint4x2, -1, False),
    ):
        assert torch_npu.get_npu_format(packed) == 29 and torch.equal(packed.cpu(), plain.cpu())


def test_a_dump_of_a_layer_is_checked():
    x, weight, scale = operands()
    values, token_scale, packed, y = layer(package, x, weight, scale, transposed=True)
    matmul = {"input.0": values, "input.1": packed, "input.2": scale, "kwargs.pertoken_scale": token_scale}
    calls = {
        "npu_dynamic_quant": {"input.0": x, "output.0": values, "output.1": token_scale},
        "npu_quant_matmul": matmul | {"output.0": y},
    }
    for operator, tensors in calls.items():
        for role, tensor in tensors.items():
            torch.save(tensor.contiguous(), f"NPU.{operator}.0.forward.{role}.pt")
    found = package.verify_dump(".")
    assert found.match and ["int4" in row["title"] or "A4W4" in row["title"] for row in found.calls] == [True, True]
