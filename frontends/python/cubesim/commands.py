"""What the commands that are written in Python share with the `cubesim` program."""

import sys
from collections.abc import Callable

from cubesim.errors import NotModelledError

COMPARISON_FAILED = 1
BAD_INPUT = 2
NOT_MODELLED = 4
INTERRUPTED = 130


def exit_status(command: Callable[[], int | None], *mistakes: type[Exception]) -> int:
    """Runs a command, and reports the exceptions that are its user's `mistakes` without a traceback."""
    try:
        return command() or 0
    except mistakes as error:
        print(f"cubesim: error: {error}", file=sys.stderr)
        return NOT_MODELLED if isinstance(error, NotModelledError) else BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
