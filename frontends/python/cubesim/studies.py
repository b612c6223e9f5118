"""The commands as functions. `options` are the command line's, with underscores: `out_dtype="bfloat16"`."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

from cubesim import _core
from cubesim.options import Fields, document_of, fields_of, path_text, text_of
from cubesim.results import Candidate, Padding, Simulation, Sweep, SweepRow, Tiling, Tuning, Verification
from cubesim.tensors import as_dump, raw_tensors

Path = str | os.PathLike[str]


def simulate(m: int, k: int, n: int, *, trace: Path | None = None, **options: object) -> Simulation:
    """How long the device takes, and why."""
    run = document_of(_core.simulate(fields_of({"m": m, "k": k, "n": n, **options}), path_text(trace)))
    causes = {each["cause"]: each["us"] for each in run["time_by_cause"]}
    return Simulation.of(run, tiling=Tiling.of(run["tiling"]), time_by_cause=causes)


def tiling(m: int, k: int, n: int, **options: object) -> Tiling:
    """The vendor's kernel and tiling, and the rule that decided."""
    return Tiling.of(document_of(_core.tiling(fields_of({"m": m, "k": k, "n": n, **options}))))


def tune(m: int, k: int, n: int, *, effort: float = 1, emit_bank: Path | None = None, **options: object) -> Tuning:
    """Ranks legal tilings against the vendor's. `simulate(..., tile=result.best.tile)` replays the winner."""
    found = document_of(_core.tune(fields_of({"m": m, "k": k, "n": n, **options}), effort, path_text(emit_bank)))
    return Tuning.of(
        found,
        **{name: found[name] and Candidate.of(found[name]) for name in ("vendor", "best", "bank")},
        padding=found["padding"] and Padding.of(found["padding"]),
        candidates=[Candidate.of(each) for each in found["candidates"]],
    )


def verify(
    x1: Any,
    x2: Any,
    x2_scale: Any,
    expected: Any,
    *,
    x1_scale: Any = None,
    x2_offset: Any = None,
    bias: Any = None,
    ulp: int | None = None,
    **options: object,
) -> Verification:
    """Compares a device's output with ours, bit for bit unless `ulp` is given. Its type is the output's."""
    inputs = {"x1": x1, "x2": x2, "x2_scale": x2_scale, "x1_scale": x1_scale, "x2_offset": x2_offset, "bias": bias}
    tensors = raw_tensors({**inputs, "expected": as_dump(expected, options.get("out_dtype"))})
    found = document_of(_core.verify(fields_of({"out_dtype": tensors["expected"][2], **options}), tensors, ulp))
    cause = found["cause"] or {}
    histogram = {each["ulp"]: each["count"] for each in found["ulp_histogram"]}
    return Verification.of(found, cause=cause.get("name"), explanation=cause.get("text"), ulp_histogram=histogram)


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
    points = _core.expand_sweep(fields_of(axes))
    if isinstance(problems, str | os.PathLike):
        points = _core.read_sweep_points(problems, points)
    elif problems is not None:
        rows = [[(name, text_of(name, value)) for name, value in row.items() if value is not None] for row in problems]
        points = [point + row for row in rows for point in points]
    if executor is None:
        found = document_of(_core.sweep(points, fields_of({"threads": threads})))
    else:
        found = document_of(_core.join_sweep(list(executor.map(sweep_row, points))))
    return Sweep.of(found, rows=[SweepRow.of(row) for row in found["rows"]])
