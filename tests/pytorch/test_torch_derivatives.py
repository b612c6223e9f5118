"""Gradients pass through the operators that torch_npu can differentiate."""

import torch


def test_gradients_equal_those_of_plain_torch(torch_npu):
    def plain(x, gamma):
        gate, up = (x + x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * gamma).chunk(2, -1)
        return gate * gate.sigmoid() * up

    def fused(x, gamma):
        normed = torch_npu.npu_rms_norm(torch_npu.npu_format_cast(x, 29), gamma, 1e-5)[0]
        return torch_npu.npu_swiglu(x + normed)

    torch.manual_seed(0)
    on_host = [torch.randn(4, 32, requires_grad=True), torch.randn(32, requires_grad=True)]
    on_device = [each.detach().npu().requires_grad_() for each in on_host]
    plain(*on_host).square().sum().backward()
    fused(*on_device).square().sum().backward()
    for ours, theirs in zip(on_device, on_host, strict=True):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad, rtol=1e-4, atol=1e-4)
