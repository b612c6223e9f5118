"""What Ascend C programs do around their arithmetic, and how their mistakes end."""

import csv
import json
import signal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from ascendc import COMPILERS, build

X = np.arange(5, 1029, dtype=np.int32)


@pytest.fixture(scope="module", params=COMPILERS)
def idioms(request, tmp_path_factory):
    return build("idioms.asc", tmp_path_factory.mktemp("idioms"), request.param)


@pytest.fixture(autouse=True)
def x_on_file(scratch_folder):
    X.tofile("x.bin")


def result(dtype=np.int32):
    return np.fromfile("y.bin", dtype)


def partly(start, last=-1):
    """The rest of y keeps what the host has put there."""
    return np.concatenate([start, np.full(1023 - len(start), -1), [last]])


SQUARES = np.concatenate([[36], (np.delete(X, 1) + 1) ** 2])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("copy 4", X),
        ("copy 128", X),  # more groups than cores
        ("square 1", SQUARES),
        ("in_place", SQUARES),
        ("stores 1", partly([40, 41, 2, 2, 2, 2, 2, 2])),
        ("counted", partly(X[:40])),
        ("by_pointer", partly(X[16:48], last=77)),
        ("project", partly(X[16:48])),
        ("rotate 8", np.roll(X, -128)),
        ("late_look 0", X),
        ("late_look 1", X),
        ("accumulate", 3 * X - 1),
        ("padded", partly([-5, -5, 5, 6, 7, -5, -5, -5, -5, -5, 9, 10, 11, -5, -5, -5])),
    ],
)
def test_a_sound_kernel_gives_its_result_without_a_word(idioms, line, expected):
    assert idioms(line).stderr == ""
    assert np.array_equal(result(), expected)


def test_each_core_knows_its_place_and_may_print(idioms):
    assert sorted(idioms("roll_call").stdout.splitlines()) == ["core 1 has 1.25", "core 2 has 1.25"]
    assert list(result()[:80:16]) == [410, 410, 410, 410, -1]
    assert list(result()[256:400:16]) == [420, 421] * 4 + [-1]


def test_the_host_learns_the_chips_cores_before_it_starts_the_runtime(idioms):
    assert idioms("cores", CUBESIM_SOC="910B1").stdout == "48\n"
    assert idioms("cores", CUBESIM_SOC="910B3").stdout == "40\n"


def test_the_short_floats_round_to_even(idioms):
    random = np.random.default_rng(0)
    edges = [0, -0.0, np.inf, 65519.9, 65520, 2049, 2051, 257, 259, 2**-24, 2**-25, 3 * 2**-25, 1e-40, 3.4e38]
    values = np.concatenate([edges, random.normal(size=498) * 2.0 ** random.integers(-28, 18, 498)]).astype(np.float32)
    np.tile(values, 2).tofile("x.bin")
    idioms("convert")
    with np.errstate(over="ignore"):
        halves = values.astype(np.float16)
    expected = [halves, values.astype(ml_dtypes.bfloat16), halves.astype(np.float32)]
    assert result().tobytes() == b"".join(each.tobytes() for each in expected)


def test_the_compilers_own_barriers_are_marked_and_stop_short_of_transfers(idioms):
    idioms("square 1", CUBESIM_TRACE="t.json")
    assert "inserted" in Path("t.json").read_text()
    assert f"({idioms.place('load for square')})" in idioms("square 0", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("compiler", COMPILERS)
def test_without_those_barriers_the_source_needs_its_own(compiler):
    bare = build("idioms.asc", ".", compiler, "--cce-auto-sync=off", "-O0")
    message = bare("square 1", status=2).stderr
    assert message.startswith(f"cubesim: error: {bare.place('mul')}: ")
    assert f"({bare.place('adds')})" in message
    assert f"({bare.place('load for square')})" in bare("square 0", status=2).stderr

    bare("stores 0")
    assert list(result()[:3]) == [40, 41, 2]
    for missing, pipe in enumerate(["V", "MTE3"], 1):
        message = bare(f"stores {missing}", status=2).stderr
        assert message.startswith(f"cubesim: error: {bare.place(f'use by {pipe}')}: ")
        assert f"STORE ({bare.place(f'store for {pipe}')})" in message


def test_launches_and_aclnn_calls_share_a_stream_its_clock_and_its_records(idioms):
    values = np.arange(-512, 512, dtype=np.float32) / 5
    values.tofile("x.bin")
    elapsed_us = float(idioms("with_aclnn", CUBESIM_PROFILE="p.csv", CUBESIM_TRACE="t.json").stdout)
    assert np.array_equal(result(np.int8)[:1024], np.rint(values))
    rows = list(csv.DictReader(Path("p.csv").read_text().splitlines()))
    assert [row["OP Type"] for row in rows] == ["copy", "AscendQuantV2", "copy"]
    assert elapsed_us == pytest.approx(sum(float(row["Task Duration(us)"]) for row in rows), abs=0.01)
    assert elapsed_us == pytest.approx(float(idioms("with_aclnn").stdout))
    events = json.loads(Path("t.3.json").read_text())["traceEvents"]
    assert any(event.get("args", {}).get("source", "").startswith(idioms.place("copy out")) for event in events)


def test_what_a_launch_has_written_starts_in_l2(idioms):
    idioms("with_aclnn", CUBESIM_EMIT_PROGRAM="p.txt")
    assert "tensor x: weight" in Path("p.txt").read_text()
    assert "tensor x: activation" in Path("p.2.txt").read_text()


def test_the_host_still_faults_on_memory_that_a_kernel_has_read_by_pointer(idioms):
    assert "the host touched device memory" in idioms("host_reads", status=-signal.SIGSEGV).stderr


@pytest.mark.parametrize(
    ("line", "place", "words"),
    [
        ("never_set", "deadlock", "core0.veccore0 and 3 more wait at XWAIT 5"),
        ("mistaken 1", "exhausted", "no free buffer"),
        ("mistaken 2", "overflow", "overflows UB"),
        pytest.param("mistaken 3", "endless", "is a loop endless?", marks=pytest.mark.slow),
        ("mistaken 4", "misaligned", "must be a multiple of 32"),
        ("mistaken 5", "empty", "the queue is empty"),
        ("mistaken 6", "far", "of x, which has 4096"),
        ("mistaken 8", "pointer", "use GetValue and SetValue"),
        ("mistaken 9", None, "overflowed its stack"),
        ("mistaken 14", "no memory", "a LocalTensor has no memory"),
        ("mistaken 15", "second free", "already been freed"),
        ("mistaken 17", "assert", "core0.veccore0: assert(which != 17) has failed: case 17 of 2.5\n  in mistaken"),
        ("polling", None, "race on y+0"),
        ("two_streams", "other stream", "may still be writing as its y on another stream"),
        ("on_host", None, "launch it with <<<"),
        ("copy 0", None, "has 0 groups"),
        ("rotate 128", None, "needs a core for each group"),
    ],
)
def test_a_mistake_ends_the_program_with_one_message(idioms, line, place, words):
    message = idioms(line, status=2).stderr
    assert message.startswith(f"cubesim: error: {idioms.place(place) + ':' if place else idioms.source}")
    assert words in message
    assert message.count("cubesim: ") == 1
    assert not Path("y.bin").exists()


def test_what_is_not_modelled_says_so(idioms):
    message = idioms("mistaken 7", status=4).stderr
    assert f"{idioms.place('software barrier')}: core0.veccore0: not modelled: SyncAll through" in message
    assert "not modelled: Ascend C on Ascend310P3" in idioms("copy 1", status=4, CUBESIM_SOC="310P3").stderr


@pytest.mark.parametrize(
    ("line", "place", "words", "strict_status"),
    [
        ("mistaken 10", "past buffer", "32 bytes past the end of its buffer", 2),
        ("mistaken 11", "dropped", "drops the last 4", 0),
        ("mistaken 12", "zero", "divided by zero", 0),
        ("mistaken 13", "junk", "y+0 now holds junk", 0),
        ("mistaken 16", "after free", "after FreeTensor", 0),
        ("host_pointer", "host pointer", "tiling points to the host's memory", 2),
    ],
)
def test_what_a_device_lets_through_is_mentioned_with_its_line(idioms, line, place, words, strict_status):
    first = idioms(line).stderr.splitlines()[0]
    assert f" {idioms.place(place)}: " in first
    assert words in first
    idioms(line, status=strict_status, CUBESIM_STRICT="1")
