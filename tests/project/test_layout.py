"""The rooms keep to their order, and the docs to the product."""

import re

import pytest
from product import ROOT, cubesim

ROOMS = ["base", "model", "kernels", "traces", "sim", "studies", "frontends/cli", "frontends/acl", "frontends/python"]


@pytest.mark.parametrize("room", ROOMS)
def test_a_room_uses_only_those_above_it(room):
    allowed = [room, *ROOMS[: min(ROOMS.index(room), ROOMS.index("frontends/cli"))]]
    sources = [path.read_text() for path in (ROOT / room).rglob("*.?pp")]
    assert sources
    for text in sources:
        assert all(header.startswith(tuple(allowed)) for header in re.findall(r'#include "(.*\.hpp)"', text))
        assert room == "sim" or "<systemc>" not in text


def test_the_docs_name_only_files_and_options_that_exist():
    commands = re.findall(r"^  (\w+)  ", cubesim("--help").stdout, re.MULTILINE)
    options = {
        option for command in commands for option in re.findall(r"--[\w-]+", cubesim(f"{command} --help").stdout)
    }
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    assert len(commands) >= 13
    for page in pages:
        text = page.read_text()
        assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", text)), page
        for line in re.findall(r"\bcubesim (?:" + "|".join(commands) + r") [^`\n]*", text):
            assert set(re.findall(r"--[\w-]+", line)) <= options, line
