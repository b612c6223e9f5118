"""The example kernel, `tune --source`, and the report of source lines."""

import html
import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from ascendc import Program, using
from product import ROOT, answer, cubesim, refusal

import cubesim as api

EXAMPLE = ROOT / "examples/ascendc"


def example(folder, compiler, *defines):
    for source in EXAMPLE.iterdir():
        shutil.copy(source, folder)
    program = Program(folder / "w8a8_matmul.h", folder / "matmul")
    cubesim("cc -Wall -Wextra -Werror", folder / "main.asc", *defines, "-o", program.path, env=using(compiler))
    return program


@pytest.fixture(scope="module")
def split_matmul(tmp_path_factory):
    macros = {"TILE_M": 32, "TILE_N": 48, "TILE_K": 96, "STAGES": 3, "SPLIT_K": 3}
    return example(tmp_path_factory.mktemp("example"), "g++", *(f"-D{name}={value}" for name, value in macros.items()))


def assert_exact_on_ragged_shapes(matmul, largest):
    sizes = random.Random(26)
    shapes = [[sizes.randint(1, largest) for _ in "mkn"] for _ in range(6)]
    for seed, (m, k, n) in enumerate([*shapes, (1, 1, 1), (2, 70, 70_001)]):
        assert f" 0 of {m * n} checked outputs wrong" in matmul(f"{m} {k} {n} {seed}").stdout


def test_the_example_is_exact_with_split_k(split_matmul):
    assert_exact_on_ragged_shapes(split_matmul, 300)


@pytest.mark.slow
def test_the_example_is_exact_as_it_comes(tmp_path):
    assert_exact_on_ragged_shapes(example(tmp_path, "clang++"), 780)


def test_the_report_gives_each_line_the_time_of_its_slices(split_matmul):
    split_matmul("40 500 100", CUBESIM_TRACE="whole.json")
    split_matmul("40 500 100", CUBESIM_TRACE="cut.json", CUBESIM_TRACE_CORES="critical")
    whole, cut = (json.loads(Path(name).read_text()) for name in ("whole.json", "cut.json"))
    assert whole["sourceLines"] == cut["sourceLines"]
    products = [event for event in whole["traceEvents"] if event.get("name") == "MMAD"]
    mean_us = sum(event["dur"] for event in products) / len({event["pid"] for event in products})
    entries = [each for each in whole["sourceLines"] if each["pipe"] == "CUBE"]
    assert sum(each["busy_us"] for each in entries) == pytest.approx(mean_us, rel=0.05)

    cubesim("report whole.json")
    rows = [re.findall("<td>(.*?)</td>", row) for row in Path("whole.html").read_text().splitlines()]
    by_text = {html.unescape(row[-1]).strip(): row for row in rows if row}
    [mmad] = [row for text, row in by_text.items() if text.startswith("Mmad(")]
    assert float(re.search(r"CUBE ([\d.]+)", mmad[1])[1]) == pytest.approx(mean_us, rel=0.1)
    assert "SCALAR" in by_text["CrossCoreWaitFlag(SUMS_READY);"][2]


def test_the_report_shows_only_sources_that_are_as_they_were_traced():
    Path("notes.txt").write_text("private\n")
    Path("edited.h").write_text("edited\n")
    Path("kernel.h").write_text("<script>kept</script>\n")
    entry = {"core": "cube", "pipe": "CUBE", "instructions": 1, "busy_us": 1, "stalled_us": 0}
    trace = {"otherData": {"title": "a kernel"}, "traceEvents": []}
    lines = [entry | {"source": "kernel.h:1 < edited.h:1 < notes.txt:1"}]
    Path("trace.json").write_text(json.dumps(trace | {"sourceLines": lines}))
    os.utime("edited.h", (2**32, 2**32))
    cubesim("report trace.json")
    page = Path("trace.html").read_text()
    assert "&lt;script&gt;kept" in page
    assert not re.search("private|>edited<", page)
    Path("trace.json").write_text(json.dumps(trace))
    assert "no lines" in refusal("report trace.json")


def test_the_report_reads_chinese_comments_and_passes_over_code_without_lines():
    Path("a < b.h").write_bytes("Copy(); // 搬入数据\r\n".encode("gbk"))
    entry = {"core": "cube", "pipe": "MTE2", "instructions": 4, "busy_us": 1, "stalled_us": 0, "source": "a < b.h:1"}
    lines = [entry, entry | {"pipe": "SCALAR"}, entry | {"source": "address 0x1234"}]
    trace = {"otherData": {"title": "a kernel"}, "traceEvents": [], "sourceLines": lines}
    Path("trace.json").write_text(json.dumps(trace))
    assert cubesim("report trace.json").stderr == "Wrote trace.html\n"
    assert re.search("<tr><td>4</td>.*搬入数据</td>", Path("trace.html").read_text())


@pytest.mark.slow
def test_tuning_shows_the_warning_of_a_point_that_is_fast_because_it_drops_bytes():
    Path("k.asc").write_text("""#include "kernel_operator.h"
        #include "acl/acl.h"
        using namespace AscendC;
        __global__ __vector__ void load(void* x) {
            GlobalTensor<float> from;
            from.SetGlobalBuffer((float*)x);
            DataCopy(LocalTensor<float>(TPosition::VECIN, 0, 8), from, TILE);
        }
        int main() {
            void* x;
            aclrtSetDevice(0);
            aclrtMalloc(&x, 32, ACL_MEM_MALLOC_HUGE_FIRST);
            load<<<1, nullptr, nullptr>>>(x);
        }""")
    printed = cubesim("tune --source k.asc -D TILE=4,8").stdout
    assert re.findall(r"Warning +(\S+): .*k.asc:7: .* drops", printed) == ["-DTILE=4"]
    assert printed.count("Warning") == 1


@pytest.mark.slow
def test_tuning_beats_the_vendor_and_says_why_it_skips_a_point(tmp_path):
    for source in EXAMPLE.iterdir():
        text = source.read_text().replace("if (round >= SLOTS) Cross", "if (STAGES == 2 && round >= SLOTS) Cross")
        Path(source.name).write_text(text)
    call = "--soc 910B1 --m 16 --k 4096 --n 4096 --per-token --out-dtype bfloat16"
    found = json.loads(
        cubesim(
            f"tune --source main.asc -D TILE_M=16 -D VECTORS=1 -D TILE_N=256,64,1024,20 {call} --json -- 16 4096 4096"
        ).stdout
    )
    assert found["vendor"]["duration_us"] == answer(f"run {call}")["duration_us"]
    assert [point["macros"]["TILE_N"] for point in found["points"]] == ["256", "64"]
    assert found["points"][0]["gain_pct"] > 0
    too_large, unbuilt = (point["reason"] for point in found["skipped"])
    assert "overflows L1" in too_large
    assert "multiples of 16" in unbuilt
    Path("found.json").write_text(json.dumps(found))
    cubesim("report found.json")
    assert "TILE_N=256" in Path("found.html").read_text()

    racy = api.tune_source("main.asc", {"TILE_N": 16, "STAGES": [3]}, [16, 64, 2048])
    assert not racy.points
    assert "race on workspace" in racy.skipped[0].reason


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-D TILE_M=", "macro with values"),
        ("-D 1X=2", "macro with values"),
        ("--soc 910Z", "910Z"),
        ("--m 16", "--k"),
        ("--source gone.asc", "no such file"),
        (" ".join(f"-D M{number}=0,1" for number in range(14)), "16384 points"),
    ],
)
def test_tuning_refuses_bad_options_before_any_build(options, cause):
    assert cause in refusal(f"tune --source {EXAMPLE}/main.asc {options}")
