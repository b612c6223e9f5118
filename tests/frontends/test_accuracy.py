"""Runs scripts/accuracy, and holds the model and docs/reference/accuracy.md to what it finds on unseen sources."""

import csv
import re
import subprocess
import sys

import pytest
from product import ROOT, answer, reference

TABLE = ROOT / "traces/device_runs.csv"

# Mean and p90, in percent, each a little above what the model reaches.
LIMITS = {
    "NZ, m <= 64": (6.5, 20),
    "NZ, 64 < m < 2048": (5, 10),
    "NZ, m >= 2048": (2.5, 5),
    "ND weights": (6, 15),
    "**All A2/A3**": (4.5, 11),
    "310P, **in sample**": (8, 28),
}
OTHER_LIMITS = {
    "Quantizers": 16.5,
    "Quantizers, unseen": 21,
    "Grouped matmul in decode": 8,
    "Grouped matmul in prefill": 7,
    "Fused matmul, from three rows": 8,
    "W4A8 experts": 7,
    "DequantSwigluQuant": 8,
    "Matmuls sketched in Python": 6,
    "Memory benchmarks": 8,
}


def rows_of(markdown):
    """The numbers in each cell of each table's row, by the row's first cell. The first of a name counts."""
    rows = [line.strip("| ").split(" | ") for line in markdown.splitlines()[::-1] if line.startswith("| ")]
    return {name: [[float(each) for each in re.findall(r"-?[\d.]+", cell)] for cell in rest] for name, *rest in rows}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    command = [sys.executable, ROOT / "scripts/accuracy", TABLE, tmp_path_factory.mktemp("accuracy")]
    return rows_of(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("name", LIMITS)
def test_the_error_has_not_grown_and_is_the_one_in_the_docs(found, name):
    mean, _, p90 = found[name][2]
    assert mean <= LIMITS[name][0]
    assert p90 <= LIMITS[name][1]
    documented = rows_of((ROOT / "docs/reference/accuracy.md").read_text())[name]
    assert documented[:2] == found[name][:2]
    assert documented[2][0] == pytest.approx(mean, abs=0.3), "run scripts/accuracy --update"


@pytest.mark.slow
def test_the_intervals_hold_nine_unseen_runs_in_ten(found):
    covered, runs = found["**All A2/A3**"][4]
    assert covered / runs >= 0.88


@pytest.mark.slow
@pytest.mark.parametrize("counter", ["MAC", "MTE1", "MTE2", "Fixpipe", "Scalar", "Vector"])
def test_the_pipe_counters(found, counter):
    assert found[counter][2][0] <= 10


@pytest.mark.slow
@pytest.mark.parametrize(("name", "limit"), OTHER_LIMITS.items())
def test_the_other_operators_and_the_benchmarks(found, name, limit):
    def row_in(rows):
        return next(cells for first, cells in rows.items() if first.startswith(f"[{name}]"))

    (runs,), (mean,), _ = row_in(found)
    assert mean <= limit
    documented = row_in(rows_of((ROOT / "docs/reference/accuracy.md").read_text()))
    assert documented[:2] == [[runs], [pytest.approx(mean, abs=0.3)]], "run scripts/accuracy --update"


@pytest.mark.slow
def test_the_intervals_of_the_other_operators_hold_too(found):
    for start in ("**All**", "grouped, decode", "grouped, prefill", "fused matmul"):
        covered, runs = map(
            sum, zip(*(cells[-1] for name, cells in found.items() if name.startswith(start)), strict=True)
        )
        assert covered / runs >= 0.88, start


@pytest.mark.slow
def test_the_cliff(found):
    assert found["cubesim"][2] == pytest.approx(found["Device"][2], abs=5)


@pytest.mark.slow
def test_the_shipped_parameters_are_the_fitted_ones(found):
    chip = answer("socs 910_9382")
    fitted = {name.strip("`"): cells[1][0] for name, cells in found.items() if name.strip("`") in chip}
    assert 10 < len(fitted) <= 20
    assert fitted == pytest.approx({name: chip[name] for name in fitted}, rel=0.1), "run scripts/accuracy --update"


def test_the_table_has_every_good_run_with_a_known_source():
    def runs(rows):
        return sorted((row["soc"], row["m"], row["k"], row["n"], float(row["duration_us"])) for row in rows)

    published = [
        row
        for name in ("device_runs", "more_device_runs")
        for row in csv.DictReader(reference(f"data/{name}.csv").read_text().splitlines())
        if row["quality"] in "AB" and row["url"]
    ]
    assert runs(csv.DictReader(TABLE.read_text().splitlines())) == runs(published)
