"""The choices that the worked matmul offers, under CATLASS's names."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Literal

from cubesim.errors import InputError
from cubesim.keywords import DType, Path

MAX_TILES = 1_000_000


@dataclass(eq=False)
class MatmulParameters:
    """The defaults are those of CATLASS's example 12. Tiles are (m, n, k), as there."""

    m: int
    k: int
    n: int
    _: KW_ONLY
    soc: Path | None = None
    set: Mapping[str, float] | str | None = None
    transpose_x1: bool = False  # x1 is stored as (k, m)
    transpose_x2: bool = False  # x2 is stored as (n, k)
    x2_format: Literal["nd", "nz"] = "nd"
    out_dtype: DType = "bfloat16"

    l1_tile: tuple[int, int, int] = (128, 256, 512)
    l0_tile: tuple[int, int, int] | None = None  # by default the L1 tile, at most 128 deep
    l1_stages: int = 2
    l0a_stages: int = 2
    l0b_stages: int = 2
    l0c_stages: int = 1
    preload_stages: int | None = None  # chunks that are loaded ahead; by default 1, if L1 has a stage for it
    preload_across_blocks: bool = True
    swizzle_offset: int = 3
    swizzle_direction: int | None = None  # 0 for bands of rows, 1 for bands of columns; by default 0 if m > n
    enable_shuffle_k: bool = True  # each core starts at another chunk
    enable_unit_flag: bool = False
    full_load_a: bool = False  # a block's rows of x1 stay whole in L1
    split_k: int | Literal["auto"] | None = 1  # slices of k; "auto" or True makes as many as there are cores for
    cores: int | None = None  # cube cores; by default all
    launch_idle_cores: bool = True  # False launches no more cores than there are blocks
    vectors_per_cube: int = 2
    workspace_stages: int = 2
    epilogue_tile: tuple[int, int] = (32, 256)
    ub_stages: int = 2

    def __post_init__(self) -> None:
        """Checks only what the kernel's loops need. The chip's limits are checked as the program is written."""
        require(len(self.l1_tile) == 3, "l1_tile is (m, n, k)")
        m1, n1, k1 = self.l1_tile
        self.step_tile = self.l0_tile or (m1, n1, min(k1, 128))
        self.preload = min(1, self.l1_stages - 1) if self.preload_stages is None else self.preload_stages
        require(len(self.step_tile) == 3, "l0_tile is (m, n, k)")
        require(len(self.epilogue_tile) == 2, "epilogue_tile is (m, n)")
        for name in ("m", "k", "n", "l1_stages", "swizzle_offset", "vectors_per_cube", "workspace_stages"):
            require(is_count(getattr(self, name)), f"{name} must be a positive integer")
        require(self.cores is None or is_count(self.cores), "cores must be a positive integer")
        require(
            all(map(is_count, (*self.l1_tile, *self.step_tile, *self.epilogue_tile))), "tiles must be positive integers"
        )
        require(
            all(l0 <= l1 for l0, l1 in zip(self.step_tile, self.l1_tile, strict=True)), "l0_tile must fit into l1_tile"
        )
        for m, n, k in (self.l1_tile, self.step_tile):
            require(
                m % 16 == n % 16 == k % 32 == 0, "this kernel's tiles are whole fractals: multiples of (16, 16, 32)"
            )
        require(0 <= self.preload < self.l1_stages, "preload_stages must be from 0 to l1_stages - 1")
        self.wanted_slices = None if self.split_k == "auto" or self.split_k is True else self.split_k or 1
        require(self.wanted_slices is None or is_count(self.wanted_slices), "split_k is a number of slices, or 'auto'")
        require(self.swizzle_direction in (None, 0, 1), "swizzle_direction is 0 or 1")
        require(self.x2_format in ("nd", "nz"), "x2_format is 'nd' or 'nz'")
        for tile in (self.step_tile, self.epilogue_tile):
            count = math.prod(max(1, size / side) for size, side in zip((self.m, self.n, self.k), tile, strict=False))
            require(count <= MAX_TILES, f"the shape has more than {MAX_TILES} tiles of {tile}: make them larger")


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def require(condition: bool, rule: str) -> None:
    if not condition:
        raise InputError(rule)
