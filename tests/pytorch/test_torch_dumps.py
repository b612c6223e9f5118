"""Tensors that torch has saved, alone and in msprobe's folders."""

import json
from pathlib import Path

import pytest
import torch
from product import answer, cubesim, layer, reference, refusal

import cubesim as package


def dump(folder, call, **tensors):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for role, tensor in tensors.items():
        torch.save(tensor.contiguous(), f"{folder}/NPU.{call}.forward.{role.replace('__', '.')}.pt")


def dump_matmul(folder, number, nz=True, lost_bias=False):
    x1, x2, scale = (torch.from_numpy(each) for each in layer(256, 7168, 1536, number).values())
    tokens = torch.linspace(0.5, 2, 256)
    bias = {"kwargs__bias": torch.full((1536,), 50_000, dtype=torch.int32)} if lost_bias else {}
    out = package.npu_quant_matmul(
        x1,
        package.npu_format_cast(x2, 29) if nz else x2,
        scale,
        pertoken_scale=tokens,
        output_dtype=torch.bfloat16,
    )
    inputs = {"input__0": x1, "input__1": x2, "input__2": scale, "kwargs__pertoken_scale": tokens}
    dump(folder, f"npu_quant_matmul.{number}", **inputs, **bias, output__0=out)


def test_a_folder_is_checked_in_both_weight_formats_and_the_first_difference_is_named():
    folder = "dump/step0/rank0/dump_tensor_data"
    x = torch.randn(5, 256, dtype=torch.bfloat16)
    values, scale = package.npu_dynamic_quant(x)
    dump(folder, "npu_dynamic_quant.0", input__0=x, output__0=values, output__1=scale)
    steps = torch.full((256,), 20, dtype=torch.bfloat16)
    static = package.npu_quantize(x, steps, None, torch.qint8, -1, False)
    dump(folder, "npu_quantize.0", input__0=x, input__1=steps, output__0=static)
    dump(folder, "npu_rms_norm.0", input__0=x)
    dump_matmul(folder, 0, nz=True)
    dump_matmul(folder, 1, nz=False)
    found = package.verify_dump("dump")
    assert (found.match, len(found.calls)) == (True, 4)
    assert ["ND weight" in row["title"] for row in found.calls[-2:]] == [False, True]

    dump_matmul(folder, 10, lost_bias=True)
    dump_matmul(folder, 2, lost_bias=True)
    first = answer("verify dump", status=1)["first_difference"]
    assert (first["call"].rpartition("/")[2], first["cause"]["name"]) == (
        "NPU.npu_quant_matmul.2.forward",
        "bias_dropped",
    )

    Path(folder, "../dump.json").write_text(json.dumps({"data": {"NPU.npu_quant_matmul.10.forward": {}}}))
    assert (
        "first that differs is step0/rank0/dump_tensor_data/NPU.npu_quant_matmul.10"
        in cubesim("verify dump", status=1).stdout
    )


def test_a_call_that_cannot_be_checked_is_no_pass():
    x = torch.randn(5, 64, dtype=torch.float16)
    dump("d", "npu_dynamic_quant.0", input__0=x, output__0=package.npu_dynamic_quant(x)[0])
    dump("d", "npu_dynamic_quant.1", input__0=x)
    found = package.verify_dump("d")
    assert not found
    assert "output.0.pt" in found.calls[1]["error"]
    Path("empty").mkdir()
    with pytest.raises(package.InputError, match="no tensors of npu_quant_matmul"):
        package.verify_dump("empty")


class Surprise:
    def __reduce__(self):
        return Path.touch, (Path("it_ran"),)


def test_pt_files_stand_for_tensors_and_cannot_run_code():
    tensors = {name: torch.from_numpy(each) for name, each in layer().items()}
    tensors["expected"] = package.npu_quant_matmul(*tensors.values(), output_dtype=torch.bfloat16)
    for name, tensor in tensors.items():
        torch.save(tensor, f"{name}.pt")
    line = "verify --x1 x1.pt --x2=x2.pt --x2-scale x2_scale.pt --out-dtype bfloat16 --expected"
    assert answer(line, "expected.pt")["match"]
    torch.save(Surprise(), "surprise.pt")
    assert "surprise.pt: it is not a plain tensor" in refusal(line, "surprise.pt")
    assert not Path("it_ran").exists()


def test_the_reference_dump():
    assert package.verify_dump(reference("faults/dumps"))
