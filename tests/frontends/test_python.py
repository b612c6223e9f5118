"""The Python package."""

import inspect
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from c_api import matmul_through_the_c_api
from distributed import Client
from product import answer, by_scale_word, layer, per_token, saved, sums_of
from product import cubesim as command

import cubesim


@pytest.mark.parametrize("m", [33, 700])
def test_python_the_command_and_the_c_api_give_the_same_bits(m):
    tensors = layer(m, 200, 1500) | {"x1_scale": np.linspace(0.5, 2, m, dtype=np.float32)}
    x1, x2, scale, tokens = tensors.values()
    out = cubesim.npu_quant_matmul(
        x1, cubesim.npu_format_cast(x2, 29), scale, pertoken_scale=tokens, output_dtype=ml_dtypes.bfloat16
    )
    answer(f"run {saved(**tensors)} --out-dtype bfloat16 --out y.npy")
    assert out.dtype == ml_dtypes.bfloat16
    assert (
        out.tobytes()
        == np.load("y.npy").tobytes()
        == matmul_through_the_c_api("910B3", **tensors, out_dtype="bfloat16")
    )
    assert np.array_equal(out, per_token(**tensors, scales_first=m == 33))


def test_the_defaults_are_those_of_torch_npu():
    tensors = layer() | {"x2_scale": np.float32([2**-10])}
    out = cubesim.npu_quant_matmul(*tensors.values(), offset=np.float32([3]))
    assert out.dtype == np.int8
    assert np.array_equal(out, np.clip(np.rint(sums_of(**tensors) / 1024) + 3, -128, 127))
    words = cubesim.npu_trans_quant_param(tensors["x2_scale"], np.float32([3]))
    assert (words.dtype, words.tolist()) == (np.int64, [0x40603A800000])
    with pytest.warns(cubesim.CubesimWarning, match="ignores x2Offset"):
        assert np.array_equal(
            cubesim.npu_quant_matmul(tensors["x1"], tensors["x2"], words, offset=np.float32([9])), out
        )


def test_strides_carry_transpositions():
    tensors = layer()
    x1, x2, scale = tensors.values()
    checkpoint = x2.T.copy()
    for left, right in [
        (np.asfortranarray(x1), checkpoint.T),
        (np.repeat(x1, 2, 1)[:, ::2], cubesim.npu_format_cast(checkpoint, 29).T),
    ]:
        assert np.array_equal(
            cubesim.npu_quant_matmul(left, right, scale, output_dtype="fp16", soc="310P3"), by_scale_word(**tensors)
        )


def test_torch_tensors_come_back_as_torch_tensors():
    tensors = layer() | {"x1_scale": np.linspace(1, 2, 13, dtype=np.float32)}
    x1, x2, scale, tokens = (torch.from_numpy(each) for each in tensors.values())
    out = cubesim.npu_quant_matmul(
        x1, x2.t().contiguous().t(), scale.bfloat16(), pertoken_scale=tokens, output_dtype=torch.bfloat16
    )
    expected = per_token(**tensors | {"x2_scale": tensors["x2_scale"].astype(ml_dtypes.bfloat16)}, scales_first=True)
    assert out.dtype == torch.bfloat16
    assert np.array_equal(out.float().numpy(), expected.astype(np.float32))
    assert cubesim.npu_trans_quant_param(scale).dtype == torch.int64


def test_a_refusal_carries_its_status():
    x1, x2, scale = layer().values()
    with pytest.raises(cubesim.AclnnError, match="R18") as refused:
        cubesim.npu_quant_matmul(x1, cubesim.npu_format_cast(x2, 29), scale, soc="310P3")
    assert pickle.loads(pickle.dumps(refused.value)).status == 561103
    for call in (
        {"scale": scale.astype(np.float64)},
        {"scale": scale[:5]},
        {"scale": scale, "x2_dtype": "float16"},
    ):
        with pytest.raises(RuntimeError, match="161002"):
            cubesim.npu_quant_matmul(x1, x2, **call)
    with pytest.raises(cubesim.InputError, match="no option 'colour'"):
        cubesim.simulate(1, 64, 64, colour="red")


def test_a_missing_first_tensor_is_a_null_pointer():
    x = np.ones((2, 64), ml_dtypes.bfloat16)
    for call in (
        lambda: cubesim.npu_add_rms_norm_quant(None, x, x[0], x[0], x[0]),
        lambda: cubesim.ascend_dequant_swiglu_quant(None, quant_mode=1),
    ):
        with pytest.raises(cubesim.AclnnError, match="161001"):
            call()


def test_tune_takes_one_m_of_any_kind():
    for several in ([16, 32], np.array([16, 32]), torch.tensor([16, 32])):
        with pytest.raises(cubesim.InputError, match="tune_range"):
            cubesim.tune(several, 64, 64, effort=0.01)
    assert cubesim.tune(np.array(1), 32, 32, effort=0.01).best


def test_studies_return_what_the_command_prints():
    options = {"per_token": True, "out_dtype": ml_dtypes.bfloat16, "x2_batch": (2, 3), "soc": "910b2"}
    line = "--m 16 --k 512 --n 512 --per-token --out-dtype bfloat16 --x2-batch 2,3 --soc 910b2"
    run = cubesim.simulate(16, 512, 512, **options, trace="t.json")
    assert run.document == answer(f"run {line}")
    assert Path("t.json").exists()
    assert run.tiling.kernel == cubesim.tiling(16, 512, 512, **options).kernel
    tuned = cubesim.tune(16, 512, 512, **options, effort=0.05)
    assert tuned.vendor.duration_us == run.duration_us
    assert cubesim.simulate(16, 512, 512, **options, tile=tuned.best.tile).duration_us == tuned.best.duration_us
    assert cubesim.simulate(16, 512, 512, tile={"base_n": 32}).tiling["base_n"] == 32


def test_verify_is_false_for_a_mismatch():
    tensors = layer() | {"bias": np.full(64, 999, np.int32)}
    assert cubesim.verify(**tensors, expected=by_scale_word(**tensors))
    found = cubesim.verify(**tensors, expected=by_scale_word(**tensors | {"bias": 0}))
    assert (bool(found), found.cause) == (False, "bias_dropped")


def test_verify_passes_what_the_operator_gives_for_any_kind_of_weight():
    x1, x2, scale = layer(256, 7168, 1536).values()
    tokens = np.linspace(0.5, 2, 256, dtype=np.float32)
    weights = [x2, cubesim.npu_format_cast(x2, 29), cubesim.npu_format_cast(x2.T.copy(), 29).T]
    outs = [cubesim.npu_quant_matmul(x1, each, scale, pertoken_scale=tokens, output_dtype="bf16") for each in weights]
    assert not np.array_equal(outs[0], outs[1])
    for weight, out in [*zip(weights, outs, strict=True), (x2, outs[1])]:
        assert cubesim.verify(x1, weight, scale, out, x1_scale=tokens)
    assert not cubesim.verify(x1, weights[1], scale, outs[0], x1_scale=tokens)


def test_the_keywords_are_the_options_of_the_command():
    keywords = set(inspect.signature(cubesim.simulate).parameters) - {"options"}
    usage = command("run --help").stdout
    assert {"per_token", "soc", "trace_window"} <= keywords
    assert all(f"--{name.replace('_', '-')} " in usage for name in keywords)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("work", ["time", "values"])
def test_a_signal_stops_long_work_and_the_next_call_is_right(work, threads):
    """Either call would take minutes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    before = cubesim.simulate(16, 256, 256).duration_us
    x1, x2 = np.zeros((65535, 8192), np.int8), np.zeros((8192, 65535), np.int8)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        if work == "time":
            cubesim.simulate(200_000, 60_000, 60_000, per_token=True)
        else:
            cubesim.npu_quant_matmul(x1, x2, np.ones(1, np.float32), threads=threads)
    assert cubesim.simulate(16, 256, 256).duration_us == before


@pytest.mark.slow
def test_a_sweep_gives_the_same_rows_on_any_executor():
    axes = {"m": range(16, 65, 16), "k": [256, 1], "n": "64:256:x2"}
    alone = cubesim.sweep(**axes)
    assert [row.error is None for row in alone.rows] == [True] * 12 + [False] * 12
    with ThreadPoolExecutor(3) as threads:
        assert cubesim.sweep(**axes, executor=threads).document == alone.document
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        assert cubesim.sweep(**axes, executor=cluster.get_executor()).document == alone.document
    assert cubesim.sweep([{"k": 64, "n": 64, "layer": "q"}], m=[1, 2]).to_csv().count(",q,") == 2


def test_other_threads_run_during_a_simulation():
    simulating = threading.Thread(target=cubesim.simulate, args=(16384, 8192, 16384))
    turns = 0
    simulating.start()
    while simulating.is_alive():
        simulating.join(0.001)
        turns += 1
    assert turns > 20
