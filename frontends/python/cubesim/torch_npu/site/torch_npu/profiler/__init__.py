"""Profiles of the simulated launches, in the files of torch_npu's profiler."""

from torch.profiler import ProfilerAction, schedule

from . import dynamic_profile
from .options import AiCMetrics, ExportType, ProfilerActivity, ProfilerLevel, _ExperimentalConfig, supported_activities
from .profiler import profile, tensorboard_trace_handler
