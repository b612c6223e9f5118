"""Compiles the backend against the installed torch, once for each version of either."""

import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

SOURCES = Path(__file__).parent
TORCH = Path(torch.__file__).parent
FLAGS = ["-std=c++20", "-O1", "-DNDEBUG", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-s"]


def library_name() -> str:
    digest = hashlib.sha256(repr((torch.version.git_version, platform.machine(), platform.libc_ver(), FLAGS)).encode())
    for source in sorted(SOURCES.glob("*.[ch]pp")):
        digest.update(source.read_bytes())
    return f"npu-torch{torch.__version__}-{digest.hexdigest()[:16]}.so"


def compile_to(library: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if shutil.which(compiler[0]) is None:
        raise ImportError(
            f"cubesim builds its npu device for torch {torch.__version__} on first use, but there is no compiler "
            f"{compiler[0]}: install GCC 11 or later (apt install g++), or name a C++20 compiler in CXX"
        )
    print(f"cubesim: building the npu device for torch {torch.__version__}; this happens once", file=sys.stderr)
    partial = library.with_suffix(".partial")
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    folders = [f"-I{SOURCES}", f"-I{TORCH / 'include'}", f"-L{TORCH / 'lib'}"]
    # torch's headers take most of the time, so all the sources are one unit.
    done = subprocess.run(
        [*compiler, *FLAGS, abi, *folders, "-x", "c++", "-", "-o", partial, "-lc10", "-ltorch_cpu"],
        input="".join(f'#include "{source.name}"\n' for source in sorted(SOURCES.glob("*.cpp"))),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        raise ImportError(
            f"{compiler[0]} could not build cubesim's npu device for torch {torch.__version__}. It needs C++20, as in "
            f"GCC 11 or later; CXX names another compiler.\n{done.stderr[:4000]}"
        )
    with partial.open("rb") as written:
        os.fsync(written.fileno())
    partial.replace(library)


def load_from(folder: Path) -> None:
    """Of several processes that start together, one builds and the others wait for it."""
    library = folder / library_name()
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with library.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not library.exists():
                compile_to(library)
    try:
        torch.ops.load_library(library)
    except OSError as error:
        raise ImportError(f"cannot load {library}: {error.__cause__}. Delete it, and it is built again") from None


def load() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "cubesim"
    try:
        load_from(cache)
    except OSError as error:
        print(f"cubesim: cannot keep the npu device in {cache} ({error.strerror}): set XDG_CACHE_HOME", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            load_from(Path(folder))
