"""The tensors of one call in a folder that msprobe has dumped."""

import itertools
import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubesim import _core
from cubesim.dump_folders import DumpedCall
from cubesim.dump_weights import CheckpointWeights
from cubesim.errors import InputError
from cubesim.extras import require_extra

# What msprobe may leave out, alone or as a list, because it is NZ.
ABSENT_WEIGHT = re.compile(r"(input\.1|kwargs\.(x2|weight))(\.\d+)?")


def load_pt(path: Path) -> Any:
    """Only tensors are unpickled, so a file from elsewhere cannot run code."""
    require_extra("torch", "torch", f"reading {path.name}")
    import torch

    _core.require_no_lfs_pointer(path)
    try:
        if path.stat().st_size == 0:
            raise EOFError("the file is empty")
        tensor = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path}: it is not a plain tensor; on the device, save it with torch.save(x.cpu(), ...)"
        ) from None
    except (OSError, EOFError, RuntimeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path}: it is damaged, or torch.save did not write it ({error!r})") from None
    if not isinstance(tensor, torch.Tensor):
        raise InputError(f"{path}: it holds a {type(tensor).__name__}, and not one tensor")
    return tensor


@dataclass
class Arguments:
    """The tensors of a dumped call. Each may have been passed by position or by name, and so has several roles."""

    call: DumpedCall
    checkpoint: CheckpointWeights | None

    def has(self, *roles: str) -> bool:
        return any(role in self.call.files for role in roles)

    def tensor(self, *roles: str) -> Any:
        return next((load_pt(self.call.files[role]) for role in roles if self.has(role)), None)

    def required(self, *roles: str) -> Any:
        if not self.has(*roles):
            raise InputError(f"the dump has no {self.call.name}.{roles[0]}.pt")
        return self.tensor(*roles)

    def stacked(self, *roles: str) -> Any:
        """A tensor, or a list of them as one. A list of one already holds all experts."""
        import torch

        if self.has(*roles):
            return self.tensor(*roles)
        items = (self.tensor(*(f"{role}.{index}" for role in roles)) for index in itertools.count())
        tensors = list(itertools.takewhile(lambda tensor: tensor is not None, items))
        return torch.stack(tensors) if len(tensors) > 1 else next(iter(tensors), None)

    def require_listed(self) -> None:
        """An optional tensor that did not arrive must not be taken for one that was not passed."""
        if not self.call.files:
            raise InputError("dump.json lists it, but its tensors are absent")
        roles = self.call.absent_roles()
        if "matmul" in self.call.operator:
            roles = [role for role in roles if not ABSENT_WEIGHT.fullmatch(role)]
        if absent := [f"{self.call.name}.{role}.pt" for role in roles]:
            raise InputError(f"dump.json lists tensors that are absent: {', '.join(absent)}")

    def weights_for(self, scale: Any, k: int) -> Iterator[Any]:
        """The (k, n) weights of the checkpoint that may be the one that the dump lacks."""
        if self.checkpoint is None:
            raise InputError(
                "the dump has no weight for it, and msprobe 26.1 and later saves none that is NZ: name the model's "
                "folder with --checkpoint"
            )
        return (weight.T.contiguous() for weight in self.checkpoint.candidates(scale, k))

    def experts_for(self, scales: Any, k: int) -> Iterator[Any]:
        """The same for a stack of experts, with a row of `scales` each."""
        import torch

        return map(torch.stack, zip(*(self.weights_for(scale, k) for scale in scales), strict=False))
