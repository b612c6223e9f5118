"""What `import torch_npu` gives once the stand-in is installed."""

import enum
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from cubesim import _core, operators
from cubesim.dtypes import NPU_TYPES
from cubesim.errors import NotModelledError
from cubesim.tensors import FORMAT_FRACTAL_NZ, FORMAT_NCHW, FORMAT_ND
from cubesim.torch_npu import device as npu
from cubesim.torch_npu import library, norms, placement  # noqa: F401 (each family registers its operators)

__version__ = f"{torch.__version__.partition('+')[0]}+cubesim{_core.version}"


class Format(enum.IntEnum):
    NCHW = FORMAT_NCHW
    ND = FORMAT_ND
    FRACTAL_NZ = FORMAT_FRACTAL_NZ


class MissingOperatorError(NotModelledError, NotImplementedError):
    """Frameworks catch the latter to fall back on another operator."""


globals().update(NPU_TYPES)
globals().update({name: getattr(torch.ops.npu, name) for name in library.REGISTRATIONS if name != "npu_format_cast"})


def get_npu_format(tensor: torch.Tensor) -> Format:
    return Format(operators.get_npu_format(tensor))


def npu_format_cast(input: torch.Tensor, acl_format: Any, customize_dtype: Any = None, input_dtype: Any = None) -> Any:
    """`acl_format` may also be a tensor whose format is wanted."""
    wanted = get_npu_format(acl_format) if isinstance(acl_format, torch.Tensor) else acl_format
    return torch.ops.npu.npu_format_cast(input, int(wanted), customize_dtype, input_dtype)


def npu_format_cast_(input: torch.Tensor, acl_format: Any, customize_dtype: Any = None) -> torch.Tensor:
    input.data = npu_format_cast(input.data, acl_format, customize_dtype)
    return input


def __getattr__(name: str) -> Callable[..., NoReturn]:
    """Frameworks import many operators that a given model never calls, so only a call of one is an error."""
    if not name.lstrip("_").startswith("npu_"):
        raise AttributeError(f"cubesim's stand-in for torch_npu has no {name}")

    def not_modelled(*arguments: object, **keywords: object) -> NoReturn:
        modelled = ", ".join(library.REGISTRATIONS)
        raise MissingOperatorError(f"cubesim does not model torch_npu.{name}; it models {modelled}")

    return not_modelled


def take_over() -> None:
    if "torch_npu" in sys.modules:
        return
    vars(torch)["npu"] = npu
    sys.modules.update({"torch_npu": sys.modules[__name__], "torch_npu.npu": npu, "torch.npu": npu})
    placement.enable()
