"""The speed of cubesim.design, in seconds of CPU time: a large kernel from source to time, and a search."""

from time import process_time

from cubesim import design


def timed(work):
    start = process_time()
    return work(), process_time() - start


def large_kernel():
    kernel, build = timed(lambda: design.matmul(4096, 4096, 4096, soc="Ascend910B1"))
    return build, timed(kernel.check)[1], timed(kernel.simulate)[1]


build, check, time = min((large_kernel() for _ in range(3)), key=sum)
print(f"4096^3 on 24 cores: {build + check + time:.2f} s (build {build:.2f}, check {check:.2f}, time {time:.2f})")

tiles = [(16, n, k) for n in (64, 96, 128, 192, 256) for k in (128, 256, 384, 512, 640)]
axes = {"l1_tile": tiles, "l1_stages": [2, 3], "split_k": [1, 2], "enable_unit_flag": [False, True]}
found, seconds = timed(lambda: design.search(16, 7168, 4096, **axes))
print(f"16 x 7168 x 4096: {len(found.ranked)} points ranked and {len(found.skipped)} skipped in {seconds:.1f} s")
