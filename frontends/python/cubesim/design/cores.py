"""The classes that a kernel calls for each instruction. They are compiled, and cores.pyi describes them."""

from cubesim._core.design import LEAN_START_UP, Core, Draft, Queue, Tensor

__all__ = ["LEAN_START_UP", "Core", "Draft", "Queue", "Tensor"]
