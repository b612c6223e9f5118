"""No command loses what a log or a link held."""

import subprocess
from pathlib import Path

import pytest
from product import COMMAND, cubesim

SHAPE = "--m 16 --k 256 --n 256"
WRITERS = {
    f"sweep {SHAPE} --out": "duration_us",
    f"run {SHAPE} --profile": "QuantBatchMatmulV3",
    f"run {SHAPE} --trace": "traceEvents",
    "report run.json -o": "</html>",
}


@pytest.fixture(autouse=True)
def stored_run(scratch_folder):
    Path("run.json").write_text(cubesim(f"run {SHAPE} --json").stdout)


@pytest.mark.parametrize(("line", "mark"), WRITERS.items())
def test_a_redirected_log_is_appended_to(line, mark):
    script = f"seq 5 > log; {COMMAND} {line} /dev/stdout >> log && echo end >> log"
    subprocess.run(["sh", "-c", script], check=True)
    log = Path("log").read_text()
    assert log.startswith("1\n2\n3\n4\n5\n")
    assert mark in log
    assert log.endswith("end\n")


def test_output_keeps_its_place_among_other_writers_to_the_same_descriptor():
    subprocess.run(
        ["sh", "-c", f"(echo start >&3; {COMMAND} sweep {SHAPE} --out /dev/fd/3; echo end >&3) 3> log"], check=True
    )
    lines = Path("log").read_text().splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("start", 4, "end")


@pytest.mark.parametrize(("line", "mark"), WRITERS.items())
def test_a_dangling_link_is_followed(line, mark):
    Path("link").symlink_to("target")
    cubesim(f"{line} link")
    assert Path("link").is_symlink()
    assert mark in Path("target").read_text()
