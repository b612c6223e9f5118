"""Scores the shipped figures on published device runs, without refitting."""

import pytest
from product import answer, reference

# In sample: mean and p90, in percent, each a little above what the figures reach.
LIMITS = {
    "NZ, m >= 2048": (1.0, 1.8),
    "NZ, m <= 64": (2.9, 6.0),
    "NZ, 64 < m < 2048": (8.9, 14.0),
    "ND weights": (8.0, 23.0),
    "310P": (9.7, 21.0),
}


@pytest.fixture(scope="module")
def correlation():
    return answer("correlate --exclude-source dsv41,qwen3-b3", reference("data/device_runs.csv"))


@pytest.mark.parametrize("name", LIMITS)
def test_the_error_has_not_grown(correlation, name):
    error = correlation["error_by_class"][name]
    assert error["mean_pct"] <= LIMITS[name][0]
    assert error["p90_pct"] <= LIMITS[name][1]


def test_the_three_rows_with_counters(correlation):
    rows = [row["counters"] for row in correlation["rows"] if "mte1_us" in row["counters"]]
    assert len(rows) == 3
    assert max(abs(row[pipe]["error_pct"]) for row in rows for pipe in ("mac_us", "mte1_us", "mte2_us")) < 15


def test_the_cliff_of_27_percent():
    """Measured on a 910_9382: 4523 us and 5758 us (zhujianwei-ops/vllm-ascend-qwen3.8-27b-op-opt)."""
    before, after = answer("sweep --soc 910_9382 --m 15392,15900 --k 5120 --n 17408 --per-token --out-dtype bfloat16")[
        "rows"
    ]
    assert after["duration_us"] / before["duration_us"] == pytest.approx(5758 / 4523, abs=0.05)
