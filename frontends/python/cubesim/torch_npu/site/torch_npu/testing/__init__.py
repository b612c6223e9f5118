"""What operator tests that were written for torch_npu build on."""
