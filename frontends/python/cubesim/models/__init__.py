"""Transformers models whose quantized layers use the device's arithmetic."""

from typing import Any

from cubesim._core import DeviceOptions
from cubesim.extras import require_extra
from cubesim.keywords import Path, Unpack

__all__ = ["load_model"]


def load_model(  # type: ignore[misc]
    folder: Path, soc: Path | None = None, *, dtype: Any = None, eager: bool = False, **options: Unpack[DeviceOptions]
) -> Any:
    """The causal language model in a msmodelslim or compressed-tensors checkpoint, as vllm-ascend runs it on `soc`.

    `dtype` is the type that the model is served in: by default the checkpoint's, or float16 on the 310P. A checkpoint
    is refused if `cubesim.audit` finds an error in it, or if it has layers of a scheme that is not modelled.
    With `eager`, no norm is fused with a quantizer, as with vLLM's `enforce_eager`.
    """
    for module in ("torch", "transformers", "safetensors"):
        require_extra(module, "models", "load_model")
    from cubesim.models.loading import load

    return load(folder, dtype, bool(eager), {**options, "soc": soc})
