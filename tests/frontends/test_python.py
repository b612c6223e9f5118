"""The Python package."""

import ctypes
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from distributed import Client
from product import BUILD, answer, blocked, by_scale_word, layer, per_token, saved, sums_of

import cubesim


def through_the_c_api(x1, x2, x2_scale, x1_scale):
    acl = ctypes.CDLL(BUILD / "lib64/libopapi.so")
    acl.aclCreateTensor.restype = pointer = ctypes.c_void_p

    def upload(array, view, dtype, layout=2):
        memory, size = pointer(), ctypes.c_size_t(array.nbytes)
        assert (
            acl.aclrtMalloc(ctypes.byref(memory), size, 0)
            == acl.aclrtMemcpy(memory, size, pointer(array.ctypes.data), size, 1)
            == 0
        )
        dims = [((ctypes.c_int64 * len(shape))(*shape), ctypes.c_uint64(len(shape))) for shape in (view, array.shape)]
        return pointer(acl.aclCreateTensor(*dims[0], dtype, None, ctypes.c_int64(0), layout, *dims[1], memory)), memory

    out = np.zeros((len(x1), len(x2_scale)), np.uint16)
    inputs = [
        upload(x1, x1.shape, 2),
        upload(blocked(x2), x2.shape, 2, 29),
        upload(x1_scale, x1_scale.shape, 0),
        upload(x2_scale, x2_scale.shape, 0),
    ]
    result, memory = upload(out, out.shape, 27)
    size, executor = ctypes.c_uint64(), pointer()
    arguments = [
        *(tensor for tensor, _ in inputs),
        *[None] * 5,
        False,
        False,
        ctypes.c_int64(0),
        result,
        ctypes.byref(size),
        ctypes.byref(executor),
    ]
    assert acl.aclnnQuantMatmulWeightNzGetWorkspaceSize(*arguments) == 0
    assert (
        acl.aclnnQuantMatmulWeightNz(upload(np.zeros(size.value, np.int8), [size.value], 2)[1], size, executor, None)
        == 0
    )
    assert (
        acl.aclrtMemcpy(pointer(out.ctypes.data), ctypes.c_size_t(out.nbytes), memory, ctypes.c_size_t(out.nbytes), 2)
        == 0
    )
    return out


@pytest.mark.parametrize("m", [33, 700])
def test_python_the_command_and_the_c_api_give_the_same_bits(m):
    tensors = layer(m, 200, 1500) | {"x1_scale": np.linspace(0.5, 2, m, dtype=np.float32)}
    x1, x2, scale, tokens = tensors.values()
    out = cubesim.npu_quant_matmul(
        x1, cubesim.npu_format_cast(x2, 29), scale, pertoken_scale=tokens, output_dtype=ml_dtypes.bfloat16
    )
    answer(f"run {saved(**tensors)} --out-dtype bfloat16 --out y.npy")
    assert out.dtype == ml_dtypes.bfloat16
    assert out.tobytes() == np.load("y.npy").tobytes() == through_the_c_api(**tensors).tobytes()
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
    torch = pytest.importorskip("torch")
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
        {"scale": scale, "group_sizes": [0, 0, 32]},
        {"scale": scale, "x2_dtype": "int4"},
    ):
        with pytest.raises(RuntimeError, match="161002"):
            cubesim.npu_quant_matmul(x1, x2, **call)
    with pytest.raises(cubesim.InputError, match="no option 'colour'"):
        cubesim.simulate(1, 64, 64, colour="red")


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
