"""Every kind of operator call, through Python, the stand-in and the C API, as a ratio to what torch takes.

Arguments pick rows by a part of their names. Each side has one thread.
"""

import os
import sys
from ctypes import byref, c_int64, c_uint64, c_void_p
from functools import cache, partial
from pathlib import Path

import torch
from contest import compare, int8, machine_text, torch_matmul

import cubesim
import cubesim.torch_npu

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
import c_api

SHAPES = ((4, 96, 160), (8, 5120, 2560), (200, 1536, 896), (1800, 3584, 2304))
EXPERTS = 8
open_device = cache(c_api.Device)


def matmul(m, k, n, *, operators=cubesim, device="cpu", nz=True, transposed="", batch=1, per_token=True, **options):
    x1 = int8(k, m).t() if "x1" in transposed else int8(batch, m, k).squeeze(0)
    x2 = int8(n, k).t() if "x2" in transposed else int8(k, n)
    scale, token_scale = torch.rand(n) / 1000, torch.rand(m)
    theirs = partial(torch_matmul, x1.flatten(0, -2), x2, scale, token_scale.repeat(batch))
    x1, x2, scale, token_scale = (each.to(device) for each in (x1, x2, scale, token_scale))
    weight = operators.npu_format_cast(x2, 29) if nz else x2
    words = operators.npu_trans_quant_param(scale)
    options |= {"pertoken_scale": token_scale} if per_token else {}
    ours = partial(
        operators.npu_quant_matmul, x1, weight, scale if per_token else words, output_dtype=torch.half, **options
    )
    return ours, theirs


def stand_in(m, k, n):
    cubesim.torch_npu.install()
    return matmul(m, k, n, operators=sys.modules["torch_npu"], device="npu")


def c_program(m, k, n):
    x1, x2, scale, token_scale = int8(m, k), int8(k, n), torch.rand(n) / 1000, torch.rand(m)
    device = open_device("910B3")
    inputs = [device.upload(x1.numpy()), device.upload(x2.numpy(), c_api.NZ)]
    inputs += [device.upload(token_scale.numpy()), device.upload(scale.numpy()), *[None] * 5, False, False, c_int64(0)]
    out = device.describe(device.allocate(2 * m * n), (m, n), (m, n), "bfloat16")
    workspace, size, executor = device.allocate(2**28), c_uint64(), c_void_p()

    def ours():
        assert device.acl.aclnnQuantMatmulWeightNzGetWorkspaceSize(*inputs, out, byref(size), byref(executor)) == 0
        assert device.acl.aclnnQuantMatmulWeightNz(workspace, size, executor, None) == 0
        assert device.acl.aclrtSynchronizeDevice() == 0

    return ours, partial(torch_matmul, x1, x2, scale, token_scale)


def grouped(m, k, n):
    rows = -(-m // EXPERTS)
    x, weight, scale, token_scale = (
        int8(EXPERTS, rows, k),
        int8(EXPERTS, k, n),
        torch.rand(EXPERTS, n),
        torch.rand(rows),
    )
    ours = partial(
        cubesim.npu_grouped_matmul,
        [x.flatten(0, 1)],
        [cubesim.npu_format_cast(weight, 29)],
        scale=[scale],
        per_token_scale=[token_scale.repeat(EXPERTS)],
        group_list=torch.full([EXPERTS], rows),
        group_type=0,
        group_list_type=1,
        split_item=2,
        output_dtype=torch.half,
    )
    return ours, lambda: torch.cat([torch_matmul(*parts, token_scale) for parts in zip(x, weight, scale, strict=True)])


def dynamic_quant(m, k, _):
    def theirs():
        rows = x.float()
        scale = rows.abs().amax(1) / 127
        return (rows / scale[:, None]).round().to(torch.int8), scale

    x = torch.randn(m, k).bfloat16()
    return partial(cubesim.npu_dynamic_quant, x), theirs


def static_quant(m, k, _):
    x, scale, offset = torch.randn(m, k).half(), torch.rand(k).half(), torch.rand(k).half()
    ours = partial(cubesim.npu_quantize, x, scale, offset, torch.qint8, -1, False)
    return ours, lambda: (x.float() * scale + offset).round().clamp(-128, 127).to(torch.int8)


ROWS = {
    "Matmul in Python": matmul,
    "Matmul in the stand-in": stand_in,
    "Matmul in the C API": c_program,
    "With scale words": partial(matmul, per_token=False),
    "With an ND weight": partial(matmul, nz=False),
    "With x1 transposed": partial(matmul, transposed="x1"),
    "With x2 transposed": partial(matmul, transposed="x2"),
    "In batches of 3": partial(matmul, batch=3, per_token=False),
    "On the 310P": partial(matmul, transposed="x2", per_token=False, soc="310P3"),
    "On the 310P, per token": partial(matmul, transposed="x2", soc="310P3", allow_cann9=True),
    "Grouped matmul, 8 experts": grouped,
    "DynamicQuant": dynamic_quant,
    "AscendQuant": static_quant,
}


@torch.inference_mode()
def main(wanted):
    os.environ["CUBESIM_THREADS"] = "1"
    torch.set_num_threads(1)
    print(machine_text(), end="\n\n")
    print(
        "| Call | "
        + " | ".join(" x ".join(map(str, shape)) for shape in SHAPES)
        + " |\n|---"
        + "|---" * len(SHAPES)
        + "|"
    )
    for name, sides in ROWS.items():
        if not wanted or any(part in name for part in wanted):
            times = [compare(*sides(*shape), max_rounds=5) for shape in SHAPES]
            print(f"| {name} | " + " | ".join(f"{ratio:.2f} ({1e3 * own:.3g} ms)" for own, _, ratio in times) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
