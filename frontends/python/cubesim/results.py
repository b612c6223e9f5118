"""Typed views of the documents that the command line prints with --json. `document` has everything."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from typing_extensions import Self

from cubesim import _core
from cubesim.options import Document


@dataclass(frozen=True)
class Record:
    document: Document = field(repr=False, compare=False)

    @classmethod
    def of(cls, document: Document, **converted: Any) -> Self:
        values: Document = {each.name: document.get(each.name) for each in fields(cls)}
        return cls(**values | converted | {"document": document})


@dataclass(frozen=True)
class Result(Record):
    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON, which `cubesim report` draws."""
        _core.replace_file(path, json.dumps(self.document, indent=1) + "\n")


@dataclass(frozen=True)
class Tiling(Result):
    """The fields that most kernels share; `tiling["m_tile_block"]` gives any other."""

    path: str
    kernel: str
    reason: str
    used_cores: int
    base_m: int
    base_n: int
    base_k: int
    step_ka: int
    step_kb: int
    db_l0c: int
    workspace_bytes: int

    def __getitem__(self, name: str) -> Any:
        return self.document[name]


@dataclass(frozen=True)
class Simulation(Result):
    soc: str
    duration_us: float
    interval_us: list[float]
    tops: float
    gb_s: float
    bound: str
    bound_text: str
    l2_hit_rate: float
    tiling: Tiling
    counters: dict[str, float]
    time_by_cause: dict[str, float]
    penalties: list[dict[str, Any]]
    bytes: dict[str, int]
    caveats: list[str]
    assumed: list[str]  # by the hazard check, if one was made


@dataclass(frozen=True)
class Candidate(Record):
    duration_us: float
    interval_us: list[float]
    gain_pct: float
    gain_error_pct: float
    beyond_error: bool
    bound: str
    kernel: str
    tile: str
    changes_bits: bool


@dataclass(frozen=True)
class Padding(Record):
    m: int
    duration_us: float
    interval_us: list[float]
    gain_pct: float
    gain_error_pct: float
    beyond_error: bool


@dataclass(frozen=True)
class Remedy(Record):
    kind: str
    action: str
    replay: str  # the options that make `cubesim run` show it
    duration_us: float
    interval_us: list[float]
    gain_pct: float
    beyond_error: bool
    changes_bits: bool


@dataclass(frozen=True)
class Tuning(Result):
    vendor: Candidate
    best: Candidate
    remedies: list[Remedy]  # fastest first
    bank: Candidate | None
    padding: Padding | None
    candidates: list[Candidate] = field(repr=False)
    advice: list[str]
    caveats: list[str]


@dataclass(frozen=True)
class TuningRange(Result):
    tunings: dict[int, Tuning]  # by m
    bank_entries: list[str]


@dataclass(frozen=True)
class SourcePoint(Record):
    """It has either its times, or the reason why it was skipped."""

    macros: dict[str, str]
    duration_us: float  # of all the launches of the program's own kernels
    first_us: float  # of the first launch of each
    gain_pct: float | None  # of `first_us` on the vendor's call
    warning: str | None  # the first that its run gave
    reason: str | None


@dataclass(frozen=True)
class SourceTuning(Result):
    points: list[SourcePoint]  # fastest first
    skipped: list[SourcePoint]
    vendor_us: float | None


@dataclass(frozen=True)
class Verification(Result):
    """True if the dump matches. `accepted` counts the outputs that differ from ours as a device's rightly may."""

    match: bool
    grade: str
    elements: int
    mismatches: int
    accepted: int
    max_ulp: int
    cause: str | None
    explanation: str | None
    ulp_histogram: dict[str, int]
    first_mismatches: list[Document] = field(repr=False)

    def __bool__(self) -> bool:
        return self.match


@dataclass(frozen=True)
class SweepRow(Record):
    """A point that could not run has an `error` and no time."""

    soc: str | None
    m: int | None
    k: int | None
    n: int | None
    duration_us: float | None
    tops: float | None
    kernel: str | None
    bound: str | None
    cliff: str | None
    error: str | None


@dataclass(frozen=True)
class Sweep(Result):
    rows: list[SweepRow]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[SweepRow]:
        return iter(self.rows)

    @property
    def cliffs(self) -> list[SweepRow]:
        return [row for row in self.rows if row.cliff]

    def to_csv(self) -> str:
        return _core.sweep_csv(json.dumps(self.document))
