"""An MoE layer's grouped matmuls under the stand-in, against NumPy, the command line and the C API."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from c_api import grouped_matmul_through_the_c_api
from experts import by_experts, expert_layer, group_list
from product import answer, saved

import cubesim
from cubesim.tensors import to_numpy

SIZES = [3, 0, 130, 1]


def as_torch(array):
    is_bfloat16 = array.dtype.name == "bfloat16"
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_bfloat16 else torch.from_numpy(array)


def on_npu(array):
    return as_torch(array).npu()


def down_projection(torch_npu, layer, list_type=1, **changes):
    """As a serving framework calls it."""
    weight = torch_npu.npu_format_cast(on_npu(layer["x2"]), 29)
    arguments = {"scale": [on_npu(layer["x2_scale"])], "split_item": 2, "group_type": 0, **changes}

    def apply(x, tokens, groups):
        return torch_npu.npu_grouped_matmul(
            x=[x],
            weight=[weight],
            per_token_scale=[tokens],
            group_list=groups,
            group_list_type=list_type,
            output_dtype=torch.bfloat16,
            **arguments,
        )[0]

    return apply


@pytest.mark.parametrize("list_type", [0, 1, 2])
def test_every_interface_gives_the_same_bits_eager_and_compiled(torch_npu, list_type):
    layer, groups = expert_layer(SIZES, capacity=140), group_list(SIZES, list_type)
    apply = down_projection(torch_npu, layer, list_type)
    x, tokens = on_npu(layer["x1"]), on_npu(layer["x1_scale"])
    y = apply(x, tokens, on_npu(groups))
    files = saved(**layer, group_list=groups)
    answer(f"run --op grouped_matmul {files} --group-list-type {list_type} --out-dtype bf16 --check --out y.npy")
    in_c = grouped_matmul_through_the_c_api(
        "910B3", **layer, group_list=groups, list_type=list_type, out_dtype="bfloat16"
    )
    expected, written = by_experts(SIZES, **layer), slice(sum(SIZES))
    assert np.load("y.npy").tobytes() == in_c == expected.tobytes()
    assert to_numpy(y[written]).tobytes() == expected[written].tobytes()
    if list_type < 2:
        assert torch.equal(apply(x, tokens, groups.tolist())[written], y[written])

    torch.compiler.reset()
    compiled = torch.compile(apply, fullgraph=True, backend="aot_eager", dynamic=True)
    assert torch.equal(compiled(x, tokens, on_npu(groups))[written], y[written])
    fewer = [0, 5, 0, 2]
    expected = by_experts(fewer, **layer | {"x1": layer["x1"][:9], "x1_scale": layer["x1_scale"][:9]})
    y = compiled(x[:9], tokens[:9], on_npu(group_list(fewer, list_type)))
    assert to_numpy(y[:7]).tobytes() == expected[:7].tobytes()


def test_the_clock_follows_the_experts_in_use_and_a_rank_without_tokens_launches_nothing(torch_npu):
    layer = expert_layer([4] * 8, k=1024, n=1024)
    apply = down_projection(torch_npu, layer)

    def milliseconds(sizes, rows=32):
        start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
        start.record()
        y = apply(on_npu(layer["x1"][:rows]), on_npu(layer["x1_scale"][:rows]), torch.tensor(sizes).npu())
        end.record()
        assert y.shape == (rows, 1024)
        return start.elapsed_time(end)

    assert 0 == milliseconds([0] * 8, rows=0) < milliseconds([0] * 8) < milliseconds([4] + [0] * 7)
    assert milliseconds([4] + [0] * 7) < milliseconds([4] * 8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scale": [torch.ones(4, 64)]}, "161002.*G6.*must be bfloat16"),
        ({"split_item": 0}, "G8.*splitItem"),
        ({"group_type": None}, "group_type"),
        ({"offset": [torch.zeros(4, 64)]}, "G7.*offset"),
    ],
)
def test_what_a_device_does_not_take_is_refused_by_name(torch_npu, changes, message):
    layer = expert_layer(SIZES)
    moved = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.npu, changes)
    apply = down_projection(torch_npu, layer, **moved)
    with pytest.raises(RuntimeError, match=message):
        apply(on_npu(layer["x1"]), on_npu(layer["x1_scale"]), torch.tensor(SIZES).npu())


def test_a_dump_is_checked_with_the_list_type_that_it_records_or_else_with_both():
    layer = expert_layer(SIZES, capacity=140)
    out = by_experts(SIZES, **layer)
    out[134:] = 7
    roles = {"input.0.0": "x1", "input.1.0": "x2", "kwargs.scale.0": "x2_scale", "kwargs.per_token_scale.0": "x1_scale"}
    tensors = {role: layer[name] for role, name in roles.items()}
    call = "NPU.npu_grouped_matmul.0.forward"
    for role, tensor in (tensors | {"kwargs.group_list": np.array(SIZES), "output.0": out}).items():
        torch.save(as_torch(tensor), f"{call}.{role}.pt")
    assert cubesim.verify_dump(".").match

    Path("dump.json").write_text(json.dumps({"data": {call: {"input_kwargs": {"group_list_type": {"value": 0}}}}}))
    with pytest.raises(cubesim.InputError, match=r"groupList\[1\] is 0"):
        cubesim.verify_dump(".")
