"""Each penalty's cure, followed to the letter in a kernel of one's own."""

import pytest

from cubesim import design

KIB = 1024


def assert_cured(before, after, cause, words):
    (penalty,) = before.penalties
    assert (penalty["cause"], after.penalties) == (cause, [])
    assert words in penalty["cure"]
    assert before.duration_us - after.duration_us == pytest.approx(penalty["us"], rel=0.1)


def test_padding_the_pitch_cures_misaligned_rows():
    def reading(pitch):
        program = design.Program("read")
        x = program.tensor("x", "activation", (40 * 128, pitch), "int8")
        for index, vector in enumerate(program.launch_vectors(40)):
            tile = vector.buffer("UB", (128, 512), "int8")
            for column in range(0, 4096, 512):
                vector.copy(tile, x[128 * index : 128 * (index + 1), column : column + 512])
                vector.barrier("MTE2")
        return program.simulate()

    assert_cured(reading(4097), reading(4608), "misaligned_rows", "multiple of 512 bytes")


@pytest.mark.parametrize("second", [16 * KIB, 16 * KIB + 256])
def test_a_result_in_other_banks_than_its_staggered_inputs_cures_conflicts(second):
    def adding(*starts):
        program = design.Program("add")
        [vector] = program.launch_vectors(1)
        ub = vector.buffer("UB", (32 * KIB,), "float32")
        for _ in range(100):
            vector.add(*(ub.view((4096,), offset=start // 4) for start in starts))
        return program.simulate(check=False)

    cured = adding(64 * KIB, 0, 16 * KIB + 256)
    assert_cured(adding(33 * KIB, 0, second), cured, "bank_conflicts", "another 64 KiB")


def test_reusing_a_workspace_cures_write_backs_and_bypassing_l2_does_not():
    def copying(rows_written, bypass_l2=False):
        program = design.Program("copy")
        x = program.tensor("x", "weight", (2000, 32 * KIB), "int8")
        y = program.tensor("y", "output", (rows_written, 32 * KIB), "int8")
        for index, vector in enumerate(program.launch_vectors(40)):
            queue = vector.queue("UB", (32 * KIB,), "int8", 2, pipes=("MTE2", "MTE3"))
            for row in range(index, 2000, 40):
                vector.copy(queue.alloc(), x[row], bypass_l2=bypass_l2)
                queue.enque()
                vector.copy(y[row % rows_written], queue.deque())
                queue.free()
        return program.simulate(check=False)

    before = copying(2000)
    assert_cured(before, copying(40), "write_backs", "reuse a small workspace")
    assert copying(2000, bypass_l2=True).duration_us == pytest.approx(before.duration_us, rel=0.01)
