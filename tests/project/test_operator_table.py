"""The README's table of operators agrees with the registry, with what each operator does, and with accuracy.md."""

import re
from typing import NamedTuple

import pytest
from manual import PAGES
from product import ROOT, answer, refusal

CHIPS = {"A2": "910B3", "A3": "910_9382", "310P": "310P3"}
MATMUL = "--m 16 --k 256 --n 256"
EXPERTS = "--k 256 --n 256 --group-sizes 3,5"
ROWS = "--m 16 --k 1024"

# A call for each row that has an `--op`.
CALLS = {
    "QuantMatmul, W8A8": MATMUL,
    "QuantMatmul on the 310P": f"{MATMUL} --transpose-x2",
    "QuantMatmul, A4W4": f"{MATMUL} --x1-dtype int4 --x2-dtype int4 --transpose-x2",
    "GroupedMatmul, W8A8": EXPERTS,
    "GroupedMatmul, W4A8": f"{EXPERTS} --x2-dtype int4",
    "GroupedMatmulSwigluQuant, W8A8": EXPERTS,
    "GroupedMatmulSwigluQuant, W4A8": f"{EXPERTS} --x2-dtype int4",
    "DynamicQuant": f"{ROWS} --x-dtype float16",
    "AscendQuant": f"{ROWS} --x-dtype float16",
    "Quantize": f"{ROWS} --x-dtype float16 --div-mode",
    "DequantSwigluQuant": ROWS,
    "AddRmsNormQuant": ROWS,
}
# The int8 matmul has a row for each family, so neither says that the other family refuses it.
ONE_OF_TWO_ROWS = {"QuantMatmul, W8A8", "QuantMatmul on the 310P"}
# The operators that prepare a model have no `--op`, and appear under the vendor's names.
PREPARATIONS = {
    "format_cast": "NpuFormatCast",
    "trans_matmul_weight": "TransMatmulWeight",
    "permute": "Permute",
    "scale_pack": "TransQuantParam",
}


class Row(NamedTuple):
    name: str
    op: str
    chips: list[str]
    values: str
    error: str


def section_of(page, anchor):
    sections = re.split(r"^## ", PAGES[page].read_text(), flags=re.MULTILINE)
    return next(text for text in sections if text.partition("\n")[0].lower().replace(" ", "-") == anchor)


def linked_rows(text):
    """The cells of each table row that starts with a link."""
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("| [")]


TABLE = {
    name: Row(name, op.strip("`"), chips.split(", "), values.lower(), error)
    for link, op, chips, values, error in linked_rows(section_of("README.md", "operators"))
    for name in re.findall(r"^\[(.*?)\]", link)
}


def test_the_table_has_every_registered_operator():
    registered = set(re.findall(r"EACH\((\w+)_operator\)", (ROOT / "kernels/registry.cpp").read_text()))
    assert {row.op for row in TABLE.values() if row.op} == registered - PREPARATIONS.keys()
    assert {row.name for row in TABLE.values() if row.op} == CALLS.keys()
    assert all(name in " ".join(TABLE) for name in PREPARATIONS.values())


@pytest.mark.parametrize("name", CALLS)
def test_an_operator_runs_on_its_chips_alone_and_has_its_grade(name):
    row = TABLE[name]
    grades = set()
    for family, soc in CHIPS.items():
        call = f"run --op {row.op} --soc {soc} {CALLS[name]}"
        if family in row.chips:
            grades.add(answer(call)["grade"])
        elif name not in ONE_OF_TWO_ROWS:
            assert "aclnn status" in refusal(call)
    weakest = "within a tolerance" if "within a tolerance" in grades else "device's bits"
    assert row.values.startswith(weakest)


@pytest.mark.parametrize("name", TABLE)
def test_an_error_is_the_measured_one_and_is_held_out_only_if_that_is(name):
    """tests/frontends/test_accuracy.py holds accuracy.md to the measurements."""
    error = TABLE[name].error
    figures = re.findall(r"\[([\d.]+%)\]\(docs/reference/accuracy\.md#([\w-]+)\)", error)
    assert len(figures) == error.count("%")
    assert error.endswith(("held out", "in sample")) if figures else error in ("No run to compare with", "Not timed")

    summary = linked_rows(PAGES["accuracy.md"].read_text().partition("\n## ")[0])
    for figure, anchor in figures:
        section = section_of("accuracy.md", anchor)
        fits = [fit for link, _, mean, fit in summary if link.endswith(f"(#{anchor})") and mean == figure]
        assert fits or f" {figure} " in section
        held_out = any("held out" in fit for fit in fits) or figure in held_out_column(section)
        assert error.endswith("held out") == held_out


def held_out_column(section):
    table = [line.split(" | ") for line in section.splitlines() if line.startswith("| ")]
    heading = "Source held out"
    return [row[table[0].index(heading)] for row in table] if heading in table[0] else []
