"""Collectives between two ranks, each on its own device."""

import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from product import BUILD


def check_collectives(rank):
    import torch_npu  # noqa: F401

    torch.npu.set_device(rank)
    dist.init_process_group("hccl", f"file://{os.path.abspath('store')}", rank=rank, world_size=2)

    def own():
        return (torch.arange(4) + 10 * rank).bfloat16().npu()

    dist.all_reduce(total := own())
    assert total.tolist() == [10, 12, 14, 16]
    dist.broadcast(shared := own(), 1, async_op=True).wait()
    assert shared.tolist() == [10, 11, 12, 13]
    dist.all_gather_into_tensor(both := total.new_empty(8), own())
    assert both.tolist() == [0, 1, 2, 3, 10, 11, 12, 13]
    dist.reduce_scatter_tensor(half := total.new_empty(2), own())
    assert half.tolist() == [[10, 12], [14, 16]][rank]
    dist.all_to_all_single(swapped := total.new_empty(4), own())
    assert swapped.tolist() == [[0, 1, 10, 11], [2, 3, 12, 13]][rank]
    (dist.recv if rank else dist.send)(message := own(), 1 - rank)
    assert message.tolist() == [0, 1, 2, 3]
    dist.all_gather_object(names := [None, None], f"rank {rank}")
    assert names == ["rank 0", "rank 1"]
    dist.barrier()

    x, graph = own(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        dist.all_reduce(doubled := 2 * x)
    x.fill_(rank + 1)
    graph.replay()
    assert doubled.tolist() == [6] * 4

    with pytest.raises(RuntimeError, match="cpu"):
        dist.all_reduce(torch.ones(1))
    dist.destroy_process_group()


@pytest.mark.slow
def test_two_ranks(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", ":".join([f"{BUILD}/python", *sys.path]))
    subprocess.run([sys.executable, "-m", "cubesim.torch_npu", __file__], check=True, timeout=300)


if __name__ == "__main__":
    torch.multiprocessing.spawn(check_collectives, nprocs=2)
