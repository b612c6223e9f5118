"""`cubesim report`: draws the JSON of other commands as one HTML page, and as PNG files on request."""

import argparse
import json
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from cubesim_reports.figures import Report
from cubesim_reports.page import page_of, report_of

LONGEST_RESULT = 256 * 2**20


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser("cubesim report", description=__doc__, allow_abbrev=False)
    options.add_argument(
        "results", nargs="+", type=Path, metavar="FILE", help="what a command printed with --json; - is standard input"
    )
    options.add_argument("-o", "--out", type=Path, help="the page; by default beside the first file, ending in .html")
    options.add_argument("--png", type=Path, metavar="DIR", help="also write each picture to this folder")
    return options


def read_report(path: Path) -> Report:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        text = file.read(LONGEST_RESULT + 1)
    try:
        if len(text) > LONGEST_RESULT:
            raise ValueError(f"it is longer than the limit of {LONGEST_RESULT} bytes")
        return report_of(json.loads(text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path}: it is not JSON, as a command prints with --json: {error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def replace_files(contents: dict[Path, bytes]) -> None:
    """None is replaced until all have been written. A device or a pipe is written directly."""
    drafts: dict[Path, Path] = {}
    with ExitStack() as cleanup:
        for path, content in contents.items():
            draft = path
            if path.is_file() or not path.exists():
                draft = drafts[path] = path.resolve().with_name(f".cubesim-{os.getpid()}-{len(drafts)}.part")
                cleanup.callback(draft.unlink, missing_ok=True)
            try:
                draft.write_bytes(content)
                if path.is_file():
                    shutil.copymode(path, draft)
            except OSError as error:
                raise ValueError(f"cannot write {path}: {error.strerror}") from error
        for path, draft in drafts.items():
            draft.replace(path.resolve())


def run(arguments: argparse.Namespace) -> None:
    first = arguments.results[0]
    out = arguments.out or (Path("report.html") if str(first) == "-" else first.with_suffix(".html"))
    if out.resolve() in [path.resolve() for path in arguments.results]:
        raise ValueError(f"the page would replace {out}, which it is made from")
    reports = [read_report(path) for path in arguments.results]
    contents = {out: page_of(reports).encode(errors="replace")}
    for number, report in enumerate(reports if arguments.png else (), 1):
        arguments.png.mkdir(parents=True, exist_ok=True)
        prefix = f"{number}-" if len(reports) > 1 else ""
        contents |= {arguments.png / f"{prefix}{picture.name}.png": picture.png() for picture in report.pictures}
    replace_files(contents)
    print("\n".join(f"Wrote {path}" for path in contents), file=sys.stderr)


def main() -> int:
    try:
        run(parser().parse_args())
    except (ValueError, OSError) as error:
        print(f"cubesim: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
