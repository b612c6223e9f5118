"""Quantized linear layers that make the launches which vllm-ascend makes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

import cubesim
from cubesim.models.blocks import blocked, unblocked
from cubesim.tensors import FORMAT_FRACTAL_NZ, Blocks, Placement, place

# One projection's tensors in a checkpoint, by the last part of their names.
Part = Mapping[str, Tensor]


@dataclass(frozen=True)
class Serving:
    """How one projection is launched."""

    dtype: torch.dtype
    scale_dtype: torch.dtype
    transposed: bool  # the weight's NZ blocks are made from (n, k), and the operator gets a transposed view
    options: Mapping[str, Any]


def joined(parts: Sequence[Part], name: str) -> Tensor:
    """A vector with an element for each output channel of a fused projection. A part without it gets zeros."""
    return torch.cat([part[name].flatten() if name in part else torch.zeros(len(part["weight"])) for part in parts])


class Int8Module(nn.Module):
    """Its tensors are no parameters or buffers, which `Module.to` would convert to another type."""

    def __init__(self, experts: Sequence[Sequence[Part]], serving: Serving, is_stack: bool) -> None:
        """Each expert, or the one projection, has the parts that are fused."""
        super().__init__()
        self.serving = serving
        k, n = experts[0][0]["weight"].shape[1], sum(len(part["weight"]) for part in experts[0])
        self.stored_shape = (len(experts),) * is_stack + ((n, k) if serving.transposed else (k, n))
        self.hold((torch.cat([part["weight"] for part in parts]).T for parts in experts), len(experts))

    def hold(self, weights: Iterable[Tensor], count: int) -> None:
        """Keeps (k, n) weights as NZ."""
        self.held = blocked((weight.T if self.serving.transposed else weight for weight in weights), count)

    def blocks(self) -> Blocks:
        return Blocks(self.held, self.stored_shape, self.serving.transposed)

    def plain_weight(self) -> Any:
        stored = place(unblocked(self.held, self.stored_shape), Placement(FORMAT_FRACTAL_NZ, self.stored_shape[-2:]))
        return stored.mT if self.serving.transposed else stored

    @property
    @torch.inference_mode()
    def weight(self) -> Any:
        """Assign to it to change the layer. It is a copy, which torch refuses to edit outside inference mode."""
        return self.plain_weight()

    @weight.setter
    def weight(self, weight: Tensor) -> None:
        self.hold(weight if weight.ndim == 3 else [weight], len(self.held))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Int8Module":
        """`Module.to` does move them to another device."""
        device = fn(self.held.new_empty(0)).device
        vars(self).update({name: each.to(device) for name, each in vars(self).items() if isinstance(each, Tensor)})
        return self

    def tensors(self) -> dict[str, Tensor]:
        others = {name: value for name, value in vars(self).items() if isinstance(value, Tensor) and name != "held"}
        return {"weight": self.plain_weight(), **others}

    def _save_to_state_dict(self, destination: dict[str, Tensor], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: tensor.contiguous() for name, tensor in self.tensors().items()})

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Tensor],
        prefix: str,
        local_metadata: object,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """A scale is not converted as a parameter would be: its type decides the kernel, and it may be packed."""
        own = self.tensors()
        unexpected_keys += [key for key in state_dict if key.startswith(prefix) and key.removeprefix(prefix) not in own]
        for name, tensor in own.items():
            given = state_dict.get(key := prefix + name)
            if given is None:
                missing_keys.append(key)
            elif (given.dtype, given.shape) != (tensor.dtype, tensor.shape):
                error_msgs.append(f"{key} is {given.dtype} {given.shape}, but must be {tensor.dtype} {tensor.shape}")
            else:
                setattr(self, name, given.clone())


class QuantizedLinear(Int8Module):
    """A quantize and then one matmul, for one projection or for several that share their input."""

    def __init__(self, parts: Sequence[Part], serving: Serving) -> None:
        super().__init__([parts], serving, is_stack=False)
        self.in_features, self.out_features = parts[0]["weight"].shape[1], sum(len(part["weight"]) for part in parts)
        self.bias = joined(parts, "bias").to(serving.dtype) if any("bias" in part for part in parts) else None

    def project(self, rows: Tensor) -> Any:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Any:
        return self.project(x.reshape(-1, self.in_features)).view(*x.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        return f"k={self.in_features}, n={self.out_features}"


class DynamicLinear(QuantizedLinear):
    def __init__(self, parts: Sequence[Part], serving: Serving) -> None:
        super().__init__(parts, serving)
        self.scale = joined(parts, "weight_scale").to(serving.scale_dtype)

    def project(self, rows: Tensor) -> Any:
        return self.multiply(*cubesim.npu_dynamic_quant(rows, **self.serving.options))

    def multiply(self, values: Tensor, token_scale: Tensor) -> Any:
        return cubesim.npu_quant_matmul(
            values,
            self.blocks(),
            self.scale,
            pertoken_scale=token_scale,
            bias=self.bias,
            output_dtype=self.serving.dtype,
            **self.serving.options,
        )


class StaticLinear(QuantizedLinear):
    """The input's scale is rounded to the model's type, and so is its reciprocal. Fused parts share the last one's."""

    def __init__(self, parts: Sequence[Part], serving: Serving) -> None:
        super().__init__(parts, serving)
        input_scale = parts[-1]["input_scale"].to(serving.dtype).flatten()
        input_offset = parts[-1].get("input_offset", torch.zeros(1)).to(torch.int8).flatten()
        self.input_scale = input_scale.expand(self.in_features).contiguous()
        self.reciprocal = (1 / input_scale).expand(self.in_features).contiguous()
        self.offset = input_offset.to(serving.dtype).expand(self.in_features).contiguous()
        if "deq_scale" in parts[0]:
            self.scale = joined(parts, "deq_scale")
            self.bias = joined(parts, "quant_bias")  # which has the float bias in it
        else:
            self.scale = input_scale * joined(parts, "weight_scale").to(serving.scale_dtype)

    def project(self, rows: Tensor) -> Any:
        options = self.serving.options
        if rows.dtype != torch.int8:  # otherwise a fused norm has quantized them
            rows = cubesim.npu_quantize(rows, self.reciprocal, self.offset, torch.qint8, -1, False, **options)
        return cubesim.npu_quant_matmul(
            rows, self.blocks(), self.scale, bias=self.bias, output_dtype=self.serving.dtype, **options
        )


class W4A4Linear(QuantizedLinear):
    """Its weight stays ND, packed along k. The product is float16 in any model, and the bias is added afterwards."""

    def __init__(self, parts: Sequence[Part], serving: Serving) -> None:
        super().__init__(parts, serving)
        self.scale = joined(parts, "weight_scale").float()

    def hold(self, weights: Iterable[Tensor], count: int) -> None:
        (weight,) = weights
        self.held = cubesim.npu_convert_weight_to_int4pack(weight.T.int().contiguous())

    def plain_weight(self) -> Any:
        return self.held

    @property
    def weight(self) -> Any:
        return self.held

    @weight.setter
    def weight(self, weight: Tensor) -> None:
        self.held = weight

    def project(self, rows: Tensor) -> Any:
        options = self.serving.options
        values, token_scale = cubesim.npu_dynamic_quant(rows, dst_type=torch.quint4x2, **options)
        product = cubesim.npu_quant_matmul(
            values, self.weight.mT, self.scale, pertoken_scale=token_scale, output_dtype=torch.float16, **options
        ).to(self.serving.dtype)
        return product if self.bias is None else product + self.bias


class FusedPart(nn.Module):
    """One projection's columns of a fused launch, such as k of q, k and v.

    Transformers calls the parts one after another on the same tensor. The first call launches, and the others share its
    result.
    """

    fused: QuantizedLinear

    def __init__(
        self, fused: QuantizedLinear, columns: slice, waiting: dict[int, tuple[Tensor, Tensor]], starts: Sequence[int]
    ) -> None:
        super().__init__()
        if columns.start == 0:
            self.fused = fused
        else:
            vars(self)["fused"] = fused  # no submodule, so that state_dict has its tensors once
        self.columns = columns
        self.waiting = waiting  # the input and the result, for each part that has not taken its columns yet
        self.starts = starts

    def forward(self, x: Tensor) -> Tensor:
        given, result = self.waiting.pop(self.columns.start, (None, None))
        if given is not x or result is None:
            result = self.fused(x)
            self.waiting.update({start: (x, result) for start in self.starts if start != self.columns.start})
        return result[..., self.columns]


def fused_parts(fused: QuantizedLinear, widths: Sequence[int]) -> list[nn.Module]:
    if len(widths) == 1:
        return [fused]
    starts = [sum(widths[:index]) for index in range(len(widths))]
    waiting: dict[int, tuple[Tensor, Tensor]] = {}
    return [
        FusedPart(fused, slice(start, start + width), waiting, starts)
        for start, width in zip(starts, widths, strict=True)
    ]
