"""Every tensor of a checkpoint is used or named, each needed one is there, and files are read as users keep them."""

import json
import random
import re
import shutil

import numpy as np
import pytest
from checkpoints import DENSE, MOE, Checkpoint, findings
from product import answer, cubesim, refusal
from safetensors.numpy import save_file

LAYER = "model.layers.1."
ONES = np.ones(128, np.float16)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 6000000\n"


def uses(folder):
    return {each["use"]: each["count"] for each in answer(f"audit {folder}")["uses"]}


def add_encoder(checkpoint, blocks=3):
    checkpoint.config["vision_config"] = {"depth": blocks}
    for block in range(blocks):
        checkpoint.put(f"visual.blocks.{block}.norm1", (64,), "FLOAT")
        for name, shape in {"attn.qkv": (192, 64), "mlp.linear_fc1": (96, 64), "mlp.linear_fc2": (64, 96)}.items():
            checkpoint.put(f"visual.blocks.{block}.{name}", shape, "W8A8_DYNAMIC")
    return checkpoint


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    "layer", ["lm_head", "model.embed_tokens", "model.norm", LAYER + "self_attn.k_norm", LAYER + "mlp.gate"]
)
def test_a_float_tensor_is_missing(layer, compressed):
    checkpoint = Checkpoint("W8A8_DYNAMIC", compressed, MOE)
    checkpoint.drop(f"{layer}.weight")
    assert findings(checkpoint.save()) == {
        f"{layer}.weight": "error missing: it is missing, though config.json calls for it\n"
    }


def test_a_bias_is_needed_unless_quant_bias_has_it():
    assert len(findings(Checkpoint("W8A8_DYNAMIC", model_type="qwen2").save("dynamic"))) == 2 * 3
    assert findings(Checkpoint("W8A8", model_type="qwen2").save("static"), status=0) == {}


@pytest.mark.parametrize(
    ("changes", "tensor", "message"),
    [
        ({"num_hidden_layers": 1}, "config.json", "error shape: num_hidden_layers is 1"),
        ({"num_hidden_layers": 1}, LAYER + "input_layernorm.weight", "error unexpected"),
        ({"num_hidden_layers": 3}, "model.layers.2.input_layernorm.weight", "error missing"),
        ({"vocab_size": 65}, "lm_head.weight", "error shape"),
        ({"vocab_size": 63}, "model.embed_tokens.weight", "error shape"),
        ({"num_experts": 3}, LAYER + "mlp.experts.3.up_proj.weight", "only 3 experts"),
    ],
)
def test_the_config_of_another_model(changes, tensor, message):
    checkpoint = Checkpoint(config=MOE)
    checkpoint.config |= changes
    assert message in findings(checkpoint.save())[tensor]


@pytest.mark.parametrize(
    ("config", "name", "status", "message"),
    [
        (DENSE, LAYER + "self_attn.q_norm.weight", 1, "loading stops"),
        (DENSE, LAYER + "mlp.up_proj.smooth_scale", 1, "loading stops"),
        (MOE, LAYER + "self_attn.sinks", 0, "the loader skips it"),
        (MOE, "value_head.weight", 1, "loading stops"),
        (DENSE, LAYER + "self_attn.o_proj.bias", 1, "the loader drops it"),
        (DENSE, LAYER + "self_attn.k_scale", 0, "nothing turns on"),
    ],
)
def test_a_tensor_without_a_use_is_named(config, name, status, message):
    checkpoint = Checkpoint("W8A8_DYNAMIC", config=config)
    checkpoint.add(name, ONES)
    found = findings(checkpoint.save(), status=status)
    assert list(found) == [name]
    assert message in found[name]


def test_a_norms_bias_is_loaded_only_from_msmodelslim():
    name = LAYER + "input_layernorm.bias"
    described, compressed = Checkpoint(), Checkpoint(compressed=True)
    for checkpoint in (described, compressed):
        checkpoint.add(name, ONES)
    assert uses(described.save("described"))["norm_bias"] == 1
    assert "the loader drops it" in findings(compressed.save())[name]
    described.add(name, ONES[:5])
    assert "error shape" in findings(described.save("short"))[name]


def test_what_sound_checkpoints_also_hold_is_counted_and_is_no_finding():
    checkpoint = add_encoder(Checkpoint("W8A8_DYNAMIC", tie_word_embeddings=True), blocks=1)
    checkpoint.add("lm_head.weight", checkpoint.tensors["model.embed_tokens.weight"])
    checkpoint.add(LAYER + "self_attn.rotary_emb.inv_freq", ONES)
    checkpoint.add(LAYER + "self_attn.o_proj.bias", 0 * ONES)
    checkpoint.add("mtp.fc.weight", ONES)
    checkpoint.description[LAYER + "self_attn.indexer.quant_type"] = "INT8_DYNAMIC"
    folder = checkpoint.save()
    assert findings(folder, status=0) == {}
    assert uses(folder) == {
        "loaded": len(Checkpoint("W8A8_DYNAMIC").tensors) - 1,
        "encoder": 10,
        "speculative": 1,
        "skipped": 3,
    }
    assert "3 skipped, such as lm_head.weight" in cubesim(f"audit {folder}").stdout


def test_a_tied_head_may_be_absent_but_should_not_differ():
    checkpoint = Checkpoint(tie_word_embeddings=True)
    assert "warning unused" in findings(checkpoint.save("differs"), status=0)["lm_head.weight"]
    checkpoint.drop("lm_head.weight")
    assert findings(checkpoint.save(), status=0) == {}


def test_qwen3_vl_moe_is_tied_only_by_its_outer_config():
    checkpoint = Checkpoint(config=MOE)
    decoder = checkpoint.config | {"model_type": "qwen3_vl_moe_text", "tie_word_embeddings": True}
    checkpoint.config = {"model_type": "qwen3_vl_moe", "text_config": decoder, "tie_word_embeddings": False}
    assert findings(checkpoint.save("whole"), status=0) == {}
    checkpoint.drop("lm_head.weight")
    assert list(findings(checkpoint.save())) == ["lm_head.weight"]


def test_the_scales_of_a_quantized_cache_and_an_unknown_family_are_no_errors():
    checkpoint = Checkpoint()
    checkpoint.add(LAYER + "self_attn.k_proj.kv_cache_scale", ONES, "C8")
    checkpoint.description["kv_cache_type"] = "C8"
    assert list(findings(checkpoint.save(), status=0)) == ["kv_cache_type C8"]
    checkpoint.config["model_type"] = "gemma3"
    checkpoint.add(LAYER + "pre_feedforward_layernorm.weight", ONES)
    assert set(findings(checkpoint.save("gemma"), status=0)) == {"kv_cache_type C8", "config.json"}


@pytest.mark.parametrize(("shape", "status"), [((4, 128, 64), 0), ((4, 64, 128), 0), ((3, 128, 64), 1)])
def test_stacked_float_experts(shape, status):
    checkpoint = Checkpoint(config=MOE)
    for name in [name for name in checkpoint.tensors if name.startswith(LAYER + "mlp.experts")]:
        checkpoint.drop(name)
    checkpoint.add(LAYER + "mlp.experts.gate_up_proj", np.ones((4, 128, 128), np.float16))
    checkpoint.add(LAYER + "mlp.experts.down_proj", np.ones(shape, np.float16))
    assert list(findings(checkpoint.save(), status=status)) == status * [LAYER + "mlp.experts.down_proj"]


def test_an_excerpt_without_any_norm_is_called_one():
    checkpoint = Checkpoint()
    for name in [name for name in checkpoint.tensors if "norm" in name]:
        checkpoint.drop(name)
    assert "cannot be served" in findings(checkpoint.save(), status=0)["*.safetensors"]


def test_what_a_speculative_layer_lacks_is_a_warning():
    absent = Checkpoint(num_nextn_predict_layers=1).save("absent")
    assert "does not load with MTP" in findings(absent, status=0)["model.layers.2.*"]
    assert list(findings(Checkpoint(mtp_num_hidden_layers=1).save("apart"), status=0)) == ["mtp.layers.0.*"]

    checkpoint = Checkpoint()
    checkpoint.config |= {"num_hidden_layers": 1, "num_nextn_predict_layers": 1}
    for name in ("enorm", "hnorm", "shared_head.norm"):
        checkpoint.put(LAYER + name, (128,), "FLOAT")
    checkpoint.put(LAYER + "eh_proj", (128, 256), "FLOAT")
    checkpoint.put(LAYER + "shared_head.head", (64, 128), "FLOAT")
    assert findings(checkpoint.save("whole"), status=0) == {}
    del checkpoint.tensors[LAYER + "enorm.weight"], checkpoint.description[LAYER + "mlp.up_proj.weight"]
    assert set(findings(checkpoint.save(), status=0)) == {LAYER + "enorm.weight", LAYER + "mlp.up_proj.weight"}

    left_float = Checkpoint("W8A8_DYNAMIC", compressed=True)
    left_float.config |= {"num_hidden_layers": 1, "num_nextn_predict_layers": 1}
    left_float.put(LAYER + "mlp.up_proj", (192, 128), "FLOAT")
    assert "warning dtype" in findings(left_float.save("float"), status=0)[LAYER + "mlp.up_proj.weight"]


@pytest.mark.parametrize(
    ("layer", "shape", "compressed"),
    [
        (LAYER + "mlp.gate", (4, 128), False),
        (LAYER + "mlp.gate", (4, 128), True),
        ("model.embed_tokens", (64, 128), False),
        ("lm_head", (64, 128), True),
    ],
)
def test_a_layer_that_must_stay_float(layer, shape, compressed):
    checkpoint = Checkpoint("W8A8_DYNAMIC", compressed, MOE)
    checkpoint.put(layer, shape, "W8A8_DYNAMIC")
    checkpoint.config.get("quantization_config", {})["ignore"] = []
    found = findings(checkpoint.save())
    assert list(found) == [f"{layer}.weight"]
    assert "in float" in found[f"{layer}.weight"]


def test_what_the_310p_does_not_load():
    compressed = Checkpoint("W8A8_DYNAMIC", compressed=True).save()
    assert "compressed-tensors" in findings(compressed, "--soc 310P3 --allow-cann9")["config.json"]
    mixed = Checkpoint("W8A8_MIX", torch_dtype="float16").save("mixed")
    assert "no W8A8_MIX" in findings(mixed, "--soc 310P3 --allow-cann9")[LAYER + "mlp.up_proj.weight"]


def test_the_quantizers_blind_spot_is_found_on_each_ranks_rows():
    folder = Checkpoint("W8A8_DYNAMIC", hidden_size=64, intermediate_size=17408, num_hidden_layers=1).save()
    assert "peak" in findings(folder, status=0)["model.layers.0.mlp.down_proj.weight"]
    assert findings(folder, "--tp 2", status=0) == {}


def test_an_encoder_has_one_finding_for_each_kind_of_layer():
    checkpoint = add_encoder(Checkpoint(torch_dtype="float16"))
    found = findings(checkpoint.save(), "--soc 310P3 --tp 2")
    assert len(found) == 3
    assert re.search(r"k 48 and n 64 on each rank.*\(in 3 blocks\)", found["visual.blocks.0.mlp.linear_fc2.weight"])

    incomplete = add_encoder(Checkpoint())
    incomplete.drop("visual.blocks.1.norm1.weight")
    assert list(findings(incomplete.save("incomplete"))) == ["visual.blocks.1.norm1.weight"]
    assert "only text" in findings(Checkpoint(vision_config={}).save("absent"), status=0)["vision_config"]


def test_a_sharded_state():
    folder = Checkpoint().save(shards=2)
    for file in folder.glob("*.safetensors"):
        file.unlink()
    tensors = {LAYER + "self_attn.qkv_proj.weight": np.ones(999, np.int8), "model.norm.weight": ONES}
    for rank in range(2):
        save_file(tensors, folder / f"model-rank-{rank}-part-0.safetensors")
    (only,) = findings(folder, "--tp 2", status=0).values()
    assert "--load-format sharded_state" in only
    assert "saved at tp 2" in findings(folder, "--tp 4")["model-rank-*.safetensors"]
    save_file({"model.norm.weight": ONES}, folder / "model-rank-1-part-0.safetensors")
    assert "only 1 of the 2 ranks" in findings(folder, "--tp 2")[LAYER + "self_attn.qkv_proj.weight"]


@pytest.mark.parametrize(
    ("common", "own", "status"),
    [
        ("dense", None, 1),
        ("pack-quantized", None, 1),
        (None, None, 1),
        ("int-quantized", "dense", 1),
        ("mixed-precision", "int-quantized", 0),
        ("naive-quantized", None, 0),
    ],
)
def test_only_some_formats_quantize_activations(common, own, status):
    checkpoint = Checkpoint("W8A8_DYNAMIC", compressed=True)
    checkpoint.config["quantization_config"]["format"], checkpoint.group["format"] = common, own
    folder = checkpoint.save()
    assert ("quantizes activations" in "".join(findings(folder, status=status).values())) == bool(status)
    cubesim(f"model {folder} --no-timing", status=2 * status)


def test_a_scheme_is_read_in_any_of_its_spellings():
    def schemes(checkpoint, name):
        return {each["scheme"] for each in answer(f"audit {checkpoint.save(name)}")["linears"]}

    checkpoint = Checkpoint("W8A8_DYNAMIC", compressed=True)
    checkpoint.group["weights"] |= {"strategy": None, "group_size": -1, "type": "INT"}
    checkpoint.group["input_activations"]["strategy"] = "Token"
    assert schemes(checkpoint, "implied") == {"W8A8_DYNAMIC"}
    checkpoint.config["quantization_config"]["config_groups"] = {"w8a8": ["Linear"]}
    assert schemes(checkpoint, "preset") == {"W8A8_DYNAMIC"}

    lower = Checkpoint()
    lower.description = {name: str(scheme).lower() for name, scheme in lower.description.items()}
    assert schemes(lower, "lower") == {"W8A8"}
    assert "only in capitals" in findings("lower", status=0)["quant_model_description.json"]


def random_pattern(draw, depth=2):
    def piece():
        if depth and draw.random() < 0.3:
            opening = draw.choice(["(", "(?:", "(?=", "(?!", "(?i:", f"(?P<g{draw.getrandbits(30)}>"])
            return f"{opening}.*{random_pattern(draw, depth - 1)}|{random_pattern(draw, 0)}){draw.choice(['', '?'])}"
        return draw.choice(
            [
                r"\.0",
                r"\.[1-9]\.",
                r"mlp",
                r"MLP",
                r"up_",
                r"[^a-p]_",
                r"\w{4}_proj",
                r"\w{,2}_p",
                r"\d+?",
                r"\bk",
                r"\Bp",
                r"(?<!up_)proj",
                r"(?<=[qk]_)p",
                r"j$",
                r"j\Z",
                r".{30}",
            ]
        )

    return ".*".join(piece() for _ in range(draw.randint(1, 2)))


def test_patterns_match_what_pythons_do():
    """An ignored int8 layer is an error, so the findings show which names matched."""
    checkpoint = Checkpoint("W8A8_DYNAMIC", compressed=True)
    folder = checkpoint.save()
    layers = [name.removesuffix(".weight_scale") for name in checkpoint.tensors if name.endswith("_scale")]
    draw = random.Random(0)
    drawn = [draw.choice(["", "", "(?i)"]) + ".*" + random_pattern(draw) for _ in range(120)]
    for pattern in ["(?x) .* down _proj  # a comment", r"\Amodel(?#why)\.layers\.[]0]", *drawn]:
        checkpoint.config["quantization_config"]["ignore"] = [f"re:{pattern}"]
        (folder / "config.json").write_text(json.dumps(checkpoint.config))
        expected = {f"{layer}.weight_scale" for layer in layers if re.match(pattern, layer)}
        found = findings(folder, status=int(bool(expected)))
        assert {name for name in found if name.endswith("_scale")} == expected, pattern


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "not closed"), (r"(a)\1", "not supported"), ("(((.?){99}){99}){99}", "steps"), (60 * "(", "too deeply")],
)
def test_a_pattern_that_cannot_be_followed(pattern, message):
    checkpoint = Checkpoint(compressed=True)
    checkpoint.config["quantization_config"]["ignore"] = [f"re:{pattern}"]
    assert message in refusal(f"audit {checkpoint.save()}")


def test_backups_beside_the_real_files_are_passed_over():
    folder, other = Checkpoint().save(shards=2), Checkpoint("W8A8_DYNAMIC").save("other", shards=3)
    shutil.copy(other / "quant_model_description.json", folder / "quant_model_description - Copy.json")
    index = "quant_model_weights{}.safetensors.index.json"
    shutil.copy(other / index.format(""), folder / index.format(" (old)"))
    assert findings(folder, status=0) == {}
    assert answer(f"model {folder} --no-timing")["steps"][0]["launches"][0]["scheme"] == "W8A8"

    compressed = Checkpoint(compressed=True).save("compressed")
    shutil.copy(other / "quant_model_description.json", compressed / "quant_model_description.old.json")
    assert findings(compressed, status=0) == {}


@pytest.mark.parametrize("name", ["config.json", "*description.json", "*.index.json", "*1-of-*"])
def test_a_git_lfs_pointer_is_named(name):
    (file,) = Checkpoint().save(shards=2).glob(name)
    file.write_text(LFS_POINTER)
    assert f"{file.name}: it is a Git LFS pointer" in refusal(f"audit {file.parent}")


@pytest.mark.parametrize("form", ["{} - Copy", "Copy of {}", "{}_old"])
@pytest.mark.parametrize("compressed", [False, True])
def test_backups_beside_weights_in_one_file(form, compressed):
    folder = Checkpoint(compressed=compressed).save()
    (file,) = folder.glob("*.safetensors")
    (index,) = Checkpoint(compressed=compressed).save("sharded", shards=2).glob("*.index.json")
    backup = file.with_stem(form.format(file.stem))
    shutil.copy(index, f"{backup}.index.json")
    assert findings(folder, status=0) == {}
    shutil.copy(file, backup)
    assert findings(folder, status=0) == {}
    backup.write_bytes(file.read_bytes()[:-1] + bytes([file.read_bytes()[-1] ^ 1]))
    assert "whichever it reads last" in findings(folder)["lm_head.weight"]
