"""Finds in a checkpoint the weight of a dumped call.

A dump names no layer, and a serving engine fuses layers and splits them among ranks. But each output channel has a
scale of its own, and those are dumped: runs of them say which rows of which weights the call was given.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cubesim import _core
from cubesim.errors import InputError
from cubesim.extras import require_extra
from cubesim.tensors import Array, to_numpy

SCALE_NAMES = ("deq_scale", "weight_scale")
BLOCK = 16  # a rank's share of a layer starts at a multiple of so many channels
TOLERANCE = 2**-7  # the engine may have rounded the scales to bfloat16
MAX_READINGS = 64  # of scales that fit several layers


def channel_scales(scale: Any) -> Array:
    """A scale word has the float in its low half."""
    values = to_numpy(scale).ravel()
    return values.astype(np.uint32).view(np.float32) if values.dtype.kind in "iu" else values.astype(np.float32)


class Layer(NamedTuple):
    weight: Any  # (n, k), which is read when it is sliced
    scales: Array

    @property
    def k(self) -> int:
        return int(self.weight.get_shape()[1])


class Rows(NamedTuple):
    layer: Layer
    first: int
    size: int


class CheckpointWeights:
    def __init__(self, folder: Path) -> None:
        require_extra("safetensors", "models", "reading weights from a checkpoint")
        import safetensors

        # The float model's files may lie here too, and so may the ._NAME that macOS leaves beside each file.
        int8_weights: dict[str, Any] = {}
        stored_scales: dict[str, Array] = {}
        # Of two files with one tensor, the one with the longer name is taken to be a backup.
        for file in sorted(folder.glob("[!.]*.safetensors"), key=lambda file: len(file.name)):
            _core.require_no_lfs_pointer(file)
            try:
                opened: Any = safetensors.safe_open(file, "pt")
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(f"{file}: {error}") from None
            for name in opened.keys():  # noqa: SIM118 (it is no dict)
                stem, _, kind = name.rpartition(".")
                if kind in SCALE_NAMES:
                    stored_scales.setdefault(name, channel_scales(opened.get_tensor(name)))
                elif kind == "weight" and (weight := opened.get_slice(name)).get_dtype() == "I8":
                    int8_weights.setdefault(stem, weight)

        self.folder = folder
        self.layers: list[Layer] = []
        for name, scales in stored_scales.items():
            weight = int8_weights.get(name.rpartition(".")[0])
            if weight is not None and weight.get_shape()[:-1] == [len(scales)]:
                self.layers.append(Layer(weight, scales))
        if not self.layers:
            raise InputError(f"{folder}: it has no .safetensors file with int8 weights and a scale for each channel")

        # The first scales of every block of every layer, in which a run is looked up.
        heads = [layer.scales[::BLOCK] for layer in self.layers]
        self.first_blocks = np.cumsum([0, *map(len, heads)])
        self.heads = np.concatenate(heads)
        self.seconds = np.concatenate([np.roll(layer.scales, -1)[::BLOCK] for layer in self.layers])

    def runs_at_start(self, scales: Array, k: int) -> list[Rows]:
        """The longest runs of a layer's channels that `scales` starts with."""
        blocks = np.flatnonzero(np.isclose(self.heads, scales[0], TOLERANCE, 0))
        if len(scales) > 1:
            blocks = blocks[np.isclose(self.seconds[blocks], scales[1], TOLERANCE, 0)]
        runs = []
        for block, index in zip(blocks, np.searchsorted(self.first_blocks, blocks, "right") - 1, strict=True):
            layer, first = self.layers[index], int(block - self.first_blocks[index]) * BLOCK
            theirs = layer.scales[first : first + len(scales)]
            differs = ~np.isclose(theirs, scales[: len(theirs)], TOLERANCE, 0)
            size = int(differs.argmax()) // BLOCK * BLOCK if differs.any() else len(theirs)
            if size > 0 and layer.k % k == 0:
                runs.append(Rows(layer, first, size))
        longest = max((run.size for run in runs), default=0)
        return [run for run in runs if run.size == longest]

    def readings(self, scales: Array, k: int) -> Iterator[list[Rows]]:
        if len(scales) == 0:
            yield []
            return
        runs = self.runs_at_start(scales, k)
        if not runs:
            raise InputError(f"no int8 layer of {self.folder} has this call's scales: is it the checkpoint that ran?")
        for run in runs:
            for rest in self.readings(scales[run.size :], k):
                yield [run, *rest]

    def candidates(self, scale: Any, k: int) -> Iterator[Any]:
        """Each (n, k) weight that goes with these scales. A rank may have any share of a layer's columns."""
        import torch

        for reading in itertools.islice(self.readings(channel_scales(scale), k), MAX_READINGS):
            for start in range(0, min(rows.layer.k for rows in reading), k):
                yield torch.cat(
                    [layer.weight[first : first + size, start : start + k] for layer, first, size in reading]
                )
