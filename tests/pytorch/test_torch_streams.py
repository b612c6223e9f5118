"""A missing synchronization is judged as in a C program."""

import csv
import json
from pathlib import Path

import pytest
import torch
from product import answer

import cubesim

pytestmark = pytest.mark.usefixtures("torch_npu")

ORDERINGS = {
    "stream": lambda side: torch.npu.current_stream().wait_stream(side),
    "event": lambda side: side.record_event().wait(),
    "host on stream": lambda side: side.synchronize(),
    "host on event": lambda side: side.record_event().synchronize(),
    "query": lambda side: side.query(),
    "host on device": lambda side: torch.npu.synchronize(),
}


def activations(rows=16):
    return torch.ones(rows, 256, dtype=torch.float16).npu()


@pytest.mark.parametrize("ordering", ORDERINGS)
@pytest.mark.parametrize("simulated", [False, True])
def test_another_streams_result_needs_a_wait(torch_npu, ordering, simulated):
    x, side = activations(), torch.npu.Stream()
    with torch.npu.stream(side):
        assert torch.npu.current_stream() == side != torch.npu.default_stream()
        y = torch_npu.npu_dynamic_quant(x)[0] if simulated else x * 127
    for use in (y.cpu, y[3:, 5:9].sum, y.zero_):
        with pytest.raises(RuntimeError, match=r"may still be writing .* wait_stream"):
            use()
    with pytest.raises(RuntimeError, match="may still be reading"):
        x.add_(1)
    assert x.sum() == x.numel()  # two streams may read
    ORDERINGS[ordering](side)
    assert y.eq(127).all()


def test_a_simulated_launch_races_too(torch_npu):
    x = activations() * 2
    with torch.npu.stream(torch.npu.Stream()), pytest.raises(RuntimeError, match="dynamic_quant: x is memory that"):
        torch_npu.npu_dynamic_quant(x)


def test_an_event_orders_only_what_came_before_it():
    side = torch.npu.Stream()
    with side:
        early = torch.ones(2, device="npu")
        event = side.record_event()
        late = early + 1
    event.wait()
    assert early.sum() == 2
    with pytest.raises(RuntimeError, match="may still be writing"):
        late.sum()


def test_streams_may_write_different_parts_of_a_tensor():
    whole = torch.zeros(4, 6).npu()
    for number, part in enumerate(whole.chunk(3, dim=1)):
        with torch.npu.stream(torch.npu.Stream()):
            part.fill_(number)
    torch.npu.synchronize()
    assert whole.tolist() == [[0, 0, 1, 1, 2, 2]] * 4


def test_backward_waits_for_the_streams_of_the_forward():
    weight, side = torch.ones(3).npu().requires_grad_(), torch.npu.Stream()
    with torch.npu.stream(side):
        y = weight * 3
    torch.npu.current_stream().wait_stream(side)
    y.square().sum().backward()
    assert weight.grad.tolist() == [18] * 3


def test_a_download_without_blocking_arrives_when_the_host_waits():
    there, pinned = torch.ones(3).npu(), torch.full((3,), 7.0).pin_memory()
    pinned.copy_(there, non_blocking=True)
    fresh = there.to("cpu", non_blocking=True)
    there.to("cpu", non_blocking=True)  # freed before it arrives
    there += 1
    assert (pinned.is_pinned(), pinned.tolist(), fresh.tolist()) == (True, [7] * 3, [0] * 3)
    torch.npu.synchronize()
    assert pinned.tolist() == fresh.tolist() == [1] * 3
    assert torch.zeros(3).copy_(there, non_blocking=True).tolist() == [2] * 3  # it is not pinned


def test_the_source_of_an_upload_must_stay_until_the_host_waits():
    pinned = torch.ones(3, pin_memory=True)
    assert pinned.npu(non_blocking=True).sum() == 3
    pinned += 1
    pinned.npu(non_blocking=True)
    pinned += 1
    with pytest.raises(RuntimeError, match="changed pinned memory"):
        torch.npu.synchronize()
    torch.npu.synchronize()


def test_streams_overlap_in_time(torch_npu):
    x, side = activations(512), torch.npu.Stream()
    start, middle, end = (torch.npu.Event(enable_timing=True) for _ in range(3))
    torch_npu.npu_dynamic_quant(x)
    torch.npu.synchronize()
    start.record()
    with torch.npu.stream(side):
        for _ in range(3):
            torch_npu.npu_dynamic_quant(x)
    torch_npu.npu_dynamic_quant(x)
    middle.record()
    torch.npu.current_stream().wait_stream(side)
    end.record()
    one = cubesim.simulate(op="dynamic_quant", m=512, k=256, x_dtype="float16", warm_code=True).duration_us / 1000
    assert (start.elapsed_time(middle), start.elapsed_time(end)) == pytest.approx((one, 3 * one))
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        start.elapsed_time(side.record_event())


def test_the_profiler_writes_each_cycle_of_its_schedule(torch_npu):
    profiler = torch_npu.profiler
    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=0, warmup=1, active=2, repeat=2),
        on_trace_ready=profiler.tensorboard_trace_handler("out", worker_name="rank0"),
        experimental_config=profiler._ExperimentalConfig(profiler_level=profiler.ProfilerLevel.Level1),
    ) as recording:
        for rows in range(1, 9):
            torch_npu.npu_dynamic_quant(activations(rows))
            recording.step()
    for folder, rows in [("rank0", (2, 3)), ("rank0_2", (5, 6))]:
        output = Path(f"out/{folder}_ascend_pt/ASCEND_PROFILER_OUTPUT")
        launches = csv.DictReader((output / "kernel_details.csv").read_text().splitlines())
        assert [int(each["Input Shapes"].strip('"').split(",")[0]) for each in launches] == list(rows)
        assert [each["name"] for each in json.loads((output / "trace_view.json").read_text())] == ["DynamicQuant"] * 2
    assert answer(f"correlate {output}/kernel_details.csv")["error"]["mean_pct"] < 0.1
