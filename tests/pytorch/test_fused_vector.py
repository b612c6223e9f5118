"""DequantSwigluQuant and AddRmsNormQuant under the frameworks' own names, and in msprobe's folders."""

import json
from pathlib import Path

import pytest
import torch
from experts import int4_fused_by_experts, int4_swiglu_layer
from int4_experts import packed

import cubesim as package


def shared_expert(device="cpu"):
    """The call of vllm-ascend 0.23.0."""
    torch.manual_seed(0)
    tensors = {
        "x": torch.randint(-40_000, 40_000, (5, 256), dtype=torch.int32),
        "weight_scale": torch.rand(256) / 10_000,
        "activation_scale": torch.rand(5) + 0.5,
        "group_index": torch.tensor([5]),
    }
    attributes = {"activate_left": True, "quant_mode": 1, "swiglu_mode": 1, "clamp_limit": 1.5}
    return {name: tensor.to(device) for name, tensor in tensors.items()} | attributes


def norm_arguments(device="cpu"):
    torch.manual_seed(0)
    floats = (torch.randn(2, 3, 128) / 300, torch.randn(2, 3, 128) / 300, torch.rand(128), torch.full((128,), 0.02))
    return [each.bfloat16().to(device) for each in (*floats, torch.zeros(128))]


def test_the_operators_have_their_frameworks_names_and_fake_kernels(torch_npu):
    call = shared_expert("npu")
    y, scale = torch.ops._C_ascend.npu_dequant_swiglu_quant(**call)
    gate, up = (call["x"] * call["weight_scale"] * call["activation_scale"][:, None]).cpu().chunk(2, -1)
    act = torch.nn.functional.silu(gate.clamp(max=1.5)) * up.clamp(-1.5, 1.5)
    assert ((y * scale[:, None]).cpu() - act).abs().max() <= scale.cpu().max() * 0.501
    with pytest.raises(package.NotModelledError):
        torch_npu.npu_dequant_swiglu_quant(**call)

    values, _, total = torch_npu.npu_add_rms_norm_quant(*norm_arguments("npu"), epsilon=1e-5)
    x1, x2, gamma, step, _ = norm_arguments()
    assert torch.equal(total.cpu(), x1 + x2)
    normed = torch.nn.functional.rms_norm((x1 + x2).float(), (128,), gamma.float(), 1e-5)
    assert (values.cpu() - (normed / step).clamp(-128, 127)).abs().max() <= 0.501

    fakes = torch.ops._C_ascend.npu_dequant_swiglu_quant(**shared_expert("meta"))
    fakes += torch_npu.npu_add_rms_norm_quant(*norm_arguments("meta"))
    real = (y, scale, values, values, total)
    assert [(each.shape, each.dtype) for each in fakes] == [(each.shape, each.dtype) for each in real]


def dump_call(name, arguments, keywords, outputs):
    """Saves the tensors as msprobe does, and returns the call's entry in dump.json."""
    Path("dump").mkdir(exist_ok=True)
    for part, items in (("input", enumerate(arguments)), ("kwargs", keywords.items()), ("output", enumerate(outputs))):
        for key, item in items:
            members = {f"{key}.{index}": each for index, each in enumerate(item)} if isinstance(item, list) else {}
            for role, tensor in ({key: item} if torch.is_tensor(item) else members).items():
                torch.save(tensor.clone(), f"dump/{name}.0.forward.{part}.{role}.pt")
    scalars = {key: {"value": item} for key, item in keywords.items() if isinstance(item, int | float)}
    return {f"{name}.0.forward": {"input_kwargs": scalars}}


def test_a_dump_is_checked_with_its_recorded_attributes_and_within_the_tolerance():
    y, scale = package.ascend_dequant_swiglu_quant(**shared_expert())
    nearly = (scale.view(torch.int32) + 3).view(torch.float32)
    index = dump_call("Torch._C_ascend.npu_dequant_swiglu_quant", [], shared_expert(), (y, nearly))
    outputs = package.npu_add_rms_norm_quant(*norm_arguments(), epsilon=1e-5)
    index |= dump_call("NPU.npu_add_rms_norm_quant", norm_arguments(), {"epsilon": 1e-5}, outputs)
    assert [row["match"] for row in package.verify_dump("dump").calls] == [True, False]  # the limit is not known

    Path("dump/dump.json").write_text(json.dumps({"data": index}))
    found = package.verify_dump("dump")
    assert found.match
    assert [(row["grade"], row["accepted"]) for row in found.calls] == [("within a tolerance", each) for each in (5, 0)]


def test_the_fused_matmul_is_checked_in_each_of_its_spellings():
    torch.manual_seed(0)
    x, weight = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in ((7, 64), (2, 64, 128)))
    scales, tokens, totals = torch.rand(2, 128) / 10_000, torch.rand(7) + 0.5, torch.tensor([2, 6])

    def outputs(limit):
        y, scale, _ = package.ascend_grouped_matmul_swiglu_quant_weight_nz(
            x, package.npu_format_cast(weight, 29), scales, tokens, totals, swiglu_limit=limit
        )
        return y, (scale.view(torch.int32) - 2).view(torch.float32)

    name = "Torch._C_ascend.grouped_matmul_swiglu_quant_weight_nz"
    index = dump_call(name, [x, weight, scales, tokens, totals], {"swiglu_limit": 1.5}, outputs(1.5))
    lists = {"x": x, "weight": list(weight), "weight_scale": list(scales), "x_scale": tokens, "group_list": totals}
    index |= dump_call(f"{name}_tensor_list", [], lists | {"swiglu_limit": 1.5}, outputs(0.0))
    index |= dump_call("NPU.npu_grouped_matmul_swiglu_quant", [x, weight, totals, scales, tokens], {}, outputs(0.0))
    down = {"scale": list(scales), "group_list": totals, "group_type": 0, "split_item": 2, "output_dtype": torch.half}
    index |= dump_call(
        "NPU.npu_grouped_matmul", [[x], list(weight)], down, package.npu_grouped_matmul([x], list(weight), **down)
    )
    Path("dump/dump.json").write_text(json.dumps({"data": index}))
    found = package.verify_dump("dump")
    assert [row["match"] for row in found.calls] == [True, False, True, True]
    assert found.first_difference["cause"]["name"] == "no_limit"


def test_a_dump_of_the_fused_int4_matmul_is_checked_with_or_without_its_index():
    sizes = [2, 5]
    layer = int4_swiglu_layer(sizes)
    x, weight, scale, assist, tokens = map(torch.from_numpy, (layer | {"x2": packed(layer["x2"]).view("i4")}).values())
    keywords = {"x": x, "weight": [weight], "weight_scale": [scale], "x_scale": tokens}
    keywords |= {"group_list": torch.tensor(sizes), "weight_assist_matrix": [assist], "group_list_type": 1}
    outputs = tuple(map(torch.from_numpy, int4_fused_by_experts(sizes, layer)))
    index = dump_call("Torch._C_ascend.grouped_matmul_swiglu_quant_v2", [], keywords, outputs)
    assert package.verify_dump("dump").match
    Path("dump/dump.json").write_text(json.dumps({"data": index}))
    assert package.verify_dump("dump").match
