"""Puts the quantized modules of a loading plan in the place of a Transformers model's float ones."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from cubesim.errors import InputError
from cubesim.models.checkpoint import Checkpoint, name_in_decoder
from cubesim.models.experts import GroupedLinear, Int4GroupedLinear, RoutedExperts, SharedExpert
from cubesim.models.layers import DynamicLinear, Part, Serving, StaticLinear, W4A4Linear, fused_parts
from cubesim.models.norms import NormFusion, fuse_norms
from cubesim.options import Document

LINEARS = {"static": StaticLinear, "dynamic": DynamicLinear, "w4a4": W4A4Linear}
GROUPED_LINEARS = {"experts": GroupedLinear, "w4a8_experts": Int4GroupedLinear}

# Transformers' names for DeepSeek-V4's projections.
RENAMED = {
    "self_attn.wq_a": "self_attn.q_a_proj",
    "self_attn.wq_b": "self_attn.q_b_proj",
    "self_attn.wkv": "self_attn.kv_proj",
    "self_attn.wo_b": "self_attn.o_b_proj",
    "self_attn.indexer.wq_b": "self_attn.compressor.indexer.q_b_proj",
}


def layer_of(tensor: str) -> str:
    return tensor.rpartition(".")[0]


class Replacer:
    def __init__(self, model: Any, layers: Mapping[str, Part], plan: Document, options: Mapping[str, Any]) -> None:
        self.model, self.layers, self.plan, self.options = model, layers, plan, options
        self.modules = dict(model.named_modules())
        self.gate_ups: dict[str, Any] = {}  # by the MLP or the experts that wait for their down projection
        self.after_norms: dict[tuple[int, bool], StaticLinear] = {}
        self.unfused: set[str] = set()

    def run(self, checkpoint: Checkpoint) -> None:
        for projection in self.plan["projections"]:
            parts = self.parts_of(projection, checkpoint)
            dtypes = getattr(torch, self.plan["dtype"]), getattr(torch, projection["scale_dtype"])
            serving = Serving(*dtypes, projection["transposed"], self.options)
            if grouped := GROUPED_LINEARS.get(projection["kind"]):
                self.add_grouped(projection, grouped(parts, serving))
            else:
                widths = [len(part["weight"]) for part in parts[0]]
                self.add_linear(projection, LINEARS[projection["kind"]](parts[0], serving), widths)
        if stacks := [name for name, module in self.gate_ups.items() if isinstance(module, GroupedLinear)]:
            raise InputError(f"{stacks[0]}: only some of these experts' projections are int8")
        if self.after_norms:
            fuse_norms(self.model.model.layers, self.after_norms, NormFusion(**self.plan["fused_norms"]))

    def parts_of(self, projection: Document, checkpoint: Checkpoint) -> list[list[Part]]:
        """Those of each expert, or of the one projection."""
        names = [[name_in_decoder(name, self.plan) for name in each] for each in projection["parts"]]
        weights = checkpoint.weights_of(name for each in names for name in each)
        return [[{**self.layers[name], "weight": weights[name]} for name in each] for each in names]

    def modules_of(self, projection: Document) -> list[str]:
        """Most families have the checkpoint's names. All routed experts are in one module."""
        stored = [name_in_decoder(name, self.plan) for name in projection["parts"][0]]
        layer = f"model.layers.{projection['layer']}."
        usual = [layer + RENAMED.get(name, name) for name in projection["modules"]]
        wanted: type[nn.Module]
        if projection["kind"] in GROUPED_LINEARS:
            choices, wanted = [[layer_of(layer_of(stored[0]))], [layer_of(usual[0])]], nn.Module
        else:
            choices, wanted = [stored, usual], nn.Linear
        for names in choices:
            if all(isinstance(self.modules.get(name), wanted) for name in names):
                return names
        raise InputError(
            f"{stored[0]} is int8 in the checkpoint, but is no linear layer of {type(self.model).__name__}"
        )

    def add_linear(self, projection: Document, linear: Any, widths: list[int]) -> None:
        names = self.modules_of(projection)
        owner = layer_of(names[0])
        if projection["op"] == "dequant_swiglu":
            self.model.set_submodule(owner, SharedExpert(self.gate_ups.pop(owner), linear, self.plan["swiglu_limit"]))
            return
        self.gate_ups[owner] = linear
        for name, module in zip(names, fused_parts(linear, widths), strict=True):
            self.model.set_submodule(name, module)
        if projection["op"] == "add_rms_norm_quant":
            self.after_norms[projection["layer"], owner.endswith("mlp")] = linear

    def add_grouped(self, projection: Document, grouped: GroupedLinear) -> None:
        (stack,) = self.modules_of(projection)
        if stack not in self.gate_ups:
            self.gate_ups[stack] = grouped
            if projection["op"] != "grouped_swiglu":
                self.unfused.add(stack)
            return
        activation = self.modules[stack].act_fn if stack in self.unfused else None
        experts = RoutedExperts(self.gate_ups.pop(stack), grouped, self.plan["swiglu_limit"], activation)
        self.model.set_submodule(stack, experts)
