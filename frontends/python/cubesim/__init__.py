"""A simulator of Huawei Ascend's int8 quantized matmul: its bits, its time and its tiling."""

from cubesim import design, torch_npu
from cubesim._core import version as __version__
from cubesim.deployments import Audit, ModelTimes, audit, model
from cubesim.dumps import DumpVerification, verify_dump
from cubesim.errors import AclnnError, CubesimWarning, InputError, NotModelledError
from cubesim.experts import (
    ascend_grouped_matmul_swiglu_quant_v2,
    ascend_grouped_matmul_swiglu_quant_weight_nz,
    ascend_grouped_matmul_swiglu_quant_weight_nz_tensor_list,
    npu_grouped_matmul_swiglu_quant,
)
from cubesim.int4 import npu_convert_weight_to_int4pack
from cubesim.models import load_model
from cubesim.norms import ascend_dequant_swiglu_quant, npu_add_rms_norm_quant, npu_dequant_swiglu_quant
from cubesim.operators import (
    get_npu_format,
    npu_dynamic_quant,
    npu_format_cast,
    npu_grouped_matmul,
    npu_quant_matmul,
    npu_quantize,
    npu_trans_quant_param,
)
from cubesim.results import (
    Candidate,
    Padding,
    Remedy,
    Simulation,
    SourcePoint,
    SourceTuning,
    Sweep,
    SweepRow,
    Tiling,
    Tuning,
    TuningRange,
    Verification,
)
from cubesim.source_tuning import tune_source
from cubesim.studies import simulate, sweep, tiling, tune, tune_range
from cubesim.tensors import NzWeight
from cubesim.verification import verify

__all__ = [
    "AclnnError",
    "Audit",
    "Candidate",
    "CubesimWarning",
    "DumpVerification",
    "InputError",
    "ModelTimes",
    "NotModelledError",
    "NzWeight",
    "Padding",
    "Remedy",
    "Simulation",
    "SourcePoint",
    "SourceTuning",
    "Sweep",
    "SweepRow",
    "Tiling",
    "Tuning",
    "TuningRange",
    "Verification",
    "__version__",
    "ascend_dequant_swiglu_quant",
    "ascend_grouped_matmul_swiglu_quant_v2",
    "ascend_grouped_matmul_swiglu_quant_weight_nz",
    "ascend_grouped_matmul_swiglu_quant_weight_nz_tensor_list",
    "audit",
    "design",
    "get_npu_format",
    "load_model",
    "model",
    "npu_add_rms_norm_quant",
    "npu_convert_weight_to_int4pack",
    "npu_dequant_swiglu_quant",
    "npu_dynamic_quant",
    "npu_format_cast",
    "npu_grouped_matmul",
    "npu_grouped_matmul_swiglu_quant",
    "npu_quant_matmul",
    "npu_quantize",
    "npu_trans_quant_param",
    "simulate",
    "sweep",
    "tiling",
    "torch_npu",
    "tune",
    "tune_range",
    "tune_source",
    "verify",
    "verify_dump",
]
