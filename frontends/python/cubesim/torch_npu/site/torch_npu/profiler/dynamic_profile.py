"""Profiles that a daemon or a changed file starts while a program runs. There is no such daemon here."""

from cubesim.errors import not_modelled


def init(path: str) -> None:
    raise not_modelled("dynamic profiling: use torch_npu.profiler.profile, or CUBESIM_PROFILE")


def step() -> None:
    """Nothing has been asked for."""
