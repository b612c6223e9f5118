def _register_atb_extensions() -> None:
    """torch.ops.atb is defined from the start."""
