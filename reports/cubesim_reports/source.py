"""The report of a trace: a kernel's source, with the time and the stalls of each line."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from cubesim_reports.figures import BLUE, ORANGE, Document, Picture, Report, Table, new_axes

LINES_DRAWN = 14
CONTEXT_LINES = 3
LONGEST_WHOLE_FILE = 600

Place = tuple[str, int]
SourceReader = Callable[[str], Sequence[str]]  # a file's lines, or none if they are not to be had


@dataclass
class LineCost:
    """By pipe. Times are in µs."""

    busy: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    stalled: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    issued: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, entry: Document) -> None:
        self.busy[entry["pipe"]] += entry["busy_us"]
        self.stalled[entry["pipe"]] += entry["stalled_us"]
        self.issued[entry["pipe"]] += entry["instructions"]

    @property
    def instructions(self) -> float:
        """A sum would count each twice, since the scalar code before it is an instruction too."""
        return max(self.issued.values(), default=0)

    @property
    def longest_us(self) -> float:
        return max(self.busy[pipe] + self.stalled[pipe] for pipe in self.busy)


def pipes_cell(times: dict[str, float]) -> str:
    longest_first = sorted(times.items(), key=lambda each: -each[1])
    return ", ".join(f"{pipe} {us:.2f}" for pipe, us in longest_first[:3] if us >= 0.005)


def costs_by_place(entries: list[Document]) -> tuple[dict[Place, LineCost], dict[Place, LineCost]]:
    """Of the lines that issue instructions, and of those together with the lines that call them."""
    own: defaultdict[Place, LineCost] = defaultdict(LineCost)
    inclusive: defaultdict[Place, LineCost] = defaultdict(LineCost)
    for entry in entries:
        chain = [(file, int(line)) for file, line in re.findall(r"(.+?):(\d+)(?: < |$)", entry["source"])]
        if not chain:  # a bare address, in code without debug information
            continue
        own[chain[0]].add(entry)
        for place in set(chain):
            inclusive[place].add(entry)
    return own, inclusive


def label_of(place: Place) -> str:
    return f"{PurePath(place[0]).name}:{place[1]}"


def longest_lines(own: dict[Place, LineCost], read: SourceReader) -> Picture:
    places = sorted(own, key=lambda place: -own[place].longest_us)[:LINES_DRAWN]
    pipes = [
        max(own[place].busy, key=lambda pipe: own[place].busy[pipe] + own[place].stalled[pipe]) for place in places
    ]
    busy = [own[place].busy[pipe] for place, pipe in zip(places, pipes, strict=True)]
    stalled = [own[place].stalled[pipe] for place, pipe in zip(places, pipes, strict=True)]
    figure, axes = new_axes("The longest lines", "time of a pipe in the mean core (µs)", "", 1.5 + 0.3 * len(places))
    labels = [f"{label_of(place)} {pipe}" for place, pipe in zip(places, pipes, strict=True)]
    axes.barh(labels, busy, color=BLUE, label="busy")
    bars = axes.barh(labels, stalled, left=busy, color=ORANGE, label="stalled")
    # The pictures' font has no Chinese, so comments are left to the listing.
    texts = [re.split(r"//|/\*", "".join(read(file)[line - 1 : line]))[0].strip()[:48] for file, line in places]
    axes.bar_label(bars, texts, padding=4, fontsize=8, family="monospace")
    axes.margins(x=1.1)
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2)
    return Picture("lines", "The longest lines", "A stalled pipe waits at that line for a flag or a barrier.", figure)


def listing(file: str, costs: dict[int, LineCost], text: Sequence[str]) -> Table:
    """Of a long file, only the lines near those that take time."""
    near = {line + step for line in costs for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    shown = {line for line in range(1, len(text) + 1) if line in near or len(text) <= LONGEST_WHOLE_FILE}
    rows: list[list[object]] = []
    for line in sorted(shown | costs.keys()):
        cost = costs.get(line, LineCost())
        count = f"{cost.instructions:.0f}" if cost.instructions >= 0.5 else ""
        rows.append([count, pipes_cell(cost.busy), pipes_cell(cost.stalled), line, "".join(text[line - 1 : line])])
    return Table(file, ["Count", "Busy (µs)", "Stalled (µs)", "Line", "Source"], rows, is_listing=True)


def source_report(trace: Document, read: SourceReader) -> Report:
    own, inclusive = costs_by_place(trace.get("sourceLines") or [])
    if not own:
        raise ValueError("this trace has no lines of Ascend C source, or its program was stripped; open it in Perfetto")
    files = list(dict.fromkeys(file for file, _ in inclusive))
    tables = [
        listing(file, {line: cost for (its, line), cost in inclusive.items() if its == file}, read(file))
        for file in files
    ]
    busiest = max(own, key=lambda place: max(own[place].busy.values()))
    stalled = max(own, key=lambda place: max(own[place].stalled.values()))
    finding = f"The busiest line is {label_of(busiest)} ({pipes_cell(own[busiest].busy)} µs)."
    if cell := pipes_cell(own[stalled].stalled):
        finding += f" The longest stalls are at {label_of(stalled)} ({cell} µs)."
    notes = ["times are means over the cores of a kind, and a line includes the functions that it calls"]
    notes += [f"not shown, as it is gone or has changed since the trace: {file}" for file in files if not read(file)]
    return Report(trace["otherData"]["title"], finding, [longest_lines(own, read)], tables, notes)
