"""Whole kernels: their bits, their saved programs, and the races that a missing flag leaves."""

import csv
import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from ascendc import COMPILERS, build
from product import answer


@pytest.fixture(scope="module", params=COMPILERS)
def kernels(request, tmp_path_factory):
    return build("kernels.asc", tmp_path_factory.mktemp("kernels"), request.param)


def written(**tensors):
    for name, tensor in tensors.items():
        tensor.tofile(f"{name}.bin")
    return list(tensors)


def add():
    x, y = np.random.default_rng(1).normal(size=(2, 4096)).astype(np.float16)
    return "add 4096", written(x=x, y=y), "z", x + y


def product(kind="int8", m=129, k=200, n=90):
    """The floats are small integers, whose sums are exact in any order."""
    random = np.random.default_rng(2)
    reach = 128 if kind in ("int8", "per_token") else 8
    a, b = random.integers(-reach, reach, (m, k)), random.integers(-reach, reach, (k, n))
    stored, result = {
        "int4": (lambda values: (values[:, ::2] & 15 | values[:, 1::2] << 4).astype(np.int8), np.int32),
        "float16": (np.float16, np.float32),
        "bfloat16": (lambda values: values.astype(ml_dtypes.bfloat16), ml_dtypes.bfloat16),
    }.get(kind, (np.int8, np.int32))
    return f"{kind} {m} {k} {n}", written(a=stored(a), b=stored(b)), "c", (a @ b).astype(result)


def per_token(m=129, k=200, n=90):
    line, inputs, output, sums = product("per_token", m, k, n)
    scale, token = (np.random.default_rng(size).uniform(0.01, 0.1, size).astype(np.float32) for size in (n, m))
    expected = (sums.astype(np.float32) * scale * token[:, None]).astype(np.float16)
    return line, inputs + written(scale=scale, token=token), output, expected


@pytest.mark.parametrize("case", [add, product, per_token])
def test_a_kernel_and_its_saved_program_give_the_hosts_bits_in_one_time(kernels, case):
    line, inputs, output, expected = case()
    assert kernels(line, CUBESIM_EMIT_PROGRAM="p.txt", CUBESIM_PROFILE="p.csv").stderr == ""
    assert Path(f"{output}.bin").read_bytes() == expected.tobytes()

    again = answer(f"exec p.txt --out {output}=again.bin", *(f"--in={name}={name}.bin" for name in inputs))
    assert Path("again.bin").read_bytes() == expected.tobytes()
    (row,) = csv.DictReader(Path("p.csv").read_text().splitlines())
    assert float(row["Task Duration(us)"]) == pytest.approx(again["total_us"], abs=1e-3)


@pytest.mark.parametrize("kind", ["int4", "float16", "bfloat16"])
def test_the_cube_takes_its_other_types(kernels, kind):
    line, _, _, expected = product(kind)
    assert ("float sums" in kernels(line).stderr) == (kind != "int4")
    assert Path("c.bin").read_bytes() == expected.tobytes()


@pytest.mark.parametrize("sizes", [(1, 1, 1), (17, 33, 65), (64, 64, 64), (70, 131, 3)])
def test_ragged_sizes_give_the_hosts_bits(kernels, sizes):
    line, _, _, expected = per_token(*sizes)
    assert kernels(line).stderr == ""
    assert Path("c.bin").read_bytes() == expected.tobytes()


@pytest.mark.parametrize(("case", "launch"), [(add, "8 x vector"), (product, "2 x cube")])
def test_a_kernel_that_states_no_type_gets_the_cores_that_it_has_work_for(kernels, case, launch):
    kernels(case()[0], CUBESIM_EMIT_PROGRAM="p.txt")
    assert f"({launch})\n" in Path("p.txt").read_text()


def test_the_left_operand_starts_in_l2_and_the_right_one_in_dram(kernels):
    kernels(product()[0], CUBESIM_EMIT_PROGRAM="p.txt")
    roles = re.findall(r"^tensor (\w+): (\w+)", Path("p.txt").read_text(), re.MULTILINE)
    assert roles == [("a", "activation"), ("b", "weight"), ("c", "output")]


@pytest.mark.parametrize(
    ("case", "flag", "later", "earlier"),
    [
        (add, 1, "add", "load y"),
        (product, 1, "nd2nz", "nd2nz"),
        (product, 2, "load a", "nd2nz"),
        (product, 3, "load a", "mmad"),
        (product, 4, "mmad", "load a"),
        (product, 5, "mmad", "fixpipe"),
        (product, 6, "fixpipe", "mmad"),
        (per_token, 7, "load sums", "fixpipe"),
        (per_token, 8, "widen", "load sums"),
        (per_token, 9, "load sums", "load sums"),
        (per_token, 10, "store", "narrow"),
        (per_token, 11, "narrow", "store"),
    ],
)
def test_a_missing_flag_is_a_race_between_two_lines(kernels, case, flag, later, earlier):
    message = kernels(f"{case()[0]} {flag}", status=2).stderr
    assert message.startswith(f"cubesim: error: {kernels.place(later)}: core0.")
    assert "race on" in message
    assert f"({kernels.place(earlier)})" in message


def test_errors_traces_and_programs_name_the_inlined_callers(kernels):
    inner, outer = kernels.place("nd2nz"), kernels.place("fetch a")
    line = product()[0]
    assert f"  {inner}\n    called from {outer}\n" in kernels(f"{line} 2", status=2).stderr

    kernels(line, CUBESIM_TRACE="t.json", CUBESIM_EMIT_PROGRAM="p.txt")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    sources = {event["args"]["source"] for event in events if event["name"] == "ND2NZ"}
    assert any(source.startswith(f"{inner} < {outer}") for source in sources)
    assert re.search(rf"^ND2NZ .*  # {re.escape(inner)} < {re.escape(outer)}", Path("p.txt").read_text(), re.MULTILINE)
