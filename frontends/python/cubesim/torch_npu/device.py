"""`torch.npu`: the chip, its devices, and events on the simulated clock.

Every launch is complete when its call returns, and all of them take their turns on one clock.
"""

import contextlib
import types
from collections.abc import Iterator
from typing import Any

from cubesim import _core
from cubesim.keywords import Path
from cubesim.options import given_fields

DEVICES = 8

options: dict[str, Any] = {}
config = types.SimpleNamespace(allow_internal_format=True)
state = types.SimpleNamespace(index=0)


def choose_chip(soc: Path | None, allow_cann9: bool | None) -> None:
    _core.soc_name(given_fields({"soc": soc}))  # refuses an unknown chip now, and not at the first call
    options.clear()
    options.update({name: value for name, value in [("soc", soc), ("allow_cann9", allow_cann9)] if value is not None})


def index_of(device: Any) -> int:
    text = str(device if isinstance(device, int | str) else device.index or 0).rpartition(":")[2]
    index = state.index if text == "npu" else int(text)
    if not 0 <= index < DEVICES:
        raise RuntimeError(f"there is no device npu:{index}: cubesim simulates npu:0 to npu:{DEVICES - 1}")
    return int(index)


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def device_count() -> int:
    return DEVICES


def current_device() -> int:
    return int(state.index)


def set_device(device: Any) -> None:
    state.index = index_of(device)


@contextlib.contextmanager
def device(chosen: Any) -> Iterator[None]:
    before, state.index = state.index, index_of(chosen)
    try:
        yield
    finally:
        state.index = before


def get_device_name(device: Any = None) -> str:
    return _core.soc_name(given_fields(options))


def is_bf16_supported() -> bool:
    return _core.has_bfloat16(given_fields(options))


def nothing_to_do(*arguments: object, **keywords: object) -> None:
    """Launches are already complete, tensors use torch's own memory and random numbers, and nothing is compiled."""


init = synchronize = empty_cache = reset_peak_memory_stats = set_compile_mode = nothing_to_do
manual_seed = manual_seed_all = nothing_to_do


class Event:
    """Only the operators that cubesim models take time between two events."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self.enable_timing = enable_timing
        self.instant: _core.Instant | None = None

    def record(self, stream: object = None) -> None:
        if self.enable_timing:
            self.instant = _core.now()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds of simulated time."""
        if self.instant is None or end_event.instant is None:
            raise RuntimeError("both events must be made with enable_timing=True, and recorded, to give a time")
        return _core.milliseconds_between(self.instant, end_event.instant)

    def query(self) -> bool:
        return True

    synchronize = wait = nothing_to_do


class Stream(contextlib.nullcontext[None]):
    def __init__(self, device: Any = None, priority: int = 0) -> None:
        super().__init__()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    synchronize = wait_stream = wait_event = nothing_to_do


DEFAULT_STREAM = Stream()


def current_stream(device: Any = None) -> Stream:
    return DEFAULT_STREAM


def stream(chosen: Stream | None) -> Stream:
    return chosen or DEFAULT_STREAM


default_stream = current_stream
set_stream = nothing_to_do


def __getattr__(name: str) -> Any:
    raise AttributeError(f"cubesim's stand-in for torch_npu has no torch.npu.{name}")
