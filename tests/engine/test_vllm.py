"""The unedited vllm and vllm-ascend run tiny models as `load_model` does, with the launches that `model` lists."""

from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers
from engines import LAUNCHER, free_port, generate, listening_addresses, post, serving
from product import answer
from quantize import CALIBRATION_TEXT, QKV, QUANTIZED, save_as_msmodelslim

import cubesim

pytestmark = pytest.mark.slow

SIZES = {
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 128,  # for which vllm-ascend fuses the norms of q and k with their rotation
    "vocab_size": 256,
    "max_position_embeddings": 512,
    "initializer_range": 0.05,
}
DENSE = transformers.Qwen3Config(**SIZES)
MOE = transformers.Qwen3MoeConfig(**SIZES, num_experts=4, num_experts_per_tok=2, moe_intermediate_size=128)
TEXT = list(CALIBRATION_TEXT.encode())
# The last prompt is longer than a step, and than a block of the cache.
PROMPTS, PROFILED = [TEXT[:5], TEXT[10:31], TEXT[40:190]], TEXT[195:211]
ENGINE = {"skip_tokenizer_init": True, "max_num_seqs": 4, "max_num_batched_tokens": 128}
CAPTURE_SIZES = [1, 4, 16]


def checkpoint(config, dtype=torch.bfloat16, **options):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    model.config.update({"architectures": [type(model).__name__], "dtype": dtype})
    return str(save_as_msmodelslim(model, "checkpoint", torch.tensor([TEXT]), **options))


def assert_agree(model, answers):
    """`load_model` is given the engine's own tokens, since a near tie may go either way."""
    differences = []
    for prompt, (tokens, steps) in zip(PROMPTS, answers, strict=True):
        with torch.inference_mode():
            expected = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].float().log_softmax(-1)
        for row, step in zip(expected, steps, strict=True):
            differences.append(max(abs(row[int(token)].item() - value) for token, value in step.items()))
    *most, _, largest = sorted(differences)  # a near tie may also send a token to another expert
    assert len(differences) == 24
    assert max(most) < 0.1 and largest < (0.5 if "Moe" in type(model).__name__ else 0.15), differences


def assert_profiles_list(folder, soc, ranks, **options):
    """Each rank's profile has a step of the prompt and a step of one token."""
    steps = cubesim.model(folder, soc=soc, tokens=[1, len(PROFILED)], tp=ranks, **options).steps
    listed = Counter()
    for launch in (launch for step in steps for launch in step.launches if not launch.stands_in_for):
        listed[launch.op, launch.m, launch.k, launch.n] += launch.count
    profiles = list(Path("profile").glob("*/ASCEND_PROFILER_OUTPUT/kernel_details.csv"))
    assert len(profiles) == ranks
    for profile in profiles:
        found, launched = answer("correlate", profile), Counter()
        for row in found["rows"]:
            launched[(row["op"], *map(row["problem"].get, "mkn"))] += row["launches"]
        assert (launched, found["skipped"], found["other_operators"]) == (listed, [], 0)


CASES = {
    "dense graphs": (DENSE, {}, "910_9382", {}),
    "dense on two ranks": (DENSE, {}, "910B3", {"enforce_eager": True, "tensor_parallel_size": 2}),
    "experts": (MOE, {}, "910B3", {"enforce_eager": True}),
    "experts graphs on two ranks": (MOE, {}, "910B3", {"tensor_parallel_size": 2}),
    "int4 experts": (
        MOE,
        {"int4_experts": True},
        "910B3",
        {"compilation_config": {"cudagraph_mode": "FULL_DECODE_ONLY"}},
    ),
    "310P": (DENSE, {"dtype": torch.float16, "static": QUANTIZED}, "310P3", {"enforce_eager": True}),
}


@pytest.mark.parametrize(("config", "quantizing", "soc", "options"), CASES.values(), ids=CASES)
def test_a_model_runs_offline(config, quantizing, soc, options):
    folder, eager = checkpoint(config, **quantizing), "enforce_eager" in options
    graphs = {} if eager else {"cudagraph_capture_sizes": CAPTURE_SIZES}
    answers = generate(soc, {"model": folder} | ENGINE | graphs | options, PROMPTS, PROFILED)
    assert ("Replaying aclgraph" in Path("engine.log").read_text()) != eager
    assert_agree(cubesim.load_model(folder, soc, eager=eager), answers)
    assert_profiles_list(folder, soc, options.get("tensor_parallel_size", 1), eager=eager)


def served_answers(folder, options):
    """As `generate`, but from `vllm serve`, which must listen only on the loopback."""
    port = free_port()
    options += f""" --host 127.0.0.1 --port {port}
        --skip-tokenizer-init --return-tokens-as-token-ids --max-num-seqs 4 --max-num-batched-tokens 128
        --profiler-config.profiler torch --profiler-config.torch_profiler_dir {Path("profile").resolve()}
        --profiler-config.ignore_frontend true"""
    command = [*LAUNCHER, "-m", "vllm.entrypoints.cli.main", "serve", folder, *options.split()]
    with serving(*command, port=port) as server:
        choices = post(port, "/v1/completions", prompt=PROMPTS, max_tokens=8, temperature=0, logprobs=20)["choices"]
        post(port, "/start_profile")
        post(port, "/v1/completions", prompt=PROFILED, max_tokens=2, temperature=0)
        post(port, "/stop_profile")
        addresses = listening_addresses(server)
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    assert len(addresses) > 1  # the ranks' own, beside that of the API

    def number(token):
        return int(token.removeprefix("token_id:"))

    return [
        (
            list(map(number, each["tokens"])),
            [{number(t): value for t, value in step.items()} for step in each["top_logprobs"]],
        )
        for each in (choice["logprobs"] for choice in choices)
    ]


def test_a_dense_model_is_served():
    """packaging/try_wheel runs this one on a wheel."""
    folder = checkpoint(DENSE, static=(*QKV, "down_proj"))
    assert_agree(cubesim.load_model(folder, eager=True), served_answers(folder, "--enforce-eager"))
    assert_profiles_list(folder, "910B3", 1, eager=True)


def test_experts_are_served_in_parallel():
    folder = checkpoint(MOE)
    options = "--tensor-parallel-size 2 --enable-expert-parallel --cudagraph-capture-sizes 1 4 16"
    assert_agree(cubesim.load_model(folder), served_answers(folder, options))
    assert_profiles_list(folder, "910B3", 2, expert_parallel=True)
