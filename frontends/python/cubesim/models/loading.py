"""From a quantized checkpoint to a Transformers model: the float parts load as usual, and the int8 ones are replaced.

Which tensors are loaded, fused or left out is not decided here, but by the plan that the core makes from its audit.
"""

import codecs
import tempfile
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers
from torch import Tensor

from cubesim import _core
from cubesim.errors import CubesimWarning, InputError
from cubesim.keywords import Path as PathName
from cubesim.models.checkpoint import Checkpoint, Placeholder, name_in_decoder
from cubesim.models.norms import add_norm_bias
from cubesim.models.replacing import Replacer, layer_of
from cubesim.options import Document, document_of, given_fields

MAX_NAMES_SHOWN = 3


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NAMES_SHOWN} more" if len(names) > MAX_NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:MAX_NAMES_SHOWN]) + more


def take_int8_layers(
    tensors: dict[str, Tensor], unchecked: Collection[str], packed: Collection[str], dtype: torch.dtype
) -> dict[str, dict[str, Tensor]]:
    """Leaves for Transformers to check what the audit has not, with each weight as a placeholder without memory."""
    layers: dict[str, dict[str, Tensor]] = {
        layer_of(name): {}
        for name, tensor in tensors.items()
        if name.endswith(".weight") and tensor.dtype == torch.int8
    }
    for name in list(tensors):
        layer, _, role = name.rpartition(".")
        if layer in layers:
            tensor = layers[layer][role] = tensors[name] if name in unchecked else tensors.pop(name)
            if role == "weight":
                rows = len(tensor) * (2 if layer in packed else 1)
                tensors[name] = Placeholder.of((rows, *tensor.shape[1:]), dtype)
    return layers


def read_settings(kind: Any, file: Path, **options: object) -> Any:
    """Transformers gets a copy of the file, since it cannot read one that starts with a byte order mark."""
    _core.check_json_file(file)
    with tempfile.TemporaryDirectory(prefix="cubesim-") as folder:
        Path(folder, file.name).write_bytes(file.read_bytes().removeprefix(codecs.BOM_UTF8))
        try:
            return kind.from_pretrained(folder, **options)
        except Exception as error:  # each class checks its values in its own way
            reason = str(error).replace(folder, str(file.parent))
            raise InputError(f"{file.parent}: Transformers cannot read its {file.name}: {reason}") from error


def read_config(folder: Path, plan: Document) -> Any:
    config = read_settings(transformers.AutoConfig, folder / "config.json", trust_remote_code=False).get_text_config()
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(f"{folder}: Transformers has no causal language model of the type {config.model_type}")
    vars(config).pop("quantization_config", None)
    if plan["tied_embeddings"] is not None:
        config.tie_word_embeddings = plan["tied_embeddings"]
    return config


def float_model(config: Any, tensors: dict[str, Tensor], dtype: torch.dtype) -> tuple[Any, Mapping[str, Any]]:
    """The model, and the names that did not fit it. Transformers' own report would list some that the caller uses."""
    kind: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    log: Any = transformers.logging
    verbosity = log.get_verbosity()
    log.set_verbosity_error()
    try:
        model, report = kind.from_pretrained(
            None, config=config, state_dict=tensors, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True
        )
    finally:
        log.set_verbosity(verbosity)
    return model, report


def refuse_saving(*_: object, **__: object) -> NoReturn:
    raise InputError(
        "a model from cubesim.load_model cannot be saved as a checkpoint, as its int8 layers are fused: "
        "keep the folder that it was loaded from, or use torch.save"
    )


def load(path: PathName, dtype: Any, eager: bool, options: Mapping[str, Any]) -> Any:
    folder = Path(path)
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: it has no config.json, so it is not a checkpoint's folder")
    plan = document_of(_core.loading_plan(folder, given_fields({**options, "dtype": dtype}), eager))
    config = read_config(folder, plan)
    served_as = getattr(torch, plan["dtype"])
    checkpoint = Checkpoint(folder, plan)
    tensors = checkpoint.tensors
    unchecked = {name_in_decoder(name, plan) for name in plan["unchecked"]}
    packed_parts = [parts for each in plan["projections"] if each["packs_rows"] for parts in each["parts"]]
    packed = {name_in_decoder(name, plan) for parts in packed_parts for name in parts}
    layers = take_int8_layers(tensors, unchecked, packed, served_as)
    biases = {name: tensors[name] for name in (name_in_decoder(name, plan) for name in plan["norm_biases"])}
    model, report = float_model(config, tensors, served_as)

    # The audit knows the tensors of only some families, and Transformers' class may want others than vLLM's.
    served = {name for name, layer in layers.items() if f"{name}.weight" not in unchecked or "quant_bias" in layer}
    unfilled = [name for name in report["missing_keys"] if layer_of(name) not in served]
    if unfilled := unfilled + [name for name, *_ in report["mismatched_keys"]]:
        raise InputError(
            f"{folder}: it has no tensor of the right shape for {type(model).__name__}'s {some_of(unfilled)}"
        )
    unused, modules = set(report["unexpected_keys"]), dict(model.named_modules())
    for name, bias in biases.items():
        if (norm := modules.get(layer_of(name))) is not None and getattr(norm, "bias", None) is None:
            add_norm_bias(norm, bias.to(served_as))
            unused.discard(name)
    for name, layer in layers.items():
        if f"{name}.bias" in unused:
            del layer["bias"]
    given = {name: value for name, value in options.items() if value is not None}
    Replacer(model, layers, plan, given).run(checkpoint)
    if unused:
        warnings.warn(f"{type(model).__name__} has no place for {some_of(list(unused))}", CubesimWarning, stacklevel=3)

    if (generation := folder / "generation_config.json").is_file():
        model.generation_config = read_settings(transformers.GenerationConfig, generation)
    for module in model.modules():
        if isinstance(module, transformers.PreTrainedModel):
            module.save_pretrained = refuse_saving  # type: ignore[method-assign]
    return model.eval().requires_grad_(False)
