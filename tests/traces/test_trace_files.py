"""What --trace and --vcd write, and how their options narrow it."""

import json
import random
import resource
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from product import answer, cubesim, refusal
from vcdvcd import VCDVCD

from cubesim import simulate

LAYER = "run --m 512 --k 4096 --n 4096 --per-token --out-dtype bfloat16"
CONVERTED = "run --soc 310P3 --m 200 --k 512 --n 520 --x2-format nd"


class Trace:
    def __init__(self, line, **options):
        self.run = answer(f"{line} --trace t.json --vcd t.vcd", **options)
        self.text = Path("t.json").read_text()
        whole = json.loads(self.text)
        self.about, self.events = whole["otherData"], whole["traceEvents"]
        self.slices = [event for event in self.events if event["ph"] == "X" and event["pid"] != "launches"]
        self.work = [each for each in self.slices if not each["name"].startswith(("SET_", "WAIT_"))]
        self.cores = {each["pid"] for each in self.slices}

    def busy_us(self):
        busy = Counter()
        for each in self.work:
            busy[each["pid"], each["tid"]] += each["dur"]
        return busy


def end_of(event):
    return event["ts"] + event["dur"]


def wires():
    waveform = VCDVCD("t.vcd")
    return {tuple(name.removeprefix("chip.").rsplit(".", 1)): waveform[name].tv for name in waveform.signals}


def test_a_trace_has_every_pipe_and_every_mmad_with_its_operands():
    trace = Trace(LAYER)
    assert len({(event["pid"], event["tid"]) for event in trace.events}) == 20 * (6 + 4)
    mmads = [each["args"]["detail"] for each in trace.work if each["name"] == "MMAD"]
    assert len(mmads) == 4 * 16 * 32
    assert all("m128 n256 k128" in operands for operands in mmads)
    assert (trace.about["omitted_slices"], trace.about["note"]) == (0, "")
    assert "trace_note" not in trace.run
    assert min(each["ts"] for each in trace.slices) == 0
    assert trace.run["duration_us"] == answer(LAYER)["duration_us"]


def test_waits_say_what_they_wait_for():
    reasons = {each["args"]["reason"] for each in Trace(LAYER).slices if each["name"].startswith("WAIT")}
    assert "L1 B ready: waits for MTE2 to finish COPY (loads from DRAM)" in reasons
    assert "slot full: waits for FIXP of core7.cubecore0 to finish FIXPIPE (writing sums out of L0C)" in reasons


@pytest.mark.parametrize("seed", range(12))
def test_any_trace_keeps_its_limit_and_the_viewers_rules(seed):
    draw = random.Random(seed)
    chip = draw.choice(
        ["310P3 --transpose-x2", "310P3 --x2-format nd", "910B3", "910B2 --per-token", "910B4 --transpose-x2"]
    )
    m, k, n = (draw.randint(1, 700) for _ in range(3))
    limit = draw.choice([1, 30, 400, 3000, 150_000])
    cores = draw.choice(["", "--trace-cores all", "--trace-cores 0", "--trace-window 2:9"])
    trace = Trace(f"run --soc {chip} --m {m} --k {k} --n {n} --trace-slices {limit} {cores}")
    assert len(trace.slices) <= limit
    assert bool(trace.about["note"]) == (trace.about["omitted_slices"] > 0)

    # MindStudio Insight's rules.
    assert trace.text.index('"profilingType":"op"') < trace.text.index("[")
    assert all(event["pid"] and event["tid"] and event["ph"] in "MXstC" for event in trace.events)

    ends = defaultdict(float)
    for each in trace.slices:
        assert each["dur"] > 0
        assert each["ts"] >= ends[each["pid"], each["tid"]] - 1e-6
        ends[each["pid"], each["tid"]] = end_of(each)
    names = {(each["pid"], each["tid"], each["ts"]): each["name"] for each in trace.slices}
    arrows = [event for event in trace.events if event["ph"] in "st"]
    for tail, head in zip(arrows[::2], arrows[1::2], strict=True):
        assert [names[end["pid"], end["tid"], end["ts"]] for end in (tail, head)] == ["SET_FLAG", "WAIT_FLAG"]
        assert (tail["ph"], head["ph"], tail["id"]) == ("s", "t", head["id"])
        assert tail["ts"] <= head["ts"]


def test_a_large_run_is_traced_whole_on_its_critical_cores():
    line = "run --m 8192 --k 4096 --n 4096 --per-token"
    trace = Trace(line)
    group = trace.run["critical_core"].split(".")[0]
    assert trace.cores == {f"{group}.cubecore0", f"{group}.veccore0"}
    assert max(map(end_of, trace.work)) > 0.98 * trace.run["duration_us"]
    assert not any(each["name"] == "SUMMARY" for each in trace.work)
    assert len(trace.text) < 15e6
    assert len({event["pid"] for event in trace.events if event["ph"] == "C"} | trace.cores) == 40
    assert group in trace.about["note"]
    assert trace.about["note"] == trace.run["trace_note"]
    assert trace.about["note"] in cubesim(f"{line} --vcd t.vcd").stdout
    assert trace.about["note"] in Path("t.vcd").read_text()


def test_past_the_limit_summaries_keep_each_pipes_time_and_the_waveform_is_unknown():
    whole = Trace(f"{LAYER} --trace-cores 3")
    cut = Trace(f"{LAYER} --trace-cores 3 --trace-slices 600")
    summaries = [each for each in cut.work if each["name"] == "SUMMARY"]
    summed = sum(int(each["args"]["detail"].split()[0]) for each in summaries)
    assert len(cut.work) - len(summaries) + summed == len(whole.work)
    assert cut.busy_us() == pytest.approx(whole.busy_us(), rel=0.01, abs=0.02)
    assert max(map(end_of, cut.work)) == pytest.approx(max(map(end_of, whole.work)), abs=0.01)

    (picosecond, level), *others = {changes[-1] for changes in wires().values()}
    assert (level, others) == ("x", [])
    assert f"is cut at {picosecond / 1e6:.1f} us" in Path("t.vcd").read_text()


@pytest.mark.parametrize(
    ("choice", "cores"),
    [
        ("3", {"core3.cubecore0", "core3.veccore0"}),
        ("Core1.VecCore0,18-99", {"core1.veccore0", *(f"core{n}.{c}core0" for n in (18, 19) for c in ("cube", "vec"))}),
        ("0-1.cubecore0", {"core0.cubecore0", "core1.cubecore0"}),
    ],
)
def test_cores_can_be_chosen(choice, cores):
    trace = Trace(f"{LAYER} --trace-cores {choice}")
    assert {event["pid"] for event in trace.events} == {core for core, _ in wires()} == cores
    assert f"{len(cores)} of the 40 cores" in Path("t.vcd").read_text()


def test_a_window_holds_just_the_work_that_meets_it():
    whole = Trace(f"{LAYER} --trace-cores critical")
    assert whole.run["critical_core"] in whole.cores
    part = Trace(f"{LAYER} --trace-cores critical --trace-window 20:30.5")
    surely, perhaps = (
        [each for each in whole.work if end_of(each) > 20 + margin and each["ts"] < 30.5 - margin]
        for margin in (0.004, -0.004)
    )
    assert 50 < len(surely) <= len(part.work) <= len(perhaps)
    assert all(end_of(each) > 19.99 and each["ts"] < 30.51 for each in part.slices)
    assert all(changes[0] == (0, "x") and changes[-1] == (30_500_000, "x") for changes in wires().values())
    assert "cut to the window from 20.000 to 30.500 us" in Path("t.vcd").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trace-cores 20", "no core20 to trace: this run has core0.cubecore0 to core19.veccore0"),
        ("--trace-cores core1.veccore5", "no core1.veccore5"),
        ("--trace-cores 5-2", "backwards"),
        ("--trace-cores cube", "as in 0,4-7"),
        ("--trace-window 5", "FROM:TO"),
        ("--trace-window 9:3", "ends after its start"),
        ("--trace-window 1e6:", "the run ends at"),
        ("--trace-slices 0", "from 1 to 3000000"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused_and_keeps_the_old_trace(options, message):
    Path("t.json").write_text("old")
    assert message in refusal(f"{LAYER} --trace t.json {options}")
    assert Path("t.json").read_text() == "old"


def test_conversions_show_before_the_matmul():
    trace = Trace(CONVERTED)
    *conversions, matmul = (event for event in trace.events if event["ph"] == "X" and event["pid"] == "launches")
    assert [each["name"] for each in conversions] == [each["name"] for each in trace.run["conversions"]] != []
    assert (matmul["dur"], end_of(matmul)) == pytest.approx((trace.run["duration_us"], trace.run["total_us"]), abs=2e-3)
    assert any(end_of(each) < matmul["ts"] and each["tid"] == "MTE3" for each in trace.work)
    assert all(each["ts"] > matmul["ts"] for each in trace.work if each["name"] == "MMAD")


def test_the_waveform_is_high_for_as_long_as_the_counters_say():
    counters = Trace(LAYER).run["counters"]
    assert "cut" not in Path("t.vcd").read_text()
    high_us = Counter()
    all_wires = wires()
    for (core, pipe), changes in all_wires.items():
        assert changes[-1][1] == "0"
        high_us["vec" in core, pipe] += sum(time if level == "0" else -time for time, level in changes) / 1e6 / 20
    assert len(all_wires) == 200
    assert high_us[False, "CUBE"] == pytest.approx(counters["mac_us"], rel=1e-4)
    assert high_us[False, "MTE2"] == pytest.approx(counters["mte2_us"], rel=1e-4)
    assert high_us[True, "VECTOR"] == pytest.approx(counters["vec_us"], rel=1e-4)


@pytest.mark.slow
def test_tracing_a_huge_run_fits_300_mb_and_reaches_its_end():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (300_000_000, 300_000_000))

    trace = Trace("run --m 8192 --k 8192 --n 8192 --per-token --trace-cores all", preexec_fn=limit)
    assert 130_000 < len(trace.slices) <= 150_000
    assert max(map(end_of, trace.work)) > 0.99 * trace.run["duration_us"]


def test_python_takes_the_same_choices():
    Trace(f"{LAYER} --trace-cores 1-2 --trace-window 10:20 --trace-slices 500")
    choices = {"trace_cores": range(1, 3), "trace_window": (10, 20), "trace_slices": 500}
    simulate(512, 4096, 4096, per_token=True, out_dtype="bfloat16", trace="python.json", **choices)
    assert Path("python.json").read_text() == Path("t.json").read_text()


@pytest.mark.parametrize("limit", ["", "--trace-slices 3000"])
def test_the_critical_group_comes_first_and_the_others_follow_in_order(limit):
    trace = Trace(f"{LAYER} {limit}")
    critical = int(trace.run["critical_core"].removeprefix("core").partition(".")[0])
    groups = [critical, *(group for group in range(20) if group != critical)]
    cores = [f"core{group}.{member}" for group in groups for member in ("cubecore0", "veccore0")]
    names = {each["pid"]: each["args"]["name"] for each in trace.events if each["name"] == "process_name"}
    places = {each["pid"]: each["args"]["sort_index"] for each in trace.events if each["name"] == "process_sort_index"}
    assert sorted(names, key=names.get) == sorted(places, key=places.get) == cores
    assert [core for core, name in names.items() if name.endswith("(critical)")] == cores[:2]
