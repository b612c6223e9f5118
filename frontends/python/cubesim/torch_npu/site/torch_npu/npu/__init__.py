"""`torch.npu`."""

import enum
from types import SimpleNamespace
from typing import Any

import torch

from cubesim.torch_npu.graphs import (
    ExternalEvent,
    NPUGraph,
    graph,
    graph_pool_handle,
    graph_task_group_begin,
    graph_task_group_end,
    graph_task_update_begin,
    graph_task_update_end,
    is_current_stream_capturing,
)

from . import amp, devices, memory, random
from .devices import (
    current_device,
    device,
    device_count,
    get_device_name,
    get_device_properties,
    get_soc_version,
    is_available,
    is_bf16_supported,
    set_device,
    synchronize,
)
from .memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_max_memory_allocated,
    reset_peak_memory_stats,
)
from .random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    set_rng_state,
    set_rng_state_all,
)
from .streams import Event, Stream, StreamContext, current_stream, default_stream, set_stream, stream


class CubeMathType(enum.IntEnum):
    KEEP_DTYPE = 0
    ALLOW_FP32_DOWN_PRECISION = 1
    USE_FP16 = 2
    USE_HF32 = 3


# Only the first has an effect: float operators are the CPU's.
config = SimpleNamespace(allow_internal_format=True)
matmul = SimpleNamespace(allow_hf32=False, cube_math_type=CubeMathType.KEEP_DTYPE)
conv = SimpleNamespace(allow_hf32=False)


def _nothing_to_do(*arguments: object, **keywords: object) -> None:
    """The devices are ready from the start, and no operator is compiled or can hang."""


init = _lazy_init = set_compile_mode = set_option = set_op_timeout_ms = _nothing_to_do


def is_initialized() -> bool:
    return True


def _is_in_bad_fork() -> bool:
    return False


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16] if is_bf16_supported() else [torch.float16]


def __getattr__(name: str) -> Any:
    if name == "default_generators":
        return tuple(map(random.generator_of, range(device_count())))
    raise AttributeError(f"cubesim's stand-in for torch_npu has no torch.npu.{name}")
