"""Tensors count against the chip's memory. Nothing is cached, so what is reserved is what is allocated."""

from typing import Any

# By name, since vllm-ascend points these names in torch.accelerator back at this module.
from torch.accelerator import empty_cache as empty_accelerator_cache
from torch.accelerator import get_memory_info
from torch.accelerator import memory_stats as accelerator_stats
from torch.accelerator import reset_peak_memory_stats as reset_accelerator_peak

from cubesim.errors import not_modelled

from .devices import index_of


def memory_stats(device: Any = None) -> dict[str, Any]:
    return accelerator_stats(index_of(device))


def memory_allocated(device: Any = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.current"])


def max_memory_allocated(device: Any = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.peak"])


def reset_peak_memory_stats(device: Any = None) -> None:
    reset_accelerator_peak(index_of(device))


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The bytes that are free, and all of them. Other processes' tensors do not count."""
    free, total = get_memory_info(index_of(device))
    return free, total


def empty_cache() -> None:
    empty_accelerator_cache()


memory_reserved = memory_allocated
max_memory_reserved = max_memory_allocated
reset_max_memory_allocated = reset_peak_memory_stats


class NPUPluggableAllocator:
    """vllm-ascend names it on import, and makes one only for its sleep mode."""

    def __init__(self, *arguments: object) -> None:
        raise not_modelled("another allocator for the device's memory")
