"""`cubesim report` on the JSON of every command."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from product import ROOT, cubesim, layer, refusal, saved

HOSTILE = "<img src=x onerror=alert(1)>$\\frac$"


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


def findings_in(page):
    return [html.unescape(text) for text in re.findall('class="finding">(.*)</p>', Path(page).read_text())]


@pytest.mark.parametrize(
    ("line", "pictures", "finding"),
    [
        ("run --m 512 --k 1024 --n 1024 --per-token", {"timeline", "causes", "roofline", "buffers"}, "is bound by"),
        slow("run --m 8 --k 64 --n 64 --no-timing", {"buffers"}, "kernel runs on"),
        slow("run --op dynamic_quant --m 64 --k 512", {"timeline", "causes", "buffers"}, "A device should take"),
        slow("sweep --op static_quant,dynamic_quant --m 1,64 --k 512", {"sweep"}, "4 problems take from"),
        ("tune --m 64 --k 512 --n 512 --effort 0.05", {"blocks", "remedies"}, "less than the vendor's"),
        slow("tune --m 1,64 --k 512 --n 512 --effort 0.01", {"sizes"}, "The best remedy saves"),
        slow("tune --op dynamic_quant --m 64 --k 512 --effort 0.05", {"remedies"}, "the vendor's"),
        ("sweep --m 1:4096:x4,0 --k 512 --n 512,1024", {"sweep"}, "14 problems take from"),
        ("correlate runs.csv", {"correlation"}, "Over 2 shapes"),
        (
            "verify --x1 x1.npy --x2 x2.npy --x2-scale x2_scale.npy --expected expected.npy",
            {"mismatches", "ulps"},
            "of 832 outputs differ",
        ),
    ],
)
def test_a_page_stands_alone_and_states_its_finding(line, pictures, finding):
    saved(**layer(), expected=np.ones((13, 64), np.float16))
    Path("runs.csv").write_text("m,k,n,duration_us\n1,512,512,10\n512,4096,4096,50\n")
    Path("result.json").write_text(cubesim(f"{line} --json", status=int(line.startswith("verify"))).stdout)
    cubesim("report result.json --png pictures")
    page = Path("result.html").read_text()
    assert {path.stem for path in Path("pictures").iterdir()} == pictures
    assert page.count("data:image/png") == page.count("<figcaption>") == len(pictures)
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert finding in findings_in("result.html")[0]


def test_users_text_stays_text():
    Path("soc.toml").write_text(f"format_version = 1\nbase = '910B3'\nname = '{HOSTILE}'\n")
    result = cubesim("sweep --soc soc.toml,910B3 --m 1,2 --k 64 --n 64 --json").stdout
    cubesim("report - -o page.html", input=result)
    page = Path("page.html").read_text()
    assert "<img src=x" not in page
    assert HOSTILE in html.unescape(page)


def test_a_private_page_stays_private():
    Path("page.html").touch(0o600)
    cubesim("report - -o page.html", input=cubesim("tiling --m 8 --k 64 --n 64 --json").stdout)
    assert "kernel runs on" in Path("page.html").read_text()
    assert Path("page.html").stat().st_mode & 0o777 == 0o600


def stored_run(name, options):
    Path(name).write_text(cubesim(f"run {options} --json").stdout)
    return json.loads(Path(name).read_text())


def test_runs_are_compared_by_the_causes_of_their_difference():
    cold = stored_run("cold.json", "--m 16 --k 4096 --n 8192")
    warm = stored_run("warm.json", "--m 16 --k 4096 --n 8192 --warm-weights")
    cubesim("report cold.json warm.json -o page.html --png pictures")
    comparison, *single = findings_in("page.html")
    saved_us = cold["duration_us"] - warm["duration_us"]
    cold_dram, warm_dram = (next(e["us"] for e in run["time_by_cause"] if e["cause"] == "dram") for run in (cold, warm))
    assert f"warm.json takes {warm['duration_us']:.1f} µs, {saved_us:.1f} µs (" in comparison
    assert (
        f"less than cold.json. The difference comes from loads from DRAM ({warm_dram - cold_dram:+.1f} µs)"
        in comparison
    )
    assert len(single) == 2
    assert {"compare-causes", "compare-timeline", "1-timeline", "2-causes"} <= {
        p.stem for p in Path("pictures").iterdir()
    }


@pytest.mark.slow
def test_a_comparison_counts_conversions_and_carries_every_runs_caveats():
    shape = "--soc 310P1 --m 16 --k 2048 --n 2048"
    blocked = stored_run(HOSTILE, f"{shape} --transpose-x2")
    stored_run("plain.json", f"{shape} --x2-format nd")
    cubesim("report", HOSTILE, "plain.json", "-o", "page.html")
    page = Path("page.html").read_text()
    assert "comes from layout conversions (+" in findings_in("page.html")[0]
    assert f"For {HOSTILE}, {blocked['caveats'][0]}" in html.unescape(page)
    assert "<img src=x" not in page


@pytest.mark.slow
def test_a_comparison_of_stored_runs_names_the_large_causes_on_both_sides():
    run = json.loads((ROOT / "tests/frontends/stored/run-1.json").read_text())
    changes = {"a": {}, "b": {"l2": 5, "cube": 3, "vector": 0.2, "launch": -2}, "c": {}}
    for name, change in changes.items():
        causes = [each | {"us": each["us"] + change.get(each["cause"], 0)} for each in run["time_by_cause"]]
        Path(name).write_text(json.dumps(run | {"time_by_cause": causes}))
    cubesim("report a b c -o page.html")
    assert findings_in("page.html")[0] == "c takes as long as a, 8.6 µs."
    assert (
        "b takes 14.8 µs, 6.2 µs (72%) more than a. The difference comes from loads from L2 (+5.0 µs) and the cube's "
        "arithmetic (+3.0 µs), though less of its critical path goes to launch and kernel set-up (-2.0 µs)."
    ) in html.unescape(Path("page.html").read_text())


def test_a_damaged_result_is_named_and_costs_no_page():
    run = stored_run("good.json", "--m 8 --k 64 --n 64")
    Path("bad.json").write_text(json.dumps(run | {"time_by_cause": None}))
    Path("page.html").write_text("old")
    assert "bad.json: a field is missing or damaged" in refusal("report good.json bad.json -o page.html")
    assert "good.json" in refusal("report good.json -o good.json")
    assert (Path("page.html").read_text(), json.loads(Path("good.json").read_text())) == ("old", run)


@pytest.mark.slow
def test_a_program_given_as_text_is_drawn_and_compared_with_its_kernel():
    stored_run("run.json", "--m 64 --k 256 --n 256")
    cubesim("tiling --m 64 --k 256 --n 256 --emit-program program.txt")
    Path("exec.json").write_text(cubesim("exec program.txt --json").stdout)
    cubesim("report run.json exec.json -o page.html")
    comparison, of_run, of_exec = findings_in("page.html")
    assert comparison.startswith("exec.json takes as long as run.json")
    assert of_exec.split(",")[0] == of_run.split(",")[0]
    assert Path("page.html").read_text().count("<h2>Tiling</h2>") == 1
