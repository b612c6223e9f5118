"""The libraries keep to their order."""

import re

import pytest
from product import ROOT

ENGINE = ["base", "model", "traces", "sim", "kernels", "device", "studies"]
TORCH_BACKEND = ROOT / "frontends/python/cubesim/torch_npu/backend"
MAY_USE = {
    "base": [],
    "model": ["base"],
    "traces": ["base", "model"],
    "sim": ["base", "model", "traces"],
    "kernels": ["base", "model"],
    "device": ["base", "model", "traces", "sim", "kernels"],
    "studies": ENGINE,
    "frontends/cli": ENGINE,
    "frontends/acl": ENGINE,
    "frontends/ascendc": ENGINE,
    "frontends/python": ENGINE,
}


@pytest.mark.parametrize("library", MAY_USE)
def test_a_library_uses_only_those_that_it_may(library):
    allowed = [library, *MAY_USE[library]]
    sources = [path.read_text() for path in (ROOT / library).rglob("*.?pp") if path.parent != TORCH_BACKEND]
    assert sources
    for text in sources:
        assert all(header.startswith(tuple(allowed)) for header in re.findall(r'#include "(.*\.hpp)"', text))
        assert library == "sim" or "<systemc>" not in text


def test_the_torch_backend_includes_nothing_that_the_wheel_lacks():
    sources = "".join(path.read_text() for path in TORCH_BACKEND.glob("*.?pp"))
    assert set(re.findall(r'#include "(.*)"', sources)) == {path.name for path in TORCH_BACKEND.glob("*.hpp")}


def test_the_device_has_no_type_or_constant_of_the_c_api():
    for path in (ROOT / "device").rglob("*.?pp"):
        code = re.sub(r'"(?:[^"\\\n]|\\.)*"|//.*', "", path.read_text())
        assert not re.search(r"\b(acl|ACL)", code), path


def test_the_toolkit_and_the_general_studies_name_no_operator():
    operators = [path.parent.name for path in (ROOT / "kernels").glob("*/operator.hpp")]
    assert "quant_matmul" in operators
    for folder in ("kernels/toolkit", "studies/verify", "studies/sweep", "studies/correlate", "studies/exec"):
        for path in (ROOT / folder).rglob("*.?pp"):
            assert not any(f'#include "kernels/{name}/' in path.read_text() for name in operators), path


def test_the_architecture_page_states_these_dependencies():
    page = (ROOT / "docs/reference/architecture.md").read_text()
    stated = dict(re.findall(r"^\| `(\w+)/` \|.*\| ([^|]+) \|$", page, re.MULTILINE))
    for index, folder in enumerate(ENGINE):
        in_words = {"nothing": [], "all of the above": ENGINE[: index + 1]}
        assert in_words.get(stated[folder], stated[folder].split(", ")) == MAY_USE[folder]
