"""Graphs behave as on a device: a capture computes nothing, and a replay repeats it on the same memory."""

import pytest
import torch

pytestmark = pytest.mark.usefixtures("torch_npu")


def captured(function):
    graph = torch.npu.NPUGraph()
    assert not torch.npu.is_current_stream_capturing()
    with torch.npu.graph(graph, pool=torch.npu.graph_pool_handle()):
        assert torch.npu.is_current_stream_capturing()
        result = function()
    return graph, result


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_replay_reads_the_inputs_anew_and_keeps_its_scalars(mode):
    layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)).npu()

    def step():
        hidden = layer(x) * factor
        hidden[:, :2] += 1
        buffer = torch.empty(2, 4, 8, device="npu")
        torch.tanh(hidden, out=buffer[1])
        return buffer[1].T.contiguous().view(torch.int32)[1:], hidden.sort().indices

    with mode():
        x, factor = torch.zeros(4, 8, device="npu"), 2
        graph, results = captured(step)
        for _ in range(2):
            x.copy_(torch.randn(4, 8))
            factor = 3
            graph.replay()
            factor = 2
            torch.testing.assert_close(results, step(), rtol=0, atol=0)


def test_a_capture_computes_nothing_and_takes_no_time(torch_npu):
    count, x = torch.zeros(1, device="npu"), torch.randn(16, 512, dtype=torch.bfloat16).npu()
    before, between, after = (torch.npu.Event(enable_timing=True) for _ in range(3))
    before.record()
    graph, (_, quantized) = captured(lambda: (count.add_(1), torch_npu.npu_dynamic_quant(x)))
    between.record()
    assert count.item() == 0
    graph.replay()
    graph.replay()
    after.record()
    after.synchronize()
    assert count.item() == 2
    assert before.elapsed_time(between) == 0 < between.elapsed_time(after)
    torch.testing.assert_close(quantized, torch_npu.npu_dynamic_quant(x))


def test_what_a_capture_drops_holds_no_memory():
    x = torch.ones(1 << 16, device="npu")
    start = torch.npu.memory_allocated()

    def chain():
        y = x
        for _ in range(20):
            y = y + 1
        return y

    graph, y = captured(chain)
    torch.npu.reset_peak_memory_stats()
    graph.replay()
    assert (y == 21).all()
    assert torch.npu.max_memory_allocated() - start < 4 * x.nbytes


def test_a_programs_own_operator_is_frozen_too():
    calls = []
    with torch.library._scoped_library("own", "DEF") as library:
        library.define("scale(Tensor x) -> Tensor")
        library.impl("scale", lambda x: calls.append(x) or x * len(calls), "PrivateUse1")
        x = torch.ones(2, device="npu")
        graph, y = captured(lambda: torch.ops.own.scale(x))
        x.fill_(5)
        graph.replay()
    assert (y.tolist(), len(calls)) == ([5, 5], 1)


def test_compiled_code_that_writes_its_argument_is_captured(torch_npu):
    @torch.compile(backend="aot_eager", fullgraph=True)
    def accumulate(x, total):
        torch_npu._npu_matmul_add_fp32(x, x, total)

    x, total = torch.ones(3, 1, device="npu"), torch.zeros(1, 1, device="npu")
    accumulate(x, total)
    graph, _ = captured(lambda: accumulate(x, total))
    x.fill_(2)
    graph.replay()
    assert total.item() == 3 + 12


def test_copies_that_do_not_block_are_replayed():
    source = torch.zeros(3).pin_memory()
    graph, result = captured(lambda: (source.to("npu", non_blocking=True) + 1).to("cpu", non_blocking=True))
    source.fill_(4)
    graph.replay()
    torch.npu.synchronize()
    assert result.tolist() == [5, 5, 5]


@pytest.mark.parametrize(
    "wait",
    [lambda x: x[0].item(), torch.Tensor.cpu, torch.nonzero, lambda x: x[x > 0], lambda x: torch.npu.synchronize()],
)
def test_the_host_cannot_wait_during_a_capture(wait):
    x = torch.ones(2, device="npu")
    with pytest.raises(RuntimeError, match="captur"):
        captured(lambda: wait(x))
    assert x.tolist() == [1, 1]


def test_a_replay_waits_for_the_update_of_a_task_group():
    x, y = torch.ones(1, device="npu"), torch.zeros(1, device="npu")
    event, updates = torch.npu.ExternalEvent(), torch.npu.Stream()

    def step():
        stream = torch.npu.current_stream()
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        torch.mul(x, 2, out=y)
        return torch.npu.graph_task_group_end(stream), y + 1

    def update(factor):
        with torch.npu.stream(updates):
            torch.npu.graph_task_update_begin(updates, handle)
            torch.mul(x, factor, out=y)
            torch.npu.graph_task_update_end(updates)
            event.record(updates)

    graph, (handle, z) = captured(step)
    for factor in (10, 20):
        graph.replay()
        update(factor)
        assert z.item() == factor + 1
    update(30)
    assert y.item() == 20
    graph.replay()
    assert z.item() == 31


def test_calls_out_of_turn_are_refused():
    with pytest.raises(KeyError), torch.npu.graph(failed := torch.npu.NPUGraph()):
        raise KeyError
    with pytest.raises(RuntimeError, match="not been captured"):
        failed.replay()
    with pytest.raises(RuntimeError, match="being captured"):
        torch.npu.graph_task_group_begin(torch.npu.current_stream())
    with pytest.raises(RuntimeError, match="already"):
        captured(torch.npu.NPUGraph().capture_begin)


def test_a_replay_keeps_lazy_views_and_ignores_the_callers_types():
    def step():
        z = torch.complex(x, x + 1)
        return z @ z.mH, (x + 1)._neg_view() * 2, x @ x, torch.arange(4, device="npu") / 3

    x = torch.randn(8, 8).npu()
    expected = step()
    graph, results = captured(step)
    torch.set_default_dtype(torch.bfloat16)
    try:
        with torch.autocast("npu", torch.bfloat16):
            graph.replay()
    finally:
        torch.set_default_dtype(torch.float32)
    torch.testing.assert_close(results, expected, rtol=0, atol=0)
