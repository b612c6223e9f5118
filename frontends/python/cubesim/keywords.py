"""The types of the keyword arguments. They are the command line's options, with underscores, from the core's table."""

import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from typing_extensions import Unpack

__all__ = ["DType", "Path", "Unpack", "with_keywords"]

Path = str | os.PathLike[str]
DType = Any  # a NumPy or torch type, or a name such as "bfloat16"

Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(function: Function) -> Function:
    """Lets `help` and `inspect` show the keywords that `**options: Unpack[...]` stands for."""
    signature = inspect.signature(function)
    *named, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in get_args(rest.annotation)[0].__annotations__.items()
        if name not in signature.parameters
    ]
    function.__dict__["__signature__"] = signature.replace(parameters=[*named, *keywords, rest])
    return function
