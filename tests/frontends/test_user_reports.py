"""What users have run into, reduced to one call each. The cases about the C API are in tests/acl."""

import numpy as np
from product import answer, cubesim, refusal, saved

ONES = {"x1": np.ones((4, 32), np.int8), "x2": np.ones((32, 64), np.int8)}
UNIT_SCALE = np.ones(64, np.float32)


def mismatch(dump, **tensors):
    return answer(f"verify {saved(**tensors, expected=np.float16(np.broadcast_to(dump, (4, 64))))}", status=1)


def test_a_float16_weight_scale():  # vllm-project/vllm-ascend#7443
    message = refusal(f"run {saved(**ONES, x2_scale=np.ones(64, np.float16), x1_scale=np.ones(4, np.float32))}")
    assert all(words in message for words in ("161002", "R5", "x2Scale is float16", "cast it to float32", "bfloat16"))


def test_activations_of_three_dimensions():  # vllm-project/vllm-ascend#3257
    tensors = ONES | {"x1": np.ones((2, 3, 32), np.int8), "x2_scale": UNIT_SCALE}
    message = refusal(f"run {saved(**tensors, x1_scale=np.ones((2, 3), np.float32))}")
    assert all(words in message for words in ("161002", "R10", "x1 to (6, 32) and x1Scale to (6)"))
    assert "reused for all 2 batches" in cubesim(f"run {saved(**tensors, x1_scale=np.ones(3, np.float32))}").stderr


def test_a_projection_65536_wide():  # vllm-project/vllm-ascend#9780
    wide = "run --m 4 --k 32 --n 65536 --x2-scale-dtype bfloat16 --out-dtype bfloat16"
    for options in ("", "--allow-cann9", "--per-token"):
        assert all(words in refusal(f"{wide} {options}") for words in ("161002", "R8", "split n"))
    assert "older CANN" in cubesim(f"{wide} --per-token --allow-cann9").stderr


def test_a_weight_of_one_column():  # vllm-project/vllm-ascend#10014
    assert all(words in refusal("run --m 4 --k 32 --n 1") for words in ("R16", "in ND"))
    cubesim("run --m 4 --k 32 --n 1 --x2-format nd")


def test_the_wrong_orientation_on_a_310p():  # vllm-project/vllm-ascend#1736
    message = refusal("run --soc 310P3 --m 4 --k 32 --n 64 --x2-scale-dtype int64")
    assert all(words in message for words in ("R18", "convert the (64, 32) weight", "transposed view"))


def test_the_310p_changes_path_at_m_1024():  # vllm-project/vllm-ascend#9798
    call = "tiling --soc 310P3 --k 32 --n 64 --transpose-x2 --x2-scale-dtype int64 --bias-dtype int32"
    below, above = answer(f"{call} --m 1023"), answer(f"{call} --m 1024")
    assert (below["path"], len(below["launches"]), above["path"], len(above["launches"])) == ("generic", 1, "pp", 3)
    assert "TransData x1" in cubesim(f"{call} --m 1024").stdout


def test_a_bias_added_on_both_ranks_or_on_none():  # vllm-project/vllm-ascend#891 and #8220
    tensors = {
        "x1": np.full((4, 64), 3, np.int8),
        "x2": np.ones((64, 64), np.int8),
        "x2_scale": UNIT_SCALE,
        "bias": np.full(64, -192, np.int32),
    }
    doubled, dropped = mismatch(-192, **tensors), mismatch(192, **tensors)
    assert doubled["first_mismatches"][0]["ours"]["value"] == 0
    assert "one extra bias" in doubled["cause"]["text"]
    assert "each column is off by a constant, its bias times its scale" in dropped["cause"]["text"]


def test_a_scale_hidden_in_an_int64():  # vllm-project/vllm-ascend#16728
    word = answer("scale decode 1056964608 --input-scale 0.25")["words"][0]
    assert (word["scale"], word["weight_scale"], word["converted_by_value"]) == (0.5, 2, False)
    assert "by value" in cubesim("scale decode 2").stdout
    assert "by value" in cubesim(f"run {saved(**ONES, x2_scale=np.float32([0.5]).astype(np.int64))}").stderr


def test_the_scales_of_a_fused_layer_swapped():  # sgl-project/sglang#21698
    found = mismatch(np.repeat([64, 32], 32), **ONES, x2_scale=np.repeat(np.float32([1, 2]), 32))
    assert "constant ratio: 2 in columns 0 to 31, 0.5 in columns 32 to 63" in found["cause"]["text"]


def test_weights_copied_without_their_scale():  # sgl-project/sglang#36426
    found = mismatch(3200, **ONES | {"x2": ONES["x2"] * 100}, x2_scale=UNIT_SCALE * 0.01)
    assert round(found["first_mismatches"][0]["ours"]["value"]) == 32
    assert found["cause"]["name"] == "scale_dropped"


def test_a_bias_without_the_scale_that_it_needs():  # vllm-project/vllm-ascend#5812, as far as one call goes
    assert "--x2-scale" in refusal(f"run {saved(**ONES, bias=np.zeros(64, np.int32))}")


def test_one_corrupted_value():  # vllm-project/vllm-ascend#883
    dump = np.full((4, 64), 32.0)
    dump[2, 7] = 33
    found = mismatch(dump, **ONES, x2_scale=UNIT_SCALE)
    assert (found["mismatches"], found["first_mismatches"][0]["index"], found["first_mismatches"][0]["ulp"]) == (
        1,
        [2, 7],
        32,
    )
    assert (
        "none of the usual causes"
        in cubesim("verify --x1 x1.npy --x2 x2.npy --x2-scale x2_scale.npy --expected expected.npy", status=1).stdout
    )


def test_a_reference_that_differs_in_the_last_bit():  # hw-native-sys/pypto-lib#866
    found = mismatch(100, **ONES, x2_scale=UNIT_SCALE * 0.01, bias=np.full(64, 9968, np.int32))
    path = {step["step"]: step["value"] for step in found["first_mismatches"][0]["path"]}
    assert (path["accumulator, with the bias"], round(path["multiplier"], 7), path["output, rounded to float16"]) == (
        10000,
        0.0099945,
        99.9375,
    )
    assert found["cause"]["name"] == "scale_not_truncated"


def test_nan_and_overflow_are_traced():  # vllm-project/vllm-ascend#9687
    output = answer(f"run {saved(**ONES, x2_scale=UNIT_SCALE, x1_scale=np.float32([1, np.nan, 0, 1]))}")["output"]
    assert output["nan"] == 64
    assert "row 1 and column 0, comes from x1Scale[1]" in output["nan_origin"]
    assert (
        answer(f"run {saved(x1=ONES['x1'] * 127, x2=ONES['x2'] * 127, x2_scale=UNIT_SCALE)}")["output"]["saturated"]
        == 256
    )
