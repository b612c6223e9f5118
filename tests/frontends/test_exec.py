"""Programs as text, through the command line."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from product import ROOT, answer, blocked, by_scale_word, cubesim, layer, refusal

QUANTIZER = ROOT / "tests/fuzz/cases/program/vector.txt"
MATMUL = "--m 13 --k 96 --n 64"


@pytest.fixture
def matmul():
    cubesim(f"tiling {MATMUL} --emit-program p.txt")
    return Path("p.txt")


@pytest.mark.parametrize(
    "call",
    [
        "--m 300 --k 512 --n 700 --per-token --out-dtype bfloat16",
        "--m 70 --k 256 --n 96 --soc 310P3 --transpose-x2",
        "--op grouped_matmul --group-sizes 5,0,40 --k 256 --n 96 --per-token --out-dtype bfloat16",
        "--op grouped_swiglu --group-sizes 5,0,4 --k 64 --n 96 --swiglu-limit 7",
        "--op grouped_swiglu --group-sizes 5,0,4 --k 64 --n 128 --x2-dtype int4",
    ],
)
def test_an_emitted_program_has_the_time_of_its_call(call):
    cubesim(f"tiling {call} --emit-program p.txt")
    planned, read = answer(f"run {call}"), answer("exec p.txt")
    for key in ("soc", "duration_us", "total_us", "counters", "bytes", "time_by_cause"):
        assert read[key] == planned[key]
    assert read["checked"]


@pytest.mark.parametrize("weight", ["plain", "blocked", "raw"])
def test_tensors_come_and_go_by_name(matmul, weight):
    tensors = layer()
    np.save("x1.npy", tensors["x1"])
    np.save("words.npy", tensors["x2_scale"].view(np.uint32).astype(np.uint64) | 1 << 46)
    np.save("plain.npy", tensors["x2"])
    np.save("blocked.npy", blocked(tensors["x2"]))
    blocked(tensors["x2"]).tofile("raw.bin")
    x2 = "raw.bin" if weight == "raw" else f"{weight}.npy"
    cubesim(f"exec p.txt --in x1=x1.npy --in x2={x2} --in x2Scale=words.npy --out out=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), by_scale_word(**tensors))


def test_a_handwritten_quantizer_agrees_with_numpy():
    x = np.random.default_rng(0).normal(size=(2, 128)).astype(np.float16)
    np.save("x.npy", x)
    cubesim("exec --in x=x.npy --out y=y.npy --out scale=scale.npy", QUANTIZER)
    peak = np.abs(x).max().astype(np.float32)
    np.testing.assert_array_equal(np.load("y.npy"), np.rint(x.astype(np.float32) * (np.float32(127) / peak)))
    assert np.load("scale.npy") == peak * np.float32(1 / 127)


def test_each_slice_of_a_trace_names_its_line(matmul):
    cubesim("exec p.txt --trace t.json")
    lines = matmul.read_text().splitlines()
    events = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] in "XB"]
    slices = [event for event in events if event["name"] != "WAIT_LAUNCH"]
    assert {"MMAD", "FIXPIPE"} <= {event["name"] for event in slices}
    for event in slices:
        operands = event["args"]["detail"].partition(" ")[2]
        assert operands in lines[event["args"]["line"] - 1]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (r"SYNC +MTE1>M.*", "", r"line \d+: core0.cubecore0: race on L0A:0: .* \(line \d+\) on MTE1"),
        (r"MMAD +L0C:0", "MMAD L0C:1048576", r"line \d+: .*c reaches byte"),
        (r"MMAD", "MMAC", r"line \d+: unknown instruction 'MMAC'"),
        (r"FIXPIPE.*", "", r"line \d+: "),
        (r"\(\d+ x cube", "(5000 x cube", r"line \d+: a program has at most 4096 groups"),
    ],
)
def test_a_faulty_program_exits_2_with_its_line_and_writes_nothing(matmul, old, new, fault):
    matmul.write_text(re.sub(old, new, matmul.read_text(), count=1))
    assert re.search("p.txt: " + fault, refusal("exec p.txt --random 1 --out out=y.npy --trace t.json"))
    assert not Path("y.npy").exists() and not Path("t.json").exists()


def test_mistakes_in_the_options_are_explained(matmul):
    np.save("x1.npy", layer()["x1"])
    np.save("turned.npy", layer()["x1"].T)
    before = matmul.read_text()
    for options, words in {
        "--in x1.npy": "NAME=FILE",
        "--in a=x1.npy": "its inputs are: x1, x2, x2Scale",
        "--in x1=x1.npy": "also needs its input x2",
        "--in x1=turned.npy": "declared as int8 (13, 96)",
        "--out out=y.npy": "also needs its input x1",
        "--random 1 --out y=y.npy": "its outputs are: out",
        "--in x1=x1.npy --out out=x1.npy": "x1.npy",
        "--trace p.txt": "p.txt",
        "--soc 310P3": "a group is one unified core",
    }.items():
        assert words in refusal(f"exec p.txt {options}")
    assert matmul.read_text() == before


def test_the_example_in_the_docs_runs_and_its_race_is_caught():
    page = (ROOT / "docs/reference/programs.md").read_text()
    program = re.search(r"```\n(cubesim program 1\n.*?)```", page, re.DOTALL)[1]
    Path("scale.txt").write_text(program)
    np.save("x.npy", np.arange(128, dtype=np.float16))
    cubesim("exec scale.txt --in x=x.npy --out y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.arange(128, dtype=np.float32) / 2)
    Path("scale.txt").write_text(re.sub(r"BAR +V", "", program))
    assert refusal("exec scale.txt").strip() in page


def test_int16_tensors_go_through_npy_files_and_into_a_profile():
    Path("p.txt").write_text(
        "cubesim program 1\n"
        "tensor x: activation, int16 (128)\n"
        "tensor y: output, int16 (128)\n"
        "launch Copy (1 x vector)\n"
        "core0.veccore0:\n"
        "COPY UB:0 <- x+0, 256 B\n"
        "SYNC MTE2>MTE3 0\n"
        "COPY y+0 <- UB:0, 256 B\n"
    )
    x = np.arange(-64, 64, dtype=np.int16)
    np.save("x.npy", x)
    cubesim("exec p.txt --in x=x.npy --out y=y.npy --profile row.csv")
    np.testing.assert_array_equal(np.load("y.npy"), x, strict=True)
    assert Path("row.csv").read_text().count(",INT16,") == 2


def test_a_launch_without_cube_cores_has_no_nan_in_its_profile():
    cubesim("tiling --op dynamic_quant --m 8 --k 512 --emit-program p.txt")
    cubesim("exec p.txt --profile row.csv")
    assert "nan" not in Path("row.csv").read_text()


def adding(dtype, soc="910B3", cores=1, how="atomic"):
    """Stores the first row of x, and then each core adds the second to it."""
    group, core = ("unified", "core{}:") if soc == "310P3" else ("vector", "core{}.veccore0:")
    count = 64 // {"int8": 1, "int32": 4, "float32": 4, "int64": 8}.get(dtype, 2)
    lines = [f"cubesim program 1\nsoc {soc}", f"tensor x: activation, {dtype} (2, {count})"]
    lines += [f"tensor y: output, {dtype} ({count})", f"launch Add ({cores} x {group})"]
    for index in range(cores):
        lines += [core.format(index), "COPY UB:0 <- x+0, 128 B", "SYNC MTE2>MTE3 0"]
        lines += ["COPY y+0 <- UB:0, 64 B"] * (index == 0)
        lines += ["XSET MTE3 0 (chip)", "XWAIT 0 (chip)", f"COPY y+0 <- UB:64, 64 B, {how}"]
    Path("p.txt").write_text("\n".join(lines))
    return count


@pytest.mark.parametrize(
    ("soc", "dtype"),
    [("910B3", dtype) for dtype in ("int8", "int16", "int32", "float16", "float32")]
    + [("310P3", dtype) for dtype in ("int16", "float16", "float32")],
)
def test_an_atomic_copy_adds_in_the_type_of_its_tensor(soc, dtype):
    shape, draw = (2, adding(dtype, soc)), np.random.default_rng(0)
    x = (draw.normal(size=shape) if "float" in dtype else draw.integers(2**32, size=shape)).astype(dtype)
    np.save("x.npy", x)
    assert "assumed" not in answer("exec p.txt --in x=x.npy --out y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x[0] + x[1], strict=True)


def test_an_atomic_copy_rounds_bfloat16_to_even():
    adding("int16", how="atomic as bfloat16")
    one, next_up, half_a_step = 0x3F80, 0x3F81, 0x3B80
    np.save("x.npy", np.array([[one, next_up] * 16, [half_a_step] * 32], dtype=np.int16))
    cubesim("exec p.txt --in x=x.npy --out y=y.npy")
    assert np.load("y.npy").tolist() == [one, next_up + 1] * 16


@pytest.mark.parametrize(
    ("soc", "dtype"), [("910B3", "int64"), ("310P3", "int8"), ("310P3", "int32"), ("310P3", "bfloat16")]
)
def test_an_atomic_copy_is_refused_in_a_type_that_the_chip_cannot_add(soc, dtype):
    adding(dtype, soc)
    assert "atomic adds only" in refusal("exec p.txt")


def test_the_verdict_names_float_adds_whose_order_is_open():
    adding("int32", cores=2)
    assert "assumed" not in answer("exec p.txt")
    adding("float32", cores=2)
    [assumed] = answer("exec p.txt")["assumed"]
    assert re.match(r"line \d+: the order of the atomic float32 adds to y", assumed)


@pytest.mark.parametrize(
    ("call", "instruction"),
    [
        ("--m 4 --n 84", "COPY"),
        ("--m 1025 --n 32 --bias-dtype int32 --tile base_m=64,base_n=32,base_k=32", "MULS"),
        ("--m 1 --n 32 --per-token --allow-cann9", "MULS"),
        ("--m 20 --n 600 --per-token --allow-cann9 --tile base_m=64,base_n=32,base_k=32", "MMAD"),
    ],
)
def test_the_verdict_names_what_a_310p_kernel_assumes(call, instruction):
    call += " --soc 310P3 --transpose-x2 --k 64"
    cubesim(f"tiling {call} --emit-program p.txt")
    [assumed] = answer("exec p.txt")["assumed"]
    line = Path("p.txt").read_text().splitlines()[int(re.match(r"line (\d+)", assumed)[1]) - 1]
    assert line.startswith(instruction) and line.endswith("(assumed after V)")
    for command in ("exec p.txt", f"run {call} --check"):
        assert f"{instruction} (assumed after V)" in cubesim(command).stdout


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_narrow_rows_as_release_0_2_wrote_them_keep_their_bits(dtype):
    """The program is that release's own. A negative scale makes -0 of each zero sum, which a float add would lose."""
    x1 = np.array([[0] * 32, [1] * 32], dtype=np.int8)
    x2 = np.arange(-48, 48, dtype=np.int8).reshape(3, 32)
    scales = np.full(3, -(2.0**-4), dtype=np.float32)
    np.save("x1.npy", x1)
    np.save("x2.npy", x2)
    np.save("words.npy", scales.view(np.uint32).astype(np.uint64) | 1 << 46)
    program = ROOT / f"tests/frontends/stored/program-1-{dtype}.txt"
    cubesim("exec --in x1=x1.npy --in x2=x2.npy --in x2Scale=words.npy --out out=y.npy", program)
    expected = (x1.astype(np.int32) @ x2.T.astype(np.int32)).astype(np.float32) * scales
    assert np.load("y.npy").tobytes() == expected.astype(dtype).tobytes()


@pytest.mark.parametrize("core", ["vector", "cube"])
def test_a_program_that_uses_no_pipe_has_no_line_of_pipes(core):
    name = {"vector": "veccore0", "cube": "cubecore0"}[core]
    lines = [
        "cubesim program 1",
        "soc Ascend910B3",
        f"launch Idle (1 x {core})",
        f"core0.{name}:",
        "SCALAR 400 instructions",
    ]
    Path("p.txt").write_text("\n".join(lines) + "\n")
    printed = cubesim("exec p.txt").stdout
    assert "Time" in printed
    assert "Pipes" not in printed
