"""The rooms keep to their order, and the docs to the product."""

import re
import sys

import pytest
from product import BUILD, ROOT, cubesim, run_program

ENGINE = ["base", "model", "traces", "sim", "kernels", "studies"]
MAY_USE = {
    "base": [],
    "model": ["base"],
    "traces": ["base", "model"],
    "sim": ["base", "model", "traces"],
    "kernels": ["base", "model"],
    "studies": ENGINE,
    "frontends/cli": ENGINE,
    "frontends/acl": ENGINE,
    "frontends/python": ENGINE,
}


@pytest.mark.parametrize("room", MAY_USE)
def test_a_room_uses_only_those_that_it_may(room):
    allowed = [room, *MAY_USE[room]]
    sources = [path.read_text() for path in (ROOT / room).rglob("*.?pp")]
    assert sources
    for text in sources:
        assert all(header.startswith(tuple(allowed)) for header in re.findall(r'#include "(.*\.hpp)"', text))
        assert room == "sim" or "<systemc>" not in text


def test_the_toolkit_and_the_general_studies_name_no_operator():
    operators = [path.parent.name for path in (ROOT / "kernels").glob("*/operator.hpp")]
    assert "quant_matmul" in operators
    for folder in ("kernels/toolkit", "studies/verify", "studies/sweep", "studies/correlate", "studies/exec"):
        for path in (ROOT / folder).rglob("*.?pp"):
            assert not any(f'#include "kernels/{name}/' in path.read_text() for name in operators), path


@pytest.mark.parametrize("page", ["python.md", "pytorch.md"])
def test_the_python_in_the_docs_runs(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    run_program(sys.executable, "-c", "\n".join(blocks), PYTHONPATH=f"{BUILD}/python:{ROOT}/reports")


def test_the_docs_name_only_files_and_options_that_exist():
    commands = re.findall(r"^  (\w+)  ", cubesim("--help").stdout, re.MULTILINE)
    options = {
        option for command in commands for option in re.findall(r"--[\w-]+", cubesim(f"{command} --help").stdout)
    }
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    assert len(commands) >= 13
    for page in pages:
        text = page.read_text()
        assert all((page.parent / link).exists() for link in re.findall(r"(?<!\[)\]\((?!http)([^)#]+)", text)), page
        for line in re.findall(r"\bcubesim (?:" + "|".join(commands) + r") [^`\n]*", text):
            assert set(re.findall(r"--[\w-]+", line)) <= options, line
