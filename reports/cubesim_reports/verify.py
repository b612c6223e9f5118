"""The report of `verify`: where the mismatches lie, how large they are, and the path of the first."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from cubesim_reports.figures import GREEN, RED, Document, Picture, Report, Table, new_axes, sentence, subject_of


def mismatch_map(verify: Document) -> Picture:
    grid = verify["map"]
    counts = np.array(grid["counts"])
    row_edges = np.minimum(np.arange(counts.shape[0] + 1) * grid["cell_rows"], grid["rows"])
    column_edges = np.minimum(np.arange(counts.shape[1] + 1) * grid["cell_columns"], grid["columns"])
    figure, axes = new_axes("Map of mismatches", "column of the output", "row of the output")
    axes.set_facecolor("#f2f4f6")
    mesh = axes.pcolormesh(
        column_edges - 0.5,
        row_edges - 0.5,
        np.where(counts > 0, counts, np.nan),
        cmap="Reds",
        vmin=0,
        vmax=max(1, counts.max()),
    )
    figure.colorbar(
        mesh,
        label=f"mismatches in a cell of {grid['cell_rows']} x {grid['cell_columns']} outputs",
        ticks=MaxNLocator(integer=True),
    )
    axes.invert_yaxis()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    rows, columns = np.nonzero(counts)
    finding = (
        "There is no mismatch."
        if not rows.size
        else (
            f"The mismatches lie within rows {row_edges[rows.min()]} to {row_edges[rows.max() + 1] - 1} "
            f"and columns {column_edges[columns.min()]} to {column_edges[columns.max() + 1] - 1}."
        )
    )
    return Picture("mismatches", "Map of mismatches", finding, figure)


def ulp_histogram(verify: Document) -> Picture:
    bins = verify["ulp_histogram"]
    figure, axes = new_axes("Size of the differences", "distance from our result (ULP)", "outputs", height=3)
    bars = axes.bar(
        [each["ulp"] for each in bins], [each["count"] for each in bins], color=[GREEN] + [RED] * (len(bins) - 1)
    )
    axes.bar_label(bars, [f"{each['count']:,}" if each["count"] else "" for each in bins])
    axes.margins(y=0.15)
    return Picture(
        "ulps",
        "Size of the differences",
        f"The largest difference between two numbers is {verify['max_ulp']} ULP.",
        figure,
    )


def verify_report(verify: Document) -> Report:
    cause = sentence(verify["cause"]["text"]) if verify["cause"] else "None of the usual causes explains it."
    finding = (
        f"All {verify['elements']:,} outputs agree."
        if verify["match"]
        else f"{verify['mismatches']:,} of {verify['elements']:,} outputs differ. {cause}"
    )
    first = verify["first_mismatches"]
    rows = [
        [
            each["index"],
            *(f"{each[side]['value']} ({each[side]['bits']})" for side in ("expected", "ours")),
            each["ulp"],
        ]
        for each in first
    ]
    tables = [Table("The first mismatches", ["Index", "Expected", "Ours", "ULP"], rows)]
    tables += [
        Table(
            f"The path of {each['index']}", ["Step", "Value"], [[step["step"], step["value"]] for step in each["path"]]
        )
        for each in first[:1]
    ]
    notes = list(verify["warnings"])
    if verify.get("accepted"):
        notes.append(f"{verify['accepted']:,} outputs are accepted because {verify['accepted_because']}")
    if formula := verify["documented_formula"]:
        notes.append(
            "the device's arithmetic differs from the documented formula "
            f"in {formula['differing']:,} outputs, by at most {formula['max_ulp']} ULP"
        )
    return Report(subject_of(verify), finding, [mismatch_map(verify), ulp_histogram(verify)], tables, notes)
