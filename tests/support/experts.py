"""A layer of experts, and the grouped matmul's result in NumPy."""

import ml_dtypes
import numpy as np
from int4_experts import int4_layer, int4_product
from product import per_token


def expert_layer(sizes, capacity=None, k=96, n=64, dtype=ml_dtypes.bfloat16):
    random, m = np.random.default_rng(0), sum(sizes) if capacity is None else capacity
    scale_dtype = dtype if dtype == ml_dtypes.bfloat16 else np.float32
    return {
        "x1": random.integers(-128, 128, (m, k), np.int8),
        "x2": random.integers(-128, 128, (len(sizes), k, n), np.int8),
        "x2_scale": random.uniform(1e-4, 1e-3, (len(sizes), n)).astype(scale_dtype),
        "x1_scale": random.uniform(0.5, 2, m).astype(np.float32),
    }


def by_experts(sizes, x1, x2, x2_scale, x1_scale, dtype=ml_dtypes.bfloat16, scales_first=False):
    """The rows after the last group are zero."""
    out = np.zeros((len(x1), x2.shape[-1]), dtype)
    for expert, end in enumerate(np.cumsum(sizes)):
        rows = slice(end - sizes[expert], end)
        out[rows] = per_token(x2_scale[expert], x1_scale[rows], scales_first, dtype, x1=x1[rows], x2=x2[expert])
    return out


def group_list(sizes, list_type):
    pairs = sorted(enumerate(sizes), key=lambda pair: pair[1] == 0)
    return np.array([np.cumsum(sizes), sizes, pairs][list_type], np.int64)


def swiglu_layer(sizes, capacity=None, k=96, n=128):
    layer = expert_layer(sizes, capacity, k, n, np.float16)
    return layer | {"x2_scale": layer["x2_scale"] / 16}


def swiglu_of(values, limit=0):
    """The int8 rows and their scales."""
    gate, up = np.split(values, 2, axis=1)
    if limit:
        gate, up = np.minimum(gate, np.float32(limit)), np.clip(up, np.float32(-limit), np.float32(limit))
    activation = up * (gate / (np.exp(-gate.astype(np.float64)).astype(np.float32) + 1))
    scale = np.abs(activation).max(axis=1) / np.float32(127)
    return np.rint((activation * (1 / scale[:, None])).astype(np.float16)).astype(np.int8), scale


def fused_by_experts(sizes, x1, x2, x2_scale, x1_scale, limit=0):
    """Only the rows that are in a group."""
    experts = np.repeat(np.arange(len(sizes)), sizes)
    sums = np.float32([row.astype(np.int32) @ x2[expert] for row, expert in zip(x1, experts, strict=False)])
    return swiglu_of(sums * x1_scale[: len(sums), None] * x2_scale[experts], limit)


def int4_swiglu_layer(sizes, k=64, n=128, spare_rows=0):
    """With one value in each int8 of the weight."""
    layer = int4_layer(sizes, k, n, spare_rows=spare_rows)
    return layer | {"x2_scale": layer["x2_scale"][:, 0], "x1_scale": layer["x1_scale"] / 16}


def int4_fused_by_experts(sizes, layer, limit=0):
    return swiglu_of(int4_product(layer, sizes, np.float32), limit)
