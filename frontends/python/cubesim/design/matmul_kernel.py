"""A per-token int8 matmul in the manner of CATLASS's examples 12, 44 and 52. Copy this file, and change it.

    out = ((x1 @ x2) * x2_scale) * x1_scale[:, None]

The output is cut into blocks of one L1 tile. A cube core takes a block through k: it loads a chunk of x1 and x2 into
L1, multiplies that in steps of one L0 tile, and at the end stores the sums in a workspace. Vector cores scale them.
"""

from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

from cubesim.design.cores import Core, Tensor
from cubesim.design.matmul_parameters import MatmulParameters, require
from cubesim.design.program import Group, Program

# Scalar instructions, as counted in CATLASS's example 12.
STEP_WORK, CHUNK_WORK, BLOCK_WORK, EPILOGUE_WORK = 309, 222, 588, 396

SUMS_READY, SLOT_FREE, ALL_SUMS_READY = range(3)  # cross-core flags

# A fractal is 16 lines by 32 of k. NZ strips are 32 wide, and a transposing load can start only where a strip does.
FRACTAL, STRIP = 16, 32


class Block(NamedTuple):
    rows: slice
    columns: slice
    depths: slice
    part: int  # which slice of k it sums


class Matmul(MatmulParameters, Program):
    """Builds the program for these parameters."""

    def __post_init__(self) -> None:
        super().__post_init__()
        m, k, n = self.m, self.k, self.n
        title = f"own matmul, m {m}, k {k}, n {n}, L1 tile {self.l1_tile}"
        Program.__init__(self, title, soc=self.soc, set=self.set)
        require(self.has_fixpipe, "this kernel needs the fixpipe and the vector cores of an A2 or A3 chip")

        x1 = self.tensor("x1", "activation", (k, m) if self.transpose_x1 else (m, k), "int8")
        x2 = self.tensor("x2", "weight", (n, k) if self.transpose_x2 else (k, n), "int8", nz=self.x2_format == "nz")
        self.x1, self.x2 = x1.T if self.transpose_x1 else x1, x2.T if self.transpose_x2 else x2
        self.x2_scale = self.tensor("x2_scale", "weight", (n,), "float32")
        self.x1_scale = self.tensor("x1_scale", "activation", (m,), "float32")
        self.out = self.tensor("out", "output", (m, n), self.out_dtype)

        cores, tiles = self.cores or self.chip_cubes, list(self.walk())
        require(cores <= self.chip_cubes, f"{self.chip_name} runs from 1 to {self.chip_cubes} cube cores, not {cores}")
        self.k_slices = self.slice_k(self.wanted_slices or max(1, cores // len(tiles)))
        blocks = [Block(*tile, depths, part) for part, depths in enumerate(self.k_slices) for tile in tiles]
        cores = cores if self.launch_idle_cores else min(cores, len(blocks))
        self.is_split = len(self.k_slices) > 1
        slots = (len(self.k_slices), m, n) if self.is_split else (cores * self.workspace_stages, *self.l1_tile[:2])
        self.workspace = self.tensor("workspace", "workspace", slots, "int32")

        groups = self.launch(cores, self.vectors_per_cube, name="Matmul")
        for index, group in enumerate(groups):
            # Blocks are dealt in turn, unless neighbours share the rows of x1 that stay in L1.
            neighbours = blocks[index * len(blocks) // cores : (index + 1) * len(blocks) // cores]
            mine = neighbours if self.full_load_a else blocks[index::cores]
            Cube(self, group.cube, index).multiply(mine)
            if not self.is_split:
                self.finish_blocks(group, index, mine)
        if self.is_split:
            self.add_slices([vector for group in groups for vector in group.vectors])

    def walk(self) -> Iterator[tuple[slice, slice]]:
        """The swizzle goes across a band before it goes along it, and along every other band backwards."""
        rows, columns = cut(self.m, self.l1_tile[0]), cut(self.n, self.l1_tile[1])
        if self.full_load_a:
            yield from product(rows, columns)
            return
        by_rows = self.m > self.n if self.swizzle_direction is None else self.swizzle_direction == 0
        banded, along = (rows, columns) if by_rows else (columns, rows)
        for index, band in enumerate(cut(len(banded), self.swizzle_offset)):
            for outer, inner in product(along[::-1] if index % 2 else along, banded[band]):
                yield (inner, outer) if by_rows else (outer, inner)

    def slice_k(self, slices: int) -> list[slice]:
        """Whole chunks, shared out evenly."""
        chunks = cut(self.k, self.l1_tile[2])
        slices = min(slices, len(chunks))
        edges = [chunks[index * len(chunks) // slices].start for index in range(slices)]
        return [slice(first, end) for first, end in zip(edges, [*edges[1:], self.k], strict=True)]

    def sums_of(self, block: Block, core: int, turn: int) -> Tensor:
        """Where a core stores the block that it takes in this turn."""
        if self.is_split:
            return self.workspace[block.part, block.rows, block.columns]
        slot = core * self.workspace_stages + turn % self.workspace_stages
        return self.workspace[slot, : size(block.rows), : size(block.columns)]

    def finish_blocks(self, group: Group, core: int, blocks: list[Block]) -> None:
        """A cube's vector cores take the tiles of each of its blocks in turn."""
        for index, vector in enumerate(group.vectors):
            epilogue = Epilogue(self, vector)
            for turn, block in enumerate(blocks):
                sums = self.sums_of(block, core, turn)
                tiles = list(product(*map(cut, sums.shape, self.epilogue_tile)))
                vector.cross_wait(SUMS_READY)
                for rows, columns in tiles[index :: len(group.vectors)]:
                    epilogue.finish([sums[rows, columns]], within(block.rows, rows), within(block.columns, columns))
                if turn + self.workspace_stages < len(blocks):
                    vector.cross_set("MTE2", SLOT_FREE)

    def add_slices(self, vectors: list[Core]) -> None:
        """Once every cube has finished, the vector cores share the output, in tiles low enough to give each one."""
        columns = cut(self.n, self.epilogue_tile[1])
        height = min(self.epilogue_tile[0], -(-self.m * len(columns) // len(vectors)))
        tiles = list(product(cut(self.m, height), columns))
        for index, vector in enumerate(vectors):
            epilogue = Epilogue(self, vector)
            vector.cross_wait(SUMS_READY)
            vector.cross_set("MTE3", ALL_SUMS_READY, chip=True)
            vector.cross_wait(ALL_SUMS_READY, chip=True)
            for tile in tiles[index :: len(vectors)]:
                epilogue.finish([self.workspace[part][tile] for part in range(len(self.k_slices))], *tile)


class Cube:
    """One cube core: global memory to L1, to L0, through the cube, and out to the workspace."""

    def __init__(self, kernel: Matmul, core: Core, index: int) -> None:
        self.kernel, self.core, self.index, self.turn = kernel, core, index, 0
        (m1, n1, k1), (m0, n0, k0) = kernel.l1_tile, kernel.step_tile
        whole_k = max(round_up(size(depths), k1) for depths in kernel.k_slices)
        a_depth, a_stages = (whole_k, 1) if kernel.full_load_a else (k1, kernel.l1_stages)
        self.a1 = core.queue("A1", (m1, a_depth), "int8", a_stages, transposed=kernel.x1.transposed)
        b_width = n1 if kernel.x2.transposed else round_up(n1, STRIP)
        self.b1 = core.queue("B1", (k1, b_width), "int8", kernel.l1_stages, transposed=kernel.x2.transposed)
        self.a2 = core.queue("A2", (m0, k0), "int8", kernel.l0a_stages)
        self.b2 = core.queue("B2", (k0, n0), "int8", kernel.l0b_stages)
        self.co1 = core.queue("CO1", (m1, n1), "int32", kernel.l0c_stages, flags=not kernel.enable_unit_flag)

    def multiply(self, blocks: list[Block]) -> None:
        kernel = self.kernel
        if kernel.full_load_a:
            for (rows, depths), neighbours in groupby(blocks, lambda block: (block.rows, block.depths)):
                self.core.copy(self.a1.alloc((size(rows), size(depths))), kernel.x1[rows, depths])
                self.a1.enque()
                self.whole_a = self.a1.deque()
                self.pipeline(list(neighbours))
                self.a1.free()
        else:
            self.pipeline(blocks)
        if kernel.is_split:
            self.core.cross_set("FIX", SUMS_READY)

    def pipeline(self, blocks: list[Block]) -> None:
        """Loads run ahead of the products by `preload` chunks."""
        ahead = self.kernel.preload
        for run in [blocks] if self.kernel.preload_across_blocks else [[block] for block in blocks]:
            chunks = [(block, *chunk) for block in run for chunk in self.chunks_of(block)]
            for index in range(len(chunks) + ahead):
                if index < len(chunks):
                    self.load_chunk(*chunks[index][:2])
                if index >= ahead:
                    self.multiply_chunk(*chunks[index - ahead])

    def chunks_of(self, block: Block) -> list[tuple[slice, bool, bool]]:
        """Each chunk's depths within the block, and whether it is the first and the last that is taken."""
        chunks = cut(size(block.depths), self.kernel.l1_tile[2])
        start, count = self.index if self.kernel.enable_shuffle_k else 0, len(chunks)
        return [(chunks[(start + turn) % count], turn == 0, turn == count - 1) for turn in range(count)]

    def load_chunk(self, block: Block, chunk: slice) -> None:
        kernel, depths = self.kernel, within(block.depths, chunk)
        self.core.scalar(CHUNK_WORK)
        if not kernel.full_load_a:
            self.core.copy(self.a1.alloc((size(block.rows), size(chunk))), kernel.x1[block.rows, depths])
            self.a1.enque()
        b = kernel.x2[depths, block.columns.start - self.lead(block) : block.columns.stop]
        self.core.copy(self.b1.alloc(b.shape), b)
        self.b1.enque()

    def lead(self, block: Block) -> int:
        """NZ is copied in whole strips, so L1 may get this many columns of x2 that come before the block."""
        return int(block.columns.start % STRIP) if self.kernel.x2_format == "nz" and not self.kernel.transpose_x2 else 0

    def multiply_chunk(self, block: Block, chunk: slice, first: bool, last: bool) -> None:
        kernel, core, a2, b2 = self.kernel, self.core, self.a2, self.b2
        if first:
            self.start_block(block)
        a1 = self.whole_a[:, chunk] if kernel.full_load_a else self.a1.deque()
        b1, lead = self.b1.deque(), self.lead(block)
        steps = cut(size(chunk), kernel.step_tile[2])
        for step in steps:
            accumulate = not (first and step is steps[0])
            unit_flag = 0 if not kernel.enable_unit_flag else 3 if last and step is steps[-1] else 2
            for rows, row_of_sums in self.sums:
                a = self.load_a(a1, rows, step)
                for columns, sums in row_of_sums:
                    core.scalar(STEP_WORK)
                    b = self.load_b(b1, step, slice(lead + columns.start, lead + columns.stop))
                    core.mmad(sums, a, b, accumulate=accumulate, unit_flag=unit_flag)
                    b2.free()
                a2.free()
        if not kernel.full_load_a:
            self.a1.free()
        self.b1.free()
        if last:
            self.store_block(block)

    def load_a(self, a1: Tensor, rows: slice, step: slice) -> Tensor:
        """A load that transposes brings along the rows from the start of its strip, which the result skips."""
        skip = rows.start % STRIP if a1.transposed else 0
        a = a1[rows.start - skip : rows.stop, step]
        self.core.copy(self.a2.alloc(a.shape), a)
        self.a2.enque()
        a = self.a2.deque()
        return a.view((size(rows), size(step)), offset=skip * round_up(size(step), STRIP)) if skip else a

    def load_b(self, b1: Tensor, step: slice, columns: slice) -> Tensor:
        """Here the columns to skip make the first fractal of each 32 of k. Those are loaded last to first, so that each
        load overwrites the unwanted fractal of the one before."""
        skip = 0 if b1.transposed else columns.start % STRIP
        source = b1[step, columns.start - skip : columns.stop]
        b = self.b2.alloc(source.shape)
        if skip:
            for depths in reversed(cut(size(step), STRIP)):
                part = source[depths]
                self.core.copy(b.view(part.shape, offset=depths.start * round_up(size(columns), FRACTAL)), part)
        else:
            self.core.copy(b, source)
        self.b2.enque()
        b = self.b2.deque()
        return b.view((size(step), size(columns)), offset=skip * STRIP) if skip else b

    def cut_columns(self, block: Block) -> Iterator[slice]:
        """Into L0 tiles. One that starts in the middle of a strip also ends with a strip, as load_b needs."""
        first, lead = 0, self.lead(block)
        while first < size(block.columns):
            width = round_up(min(self.kernel.step_tile[1], size(block.columns) - first), FRACTAL)
            if not self.kernel.transpose_x2 and (lead + first) % STRIP and width % STRIP == 0:
                width -= FRACTAL
            yield slice(first, min(first + width, size(block.columns)))
            first += width

    def start_block(self, block: Block) -> None:
        """Each L0 tile has its own sums, which follow one another in L0C."""
        if self.turn > 0:
            self.core.scalar(BLOCK_WORK)
        l0c, offset = self.co1.alloc(), 0
        all_rows = cut(size(block.rows), self.kernel.step_tile[0])
        self.sums: list[tuple[slice, list[tuple[slice, Tensor]]]] = [(rows, []) for rows in all_rows]
        for (rows, row_of_sums), columns in product(self.sums, self.cut_columns(block)):
            row_of_sums.append((columns, l0c.view((size(rows), size(columns)), offset=offset)))
            offset += round_up(size(rows), FRACTAL) * round_up(size(columns), FRACTAL)

    def store_block(self, block: Block) -> None:
        kernel, core = self.kernel, self.core
        if not kernel.is_split and self.turn >= kernel.workspace_stages:
            core.cross_wait(SLOT_FREE)
        self.co1.enque()
        self.co1.deque()
        slot = kernel.sums_of(block, self.index, self.turn)
        for rows, row_of_sums in self.sums:
            for columns, sums in row_of_sums:
                core.fixpipe(slot[rows, columns], sums, unit_flag=kernel.enable_unit_flag)
        self.co1.free()
        if not kernel.is_split:
            core.cross_set("FIX", SUMS_READY)
        self.turn += 1


class Epilogue:
    """One vector core: from sums in the workspace to the output."""

    def __init__(self, kernel: Matmul, core: Core) -> None:
        self.kernel, self.core = kernel, core
        (rows, columns), stages = kernel.epilogue_tile, kernel.ub_stages
        self.sums = core.queue("VECIN", (rows, columns), "int32", stages, name="sums")
        self.scales = core.queue("VECIN", (2, max(rows, columns)), "float32", stages, name="scales")
        self.results = core.queue("VECOUT", (rows, columns), kernel.out_dtype, stages, name="out")
        self.floats = core.buffer("VECCALC", (rows, columns), "float32")
        self.totals = self.floats.view((rows, columns), "int32")
        self.token_blocks = core.buffer("VECCALC", (round_up(rows, 8), 8), "float32")

    def finish(self, parts: list[Tensor], rows: slice, columns: slice) -> None:
        """`parts` has the sums over each slice of k."""
        kernel, core, shape = self.kernel, self.core, parts[0].shape
        floats, totals = self.floats[: shape[0], : shape[1]], self.totals[: shape[0], : shape[1]]
        core.scalar(EPILOGUE_WORK)
        for part in parts:
            core.copy(self.sums.alloc(shape), part)
            self.sums.enque()
            sums = self.sums.deque()
            if len(parts) == 1:
                core.cast(floats, sums)
            elif part is parts[0]:
                core.vcopy(totals, sums)
            else:
                core.add(totals, totals, sums)
            self.sums.free()
            core.barrier("V")
        if len(parts) > 1:
            core.cast(floats, totals)
            core.barrier("V")

        scales = self.scales.alloc()
        by_column, by_row = scales[0, : shape[1]], scales[1, : shape[0]]
        core.copy(by_column, kernel.x2_scale[columns])
        core.copy(by_row, kernel.x1_scale[rows])
        self.scales.enque()
        self.scales.deque()
        core.mul(floats, floats, by_column)
        tokens = core.brcb(self.token_blocks, by_row)
        self.scales.free()
        core.barrier("V")
        core.mul(floats, floats, tokens)
        core.barrier("V")
        core.cast(self.results.alloc(shape), floats)
        self.results.enque()
        core.copy(kernel.out[rows, columns], self.results.deque())
        self.results.free()


def cut(length: int, piece: int) -> list[slice]:
    """The last piece takes what is left."""
    return [slice(first, min(first + piece, length)) for first in range(0, length, piece)]


def round_up(length: int, step: int) -> int:
    return length + -length % step


def size(span: slice) -> int:
    return int(span.stop - span.start)


def within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
