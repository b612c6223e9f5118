"""The sampler's filter."""

import torch
from torch import Tensor

from cubesim.torch_npu.host_operators.definition import host_operator, require, require_one_float_type


@host_operator("npu::npu_top_k_top_p(Tensor logits, Tensor? p=None, Tensor? k=None) -> Tensor")
def top_k_top_p(logits: Tensor, p: Tensor | None, k: Tensor | None) -> Tensor:
    """Sets to -inf what is below a row's k largest, and then the tail whose probability is at most 1 - p."""
    require_one_float_type(logits=logits)
    require(p is not None or k is not None, "give p, k or both")
    require(logits.ndim == 2, "logits must have a row for each request")
    require(
        all(each is None or each.shape == logits.shape[:1] for each in (p, k)), "p and k need an element for each row"
    )
    ascending, order = logits.sort(dim=-1, stable=True)
    if k is not None:
        vocabulary = logits.shape[-1]
        kth_largest = ascending.gather(-1, vocabulary - k.long().clamp(1, vocabulary).unsqueeze(-1))
        ascending = ascending.masked_fill(ascending < kth_largest, -torch.inf)
    if p is not None:
        in_tail = ascending.float().softmax(-1).cumsum(-1) <= 1 - p.float().unsqueeze(-1)
        in_tail[:, -1] = False
        ascending = ascending.masked_fill(in_tail, -torch.inf)
    return logits.new_empty(logits.shape).scatter_(-1, order, ascending)
