"""Tilings that the vendor's kernel runs wrongly are refused, and calls that reach its faults get a warning."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from product import COMMAND, answer, cubesim, refusal

ROWS_OF_SLOTS = "--m 2048 --k 1024 --n 1536 --per-token --tile kernel=pertoken_opt,base_m=208,base_n=128,base_k=128"
UNSAFE = {
    "--m 16 --k 256 --n 256 --per-token --tile base_n=64,used_cores=5": "used_cores is 5 and there are 4",
    "--m 64 --k 256 --n 4096 --out-dtype bfloat16 --tile real_single_core_n=32": "used_cores is 20 and there are",
    "--m 1024 --k 1024 --n 2048 --tile base_m=128,base_n=256,m_tile_block=9": "m_tile_block must be at most 8",
    "--m 1024 --k 1024 --n 2048 --per-token --tile base_m=256,base_n=128,n_tile_block=17": "n_tile_block at most 16",
    ROWS_OF_SLOTS: "does not rewind its slots",
    "--m 256 --k 29568 --n 8192 --out-dtype int32 --tile kernel=cube_split_k": "must span a core's k",
}


@pytest.mark.parametrize("call", UNSAFE)
@pytest.mark.parametrize("command", ["tiling", "run"])
def test_an_unsafe_tile_is_refused(command, call):
    assert UNSAFE[call] in refusal(f"{command} {call}")


def test_it_can_still_be_listed_but_not_saved():
    assert "can be listed but not run" in cubesim(f"tiling {ROWS_OF_SLOTS} --listing 0").stderr
    assert "does not rewind" in refusal(f"tiling {ROWS_OF_SLOTS} --listing 0 --emit-program program.txt")


def test_a_kernel_of_another_walk_is_refused_and_does_not_crash():
    call = "--soc 310P3 --m 1024 --k 512 --n 128 --transpose-x2 --bias-dtype int32 --tile kernel=v200_general"
    assert "v200_general cannot compute this problem" in refusal(f"tiling {call}")


def test_an_unsafe_entry_of_a_bank_is_refused():
    call = "--m 64 --k 4096 --n 256 --out-dtype int32"
    entry = json.loads(answer(f"tune {call} --effort 0.01 --emit-bank bank.json")["bank"]["entry"])
    entry["knowledge"] |= {"k_dim": 2, "m_dim": 1, "n_dim": 1, "m_l0": 4, "n_l0": 4, "k_l0": 2, "m_al1": 1, "n_bl1": 1}
    entry["knowledge"] |= {"k_al1": 2, "k_bl1": 64}
    Path("bank.json").write_text(json.dumps(entry))
    assert answer(f"tiling {call} --bank bank.json")["kernel"] == "cube_split_k"
    entry["knowledge"]["k_bl1"] = 2
    Path("bank.json").write_text(json.dumps(entry))
    assert "must span a core's k" in refusal(f"tiling {call} --bank bank.json")


def test_tune_lists_no_tiling_whose_slots_race():
    call = "--m 512 --k 256 --n 1536 --per-token"
    candidates = answer(f"tune {call} --effort 0.05")["candidates"]
    tilings = [
        answer(f"tiling {call} --tile {each['tile']}") for each in candidates if each["kernel"] == "pertoken_opt"
    ]
    assert tilings
    for each in tilings:
        assert each["real_single_core_m"] <= each["base_m"] or each["real_single_core_n"] <= each["base_n"]


def test_tune_does_not_lead_into_a_suspected_fault():
    tuning = answer(
        "tune --m 512 --k 256 --n 512 --per-token --bias-dtype float32 --effort 0.05 --soc 910B2 --set cube_cores=8"
    )
    assert "pertoken_opt" not in {each["kernel"] for each in tuning["blocks"]}


PP = "--soc 310P3 --m 1024 --k 64 --n 64 --transpose-x2 --bias-dtype int32"


@pytest.mark.parametrize(
    ("call", "change", "words"),
    [
        (PP, "--out-dtype int8", "writes float16"),
        (PP, "--per-tensor", "reads n scales"),
        ("--m 256 --k 3696 --n 8192", "--per-token", "wrong stride"),
        ("--m 16 --k 256 --n 256 --per-token", "--bias-dtype float32", "frees a float32 bias"),
        ("--m 16 --k 64 --n 64 --x2-batch 2,3", "--batch 2,1", "reads the wrong matrix"),
        ("--m 16 --k 64 --n 64 --batch 2,3,4", "--x2-batch 3,1", "reads the wrong matrix"),
    ],
)
def test_a_call_that_reaches_a_suspected_fault_gets_a_warning(call, change, words):
    assert answer(f"tiling {call}")["warnings"] == []
    assert words in cubesim(f"tiling {call} {change}").stderr
    assert [words in each for each in answer(f"run {call} {change}")["warnings"]] == [True]


def test_leading_axes_broadcast_without_one():
    assert answer("tiling --m 16 --k 64 --n 64 --batch 2,3,4 --x2-batch 1,3,4")["warnings"] == []


def test_the_check_says_what_it_proves():
    assert "not the vendor's binary" in cubesim("run --m 16 --k 64 --n 64 --check").stdout


def test_parallel_tuners_all_keep_their_entry():
    line = [COMMAND, "tune", "--k", "256", "--n", "512", "--effort", "0.002", "--emit-bank", "bank.json", "--m"]
    tuners = [subprocess.Popen([*line, str(16 * row)], stdout=subprocess.PIPE, text=True) for row in range(1, 9)]
    assert all("Wrote" in tuner.communicate()[0] for tuner in tuners)
    entries = [json.loads(line) for line in Path("bank.json").read_text().splitlines()]
    assert sorted(entry["info_dict"]["m"] for entry in entries) == list(range(16, 129, 16))


@pytest.mark.parametrize(
    ("variable", "value", "folder"),
    [
        ("HOME", ".", "Ascend/cann/data/aoe/custom/op"),
        ("HOME", ".", "Ascend/latest/data/aoe/custom/op"),
        ("ASCEND_HOME_PATH", "cann", "cann/ops_nn/built-in/data/op"),
        ("ASCEND_OPP_PATH", "cann/opp/", "cann/ops_nn/built-in/data/op"),
        ("ASCEND_OPP_PATH", "cann/opp", "cann/opp/built-in/data/op"),
    ],
)
def test_an_installed_bank_is_found(variable, value, folder):
    call = "--m 16 --k 256 --n 512"
    bank = answer(f"tune {call} --effort 0.002 --emit-bank bank.json")["bank"]
    home = Path(folder, "Ascend910B3/unified_bank")
    home.mkdir(parents=True)
    (home / bank["file_name"]).write_text(bank["entry"])
    assert answer(f"tiling {call}", env=os.environ | {variable: f"{Path.cwd()}/{value}"})["path"] == "bank"


@pytest.mark.parametrize(
    "call",
    [
        "--soc 310P3 --m 512 --k 1024 --n 512 --transpose-x2",
        "--m 320 --k 4096 --n 24576 --per-token --out-dtype bfloat16",
    ],
)
def test_a_gain_carries_the_caveats_of_both_sides(call):
    tuning = answer(f"tune {call} --effort 0.01")
    vendors, best = answer(f"run {call}"), answer(f"run {call} --tile {tuning['best']['tile']}")
    assert vendors["caveats"]
    assert {*vendors["caveats"], *best["caveats"]} <= set(tuning["caveats"])
    assert (tuning["vendor"]["interval_us"], tuning["best"]["interval_us"]) == (
        vendors["interval_us"],
        best["interval_us"],
    )


@pytest.mark.parametrize(
    ("call", "beyond"),
    [("--soc 310P3 --m 512 --k 1024 --n 512 --transpose-x2", True), ("--m 16 --k 4096 --n 4096", False)],
)
def test_tune_says_whether_a_gain_is_beyond_the_error(call, beyond):
    tuning = answer(f"tune {call} --effort 0.02")
    assert tuning["best"]["gain_pct"] > 0
    assert tuning["best"]["beyond_error"] == beyond
    assert any(line.startswith("the gain of the best tiling") for line in tuning["caveats"]) != beyond
