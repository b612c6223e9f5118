"""A clone without Git LFS has pointers in place of files of any format."""

from pathlib import Path

import pytest
from product import layer, refusal, saved

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 6000000\n"
SHAPE = "--m 16 --k 64 --n 64"


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("run --x1 x1.npy --x2-scale x2_scale.npy --x2 {}", "w.npy"),
        ("run --x1 x1.npy --x2-scale x2_scale.npy --x2 {}", "w.bin"),
        ("run --x1 x1.npy --x2-scale x2_scale.npy --x2 {}", "w.pt"),
        ("run --x1 x1.npy --x2-scale x2_scale.npy --x2 {}:w", "w.safetensors"),
        (f"run {SHAPE} --soc {{}}", "chip.toml"),
        (f"run {SHAPE} --bank {{}}", "bank.json"),
        ("correlate {}", "kernel_details.csv"),
        ("correlate {}", "msprof_1.db"),
        ("sweep {}", "problems.csv"),
        ("exec {}", "program.txt"),
        ("report {}", "run.json"),
        ("model .", "config.json"),
        ("verify .", "dump.json"),
    ],
)
def test_a_pointer_is_named_as_one(line, file):
    saved(**layer())
    Path(file).write_text(POINTER)
    assert f"{file}: it is a Git LFS pointer" in refusal(line.format(file))
