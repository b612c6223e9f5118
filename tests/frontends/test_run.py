"""`run`, `tiling`, `scale` and `socs` through the real command, against NumPy."""

import re
import resource
import shutil
import tomllib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from product import ROOT, answer, blocked, by_scale_word, cubesim, layer, per_token, refusal, saved, sums_of

DEMO = "--m 512 --k 4096 --n 4096 --per-token --out-dtype bfloat16"


def output_of(line):
    cubesim(f"run {line} --out y.npy --check")
    return np.load("y.npy")


def test_numpy_files_in_and_out():
    tensors = layer(37, 300, 141) | {"bias": np.arange(141, dtype=np.int32)}
    summary = cubesim(f"run {saved(**tensors)} --out y.npy --trace t.json").stdout
    assert np.load("y.npy").dtype == np.float16
    assert np.array_equal(np.load("y.npy"), by_scale_word(**tensors))
    assert all(word in summary for word in ("TOPS", "GB/s", "Tiling", "Pipes", "Bound", "0 saturated"))


@pytest.mark.parametrize("m", [5, 300])
def test_per_token_order_follows_the_kernel(m):
    tensors = layer(m) | {"x1_scale": np.linspace(0.5, 2, m, dtype=np.float32)}
    tensors["x2_scale"] = tensors["x2_scale"].astype(ml_dtypes.bfloat16)
    line = f"{saved(**tensors)} --out-dtype BF16"
    assert (answer(f"run {line}")["tiling"]["kernel"] == "pertoken_opt") == (m == 5)
    assert np.array_equal(output_of(line).view(ml_dtypes.bfloat16), per_token(**tensors, scales_first=m == 5))


def test_an_offset_is_packed_for_int8_output():
    tensors = layer()
    scales = (tensors["x2_scale"].view(np.uint32) & 0xFFFFE000).view(np.float32)
    expected = np.clip(np.rint(sums_of(**tensors) * scales) - 90, -128, 127)
    run = answer(f"run {saved(**tensors, x2_offset=np.float32([-90]))} --out-dtype int8 --out y.npy")
    assert np.array_equal(np.load("y.npy"), expected)
    assert run["output"]["saturated"] == (expected == -128).sum() > 0


def test_every_way_of_storing_the_tensors_gives_the_same_bits():
    tensors = layer(21, 70, 45)
    x1, x2, scale = tensors.values()
    expected = by_scale_word(**tensors)
    words = scale.view(np.uint32).astype(np.int64)
    for stored, options in [
        ({"x1": np.asfortranarray(x1), "x2": np.asfortranarray(x2), "x2_scale": scale.astype(">f4")}, ""),
        ({"x1": x1.T, "x2": x2.T.copy(), "x2_scale": words}, "--transpose-x1 --transpose-x2"),
        ({"x1": x1, "x2_nz": blocked(x2), "x2_scale": scale[:, None]}, ""),
        ({"x1": x1, "x2_nz": blocked(x2.T).ravel().view(np.uint8), "x2_scale": scale}, "--transpose-x2 --soc 310p3"),
        (tensors, "--x2-format ND --threads 3"),
    ]:
        assert np.array_equal(output_of(f"{saved(**stored)} {options}"), expected), options

    for name, tensor in {"a": x1, "w": blocked(x2), "s": words}.items():
        tensor.tofile(f"{name}.BIN")
    cubesim("run --x1 a.BIN --x2-nz w.BIN --x2-scale s.BIN --m 21 --k 70 --n 45 --out y.bin")
    assert Path("y.bin").read_bytes() == expected.tobytes()


def test_batches_broadcast():
    tensors = layer(24, 40, 33)
    tensors |= {
        "x1": tensors["x1"].reshape(2, 3, 4, 40),
        "x2": np.stack([tensors["x2"], -tensors["x2"], tensors["x2"] // 2]),
    }
    assert np.array_equal(output_of(saved(**tensors)), by_scale_word(**tensors))


def test_json_accounts_for_the_time_and_the_bytes():
    run = answer(f"run {DEMO}")
    assert run == answer(f"run {DEMO}")
    assert sum(each["us"] for each in run["time_by_cause"]) == pytest.approx(run["duration_us"])
    assert run["bytes"]["dram_read"] == 4096 * 4096 + 2 * 4096
    assert run["counters"]["mac_us"] < run["counters"]["aicore_time_us"] < run["duration_us"]
    assert answer(f"run {DEMO} --warm-weights --static-graph")["duration_us"] < run["duration_us"]
    assert not run["caveats"]
    assert "Ascend910B4" in answer(f"run {DEMO} --soc 910b4")["caveats"][0]


def test_timing_the_largest_layer_fits_200_mb():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (200_000_000, 200_000_000))

    assert answer("run --m 16384 --k 8192 --n 57344 --per-token --out-dtype bfloat16", preexec_fn=limit)["tops"] > 300


def test_tiling_says_why_and_lists_instructions():
    tiling = answer(f"tiling {DEMO}")
    assert (tiling["path"], tiling["kernel"], tiling["base_m"], tiling["base_n"]) == (
        "basic",
        "pertoken_basic",
        128,
        256,
    )
    assert "rule" in cubesim(f"tiling {DEMO}").stdout
    listing = cubesim(f"tiling {DEMO} --listing 19").stdout
    assert listing.count("\nMMAD") == 3 * 32
    assert "core19.veccore0:" in listing
    assert "cores 0 to 19" in refusal(f"tiling {DEMO} --listing 20")


def test_an_installed_bank_is_found(monkeypatch):
    shape = "--m 16 --k 1024 --n 1024"
    bank = answer(f"tune {shape} --effort 0.05 --emit-bank bank.json")["bank"]
    folder = Path("banks/Ascend910B3/unified_bank")
    folder.mkdir(parents=True)
    shutil.copy("bank.json", folder / bank["file_name"])
    monkeypatch.setenv("TUNE_BANK_PATH", "banks")
    assert answer(f"run {shape}")["duration_us"] == bank["duration_us"]


def test_scale_words_pack_and_decode():
    assert answer("scale pack -0.5 --offset -2")["words"][0]["word"] == "0x00007FC0BF000000"
    np.save("s.npy", np.float32([1, 0.01]))
    cubesim("scale pack s.npy --packer nearest --out w.npy")
    assert np.load("w.npy").tolist() == [0x40003F800000, 0x40003C23E000]
    assert [word["scale"] for word in answer("scale decode w.npy")["words"]] == [1, pytest.approx(0.0100021, rel=1e-5)]


def test_a_description_can_be_printed_changed_and_used():
    assert len(answer("socs")["socs"]) == 17
    text = cubesim("socs 910_9382").stdout
    assert tomllib.loads(text)["chip"]["cube_cores"] == 24
    Path("mine.toml").write_text("\ufeff" + text.replace("cube_cores = 24", "cube_cores = 12"), newline="\r\n")
    assert (
        answer(f"run {DEMO} --soc mine.toml")["duration_us"]
        == answer(f"run {DEMO} --soc 910_9382 --set cube_cores=12")["duration_us"]
    )


def test_files_of_format_version_1_still_open():
    stored = ROOT / "tests/frontends/stored"
    assert answer("socs", stored / "soc-1.toml")["dram_gb_s"] == 1234
    cubesim("report", *stored.glob("*.json"), "-o", "page.html")
    assert Path("page.html").read_text().count("<h1>") == 7


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_soc_file_keeps_its_own_figures_and_is_written_in_the_current_version(version):
    stored = ROOT / f"tests/frontends/stored/soc-{version}.toml"
    layer = "run --m 512 --k 4000 --n 4096 --x2-format nd"
    old = answer(f"{layer} --soc {stored}")
    assert any(f"has version {version}" in caveat for caveat in old["caveats"])
    assert old["duration_us"] == pytest.approx(answer(f"{layer} --set dram_gb_s=1234")["duration_us"], rel=0.1)
    Path("new.toml").write_text(cubesim("socs", stored).stdout)
    assert Path("new.toml").read_text().startswith("format_version = 3")
    assert answer("socs new.toml")["dram_gb_s"] == 1234
    assert answer(f"{layer} --soc new.toml")["duration_us"] == old["duration_us"]


def test_a_result_names_what_misaligned_rows_cost_and_their_cure():
    layer = "run --m 1024 --k 4096 --x2-format nd --n"
    assert answer(f"{layer} 1024")["penalties"] == []
    (penalty,) = answer(f"{layer} 1025")["penalties"]
    assert (penalty["cause"], penalty["us"] > 10) == ("misaligned_rows", True)
    assert penalty["cure"] in " ".join(cubesim(f"{layer} 1025").stdout.split())


def test_a_small_quantizer_gains_from_warm_code_and_not_from_a_static_graph():
    call = "run --op static_quant --m 16 --k 4096"
    cold_us = answer(call)["duration_us"]
    assert answer(f"{call} --static-graph")["duration_us"] == cold_us
    assert (
        0.35 * cold_us < answer(f"{call} --warm-code")["duration_us"] < 0.6 * cold_us
    )  # published: 3.0 to 4.5 us for 6.7 to 9.3


def test_nan_scales_are_reported_though_a_scale_word_hides_them():
    found = answer(f"run {saved(**layer() | {'x2_scale': np.float32([np.nan])})} --no-timing")
    assert "1 scales are NaN" in found["warnings"][0]


DECODE = "--soc 910_9382 --per-token --out-dtype bfloat16 --m 32 --k 7168 --n 2112"


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (DECODE, "each core's misses in L2, on 11 of 24 cores, and not by DRAM's bandwidth"),
        ("--soc 910B4 --per-token --out-dtype bfloat16 --m 32 --k 5120 --n 12800", "loads from DRAM"),
        ("--soc 910B2 --op grouped_matmul --k 7168 --n 2048 --m 256 --group-sizes 4,0,0,0", "each core's misses"),
    ],
)
def test_dram_is_named_as_the_limit_only_if_faster_dram_would_help(call, text):
    run = answer(f"run {call}")
    doubled = 2 * answer("socs", run["soc"])["dram_gb_s"]
    faster = answer(f"run {call} --set dram_peak_gb_s={2 * doubled},dram_gb_s={doubled}")
    assert (faster["duration_us"] < 0.95 * run["duration_us"]) == (text == "loads from DRAM")
    assert run["bound_text"].startswith(text)
    assert f"by {text}" in cubesim(f"run {call}").stdout


def test_a_tiling_from_tune_is_the_users_by_tile_and_by_bank():
    tuned = cubesim(f"tune {DECODE} --effort 0.05 --emit-bank bank.json").stdout
    assert "no CANN has been seen to read a bank that cubesim wrote" in tuned
    by_tile = answer(f"run {DECODE} --tile", re.search(r"add --tile (\S+)", tuned)[1])
    by_bank = answer(f"run {DECODE} --bank bank.json")
    assert by_bank["interval_us"] == by_tile["interval_us"]
    for run in (by_tile, by_bank):
        assert not run["tiling"]["vendors"]
        assert any("a tiling that is not the vendor's" in caveat for caveat in run["caveats"])

    Path("vendors.json").write_text(re.sub(r'"id":\d+', '"id":7', Path("bank.json").read_text()))
    assert answer(f"run {DECODE} --bank vendors.json")["tiling"]["vendors"]
