"""`import torch` calls this wherever this folder is on the path, as it would load the real torch_npu."""

import importlib
import importlib.util


def load() -> None:
    """A child process inherits the path even if it is another Python, which has no cubesim."""
    if importlib.util.find_spec("cubesim") is not None:
        importlib.import_module("torch_npu")
