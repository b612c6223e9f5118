"""The probe's questions about the quantizers, and kits of earlier releases."""

import shutil
from pathlib import Path

import numpy as np
from product import BUILD, ROOT, answer, cubesim, run_program


def verdicts_of(status=0):
    return {case["point"]: case for case in answer("probe check kit", status=status)["cases"]}


def run_quantizer_cases(soc, **variables):
    cubesim(f"probe kit --soc {soc}")
    heading, *lines = Path("kit/cases.txt").read_text().splitlines(keepends=True)
    Path("kit/cases.txt").write_text(heading + "".join(line for line in lines if line.split()[1].startswith("Q")))
    run_program("sh", "kit/run.sh", "values", ASCEND_HOME_PATH=str(BUILD), CUBESIM_SOC=soc, **variables)


def test_the_probe_finds_a_missing_blind_spot_and_tables_inexact_divisions():
    run_quantizer_cases("910B3", CUBESIM_NO_BLIND_SPOT="1")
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
    run_quantizer_cases("310P3")
    assert list(verdicts_of()) == ["Q4", "Q5"]
    assert list(np.fromfile("kit/results/Q4-1.bin", np.int8)[:4]) == [127, 1, 2, 3]
    assert list(np.fromfile("kit/results/Q5-1.bin", np.int8)[:2]) == [64, 32]


def test_a_kit_of_version_1_is_still_checked():
    shutil.copytree(ROOT / "tests/frontends/stored/probe-1", "kit")
    assert [case["verdict"] for case in verdicts_of().values()] == ["held"] * 3
    Path("kit/results/O2-1.bin").write_bytes(bytes(4))
    assert verdicts_of(status=1)["O2"]["verdict"] == "failed"
