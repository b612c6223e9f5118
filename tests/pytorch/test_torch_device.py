"""The npu is a device of its own to torch: its tensors, memory, generators and autograd."""

import copy
import io
import os
import pickle
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

pytestmark = pytest.mark.usefixtures("torch_npu")

MIXED = "Expected all tensors to be on the same device"


def test_a_move_copies_in_either_direction():
    host = torch.ones(3)
    there = host.npu()
    back = there.cpu()
    host += 1
    there += 2
    assert (there.device, there.is_npu, there.is_cpu, host.is_npu) == (torch.device("npu:0"), True, False, False)
    assert (host.tolist(), there.tolist(), back.tolist()) == ([2] * 3, [3] * 3, [1] * 3)
    assert repr(there) == "tensor([3., 3., 3.], device='npu:0')"
    with pytest.raises(TypeError, match="npu:0"):
        there.numpy()


def test_the_device_is_named_in_every_way_and_on_every_thread():
    def made():
        ones = torch.ones(2)
        moved = [ones.npu(), ones.npu(0), ones.to("npu"), ones.to(device="npu"), ones.to("npu:0", torch.float32)]
        moved += [torch.ones(2, device=name) for name in ("npu", "npu:0", torch.device("npu", 0), 0)]
        with torch.device("npu"):
            moved += [torch.tensor([1.0, 1.0]), torch.ones_like(ones, device="npu"), torch.ones(2)]
        return torch.stack(moved)

    with ThreadPoolExecutor(1) as other_thread:
        assert made().eq(1).all() & other_thread.submit(made).result().eq(1).all()
        with torch.npu.device("npu:3"):
            assert (torch.npu.current_device(), torch.ones(1).npu().device.index) == (3, 3)
            assert torch.ones(1, device="npu:0").device.index == 0
            assert other_thread.submit(torch.npu.current_device).result() == 0
    assert torch.accelerator.current_accelerator().type == "npu"


def test_only_visible_devices_exist(monkeypatch):
    for use in (lambda: torch.ones(1, device="npu:99"), lambda: torch.ones(1).npu(8), lambda: torch.npu.set_device(99)):
        with pytest.raises(RuntimeError, match="no device npu:"):
            use()
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "4,5")
    assert torch.npu.device_count() == 2
    with pytest.raises(RuntimeError, match="npu:2"):
        torch.ones(1).to("npu:2")


def test_devices_do_not_mix_but_for_scalars_indices_and_copies():
    host, there, other = (torch.arange(4.0, device=name) for name in ("cpu", "npu:0", "npu:1"))
    for mixed in (
        lambda: there + host,
        lambda: there * other,
        lambda: torch.cat([there, host]),
        lambda: host.add_(there),
        lambda: torch.zeros(()).add_(there.sum()),
        lambda: there.index_select(0, host.long()),
        lambda: host[there.long()],
    ):
        with pytest.raises(RuntimeError, match=MIXED):
            mixed()
    assert (there * host.sum())[host.long()[1:3]].tolist() == [6, 12]
    there[[0, 1]] = 7
    assert host.copy_(other.copy_(there)).tolist() == [7, 7, 2, 3]


def test_views_share_memory_and_resized_tensors_keep_their_values():
    whole = torch.arange(6.0).npu()
    part = whole.view(2, 3).t()[1]
    whole.resize_(1000)
    part += 10
    assert whole[:6].tolist() == [0, 11, 2, 3, 14, 5]
    out = torch.empty(0, device="npu")
    alias = out.view(-1)
    assert torch.add(whole[:6], 1, out=out) is out
    assert out.tolist() == [1, 12, 3, 4, 15, 6]
    assert alias.untyped_storage().nbytes() == 24
    with pytest.raises(RuntimeError, match="single memory location"):
        whole[1:].add_(whole[:-1])


def test_storages_can_be_made_sliced_and_freed():
    storage = torch.UntypedStorage(8, device="npu").fill_(3)
    assert (storage.device.type, storage[2:5].cpu().tolist(), storage.clone().tolist()) == ("npu", [3] * 3, [3] * 8)
    tensor = torch.ones(4).npu()
    tensor.untyped_storage().resize_(0)
    for use in (tensor.sum, tensor.cpu, tensor.zero_, tensor.clone):
        with pytest.raises(RuntimeError, match="storage"):
            use()
    tensor.untyped_storage().resize_(16)
    assert tensor.fill_(2).sum() == 8
    assert tensor.set_().shape == (0,)
    shared = torch.ones(2).npu()
    assert (torch.from_dlpack(torch.to_dlpack(shared)).add_(1).tolist(), shared.tolist()) == ([2, 2], [2, 2])


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("copied", [copy.deepcopy, saved_and_loaded, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_of_a_model_stays_on_its_device_with_its_weights_tied(copied):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    model[1].weight = model[0].weight
    twin = copied(model.npu(2))
    x = torch.ones(3, device="npu:2")
    expected = model(x)
    model[0].weight.data.zero_()
    assert twin[0].weight is twin[1].weight
    assert torch.equal(twin(x), expected)


@pytest.mark.parametrize("device", ["npu:0", "npu:5"])
def test_training_gives_the_hosts_weights(device):
    def trained(device):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Conv1d(2, 4, 3), torch.nn.LayerNorm(6), torch.nn.GRU(6, 5)).to(device)
        x, optimizer = torch.randn(3, 2, 8).to(device), torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            model(x)[0].square().sum().backward()
            optimizer.step()
        return [weight.cpu() for weight in model.parameters()]

    torch.testing.assert_close(trained(device), trained("cpu"))


def test_forward_derivatives_work_with_their_zero_tensors():
    x = torch.full((2,), 3.0).npu()
    assert torch.func.jvp(lambda each: each * x + x, (x,), (x,))[1].tolist() == [9, 9]


def test_a_simulated_result_can_be_resized(torch_npu):
    values = torch_npu.npu_dynamic_quant(torch.ones(1, 8).half().npu())[0].resize_(0)
    assert torch.add(values.new_ones(99), 1, out=values).tolist() == [2] * 99


def test_autocast_lowers_products_and_widens_sums():
    x = torch.ones(2, 2, device="npu")
    with torch.autocast("npu", torch.bfloat16):
        product = torch.nn.functional.linear(x, x)
        assert (product.dtype, product.softmax(0).dtype, (x + x).dtype) == (torch.bfloat16, torch.float32, x.dtype)


def test_each_device_has_its_own_random_numbers():
    torch.manual_seed(5)
    state = torch.npu.get_rng_state()
    there, host = torch.rand(4, device="npu"), torch.rand(4)
    assert there.tolist() == host.tolist() != torch.rand(4, device="npu").tolist()
    torch.npu.set_rng_state(state)
    assert torch.equal(torch.rand(4, device="npu"), there)

    own = torch.Generator("npu").manual_seed(5)
    assert torch.equal(torch.rand(4, device="npu", generator=own), there)
    own.set_offset(own.get_offset() - 4)
    assert torch.equal(torch.rand(4, device="npu", generator=own), there)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(4, device="npu", generator=torch.Generator())
    with pytest.raises(RuntimeError, match=MIXED):
        torch.rand(4, generator=own)


def resident_bytes():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * resource.getpagesize()


def test_memory_counts_against_the_chip_and_huge_blocks_cost_the_host_nothing():
    with torch.npu.device(6):
        free, total = torch.npu.mem_get_info()
        assert free == total == torch.npu.get_device_properties().total_memory
        before = resident_bytes()
        cache = torch.zeros(total - 1024, dtype=torch.int8, device="npu")
        cache[5 << 30] = 1
        assert cache[(5 << 30) - 1 :][:3].tolist() == [0, 1, 0]
        assert not cache[1:].zero_()[(5 << 30) - 1]
        assert resident_bytes() - before < 100e6
        for too_much in (lambda: torch.empty(1000, device="npu"), lambda: cache[:2000] + 1):
            with pytest.raises(torch.OutOfMemoryError, match="NPU out of memory"):
                too_much()
        assert torch.npu.memory_allocated() == total - 1024
        cache = None
        assert (torch.npu.memory_allocated(), torch.npu.max_memory_allocated() >= total - 1024) == (0, True)
        torch.npu.reset_peak_memory_stats()
        assert torch.npu.max_memory_allocated() == 0
    torch.npu.empty_cache()


def test_a_hundred_thousand_calls_leave_nothing_behind():
    x = torch.zeros(4, device="npu")
    for _ in ("the host's heap settles", "measured"):
        allocated, resident = torch.npu.memory_allocated(), resident_bytes()
        for _ in range(100_000):
            x = x + 1
        x[0].item()
    assert x[0] == 200_000
    assert torch.npu.memory_allocated() <= allocated
    assert resident_bytes() - resident < 10e6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_among_working_threads_has_the_device(torch_npu):
    x = torch.ones(8, 32, dtype=torch.float16, device="npu")

    def work(calls):
        return sum(int(torch_npu.npu_dynamic_quant(x + 1)[0].max()) for _ in range(calls))

    with ThreadPoolExecutor(2) as threads:
        working = [threads.submit(work, 300) for _ in range(2)]
        for _ in range(4):
            if (child := os.fork()) == 0:
                try:
                    os._exit(work(1))
                finally:
                    os._exit(1)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 127
    assert [each.result() for each in working] == [300 * 127] * 2


def test_what_the_device_lacks_is_an_error():
    x = torch.ones(2, 2).npu()
    for lacking in (x.to_sparse, lambda: torch.quantize_per_tensor(x, 1.0, 0, torch.qint8)):
        with pytest.raises(NotImplementedError, match="sparse, quantized or nested"):
            lacking()
