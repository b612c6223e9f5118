class _NpuFxCompiler:
    """vllm-ascend wraps this method to save the compiled code. Nothing is saved here, so it is never called."""

    _get_compiled_gm = None
