"""The many ways in which callers name a type."""

import functools
from collections.abc import Hashable

import numpy as np

# torch passes a dtype to an operator as its ScalarType.
SCALAR_TYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    12: "qint8",
    13: "quint8",
    14: "qint32",
    15: "bfloat16",
    16: "quint4x2",
}

# torch_npu.float16 and its like are integers beyond those: 256 more than the type's aclDataType.
NPU_TYPES = {
    "float32": 256,
    "float16": 257,
    "int8": 258,
    "int32": 259,
    "uint8": 260,
    "int64": 265,
    "uint64": 266,
    "bfloat16": 283,
    "int4": 285,
    "hifloat8": 290,
    "float8_e8m0fnu": 293,
    "float4_e2m1fn_x2": 296,
}

ALIASES: dict[object, str] = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
ALIASES.update(SCALAR_TYPES.items())
ALIASES.update((code, name) for name, code in NPU_TYPES.items())


def dtype_name(dtype: object) -> str:
    """Of a NumPy, torch or torch_npu type, or of a name."""
    return name_of_hashable(dtype if isinstance(dtype, Hashable) else str(dtype))


@functools.lru_cache(typed=True)
def name_of_hashable(dtype: object) -> str:
    if isinstance(dtype, type | np.dtype):
        return str(np.dtype(dtype).name)
    key = dtype if isinstance(dtype, int) else str(dtype).lower().removeprefix("torch.")
    return ALIASES.get(key, str(key))
