import pytest


@pytest.fixture
def torch_npu():
    """The stand-in as a program imports it. The chip goes back to the default afterwards."""
    import cubesim.torch_npu

    cubesim.torch_npu.install()
    import torch_npu

    yield torch_npu
    cubesim.torch_npu.install()
