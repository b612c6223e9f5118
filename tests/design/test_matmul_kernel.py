"""The worked kernel: its bits for any parameters, what each parameter does, and the search over them."""

import random
import runpy
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from distributed import Client
from product import ROOT, cubesim, layer, per_token

from cubesim import InputError, design, simulate


def random_parameters(draw, split):
    """All fit the buffers, so none may be refused."""
    m1, n1, k1 = draw.choice([16, 32, 48, 64, 128]), 16 * draw.randint(1, 8), draw.choice([32, 64, 96, 256])
    l1_stages = draw.randint(1, 4)
    flags = [
        "transpose_x1",
        "transpose_x2",
        "preload_across_blocks",
        "enable_shuffle_k",
        "enable_unit_flag",
        "launch_idle_cores",
    ]
    return {name: draw.random() < 0.5 for name in flags} | {
        "soc": draw.choice(["Ascend910B1", "Ascend910B3", "Ascend910B4", "Ascend910_9382"]),
        "x2_format": draw.choice(["nd", "nz"]),
        "out_dtype": draw.choice([ml_dtypes.bfloat16, np.float16]),
        "l1_tile": (m1, n1, k1),
        "l0_tile": (
            draw.choice([m1, 16 * draw.randint(1, m1 // 16)]),
            draw.choice([n1, 16 * draw.randint(1, n1 // 16)]),
            draw.choice([32, min(k1, 64), min(k1, 128)]),
        ),
        "l1_stages": l1_stages,
        "l0a_stages": draw.randint(1, 4),
        "l0b_stages": draw.randint(1, 4),
        "l0c_stages": draw.randint(1, 2),
        "preload_stages": draw.randrange(l1_stages),
        "swizzle_offset": draw.randint(1, 4),
        "swizzle_direction": draw.choice([None, 0, 1]),
        "full_load_a": draw.random() < 0.3,
        "split_k": draw.choice([2, 3, 7, "auto", True]) if split else 1,
        "cores": draw.choice([None, 1, 2, 5]),
        "vectors_per_cube": draw.randint(1, 2),
        "workspace_stages": draw.randint(1, 4),
        "epilogue_tile": (draw.choice([1, 5, 16, 32]), draw.choice([24, 64, 128])),
        "ub_stages": draw.randint(1, 3),
    }


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_any_parameters_and_shape_give_the_right_bits_without_a_race(seed, split):
    draw = random.Random(seed)
    m, k, n = (draw.choice([1, draw.randint(2, 40), *(draw.randint(41, maximum),) * 3]) for maximum in (200, 900, 300))
    parameters = random_parameters(draw, split)
    tensors = layer(m, k, n, seed) | {"x1_scale": np.random.default_rng(seed).uniform(-2, 2, m).astype(np.float32)}
    stored = {name: tensors[name].T for name in ("x1", "x2") if parameters[f"transpose_{name}"]}

    kernel = design.matmul(m, k, n, **parameters)
    kernel.check()
    expected = per_token(**tensors, scales_first=False, dtype=parameters["out_dtype"])
    assert np.array_equal(kernel.run(**tensors | stored)["out"].view(np.uint16), expected.view(np.uint16))
    assert kernel.simulate().duration_us > 0


@pytest.mark.parametrize("l0_tile", [(16, 16, 128), (48, 48, 128), (112, 240, 64)], ids=str)
def test_any_l0_tile_serves_an_l1_tile_that_fills_l0c(l0_tile):
    design.matmul(128, 128, 256, l0_tile=l0_tile, transpose_x1=True).check()


def test_the_swizzle_goes_down_each_column_of_a_band_and_turns_back():
    def corners(m, n, direction):
        kernel = design.matmul(m, 32, n, l1_tile=(32, 32, 32), swizzle_offset=2, swizzle_direction=direction)
        return [(rows.start // 32, columns.start // 32) for rows, columns in kernel.walk()]

    assert corners(96, 64, 0) == corners(96, 64, None) == [(0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (2, 0)]
    assert corners(64, 96, 1) == corners(64, 96, None) == [(column, row) for row, column in corners(96, 64, 0)]


@pytest.mark.parametrize(
    "worse",
    [{"l1_stages": 1}, {"cores": 1}, {"l0a_stages": 1}, {"l0_tile": (128, 256, 32)}],
    ids=str,
)
def test_less_overlap_takes_longer(worse):
    assert design.matmul(512, 2048, 1024, **worse).simulate().duration_us > (
        1.02 * design.matmul(512, 2048, 1024).simulate().duration_us
    )


def test_x1_that_stays_in_l1_is_loaded_once():
    loaded = [
        design.matmul(128, 1024, 1024, cores=1, full_load_a=whole).simulate().bytes["l1_written"] for whole in (0, 1)
    ]
    assert loaded == [(4 * 128 + 1024) * 1024, (128 + 1024) * 1024]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"l1_stages": 3}, "L1 overflows"),
        ({"l0c_stages": 2}, "L0C overflows"),
        ({"epilogue_tile": (64, 256)}, "UB overflows"),
        ({"l0_tile": (256, 256, 128)}, "must fit into l1_tile"),
        ({"l1_tile": (128, 256)}, r"l1_tile is \(m, n, k\)"),
        ({"l1_tile": (0, 256, 512)}, "must be positive"),
        ({"l0_tile": (8, 256, 128)}, "whole fractals"),
        ({"split_k": "all"}, "number of slices"),
        ({"preload_stages": 2}, "preload_stages"),
        ({"cores": 21}, "runs from 1 to 20"),
        ({"soc": "Ascend310P3"}, "A2 or A3"),
    ],
)
def test_illegal_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        design.matmul(256, 1024, 512, **parameters).check()


def test_too_many_tiles_are_refused_before_any_is_made():
    with pytest.raises(InputError, match=r"tiles of \(1, 1\)"):
        design.matmul(16384, 64, 16384, epilogue_tile=(1, 1))


def test_a_copy_of_the_file_is_a_kernel_of_its_own_and_can_be_broken():
    source = Path(design.matmul_kernel.__file__).read_text()
    Path("mine.py").write_text(
        source.replace("core.cross_wait(SLOT_FREE)", "pass").replace("if turn + self.", "if 99 + self.")
    )
    mine = runpy.run_path("mine.py", run_name="__main__")["Matmul"]
    with pytest.raises(design.ProgramError, match="race on workspace") as caught:
        mine(512, 64, 512, cores=1).check()
    assert {line.text.split("(")[0] for line in caught.value.lines} == {"core.fixpipe", "core.copy"}


SPACE = {"l1_tile": [(16, 256, 512), (16, 64, 512), (16, 1024, 512)], "split_k": [1, 4], "soc": "Ascend910B1"}


def test_a_search_ranks_legal_points_beside_the_vendor_and_explains_the_rest():
    found = design.search(16, 2048, 512, **SPACE, warm_weights=True)
    times = [point.duration_us for point in found.ranked]
    assert len(times) == 4 and times == sorted(times)
    assert [("L1 overflows" in point.reason, point.parameters["l1_tile"][1]) for point in found.skipped] == [
        (1, 1024)
    ] * 2
    best = design.matmul(16, 2048, 512, soc="Ascend910B1", **found.best.parameters)
    assert best.simulate(warm_weights=True).duration_us == times[0]
    same_call = {"per_token": True, "out_dtype": "bfloat16", "x2_format": "nd", "warm_weights": True}
    assert found.vendor == simulate(16, 2048, 512, soc="Ascend910B1", **same_call)
    assert "the vendor's" in str(found) and "4 points ranked, 2 skipped" in str(found)

    found.best.simulation.save("own.json")
    found.vendor.save("vendor.json")
    cubesim("report own.json vendor.json -o both.html")
    assert "own matmul" in Path("both.html").read_text()


def test_a_search_takes_points_threads_and_its_usual_space():
    with ThreadPoolExecutor(2) as threads:
        found = design.search(16, 512, 256, [{"cores": 1}, {"ub_stages": 1}], executor=threads, l1_stages=range(1, 3))
    assert len(found.ranked) == 4
    assert len(design.search(16, 512, 256).ranked) > 10
    with pytest.raises(TypeError, match="l1_tiles"):
        design.search(16, 512, 256, l1_tiles=[(16, 64, 512)])
    with pytest.raises(InputError, match="one value"):
        design.search(16, 512, 256, transpose_x2=[False, True])


@pytest.mark.slow
def test_a_search_runs_on_dask():
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        found = design.search(16, 2048, 512, **SPACE, executor=client.get_executor())
    assert found == design.search(16, 2048, 512, **SPACE)


def test_the_tutorial_runs_and_ends_near_the_vendor():
    tutorial = runpy.run_path(str(ROOT / "scripts/own-kernels"))["run_tutorial"](Path.cwd())
    times = [step.duration_us for step in tutorial["steps"].values()]
    assert len(times) >= 4 and times == sorted(times, reverse=True)
    assert times[-1] < 1.1 * tutorial["vendor"].duration_us
    shown = str(tutorial["race"]).replace(f"{Path.cwd()}/", "")
    assert (
        "race on UB" in shown and textwrap.indent(shown, "    ") in (ROOT / "docs/reference/own-kernels.md").read_text()
    )


def test_times_agree_with_catlass_on_a_device():
    script = runpy.run_path(str(ROOT / "scripts/own-kernels"))
    runs = script["catlass_runs"]()
    scored = [abs(run.error_pct) for run in runs if run.example != 44]
    assert len(scored) == 15 and np.mean(scored) <= 12
    plain = {run.shape: run for run in runs if run.example == 12}
    for split in (run for run in runs if run.example == 52):
        assert split.simulated_us < plain[split.shape].simulated_us
