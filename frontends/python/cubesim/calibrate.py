"""`cubesim calibrate`: fits an SoC description to a profile, and says how well it predicts unseen layers."""

import argparse
import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from cubesim import _core
from cubesim.commands import exit_status, parse_options
from cubesim.errors import InputError
from cubesim.fitting import Case, Fitter, folds_of, settings_of
from cubesim.options import Document, given_fields

STAGES = {"before": "Before", "fitted": "After, in sample", "cross_validated": "After, cross-validated"}
GOOD_FIT_PCT = 10.0  # the largest mean error at which a fit vouches for the chip's times
COVERAGE = 0.9
NARROWEST_SPREAD = 0.25  # as a share of the one before: repeats of one launch differ by that much


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser("cubesim calibrate", description=__doc__, allow_abbrev=False)
    options.add_argument("profile", type=Path, help="a file or folder that `cubesim correlate` reads")
    options.add_argument("-o", "--out", type=Path, required=True, help="the SoC description to write")
    options.add_argument("--fit", metavar="KEY,...", help="the figures to move; by default the fitted ones")
    options.add_argument("--folds", type=int, default=5, help="for cross-validation; 5 by default, and 0 for none")
    options.add_argument("--quality", default="AB", help="in a table with that column, the rows to use")
    options.add_argument("--exclude-source", default="", metavar="PREFIX,...", help="and the sources to leave out")
    options.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    return options


def statistics(rows: Sequence[Document], stage: str) -> Document:
    times = [(row[f"{stage}_us"], row["measured_us"]) for row in rows]
    found: Document = json.loads(_core.error_statistics(times))
    return found


def spread_of(fitter: Fitter, predicted_us: dict[Case, float], validated: bool) -> dict[str, float]:
    """The chip's spread, scaled so that its intervals would hold nine in ten new measurements like these.

    That is the conformal quantile of the errors. Fewer than nine errors, or errors in sample, can only widen it.
    """
    spread = {name: fitter.description["figures"][name] for name in ("spread_us", "spread_pct")}
    fixed_us, share = max(spread["spread_us"]["value"], 0.1), spread["spread_pct"]["value"] / 100
    needed = sorted(
        (abs(ours - case.measured_us) - ours * case.widening_pct / 100) / (fixed_us + ours * share)
        for case, ours in predicted_us.items()
    )
    rank = math.ceil(COVERAGE * (len(needed) + 1))
    minimum = NARROWEST_SPREAD if validated and rank <= len(needed) else 1
    scale = max(needed[min(rank, len(needed)) - 1], minimum)
    scaled = {"spread_us": scale * fixed_us, "spread_pct": scale * share * 100}
    return {name: min(math.ceil(100 * value) / 100, spread[name]["highest"]) for name, value in scaled.items()}


def calibrate(fitter: Fitter, fold_count: int) -> Document:
    rows: dict[Case, Document] = {
        case: {
            key: fitter.description["cases"][case.index][key]
            for key in ("soc", "source", "problem", "class", "measured_us")
        }
        for case in fitter.cases
    }

    def record(stage: str, cases: Sequence[Case], parameters: dict[str, float]) -> None:
        for case, simulated in zip(cases, fitter.simulate(cases, parameters), strict=True):
            rows[case][f"{stage}_us"] = simulated["duration_us"]

    parameters = fitter.fit()
    record("before", fitter.cases, fitter.start)
    record("fitted", fitter.cases, parameters)
    folds = folds_of(fitter.cases, fold_count)
    validated = len(folds) > 1
    stages = [stage for stage in STAGES if validated or stage != "cross_validated"]
    for number, held_out in enumerate(folds if validated else ()):
        if sys.stderr.isatty():
            print(f"fold {number + 1} of {len(folds)}", end="\r", file=sys.stderr)
        record("cross_validated", held_out, fitter.refit_without(held_out))
        for case in held_out:
            rows[case]["fold"] = number

    table = list(rows.values())
    by_class = {
        name: [row for row in table if row["class"] == name] for name in sorted({row["class"] for row in table})
    }
    return {
        **{key: fitter.description[key] for key in ("format_version", "command", "soc", "notes", "warnings")},
        "figures": {name: {"before": fitter.start[name], "after": value} for name, value in parameters.items()},
        "spread": spread_of(fitter, {case: row[f"{stages[-1]}_us"] for case, row in rows.items()}, validated),
        "error": {stage: statistics(table, stage) for stage in stages},
        "error_by_class": {
            name: {stage: statistics(some, stage) for stage in stages} for name, some in by_class.items()
        },
        "rows": table,
    }


def print_summary(document: Document, out: Path) -> None:
    print(f"{document['soc']}, fitted to {len(document['rows'])} shapes\n\n{'Figure':<28}{'Before':>10}{'After':>10}")
    for name, parameter in document["figures"].items():
        print(f"{name:<28}{parameter['before']:>10g}{parameter['after']:>10g}")
    print(f"\n{'Mean error (p90)':<28}" + "".join(f"{STAGES[stage]:>24}" for stage in document["error"]))
    for name, stages in {"all": document["error"], **document["error_by_class"]}.items():
        print(
            f"{name:<28}"
            + "".join(f"{each['mean_pct']:.1f}% ({each['p90_pct']:.1f}%)".rjust(24) for each in stages.values())
        )
    print("\nIts 90% intervals are +- ({spread_us:g} us + {spread_pct:g}%).".format(**document["spread"]))
    print("".join(f"\nNote: {note}" for note in document["notes"]) + f"\nWrote {out}; use it with --soc.")


def judge(document: Document, runs_before: int) -> int:
    """Adds to the document what speaks against the fit, and returns how many device runs vouch for the description.

    Times carry a caveat on a chip that has none, so only a fit that predicts unseen layers well may add any.
    """
    own = [row for row in document["rows"] if row["soc"] == document["soc"]]
    validated = "cross_validated" in document["error"]
    error_pct = statistics(own, "cross_validated" if validated else "fitted")["mean_pct"]
    if not validated:
        document["notes"].append(
            "nothing was cross-validated, which takes two folds and two layers; the error in sample flatters the fit"
        )
    elif document["error"]["cross_validated"]["mean_pct"] > document["error"]["before"]["mean_pct"]:
        document["notes"].append(
            "the fit predicts unseen layers worse than the figures before it, so use it only for these layers"
        )
    if error_pct > GOOD_FIT_PCT:
        document["warnings"].append(
            f"the fit is still off by {error_pct:.1f}% on average, so times from this description carry a caveat; "
            "check the chip, and that no other stream overlaps these launches"
        )
        return 0
    return len(own) if validated else runs_before


def run(arguments: argparse.Namespace) -> None:
    fields = given_fields(arguments.options)
    _core.require_writable([arguments.out], [*_core.profile_files(arguments.profile), *_core.input_files(fields)])
    profile = _core.FittingCases(arguments.profile, fields, arguments.quality, arguments.exclude_source, True)
    fitter = Fitter(profile, arguments.fit and arguments.fit.split(","))
    document = calibrate(fitter, arguments.folds)
    device_runs = judge(document, int(fitter.description["figures"]["device_runs"]["value"]))
    parameters = {name: parameter["after"] for name, parameter in document["figures"].items()}
    profile.write_soc(arguments.out, settings_of(parameters | document["spread"]), device_runs)
    for warning in document["warnings"]:
        print(f"cubesim: warning: {warning}", file=sys.stderr)
    if arguments.json:
        print(json.dumps(document, indent=1))
    else:
        print_summary(document, arguments.out)


def main() -> int:
    return exit_status(lambda: run(parse_options(parser(), "correlate", sys.argv[1:])), InputError)
