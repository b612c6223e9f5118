"""A call that a device accepts and cubesim does not model never passes for a device's rejection."""

import numpy as np
import pytest
from product import cubesim as command
from product import refusal

import cubesim

X, WEIGHT, SCALE = np.ones((4, 64), "i1"), np.ones((64, 64), "i1"), np.ones(64, "f4")
HALVES = np.ones((4, 64), "f2")


def grouped(x=X, weight=None, **changes):
    weight = [np.stack([WEIGHT] * 2)] if weight is None else weight
    call = {"group_list": np.int64([2, 4]), "group_type": 0, "split_item": 2, "output_dtype": "int32"}
    return cubesim.npu_grouped_matmul([x], weight, **call | changes)


def per_block(dtype="f4"):
    return cubesim.npu_quant_matmul(
        X, WEIGHT, np.ones((1, 1), dtype), pertoken_scale=np.ones((4, 1), "f4"), output_dtype="bfloat16"
    )


NOT_MODELLED = {
    "int4 weight; x1 is int8": lambda: cubesim.npu_quant_matmul(X, np.ones((64, 8), "i4"), SCALE, y_scale=SCALE),
    "declared as int4": lambda: cubesim.npu_quant_matmul(X, WEIGHT, SCALE, x2_dtype="int4"),
    "group_sizes": lambda: cubesim.npu_quant_matmul(X, WEIGHT, SCALE, group_sizes=[0, 0, 32]),
    "per-block": per_block,
    "list of 2": lambda: grouped(offset=[SCALE] * 2),
    "actType 4": lambda: grouped(act_type=4),
    "groupType 2": lambda: grouped(group_type=2),
    "group_type -1": lambda: grouped(group_type=-1, group_list=None),
    "int8 output": lambda: grouped(output_dtype="int8"),
    "x of float16": lambda: grouped(HALVES, [np.ones((2, 64, 64), "f2")], soc="310P3"),
    "tuningConfig": lambda: grouped(tuning_config=[2, 0, -1]),
    "group_index": lambda: cubesim.npu_dynamic_quant(HALVES, group_index=np.int32([4])),
    "batched A4W4": lambda: cubesim.simulate(4, 64, 64, batch=2, x1_dtype="int4", x2_dtype="int4"),
    "quint8": lambda: cubesim.npu_quantize(HALVES, SCALE, None, "quint8"),
    "another axis": lambda: cubesim.npu_quantize(HALVES, SCALE[:4], None, "int8", axis=0),
    "format 3": lambda: cubesim.npu_format_cast(X, 3),
    "customize_dtype": lambda: cubesim.npu_format_cast(X, 29, "float16"),
    "limit": lambda: cubesim.simulate(1 << 25, 32, 32),
}

REJECTED = {
    "x2 is int32": lambda: cubesim.npu_quant_matmul(X, np.ones((64, 8), "i4"), SCALE, soc="310P3"),
    "x1 is int32": lambda: cubesim.npu_quant_matmul(X.astype("i4"), WEIGHT, SCALE),
    "yScale is reserved": lambda: cubesim.npu_quant_matmul(X, WEIGHT, SCALE, y_scale=SCALE),
    "flatten": lambda: per_block("f2"),
    "groupType is 7": lambda: grouped(group_type=7),
    "weight is float16": lambda: grouped(weight=[np.ones((2, 64, 64), "f2")]),
    "no int8 GroupedMatmul": lambda: grouped(act_type=4, soc="310P3"),
    "561000": lambda: cubesim.npu_dynamic_quant(HALVES, quant_mode="pertensor"),
    "quantize to float16": lambda: cubesim.npu_quantize(HALVES, SCALE, None, "float16"),
    "format 99": lambda: cubesim.npu_format_cast(X, 99),
}


@pytest.mark.parametrize("named", NOT_MODELLED)
def test_a_gap_is_named_and_is_no_runtime_error(named):
    with pytest.raises(cubesim.NotModelledError, match=named) as caught:
        NOT_MODELLED[named]()
    assert not isinstance(caught.value, RuntimeError)
    assert "161002" not in str(caught.value)


@pytest.mark.parametrize("named", REJECTED)
def test_its_neighbour_that_a_device_rejects_is_still_rejected(named):
    with pytest.raises(cubesim.AclnnError, match=named):
        REJECTED[named]()


def test_the_command_has_an_exit_status_for_it():
    line = "run --op grouped_matmul --group-sizes 2,2 --k 64 --n 64 --out-dtype"
    assert "not modelled: int8 output" in command(line, "int8", status=4).stderr
    assert "161002" in refusal(line, "float32")
