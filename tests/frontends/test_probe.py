"""The probe's questions about the quantizers and about floats, and kits of earlier releases."""

import shutil
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from product import BUILD, ROOT, answer, cubesim, run_program


def verdicts_of(status=0):
    return {case["point"]: case for case in answer("probe check kit", status=status)["cases"]}


def run_cases(soc, letter, **variables):
    cubesim(f"probe kit --soc {soc}")
    heading, *lines = Path("kit/cases.txt").read_text().splitlines(keepends=True)
    Path("kit/cases.txt").write_text(heading + "".join(line for line in lines if line.split()[1].startswith(letter)))
    run_program("sh", "kit/run.sh", "values", ASCEND_HOME_PATH=str(BUILD), CUBESIM_SOC=soc, **variables)


def test_the_probe_finds_a_missing_blind_spot_and_tables_inexact_divisions():
    run_cases("910B3", "Q", CUBESIM_NO_BLIND_SPOT="1")
    found = verdicts_of(status=1)
    assert {point: case["verdict"] for point, case in found.items()} == {
        "Q1": "held",
        "Q2": "held",
        "Q3": "failed",
        "Q4": "held",
        "Q6": "held",
    }
    assert found["Q6"]["divisions"] == []

    def result_if(errors):
        """What a device writes whose quotients are so many ULPs off."""
        x, scale = (np.fromfile(f"kit/inputs/Q6-1.{role}.bin", np.float32) for role in ("x", "scale"))
        quotients = ((x / scale).view(np.int32) + errors).view(np.float32)
        (quotients + np.fromfile("kit/inputs/Q6-1.offset.bin", np.int32)).astype(np.int8).tofile("kit/results/Q6-1.bin")
        return verdicts_of(status=1)["Q6"]

    errors = np.zeros(2048, np.int32)
    errors[[192, 1024 + 192]] = 1
    errors[[1023, 2047]] = -1
    table = result_if(errors)
    assert table["verdict"] == "held"
    assert table["divisions"] == [{"peak": 1.1875, "ulps": 1}, {"peak": 2 - 2**-10, "ulps": -1}]
    errors[5] = 1
    assert result_if(errors)["verdict"] == "failed"


def test_the_310p_is_asked_about_ties_and_small_peaks():
    run_cases("310P3", "Q")
    assert list(verdicts_of()) == ["Q4", "Q5"]
    assert list(np.fromfile("kit/results/Q4-1.bin", np.int8)[:4]) == [127, 1, 2, 3]
    assert list(np.fromfile("kit/results/Q5-1.bin", np.int8)[:2]) == [64, 32]


def test_a_kit_of_version_1_is_still_checked():
    shutil.copytree(ROOT / "tests/frontends/stored/probe-1", "kit")
    assert [case["verdict"] for case in verdicts_of().values()] == ["held"] * 3
    Path("kit/results/O2-1.bin").write_bytes(bytes(4))
    assert verdicts_of(status=1)["O2"]["verdict"] == "failed"


def test_a_kit_of_version_2_is_still_checked():
    run_cases("310P3", "Q")
    heading, cases = Path("kit/cases.txt").read_text().split("\n", 1)
    assert heading == "cubesim-probe 3"
    Path("kit/cases.txt").write_text("cubesim-probe 2\n" + cases)
    assert [case["verdict"] for case in verdicts_of().values()] == ["held"] * 2


def test_the_probe_measures_exp_sqrt_and_the_order_of_sums_in_ulps():
    run_cases("910B3", "V")
    assert [case["verdict"] for case in answer("probe check kit")["cases"]] == ["held"] * 4

    def device_result(case, factor_of):
        """What AddRmsNormQuant writes on a device that makes this of the rows' squares."""
        names = ("x", "gamma", "beta", "scale", "offset")
        x, gamma, beta, scale, offset = (np.fromfile(f"kit/inputs/{case}.{each}.bin", bfloat16) for each in names)
        x = x.astype(np.float32).reshape(-1, len(gamma))
        y = (x * factor_of(x * x / len(gamma))[:, None] * gamma + beta) / scale + offset
        assert np.abs(y.diagonal()).max() < 127
        np.rint(y).clip(-128, 127).astype(np.int8).tofile(f"kit/results/{case}.bin")

    def one_by_one(squares):
        return 1 / np.sqrt(squares.cumsum(axis=1)[:, -1] + np.float32(1e-6))

    device_result("V2-1", lambda squares: (one_by_one(squares).view(np.int32) + 2).view(np.float32))
    device_result("V3-1", one_by_one)
    device_result("V3-2", one_by_one)
    scales = np.fromfile("kit/results/V1-1.bin", np.int32)
    (scales + 9).tofile("kit/results/V1-1.bin")
    found = {case["case"]: case for case in answer("probe check kit", status=1)["cases"]}
    assert [case["verdict"] for case in found.values()] == ["failed", "held", "failed", "held"]
    assert found["V2-1"]["detail"].startswith("255 results differ from ours, by at most 2 ULP")


def test_the_cubes_float_sums_are_asked_about_where_the_library_has_a_float_matmul():
    run_cases("910B3", "C")
    assert [case["verdict"] for case in verdicts_of().values()] == ["not modelled"] * 5
    assert "apart from 5 that could not be tested" in cubesim("probe check kit").stdout

    def verdicts_with_groups_of(size):
        for number in range(1, 6):
            row = np.fromfile(f"kit/inputs/C{number}-1.x1.bin", bfloat16)[:64].astype(float)
            total = 0.0
            for group in row.reshape(-1, size):
                total = float(np.float32(total + group.sum()))
            np.full((16, 16), total, bfloat16).tofile(f"kit/results/C{number}-1.bin")
        return [case["verdict"] for case in verdicts_of(status=int(size != 16)).values()]

    assert verdicts_with_groups_of(16) == ["held"] * 5
    assert verdicts_with_groups_of(1) == ["failed", "held", "held", "failed", "held"]
    assert verdicts_with_groups_of(32) == ["held", "held", "failed", "held", "held"]
