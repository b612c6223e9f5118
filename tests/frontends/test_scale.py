"""`scale` packs what was typed, or says that it cannot."""

import numpy as np
import pytest
from product import answer, cubesim, refusal
from safetensors.numpy import save_file


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pack 1e50", "outside the range of float32"),
        ("pack 1e-60", "outside the range of float32"),
        ("pack 1 --offset 1e50", "outside the range of float32"),
        ("pack 0,01", "write 0.01"),
        ("pack 0,5", "write 0.5"),
        ("pack 0.5,2,05e-3", "write 2.05e-3"),
        ("pack 1 --offset 3,05", "write 3.05"),
        ("decode 1056964608 --input-scale 0", "must not be 0"),
    ],
)
def test_refusals(line, message):
    assert message in refusal(f"scale {line}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0.01 --offset 1000", "the offset 1000 is out of range"),
        ("0.01 --offset=-257", "-256 to 255"),
        ("0.01 --offset 2.5", "rounded to a whole number"),
        ("0.01 --offset 2,5", "repeated for each of the 2 offsets"),
        ("1,5", "read as 2 scales"),
        ("1e-44", "zero or subnormal"),
        ("3.4028e38 --packer nearest", "not finite"),
        ("0.5 0.25 --offset 3 --packer host", "repeats neither"),
        ("scales.npy --out words.npy", "the scale inf is not finite in its word; the same goes for 1 more"),
    ],
)
def test_warnings(line, message):
    np.save("scales.npy", np.float32([1, np.inf, np.nan]))
    assert message in cubesim(f"scale pack {line}").stderr


def test_plain_lists_get_no_remark():
    found = answer("scale pack 0.5,0.25,1e-3 --offset 0,255,-256")
    assert ([word["offset"] for word in found["words"]], found["warnings"]) == ([0, 255, -256], [])


def test_a_checkpoints_words_are_decoded_where_they_lie():
    save_file({"layer.deq_scale": np.int64([1056964608])}, "model.safetensors")
    found = answer("scale decode model.safetensors:layer.deq_scale --input-scale 0.25")
    assert found["words"][0]["weight_scale"] == 2
