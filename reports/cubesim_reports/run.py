"""The report of `run` and of `tiling`: where the time goes, and how full the buffers are."""

import numpy as np

from cubesim_reports.figures import (
    BLUE,
    GREY,
    ORANGE,
    Document,
    Picture,
    Report,
    Table,
    new_axes,
    subject_of,
    use_log_scale,
)


def pipe_timeline(run: Document) -> Picture:
    tracks = run["activity"]["tracks"]
    labels = [f"{track['core']}  {track['pipe']}" for track in tracks]
    figure, axes = new_axes("Pipe timeline", "time (µs)", "", height=1.3 + 0.3 * len(tracks))
    for row, track in enumerate(tracks):
        busy = np.array(track["busy_pct"]) / 100
        edges = np.arange(len(busy) + 1) * run["activity"]["bin_us"]
        color = ORANGE if track["pipe"] in ("CUBE", "VECTOR") else GREY if track["pipe"] == "SCALAR" else BLUE
        axes.axhspan(row - 0.4, row + 0.4, color="#f2f4f6", zorder=0)
        axes.stairs(row + 0.4 - 0.8 * busy, edges, baseline=row + 0.4, fill=True, color=color)
    axes.set(
        xlim=(0, run["duration_us"]), ylim=(len(tracks) - 0.5, -0.5), ylabel="pipe (height: share of the time busy)"
    )
    axes.set_yticks(range(len(tracks)), labels)
    busiest = max((track for track in tracks if track["pipe"] != "SCALAR"), key=lambda track: sum(track["busy_pct"]))
    share = sum(busiest["busy_pct"]) * run["activity"]["bin_us"] / run["duration_us"]
    finding = (
        f"In the group of cores that finishes last, the busiest pipe is {busiest['pipe']}, for {share:.0f}% of the run."
    )
    return Picture("timeline", "Pipe timeline", finding, figure)


def time_by_cause(run: Document) -> Picture:
    causes = sorted((each for each in run["time_by_cause"] if each["us"] > 0), key=lambda each: each["us"])
    figure, axes = new_axes("Time by cause", "time on the critical path (µs)", "", height=1.2 + 0.32 * len(causes))
    bars = axes.barh(
        [each["meaning"] for each in causes],
        [each["us"] for each in causes],
        color=[BLUE] * (len(causes) - 1) + [ORANGE],
    )
    axes.bar_label(bars, [f"{each['us']:.1f} µs, {each['us'] / run['duration_us']:.0%}" for each in causes], padding=4)
    axes.margins(x=0.18)
    finding = (
        f"The largest part of the critical path, {causes[-1]['us'] / run['duration_us']:.0%}, "
        f"goes to {causes[-1]['meaning']}."
    )
    return Picture("causes", "Time by cause", finding, figure)


def roofline(run: Document) -> Picture:
    intensity = 1e3 * run["tops"] / run["gb_s"]
    ridge = 1e3 * run["peak_tops"] / run["peak_gb_s"]
    span = np.array([min(intensity, ridge) / 8, ridge, max(intensity, ridge) * 8])
    roof = min(run["peak_tops"], intensity * run["peak_gb_s"] / 1e3)
    figure, axes = new_axes("Roofline", "operations per byte of DRAM traffic", "throughput (TOPS)", height=3.6)
    label = f"peak: {run['peak_gb_s']:.0f} GB/s, {run['peak_tops']:.0f} TOPS"
    axes.plot(span, np.minimum(span * run["peak_gb_s"] / 1e3, run["peak_tops"]), color=GREY, linewidth=2, label=label)
    axes.plot(intensity, run["tops"], "o", color=ORANGE, markersize=9, label=f"this call: {run['tops']:.3g} TOPS")
    use_log_scale(axes, "x")
    use_log_scale(axes, "y")
    axes.grid()
    axes.legend(loc="lower right")
    limit = "the cube" if intensity >= ridge else "DRAM"
    return Picture(
        "roofline",
        "Roofline",
        f"The roof here is set by {limit}, and the call reaches {run['tops'] / roof:.0%} of it.",
        figure,
    )


def buffer_occupancy(buffers: list[Document]) -> Picture:
    shares = [100 * each["used"] / each["capacity"] for each in buffers]
    figure, axes = new_axes(
        "Buffer occupancy", "share of the buffer that the tiling reserves (%)", "", height=1.2 + 0.32 * len(buffers)
    )
    bars = axes.barh([each["name"] for each in buffers], shares, color=BLUE)
    axes.bar_label(
        bars, [f"{each['used'] / 1024:.3g} of {each['capacity'] / 1024:.4g} KiB" for each in buffers], padding=4
    )
    axes.set(xlim=(0, 122), xticks=range(0, 101, 25))
    axes.invert_yaxis()
    full = [each["name"] for each, share in zip(buffers, shares, strict=True) if share >= 90]
    finding = (
        f"The tiling fills {', '.join(full)} to 90% or more."
        if full
        else f"No buffer is more than {max(shares):.0f}% full."
    )
    return Picture("buffers", "Buffer occupancy", finding, figure)


def tiling_table(tiling: Document) -> Table:
    fields = [
        [name, value]
        for name, value in tiling.items()
        if isinstance(value, int) and value and name not in ("format_version", "vendors")
    ]
    return Table("Tiling", ["Field", "Value"], [["kernel", tiling["kernel"]], ["decided", tiling["reason"]], *fields])


def tiling_report(tiling: Document) -> Report:
    finding = (
        f"The {tiling['kernel']} kernel runs on {tiling['used_cores']} cores, "
        f"in blocks of {tiling['base_m']} x {tiling['base_n']}."
    )
    return Report(
        subject_of(tiling), finding, [buffer_occupancy(tiling["buffers"])], [tiling_table(tiling)], tiling["warnings"]
    )


def run_report(run: Document) -> Report:
    if "duration_us" not in run:
        return tiling_report(run | run["tiling"])
    bound = next(each["meaning"] for each in run["time_by_cause"] if each["cause"] == run["bound"])
    finding = f"The call takes {run['duration_us']:.1f} µs, which is {run['tops']:.3g} TOPS, and is bound by {bound}."
    pictures = [
        pipe_timeline(run),
        time_by_cause(run),
        *([roofline(run)] if run["gb_s"] > 0 else []),
        buffer_occupancy(run["buffers"]),
    ]
    traffic = Table(
        "Bytes moved", ["Path", "MB"], [[name, f"{count / 1e6:.2f}"] for name, count in run["bytes"].items()]
    )
    return Report(
        subject_of(run), finding, pictures, [tiling_table(run["tiling"]), traffic], run["warnings"] + run["caveats"]
    )
