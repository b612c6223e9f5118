"""Runs a script or a module with cubesim's stand-in as its torch_npu."""

import argparse
import runpy
import sys
from pathlib import Path

from cubesim.errors import InputError
from cubesim.torch_npu import install_for_launch


def main() -> None:
    parser = argparse.ArgumentParser("python -m cubesim.torch_npu", description=__doc__, allow_abbrev=False)
    parser.add_argument("--soc", help="the chip; by default CUBESIM_SOC, or else Ascend910B3")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    parser.add_argument("program", nargs=argparse.PARSER, help="the script, and its arguments")
    given = parser.parse_args()
    start = sys.path[0]  # the working folder, where Python would have put the script's
    try:
        install_for_launch(given.soc)
    except (InputError, ImportError) as error:
        parser.error(str(error))

    sys.argv = given.program
    if given.is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[sys.path.index(start)] = str(Path(sys.argv[0]).resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
