"""The float and routing operators that a serving engine calls, in plain torch.

Their values are the host's: they compute in float32 and round once. They take no simulated time, and are in no profile.
"""

from cubesim.torch_npu import library
from cubesim.torch_npu.host_operators import attention, experts, norms, rotary, sampling
from cubesim.torch_npu.host_operators.definition import OPERATORS

__all__ = ["OPERATORS", "attention", "define", "experts", "norms", "rotary", "sampling"]


def define() -> None:
    for operator in OPERATORS.values():
        library.define(operator.schema, operator.kernel, operator.fake, operator.host_arguments)
