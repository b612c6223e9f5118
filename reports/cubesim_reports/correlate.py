"""The report of `correlate` and of `calibrate`: measured against simulated."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.figure import Figure

from cubesim_reports.figures import GREY, Document, Picture, Report, Table, interval_cell, use_log_scale

MARKERS = "os^Dv"


def measured_against_simulated(rows: Sequence[Document], key: str) -> Picture:
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    figure.suptitle("Measured against simulated", x=0.01, ha="left", fontweight="bold")
    times = figure.add_subplot(121, xlabel="measured on the device (µs)", ylabel="simulated (µs)")
    errors = figure.add_subplot(122, xlabel="measured on the device (µs)", ylabel="error of the simulation (%)")
    ends = [min(row["measured_us"] for row in rows) / 1.5, max(row["measured_us"] for row in rows) * 1.5]
    times.plot(ends, ends, color=GREY, linewidth=1)
    errors.fill_between(ends, -10, 10, color="#eef1f4", label="within 10%")
    errors.axhline(0, color=GREY, linewidth=1)
    for marker, name in zip(cycle(MARKERS), sorted({row["class"] for row in rows}), strict=False):
        some = [row for row in rows if row["class"] == name]
        measured = [row["measured_us"] for row in some]
        (line,) = times.plot(measured, [row[key] for row in some], marker, markersize=5, alpha=0.75, label=name)
        errors.plot(
            measured,
            [100 * (row[key] / row["measured_us"] - 1) for row in some],
            marker,
            markersize=5,
            alpha=0.75,
            color=line.get_color(),
        )
    for axes, which in ((times, "x"), (times, "y"), (errors, "x")):
        use_log_scale(axes, which)
    times.legend()
    errors.legend()
    close = sum(abs(row[key] / row["measured_us"] - 1) <= 0.1 for row in rows)
    return Picture(
        "correlation",
        "Measured against simulated",
        f"{close} of {len(rows)} shapes are simulated to within 10%.",
        figure,
    )


def error_table(title: str, statistics: Document) -> Table:
    rows = [
        [name, each["rows"], *(f"{each[key]:.1f}%" for key in ("mean_pct", "median_pct", "p90_pct"))]
        for name, each in statistics.items()
    ]
    return Table(title, ["", "Shapes", "Mean", "Median", "p90"], rows)


def correlate_report(correlation: Document) -> Report:
    error = correlation["error"]
    finding = (
        f"Over {error['rows']} shapes the simulation is off by {error['mean_pct']:.1f}% on average, "
        f"and by at most {error['p90_pct']:.1f}% for nine in ten."
    )
    shapes = [
        [
            row["soc"],
            row["title"],
            f"{row['measured_us']:.1f}",
            f"{row['simulated_us']:.1f}",
            interval_cell(row),
            f"{row['error_pct']:+.1f}%",
        ]
        for row in correlation["rows"]
    ]
    tables = [
        error_table("Error of the duration", correlation["error_by_class"]),
        error_table("Error of the counters", correlation["error_by_counter"]),
        Table("Shapes", ["SoC", "Shape", "Measured µs", "Simulated µs", "90% interval", "Error"], shapes),
    ]
    if len(by_operator := correlation.get("error_by_operator", {})) > 1:
        tables.insert(0, error_table("Error of each operator", by_operator))
    notes = correlation["notes"] + [
        f"{each['launches']} launches were skipped: {each['reason']}" for each in correlation["skipped"]
    ]
    return Report(
        f"Correlation with {correlation['file']}",
        finding,
        [measured_against_simulated(correlation["rows"], "simulated_us")],
        tables,
        notes,
    )


def calibrate_report(calibration: Document) -> Report:
    error = calibration["error"]
    stage, how = ("cross_validated", "cross-validated") if "cross_validated" in error else ("fitted", "in sample")
    finding = (
        f"The fit takes the mean error from {error['before']['mean_pct']:.1f}% "
        f"to {error[stage]['mean_pct']:.1f}%, {how}."
    )
    figures = Table(
        "Figures",
        ["Figure", "Before", "After"],
        [[name, each["before"], each["after"]] for name, each in calibration["figures"].items()],
    )
    picture = measured_against_simulated(calibration["rows"], f"{stage}_us")
    return Report(
        f"Calibration of {calibration['soc']}",
        finding,
        [picture],
        [error_table("Error", error), figures],
        calibration.get("warnings", []) + calibration["notes"],
    )
