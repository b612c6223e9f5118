"""The fused gate and up projection in each study, and in NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from experts import by_experts, expert_layer, fused_by_experts, int4_fused_by_experts, int4_swiglu_layer, swiglu_layer
from int4_experts import packed
from product import ROOT, answer, blocked, refusal, saved

import cubesim as package

SIZES = [3, 0, 130, 1]
ROWS = sum(SIZES)
FUSED = "--op grouped_swiglu"
CALL = f"{FUSED} --group-sizes 3,0,130,1"


def is_output(values, scale, expected):
    return np.array_equal(values[:ROWS], expected[0]) and np.array_equal(scale[:ROWS], expected[1])


def test_plain_raw_and_blocked_files_give_the_same_output():
    layer = swiglu_layer(SIZES, capacity=140)
    for name, tensor in (layer | {"x2_nz": np.stack([blocked(each) for each in layer["x2"]])}).items():
        tensor.tofile(f"{name}.bin")
    raw = "--m 140 --k 96 --n 128 --x1 x1.bin --x2-nz x2_nz.bin --x2-scale x2_scale.bin --x1-scale x1_scale.bin"
    for options in (
        f"{CALL} {raw}",
        f"{FUSED} {saved(**layer, group_list=np.cumsum(SIZES))}",
        f"{CALL} {saved(**layer)} --tensor-lists --tile chunk_rows=32",
    ):
        answer(f"run {options} --swiglu-limit 2.5 --check --out y.npy --out-scale s.npy")
        assert is_output(np.load("y.npy"), np.load("s.npy"), fused_by_experts(SIZES, **layer, limit=2.5))


@pytest.mark.parametrize("token_scale", [0, np.inf, np.nan])
def test_a_row_of_zeros_infinities_or_nans_has_that_scale_and_zeros(token_scale):
    x, weight, scale, tokens = swiglu_layer([2]).values()
    tokens[0] = token_scale
    weight = package.npu_format_cast(np.ones_like(weight), 29)
    y, scales = package.npu_grouped_matmul_swiglu_quant(np.ones_like(x), weight, np.int64([2]), scale, tokens)[:2]
    np.testing.assert_equal(scales[0], token_scale)
    assert y.any(axis=1).tolist() == [False, True]


def test_a_list_of_sizes_and_an_impossible_tiling_are_refused_with_the_reason():
    assert "takes running totals" in refusal(f"run {FUSED} {saved(**swiglu_layer(SIZES), group_list=np.int64(SIZES))}")
    assert "bytes of L0C" in refusal(f"run {CALL} --k 64 --n 64 --tile base_m=256")
    assert "rows_per_pass must be from 1 to" in refusal(f"run {CALL} --k 64 --n 4096 --tile rows_per_pass=99")
    assert "bytes of L1" in refusal(f"run {CALL} --k 64 --n 64 --x2-dtype int4 --tile step_ka=8")  # with its scales


def test_tune_finds_that_a_small_call_needs_fewer_cores():
    for dtype in ("int8", "int4"):
        found = package.tune(op="grouped_swiglu", m=4, k=64, n=256, experts=2, x2_dtype=dtype)
        assert "used_cores" in found.best.tile


def test_verify_allows_for_the_devices_exp_and_names_the_usual_mistakes():
    sizes = [10, 20, 30]
    layer = swiglu_layer(sizes, capacity=64, n=512)
    command = f"verify {FUSED} --group-sizes 10,20,30 --swiglu-limit 3 {saved(**layer)}"

    def verdict(status, ulps=0, **changes):
        values, scale = fused_by_experts(sizes, **layer | {"limit": 3} | changes)
        scale = (scale.view(np.int32) + ulps).view(np.float32)
        dumps = saved(expected=np.resize(values, (64, 256)), expected_scale=np.resize(scale, 64))
        return answer(f"{command} {dumps}", status=status)

    assert verdict(0, ulps=3)["match"]
    assert not verdict(1, ulps=30)["match"]
    for cause, changes in {
        "no_limit": {"limit": 0},
        "token_scale_dropped": {"x1_scale": np.ones(64, np.float32)},
        "first_scale_only": {"x2_scale": layer["x2_scale"][[0, 0, 0]]},
        "nd_read_as_nz": {"x2": layer["x2"].reshape(3, 16, 96, 32).swapaxes(1, 2).reshape(3, 96, 512)},
        "halves_swapped": {name: np.roll(layer[name], 256, axis=-1) for name in ("x2", "x2_scale")},
    }.items():
        assert verdict(1, **changes)["cause"]["name"] == cause


def test_numpy_takes_a_stack_its_blocks_or_a_tensor_for_each_expert():
    layer, totals = swiglu_layer(SIZES, capacity=140), np.cumsum(SIZES)
    x, plain, scale, tokens = layer.values()
    expected = fused_by_experts(SIZES, **layer)
    for weight in (
        package.npu_format_cast(plain, 29),
        np.stack([blocked(each) for each in plain]).reshape(4, 4, 6, 16, 32),
    ):
        assert is_output(*package.npu_grouped_matmul_swiglu_quant(x, weight, totals, scale, tokens)[:2], expected)
    with pytest.raises(package.AclnnError, match="convert it to NZ"):
        package.npu_grouped_matmul_swiglu_quant(x, plain, totals, scale, tokens)

    listed = package.ascend_grouped_matmul_swiglu_quant_weight_nz_tensor_list
    weights = [package.npu_format_cast(each, 29) for each in plain]
    assert is_output(*listed(x, weights, [each.copy() for each in scale], tokens, totals)[:2], expected)
    with pytest.raises(package.AclnnError, match=r"weight\[3\] differs"):
        listed(x, [*weights[:3], plain[3]], list(scale), tokens, totals)
    with pytest.raises(package.AclnnError, match=r"\[1\] is float32 \(64\)"):
        listed(x, weights, [scale[0], scale[1, :64], *scale[2:]], tokens, totals)


def test_an_int4_weight_comes_as_values_as_int32_or_in_blocks():
    layer = int4_swiglu_layer(SIZES, spare_rows=6)
    expected = int4_fused_by_experts(SIZES, layer, limit=4)
    as_int32, blocks = packed(layer["x2"]).view(np.int32), np.stack([blocked(each) for each in packed(layer["x2"])])
    others = {name: tensor for name, tensor in layer.items() if name != "x2"}
    floats = layer["x2_scale"].astype(np.uint32).view(np.float32)
    for options, tensors in (
        ("--x2-dtype int4 --group-sizes 3,0,130,1", layer),
        ("--group-list-type 0", others | {"x2": as_int32, "x2_scale": floats, "group_list": np.cumsum(SIZES)}),
        ("--x2-dtype int4 --group-sizes 3,0,130,1 --tile chunk_rows=48", others | {"x2_nz": blocks.ravel()}),
    ):
        answer(f"run {FUSED} {options} {saved(**tensors)} --swiglu-limit 4 --check --out y.npy --out-scale s.npy")
        assert is_output(np.load("y.npy"), np.load("s.npy"), expected)

    def v2(weight, assist=layer["bias"], **more):
        tensors = layer["x1"], [weight], [layer["x2_scale"]], layer["x1_scale"], np.int64(SIZES)
        return package.ascend_grouped_matmul_swiglu_quant_v2(
            *tensors, weight_assist_matrix=[assist], group_list_type=1, **more
        )

    weight = package.npu_format_cast(as_int32, 29)
    for each in (weight, blocks.reshape(4, 2, 4, 16, 32).view(np.int32)):
        assert is_output(*v2(each, swiglu_limit=4), expected)
    with pytest.warns(package.CubesimWarning, match="the assist bias"):
        v2(weight, -layer["bias"])
    with pytest.raises(package.AclnnError, match="convert it to NZ"):
        v2(as_int32)
    with pytest.raises(package.NotModelledError, match="an int8 weight"):
        v2(package.npu_format_cast(layer["x2"], 29))


def test_verify_names_the_nibble_order_and_a_missing_or_wrong_assist():
    sizes = [10, 20, 30]
    layer = int4_swiglu_layer(sizes, n=256)

    def verdict(status, given, dumped):
        values, scale = int4_fused_by_experts(sizes, layer | dumped)
        files = saved(**layer | given, expected=values, expected_scale=scale)
        return answer(f"verify {FUSED} --x2-dtype int4 --group-sizes 10,20,30 {files}", status=status)

    assert verdict(0, {}, {})["match"]
    for cause, (given, dumped) in {
        "nibbles_swapped": ({}, {"x2": layer["x2"][..., np.arange(256) ^ 1]}),
        "int32_reversed": ({}, {"x2": layer["x2"][..., np.arange(256) ^ 7]}),
        "assist_dropped": ({}, {"bias": layer["bias"] * 0}),
        "assist_wrong": ({"bias": layer["bias"] / 8}, {}),
    }.items():
        assert verdict(1, given, dumped)["cause"]["name"] == cause


def test_no_rows_or_no_groups_launch_nothing():
    x, plain, scale, tokens = swiglu_layer(SIZES).values()
    weight = package.npu_format_cast(plain, 29)
    for rows, totals in ((0, np.zeros(4, np.int64)), (ROWS, np.int64([]))):
        values, scales, _ = package.npu_grouped_matmul_swiglu_quant(x[:rows], weight, totals, scale, tokens[:rows])
        assert (values.shape, scales.shape) == ((rows, 64), (rows,))


@pytest.mark.parametrize("acl_format", [2, 29])
@pytest.mark.parametrize("transposed", [False, True])
def test_the_plain_grouped_matmul_takes_a_tensor_for_each_expert(acl_format, transposed):
    layer = expert_layer(SIZES, dtype=np.float16)
    weights = [
        package.npu_format_cast(each.T.copy() if transposed else each.copy(), acl_format) for each in layer["x2"]
    ]
    weights = [each.T for each in weights] if transposed else weights
    call = {"group_list": np.cumsum(SIZES), "split_item": 3, "group_type": 0, "output_dtype": "float16"}
    call["per_token_scale"] = [layer["x1_scale"]]
    (y,) = package.npu_grouped_matmul([layer["x1"]], weights, scale=list(layer["x2_scale"]), **call)
    assert y.tobytes() == by_experts(SIZES, **layer, dtype=np.float16).tobytes()
    with pytest.raises(package.AclnnError, match="scale is one of 1"):
        package.npu_grouped_matmul([layer["x1"]], weights, scale=[layer["x2_scale"][0]], **call)


@pytest.mark.parametrize(
    "call",
    [
        f"{CALL} --swiglu-limit 7",
        f"{CALL} --tensor-lists",
        f"{CALL} --x2-dtype int4",
        "--op grouped_matmul --group-sizes 3,0,130,1 --tensor-lists --per-token",
    ],
)
def test_our_own_profile_gives_the_call_back(call):
    ran = answer(f"run {call} --m 200 --k 512 --n 512 --profile p.csv")
    (row,) = answer("correlate p.csv")["rows"]
    assert row["problem"] == ran["problem"]
    assert abs(row["error_pct"]) < 0.1


def test_the_trace_shows_the_barrier_and_only_chunks_overlap():
    call = f"run {FUSED} --m 1024 --experts 4 --k 2048 --n 512 --tile used_cores=2,chunk_rows="
    assert answer(f"{call}256")["duration_us"] < 0.9 * answer(f"{call}512")["duration_us"]
    answer(f"run {FUSED} --group-sizes 3,4 --k 64 --n 64 --trace t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert any("all arrived" in json.dumps(event) for event in events)


def test_times_follow_the_published_runs():
    rows = answer("correlate", ROOT / "traces/grouped_swiglu_runs.csv")["rows"]
    busy = [row for row in rows if sum(row["problem"]["group_sizes"]) > 2]
    assert np.mean([abs(row["error_pct"]) for row in busy]) <= 9
    for row in rows:
        assert row in busy or row["interval_us"][0] <= row["measured_us"] <= row["interval_us"][1]
