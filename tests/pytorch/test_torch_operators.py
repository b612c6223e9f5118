"""torch's own catalogue of operators and sample inputs, on the device and on the CPU."""

import itertools
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES = 4


def moved(value):
    """With the whole storage, since some samples reach outside their view."""
    if isinstance(value, torch.Tensor):
        there = torch.empty(0, dtype=value.dtype, device="npu")
        there.set_(value.untyped_storage().npu(), value.storage_offset(), value.shape, value.stride())
        return there.conj() if value.is_conj() else there
    return "npu" if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def result(operator, arguments, keywords):
    torch.manual_seed(0)
    return tree_leaves(operator(*arguments, **keywords))


def is_dense(values):
    return all(value.layout == torch.strided for value in tree_leaves(values) if isinstance(value, torch.Tensor))


def compare(operator):
    """Returns how many samples the CPU could run, with dense tensors. Raises if the device differs on one."""
    compared = 0
    for sample in itertools.islice(operator.sample_inputs("cpu", torch.float32, set_seed=False), SAMPLES):
        call = ((sample.input, *sample.args), sample.kwargs)
        if not is_dense(call):
            continue
        arguments, keywords = tree_map(moved, call)
        if operator.name == "tensor_split":  # torch wants these indices on the host
            arguments = (arguments[0], *sample.args)
        try:
            expected = result(operator, *call)
        except (RuntimeError, AssertionError):
            continue
        if not is_dense(expected):
            continue
        for ours, theirs in zip(result(operator, arguments, keywords), expected, strict=True):
            if isinstance(ours, torch.Tensor):
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
                ours = ours.cpu()
            if "empty" not in operator.name:
                torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
        compared += 1
    return compared


@pytest.mark.slow
def test_dense_float32_operators_give_the_cpus_bits(torch_npu):
    from torch.testing._internal.common_methods_invocations import op_db

    equal, different = 0, {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for operator in op_db:
            if torch.float32 not in operator.supported_dtypes("cpu"):
                continue
            try:
                equal += compare(operator) > 0
            except Exception as error:
                different[operator.full_name] = str(error)[:300]
    print(f"{equal} operators are equal, and these are not:", *different.items(), sep="\n")
    assert equal > 600
    assert len(different) <= 0.01 * (equal + len(different))
