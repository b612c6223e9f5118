"""Keyword arguments, as the text fields that the command line also fills in."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cubesim.dtypes import dtype_name
from cubesim.errors import CubesimWarning, InputError

Fields = list[tuple[str, str]]
Document = dict[str, Any]


def text_of(name: str, value: object, separator: str = ",") -> str:
    if type(value) is str or (type(value) is int and not name.endswith("dtype")):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Iterable) and not isinstance(value, type) and hasattr(value, "tolist"):  # NumPy's or torch's
        return text_of(name, value.tolist(), separator)
    if isinstance(value, Mapping):
        return ",".join(f"{key}={text_of(key, each, '/')}" for key, each in value.items())
    if isinstance(value, tuple) and name == "trace_window":
        return ":".join(map(str, value))
    if isinstance(value, range) and value and value.step > 0 and not name.endswith(("batch", "trace_cores")):
        return f"{value.start}:{value[-1]}:{value.step}"
    if isinstance(value, Iterable) and not isinstance(value, type):
        # In a sweep, a list of batches may hold shapes.
        return separator.join(text_of(name, each, "x") for each in value)
    return dtype_name(value) if name.endswith("dtype") else str(value)


def given_fields(options: Mapping[str, object]) -> Fields:
    return [(name, text_of(name, value)) for name, value in options.items() if value is not None] if options else []


def path_text(path: str | os.PathLike[str] | None) -> str:
    if path == "":
        raise InputError("a path must not be empty")
    return "" if path is None else os.fspath(path)


def warn_of(document: Document, stacklevel: int = 3) -> None:
    """Issues the document's warnings, by default as from the caller's caller."""
    for warning in document.get("warnings", ()):
        warnings.warn(warning, CubesimWarning, stacklevel=stacklevel)


def document_of(text: str) -> Document:
    document: Document = json.loads(text)
    warn_of(document, stacklevel=4)
    return document
