"""vllm-ascend's and sglang's own W8A8 layers, from their wheels.

The rest of each framework takes many seconds to import, and is mocked. tests/engine runs the whole of vLLM.
"""

import importlib.machinery
import importlib.util
import sys
from unittest.mock import MagicMock

import pytest
import torch
from product import BUILD
from quantize import dynamic_tensors, static_tensors

import cubesim
import cubesim.torch_npu

WHEELS = BUILD / "frameworks"
pytestmark = pytest.mark.skipif(not WHEELS.exists(), reason="no wheels of the frameworks: scripts/setup python")

FRAMEWORKS = ("vllm", "vllm_ascend", "sglang")
REAL = (
    "vllm_ascend._build_info",
    "vllm_ascend.utils",
    "vllm_ascend.ops.register_custom_ops",
    "vllm_ascend.quantization.methods.",
    "vllm_ascend._310p.quantization.methods.",
    "sglang.srt.environ",
    "sglang.srt.hardware_backend.npu.utils",
    "sglang.srt.hardware_backend.npu.quantization.linear_method_npu",
)
K, N = 128, 64


class PartlyMocked:
    """Finds the modules in REAL in the wheels, and makes up the frameworks' others."""

    def __init__(self, library):
        def register(op_name, op_func, mutates_args, dispatch_key, **_):
            if op_name == "quantize":
                library.define(op_name + torch.library.infer_schema(op_func, mutates_args=mutates_args))
                library.impl(op_name, op_func, dispatch_key)

        classes = ("LinearMethodBase", "RowParallelLinear", "AscendRowParallelLinear")
        self.names = {name: type(name, (), {}) for name in classes} | {"direct_register_custom_op": register}

    def find_spec(self, name, path=None, target=None):
        if name.startswith(REAL):
            return importlib.util.spec_from_file_location(name, WHEELS / f"{name.replace('.', '/')}.py")
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.split(".")[0] in FRAMEWORKS else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        def attribute(name):
            if name.startswith("__") or f"{module.__name__}.{name}" in REAL:
                raise AttributeError(name)
            return self.names.get(name, MagicMock())

        module.__getattr__ = attribute


@pytest.fixture(autouse=True)
def frameworks(torch_npu, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", True)
    with torch.library._scoped_library("vllm", "FRAGMENT") as library:
        monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, PartlyMocked(library)])
        yield
    for name in [name for name in sys.modules if name.split(".")[0] in FRAMEWORKS]:
        del sys.modules[name]


def float_layer(dtype):
    x, weight = torch.randn(16, K).to(dtype), (torch.randn(N, K) / K**0.5).to(dtype)
    checkpoint = static_tensors(weight, *x.float().aminmax()) | dynamic_tensors(weight)
    return x, checkpoint, x.float() @ weight.float().T


def layer_of(tensors, dtype):
    layer = torch.nn.Module()
    layer.params_dtype = dtype
    for name, tensor in tensors.items():
        layer.register_parameter(name, torch.nn.Parameter(tensor.npu(), requires_grad=False))
    return layer


def assert_runs_in_nz(method, layer, x, expected):
    method.process_weights_after_loading(layer)
    y = method.apply(layer, x.npu())
    assert sys.modules["torch_npu"].get_npu_format(layer.weight) == 29
    assert (y.dtype, y.device.type) == (x.dtype, "npu")
    assert (y.cpu() - expected).norm() < 0.03 * expected.norm()


def run_vllm_ascends_layer(soc, scheme, dtype):
    """The method declares its parameters, and they are loaded as vLLM loads them."""
    cubesim.torch_npu.install(soc)
    package = "vllm_ascend._310p.quantization.methods" if soc == "310P3" else "vllm_ascend.quantization.methods"
    importlib.import_module("vllm_ascend.ops.register_custom_ops")
    vars(sys.modules["vllm_ascend.utils"])["_WEIGHT_PREFETCH_METHOD"] = MagicMock()  # the model's runner would set it
    importlib.import_module(f"{package}.{'w8a8_static' if scheme == 'W8A8' else scheme.lower()}")
    method = importlib.import_module(f"{package}.registry").get_scheme_class(scheme, "linear")()
    x, checkpoint, expected = float_layer(dtype)
    declared = (
        method.get_weight(K, N, dtype) | method.get_pertensor_param(dtype) | method.get_perchannel_param(N, dtype)
    )
    for name in declared.keys() & checkpoint.keys():
        declared[name].copy_(checkpoint[name].view_as(declared[name]))
    assert_runs_in_nz(method, layer_of(declared, dtype), x, expected)


@pytest.mark.parametrize(
    ("soc", "scheme", "dtype"),
    [
        ("910B3", "W8A8", torch.bfloat16),
        ("910B3", "W8A8", torch.float16),
        ("910B3", "W8A8_DYNAMIC", torch.bfloat16),
        ("310P3", "W8A8", torch.float16),
        ("310P3", "W8A8S", torch.float16),
    ],
)
def test_vllm_ascends_layer_runs(soc, scheme, dtype):
    run_vllm_ascends_layer(soc, scheme, dtype)


@pytest.mark.parametrize(
    ("soc", "scheme", "error", "reason"),
    [
        ("910B3", "W8A8_DYNAMIC", cubesim.AclnnError, "float16"),
        ("310P3", "W8A8_DYNAMIC", cubesim.AclnnError, "CANN 9"),
        ("310P3", "W8A8SC", AttributeError, "npu_matmul_compress_dequant"),
    ],
)
def test_vllm_ascends_layer_is_refused(soc, scheme, error, reason):
    with pytest.raises(error, match=reason):
        run_vllm_ascends_layer(soc, scheme, torch.float16)


@pytest.mark.parametrize("method", ["NPUW8A8Int8LinearMethod", "NPUW8A8Int8DynamicLinearMethod"])
def test_sglangs_layer_reaches_nz(method):
    x, checkpoint, expected = float_layer(torch.bfloat16)
    checkpoint |= {name: checkpoint[name].bfloat16() for name in ("input_scale", "input_offset", "weight_scale")}
    methods = importlib.import_module("sglang.srt.hardware_backend.npu.quantization.linear_method_npu")
    assert_runs_in_nz(getattr(methods, method)(), layer_of(checkpoint, x.dtype), x, expected)
