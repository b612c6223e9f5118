"""The fused gate and up projection under the frameworks' own names."""

import numpy as np
import pytest
import torch
from experts import fused_by_experts, int4_fused_by_experts, int4_swiglu_layer, swiglu_layer
from int4_experts import packed

SIZES = [3, 0, 13, 1]


@pytest.mark.parametrize("build", ["torch_npu", "stacked", "listed"])
def test_each_build_gives_the_reference_eager_and_compiled(torch_npu, build):
    layer = swiglu_layer(SIZES, capacity=20)
    x, plain, scale, tokens = (torch.from_numpy(each).npu() for each in layer.values())
    totals = torch.from_numpy(np.cumsum(SIZES)).npu()
    weight = torch_npu.npu_format_cast(plain, 29)
    weights = [torch_npu.npu_format_cast(each.clone(), 29) for each in plain]
    scales = [each.clone() for each in scale]
    ops, limit = torch.ops._C_ascend, 0 if build == "torch_npu" else 2

    def apply(x, tokens):
        if build == "torch_npu":
            return torch_npu.npu_grouped_matmul_swiglu_quant(x, weight, totals, scale, tokens)
        call = {"x": x, "x_scale": tokens, "group_list": totals, "bias": None, "swiglu_limit": limit}
        if build == "stacked":
            return ops.grouped_matmul_swiglu_quant_weight_nz(weight=weight, weight_scale=scale, **call)
        return ops.grouped_matmul_swiglu_quant_weight_nz_tensor_list(weight=weights, weight_scale=scales, **call)

    torch.compiler.reset()
    for function in (apply, torch.compile(apply, fullgraph=True, backend="aot_eager")):
        *outputs, offset = function(x, tokens)
        assert offset.shape == ((20,) if build == "listed" else ())
        for ours, expected in zip(outputs, fused_by_experts(SIZES, **layer, limit=limit), strict=True):
            assert np.array_equal(ours[: sum(SIZES)].cpu().numpy(), expected)


def test_v2_takes_the_int4_weight_as_vllm_ascend_prepares_it(torch_npu):
    layer = int4_swiglu_layer(SIZES)
    on_device = {name: torch.from_numpy(each).npu() for name, each in (layer | {"x2": packed(layer["x2"])}).items()}
    weight = torch_npu.npu_format_cast(on_device["x2"], 29).view(torch.int32)
    sizes = torch.tensor(SIZES).npu()

    def apply(x):
        return torch.ops._C_ascend.grouped_matmul_swiglu_quant_v2(
            x=x,
            weight=[weight],
            weight_scale=[on_device["x2_scale"]],
            x_scale=on_device["x1_scale"],
            group_list=sizes,
            weight_assist_matrix=[on_device["bias"]],
            dequant_mode=0,
            group_list_type=1,
            swiglu_limit=3,
        )

    torch.compiler.reset()
    for function in (apply, torch.compile(apply, fullgraph=True, backend="aot_eager")):
        for ours, expected in zip(function(on_device["x1"]), int4_fused_by_experts(SIZES, layer, 3), strict=True):
            assert np.array_equal(ours.cpu().numpy(), expected)
