"""`correlate` on profiles and tables as they are found, through the real command."""

import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from product import answer, cubesim, reference, refusal
from profiles import EAGER, LAYER, OURS, launch, table, written


def renamed(row, **headings):
    return {headings.get(heading, heading): cell for heading, cell in row.items()}


def time_of(options):
    return answer(f"run {options}")["duration_us"]


def simulated(*arguments):
    return [row["simulated_us"] for row in answer("correlate", *arguments)["rows"]]


def test_our_own_profile_correlates_with_itself():
    call = "--m 48 --k 512 --n 512 --transpose-x2 --per-token --bias-dtype float16"
    cubesim(f"run {call} --soc 910B1 --static-graph --profile p.csv")
    found = answer("correlate p.csv --max-error 0.01")
    assert found["rows"][0]["soc"] == "Ascend910B1"
    assert found["error_by_counter"]["mte2_us"]["mean_pct"] < 0.1
    cubesim("correlate p.csv --max-error 1 --set launch_us=9", status=1)


@pytest.mark.slow
def test_a_long_profile_streams():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (40_000_000, 40_000_000))

    cubesim("run --m 16 --k 64 --n 64 --profile p.csv")
    header, row = Path("p.csv").read_text().splitlines(keepends=True)
    Path("p.csv").write_text(header + (row + 3 * row.replace(OURS, "Add")) * 80_000)
    assert Path("p.csv").stat().st_size > 80e6
    found = answer("correlate p.csv", preexec_fn=limit)
    assert (found["rows"][0]["launches"], found["other_operators"]) == (80_000, 240_000)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        (EAGER, ""),
        (OURS, "--static-graph"),
        (f"{OURS}_1", "--static-graph"),
        (f"static_kernel_{OURS}_9f", "--static-graph"),
    ],
)
def test_only_a_compiled_kernel_is_a_static_graph(name, option):
    profile = written(launch(**{"Name": name, "OP State": "static"}))
    assert simulated(profile, "--soc", "910B2") == [time_of(f"{LAYER} --soc 910B2 {option}")]


@pytest.mark.parametrize(("cores", "chip"), [(8, "Ascend310P3"), (10, "Ascend310P1")])
def test_a_310p_is_known_by_its_columns_and_cores(cores, chip):
    tensors = {
        "Input Shapes": '"16,1,16,32;16,64,16,32;1024;5"',
        "Input Data Types": "INT8;INT8;FLOAT;FLOAT",
        "Input Formats": "FRACTAL_NZ;FRACTAL_NZ;ND;ND",
        "Output Shapes": '"64,1,16,16"',
        "Output Data Types": "FLOAT16",
        "Output Formats": "FRACTAL_NZ",
    }
    profile = written(renamed(launch(cores, 1110, **tensors), aic_total_cycles="total_cycles"))
    (row,) = answer("correlate", profile)["rows"]
    assert (row["soc"], row["problem"]["m"], row["problem"]["transpose_x2"]) == (chip, 5, True)
    assert "not as on Ascend910B3" in cubesim("correlate --soc 910B3", profile).stderr


def test_the_chip_is_inferred_or_asked_for():
    assert answer("correlate", written(launch(24, 1800)))["rows"][0]["soc"] in ("Ascend910B2", "Ascend910_9382")
    assert all(words in refusal("correlate", written(launch(20, 1650))) for words in ("910B4", "9362", "--soc"))
    assert cubesim("correlate kernel_details.csv --soc 910B4").stderr == ""
    assert "32 cores at 1000 MHz" in refusal("correlate", written(launch(32, 1000)))
    assert "--soc" in refusal("correlate", written(launch(24, 1800), launch(20, 1650)))
    assert "Ascend910B3 is assumed" in cubesim("correlate", table("m,k,n,duration_us\n8,64,64,9\n")).stdout


@pytest.mark.parametrize("heading", ["type", "op", "OP Type", "op_name", "name"])
def test_a_table_of_several_operators_is_not_merged(heading):
    found = answer("correlate", table(f"{heading},m,k,n,duration_us\nMatMulV3,8,64,64,30\n{OURS},8,64,64,10\n"))
    assert ([row["measured_us"] for row in found["rows"]], found["other_operators"]) == ([10], 1)


def test_each_operator_has_its_own_error():
    quantize = time_of("--op dynamic_quant --m 8 --k 256 --x-dtype float16")
    runs = table(
        "op,m,k,n,shapes,dtypes,duration_us\n"
        f'DynamicQuant,,,,"8,256",float16->int8,{quantize / 1.2}\n'
        f"quant_matmul,8,64,64,,,{time_of('--m 8 --k 64 --n 64')}\n"
    )
    errors = {op: error["mean_pct"] for op, error in answer("correlate", runs)["error_by_operator"].items()}
    assert errors == pytest.approx({"quant_matmul": 0, "dynamic_quant": 20})
    assert "dynamic_quant, 20.00%" in cubesim("correlate --max-error 15", runs, status=1).stderr
    cubesim("correlate --max-error 15 --op quant_matmul", runs)


def test_a_table_of_another_operator_is_refused():
    assert "such as MatMulV3" in refusal("correlate", table("type,m,k,n,duration_us\nMatMulV3,8,64,64,30\n"))


def test_a_superkernel_counts_only_if_it_holds_nothing_else():
    def superkernel(first, duration):
        name = f"sk_2_none_start_static_kernel_{first}_d0_end_static_kernel_{OURS}_7a_d0"
        return launch(**{"Name": name, "Type": "SuperKernel", "OP State": "static", "Duration(us)": duration})

    found = answer("correlate --max-error 1000", written(superkernel(f"{OURS}_7a", 20), superkernel("Rope_3c", 21)))
    assert [(row["measured_us"], row["static_graph"]) for row in found["rows"]] == [(20, True)]
    assert "fused" in found["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"Op Name,Op Type,Task Duration(us),Block Dim,Pid,Rated Freq,\n{OURS}_ND_mix_aic,mix,9,20,1,1800,\n",
            "no shapes",
        ),
        (f"OP Type,Core Type,Count,Total Time(us),Avg Time(us)\n{OURS},MIX_AIC,2,30,15\n", "kernel_details.csv"),
        (f"Name,Type,Accelerator Core,Duration(us)\n{EAGER},N/A,N/A,9\n", "level 1"),
        ("m,k,n,p99_us\n8,64,64,9\n", "no column for the time"),
        ("m,k,n,latency\n8,64,64,9\n", "no unit for latency"),
        ("m,k,duration_us\n8,64,9\n", "column n"),
        ("tokens,hidden,duration_us\n8,64,9\n", "no column for the shape"),
        ("m,k,n,duration_us,Duration(us)\n8,64,64,9,12\n", "two columns"),
        ("m;k;n;duration_us\n8;64;64;22,5\n9;64;64;1.234\n", "thousands separators"),
        ("m;k;n;duration_us;aic_total_cycles\n16;4096;4096;22,5;394.504\n", "thousands separators"),
        ('m,k,n,duration_us,note\n8,64,64,9,"first try\n9,64,64,900,\n', "line 2: a quote is left open"),
        ("m,k,n,duration_us\n8,64,64,1,234.5\n", "line 2: the row has more cells"),
    ],
    ids=range(12),
)
def test_what_a_file_lacks_is_named(text, cause):
    assert cause in refusal("correlate", table(text))


@pytest.mark.parametrize("row", ['9,64,64,"1,234.5",', "9,64,64,,", "9,x,64,9,", "9,64,64,9,910Z", "9,64,0,9,"])
def test_a_limit_fails_if_a_row_was_not_compared(row):
    runs = table(f"m,k,n,duration_us,soc\n8,64,64,9,\n{row}\n")
    assert "could not use 1 launch" in cubesim("correlate", runs).stderr
    cubesim("correlate --max-error 1000", runs, status=1)


def test_a_limit_holds_over_rows_that_are_left_out():
    cubesim("correlate --max-error 1000", table("m,k,n,duration_us,quality\n8,64,64,9,A\n9,64,64,9,C\nTotal,,,18,\n"))
    cubesim("correlate --max-error 1000", written(launch(), launch(**{"Input Data Types": "DT_INT4;DT_INT4"})))


@pytest.mark.parametrize("column", ["warm_weights", "static_graph", "cold_activations", "per_tensor"])
def test_a_column_sets_its_option_as_in_a_sweep(column):
    runs = table(f"m,k,n,duration_us,{column}\n64,2048,2048,9,0\n64,2048,2048,9,TRUE\n")
    assert simulated(runs) == [row["duration_us"] for row in answer("sweep", runs)["rows"]]


def test_shapes_and_times_are_read_under_other_headings():
    runs = table(
        "OP State,Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Average Duration(us),"
        'Quant Type,rank\ndynamic,"8,512;1024,512",INT8;INT8,ND;ND,"8,1024",DT_BF16,12.5,w8a8_dynamic,0\n'
    )
    assert simulated(runs) == [time_of(f"{LAYER} --x2-format nd --transpose-x2")]
    assert "not used: rank" in cubesim("correlate", runs).stdout
    runs = table(
        f'op,shapes,dtypes,duration_us,counters\n{OURS},"8,64;64,96",int8;int8->int32 (a guess),9,blocks=1;mac_us=2\n'
    )
    (row,) = answer("correlate", runs)["rows"]
    assert (row["problem"]["n"], row["problem"]["out_dtype"], row["counters"]["mac_us"]["measured"]) == (96, "int32", 2)


@pytest.mark.parametrize("heading", ["mac_exe_time(us)", "aic_mac_exe_time(us)", "mac_exe_time", "mac_time(us)"])
def test_counters_are_read_under_other_metrics(heading):
    (row,) = answer("correlate", written(renamed(launch(), **{"aic_mac_time(us)": heading})))["rows"]
    assert row["counters"]["mac_us"]["measured"] == 1.5


def test_a_folder_gives_each_launch_once():
    for rank in "01":
        written(launch(), name=f"run/rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
        written(launch(), name=f"run/rank{rank}_ascend_pt/PROF_1/mindstudio_profiler_output/op_summary_2026.csv")
    assert answer("correlate run/rank0_ascend_pt/PROF_1")["rows"][0]["launches"] == 1
    found = answer("correlate run/")
    assert (found["file"], found["rows"][0]["launches"]) == ("run", 2)
    assert "2 files are pooled" in " ".join(found["notes"])
    refusal("calibrate run -o run/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv")


def export(rows, counter_unit):
    """As the profiler's database, in which all texts are keys of STRING_IDS."""
    columns = {"name": "Name", "opType": "Type", "opState": "OP State"} | {
        f"{side.lower()}{what.replace(' ', '')}": f"{side} {what}"
        for side in ("Input", "Output")
        for what in ("Shapes", "Data Types", "Formats")
    }
    with closing(sqlite3.connect("ascend_pytorch_profiler_0.db")) as database, database:
        database.executescript(
            "CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);"
            "CREATE TABLE TASK (startNs INTEGER, endNs INTEGER, globalTaskId INTEGER);"
            "CREATE TABLE TASK_PMU_INFO (globalTaskId INTEGER, name INTEGER, value NUMERIC);"
            f"CREATE TABLE COMPUTE_TASK_INFO (globalTaskId INTEGER PRIMARY KEY, blockDim, {', '.join(columns)})"
        )

        def insert(name, *cells):
            return database.execute(f"INSERT INTO {name} VALUES ({','.join('?' * len(cells))})", cells).lastrowid

        for row in rows:
            texts = [insert("STRING_IDS", None, row[heading]) for heading in columns.values()]
            task = insert("COMPUTE_TASK_INFO", None, row["Block Num"], *texts)
            insert("TASK", 1779440805799958724, 1779440805799958724 + 1000 * row["Duration(us)"], task)
            for name, value in {
                "aic_total_time": row["aicore_time(us)"] * counter_unit,
                "aic_mac_time": row["aic_mac_time(us)"] * counter_unit,
                "aic_total_cycles": row["aic_total_cycles"],
            }.items():
                insert("TASK_PMU_INFO", task, insert("STRING_IDS", None, name), value)
    return Path("ascend_pytorch_profiler_0.db")


@pytest.mark.parametrize("counter_unit", [1, 1000])
def test_the_sqlite_export_reads_as_the_csv_does(counter_unit):
    rows = [launch(), launch(**{"Duration(us)": 21}), launch(Name="Add", Type="Add")]
    database = export(rows, counter_unit)
    before = database.read_bytes()
    found = answer("correlate . --soc 910B2")
    expected = answer("correlate --soc 910B2", written(*rows))["rows"]
    del expected[0]["counters"]["cube_util_pct"]
    assert (found["rows"], found["other_operators"]) == (expected, 1)
    assert database.read_bytes() == before
    database.write_bytes(before[:5000])
    assert "SQLite cannot read it" in refusal("correlate", database)


def test_real_profiles_are_read_or_explained():
    folder = reference("data/profiles")
    found = answer("correlate --op quant_matmul", folder / "a3_int8_kernel_details.csv")
    assert [(row["soc"], row["launches"]) for row in found["rows"]] == [("Ascend910_9382", 7)] * 2
    assert "does not occur" in refusal("correlate", folder / "old_op_summary_no_qbmm.csv")
    assert "level 1" in refusal("correlate", folder / "b3_level0_no_shapes_kernel_details.csv")
    assert "FLOAT8" in refusal("correlate", folder / "a5_fp8_kernel_details.csv")


def test_real_files_of_other_kinds_are_read_or_explained():
    folder = reference("faults/profiles")

    def rows(name):
        return [(row["soc"][6:], row["measured_us"]) for row in answer("correlate", folder / name)["rows"]]

    assert rows("310p_kernel_details.csv") == [("310P3", 3000)]
    assert rows("mixed_operators.csv") == rows("shape_metrics.csv") == [("910B3", 300.414), ("910B3", 132.8005)]
    assert [time for _, time in rows("superkernel_kernel_details.csv")] == [29.9, 12.66]
    assert [time for _, time in rows("averaged_table.csv")] == [12.7, 41.33, 259.7]
    assert "no shapes" in refusal("correlate", folder / "OpBasicInfo.csv")
    assert "kernel_details.csv" in refusal("correlate", folder / "op_statistic.csv")
    assert "does not occur among its 3 rows" in refusal("correlate", folder / "ascend_pytorch_profiler_0.db")


def test_a_chip_that_is_not_modelled_is_called_so():
    message = refusal("correlate", written(launch(32, 1650)))
    assert "the chip is not modelled" in message
    assert "--soc" not in message
    assert "no chip that is modelled" in cubesim("correlate kernel_details.csv --soc 910B3").stderr


def test_block_num_counts_the_cores_where_block_dim_is_a_text():
    expected = answer("correlate", written(launch()))["rows"]
    assert answer("correlate", written({"Block Dim": "32,4,1"} | launch()))["rows"] == expected

    texts = {"opType": OURS, "inputShapes": "8,512;512,1024", "blockDim": "N/A"}
    with closing(sqlite3.connect("msprof_1.db")) as database, database:
        database.execute("create table STRING_IDS(id, value)")
        database.executemany("insert into STRING_IDS values(?, ?)", enumerate(texts.values(), 300))
        database.execute(f"create table COMPUTE_TASK_INFO(globalTaskId, blockNum, {', '.join(texts)})")
        database.execute("insert into COMPUTE_TASK_INFO values(1, 4, 300, 301, 302)")
        database.execute("create table TASK as select 1 as globalTaskId, 0 as startNs, 20000 as endNs")
    assert answer("correlate msprof_1.db")["rows"][0]["soc"] == "Ascend910B3"


@pytest.mark.parametrize(
    ("row", "call"),
    [
        ('"16,4096;64,256,16,32;2048;16",,,', "--m 16 --k 4096 --n 2048 --per-token --out-dtype bfloat16"),
        ('"16,4096;4096,2048",nz,,', "--m 16 --k 4096 --n 2048"),
        ('"16,4096;4096,2048",,,', "--m 16 --k 4096 --n 2048 --x2-format nd"),
        ('"16,1,16,32;16,64,16,32;1024",,310P3,', "--soc 310P3 --m 16 --k 512 --n 1024 --transpose-x2"),
    ],
)
def test_a_table_without_formats_shows_nz_by_its_shapes(row, call):
    assert simulated(table(f"shapes,x2_format,soc,duration_us\n{row}20\n")) == [time_of(call)]
