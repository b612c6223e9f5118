"""The types of the keyword arguments. They are the command line's options, with underscores."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_type_hints

from typing_extensions import Unpack

__all__ = ["CallOptions", "OperatorOptions", "Path", "RunOptions", "Unpack", "with_keywords"]

Path = str | os.PathLike[str]
DType = Any  # a NumPy or torch type, or a name such as "bfloat16"


class OperatorOptions(TypedDict, total=False):
    soc: Path | None
    set: Mapping[str, float] | str | None
    bank: Path | None
    allow_cann9: bool | None
    no_blind_spot: bool | None
    cann8_quantizer: bool | None
    tile: Mapping[str, int | str] | str | None
    x2_format: Literal["nz", "nd"] | None
    warm_weights: bool | None
    cold_activations: bool | None
    static_graph: bool | None
    no_k_stagger: bool | None
    threads: int | None
    saturate: bool | None


class CallOptions(OperatorOptions, total=False):
    op: str | None
    batch: Sequence[int] | int | None
    x2_batch: Sequence[int] | int | None
    transpose_x1: bool | None
    transpose_x2: bool | None
    out_dtype: DType
    x2_scale_dtype: DType
    bias_dtype: DType
    per_token: bool | None
    per_tensor: bool | None
    batched_bias: bool | None
    group_sizes: Sequence[int] | Sequence[Sequence[int]] | None  # a sweep takes several lists
    experts: int | None
    group_list_type: int | None
    tuning_config: Sequence[int] | int | None
    x_dtype: DType
    scale_dtype: DType
    offset_dtype: DType
    smoothed: bool | None
    no_offset: bool | None
    div_mode: bool | None
    sqrt_mode: bool | None
    round_mode: Literal["round", "floor", "ceil", "trunc"] | None


class RunOptions(CallOptions, total=False):
    trace_cores: Sequence[int] | str | None
    trace_window: tuple[float, float] | str | None
    trace_slices: int | None


Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(function: Function) -> Function:
    """Lets `help` and `inspect` show the keywords that `**options: Unpack[...]` stands for."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in get_type_hints(get_args(rest.annotation)[0]).items()
    ]
    function.__dict__["__signature__"] = signature.replace(parameters=[*named, *keywords, rest])
    return function
