"""Each way of installing runs the main job outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import yaml
from product import BUILD, ROOT, by_scale_word, cubesim, layer, refusal, run_program, saved

PIP = [sys.executable, "-m", "pip"]


def runs_the_main_job(command):
    tensors = layer()
    run_program(command, "run", *saved(**tensors).split(), "--out", "y.npy", "--trace", "t.json")
    return np.array_equal(np.load("y.npy"), by_scale_word(**tensors))


def test_cmake_install_gives_a_command_and_a_package():
    run_program("cmake", "--install", BUILD, "--prefix", Path("installed").resolve())
    root = Path("installed").rename("moved").resolve()
    assert runs_the_main_job(root / "bin/cubesim")
    run_program(root / "bin/cubesim", "examples", "project")
    run_program("cmake", "-S", "project", "-B", "project/build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={root}")
    run_program("cmake", "--build", "project/build")
    assert " 0 of 5217 outputs wrong" in run_program("project/build/quant_matmul").stdout
    assert (root / "lib64/libopapi.so").samefile(root / "lib64/libascendcl.so")


def test_env_prints_exports_that_survive_any_folder_name():
    root = Path("it's a $(touch ran) root").resolve()
    run_program("cmake", "--install", BUILD, "--prefix", Path("installed").resolve())
    Path("installed").rename(root)
    script = 'eval "$("$0" env)"; printf "%s\\n" "$ASCEND_OPP_PATH" "$LD_LIBRARY_PATH"'
    done = run_program("sh", "-euc", script, root / "bin/cubesim", LD_LIBRARY_PATH="/earlier")
    assert done.stdout.splitlines() == [f"{root}/opp", f"{root}/lib64:/earlier"]
    assert not Path("ran").exists()


def test_the_examples_are_copied_whole_and_replace_nothing():
    cubesim("examples")
    run_program("diff", "--recursive", "--exclude=__pycache__", ROOT / "examples", "examples")
    Path("examples/quantize.py").write_text("mine")
    assert "examples exists already" in refusal("examples")
    assert Path("examples/quantize.py").read_text() == "mine"


def test_setup_names_what_is_missing_where_there_is_no_apt():
    Path("bin").mkdir()
    for program in ("dirname", "python3", "c++"):
        Path("bin", program).symlink_to(shutil.which(program, path=os.defpath))
    done = subprocess.run(ROOT / "scripts/setup", env={"PATH": Path("bin").resolve()}, capture_output=True, text=True)
    assert done.returncode == 1
    assert ": cmake, ninja. " in done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The last commit, as `pip install git+file://...` builds it."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    folder = tmp_path_factory.mktemp("wheel")
    unoptimised = "--config-settings=cmake.build-type=None"  # which builds in half the time
    run_program(*PIP, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, unoptimised, f"git+{ROOT.as_uri()}")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run_program(sys.executable, "-m", "venv", "--without-pip", folder)
    run_program(*PIP, "--python", folder / "bin/python", "install", "--quiet", "--no-compile", wheel)
    return folder


def workflow_steps(name):
    """What one of the workflows that users copy runs, once it has installed cubesim."""
    steps = yaml.safe_load((ROOT / "examples/workflows" / name).read_text())["jobs"]["test"]["steps"]
    return steps[-1]["run"]


def in_shell(venv, script, **variables):
    return run_program("bash", "-euc", script, PATH=f"{venv}/bin:{os.environ['PATH']}", **variables).stdout


@pytest.mark.slow
def test_an_install_from_git_has_the_command_the_package_and_their_libraries(venv):
    assert runs_the_main_job(venv / "bin/cubesim")
    in_shell(venv, """python -c 'import cubesim; cubesim.simulate(8, 64, 64).save("run.json")'""")
    in_shell(venv, "python -m cubesim report run.json")
    assert Path("run.html").exists()
    (core,) = venv.rglob("cubesim/_core*.so")
    assert core.with_name("_core.pyi").exists()
    libraries = [line for line in run_program("ldd", core).stdout.splitlines() if "systemc" in line or "fmt" in line]
    assert libraries
    assert all(str(venv) in line for line in libraries)


@pytest.mark.slow
def test_the_wheel_runs_the_examples_and_serves_a_model_if_there_is_an_engine(wheel):
    engine = BUILD / "engine/bin/python"
    python = engine if engine.exists() else sys.executable
    done = subprocess.run([ROOT / "packaging/try_wheel", python, wheel], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr
    assert ("1 passed" in done.stdout) == engine.exists()


@pytest.mark.slow
def test_an_install_without_torch_names_the_extra(venv):
    done = subprocess.run([venv / "bin/python", "-m", "cubesim.torch_npu", "x.py"], capture_output=True, text=True)
    assert "pip install 'cubesim[torch]'" in done.stderr


@pytest.mark.slow
def test_the_aclnn_workflow_runs_on_an_install(venv):
    shutil.copy(ROOT / "examples/quant_matmul.cpp", "main.cpp")
    assert " 0 of 5217 outputs wrong" in in_shell(venv, workflow_steps("aclnn.yml"), CUBESIM_STRICT="1")


@pytest.mark.slow
def test_an_install_builds_times_and_traces_ascend_c(venv):
    np.arange(1024, dtype=np.float32).tofile("x.bin")
    script = 'cubesim cc "$SOURCE" && CUBESIM_TRACE=t.json CUBESIM_PROFILE=p.csv ./a.out with_aclnn'
    assert float(in_shell(venv, script, SOURCE=str(ROOT / "tests/ascendc/programs/idioms.asc"))) > 0
    assert "idioms.asc:" in Path("t.json").read_text()
    assert len(Path("p.csv").read_text().splitlines()) == 4


@pytest.mark.slow
def test_every_library_name_in_an_install_leads_to_the_one_runtime(venv):
    script = """
import ctypes, pathlib, sys
paths = sorted(pathlib.Path(sys.prefix).rglob("cubesim/root/**/lib*/lib[aon]*.so"))
libraries = [ctypes.CDLL(str(path)) for path in paths]
print(len(libraries), sum(library.aclInit(None) == 0 for library in libraries))
"""
    names, first_inits = map(int, run_program(venv / "bin/python", "-c", script).stdout.split())
    assert names > 20
    assert first_inits == 1


@pytest.mark.slow
def test_the_pytorch_workflow_runs_on_an_install(venv):
    Path("tests").mkdir()
    Path("tests/test_layer.py").write_text(
        "import subprocess, sys, torch, torch_npu\n"
        "def test_layer():\n"
        "    x, scale = torch_npu.npu_dynamic_quant(torch.full((4, 64), 127.0).half().npu())\n"
        "    weight = torch_npu.npu_format_cast(torch.ones(64, 32, dtype=torch.int8).npu(), 29)\n"
        "    ones = torch.ones(32).npu()\n"
        "    y = torch_npu.npu_quant_matmul(x, weight, ones, pertoken_scale=scale, output_dtype=torch.half)\n"
        "    assert (y == 64 * 127).all()\n"
        "    subprocess.run(['npu-smi', 'info'], check=True)\n"
        "    subprocess.run([sys.executable, '-c', 'import torch; torch.ones(1).npu()'], check=True)\n"
    )
    # torch is a long download, so it is borrowed from the environment that runs this test.
    script = "pytest() { python -m pytest $@; }; " + workflow_steps("pytorch.yml")
    assert "1 passed" in in_shell(venv, script, PYTHONPATH=sysconfig.get_path("purelib"))
