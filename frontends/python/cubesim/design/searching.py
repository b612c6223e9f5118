"""Ranks a space of a kernel's parameters for one shape, beside the vendor's kernel."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cubesim._core import ProgramOptions
from cubesim.design.errors import ProgramError
from cubesim.design.matmul_kernel import Matmul
from cubesim.design.program import Program
from cubesim.errors import AclnnError, InputError
from cubesim.results import Simulation
from cubesim.studies import simulate

MAX_POINTS = 100_000

# These say what is computed and where, so they are the same for every point and for the vendor's kernel.
PROBLEM_OPTIONS = ("soc", "set", "transpose_x1", "transpose_x2", "x2_format", "out_dtype")
TIMING_OPTIONS = tuple(name for name in ProgramOptions.__annotations__ if not name.startswith("trace_"))

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Ranked:
    parameters: Parameters
    simulation: Simulation

    @property
    def duration_us(self) -> float:
        return self.simulation.duration_us


@dataclass(frozen=True)
class Skipped:
    parameters: Parameters
    reason: str


@dataclass(frozen=True, repr=False)
class Search:
    ranked: list[Ranked]  # the fastest first
    skipped: list[Skipped]
    vendor: Simulation | None  # None if the vendor's API refuses the call

    @property
    def best(self) -> Ranked:
        if not self.ranked:
            raise InputError(f"no point is legal; the first fails with: {self.skipped[0].reason}")
        return self.ranked[0]

    def table(self, rows: int = 10) -> str:
        """The fastest points and the vendor's kernel, with the parameters in which points differ."""
        points = [each.parameters for each in self.ranked] + [each.parameters for each in self.skipped]
        names = {name for point in points for name in point}
        varied = {name for name in names if len({repr(point.get(name)) for point in points}) > 1}

        def label(point: Parameters) -> str:
            return ", ".join(f"{name}={value!r}" for name, value in point.items() if name in varied) or "your kernel"

        runs = [(each.simulation, label(each.parameters)) for each in self.ranked[:rows]]
        if self.vendor:
            runs.append((self.vendor, f"the vendor's {self.vendor.tiling.kernel}"))
        runs.sort(key=lambda run: run[0].duration_us)
        lines = [f"{run.duration_us:9.1f} us  {run.bound:<9} {text}" for run, text in runs]
        lines.append(f"{len(self.ranked)} points ranked, {len(self.skipped)} skipped")
        if self.skipped:
            lines[-1] += f", such as {label(self.skipped[0].parameters)}: {self.skipped[0].reason}"
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.table()


def try_point(build: Callable[..., Program], timing: Parameters, point: Parameters) -> Ranked | Skipped:
    """A plain function, so that an executor can pickle it."""
    try:
        return Ranked(point, build(**point).simulate(**timing))
    except InputError as error:
        return Skipped(point, error.reason if isinstance(error, ProgramError) else str(error))


def usual_space(m: int) -> Parameters:
    """Tiles that are no higher than the shape needs, with and without split k."""
    heights = sorted({min(height, m + -m % 16) for height in (64, 128, 256)})
    return {
        "l1_tile": list(product(heights, (64, 128, 256), (256, 512, 1024))),
        "split_k": [1, "auto"],
        "launch_idle_cores": False,
    }


def combinations(axes: Parameters, points: Iterable[Mapping[str, Any]]) -> list[Parameters]:
    choices = [list(each) if isinstance(each, list | range | np.ndarray) else [each] for each in axes.values()]
    rows = list(points)
    count = len(rows) * math.prod(map(len, choices))
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"a search takes 1 to {MAX_POINTS} points, not {count}")
    return [{**dict(zip(axes, values, strict=True)), **row} for row in rows for values in product(*choices)]


def search(
    m: int,
    k: int,
    n: int,
    points: Iterable[Mapping[str, Any]] | None = None,
    *,
    kernel: Callable[..., Program] = Matmul,
    executor: Executor | None = None,
    **axes: Any,
) -> Search:
    """Checks and times `kernel(m, k, n, **point)` for every combination of `axes`, and each of `points` on top.

    A list or a range gives choices; anything else, such as a tuple, is one value. Any executor may do the work, such
    as a Dask client's.
    """
    problem = {name: axes.pop(name) for name in PROBLEM_OPTIONS if name in axes}
    timing = {name: axes.pop(name) for name in TIMING_OPTIONS if name in axes}
    if points is None and kernel is Matmul and not any(isinstance(each, list | range) for each in axes.values()):
        axes = usual_space(m) | axes
    space = combinations(axes, [{}] if points is None else points)
    varied = [name for name, value in (problem | timing).items() if isinstance(value, list)]
    if varied := varied + [name for name in PROBLEM_OPTIONS + TIMING_OPTIONS if any(name in each for each in space)]:
        raise InputError(f"{varied[0]} belongs to the problem, so a search takes one value of it, as a keyword")

    call: Parameters = {"per_token": True, "out_dtype": "bfloat16", "x2_format": "nd"} | problem | timing
    try:
        vendor = simulate(m, k, n, **call)
    except AclnnError:
        vendor = None
    attempt = partial(try_point, partial(kernel, m, k, n, **problem), timing)
    tried = list(map(attempt, space) if executor is None else executor.map(attempt, space))
    ranked = sorted((each for each in tried if isinstance(each, Ranked)), key=lambda each: each.duration_us)
    return Search(ranked, [each for each in tried if isinstance(each, Skipped)], vendor)
