"""Arrays from NumPy or torch, on their way to the simulator and back. We never import torch ourselves."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cubesim.errors import AclnnError, InputError, refusal
from cubesim.options import dtype_name

Array = NDArray[Any]
RawTensor = tuple[NDArray[np.uint8], Sequence[int], str]

OUTPUT_DTYPES = ("int8", "int32", "float16", "bfloat16")
OPERATOR_DTYPES = (*OUTPUT_DTYPES, "int64", "uint64", "float32")


def is_torch(tensor: object) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


def to_numpy(tensor: Any) -> Array:
    """Shares the memory, and keeps the strides."""
    if is_torch(tensor):
        torch = sys.modules["torch"]
        is_bfloat16 = tensor.dtype == torch.bfloat16
        tensor = tensor.detach().view(torch.int16).numpy().view("V2") if is_bfloat16 else tensor.detach().numpy()
    array = np.asarray(tensor)
    # np.load gives a saved bfloat16 array this type.
    return array.view(ml_dtypes.bfloat16) if array.dtype == "V2" else array


def like(model: object, array: Array) -> Any:
    """The array as a torch tensor if `model` is one."""
    if not is_torch(model):
        return array
    torch = sys.modules["torch"]
    return (
        torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        if array.dtype == ml_dtypes.bfloat16
        else torch.from_numpy(array)
    )


def raw_tensors(tensors: Mapping[str, object]) -> dict[str, RawTensor]:
    raw: dict[str, RawTensor] = {}
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        array = to_numpy(tensor)
        if array.dtype.name not in OPERATOR_DTYPES:
            cure = ": cast it to float32" if array.dtype == np.float64 else ""
            raise refusal(f"{name} is {array.dtype.name}, which the operator never takes{cure}")
        dense = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        raw[name] = (dense.reshape(-1).view(np.uint8), array.shape, array.dtype.name)
    return raw


def as_dump(tensor: object, out_dtype: object) -> Array:
    """Unsigned 16-bit integers are bit patterns: of float16 if the output is said to be that, and else of bfloat16."""
    array = to_numpy(tensor)
    if array.dtype == np.uint16:
        return array.view(np.float16 if dtype_name(out_dtype) == "float16" else ml_dtypes.bfloat16)
    if array.dtype.name not in OUTPUT_DTYPES:
        raise InputError(f"expected is {array.dtype.name}: pass the dump in the type that the device wrote")
    return array


def as_stored(matrix: Array) -> tuple[Array, bool]:
    """The API reads a transposed view of a dense matrix where it lies, and sets its transpose flag."""
    if matrix.ndim >= 2 and not matrix.flags.c_contiguous and matrix.swapaxes(-1, -2).flags.c_contiguous:
        return matrix.swapaxes(-1, -2), True
    return matrix, False


@dataclass(frozen=True)
class NzWeight:
    """A weight that the device holds as NZ. Transposing gives a view of the same blocks."""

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

    def logical(self) -> Array:
        return self.converted.swapaxes(-1, -2) if self.transposed else self.converted
