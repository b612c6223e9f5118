"""The reports of `model` and `audit`: a step's time over its tokens, where it goes, and a checkpoint's faults."""

from collections import defaultdict

import numpy as np
from matplotlib import colormaps

from cubesim_reports.figures import RED, Document, Picture, Report, Table, new_axes, use_log_scale

MAX_LINES = 10
MAX_BARS = 12
MAX_TABLE_ROWS = 500


def by_tokens(deployment: Document) -> list[Document]:
    return sorted(deployment["steps"], key=lambda step: step["tokens"])


def some_steps(deployment: Document) -> list[Document]:
    """The first, the last and some evenly between."""
    steps = by_tokens(deployment)
    return [steps[index] for index in np.linspace(0, len(steps) - 1, min(len(steps), MAX_BARS)).astype(int)]


def milliseconds(step: Document) -> str:
    return "" if step["total_us"] is None else f"{step['total_us'] / 1e3:.2f}{'' if step['complete'] else '+'}"


def time_plot(deployments: list[Document]) -> Picture:
    title = "Int8 time of a step"
    figure, axes = new_axes(title, "tokens in the step", "time (ms)")
    cliffs, captured = [], []
    for deployment in deployments[:MAX_LINES]:
        steps = by_tokens(deployment)
        tokens = [step["tokens"] for step in steps]
        times = [step["total_us"] / 1e3 for step in steps]
        label = deployment["title"]
        if not deployment["fits"]:
            label += " (does not fit)"
        if not all(step["complete"] for step in steps):
            label += " (incomplete)"
        (line,) = axes.plot(tokens, times, marker=".", label=label)
        low, high = np.array([step["interval_us"] for step in steps]).T / 1e3
        axes.fill_between(tokens, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        sizes = deployment["capture"]["sizes"] if deployment["capture"] else []
        cliffs += [(step["tokens"], step["total_us"] / 1e3) for step in steps if step["cliff"]]
        captured += [point for point in zip(tokens, times, strict=True) if point[0] in sizes]
    if cliffs:
        axes.plot(*zip(*cliffs, strict=True), "v", color=RED, markersize=6, label="cliff")
    if captured:
        axes.plot(
            *zip(*captured, strict=True), "o", color="black", fillstyle="none", markersize=8, label="capture size"
        )
    steps = [step for deployment in deployments for step in deployment["steps"]]
    for which, key in (("x", "tokens"), ("y", "total_us")):
        values = [step[key] for step in steps]
        if 0 < 30 * min(values) < max(values):
            use_log_scale(axes, which)
    if axes.get_yscale() == "linear":
        axes.set_ylim(bottom=0)
    axes.grid()
    axes.legend()
    finding = f"The bands are meant to hold a device's time nine times in ten. {len(cliffs)} steps lie on a cliff."
    if len(deployments) > MAX_LINES:
        finding += f" The first {MAX_LINES} of {len(deployments)} deployments are drawn."
    return Picture("model", title, finding, figure)


def shares_plot(deployment: Document) -> Picture:
    steps = some_steps(deployment)
    shares: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(steps))
    for index, step in enumerate(steps):
        for launch in step["launches"]:
            if launch["duration_us"]:
                name = launch["name"] if launch["n"] else "all quantizes"
                shares[name][index] += 100 * launch["count"] * launch["duration_us"] / step["total_us"]
    title = f"Where the time goes: {deployment['title']}"
    figure, axes = new_axes(title, "tokens in the step", "share of the int8 time (%)")
    below = np.zeros(len(steps))
    for number, (name, share) in enumerate(shares.items()):
        axes.bar(range(len(steps)), share, bottom=below, label=name, color=colormaps["tab20"](number % 20))
        below += share
    axes.set_xticks(range(len(steps)), [str(step["tokens"]) for step in steps])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    largest = max(shares, key=lambda name: shares[name][-1])
    finding = f"At {steps[-1]['tokens']} tokens the largest part is {largest}, with {shares[largest][-1]:.0f}%."
    return Picture("projections", title, finding, figure)


def deployments_table(deployments: list[Document]) -> Table:
    header = [f"{step['tokens']} tokens, ms" for step in some_steps(deployments[0])]
    rows = [
        [
            each["title"],
            f"{each['weight_bytes'] / 1e9:.1f} of {each['memory_bytes'] / 1e9:.1f}",
            each.get("kv_cache", {}).get("tokens", ""),
            *map(milliseconds, some_steps(each)),
            ", ".join(map(str, each["capture"]["sizes"])) if each["capture"] else "",
        ]
        for each in deployments[:MAX_TABLE_ROWS]
    ]
    return Table("Deployments", ["", "Weights, GB", "KV cache, tokens", *header, "Capture sizes"], rows)


def launches_table(deployment: Document) -> Table:
    step = by_tokens(deployment)[0]
    rows = [
        [
            *(launch[key] or "" for key in ("name", "op", "scheme", "m", "k", "n", "groups", "count")),
            f"{launch['duration_us']:.1f}" if launch["duration_us"] else "",
            launch["stands_in_for"] or "",
        ]
        for launch in step["launches"]
    ]
    header = ["Launch", "Operator", "Scheme", "m", "k", "n", "Groups", "Count", "µs", "Stands in for"]
    return Table(f"The launches of {step['tokens']} tokens on {deployment['title']}", header, rows)


def remedy_rows(deployment: Document) -> list[list[object]]:
    return [
        [deployment["title"], step["tokens"], launch["name"], f"{tuned['gain_pct']:.1f}%", tuned["text"]]
        for step in by_tokens(deployment)
        for launch in step["launches"]
        if (tuned := launch["tuned"])
    ]


def model_report(model: Document) -> Report:
    deployments = [each for each in model["deployments"] if not each["error"]]
    first = deployments[0]
    steps = by_tokens(first)
    tables = [deployments_table(deployments), launches_table(first)]
    if remedies := [row for each in deployments for row in remedy_rows(each)]:
        tables.append(Table("Tuning", ["", "Tokens", "Launch", "Saves", "How"], remedies[:MAX_TABLE_ROWS]))
    notes = [f"the schemes are {first['schemes']}", f"the times leave out {', '.join(model['left_out'])}"]
    notes += model["warnings"] + model["notes"]
    if not all(step["total_us"] for step in steps):
        return Report(model["model"], "The launches were not timed.", [], tables, notes)
    ends = dict.fromkeys(f"{milliseconds(step)} ms for {step['tokens']} tokens" for step in (steps[0], steps[-1]))
    finding = f"On {first['title']}, a step's int8 launches take {' and '.join(ends)}."
    return Report(model["model"], finding, [time_plot(deployments), shares_plot(first)], tables, notes)


def audit_report(audit: Document) -> Report:
    findings = [[each[key] for key in ("severity", "tensor", "message")] for each in audit["findings"]]
    linears = [
        [each["name"], each["scheme"], each["count"], " to ".join(f"{end:.3g}" for end in each["weight_scale"] or ())]
        for each in audit["linears"]
    ]
    title = "Findings" if len(findings) <= MAX_TABLE_ROWS else f"The first {MAX_TABLE_ROWS} findings"
    return Report(
        f"{audit['folder']} on {audit['soc']}, {audit['dtype']}, tp {audit['tp']}",
        f"Errors: {audit['error_count']}. Warnings: {audit['warning_count']}.",
        [],
        [
            Table(title, ["Severity", "Tensor", "Message"], findings[:MAX_TABLE_ROWS]),
            Table("Linear layers", ["Layer", "Scheme", "Count", "Weight scales"], linears[:MAX_TABLE_ROWS]),
        ],
    )
