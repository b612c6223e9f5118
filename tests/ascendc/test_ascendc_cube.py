"""The cube's queues, biases, scale words, 3D loads and vector mode, and the barriers between all cores."""

import numpy as np
import pytest
from ascendc import COMPILERS, build

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=COMPILERS)
def cube(request, tmp_path_factory):
    return build("cube.asc", tmp_path_factory.mktemp("cube"), request.param)


@pytest.mark.parametrize(("case", "m"), [("by_column", 13), ("by_column", 1), ("by_scalar", 16), ("relu", 9)])
def test_a_product_with_a_bias_leaves_through_its_conversion(cube, case, m):
    random = np.random.default_rng(m)
    a, b, bias = (random.integers(-9, 9, shape) for shape in ((m, 64), (64, 32), 32))
    scales = (2.0 ** random.integers(-6, 0, 32) * 3).astype(np.float32)
    is_float = case == "relu"
    a.astype(np.float16 if is_float else np.int8).tofile("a.bin")
    (b.astype(np.float16) if is_float else b.T.astype(np.int8)).tofile("b.bin")
    bias.astype(np.float16 if is_float else np.int32).tofile("bias.bin")
    scales.view(np.uint32).astype(np.uint64).tofile("words.bin")

    assert "warning" not in cube(f"{case} {m}").stderr
    sums = a @ b + bias
    expected = {"by_column": sums * scales, "by_scalar": sums * scales[0], "relu": np.maximum(sums, 0)}[case]
    assert np.array_equal(np.fromfile("c.bin", np.float16), expected.astype(np.float16).ravel())
    assert np.fromfile("first.bin", np.float16) == np.float16(expected[0, 0])
