"""`cubesim report`: draws the JSON of other commands as one HTML page, and as PNG files on request.
Two or more runs are also set side by side, and an Ascend C kernel's trace gives its source with each line's time."""

import argparse
import math
import sys
from functools import cache
from pathlib import Path

from cubesim import _core
from cubesim.commands import exit_status
from cubesim_reports.page import page_of
from cubesim_reports.source import SourceReader

LONGEST_RESULT = 256 * 2**20
SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".hh", ".inc")


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser("cubesim report", description=__doc__, allow_abbrev=False)
    options.add_argument(
        "results", nargs="+", type=Path, metavar="FILE", help="what a command printed with --json; - is standard input"
    )
    options.add_argument("-o", "--out", type=Path, help="the page; by default beside the first file, ending in .html")
    options.add_argument("--png", type=Path, metavar="DIR", help="also write each picture to this folder")
    return options


def read_result(path: Path) -> bytes:
    _core.require_no_lfs_pointer(path)
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        text = file.read(LONGEST_RESULT + 1)
    if len(text) > LONGEST_RESULT:
        raise ValueError(f"{path}: it is longer than the limit of {LONGEST_RESULT} bytes")
    return text


def sources_of(trace: str) -> SourceReader:
    """A trace may come from anyone, so only C++ files are read for it, and only while they are as it saw them."""
    traced_at = math.inf if trace == "-" else Path(trace).stat().st_mtime

    @cache
    def read(name: str) -> list[str]:
        path = Path(name).resolve()
        if path.suffix not in SOURCE_SUFFIXES or not path.is_file() or path.stat().st_mtime > traced_at:
            return []
        try:
            return path.read_text(encoding="utf-8-sig").split("\n")
        except UnicodeDecodeError:  # as Chinese editions of Windows save it
            return path.read_text(encoding="gb18030", errors="replace").split("\n")

    return read


def run(arguments: argparse.Namespace) -> None:
    first = arguments.results[0]
    out = arguments.out or (Path("report.html") if str(first) == "-" else first.with_suffix(".html"))
    _core.require_writable([out], arguments.results)
    page = page_of([(str(path), read_result(path)) for path in arguments.results], sources_of)
    contents = {out: page.html}
    if arguments.png:
        arguments.png.mkdir(parents=True, exist_ok=True)
        for name, picture in page.pictures.items():
            _core.require_writable([arguments.png / name], [out, *arguments.results])
            contents[arguments.png / name] = picture.png()
    _core.replace_files(contents)
    print("\n".join(f"Wrote {path}" for path in contents), file=sys.stderr)


def main() -> int:
    return exit_status(lambda: run(parser().parse_args()), ValueError, OSError)
