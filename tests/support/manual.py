"""The manual's pages, and the examples in them."""

import re
import subprocess
from typing import NamedTuple

from product import ROOT

TASK_PAGES = sorted(ROOT.glob("docs/*.md"))
REFERENCE_PAGES = sorted(ROOT.glob("docs/*/**/*.md"))
PAGES = {path.name: path for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *TASK_PAGES, *REFERENCE_PAGES)}
FENCE = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEXT_COMMAND = "== the next command =="


class Command(NamedTuple):
    text: str
    shown: list[str]


def blocks_of(page, *languages):
    found = FENCE.findall(PAGES[page].read_text())
    return [(language, text) for exempt, language, text in found if language in languages and not exempt]


def commands_of(page):
    """Each `sh` block whole, and each command of a `console` block with the lines below it."""
    commands = []
    for language, text in blocks_of(page, "sh", "console"):
        if language == "sh":
            commands.append(Command(text, []))
            continue
        assert text.startswith("$ "), text
        for command, output in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            commands.append(Command(command, [line for line in output.splitlines() if line != "..."]))
    return commands


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def assert_commands_print(commands):
    """They run in one shell."""
    shell = f"echo '{NEXT_COMMAND}'\n".join(command.text for command in commands)
    outputs = output_of("bash", "-euo", "pipefail", "-c", shell).split(NEXT_COMMAND)
    for command, output in zip(commands, outputs, strict=True):
        remaining = iter(output.splitlines())
        for line in command.shown:
            assert line in remaining, f"{command.text}does not print\n{line}\nbut\n{output}"
