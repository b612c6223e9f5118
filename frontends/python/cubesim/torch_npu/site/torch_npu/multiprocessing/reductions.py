"""A device tensor that is sent to another process shares its memory with it, as on a device."""

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
import torch.multiprocessing.reductions

from cubesim.tensors import Placement, place, placement_of
from cubesim.torch_npu import backend

reduce_other_tensor = torch.multiprocessing.reductions.reduce_tensor


def rebuild_npu_tensor(
    kind: type,
    size: torch.Size,
    stride: tuple[int, ...],
    offset: int,
    shared: torch.Tensor,
    placement: Placement | None,
    index: int,  # the seventh, as with CUDA: frameworks replace it
    requires_grad: bool,
) -> torch.Tensor:
    tensor = backend.on_device(shared, index).as_strided(size, stride, offset)
    if placement is not None:
        place(tensor, placement)
    if kind is torch.nn.Parameter:
        return torch.nn.Parameter(tensor.detach(), requires_grad)
    return tensor.detach().requires_grad_(requires_grad)


def reduce_tensor(tensor: torch.Tensor) -> Any:
    if tensor.device.type != "npu" or (tensor.requires_grad and not tensor.is_leaf):  # torch refuses the latter
        return reduce_other_tensor(tensor)  # type: ignore[no-untyped-call]
    torch.accelerator.current_stream(tensor.device).synchronize()
    placement = placement_of(tensor)
    shared = backend.host_view(tensor).share_memory_()
    backend.OPS.follow_view(tensor.detach(), shared)
    if placement is not None:
        place(tensor, placement)
    view = tensor.shape, tensor.stride(), tensor.storage_offset()
    return rebuild_npu_tensor, (type(tensor), *view, shared, placement, tensor.get_device(), tensor.requires_grad)


def _add_reductions_methods() -> None:
    torch.multiprocessing.reductions.reduce_tensor = reduce_tensor
    for kind in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(kind, reduce_tensor)
