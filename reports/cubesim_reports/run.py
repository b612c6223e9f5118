"""The report of `run`, `exec` and `tiling`: where the time goes, and how full the buffers are."""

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
from cubesim_reports.timeline import pipe_timeline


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


def buffer_pictures(document: Document) -> list[Picture]:
    return [buffer_occupancy(document["buffers"])] if document.get("buffers") else []


def tiling_tables(tiling: Document) -> list[Table]:
    """None for a program that was given as text."""
    if not tiling.get("reason"):
        return []
    fields = [
        [name, value]
        for name, value in tiling.items()
        if isinstance(value, int) and value and name not in ("format_version", "vendors")
    ]
    return [Table("Tiling", ["Field", "Value"], [["kernel", tiling["kernel"]], ["decided", tiling["reason"]], *fields])]


def kernel_finding(tiling: Document) -> str:
    if not tiling.get("reason"):
        return "The program was not timed."
    blocks = f", in blocks of {tiling['base_m']} x {tiling['base_n']}" if "base_m" in tiling else ""
    return f"The {tiling['kernel']} kernel runs on {tiling['block_dim']} cores{blocks}."


def tiling_report(tiling: Document) -> Report:
    return Report(
        subject_of(tiling), kernel_finding(tiling), buffer_pictures(tiling), tiling_tables(tiling), tiling["warnings"]
    )


def time_finding(run: Document) -> str:
    meanings = {each["cause"]: each["meaning"] for each in run["time_by_cause"]}
    bound = run.get("bound_text") or meanings[run["bound"]]
    rate = f", which is {run['tops']:.3g} TOPS," if run["tops"] > 0 else ""
    finding = f"The call takes {run['duration_us']:.1f} µs{rate} and is bound by {bound}."
    if "interval_us" in run:
        finding += " A device should take {:.1f} to {:.1f} µs, 9 times in 10.".format(*run["interval_us"])
    if run["conversions"]:
        finding += f" With the layout conversions that the API adds, it takes {run['total_us']:.1f} µs."
    for penalty in run.get("penalties", []):
        finding += " It loses {us:.1f} µs to {meaning}: {cure}.".format(**penalty)
    return finding


def run_report(run: Document) -> Report:
    tiling = run.get("tiling", {})
    if "duration_us" not in run:
        return Report(
            subject_of(run), kernel_finding(tiling), buffer_pictures(run), tiling_tables(tiling), run["warnings"]
        )
    pictures = [
        pipe_timeline(run),
        time_by_cause(run),
        *([roofline(run)] if run["gb_s"] > 0 and run["tops"] > 0 else []),
        *buffer_pictures(run),
    ]
    traffic = Table(
        "Bytes moved", ["Path", "MB"], [[name, f"{count / 1e6:.2f}"] for name, count in run["bytes"].items()]
    )
    return Report(
        subject_of(run),
        time_finding(run),
        pictures,
        [*tiling_tables(tiling), traffic],
        run["warnings"] + run["caveats"],
    )
