"""Several runs side by side: on one time axis, and with the causes that account for their differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from cubesim_reports.figures import Document, Picture, Report, Table, interval_cell, new_axes, subject_of
from cubesim_reports.timeline import ROW_INCHES, axis_end_us, draw_pipes

MAX_DRAWN = 8
LONGEST_LABEL = 32
MAX_CAUSES_NAMED = 3
CONVERSIONS = "layout conversions"
# A smaller difference prints as 0.0.
NOTICEABLE_US = 0.05


@dataclass(frozen=True)
class NamedRun:
    name: str
    document: Document

    def label(self) -> str:
        """The end of the name, which is all that a picture has room for."""
        return self.name if len(self.name) <= LONGEST_LABEL else "…" + self.name[-LONGEST_LABEL:]

    def causes(self) -> dict[str, float]:
        """Microseconds by what they were spent on. They add up to the whole call, with its conversions."""
        spent = {each["meaning"]: each["us"] for each in self.document["time_by_cause"]}
        return spent | {CONVERSIONS: sum(each["duration_us"] for each in self.document["conversions"])}

    def total_us(self) -> float:
        return sum(self.causes().values())


def causes_of(runs: Sequence[NamedRun]) -> list[str]:
    return list(dict.fromkeys(cause for run in runs for cause, us in run.causes().items() if us > 0))


def difference(base: NamedRun, other: NamedRun) -> str:
    """How much `other` differs, the causes that account for it, and the largest that works against it."""
    total = other.total_us() - base.total_us()
    if abs(total) < NOTICEABLE_US:
        return f"{other.name} takes as long as {base.name}, {base.total_us():.1f} µs."
    changes = {cause: other.causes().get(cause, 0) - base.causes().get(cause, 0) for cause in causes_of([base, other])}
    ranked = sorted(changes, key=lambda cause: -changes[cause] / total)
    large = [cause for cause in ranked if abs(changes[cause]) >= max(NOTICEABLE_US, abs(total) / 10)]
    behind = [cause for cause in large if changes[cause] / total > 0][:MAX_CAUSES_NAMED] or ranked[:1]
    against = [cause for cause in large if changes[cause] / total < 0][-1:]

    def listed(causes: list[str]) -> str:
        *others, last = (f"{cause} ({changes[cause]:+.1f} µs)" for cause in causes)
        return f"{', '.join(others)} and {last}" if others else last

    more, less = ("more", "less") if total > 0 else ("less", "more")
    return (
        f"{other.name} takes {other.total_us():.1f} µs, {abs(total):.1f} µs ({abs(total) / base.total_us():.0%}) "
        f"{more} than {base.name}. The difference comes from {listed(behind)}"
        + (f", though {less} of its critical path goes to {listed(against)}." if against else ".")
    )


def stacked_causes(runs: Sequence[NamedRun]) -> Picture:
    figure, axes = new_axes("Time by cause", "time on the critical path (µs)", "", height=2.2 + 0.45 * len(runs))
    ends = np.zeros(len(runs))
    for index, cause in enumerate(causes_of(runs)):
        widths = [run.causes().get(cause, 0) for run in runs]
        bars = axes.barh(range(len(runs)), widths, left=ends, label=cause, color=colormaps["Paired"](index))
        ends += widths
    axes.bar_label(bars, [f"{end:.1f} µs" for end in ends], padding=4)
    axes.set_yticks(range(len(runs)), [run.label() for run in runs])
    axes.set_xlim(0, 1.12 * max(ends))
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3)
    finding = (
        "Each bar is a run's critical path, so the differences in its parts add up to the difference in time. "
        "A part can shrink just because its work is now hidden behind other work."
    )
    return Picture("causes", "Time by cause", finding, figure)


def stacked_timelines(runs: Sequence[NamedRun]) -> Picture:
    rows = [len(run.document["activity"]["tracks"]) for run in runs]
    figure = Figure(figsize=(9, 0.6 + 0.4 * len(runs) + 0.7 * ROW_INCHES * sum(rows)), layout="constrained")
    panels = figure.subplots(len(runs), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
    for axes, run in zip(panels, runs, strict=True):
        draw_pipes(axes, run.document)
        axes.set_title(f"{run.label()}: {run.document['duration_us']:.1f} µs", loc="left", fontweight="bold")
    panels[-1].set(xlabel="time (µs)", xlim=(0, max(axis_end_us(run.document) for run in runs)))
    finding = "The pipes of the cores that finish last in each run, on one time axis. Conversions are not drawn."
    return Picture("timeline", "Pipe timelines", finding, figure)


def cause_table(runs: Sequence[NamedRun]) -> Table:
    def row(title: str, times: list[float]) -> list[object]:
        return [title, f"{times[0]:.1f}", *(f"{us:.1f} ({us - times[0]:+.1f})" for us in times[1:])]

    rows = [row(cause, [run.causes().get(cause, 0) for run in runs]) for cause in causes_of(runs)]
    rows.append(row("total", [run.total_us() for run in runs]))
    return Table(f"Microseconds by cause, and the change from {runs[0].name}", ["", *(run.name for run in runs)], rows)


def runs_table(runs: Sequence[NamedRun]) -> Table:
    rows: list[list[object]] = [
        [run.name, f"{run.document['duration_us']:.1f}", interval_cell(run.document), subject_of(run.document)]
        for run in runs
    ]
    return Table("Runs", ["Result", "Task µs", "On a device, 9 times in 10", "Call"], rows)


def comparison_report(runs: Sequence[NamedRun]) -> Report:
    """The first run is the baseline. The finding is about the fastest of the others."""
    base, *others = runs
    fastest, *slower = sorted(others, key=NamedRun.total_us)
    drawn = runs[:MAX_DRAWN]
    notes = [f"also, {difference(base, run)}" for run in slower]
    notes += [f"for {run.name}, {caveat}" for run in runs for caveat in run.document["caveats"]]
    if len(runs) > len(drawn):
        notes.append(f"the first {len(drawn)} runs are drawn")
    return Report(
        f"Comparison of {len(runs)} runs",
        difference(base, fastest),
        [stacked_causes(drawn), stacked_timelines(drawn)],
        [cause_table(drawn), runs_table(runs)],
        notes,
    )
