"""`tune` and the progress bar through the real command."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from product import COMMAND, answer, cubesim

CLIFF_LAYER = "--soc 910_9382 --k 3072 --n 5120 --per-token --out-dtype bfloat16"


@pytest.mark.slow
def test_tune_finds_a_way_off_the_cliff():
    found = answer(f"tune --m 14852 {CLIFF_LAYER} --effort 0.25 --emit-bank bank.json")
    vendor, best, padding = found["vendor"], found["best"], found["padding"]
    assert (vendor["base_m"], vendor["base_n"]) == (192, 160)
    assert max(best["duration_us"], padding["duration_us"]) < 0.8 * vendor["duration_us"]
    assert answer(f"run --m 14852 {CLIFF_LAYER} --tile {best['tile']}")["duration_us"] == best["duration_us"]
    assert padding["m"] <= 1.1 * 14852
    assert answer(f"run --m {padding['m']} {CLIFF_LAYER}")["duration_us"] == padding["duration_us"]
    assert found["bank"] is None
    assert not Path("bank.json").exists()


def test_tune_says_when_a_gain_is_doubtful_or_changes_bits():
    small = answer("tune --m 16 --k 4096 --n 4096 --effort 0.2")
    assert 0 < small["best"]["gain_pct"] < small["best"]["gain_error_pct"]
    assert "within our error" in " ".join(small["caveats"])
    found = answer("tune --m 512 --k 256 --n 512 --per-token --effort 0.2")
    assert found["best"]["changes_bits"]
    assert "changes output bits" in " ".join(found["caveats"])


def test_progress_shows_only_on_a_terminal():
    line = "sweep --m 1:40 --k 64 --n 64"
    assert cubesim(line).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, *line.split()], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"%" in os.read(screen, 100)
