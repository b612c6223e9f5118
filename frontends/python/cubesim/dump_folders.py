"""The calls in a folder that msprobe has dumped: those that dump.json lists, and those whose tensors are there."""

import json
import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cubesim import _core
from cubesim.errors import InputError
from cubesim.options import Document

INDEX = "dump.json"
STEP_OR_RANK = re.compile(r"(step|rank|proc)\d+")  # a process without a rank has its id
ARCHIVE_METADATA = "__MACOSX"  # a zip file from macOS repeats its folders below this one

# NPU.npu_quant_matmul.0.forward, whose tensors end in .input.1.pt, .kwargs.bias.pt and so on
CALL = re.compile(r"(?:\w+\.)+?(?P<operator>\w+)\.(?P<number>\d+)\.forward")
DUMPED_TENSOR = re.compile(rf"(?P<call>{CALL.pattern})\.(?P<role>(?:input|kwargs|output)\.[\w.]+)\.pt")


def dumped_tensors(folder: Path) -> list[re.Match[str]]:
    return [found for path in folder.glob("*.pt") if (found := DUMPED_TENSOR.fullmatch(path.name))]


def listed_roles(entry: Any, role: str) -> Iterator[str]:
    """Of the tensors in part of a call's record. msprobe saves none that is empty."""
    if isinstance(entry, dict) and isinstance(entry.get("shape"), list):
        if 0 not in entry["shape"]:
            yield role
    elif isinstance(entry, dict | list):
        for key, each in entry.items() if isinstance(entry, dict) else enumerate(entry):
            yield from listed_roles(each, f"{role}.{key}")


@dataclass
class DumpedCall:
    name: str
    operator: str
    number: int
    files: dict[str, Path] = field(default_factory=dict)  # by role, such as "input.0"
    record: Document = field(default_factory=dict)  # its entry in dump.json, which has what is not a tensor

    def absent_roles(self) -> list[str]:
        parts = {"input": "input_args", "kwargs": "input_kwargs", "output": "output"}
        listed = (role for part, key in parts.items() for role in listed_roles(self.record.get(key), part))
        return [role for role in listed if role not in self.files]

    def scalar(self, position: int | None, name: str) -> Any:
        by_position: dict[int | None, Any] = dict(enumerate(self.record.get("input_args", [])))
        entry = by_position.get(position, self.record.get("input_kwargs", {}).get(name))
        return entry.get("value") if isinstance(entry, dict) else None


@dataclass
class DumpFolder:
    """The tensors of one step on one rank."""

    path: Path
    index: Document  # its dump.json, or nothing
    is_hollow: bool = False  # only its name shows that it belongs to the dump

    def calls(self, operators: Collection[str]) -> list[DumpedCall]:
        """In the order in which they ran, as far as the dump tells it."""
        records = self.index.get("data", {})
        tensors = dumped_tensors(self.path)
        calls: dict[str, DumpedCall] = {}
        # Without a list, a layer's quantize is taken to come before its matmul.
        tensors.sort(key=lambda found: (int(found["number"]), "matmul" in found["operator"], found["call"]))
        for name in [*records, *(found["call"] for found in tensors)]:
            if (call := CALL.fullmatch(name)) and call["operator"] in operators:
                calls[name] = DumpedCall(name, call["operator"], int(call["number"]), record=records.get(name) or {})
        for found in tensors:
            if found["call"] in calls:
                calls[found["call"]].files[found["role"]] = self.path / found.string
        return list(calls.values())


def read_index(tensor_folder: Path) -> Document:
    """msprobe's dump.json lies beside or above the tensors."""
    for file in (tensor_folder / INDEX, Path(os.path.abspath(tensor_folder)).parent / INDEX):
        if file.is_file():
            _core.require_no_lfs_pointer(file)
            try:
                index: Document = json.loads(file.read_bytes())
                return index | {"data": {name: dict(record or {}) for name, record in index["data"].items()}}
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{file}: it is not msprobe's list of calls: {error!r}") from None
    return {}


def natural_order(path: Path) -> list[tuple[str, int]]:
    """step2 comes before step10."""
    return [(text, int(digits or 0)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]


def folders_below(root: Path) -> list[Path]:
    """Links are followed, and each folder is listed once: under its own name, if it has one below `root`."""
    found: dict[Path, Path] = {}
    waiting = deque([root])
    while waiting:
        folder = waiting.popleft()
        if found.setdefault(folder.resolve(), folder) != folder:
            continue
        for entry in sorted(folder.iterdir(), key=natural_order):
            if entry.is_dir():
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)
            elif not entry.suffix and not entry.exists():
                raise InputError(f"{entry}: it is a link to {entry.readlink()}, which is not there")
    return sorted(found.values(), key=natural_order)


def dump_folders(root: Path) -> list[DumpFolder]:
    """A dump.json counts even if none of its tensors has arrived, and so does the folder of a step or a rank."""
    try:
        folders = folders_below(root)
        filled = {folder for folder in folders if dumped_tensors(folder)}
        covered = {folder.parent for folder in filled if not (folder / INDEX).is_file()}
        filled |= {folder for folder in folders if (folder / INDEX).is_file() and folder not in covered}
        above = {parent for folder in filled for parent in folder.parents}
        hollow = {
            folder
            for folder in set(folders) - filled - above
            if STEP_OR_RANK.fullmatch(folder.name) and ARCHIVE_METADATA not in folder.parts
        }
        return [
            DumpFolder(folder, read_index(folder)) if folder in filled else DumpFolder(folder, {}, is_hollow=True)
            for folder in folders
            if folder in filled or folder in hollow
        ]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
