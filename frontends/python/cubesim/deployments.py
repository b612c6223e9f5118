"""`model` and `audit`: a whole model's int8 time from its configuration, and the faults in its checkpoint."""

import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, SupportsIndex, TypedDict

from typing_extensions import Self

from cubesim import _core
from cubesim.dtypes import dtype_name
from cubesim.keywords import DType, Path, Unpack, with_keywords
from cubesim.options import Document, document_of, fields_of, path_text
from cubesim.results import Record, Result

Sizes = SupportsIndex | Iterable[SupportsIndex]


class ChipOptions(TypedDict, total=False):
    set: Mapping[str, float] | str | None
    bank: Path | None
    allow_cann9: bool | None


class ModelOptions(ChipOptions, total=False):
    warm_weights: bool | None
    cold_activations: bool | None
    static_graph: bool | None
    no_k_stagger: bool | None
    threads: int | None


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
class Deployment(Record):
    """One chip and parallel size. If the model does not load so, `error` says why and there are no steps."""

    soc: str
    tp: int
    dp: int
    ep: int
    error: str | None
    weight_bytes: int | None
    fits: bool | None
    capture_sizes: list[int]
    steps: list[ModelStep] = field(repr=False)

    @classmethod
    def read(cls, deployment: Document) -> Self:
        return cls.of(
            deployment,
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


def listed(sizes: Sizes) -> list[int]:
    return [operator.index(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]


@with_keywords
def model(
    path: Path,
    *,
    tokens: Sizes | None = None,
    soc: Path | Iterable[Path] | None = None,
    tp: Sizes = 1,
    dp: Sizes = 1,
    expert_parallel: bool = False,
    scheme: str | None = None,
    dtype: DType = None,
    nd_weights: bool = False,
    decode_only: bool = False,
    group_sizes: Sizes = (),
    largest_graph: int | None = None,
    graphs: int | None = None,
    no_timing: bool = False,
    tune: bool = False,
    effort: float = 1,
    emit_bank: Path | None = None,
    **options: Unpack[ModelOptions],
) -> ModelTimes:
    """Lists and times the int8 launches of a step. `path` is a config.json or its folder.

    Several chips, or several values of `tp` or `dp`, are compared in every combination.
    """
    chosen = _core.ModelOptions()
    chosen.tp, chosen.dp, chosen.group_sizes = listed(tp), listed(dp), listed(group_sizes)
    chosen.expert_parallel, chosen.nd_weights, chosen.decode_only = expert_parallel, nd_weights, decode_only
    chosen.tune, chosen.effort, chosen.emit_bank = tune, effort, path_text(emit_bank)
    if tokens is not None:
        chosen.tokens = listed(tokens)
    if largest_graph is not None:
        chosen.largest_graph = largest_graph
    if graphs is not None:
        chosen.most_graphs = graphs
    socs: Iterable[Path | None] = [soc] if soc is None or isinstance(soc, str | os.PathLike) else soc
    chips = [fields_of({"soc": each, **options}) for each in socs]
    found = document_of(
        _core.model(path, chips, chosen, scheme, None if dtype is None else dtype_name(dtype), not no_timing)
    )
    deployments = [Deployment.read(each) for each in found["deployments"]]
    return ModelTimes.of(found, deployments=deployments, steps=next(each.steps for each in deployments if each.steps))


@with_keywords
def audit(
    folder: Path,
    *,
    soc: Path | None = None,
    dtype: DType = None,
    tp: int = 1,
    dp: int = 1,
    expert_parallel: bool = False,
    nd_weights: bool = False,
    read_weights: bool = False,
    **options: Unpack[ChipOptions],
) -> Audit:
    """What will go wrong when this msmodelslim or compressed-tensors checkpoint is served."""
    name = None if dtype is None else dtype_name(dtype)
    fields = fields_of({"soc": soc, **options})
    found = document_of(_core.audit(folder, fields, name, tp, dp, expert_parallel, nd_weights, read_weights))
    return Audit.of(found, findings=[Finding.of(each) for each in found["findings"]])
