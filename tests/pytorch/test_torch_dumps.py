"""Tensors that torch has saved, alone and in msprobe's folders."""

import json
from pathlib import Path

import pytest
import torch
from product import answer, cubesim, layer, reference, refusal
from safetensors.torch import save_file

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


@pytest.mark.slow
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


def index(folder, calls, **about):
    Path(folder).mkdir(parents=True, exist_ok=True)
    data = {f"NPU.{call}.forward": record for call, record in calls.items()}
    Path(folder, "dump.json").write_text(json.dumps({"task": "tensor", "level": "L1", **about, "data": data}))


def dump_quantize(folder, number=0):
    x = torch.randn(5, 64, dtype=torch.float16)
    dump(folder, f"npu_dynamic_quant.{number}", input__0=x, output__0=package.npu_dynamic_quant(x)[0])


def errors_in(folder):
    found = package.verify_dump(folder)
    errors = {row["call"]: row["error"] for row in found.calls if "error" in row}
    assert found.match == (not errors)
    return errors


def test_whatever_is_listed_and_absent_is_named():
    dump_quantize("d/rank0/dump_tensor_data")
    index("d/rank0", {"npu_dynamic_quant.0": {}, "npu_rms_norm.0": {}})
    assert errors_in("d") == {}

    dump_quantize("d/rank0/dump_tensor_data", 2)
    with_scale = {"output": [{"shape": [5, 64]}, {"shape": [5]}]}
    index("d/rank0", {"npu_dynamic_quant.0": {}, "npu_dynamic_quant.1": {}, "npu_dynamic_quant.2": with_scale})
    index("d/rank1", {"npu_dynamic_quant.0": {}})
    errors = errors_in("d")
    assert list(errors) == [
        "rank0/dump_tensor_data/NPU.npu_dynamic_quant.1.forward",
        "rank0/dump_tensor_data/NPU.npu_dynamic_quant.2.forward",
        "rank1/NPU.npu_dynamic_quant.0.forward",
    ]
    assert "absent: NPU.npu_dynamic_quant.2.forward.output.1.pt" in list(errors.values())[1]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_output_type_is_read_as_msprobe_records_it(dtype):
    x1, x2, scale = (torch.from_numpy(each) for each in layer().values())
    out = package.npu_quant_matmul(x1, x2, scale, pertoken_scale=(tokens := torch.ones(len(x1))), output_dtype=dtype)
    dump("d", "npu_quant_matmul.0", input__0=x1, input__1=x2, input__2=scale, output__0=out)
    dump("d", "npu_quant_matmul.0", kwargs__pertoken_scale=tokens)
    recorded = {"bias": None, "output_dtype": {"type": "torch.dtype", "value": str(dtype)}}
    index("d", {"npu_quant_matmul.0": {"input_kwargs": recorded}})
    assert errors_in("d") == {}


def test_a_users_own_files_are_passed_over_but_an_empty_rank_is_not():
    dump_quantize("d/step0/rank0/dump_tensor_data")
    index("d/step0/rank0", {"npu_dynamic_quant.0": {}})
    for folder in ("d/step0/rank0/scratch", "d/__MACOSX/step0/rank0"):
        Path(folder).mkdir(parents=True)
    for file in ("mine.pt", "scratch/mine.pt"):
        torch.save(torch.ones(1), f"d/step0/rank0/{file}")
    Path("d/latest").symlink_to("step0/rank0/dump_tensor_data")
    assert errors_in("d") == {}
    for folder in ("d/step0/rank1/dump_tensor_data", "d/step1"):
        Path(folder).mkdir(parents=True)
    assert list(errors_in("d")) == ["step0/rank1", "step1"]


def test_linked_folders_are_followed_once():
    dump_quantize("d/rank0")
    dump_quantize("elsewhere")
    Path("d/rank1").symlink_to("../elsewhere")
    Path("d/rank0/up").symlink_to("..")
    assert [row["call"].partition("/")[0] for row in package.verify_dump("d").calls] == ["rank0", "rank1"]
    Path("d/rank2").symlink_to("../lost")
    with pytest.raises(package.InputError, match="rank2: it is a link to"):
        package.verify_dump("d")


@pytest.mark.parametrize(
    ("about", "call", "cause"),
    [
        ({"level": "L0"}, "Linear.0", "only at L1 or mix"),
        ({"task": "statistics"}, "npu_quantize.0", "the task 'tensor'"),
        ({}, "npu_quantize.0", "files are absent"),
        ({}, "npu_rms_norm.0", "lists no call of them"),
    ],
)
def test_a_dump_without_tensors_says_why(about, call, cause):
    index("d/step0/rank0", {call: {}}, **about)
    with pytest.raises(package.InputError, match=cause):
        package.verify_dump("d")


def grouped(x, weight, scale, counts, dtype):
    lists = {"scale": [scale], "group_list": counts, "group_list_type": 1, "group_type": 0, "split_item": 2}
    return package.npu_grouped_matmul([x], [weight], **lists, output_dtype=dtype)[0]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_widened_output_is_read(dtype):
    x1, x2, scale = map(torch.from_numpy, layer().values())
    out = package.npu_quant_matmul(x1, x2, scale, output_dtype=dtype)
    dump("d", "npu_quant_matmul.0", input__0=x1, input__1=x2, input__2=scale, output__0=out.float())
    scales, counts = scale[None].to(dtype if dtype == torch.bfloat16 else torch.float32), torch.tensor([13])
    inputs = {"input__0__0": x1, "input__1__0": x2[None], "kwargs__scale__0": scales, "kwargs__group_list": counts}
    dump("d", "npu_grouped_matmul.0", **inputs, output__0=grouped(x1, x2[None], scales, counts, dtype).float())
    assert [row["match"] for row in package.verify_dump("d").calls] == [True, True]


def test_nz_weights_that_were_not_dumped_come_from_the_checkpoint():
    """Rank 1 of 2 has half the rows of a fused layer, and half the columns of the others."""
    torch.manual_seed(0)
    names = ("gate", "up", "down", "expert0", "expert1")
    weights = {name: torch.randint(-128, 128, (64, 128), dtype=torch.int8) for name in names}
    scales = {name: 1e-3 * (torch.rand(64) + 0.5) for name in names}
    Path("model").mkdir()
    save_file({f"{name}.weight": weight for name, weight in weights.items()}, "model/1.safetensors")
    save_file({f"{name}.weight_scale": scale[:, None] for name, scale in scales.items()}, "model/2.safetensors")

    x = torch.randint(-128, 128, (5, 128), dtype=torch.int8)
    fused = [torch.cat([each["gate"][32:], each["up"][32:]]) for each in (weights, scales)]
    for number, (x1, weight, scale) in enumerate([(x, *fused), (x[:, 64:], weights["down"][:, 64:], scales["down"])]):
        nz = package.npu_format_cast(weight.T.contiguous(), 29)
        out = package.npu_quant_matmul(x1, nz, scale.bfloat16(), output_dtype=torch.bfloat16)
        dump("d", f"npu_quant_matmul.{number}", input__0=x1, input__2=scale.bfloat16(), output__0=out)
    stack = torch.stack([weights[name][:, 64:].T for name in names[3:]])
    stacked_scales, counts = torch.stack([scales[name] for name in names[3:]]), torch.tensor([2, 3])
    inputs = {"input__0__0": x[:, 64:], "kwargs__scale__0": stacked_scales, "kwargs__group_list": counts}
    out = grouped(x[:, 64:].contiguous(), stack, stacked_scales, counts, torch.float16)
    dump("d", "npu_grouped_matmul.0", **inputs, output__0=out)
    index("d", {"npu_quant_matmul.0": {"input_args": [{"shape": [5, 128]}, {"shape": [128, 64]}, {"shape": [64]}]}})

    with pytest.raises(package.InputError, match=r"msprobe 26.1 .* NZ.*--checkpoint"):
        package.verify_dump("d")
    assert "3 of 3 calls match" in cubesim("verify d --checkpoint model").stdout

    Path("model/._a.safetensors").write_bytes(b"\0\5\x16\7")
    for name in ("a", "z"):
        save_file({f"{each}.weight": weights[each].float() for each in names}, f"model/{name}.safetensors")
    assert package.verify_dump("d", checkpoint="model")

    weights["up"][40, 0] += 50
    save_file({f"{name}.weight": weight for name, weight in weights.items()}, "model/1.safetensors")
    assert package.verify_dump("d", checkpoint="model").first_difference["call"] == "NPU.npu_quant_matmul.0.forward"
    save_file({f"{name}.weight_scale": 2 * scale for name, scale in scales.items()}, "model/2.safetensors")
    with pytest.raises(package.InputError, match="has this call's scales"):
        package.verify_dump("d", checkpoint="model")
