"""`sweep` through the real command."""

import csv
import io
from pathlib import Path

import pytest
from product import answer, cubesim, refusal


def test_sweep_takes_ranges_lists_and_tile_fields():
    rows = answer("sweep --m 1:16:x4,20 --k 256 --n 64:128:64 --soc 910b3,910b1 --tile base_n=32/64")["rows"]
    assert [row["m"] for row in rows] == [1, 4, 16, 20] * 8
    last = rows[-1]
    assert (last["soc"], last["n"], last["base_n"]) == ("Ascend910B1", 128, 64)
    assert last["duration_us"] == answer("run --m 20 --k 256 --n 128 --soc 910b1 --tile base_n=64")["duration_us"]


def test_sweep_marks_the_cliff():
    rows = answer("sweep --m 12288,14852,15392 --soc 910_9382 --k 3072 --n 5120 --per-token --out-dtype bfloat16")[
        "rows"
    ]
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


def test_a_sweep_reads_a_table_as_a_european_spreadsheet_saves_it():
    Path("layers.csv").write_text("M;K;N;Per Token;Base N;DRAM GB/s\n16;4096;4096;1.0;128;300,5\n")
    (row,) = answer("sweep layers.csv")["rows"]
    same = answer("run --m 16 --k 4096 --n 4096 --per-token --tile base_n=128 --set dram_gb_s=300.5")
    assert row["duration_us"] == same["duration_us"]


def test_a_sweep_lists_batches_and_shows_what_tells_rows_apart():
    rows = answer("sweep --m 16 --k 64 --n 64 --batch 2,3x4")["rows"]
    assert [row["tops"] for row in rows] == [
        answer(f"run --m 16 --k 64 --n 64 --batch {each}")["tops"] for each in ("2", "3,4")
    ]
    Path("layers.csv").write_text("m,k,n,soc,out_dtyp\n16,64,64,910B3,int8\n16,64,64,310P3,int8\n")
    table = cubesim("sweep layers.csv").stdout
    assert all(words in table for words in ("Ascend910B3", "310P3", "--transpose-x2", "out_dtyp is no option"))


def swept(text, options=""):
    Path("layers.csv").write_text(text)
    return cubesim(f"sweep layers.csv {options}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('m,k,n,note\n8,64,64,"first try\n9,64,64,\n', "line 2: a quote is left open"),
        ("m,k,n\n8,64,64\n16,4,096,4,096\n", "line 3: the row has more cells than headings"),
        ("m,k,n,note\n16,4,096,64\n", "line 2: n is 096"),
        ("m,k,n,M\n8,64,64,9\n", "two columns give m"),
    ],
    ids=range(4),
)
def test_a_table_that_would_be_misread_is_refused(text, cause):
    Path("layers.csv").write_text(text)
    assert cause in refusal("sweep layers.csv")


@pytest.mark.parametrize("last", ["Total,128,128", "TOTAL,,", "Average,64,64", "Exported on Monday,,", "end,,"])
def test_a_total_is_no_shape(last):
    done = swept(f"layer,k,n\nq,64,64\nv,64,64\n{last}\n", "--m 8 --k 32 --n 32 --csv")
    assert [row["layer"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["q", "v"]
    assert "line 4 is a total" in done.stderr


def test_the_total_includes_the_conversions():
    call = "--soc 310P3 --m 16 --k 512 --n 512 --x2-format nd --transpose-x2"
    alone = answer(f"run {call}")
    (row,) = answer(f"sweep {call}")["rows"]
    assert row["total_us"] == alone["total_us"] > row["duration_us"]
    assert row["interval_us"] == alone["interval_us"]
    assert f"{alone['total_us']:.1f}" in cubesim(f"sweep {call}").stdout
    (cells,) = csv.DictReader(io.StringIO(cubesim(f"sweep {call} --csv").stdout))
    assert float(cells["total_us"]) == pytest.approx(alone["total_us"], abs=1e-3)
    assert float(cells["interval_high_us"]) == pytest.approx(alone["interval_us"][1], abs=1e-3)


@pytest.mark.parametrize("option", ["", "--csv", "--json"])
def test_a_misnamed_column_is_named_in_every_form(option):
    assert "out_dtyp changes nothing; did you mean out_dtype?" in swept("m,k,n,out_dtyp\n8,64,64,int8\n", option).stderr


def test_a_sweep_does_not_remark_on_its_own_columns():
    first = cubesim("sweep --m 16 --k 256 --n 256 --tile base_n=32/64 --out first.csv")
    again = cubesim("sweep first.csv --csv")
    assert "given_base_n" in first.stdout
    assert "label" not in first.stdout + first.stderr + again.stderr


def test_a_column_op_chooses_the_operator_only_if_it_names_one():
    assert "op names no operator" in swept("op,m,k,n\nq_proj,8,64,64\n").stdout
    Path("layers.csv").write_text("op,m,k,n\nQuantBatchMatmulV3,8,64,64\nMatMulV3,8,64,64\n")
    ours, other = answer("sweep layers.csv")["rows"]
    assert (ours["op"], ours["error"]) == ("quant_matmul", None)
    assert "no operator 'MatMulV3'" in other["error"]


@pytest.mark.parametrize("op", ["dynamic_quant", "static_quant"])
def test_another_operator_has_its_own_axes_and_columns(op):
    rows = list(
        csv.DictReader(io.StringIO(cubesim(f"sweep --op {op} --m 4,64 --k 256 --x-dtype float16 --csv").stdout))
    )
    alone = answer(f"run --op {op} --m 64 --k 256 --x-dtype float16")
    assert float(rows[1]["duration_us"]) == pytest.approx(alone["duration_us"], abs=1e-3)
    assert rows[1]["kernel"] == alone["tiling"]["kernel"]
    assert not {"n", "base_m"} & set(rows[1])
