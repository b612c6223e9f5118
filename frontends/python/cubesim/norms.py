"""The fused vector operators that end in a quantizer: DequantSwigluQuant and AddRmsNormQuant."""

import math

import numpy as np

from cubesim._core import DeviceOptions
from cubesim.errors import not_modelled, refusal
from cubesim.keywords import Unpack
from cubesim.operators import Code, Tensor, launch, require_int8
from cubesim.tensors import is_torch

QUANT_MODES = {0: "static", 1: "dynamic"}


def ascend_dequant_swiglu_quant(
    x: Tensor,
    *,
    weight_scale: Tensor | None = None,
    activation_scale: Tensor | None = None,
    bias: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    group_index: Tensor | None = None,
    activate_left: bool = True,
    quant_mode: int = 0,
    swiglu_mode: int = 0,
    clamp_limit: float = 0.0,
    glu_alpha: float = 1.0,
    glu_bias: float = 0.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor]:
    """vllm-ascend's `torch.ops._C_ascend.npu_dequant_swiglu_quant`. Returns int8 values, and the scale of each row.

    A row of x holds the gate in its first half and up in the second. `group_index` holds row counts, and the rows past
    their sum are not written. Pass `quant_mode=1`, as frameworks do.
    """
    if quant_mode not in QUANT_MODES:
        raise refusal(f"quant_mode is {quant_mode}, but must be 0 for static or 1 for dynamic")
    if not all(map(math.isfinite, (clamp_limit, glu_alpha, glu_bias))) or clamp_limit < 0:
        raise refusal("clamp_limit, glu_alpha and glu_bias must be finite, and clamp_limit not negative")
    tensors = {
        "x": x,
        "weight_scale": weight_scale,
        "x_scale": activation_scale,
        "bias": bias,
        "smooth": quant_scale,
        "offset": quant_offset,
        "group_list": group_index,
    }
    arguments: dict[str, object] = {
        "activate_left": bool(activate_left),
        "quant_mode": QUANT_MODES[quant_mode],
        "swiglu_mode": int(swiglu_mode),
        "swiglu_limit": float(clamp_limit),
        "glu_alpha": float(glu_alpha),
        "glu_bias": float(glu_bias),
    }
    values, scale = launch("dequant_swiglu", tensors, arguments, options)
    return values, scale


def npu_dequant_swiglu_quant(
    x: Tensor,
    *,
    weight_scale: Tensor | None = None,
    activation_scale: Tensor | None = None,
    bias: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    group_index: Tensor | None = None,
    activate_left: bool = False,
    quant_mode: int = 0,
    dst_type: Code | None = None,
    round_mode: int | None = None,
    activate_dim: int | None = None,
    swiglu_mode: int = 0,
    clamp_limit: float = 7.0,
    glu_alpha: float = 1.702,
    glu_bias: float = 1.0,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor]:
    """torch_npu's operator, which runs CANN's build. In mode 0 it is `ascend_dequant_swiglu_quant`.

    Pass `activate_left=True` and `quant_mode=1`, as frameworks do.
    """
    if clamp_limit <= 0:
        raise refusal(f"clamp_limit is {clamp_limit}, but must be positive")
    require_int8(dst_type)
    if round_mode:
        raise refusal(f"round_mode is {round_mode}, but int8 takes only 0, which is rint")
    if activate_dim not in (None, -1, len(x.shape) - 1):
        raise not_modelled("an activate_dim other than the last")
    if swiglu_mode == 1:
        raise not_modelled("CANN's swiglu_mode 1, which takes gate and up from alternate columns")
    return ascend_dequant_swiglu_quant(
        x,
        weight_scale=weight_scale,
        activation_scale=activation_scale,
        bias=bias,
        quant_scale=quant_scale,
        quant_offset=quant_offset,
        group_index=group_index,
        activate_left=activate_left,
        quant_mode=quant_mode,
        swiglu_mode=swiglu_mode,
        clamp_limit=clamp_limit,
        glu_alpha=glu_alpha,
        glu_bias=glu_bias,
        **options,
    )


def npu_add_rms_norm_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    scales1: Tensor,
    zero_points1: Tensor | None,
    beta: Tensor | None = None,
    scales2: Tensor | None = None,
    zero_points2: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-06,
    div_mode: bool = True,
    dst_type: Code | None = None,
    **options: Unpack[DeviceOptions],
) -> tuple[Tensor, Tensor, Tensor]:
    """Rounds `rms_norm(x1 + x2) / scales1 + zero_points1` to int8, in bfloat16 throughout.

    Returns those values, a second output that a device does not write, and x1 + x2. The bits depend on whether there
    are more rows than vector cores.
    """
    require_int8(dst_type)
    tensors = {
        "x": x1,
        "residual": x2,
        "gamma": gamma,
        "scale": scales1,
        "offset": zero_points1,
        "beta": beta,
        "second_scale": scales2,
        "second_offset": zero_points2,
    }
    arguments: dict[str, object] = {"axis": int(axis), "epsilon": float(epsilon), "div_mode": bool(div_mode)}
    values, total = launch("add_rms_norm_quant", tensors, arguments, options)
    return values, values.new_zeros(values.shape) if is_torch(values) else np.zeros_like(values), total
