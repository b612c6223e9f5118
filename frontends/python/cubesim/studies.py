"""The commands as functions. `options` are the command line's, with underscores: `out_dtype="bfloat16"`."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor

from cubesim import _core
from cubesim._core import CallOptions, RunOptions, TuneOptions
from cubesim.errors import InputError
from cubesim.keywords import Path, Unpack, with_keywords
from cubesim.options import Document, Fields, document_of, given_fields, path_text
from cubesim.results import Candidate, Padding, Remedy, Simulation, Sweep, SweepRow, Tiling, Tuning, TuningRange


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


def tuning_of(found: Document) -> Tuning:
    return Tuning.of(
        found,
        **{name: found[name] and Candidate.of(found[name]) for name in ("vendor", "best", "bank")},
        padding=found["padding"] and Padding.of(found["padding"]),
        candidates=[Candidate.of(each) for each in found["candidates"]],
        remedies=[Remedy.of(each) for each in found["remedies"]],
    )


@with_keywords
def tune(m: int | None = None, k: int | None = None, n: int | None = None, **options: Unpack[TuneOptions]) -> Tuning:
    """Ranks tilings and other remedies. `simulate(..., tile=result.best.tile)` replays the best tiling."""
    if isinstance(m, Iterable) and getattr(m, "ndim", 1) > 0 and not str(m).isdigit():
        raise InputError("tune takes one m, and tune_range several")
    return tuning_of(document_of(_core.tune(given_fields({"m": m, "k": k, "n": n, **options}))))


@with_keywords
def tune_range(
    m: Iterable[int] | str, k: int | None = None, n: int | None = None, **options: Unpack[TuneOptions]
) -> TuningRange:
    """`tune` for each m, with one bank entry for all the sizes that a bank looks up alike."""
    found = document_of(_core.tune(given_fields({"m": m, "k": k, "n": n, **options})))
    tunings = {each["problem"]["m"]: tuning_of(each) for each in found.get("tunings", [found])}
    entries = [found["bank"]["entry"]] if found.get("bank") else found.get("bank_entries", [])
    return TuningRange.of(found, tunings=tunings, bank_entries=entries)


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
