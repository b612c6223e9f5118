"""`cubesim tune --source`: builds and runs an Ascend C program for each combination of macros, and ranks them."""

import argparse
import csv
import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from cubesim import _core
from cubesim._core import RunOptions
from cubesim.commands import COMPARISON_FAILED, exit_status, parse_options, print_table
from cubesim.errors import InputError
from cubesim.keywords import Unpack, with_keywords
from cubesim.options import Document, document_of, given_fields
from cubesim.results import SourcePoint, SourceTuning

CUBESIM = Path(__file__).parent / "root/bin/cubesim"

MAX_POINTS = 10_000
TIMEOUT_S = 600.0
POINTS_SHOWN = 12

# These describe the chip and the state of its caches, so they hold for the program as for the vendor's call.
SHARED_OPTIONS = ("soc", "set", "warm_weights", "cold_activations", "warm_code")
# Every point would write to the one file.
OUTPUT_VARIABLES = ("CUBESIM_TRACE", "CUBESIM_EMIT_PROGRAM")

Macros = dict[str, str]


class PointFailedError(Exception):
    """Its message is why the point is skipped."""


@dataclass(frozen=True)
class Build:
    """What all points share."""

    compiler_arguments: list[str]
    program_arguments: list[str]
    environment: dict[str, str]
    timeout_s: float

    def run(self, stage: str, line: Sequence[str | Path], **variables: str) -> str:
        """Returns what the command has written to stderr."""
        try:
            done = subprocess.run(
                line,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise PointFailedError(f"it does not {stage} in {self.timeout_s:g} s") from None
        if done.returncode < 0:
            raise PointFailedError(f"it dies of {signal.Signals(-done.returncode).name}")
        if done.returncode > 0:
            raise PointFailedError(reason_of(done))
        return done.stderr

    def measure(self, macros: Macros) -> Document:
        with tempfile.TemporaryDirectory(prefix="cubesim-tune-") as folder:
            program, profile = Path(folder, "program"), Path(folder, "profile.csv")
            defines = [f"-D{name}={value}" for name, value in macros.items()]
            try:
                self.run("build", [CUBESIM, "cc", *self.compiler_arguments, *defines, "-o", program])
                errors = self.run("run", [program, *self.program_arguments], CUBESIM_PROFILE=str(profile))
                warning = re.search("cubesim: warning: (.*)", errors)
                return {"macros": macros, **times_in(profile), "warning": warning and warning[1]}
            except PointFailedError as error:
                return {"macros": macros, "reason": str(error)}


def reason_of(failed: "subprocess.CompletedProcess[str]") -> str:
    """The first error, or else the program's last words, which tell of its own check."""
    lines = [line.strip() for line in (failed.stdout + failed.stderr).splitlines() if line.strip()]
    errors = [line.removeprefix("cubesim: error: ") for line in lines if "error:" in line]
    return (
        errors[0]
        if errors
        else f"it ends with status {failed.returncode}" + "".join(f", {line}" for line in lines[-1:])
    )


def times_in(profile: Path) -> Document:
    """Of the program's own kernels. Its aclnn calls are the same at every point."""
    rows = list(csv.DictReader(profile.read_text().splitlines())) if profile.exists() else []
    launches = [
        (row["Op Name"], float(row["Task Duration(us)"])) for row in rows if not row["Op Name"].startswith("aclnn")
    ]
    if not launches:
        raise PointFailedError("it launches no kernel of its own")
    first = dict(reversed(launches))
    return {
        "duration_us": sum(us for _, us in launches),
        "first_us": sum(first.values()),
        "launches": dict(Counter(name for name, _ in launches)),
    }


def points_of(macros: Mapping[str, Iterable[object] | object]) -> list[Macros]:
    lists: dict[str, list[str]] = {}
    for name, values in macros.items():
        several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        lists[name] = list(dict.fromkeys(str(int(each) if isinstance(each, bool) else each) for each in several))
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or not lists[name] or "" in lists[name]:
            raise InputError(f"'{name[:60]}' is not a macro with values, as in -D TILE_M=64,128")
    if (count := math.prod(map(len, lists.values()))) > MAX_POINTS:
        raise InputError(f"these macros make {count} points, and the limit is {MAX_POINTS}")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def vendors_run(options: Mapping[str, object]) -> Document | None:
    """Nothing unless the options describe a call."""
    fields = given_fields(options)
    if all(name in (*SHARED_OPTIONS, "threads") for name, _ in fields):
        _core.chip_properties(fields)  # refuses a wrong chip before any build
        return None
    run = document_of(_core.simulate(fields, ""))
    return {key: run[key] for key in ("soc", "title", "duration_us", "interval_us", "caveats")}


@with_keywords
def tune_source(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    macros: Mapping[str, Iterable[object] | object],
    arguments: Sequence[object] = (),
    *,
    compiler_arguments: Sequence[str] = (),
    timeout_s: float = TIMEOUT_S,
    call: Sequence[int] | None = None,
    **options: Unpack[RunOptions],
) -> SourceTuning:
    """Ranks every combination of `macros` by the time of the program's own launches.

    A point that does not build, races, or ends with a status other than 0 is skipped. `call`, which is (m, k, n), and
    `options` describe the vendor's call to set beside them.
    """
    sources = [Path(each).absolute() for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    for path in sources:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file")
    if not 0 < timeout_s < math.inf:
        raise InputError("the timeout must be above 0")
    points = points_of(macros)
    vendor = vendors_run({**options, **dict(zip("mkn", call or (), strict=False))})

    environment = {name: value for name, value in os.environ.items() if name not in OUTPUT_VARIABLES}
    environment |= {f"CUBESIM_{name.upper()}": value for name, value in given_fields(options) if name in SHARED_OPTIONS}
    build = Build([*map(str, sources), *compiler_arguments], [*map(str, arguments)], environment, timeout_s)
    workers = ThreadPoolExecutor(int(options.get("threads") or 0) or len(os.sched_getaffinity(0)))
    try:
        measured = list(workers.map(build.measure, points))
    finally:
        workers.shutdown(cancel_futures=True)

    ranked = sorted((each for each in measured if "reason" not in each), key=lambda each: each["duration_us"])
    for point in ranked:
        point["gain_pct"] = vendor and 100 * (1 - point["first_us"] / vendor["duration_us"])
    document: Document = {
        "format_version": _core.result_format_version,
        "command": "tune_source",
        "title": shlex.join([sources[0].name, *build.program_arguments]),
        "vendor": vendor,
        "points": ranked,
        "skipped": [each for each in measured if "reason" in each],
    }
    return SourceTuning.of(
        document,
        vendor_us=vendor and vendor["duration_us"],
        **{key: [SourcePoint.of(each) for each in document[key]] for key in ("points", "skipped")},
    )


def defines_of(point: SourcePoint) -> str:
    return shlex.join(f"-D{name}={value}" for name, value in point.macros.items())


def print_tuning(tuning: SourceTuning) -> None:
    shown, vendor = tuning.points[:POINTS_SHOWN], tuning.document["vendor"]
    print(tuning.document["title"] + "\n")
    if shown:
        columns = {name: [point.macros[name] for point in shown] for name in shown[0].macros}
        columns["Time (us)"] = [f"{point.duration_us:.1f}" for point in shown]
        if any(point.first_us != point.duration_us for point in shown):
            columns["Each kernel's first"] = [f"{point.first_us:.1f}" for point in shown]
        if vendor:
            columns["Saves on the vendor's"] = [f"{point.gain_pct:.1f}%" for point in shown]
        print_table([list(columns), *zip(*columns.values(), strict=True)])
        print(f"\nBest       {defines_of(shown[0])}")
    if vendor:
        low, high = vendor["interval_us"]
        print(
            f"Vendor     {vendor['duration_us']:.1f} us ({low:.1f} to {high:.1f}): {vendor['soc']}, {vendor['title']}"
        )
    print(f"Points     {len(tuning.points)} timed, {len(tuning.skipped)} skipped")
    for point in shown:
        if point.warning:
            print(f"Warning    {defines_of(point)}: {point.warning}")
    for point in tuning.skipped:
        print(f"Skipped    {defines_of(point)}: {point.reason}")


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        "cubesim tune",
        usage="%(prog)s --source FILE -D NAME=A,B,C ... [the vendor's call, as --m --k --n ...] [-- ARGUMENTS]",
        description=__doc__,
        allow_abbrev=False,
    )
    options.add_argument("--source", action="append", required=True, metavar="FILE", help="may be repeated")
    options.add_argument("-D", action="append", default=[], dest="macros", metavar="NAME=A,B,C", help="values to try")
    options.add_argument("-I", action="append", default=[], dest="folders", metavar="FOLDER", help="with headers")
    options.add_argument("--cflags", default="", metavar="TEXT", help="more for `cubesim cc`, as --cflags='-O1 -lm'")
    options.add_argument("--timeout", type=float, default=TIMEOUT_S, metavar="S", help="for each build and each run")
    options.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    return options


def run(line: list[str]) -> int:
    end = line.index("--") if "--" in line else len(line)
    given = parse_options(parser(), "call", line[:end])
    macros: dict[str, list[str]] = {}
    for name, equals, values in (each.partition("=") for each in given.macros):
        macros.setdefault(name, []).extend(map(str.strip, values.split(",")) if equals else ["1"])
    flags = [*(f"-I{folder}" for folder in given.folders), *shlex.split(given.cflags)]
    tuning = tune_source(
        given.source, macros, line[end + 1 :], compiler_arguments=flags, timeout_s=given.timeout, **given.options
    )
    if given.json:
        print(json.dumps(tuning.document, indent=1))
    else:
        print_tuning(tuning)
    return 0 if tuning.points else COMPARISON_FAILED


def main() -> int:
    return exit_status(lambda: run(sys.argv[1:]), ValueError)
