"""Records the simulated launches between `start` and `stop`, or in the steps that a schedule chooses."""

import csv
import io
import itertools
import json
import os
import socket
from collections.abc import Callable
from pathlib import Path

from torch.profiler import ProfilerAction

from cubesim import _core

RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


class profile:  # noqa: N801
    def __init__(
        self,
        *,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], None] | None = None,
        **without_effect: object,
    ) -> None:
        self.schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self.on_trace_ready = on_trace_ready
        self.step_num = 0
        self.is_started = self.is_recording = False
        self.kernel_details = ""  # of the last recording

    def __enter__(self) -> "profile":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        self.is_started = True
        if not self.is_recording and self.schedule(self.step_num) in RECORDING:
            _core.start_profile()
            self.is_recording = True

    def stop(self) -> None:
        self.is_started = False
        if self.is_recording:
            self.kernel_details, self.is_recording = _core.stop_profile(), False
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def step(self) -> None:
        if not self.is_started:
            return
        ends_cycle = self.schedule(self.step_num) == ProfilerAction.RECORD_AND_SAVE
        self.step_num += 1
        if ends_cycle or self.schedule(self.step_num) not in RECORDING:
            self.stop()
        self.start()

    def export_chrome_trace(self, output_path: str | os.PathLike[str]) -> None:
        slices = [
            {
                "ph": "X",
                "name": row["OP Type"],
                "pid": 0,
                "tid": int(row["Stream ID"]),
                "ts": float(row["Task Start Time(us)"]),
                "dur": float(row["Task Duration(us)"]),
                "args": {"Input Shapes": row["Input Shapes"].strip('"')},
            }
            for row in csv.DictReader(io.StringIO(self.kernel_details))
        ]
        _core.replace_file(Path(output_path), json.dumps(slices))


def new_folder(parent: Path, worker: str) -> Path:
    """An earlier recording is never replaced."""
    for number in itertools.count(1):
        folder = parent / (f"{worker}_ascend_pt" if number == 1 else f"{worker}_{number}_ascend_pt")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None, worker_name: str | None = None, **without_effect: object
) -> Callable[[profile], None]:
    parent = Path(dir_name or os.environ.get("ASCEND_WORK_PATH") or ".").absolute()

    def write(recorded: profile) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        folder = new_folder(parent, worker_name or f"{socket.gethostname()}_{os.getpid()}") / "ASCEND_PROFILER_OUTPUT"
        folder.mkdir()
        _core.replace_file(folder / "kernel_details.csv", recorded.kernel_details)
        recorded.export_chrome_trace(folder / "trace_view.json")

    return write


def analyse(profiler_path: str, **without_effect: object) -> None:
    """A device's raw data needs this step. These profiles are finished when they are written."""
