"""Traces, as the real Perfetto UI reads them."""

import json
import re
from pathlib import Path

import pytest
from perfetto import perfetto
from product import answer

pytestmark = pytest.mark.slow

# An arrow means the WAIT that has its SET's flag, and that ends as soon as that SET arrives.
ARROWS = """
    select source.name, target.name, target.ts + target.dur - source.ts - source.dur,
           extract_arg(source.arg_set_id, 'args.detail'), extract_arg(target.arg_set_id, 'args.detail')
    from flow join slice source on source.id = slice_out join slice target on target.id = slice_in
"""

SLICES_OF_CORES = """
    select str_split(process.name, ' ', 1), count(*)
    from slice join thread_track on thread_track.id = track_id join thread using (utid) join process using (upid)
    group by upid
"""


@pytest.fixture(scope="module")
def viewer():
    with perfetto() as opened:
        yield opened


def joins_a_set_to_its_wait(soc, source, target, nanoseconds_apart, set_text, wait_text):
    if (source, target) != ("SET_FLAG", "WAIT_FLAG"):
        return False
    (set_mnemonic, *set_flag), (_, *wait_flag) = set_text.split(), wait_text.split()
    # A flag between cores names its pipe only where it is set.
    between_cores = set_mnemonic == "XSET"
    latency_ns = 1e3 * soc["cross_flag_latency" if between_cores else "flag_latency"] / soc["clock_mhz"]
    return abs(nanoseconds_apart - latency_ns) <= 4 and set_flag[between_cores:] == wait_flag


@pytest.mark.parametrize(
    "run",
    [
        pytest.param("--m 512 --k 4096 --n 4096 --per-token --out-dtype bfloat16", id="A2"),
        pytest.param("--soc 310P3 --m 200 --k 512 --n 520 --x2-format nd", id="310P with a conversion"),
        pytest.param("--m 2048 --k 2048 --n 2048 --trace-slices 1500 --trace-window 10:", id="cut"),
    ],
)
def test_a_trace_opens_cleanly(viewer, run):
    soc = answer("socs", answer(f"run {run} --trace t.json")["soc"])
    phases = [event["ph"] for event in json.loads(Path("t.json").read_text())["traceEvents"]]
    viewer.open("t.json")
    assert viewer.rows("select name, value from stats where severity != 'info' and value > 0") == []
    assert viewer.rows("select count(*), sum(dur <= 0), sum(depth > 0) from slice") == [[phases.count("X"), 0, 0]]
    arrows = viewer.rows(ARROWS)
    assert len(arrows) == phases.count("s") > 50
    assert [arrow for arrow in arrows if not joins_a_set_to_its_wait(soc, *arrow)] == []


def test_cores_with_equal_work_are_in_order_after_the_marked_critical_one(viewer):
    critical = answer("run --op dynamic_quant --m 2560 --k 1024 --trace t.json")["critical_core"]
    viewer.open("t.json")
    viewer.page.wait_for_function("() => window.app.trace.workspace.children.length >= 40")
    titles = viewer.page.evaluate("() => window.app.trace.workspace.children.map((track) => track.name)")
    shown = [title.split()[1:3] for title in titles if "core" in title]
    slices = dict(viewer.rows(SLICES_OF_CORES))
    assert [core for core, mark in shown if mark == "(critical)"] == [critical]
    # This version of the UI ignores the trace's own order, and puts the cores with the most slices first.
    for count in set(slices.values()):
        equals = [core for core, _ in shown if slices[core] == count]
        assert equals == sorted(equals, key=lambda core: (core != critical, int(re.search(r"\d+", core)[0])))
