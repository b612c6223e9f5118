"""Whole layers under the stand-in, against the command line and the C API."""

import numpy as np
import pytest
import torch
from c_api import matmul_through_the_c_api
from layers import DynamicLayer, StaticLayer
from product import answer, saved

import cubesim
from cubesim.tensors import to_numpy

CASES = [
    ("910B3", DynamicLayer, torch.bfloat16),
    ("910B3", StaticLayer, torch.bfloat16),
    ("910B3", StaticLayer, torch.float16),
    ("310P3", DynamicLayer, torch.float16),
    ("310P3", StaticLayer, torch.float16),
]


def files_of(**tensors):
    return saved(**{name: to_numpy(tensor) for name, tensor in tensors.items()})


def by_the_command(soc, layer, x):
    """The layer's output, and the inputs of its matmul."""
    chip = f"--soc {soc} --allow-cann9"
    if isinstance(layer, DynamicLayer):
        answer(f"run {chip} --op dynamic_quant {files_of(x=x)} --out q.npy --out-scale tokens.npy")
        inputs = {"x2_scale": to_numpy(layer.weight_scale), "x1_scale": np.load("tokens.npy")}
    else:
        quantizer = files_of(x=x, scale=layer.reciprocal, offset=layer.offset)
        answer(f"run {chip} --op static_quant {quantizer} --out q.npy")
        inputs = {"x2_scale": to_numpy(layer.deq_scale), "bias": to_numpy(layer.quant_bias)}
    transposed = not layer.weight.is_contiguous()
    inputs |= {"x1": np.load("q.npy"), "x2": to_numpy(layer.weight.T if transposed else layer.weight)}
    dtype = str(layer.dtype).removeprefix("torch.")
    answer(f"run {chip} {saved(**inputs)} {'--transpose-x2' * transposed} --out-dtype {dtype} --out y.npy")
    return np.load("y.npy"), inputs | {"transpose_x2": transposed, "out_dtype": dtype}


@pytest.mark.parametrize(("soc", "kind", "dtype"), CASES)
def test_a_layer_gives_the_bits_of_the_command_and_the_c_api_eager_and_compiled(torch_npu, soc, kind, dtype):
    cubesim.torch_npu.install(soc, allow_cann9=True)
    layer = kind(256, 160, dtype).npu().process_weights_after_loading(soc == "310P3")
    x = torch.randn(37, 256, generator=layer.random).to(dtype).npu()
    y = layer(x)
    expected, matmul = by_the_command(soc, layer, x)
    assert y.dtype == dtype
    assert to_numpy(y).tobytes() == expected.tobytes() == matmul_through_the_c_api(soc, **matmul)

    weight = layer.weight.float() * layer.weight_scale.float()
    if kind is DynamicLayer:
        assert (y.float() - x.float() @ weight).abs().max() < 0.05 * y.abs().max()

    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager", dynamic=True)
    assert torch.equal(compiled(x), y)
    assert torch.equal(compiled(x[:5]), layer(x[:5]))


def test_the_default_compiler_keeps_the_weights_format(torch_npu, monkeypatch, capfd):
    monkeypatch.setenv("CUBESIM_LOG", "1")
    layer = DynamicLayer(64, 96, torch.bfloat16).npu().process_weights_after_loading(on_310p=False)
    x = torch.randn(8, 64, dtype=torch.bfloat16).npu()
    torch.compiler.reset()
    assert torch.equal(torch.compile(layer, fullgraph=True)(x), layer(x))
    matmuls = [line for line in capfd.readouterr().err.splitlines() if "QuantBatchMatmulV3" in line]
    assert len(matmuls) == 2
    assert all("ND weight" not in line for line in matmuls)


def test_a_dynamic_float16_layer_on_a2_is_refused_as_on_a_device(torch_npu):
    layer = DynamicLayer(64, 64, torch.float16).npu().process_weights_after_loading(on_310p=False)
    layer.weight_scale.data = layer.weight_scale.data.half()
    with pytest.raises(RuntimeError, match=r"161002.*cast it to float32"):
        layer(torch.ones(4, 64, dtype=torch.float16).npu())


def test_meta_tensors_give_shapes_and_types(torch_npu):
    for kind in (DynamicLayer, StaticLayer):
        layer = kind(64, 96, torch.bfloat16).to("meta").process_weights_after_loading(on_310p=True)
        y = layer(torch.empty(3, 64, dtype=torch.bfloat16, device="meta"))
        assert (y.shape, y.dtype, y.device.type) == ((3, 96), torch.bfloat16, "meta")
    assert torch_npu.npu_trans_quant_param(torch.empty(7, device="meta")).dtype == torch.int64
