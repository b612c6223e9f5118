"""Between a layer's weight and its NZ blocks."""

from collections.abc import Iterable

from torch import Tensor, nn

from cubesim.tensors import empty_weight

FRACTAL_ROWS, STRIP_BYTES = 16, 32


def blocked(matrices: Iterable[Tensor], count: int) -> Tensor:
    """The stack of their blocks. Only one matrix is needed at a time."""
    stack: Tensor
    for index, matrix in enumerate(matrices):
        padding = 0, -matrix.shape[1] % STRIP_BYTES, 0, -matrix.shape[0] % FRACTAL_ROWS
        padded = nn.functional.pad(matrix, padding) if any(padding) else matrix
        strips = padded.unflatten(1, (-1, STRIP_BYTES)).transpose(0, 1)
        if index == 0:
            stack = empty_weight(matrix, (count, *strips.shape))
        stack[index] = strips
    return stack


def unblocked(stack: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A copy in plain rows."""
    rows = stack.transpose(1, 2).flatten(2)[:, : shape[-2], : shape[-1]]
    return stack.new_empty(shape).copy_(rows.reshape(shape))
