"""The grouped matmul with an int4 weight, in the commands and in Python."""

import csv
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from int4_experts import int4_layer, int4_product, packed, split
from product import ROOT, answer, blocked, cubesim, refusal, saved

import cubesim as package

SIZES = [3, 0, 41, 1]
W4A8 = "--op grouped_matmul --x2-dtype int4 --out-dtype bfloat16"
CALL = f"{W4A8} --group-sizes 3,0,41,1"


def through_python(layer, sizes, dtype="bfloat16", **changes):
    arguments = {
        "x": [layer["x1"]],
        "weight": [package.npu_format_cast(packed(layer["x2"]).view(np.int32), 29)],
        "scale": [layer["x2_scale"]],
        "bias": [layer["bias"]],
        "per_token_scale": [layer["x1_scale"]],
        "group_list": np.array(sizes),
        "group_list_type": 1,
    }
    return package.npu_grouped_matmul(**arguments | changes, split_item=2, group_type=0, output_dtype=dtype)[0]


@pytest.mark.parametrize(
    ("sizes", "k", "n", "kernel", "base_n"),
    [
        ([1], 64, 64, "a8w4_1to1", 512),
        ([40, 0, 17], 1024, 832, "a8w4_1to1", 512),
        ([129, 70], 2368, 320, "a8w4_1to1", 256),
        ([0, 33, 1, 0, 70, 2, 0], 1216, 1600, "a8w4", 512),
        ([200, 0, 65, 31, 1], 192, 1344, "a8w4", 256),
        ([2, 1, 0, 0, 1], 18432, 64, "a8w4", 512),
    ],
)
def test_every_variant_gives_the_plain_result_and_has_no_hazard(sizes, k, n, kernel, base_n):
    for dtype in (ml_dtypes.bfloat16, np.float16):
        layer = int4_layer(sizes, k, n, seed=k, spare_rows=2)
        expected = int4_product(layer, sizes, dtype)
        assert through_python(layer, sizes, dtype)[: sum(sizes)].tobytes() == expected.tobytes()
    listed = ",".join(map(str, sizes))
    for tile in ("", "--tile used_cores=1"):
        run = answer(f"run {W4A8} --group-sizes {listed} --m {sum(sizes) + 2} --k {k} --n {n} --check {tile}")
        assert (run["tiling"]["kernel"], run["tiling"]["base_n"]) == (kernel, base_n)


def test_each_half_is_rounded_to_float16_and_saturates():
    layer = int4_layer([1], 64, 64)
    layer["x1"][0] = [100, -3, 37, *[0] * 61]
    layer["x2"][0] = np.array([7, -8, 5, *[1] * 61])[:, None]
    scales = np.array([0.0123, 2000] * 32, np.float32)
    layer["x2_scale"][0, 0], layer["bias"][0], layer["x1_scale"][0] = scales.view(np.uint32), 8 * 65 * scales, 1
    out = through_python(layer, [1])
    assert out[0, 0] == ml_dtypes.bfloat16(11.17725)
    assert out[0, 1] == ml_dtypes.bfloat16(16 * 65504 - 65504 + 8 * 65 * 2000)


def test_the_used_rows_of_x_are_overwritten_unless_it_is_strided_or_read_only():
    layer = int4_layer(SIZES, 128, 64, spare_rows=3)
    x, expected = layer["x1"].copy(), int4_product(layer, SIZES)
    through_python(layer, SIZES)
    assert np.array_equal(layer["x1"], np.concatenate([split(x[:-3]), x[-3:]]))
    for safe in (np.frombuffer(x.tobytes(), np.int8).reshape(x.shape), np.repeat(x, 2, axis=1)[:, ::2]):
        assert through_python(layer, SIZES, x=[safe])[:-3].tobytes() == expected.tobytes()
        assert np.array_equal(safe, x)


def test_files_hold_values_or_packed_words_or_blocks_and_are_left_alone():
    layer = int4_layer(SIZES, 128, 192)
    expected, weight = int4_product(layer, SIZES), layer.pop("x2")
    floats = layer["x2_scale"][:, 0].astype(np.uint32).view(np.float32)
    packed(weight).tofile("plain.bin")
    np.stack([blocked(matrix) for matrix in packed(weight)]).tofile("blocks.bin")
    for tensors, more in [
        ({"x2": weight}, ""),
        ({"x2": packed(weight).view(np.int32), "x2_scale": floats}, ""),
        ({}, "--x2 plain.bin"),
        ({}, "--x2-nz blocks.bin"),
    ]:
        cubesim(f"run {CALL} {saved(**layer | tensors)} {more} --out y.bin")
        assert Path("y.bin").read_bytes() == expected.tobytes()
        assert np.array_equal(np.load("x1.npy"), layer["x1"])
    assert "from -8 to 7" in refusal(f"run {CALL} {saved(**layer | {'x2': packed(weight)})}")


def test_its_program_runs_from_text_and_its_profile_row_is_read_back():
    layer = int4_layer(SIZES, 128, 64)
    run = answer(f"run {CALL} --k 128 --n 64 --profile row.csv")
    (row,) = csv.DictReader(Path("row.csv").read_text().splitlines())
    assert row["Input Shapes"].strip('"') == "45,128;4,128,64;4,64;4,1,64;;;;4;45"
    assert row["Input Data Types"] == "INT8;DT_INT4;FLOAT;UINT64;FLOAT;FLOAT16;FLOAT16;INT64;FLOAT"
    assert answer("correlate row.csv")["rows"][0]["simulated_us"] == pytest.approx(run["duration_us"])

    cubesim(f"tiling {CALL} --k 128 --n 64 --emit-program p.txt")
    names = {"x": "x1", "weight": "x2", "scale": "x2_scale", "bias": "bias", "perTokenScale": "x1_scale"}
    saved(**layer | {"sizes": np.array(SIZES)})
    inputs = " ".join(f"--in {name}={file}.npy" for name, file in (names | {"groupList": "sizes"}).items())
    assert answer(f"exec p.txt {inputs} --out out=y.bin --out x=left.npy")["duration_us"] == run["duration_us"]
    assert Path("y.bin").read_bytes() == int4_product(layer, SIZES).tobytes()
    assert np.array_equal(np.load("left.npy"), split(layer["x1"]))


def flipped(weight, flip):
    return weight[..., np.arange(weight.shape[-1]) ^ flip]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("nibbles_swapped", lambda layer: {"x2": flipped(layer["x2"], 1)}),
        ("int32_reversed", lambda layer: {"x2": flipped(layer["x2"], 7)}),
        ("assist_dropped", lambda layer: {"bias": 0 * layer["bias"]}),
        ("assist_negated", lambda layer: {"bias": -layer["bias"]}),
        ("first_assist_only", lambda layer: {"bias": layer["bias"][[0] * 4]}),
        ("x_overwritten", lambda layer: {"x1": split(layer["x1"])}),
    ],
)
def test_verify_names_the_usual_mistakes(name, change):
    layer = int4_layer(SIZES, 128, 64)
    call = {"op": "grouped_matmul", "x2_dtype": "int4", "group_sizes": SIZES, "out_dtype": "bfloat16"}
    assert package.verify(tensors=layer, expected=int4_product(layer, SIZES), **call).match
    found = package.verify(tensors=layer, expected=int4_product(layer | change(layer), SIZES), **call)
    assert found.cause == name


def test_an_assist_that_does_not_fit_the_weight_is_warned_of_and_explained():
    layer = int4_layer(SIZES, 128, 64)
    int4_product(layer, SIZES).tofile("dump.bin")
    halved = saved(**layer | {"bias": layer["bias"] / 2})
    assert (
        answer(f"verify {CALL} {halved} --expected dump.bin", status=1)["outputs"][0]["cause"]["name"] == "assist_wrong"
    )
    with pytest.warns(package.CubesimWarning, match="assist bias.*halves of each byte"):
        through_python(layer | {"x2": flipped(layer["x2"], 1)}, SIZES)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda layer: {"group_list_type": 0}, "AclnnError", "rule W2"),
        (lambda layer: {"dtype": "int32"}, "AclnnError", "rule W1"),
        (lambda layer: {"scale": [layer["x2_scale"][:, 0]]}, "AclnnError", "rule W3"),
        (lambda layer: {"scale": [layer["x2_scale"].astype(np.float32)]}, "AclnnError", "zero-extend"),
        (lambda layer: {"bias": [layer["bias"].astype(np.int32)]}, "AclnnError", "must be float32"),
        (lambda layer: {"bias": None}, "NotModelledError", "no bias"),
        (lambda layer: {"scale": [layer["x2_scale"].repeat(2, axis=1)]}, "NotModelledError", "groups of k"),
        (lambda layer: {"weight": [packed(layer["x2"]).view(np.int32)]}, "NotModelledError", "in ND"),
        (lambda layer: {"tuning_config": [4]}, "NotModelledError", "tuningConfig"),
    ],
)
def test_other_calls_are_refused_by_name(change, error, words):
    layer = int4_layer(SIZES, 64, 64)
    with pytest.raises(getattr(package, error), match=words):
        through_python(layer, SIZES, **change(layer))


@pytest.mark.parametrize(
    ("sizes", "rule"), [("--k 96 --n 64", "W4"), ("--k 18496 --n 64", "W4"), ("--k 64 --n 96", "G13")]
)
def test_sizes_must_be_whole_strips(sizes, rule):
    assert f"rule {rule}" in refusal(f"run {CALL} {sizes}")


@pytest.mark.slow
def test_published_times_are_met_within_a_tenth():
    cases = answer(f"correlate {ROOT}/traces/int4_runs.csv")["rows"]
    assert len(cases) >= 9
    assert np.mean([abs(case["error_pct"]) for case in cases]) <= 10


@pytest.mark.parametrize("op", ["grouped_matmul", "grouped_swiglu"])
def test_raw_files_mix_with_others_and_blocks_may_be_int32(op):
    layer = int4_layer(SIZES, 128, 128)
    weight = packed(layer.pop("x2"))
    layer["x2_scale"] = layer["x2_scale"][:, 0].astype(np.uint32).view(np.float32)
    call = f"run --op {op} --group-sizes 3,0,41,1"
    cubesim(f"{call} {saved(**layer, x2=weight.view(np.int32))} --out y.bin")
    for name in ("x1", "x2_scale"):
        layer[name].tofile("raw.bin")
        others = saved(**{each: layer[each] for each in layer if each != name})
        cubesim(f"{call} {others} --x2 x2.npy --{name.replace('_', '-')} raw.bin --out {name}.bin")
        assert Path(f"{name}.bin").read_bytes() == Path("y.bin").read_bytes()
    np.save("blocks.npy", np.stack([blocked(matrix) for matrix in weight]).view(np.int32))
    cubesim(f"{call} {saved(**layer)} --x2-nz blocks.npy --out blocks.bin")
    assert Path("blocks.bin").read_bytes() == Path("y.bin").read_bytes()
    assert "--x2-dtype int4" in refusal(f"{call} {saved(**layer, x2=weight)}")


def test_a_numpy_weight_is_cast_to_nz_and_then_viewed_as_int32():
    layer = int4_layer(SIZES, 64, 64)
    expected, weight = int4_product(layer, SIZES), package.npu_format_cast(packed(layer["x2"]), 29).view(np.int32)
    assert through_python(layer, SIZES, weight=[weight]).tobytes() == expected.tobytes()


def test_any_wrong_assist_is_explained_on_either_side_and_noise_is_not():
    layer = int4_layer(SIZES, 128, 128)
    call = {"op": "grouped_matmul", "x2_dtype": "int4", "group_sizes": SIZES, "out_dtype": "bfloat16"}
    right, late = int4_product(layer, SIZES), layer["bias"].copy()
    late[2, 64:] = 0
    assert package.verify(tensors=layer | {"bias": late}, expected=right, **call).cause == "assist_wrong"
    without_8 = int4_product(layer | {"bias": layer["bias"] / 8}, SIZES)
    assert package.verify(tensors=layer, expected=without_8, **call).cause == "assist_differs"
    for other in ((right.view(np.uint16) ^ 1).view(right.dtype), right[::-1]):
        assert package.verify(tensors=layer, expected=other, **call).cause != "assist_differs"
    with pytest.warns(package.CubesimWarning, match="assist bias.*nan"):
        through_python(layer | {"bias": layer["bias"] * np.nan}, SIZES)
