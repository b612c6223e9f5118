"""No command loses what a log, a link or an input held."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from product import COMMAND, cubesim, refusal, saved

from cubesim import InputError, design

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


def test_a_program_keeps_its_soc_file(monkeypatch):
    chip = Path("my.toml").absolute()
    chip.write_text('format_version = 2\nbase = "Ascend910B4"\n')
    program = design.matmul(16, 64, 64, soc="my.toml")
    monkeypatch.chdir("..")
    for write in (lambda: program.simulate(trace=chip), lambda: program.save(chip)):
        with pytest.raises(InputError, match="would replace"):
            write()
    assert "Ascend910B4" in chip.read_text()


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("verify --x x.npy --expected y.npy --expected-scale s.npy --out-scale s.npy", "s.npy"),
        ("run --x header.bin --out values.bin", "values.bin"),
        ("run --x x.pt --trace link", "x.pt"),
        ("run --x x.pt --trace=x.pt", "x.pt"),
    ],
)
def test_no_output_replaces_an_input(line, kept):
    x = np.ones((4, 32), np.float16)
    saved(x=x, y=np.zeros((4, 32), np.int8), s=np.zeros(4, np.float32))
    x.tofile("values.bin")
    Path("header.bin").write_text("dtype=1\ndims=4,32\ndata=values.bin\n$End=1\n")
    torch.save(torch.from_numpy(x), "x.pt")
    Path("link").symlink_to("x.pt")
    before = Path(kept).read_bytes()
    assert re.search("would replace|reads .pt files", refusal(line, "--op", "dynamic_quant"))
    assert Path(kept).read_bytes() == before
