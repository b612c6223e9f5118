"""The `cubesim` command of an installed package. It is a package of its own so that it starts without NumPy."""

import os
import signal
import sys


def hand_over(scripts: str) -> None:
    """Becomes the real program, which looks on the PATH for its commands that are written in Python."""
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "cubesim/root/bin/cubesim")
    environment = os.environ | {"PATH": scripts + os.pathsep + os.environ.get("PATH", os.defpath)}
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execve(program, ["cubesim", *sys.argv[1:]], environment)


def main() -> None:
    hand_over(os.path.dirname(os.path.realpath(sys.argv[0])))
