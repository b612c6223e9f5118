"""DequantSwigluQuant and AddRmsNormQuant through the commands and Python, and what verify allows of them."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from product import ROOT, answer, cubesim, reference, refusal, saved

import cubesim as package

BF16 = ml_dtypes.bfloat16
F32 = np.float32


def swiglu_tensors(rows=12, n=256, sizes=(5, 0, 4)):
    random = np.random.default_rng(0)
    return {
        "x": random.integers(-40_000, 40_000, (rows, n), dtype=np.int32),
        "weight_scale": random.uniform(5e-5, 1e-4, (len(sizes), n)).astype(F32),
        "x_scale": random.uniform(0.5, 1.5, rows).astype(F32),
        "group_list": np.array(sizes, np.int64),
    }


def moved(values, random):
    """Each by one ULP or none, as a device's EXP, SQRT and DIV may be."""
    if random is None:
        return values
    return (values.view(np.int32) + random.integers(-1, 2, values.shape, dtype=np.int32) * (values != 0)).view(F32)


def swiglu(x, weight_scale, x_scale, group_list, random=None, swap=False, shift=0):
    """Rows past the groups hold junk."""
    used = group_list.sum()
    value = x[:used].astype(F32) * np.repeat(weight_scale, group_list, axis=0) * x_scale[:used, None]
    gate, up = np.split(value, 2, axis=1)[:: -1 if swap else 1]
    act = up * moved(gate / (moved(np.exp(-gate.astype(float)).astype(F32), random) + 1), random)
    y, scale = np.full((len(x), act.shape[1]), 77, np.int8), np.full(len(x), 77, F32)
    scale[:used] = np.abs(act).max(axis=1) * F32(1 / 127)
    y[:used] = np.rint(moved(act / scale[:used, None], random) + F32(shift))
    return y, scale


def norm_tensors(rows=6, length=512):
    random = np.random.default_rng(1)
    ranges = {"gamma": (0.5, 1.5), "scale": (0.02, 0.04), "offset": (-9, 9)}
    matrices = {name: random.normal(size=(rows, length)).astype(BF16) for name in ("x", "residual")}
    return matrices | {name: random.uniform(*ends, length).astype(BF16) for name, ends in ranges.items()}


def norm(x, residual, gamma, scale, offset, rounds_sum=True, epsilon=1e-6):
    total = x.astype(float) + residual.astype(float)
    value = total.astype(BF16).astype(float) if rounds_sum else total
    value *= gamma.astype(float) / np.sqrt((value**2).mean(axis=1, keepdims=True) + epsilon)
    y = np.rint(value / scale.astype(float) + offset.astype(float))
    return y.clip(-128, 127).astype(np.int8), total.astype(BF16)


def verify_swiglu(tensors, y, scale):
    return package.verify(op="dequant_swiglu", tensors=tensors | {"expected_scale": scale}, expected=y)


def test_the_command_and_both_builds_in_python_give_the_formulas_bits():
    tensors = swiglu_tensors()
    y, scale = swiglu(**tensors)
    found = answer(f"run --op dequant_swiglu {saved(**tensors)} --out y.npy --out-scale s.npy --check")
    assert (found["tiling"]["kernel"], found["grade"]) == ("batched", "within a tolerance")
    results = [(np.load("y.npy"), np.load("s.npy"))]
    named = {"weight_scale": tensors["weight_scale"], "activation_scale": tensors["x_scale"], "quant_mode": 1}
    named |= {"group_index": tensors["group_list"], "activate_left": True}
    results += [package.npu_dequant_swiglu_quant(tensors["x"], **named)]
    results += [package.ascend_dequant_swiglu_quant(tensors["x"], **named)]
    for values, scales in results:
        assert np.array_equal(values[:9], y[:9]) and np.array_equal(scales[:9], scale[:9])
    with pytest.raises(package.NotModelledError, match="alternate columns"):
        package.npu_dequant_swiglu_quant(tensors["x"], **named, swiglu_mode=1)


def test_raw_files_and_stated_group_sizes_give_the_same_result():
    tensors = swiglu_tensors()
    for name, tensor in tensors.items():
        tensor.tofile(f"{name}.bin")
    files = "--x x.bin --weight-scale weight_scale.bin --x-scale x_scale.bin"
    for groups in ("--group-list group_list.bin", "--group-sizes 5,0,4"):
        cubesim(f"run --op dequant_swiglu --m 12 --k 256 {files} {groups} --out y.npy")
        assert np.array_equal(np.load("y.npy")[:9], swiglu(**tensors)[0][:9])


def test_an_option_that_the_kernel_would_ignore_is_not_ignored_silently():
    assert "only with --swiglu-mode 1" in refusal("run --op dequant_swiglu --m 4 --k 256 --swiglu-limit 10")
    ignored = answer("run --op dequant_swiglu --m 4 --k 256 --swiglu-mode 1 --x-dtype bf16")
    assert "ignores swigluMode" in ignored["warnings"][0]


def test_verify_accepts_a_device_whose_exp_and_divide_are_one_ulp_off_and_nothing_worse():
    tensors = swiglu_tensors(102, 2048, (50, 50))
    y, scale = swiglu(**tensors, random=np.random.default_rng(2))
    exact_y, exact_scale = swiglu(**tensors)
    assert (scale != exact_scale).any()
    found = verify_swiglu(tensors, y, scale)
    assert found.match and found.grade == "within a tolerance" and found.accepted > 2 * 1024

    for ulps, mismatches in ((8, 0), (9, 100)):
        assert verify_swiglu(tensors, exact_y, (exact_scale.view(np.int32) + ulps).view(F32)).mismatches == mismatches
    nearly, beyond = (swiglu(**tensors, shift=shift)[0] for shift in (2**-13, 2**-10))
    assert (nearly != exact_y).any() and verify_swiglu(tensors, nearly, scale).match
    assert verify_swiglu(tensors, beyond, scale).mismatches == (beyond != nearly).sum() > 0


def test_verify_names_swapped_halves():
    tensors = swiglu_tensors()
    assert verify_swiglu(tensors, *swiglu(**tensors, swap=True)).cause == "halves_swapped"


def test_the_norm_is_within_the_tolerance_of_float64_and_verify_names_its_usual_mistakes():
    tensors = norm_tensors()
    y, _, total = package.npu_add_rms_norm_quant(*tensors.values())
    assert np.array_equal(total, norm(**tensors)[1])

    def verdict(values, sums=total):
        return package.verify(op="add_rms_norm_quant", tensors=tensors | {"expected_sum": sums}, expected=values)

    assert verdict(y).match and verdict(norm(**tensors)[0]).match
    assert verdict(norm(**tensors, rounds_sum=False)[0]).cause == "other_kernel"
    assert verdict(y, (total.view(np.uint16) + 1).view(BF16)).mismatches == total.size
    tensors |= {name: tensors[name] / BF16(512) for name in ("x", "residual")}
    assert verdict(*norm(**tensors, epsilon=1e-5)).cause == "other_epsilon"


@pytest.mark.parametrize(
    "options",
    [
        "--op dequant_swiglu --m 64 --k 512 --group-sizes 3,0,40 --swiglu-mode 1 --swiglu-limit 7",
        "--op dequant_swiglu --m 9 --k 4096 --smoothed",
        "--op add_rms_norm_quant --m 50 --k 2048 --has-beta",
    ],
)
def test_correlate_reads_our_own_profile_back(options):
    ours = answer(f"run {options} --profile rows.csv --trace trace.json")
    (row,) = answer("correlate rows.csv --soc 910B3")["rows"]
    assert row["problem"] == ours["problem"]
    assert row["simulated_us"] == pytest.approx(ours["duration_us"])
    assert "EXP" in Path("trace.json").read_text() or "SQRT" in Path("trace.json").read_text()


def test_a_compiled_graphs_rows_are_told_apart_by_their_shapes():
    rows = answer(f"correlate {reference('data/profiles/a3_int8_kernel_details.csv')} --op dequant_swiglu")["rows"]
    assert [(row["problem"]["experts"], row["problem"]["smoothed"]) for row in rows] == [(32, True)]


def test_the_published_runs_are_within_15_percent():
    rows = answer(f"correlate {ROOT / 'traces/dequant_swiglu_runs.csv'}")["rows"]
    assert len(rows) == 17
    assert np.mean([abs(row["error_pct"]) for row in rows]) < 15
