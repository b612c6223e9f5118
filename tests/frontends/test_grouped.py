"""The grouped matmul in each study."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from experts import by_experts, expert_layer, group_list
from product import ROOT, answer, blocked, cubesim, reference, refusal, saved

import cubesim as package

SIZES = [3, 0, 130, 1]
GROUPED = "--op grouped_matmul --out-dtype bfloat16"
CALL = f"{GROUPED} --group-sizes 3,0,130,1"


def test_the_capacity_is_the_sum_of_the_sizes_unless_given_and_only_the_sizes_are_work():
    exact, roomy = (answer(f"run {CALL} --k 256 --n 512 --per-token {more}") for more in ("", "--m 4000"))
    assert (exact["problem"]["m"], roomy["problem"]["m"], roomy["problem"]["group_sizes"]) == (134, 4000, SIZES)
    assert roomy["counters"]["mac_us"] * roomy["counters"]["block_dim"] == pytest.approx(
        exact["counters"]["mac_us"] * exact["counters"]["block_dim"], rel=0.1
    )
    assert answer(f"run {GROUPED} --k 64 --n 64 --m 10 --experts 4")["problem"]["group_sizes"] == [2, 3, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 64 --n 64", "give --group-sizes"),
        ("--k 64 --n 64 --group-sizes 3,4 --m 6", "add up to 7"),
        ("--k 64 --n 64 --group-sizes 0,0", "nothing is launched"),
        ("--k 64 --n 64 --group-sizes 3,4 --experts 3", "has 2 sizes"),
        ("--k 64 --n 64 --m 8 --experts 99999999999", "1 to 1024 experts"),
        ("--k 64 --n 48 --group-sizes 3,4", "rule G13"),
        ("--k 64 --n 64 --group-sizes 3,4 --soc 310P3", "rule G4"),
    ],
)
def test_a_call_that_cannot_be_made_is_refused_with_the_reason(options, message):
    assert message in refusal(f"run {GROUPED} {options}")


def test_raw_blocked_and_transposed_files_give_the_same_output():
    layer = expert_layer(SIZES, capacity=140)
    expected = by_experts(SIZES, **layer).tobytes()
    for name, tensor in (layer | {"x2_nz": np.stack([blocked(each) for each in layer["x2"]])}).items():
        tensor.tofile(f"{name}.bin")
    group_list(SIZES, 2).tofile("list.bin")
    raw = f"{GROUPED} --m 140 --k 96 --n 64 --x1 x1.bin --x2-scale x2_scale.bin --x1-scale x1_scale.bin"
    for options in (
        f"{raw} --x2 x2.bin --x2-format nd --group-sizes 3,0,130,1",
        f"{raw} --x2-nz x2_nz.bin --group-list list.bin --group-list-type 2",
        f"{CALL} {saved(**layer | {'x2': layer['x2'].swapaxes(1, 2)})} --transpose-x2",
    ):
        answer(f"run {options} --out out.bin")
        assert Path("out.bin").read_bytes() == expected


def test_a_list_in_a_file_needs_its_type_and_a_bad_entry_is_named():
    files = saved(**expert_layer(SIZES), group_list=group_list(SIZES, 0))
    assert "--group-list-type" in refusal(f"run {GROUPED} {files}")
    said = refusal(f"run {GROUPED} {files} --group-list-type 1")
    assert "groupList[2] is 133" in said
    assert "running totals" in said


def test_verify_accepts_anything_in_the_unwritten_rows_and_names_causes_in_the_others():
    sizes = [10, 20, 30]
    layer = expert_layer(sizes, capacity=64, n=2048, dtype=np.float16)
    command = f"verify --op grouped_matmul --group-sizes 10,20,30 {saved(**layer)}"

    def verdict(dump, status):
        dump[60:] = np.nan
        return answer(f"{command} {saved(expected=dump)}", status=status)

    def computed(sizes=sizes, **changes):
        return by_experts(sizes, **layer | changes, dtype=np.float16)

    assert verdict(computed(), 0)["match"]
    assert "does not write" in cubesim(f"{command} --expected expected.npy").stdout
    as_nz = layer["x2"].reshape(3, 64, 96, 32).swapaxes(1, 2).reshape(3, 96, 2048)
    for cause, dump in {
        "other_token_order": computed(scales_first=True),
        "token_scale_dropped": computed(x1_scale=np.ones(64, np.float32)),
        "first_scale_only": computed(x2_scale=layer["x2_scale"][[0, 0, 0]]),
        "other_list_type": computed([10, 10, 10]),
        "nd_read_as_nz": computed(x2=as_nz),
    }.items():
        assert verdict(dump, 1)["cause"]["name"] == cause


def test_numpy_arrays_give_numpy_arrays_and_int32_sums_need_no_scale():
    layer = expert_layer(SIZES)
    arguments = {"group_list": np.cumsum(SIZES), "split_item": 3, "group_type": 0}
    (sums,) = package.npu_grouped_matmul([layer["x1"]], [layer["x2"]], output_dtype=np.int32, **arguments)
    assert np.array_equal(sums[3:133], layer["x1"][3:133].astype(np.int32) @ layer["x2"][2])
    scales = {"scale": [layer["x2_scale"]], "per_token_scale": [layer["x1_scale"]]}
    weight = package.npu_format_cast(layer["x2"], 29)
    (y,) = package.npu_grouped_matmul([layer["x1"]], [weight], output_dtype=ml_dtypes.bfloat16, **scales, **arguments)
    assert y.tobytes() == by_experts(SIZES, **layer).tobytes()


def test_a_sweep_takes_one_list_of_sizes_several_lists_or_a_range_of_rows():
    def experts_and_rows(options):
        return [(row["experts"], row["m"]) for row in answer(f"sweep {GROUPED} --k 64 {options}")["rows"]]

    assert experts_and_rows("--n 64,128 --group-sizes 3,0,130,1") == [(4, 134)] * 2
    assert experts_and_rows("--n 64 --group-sizes 3x0,1x2x3") == [(2, 3), (3, 6)]
    assert experts_and_rows("--n 64 --experts 2 --m 2:6:2") == [(2, 2), (2, 4), (2, 6)]


def test_our_own_profile_keeps_the_sizes_and_the_trace_shows_the_ring():
    ran = answer(f"run {CALL} --m 200 --k 512 --n 512 --per-token --transpose-x2 --profile p.csv --trace t.json")
    (row,) = answer("correlate p.csv")["rows"]
    assert row["problem"] == ran["problem"]
    assert abs(row["error_pct"]) < 0.1
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert any("slot full" in json.dumps(event) for event in events)


def test_a_device_profile_has_no_sizes_so_the_mac_time_counts_the_experts():
    found = answer("correlate", reference("data/profiles/a3_int8_kernel_details.csv"))
    rows = [row for row in found["rows"] if row["op"] == "grouped_matmul"]
    assert len(rows) == 2
    assert all(3 <= np.count_nonzero(row["problem"]["group_sizes"]) <= 7 for row in rows)
    assert all(abs(row["error_pct"]) < 25 for row in rows)
    assert any("estimated from its mean MAC time" in note for note in found["notes"])


def test_times_follow_the_published_runs():
    by_class = answer("correlate", ROOT / "traces/grouped_runs.csv")["error_by_class"]
    assert by_class["grouped, decode"]["mean_pct"] <= 8
    assert by_class["grouped, prefill"]["mean_pct"] <= 7
