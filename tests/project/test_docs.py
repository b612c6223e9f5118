"""The manual's examples run and print what it shows, and its links and options exist."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from checkpoints import Checkpoint
from manual import FENCE, PAGES, REFERENCE_PAGES, TASK_PAGES, assert_commands_print, blocks_of, commands_of, output_of
from product import BUILD, ROOT, cubesim, layer

import cubesim as package

# These pages' commands install and benchmark. tests/design runs the Python of own-kernels.md, and checks its results.
# tests/engine follows serving.md.
NOT_RUN = {"building.md", "performance.md", "own-kernels.md", "serving.md"}
WITH_EXAMPLES = [page for page in PAGES if page not in NOT_RUN and blocks_of(page, "python", "sh", "console")]


def make_checkpoint(name):
    Checkpoint().save(name)


def make_profile(name):
    cubesim(f"run --m 16 --k 4096 --n 4096 --per-token --profile {name}")


def make_dump(name):
    import torch

    x1, x2, scale = layer().values()
    out = package.npu_quant_matmul(x1, x2, scale, output_dtype=np.float16)
    Path(name).mkdir()
    for role, tensor in {"input.0": x1, "input.1": x2, "input.2": scale, "output.0": out}.items():
        torch.save(torch.from_numpy(tensor), f"{name}NPU.npu_quant_matmul.0.forward.{role}.pt")


# What the manual expects its reader to bring, by the name that it uses.
READERS_FILES = {"my-checkpoint": make_checkpoint, "kernel_details.csv": make_profile, "dump/": make_dump}


@pytest.fixture(autouse=True)
def installed_build(monkeypatch, tmp_path_factory):
    """Programs find this build as if it were installed. They share bytecode, since compiling torch takes seconds."""
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("PYTHONPATH", f"{BUILD}/python:{ROOT}/reports")
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run_and_print_what_is_shown(page):
    """A page's Python runs first, as one script, and then its commands, in one shell."""
    python = "\n".join(text for _, text in blocks_of(page, "python"))
    commands = commands_of(page)
    shutil.copytree(ROOT / "examples", "examples")
    for name, make in READERS_FILES.items():
        if name in python + "".join(command.text for command in commands):
            make(name)

    if python:
        output_of(sys.executable, "-c", python)
    if commands:
        assert_commands_print(commands)


def test_the_examples_of_a_chip_and_of_a_table_are_read():
    Path("soc.toml").write_text(blocks_of("socs.md", "toml")[0][1])
    cubesim("run --soc soc.toml --m 16 --k 256 --n 256")
    Path("runs.csv").write_text(blocks_of("profiles.md", "text")[0][1])
    cubesim("correlate runs.csv --max-error 100")


def prose_of(path):
    return FENCE.sub("", path.read_text())


def anchors_of(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(path):
    without_code = re.sub(r"`[^`\n]*`", "", prose_of(path))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in links_of(PAGES[page]):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def files_linked_from(*paths):
    return {(path.parent / name).resolve() for path in paths for name, _ in links_of(path)}


def test_every_page_is_listed_and_every_picture_is_shown():
    index = PAGES["index.md"]
    assert files_linked_from(PAGES["README.md"]) >= {*TASK_PAGES, index, PAGES["CHANGELOG.md"]}
    assert files_linked_from(index) >= set(REFERENCE_PAGES) - {index}
    assert files_linked_from(*PAGES.values()) >= set(ROOT.glob("docs/images/*"))


def test_no_two_pages_share_a_name():
    """These tests know a page by its name, and would leave one of the two out."""
    assert set(PAGES.values()) >= {*TASK_PAGES, *REFERENCE_PAGES}


def test_a_newcomer_reads_at_most_eight_pages_and_ten_thousand_words():
    assert len(TASK_PAGES) <= 8
    assert sum(len(path.read_text().split()) for path in TASK_PAGES) <= 10_000


def test_every_page_that_the_source_names_exists():
    folders = ("base", "model", "traces", "sim", "kernels", "device", "studies", "frontends", "reports", "scripts")
    files = [path for folder in (*folders, "examples", "packaging") for path in (ROOT / folder).rglob("*")]
    sources = [
        path.read_text(errors="ignore") for path in files if path.is_file() and path.suffix not in (".csv", ".pyc")
    ]
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", "\n".join(sources)))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_manual_has_every_command_and_names_only_options_that_exist():
    commands = re.findall(r"^  (\w+)  ", cubesim("--help").stdout, re.MULTILINE)
    assert len(commands) >= 13
    assert all(f"`{command}`" in PAGES["commands.md"].read_text() for command in commands)
    options = {command: set(re.findall(r"--[\w-]+", cubesim(f"{command} --help").stdout)) for command in commands}
    options["tune"] |= set(re.findall(r"--[\w-]+", cubesim("tune --source x --help").stdout))
    for page, path in PAGES.items():
        for command, rest in re.findall(rf"\bcubesim ({'|'.join(commands)}) ([^`\n]*)", path.read_text()):
            assert set(re.findall(r"--[\w-]+", rest)) <= options[command], f"{page}: cubesim {command} {rest}"
