"""How the benchmarks time two sides, and the int8 product that torch's side uses."""

import ctypes
import ctypes.util
import os
import platform
import re
import statistics
import time
from functools import cache
from pathlib import Path

import torch

ROUND_SECONDS = 0.02
ENOUGH_SECONDS = 5
MIN_ROUNDS = 3

# torch._int_mm calls oneDNN only with AVX-512 VNNI. Elsewhere it is a plain loop, fifty times as slow, which nobody
# would use and anything would beat. There we call oneDNN ourselves.
HAS_FAST_INT_MM = torch.cpu._is_vnni_supported()
PRODUCT = "`torch._int_mm`" if HAS_FAST_INT_MM else "oneDNN's GEMM in torch"


def machine_text():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    instructions = torch.backends.cpu.get_cpu_capability() + (" with VNNI" if HAS_FAST_INT_MM else " without VNNI")
    limits = [
        f", {name}={os.environ[name]}" for name in ("CUBESIM_HOST_ISA", "ONEDNN_MAX_CPU_ISA") if name in os.environ
    ]
    return f"{named[1] if named else platform.machine()}, {instructions}{''.join(limits)}, torch {torch.__version__}"


def seconds_each(work, calls):
    start = time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - start) / calls


def compare(ours, theirs, max_rounds=15):
    """Our seconds of processor time, theirs, and the median of the ratio over rounds that each time both."""
    calls = [max(1, int(ROUND_SECONDS / seconds_each(work, 1))) for work in (ours, theirs)]
    if max(calls) > 1:  # the first call of a short one says little
        calls = [max(1, int(ROUND_SECONDS / seconds_each(work, 2))) for work in (ours, theirs)]
    times, end = [], time.process_time() + ENOUGH_SECONDS
    while len(times) < MIN_ROUNDS or (len(times) < max_rounds and time.process_time() < end):
        times.append((seconds_each(ours, calls[0]), seconds_each(theirs, calls[1])))
    own, peer = map(statistics.median, zip(*times, strict=True))
    return own, peer, statistics.median(one / other for one, other in times)


def int8(*shape):
    """Of seven bits, since without VNNI oneDNN's sums saturate on larger values."""
    return torch.randint(-64, 64, shape, dtype=torch.int8)


@cache
def one_dnn_gemm():
    library = ctypes.CDLL(ctypes.util.find_library("dnnl"))
    library.omp_set_num_threads(1)
    operand, result = (
        [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int8],
        [ctypes.c_float, ctypes.c_void_p, ctypes.c_int64],
    )
    sizes = [ctypes.c_char] * 3 + [ctypes.c_int64] * 3 + [ctypes.c_float]
    library.dnnl_gemm_s8s8s32.argtypes = [*sizes, *operand, *operand, *result, ctypes.c_char_p]
    return library.dnnl_gemm_s8s8s32


def one_dnn_product(x1, x2):
    """Each operand is dense, or a transposed view of a dense matrix."""
    (m, k), n = x1.shape, x2.shape[1]
    left, left_step = (b"N", k) if x1.is_contiguous() else (b"T", m)
    right, right_step = (b"N", n) if x2.is_contiguous() else (b"T", k)
    sums = torch.empty(m, n, dtype=torch.int32)
    operands = (x1.data_ptr(), left_step, 0, x2.data_ptr(), right_step, 0)
    assert one_dnn_gemm()(left, right, b"F", m, n, k, 1, *operands, 0, sums.data_ptr(), n, bytes(4)) == 0
    return sums


int_mm = torch._int_mm if HAS_FAST_INT_MM else one_dnn_product


def torch_matmul(x1, x2, scale, token_scale):
    return (int_mm(x1, x2).float() * scale * token_scale[:, None]).bfloat16()
