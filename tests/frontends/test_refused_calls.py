"""Calls that a device refuses or gets wrong, and those past cubesim's own limits."""

import pytest
from product import answer, refusal

PER_TOKEN_310P = "tiling --soc 310P3 --allow-cann9 --m 16 --k 256 --n 128 --per-token"


@pytest.mark.parametrize(
    ("weight", "reason"),
    [
        ("--x2-format nd", "refuses a plain ND weight"),
        ("--x2-format nd --transpose-x2", "refuses a plain ND weight"),
        ("--x2-format nz", "gives wrong numbers"),
    ],
)
def test_a_per_token_weight_on_the_310p_must_be_nz_made_from_n_by_k(weight, reason):
    said = refusal(f"{PER_TOKEN_310P} {weight}")
    assert all(part in said for part in ("161002", reason, "(128, 256)"))
    assert answer(f"{PER_TOKEN_310P} --transpose-x2")["kernel"] == "v200_pp_pertoken"


def test_a_wide_weight_is_taken_transposed_and_the_refusal_says_so():
    assert "--transpose-x2" in refusal("tiling --m 4 --k 64 --n 70000")
    assert answer("tiling --m 4 --k 64 --n 70000 --transpose-x2")["problem"]["n"] == 70000
    assert "--transpose-x2" not in refusal("tiling --m 4 --k 70000 --n 70000")


@pytest.mark.parametrize("batches", ["--batch 16777216 --x2-batch 16777216", "--batch 4096,1 --x2-batch 4096"])
def test_millions_of_separate_products_are_refused_at_once(batches):
    assert "separate matrix products" in refusal(f"run --m 1 --k 2 --n 2 {batches}")


def test_batches_that_fold_into_m_have_no_such_limit():
    assert answer("tiling --m 1 --k 2 --n 2 --batch 16777216")["problem"]["batch"] == [16777216]


def test_an_option_of_another_operator_is_refused():
    assert "dynamic_quant takes no --n" in refusal("run --op dynamic_quant --m 4 --k 64 --n 64")
    assert "quant_matmul takes no --smooth" in refusal("run --m 4 --k 64 --n 64 --smooth s.npy")
    assert "dynamic_quant" in refusal("run --op dynamic --m 4 --k 64")
