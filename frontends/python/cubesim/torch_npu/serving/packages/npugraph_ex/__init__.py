"""Stands in for the compiler of vllm-ascend's whole graphs: it applies the fusions, and runs the result eagerly."""

from collections.abc import Callable
from types import SimpleNamespace as CompilerConfig
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._inductor import pattern_matcher
from torch.fx import GraphModule

__all__ = ["CompilerConfig", "get_npu_backend", "register_replacement"]

FUSIONS = pattern_matcher.PatternMatcherPass()


def register_replacement(search_fn: Any, replace_fn: Any, example_inputs: Any, **options: Any) -> None:
    pattern_matcher.register_replacement(
        search_fn, replace_fn, example_inputs, pattern_matcher.fwd_only, FUSIONS, **options
    )


def fuse(module: GraphModule, example_inputs: object) -> GraphModule:
    FUSIONS.apply(module)
    module.recompile()
    return module


def get_npu_backend(compiler_config: object = None) -> Callable[..., Any]:
    return aot_autograd(fw_compiler=fuse)
