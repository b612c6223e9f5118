"""`model` and `audit`: a whole model's int8 time from its configuration, and the faults in its checkpoint."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import Self

from cubesim import _core
from cubesim._core import AuditOptions, ModelOptions
from cubesim.errors import InputError
from cubesim.keywords import Path, Unpack, with_keywords
from cubesim.options import Document, document_of, given_fields
from cubesim.results import Record, Result


@dataclass(frozen=True)
class Remedy(Record):
    kind: Literal["padding", "split", "bank"]
    rows: list[int]
    duration_us: float
    gain_pct: float
    beyond_error: bool
    changes_bits: bool


@dataclass(frozen=True)
class ModelLaunch(Record):
    name: str
    op: str
    scheme: str
    m: int
    k: int
    n: int | None
    groups: int | None
    count: int
    duration_us: float | None
    stands_in_for: str | None
    tuned: Remedy | None
    error: str | None

    @classmethod
    def read(cls, launch: Document) -> Self:
        return cls.of(launch, tuned=launch["tuned"] and Remedy.of(launch["tuned"]))


@dataclass(frozen=True)
class ModelStep(Record):
    tokens: int
    total_us: float | None
    interval_us: list[float] | None
    tuned_total_us: float | None
    complete: bool
    cliff: str | None
    launches: list[ModelLaunch] = field(repr=False)

    @classmethod
    def read(cls, step: Document) -> Self:
        return cls.of(step, launches=[ModelLaunch.read(launch) for launch in step["launches"]])


@dataclass(frozen=True)
class KvCache(Record):
    """At most `tokens` fit beside the weights, in requests of `context` tokens each."""

    tokens: int
    context: int
    bytes_per_token: float
    bytes_per_request: int


@dataclass(frozen=True)
class Deployment(Record):
    """One chip, scheme and parallel size. If the model does not load so, `error` says why and there are no steps."""

    soc: str
    scheme: str | None
    tp: int
    dp: int
    ep: int
    error: str | None
    weight_bytes: int | None
    expert_bytes: int | None
    fits: bool | None
    kv_cache: KvCache | None
    can_fuse_mc2: bool | None
    capture_sizes: list[int]
    steps: list[ModelStep] = field(repr=False)

    @classmethod
    def read(cls, deployment: Document) -> Self:
        return cls.of(
            deployment,
            kv_cache=deployment.get("kv_cache") and KvCache.of(deployment["kv_cache"]),
            capture_sizes=(deployment.get("capture") or {}).get("sizes", []),
            steps=[ModelStep.read(step) for step in deployment.get("steps", [])],
        )


@dataclass(frozen=True)
class ModelTimes(Result):
    """`steps` are those of the first deployment that loads."""

    model: str
    steps: list[ModelStep]
    deployments: list[Deployment]
    left_out: list[str] = field(repr=False)
    notes: list[str] = field(repr=False)


@dataclass(frozen=True)
class Finding(Record):
    severity: Literal["error", "warning"]
    check: str
    tensor: str
    message: str


@dataclass(frozen=True)
class Audit(Result):
    """True if there is no error."""

    format: str
    dtype: str
    error_count: int
    warning_count: int
    findings: list[Finding]

    def __bool__(self) -> bool:
        return self.error_count == 0


@with_keywords
def model(  # type: ignore[misc]
    path: Path, *, soc: Path | Iterable[Path] | None = None, **options: Unpack[ModelOptions]
) -> ModelTimes:
    """Lists and times the int8 launches of a step. `path` is a config.json or its folder.

    Several chips, or several values of `scheme`, `tp` or `dp`, are compared in every combination.
    """
    socs = [] if soc is None else [soc] if isinstance(soc, str | os.PathLike) else list(soc)
    if soc is not None and not socs:
        raise InputError("soc needs at least one value")
    found = document_of(_core.model(path, [*(("soc", os.fspath(each)) for each in socs), *given_fields(options)]))
    deployments = [Deployment.read(each) for each in found["deployments"]]
    return ModelTimes.of(found, deployments=deployments, steps=next(each.steps for each in deployments if each.steps))


@with_keywords
def audit(folder: Path, **options: Unpack[AuditOptions]) -> Audit:
    """What will go wrong when this msmodelslim or compressed-tensors checkpoint is served."""
    found = document_of(_core.audit(folder, given_fields(options)))
    return Audit.of(found, findings=[Finding.of(each) for each in found["findings"]])
