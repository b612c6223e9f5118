"""What the commands that are written in Python share with the `cubesim` program."""

import argparse
import sys
from collections.abc import Callable, Sequence

from cubesim import _core
from cubesim.errors import NotModelledError

COMPARISON_FAILED = 1
BAD_INPUT = 2
NOT_MODELLED = 4
INTERRUPTED = 130


def parse_options(parser: argparse.ArgumentParser, study: str, line: Sequence[str]) -> argparse.Namespace:
    """Also takes the options of one of the core's studies, and gathers them in `options`. A flag may end in =0."""
    table = {"--" + name.replace("_", "-"): (name, value, help) for name, value, help in _core.options_of(study)}
    for option, (_, value, help) in table.items():
        parser.add_argument(option, metavar=value, help=help)
    arguments = parser.parse_args([f"{word}=1" if word in table and not table[word][1] else word for word in line])
    arguments.options = {name: getattr(arguments, name) for name, _, _ in table.values()}
    return arguments


def print_table(rows: Sequence[Sequence[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(str(cell).rjust(width) for cell, width in zip(row, widths, strict=True)))


def exit_status(command: Callable[[], int | None], *mistakes: type[Exception]) -> int:
    """Runs a command, and reports the exceptions that are its user's `mistakes` without a traceback."""
    try:
        return command() or 0
    except mistakes as error:
        print(f"cubesim: error: {error}", file=sys.stderr)
        return NOT_MODELLED if isinstance(error, NotModelledError) else BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
