"""The fused and int4 operators, each with the same arithmetic in torch. Each function checks that the two agree.

torch has no int4, so its side gets operands that were unpacked beforehand, and pays nothing for that. Its weights
lie as (n, k), as a checkpoint has them, which is its faster layout.
"""

from functools import partial

import torch
from contest import int8, int_mm

import cubesim

EXPERTS = 8


def int4(*shape):
    return torch.randint(-8, 8, shape, dtype=torch.int8)


def packed(values):
    return values[..., 0::2] & 15 | values[..., 1::2] << 4


def exact_scales(*shape):
    """A scale word holds these without loss."""
    return (torch.rand(shape) / 1000).bfloat16().float()


def agreeing(ours, theirs):
    for own, peer in zip(ours(), theirs(), strict=False):
        tolerance = {"rtol": 0, "atol": 1} if own.dtype == torch.int8 else {"rtol": 0.02, "atol": 0.002}
        torch.testing.assert_close(own, peer, **tolerance)
    return ours, theirs


def quantized_swiglu(values):
    gate, up = values.chunk(2, dim=1)
    activations = torch.nn.functional.silu(gate) * up
    scale = activations.abs().amax(1) / 127
    return (activations / scale[:, None]).round().to(torch.int8), scale


def grouped_swiglu(rows, k, n):
    x, weight = int8(EXPERTS * rows, k), int8(EXPERTS, n, k).mT
    scale, token_scale = exact_scales(EXPERTS, n), torch.rand(EXPERTS * rows) / 10
    totals = torch.full([EXPERTS], rows).cumsum(0)

    def theirs():
        values = torch.cat([int_mm(*pair) * each for *pair, each in zip(x.split(rows), weight, scale, strict=True)])
        return quantized_swiglu(values * token_scale[:, None])

    operator = cubesim.ascend_grouped_matmul_swiglu_quant_weight_nz
    return agreeing(
        partial(operator, x, cubesim.npu_format_cast(weight.contiguous(), 29), scale, token_scale, totals), theirs
    )


def dequant_swiglu(m, n):
    x, scale, token_scale = torch.randint(-9999, 9999, (m, n), dtype=torch.int32), exact_scales(n), torch.rand(m)
    scales = {"weight_scale": scale, "activation_scale": token_scale}
    ours = partial(cubesim.ascend_dequant_swiglu_quant, x, **scales, quant_mode=1, swiglu_mode=1)
    return agreeing(ours, lambda: quantized_swiglu(x * scale * token_scale[:, None]))


def add_rms_norm_quant(m, k):
    x, residual = torch.randn(2, m, k).bfloat16()
    gamma, scale, offset = torch.rand(k).bfloat16(), (torch.rand(k) / 50 + 0.02).bfloat16(), torch.rand(k).bfloat16()
    vectors = [each.float() for each in (gamma, scale, offset)]

    def theirs():
        total = x + residual
        values = total.float()
        norm = values * torch.rsqrt(values.square().mean(1, keepdim=True) + 1e-6) * vectors[0]
        return (norm / vectors[1] + vectors[2]).round().clamp(-128, 127).to(torch.int8), total

    return agreeing(lambda: cubesim.npu_add_rms_norm_quant(x, residual, gamma, scale, offset)[::2], theirs)


class Int4Experts:
    def __init__(self, rows, k, n):
        self.rows, self.x, self.plain = rows, int8(EXPERTS * rows, k), int4(EXPERTS, n, k).mT
        self.scale, self.token_scale = exact_scales(EXPERTS, n), torch.rand(EXPERTS * rows)
        self.assist = 8 * self.scale * self.plain.sum(1)
        self.weight = cubesim.npu_format_cast(packed(self.plain.contiguous()), 29).view(torch.int32)
        self.words = self.scale.view(torch.int32).long()
        self.sizes = torch.full([EXPERTS], rows)

    def torch_product(self):
        """Both halves of an expert's rows go through one product."""
        halves = torch.cat([each.view(EXPERTS, self.rows, -1) for each in (self.x >> 4, (self.x & 15) - 8)], dim=1)
        sums = torch.stack([int_mm(*pair) for pair in zip(halves, self.plain, strict=True)])
        high, low = (sums * self.scale[:, None]).half().float().chunk(2, dim=1)
        return (16 * high + low + self.assist[:, None]).flatten(0, 1) * self.token_scale[:, None]


def int4_grouped_matmul(*sizes):
    layer = Int4Experts(*sizes)
    lists = {"scale": [layer.words[:, None]], "bias": [layer.assist], "per_token_scale": [layer.token_scale]}
    modes = {"split_item": 2, "group_type": 0, "group_list_type": 1, "output_dtype": torch.bfloat16}
    call = partial(cubesim.npu_grouped_matmul, weight=[layer.weight], group_list=layer.sizes, **lists, **modes)
    return agreeing(lambda: call([layer.x.clone()]), lambda: [layer.torch_product().bfloat16()])  # it overwrites x


def int4_grouped_swiglu(*sizes):
    layer = Int4Experts(*sizes)
    tensors = layer.x, [layer.weight], [layer.words], layer.token_scale, layer.sizes
    operator = cubesim.ascend_grouped_matmul_swiglu_quant_v2
    ours = partial(operator, *tensors, weight_assist_matrix=[layer.assist], group_list_type=1)
    return agreeing(ours, lambda: quantized_swiglu(layer.torch_product()))


def a4w4_matmul(m, k, n):
    x, weight, scale, token_scale = int4(m, k), int4(n, k), exact_scales(n), torch.rand(m)
    operands = packed(x).view(torch.int32), packed(weight).view(torch.int32).t()
    ours = partial(cubesim.npu_quant_matmul, *operands, scale, pertoken_scale=token_scale, output_dtype=torch.half)
    return agreeing(lambda: [ours()], lambda: [((int_mm(x, weight.t()) * scale).half() * token_scale[:, None]).half()])


def int4_dynamic_quant(m, k):
    def theirs():
        rows = x.float()
        scale = rows.abs().amax(1) / 7
        return packed((rows / scale[:, None]).round().to(torch.int8)), scale

    x = torch.randn(m, k).bfloat16()
    ours = partial(cubesim.npu_dynamic_quant, x, dst_type=torch.quint4x2)
    (values, scale), (peer_values, peer_scale) = ours(), theirs()
    assert (values.view(torch.int8) == peer_values).float().mean() > 0.98  # ties may round either way
    torch.testing.assert_close(scale, peer_scale)
    return ours, theirs
