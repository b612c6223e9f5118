"""The quantizers through the command line and the C API."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from product import answer, compile_aclnn, cubesim, reference, refusal, run_program, saved

DYNAMIC = "--op dynamic_quant"
STATIC = "--op static_quant"


def activations(*shape, dtype=ml_dtypes.bfloat16):
    return np.random.default_rng(1).normal(size=shape).astype(dtype)


def dynamic_on_a2(x, ulps=0):
    values = x.astype(np.float32)
    peaks = np.abs(values).max(-1, keepdims=True)
    multipliers = ((np.float32(127) / peaks).view(np.int32) + np.int32(ulps)).view(np.float32)
    return np.rint(values * multipliers).astype(np.int8), peaks[..., 0] * np.float32(1 / 127)


def test_dynamic_quant_keeps_leading_dimensions():
    x = activations(2, 3, 5, 576)
    cubesim(f"run {DYNAMIC} {saved(x=x)} --m 30 --out y.npy --out-scale s.npy --check --trace t.json")
    values, scales = dynamic_on_a2(x)
    np.testing.assert_array_equal(np.load("y.npy"), values, strict=True)
    np.testing.assert_array_equal(np.load("s.npy"), scales, strict=True)
    assert any(event.get("name") == "REDUCE_MAX" for event in json.loads(Path("t.json").read_text())["traceEvents"])


def test_a_result_says_where_the_divide_leaves_its_bits_open():
    def output(options):
        return answer(f"run {options} --m 8 --k 64 --x-dtype float16 --random 1")["output"]

    assert "vector divide" in output(DYNAMIC)["caveat"]
    assert "vector divide" in output(f"{STATIC} --div-mode")["caveat"]
    assert "caveat" not in output(STATIC)
    assert output(f"{DYNAMIC} --soc 310P3") == {"elements": 512, "saturated": 0, "nan": 0}


def test_options_must_agree_with_the_tensors_and_the_chip():
    files = saved(x=activations(4, 64))
    assert "--k disagrees" in refusal(f"run {DYNAMIC} {files} --k 32")
    assert "takes no --n" in refusal(f"run {DYNAMIC} --m 4 --k 64 --n 8")
    assert "--scale" in refusal(f"run {STATIC} {files}")
    assert "no bfloat16" in refusal(f"run {DYNAMIC} {files} --soc 310P3")
    assert "must be positive" in refusal(f"run {DYNAMIC} --m 0 --k 64")


def test_the_c_api_and_the_command_line_give_the_same_bits_and_a_profile_reads_back():
    compile_aclnn(Path(__file__).with_name("quantize_files.cpp"))
    activations(40, 1184, dtype=np.float16).tofile("x.bin")
    np.linspace(5, 60, 1184, dtype=np.float16).tofile("scale.bin")
    np.linspace(-9, 9, 1184, dtype=np.float16).tofile("offset.bin")
    for soc in "910B3", "310P3":
        run_program("./program", "40", "1184", CUBESIM_SOC=soc, CUBESIM_STRICT="1", CUBESIM_PROFILE="profile.csv")
        call = f"--soc {soc} --m 40 --k 1184 --x-dtype float16 --x x.bin"
        cubesim(f"run {DYNAMIC} {call} --out y.bin --out-scale s.bin")
        cubesim(f"run {STATIC} {call} --scale scale.bin --offset offset.bin --out z.bin")
        for ours, theirs in ("y", "dynamic"), ("s", "scales"), ("z", "static"):
            assert Path(f"{ours}.bin").read_bytes() == Path(f"{theirs}.bin").read_bytes()
        error = answer(f"correlate profile.csv --soc {soc}")["error"]
        assert error["rows"] == 2
        assert error["mean_pct"] < 0.1


def test_verify_accepts_rows_whose_multiplier_is_one_ulp_off_and_no_others():
    x = activations(200, 1024)
    values, scales = dynamic_on_a2(x, ulps=np.arange(200)[:, None] % 3 - 1)
    assert (values != dynamic_on_a2(x)[0]).any()
    files = saved(x=x, expected=values, expected_scale=scales)
    assert "vector divide" in cubesim(f"verify {DYNAMIC} {files}").stdout
    values[7, 7] ^= 1
    cubesim(f"verify {DYNAMIC} {saved(x=x, expected=values)}", status=1)


def test_verify_names_the_formula_that_a_dump_follows():
    x = activations(200, 1024, dtype=np.float16)
    peaks = np.abs(x).max(-1, keepdims=True).astype(np.float32)
    products = (x * (127 / peaks).astype(np.float16)).astype(np.float32)
    on_310p = np.trunc(products + np.copysign(0.5, products)).astype(np.int8)
    assert "of the 310P" in cubesim(f"verify {DYNAMIC} {saved(x=x, expected=on_310p)}", status=1).stdout

    scale = np.full(1024, 0.03, np.float16)
    divided = np.rint(x.astype(np.float32) / scale).clip(-128, 127).astype(np.int8)
    files = saved(x=x, scale=scale, expected=divided)
    assert "--div-mode" in cubesim(f"verify {STATIC} {files}", status=1).stdout
    cubesim(f"verify {STATIC} {files} --div-mode")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (f"{DYNAMIC} --m 16 --k 5120", "listed_width"),
        (f"{DYNAMIC} --m 16 --k 5120 --cann8-quantizer", "double_buffered"),
        (f"{STATIC} --m 3 --k 4096", "by_both"),
        (f"{STATIC} --m 3 --k 4096 --div-mode", "cubesim's own"),
    ],
)
def test_tiling_names_the_kernel(options, text):
    assert text in cubesim(f"tiling {options}").stdout


def test_the_blind_spot_warns_until_it_is_switched_off():
    assert "--no-blind-spot" in "".join(answer(f"run {DYNAMIC} --m 1 --k 17408")["warnings"])
    assert answer(f"run {DYNAMIC} --m 1 --k 17408 --no-blind-spot")["warnings"] == []


@pytest.mark.parametrize("op", [DYNAMIC, STATIC])
def test_a_sweep_times_each_point_as_run_does(op):
    rows = answer(f"sweep {op} --m 1,2048 --k 4096")["rows"]
    assert rows[0]["duration_us"] < rows[1]["duration_us"]
    assert rows[1]["duration_us"] == pytest.approx(answer(f"run {op} --m 2048 --k 4096")["duration_us"])


@pytest.mark.parametrize(
    ("call", "measured_us"),
    [
        (f"{DYNAMIC} --soc 910B2 --m 2048 --k 2048", 18.9),  # these three from hicann/cann-bench
        (f"{DYNAMIC} --soc 910B2 --m 8192 --k 16384", 360.59),
        (f"{DYNAMIC} --soc 910B2 --m 255 --k 8193", 14.88),
        (f"{STATIC} --soc 910_9382 --m 9 --k 4096", 10.02),  # these two from hudingyi688/aiconfigurator-npu
        (f"{STATIC} --soc 910_9382 --m 4096 --k 1024", 28.52),
    ],
)
def test_times_are_near_published_ones(call, measured_us):
    assert answer(f"run {call}")["duration_us"] == pytest.approx(measured_us, rel=0.12)


def test_the_error_on_published_runs_has_not_grown():
    header, *rows = reference("data/other_operator_runs.csv").read_text().splitlines(keepends=True)
    rows = [row for row in rows if row.startswith(("DynamicQuant", "AscendQuantV2")) and "overlap" not in row]
    # These times grow with the rows whatever their length, which the tiler of CANN 9.1 cannot give.
    older_tiler = [row for row in rows if row.startswith("DynamicQuant") and "hudingyi688" in row]

    def error_of(chosen):
        Path("runs.csv").write_text(header + "".join(chosen))
        error = answer("correlate runs.csv")["error"]
        assert error["rows"] == len(chosen)
        return error["mean_pct"]

    assert error_of(rows) < 18
    assert error_of([row for row in rows if row not in older_tiler]) < 10
