"""What a program may ask the profiler for. Whatever it asks, it gets the launches with their pipes' utilization."""

import enum
from types import SimpleNamespace

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB "
    "ResourceConflictRatio L2Cache MemoryAccess",
)
_ExperimentalConfig = SimpleNamespace


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)
