from typing import NoReturn

from cubesim.errors import not_modelled


def memcpy(*_: object) -> NoReturn:
    raise not_modelled("acl.rt.memcpy, which vLLM's sleep mode needs")
