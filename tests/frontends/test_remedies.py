"""`tune` for every operator, its remedies, and ranges of m."""

from pathlib import Path

import pytest
from product import answer, cubesim

import cubesim as api

DECODE = "--soc 910_9382 --k 7168 --n 2112 --per-token --out-dtype bfloat16"
EXPERTS = "--soc 910_9382 --op grouped_matmul --k 7168 --n 4096 --per-token --out-dtype bfloat16"


def replayed_us(call, options):
    return answer(f"run {call} {options}")["duration_us"]


def test_remedies_are_ranked_and_each_replays():
    call = f"--m 32 {DECODE}"
    found = answer(f"tune {call} --effort 0.05")
    times = {each["kind"]: each["duration_us"] for each in found["remedies"]}
    assert list(times.values()) == sorted(times.values())
    assert max(times["static_graph"], times["prefetch"]) < found["best"]["duration_us"]
    assert times["static_graph_and_prefetch"] < min(times["static_graph"], times["prefetch"])
    for remedy in found["remedies"]:
        assert not remedy["replay"] or replayed_us(call, remedy["replay"]) == remedy["duration_us"]
    assert "compile a graph for this shape" in cubesim(f"tune {call} --effort 0.01").stdout


def test_no_remedy_is_one_that_is_in_use_or_cannot_work():
    in_use = answer(f"tune --m 32 {DECODE} --static-graph --warm-weights --effort 0.01")
    past_l2 = answer("tune --soc 910B4 --m 16 --k 16384 --n 16384 --effort 0.001")
    assert not {"static_graph", "prefetch"} & {each["kind"] for each in in_use["remedies"]}
    assert "prefetch" not in {each["kind"] for each in past_l2["remedies"]}


def test_the_advised_capacity_is_the_least_of_the_fastest():
    call = f"{EXPERTS} --group-sizes {','.join(['32'] * 8)}"
    remedies = {each["kind"]: each for each in answer(f"tune {call} --effort 0.01")["remedies"]}
    times = {
        row["problem"]["m"]: row["duration_us"] for row in (answer(f"run {call} --m {m}") for m in (256, 257, 512))
    }
    assert remedies["capacity"]["rows"] == [257]
    assert remedies["capacity"]["duration_us"] == times[257] <= times[512] < times[256]
    assert replayed_us(call, remedies["capacity"]["replay"]) == times[257]


@pytest.mark.parametrize(("m", "sizes"), [(512, [400, *[0] * 31]), (4096, [1] * 32)])
def test_a_vector_kernel_with_groups_is_given_a_larger_or_a_smaller_capacity(m, sizes):
    call = f"--op dequant_swiglu --k 1024 --m {m} --group-sizes {','.join(map(str, sizes))}"
    [capacity] = [each for each in answer(f"tune {call} --effort 0.01")["remedies"] if each["kind"] == "capacity"]
    assert replayed_us(call, capacity["replay"]) == capacity["duration_us"] < 0.5 * replayed_us(call, "")


def test_the_advised_hint_replays():
    call = "--op grouped_matmul --m 4096 --experts 8 --k 512 --n 4096 --per-token"
    [hint] = [each for each in answer(f"tune {call} --effort 0.01")["remedies"] if each["kind"] == "tuning_config"]
    assert replayed_us(call, hint["replay"]) == hint["duration_us"] < 0.95 * replayed_us(call, "")


def test_a_range_gets_a_bank_that_slows_no_size_down():
    layer = "--k 1024 --n 1536 --per-token"
    found = answer(f"tune --m 1,2,16,24,32 {layer} --effort 0.03 --emit-bank bank.json")
    assert Path("bank.json").read_text() == "".join(found["bank_entries"])
    assert 0 < len(found["bank_entries"]) < len(found["tunings"]) == 5
    for tuning in found["tunings"]:
        banked = answer(f"run --m {tuning['problem']['m']} {layer} --bank bank.json")["duration_us"]
        assert banked == (tuning["bank"] or tuning["vendor"])["duration_us"] <= tuning["vendor"]["duration_us"]
    assert "With the bank" in cubesim(f"tune --m 8:16:8 {layer} --effort 0.01").stdout


@pytest.mark.slow
def test_python_tunes_a_range_and_other_operators():
    found = api.tune_range([8, 64], 512, 512, effort=0.01)
    assert found.tunings[64].vendor.duration_us == api.simulate(64, 512, 512).duration_us
    assert found.tunings[8].remedies[0].gain_pct > 1
    assert list(api.tune_range([8], 512, 512, effort=0.01).tunings) == [8]
    assert api.tune(64, 512, op="dynamic_quant", effort=0.05).best.gain_pct >= 0
    with pytest.raises(api.InputError, match="tune_range"):
        api.tune([8, 64], 512, 512)


@pytest.mark.parametrize(
    "call",
    [
        "--op grouped_matmul --m 96 --experts 4 --k 512 --n 768 --per-token",
        "--op grouped_swiglu --m 96 --experts 4 --k 512 --n 768",
        "--op grouped_swiglu --m 96 --experts 4 --k 512 --n 768 --x2-dtype int4",
        "--op dynamic_quant --m 100 --k 1024",
        "--op static_quant --m 100 --k 1024",
        "--op dequant_swiglu --m 100 --k 1024",
        "--op add_rms_norm_quant --m 30 --k 1024",
    ],
)
def test_every_operator_gets_tilings_that_replay_and_pass_the_check(call):
    found = answer(f"tune {call} --effort 0.15")
    assert found["best"]["duration_us"] <= found["vendor"]["duration_us"] == replayed_us(call, "")
    others = [each for each in found["candidates"] if each["tile"]]
    for candidate in (others[0], others[-1]):
        assert replayed_us(call, f"--check --tile {candidate['tile']}") == candidate["duration_us"]
