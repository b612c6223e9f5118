"""Dumps made wrong in NumPy in each of the usual ways, and the cause that `verify` names."""

import numpy as np
import pytest
from product import answer, blocked, by_scale_word, cubesim, layer, per_token, refusal, saved, sums_of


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


def test_the_other_per_token_order():
    tensors = layer(64, 64, 2048) | {"x1_scale": np.linspace(0.5, 2, 64, dtype=np.float32)}
    assert cause_of(per_token(**tensors, scales_first=False, dtype=np.float16), **tensors) == "other_token_order"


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
