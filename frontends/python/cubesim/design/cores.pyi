from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from cubesim.keywords import DType
from cubesim.options import Fields
from cubesim.tensors import Passed

Pipe: TypeAlias = Literal["S", "MTE1", "MTE2", "MTE3", "M", "FIX", "V"]
Place: TypeAlias = Literal[
    "L1", "A1", "B1", "L0A", "A2", "L0B", "B2", "L0C", "CO1", "BT", "FB", "UB", "VECIN", "VECCALC", "VECOUT"
]
Rounding: TypeAlias = Literal["even", "away", "floor", "ceil", "trunc", "odd"]
Scalar: TypeAlias = float | str  # a number, or a register

LEAN_START_UP: tuple[int, int]  # the scalar instructions with which a cube core and a vector core start

class Tensor:
    """A tensor in global memory or in a core's buffer, or a slice of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def transposed(self) -> bool: ...
    @property
    def T(self) -> Tensor: ...  # noqa: N802
    def __getitem__(self, index: int | slice | tuple[int | slice, ...], /) -> Tensor:
        """A slice stops at the edge. An integer picks a matrix of a stack; elsewhere it keeps its axis."""
    def view(self, shape: Sequence[int], dtype: DType = None, offset: int = 0) -> Tensor:
        """The same bytes as another tensor, from this one's element at `offset` on."""

class Queue:
    """Buffers that pass in turn from one pipe to another. Each call acts on the buffer that has waited longest."""

    def alloc(self, shape: Sequence[int] | None = None) -> Tensor:
        """The producer waits for a free buffer. `shape` asks for a corner of it."""
    def enque(self) -> None:
        """The producer has filled it."""
    def deque(self) -> Tensor:
        """The consumer waits until it is full."""
    def free(self) -> None:
        """The consumer has read it."""

class Core:
    """Each call adds to this core's instructions. Results come first, as in Ascend C."""

    def buffer(
        self, place: Place, shape: Sequence[int], dtype: DType, *, transposed: bool = False, at: int | None = None
    ) -> Tensor:
        """A buffer without flags: after all others, or at the byte address `at`, where it may overlap them."""
    def queue(
        self,
        place: Place,
        shape: Sequence[int],
        dtype: DType,
        stages: int = 1,
        *,
        transposed: bool = False,
        flags: bool = True,
        pipes: tuple[Pipe, Pipe] | None = None,
        name: str = "",
        at: int | None = None,
    ) -> Queue:
        """`pipes` are the producer and the consumer, if not the place's usual ones. `name` appears in traces."""
    def release(self, place: Place = "UB", *, keep: Tensor | None = None) -> None:
        """Later buffers start at 0 again, or just after `keep`. The queues there end. It orders nothing else."""
    def copy(
        self,
        dst: Tensor,
        src: Tensor,
        *,
        bypass_l2: bool = False,
        atomic: bool = False,
        pad: tuple[int, int, float] | None = None,
    ) -> None:
        """Between GM, L1 and UB, or from L1 to L0A, L0B or a table. On the 310P, also from L0C to UB.
        With `atomic` it adds to GM, in the tensor's type. `pad` is (left, right, value) for rows loaded to UB."""
    def mmad(
        self,
        c: Tensor,
        a: Tensor,
        b: Tensor,
        *,
        accumulate: bool = False,
        bias: bool | Tensor = False,
        unit_flag: int = 0,
    ) -> None:
        """c = a @ b, added on request to c, or to the bias table or a buffer in it."""
    def fixpipe(
        self,
        dst: Tensor,
        src: Tensor,
        *,
        unit_flag: bool = False,
        atomic: bool = False,
        per_channel: bool | Tensor = False,
        relu: bool = False,
    ) -> None:
        """From L0C to GM. float16 and int8 go through the scale words in FB, or the one in the register "scale"."""
    def cast(
        self,
        dst: Tensor,
        src: Tensor,
        round: Rounding = "even",
        *,
        scale: Scalar | None = None,
        mask: int | None = None,
    ) -> None:
        """`scale` is for int32 to float16. Bit i of any `mask` says whether lane i of each repeat takes part."""
    def add(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def sub(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def mul(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def div(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def max(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def min(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def and_(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def or_(self, dst: Tensor, a: Tensor, b: Tensor, *, mask: int | None = None) -> None: ...
    def adds(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def muls(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def maxs(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def mins(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def leaky_relu(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def shift_left(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def shift_right(self, dst: Tensor, src: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def abs(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def exp(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def ln(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def sqrt(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def relu(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def not_(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def vcopy(self, dst: Tensor, src: Tensor, *, mask: int | None = None) -> None: ...
    def dup(self, dst: Tensor, scalar: Scalar, *, mask: int | None = None) -> None: ...
    def reduce_max(self, dst: Tensor, src: Tensor, *, index: bool = False) -> None:
        """dst[i] is the largest element of row i. With `index`, row i of `dst` is that and the bits of its column."""
    def reduce_min(self, dst: Tensor, src: Tensor, *, index: bool = False) -> None: ...
    def reduce_sum(self, dst: Tensor, src: Tensor) -> None: ...
    def block_max(self, dst: Tensor, src: Tensor) -> None:
        """An element for each 32 bytes of each row."""
    def block_min(self, dst: Tensor, src: Tensor) -> None: ...
    def block_sum(self, dst: Tensor, src: Tensor) -> None: ...
    def pair_sum(self, dst: Tensor, src: Tensor) -> None: ...
    def gather(self, dst: Tensor, src: Tensor, offsets: Tensor) -> None:
        """Each result is the element so many bytes into `src`."""
    def brcb(self, dst: Tensor, src: Tensor) -> Tensor:
        """Fills row i of `dst` with src[i]. As a source, the result gives that value to every column of row i."""
    def get_value(self, register: str, src: Tensor) -> None:
        """Reads the first element into a register, such as "r3", which can then stand for a scalar."""
    def set_value(self, dst: Tensor, scalar: Scalar) -> None:
        """Writes the first element, in UB or through the scalar unit's cache in GM."""
    def flush(self) -> None:
        """Writes that cache back and empties it."""
    def scalar(self, instructions: int) -> None:
        """Takes the time of so much loop control and address arithmetic."""
    def emit(self, text: str) -> None:
        """Any instruction, in the syntax of docs/reference/programs.md."""
    def address(self, tensor: Tensor) -> str:
        """As `emit` takes it."""
    def set_flag(self, source: Pipe, target: Pipe, id: int | None = None) -> int:
        """Returns the id, which by default is one that no queue is using."""
    def wait_flag(self, source: Pipe, target: Pipe, id: int) -> None: ...
    def sync(self, source: Pipe, target: Pipe) -> None: ...
    def barrier(self, pipe: Pipe | Literal["all"] = "all") -> None: ...
    def cross_set(self, pipe: Pipe, id: int, *, chip: bool = False, pair: bool = False) -> None:
        """Between a cube and its vector cores; among all cores of this kind; or between a group's two vector cores."""
    def cross_wait(self, id: int, *, chip: bool = False, pair: bool = False) -> None: ...

class Draft:
    soc: str
    cube_cores: int
    vector_cores: int
    has_fixpipe: bool
    def __init__(self, title: str, chip: Fields, auto_sync: bool, /) -> None: ...
    def tensor(self, name: str, role: str, shape: Sequence[int], dtype: DType, nz: bool, /) -> Tensor: ...
    def launch(self, name: str, cubes: int, vectors: int, start_up: tuple[int, int], /) -> list[Core]: ...
    def check(self) -> list[str]: ...
    def simulate(self, fields: Fields, trace: str, /) -> str: ...
    def compute(
        self, inputs: Mapping[str, Passed], fields: Fields, as_torch: bool, /
    ) -> dict[str, tuple[Any, str]]: ...
    def text(self) -> str: ...
