"""Writes the patterns that declare the keywords of _core as TypedDicts in its stub. Usage: FOLDER_OF_CORE FILE"""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
lines = [
    "_core.design$:",  # design/cores.pyi documents it by hand
    "_core.__prefix__:",
    r"    \from collections.abc import Iterable, Mapping",
    r"    \from typing import Any, SupportsIndex, TypedDict",
]
for name, keywords in vars(importlib.import_module("_core")).items():
    if name.endswith("Options"):
        lines += [f"_core.{name}$:", f"    class {name}(TypedDict, total=False):"]
        lines += [f"        {keyword}: {annotation}" for keyword, annotation in keywords.__annotations__.items()]
Path(sys.argv[2]).write_text("\n".join(lines) + "\n")
