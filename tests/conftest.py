import os

import pytest

from cubesim import _core


def pytest_collection_modifyitems(items):
    for item in items:
        if "QUICK_TESTS" in os.environ and item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.skip(reason="slow: scripts/test --all"))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with no settings of cubesim's or CANN's around it."""
    monkeypatch.chdir(tmp_path)
    variables = [f"CUBESIM_{name.upper()}" for name, _, _ in _core.options_of("device")]
    for name in (*variables, "ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "TUNE_BANK_PATH"):
        monkeypatch.delenv(name, raising=False)
