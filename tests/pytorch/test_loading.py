"""load_model uses or names every tensor, in each family as Transformers builds it, and its models survive copying."""

import copy
import ctypes
import io
import json
import re
import warnings
from pathlib import Path

import pytest
import torch
import transformers
from checkpoints import Checkpoint
from quantize import save_as_msmodelslim
from safetensors.torch import load_file, save_file

import cubesim
from cubesim.models.layers import DynamicLinear, Serving

TOKENS = torch.arange(3, 35).unsqueeze(0)
SIZES = {"num_hidden_layers": 2, "hidden_size": 128, "intermediate_size": 192, "vocab_size": 96, "pad_token_id": 0}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 4, "bos_token_id": 1, "eos_token_id": 2}
ROUTING = {"num_experts_per_tok": 2, "moe_intermediate_size": 64}
QWEN_EXPERTS = ROUTING | {"num_experts": 2, "shared_expert_intermediate_size": 64}
EXPERTS = ROUTING | {"n_routed_experts": 2, "first_k_dense_replace": 1, "n_group": 1, "topk_group": 1}
LATENT = EXPERTS | {
    "q_lora_rank": 64,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 32,
    "qk_rope_head_dim": 16,
    "v_head_dim": 32,
}
INDEXER = LATENT | {"index_n_heads": 2, "index_head_dim": 32}
HYBRID = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2, "linear_num_value_heads": 4}
FAMILIES = {
    "llama": {"attention_bias": True, "mlp_bias": True},
    "mistral": {},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {},
    "qwen2_moe": QWEN_EXPERTS,
    "qwen3_moe": ROUTING | {"num_experts": 2},
    "qwen3_next": QWEN_EXPERTS | HYBRID,
    "qwen3_5_text": HYBRID,
    "qwen3_5_moe_text": QWEN_EXPERTS | HYBRID,
    "glm4_moe": EXPERTS | {"use_qk_norm": True, "num_nextn_predict_layers": 0, "head_dim": 32},
    "deepseek_v2": LATENT | {"q_lora_rank": None},
    "deepseek_v3": LATENT | {"topk_method": "noaux_tc", "num_nextn_predict_layers": 0},
    "deepseek_v32": INDEXER | {"topk_method": "noaux_tc"},
    "glm_moe_dsa": INDEXER | {"topk_method": "noaux_tc", "indexer_types": ["full", "shared"]},
}


def quantized(family="llama"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **HEADS, **FAMILIES.get(family, {}))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    return model, save_as_msmodelslim(model, "w8a8", TOKENS, static=())


def rewrite(folder, change):
    """Changes the tensors, and keeps the description true to them."""
    weights, listing = folder / "quant_model_weights.safetensors", folder / "quant_model_description.json"
    tensors = change({name: tensor.clone() for name, tensor in load_file(weights).items()})
    int8 = {name.rpartition(".")[0] for name, tensor in tensors.items() if tensor.dtype == torch.int8}
    weights.unlink()  # a loaded model maps it, and older releases of safetensors write in place
    save_file(tensors, weights)
    listing.write_text(
        json.dumps({name: "W8A8_DYNAMIC" if name.rpartition(".")[0] in int8 else "FLOAT" for name in tensors})
    )


def logits(model):
    return model(TOKENS, use_cache=False).logits.float()


def error(model, reference):
    return (logits(model) - logits(reference)).norm() / logits(reference).norm()


QUICK_FAMILIES = ("llama", "qwen3", "qwen3_moe", "deepseek_v3")


@pytest.mark.parametrize(
    "family", [pytest.param(each, marks=() if each in QUICK_FAMILIES else pytest.mark.slow) for each in FAMILIES]
)
def test_a_family_needs_exactly_the_tensors_that_transformers_has(family):
    model, folder = quantized(family)
    warned = {
        "shared_gate": "shared_expert_intermediate_size" in FAMILIES[family],
        "description": family == "qwen2_moe",
    }
    assert {each.check for each in cubesim.audit(folder).findings} == {check for check in warned if warned[check]}
    with warnings.catch_warnings():
        warnings.simplefilter("error", cubesim.CubesimWarning)
        warnings.filterwarnings("ignore", "shared_expert_gate is applied")
        assert error(cubesim.load_model(folder), model) < 0.05

    tensors = load_file(folder / "quant_model_weights.safetensors")
    gone = {name for name, tensor in tensors.items() if tensor.is_floating_point() and ".weight_" not in name}
    gone.remove("model.norm.weight")
    rewrite(folder, lambda tensors: {name: tensor for name, tensor in tensors.items() if name not in gone})
    missing = {each.tensor for each in cubesim.audit(folder).findings if each.check == "missing"}
    assert missing == gone - ({"lm_head.weight"} if model.config.tie_word_embeddings else set())


@pytest.mark.parametrize("family", ["qwen3", "granite"])
def test_the_biases_of_norms_are_added(family):
    model, folder = quantized(family)
    norms = {name: module for name, module in model.named_modules() if name.endswith("norm")}
    biases = {name: 0.3 * torch.randn_like(module.weight) for name, module in norms.items()}
    rewrite(folder, lambda tensors: tensors | {f"{name}.bias": bias for name, bias in biases.items()})
    loaded = cubesim.load_model(folder)
    assert error(loaded, model) > 0.2
    for name, module in norms.items():
        module.register_forward_hook(lambda _, __, output, name=name: output + biases[name])
    assert error(loaded, model) < 0.05
    assert torch.equal(logits(copy.deepcopy(loaded)), logits(loaded))


def test_a_family_that_the_audit_does_not_know_is_checked_by_its_class():
    _, folder = quantized("granite")
    rewrite(folder, lambda tensors: tensors | {"model.layers.0.extra.weight": torch.ones(4)})
    with pytest.warns(cubesim.CubesimWarning, match="no place for model.layers.0.extra.weight"):
        cubesim.load_model(folder)
    rewrite(folder, lambda tensors: tensors | {"model.norm.weight": torch.ones(4)})
    with pytest.raises(cubesim.InputError, match=r"model\.norm\.weight"):
        cubesim.load_model(folder)
    rewrite(folder, lambda tensors: {name: tensor for name, tensor in tensors.items() if name != "lm_head.weight"})
    with pytest.raises(cubesim.InputError, match=r"lm_head\.weight"):
        cubesim.load_model(folder)


def test_so_are_the_tensors_of_its_int8_layers():
    _, folder = quantized("granite")
    expected, layer = logits(cubesim.load_model(folder)), "model.layers.0.self_attn.o_proj"
    rewrite(folder, lambda tensors: tensors | {f"{layer}.{role}": torch.ones(128) for role in ("bias", "smooth")})
    with pytest.warns(cubesim.CubesimWarning, match=f"no place for {layer}.bias, {layer}.smooth"):
        assert torch.equal(logits(cubesim.load_model(folder)), expected)

    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"attention_bias": True}))
    with pytest.raises(cubesim.InputError, match=r"0\.self_attn\.k_proj\.bias"):
        cubesim.load_model(folder)


def test_settings_may_have_a_byte_order_mark_and_bad_ones_are_named():
    _, folder = quantized()
    expected, config = logits(cubesim.load_model(folder)), folder / "config.json"
    settings = json.loads(config.read_text())
    config.write_text(json.dumps(settings), "utf-8-sig")
    (folder / "generation_config.json").write_text('{"max_new_tokens": 3}', "utf-8-sig")
    model = cubesim.load_model(folder)
    assert torch.equal(logits(model), expected)
    assert model.generation_config.max_new_tokens == 3
    config.write_text(json.dumps(settings | {"num_attention_heads": 0, "head_dim": None}))
    with pytest.raises(cubesim.InputError, match=r"cannot read its config\.json"):
        cubesim.load_model(folder)


@pytest.mark.slow
def test_the_decoder_of_a_multimodal_checkpoint_is_loaded_and_the_rest_is_named():
    model, folder = quantized("qwen3_5_text")
    expected = logits(cubesim.load_model(folder))
    config = {"model_type": "qwen3_5", "text_config": model.config.to_dict(), "vision_config": {}}
    (folder / "config.json").write_text(json.dumps(config))
    others = {"model.visual.pos_embed.weight": torch.ones(4), "mtp.norm.weight": torch.ones(4)}
    rewrite(folder, lambda all: {name.replace("model.", "model.language_model."): all[name] for name in all} | others)
    with pytest.warns(cubesim.CubesimWarning) as said:
        assert torch.equal(logits(cubesim.load_model(folder)), expected)
    assert all(name in "".join(str(each.message) for each in said) for name in others)


def test_other_schemes_are_refused_by_name():
    weight_only, described = Checkpoint("W8A8_DYNAMIC", compressed=True), Checkpoint("W8A8_DYNAMIC")
    weight_only.group["input_activations"] = None
    described.description["model.layers.1.mlp.down_proj.weight"] = "W4A16"
    for checkpoint, scheme in ((weight_only, "W8A16"), (described, "W4A16")):
        with pytest.raises(cubesim.InputError, match=f"the scheme {scheme}.*not modelled"):
            cubesim.load_model(checkpoint.save(scheme))


@pytest.mark.parametrize("name", ["config.json", "generation_config.json"])
def test_a_git_lfs_pointer_is_named(name):
    folder = Checkpoint().save()
    (folder / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(cubesim.InputError, match="Git LFS pointer"):
        cubesim.load_model(folder)


@pytest.mark.filterwarnings("ignore:shared_expert_gate is applied")
@pytest.mark.parametrize(("family", "options"), [("qwen2_moe", {}), ("qwen3", {"soc": "310P3", "allow_cann9": True})])
def test_a_copy_gives_the_same_bits(family, options):
    _, folder = quantized(family)
    model = cubesim.load_model(folder, **options)
    expected = logits(model)

    def saved_and_loaded(value):
        torch.save(value, file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), weights_only=False)

    rewrite(folder, lambda tensors: {name: tensor.flip(0) for name, tensor in tensors.items()})
    restored = cubesim.load_model(folder, **options)
    save_file(model.state_dict(), "state.safetensors")
    restored.load_state_dict(saved_and_loaded(load_file("state.safetensors")))
    for other in (copy.deepcopy(model), saved_and_loaded(model), restored):
        assert cubesim.operators.get_npu_format(other.model.layers[0].self_attn.o_proj.weight) == 29
        assert torch.equal(logits(other), expected)


@pytest.mark.parametrize("family", ["llama", "deepseek_v3"])
def test_a_model_gives_the_same_bits_on_the_npu_and_back_on_the_host(torch_npu, family):
    model = cubesim.load_model(quantized(family)[1])
    expected = logits(model)
    assert torch_npu.get_npu_format(model.npu().model.layers[0].self_attn.o_proj.weight) == 29
    with torch.no_grad():
        assert torch.equal(model(TOKENS.npu()).logits.cpu().float(), expected)
    assert torch.equal(logits(model.cpu()), expected)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("k", "n"), [(32, 32), (70, 45)])
def test_a_layer_gives_the_bits_of_its_plain_weight_and_takes_another(k, n, transposed):
    first, second = torch.randint(-128, 128, (2, n, k), dtype=torch.int8)
    scale, x = torch.rand(n) / 100, torch.randn(3, k).half()
    serving = Serving(torch.float16, torch.float32, transposed, {})
    layer = DynamicLinear([{"weight": first, "weight_scale": scale}], serving)
    values, token_scale = cubesim.npu_dynamic_quant(x)
    for weight in (first.T, second.T):
        assert torch.equal(layer.weight, weight)
        plain = cubesim.npu_quant_matmul(values, layer.weight, scale, pertoken_scale=token_scale, output_dtype=x.dtype)
        assert torch.equal(layer(x), plain)
        with torch.inference_mode(False), pytest.raises(RuntimeError, match="Inplace update"):
            layer.weight.zero_()
        layer.weight = second.T


def test_a_state_that_does_not_fit_is_refused():
    model = cubesim.load_model(quantized()[1])
    state, layer = model.state_dict(), "model.layers.0.mlp.down_proj"
    scale = state.pop(f"{layer}.scale")
    for wrong in ({}, {"scale": scale[:1]}, {"scale": scale.float()}, {"scale": scale, "offset": scale}):
        with pytest.raises(RuntimeError, match=rf"{layer}\.(scale|offset)"):
            model.load_state_dict(state | {f"{layer}.{name}": tensor for name, tensor in wrong.items()})


def test_saving_as_a_checkpoint_is_refused_and_loses_nothing():
    _, folder = quantized()
    before = {file: file.read_bytes() for file in folder.iterdir()}
    model = cubesim.load_model(folder)
    for each in (model, model.model, copy.deepcopy(model)):
        with pytest.raises(cubesim.InputError, match="cannot be saved"):
            each.save_pretrained(folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def memory_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def test_loading_takes_little_more_memory_than_the_model():
    cubesim.load_model(quantized("qwen3_moe")[1])  # imports all that is needed
    sizes = SIZES | {"num_hidden_layers": 4, "hidden_size": 512, "moe_intermediate_size": 512, "num_experts": 16}
    config = transformers.AutoConfig.for_model("qwen3_moe", **(HEADS | ROUTING | sizes))
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for parameter in model.to_empty(device="cpu").parameters():
        parameter.data.fill_(0.01)
    folder = save_as_msmodelslim(model, "larger", TOKENS, static=())
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    before = memory_mb("VmRSS")
    cubesim.load_model(folder)
    assert memory_mb("VmHWM") - before < 2 * (folder / "quant_model_weights.safetensors").stat().st_size / 2**20
