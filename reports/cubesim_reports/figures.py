"""What every report is made of, and the look that its pictures share."""

import io
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

Document = dict[str, Any]

BLUE, ORANGE, GREEN, RED, GREY = "#2a6fbb", "#e08214", "#2e8b57", "#c0392b", "#9aa3ad"

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # labels may come from users
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "grid.color": "#e3e6ea",
        "legend.frameon": False,
    }
)


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    finding: str
    figure: Figure

    def png(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=120, metadata={"Software": None})
        return image.getvalue()


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[object]]
    is_listing: bool = False  # its last column is source code


@dataclass(frozen=True)
class Report:
    title: str
    finding: str
    pictures: list[Picture]
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def new_axes(title: str, x_label: str, y_label: str, height: float = 4.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_title(title, loc="left", fontweight="bold")
    return figure, axes


def use_log_scale(axes: Axes, which: str) -> None:
    """With plain numbers at 1, 2 and 5, or only at powers of ten on a long axis."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    lowest, highest = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if highest > 3000 * lowest else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def subject_of(document: Document) -> str:
    return f"{document['soc']}: {document['title']}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def interval_cell(row: Document) -> str:
    """Empty for a result of a release that had no intervals."""
    return "{:.1f} to {:.1f}".format(*row["interval_us"]) if "interval_us" in row else ""
