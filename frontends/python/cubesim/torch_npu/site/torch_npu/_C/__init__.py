"""The few names of torch_npu's extension module that frameworks use."""

import torch

from cubesim.torch_npu.graphs import TaskGroup as _NPUTaskGroupHandle

from ..npu.devices import current_device as _npu_getDevice  # noqa: N812
from ..npu.devices import device_count as _npu_getDeviceCount  # noqa: N812
from . import _distributed_c10d

__all__ = ["_NPUTaskGroupHandle", "_distributed_c10d", "_npu_getDevice", "_npu_getDeviceCount"]


def _weak_ref_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """A strong one serves, since what a graph keeps is not counted against the chip."""
    return tensor
