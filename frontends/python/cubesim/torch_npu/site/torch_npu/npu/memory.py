"""Tensors count against the chip's memory. Nothing is cached, so what is reserved is what is allocated."""

from typing import Any

import torch

from cubesim.errors import not_modelled

from .devices import index_of


def memory_stats(device: Any = None) -> dict[str, Any]:
    return torch.accelerator.memory_stats(index_of(device))


def memory_allocated(device: Any = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.current"])


def max_memory_allocated(device: Any = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.peak"])


def reset_peak_memory_stats(device: Any = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The bytes that are free, and all of them. Other processes' tensors do not count."""
    free, total = torch.accelerator.get_memory_info(index_of(device))  # type: ignore[misc]
    return free, total


def empty_cache() -> None:
    torch.accelerator.empty_cache()


memory_reserved = memory_allocated
max_memory_reserved = max_memory_allocated
reset_max_memory_allocated = reset_peak_memory_stats


class NPUPluggableAllocator:
    """vllm-ascend names it on import, and makes one only for its sleep mode."""

    def __init__(self, *arguments: object) -> None:
        raise not_modelled("another allocator for the device's memory")
