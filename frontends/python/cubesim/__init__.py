"""A simulator of Huawei Ascend's int8 quantized matmul: its bits, its time and its tiling."""

from cubesim._core import version as __version__
from cubesim.errors import AclnnError, CubesimWarning, InputError
from cubesim.operators import npu_format_cast, npu_quant_matmul, npu_trans_quant_param
from cubesim.results import Candidate, Padding, Simulation, Sweep, SweepRow, Tiling, Tuning, Verification
from cubesim.studies import simulate, sweep, tiling, tune, verify
from cubesim.tensors import NzWeight

__all__ = [
    "AclnnError",
    "Candidate",
    "CubesimWarning",
    "InputError",
    "NzWeight",
    "Padding",
    "Simulation",
    "Sweep",
    "SweepRow",
    "Tiling",
    "Tuning",
    "Verification",
    "__version__",
    "npu_format_cast",
    "npu_quant_matmul",
    "npu_trans_quant_param",
    "simulate",
    "sweep",
    "tiling",
    "tune",
    "verify",
]
