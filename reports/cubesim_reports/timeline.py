"""The use of each pipe over time, as a run's result stores it for the cores that finish last."""

import numpy as np
from matplotlib.axes import Axes

from cubesim_reports.figures import BLUE, GREY, ORANGE, Document, Picture, new_axes

PIPE_COLORS = {"CUBE": ORANGE, "VECTOR": ORANGE, "SCALAR": GREY}
ROW_INCHES = 0.3


def draw_pipes(axes: Axes, run: Document) -> None:
    """A row for each pipe, filled to the share of the time that it is busy."""
    tracks = run["activity"]["tracks"]
    for row, track in enumerate(tracks):
        busy = np.array(track["busy_pct"]) / 100
        edges = np.arange(len(busy) + 1) * run["activity"]["bin_us"]
        axes.barh(row, run["duration_us"], height=0.8, color="#f2f4f6", zorder=0)
        color = PIPE_COLORS.get(track["pipe"], BLUE)
        axes.stairs(row + 0.4 - 0.8 * busy, edges, baseline=row + 0.4, fill=True, color=color)
    axes.set_yticks(range(len(tracks)), [f"{track['core']}  {track['pipe']}" for track in tracks])
    axes.set_ylim(len(tracks) - 0.5, -0.5)
    if "interval_us" in run:
        draw_interval(axes, run)


def draw_interval(axes: Axes, run: Document) -> None:
    """A bar above the pipes, over the times at which a device is likely to finish."""
    low, high = run["interval_us"]
    axes.plot([low, high], [-1, -1], marker="|", markersize=9, color="black")
    axes.annotate("a device ends here 9 times in 10  ", (low, -1), ha="right", va="center", fontsize=9)
    axes.set_ylim(top=-1.6)


def axis_end_us(run: Document) -> float:
    return 1.01 * float(max([run["duration_us"], *run.get("interval_us", [])]))


def pipe_timeline(run: Document) -> Picture:
    tracks = run["activity"]["tracks"]
    figure, axes = new_axes(
        "Pipe timeline", "time (µs)", "pipe (height: share of the time busy)", height=1.6 + ROW_INCHES * len(tracks)
    )
    draw_pipes(axes, run)
    axes.set_xlim(0, axis_end_us(run))
    busiest = max(tracks, key=lambda track: (track["pipe"] != "SCALAR", sum(track["busy_pct"])))
    share = sum(busiest["busy_pct"]) * run["activity"]["bin_us"] / run["duration_us"]
    finding = (
        f"In the group of cores that finishes last, the busiest pipe is {busiest['pipe']}, for {share:.0f}% of the run."
    )
    return Picture("timeline", "Pipe timeline", finding, figure)
