"""The builder's wider instruction set and its ways with memory, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from cubesim import InputError, design

RANDOM = np.random.default_rng(7)


def on_vector_core(write, x, shape=None, dtype=None, auto_sync=True):
    """What write(core, result, source) makes of x in UB."""
    program = design.Program(auto_sync=auto_sync)
    shape, dtype = shape or x.shape, dtype or x.dtype
    given, out = program.tensor("x", "activation", x.shape, x.dtype), program.tensor("y", "output", shape, dtype)
    [core] = program.launch_vectors(1)
    source, result = core.buffer("UB", x.shape, x.dtype), core.buffer("UB", shape, dtype)
    core.copy(source, given)
    core.sync("MTE2", "V")
    write(core, result, source)
    core.sync("V", "MTE3")
    core.copy(out, result)
    return program.run(x=x)["y"]


def test_a_softmax_needs_no_barriers_of_its_own_only_with_auto_sync():
    def softmax(core, y, x):
        sums, blocks = core.buffer("UB", (8,), "float32"), core.buffer("UB", (8, 8), "float32")
        core.exp(y, x)
        core.reduce_sum(sums, y)
        core.div(y, y, core.brcb(blocks, sums))

    x = RANDOM.standard_normal((8, 200), np.float32)
    assert on_vector_core(softmax, x) == pytest.approx(np.exp(x) / np.exp(x).sum(1, keepdims=True), rel=1e-6)
    with pytest.raises(design.ProgramError, match="no barrier orders REDUCE_SUM"):
        on_vector_core(softmax, x, auto_sync=False)
    with pytest.raises(InputError, match="A2 and A3"):
        design.Program(soc="310P3", auto_sync=True)


def test_integers_stay_exact_and_masks_spare_lanes():
    def write(core, y, x):
        core.adds(y, x, 2**24 + 1)
        core.shift_right(y, x, 3, mask=0xF0F0F0F0F0F0F0F0)
        core.set_value(y[2, 99], -(2**31) + 1)

    x = RANDOM.integers(-(2**30), 2**30, (3, 100), np.int32)
    expected = np.where(np.arange(100) & 4, x >> 3, x + 2**24 + 1)
    expected[2, 99] = -(2**31) + 1
    assert np.array_equal(on_vector_core(write, x), expected)
    with pytest.raises(design.ProgramError, match="a mask is an integer"):
        on_vector_core(lambda core, y, x: core.not_(y, x, mask=-1), x)


@pytest.mark.parametrize("columns", [48, 208])
def test_blocks_and_pairs_are_reduced(columns):
    x = RANDOM.integers(-99, 99, (5, columns)).astype(np.float32)
    blocks = on_vector_core(lambda core, y, x: core.block_max(y, x), x, (5, columns // 8))
    pairs = on_vector_core(lambda core, y, x: core.pair_sum(y, x), x, (5, columns // 2))
    assert np.array_equal(blocks, x.reshape(5, -1, 8).max(2))
    assert np.array_equal(pairs, x[:, ::2] + x[:, 1::2])


def test_a_maximum_comes_with_its_index_and_a_gather_takes_byte_offsets():
    x = RANDOM.standard_normal((5, 60), np.float32)
    found = on_vector_core(lambda core, y, x: core.reduce_max(y, x, index=True), x, (5, 2))
    assert np.array_equal(found[:, 0], x.max(1))
    assert np.array_equal(found[:, 1].view(np.int32), x.argmax(1))

    offsets = 4 * RANDOM.permutation(64).astype(np.int32)
    assert np.array_equal(on_vector_core(lambda core, y, x: core.gather(y, x, x), offsets), offsets[offsets // 4])


def test_casts_go_through_int4_and_take_a_scale():
    def write(core, y, x):
        halves, nibbles = core.buffer("UB", x.shape, "float16"), core.buffer("UB", x.shape, "int4")
        core.cast(halves, x, scale=0.25)
        core.cast(nibbles, halves, "floor")
        core.cast(y, nibbles)

    x = RANDOM.integers(-50, 50, (3, 130), np.int32)
    assert np.array_equal(on_vector_core(write, x, dtype="float16"), np.clip(x // 4, -8, 7))


def test_an_allocation_is_updated_in_part_through_a_padded_load():
    program = design.Program()
    table = program.tensor("table", "allocation", (6, 10), "int16")
    [core] = program.launch_vectors(1)
    rows = core.buffer("UB", (2, 10), "int16")
    core.copy(rows, table[0:2, 0:7], pad=(1, 2, -5))
    core.sync("MTE2", "MTE3")
    core.copy(table[3:5], rows, atomic=True)
    before = RANDOM.integers(-99, 99, (6, 10), np.int16)
    expected = before.copy()
    expected[3:5] += np.pad(before[:2, :7], ((0, 0), (1, 2)), constant_values=-5)
    assert np.array_equal(program.run(table=before)["table"], expected)


def test_buffers_take_addresses_and_ub_is_handed_out_again():
    [core] = design.Program().launch_vectors(1)
    kept = core.buffer("UB", (8,), "float32")
    placed = core.buffer("UB", (8,), "float32", at=1024)
    alias = core.buffer("UB", (8,), "float32", at=0)
    queue = core.queue("VECIN", (40000,), "float32")
    assert [core.address(each) for each in (placed, alias, queue.alloc())] == ["UB:1024", "UB:0", "UB:1056"]
    for at, fault in [(8, "multiple of 32"), (0, "UB overflows")]:
        with pytest.raises(design.ProgramError, match=fault):
            core.buffer("UB", (60000,), "float32", at=at)
    assert core.address(core.buffer("UB", (8,), "float32")) == "UB:161056"

    core.release("UB", keep=kept)
    assert core.address(core.buffer("UB", (40000,), "float32")) == "UB:32"
    with pytest.raises(design.ProgramError, match="memory was released"):
        queue.enque()


@pytest.mark.parametrize("ordered", [True, False])
def test_a_second_phase_must_wait_for_the_first_to_leave_its_memory(ordered):
    program = design.Program()
    y = program.tensor("y", "output", (2, 64), "float32")
    [core] = program.launch_vectors(1)
    for phase in range(2):
        queue = core.queue("VECOUT", (64,), "float32")
        core.dup(queue.alloc(), phase)
        queue.enque()
        core.copy(y[phase], queue.deque())
        if ordered:
            queue.free()
        core.release()
    if ordered:
        assert np.array_equal(program.run()["y"][:, 0], [0, 1])
    else:
        with pytest.raises(design.ProgramError, match="race on UB:0"):
            program.check()


def packed(values):
    return (values[:, ::2] & 15 | values[:, 1::2] << 4).astype(np.int8)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int4"])
def test_the_cube_multiplies_other_types_from_a_bias_and_through_relu(dtype):
    m, k, n = 20, 128, 64
    a, b, bias = RANDOM.integers(-8, 8, (m, k)), RANDOM.integers(-8, 8, (k, n)), RANDOM.integers(-99, 99, n)
    sums_type = "int32" if dtype == "int4" else "float32"
    stored = packed if dtype == "int4" else lambda x: x.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    inputs = {"a": stored(a), "b": stored(b), "bias": bias.astype(sums_type)}

    program = design.Program()
    given = {name: program.tensor(name, "weight", x.shape, x.dtype) for name, x in inputs.items()}
    out = program.tensor("out", "output", (m, n), sums_type)
    [(cube, _)] = program.launch(1)
    cube.buffer("BT", (16,), sums_type)
    loaded = []
    for name, place, shape, kind in [
        ("a", "L0A", (m, k), dtype),
        ("b", "L0B", (k, n), dtype),
        ("bias", "BT", (n,), sums_type),
    ]:
        staged = cube.buffer("L1", shape, kind)
        cube.copy(staged, given[name].view(shape, kind))
        cube.sync("MTE2", "MTE1")
        loaded.append(cube.buffer(place, shape, kind))
        cube.copy(loaded[-1], staged)
    cube.sync("MTE1", "M")
    sums = cube.buffer("L0C", (m, n), sums_type)
    cube.mmad(sums, loaded[0], loaded[1], bias=loaded[2])
    cube.sync("M", "FIX")
    cube.fixpipe(out, sums, relu=True)
    assert np.array_equal(program.run(inputs)["out"], np.maximum(a @ b + bias, 0))
