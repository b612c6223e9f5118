"""The fused gate and up projection under the frameworks' own names."""

import numpy as np
import pytest
import torch
from experts import fused_by_experts, swiglu_layer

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
