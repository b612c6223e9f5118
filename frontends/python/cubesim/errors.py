"""What cubesim raises and warns."""

PARAM_NULLPTR = 161001
PARAM_INVALID = 161002
RUNTIME_ERROR = 361001
INNER_ERROR = 561000


class InputError(ValueError):
    """Something that was passed in is wrong. The message names it and, where there is one, the cure."""


class AclnnError(InputError, RuntimeError):
    """A call that the device's API refuses. It is a RuntimeError, as torch_npu's are."""

    def __init__(self, message: str, status: int = PARAM_INVALID) -> None:
        super().__init__(message)
        self.status = status


def refusal(reason: str, status: int = PARAM_INVALID) -> AclnnError:
    return AclnnError(f"aclnn status {status}: {reason}", status)


class NotModelledError(InputError):
    """A call that a device may accept, and that cubesim does not model.

    It is no RuntimeError, so a test that expects a device to refuse the call does not pass on it.
    """


def not_modelled(what: str) -> NotModelledError:
    return NotModelledError(f"not modelled: {what}")


class CubesimWarning(UserWarning):
    """The API accepts the call, but it may not do what was meant."""
