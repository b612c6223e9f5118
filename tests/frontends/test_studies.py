"""`tune`, `sweep`, `correlate` and `calibrate` through the real command."""

import csv
import io
import os
import pty
import resource
import subprocess
from pathlib import Path

import pytest
from product import COMMAND, answer, cubesim, reference, refusal

CLIFF_LAYER = "--soc 910_9382 --k 3072 --n 5120 --per-token --out-dtype bfloat16"


def test_tune_finds_a_way_off_the_cliff():
    found = answer(f"tune --m 14852 {CLIFF_LAYER} --effort 0.25 --emit-bank bank.json")
    vendor, best, padding = found["vendor"], found["best"], found["padding"]
    assert (vendor["base_m"], vendor["base_n"]) == (192, 160)
    assert max(best["duration_us"], padding["duration_us"]) < 0.8 * vendor["duration_us"]
    assert answer(f"run --m 14852 {CLIFF_LAYER} --tile {best['tile']}")["duration_us"] == best["duration_us"]
    assert padding["m"] <= 1.1 * 14852
    assert answer(f"run --m {padding['m']} {CLIFF_LAYER}")["duration_us"] == padding["duration_us"]
    assert found["bank"] is None
    assert not Path("bank.json").exists()


def test_tune_says_when_a_gain_is_doubtful_or_changes_bits():
    small = answer("tune --m 16 --k 4096 --n 4096 --effort 0.2")
    assert 0 < small["best"]["gain_pct"] < small["typical_error_pct"]
    assert "within our error" in " ".join(small["caveats"])
    found = answer("tune --m 512 --k 256 --n 512 --per-token --effort 0.2")
    assert found["best"]["changes_bits"]
    assert "changes output bits" in " ".join(found["caveats"])


def test_progress_shows_only_on_a_terminal():
    line = "sweep --m 1:40 --k 64 --n 64"
    assert cubesim(line).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, *line.split()], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"%" in os.read(screen, 100)


def test_sweep_takes_ranges_lists_and_tile_fields():
    rows = answer("sweep --m 1:16:x4,20 --k 256 --n 64:128:64 --soc 910b3,910b1 --tile base_n=32/64")["rows"]
    assert [row["m"] for row in rows] == [1, 4, 16, 20] * 8
    last = rows[-1]
    assert (last["soc"], last["n"], last["base_n"]) == ("Ascend910B1", 128, 64)
    assert last["duration_us"] == answer("run --m 20 --k 256 --n 128 --soc 910b1 --tile base_n=64")["duration_us"]


def test_sweep_marks_the_cliff():
    rows = answer(f"sweep --m 12288,14852,15392 {CLIFF_LAYER}")["rows"]
    assert [bool(row["cliff"]) for row in rows] == [False, True, False]


def test_a_bad_row_loses_no_other_and_labels_stay_text():
    Path("layers.csv").write_text(
        "Our layers\n\nLayer;M;K;N;Out Dtype\n=cmd();8;64;64;BF16\nbad;x;64;64;\nlast;;64;32;\n", newline="\r\n"
    )
    done = cubesim("sweep layers.csv --m 2 --csv --out rows.csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["Layer"], row["m"], bool(row["duration_us"])) for row in rows] == [
        ("'=cmd()", "8", True),
        ("bad", "x", False),
        ("last", "2", True),
    ]
    assert "m must be a whole number" in rows[1]["error"]
    assert Path("rows.csv").read_text() == done.stdout


def test_our_own_profile_correlates_with_itself():
    call = "--m 48 --k 512 --n 512 --transpose-x2 --per-token --bias-dtype float16"
    cubesim(f"run {call} --soc 910B1 --static-graph --profile p.csv")
    found = answer("correlate p.csv --max-error 0.01")
    assert found["rows"][0]["soc"] == "Ascend910B1"
    assert found["error_by_counter"]["mte2_us"]["mean_pct"] < 0.1
    cubesim("correlate p.csv --max-error 1 --set static_start_share=1", status=1)


def test_a_long_profile_streams():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (40_000_000, 40_000_000))

    cubesim("run --m 16 --k 64 --n 64 --profile p.csv")
    header, row = Path("p.csv").read_text().splitlines(keepends=True)
    Path("p.csv").write_text(header + (row + 3 * row.replace("QuantBatchMatmulV3", "Add")) * 80_000)
    assert Path("p.csv").stat().st_size > 80e6
    found = answer("correlate p.csv", preexec_fn=limit)
    assert (found["rows"][0]["launches"], found["other_operators"]) == (80_000, 240_000)


def test_real_profiles_are_read_or_explained():
    folder = reference("data/profiles")
    found = answer("correlate", folder / "a3_int8_kernel_details.csv")
    assert [(row["soc"], row["launches"]) for row in found["rows"]] == [("Ascend910_9382", 7)] * 2
    assert "does not occur" in refusal("correlate", folder / "old_op_summary_no_qbmm.csv")
    assert "level 1" in refusal("correlate", folder / "b3_level0_no_shapes_kernel_details.csv")
    assert "FLOAT8" in refusal("correlate", folder / "a5_fp8_kernel_details.csv")


def test_calibration_recovers_a_slower_chip():
    cubesim("sweep --m 4,96 --k 1024,4096 --n 512,2048,8192 --set dram_gb_s=1000,code_line_ns=35 --out measured.csv")
    found = answer("calibrate measured.csv -o mine.toml --folds 2")
    assert found["error"]["before"]["mean_pct"] > 15
    assert found["error"]["cross_validated"]["mean_pct"] < 3
    assert answer("socs mine.toml")["dram_gb_s"] == pytest.approx(1000, rel=0.05)
    cubesim("correlate measured.csv --soc mine.toml --max-error 2")


def test_a_sweep_reads_a_table_as_a_european_spreadsheet_saves_it():
    Path("layers.csv").write_text("M;K;N;Per Token;Base N;DRAM GB/s\n16;4096;4096;1.0;128;300,5\n")
    (row,) = answer("sweep layers.csv")["rows"]
    same = answer("run --m 16 --k 4096 --n 4096 --per-token --tile base_n=128 --set dram_gb_s=300.5")
    assert row["duration_us"] == same["duration_us"]


def test_a_thousands_point_is_not_taken_for_a_decimal_one():
    Path("runs.csv").write_text("m;k;n;duration_us;aic_total_cycles\n16;4096;4096;22,5;394.504\n")
    assert "thousands separators" in refusal("correlate runs.csv")


def test_a_sweep_lists_batches_and_shows_what_tells_rows_apart():
    rows = answer("sweep --m 16 --k 64 --n 64 --batch 2,3x4")["rows"]
    assert [row["tops"] for row in rows] == [
        answer(f"run --m 16 --k 64 --n 64 --batch {each}")["tops"] for each in ("2", "3,4")
    ]
    Path("layers.csv").write_text("m,k,n,soc,out_dtyp\n16,64,64,910B3,int8\n16,64,64,310P3,int8\n")
    table = cubesim("sweep layers.csv").stdout
    assert all(words in table for words in ("Ascend910B3", "310P3", "--transpose-x2", "out_dtyp is no option"))
