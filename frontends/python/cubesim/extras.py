"""Packages that only some features need."""

import importlib.util


def require_extra(module: str, extra: str, feature: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"{feature} needs {module}: install it with `pip install 'cubesim[{extra}]'`")
