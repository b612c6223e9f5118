from cubesim.torch_npu.hccl import ProcessGroupHCCL

__all__ = ["ProcessGroupHCCL"]
