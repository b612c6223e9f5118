"""Streams and events. Only the operators that cubesim models take time between two events."""

import functools
from typing import Any

import torch
from torch import Event as PlainEvent  # vllm-ascend replaces torch.Event with the class below

from . import devices

DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value


class Event(torch.Event):
    keeps_time: bool
    stamp: torch.Event  # recorded with it, since torch measures the time only up to an event of its very own class

    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> "Event":
        event: Event = super().__new__(cls, "npu", enable_timing=enable_timing)
        event.keeps_time = enable_timing
        return event

    def record(self, stream: torch.Stream | None = None) -> None:
        stream = stream or current_stream()
        super().record(stream)
        if self.keeps_time:
            self.stamp = PlainEvent("npu", enable_timing=True)
            self.stamp.record(stream)

    def elapsed_time(self, end_event: torch.Event) -> float:
        """In milliseconds of simulated time. It waits for both events."""
        if isinstance(end_event, Event) and not hasattr(end_event, "stamp"):
            raise RuntimeError("both events must be made with enable_timing=True, and recorded, to give a time")
        return super().elapsed_time(getattr(end_event, "stamp", end_event))

    def wait(self, stream: torch.Stream | None = None) -> None:
        super().wait(stream or current_stream())


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **identity: int) -> "Stream":
        if "stream_id" not in identity:
            new = torch.Stream(devices.device_of(device))
            identity = {"stream_id": new.stream_id, "device_index": new.device_index, "device_type": DEVICE_TYPE}
        stream: Stream = super().__new__(cls, **identity)
        return stream

    @property
    def npu_stream(self) -> int:
        """It tells streams apart, but is no aclrtStream."""
        return (self.device_index + 1) << 8 | self.stream_id

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def wait_stream(self, stream: torch.Stream) -> None:
        self.wait_event(stream.record_event())


@functools.cache
def stream_at(index: int, number: int) -> Stream:
    return Stream(stream_id=number, device_index=index, device_type=DEVICE_TYPE)


def default_stream(device: Any = None) -> Stream:
    return stream_at(devices.index_of(device), 0)


def current_stream(device: Any = None) -> Stream:
    index = devices.index_of(device)
    return stream_at(index, torch.accelerator.current_stream(index).stream_id)


def set_stream(stream: torch.Stream | None) -> None:
    """Its device becomes the current one too."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


class StreamContext:
    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self.before: list[Stream] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self.before += [current_stream(), current_stream(self.stream.device)]
            set_stream(self.stream)

    def __exit__(self, *error: object) -> None:
        if self.stream is not None:
            set_stream(self.before.pop())
            set_stream(self.before.pop())


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
