"""RMSNorm in its several fusions, and SwiGLU."""

from typing import NoReturn

import torch
from torch import Tensor

from cubesim.errors import not_modelled
from cubesim.torch_npu.host_operators.definition import (
    host_operator,
    no_outputs,
    quantize_rows,
    require,
    require_one_float_type,
    require_one_of,
)


def normalize(x: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float) -> tuple[Tensor, Tensor]:
    """The result and the reciprocal of the root mean square, both in float32."""
    require_one_float_type(x=x)
    require_one_of("the number of gamma's dimensions", gamma.ndim, 1)
    require(gamma.shape == x.shape[-1:], "gamma must have an element for each column of x")
    wide = x.float()
    rstd = torch.rsqrt(wide.square().mean(-1, keepdim=True) + epsilon)
    y = wide * rstd * gamma
    return y if beta is None else y + beta, rstd


def residual_sum(x1: Tensor, x2: Tensor) -> Tensor:
    require_one_float_type(x1=x1, x2=x2)
    require(x1.shape == x2.shape, "x1 and x2 must have the same shape")
    return (x1 + x2).contiguous()


@host_operator("npu::npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)")
def rms_norm(self: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    y, rstd = normalize(self.contiguous(), gamma, None, epsilon)
    return y.to(self.dtype), rstd


@host_operator(
    "npu::npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor, Tensor)"
)
@host_operator(
    "_C_ascend::npu_add_rms_norm_bias(Tensor x1, Tensor x2, Tensor gamma, Tensor? beta=None, float epsilon=1e-06)"
    " -> (Tensor, Tensor, Tensor)"
)
def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float, beta: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    total = residual_sum(x1, x2)
    y, rstd = normalize(total, gamma, beta, epsilon)
    return y.to(x1.dtype), rstd, total


@host_operator(
    "npu::npu_add_rms_norm_dynamic_quant(Tensor x1, Tensor x2, Tensor gamma, *, Tensor? smooth_scale1=None,"
    " Tensor? smooth_scale2=None, Tensor? beta=None, float epsilon=1e-06, bool[] output_mask=[], int? y_dtype=None)"
    " -> (Tensor, Tensor, Tensor, Tensor, Tensor)"
)
def add_rms_norm_dynamic_quant(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float, output_mask: list[bool]
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The second values and scales belong to a second smoothing, and are empty."""
    require_one_of("output_mask", list(output_mask), [], [True, False])
    total = residual_sum(x1, x2)
    values, scale = quantize_rows(normalize(total, gamma, beta, epsilon)[0])
    return values, values.new_empty(0), total, scale, scale.new_empty(0)


@host_operator(
    "_C_ascend::matmul_allreduce_add_rmsnorm(Tensor x1, Tensor x2, Tensor residual, Tensor gamma, str groupTp,"
    " int tpRankSize, int tpRankId, float epsilon, bool isTransB, bool isGatherAddOut) -> (Tensor, Tensor)",
    fake=lambda residual, **_: (torch.empty_like(residual), torch.empty_like(residual)),
)
def matmul_allreduce_add_rms_norm(**_: object) -> NoReturn:
    """vllm-ascend traces it whenever it compiles a model, whether or not the model has a use for it."""
    raise not_modelled("matmul_allreduce_add_rmsnorm; set fuse_allreduce_rms to false in ascend_compilation_config")


@host_operator("npu::npu_swiglu(Tensor self, int dim=-1) -> Tensor")
def swiglu(self: Tensor, dim: int) -> Tensor:
    require_one_float_type(x=self)
    require(self.shape[dim] % 2 == 0, "SwiGLU needs an even size along dim")
    gate, up = self.float().tensor_split(2, dim)
    return (torch.nn.functional.silu(gate) * up).to(self.dtype).contiguous()


@host_operator("atb::_npu_matmul_add_fp32(Tensor x, Tensor weight, Tensor(a!) C) -> ()", fake=no_outputs)
def matmul_add(x: Tensor, weight: Tensor, C: Tensor) -> None:  # noqa: N803
    """vllm-ascend calls it once, to warm up the library."""
    require(C.dtype == torch.float32, "C must be float32")
    C.addmm_(x.float().T, weight.float())
