"""Tensors whose memory does not simply hold their values."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from product import BUILD

import cubesim

X = torch.ones(4, 32, dtype=torch.int8)
WEIGHT = torch.ones(32, 32, dtype=torch.int8)


def product(scale):
    return cubesim.npu_quant_matmul(X, WEIGHT, scale, output_dtype=torch.bfloat16)


def test_lazy_views_are_read_as_their_values():
    imaginary = torch.complex(torch.zeros(32), torch.ones(32)).conj().imag
    for scale in (torch._neg_view(torch.ones(32)), imaginary):
        assert (product(scale) == -32).all()
    assert (product(torch._efficientzerotensor(32)) == 0).all()
    negated = cubesim.npu_quant_matmul(X, torch._neg_view(WEIGHT).T, torch.ones(32), output_dtype=torch.bfloat16)
    assert (negated == -32).all()
    assert cubesim.verify(X, WEIGHT, -torch.ones(32), torch._neg_view(product(torch.ones(32))))


WITHOUT_MEMORY = """
import torch, cubesim, pytest
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

def resized(tensor, size):
    copy = tensor.clone()
    copy.untyped_storage().resize_(size)
    return copy

good = [torch.ones(32, 32, dtype=torch.int8), torch.ones(32, 32, dtype=torch.int8), torch.ones(32)]
for spoil in (
    FakeTensorMode().from_tensor,
    lambda tensor: tensor.to("meta"),
    lambda tensor: tensor.to_sparse(),
    lambda tensor: tensor.reshape(-1, 32).to_sparse_csr(),
    lambda tensor: torch.nested.nested_tensor([tensor, tensor]),
    lambda tensor: TwoTensor(tensor, tensor),
    lambda tensor: resized(tensor, 0),
    lambda tensor: resized(tensor, 16),
    torch._to_functional_tensor,
):
    for place in range(3):
        with pytest.raises(cubesim.InputError):
            cubesim.npu_quant_matmul(*good[:place], spoil(good[place]), *good[place + 1 :])
    with pytest.raises(cubesim.InputError):
        cubesim.verify(*good, spoil(torch.ones(32, 32).half()))
with pytest.raises(cubesim.InputError):
    cubesim.npu_format_cast(resized(good[1], 0), 29)
with pytest.raises(cubesim.InputError):
    torch.vmap(cubesim.npu_dynamic_quant)(torch.ones(2, 4, 32).half())
strided = torch.ones(4, 64).half()[:, ::2]
with FakeTensorMode(allow_non_fake_inputs=True), pytest.raises(cubesim.InputError):
    cubesim.npu_dynamic_quant(strided)
"""


@pytest.mark.slow
def test_a_tensor_without_plain_memory_is_an_error_and_no_crash():
    subprocess.run([sys.executable, "-c", WITHOUT_MEMORY], check=True, cwd=BUILD / "python")


def test_a_broadcast_past_the_limits_is_refused_before_it_is_copied():
    shape = (10**13, 8)
    for x in (torch.ones(8).half().expand(shape), np.broadcast_to(np.float16(1), shape)):
        with pytest.raises(cubesim.InputError, match="may be at most 16777216"):
            cubesim.npu_dynamic_quant(x)
