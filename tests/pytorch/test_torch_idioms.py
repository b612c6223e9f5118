"""What PyTorch code does with torch_npu besides calling the operators."""

import copy
import csv
import functools
import itertools
from pathlib import Path

import pytest
import torch
from product import answer, layer

import cubesim


def operands(m=13, k=96, n=64, device="npu"):
    return [torch.from_numpy(each).to(device) for each in layer(m, k, n).values()]


def test_an_nz_weight_is_a_tensor_whose_storage_keeps_the_format(torch_npu):
    plain = operands()[1]
    weight = torch_npu.npu_format_cast(plain.npu(), torch_npu.Format.FRACTAL_NZ)
    holder = torch.nn.Linear(1, 1)
    holder.weight = torch.nn.Parameter(plain, requires_grad=False)
    holder.weight.data = weight
    assert type(weight) is torch.Tensor
    assert torch.equal(weight, plain)
    still_nz = [weight.data, weight.t(), weight.npu(), weight.to("npu:0"), weight.clone(), copy.deepcopy(weight)]
    still_nz += [holder.npu().weight, holder.to("npu").weight, weight.to(weight.device), weight.to(torch.device("npu"))]
    assert [torch_npu.get_npu_format(each) for each in still_nz] == [29] * len(still_nz)
    plain_again = [plain, weight.cpu().npu(), torch_npu.npu_format_cast(weight, 2), weight + 0]
    assert [torch_npu.get_npu_format(each) for each in plain_again] == [2] * len(plain_again)
    assert all(torch.equal(each, plain) for each in plain_again)
    assert torch_npu.get_npu_format(torch_npu.npu_format_cast(weight, 0, input_dtype=torch.int8)) == 0


@pytest.mark.parametrize("way", ["copy_", "data"])
def test_a_weight_changed_in_place_gives_the_new_result(torch_npu, way):
    x1, x2, scale = operands()
    weight = torch.nn.Parameter(torch_npu.npu_format_cast(x2, 29), requires_grad=False)
    before = torch_npu.npu_quant_matmul(x1, weight, scale, output_dtype=torch.int32)
    (weight.data if way == "data" else weight).copy_(torch.ones_like(x2))
    after = torch_npu.npu_quant_matmul(x1, weight, scale, output_dtype=torch.int32)
    assert torch.equal(before, x1.int() @ x2.int())
    assert torch.equal(after, x1.int().sum(1, keepdim=True).expand(-1, 64).int())


def test_a_cast_of_a_transposed_view_converts_the_storage(torch_npu):
    cubesim.torch_npu.install("310P3")
    x1, x2, scale = operands()
    weight = torch_npu.npu_format_cast(x2.t().contiguous().t(), 29)
    assert weight.stride() == (1, 96)
    assert torch.equal(torch_npu.npu_quant_matmul(x1, weight, scale), torch_npu.npu_quant_matmul(x1, x2, scale))
    with pytest.raises(RuntimeError, match="R18"):
        torch_npu.npu_quant_matmul(x1, torch_npu.npu_format_cast(x2, 29), scale)


def test_moves_to_the_device_can_be_compiled(torch_npu):
    def moving(x):
        return x.npu() + x.to("npu") + torch.ones(3, device="npu") + x.npu().cpu().npu()

    assert torch.compile(moving, fullgraph=True, backend="eager")(torch.ones(3)).tolist() == [4, 4, 4]


def test_arguments_are_taken_and_refused_as_torch_npu_does(torch_npu):
    x1, x2, scale = operands()
    half = torch.ops.npu.npu_quant_matmul(x1, x2, scale, output_dtype=torch.float16)
    for same in ({"output_dtype": 5}, {"output_dtype": torch_npu.float16, "offset": scale[:0]}):
        assert torch.equal(torch_npu.npu_quant_matmul(x1, x2, scale, **same), half)
        assert torch.equal(cubesim.npu_quant_matmul(x1, x2, scale, **same), half)
    for refused in (
        {"offset": scale[:1], "output_dtype": torch.float16},
        {"x1_dtype": torch.int8, "output_dtype": torch.bfloat16},
        {"group_sizes": [0]},
    ):
        with pytest.raises(RuntimeError, match="161002"):
            torch_npu.npu_quant_matmul(x1, x2, scale, **refused)
    assert torch_npu.npu_trans_quant_param(scale[:1], scale[None, :5], None).shape == (1, 5)
    with pytest.raises(RuntimeError, match="161002"):
        torch_npu.npu_trans_quant_param(scale[None, :1], scale[None, :5])
    assert not hasattr(torch_npu, "npu_anything")


def test_host_tensors_and_nz_activations_are_refused(torch_npu):
    x1, x2, scale = operands()
    with pytest.raises(NotImplementedError, match="from the 'CPU' backend"):
        torch_npu.npu_quant_matmul(x1.cpu(), x2.cpu(), scale.cpu())
    for stray in (scale.cpu(), scale.to("npu:1")):
        with pytest.raises(RuntimeError, match="on the same device"):
            torch_npu.npu_quant_matmul(x1, x2, stray)
    with pytest.raises(RuntimeError, match="161002: the activations are NZ"):
        torch_npu.npu_quant_matmul(torch_npu.npu_format_cast(x1, 29), x2, scale)
    on_host = cubesim.npu_quant_matmul(x1.cpu(), x2.cpu(), scale.cpu())
    elsewhere = torch_npu.npu_quant_matmul(x1.npu(1), x2.npu(1), scale.npu(1))
    assert (on_host.device.type, elsewhere.device.index) == ("cpu", 1)
    assert torch.equal(elsewhere.cpu(), on_host)


def test_a_cast_copies_only_if_it_changes_the_format(torch_npu):
    _, x2, scale = operands()
    weight = torch_npu.npu_format_cast(self=x2, acl_format=29)
    assert torch_npu.npu_format_cast(weight, 29).data_ptr() == weight.data_ptr() != x2.data_ptr()
    assert torch_npu.npu_format_cast(x2, 2).data_ptr() == x2.data_ptr()
    assert torch_npu.get_npu_format(torch_npu.npu_format_cast(scale, 29)) == 2
    assert torch_npu.get_npu_format(torch_npu.empty_with_format((16, 32), dtype=torch.int8, acl_format=29)) == 29


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_clone_stays_nz(torch_npu, backend):
    weight = torch_npu.npu_format_cast(operands()[1], 29)
    assert torch_npu.get_npu_format(torch.compile(lambda w: w.clone(), backend=backend, fullgraph=True)(weight)) == 29


def test_quantize_divides_by_default_and_takes_unsigned_zero_points(torch_npu):
    x = torch.arange(-32.0, 32.0).reshape(2, 32).npu()
    points = torch.full((32,), 130, dtype=torch.uint8).npu()
    values = torch_npu.npu_quantize(self=x, scales=torch.full((32,), 0.25).npu(), zero_points=points, dtype=torch.qint8)
    assert torch.equal(values, (4 * x + 130).clamp(max=127).to(torch.int8))


def test_without_internal_formats_a_weight_stays_nd(torch_npu, monkeypatch):
    monkeypatch.setattr(torch.npu.config, "allow_internal_format", False)
    with pytest.warns(cubesim.CubesimWarning, match="allow_internal_format"):
        assert torch_npu.get_npu_format(torch_npu.npu_format_cast(operands()[1], 29)) == 2


def test_events_profiles_and_traces_read_the_simulated_clock(torch_npu, monkeypatch):
    monkeypatch.setenv("CUBESIM_PROFILE", "profile.csv")
    monkeypatch.setenv("CUBESIM_TRACE", "trace.json")
    x1, x2, scale = operands(16, 512, 256)
    weight = torch_npu.npu_format_cast(x2, 29)
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    for _ in range(3):
        torch_npu.npu_quant_matmul(x1, weight, scale, output_dtype=torch.float16)
    end.record()
    torch.npu.synchronize()
    times_us = [cubesim.simulate(16, 512, 256, warm_weights=each > 0).duration_us for each in range(3)]
    assert start.elapsed_time(end) == pytest.approx(sum(times_us) / 1000)
    rows = list(csv.DictReader(Path("profile.csv").read_text().splitlines()))
    assert [float(row["Task Duration(us)"]) for row in rows] == pytest.approx(times_us, abs=1e-3)
    assert "traceEvents" in Path("trace.json").read_text()


def microseconds_of(call):
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    call()
    end.record()
    return 1000 * start.elapsed_time(end)


@pytest.mark.parametrize(("layers", "chosen", "warm"), [(1, "", True), (3, "", False), (1, "0", False), (3, "1", True)])
def test_a_loop_over_one_weight_is_warm_and_a_model_is_cold_unless_the_option_says_otherwise(
    torch_npu, monkeypatch, layers, chosen, warm
):
    monkeypatch.setenv("CUBESIM_SET", "l2_bytes=2500000")
    monkeypatch.setenv("CUBESIM_WARM_WEIGHTS", chosen)
    x1, x2, scale = operands(4, 1024, 1024)
    weights = [torch_npu.npu_format_cast(x2.clone(), 29) for _ in range(layers)]

    def forward():
        for weight in weights:
            torch_npu.npu_quant_matmul(x1, weight, scale, output_dtype=torch.float16)

    forward()
    expected_us = cubesim.simulate(4, 1024, 1024, set="l2_bytes=2500000", warm_weights=warm).duration_us
    assert microseconds_of(forward) == pytest.approx(layers * expected_us)


@pytest.mark.parametrize(
    ("weight_from", "warm"),
    [
        (lambda x2: x2.data, True),
        (lambda x2: x2.numpy()[:], True),
        (lambda x2: torch.from_numpy(x2.numpy()), False),  # a new storage, with the last one's address and values
        (lambda x2: x2.clone(), False),
        (lambda x2: x2.numpy().copy(), False),
        (lambda x2: x2.repeat(1, 2)[:, :256], False),
    ],
)
def test_a_new_weight_is_cold_wherever_the_host_puts_it_and_a_new_view_is_warm(torch_npu, weight_from, warm):
    x1, x2, scale = operands(4, 256, 256, "cpu")

    def call():
        cubesim.npu_quant_matmul(x1, weight_from(x2), scale, output_dtype=torch.float16)

    cold_us, later_us = (
        cubesim.simulate(4, 256, 256, x2_format="nd", warm_weights=each).duration_us for each in (False, warm)
    )
    assert [microseconds_of(call) for _ in range(20)] == pytest.approx([cold_us] + 19 * [later_us])


def test_a_launch_on_one_chip_warms_nothing_on_another(torch_npu):
    call = functools.partial(cubesim.npu_quant_matmul, *operands(4, 256, 256, "cpu"), output_dtype=torch.float16)
    for warm, soc in itertools.product((False, True), ("910B3", "910B4")):
        expected = cubesim.simulate(4, 256, 256, x2_format="nd", soc=soc, warm_weights=warm)
        assert microseconds_of(functools.partial(call, soc=soc)) == pytest.approx(expected.duration_us)


def test_a_quantizer_in_a_loop_has_warm_code_and_its_profile_says_so(torch_npu, monkeypatch):
    monkeypatch.setenv("CUBESIM_PROFILE", "profile.csv")
    x = torch.ones(48, 1001, dtype=torch.float16).npu()
    torch_npu.npu_dynamic_quant(x[:, :256].contiguous())
    times_us = [microseconds_of(lambda: torch_npu.npu_dynamic_quant(x)) for _ in range(3)]
    call = {"op": "dynamic_quant", "m": 48, "k": 1001, "x_dtype": "float16"}
    assert times_us == pytest.approx([cubesim.simulate(**call, warm_code=each > 0).duration_us for each in range(3)])
    assert times_us[1] < 0.8 * times_us[0]
    assert answer("correlate profile.csv")["error"]["mean_pct"] < 0.1


def test_the_schemas_are_those_of_torch_npu(torch_npu):
    assert str(torch.ops.npu.npu_dynamic_quant.default._schema) == (
        "npu::npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, Tensor? group_index=None,"
        ' int? dst_type=None, str quant_mode="pertoken", float dst_type_max=0.) -> (Tensor, Tensor)'
    )
    grouped = str(torch.ops.npu.npu_grouped_matmul.default._schema)
    assert "(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None" in grouped
    assert "int[]? group_list=None" in str(torch.ops.npu.npu_grouped_matmul.List._schema)
    assert "int[]? tuning_config=None, int? output_dtype=None" in grouped
