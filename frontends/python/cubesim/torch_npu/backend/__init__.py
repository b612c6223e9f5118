"""The C++ half of the device "npu": its allocator, streams and kernels, as torch's PrivateUse1 backend."""

from collections.abc import Sequence

import torch

from cubesim import _core
from cubesim.torch_npu.backend import build

OPS = torch.ops.cubesim


def attach() -> None:
    taken = torch._C._get_privateuse1_backend_name()
    if taken != "privateuseone":
        raise ImportError(
            f"torch has room for one device of another maker, and {taken} has taken it. If that is the real torch_npu, "
            "set TORCH_DEVICE_BACKEND_AUTOLOAD=0, and do not import it"
        )
    build.load()
    torch.utils.rename_privateuse1_backend("npu")
    OPS.attach(_core.attach_npu())


def run_on_host(operator: str, on_host: Sequence[str]) -> None:
    name, _, overload = operator.partition(".")
    OPS.run_on_host(name, overload, list(on_host))


def host_view(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory as a CPU tensor. Nothing is waited for, and no race is seen."""
    with torch._C._DisableTorchDispatch():
        view: torch.Tensor = OPS.host_view.default(tensor)
    return view


def on_device(host: torch.Tensor, index: int = -1) -> torch.Tensor:
    """The same memory as a tensor of a device, by default the current one."""
    with torch._C._DisableTorchDispatch():
        tensor: torch.Tensor = OPS.on_device.default(host, index)
    return tensor
