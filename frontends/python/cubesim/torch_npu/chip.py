"""Which chip the npu devices have. Child processes inherit the choice."""

import json
import os
from types import SimpleNamespace
from typing import Any

from cubesim import _core
from cubesim.keywords import Path
from cubesim.options import given_fields

INSTALLED = 8
INHERITED = "_CUBESIM_NPU_OPTIONS"

options: dict[str, Any] = json.loads(os.environ.get(INHERITED, "{}"))


def choose(soc: Path | None, allow_cann9: bool | None) -> None:
    _core.choose_npu_chip(given_fields({"soc": soc}))
    options.clear()
    if soc is not None:
        options["soc"] = os.path.abspath(soc) if os.path.isfile(soc) else os.fspath(soc)
    if allow_cann9 is not None:
        options["allow_cann9"] = bool(allow_cann9)
    os.environ[INHERITED] = json.dumps(options)


def properties() -> SimpleNamespace:
    return SimpleNamespace(**_core.chip_properties(given_fields(options)))
