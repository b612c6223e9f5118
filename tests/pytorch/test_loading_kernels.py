"""load_model makes the fused and the int4 launches that `model` lists, also in families with names of their own."""

import copy
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import torch
import transformers
from checkpoints import MOE, Checkpoint
from quantize import QUANTIZED, dynamic_tensors, int4_tensors, save_as_msmodelslim
from safetensors.torch import load_file, save_file

import cubesim

TOKENS = torch.arange(3, 67).unsqueeze(0)
SIZES = {"num_hidden_layers": 3, "hidden_size": 128, "vocab_size": 96, "num_attention_heads": 4, "pad_token_id": 0}
SIZES |= {"bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.05}
DENSE = {"intermediate_size": 192, "num_key_value_heads": 2, "head_dim": 32}
EXPERTS = {"n_routed_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 64, "num_nextn_predict_layers": 0}
FAMILIES = {
    "llama": DENSE,
    "qwen3_5_text": DENSE
    | {"layer_types": ["linear_attention"] + 2 * ["full_attention"], "linear_num_value_heads": 16},
    "glm4_moe": DENSE | EXPERTS | {"first_k_dense_replace": 1},
    "minimax_m2": DENSE | {"num_local_experts": 2, "num_experts_per_tok": 2},
    "deepseek_v4": EXPERTS
    | {"head_dim": 64, "q_lora_rank": 64, "qk_rope_head_dim": 16, "o_groups": 2, "o_lora_rank": 32}
    | {"index_n_heads": 2, "index_head_dim": 64, "compress_ratios": [0, 4, 128], "num_hash_layers": 1}
    | {"swiglu_limit": 0.5},
}
TYPES = {
    "static_quant": "AscendQuantV2",
    "dynamic_quant": "DynamicQuant",
    "add_rms_norm_quant": "AddRmsNormQuant",
    "dequant_swiglu": "DequantSwigluQuant",
    "quant_matmul": "QuantBatchMatmulV3",
    "grouped_matmul": "GroupedMatmul",
    "grouped_swiglu": "GroupedMatmulSwigluQuant",
}


def float_model(family, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | FAMILIES[family] | changes)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)
    for name, tensor in model.state_dict().items():
        if name.endswith("layernorm.weight"):
            tensor += 0.2 * torch.randn_like(tensor)
        if name.endswith("tid2eid"):
            tensor[:, 1] = 1
    return model


def logits(model):
    return model(TOKENS, use_cache=False).logits.float()


def error(model, reference):
    return (logits(model) - logits(reference)).norm() / logits(reference).norm()


@pytest.fixture
def assert_launches_as_listed(monkeypatch, capfd):
    def check(folder, model, **options):
        listed = Counter()
        for each in cubesim.model(folder, tokens=TOKENS.numel(), no_timing=True, **options).steps[0].launches:
            listed[TYPES[each.op]] += each.count
        listed["DynamicQuant"] += listed["GroupedMatmulSwigluQuant"]  # that of the routing kernel
        with monkeypatch.context() as patch:
            patch.setenv("CUBESIM_LOG", "1")
            logits(model)
        made = re.findall(r"launches (\w+?)(?:(?<=SwigluQuant)V2)?$", capfd.readouterr().err, re.MULTILINE)
        assert Counter(made) == listed
        return listed

    return check


def saved_with_own_names(model, is_quantized, rename=str, int4=False):
    """Transformers saves a family under the names of its published checkpoints, with a tensor for each expert."""
    model.save_pretrained("own")
    tensors, description = {}, {"version": "1.0.0", "group_size": 0}
    for saved, tensor in load_file("own/model.safetensors").items():
        layer, _, role = (name := rename(saved)).rpartition(".")
        scheme, parts = "FLOAT", {name: tensor.clone()}
        if role == "weight" and is_quantized(layer):
            scheme, roles = "W8A8_DYNAMIC", dynamic_tensors(tensor)
            if int4 and ".experts." in layer:
                scheme, roles = "W4A8_DYNAMIC", int4_tensors(tensor, layer.endswith("w2"))
            parts = {f"{layer}.{role}": tensor for role, tensor in roles.items()}
        tensors |= parts
        description |= dict.fromkeys(parts, scheme)
    Path("own/model.safetensors").unlink()
    save_file(tensors, "own/quant_model_weights.safetensors")
    Path("own/quant_model_description.json").write_text(json.dumps(description))
    return Path("own")


def as_deepseek_names_it(name):
    for saved, published in (
        ("model.", ""),
        ("embed_tokens", "embed"),
        ("hc_head.hc_", "hc_head_"),
        ("attn.norm", "attn.kv_norm"),
    ):
        name = name.replace(saved, published)
    return name


@pytest.mark.parametrize(("family", "fused"), [("llama", 5), ("qwen3_5_text", 5), ("glm4_moe", 3)])
def test_a_compiled_model_fuses_its_norms_and_an_eager_one_does_not(family, fused, assert_launches_as_listed):
    model = float_model(family)
    static = ("q_proj", "k_proj", "v_proj", "mlp.gate_proj", "mlp.up_proj")
    folder = save_as_msmodelslim(model, "w8a8", TOKENS, static)
    compiled, eager = (cubesim.load_model(folder, eager=eager) for eager in (False, True))
    assert assert_launches_as_listed(folder, compiled)["AddRmsNormQuant"] == fused
    assert assert_launches_as_listed(folder, eager, eager=True)["AddRmsNormQuant"] == 0
    assert error(compiled, eager) > 0
    assert error(compiled, model) < 1.2 * error(eager, model) < 0.1
    assert torch.equal(logits(copy.deepcopy(compiled)), logits(compiled))


def test_the_fused_norm_gets_both_addends_unless_a_hook_changes_their_sum():
    model = cubesim.load_model(save_as_msmodelslim(float_model("llama"), "w8a8", TOKENS, QUANTIZED))
    first, second = model.model.layers[:2]
    norm, seen = second.input_layernorm, {}
    first.post_attention_layernorm.register_forward_pre_hook(lambda _, inputs: seen.update(residual=inputs[0][0]))
    first.mlp.register_forward_hook(lambda _, __, output: seen.update(branch=output[0]))
    norm.register_forward_hook(lambda _, inputs, output: seen.update(total=inputs[0][0], values=output[0]))

    def kernel(x1, x2):
        return cubesim.npu_add_rms_norm_quant(x1, x2, norm.weight, norm.linear.input_scale, norm.linear.offset)[0]

    logits(model)
    assert torch.equal(seen["values"], kernel(seen["branch"], seen["residual"]))
    assert not torch.equal(seen["values"], kernel(seen["total"], 0 * seen["total"]))
    first.register_forward_hook(lambda _, __, output: output + 1)
    logits(model)
    assert torch.equal(seen["values"], kernel(seen["total"], 0 * seen["total"]))


def test_experts_too_narrow_for_the_fused_kernels_run_unfused():
    model = float_model("glm4_moe", moe_intermediate_size=32, n_shared_experts=1)
    assert error(cubesim.load_model(save_as_msmodelslim(model, "w8a8", TOKENS, static=())), model) < 0.05


def test_minimax(assert_launches_as_listed):
    model = float_model("minimax_m2")
    folder = saved_with_own_names(model, lambda layer: layer.endswith(("_proj", "w1", "w2", "w3")))
    assert cubesim.audit(folder).findings == []
    loaded = cubesim.load_model(folder)
    assert assert_launches_as_listed(folder, loaded)["GroupedMatmulSwigluQuant"] == 3
    assert error(loaded, model) < 0.05


def is_quantized_in_deepseek_v4(layer):
    return layer.endswith(("wq_a", "wq_b", "attn.wkv", "wo_b", "w1", "w2", "w3"))


def test_deepseek_v4_and_its_swiglu_limit(assert_launches_as_listed):
    model = float_model("deepseek_v4")
    folder = saved_with_own_names(model, is_quantized_in_deepseek_v4, as_deepseek_names_it)
    assert cubesim.audit(folder).findings == []
    loaded = cubesim.load_model(folder)
    assert assert_launches_as_listed(folder, loaded, largest_graph=0)["DequantSwigluQuant"] == 3
    assert error(loaded, model) < 0.05 < 0.2 < error(loaded, float_model("deepseek_v4", swiglu_limit=100.0))

    weights = folder / "quant_model_weights.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    gone = {name for name in tensors if not is_quantized_in_deepseek_v4(name.rpartition(".")[0])} - {"norm.weight"}
    weights.unlink()
    save_file({name: tensor for name, tensor in tensors.items() if name not in gone}, weights)
    description = folder / "quant_model_description.json"
    description.write_text(json.dumps({k: v for k, v in json.loads(description.read_text()).items() if k not in gone}))
    assert {each.tensor for each in cubesim.audit(folder).findings if each.check == "missing"} == gone


def with_int4_weights(model, ending):
    """Its weights need no further rounding, so only the activations' rounding is left."""
    for name, tensor in model.state_dict().items():
        if re.search(ending, name):
            scale = tensor.float().abs().amax(-1, keepdim=True).log2().round().exp2() / 8
            tensor.copy_((tensor / scale).round().clamp(-7, 7).index_fill(-1, torch.tensor(0), 7) * scale)
    return model


def test_w4a8_experts(assert_launches_as_listed):
    model = with_int4_weights(float_model("deepseek_v4"), r"\.experts\.")
    folder = saved_with_own_names(model, is_quantized_in_deepseek_v4, as_deepseek_names_it, int4=True)
    assert cubesim.audit(folder, read_weights=True).findings == []
    loaded = cubesim.load_model(folder)
    assert_launches_as_listed(folder, loaded, largest_graph=0)
    rows, chosen, weights = torch.randn(8, 128).bfloat16(), torch.tensor([[1, 0]] * 8), torch.rand(8, 2)
    ours, theirs = (each.model.layers[1].mlp.experts(rows, chosen, weights).float() for each in (loaded, model))
    assert (ours - theirs).norm() < 0.03 * theirs.norm()
    assert error(loaded, model) < 0.05
    assert torch.equal(logits(copy.deepcopy(loaded)), logits(loaded))


def test_w4a8_from_compressed_tensors_is_packed_as_msmodelslim_packs_it():
    packed, plain = (Checkpoint("W8A8_DYNAMIC", each, MOE, "W4A8_DYNAMIC") for each in (False, True))
    for name, scale in packed.tensors.items():
        if name.endswith("weight_scale"):
            rounded = plain.tensors[name].astype("float32")
            if (assist := name.replace("weight_scale", "scale_bias")) in packed.tensors:
                packed.tensors[assist] *= rounded / scale
            scale[:] = rounded
    rows, chosen, weights = torch.randn(8, 128).bfloat16(), torch.tensor([[3, 0]] * 8), torch.rand(8, 2)
    first, second = (
        cubesim.load_model(each.save(name)).model.layers[0].mlp.experts(rows, chosen, weights).float()
        for name, each in (("packed", packed), ("plain", plain))
    )
    assert (first - second).norm() < 0.005 * first.norm()


def test_w4a4_layers(assert_launches_as_listed):
    checkpoint, layer = Checkpoint(mlp_bias=True, vocab_size=96), "model.layers.0.mlp.down_proj"
    checkpoint.put(layer, (128, 192), "W4A4_DYNAMIC")
    checkpoint.add(f"{layer}.bias", checkpoint.tensors["model.norm.weight"])
    folder = checkpoint.save()
    loaded = cubesim.load_model(folder)
    assert assert_launches_as_listed(folder, loaded)["AddRmsNormQuant"] == 0

    values = torch.randint(-7, 8, (5, 192)).index_fill(1, torch.tensor(0), 7).float()
    weight, scale, bias = (
        torch.from_numpy(checkpoint.tensors[f"{layer}.{role}"].astype("float32"))
        for role in ("weight", "weight_scale", "bias")
    )
    expected = (values @ weight.T * scale.T).half().bfloat16() + bias.bfloat16()
    for model in (loaded, copy.deepcopy(loaded)):
        assert torch.equal(model.get_submodule(layer)(values.bfloat16()), expected)
