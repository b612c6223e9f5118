"""The engine's findings, with its line numbers turned back into lines of Python."""

import linecache
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from cubesim.errors import InputError


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class ProgramError(InputError):
    """An illegal instruction, an overflowing buffer, a race, a deadlock, or an output made of unwritten bytes."""

    def __init__(self, reason: str, lines: Sequence[SourceLine] = ()) -> None:
        quoted = [f'  File "{each.file}", line {each.line}\n    {each.text}'.rstrip() for each in lines]
        super().__init__("\n".join([reason, *quoted]))
        self.reason = reason
        self.lines = list(lines)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.reason, self.lines)


def source_line(number: int, files: Sequence[str], lines_per_file: int) -> SourceLine:
    return SourceLine(files[number // lines_per_file], number % lines_per_file)


def located_assumptions(sentences: Sequence[str], files: Sequence[str], lines_per_file: int) -> list[str]:
    return [
        re.sub(r"^line (\d+)", lambda match: str(source_line(int(match[1]), files, lines_per_file)), sentence)
        for sentence in sentences
    ]


def located(message: bytes, numbers: Sequence[int], files: Sequence[str], lines_per_file: int) -> ProgramError:
    lines = {number: source_line(number, files, lines_per_file) for number in numbers}
    text = message.decode(errors="replace")
    reason = re.sub(r"\bline (\d+)", lambda match: str(lines.get(int(match[1]), match[0])), text)
    return ProgramError(reason, list(lines.values()))
