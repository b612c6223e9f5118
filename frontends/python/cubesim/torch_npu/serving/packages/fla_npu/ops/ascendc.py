"""The kernels of linear attention, which newer versions of vllm-ascend import for every model."""

from typing import NoReturn

from cubesim.errors import not_modelled


def absent(*arguments: object, **keywords: object) -> NoReturn:
    raise not_modelled("linear attention, whose kernels are those of fla_npu")


causal_conv1d_fn = causal_conv1d_update = chunk_kda_fwd = recurrent_kda = absent
chunk_gated_delta_rule_fwd = recurrent_gated_delta_rule = absent
