"""What shows only with many calls or many processes: memory, forks, and the rows of a shared profile."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from product import BUILD, run_program

import cubesim

LAUNCH = "import cubesim, numpy; cubesim.npu_dynamic_quant(numpy.ones((4, 64), 'f2'))"
PRELUDE = f"""
import os, subprocess, sys
LAUNCH = {LAUNCH!r}
def child(code=LAUNCH): return subprocess.Popen([sys.executable, "-c", code], env=dict(os.environ))
def peak_mb():  # getrusage would start from the parent's peak
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
"""


def python(script, **variables):
    return run_program(sys.executable, "-c", PRELUDE + script, PYTHONPATH=str(BUILD / "python"), **variables)


def task_ids():
    return [int(row["Task ID"]) for row in csv.DictReader(Path("p.csv").read_text().splitlines())]


@pytest.mark.parametrize(
    ("script", "rows"),
    [
        ("exec(LAUNCH); child().wait(); exec(LAUNCH)", 3),
        ("child().wait(); child().wait()", 2),
        ("for each in [child(LAUNCH + f'; exec({LAUNCH!r})' * 49) for _ in range(2)]: each.wait()", 100),
    ],
)
@pytest.mark.slow
def test_a_profile_has_the_rows_of_every_process_of_a_run_and_of_no_other_run(script, rows):
    python("exec(LAUNCH)", CUBESIM_PROFILE="p.csv")
    python(script, CUBESIM_PROFILE="p.csv")
    assert task_ids() == list(range(rows))


def test_a_script_that_sets_the_variables_itself_shares_its_profile_and_traces():
    python("""
os.environ.update(CUBESIM_PROFILE="p.csv", CUBESIM_TRACE="t.json")
child().wait(); exec(LAUNCH); child().wait()
""")
    assert task_ids() == [0, 1, 2]
    assert sorted(path.name for path in Path().glob("t.*")) == ["t.2.json", "t.3.json", "t.json"]


TWO_WORKERS = """
import multiprocessing
for _ in range(2):
    worker = multiprocessing.get_context("spawn").Process(target=exec, args=(LAUNCH,))
    worker.start(); worker.join()
"""


@pytest.mark.parametrize(
    "script",
    [
        "import cubesim; child().wait(); child().wait()",
        "child().wait(); child('import cubesim').wait(); exec(LAUNCH)",
        TWO_WORKERS,
    ],
    ids=["children", "an idle child", "workers"],
)
@pytest.mark.slow
def test_a_script_that_sets_the_variable_keeps_the_rows_of_children_that_run_in_turn(script):
    Path("p.csv").write_text("of an earlier run")
    python(f'os.environ["CUBESIM_PROFILE"] = "p.csv"\n{script}')
    assert task_ids() == [0, 1]


@pytest.mark.parametrize("folder", [".", "absent"])
@pytest.mark.slow
def test_a_child_with_its_own_temporary_folder_adds_to_the_profile(folder):
    python(f"exec(LAUNCH); os.environ['TMPDIR'] = {folder!r}; child().wait()", CUBESIM_PROFILE="p.csv")
    assert task_ids() == [0, 1]


def test_a_profile_that_is_emptied_after_a_warm_up_gets_its_header_again():
    python("exec(LAUNCH); open('p.csv', 'w').close(); exec(LAUNCH)", CUBESIM_PROFILE="p.csv")
    assert task_ids() == [1]


@pytest.mark.parametrize("at_the_limit", ["SIG_IGN", "SIG_DFL"])
def test_a_full_disk_tears_no_row(at_the_limit):
    script = f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.{at_the_limit})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5003, 5003))
for _ in range(100): exec(LAUNCH)
"""
    with pytest.raises(subprocess.CalledProcessError):
        python(script, CUBESIM_PROFILE="p.csv")
    text = Path("p.csv").read_text()
    assert text.endswith("\n")
    assert len(task_ids()) > 5
    assert len({len(row) for row in csv.reader(text.splitlines())}) == 1


@pytest.mark.parametrize(
    "m", [4, pytest.param(20_000_000, marks=pytest.mark.slow)], ids=["short calls", "one long call"]
)
def test_a_child_forked_while_another_thread_reads_the_clock_can_launch(m):
    done = python(f"""
import cubesim, numpy, signal, threading, time
from cubesim._core import milliseconds_between, now
signal.alarm(60)
def benchmark():
    for rows in range(1, 10**6):
        start = now()
        cubesim.npu_dynamic_quant(numpy.ones(({m} // 4 + rows % 500, 8), "f2"), threads=1)
        end = now()
        timing.set()
        milliseconds_between(start, end)
timing = threading.Event()
threading.Thread(target=benchmark, daemon=True).start()
timing.wait()
for _ in range(8):
    time.sleep(0.01)
    if (pid := os.fork()) == 0:
        signal.alarm(10); exec(LAUNCH); os._exit(0)
    print(os.waitpid(pid, 0)[1], end="", flush=True)
os._exit(0)
""")
    assert done.stdout == "0" * 8


@pytest.mark.slow
@pytest.mark.parametrize("event", ["", "start = now()"])
def test_memory_levels_off_when_the_routing_changes_at_every_call(event):
    done = python(f"""
import cubesim, numpy as np
from cubesim._core import now
{event}
random, x, weight = np.random.default_rng(0), np.ones((2, 32), "i1"), np.ones((1024, 32, 32), "i1")
for _ in range(2):
    for _ in range(1200):
        sizes = np.bincount(random.choice(1024, 2), minlength=1024)
        cubesim.npu_grouped_matmul(
            [x], [weight], group_list=sizes, group_list_type=1, group_type=0, split_item=2, output_dtype="int32"
        )
    print(peak_mb())
""")
    first_mb, second_mb = map(int, done.stdout.split())
    assert second_mb - first_mb < 20


def test_rows_after_the_last_group_hold_garbage():
    x, weight = np.ones((6, 32), "i1"), np.ones((2, 32, 32), "i1")
    [out] = cubesim.npu_grouped_matmul(
        [x], [weight], group_list=np.int64([1, 3]), group_type=0, split_item=2, output_dtype="int32"
    )
    assert (out[:3] == 32).all()
    assert out[3:].view(np.uint8).all()


def test_python_is_told_of_a_trace_that_is_not_written(monkeypatch):
    monkeypatch.setenv("CUBESIM_TRACE", "t.json")
    monkeypatch.setenv("CUBESIM_TRACE_WINDOW", "1000:2000")
    with pytest.warns(cubesim.CubesimWarning, match="was not written"):
        cubesim.npu_dynamic_quant(np.ones((4, 64), "f2"))


def test_rows_after_the_last_group_cost_no_memory_and_each_output_has_its_own():
    done = python("""
import numpy as np, cubesim
x, weight = np.ones((8192, 32), "i1"), np.ones((2, 32, 2048), "i1")
def call():
    modes = dict(group_type=0, split_item=2, output_dtype="int32")
    return cubesim.npu_grouped_matmul([x], [weight], group_list=np.int64([1, 3]), **modes)[0]
before = peak_mb()
outputs = [call() for _ in range(4)]
print(peak_mb() - before)
outputs[0][:] = 0
os.closerange(3, 1000)
other_files = [open(sys.executable, "rb") for _ in range(20)]
for out in (outputs[1], call()):
    assert (out[:3] == 32).all() and out[3:].view(np.uint8).all()
""")
    assert int(done.stdout) < 30  # each output has 64 MB


def test_views_of_every_other_element_cost_no_more_memory_than_their_copies():
    done = python(f"""
sys.path.append({str(Path(__file__).parents[1] / "support")!r})
import numpy as np
from ctypes import byref, c_int64, c_uint64, c_void_p
from c_api import TO_DEVICE, TO_HOST, Device
device, side = Device("910B3"), 1024
def every_other(memory, dtype, offset):
    return device.describe(memory, (side, side), (2 * side * side,), dtype, strides=(2 * side, 2), offset=offset)
def quantize(x, y):
    size, executor, scale = c_uint64(), c_void_p(), device.upload(np.ones(side, "f2"))
    modes = False, b"round", 2, byref(size), byref(executor)
    assert device.acl.aclnnAscendQuantGetWorkspaceSize(x, scale, None, *modes[:3], y, *modes[3:]) == 0
    assert device.acl.aclnnAscendQuant(device.allocate(size.value + 1), size, executor, None) == 0
x = (np.arange(2 * side * side) % 101).astype("f2")
source, target, y = device.allocate(x.nbytes), device.allocate(x.size), np.zeros(x.size, "i1")
device.copy(source, c_void_p(x.ctypes.data), x.nbytes - 8, TO_DEVICE)
before = peak_mb()
quantize(every_other(source, "float16", 1), every_other(target, "int8", 0))
print(peak_mb() - before)
assert device.acl.aclrtSynchronizeDevice() == 0
device.copy(c_void_p(y.ctypes.data), target, y.size, TO_HOST)
assert np.array_equal(y[:-4:2], x[1:-4:2]) and y[1::2].all()
""")
    assert int(done.stdout) < 30
    assert "4 of the bytes of x were never written" in done.stderr
