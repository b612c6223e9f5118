"""Bad input gets exit status 2 and a message with the cause, under a cap on memory, and loses nothing."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from product import COMMAND, cubesim, layer, refusal, saved

SHAPE = "--m 16 --k 64 --n 64"


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def npy_with(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1,2,3\n" * 9, "not a .npy file"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (b"\x93NUMPY\x01\x00\xff\xff{'descr'", "cut short"),
        (npy_with("{'descr': '|i1', 'fortran_order': False, 'shape': (13, 96), }", bytes(100)), "cut short"),
        (
            npy_with("{'descr': '|i1', 'fortran_order': True, 'shape': (1099511627776, 1099511627776), }", bytes(9)),
            "cut short",
        ),
        (npy_with("{'descr': '|i1', 'fortran_order': False, 'shape': (-1, 96), }"), "dimension"),
        (npy_with("{'descr': '|i1', 'fortran_order': False, 'shape': (0, 96), }"), "empty"),
        (npy_with("{'descr': '<f8', 'fortran_order': False, 'shape': (1,), }", bytes(8)), "float64"),
        (npy_with("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", bytes(8)), "type 'O'"),
    ],
    ids=range(10),
)
def test_a_bad_array_is_named(content, cause):
    options = saved(**layer())
    Path("x1.npy").write_bytes(content)
    message = refusal(f"run {options}", preexec_fn=capped)
    assert "x1.npy" in message
    assert cause in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --m 16 --k 64", "give --n"),
        ("run --m -3 --k 64 --n 64", "m must be positive"),
        ("run --m 0 --k 64 --n 64", "must not be empty"),
        ("run --m 1e3 --k 64 --n 64", "whole number"),
        ("run --m 99999999999999999999 --k 64 --n 64", "whole number"),
        ("run --m 16000000 --k 65000 --n 65000", "limit"),
        ("run --m 60000 --k 60000 --n 60000 --random 1", "memory"),
        (f"run {SHAPE} --batch 100000,100000,100000", "limit"),
        (f"run {SHAPE} --out-dtype float32", "161002"),
        (f"run {SHAPE} --soc Ascend910B", "does not name one chip"),
        (f"run {SHAPE} --set dram_gb_s=0", "dram_gb_s must be from"),
        (f"run {SHAPE} --set dram_gb_s=nan", "must be a number"),
        (f"run {SHAPE} --tile base_m=4096", "bytes of L0A, and there are 65536"),
        (f"run {SHAPE} --tile base_m", "key=value"),
        (f"run {SHAPE} --threads -1", "threads"),
        (f"run {SHAPE} --out y.npy", "needs values"),
        (f"run {SHAPE} --no-timing --trace t.json", "needs timing"),
        (f"run {SHAPE} --trace nowhere/t.json", "cannot write nowhere/t.json"),
        (f"run {SHAPE} --trace t --vcd t", "would replace"),
        (f"run {SHAPE} --bank /dev/zero", "limit"),
        (f"run {SHAPE} --soc /dev/zero", "limit"),
        (f"run {SHAPE} --bank absent.json", "absent.json"),
        (f"run {SHAPE} --colour", "--colour"),
        (f"run {SHAPE} extra", "unexpected"),
        ("correlate /dev/zero", "/dev/zero"),
        ("correlate .", "directory"),
        ("sweep --m 1:1000000000 --k 64 --n 64", "limit"),
        ("sweep --m 1:8:x1 --k 64 --n 64", "range"),
        (f"tune {SHAPE} --effort 0", "effort"),
        (f"tune {SHAPE} --group-sizes 8,8", "group-sizes"),
        ("verify absent/", "no folder 'absent/'"),
        ("scale decode 0xZZ", "scale word"),
        ("probe check .", "cases.txt"),
        ("frobnicate", "unknown command"),
    ],
)
def test_a_bad_option_is_named(line, cause):
    assert cause in refusal(line, preexec_fn=capped)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "content", "cause"),
    [
        (f"run {SHAPE} --soc", 'format_version = 1\nbase = "910B3"\n[fitted]\ndram_gb_s = "fast"', "line 4"),
        (f"run {SHAPE} --soc", 'format_version = 4\nbase = "910B3"', "format_version"),
        (f"run {SHAPE} --soc", "a = " + "[" * 50000, "line 1"),
        (f"run {SHAPE} --soc", "a" + ".a" * 30000 + " = 1", "format_version"),
        (f"run {SHAPE} --bank", '{"op": "QuantBatchMatmulV3", "knowledge": {', "line 1"),
        (f"run {SHAPE} --bank", "[" * 60000, "line 1"),
        (f"tune {SHAPE} --emit-bank", "my notes", "not a knowledge bank"),
        ("correlate", "m,k,n\n1,2,3", "header"),
        ("sweep", "m,k,n\n", "no rows"),
        ("calibrate -o out.toml", "a,b", "header"),
        ("report", '{"command": "run", "format_version": 1}', "damaged"),
        ("report", "[" * 100000, "not JSON"),
    ],
    ids=range(12),
)
def test_a_bad_text_file_is_named(line, content, cause):
    Path("given.txt").write_text(content)
    message = refusal(line, "given.txt", preexec_fn=capped)
    assert "given.txt" in message
    assert cause in message
    assert Path("given.txt").read_text() == content


def test_files_that_disagree_with_the_options():
    tensors = layer()
    options = saved(**tensors)
    assert "--m disagrees" in refusal(f"run {options} --m 14")
    assert "would replace" in refusal(f"run {options} --out x1.npy")
    assert "a plain matrix goes to --x2" in refusal(f"run {options.replace('--x2 ', '--x2-nz ')}")
    tensors["x2"].tofile("w.bin")
    assert "w.bin: it has 6144 bytes" in refusal(f"run {options} --x2 w.bin --n 60")
    np.save("dump.npy", np.zeros((64, 13), np.float16))
    assert "dump.npy: it has shape (64, 13)" in refusal(f"verify {options} --expected dump.npy")


def test_old_outputs_survive_a_full_disk():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    for name in ("y.npy", "t.json"):
        Path(name).write_text("old")
    assert "cannot write t.json" in refusal(f"run {SHAPE} --random 1 --out y.npy --trace t.json", preexec_fn=small_disk)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"y.npy": "old", "t.json": "old"}
    assert "No space left" in refusal(f"run {SHAPE} --trace /dev/full")
    with open("/dev/full", "w") as full:
        assert subprocess.run([COMMAND, "socs"], stdout=full, stderr=subprocess.DEVNULL).returncode == 2


def test_an_output_keeps_its_link_and_its_permissions():
    Path("real.json").touch(0o600)
    Path("link.json").symlink_to("real.json")
    cubesim(f"run {SHAPE} --trace link.json")
    assert Path("link.json").is_symlink()
    assert Path("real.json").stat().st_size > 0
    assert Path("real.json").stat().st_mode & 0o777 == 0o600


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def living_processes(group):
    def is_living(stat):
        try:
            state, _, own_group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            return False
        return state != "Z" and int(own_group) == group

    return sum(map(is_living, Path("/proc").glob("[0-9]*/stat")))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_leaves_no_workers_and_its_old_output(stop):
    Path("rows.csv").write_text("old")
    line = ["sweep", "--m", "16000:16384", "--k", "8192", "--n", "57344", "--threads", "2", "--out", "rows.csv"]
    with subprocess.Popen(
        [COMMAND, *line], start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as study:
        wait_until(lambda: living_processes(study.pid) == 3)
        os.kill(study.pid, stop)
    wait_until(lambda: living_processes(study.pid) == 0)
    assert study.returncode == -stop
    assert Path("rows.csv").read_text() == "old"


@pytest.mark.parametrize(
    "line",
    [
        f"sweep {SHAPE} --soc mine.toml,910B3 --out mine.toml",
        f"sweep socs.csv {SHAPE} --out mine.toml",
        "calibrate socs.csv --soc mine.toml -o mine.toml",
        "calibrate socs.csv --bank mine.toml -o mine.toml",
    ],
)
def test_no_output_replaces_a_description_that_was_read(line):
    Path("mine.toml").write_text(cubesim("socs 910B3").stdout)
    Path("socs.csv").write_text("m,soc\n1,mine.toml\n")
    assert "would replace mine.toml" in refusal(line)


@pytest.mark.parametrize("values", ["given.npy", "0.01 --offset given.npy"])
def test_scale_words_replace_neither_the_scales_nor_the_offsets(values):
    np.save("given.npy", np.float32([3]))
    assert "would replace given.npy" in refusal(f"scale pack {values} --out given.npy")
    assert np.load("given.npy").tolist() == [3]
