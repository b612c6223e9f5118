"""Arrays from NumPy or torch, on their way to the simulator. This module never imports torch itself."""

import functools
import math
import sys
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cubesim import _core
from cubesim.errors import AclnnError, InputError, refusal

Array = NDArray[Any]

# A dense tensor as the core borrows it: its owner, its address unless the owner is a NumPy array, its shape and type.
Passed = tuple[Any, int | None, Sequence[int], str]

FORMAT_NCHW = 0
FORMAT_ND = 2
FORMAT_FRACTAL_NZ = 29


@dataclass(frozen=True)
class NzWeight:
    """A NumPy weight that the device holds as NZ. Transposing gives a view of the same blocks."""

    converted: Array
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.logical().shape

    @property
    def T(self) -> "NzWeight":  # noqa: N802
        return NzWeight(self.converted, not self.transposed)

    def t(self) -> "NzWeight":
        return self.T

    def transpose(self, one: int, other: int) -> "NzWeight":
        rank = self.converted.ndim
        if {one % rank, other % rank} != {rank - 2, rank - 1}:
            raise AclnnError("only the last two axes of an NZ weight can be swapped")
        return self.T

    def view(self, dtype: Any) -> "NzWeight":
        """The same blocks as another type, such as packed int4 as int32."""
        return NzWeight(self.converted.view(dtype), self.transposed)

    def logical(self) -> Array:
        return self.converted.swapaxes(-1, -2) if self.transposed else self.converted


class TensorList(list[Any]):
    """A tensor for each expert. The core takes them for their stack, and copies nothing."""


class Blocks(NamedTuple):
    """An NZ weight whose bytes lie as on the device, which a product reads fastest."""

    tensor: Any  # of int8: (..., strips, rows padded to 16, 32)
    shape: tuple[int, ...]  # of the matrices that were blocked
    transposed: bool  # the operator gets a transposed view of those
    is_int4: bool = False


class Placement(NamedTuple):
    """How the device holds a torch tensor's storage. Its bytes stay in plain rows, so torch can read and write them."""

    acl_format: int
    matrix: tuple[int, ...]  # the last two sizes, in the order in which they are stored


def placement_of(tensor: Any) -> Placement | None:
    """Like torch_npu, we keep the format with the storage, so that views and assignments to `.data` keep it too."""
    storage = tensor.untyped_storage()
    may_be_on_npu = "cubesim.torch_npu.backend" in sys.modules and has_host_memory(storage.device)  # or a host view
    if may_be_on_npu and (of_device := _core.format_at(storage.data_ptr())):
        return Placement(of_device[0], tuple(of_device[1]))
    return getattr(storage, "cubesim_placement", None)


def place(tensor: Any, placement: Placement) -> Any:
    if tensor.is_cpu:
        tensor.untyped_storage().cubesim_placement = placement
    else:
        _core.set_format(tensor.untyped_storage().data_ptr(), placement)
    return tensor


def is_torch(tensor: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(tensor, torch.Tensor)


def is_ordinary(tensor: Any) -> bool:
    """Of a torch tensor: it has strides, and is of no subclass that could stand for anything else."""
    torch = sys.modules["torch"]
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided and not tensor.is_nested
    )


@functools.cache
def has_host_memory(device: Any) -> bool:
    """The stand-in's npu keeps its tensors there too."""
    return bool(device.type == "cpu" or (device.type == "npu" and "cubesim.torch_npu.backend" in sys.modules))


@functools.cache
def element_name(dtype: Any) -> str:
    if isinstance(dtype, np.dtype):
        return "bfloat16" if dtype == "V2" else dtype.name  # np.load gives a saved bfloat16 array the type V2
    return str(dtype).removeprefix("torch.")


def has_its_memory(tensor: Any) -> bool:
    """False for a fake, sparse or nested tensor, for a wrapper, and for one whose storage was freed or shrunk."""
    try:
        storage = tensor.untyped_storage()
        if tensor.is_nested or not has_host_memory(storage.device):
            return False
        span = tensor.numel()
        if span == 0:
            return True
        if not tensor.is_contiguous():
            span = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
        needed = (tensor.storage_offset() + span) * tensor.itemsize
        return bool(storage.data_ptr() and needed <= storage.nbytes())
    except RuntimeError:  # which is how torch says that there is no storage
        return False


def with_plain_values(tensor: Any) -> Any:
    """A torch tensor whose memory holds its values. torch reads freed memory as readily as we would."""
    if has_its_memory(tensor):
        return with_plain_values(tensor.resolve_neg()) if tensor.is_neg() else tensor
    if not has_host_memory(tensor.device):
        raise InputError(f"a tensor is on {tensor.device}, but cubesim computes with tensors in host memory")
    if tensor._is_zerotensor():
        return with_plain_values(tensor.clone())
    raise InputError(
        f"a {type(tensor).__name__} has no plain memory behind it: it is fake, sparse, nested or a wrapper, or its "
        "storage was freed. cubesim needs its values"
    )


def to_numpy(tensor: Any) -> Array:
    """Shares the memory and keeps the strides, unless it is a device's."""
    if isinstance(tensor, NzWeight):
        return tensor.logical()
    if is_torch(tensor):
        torch = sys.modules["torch"]
        tensor = with_plain_values(tensor).cpu()
        is_bfloat16 = tensor.dtype == torch.bfloat16
        tensor = tensor.detach().view(torch.int16).numpy().view("V2") if is_bfloat16 else tensor.detach().numpy()
    array = np.asarray(tensor)
    return array.view(ml_dtypes.bfloat16) if array.dtype == "V2" else array


def passed(tensor: Any, is_activation: bool = False) -> Passed:
    """The core asks this for every tensor that is not plainly dense. A strided one is copied, as the API does."""
    if is_torch(tensor):
        dense = with_plain_values(tensor)
        if is_activation and (placement := placement_of(dense)) and placement.acl_format == FORMAT_FRACTAL_NZ:
            raise refusal("the activations are NZ, which only a weight may be: cast them to ND (2)")
        if not dense.is_contiguous():
            if is_activation:
                require_within_limits(dense.shape)
            dense = with_plain_values(dense.contiguous())  # a mode of torch's may have made the copy fake
        return dense, dense.data_ptr(), dense.shape, element_name(dense.dtype)
    array = tensor.logical() if isinstance(tensor, NzWeight) else np.asarray(tensor)
    if not (array.flags.c_contiguous and array.dtype.isnative):
        if is_activation:
            require_within_limits(array.shape)
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return array, None, array.shape, element_name(array.dtype)


def require_within_limits(shape: Sequence[int]) -> None:
    """A broadcast view may stand for far more memory than it has, so it is refused before it is copied."""
    _core.require_within_limits(math.prod(shape[:-1]), shape[-1] if shape else 1)


def memory_owner(dense: Any) -> object:
    """What lives as long as a tensor's memory, whichever view of it is passed."""
    while isinstance(dense, np.ndarray) and (isinstance(dense.base, np.ndarray) or is_torch(dense.base)):
        dense = dense.base
    return dense.untyped_storage() if is_torch(dense) else dense


weight_owners: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()  # by the weight's address


def note_weight(address: int, dense: object) -> None:
    """The device knows a weight by its address, but does not see Python free one and put another in its place."""
    if (known := weight_owners.get(address)) is not dense and known is not (owner := memory_owner(dense)):
        weight_owners[address] = owner
        _core.forget_tensor_at(address)


def as_stored(matrix: Any) -> tuple[Any, bool]:
    """The API reads a transposed view of a dense matrix where it lies. Returns that matrix, and whether it was one."""
    if isinstance(matrix, NzWeight):
        return matrix.converted, matrix.transposed
    if is_torch(matrix):
        if not (is_ordinary(matrix) or matrix.is_meta):
            with_plain_values(matrix)  # which refuses a tensor that has no strides to ask for
        if matrix.is_contiguous() or matrix.ndim < 2:
            return matrix, False
        swapped = matrix.transpose(-1, -2)
        return (swapped, True) if swapped.is_contiguous() else (matrix, False)
    array = np.asarray(matrix)
    if array.ndim >= 2 and not array.flags.c_contiguous and array.swapaxes(-1, -2).flags.c_contiguous:
        return array.swapaxes(-1, -2), True
    return array, False


Weight = tuple[Any, bool, bool]  # the matrix as it is stored, whether the view transposes it, and whether it is NZ


def as_weight(weight: Any) -> Weight:
    """A view that cuts into the matrices of an NZ storage is copied by torch_npu, and so becomes ND."""
    if isinstance(weight, Blocks):
        return weight, weight.transposed, True
    if isinstance(weight, TensorList):
        members = list(map(as_weight, weight))
        if odd := [index for index, member in enumerate(members) if member[1:] != members[0][1:]]:
            raise refusal(f"weight[{odd[0]}] differs from weight[0] in its format or its transposition")
        return TensorList(stored for stored, _, _ in members), *members[0][1:]
    stored, transposed = as_stored(weight)
    if not is_torch(weight):
        return stored, transposed, isinstance(weight, NzWeight)
    placement = placement_of(weight)
    if placement is None or placement.acl_format != FORMAT_FRACTAL_NZ or not stored.is_contiguous():
        return stored, transposed, False
    matrix = tuple(stored.shape)[-2:]
    if matrix == placement.matrix:
        return stored, transposed, True
    if 1 in matrix and matrix[::-1] == placement.matrix:  # torch takes a transposed vector for contiguous
        return stored.transpose(-1, -2), not transposed, True
    is_packed_view = stored.itemsize == 4 and (matrix[0], 4 * matrix[-1]) == placement.matrix  # int4, as int32
    return stored, transposed, is_packed_view


def is_packed_along_k(x1: Any, x2: Any) -> bool:
    """Whether A4W4's x2 has the shape (k/8, n), and not (k, n/8)."""
    return element_name(x1.dtype) == "int32" and len(x2.shape) == 2 and tuple(x1.shape[-1:]) == tuple(x2.shape[:1])


def as_weight_for(x1: Any, x2: Any) -> Weight:
    """A transposed view of one row or column counts as contiguous, but for int4 it matters which axis is packed."""
    stored, transposed, is_nz = as_weight(x2)
    if not transposed and 1 in stored.shape and is_packed_along_k(x1, stored):
        return stored.T, True, is_nz
    return stored, transposed, is_nz


def empty_weight(like: Any, shape: Sequence[int]) -> Any:
    """A new torch tensor on huge pages. A product strides across its weight's rows, each on a small page of its own."""
    tensor = like.new_empty(shape)
    if has_its_memory(tensor):
        _core.prefer_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor
