"""Golden files, not validation: the stored answers are cubesim's own. scripts/golden rewrites them."""

import re
import runpy

import pytest
from product import COMMAND, ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts/golden"))


@pytest.mark.parametrize("kind", SCRIPT["GENERATORS"])
def test_nothing_has_changed(kind):
    for name, text in SCRIPT["GENERATORS"][kind](COMMAND).items():
        stored = (SCRIPT["FOLDER"] / name).read_text()
        assert text.splitlines() == stored.splitlines(), f"{name}: if that is meant, run scripts/golden {kind}"


def test_the_tilings_reach_every_rule_and_every_kernel_that_a_tiler_chooses():
    text = (SCRIPT["FOLDER"] / "tilings.txt").read_text()
    assert {int(rule) for rule in re.findall(r"rule (\d+)", text)} == set(range(1, 14)) - {5}
    assert set(re.findall(r"^  (\w+) \d", text, re.MULTILINE)) >= set(SCRIPT["KERNEL_CALLS"]) - {"cube_split_k"}
