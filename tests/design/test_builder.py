"""cubesim.design's builder: what it computes, and which lines it blames."""

import json
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from product import answer, layer, sums_of

from cubesim import InputError, design


def refusal_of(work):
    with pytest.raises(design.ProgramError) as caught:
        work()
    assert all(line.file == __file__ for line in caught.value.lines)
    return caught.value


def blamed(error):
    return [line.text.split("  #")[0] for line in error.lines]


def vector_program(shape, dtype="float32"):
    program = design.Program()
    x, y = program.tensor("x", "activation", shape, dtype), program.tensor("y", "output", shape, dtype)
    return program, program.launch_vectors(1)[0], x, y


def halving(sync=True, barrier=True, loaded=128):
    program, core, x, y = vector_program((128,))
    values = core.buffer("UB", (128,), "float32")
    core.copy(values[:loaded], x[:loaded])
    if sync:
        core.wait_flag("MTE2", "V", core.set_flag("MTE2", "V"))
    core.muls(values, values, 0.25)
    if barrier:
        core.barrier("V")
    core.add(values, values, values)
    core.set_flag("V", "MTE3", 7)
    core.wait_flag("V", "MTE3", 7)
    core.copy(y, values)
    return program


def test_raw_flags_and_barriers_make_a_kernel():
    x = np.arange(128, dtype=np.float32)
    assert np.array_equal(halving().run(x=x)["y"], x / 2)


@pytest.mark.parametrize("use", ["check", "simulate", "run"])
def test_a_race_names_both_lines_before_anything_is_run_or_timed(use):
    error = refusal_of(getattr(halving(sync=False), use))
    assert "race on UB:0" in error.reason
    assert blamed(error) == ["core.muls(values, values, 0.25)", "core.copy(values[:loaded], x[:loaded])"]
    assert all(str(line) in error.reason and line.text in str(error) for line in error.lines)
    assert pickle.loads(pickle.dumps(error)).lines == error.lines


def test_an_unchecked_race_gets_too_good_a_time():
    racy, right = halving(barrier=False).simulate(check=False), halving().simulate()
    assert racy.duration_us < right.duration_us
    assert right.document["checked"] and "checked" not in racy.document
    assert blamed(refusal_of(halving(barrier=False).check))[0] == "core.add(values, values, values)"


def test_the_verdict_names_what_it_assumed():
    program = design.Program(soc="Ascend310P3")
    y, core = program.tensor("y", "output", (8,), "float32"), program.launch(1)[0].cube
    core.dup(values := core.buffer("UB", (8,), "float32"), 1)
    core.barrier("V")
    core.emit(f"GATHER UB:32 <- {core.address(values)}, 1 x 32 B, strides 32 and 1, pitch 32")
    core.emit(f"COPY {core.address(y)} <- UB:32, 32 B (assumed after V)")
    assumed = program.check()
    assert assumed and program.simulate().document["assumed"] == assumed
    assert halving().check() == []


def test_unwritten_bytes_name_the_line_that_read_them():
    assert "core.muls(values, values, 0.25)" in blamed(refusal_of(halving(loaded=64).check))


def test_a_deadlock_names_each_waiting_line():
    program = design.Program()
    [(cube, [vector])] = program.launch(1, 1)
    cube.cross_wait(0)
    cube.cross_set("FIX", 1)
    vector.cross_wait(1)
    vector.cross_set("MTE3", 0)
    error = refusal_of(program.check)
    assert "deadlock" in error.reason
    assert blamed(error) == ["cube.cross_wait(0)", "vector.cross_wait(1)"]


def test_lines_are_found_in_a_second_file():
    Path("helper.py").write_text("def clear(core, values):\n    core.dup(values, 0)\n")
    helper = {}
    exec(compile(Path("helper.py").read_text(), str(Path("helper.py").resolve()), "exec"), helper)
    program, core, x, _ = vector_program((8,))
    values = core.buffer("UB", (8,), "float32")
    core.copy(values, x)
    helper["clear"](core, values)
    with pytest.raises(design.ProgramError, match=r"^helper\.py:2: .*\(test_builder\.py:\d+\)") as caught:
        program.check()
    assert blamed(caught.value) == ["core.dup(values, 0)", "core.copy(values, x)"]


def test_a_buffer_overflows_at_the_line_that_asks_for_too_much():
    cube = design.Program().launch(1)[0].cube
    cube.queue("L0A", (128, 128), "int8", 3)
    cube.buffer("A2", (128, 128), "int8")
    error = refusal_of(lambda: cube.buffer("L0A", (16, 32), "int8"))
    assert "L0A overflows" in error.reason and "(16, 32)" in blamed(error)[0]


MISTAKES = {
    "finds no buffer freed": lambda p, c, v, x: [q.alloc() for q in [c.queue("L1", (16, 32), "int8", 2)] * 3],
    "finds no buffer enqueued": lambda p, c, v, x: c.queue("L1", (16, 32), "int8").deque(),
    "finds no buffer allocated": lambda p, c, v, x: c.queue("L1", (16, 32), "int8").enque(),
    "finds no buffer dequeued": lambda p, c, v, x: c.queue("L1", (16, 32), "int8").free(),
    "too large": lambda p, c, v, x: c.queue("L1", (16, 32), "int8").alloc((17, 32)),
    "at least one stage": lambda p, c, v, x: c.queue("L1", (16, 32), "int8", 0),
    "L1 overflows": lambda p, c, v, x: c.queue("L1", (16, 32), "int8", 2**62),
    "one or two sizes": lambda p, c, v, x: c.buffer("L1", (2**40, 2**40), "int8"),
    "has no UB": lambda p, c, v, x: c.buffer("UB", (8,), "int8"),
    "no place": lambda p, c, v, x: c.buffer("L2", (8,), "int8"),
    "holds matrices of int32": lambda p, c, v, x: c.buffer("L0C", (16, 16), "int8"),
    "keeps the type and shape": lambda p, c, v, x: c.copy(c.buffer("L1", (16, 32), "int8"), x),
    "only a load into L0 can transpose": lambda p, c, v, x: c.copy(c.buffer("L1", (64, 64), "int8"), x.T),
    "adds to global memory": lambda p, c, v, x: c.copy(c.buffer("L1", (64, 64), "int8"), x, atomic=True),
    "another core": lambda p, c, v, x: c.copy(v.buffer("UB", (64, 64), "int8"), x),
    "another program": lambda p, c, v, x: c.copy(x, design.Program().tensor("x", "weight", (64, 64), "int8")),
    "32 rows of k": lambda p, c, v, x: c.copy(c.buffer("L0B", (48, 32), "int8"), c.buffer("L1", (48, 32), "int8")),
    "where a strip of L1 does": lambda p, c, v, x: c.copy(
        c.buffer("L0B", (32, 16), "int8"), c.buffer("L1", (32, 32), "int8")[:, 16:]
    ),
    "whole square tiles": lambda p, c, v, x: c.copy(
        c.buffer("L0B", (32, 32), "int8").view((32, 16), offset=512), c.buffer("L1", (32, 16), "int8")
    ),
    "cannot be sliced": lambda p, c, v, x: c.buffer("L0A", (32, 32), "int8")[:16],
    "is empty": lambda p, c, v, x: x[64:128],
    "cannot have a step": lambda p, c, v, x: x[::2],
    "does not fit into": lambda p, c, v, x: x.view((64, 64), offset=1),
    "already declared": lambda p, c, v, x: p.tensor("x", "weight", (1,), "int8"),
    "is a buffer": lambda p, c, v, x: p.tensor("UB", "weight", (1,), "int8"),
    "no name": lambda p, c, v, x: p.tensor("y: weight, int8 (1)#", "weight", (1,), "int8"),
    "from 1 to 4096": lambda p, c, v, x: p.launch(10**9),
    "expected": lambda p, c, v, x: c.barrier("MTE4"),
    "id is 0 to 7": lambda p, c, v, x: c.wait_flag("M", "FIX", 8),
    "illegal instruction DUP": lambda p, c, v, x: (v.dup(v.buffer("UB", (64,), "float32")[1:], 0), p.check()),
    "nothing can be added": lambda p, c, v, x: (p.text(), c.barrier()),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_refused(message):
    program = design.Program()
    x = program.tensor("x", "activation", (64, 64), "int8")
    [(cube, [vector])] = program.launch(1, 1)
    assert message in refusal_of(lambda: MISTAKES[message](program, cube, vector, x)).reason


def test_slices_follow_numpy():
    tensor, array = design.Program().tensor("x", "weight", (3, 40, 70), np.int8), np.zeros((3, 40, 70))
    for key in (np.s_[1], np.s_[-1, 5:], np.s_[0, :-3, 64:128], np.s_[np.int64(2), 32:64, -8:]):
        assert tensor[key].shape == array[key].shape
        assert tensor[key].T[1:].shape == array[key].T[1:].shape
    with pytest.raises(IndexError):
        tensor[3]


@pytest.mark.parametrize("shape", [(1, 300), (2, 200), (40, 64), (300, 21)])
def test_vector_operations_take_whole_tensors_and_broadcast(shape):
    program, core, x, y = vector_program(shape)
    rows, columns = shape
    row, column = (
        program.tensor(name, "weight", (size,), "float32") for name, size in (("row", columns), ("column", rows))
    )
    local = [core.buffer("UB", each.shape, "float32") for each in (x, row, column)]
    for buffer, tensor in zip(local, (x, row, column), strict=True):
        core.copy(buffer, tensor)
    core.barrier()
    values = local[0]
    spread = core.brcb(core.buffer("UB", (rows + 7, 8), "float32"), local[2])
    core.get_value("r3", row[1])
    core.emit("SMUL r4 <- r3, 2")
    for step in (
        lambda: core.sub(values, values, local[1]),
        lambda: core.abs(values, values),
        lambda: core.max(values, values, spread),
        lambda: core.adds(values, values, "r4"),
    ):
        step()
        core.barrier()
    core.copy(y, values)

    random = np.random.default_rng(1)
    a, b, c = (random.normal(size=size).astype(np.float32) for size in (shape, columns, rows))
    assert np.array_equal(program.run(x=a, row=b, column=c)["y"], np.maximum(abs(a - b), c[:, None]) + 2 * b[1])


@pytest.mark.parametrize("name", ["max", "min"])
def test_a_reduction_computes_what_its_opcode_says_and_a_cast_rounds(name):
    program = design.Program()
    x, y = program.tensor("x", "activation", (10, 50), "float32"), program.tensor("y", "output", (10,), "int32")
    [core] = program.launch_vectors(1)
    rows, reduced = core.buffer("UB", (10, 50), "float32"), core.buffer("UB", (10,), "float32")
    core.copy(rows, x)
    core.sync("MTE2", "V")
    getattr(core, f"reduce_{name}")(reduced, rows)
    core.barrier("V")
    core.cast(reduced.view((10,), "int32"), reduced, round="floor")
    core.sync("V", "MTE3")
    core.copy(y, reduced.view((10,), "int32"))
    values = np.random.default_rng(2).normal(0, 9, (10, 50)).astype(np.float32)
    assert np.array_equal(program.run({"x": values})["y"], np.floor(getattr(values, name)(axis=1)))


def test_rows_too_far_apart_for_repeats_are_taken_one_by_one():
    program, core, x, y = vector_program((4, 16))
    values = core.buffer("UB", (4, 2048), "float32")[:, :16]
    core.copy(values, x)
    core.sync("MTE2", "V")
    core.adds(values, values, 1)
    core.sync("V", "MTE3")
    core.copy(y, values)
    assert np.array_equal(program.run(x=np.ones((4, 16), np.float32))["y"], np.full((4, 16), 2))


def doubling_program(dtype):
    """Stores x in y, and then adds it atomically."""
    program, core, x, y = vector_program((32,), dtype)
    values = core.buffer("UB", (32,), dtype)
    core.copy(values, x)
    core.sync("MTE2", "MTE3")
    core.copy(y, values)
    core.barrier("MTE3")
    core.copy(y, values, atomic=True)
    return program, core, y, values


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_an_atomic_copy_adds_in_the_tensors_type(dtype):
    program, *_ = doubling_program(dtype)
    given = (np.arange(32) * 999.5).astype(dtype)
    assert np.array_equal(program.run(x=given)["y"], 2 * given)


@pytest.mark.parametrize(("dtype", "assumptions"), [("float32", 1), ("int32", 0)])
def test_the_verdict_names_what_it_assumed_and_its_line(dtype, assumptions):
    program, core, y, values = doubling_program(dtype)
    core.copy(y, values, atomic=True)  # in either order
    [line] = [n for n, text in enumerate(Path(__file__).read_text().splitlines(), 1) if text.endswith("either order")]
    assert "checked" not in program.simulate(check=False).document
    result = program.simulate()
    assert result.document["checked"]
    assert result.assumed == program.check() == result.document.get("assumed", [])
    places = [each.split(" adds to y")[0] for each in result.assumed]
    assert places == [f"test_builder.py:{line}: the order of the atomic float32"] * assumptions


def test_nz_is_copied_to_plain_rows():
    program = design.Program()
    x, y = program.tensor("x", "weight", (20, 70), "int8", nz=True), program.tensor("y", "output", (20, 70), "int8")
    [core] = program.launch_vectors(1)
    core.copy(rows := core.buffer("UB", (20, 70), "int8"), x)
    core.sync("MTE2", "MTE3")
    core.copy(y, rows)
    given = layer(20, 70, 1)["x1"]
    assert np.array_equal(program.run(x=given)["y"], given)


def biased_product():
    program = design.Program("biased", soc="Ascend910B1")
    cube = program.launch(1)[0].cube

    def load(name, shape, dtype, place):
        l1, l0 = cube.buffer("L1", shape, dtype), cube.buffer(place, shape, dtype)
        cube.copy(l1, program.tensor(name, "weight", shape, dtype))
        cube.sync("MTE2", "MTE1")
        cube.copy(l0, l1)
        return l0

    a, b = load("x1", (13, 96), "int8", "L0A"), load("x2", (96, 64), "int8", "L0B")
    load("bias", (64,), "int32", "BT")
    sums = cube.buffer("L0C", (13, 64), "int32")
    cube.sync("MTE1", "M")
    cube.mmad(sums, a, b, bias=True)
    cube.sync("M", "FIX")
    cube.fixpipe(program.tensor("out", "output", (13, 64), "int32"), sums)
    return program


def test_a_saved_program_gives_the_same_bits_and_time_in_exec():
    tensors = {"x1": layer()["x1"], "x2": layer()["x2"], "bias": np.arange(64, dtype=np.int32)}
    program = biased_product()
    program.save("kernel.txt")
    for name, tensor in tensors.items():
        np.save(name, tensor)
    replayed = answer("exec kernel.txt --out out=out.npy", *(f"--in={name}={name}.npy" for name in tensors))
    assert (replayed["soc"], replayed["duration_us"]) == ("Ascend910B1", program.simulate().duration_us)
    assert np.array_equal(np.load("out.npy"), sums_of(**tensors))
    assert np.array_equal(program.run(**tensors)["out"], sums_of(**tensors))
    with pytest.raises(InputError, match="also needs its input bias"):
        program.run(x1=tensors["x1"], x2=tensors["x2"])


def test_a_trace_has_the_python_lines():
    biased_product().simulate(trace="trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    [line] = [event["args"]["line"] for event in events if event["name"].startswith("MMAD")]
    assert "cube.mmad(" in design.SourceLine(__file__, line).text


def test_a_310p_core_has_both_units():
    program = design.Program(soc="Ascend310P3")
    x, y = program.tensor("x", "activation", (64,), "float16"), program.tensor("y", "output", (64,), "float16")
    core = program.launch(1)[0].cube
    core.buffer("L0A", (16, 32), "int8")
    values = core.buffer("UB", (64,), "float16")
    core.copy(values, x)
    core.sync("MTE2", "V")
    core.emit(f"MULS {core.address(values)} <- {core.address(values)}, 3, 1 x 64 lanes, float16")
    core.sync("V", "MTE3")
    core.copy(y, values)
    assert np.array_equal(program.run(x=np.ones(64, np.float16))["y"], np.full(64, 3))


@pytest.mark.parametrize("through_ub", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [(32, 64, 48), (1, 32, 16), (13, 70, 21), (40, 96, 5)])
def test_a_310p_multiplies_plain_rows_with_its_own_instructions(m, k, n, through_ub):
    program = design.Program(soc="Ascend310P3")
    core = program.launch(1)[0].cube

    def load(name, shape, place):
        """x2 is stored as (n, k), since this chip's loads cannot transpose."""
        rows, l1 = program.tensor(name, "weight", shape, "int8"), core.buffer("L1", shape, "int8")
        if through_ub:
            core.copy(ub := core.buffer("UB", shape, "int8"), rows)
            core.sync("MTE2", "MTE3")
        core.copy(l1, ub if through_ub else rows)
        core.sync("MTE3" if through_ub else "MTE2", "MTE1")
        matrix = l1.T if place == "L0B" else l1
        core.copy(l0 := core.buffer(place, matrix.shape, "int8"), matrix)
        return l0

    a, b = load("x1", (m, k), "L0A"), load("x2", (n, k), "L0B")
    sums, rows = core.queue("CO1", (m, n), "int32"), core.buffer("UB", (m, n), "int32")
    core.sync("MTE1", "M")
    core.mmad(sums.alloc(), a, b)
    sums.enque()
    core.copy(rows, sums.deque())
    sums.free()
    core.sync("V", "MTE3")
    core.copy(program.tensor("out", "output", (m, n), "int32"), rows)

    x1, x2 = layer(m, k, n)["x1"], layer(m, k, n)["x2"]
    assert np.array_equal(program.run(x1=x1, x2=x2.T)["out"], sums_of(x1, x2))


@pytest.mark.parametrize(
    ("message", "write"),
    [
        ("by a copy() to UB", lambda core, out, sums: core.fixpipe(out, sums)),
        ("by a copy() to UB", lambda core, out, sums: core.copy(out, sums)),
        ("cannot transpose", lambda c, *_: c.copy(c.buffer("L0B", (32, 32), "int8"), c.buffer("L1", (32, 32), "int8"))),
    ],
)
def test_what_a_310p_lacks_is_refused_with_its_own_way(message, write):
    program = design.Program(soc="Ascend310P3")
    core, out = program.launch(1)[0].cube, program.tensor("out", "output", (16, 16), "int32")
    assert message in refusal_of(lambda: write(core, out, core.buffer("L0C", (16, 16), "int32"))).reason


def test_bfloat16_comes_back_as_bfloat16():
    program, core, x, y = vector_program((16,), "bfloat16")
    values = core.buffer("UB", (16,), ml_dtypes.bfloat16)
    core.copy(values, x)
    core.sync("MTE2", "MTE3")
    core.copy(y, values)
    assert program.run(x=np.ones(16, ml_dtypes.bfloat16))["y"].dtype == ml_dtypes.bfloat16
