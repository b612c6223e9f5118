"""The `cubesim` command of an installed package: it hands over to the program that lies beside this file."""

import os
import sys
import sysconfig
from pathlib import Path


def main() -> None:
    # The program looks on the PATH for its commands that are written in Python.
    scripts = sysconfig.get_path("scripts") if __name__ == "__main__" else str(Path(sys.argv[0]).resolve().parent)
    environment = os.environ | {"PATH": scripts + os.pathsep + os.environ.get("PATH", os.defpath)}
    os.execve(Path(__file__).parent / "bin" / "cubesim", ["cubesim", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
