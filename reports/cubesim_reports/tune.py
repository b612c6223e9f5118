"""The report of `tune`: the remedies, and the time of each block size with the vendor's choice marked."""

import numpy as np
from matplotlib.colors import Normalize
from numpy.typing import NDArray

from cubesim_reports.figures import (
    BLUE,
    GREY,
    RED,
    Document,
    Picture,
    Report,
    Table,
    new_axes,
    subject_of,
    use_log_scale,
)

MAX_TICKS = 18
SLOWEST_SHOWN = 1.6


def block_of(candidate: Document) -> str:
    return f"{candidate['base_m']} x {candidate['base_n']}"


def heat_map(tune: Document) -> Picture:
    """Leaves out the sizes that cannot come near the vendor's time."""
    slowest = SLOWEST_SHOWN * tune["vendor"]["duration_us"]
    simulated = [each for each in tune["blocks"] if each["duration_us"] <= slowest]
    bounded = [each for each in tune["lower_bounds"] if each["least_us"] <= slowest]
    heights, widths = (sorted({each[side] for each in simulated + bounded}) for side in ("base_m", "base_n"))

    def grid_of(blocks: list[Document], key: str) -> NDArray[np.float64]:
        times = np.full((len(heights), len(widths)), np.nan)
        for each in blocks:
            cell = heights.index(each["base_m"]), widths.index(each["base_n"])
            times[cell] = np.fmin(times[cell], each[key])
        return times

    times = grid_of(simulated, "duration_us")
    bounds = np.where(np.isnan(times), grid_of(bounded, "least_us"), np.nan)
    height = min(5.5, 2.6 + 0.3 * len(heights))
    figure, axes = new_axes("Time by block size", "base_n (columns of a block)", "base_m (rows of a block)", height)
    scale = Normalize(tune["best"]["duration_us"], np.nanmax(np.fmax(times, bounds)))
    axes.imshow(bounds, "viridis_r", scale, aspect="auto", alpha=0.3, origin="lower")
    figure.colorbar(
        axes.imshow(times, "viridis_r", scale, aspect="auto", origin="lower"), label="time (µs); pale: a lower bound"
    )
    for axis, sizes in ((axes.xaxis, widths), (axes.yaxis, heights)):
        step = -(-len(sizes) // MAX_TICKS)
        axis.set_ticks(range(0, len(sizes), step), [str(size) for size in sizes[::step]])
    for name, marker, fill in (("vendor", "X", RED), ("best", "*", "white")):
        each = tune[name]
        place = widths.index(each["base_n"]), heights.index(each["base_m"])
        label = f"{name}: {block_of(each)}, {each['duration_us']:.1f} µs"
        axes.plot(*place, marker, color=fill, markeredgecolor="black", markersize=13, label=label)
    figure.legend(loc="outside lower center", ncols=2)
    finding = (
        f"The fastest block is {block_of(tune['best'])} and the vendor's is {block_of(tune['vendor'])}. "
        "Pale blocks were not simulated, and blank ones are illegal or far slower."
    )
    return Picture("blocks", "Time by block size", finding, figure)


def action_of(remedy: Document) -> str:
    return str(remedy.get("action", "")) + (" (changes bits)" if remedy["changes_bits"] else "")


def remedy_bars(tune: Document) -> Picture:
    bars = [*tune["remedies"], {**tune["vendor"], "action": "the call as it is"}]
    figure, axes = new_axes("Remedies", "time (µs); grey: no gain beyond our error", "", 1.4 + 0.4 * len(bars))
    colours = [BLUE if each["beyond_error"] else GREY for each in bars]
    drawn = axes.barh([*map(action_of, bars)], [each["duration_us"] for each in bars], color=colours)
    axes.bar_label(drawn, fmt="%.1f", padding=3)
    axes.invert_yaxis()
    finding = f"The fastest is to {bars[0]['action']}, which saves {bars[0]['gain_pct']:.1f}%."
    return Picture("remedies", "Remedies", finding, figure)


def tune_report(tune: Document) -> Report:
    best, vendor = tune["best"], tune["vendor"]
    finding = (
        f"The best tiling takes {best['duration_us']:.1f} µs, "
        f"{best['gain_pct']:.1f}% less than the vendor's {vendor['duration_us']:.1f} µs."
        if best["gain_pct"] > 0
        else f"No tiling beats the vendor's {vendor['duration_us']:.1f} µs."
    )
    rows = [
        [f"{each['duration_us']:.1f}", f"{each['gain_pct']:.1f}%", each["kernel"], each["bound"], each["tile"]]
        for each in tune["candidates"][:12]
    ]
    table = Table("The fastest tilings", ["µs", "Saves", "Kernel", "Bound", "--tile"], rows)
    pictures = [draw(tune) for key, draw in (("remedies", remedy_bars), ("blocks", heat_map)) if tune.get(key)]
    return Report(subject_of(tune), finding, pictures, [table], tune["advice"] + tune["caveats"])


def tune_range_report(document: Document) -> Report:
    tunings = sorted(document["tunings"], key=lambda tune: tune["problem"]["m"])
    sizes = [tune["problem"]["m"] for tune in tunings]
    chosen = {
        "the vendor's tiling": [tune["vendor"] for tune in tunings],
        "with the bank": [tune["bank"] or tune["vendor"] for tune in tunings],
        "the best tiling": [tune["best"] for tune in tunings],
        "the best remedy": [(tune["remedies"] or [tune["vendor"]])[0] for tune in tunings],
    }
    figure, axes = new_axes("Time by m", "m", "time (µs)")
    for label, trials in chosen.items():
        axes.plot(sizes, [trial["duration_us"] for trial in trials], marker=".", label=label)
    use_log_scale(axes, "x")
    axes.legend()
    gains = [remedy["gain_pct"] for remedy in chosen["the best remedy"]]
    finding = f"The best remedy saves {min(gains):.1f}% to {max(gains):.1f}%."
    rows: list[list[object]] = [
        [m, *(f"{trial['duration_us']:.1f}" for trial in trials), action_of(trials[-1])]
        for m, *trials in zip(sizes, *chosen.values(), strict=True)
    ]
    table = Table("Each size, in µs", ["m", *chosen, "which is to"], rows)
    notes = list(dict.fromkeys(caveat for tune in tunings for caveat in tune["vendor"]["caveats"]))
    title = f"{subject_of(tunings[0])}, up to m {sizes[-1]}"
    return Report(title, finding, [Picture("sizes", "Time by m", finding, figure)], [table], notes)


def tune_source_report(tune: Document) -> Report:
    def macros_of(point: Document) -> str:
        return " ".join(f"{name}={value}" for name, value in point["macros"].items())

    points, vendor = tune["points"], tune["vendor"]
    rows: list[list[object]] = [
        [f"{each['duration_us']:.1f}", macros_of(each), each["warning"] or ""] for each in points
    ]
    times = Table("Points", ["µs", "Macros", "Warning"], rows)
    skipped = Table("Skipped", ["Macros", "Why"], [[macros_of(each), each["reason"]] for each in tune["skipped"]])
    if not points:
        return Report(tune["title"], "Every point was skipped.", [], [skipped])
    shown = points[:MAX_TICKS]
    figure, axes = new_axes("The fastest points", "time of each kernel's first launch (µs)", "", 1.4 + 0.3 * len(shown))
    axes.bar_label(axes.barh([*map(macros_of, shown)], [each["first_us"] for each in shown], color=BLUE), fmt=" %.1f")
    axes.invert_yaxis()
    finding = f"The best point, {macros_of(points[0])}, takes {points[0]['first_us']:.1f} µs."
    if vendor:
        axes.axvline(vendor["duration_us"], color=RED)
        finding += f" The vendor's kernel takes {vendor['duration_us']:.1f} µs."
    caption = "The red line is the vendor's time." if vendor else "Shorter is faster."
    return Report(tune["title"], finding, [Picture("points", "The fastest points", caption, figure)], [times, skipped])
