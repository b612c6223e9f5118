"""How the stand-in gets into a process, into its children, and into a cache."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from product import BUILD, ROOT, run_program

PATH = {"PYTHONPATH": f"{BUILD}/python:{ROOT}/reports"}

PARENT = """
import subprocess, sys, torch

def worker(rank, weight):
    print(torch.npu.get_device_name(), weight.device, sys.modules["torch_npu"].get_npu_format(weight).name, flush=True)
    weight += 1

if __name__ == "__main__":
    import torch_npu
    print(sys.argv[1:], torch.npu.get_soc_version(), flush=True)
    weight = torch_npu.npu_format_cast(torch.ones(2, 2, dtype=torch.int8).npu(1), 29)
    torch.multiprocessing.spawn(worker, (weight,))
    print(weight.tolist(), flush=True)
    subprocess.run([sys.executable, "-c", "import torch; print(torch.ones(1).npu())"], check=True)
    subprocess.run("npu-smi info -t board -i 0 | grep -o 310P3", shell=True, check=True)
"""


def test_nothing_changes_until_it_is_asked_for():
    quiet = "import sys, cubesim.torch_npu; print({'torch', 'torch_npu'} & set(sys.modules))"
    assert run_program(sys.executable, "-c", quiet, **PATH).stdout == "set()\n"


@pytest.mark.slow
def test_a_script_and_all_its_children_have_the_device():
    Path("script.py").write_text(PARENT)
    done = run_program(sys.executable, "-m", "cubesim.torch_npu", "--soc", "310P3", "script.py", "--soc", "x", **PATH)
    assert done.stdout.splitlines() == [
        "['--soc', 'x'] 202",
        "Ascend310P3 npu:1 FRACTAL_NZ",
        "[[2, 2], [2, 2]]",
        "tensor([1.], device='npu:0')",
        "310P3",
    ]


SUITE = """
import numpy as np, torch, torch_npu
from torch_npu.testing.common_utils import SupportedDevices, create_common_tensor
from torch_npu.testing.testcase import TestCase

class TestIt(TestCase):
    @SupportedDevices(["Ascend910B"])
    def test_it(self):
        self.assertEqual(torch.npu.get_device_name(), "Ascend910B4")
        host, there = create_common_tensor([np.float32, 2, (4, 4)], 1, 2)
        for compare in (self.assertEqual, self.assertRtolEqual):
            compare([host.exp()], [there.exp() + 1e-6])
            for wrong in (there + 0.01, there[:2], there * torch.nan):
                self.assertRaises(AssertionError, compare, host, wrong)

    @SupportedDevices(["Ascend310P"])
    def test_another_chip(self):
        self.fail()
"""


def test_a_suite_runs_with_the_plugin_and_only_with_it():
    Path("conftest.py").write_text("import subprocess, torch_npu; subprocess.run(['npu-smi', 'info'], check=True)")
    Path("test_it.py").write_text(SUITE)
    suite = [sys.executable, "-m", "pytest", "-q", "test_it.py"]
    done = run_program(*suite, "-p", "cubesim.torch_npu", "--cubesim-soc=910B4", **PATH)
    assert "1 passed, 1 skipped" in done.stdout
    with pytest.raises(subprocess.CalledProcessError):
        run_program(*suite, **PATH)


def started(**variables):
    Path("script.py").write_text("import torch; print(torch.ones(1).npu().item())")
    return subprocess.Popen(
        [sys.executable, "-m", "cubesim.torch_npu", "script.py"],
        env=os.environ | PATH | {"XDG_CACHE_HOME": os.path.abspath("cache")} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.slow
def test_processes_that_start_together_build_the_backend_once():
    for compiler, message in [("no-such-c++", "there is no compiler no-such-c++"), ("false", "false could not build")]:
        said = started(CXX=compiler).communicate()[0]
        assert message in said
        assert "Traceback" not in said
    outputs = [process.communicate()[0] for process in [started() for _ in range(3)]]
    assert all(output.endswith("1.0\n") for output in outputs)
    assert sum("building the npu device" in output for output in outputs) == 1
    assert started(CXX="no-such-c++").communicate()[0] == "1.0\n"
