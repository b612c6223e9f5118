"""torch.amp, for the device."""

import functools

import torch

autocast = functools.partial(torch.autocast, "npu")
GradScaler = functools.partial(torch.GradScaler, "npu")
