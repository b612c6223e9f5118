"""cubesim's stand-in for torch_npu."""

import enum
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from cubesim import _core, operators, tensors
from cubesim.dtypes import NPU_TYPES
from cubesim.errors import not_modelled
from cubesim.torch_npu import library, stand_in

from . import _C, multiprocessing, npu, profiler

__version__ = f"{torch.__version__.partition('+')[0]}+cubesim{_core.version}"

stand_in.take_over(npu)
multiprocessing.reductions._add_reductions_methods()

globals().update(NPU_TYPES)
for _space, _, _name in (defined.partition(".")[0].partition("::") for defined in library.DEFINED):
    if _space in ("npu", "atb"):
        globals()[_name] = getattr(getattr(torch.ops, _space), _name)


class Format(enum.IntEnum):
    NCHW = tensors.FORMAT_NCHW
    ND = tensors.FORMAT_ND
    FRACTAL_NZ = tensors.FORMAT_FRACTAL_NZ


def get_npu_format(tensor: torch.Tensor) -> Format:
    if tensor.is_cpu:
        raise RuntimeError("get_npu_format takes a tensor on the npu, but this one is on the cpu")
    return Format(operators.get_npu_format(tensor))


def npu_format_cast(self: torch.Tensor, acl_format: Any, customize_dtype: Any = None, input_dtype: Any = None) -> Any:
    """`acl_format` may also be a tensor whose format is wanted."""
    wanted = get_npu_format(acl_format) if isinstance(acl_format, torch.Tensor) else acl_format
    return torch.ops.npu.npu_format_cast(self, int(wanted), customize_dtype, input_dtype)


def npu_format_cast_(self: torch.Tensor, acl_format: Any, customize_dtype: Any = None) -> torch.Tensor:
    self.data = npu_format_cast(self.data, acl_format, customize_dtype)
    return self


def empty_with_format(
    size: Sequence[int], *, device: Any = None, acl_format: int = Format.ND, **keywords: Any
) -> torch.Tensor:
    tensor = torch.empty(tuple(size), device=npu.devices.device_of(device), **keywords)
    if tensor.ndim >= 2:
        tensors.place(tensor, tensors.Placement(Format(acl_format), tuple(size)[-2:]))
    return tensor


def npu_fusion_attention(*arguments: object, **keywords: object) -> NoReturn:
    """Transformers imports it wherever there is an npu, but calls it only for flash attention."""
    raise not_modelled("npu_fusion_attention: use scaled_dot_product_attention")


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"cubesim's stand-in for torch_npu has no {name}; docs/reference/pytorch.md lists what it has")
