"""Everywhere, an argument beats a CUBESIM_* variable, which beats the default."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from c_api import matmul_through_the_c_api
from product import BUILD, ROOT, answer, cubesim, layer, refusal

import cubesim as package
from cubesim import _core

TABLE = {name: value for name, value, _ in _core.options_of("device")}
GOOD_TEXT = {"": "0", "N": "1", "NAME|FILE": "910B3", "FILE": "empty.json", "LIST": "0", "FROM:TO": "0:9"}
SHAPE = "--m 64 --k 4096 --n 512"


def multiply(**options):
    x1, x2, scale = layer(64, 4096, 512).values()
    weight = package.npu_format_cast(x2, 29)
    return package.npu_quant_matmul(x1, weight, scale, output_dtype="bfloat16", **options)


@pytest.mark.parametrize("name", TABLE)
def test_every_interface_reads_a_variable_unless_an_argument_replaces_it(name, monkeypatch):
    monkeypatch.setenv(f"CUBESIM_{name.upper()}", "no-such-value")
    named = f"CUBESIM_{name.upper()}|no-such-value"
    in_c = f"import ctypes; exit(ctypes.CDLL('{BUILD}/lib64/libopapi.so').aclInit(None) == 0)"
    said = subprocess.run([sys.executable, "-c", in_c], capture_output=True, text=True, check=True).stderr
    for message in (said, refusal(f"run {SHAPE}")):
        assert any(word in message for word in named.split("|"))
    for call in (multiply, lambda: package.simulate(64, 4096, 512)):
        with pytest.raises(package.InputError, match=named):
            call()
    if TABLE[name] != "KEY=VALUE,...":  # which are merged
        Path("empty.json").touch()
        good = GOOD_TEXT[TABLE[name]]
        by_command = answer(f"run {SHAPE} --{name.replace('_', '-')}={good}")
        assert package.simulate(64, 4096, 512, **{name: good}).document == by_command
        multiply(**{name: good})


def profiled_us(launch, monkeypatch, *arguments, **options):
    profile = Path(f"{len(list(Path().iterdir()))}.csv").absolute()
    with monkeypatch.context() as patch:
        patch.setenv("CUBESIM_PROFILE", str(profile))
        launch(*arguments, **options)
    (row,) = csv.DictReader(profile.read_text().splitlines())
    return pytest.approx(float(row["Task Duration(us)"]), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "variable", "argument"),
    [
        ("soc", "910B4", "910B2"),
        ("set", "dram_gb_s=100", "dram_gb_s=200"),
        ("tile", "base_n=32", "base_n=128"),
        ("warm_weights", "1", "0"),
        ("static_graph", "1", "0"),
    ],
)
def test_a_variable_gives_the_time_of_its_option_and_loses_to_it(name, variable, argument, monkeypatch):
    call, sizes = f"{SHAPE} --out-dtype bfloat16", {"m": 64, "k": 4096, "n": 512, "out_dtype": "bfloat16"}
    option = f"--{name.replace('_', '-')}"
    times = {value: answer(f"run {call} {option}={value}")["duration_us"] for value in (variable, argument)}
    assert times[variable] not in (times[argument], answer(f"run {call}")["duration_us"])

    monkeypatch.setenv(f"CUBESIM_{name.upper()}", variable)
    soc = os.environ.get("CUBESIM_SOC", "910B3")
    tensors = layer(64, 4096, 512)
    assert profiled_us(matmul_through_the_c_api, monkeypatch, soc, **tensors, out_dtype="bfloat16") == times[variable]
    for value, line, options in [(variable, call, {}), (argument, f"{call} {option}={argument}", {name: argument})]:
        assert answer(f"run {line}")["duration_us"] == times[value]
        assert answer(f"sweep {line}")["rows"][0]["duration_us"] == times[value]
        assert package.simulate(**sizes, **options).duration_us == times[value]
        assert package.sweep(**sizes, **options).rows[0].duration_us == times[value]
        assert profiled_us(multiply, monkeypatch, **options) == times[value]


def test_model_takes_the_same_options_and_variables_as_a_command_and_as_a_function(monkeypatch):
    monkeypatch.setenv("CUBESIM_SOC", "910B4")
    folder = ROOT / "examples/qwen3-32b"
    listed = answer(f"model {folder} --tokens 1 --tokens 8:24:8 --tp 4 --nd-weights --no-timing")
    assert listed["deployments"][0]["soc"] == "Ascend910B4"
    tokens = np.array([1, 8, 16, 24])
    assert package.model(folder, tokens=tokens, tp=4, nd_weights=True, no_timing=True).document == listed


def test_a_variable_is_left_out_where_it_cannot_be_meant(monkeypatch):
    cubesim("tiling --soc 310P3 --m 16 --k 64 --n 64 --transpose-x2 --emit-program program.txt")
    monkeypatch.setenv("CUBESIM_SOC", "910B4")
    monkeypatch.setenv("CUBESIM_TILE", "base_n=32")
    assert "Ascend310P3" in cubesim("exec program.txt").stdout
    assert "Ascend910B4" in cubesim("run --op dynamic_quant --m 4 --k 64").stdout
    assert len(answer("socs")["socs"]) > 1


def test_an_output_does_not_replace_a_file_that_a_variable_names(monkeypatch):
    Path("mine.toml").write_text(cubesim("socs 910B3").stdout)
    monkeypatch.setenv("CUBESIM_SOC", "mine.toml")
    assert "would replace" in refusal(f"run {SHAPE} --trace mine.toml")
    with pytest.raises(package.InputError, match="would replace"):
        package.simulate(64, 4096, 512, trace="mine.toml")


def test_an_operator_takes_its_call_from_its_tensors_alone():
    with pytest.raises(package.InputError, match="takes no per_token"):
        multiply(per_token=True)
