"""A checkpoint's tensors, read so that loading needs little more memory than the model that it makes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from cubesim.options import Document


def name_in_decoder(name: str, plan: Document) -> str:
    """A multimodal checkpoint keeps its decoder under a longer prefix than the decoder's own class has."""
    if name.startswith(plan["head"]):
        return "lm_head" + name.removeprefix(plan["head"])
    is_nested = "language_model." in plan["prefix"] and name.startswith(plan["prefix"])
    return "model." + name.removeprefix(plan["prefix"]) if is_nested else name


class Checkpoint:
    """`tensors` goes by the decoder's names, and has only the shapes of the int8 weights."""

    def __init__(self, folder: Path, plan: Document) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.stored_weights: dict[str, tuple[Path, str]] = {}
        left_out = set(plan["left_out"])
        for file in plan["files"]:
            with safe_open(folder / file, "pt") as contents:
                for stored in sorted(set(contents.keys()) - left_out):
                    name, header = name_in_decoder(stored, plan), contents.get_slice(stored)
                    if name.endswith(".weight") and header.get_dtype() == "I8":
                        self.stored_weights[name] = folder / file, stored
                        self.tensors[name] = torch.empty(header.get_shape(), dtype=torch.int8, device="meta")
                    else:
                        self.tensors[name] = contents.get_tensor(stored)

    def weights_of(self, layers: Iterable[str]) -> dict[str, Tensor]:
        """Their files are mapped anew, so that the pages that were read go with these tensors."""
        by_file = defaultdict(list)
        for layer in layers:
            file, stored = self.stored_weights[f"{layer}.weight"]
            by_file[file].append((layer, stored))
        weights: dict[str, Tensor] = {}
        for file, names in by_file.items():
            with safe_open(file, "pt") as contents:
                weights |= {layer: contents.get_tensor(stored) for layer, stored in names}
        return weights


class Placeholder(Tensor):
    """Zeros of any shape without memory, which stay so when Transformers stacks and joins the experts' weights."""

    @staticmethod
    def of(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        return torch.zeros((), dtype=dtype).expand(*shape).as_subclass(Placeholder)

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.stack, torch.cat) and args and all(isinstance(each, cls) for each in args[0]):
            with torch._C.DisableTorchFunctionSubclass():
                shapes = [torch.empty(each.shape, dtype=each.dtype, device="meta") for each in args[0]]
            joined = func(shapes, *args[1:], **(kwargs or {}))
            return cls.of(joined.shape, joined.dtype)
        return super().__torch_function__(func, types, args, kwargs)  # type: ignore[no-untyped-call]
