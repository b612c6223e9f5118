"""These tests run the real vLLM, in the environment that `scripts/setup engine` makes."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest
from product import BUILD

collect_ignore_glob = [] if importlib.util.find_spec("vllm") else ["test_*.py"]


@pytest.fixture(autouse=True)
def users_shell(monkeypatch, tmp_path_factory):
    """vLLM's logs and caches stay out of the real home folder, and programs find this build as if it were installed."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(BUILD / "engine/cache"))
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    if (BUILD / "python").exists():  # packaging/try_wheel runs these tests on a real install
        monkeypatch.setenv("PATH", f"{BUILD}/bin", prepend=":")
        monkeypatch.setenv("PYTHONPATH", f"{BUILD}/python")
