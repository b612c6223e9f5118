"""Each device has a generator of its own."""

from typing import Any

import torch

from .devices import device_count, index_of


def generator_of(device: Any = None) -> torch.Generator:
    generator: torch.Generator = torch.ops.cubesim.default_generator(index_of(device))
    return generator


def manual_seed(seed: int) -> None:
    generator_of().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for index in range(device_count()):
        generator_of(index).manual_seed(int(seed))


def seed() -> None:
    generator_of().seed()


def initial_seed() -> int:
    return generator_of().initial_seed()


def get_rng_state(device: Any = None) -> torch.Tensor:
    return generator_of(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: Any = None) -> None:
    generator_of(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: list[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
