"""`torch.npu.NPUGraph`: calls that are captured once and replayed on the same memory.

As on a device, a capture computes nothing, and freezes every argument that is not a device tensor. What a capture
allocates and then drops has memory only while a replay needs it. What it keeps is not counted against the chip, since a
device's graphs share one pool.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_leaves, tree_map_only

from cubesim import _core
from cubesim.torch_npu import hccl, library

aten = torch.ops.aten
ALLOCATORS = (aten.empty, aten.empty_strided, aten.empty_like, aten.new_empty, aten.new_empty_strided)
LEAVES = (int, float, str, type(None), Tensor, torch.dtype, torch.device)


class Buffer:
    """Memory that a capture allocated. It keeps its address for as long as the program holds a tensor of it."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.held = weakref.ref(storage)
        self.size, self.device = storage.nbytes(), storage.device
        self.last_use: Call | None = None


@dataclass(frozen=True)
class View:
    buffer: Buffer
    dtype: torch.dtype
    layout: tuple[Any, ...]  # the arguments of as_strided
    is_conj: bool
    is_neg: bool


def layout_of(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset()


@dataclass
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ((), {})  # positional and named, with a View for each tensor in a Buffer
    results: list[View | None] = field(default_factory=list)
    buffers: set[Buffer] = field(default_factory=set)
    default_dtype: torch.dtype = field(default_factory=torch.get_default_dtype)

    def run(self, given: Any, named: Any) -> Any:
        callers = torch.get_default_dtype()
        if callers == self.default_dtype:
            return self.function(*given, **named)
        torch.set_default_dtype(self.default_dtype)
        try:
            return self.function(*given, **named)
        finally:
            torch.set_default_dtype(callers)


class Wait(NamedTuple):
    event: "ExternalEvent"


@dataclass
class TaskGroup:
    """A span of a graph that can be replaced between replays."""

    steps: list["Step"] = field(default_factory=list)


Step = Call | Wait | TaskGroup


def forbidden(what: object) -> RuntimeError:
    return RuntimeError(f"{what} makes the host wait for the device, which is not allowed while a graph is captured")


def is_on_device(value: object) -> bool:
    device = value.device if isinstance(value, Tensor) else value
    return isinstance(device, torch.device) and device.type == "npu"


class Capture(TorchDispatchMode):
    """Records the calls that reach the device, and gives them outputs without values."""

    supports_higher_order_operators = True

    def __init__(self, steps: list[Step]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.open_spans = [steps]
        self.buffers: weakref.WeakKeyDictionary[torch.UntypedStorage, Buffer] = weakref.WeakKeyDictionary()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise torch.compile would fall back on the uncompiled code."""
        return True

    def add(self, step: Step) -> None:
        self.open_spans[-1].append(step)

    def allocate_like(self, shadow: Tensor, device: torch.device) -> Tensor:
        tensor = torch.empty(0, dtype=shadow.dtype, device=device)
        storage: Any = tensor.untyped_storage()
        if size := shadow.untyped_storage().nbytes():
            host = torch.empty(size, dtype=torch.uint8, device="cpu")
            storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), tensor.device, size)
            storage.owner = host
        self.buffers[storage] = Buffer(storage)
        return tensor.set_(storage, shadow.storage_offset(), shadow.shape, shadow.stride())

    def view_of(self, tensor: Tensor, call: Call) -> View | None:
        if (buffer := self.buffers.get(tensor.untyped_storage())) is None:
            return None
        buffer.last_use, buffer.size = call, tensor.untyped_storage().nbytes()
        call.buffers.add(buffer)
        return View(buffer, tensor.dtype, layout_of(tensor), tensor.is_conj(), tensor.is_neg())

    def record(self, function: Callable[..., Any], given: Any, named: Any, results: Any = ()) -> None:
        """Only a copy reads or writes the host's memory at each replay."""

        def frozen(tensor: Tensor) -> View | Tensor:
            if tensor.is_cpu and function is not aten.copy_.default:
                return tensor.clone()
            return self.view_of(tensor, call) or tensor.detach()

        call = Call(function)
        call.arguments = tree_map_only(Tensor, frozen, (given, named))
        call.results = [self.view_of(each, call) if isinstance(each, Tensor) else None for each in tree_leaves(results)]
        self.add(call)

    def outputs_of(self, op: Any, given: Any, named: Any, device: torch.device) -> Any:
        """From the operator's fake kernel. An output that is one of the arguments stays that argument."""
        originals: dict[int, Tensor] = {}

        def fake(tensor: Tensor) -> Tensor:
            shadow = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
            originals[id(shadow)] = tensor
            return shadow

        def real(shadow: Tensor) -> Tensor:
            if (tensor := originals.get(id(shadow))) is not None:
                return tensor if tensor.shape == shadow.shape else tensor.resize_(shadow.shape)
            return self.allocate_like(shadow, device)

        given, named = tree_map_only(Tensor, fake, (given, named | ({"device": "meta"} if "device" in named else {})))
        if torch.Tag.data_dependent_output in op.tags:
            raise forbidden(op)
        try:
            return tree_map_only(Tensor, real, op(*given, **named))
        except NotImplementedError as error:
            if torch.Tag.dynamic_output_shape in op.tags:
                raise forbidden(op) from error
            raise

    def __torch_dispatch__(self, op: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        named = named or {}
        if isinstance(op, torch._ops.HigherOrderOperator):  # as compiled code wraps a call that writes its arguments
            with self:
                return op.py_kernels[DispatchKey.CompositeExplicitAutograd](*given, **named)
        on_device = [value for value in tree_leaves((named.get("device"), given, named)) if is_on_device(value)]
        if not on_device or (op.overloadpacket in ALLOCATORS and not is_on_device(named.get("device") or given[0])):
            return op(*given, **named)
        if op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd):
            with self:
                return op.decompose(*given, **named)
        if op.is_view or torch.Tag.inplace_view in op.tags or op is aten.record_stream.default:
            return op(*given, **named)
        if op.namespace == "c10d":
            self.record(op, given, named)
            return hccl.finished(op, given)
        if op.namespace not in ("aten", "prims") and op.name() not in library.DEFINED:
            with self:  # it is the program's own Python, which a replay does not run
                return op.redispatch(DispatchKeySet(DispatchKey.PrivateUse1), *given, **named)
        if op is aten._to_copy.default and is_on_device(given[0]) != is_on_device(named.get("device") or given[0]):
            with self:
                options = {"dtype": named.get("dtype"), "device": named["device"], "pin_memory": not given[0].is_cpu}
                return torch.empty_like(given[0], **options).copy_(given[0], named.get("non_blocking", False))
        if op is aten.copy_.default and given[0].is_cpu != given[1].is_cpu and not (len(given) > 2 and given[2]):
            raise forbidden("a blocking copy")
        first = on_device[0]
        results = self.outputs_of(op, given, named, first.device if isinstance(first, Tensor) else first)
        if op.overloadpacket not in ALLOCATORS:
            self.record(op, given, named, results)
        return results


def current_capture() -> Capture | None:
    return next((mode for mode in _get_current_dispatch_mode_stack() if isinstance(mode, Capture)), None)


def required_capture(what: str) -> Capture:
    if (capture := current_capture()) is None:
        raise RuntimeError(f"{what} needs a graph that is being captured")
    return capture


def is_current_stream_capturing() -> bool:
    return _core.is_capturing()


def run_or_record(function: Callable[..., None], *given: Any, **named: Any) -> None:
    """For device work that is no operator of torch's."""
    if capture := current_capture():
        with torch._C._DisableTorchDispatch():
            capture.record(function, given, named)
    else:
        function(*given, **named)


class Replay:
    """One run of a graph, which stops at an event that has not been recorded and goes on when it is."""

    def __init__(self, steps: list[Step]) -> None:
        self.stream = torch.accelerator.current_stream()
        self.memory: dict[Buffer, Tensor] = {}
        self.remaining = self.run(steps)

    def tensor_of(self, view: View) -> Tensor:
        buffer = view.buffer
        base = self.memory.get(buffer)
        if base is None or base.dtype != view.dtype:
            storage = buffer.held() if base is None else base.untyped_storage()
            if storage is None:
                storage = torch.empty(buffer.size, dtype=torch.uint8, device=buffer.device).untyped_storage()
            base = self.memory[buffer] = torch.empty(0, dtype=view.dtype, device=buffer.device).set_(
                storage, 0, (0,), (1,)
            )
        tensor = base if layout_of(base) == view.layout else base.as_strided(*view.layout)
        tensor = tensor.conj() if view.is_conj else tensor
        return torch._neg_view(tensor) if view.is_neg else tensor

    def with_tensors(self, value: Any) -> Any:
        """torch's own walk of a tree takes longer than most calls, so it gets only the rare containers."""
        kind = type(value)
        if kind is View:
            return self.tensor_of(value)
        if kind is tuple or kind is list:
            return kind(map(self.with_tensors, value))
        if kind is dict:
            return {name: self.with_tensors(each) for name, each in value.items()}
        return value if isinstance(value, LEAVES) else tree_map_only(View, self.tensor_of, value)

    def carry_out(self, call: Call) -> None:
        returned = call.run(*self.with_tensors(call.arguments))
        results = [returned] if isinstance(returned, Tensor) else tree_leaves(returned)
        for view, result in zip(call.results, results, strict=False):
            if view is None or view.buffer in self.memory:  # it was written in place
                continue
            if view.buffer.held() is None and layout_of(result) == view.layout:
                self.memory[view.buffer] = result
            else:
                self.tensor_of(view).copy_(result)
        for buffer in call.buffers:
            if buffer.last_use is call:
                self.memory.pop(buffer, None)

    def run(self, steps: list[Step]) -> Iterator["ExternalEvent"]:
        for step in steps:
            if isinstance(step, Call):
                self.carry_out(step)
            elif isinstance(step, TaskGroup):
                yield from self.run(step.steps)
            elif not step.event.is_recorded:
                yield step.event

    def resume(self) -> None:
        with (
            torch.get_device_module("npu").stream(self.stream),
            torch.inference_mode(),
            torch._C._DisableAutocast(),
            torch._C.DisableTorchFunction(),
        ):
            if awaited := next(self.remaining, None):
                awaited.waiting.append(self)


class ExternalEvent:
    """An event by which a replay waits for something outside its graph, such as the update of a task group."""

    def __init__(self) -> None:
        self.is_recorded = False
        self.waiting: list[Replay] = []

    def wait(self, stream: object = None) -> None:
        required_capture("ExternalEvent.wait").add(Wait(self))

    def reset(self, stream: object = None) -> None:
        run_or_record(setattr, self, "is_recorded", False)

    def record(self, stream: object = None) -> None:
        run_or_record(self.release)

    def release(self) -> None:
        self.is_recorded = True
        while self.waiting and self.is_recorded:
            self.waiting.pop(0).resume()


def begin_capture(steps: list[Step]) -> None:
    if is_current_stream_capturing():
        raise RuntimeError("a graph is being captured already")
    Capture(steps).__enter__()  # type: ignore[no-untyped-call]
    _core.set_capturing(True)


def end_capture(what: str) -> None:
    required_capture(what).__exit__(None, None, None)  # type: ignore[no-untyped-call]
    _core.set_capturing(False)


class NPUGraph:
    def __init__(self) -> None:
        self.steps: list[Step] | None = None

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        if self.steps is not None:
            raise RuntimeError("this graph has been captured already: reset it, or make another")
        begin_capture(steps := list[Step]())
        self.steps = steps

    def capture_end(self) -> None:
        end_capture("capture_end")

    def replay(self) -> None:
        if self.steps is None:
            raise RuntimeError("this graph has not been captured")
        Replay(self.steps).resume()

    def reset(self) -> None:
        self.steps = None

    def pool(self) -> tuple[int, int]:
        return id(self), 0


POOL_NUMBERS = itertools.count(1)


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(POOL_NUMBERS)


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph, pool: object = None, stream: Any = None, capture_error_mode: str = "global"
) -> Iterator[None]:
    torch.accelerator.synchronize()
    with torch.get_device_module("npu").stream(stream):
        npu_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        except BaseException:
            npu_graph.reset()  # or half of it could be replayed
            raise
        finally:
            npu_graph.capture_end()


def graph_task_group_begin(stream: object) -> None:
    required_capture("graph_task_group_begin").open_spans.append([])


def graph_task_group_end(stream: object) -> TaskGroup:
    capture = required_capture("graph_task_group_end")
    if len(capture.open_spans) == 1:
        raise RuntimeError("no task group has begun")
    capture.add(group := TaskGroup(capture.open_spans.pop()))
    return group


def graph_task_update_begin(stream: object, handle: TaskGroup) -> None:
    """The calls up to `graph_task_update_end` are not run: they replace those of the group."""
    begin_capture(steps := list[Step]())
    handle.steps = steps


def graph_task_update_end(stream: object) -> None:
    end_capture("graph_task_update_end")
