"""The package works with the lowest version of each dependency that pyproject.toml admits."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from product import BUILD, ROOT, run_program

# Between them, these use every dependency. Older releases of Transformers lack the newest families.
TESTS = {
    "pytorch/test_loading.py": "llama or qwen2 or qwen3_moe or deepseek_v3] or granite or refused or does_not_know",
    "pytorch/test_torch_device.py": "",
    "pytorch/test_torch_streams.py": "",
    "pytorch/test_torch_layers.py": "",
    "pytorch/test_torch_dumps.py": "",
    "reports/test_reports.py": "stands_alone",
    "frontends/test_calibrate.py": "calibration_recovers",
}


def borrow_torch(requirement):
    """vLLM's environment has the lowest torch, which is most of the download. pip then finds it installed."""
    packages = f"lib/python3.{sys.version_info.minor}/site-packages"
    engine = BUILD / "engine" / packages
    if (engine / f"{requirement.replace('==', '-')}.0.dist-info").exists():
        for pattern in ("torch", "torch-*", "torchgen", "functorch", "nvidia*", "triton*"):
            for path in engine.glob(pattern):
                Path("venv", packages, path.name).symlink_to(path)


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the lowest versions have no wheels for this Python")
def test_the_lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for extra in project["optional-dependencies"].values() for each in extra]
    assert all(">=" in each for each in project["dependencies"] + extras)
    lowest = [each.replace(">=", "==") for each in project["dependencies"] + extras]
    run_program(sys.executable, "-m", "venv", "--without-pip", "venv")
    borrow_torch(next(each for each in lowest if each.startswith("torch==")))
    python = Path("venv/bin/python").absolute()
    run_program(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-compile",
        "--only-binary=:all:",
        *lowest,
        "pytest",
    )
    chosen = " or ".join(f"({Path(file).name} and ({words or 'test'}))" for file, words in TESTS.items())
    done = subprocess.run(
        [python, "-m", "pytest", "-q", "--show-capture=no", "-k", chosen, *(ROOT / "tests" / file for file in TESTS)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    shutil.rmtree("venv")  # it takes up to 5 GB
