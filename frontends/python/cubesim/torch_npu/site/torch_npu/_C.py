"""The few names of torch_npu's extension module that frameworks use."""

from .npu import current_device as _npu_getDevice  # noqa: N812
from .npu import device_count as _npu_getDeviceCount  # noqa: N812

__all__ = ["_npu_getDevice", "_npu_getDeviceCount"]
