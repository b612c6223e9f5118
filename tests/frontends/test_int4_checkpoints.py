"""W4A8 and W4A4 checkpoints in `model` and `audit`."""

import numpy as np
import pytest
from checkpoints import MOE, Checkpoint, findings
from listings import LATENT, described, kernels, launch, listed, saved_config
from product import answer, cubesim, reference, refusal

import cubesim as package

GATE, DOWN = (f"model.layers.1.mlp.experts.2.{part}_proj" for part in ("gate", "down"))
DENSE_UP = "model.layers.0.mlp.up_proj"


def w4a8(**changes):
    return Checkpoint(**{"config": MOE, "experts": "W4A8_DYNAMIC", "moe_intermediate_size": 128} | changes)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_clean_w4a8_checkpoint_is_audited_and_timed(compressed):
    folder = w4a8(compressed=compressed).save()
    assert findings(folder, "--read-weights --tp 2", status=0) == {}
    step = answer(f"model {folder} --tokens 3")["steps"][0]
    grouped = [each for each in step["launches"] if each["groups"]]
    assert [(each["op"], each["scheme"], each["n"]) for each in grouped] == [
        ("grouped_swiglu", "W4A8_DYNAMIC", 256),
        ("grouped_matmul", "W4A8_DYNAMIC", 128),
    ]
    assert all("--x2-dtype int4" in each["options"] for each in grouped)
    assert [each["duration_us"] for each in grouped] == [
        answer(f"run {each['options']}")["duration_us"] for each in grouped
    ]
    assert step["complete"]


def test_w4a4_has_int4_activations_and_keeps_every_norm_apart():
    checkpoint = Checkpoint()
    for part in ("gate", "up"):
        checkpoint.put(f"model.layers.0.mlp.{part}_proj", (192, 128), "W4A4_DYNAMIC")
    folder = checkpoint.save()
    assert findings(folder, "--read-weights", status=0) == {}
    step = answer(f"model {folder} --tokens 3")["steps"][0]
    assert kernels(step, "gate_up_proj") == {"dynamic_quant": 1, "static_quant": 1, "quant_matmul": 2}
    assert "int4" in launch(step, "gate_up_proj", "dynamic_quant")["options"]
    assert "--x1-dtype int4" in launch(step, "gate_up_proj", "quant_matmul")["options"]
    assert step["complete"]
    assert "no W4A4_DYNAMIC on the 310P" in refusal(f"model {folder} --soc 310P3")


def test_each_layer_has_its_own_scheme():
    step = listed(described({"layers.5.": "W8A8_DYNAMIC", ".experts.": "W4A8_DYNAMIC"}), "--speculative-tokens 1")
    schemes = [launch(step, f"{draft}experts.down_proj", "grouped_matmul")["scheme"] for draft in ("", "mtp.")]
    assert schemes == ["W4A8_DYNAMIC", "W8A8_DYNAMIC"]
    assert kernels(step, "shared_experts.down_proj") == {"dequant_swiglu": 3, "quant_matmul": 3}


def test_schemes_are_compared_in_one_table():
    config = saved_config(LATENT)
    int8, int4 = package.model(config, tokens=4, scheme=["W8A8_DYNAMIC", "w4a8"]).deployments
    assert (int8.scheme, int4.scheme) == ("W8A8_DYNAMIC", "W4A8_DYNAMIC")
    assert int4.expert_bytes == 1.5 * 512 * 128 + 16 * (2 * 128 + 512)
    assert int8.weight_bytes - int4.weight_bytes == 3 * 64 * (int8.expert_bytes - int4.expert_bytes)
    rows = [
        line.split() for line in cubesim(f"model {config} --tokens 4 --scheme W8A8_DYNAMIC,W4A8").stdout.splitlines()
    ]
    assert [row[1] for row in rows if row[:1] == ["Ascend910B3"]] == ["W8A8_DYNAMIC", "W4A8_DYNAMIC"]


def test_kimi_k2_fits_on_sixteen_chips_only_in_w4a8():
    config = reference("data/configs/kimi-k2.json")
    found = answer(
        f"model {config} --tp 16 --expert-parallel --scheme W8A8_DYNAMIC,W4A8_DYNAMIC --tokens 16 --no-timing"
    )
    int8, int4 = found["deployments"]
    assert int4["expert_bytes"] == 22_200_320
    assert int8["kv_cache"]["tokens"] == 0 < int4["kv_cache"]["tokens"]


def test_a_wrong_assist_bias_is_found():
    checkpoint = w4a8()
    packed = checkpoint.tensors[f"{GATE}.weight"].view(np.uint8)
    packed[:] = (packed << 4) | (packed >> 4)
    checkpoint.tensors[f"{DOWN}.scale_bias"][77, 3:5] += np.float32([1e-4, -1e-4])  # their sum stays right
    folder = checkpoint.save()
    assert set(findings(folder)) == {f"{GATE}.scale_bias"}
    assert "error scale_bias: 2 of the 2048 values" in findings(folder, "--read-weights")[f"{DOWN}.scale_bias"]


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("scale_bias", lambda bias: None, "error missing"),
        ("scale_bias", lambda bias: bias.sum(1, keepdims=True), "16 values for each of the 128"),
        ("scale_bias", lambda bias: bias * np.nan, "not finite"),
        ("weight_offset", lambda offset: offset + 1, "not 0"),
        ("weight_scale", lambda scale: -scale, "negative"),
        ("weight", lambda weight: weight.repeat(2, axis=0), "older layout from before that version"),
    ],
)
def test_a_damaged_w4a8_layer(suffix, change, message):
    checkpoint, name = w4a8(), f"{DOWN}.{suffix}"
    if (changed := change(checkpoint.tensors[name])) is None:
        checkpoint.drop(name)
    else:
        checkpoint.tensors[name] = changed
    assert message in findings(checkpoint.save())[name]


def test_unpacked_weights_must_be_int4():
    dense, experts = Checkpoint("W4A4_DYNAMIC"), w4a8(compressed=True)
    dense.tensors[f"{DENSE_UP}.weight"][0, 5] = 8
    experts.tensors[f"{DOWN}.weight"][100, 5] = -9
    assert "error int4_range" in findings(dense.save("dense"))[f"{DENSE_UP}.weight"]
    assert "error int4_range" in findings(experts.save("experts"), "--read-weights")[f"{DOWN}.weight"]


def test_sums_that_can_saturate_float16():
    checkpoint = w4a8(compressed=True)
    magnitudes = np.abs(checkpoint.tensors[f"{GATE}.weight"][9]).sum()
    for folder, share in (("below", 0.98), ("above", 1.02)):
        checkpoint.tensors[f"{GATE}.weight_scale"][9] = share * 65504 / (8 * magnitudes)
        checkpoint.save(folder)
    assert findings("below", "--read-weights", status=0) == {}
    assert "can saturate float16" in findings("above", "--read-weights", status=0)[f"{GATE}.weight_scale"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, "--tp 4", "multiple of 64"),
        ({"moe_intermediate_size": 2048, "num_attention_heads": 32}, "--tp 32", "must divide the 16 columns"),
        ({}, "--soc 310P3", "no W4A8_DYNAMIC on the 310P"),
        ({}, "--nd-weights", "takes only NZ"),
    ],
)
def test_where_w4a8_cannot_be_served(changes, options, message):
    assert message in findings(w4a8(**changes).save(), options)[f"{DOWN.replace('.2.', '.0.')}.weight"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": None}, "from before version 1.0.0"),
        ({"group_size": 128}, "a scale for each group of 128"),
        ({"group_size": None}, "groups of 256"),
        ({"group_size": "0"}, "a group_size that is no number"),
    ],
)
def test_older_layouts_are_named_and_refused(changes, message):
    checkpoint = w4a8()
    checkpoint.description = {
        key: value for key, value in (checkpoint.description | changes).items() if value is not None
    }
    folder = checkpoint.save()
    assert message in findings(folder)[f"{GATE}.weight"]
    assert message in refusal(f"model {folder}")


def test_so_are_groups_in_compressed_tensors_and_dense_layers():
    grouped = w4a8(compressed=True)
    grouped.experts_group["weights"] |= {"strategy": "group", "group_size": 64}
    assert "a scale for each group" in findings(grouped.save("grouped"))[f"{GATE}.weight"]
    dense = Checkpoint("W4A8_DYNAMIC").save("dense")
    assert "only for routed experts" in findings(dense)[f"{DENSE_UP}.weight"]
    assert "only for routed experts" in refusal(f"model {dense}")


def test_w4a4_needs_whole_words_on_each_rank():
    folder = Checkpoint("W4A4_DYNAMIC", intermediate_size=200).save()
    assert findings(folder, status=0) == {}
    assert "multiple of 8, not 100" in findings(folder, "--tp 2")["model.layers.0.mlp.down_proj.weight"]
    assert "multiple of 8, not 100" in refusal(f"model {folder} --tp 2")


def test_the_projections_of_routed_experts_have_one_scheme():
    checkpoint = w4a8()
    for expert in range(4):
        checkpoint.put(f"model.layers.1.mlp.experts.{expert}.down_proj", (128, 128), "W8A8_DYNAMIC")
    folder = checkpoint.save()
    ((tensor, found),) = findings(folder).items()
    assert tensor.startswith("model.layers.1.") and "must have one scheme" in found
    assert "must have one scheme" in cubesim(f"model {folder} --tokens 1").stderr


def test_swapped_halves_are_named_as_the_cause_of_a_wrong_scale_bias():
    checkpoint = w4a8()
    weight = checkpoint.tensors[f"{DOWN}.weight"]
    weight[:] = weight << 4 | weight >> 4 & 15
    checkpoint.tensors[f"{GATE}.scale_bias"] *= 2
    found = findings(checkpoint.save())
    assert "are swapped" in found[f"{DOWN}.scale_bias"] and "are swapped" not in found[f"{GATE}.scale_bias"]
