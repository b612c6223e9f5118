"""The part of the `cubesim` command that needs torch: `.pt` files, and `verify` of a folder that msprobe has dumped.

The command hands its whole line over, with its own path in front.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cubesim import _core
from cubesim.commands import COMPARISON_FAILED, exit_status, parse_options
from cubesim.dump_arguments import load_pt
from cubesim.dumps import DumpVerification, verify_dump
from cubesim.errors import InputError
from cubesim.tensors import to_numpy

OUTPUT_OPTIONS = ("--out", "--out-scale", "--trace", "--vcd", "--profile")


def run_with_npy_files(line: Sequence[str]) -> int:
    """Runs the command again, with each .pt file that it reads replaced by the same tensor as .npy."""
    with tempfile.TemporaryDirectory(prefix="cubesim-") as folder:
        originals: dict[str, str] = {}
        outputs: list[str] = []
        words: list[str] = []
        for before, word in zip(["", *line], line, strict=False):
            prefix, _, name = word.rpartition("=") if not Path(word).exists() else ("", "", word)
            is_output = (prefix.partition("=")[0] if word.startswith("--") else before) in OUTPUT_OPTIONS
            if is_output:
                outputs.append(name)
            if name.lower().endswith(".pt"):
                if is_output:
                    raise InputError(f"{name}: cubesim reads .pt files, but writes tensors as .npy or .bin")
                copy = str(Path(folder) / f"{len(originals)}.npy")
                np.save(copy, to_numpy(load_pt(Path(name))))
                originals[copy] = name
                word = f"{prefix}={copy}" if prefix else copy
            words.append(word)
        _core.require_writable([*outputs], [*originals.values()])  # the command sees only the copies
        done = subprocess.run(words, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    for copy, name in originals.items():
        done.stderr = done.stderr.replace(copy, name)
    sys.stderr.write(done.stderr)
    return done.returncode


def print_dump_verification(found: DumpVerification) -> None:
    for row in found.calls:
        for warning in row.get("warnings", ()):
            print(f"cubesim: warning: {row['call']}: {warning}", file=sys.stderr)
        if "error" in row:
            print(f"{row['call']}: not checked: {row['error']}")
    matching = sum(row["match"] for row in found.calls)
    print(f"{matching} of {len(found.calls)} calls match")
    if first := found.first_difference:
        print(f"The first that differs is {first['call']}: {first['title']}")
        print(f"  {first['mismatches']} of {first['elements']} outputs differ, by up to {first['max_ulp']} ULP")
        print(f"  Cause: {first['cause']['text']}" if first["cause"] else "  No known cause accounts for them")


def verify_folder(line: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("cubesim verify", allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="what msprobe has dumped")
    parser.add_argument("--checkpoint")
    parser.add_argument("--x2-format")
    parser.add_argument("--ulp", type=int)
    parser.add_argument("--json", action="store_true")
    given = parse_options(parser, "device", line)
    found = verify_dump(
        given.folder, ulp=given.ulp, checkpoint=given.checkpoint, x2_format=given.x2_format, **given.options
    )
    if given.json:
        print(json.dumps(found.document, indent=1))
    else:
        print_dump_verification(found)
    return 0 if found else COMPARISON_FAILED


def run(line: Sequence[str]) -> int:
    if any(word.lower().endswith(".pt") for word in line):
        return run_with_npy_files(line)
    return verify_folder(line[2:])


def main() -> int:
    return exit_status(lambda: run(sys.argv[1:]), InputError, ImportError)
