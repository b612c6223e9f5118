"""Your own kernel in the style of Ascend C, with its bits, hazards and time. See docs/reference/own-kernels.md."""

from cubesim.design.cores import Core, Queue, Tensor
from cubesim.design.errors import ProgramError, SourceLine
from cubesim.design.matmul_kernel import Matmul
from cubesim.design.program import Group, Program
from cubesim.design.searching import Ranked, Search, Skipped, search

matmul = Matmul

__all__ = [
    "Core",
    "Group",
    "Matmul",
    "Program",
    "ProgramError",
    "Queue",
    "Ranked",
    "Search",
    "Skipped",
    "SourceLine",
    "Tensor",
    "matmul",
    "search",
]
