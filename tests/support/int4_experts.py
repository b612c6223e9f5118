"""W4A8 experts in plain NumPy. It shares nothing with cubesim."""

import ml_dtypes
import numpy as np


def packed(values):
    """Two to a byte, with the even column in the low half."""
    nibbles = values.astype(np.uint8, order="C") & 15
    return (nibbles[..., 0::2] | nibbles[..., 1::2] << 4).view(np.int8)


def split(x):
    """What the kernel leaves of x."""
    return np.concatenate([packed(x >> 4), packed((x & 15) - 8)], axis=-1)


def int4_layer(sizes, k, n, seed=0, spare_rows=0):
    random = np.random.default_rng(seed)
    rows = sum(sizes) + spare_rows
    weight = random.integers(-8, 8, (len(sizes), k, n), dtype=np.int8)
    scale = random.uniform(0.001, 0.02, (len(sizes), 1, n)).astype(np.float32)
    return {
        "x1": random.integers(-128, 128, (rows, k), dtype=np.int8),
        "x2": weight,
        "x2_scale": scale.view(np.uint32).astype(np.int64),
        "bias": 8 * (weight * scale).sum(axis=1, dtype=np.float32),
        "x1_scale": random.uniform(0.5, 1.5, rows).astype(np.float32),
    }


def int4_product(layer, sizes, dtype=ml_dtypes.bfloat16):
    """The rows that are in a group."""
    parts = []
    for expert, end in enumerate(np.cumsum(sizes)):
        rows = slice(end - sizes[expert], end)
        x, weight = layer["x1"][rows], layer["x2"][expert].astype(np.float32)
        scale = (layer["x2_scale"][expert].astype(np.uint32) & 0xFFFFE000).view(np.float32)
        high, low = (
            np.clip(half.astype(np.float32) @ weight * scale, -65504, 65504).astype(np.float16).astype(np.float32)
            for half in (x >> 4, (x & 15) - 8)
        )
        parts.append((high * np.float32(16) + low + layer["bias"][expert]) * layer["x1_scale"][rows].reshape(-1, 1))
    with np.errstate(over="ignore"):
        return np.concatenate(parts).astype(dtype)
