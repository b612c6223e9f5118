"""Ascend C's vector calls, in a real program, against NumPy."""

import numpy as np
import pytest
from ascendc import COMPILERS, build
from product import cubesim

BYTES = 48 * 1024
UNTOUCHED = 77


@pytest.fixture(scope="module", params=COMPILERS)
def program(request, tmp_path_factory):
    return build("vector.asc", tmp_path_factory.mktemp("vector"), request.param)


class Case:
    """x, and the y that is expected: whatever a test does not assign must stay as it was."""

    def __init__(self, dtype, spread=3):
        values = np.random.default_rng(5).standard_normal(BYTES // np.dtype(dtype).itemsize) * spread
        self.x = values.astype(dtype)
        self.y = np.full_like(self.x, UNTOUCHED)
        self.x.tofile("x.bin")
        self.y.tofile("y.bin")

    def put(self, at, values):
        self.y[at : at + np.size(values)] = np.ravel(values)

    def put_index(self, at, index):
        self.y.view(f"u{self.y.itemsize}")[at] = index

    def check(self, program, line, **variables):
        done = program(line, **variables)
        assert "past the end" not in done.stderr
        bits = f"u{self.y.itemsize}"
        assert np.flatnonzero(np.fromfile("y.bin", bits) != self.y.view(bits)).tolist() == []


pytestmark = pytest.mark.usefixtures("scratch_folder")


def tree_sums(rows):
    """Neighbours first, in the type of the rows."""
    rows = np.pad(rows, ((0, 0), (0, 128 - rows.shape[1])))
    while rows.shape[1] > 1:
        rows = rows[:, ::2] + rows[:, 1::2]
    return rows[:, 0]


def in_repeats(values):
    lanes = 256 // values.itemsize
    return np.pad(values, (0, -len(values) % lanes)).reshape(-1, lanes)


def total_of(values):
    return np.cumsum(tree_sums(in_repeats(values)))[-1]


def test_arithmetic_with_a_count(program):
    case = Case(np.float32)
    a, b = case.x[:100], case.x[128:228]
    wide = a.astype(float)
    results = [a + b, a - b, a * b, a / b, np.maximum(a, b), np.minimum(a, b), a + 0.5, a * np.float32(0.3)]
    results += [np.maximum(a, 0.5), np.minimum(a, 0.5), np.where(a < 0, a * np.float32(0.1), a), np.maximum(a, 0)]
    results += [np.exp(wide), abs(a), np.sqrt(abs(a)), np.log(abs(wide))]
    for index, result in enumerate(results):
        case.put(128 * index, result)
    case.check(program, "arithmetic")


def test_integers_are_exact(program):
    case = Case(np.int32, 1e8)
    a, b = case.x[:64], case.x[64:128]
    case.put(0, [a + 16777217, np.full(64, -16777217), a << 3, a >> 3, a.view(np.uint32) >> 3, a & b, a | b, ~a])
    case.put(512, 5 - 3 * np.arange(150))
    case.check(program, "integers")


def test_masks_are_state_and_strides_count_blocks(program):
    case = Case(np.float16)
    x, lane = case.x, np.arange(128)
    bits = np.array([0x5_00FF00FF00FF00F1 >> i & 1 for i in range(128)], bool)
    for repeat in range(2):
        case.put(128 * repeat, (x[256 * repeat + lane // 16 * 32 + lane % 16] + x[512 + 16 * repeat + lane % 16])[:70])
        case.put(256 + 128 * repeat, np.where(bits, abs(x[128 * repeat + lane]), UNTOUCHED))
        case.put(2048 + 64 * repeat, x[128 * repeat :][:16] + 1)
        case.put(2080 + 64 * repeat, x[128 * repeat + 16 :][:4] + 1)
    case.put(512, np.where(bits, x[lane] * 2, UNTOUCHED))
    case.put(640, [3] * 5)
    case.put(768, [4] * 128)
    for first in range(0, 300, 128):
        case.put(1024 + 2 * first, x[:300][first : first + 128])
    case.put(2304, np.repeat(x[:16], 16))
    case.check(program, "masks")


def test_casts_round_as_asked(program):
    case = Case(np.float32, 10)
    case.x[:4] = [0.5, 1.5, 2.5, -2.5]
    case.x.tofile("x.bin")
    a = case.x[:64]
    whole = np.concatenate([np.rint(a), np.floor(a), np.ceil(a), np.trunc(a + np.copysign(0.5, a)), np.trunc(a)])
    case.put(0, whole.astype(np.int32).view(np.float32))
    case.put(320, np.clip(whole[:128].astype(int) // 2, -8, 7))
    case.check(program, "casts")


def test_repeats_blocks_and_pairs_are_reduced(program):
    case = Case(np.float32)
    rows = case.x.reshape(-1, 64)
    case.y[0:6:2] = tree_sums(rows[:3, :50])
    case.y[8:14:2] = rows[:3].max(1)
    case.put_index(slice(9, 15, 2), rows[:3].argmax(1))
    case.put(16, rows[:3].min(1))
    case.put(32, tree_sums(rows[:2].reshape(16, 8)))
    for repeat in range(2):
        case.put(48 + 8 * repeat, np.maximum.reduceat(rows[repeat, :20], [0, 8, 16]))
    case.put(64, rows[:2, ::2] + rows[:2, 1::2])
    case.put(128, tree_sums(tree_sums(rows[:100, :60])[None]))
    case.put(136, rows[:100, :60].max())
    case.put_index(137, np.where(np.arange(64) < 60, rows[:100], -np.inf).argmax())
    case.check(program, "reductions")


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("count", [1, 64, 129, 4096, 12001])
def test_a_whole_tensor_is_reduced(program, dtype, count):
    case = Case(dtype)
    x = case.x[:count]
    case.y[[0, 16, 32, 48]] = x.max(), x.min(), total_of(x), total_of(x)
    case.put_index(1, x.argmax())
    case.check(program, f"whole {count} {x.itemsize}")


@pytest.mark.parametrize(("name", "dtype"), [("spread", np.float32), ("spread_bytes", np.int8)])
@pytest.mark.parametrize(("rows", "columns", "axis"), [(19, 96, 1), (300, 32, 0), (1, 70, 1), (3, 37, 1), (40, 5, 1)])
def test_a_row_or_a_column_is_broadcast(program, name, dtype, rows, columns, axis):
    case = Case(dtype, 20)
    case.put(0, np.broadcast_to(case.x[:rows, None] if axis else case.x[:columns], (rows, columns)))
    case.check(program, f"{name} {rows} {columns} {axis}")


def test_a_gather_takes_byte_offsets(program):
    case = Case(np.float32)
    case.put(0, case.x[8:108][::-1])
    case.check(program, "reverse 4")
    case = Case(np.float32)
    case.put(0, case.x[:60][::-1])
    case.check(program, "in_place 60")


@pytest.mark.parametrize("line", ["masks", "casts", "whole 5000 4", "reverse 4"])
def test_the_saved_program_reads_back_and_passes(program, line):
    Case(np.float32)
    program(line, CUBESIM_EMIT_PROGRAM="saved.txt")
    cubesim("exec saved.txt")


@pytest.mark.parametrize(
    ("line", "label", "words"),
    [
        ("reverse 1", "gather", "offsets count bytes"),
        ("in_place 65", "in place", "an earlier repeat overwrites"),
        ("misaligned 4", "misaligned", "dst must be a multiple of 32"),
        ("bfloat16", "bfloat16", "not modelled"),
    ],
)
def test_a_mistake_names_its_line(program, line, label, words):
    Case(np.float32)
    message = program(line, status=2).stderr
    assert words in message
    assert program.place(label) in message


def test_a_norm_and_quantizer_equals_its_formula(program):
    rows, columns = 7, 1003
    case = Case(np.float16)
    assert "warning" not in program(f"norm {rows} {columns}").stderr
    for row, x in enumerate(case.x[: rows * columns].reshape(rows, -1).astype(np.float32)):
        normed = x * (1 / np.sqrt(total_of(x * x) / np.float32(columns)))
        peak = abs(normed).max()
        assert np.array_equal(np.fromfile("y.bin", np.int8)[row * columns :][:columns], np.rint(normed * (127 / peak)))
        assert np.fromfile("scales.bin", np.float32)[row] == peak / 127
