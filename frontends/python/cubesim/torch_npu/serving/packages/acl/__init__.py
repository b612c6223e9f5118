"""Stands in for CANN's Python bindings, which vllm-ascend imports for its sleep mode."""
