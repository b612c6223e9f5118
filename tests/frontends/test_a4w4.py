"""A4W4 and the quantizers to int4, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from product import answer, blocked, by_scale_word, cubesim, per_token, refusal, saved

import cubesim as package

A4W4 = "--x1-dtype int4 --x2-dtype int4"


def packed(values, order=range(8)):
    words = sum((values[..., place::8].astype(np.uint32) & 15) << 4 * index for index, place in enumerate(order))
    return np.ascontiguousarray(words).view(np.int32)


def layer(m=13, k=200, n=136, seed=0):
    random = np.random.default_rng(seed)
    return {
        "x1": random.integers(-8, 8, (m, k), dtype=np.int8),
        "x2": random.integers(-8, 8, (k, n), dtype=np.int8),
        "x2_scale": random.uniform(0.01, 0.02, n).astype(np.float32),
        "x1_scale": random.uniform(0.5, 2, m).astype(np.float32),
    }


def expected_of(tensors):
    return per_token(**tensors, scales_first=False, dtype=np.float16)


def test_packing_puts_the_first_value_lowest_and_keeps_four_bits_of_any():
    row = np.array([[1, 2, 3, 4, 5, 6, 7, -8]], np.int32)
    assert package.npu_convert_weight_to_int4pack(row).view(np.uint32).tolist() == [[0x87654321]]
    with pytest.warns(package.CubesimWarning, match="low four bits"):
        assert package.npu_convert_weight_to_int4pack(row + 16).view(np.uint32).tolist() == [[0x87654321]]
    with pytest.warns(package.CubesimWarning, match="only the first matrix"):
        assert package.npu_convert_weight_to_int4pack(np.stack([row, row])).shape == (1, 1)
    for wrong in (row[:, :4], row.astype(np.int8), row[0], np.tile(row, (8, 1)).T):
        with pytest.raises(package.AclnnError):
            package.npu_convert_weight_to_int4pack(wrong)


def test_python_takes_both_frameworks_weights():
    tensors = layer()
    x1, x2, scale, tokens = tensors.values()
    named = {"pertoken_scale": tokens, "output_dtype": np.float16}
    for weight in (packed(x2), packed(x2.T).T):
        assert np.array_equal(package.npu_quant_matmul(packed(x1), weight, scale, **named), expected_of(tensors))
    nz = package.npu_format_cast(packed(x2), 29)
    with pytest.raises(package.AclnnError, match="only as ND"):
        package.npu_quant_matmul(packed(x1), nz, scale, **named)
    per_channel = package.npu_quant_matmul(packed(x1), nz, scale, output_dtype=np.float16)
    assert np.array_equal(per_channel, by_scale_word(scale, x1=x1, x2=x2))
    with pytest.raises(package.NotModelledError, match="A8W4"):
        package.npu_quant_matmul(x1, packed(x2), scale, **named)


def test_files_may_hold_words_values_raw_bytes_or_blocks():
    tensors = layer()
    scales = saved(x2_scale=tensors["x2_scale"], x1_scale=tensors["x1_scale"])
    x1, x2 = packed(tensors["x1"]), packed(tensors["x2"])
    x1.tofile("a.bin")
    x2.tofile("w.bin")
    blocked(x2.view(np.int8)).tofile("nz.bin")
    for operands in (
        lambda: saved(x1=x1, x2=x2),
        lambda: f"{saved(x1=tensors['x1'], x2=tensors['x2'])} {A4W4} --x2-format nd",
        lambda: f"--x1 a.bin --x2 w.bin --m 13 --k 200 {A4W4}",
        lambda: f"{saved(x1=x1)} --x2-nz nz.bin",
    ):
        found = answer(f"run {operands()} {scales} --out y.npy --check")
        assert np.array_equal(np.load("y.npy"), expected_of(tensors))
        assert (found["problem"]["k"], found["problem"]["x2_dtype"], found["grade"]) == (200, "int4", "device's bits")
    assert "from -8 to 7" in refusal(f"run {saved(x1=tensors['x1'] * 2, x2=tensors['x2'])} {scales} {A4W4}")


def test_results_say_that_no_device_time_is_published_and_profiles_read_back():
    sizes = "--m 2048 --k 4096 --n 4000 --per-token --transpose-x2"
    int4, int8 = answer(f"run {sizes} {A4W4} --profile rows.csv"), answer(f"run {sizes}")
    assert any("no device time is published" in each for each in int4["caveats"])
    assert int4["peak_tops"] == 2 * int8["peak_tops"] and int4["duration_us"] < 0.75 * int8["duration_us"]
    assert answer("correlate rows.csv --soc 910B3")["rows"][0]["problem"] == int4["problem"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 63", "rule I2"),
        ("--n 63", "rule I2"),
        ("--transpose-x1", "rule I2"),
        ("--x2-batch 2", "rule I2"),
        ("--out-dtype bfloat16", "rule I3"),
        ("--out-dtype int8", "rule I3"),
        ("--soc 310P3", "361001"),
        ("--x2-dtype int8", "rule R5"),
        ("--tile kernel=cube_general", "cube_basic can"),
        ("--tile base_k=96", "multiple of 64"),
    ],
)
def test_refusals(options, message):
    given = dict(zip(*[iter(f"--m 16 --k 64 --n 64 {A4W4}".split())] * 2, strict=True))
    given.pop(options.split()[0], None)
    assert message in refusal(f"run {' '.join(map(' '.join, given.items()))} {options}")


@pytest.mark.parametrize(
    ("operand", "order"), [("x2", (1, 0, 3, 2, 5, 4, 7, 6)), ("x1", (1, 0, 3, 2, 5, 4, 7, 6)), ("x2", range(7, -1, -1))]
)
def test_verify_explains_a_wrong_order_of_nibbles(operand, order):
    tensors = layer()
    right = {name: packed(tensors[name]) for name in ("x1", "x2")}
    assert package.verify(**tensors | right, expected=expected_of(tensors)).match
    found = package.verify(
        **tensors | right | {operand: packed(tensors[operand], order)}, expected=expected_of(tensors)
    )
    assert found.cause == "nibble_order" and f"of {operand} in the high" in found.explanation


@pytest.mark.parametrize(
    ("rows", "columns", "kernel"),
    [(9, 4096, "multi_row"), (50, 104, "double_buffered"), (2, 16384, "single_buffered"), (2, 20488, "long_row")],
)
def test_dynamic_quant_scales_to_7(rows, columns, kernel):
    x = np.random.default_rng(rows).normal(size=(rows, columns)).astype(np.float16)
    peak = np.abs(x).max(axis=1).astype(np.float32)
    y = np.rint(x * (7 / peak)[:, None]).astype(np.int8)
    values, scale = package.npu_dynamic_quant(x, dst_type="int4")
    assert np.array_equal(values, packed(y))
    assert np.array_equal(scale, 1 / (7 / peak) if rows == 2 else peak * np.float32(1 / 7))
    call = f"--op dynamic_quant {saved(x=x)} --out-dtype int4"
    assert answer(f"run {call} --out y.npy --check")["tiling"]["kernel"] == kernel
    assert np.array_equal(np.load("y.npy"), values)
    y[0, 3] = -8
    assert answer(f"verify {call} {saved(expected=packed(y))}", status=1)["first_mismatches"][0]["index"] == [0, 3]


def test_static_quant_saturates_and_rows_that_fill_no_word_are_written_as_values():
    x = np.random.default_rng(0).normal(size=(5, 520)).astype(np.float16)
    scales, offsets = np.full(520, 5, np.float16), np.full(520, 0.5, np.float16)
    y = np.rint(x.astype(np.float32) * 5 + 0.5).clip(-8, 7).astype(np.int8)
    assert np.array_equal(package.npu_quantize(x, scales, offsets, "int4", -1, False), packed(y))
    weight = package.npu_quantize(y.astype(np.float32), np.ones(1, np.float32), None, "int4", -1, False)
    assert np.array_equal(weight, packed(y))
    with pytest.raises(package.AclnnError, match="multiple of 8"):
        package.npu_quantize(x[:, :514], scales[:514], None, "int4", -1, False)

    call = f"--op static_quant {saved(x=x[:, :514], scale=scales[:514], offset=offsets[:514])} --out-dtype int4"
    found = answer(f"run {call} --out y.npy --check")
    assert np.array_equal(np.load("y.npy"), y[:, :514])
    assert found["output"]["saturated"] == np.isin(y[:, :514], (-8, 7)).sum()
    cubesim(f"run {call} --out y.bin")
    assert answer(f"verify {call} --expected y.bin")["match"] and answer(f"verify {call} --expected y.npy")["match"]
    assert "must be even" in refusal("run --op static_quant --m 4 --k 33 --out-dtype int4")
    assert "has no int4" in refusal("run --op dynamic_quant --m 4 --k 32 --x-dtype fp16 --out-dtype int4 --soc 310P3")


@pytest.mark.parametrize(("k", "n"), [(8, 24), (64, 1), (8, 1)])
def test_a_transposed_weight_may_have_one_row_or_column(k, n):
    x1, x2, scale, tokens = (tensors := layer(k=k, n=n)).values()
    out = package.npu_quant_matmul(packed(x1), packed(x2.T).T, scale, pertoken_scale=tokens, output_dtype=np.float16)
    assert np.array_equal(out, expected_of(tensors))


def test_verify_takes_a_saved_view_and_fortran_order_but_no_unpacked_int4():
    tensors = layer()
    expected, x1 = expected_of(tensors), packed(tensors["x1"])
    view = tensors | {"x1": x1, "x2": packed(tensors["x2"].T).T}
    assert answer(f"verify {saved(**view, expected=expected)}")["match"]
    assert package.verify(**view, expected=expected).match
    fortran = {name: np.asfortranarray(packed(tensors[name])) for name in ("x1", "x2")}
    assert package.verify(**tensors | fortran, expected=expected).match
    unpacked = {name: tensors[name].astype(ml_dtypes.int4) for name in ("x1", "x2")}
    with pytest.raises(package.InputError, match="a byte for each value"):
        package.verify(**tensors | unpacked, expected=expected)


@pytest.mark.parametrize(("order", "unit"), [((1, 0, 3, 2, 5, 4, 7, 6), "byte"), (range(7, -1, -1), "int32")])
def test_verify_explains_the_order_of_a_quantizers_nibbles(order, unit):
    values = layer()["x1"]
    values[:, 0] = 7
    x = values.clip(-7, 7)
    call = f"--op dynamic_quant --out-dtype int4 {saved(x=x.astype(np.float16), expected=packed(x, order))}"
    cause = answer(f"verify {call}", status=1)["cause"]
    assert cause["name"] == "nibble_order" and f"each {unit}" in cause["text"]
