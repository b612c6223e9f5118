"""Builds and runs Ascend C programs."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from product import ROOT, cubesim

PROGRAMS = ROOT / "tests/ascendc/programs"

# The quick suite builds with one of them.
COMPILERS = ["g++", pytest.param("clang++", marks=pytest.mark.slow)]


def using(compiler):
    found = shutil.which(compiler) or shutil.which(f"{compiler}-19")
    if not found:
        pytest.skip(f"there is no {compiler}")
    return os.environ | {"CUBESIM_CXX": found}


@dataclass
class Program:
    source: Path
    path: Path

    def __call__(self, line="", status=0, **variables):
        command = [self.path, *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | variables)
        assert done.returncode == status, done.stderr
        return done

    def place(self, label):
        """FILE:LINE of the line that ends in `// at: label`."""
        lines = self.source.read_text().splitlines()
        (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// at: {label}"))
        return f"{self.source}:{number}"


def build(name, folder, compiler, *options):
    program = Program(PROGRAMS / name, Path(folder).resolve() / "program")
    cubesim("cc -Wall -Wextra -Werror", program.source, "-o", program.path, *options, env=using(compiler))
    return program
