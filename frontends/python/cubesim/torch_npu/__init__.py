"""A stand-in for torch_npu, so that PyTorch code written for Ascend runs on the CPU with the device's int8 arithmetic.

Nothing changes until it is asked for, in one of three ways:

    cubesim.torch_npu.install(soc="910B3")
    python -m cubesim.torch_npu script.py
    pytest -p cubesim.torch_npu
"""

import sys
from typing import Any

from cubesim.extras import require_extra
from cubesim.keywords import Path

__all__ = ["install"]


def install(soc: Path | None = None, *, allow_cann9: bool | None = None) -> None:
    """Makes `import torch_npu` give the stand-in, in this process only. A later call changes the chip.

    Without `soc`, the chip is that of CUBESIM_SOC, or else the Ascend910B3. A per-token scale on the 310P needs
    `allow_cann9`, or CUBESIM_ALLOW_CANN9=1.
    """
    require_extra("torch", "torch", "cubesim.torch_npu")
    imported = sys.modules.get("torch_npu")
    if imported is not None and not imported.__name__.startswith(__name__):
        raise ImportError("the real torch_npu has been imported already: install the stand-in before that")

    from cubesim.torch_npu import device, stand_in

    device.choose_chip(soc, allow_cann9)
    stand_in.take_over()


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--cubesim-soc", metavar="NAME", help="the Ascend chip that torch_npu's stand-in simulates")


def pytest_load_initial_conftests(early_config: Any) -> None:
    """This comes before any conftest.py, which may import torch_npu."""
    install(early_config.known_args_namespace.cubesim_soc)
