"""From a configuration to a step's launches and their times."""

import csv
import itertools
import json
from pathlib import Path

import pytest
from checkpoints import DENSE, MOE, Checkpoint
from listings import HYBRID, LATENT, launch, listed, products, saved_config
from product import answer, cubesim, reference, refusal

import cubesim as package


def test_every_projection_of_the_reference_configurations():
    rows = list(csv.DictReader(reference("data/configs/expected.csv").open()))
    for (config, tp, ep), group in itertools.groupby(rows, lambda row: tuple(row.values())[:3]):
        experts = f"--expert-parallel --dp {int(ep) // int(tp)}" if ep != "1" else ""
        found = products(listed(reference(f"data/configs/{config}.json"), f"--tp {tp} {experts} --scheme W8A8"))
        expected = {
            row["projection"]: tuple(int(row[key]) if row[key] else None for key in ("layers", "groups", "k", "n"))
            for row in group
        }
        assert {name: found[name] for name in (expected if experts else found)} == expected


def test_kv_heads_are_replicated_when_there_are_too_few():
    config = saved_config(DENSE)
    assert [products(listed(config, f"--tp {tp}"))["qkv_proj"][3] for tp in (1, 2, 4)] == [256, 128, 96]
    assert "do not divide the attention heads (4)" in refusal(f"model {config} --tp 3")
    odd = saved_config(DENSE | {"hidden_size": 192, "num_attention_heads": 6})
    assert "the KV heads (2)" in refusal(f"model {odd} --tp 3")


def test_latent_attention_with_shared_and_routed_experts():
    assert products(listed(saved_config(LATENT), "--tp 2 --dp 2")) == {
        "fused_qkv_a_proj": (5, None, 512, 272),
        "q_b_proj": (5, None, 192, 192),
        "indexer.wq_b": (5, None, 192, 160),
        "o_proj": (5, None, 96, 512),
        "gate_up_proj": (2, None, 512, 1536),
        "down_proj": (2, None, 768, 512),
        "shared_experts.gate_up_proj": (3, None, 512, 256),
        "shared_experts.down_proj": (3, None, 128, 512),
        "experts.gate_up_proj": (3, 64, 512, 64),
        "experts.down_proj": (3, 64, 32, 512),
    }
    lite = products(listed(saved_config(LATENT | {"q_lora_rank": None, "index_n_heads": None}), "--tp 2"))
    assert (lite["q_proj"], lite["kv_a_proj_with_mqa"]) == ((5, None, 512, 192), (5, None, 512, 80))


def test_a_hybrid_inside_a_multimodal_configuration():
    config = saved_config({"model_type": "qwen3_5", "text_config": HYBRID})
    assert set(products(listed(config))) == {"qkv_proj", "o_proj", "in_proj_qkvz", "gate_up_proj", "down_proj"}
    assert "out_proj in the 3 layers where it is FLOAT" in answer(f"model {config} --no-timing")["left_out"]
    found = products(listed(config, "--tp 2 --scheme W8A8_DYNAMIC"))
    assert (found["qkv_proj"], found["o_proj"]) == ((1, None, 128, 384), (1, None, 128, 128))
    assert (found["in_proj_qkvz"], found["out_proj"]) == ((3, None, 128, 160), (3, None, 48, 128))


def test_which_qwen_layers_have_experts():
    found = products(
        listed(saved_config(MOE | {"num_hidden_layers": 8, "decoder_sparse_step": 2, "mlp_only_layers": [3]}))
    )
    assert (found["experts.down_proj"][0], found["down_proj"][0]) == (3, 5)


def test_the_calls_of_each_scheme():
    def options(step, name):
        return launch(step, name, "quant_matmul")["options"]

    step = listed(saved_config(LATENT))
    assert "--x2-scale-dtype float32 --bias-dtype int32" in options(step, "o_proj")
    assert "--x2-scale-dtype bfloat16 --per-token" in options(step, "down_proj")
    assert "--out-dtype int32" in options(step, "shared_experts.gate_up_proj")
    assert launch(step, "o_proj", "static_quant")["stands_in_for"] is None
    assert launch(listed("model.json", "--decode-only"), "q_b_proj", "quant_matmul")["stands_in_for"] == "MlaPreprocess"
    assert (
        launch(listed("model.json", "--scheme w8a8"), "experts.down_proj", "grouped_matmul")["scheme"] == "W8A8_DYNAMIC"
    )

    qwen2 = saved_config(DENSE | {"model_type": "qwen2"})
    assert ["--bias-dtype bfloat16" in options(listed(qwen2), name) for name in ("qkv_proj", "o_proj")] == [True, False]
    assert "float16 --transpose-x2 --x2-format nz --x2-scale-dtype int64" in options(
        listed(qwen2, "--soc 310P3"), "o_proj"
    )


def test_a_deployment_whose_scales_the_api_refuses_has_an_error_and_no_time():
    config = saved_config(DENSE | {"torch_dtype": "float16"})
    assert "would run in bfloat16 (--dtype bfloat16), or in float16 as static" in refusal(f"model {config}")
    a2, on_310p = answer(f"model {config} --soc 910B3,310P3 --tokens 1")["deployments"]
    assert ("161002" in a2["error"], "steps" in a2, on_310p["error"]) == (True, False, None)
    assert listed(config, "--scheme W8A8")["complete"]
    assert listed(config, "--dtype bfloat16")["complete"]
    assert "experts.down_proj" in refusal(f"model {saved_config(MOE)} --dtype float16 --scheme W8A8")
    assert "161002" in refusal(f"model {Checkpoint(compressed=True).save()} --dtype float16")


def test_a_checkpoint_that_does_not_load_has_no_time():
    assert "compressed-tensors on the 310P" in refusal(f"model {Checkpoint(compressed=True).save()} --soc 310P3")
    assert "no W8A8_MIX on the 310P" in refusal(f"model {Checkpoint('W8A8_MIX').save('mix')} --soc 310P3")


def test_layers_that_share_an_indexer_launch_none():
    config = saved_config(LATENT | {"indexer_types": ["full", "shared", "Shared", "full", "shared"]})
    assert products(listed(config))["indexer.wq_b"][0] == 2


def test_a_total_without_some_quantized_launch_is_incomplete():
    checkpoint = Checkpoint(config=MOE)
    whole = answer(f"model {checkpoint.save('int8')} --tokens 1")
    experts = {name: tensor for name, tensor in checkpoint.tensors.items() if ".experts." in name}
    checkpoint.description |= dict.fromkeys(experts, "W4A16")
    found = answer(f"model {checkpoint.save('int4')} --tokens 1")
    assert (whole["steps"][0]["complete"], found["steps"][0]["complete"]) == (True, False)
    halved = sum(tensor.size for tensor in experts.values() if tensor.dtype == "int8") // 2
    assert found["weight_bytes"] == whole["weight_bytes"] - halved

    head, undescribed = Checkpoint(), Checkpoint()
    head.put("lm_head", (64, 128), "W8A8")
    del undescribed.description["model.layers.1.mlp.down_proj.weight"]
    assert not listed(head.save("head"))["complete"]
    assert not listed(undescribed.save("undescribed"))["complete"]


@pytest.mark.parametrize(
    ("options", "grouped"), [("", 2), ("--soc 910_9382 --expert-parallel --tp 2 --largest-graph 0", 0)]
)
def test_an_idle_rank(options, grouped):
    config = saved_config(MOE | {"num_experts": 8 if options else 4})
    step = answer(f"model {config} --tokens 3 --group-sizes 0,0,0,0 {options}")["steps"][0]
    assert (step["complete"], sum(each["op"].startswith("grouped_") for each in step["launches"])) == (True, grouped)


@pytest.mark.parametrize(
    ("options", "tokens", "dispatch", "capacity"),
    [
        ("--soc 910_9382 --tp 2 --dp 2", 10, "all_gather", 80),
        ("--soc 910B3 --tp 2 --dp 4 --expert-parallel", 10, "all_gather", 160),
        ("--soc 910B3 --tp 4 --dp 8 --expert-parallel", 10, "mc2", 3 * 32 * 2),
        ("--soc 910B3 --tp 4 --dp 8 --expert-parallel --largest-graph 8", 10, "all_gather", 320),
        ("--soc 910_9382 --tp 4 --expert-parallel", 10, "mc2", 3 * 4 * 4),
        ("--soc 910_9382 --tp 4 --expert-parallel", 1000, "all_to_all", None),
    ],
)
def test_how_rows_reach_the_experts(options, tokens, dispatch, capacity):
    step = listed(saved_config(LATENT), options, tokens)
    grouped = launch(step, "experts.gate_up_proj", "grouped_swiglu")
    assert (step["dispatch"], grouped["m"]) == (dispatch, capacity or sum(grouped["group_sizes"]))
    quantized = [each["m"] for each in step["launches"] if each["name"].startswith("experts.") and not each["n"]]
    assert quantized == ([] if capacity else [250 * 4])


@pytest.mark.parametrize("tokens", [1, 5, 20, 400])
def test_the_active_experts_are_as_many_as_expected(tokens):
    step = listed(saved_config(LATENT), "--tp 4 --expert-parallel", tokens)
    sizes = launch(step, "experts.down_proj", "grouped_matmul")["group_sizes"]
    assert sum(size > 0 for size in sizes) == pytest.approx(16 * (1 - (15 / 16) ** tokens), abs=1)
    assert sum(sizes) == pytest.approx(tokens, rel=0.15, abs=1)


def test_real_group_sizes():
    config = saved_config(MOE)
    assert launch(listed(config, "--group-sizes 5,0,1,0", 3), "experts.down_proj", "grouped_matmul")["group_sizes"] == [
        5,
        0,
        1,
        0,
    ]
    assert "has 4 experts" in refusal(f"model {config} --tokens 3 --group-sizes 5,0")
    assert "add up to 7" in refusal(f"model {config} --tokens 3 --group-sizes 5,0,1,1")


def test_a_checkpoints_schemes_are_used():
    checkpoint = Checkpoint("W8A8_MIX")
    checkpoint.put("model.layers.1.mlp.down_proj", (128, 192), "FLOAT")
    checkpoint.put("model.layers.0.self_attn.o_proj", (128, 128), "W8A16")
    folder = checkpoint.save()
    found = answer(f"model {folder} --tokens 1 --no-timing")
    counts = {name: shape[0] for name, shape in products(found["steps"][0]).items()}
    assert counts == {"qkv_proj": 2, "o_proj": 1, "gate_up_proj": 2, "down_proj": 1}
    assert "W8A16, which is not modelled" in found["warnings"][0]
    for options, quantize in (("", "dynamic_quant"), ("--decode-only", "static_quant")):
        assert listed(folder / "config.json", options)["launches"][0]["op"] == quantize

    compressed = Checkpoint("W8A8", compressed=True)
    compressed.config["quantization_config"]["ignore"] += ["re:.*down_proj"]
    step = listed(compressed.save("compressed"))
    assert set(products(step)) == {"qkv_proj", "o_proj", "gate_up_proj"}
    assert launch(step, "o_proj", "quant_matmul")["options"].endswith("--x2-scale-dtype bfloat16")


def test_the_weights_size_is_that_of_the_checkpoint():
    checkpoint = Checkpoint("W8A8_DYNAMIC")
    found = answer(f"model {checkpoint.save()} --no-timing --set memory_bytes=1073741824")
    size = sum(tensor.nbytes for name, tensor in checkpoint.tensors.items() if "norm" not in name)
    assert (found["weight_bytes"], found["fits"]) == (size, True)
    large = saved_config(DENSE | {"num_hidden_layers": 1000, "hidden_size": 8192})
    assert "the chip has 34.4 GB" in cubesim(f"model {large} --no-timing --soc 910B4").stderr
    tight = saved_config(DENSE | {"num_hidden_layers": 160, "hidden_size": 8192})
    assert "little for the KV cache" in cubesim(f"model {tight} --no-timing --soc 910B4").stderr


@pytest.mark.parametrize("config", [DENSE, LATENT])
def test_a_steps_time_is_that_of_its_launches_as_run_gives_them(config):
    step = answer(f"model {saved_config(config)} --tokens 7 --soc 910B4")["steps"][0]
    runs = [answer(f"run --soc 910B4 {each['options']}") for each in step["launches"]]
    assert [each["duration_us"] for each in step["launches"]] == pytest.approx([run["duration_us"] for run in runs])
    assert step["total_us"] == pytest.approx(sum(each["count"] * each["duration_us"] for each in step["launches"]))
    assert step["interval_us"][0] < step["total_us"] < step["interval_us"][1]
    assert step["complete"]


def test_a_refused_launch_marks_the_total():
    config = saved_config(DENSE | {"intermediate_size": 32768})
    done = cubesim(f"model {config} --tokens 1 --json")
    assert not json.loads(done.stdout)["steps"][0]["complete"]
    assert "gate_up_proj's quant_matmul is left out of the total: aclnn status 161002" in done.stderr


def test_capture_sizes_pad_no_more_than_any_other_choice_of_as_many():
    config = saved_config(DENSE | {"hidden_size": 2048, "intermediate_size": 4096})
    found = answer(f"model {config} --tokens 32:320:32,1024 --graphs 3")
    times = {step["tokens"]: step["total_us"] for step in found["steps"][:-1]}

    def padding(sizes):
        return 100 * (sum(times[min(size for size in sizes if size >= n)] / times[n] for n in times) / len(times) - 1)

    sizes = found["capture"]["sizes"]
    assert (len(sizes), sizes[-1]) == (3, 320)
    assert found["capture"]["mean_padding_pct"] == pytest.approx(padding(sizes))
    assert padding(sizes) == pytest.approx(min(padding((*others, 320)) for others in itertools.combinations(times, 2)))


def test_every_remedy_replays_in_run_and_one_bank_serves_all_layers():
    config = saved_config(DENSE | {"hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32})
    line = f"model {config} --tokens 3,9,320"
    tuned = answer(f"{line} --emit-bank bank.json --effort 0.02")
    assert Path("bank.json").read_text() == "".join(tuned["bank_entries"])
    assert any("no CANN has been seen to read a bank" in note for note in tuned["notes"])
    kinds = set()
    for step, banked in zip(tuned["steps"], answer(f"{line} --bank bank.json")["steps"], strict=True):
        for each, with_bank in zip(step["launches"], banked["launches"], strict=True):
            assert with_bank["duration_us"] <= each["duration_us"]
            if remedy := each["tuned"]:
                kinds.add(remedy["kind"])
                bank = "--bank bank.json" if remedy["kind"] == "bank" else ""
                replayed = sum(answer(f"run {each['options']} --m {m} {bank}")["duration_us"] for m in remedy["rows"])
                assert remedy["duration_us"] == pytest.approx(replayed)
                assert replayed < 0.99 * each["duration_us"]
                assert sum(remedy["rows"]) >= each["m"]
        times = [each["count"] * (each["tuned"] or each)["duration_us"] for each in step["launches"]]
        assert step["tuned_total_us"] == pytest.approx(sum(times))
    assert "bank" in kinds
    assert kinds & {"split", "padding"}


def test_chips_and_parallel_sizes_are_compared():
    line = f"model {saved_config(DENSE)} --tokens 1,64 --soc 910B3,910B4 --tp 3,2"
    found = answer(line)
    assert [(each["soc"][6:], each["tp"], bool(each["error"])) for each in found["deployments"]] == [
        ("910B3", 3, True),
        ("910B3", 2, False),
        ("910B4", 3, True),
        ("910B4", 2, False),
    ]
    assert found["deployments"][3]["steps"] == answer("model model.json --tokens 1,64 --soc 910B4 --tp 2")["steps"]
    assert found["steps"] == found["deployments"][1]["steps"]
    summary = cubesim(line).stdout
    assert summary.count("does not load") == 2
    assert "attention, norms, activation functions, communication" in summary


def test_python_gives_the_commands_answer_and_the_report_draws_it():
    config = saved_config(DENSE)
    times = package.model(config, tokens=range(16, 65, 16), soc=["910B3", "910B4"], tp=2, scheme="W8A8", graphs=2)
    assert times.document == answer(
        f"model {config} --tokens 16:64:16 --soc 910B3,910B4 --tp 2 --scheme W8A8 --graphs 2"
    )
    assert (times.steps[1].launches[2].n, times.deployments[1].capture_sizes[-1]) == (128, 64)
    times.save("times.json")
    package.model(config, no_timing=True).save("listed.json")
    cubesim("report times.json listed.json --png pictures")
    assert sorted(path.name for path in Path("pictures").iterdir()) == ["1-model.png", "1-projections.png"]
    assert "Ascend910B4, tp 2" in Path("times.html").read_text()
    with pytest.raises(package.InputError, match="attention heads"):
        package.model(config, tp=3)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"model_type": "mamba"}, "", "'mamba' is not modelled"),
        ({"hidden_size": None}, "", "hidden_size is missing"),
        ({"hidden_size": "big"}, "", "hidden_size must be a whole number"),
        ({"num_hidden_layers": 10**9}, "", "at most 1024"),
        ({}, "--tokens 0", "tokens must be from 1"),
        ({}, "--tokens 1:5000", "the limit is 4096"),
        ({}, "--tp 0", "tp must be from 1"),
        ({}, "--scheme W8A16", "'W8A16' is not modelled"),
        ({}, "--scheme W4A8", "for routed experts, and the model has none"),
        ({}, "--context 0", "1 or more tokens"),
        ({}, "--memory-utilization 92", "at most 1"),
        ({}, "--speculative-tokens 1", "no speculative layer"),
        ({}, "--eplb", "needs routed experts"),
        ({"swiglu_limit": "10"}, "", "swiglu_limit must be a number"),
        ({}, "--emit-bank model.json", "would replace model.json"),
        ({}, "--emit-bank bank.json --soc 910B3,910B4", "belongs to one chip"),
        ({}, "--dtype int8", "float16 or bfloat16"),
    ],
)
def test_bad_input(changes, options, message):
    assert message in refusal(f"model {saved_config(DENSE | changes)} {options}")
