"""cubesim beside NumPy's integer matmul, which is how people check the sums without it. One thread each."""

from timeit import repeat

import numpy as np

import cubesim

x1, x2 = np.random.default_rng(0).integers(-128, 128, (2, 1024, 1024), np.int8)
scale = np.ones(1, np.float32)


def ours():
    return cubesim.npu_quant_matmul(x1, x2, scale, output_dtype=np.int32, threads=1)


def theirs():
    return x1.astype(np.int32) @ x2.astype(np.int32)


assert np.array_equal(ours(), theirs())
own, peer = (min(repeat(work, number=1, repeat=3)) for work in (ours, theirs))
print(f"cubesim {1e3 * own:.1f} ms, NumPy {1e3 * peer:.0f} ms, ratio {own / peer:.4f}")
