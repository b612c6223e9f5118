"""W4A8 experts on the PyTorch device, prepared and called as vllm-ascend does."""

import numpy as np
import torch
from int4_experts import int4_layer, int4_product, packed, split

from cubesim.tensors import to_numpy

SIZES = [3, 0, 41, 1]


def test_packed_int8_is_cast_to_nz_and_viewed_as_int32_and_x_is_overwritten(torch_npu):
    layer = int4_layer(SIZES, 128, 192)
    given = layer | {"x2": packed(layer["x2"]), "sizes": np.array(SIZES)}
    tensors = {name: torch.from_numpy(array).npu() for name, array in given.items()}
    weight = torch_npu.npu_format_cast(tensors["x2"], 29).view(torch.int32)

    def down_projection(x):
        return torch_npu.npu_grouped_matmul(
            x=[x],
            weight=[weight],
            scale=[tensors["x2_scale"]],
            bias=[tensors["bias"]],
            per_token_scale=[tensors["x1_scale"]],
            group_list=tensors["sizes"],
            group_list_type=1,
            split_item=2,
            group_type=0,
            output_dtype=torch.bfloat16,
        )[0]

    for run in (down_projection, torch.compile(down_projection, backend="aot_eager", fullgraph=True)):
        x = tensors["x1"].clone()
        assert to_numpy(run(x)).tobytes() == int4_product(layer, SIZES).tobytes()
        assert np.array_equal(to_numpy(x), split(layer["x1"]))
