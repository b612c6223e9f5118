"""The commands as functions. `options` are the command line's, with underscores: `out_dtype="bfloat16"`."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor

from cubesim import _core
from cubesim._core import CallOptions, RunOptions, TuneOptions
from cubesim.keywords import Path, Unpack, with_keywords
from cubesim.options import Document, Fields, document_of, given_fields, path_text
from cubesim.results import Candidate, Padding, Simulation, Sweep, SweepRow, Tiling, Tuning


@with_keywords
def simulate(
    m: int | None = None,
    k: int | None = None,
    n: int | None = None,
    *,
    trace: Path | None = None,
    **options: Unpack[RunOptions],
) -> Simulation:
    """How long the device takes, and why."""
    return simulation_of(
        document_of(_core.simulate(given_fields({"m": m, "k": k, "n": n, **options}), path_text(trace)))
    )


def simulation_of(run: Document) -> Simulation:
    causes = {each["cause"]: each["us"] for each in run["time_by_cause"]}
    return Simulation.of(run, tiling=Tiling.of(run["tiling"]), time_by_cause=causes, assumed=run.get("assumed", []))


@with_keywords
def tiling(m: int | None = None, k: int | None = None, n: int | None = None, **options: Unpack[CallOptions]) -> Tiling:
    """The vendor's kernel and tiling, and the rule that decided."""
    return Tiling.of(document_of(_core.tiling(given_fields({"m": m, "k": k, "n": n, **options}))))


@with_keywords
def tune(m: int, k: int, n: int, **options: Unpack[TuneOptions]) -> Tuning:
    """Ranks legal tilings against the vendor's. `simulate(..., tile=result.best.tile)` replays the winner."""
    found = document_of(_core.tune(given_fields({"m": m, "k": k, "n": n, **options})))
    return Tuning.of(
        found,
        **{name: found[name] and Candidate.of(found[name]) for name in ("vendor", "best", "bank")},
        padding=found["padding"] and Padding.of(found["padding"]),
        candidates=[Candidate.of(each) for each in found["candidates"]],
    )


def sweep_row(point: Fields) -> str:
    """A plain function, so that an executor can pickle it."""
    return _core.sweep_row(point)


def sweep(
    problems: Path | Iterable[Mapping[str, object]] | None = None,
    *,
    executor: Executor | None = None,
    threads: int | None = None,
    **axes: object,
) -> Sweep:
    """Times every combination of `axes`, whose values may be lists, ranges or text such as "1:4096:x2".

    `problems`, a CSV file or dictionaries of options, gives rows to run on top of each combination. Any executor may do
    the work, such as a Dask client's; without one, worker processes do.
    """
    points = _core.expand_sweep(given_fields(axes))
    if isinstance(problems, str | os.PathLike):
        points = _core.read_sweep_points(problems, points)
    elif problems is not None:
        points = [point + row for row in map(given_fields, problems) for point in points]
    if executor is None:
        found = document_of(_core.sweep(points, given_fields({"threads": threads})))
    else:
        found = document_of(_core.join_sweep(list(executor.map(sweep_row, points))))
    return Sweep.of(found, rows=[SweepRow.of(row) for row in found["rows"]])
