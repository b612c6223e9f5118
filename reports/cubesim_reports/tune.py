"""The report of `tune`: the time of each block size, with the vendor's choice marked."""

import numpy as np

from cubesim_reports.figures import RED, Document, Picture, Report, Table, new_axes, subject_of

MOST_TICKS = 24


def block_of(candidate: Document) -> str:
    return f"{candidate['base_m']} x {candidate['base_n']}"


def heat_map(tune: Document) -> Picture:
    heights = sorted({each["base_m"] for each in tune["blocks"]})
    widths = sorted({each["base_n"] for each in tune["blocks"]})
    times = np.full((len(heights), len(widths)), np.nan)
    for each in tune["blocks"]:
        cell = heights.index(each["base_m"]), widths.index(each["base_n"])
        times[cell] = np.fmin(times[cell], each["duration_us"])

    figure, axes = new_axes(
        "Time by block size",
        "base_n (columns of a block)",
        "base_m (rows of a block)",
        height=min(5.5, 2.6 + 0.3 * len(heights)),
    )
    slowest = min(np.nanmax(times), 1.5 * tune["vendor"]["duration_us"])
    image = axes.imshow(times, origin="lower", aspect="auto", cmap="viridis_r", vmax=slowest)
    figure.colorbar(image, label="fastest time found (µs)", extend="max" if slowest < np.nanmax(times) else "neither")
    for axis, sizes in ((axes.xaxis, widths), (axes.yaxis, heights)):
        step = -(-len(sizes) // MOST_TICKS)
        axis.set_ticks(range(0, len(sizes), step), [str(size) for size in sizes[::step]])
    for name, marker, fill in (("vendor", "X", RED), ("best", "*", "white")):
        each = tune[name]
        label = f"{name}: {block_of(each)}, {each['duration_us']:.1f} µs"
        axes.plot(
            widths.index(each["base_n"]),
            heights.index(each["base_m"]),
            marker,
            color=fill,
            markeredgecolor="black",
            markersize=15,
            label=label,
        )
    figure.legend(loc="outside lower center", ncols=2)
    finding = f"The fastest block is {block_of(tune['best'])} and the vendor's is {block_of(tune['vendor'])}; blank blocks are illegal or were not simulated."
    return Picture("blocks", "Time by block size", finding, figure)


def tune_report(tune: Document) -> Report:
    best, vendor = tune["best"], tune["vendor"]
    finding = (
        f"The best tiling takes {best['duration_us']:.1f} µs, {best['gain_pct']:.1f}% less than the vendor's {vendor['duration_us']:.1f} µs."
        if best["gain_pct"] > 0
        else f"No tiling beats the vendor's {vendor['duration_us']:.1f} µs."
    )
    rows = [
        [f"{each['duration_us']:.1f}", f"{each['gain_pct']:.1f}%", each["kernel"], each["bound"], each["tile"]]
        for each in tune["candidates"][:12]
    ]
    table = Table("The fastest tiling of each block", ["µs", "Saves", "Kernel", "Bound", "--tile"], rows)
    return Report(subject_of(tune), finding, [heat_map(tune)], [table], tune["advice"] + tune["caveats"])
