"""The device "npu", for tensors that stay in host memory.

torch is never told of a new kind of device. Wherever a program names "npu", it gets the CPU, and the storage remembers
that it is "on the device", and in which format.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from cubesim.tensors import FORMAT_ND, Placement, place, placement_of
from cubesim.torch_npu import device

# What torch.device("npu") gives. It equals any other CPU device, and is told from them by identity.
NPU = torch.device("cpu")

PLAIN = Placement(FORMAT_ND, ())
KEEP_THE_FORMAT = (torch.Tensor.clone, torch.clone, torch.Tensor.__deepcopy__)


def names_npu(argument: object) -> bool:
    """A bare index, such as that of `torch.npu.current_device()`, names the machine's accelerator."""
    if isinstance(argument, str):
        return argument.partition(":")[0] == "npu"
    if type(argument) is int:
        return True
    return argument is NPU and not torch.compiler.is_compiling()


def has_plain_storage(tensor: torch.Tensor) -> bool:
    return not torch.compiler.is_compiling() and tensor.is_cpu and tensor.layout == torch.strided


def moved_to_npu(tensor: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    """`result` is what torch made of the move. A device copies a host tensor, so that the two share nothing."""
    if not has_plain_storage(result) or (result is tensor and placement_of(tensor) is not None):
        return result
    moved: torch.Tensor = place(result.clone() if result is tensor else result, PLAIN)
    return moved


def moved_to_host(tensor: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    is_on_npu = result is tensor and has_plain_storage(tensor) and placement_of(tensor) is not None
    return tensor.clone() if is_on_npu else result


def move(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> torch.Tensor:
    """Tensor.to"""
    tensor, *rest = arguments
    target = keywords.get("device", rest[0] if rest else None)
    if names_npu(target):
        others = {name: value for name, value in keywords.items() if name != "device"}
        return moved_to_npu(tensor, tensor.to("cpu", *(rest if "device" in keywords else rest[1:]), **others))
    result: torch.Tensor = tensor.to(*rest, **keywords)
    return moved_to_host(tensor, result) if isinstance(target, str) and target == "cpu" else result


class NpuIsTheCpu(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func is torch.Tensor.to:
            return move(args, kwargs)
        if func is torch.device and names_npu(args[0] if args else kwargs.get("type")):
            return NPU
        if func is torch._C._nn._parse_to and args and names_npu(args[0]):
            args = ("cpu", *args[1:])
        if names_npu(kwargs.get("device")):
            return func(*args, **{**kwargs, "device": "cpu"})

        result = func(*args, **kwargs)
        if func is torch.Tensor.cpu:
            return moved_to_host(args[0], result)
        if func in KEEP_THE_FORMAT and args and has_plain_storage(result) and result.stride() == args[0].stride():
            placement = placement_of(args[0])
            return result if placement is None else place(result, placement)
        return result


def tensor_npu(
    self: torch.Tensor, device_index: Any = None, non_blocking: bool = False, **keywords: Any
) -> torch.Tensor:
    if device_index is not None:
        device.index_of(device_index)
    return self.to("npu", memory_format=keywords.get("memory_format", torch.preserve_format))


def module_npu(self: torch.nn.Module, device: Any = None) -> torch.nn.Module:
    """Its tensors are where they will be computed with."""
    return self


def start_in_mode(start: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    """torch keeps its modes for each thread."""

    def start_thread(thread: threading.Thread) -> None:
        run = thread.run

        def run_in_mode() -> None:
            with NpuIsTheCpu():
                run()

        vars(thread)["run"] = run_in_mode
        start(thread)

    return start_thread


def enable() -> None:
    for owner, name, member in [
        (torch.Tensor, "npu", tensor_npu),
        (torch.Tensor, "is_npu", property(lambda tensor: tensor.is_cpu)),
        (torch.nn.Module, "npu", module_npu),
        (threading.Thread, "start", start_in_mode(threading.Thread.start)),
    ]:
        setattr(owner, name, member)
    NpuIsTheCpu().__enter__()  # type: ignore[no-untyped-call]
