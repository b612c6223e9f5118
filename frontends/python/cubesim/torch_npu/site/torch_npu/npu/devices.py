"""Which devices there are, and which is the thread's current one."""

import contextlib
import uuid
from types import SimpleNamespace
from typing import Any

import torch

from cubesim import _core
from cubesim.torch_npu import chip

# torch_npu's enumeration, by the first number of each family. A chip that it lacks counts as its family's last.
SOC_VERSIONS = {
    200: ["310P1", "310P2", "310P3", "310P4", "310P5", "310P7"],
    220: ["910B1", "910B2", "910B3", "910B4", "910B2C", "910B4-1"],
    250: ["910_9391", "910_9392", "910_9381", "910_9382", "910_9372", "910_9362"],
}


def device_count() -> int:
    return _core.npu_count()


def is_available() -> bool:
    return device_count() > 0


def current_device() -> int:
    return torch.accelerator.current_device_index()


def index_of(device: Any) -> int:
    """Of a number, a name or a torch.device. None and a bare "npu" are the current device."""
    if isinstance(device, str | torch.device):
        if torch.device(device).type != "npu":
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = torch.device(device).index
    index = current_device() if device is None else int(device)
    if not 0 <= index < device_count():
        raise RuntimeError(f"there is no device npu:{index}: there are {device_count()}, numbered from 0")
    return index


def device_of(device: Any) -> torch.device:
    return torch.device("npu", index_of(device))


def set_device(device: Any) -> None:
    if not (isinstance(device, int) and device < 0):
        torch.accelerator.set_device_index(index_of(device))


class device(contextlib.ContextDecorator):  # noqa: N801
    """Makes a device the current one for a while. A negative number changes nothing."""

    def __init__(self, device: Any) -> None:
        self.idx = device if isinstance(device, int) and device < 0 else index_of(device)
        self.before: list[int] = []

    def __enter__(self) -> None:
        self.before.append(current_device())
        set_device(self.idx)

    def __exit__(self, *error: object) -> None:
        set_device(self.before.pop())


def synchronize(device: Any = None) -> None:
    torch.accelerator.synchronize(index_of(device))


def get_device_properties(device: Any = None) -> SimpleNamespace:
    properties = chip.properties()
    properties.uuid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"cubesim npu:{index_of(device)}"))
    return properties


def get_device_name(device: Any = None) -> str:
    return str(get_device_properties(device).name)


def get_soc_version() -> int:
    name = chip.properties().base.removeprefix("Ascend")
    first, names = next(each for each in SOC_VERSIONS.items() if each[1][0][:4] == name[:4])
    return first + (names.index(name) if name in names else len(names) - 1)


def is_bf16_supported() -> bool:
    return bool(chip.properties().has_bfloat16)
