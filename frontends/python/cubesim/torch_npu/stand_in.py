"""What the first `import torch_npu` does to torch."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from cubesim import _core
from cubesim.options import given_fields
from cubesim.torch_npu import aten, backend, chip, hccl, host_operators, serving


def holds_device_tensors(graph: torch.fx.GraphModule, inputs: Sequence[object]) -> bool:
    values = torch.utils._pytree.tree_leaves([inputs, [node.meta.get("example_value") for node in graph.graph.nodes]])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)


def keep_inductor_off_the_device() -> None:
    """Inductor has no code for the device. Dynamo's graph runs as it is, so it gives the bits of an eager run."""
    inductor = torch._TorchCompileInductorWrapper
    compile_graph = inductor.__call__

    def call(self: Any, graph: torch.fx.GraphModule, inputs: Sequence[object], **keywords: Any) -> Callable[..., Any]:
        compiled: Callable[..., Any] = (
            graph.forward if holds_device_tensors(graph, inputs) else compile_graph(self, graph, inputs, **keywords)
        )
        return compiled

    inductor.__call__ = call  # type: ignore[method-assign, assignment]


def take_over(npu: ModuleType) -> None:
    """`npu` becomes torch.npu."""
    _core.choose_npu_chip(given_fields({"soc": chip.options.get("soc")}))
    backend.attach()
    torch._register_device_module("npu", npu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    aten.register()
    keep_inductor_off_the_device()
    host_operators.define()
    hccl.enable()
    serving.enable()

    # Each of these defines operators, which needs the backend.
    from cubesim.torch_npu import experts, matmuls, norms  # noqa: F401
