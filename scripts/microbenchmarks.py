"""The kernels of traces/microbenchmarks.csv as program text. A row names one of KERNELS, and gives its arguments.

They follow the published descriptions in what they move and when. Their values mean nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Lines = Iterator[str]

KIB = 1024
FRACTAL_BYTES = 512
SIDE = 8192  # of the float16 matrices in the manual's vector kernels
ROW_BYTES = 2 * SIDE


def ceil_div(value: int, unit: int) -> int:
    return -(-value // unit)


def padded(rows: int) -> int:
    return 16 * ceil_div(rows, 16)


class Span(NamedTuple):
    first: int
    size: int

    def pieces(self, size: int) -> list["Span"]:
        end = self.first + self.size
        return [Span(first, min(size, end - first)) for first in range(self.first, end, size)]

    def share(self, part: int, parts: int) -> "Span":
        """The first parts get one more."""
        each, left = divmod(self.size, parts)
        return Span(self.first + part * each + min(part, left), each + (part < left))


def launch(kind: str, cores: Sequence[Lines], **tensors: str) -> Lines:
    yield from (f"tensor {name}: {declaration}" for name, declaration in tensors.items())
    yield f"launch Benchmark ({len(cores)} x {kind})"
    for index, code in enumerate(cores):
        yield f"core{index}.{'cubecore0' if kind == 'cube' else 'veccore0'}:"
        yield from code


@dataclass(frozen=True)
class Stages:
    """The flags with which a reader hands `count` buffers back to their writer, over so many `uses`."""

    writer: str
    reader: str
    uses: int
    count: int = 2
    first_flag: int = 0

    def flag(self, use: int) -> int:
        return self.first_flag + use % self.count

    def acquire(self, use: int) -> Lines:
        if use >= self.count:
            yield f"WAIT {self.reader}>{self.writer} {self.flag(use)}"

    def release(self, use: int) -> Lines:
        if use + self.count < self.uses:
            yield f"SET {self.reader}>{self.writer} {self.flag(use)}"


# ---- Loads and stores alone


def tiled_read(to: str, rows: int, pitch: int, tile_rows: int, tile_bytes: int, order: str = "once") -> Lines:
    """All cores read tiles of a matrix into one buffer, without flags. Each has a band of its rows."""
    cores = 48 if to == "UB" else 24
    bands, columns = Span(0, rows).pieces(rows // cores), Span(0, pitch)
    bypass = ", bypass L2" if order in ("same", "staggered") else ""

    def sweeps(core: int) -> list[tuple[Span, Span]]:
        if order == "quarters_four_times":
            return [(bands[core], quarter) for quarter in columns.pieces(pitch // 4) for _ in range(4)]
        own = [bands[core]]
        visited = {"once": own, "four_times": 4 * own, "same": bands, "staggered": bands[core:] + bands[:core]}[order]
        return [(band, columns) for band in visited]

    def load(source: str, size: int) -> str:
        if to == "L1":
            return f"ND2NZ L1:0 <- {source}, {tile_rows} rows x {size} B, pitch {pitch}, height {tile_rows}"
        shape = f"{size} B" if tile_rows == 1 else f"{tile_rows} x {size} B, pitch {tile_bytes} <- {pitch}"
        return f"COPY UB:0 <- {source}, {shape}"

    def code(core: int) -> Lines:
        for band, part in sweeps(core):
            tiles = part.pieces(tile_bytes)
            for top, _ in band.pieces(tile_rows):
                for left, size in tiles:
                    yield f"{load(f'x+{top * pitch + left}', size)}{bypass} (assumed after MTE2)"

    kind = "vector" if to == "UB" else "cube"
    return launch(kind, [code(core) for core in range(cores)], x=f"weight, int8 ({rows}, {pitch})")


def round_trips(to: str, size: int) -> Lines:
    """One core repeats a transfer that hits L2, and waits for each."""
    is_store = to == "GM"
    copy, pipe = ("x+0 <- UB:0", "MTE3") if is_store else (f"{to}:0 <- x+0", "MTE2")
    code = iter(1024 * [f"COPY {copy}, {size} B", f"BAR {pipe}"])
    role = "workspace" if is_store else "activation"
    return launch("cube" if to == "L1" else "vector", [code], x=f"{role}, int8 ({size})")


def stream_to_l1(cores: int, pieces: int) -> Lines:
    """Each core goes round its own pieces of 256 KiB, for 1280 loads."""
    size = 256 * KIB

    def code(core: int) -> Lines:
        for turn in range(1280):
            yield f"COPY L1:0 <- x+{(core * pieces + turn % pieces) * size}, {size} B (assumed after MTE2)"

    return launch("cube", [code(core) for core in range(cores)], x=f"weight, int8 ({cores * pieces}, {size})")


def stream_through_ub() -> Lines:
    """One core loads and stores side by side, and nothing orders its two pipes."""
    pieces, size = 5120, 64 * KIB

    def code() -> Lines:
        for first in range(0, pieces * size, size):
            yield from (f"COPY UB:0 <- x+{first}, {size} B", "BAR MTE2")
            yield from (f"COPY z+{first} <- UB:{size}, {size} B", "BAR MTE3")

    return launch("vector", [code()], x=f"weight, int8 ({pieces}, {size})", z=f"workspace, int8 ({pieces}, {size})")


# ---- Vector kernels


class Step(NamedTuple):
    loads: Sequence[str]
    work: str
    store: str


def pipelined(steps: Sequence[Step], stages: int) -> Lines:
    inputs, results = Stages("MTE2", "V", len(steps), stages), Stages("V", "MTE3", len(steps), stages)
    for use, step in enumerate(steps):
        yield from (*inputs.acquire(use), *step.loads, f"SYNC MTE2>V {inputs.flag(use)}")
        yield from (*results.acquire(use), step.work, *inputs.release(use))
        yield from (f"SYNC V>MTE3 {results.flag(use)}", step.store, *results.release(use))


def add(cores: int, piece: int, stages: int, bypass: int = 0) -> Lines:
    """z = x + y. Each stage has three buffers of 32 KiB."""

    def step(use: int, part: Span) -> Step:
        x, y, z = (32 * KIB * (3 * (use % stages) + buffer) for buffer in range(3))
        source = f"{part.first}, {part.size} B{', bypass L2' if bypass else ''}"
        return Step(
            [f"COPY UB:{x} <- x+{source}", f"COPY UB:{y} <- y+{source}"],
            f"ADD UB:{z} <- UB:{x}, UB:{y}, 1 x {part.size // 2} lanes, float16",
            f"COPY z+{part.first} <- UB:{z}, {part.size} B",
        )

    def code(rows: Span) -> Lines:
        parts = Span(rows.first * ROW_BYTES, rows.size * ROW_BYTES).pieces(piece)
        return pipelined([step(use, part) for use, part in enumerate(parts)], stages)

    matrix = f"float16 ({SIDE}, {SIDE})"
    codes = [code(Span(0, SIDE).share(core, cores)) for core in range(cores)]
    return launch("vector", codes, x=f"weight, {matrix}", y=f"weight, {matrix}", z=f"output, {matrix}")


def to_nz(strip_blocks: int) -> Lines:
    """Tiles of 144 x 128 become eight strips each, which lie `strip_blocks` apart in UB. The cores form 6 x 8."""
    tile_rows, strip = 144, 32 * strip_blocks
    tile_bytes, all_rows = 256 * tile_rows, Span(0, SIDE).pieces(tile_rows)

    def step(use: int, rows: Span, left: int) -> Step:
        plain, blocked = use % 2 * tile_bytes, 2 * tile_bytes + use % 2 * 8 * strip
        source, target = rows.first * ROW_BYTES + 2 * left, 32 * rows.first + 2 * left * SIDE
        pitches = f"pitch 32 <- 256, block pitch {strip} <- 32"
        return Step(
            [f"COPY UB:{plain} <- x+{source}, {rows.size} x 256 B, pitch 256 <- {ROW_BYTES}"],
            f"VCOPY UB:{blocked} <- UB:{plain}, {rows.size} x 128 lanes, float16, {pitches}",
            f"COPY z+{target} <- UB:{blocked}, 8 x {32 * rows.size} B, pitch {32 * SIDE} <- {strip}",
        )

    def code(down: int, across: int) -> Lines:
        first, count = Span(0, len(all_rows)).share(down, 6)
        columns = Span(0, SIDE).share(across, 8).pieces(128)
        tiles = [(rows, left) for rows in all_rows[first : first + count] for left, _ in columns]
        return pipelined([step(use, *tile) for use, tile in enumerate(tiles)], 2)

    matrix = f"float16 ({SIDE}, {SIDE})"
    codes = [code(down, across) for down in range(6) for across in range(8)]
    return launch("vector", codes, x=f"weight, {matrix}", z=f"output, {matrix}")


def add_in_ub(a: int, b: int, result: int, broadcast_pitch: int = 0) -> Lines:
    """1000 ADDs at these addresses. With `broadcast_pitch`, each repeat reads one block of a."""
    pitches = f", pitch 256 <- {broadcast_pitch}, 256, block pitch 32 <- 0, 32" if broadcast_pitch else ""
    code = iter(1000 * [f"ADD UB:{result} <- UB:{a}, UB:{b}, 64 x 64 lanes{pitches}", "BAR V"])
    return launch("vector", [code], x="weight, float32 (4096)")


# ---- Float matmuls, as int8 ones with the same transfers and cube cycles


class Block(NamedTuple):
    rows: Span
    columns: Span


@dataclass(frozen=True)
class Matmul:
    m: int
    k: int
    n: int
    b_layout: str  # nk, kn or nz
    step: int  # of k, in L0
    chunk_steps: tuple[int, int]  # of a and of b, in each of two stages of L1
    element: int
    out_element: int
    stagger: int
    scalar_work: int

    def launch(self, blocks_by_core: Sequence[Sequence[Block]]) -> Lines:
        return launch(
            "cube",
            [self.code(core, blocks) for core, blocks in enumerate(blocks_by_core) if blocks],
            a=f"weight, int8 ({self.m * self.k * self.element})",
            b=f"weight, int8 ({self.k * self.n * self.element})",
            c=f"workspace, int8 ({self.m * self.n * self.out_element})",
        )

    def load(self, operand: int, place: int, side: Span, depth: Span) -> str:
        size = self.element
        if operand == 0 or self.b_layout == "nk":
            shape = f"{side.size} rows x {depth.size * size} B, pitch {self.k * size}, height {padded(side.size)}"
            return f"ND2NZ L1:{place} <- {'ab'[operand]}+{(side.first * self.k + depth.first) * size}, {shape}"
        if self.b_layout == "kn":
            shape = f"{depth.size} rows x {side.size * size} B, pitch {self.n * size}, height {depth.size}"
            return f"ND2NZ L1:{place} <- b+{(depth.first * self.n + side.first) * size}, {shape}"
        shape = f"{side.size * size // 32} x {32 * depth.size} B, pitch {32 * depth.size} <- {32 * self.k}"
        return f"COPY L1:{place} <- b+{side.first * size * self.k + 32 * depth.first}, {shape}"

    def code(self, core: int, blocks: Sequence[Block]) -> Lines:
        step_bytes, longest = self.step * self.element, max(self.chunk_steps)
        chunks = ceil_div(self.k, self.step * longest)
        per_block, first_step = chunks * longest, longest * (core % chunks) if self.stagger else 0
        steps = per_block * len(blocks)
        halves = Stages("MTE1", "M", steps)
        stages = [Stages("MTE2", "MTE1", steps // self.chunk_steps[each], first_flag=2 * each) for each in (0, 1)]
        room = [
            padded(max(block[each].size for block in blocks)) * step_bytes * self.chunk_steps[each] for each in (0, 1)
        ]

        def place(operand: int, chunk: int) -> int:
            return 2 * room[0] * operand + chunk % 2 * room[operand]

        def fetch(operand: int, chunk: int) -> Lines:
            if chunk >= stages[operand].uses:
                return
            block, step = divmod(chunk * self.chunk_steps[operand], per_block)
            first = (first_step + step) % per_block * self.step
            depth = Span(first, min(self.step * self.chunk_steps[operand], self.k - first))
            yield from stages[operand].acquire(chunk)
            yield self.load(operand, place(operand, chunk), blocks[block][operand], depth)
            yield f"SET MTE2>MTE1 {stages[operand].flag(chunk)}"

        def to_l0(operand: int, use: int, side: Span) -> Lines:
            chunk, within = divmod(use, self.chunk_steps[operand])
            size = padded(side.size) * step_bytes
            if within == 0:
                yield f"WAIT MTE2>MTE1 {stages[operand].flag(chunk)}"
            target, source = f"L0{'AB'[operand]}:{use % 2 * 32 * KIB}", place(operand, chunk) + within * size
            yield f"LOAD2D {target} <- L1:{source}, repeat {size // FRACTAL_BYTES}, stride 1, gap 0"
            if within + 1 == self.chunk_steps[operand]:
                yield from stages[operand].release(chunk)

        yield "SCALAR 725 instructions, start-up"
        yield from (*fetch(0, 0), *fetch(1, 0), *fetch(0, 1), *fetch(1, 1))
        for use in range(steps):
            (rows, columns), step, half = blocks[use // per_block], use % per_block, use % 2 * 32 * KIB
            height, width, is_last = padded(rows.size), padded(columns.size), step + 1 == per_block
            if self.scalar_work:
                yield f"SCALAR {self.scalar_work} instructions"
            yield from (*halves.acquire(use), *to_l0(0, use, rows), *to_l0(1, use, columns))
            yield f"SYNC MTE1>M {halves.flag(use)}"
            mode = f"init {'keep' if step else 'zero'}, unit flag {2 + is_last}"
            yield f"MMAD L0C:0 <- L0A:{half}, L0B:{half}, m{height} n{width} k{step_bytes}, {mode}"
            if height * width < 10 * 16 * 16:
                yield "BAR M"
            yield from halves.release(use)
            for operand in (1, 0):
                done, within = divmod(use + 1, self.chunk_steps[operand])
                if within == 0:
                    yield from fetch(operand, done + 1)
            if is_last:
                yield self.write_out(rows, columns)

    def write_out(self, rows: Span, columns: Span) -> str:
        size = self.out_element
        shape = f"{rows.size} x {columns.size}, pitch {self.n * size} B, {'raw' if size == 4 else 'float16 by scalar'}"
        return f"FIXPIPE c+{(rows.first * self.n + columns.first) * size} <- L0C:0, {shape}, unit flag 3"


def manual_matmul(
    m: int, k: int, n: int, b_layout: str, panel_m: int, panel_n: int, out_element: int, stagger: int, scalar_work: int
) -> Lines:
    """Each core has a panel, in blocks of 128 x 256. Among panels and among blocks, m changes fastest."""

    def cut(block: Block, height: int, width: int) -> list[Block]:
        return [Block(rows, columns) for columns in block.columns.pieces(width) for rows in block.rows.pieces(height)]

    panels = cut(Block(Span(0, m), Span(0, n)), panel_m, panel_n)
    matmul = Matmul(m, k, n, b_layout, 64, (8, 4), 2, out_element, stagger, scalar_work)
    return matmul.launch([cut(panel, 128, 256) for panel in panels])


def catlass_matmul(
    m: int, k: int, n: int, b_layout: str, tile: str, cores: int, bands_of: str, element: int, stagger: int
) -> Lines:
    """The blocks are walked back and forth in bands three wide, and dealt to the cores in turn."""
    tile_m, tile_n, tile_k = map(int, tile.split("x"))
    rows, columns = Span(0, m).pieces(tile_m), Span(0, n).pieces(tile_n)
    banded, along = (rows, columns) if bands_of == "m" else (columns, rows)
    blocks = [
        Block(inner, outer) if bands_of == "m" else Block(outer, inner)
        for band in range(ceil_div(len(banded), 3))
        for outer in (along[::-1] if band % 2 else along)
        for inner in banded[3 * band : 3 * band + 3]
    ]
    matmul = Matmul(m, k, n, b_layout, tile_k // 4, (4, 4), element, element, stagger, 100)
    return matmul.launch([blocks[core::cores] for core in range(cores)])


KERNELS: dict[str, Callable[..., Lines]] = {
    "tiled_read": tiled_read,
    "round_trips": round_trips,
    "stream_to_l1": stream_to_l1,
    "stream_through_ub": stream_through_ub,
    "add": add,
    "to_nz": to_nz,
    "add_in_ub": add_in_ub,
    "manual_matmul": manual_matmul,
    "catlass_matmul": catlass_matmul,
}


def program_text(soc: str, kernel: str, arguments: str) -> str:
    """`arguments` is "name=value name=value"."""
    pairs = (each.split("=") for each in arguments.split())
    lines = KERNELS[kernel](**{name: int(value) if value.isdigit() else value for name, value in pairs})
    return "\n".join(["cubesim program 1", f"soc {soc}", *lines, ""])
