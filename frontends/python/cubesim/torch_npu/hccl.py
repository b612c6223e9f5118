"""The `hccl` backend of torch.distributed: gloo on the device's memory. A collective is done when its call returns.

It takes no simulated time, and its sums are the host's.
"""

import functools
import warnings
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from cubesim.torch_npu import library

COLLECTIVES = (
    "_allgather_base_ _reduce_scatter_base_ allgather_ allgather_coalesced_ allgather_into_tensor_coalesced_ allreduce_"
    " allreduce_coalesced_ alltoall_ alltoall_base_ broadcast_ gather_ recv_ reduce_ reduce_scatter_"
    " reduce_scatter_tensor_coalesced_ scatter_ send"
)


class ProcessGroupHCCL:
    @dataclass
    class Options:
        """Its settings size the device's buffers, and change nothing here."""

        hccl_config: dict[str, object] = field(default_factory=dict)
        is_high_priority_stream: bool = False
        op_timeout: timedelta = timedelta(seconds=10)


def finished(op: Any, given: Any) -> Any:
    """What a collective returns: its work, after its first argument if it returns two things."""
    future: Any = torch.futures.Future()
    future.set_result(given[0])
    work = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return (given[0], work) if len(op._schema.returns) == 2 else work


def for_host_tensors(boxed: Any) -> Any:
    """The group itself takes only device tensors, as on a device. This one shares its connections."""
    group = dist.ProcessGroup.unbox(boxed)
    twin = dist.ProcessGroup(group.rank(), group.size())
    twin._register_backend(
        torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, group._get_backend(torch.device("npu"))
    )
    return twin.boxed()


def run_collective(op: Any, *given: Any, **named: Any) -> Any:
    place = [argument.name for argument in op._schema.arguments].index("process_group")
    result = op(*given[:place], for_host_tensors(given[place]), *given[place + 1 :], **named)
    dist.Work.unbox(result[-1] if isinstance(result, tuple) else result).wait()
    return finished(op, given)


def enable() -> None:
    gloo: Any = dist.ProcessGroupGloo
    gloo.get_hccl_comm_name = lambda self, rank, init_comm=True: f"hccl_{id(self):x}"
    dist.Backend.register_backend("hccl", gloo, devices=["npu"])
    vars(dist)["is_hccl_available"] = lambda: True
    # torch warns once that a kernel is replaced, and in 2.10 only its Python library lets that be silenced.
    with warnings.catch_warnings(), torch.library._scoped_library("c10d", "IMPL") as temporary:
        warnings.simplefilter("ignore")
        temporary.impl("barrier", finished, "PrivateUse1")
    for name in COLLECTIVES.split():
        library.implement(f"c10d::{name}", functools.partial(run_collective, getattr(torch.ops.c10d, name).default))
