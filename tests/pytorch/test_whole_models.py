"""A float model is quantized, saved in both formats, and then audited, timed and run."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
import transformers
from product import ROOT
from quantize import CALIBRATION_TEXT as TEXT
from quantize import save_as_msmodelslim
from quantizing import SMOLLM2, save_as_compressed_tensors
from safetensors.torch import load_file, save_file

import cubesim

TINY = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
    "initializer_range": 0.05,
}


def tiny(config):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    return model, torch.tensor([list(TEXT.encode()[:48])])


@pytest.fixture(scope="module", params=["tiny", pytest.param("SmolLM2", marks=pytest.mark.slow)])
def original(request):
    if request.param == "tiny":
        return tiny(transformers.LlamaConfig(**TINY))
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.bfloat16)
        return model, transformers.AutoTokenizer.from_pretrained(SMOLLM2)(TEXT, return_tensors="pt").input_ids
    except OSError as error:
        pytest.skip(f"{SMOLLM2} cannot be downloaded: {error}")


@pytest.fixture(scope="module", params=["msmodelslim", "compressed-tensors"])
def checkpoint(request, original, tmp_path_factory):
    model, tokens = original
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "msmodelslim":
        return save_as_msmodelslim(model, folder, tokens)
    return save_as_compressed_tensors(model, folder)


def log_probabilities(model, tokens):
    with torch.inference_mode():
        return model(tokens).logits[0].float().log_softmax(-1)


def assert_close_to(quantized, model, tokens):
    """The divergence from the float model is small beside that of the same predictions for other positions."""
    ours, theirs = log_probabilities(quantized, tokens), log_probabilities(model, tokens)
    divergence, of_unrelated = ((theirs.exp() * (theirs - each)).sum(-1).mean() for each in (ours, theirs.roll(1, 0)))
    assert 0 < divergence < 0.05 * of_unrelated


def test_a_clean_checkpoint_has_no_error_and_is_timed_and_run(original, checkpoint):
    model, tokens = original
    assert cubesim.audit(checkpoint, read_weights=True).error_count == 0
    step = cubesim.model(checkpoint, tokens=16).steps[0]
    matmuls = [launch for launch in step.launches if launch.op == "quant_matmul"]
    assert sum(launch.count for launch in matmuls) == 4 * model.config.num_hidden_layers

    # The loaded model makes the very launches that `model` lists, so the two clocks agree.
    quantized = cubesim.load_model(checkpoint)
    ones = torch.ones(32, 32, dtype=torch.int8)
    cubesim.npu_quant_matmul(
        ones, ones, torch.ones(32), output_dtype=torch.int32
    )  # catches up with earlier tests' time
    start = cubesim._core.now()
    log_probabilities(quantized, tokens[:, :16])
    assert 1000 * cubesim._core.milliseconds_between(start, cubesim._core.now()) == pytest.approx(step.total_us)
    assert_close_to(quantized, model, tokens)
    assert quantized.generate(tokens[:, :8], min_new_tokens=2, max_new_tokens=2, do_sample=False).shape == (1, 10)


def test_each_planted_fault_is_found(checkpoint):
    (weights,) = checkpoint.glob("*.safetensors")
    tensors = {name: tensor.clone() if "scale" in name else tensor for name, tensor in load_file(weights).items()}
    zero, not_finite, missing = (f"model.layers.1.{name}_proj" for name in ("mlp.down", "self_attn.o", "mlp.up"))
    tensors[f"{zero}.weight_scale"][:] = 0
    tensors[f"{not_finite}.weight_scale"][3] = float("nan")
    del tensors[f"{missing}.weight_scale"]
    Path("faulty").mkdir()
    for file in checkpoint.glob("*.json"):
        Path("faulty", file.name).write_bytes(file.read_bytes())
    save_file(tensors, Path("faulty", weights.name))
    blamed = {
        finding.tensor.rpartition(".")[0] for finding in cubesim.audit("faulty").findings if finding.severity == "error"
    }
    assert blamed == {zero, not_finite, missing}
    with pytest.raises(cubesim.InputError, match="would not run on the device"):
        cubesim.load_model("faulty")
    with pytest.raises(cubesim.InputError, match="float16"):
        cubesim.load_model(checkpoint, dtype=torch.float16)


def test_the_310p_serves_in_float16_with_its_own_arithmetic():
    model, tokens = tiny(transformers.LlamaConfig(**TINY))
    folder = save_as_msmodelslim(model, "w8a8", tokens, static=())
    with pytest.raises(cubesim.InputError, match="CANN 9"):
        cubesim.load_model(folder, soc="310P3")
    quantized = cubesim.load_model(folder, soc="310P3", allow_cann9=True)
    assert quantized.dtype == torch.float16
    assert_close_to(quantized, model, tokens)


def test_the_float_models_index_beside_a_checkpoint_is_passed_over():
    model, tokens = tiny(transformers.LlamaConfig(**TINY))
    folder = save_as_msmodelslim(model, "w8a8", tokens)
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"lm_head.weight": "model.safetensors"}}')
    assert_close_to(cubesim.load_model(folder), model, tokens)


def test_routed_experts_run_as_grouped_matmuls(monkeypatch, capfd):
    model, tokens = tiny(
        transformers.Qwen3MoeConfig(**TINY, num_experts=4, num_experts_per_tok=3, moe_intermediate_size=64)
    )
    quantized = cubesim.load_model(save_as_msmodelslim(model, "w8a8", tokens))
    monkeypatch.setenv("CUBESIM_LOG", "1")
    assert_close_to(quantized, model, tokens)
    assert capfd.readouterr().err.count("GroupedMatmul") == 2 * model.config.num_hidden_layers


@pytest.mark.slow
@pytest.mark.parametrize("original", ["SmolLM2"], indirect=True)
@pytest.mark.parametrize("checkpoint", ["compressed-tensors"], indirect=True)
def test_the_example_prints_both_perplexities(original, checkpoint, monkeypatch, capsys):
    Path("text.txt").write_text(TEXT)
    monkeypatch.setattr(sys, "argv", ["perplexity.py", str(checkpoint), SMOLLM2, "text.txt"])
    runpy.run_path(ROOT / "examples/perplexity.py", run_name="__main__")
    of_float, of_w8a8 = (float(line.split()[1]) for line in capsys.readouterr().out.splitlines())
    assert 1 < of_float < 50
    assert of_w8a8 == pytest.approx(of_float, rel=0.15)
