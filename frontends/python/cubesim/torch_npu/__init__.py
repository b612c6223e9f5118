"""A stand-in for torch_npu: a real PyTorch device "npu" on the CPU, with the chip's int8 arithmetic and times.

Nothing changes until it is asked for, in one of three ways. The last two also reach every child process.

    cubesim.torch_npu.install(soc="910B3")
    python -m cubesim.torch_npu script.py
    pytest -p cubesim.torch_npu
"""

import importlib
import importlib.metadata
import os
import sys
from typing import Any

from cubesim.extras import require_extra
from cubesim.keywords import Path
from cubesim.torch_npu import chip

__all__ = ["install"]

# The package torch_npu, its entry point for `import torch`, and bin/npu-smi. The entry point is in an .egg-info,
# since a wheel cannot hold a second .dist-info.
SITE = os.path.join(os.path.dirname(__file__), "site")
LOWEST_TORCH = (2, 10)


def install(soc: Path | None = None, *, allow_cann9: bool | None = None) -> None:
    """Adds the device "npu" to torch, and makes `import torch_npu` give the stand-in. A later call changes the chip.

    Without `soc`, the chip is that of CUBESIM_SOC, or else the Ascend910B3. A per-token scale on the 310P needs
    `allow_cann9`, or CUBESIM_ALLOW_CANN9=1.
    """
    require_extra("torch", "torch", "cubesim.torch_npu")
    imported = sys.modules.get("torch_npu")
    if imported is not None and "cubesim" not in str(getattr(imported, "__version__", "")):
        raise ImportError("the real torch_npu has been imported already: install the stand-in before that")
    version = importlib.metadata.version("torch")
    if tuple(map(int, version.split(".")[:2])) < LOWEST_TORCH:
        raise ImportError(f"cubesim.torch_npu needs torch {'.'.join(map(str, LOWEST_TORCH))} or later, not {version}")

    chip.choose(soc, allow_cann9)
    if SITE not in sys.path:
        sys.path.insert(0, SITE)
    importlib.import_module("torch_npu")


def install_for_launch(soc: Path | None) -> None:
    """Installs the stand-in here and in every process that this one starts. A child keeps its parent's chip."""
    install(soc or chip.options.get("soc"), allow_cann9=chip.options.get("allow_cann9"))
    os.environ["_CUBESIM_PYTHON"] = sys.executable
    for variable, folder in [("PYTHONPATH", SITE), ("PATH", os.path.join(SITE, "bin"))]:
        others = [each for each in os.environ.get(variable, "").split(os.pathsep) if each not in ("", folder)]
        os.environ[variable] = os.pathsep.join([folder, *others])


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--cubesim-soc", metavar="NAME", help="the Ascend chip that torch_npu's stand-in simulates")


def pytest_load_initial_conftests(early_config: Any) -> None:
    """This comes before any conftest.py, which may import torch_npu or look for npu-smi."""
    install_for_launch(early_config.known_args_namespace.cubesim_soc)
