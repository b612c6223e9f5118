"""`calibrate`, through the real command."""

from pathlib import Path

import pytest
from product import answer, cubesim, refusal
from profiles import launch, table, written


def measure(options):
    cubesim(f"sweep --m 4,96 --k 1024,4096 --n 512,2048,8192 {options} --out measured.csv")


def has_chip_caveat(soc):
    return any("of its family" in caveat for caveat in answer(f"run --m 8 --k 64 --n 64 --soc {soc}")["caveats"])


def test_calibration_recovers_a_slower_chip():
    measure("--set dram_gb_s=1000,code_line_ns=35")
    found = answer("calibrate measured.csv -o mine.toml --folds 2")
    assert found["error"]["before"]["mean_pct"] > 15
    assert found["error"]["cross_validated"]["mean_pct"] < 3
    assert answer("socs mine.toml")["dram_gb_s"] == pytest.approx(1000, rel=0.05)
    cubesim("correlate measured.csv --soc mine.toml --max-error 2")


@pytest.mark.parametrize(("chips", "option"), [("910_9363", ""), ("910_9363,910B4,910B1", "--soc 910_9363")])
@pytest.mark.slow
def test_the_written_chip_gives_the_error_that_was_reported(chips, option):
    measure(f"--soc {chips} --set dram_gb_s=700")
    found = answer(f"calibrate measured.csv -o mine.toml --folds 2 --fit dram_gb_s {option}")
    assert found["soc"] == "Ascend910_9363"
    assert answer("correlate measured.csv --soc mine.toml")["error"] == pytest.approx(found["error"]["fitted"])


@pytest.mark.slow
def test_calibration_refuses_a_wrong_or_unclear_chip():
    runs = table("m,k,n,duration_us,soc\n8,64,64,9,910B4\n")
    assert "ran on Ascend910B4, but --soc is Ascend910B3" in refusal("calibrate -o mine.toml --soc 910B3", runs)
    assert "24 cores" in refusal("calibrate -o mine.toml --soc 910B3", written(launch(24, 1800)))
    assert "--soc" in refusal(
        "calibrate -o mine.toml", table("m,k,n,duration_us,soc\n8,64,64,9,910B4\n8,64,64,9,910B1\n")
    )
    assert not Path("mine.toml").exists()


@pytest.mark.slow
def test_only_a_good_fit_removes_the_chips_caveat():
    line = "calibrate -o mine.toml --soc 910_9363 --fit launch_us"
    assert has_chip_caveat("910_9363")
    assert "still off" in cubesim(line, table("m,k,n,duration_us\n8,64,64,5\n8,64,96,50\n8,64,128,500\n")).stderr
    assert has_chip_caveat("mine.toml")
    cubesim(line, table("m,k,n,duration_us\n8,64,64,12\n"))
    assert has_chip_caveat("mine.toml")
    cubesim("sweep --soc 910_9363 --m 8 --k 64,96,128 --n 64 --set launch_us=1 --out runs.csv")
    cubesim(line, "runs.csv")
    assert not has_chip_caveat("mine.toml")


@pytest.mark.slow
def test_calibration_stores_the_spread_of_the_users_own_errors():
    def calibrated_width(noise):
        rows = answer("sweep --m 4,32 --k 1024,2048,4096 --n 512,2048")["rows"]
        times = [row["duration_us"] * (1 + noise * (-1) ** (index // 6)) for index, row in enumerate(rows)]
        lines = [f"{row['m']},{row['k']},{row['n']},{us}\n" for row, us in zip(rows, times, strict=True)]
        cubesim("calibrate -o mine.toml --fit code_line_ns --folds 2", table("m,k,n,duration_us\n" + "".join(lines)))
        again = answer("sweep --m 4,32 --k 1024,2048,4096 --n 512,2048 --soc mine.toml")["rows"]
        assert (
            sum(row["interval_us"][0] <= us <= row["interval_us"][1] for row, us in zip(again, times, strict=True)) > 10
        )
        return width_on("mine.toml")

    def width_on(soc):
        low, high = answer(f"run --m 4 --k 4096 --n 2048 --soc {soc}")["interval_us"]
        return high - low

    assert calibrated_width(0) < width_on("910B3") / 2
    assert calibrated_width(0.45) > width_on("910B3")


def test_a_retired_figure_cannot_be_fitted():
    assert "code_line_ns" in refusal("calibrate -o mine.toml --fit setup_us", table("m,k,n,duration_us\n8,64,64,9\n"))
