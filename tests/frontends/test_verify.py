"""Dumps made wrong in NumPy in each of the usual ways, and the cause that `verify` names."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from product import answer, blocked, by_scale_word, cubesim, layer, per_token, reference, refusal, saved, sums_of
from safetensors.numpy import save_file


def cause_of(dump, options="", **tensors):
    found = answer(f"verify {saved(**tensors, expected=dump)} {options}", status=1)
    return found["cause"] and found["cause"]["name"]


def test_a_match_and_a_tolerance():
    tensors = layer()
    dump = by_scale_word(**tensors)
    found = answer(f"verify {saved(**tensors, expected=dump.view(np.uint16).ravel())}")
    exact = (sums_of(**tensors).astype(np.float64) * tensors["x2_scale"]).astype(np.float16)
    assert (found["match"], found["documented_formula"]["differing"]) == (True, (exact != dump).sum())
    dump.view(np.uint16)[3, 5] += 2
    cubesim(f"verify {saved(**tensors, expected=dump)} --ulp 1", status=1)
    cubesim(f"verify {saved(**tensors, expected=dump)} --ulp 2")


def test_bias_scale_and_layout():
    tensors = layer() | {"bias": np.arange(64, dtype=np.int32) * 300}
    x2, scale, bias = tensors["x2"], tensors["x2_scale"], tensors["bias"]
    as_if_nz = x2.reshape(2, 96, 32).transpose(1, 0, 2).reshape(96, 64)
    assert np.array_equal(blocked(as_if_nz).ravel(), x2.ravel())
    for name, changes in [
        ("bias_dropped", {"bias": 0}),
        ("bias_doubled", {"bias": 2 * bias}),
        ("nd_read_as_nz", {"x2": as_if_nz}),
        ("weight_transposed", {"x2": x2.reshape(64, 96).T}),
        ("column_ratio", {"x2_scale": scale * np.repeat(np.float32([1, 1.25]), 32)}),
        ("column_ratio", {"x2_scale": scale[::-1].copy()}),
        ("column_shift", {"bias": bias + 20000}),
        ("first_scale_only", {"x2_scale": scale[:1]}),
        (None, {"x1": tensors["x1"][::-1]}),
    ]:
        assert cause_of(by_scale_word(**tensors | changes), **tensors) == name


def test_a_scale_that_was_not_truncated_is_found_with_or_without_its_low_bits():
    tensors = layer()
    dump = (sums_of(**tensors) * tensors["x2_scale"]).astype(np.float16)
    assert cause_of(dump, **tensors) == "scale_not_truncated"
    words = (tensors["x2_scale"].view(np.uint32) & 0xFFFFE000).astype(np.uint64)
    assert cause_of(dump, **tensors | {"x2_scale": words}) == "scale_not_truncated"


def test_a_float64_reference_is_told_of_the_19_bit_scale_too():
    tensors = layer(64, 512, 1024)
    dump = sums_of(**tensors).astype(np.float64) * tensors["x2_scale"]
    assert "the output's type" in refusal(f"verify {saved(**tensors, expected=dump)}")
    cause = answer(f"verify {saved(**tensors, expected=dump.astype(np.float16))}", status=1)["cause"]
    assert cause["name"] == "documented_formula"
    assert "19 bits" in cause["text"]


def test_the_other_per_token_order():
    tensors = layer(64, 64, 2048) | {"x1_scale": np.linspace(0.5, 2, 64, dtype=np.float32)}
    assert cause_of(per_token(**tensors, scales_first=False, dtype=np.float16), **tensors) == "other_token_order"


def test_a_dump_that_fits_both_the_formula_and_the_other_order_is_put_down_to_the_formula():
    random = np.random.default_rng(1)
    x1, x2 = (random.integers(-127, 128, shape, dtype=np.int8) for shape in ((24, 384), (384, 384)))
    x2_scale, x1_scale = (random.uniform(*each).astype(np.float32) for each in ((1e-3, 3e-3, 384), (0.01, 0.05, 24)))
    bias = random.integers(-5000, 5000, 384, dtype=np.int32)
    dump = ((x1.astype(np.int32) @ x2 + bias) * x2_scale * x1_scale[:, None]).astype(np.float16)
    assert cause_of(dump, x1=x1, x2=x2, x2_scale=x2_scale, x1_scale=x1_scale, bias=bias) == "documented_formula"


def test_offsets_that_one_side_ignores():
    tensors = layer() | {"x2_scale": np.float32([2**-11])}
    levels = sums_of(**tensors) * tensors["x2_scale"]
    as_int8 = np.clip(np.rint(levels), -128, 127).astype(np.int8)
    assert cause_of(as_int8, "--out-dtype int8", **tensors, x2_offset=np.float32([5])) == "offset_ignored"
    assert cause_of((levels + 5).astype(np.float16), **tensors, x2_offset=np.float32([5])) == "offset_ignored"


@pytest.mark.filterwarnings("ignore:overflow")
def test_saturation():
    tensors = layer() | {"x2_scale": np.float32([1])}
    assert cause_of(by_scale_word(**tensors), **tensors) == "saturation"


def test_the_known_deviation_of_the_310p():
    tensors = layer(40, 2560, 64)
    sums = sums_of(**tensors)
    dump = by_scale_word(**tensors)
    dump.view(np.uint16)[(abs(sums) > 65536) & (sums % 97 == 0)] -= 1
    assert cause_of(dump, "--soc 310P3 --x2-format nd", **tensors) == "310p_deviation"


def test_rows_that_were_never_written():
    tensors = layer()
    dump = by_scale_word(**tensors)
    dump[8:] = 0
    found = answer(f"verify {saved(**tensors, expected=dump)}", status=1)
    assert "0 throughout rows 8 to 12 and columns 0 to 63" in found["cause"]["text"]


def test_a_bfloat16_dump_is_not_taken_for_float16():
    tensors = layer()
    options = saved(**tensors, expected=by_scale_word(**tensors).view("V2"))
    assert "check --out-dtype" in refusal(f"verify {options}")


@pytest.mark.parametrize("wrong", [np.inf, np.nan])
def test_no_tolerance_takes_infinity_or_nan_for_the_largest_number(wrong):
    tensors = {"x1": np.full((4, 32), 127, np.int8), "x2": np.full((32, 16), 127, np.int8), "x2_scale": np.float32([1])}
    dump = np.full((4, 16), 65504, np.float16)
    cubesim(f"verify {saved(**tensors, expected=dump)}")
    dump[1, 2] = wrong
    for ulp in (1, 2**63 - 1):
        found = answer(f"verify {saved(**tensors, expected=dump)} --ulp {ulp}", status=1)
        assert (found["mismatches"], found["first_mismatches"][0]["ulp"]) == (1, None)


def test_a_dump_may_join_dimensions_but_not_rearrange_them():
    tensors = layer(5, 32, 16)
    tensors["x1"] = np.tile(tensors["x1"], (2, 3, 1, 1))
    dump = by_scale_word(**tensors)
    for shape in [(2, 3, 5, 16), (6, 5, 16), (30, 16), (1, 2, 15, 16), (480,)]:
        cubesim(f"verify {saved(**tensors, expected=dump.reshape(shape))}")
    for shape in [(3, 2, 5, 16), (2, 5, 3, 16), (3, 10, 16), (2, 3, 16, 5), (6, 80)]:
        assert "but the output is (2, 3, 5, 16)" in refusal(f"verify {saved(**tensors, expected=dump.reshape(shape))}")


def per_token_layer():
    tensors = layer(4, 64, 32) | {"x1_scale": np.float32([0.5, 1, np.nan, 3])}
    tensors["x2_scale"] = tensors["x2_scale"].astype(ml_dtypes.bfloat16)
    dump = per_token(**tensors, scales_first=True)
    dump.view(np.uint16)[2] = 0x7FFF
    return tensors, dump


def test_an_output_that_was_widened_to_float32():
    tensors, dump = per_token_layer()
    wide = dump.astype(np.float32)
    cubesim(f"verify {saved(**tensors, expected=wide)} --out-dtype bfloat16")
    wide[0, 3] *= 2
    assert answer(f"verify {saved(**tensors, expected=wide)}", status=1)["mismatches"] == 1
    wide[0, 3] *= 1.001
    assert "element 3 is" in refusal(f"verify {saved(**tensors, expected=wide)} --out-dtype bfloat16")
    cubesim(f"verify {saved(**layer(), expected=by_scale_word(**layer()).astype(np.float32))}")


def test_atb_dumps_and_safetensors_entries():
    tensors, dump = per_token_layer()
    tensors["expected"] = dump
    codes = {"float32": 0, "int8": 2, "bfloat16": 27}
    for name, tensor in tensors.items():
        header = f"$Version=1.0\nformat=2\ndtype={codes[tensor.dtype.name]}\ndims={','.join(map(str, tensor.shape))}\n"
        Path(f"{name}.bin").write_bytes(f"{header}$End=1\n".encode() + tensor.tobytes())
    save_file(tensors, "call.safetensors")
    for file in ("{}.bin", "call.safetensors:{}"):
        cubesim("verify " + " ".join(f"--{name.replace('_', '-')} {file.format(name)}" for name in tensors))

    Path("nz.bin").write_bytes(b"format=29\ndtype=2\ndims=1,1,64,32\n$End=1\n" + blocked(tensors["x2"]).tobytes())
    others = "--x1 x1.bin --x2-scale x2_scale.bin --x1-scale x1_scale.bin --expected expected.bin"
    cubesim(f"verify {others} --x2-nz nz.bin")
    assert "--x2-nz" in refusal(f"verify {others} --x2 nz.bin")


@pytest.mark.parametrize("dump", ["outtensor0.bin", "out_f32.npy"])
def test_the_reference_dumps(dump):
    folder = reference("faults/dumps")
    slots = ["x1", "x2", "x2-scale", "x1-scale"]
    inputs = [f"--{slot}={folder}/intensor{number}.bin" for number, slot in enumerate(slots)]
    assert answer("verify", *inputs, f"--expected={folder / dump}")["match"]


def test_an_atb_header_may_refer_to_another_file():
    tensors = layer()
    others = saved(x1=tensors["x1"], x2_scale=tensors["x2_scale"], expected=by_scale_word(**tensors))
    header = "dtype=2\ndims=96,64\n"
    Path("first").mkdir()
    Path("later").mkdir()
    Path("first/w.bin").write_bytes(f"{header}$End=1\n".encode() + tensors["x2"].tobytes())
    Path("first/raw").write_bytes(tensors["x2"].tobytes())
    Path("first/alias.bin").write_text("data=w.bin\r\n$End=1")

    def referring_to(target):
        Path("later/w.bin").write_text(f"{header}data={target}\n$End=1\n")
        return f"verify {others} --x2 later/w.bin"

    for target in ("../first/w.bin", "../first/raw", "../first/alias.bin", Path("first/w.bin").absolute()):
        cubesim(referring_to(target))
    cubesim(f"verify {others} --x2 first/alias.bin")
    assert "lost.bin, which is not there" in refusal(referring_to("lost.bin"))
    assert "circle" in refusal(referring_to("w.bin"))
