"""Inputs for operator tests, and a decorator that skips those of other chips."""

import functools
import os
import unittest
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from .. import npu_format_cast
from ..npu.devices import get_device_name


def get_npu_device() -> str:
    return f"npu:{os.environ.get('SET_NPU_DEVICE', 0)}"


def create_common_tensor(
    item: Sequence[Any], low: float, high: float, device: Any = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The same random values on the host and on the device. `item` is a NumPy type, a format or -1, and a shape."""
    dtype, acl_format, shape = item
    host = torch.from_numpy(np.random.uniform(low, high, shape).astype(dtype))
    copy = host.to(device or get_npu_device())
    return host, copy if acl_format == -1 else npu_format_cast(copy, acl_format)


def SupportedDevices(supported_devices: Sequence[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:  # noqa: N802
    """A chip is named by the start of its name, such as Ascend910B."""

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def run(*arguments: object, **keywords: object) -> Any:
            if not get_device_name().startswith(tuple(supported_devices)):
                raise unittest.SkipTest(f"only for {', '.join(supported_devices)}")
            return test(*arguments, **keywords)

        return run

    return decorate
