"""Each way of installing runs the main job outside the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from product import BUILD, ROOT, by_scale_word, layer, run_program, saved


def runs_the_main_job(command):
    tensors = layer()
    run_program(command, "run", *saved(**tensors).split(), "--out", "y.npy", "--trace", "t.json")
    return np.array_equal(np.load("y.npy"), by_scale_word(**tensors))


def test_cmake_install_gives_a_command_and_a_package():
    run_program("cmake", "--install", BUILD, "--prefix", Path("installed").resolve())
    root = Path("installed").rename("moved").resolve()
    assert runs_the_main_job(root / "bin/cubesim")
    shutil.copytree(ROOT / "examples", "project")
    run_program("cmake", "-S", "project", "-B", "project/build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={root}")
    run_program("cmake", "--build", "project/build")
    assert " 0 of 5217 outputs wrong" in run_program("project/build/quant_matmul").stdout
    assert (root / "lib64/libopapi.so").samefile(root / "lib64/libascendcl.so")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_a_wheel_built_from_git_carries_everything():
    """It is built from the last commit, as `pip install git+file://...` would build it."""
    unoptimised = "--config-settings=cmake.build-type=None"  # which builds in half the time
    run_program(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", unoptimised, f"git+{ROOT.as_uri()}")
    (wheel,) = Path().glob("cubesim-*.whl")
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert all(part in names for part in ("libsystemc", "py.typed", "_core.pyi", "page.html"))

    run_program(sys.executable, "-m", "venv", "--without-pip", "venv")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--quiet", "--no-compile", wheel],
        check=True,
    )
    assert runs_the_main_job("venv/bin/cubesim")
    run_program("venv/bin/python", "-c", "import cubesim; cubesim.simulate(8, 64, 64).save('run.json')")
    run_program("venv/bin/cubesim", "report", "run.json")
    assert Path("run.html").exists()
    (core,) = Path("venv").rglob("cubesim/_core*.so")
    assert all(
        "/venv/" in line for line in run_program("ldd", core).stdout.splitlines() if "systemc" in line or "fmt" in line
    )
