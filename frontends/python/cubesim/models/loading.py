"""From a W8A8 checkpoint to a Transformers model: the float parts load as usual, and the int8 ones are replaced."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from cubesim import _core
from cubesim.deployments import audit
from cubesim.dtypes import dtype_name
from cubesim.errors import InputError
from cubesim.keywords import Path as PathName
from cubesim.models.layers import DynamicLinear, GroupedLinear, Part, Serving, StaticLinear, W8A8Experts, fused_parts
from cubesim.options import fields_of

# vllm-ascend joins these along n and launches them as one, which can change the kernel and so the last bit.
FUSED_PROJECTIONS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"), ("q_a_proj", "kv_a_proj_with_mqa"))
ROUTED_EXPERT = re.compile(r"(?P<experts>.*\.experts)\.(?P<number>\d+)\.\w+")
MOST_ERRORS_SHOWN = 3


def read_tensors(folder: Path) -> dict[str, Tensor]:
    return {name: tensor for file in _core.weight_files(folder) for name, tensor in load_file(file).items()}


def take_int8_projections(tensors: dict[str, Tensor], dtype: torch.dtype) -> dict[str, dict[str, Tensor]]:
    """Leaves a placeholder that takes no memory for each weight and bias, so that Transformers misses nothing."""
    projections: dict[str, dict[str, Tensor]] = {
        name.removesuffix(".weight"): {}
        for name, tensor in tensors.items()
        if name.endswith(".weight") and tensor.dtype == torch.int8
    }
    for name in list(tensors):
        projection, _, role = name.rpartition(".")
        if projection in projections:
            tensor = projections[projection][role] = tensors.pop(name)
            if role in ("weight", "bias"):
                tensors[name] = torch.zeros((), dtype=dtype).expand(tensor.shape)
    return projections


def is_static(name: str, part: Part, description: Mapping[str, object]) -> bool:
    """msmodelslim says so; W8A8_MIX is dynamic in a plain server. Otherwise an input scale tells it."""
    return description[f"{name}.weight"] == "W8A8" if description else "input_scale" in part


def launches_among(names: Mapping[str, Part]) -> Iterator[list[str]]:
    """The projections that each launch computes."""
    left = dict.fromkeys(names)
    for name in names:
        parent, _, own = name.rpartition(".")
        siblings = next(([f"{parent}.{each}" for each in group] for group in FUSED_PROJECTIONS if own in group), [name])
        launch = siblings if all(each in names for each in siblings) else [name]
        if name in left:
            for each in launch:
                del left[each]
            yield launch


def replace_experts(model: nn.Module, projections: dict[str, dict[str, Tensor]], serving: Serving) -> None:
    """Takes the routed experts out of `projections`."""
    counts: dict[str, int] = defaultdict(int)
    for found in filter(None, map(ROUTED_EXPERT.fullmatch, projections)):
        counts[found["experts"]] = max(counts[found["experts"]], int(found["number"]) + 1)
    for layer, count in counts.items():
        gate_up, down = (
            GroupedLinear(
                [[projections.pop(f"{layer}.{number}.{each}") for each in parts] for number in range(count)], serving
            )
            for parts in (("gate_proj", "up_proj"), ("down_proj",))
        )
        model.set_submodule(layer, W8A8Experts(gate_up, down, model.get_submodule(layer).act_fn))  # type: ignore[arg-type]


def replace_linears(
    model: nn.Module, projections: Mapping[str, Part], description: Mapping[str, object], serving: Serving
) -> None:
    modules = dict(model.named_modules())
    for names in launches_among(projections):
        if not isinstance(modules.get(names[0]), nn.Linear):
            if names[0].rpartition(".")[0] not in modules:
                continue  # a layer for speculative decoding, which Transformers leaves out
            raise InputError(f"{names[0]} is int8 in the checkpoint, but is no linear layer of {type(model).__name__}")
        parts = [projections[name] for name in names]
        kind = StaticLinear if is_static(names[0], parts[0], description) else DynamicLinear
        for name, module in zip(
            names, fused_parts(kind(parts, serving), [len(part["weight"]) for part in parts]), strict=True
        ):
            model.set_submodule(name, module)


def refuse_errors(folder: Path, serving: Serving) -> None:
    chip = {name: value for name, value in serving.options.items() if name in ("soc", "set", "allow_cann9")}
    errors = [each for each in audit(folder, dtype=serving.dtype, **chip).findings if each.severity == "error"]
    if errors:
        shown = "".join(f"\n  {each.tensor}: {each.message}" for each in errors[:MOST_ERRORS_SHOWN])
        raise InputError(f"{folder} would not run on the device; `cubesim audit` lists {len(errors)} errors:{shown}")


def load(path: PathName, dtype: Any, options: Mapping[str, Any]) -> Any:
    folder = Path(path)
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: it has no config.json, so it is not a checkpoint's folder")
    config = transformers.AutoConfig.from_pretrained(folder)
    vars(config).pop("quantization_config", None)
    on_310p = _core.is_310p(fields_of(options))
    served_as = dtype or ("float16" if on_310p else config.dtype if config.dtype == torch.float16 else "bfloat16")
    serving = Serving(
        getattr(torch, dtype_name(served_as)),
        on_310p,
        {name: value for name, value in options.items() if value is not None},
    )
    refuse_errors(folder, serving)

    tensors = read_tensors(folder)
    projections = take_int8_projections(tensors, serving.dtype)
    if not projections:
        raise InputError(f"{folder}: it has no int8 weights, so Transformers can load it as it is")
    kind: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    model = kind.from_pretrained(None, config=config, state_dict=tensors, dtype=serving.dtype)
    if (folder / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)

    listing = folder / "quant_model_description.json"
    replace_experts(model, projections, serving)
    replace_linears(model, projections, json.loads(listing.read_bytes()) if listing.is_file() else {}, serving)
    return model.eval().requires_grad_(False)
