"""The report of `sweep`: time over m, or over whatever else varies, with the cliffs marked."""

from collections import defaultdict

from cubesim_reports.figures import RED, Document, Picture, Report, Table, interval_cell, new_axes, use_log_scale

MAX_LINES = 10
MAX_TABLE_ROWS = 500
RESULTS = ("series", "duration_us", "tops", "gb_s", "bound", "cliff", "caveats", "error")


def varying_inputs(rows: list[Document]) -> list[str]:
    """A row's series names its inputs, other than m."""
    names = [
        name for name in rows[0] if name not in RESULTS and (name == "m" or f", {name} " in ", " + rows[0]["series"])
    ]
    return [name for name in names if len({str(row.get(name)) for row in rows}) > 1]


def time_plot(rows: list[Document], cliffs: list[Document]) -> Picture:
    varying = varying_inputs(rows)
    numeric = [name for name in varying if all(isinstance(row.get(name), int | float) for row in rows)]
    across = "m" if "m" in numeric or not numeric else numeric[0]
    lines: dict[str, list[Document]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row[across]):
        lines[", ".join(f"{name} {row.get(name)}" for name in varying if name != across)].append(row)

    title = f"Time over {across}"
    figure, axes = new_axes(title, "m (rows of x1)" if across == "m" else across, "duration (µs)")
    shown = list(lines.items())[:MAX_LINES]
    for label, line in shown:
        axes.plot(
            [row[across] for row in line],
            [row["duration_us"] for row in line],
            marker="o" if len(line) < 60 else None,
            markersize=4,
            label=label or "simulated",
        )
    if marked := [row for _, line in shown for row in line if row["cliff"]]:
        axes.plot(
            [row[across] for row in marked],
            [row["duration_us"] for row in marked],
            "v",
            color=RED,
            markersize=6,
            label="cliff",
        )
    for which, key in (("x", across), ("y", "duration_us")):
        values = [row[key] for row in rows]
        if 0 < 30 * min(values) < max(values):
            use_log_scale(axes, which)
    axes.grid()
    axes.legend()
    finding = (
        f"The first cliff is at m {cliffs[0]['m']}: {cliffs[0]['cliff']}."
        if cliffs
        else "No row is out of line with its neighbours in m."
    )
    if len(lines) > MAX_LINES:
        finding += f" The first {MAX_LINES} of {len(lines)} series are drawn."
    return Picture("sweep", title, finding, figure)


def sweep_report(sweep: Document) -> Report:
    rows = [row for row in sweep["rows"] if not row["error"]]
    errors = [
        f"a row could not run: {error}" for error in dict.fromkeys(row["error"] for row in sweep["rows"]) if error
    ]
    if not rows:
        return Report("Sweep", "No row could run.", [], notes=errors)
    cliffs = [row for row in rows if row["cliff"]]
    times = [row["duration_us"] for row in rows]
    finding = (
        f"{len(rows)} problems take from {min(times):.1f} to {max(times):.1f} µs, "
        f"and {len(cliffs)} of them lie on a cliff."
    )
    shape = [name for name in ("soc", "m", "k", "n") if name in rows[0]]
    names = list(dict.fromkeys(shape + varying_inputs(rows)))
    converts = any(row.get("conversions") for row in rows)
    cells = [
        [
            *(row.get(name, "") for name in names),
            f"{row['duration_us']:.1f}",
            interval_cell(row),
            *([f"{row['total_us']:.1f}"] if converts else []),
            row["kernel"],
            f"{row['base_m']} x {row['base_n']}" if row.get("base_m") else "",
            row["bound"],
            row["cliff"] or "",
        ]
        for row in rows[:MAX_TABLE_ROWS]
    ]
    table = Table(
        "Rows" if len(rows) <= MAX_TABLE_ROWS else f"The first {MAX_TABLE_ROWS} rows",
        [
            *names,
            "µs",
            "90% interval",
            *(["With conversions"] if converts else []),
            "Kernel",
            "Block",
            "Bound",
            "Cliff",
        ],
        cells,
    )
    caveats = list(dict.fromkeys(caveat for row in rows for caveat in row["caveats"]))
    shared = ", ".join(f"{name} {rows[0][name]}" for name in shape if name not in varying_inputs(rows))
    return Report(
        f"Sweep: {shared}".removesuffix(": "), finding, [time_plot(rows, cliffs)], [table], errors[:20] + caveats
    )
