"""Clean checkpoints have no finding, and each fault that is planted in one is found where it is."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checkpoints import DENSE, MOE, Checkpoint, findings, float_shapes, linear_shapes
from product import COMMAND, answer, cubesim, refusal

import cubesim as package

UP, GATE, DOWN = (f"model.layers.1.mlp.{part}_proj" for part in ("up", "gate", "down"))
KEY = "model.layers.0.self_attn.k_proj"


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize(
    ("scheme", "compressed", "config", "options"),
    [
        ("W8A8", False, DENSE, "--tp 4"),
        ("W8A8", False, DENSE | {"torch_dtype": "float16"}, ""),
        ("W8A8", False, DENSE | {"torch_dtype": "float16"}, "--soc 310P3"),
        ("W8A8_DYNAMIC", False, DENSE, "--tp 2 --nd-weights"),
        ("W8A8_MIX", False, DENSE, ""),
        ("W8A8", True, DENSE, ""),
        ("W8A8_DYNAMIC", True, DENSE, ""),
        ("W8A8", False, MOE, "--tp 2 --dp 2 --expert-parallel"),
    ],
)
def test_a_clean_checkpoint_has_no_finding(scheme, compressed, config, options, shards):
    assert findings(Checkpoint(scheme, compressed, config).save(shards=shards), f"{options} --read-weights", 0) == {}


def test_weight_scales_are_decoded_from_int64_words():
    checkpoint = Checkpoint(torch_dtype="float16", num_hidden_layers=1)
    checkpoint.tensors["model.layers.0.mlp.down_proj.deq_scale"][:] = 1056964608
    checkpoint.tensors["model.layers.0.mlp.down_proj.input_scale"] = np.float32([0.25])
    linears = {each["name"]: each for each in answer(f"audit {checkpoint.save()}")["linears"]}
    assert linears["mlp.down_proj"]["weight_scale"] == [2, 2]


@pytest.mark.parametrize(
    ("scheme", "dtype", "suffix", "value", "message"),
    [
        ("W8A8_DYNAMIC", "bfloat16", "weight_scale", 0, "zero"),
        ("W8A8_DYNAMIC", "bfloat16", "weight_scale", np.nan, "not finite"),
        ("W8A8_DYNAMIC", "bfloat16", "weight_scale", -1, "negative"),
        ("W8A8_DYNAMIC", "bfloat16", "weight_offset", 2, "never reads it"),
        ("W8A8", "bfloat16", "deq_scale", np.inf, "not finite"),
        ("W8A8", "bfloat16", "deq_scale", 1056964608, "converted by value"),
        ("W8A8", "bfloat16", "input_scale", 0, "zero"),
        ("W8A8", "bfloat16", "input_offset", np.nan, "not finite"),
        ("W8A8", "float16", "input_scale", 1e-6, "infinite in float16"),
        ("W8A8", "float16", "deq_scale", 0, "by value"),
        ("W8A8", "float16", "deq_scale", 3, "by value"),
        ("W8A8", "float16", "deq_scale", 0x7FC00000, "not finite"),
        ("W8A8", "float16", "deq_scale", np.float64(0.001).view(np.int64), "too large"),
        ("W8A8_MIX", "bfloat16", "deq_scale", 0.5, "not input_scale times weight_scale"),
    ],
)
def test_one_bad_value(scheme, dtype, suffix, value, message):
    checkpoint = Checkpoint(scheme, torch_dtype=dtype)
    checkpoint.tensors[f"{DOWN}.{suffix}"][-1] = value
    found = findings(checkpoint.save(shards=2))
    assert list(found) == [f"{DOWN}.{suffix}"]
    assert message in found[f"{DOWN}.{suffix}"]


@pytest.mark.parametrize(
    ("scheme", "compressed", "suffix"),
    [
        *(("W8A8", False, suffix) for suffix in ("weight", "deq_scale", "quant_bias", "input_scale", "input_offset")),
        ("W8A8_DYNAMIC", False, "weight_scale"),
        ("W8A8_MIX", False, "weight_scale"),
        ("W8A8", True, "input_scale"),
        ("W8A8_DYNAMIC", True, "weight_scale"),
    ],
)
def test_a_missing_tensor(scheme, compressed, suffix):
    checkpoint = Checkpoint(scheme, compressed)
    checkpoint.drop(f"{UP}.{suffix}")
    found = findings(checkpoint.save())
    assert list(found) == [f"{UP}.{suffix}"]
    assert "error missing" in found[f"{UP}.{suffix}"]


def test_tensors_of_the_wrong_shape_type_or_scheme():
    checkpoint = Checkpoint("W8A8_DYNAMIC")
    checkpoint.tensors[f"{UP}.weight_scale"] = np.float32([1, 2])
    checkpoint.tensors[f"{GATE}.deq_scale"] = np.ones(192, np.float32)
    checkpoint.tensors[f"{DOWN}.weight"] = np.ones((128, 192), np.float16)
    checkpoint.put(KEY, (128, 128), "W8A8_DYNAMIC")
    found = findings(checkpoint.save())
    assert "each of the 192 output channels" in found[f"{UP}.weight_scale"]
    assert "W8A8_DYNAMIC, which has no deq_scale" in found[f"{GATE}.deq_scale"]
    assert "it is F16" in found[f"{DOWN}.weight"]
    assert "config.json calls for (64, 128)" in found[f"{KEY}.weight"]


def test_int8_weights_that_would_be_loaded_as_floats():
    checkpoint = Checkpoint("W8A8_DYNAMIC")
    del checkpoint.description[f"{UP}.weight"]
    checkpoint.description[f"{DOWN}.weight"] = "FLOAT"
    found = findings(checkpoint.save())
    assert "error undescribed" in found[f"{UP}.weight"]
    assert "without their scale" in found[f"{DOWN}.weight"]

    ignored = Checkpoint("W8A8_DYNAMIC", compressed=True)
    ignored.config["quantization_config"]["ignore"] += [r"re:.*\.1\.mlp\.(?!gate|up).*_proj$", "re:down_proj"]
    assert set(findings(ignored.save("ignored"))) == {f"{DOWN}.weight", f"{DOWN}.weight_scale"}


def test_a_description_that_is_missing_or_misnamed():
    folder = Checkpoint().save()
    (folder / "quant_model_description.json").rename(folder / "quant_model_description_w8a8.json")
    assert list(findings(folder)) == ["quant_model_description_w8a8.json"]
    (folder / "quant_model_description_w8a8.json").unlink()
    found = findings(folder)
    assert list(found) == ["quant_model_description.json"]
    assert "static W8A8" in found["quant_model_description.json"]


def test_fused_parts_and_experts_that_disagree():
    checkpoint = Checkpoint()
    checkpoint.tensors[f"{KEY}.input_scale"] = np.float32([0.06])
    checkpoint.put(UP, (192, 128), "FLOAT")
    found = findings(checkpoint.save())
    assert set(found) == {f"{KEY}.input_scale", f"{UP}.weight"}
    assert "qkv_proj" in found[f"{KEY}.input_scale"]
    assert "gate_up_proj" in found[f"{UP}.weight"]

    experts = Checkpoint(config=MOE)
    experts.put("model.layers.0.mlp.experts.3.down_proj", (128, 64), "FLOAT")
    assert list(findings(experts.save("experts"))) == ["model.layers.0.mlp.experts.3.down_proj.weight"]


@pytest.mark.parametrize(("scheme", "compressed"), [("W8A8_DYNAMIC", False), ("W8A8_DYNAMIC", True), ("W8A8", True)])
def test_float16_scales_are_refused(scheme, compressed):
    found = findings(Checkpoint(scheme, compressed).save(), "--dtype float16")
    assert "161002" in found[f"{UP}.weight"]
    assert "float32" in found[f"{UP}.weight"]


@pytest.mark.parametrize(
    ("made", "served"), [("bfloat16", "--dtype float16"), ("bfloat16", "--soc 310P3"), ("float16", "--dtype bf16")]
)
def test_static_scales_of_the_other_dtype(made, served):
    assert "convert it by value" in findings(Checkpoint(torch_dtype=made).save(), served)[f"{UP}.deq_scale"]


def test_a_fused_projection_that_is_too_wide_until_it_is_cut():
    folder = Checkpoint(hidden_size=32, num_attention_heads=2, intermediate_size=32768).save()
    assert "rule R8" in findings(folder)[f"{GATE}.weight"]
    assert findings(folder, "--tp 2", 0) == {}


def test_a_weight_with_one_column():
    checkpoint = Checkpoint("W8A8_DYNAMIC")
    checkpoint.config["architectures"] = ["LlamaForSequenceClassification"]
    checkpoint.put("score", (1, 128), "W8A8_DYNAMIC")
    folder = checkpoint.save()
    assert "rule R16" in findings(folder)["score.weight"]
    assert findings(folder, "--nd-weights", 0) == {}


def test_parallel_sizes_that_do_not_divide():
    assert "attention heads" in findings(Checkpoint().save(), "--tp 8")["config.json"]
    experts = Checkpoint(config=MOE).save("experts")
    assert "the experts (4)" in "".join(findings(experts, "--tp 4 --dp 2 --expert-parallel").values())


def test_overflow_is_bounded_and_then_measured():
    checkpoint = Checkpoint(torch_dtype="float16")
    for layer, scale in ((UP, 0.04), (DOWN, 1)):  # 128 x 128 x 128 x 0.04 is past 65504, but these weights are smaller
        checkpoint.tensors[f"{layer}.deq_scale"][:] = np.float32(scale).view(np.int32)
    checkpoint.tensors[f"{KEY}.quant_bias"][5] = 2**31 - 1
    folder = checkpoint.save()
    assert {f"{UP}.deq_scale", f"{DOWN}.deq_scale"} <= set(findings(folder, status=0))
    found = findings(folder, "--read-weights", 0)
    assert f"{UP}.deq_scale" not in found
    reach = 128 * abs(checkpoint.tensors[f"{DOWN}.weight"].astype(int)).sum(axis=1) + abs(
        checkpoint.tensors[f"{DOWN}.quant_bias"]
    )
    assert f"overflow float16, which ends at 65504: they reach {reach.max():.3g}" in found[f"{DOWN}.deq_scale"]
    assert "overflow int32" in found[f"{KEY}.quant_bias"]
    assert "1 of its 64 values are not bias / deq_scale" in found[f"{KEY}.quant_bias"]


def test_other_schemes_are_named():
    checkpoint = Checkpoint()
    checkpoint.put(DOWN, (128, 192), "W8A16")
    checkpoint.description["kv_cache_type"] = "C8"
    found = findings(checkpoint.save(), status=0)
    assert set(found) == {f"{DOWN}.weight", "kv_cache_type C8"}
    assert "W8A16 is not modelled" in found[f"{DOWN}.weight"]

    for number, (side, change, status, name) in enumerate(
        [
            ("weights", {"num_bits": 4}, 1, "W4A8"),
            ("weights", {"type": "float"}, 0, "FP8"),
            ("weights", {"strategy": "tensor"}, 1, "weights int8 per tensor"),
            ("input_activations", {"symmetric": False}, 1, "asymmetric"),
        ]
    ):
        compressed = Checkpoint(compressed=True)
        compressed.group[side] |= change
        assert name in findings(compressed.save(f"other{number}"), status=status)[f"{UP}.weight"]


def test_shards_that_are_missing_or_damaged():
    folder = Checkpoint().save(shards=3)
    shard = folder / "quant_model_weights-00002-of-00003.safetensors"
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "from-the-float-model.safetensors"}}')
    assert findings(folder, status=0) == {}
    shard.write_bytes(shard.read_bytes()[:-1])
    assert f"{shard.name}: it is cut short" in refusal(f"audit {folder}")
    shard.unlink()
    assert "not in the folder" in findings(folder)[shard.name]
    assert "holds no .safetensors" in refusal("audit .")


def test_the_summary_folds_a_fault_that_recurs():
    folder = Checkpoint("W8A8_DYNAMIC").save()
    summary = cubesim(f"audit {folder} --dtype float16", status=1).stdout
    assert (summary.count("error: "), "and 9 more" in summary, "14 errors" in summary) == (5, True, True)
    assert cubesim(f"audit {folder} --dtype float16 --all", status=1).stdout.count("error: ") == 14


def test_python_gives_the_commands_answer_and_the_report_keeps_names_as_text():
    checkpoint = Checkpoint("W8A8_DYNAMIC")
    checkpoint.tensors["<b>.weight"] = np.ones((32, 32), np.int8)
    folder = checkpoint.save()
    result = package.audit(folder, dtype=np.float16, tp=2)
    assert result.document == answer(f"audit {folder} --dtype float16 --tp 2", status=1)
    assert (bool(result), result.findings[0].tensor) == (False, "<b>.weight_scale")
    assert package.audit(Checkpoint().save("clean"))
    result.save("audit.json")
    cubesim("report audit.json")
    assert "&lt;b&gt;.weight" in Path("audit.html").read_text()


@pytest.mark.slow
def test_a_checkpoint_of_700_gb_takes_little_memory():
    """Its files are sparse but for their headers, so every scale is zero."""
    config = MOE | {"num_hidden_layers": 61, "hidden_size": 7168, "num_experts": 256, "moe_intermediate_size": 2048}
    headers, ends, description = [{} for _ in range(61)], [0] * 61, {}
    for layer, (n, k) in linear_shapes(config).items():
        shard = int(layer.split(".")[2])
        for suffix, dtype, shape, size in [("weight", "I8", [n, k], n * k), ("weight_scale", "BF16", [n, 1], 2 * n)]:
            headers[shard][f"{layer}.{suffix}"] = {
                "dtype": dtype,
                "shape": shape,
                "data_offsets": [ends[shard], ends[shard] + size],
            }
            description[f"{layer}.{suffix}"] = "W8A8_DYNAMIC"
            ends[shard] += size
    scales = len(description) // 2
    for layer, shape in (float_shapes(config) | dict.fromkeys(("model.embed_tokens", "lm_head"), (64, 7168))).items():
        start, ends[0] = ends[0], ends[0] + 2 * math.prod(shape)
        headers[0][f"{layer}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, ends[0]]}
        description[f"{layer}.weight"] = "FLOAT"
    for shard, header in enumerate(map(json.dumps, headers)):
        Path(f"{shard}.safetensors").write_bytes(len(header).to_bytes(8, "little") + header.encode())
        os.truncate(f"{shard}.safetensors", 8 + len(header) + ends[shard])
    Path("config.json").write_text(json.dumps(config))
    Path("quant_model_description.json").write_text(json.dumps(description))
    done = subprocess.run(["prlimit", f"--as={300 * 10**6}", COMMAND, "audit", ".", "--json"], capture_output=True)
    result = json.loads(done.stdout)
    assert (result["bytes"] > 690e9, result["error_count"], len(result["findings"])) == (
        True,
        scales,
        1000,
    )
