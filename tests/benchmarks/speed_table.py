"""Prints the table of docs/reference/performance.md: cubesim beside what users would write without it, one thread each.

Arguments pick rows by a part of their names. The exit status is 1 if a row misses its target.
"""

import copy
import json
import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import fused_sides
import torch
from contest import PRODUCT, compare, int8, machine_text, torch_matmul

import cubesim

TESTS = Path(__file__).resolve().parents[1]
NATIVE = TESTS.parent / "build/tests/speed_benchmark"
PROMPT_TOKENS = 256


def layer(m, k, n, beside_a_copy=False, transposed_x1=False):
    x1, x2 = int8(k, m).t() if transposed_x1 else int8(m, k), int8(k, n)
    scale, token_scale = torch.rand(n) / 1000, torch.rand(m)
    weight = cubesim.npu_format_cast(x2, 29)
    ours = partial(cubesim.npu_quant_matmul, x1, weight, scale, pertoken_scale=token_scale, output_dtype=torch.bfloat16)
    theirs = partial(torch_matmul, x1, x2, scale, token_scale)
    torch.testing.assert_close(ours(), theirs())
    return compare(ours, partial(torch.empty_like(x2).copy_, x2) if beside_a_copy else theirs)


def fused(sides, *sizes):
    return compare(*sides(*sizes))


class TorchLinear(torch.nn.Module):
    """Dynamic W8A8 on torch._int_mm."""

    def __init__(self, linear):
        super().__init__()
        self.scale = linear.weight.float().abs().amax(1) / 127
        self.weight = (linear.weight.float() / self.scale[:, None]).round().to(torch.int8).t()

    def forward(self, x):
        rows = x.flatten(0, -2).float()
        token_scale = rows.abs().amax(1) / 127
        values = (rows / token_scale[:, None]).round().to(torch.int8)
        return torch_matmul(values, self.weight, self.scale, token_scale).view(*x.shape[:-1], -1)


@cache
def both_models():
    sys.path += [str(TESTS / "pytorch"), str(TESTS.parent / "examples")]
    import transformers
    from quantize import save_as_msmodelslim
    from quantizing import SMOLLM2

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.bfloat16)
    with tempfile.TemporaryDirectory() as folder:
        ours = cubesim.load_model(save_as_msmodelslim(model, folder, None, static=()))
    for name, module in list(model.named_modules()):
        if name.endswith("_proj"):
            model.set_submodule(name, TorchLinear(module))
    return ours, model


def whole_model(decodes):
    def step_of(model):
        prefill = partial(model, prompt, logits_to_keep=1)
        if not decodes:
            return prefill
        known = prefill().cache
        return partial(model, prompt[:, :1], cache=known)

    prompt = torch.randint(1000, (1, PROMPT_TOKENS))
    return compare(*map(step_of, both_models()))


def float_decode():
    """A model of SmolLM2-135M's sizes with random float32 weights, on the npu device and on the CPU."""
    import transformers

    cubesim.torch_npu.install()
    sizes = {"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3, tie_word_embeddings=True)
    on_cpu = transformers.LlamaForCausalLM(config).eval()

    def step_on(device, model):
        prompt = torch.arange(32, device=device)[None]
        known = model(prompt, logits_to_keep=1).cache
        return lambda: model(prompt[:, :1], cache=known).logits.argmax().item()

    return compare(step_on("npu", copy.deepcopy(on_cpu).npu()), step_on("cpu", on_cpu))


def native(name):
    """A contest of speed_benchmark.cpp."""
    command = [NATIVE, f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
    (result,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["benchmarks"]
    return result["real_time"] / 1e3, result["peer_ms"] / 1e3, result["ratio"]


GEMM = "oneDNN's bare GEMM"
TORCH = f"{PRODUCT} with its epilogue"
COPY = "one copy of the weight"
MODEL = f"the same model on {PRODUCT}"
SAME = "the same arithmetic in torch"

# The sizes of a decode step and of a prefill: rows and columns, or the rows of each of 8 experts, k and n.
FUSED = (
    ("GroupedMatmulSwigluQuant", fused_sides.grouped_swiglu, (1, 2048, 1536), (64, 2048, 1536)),
    ("DequantSwigluQuant", fused_sides.dequant_swiglu, (8, 4096), (1024, 4096)),
    ("AddRmsNormQuant", fused_sides.add_rms_norm_quant, (8, 4096), (1024, 4096)),
    ("W4A8 GroupedMatmul", fused_sides.int4_grouped_matmul, (1, 2048, 1536), (64, 2048, 1536)),
    ("W4A8 GroupedMatmulSwigluQuant", fused_sides.int4_grouped_swiglu, (1, 2048, 1536), (64, 2048, 1536)),
    ("A4W4 matmul", fused_sides.a4w4_matmul, (8, 4096, 4096), (512, 2048, 2048)),
    ("A4W4 DynamicQuant", fused_sides.int4_dynamic_quant, (8, 4096), (1024, 4096)),
)
ROWS = (
    ("C++, 4096 x 4096 x 4096", GEMM, 1.12, partial(native, "values/4096_per_token_bf16")),
    ("The whole of `run --no-timing` on files", GEMM, 1.25, partial(native, "whole_process/4096x8192x4096")),
    ("Python, 4096 x 4096 x 4096", TORCH, 0.63, partial(layer, 4096, 4096, 4096)),
    ("Python, 512 x 4096 x 4096", TORCH, 1.0, partial(layer, 512, 4096, 4096)),
    ("Python, 256 x 576 x 1536", TORCH, 1.0, partial(layer, 256, 576, 1536)),
    ("Python, 2048 x 256 x 2048", TORCH, 0.75, partial(layer, 2048, 256, 2048)),
    ("Transposed x1, 1800 x 3584 x 2304", TORCH, 1.25, partial(layer, 1800, 3584, 2304, transposed_x1=True)),
    ("Python, 1 x 4096 x 4096", COPY, 1.3, partial(layer, 1, 4096, 4096, beside_a_copy=True)),
    ("Python, 16 x 4096 x 4096", COPY, 1.8, partial(layer, 16, 4096, 4096, beside_a_copy=True)),
    ("SmolLM2-135M, prefill", MODEL, 0.95, partial(whole_model, decodes=False)),
    ("SmolLM2-135M, decode", MODEL, 1.2, partial(whole_model, decodes=True)),
    ("Timing alone, 4096 x 4096 x 4096", GEMM, 0.05, partial(native, "timing_alone/4096_per_token_bf16")),
    *(
        (f"{name}, {step}, {' x '.join(map(str, sizes))}", SAME, 1.0, partial(fused, sides, *sizes))
        for name, sides, *steps in FUSED
        for step, sizes in zip(("decode", "prefill"), steps, strict=True)
    ),
    ("Python, 4 x 32 x 64", TORCH, 5, partial(layer, 4, 32, 64)),
    ("Two threads", "one thread", 1 / 1.8, partial(native, "two_threads/4096_per_token_bf16")),
    ("Values, ten times the rows", "1024 x 4096 x 4096", 11, partial(native, "ten_times_the_work/values")),
    ("Timing, ten times the rows", "1024 x 4096 x 4096", 11, partial(native, "ten_times_the_work/timing")),
    ("A float32 step of a model on the `npu` device", "CPU tensors", 1.5, float_decode),
)


@torch.inference_mode()
def main(wanted):
    os.environ["CUBESIM_THREADS"] = "1"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(machine_text(), end="\n\n")
    print("| Work | Beside | cubesim, ms | Beside, ms | Ratio | Target |\n|---|---|---|---|---|---|")
    missed = False
    for name, beside, target, measure in ROWS:
        if wanted and not any(part in name for part in wanted):
            continue
        own, peer, ratio = measure()
        missed |= ratio > target
        verdict = ", missed" if ratio > target else ""
        figures = f"{1e3 * own:.4g} | {1e3 * peer:.4g} | {ratio:.3g} | {target:.3g}{verdict}"
        print(f"| {name} | {beside} | {figures} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
