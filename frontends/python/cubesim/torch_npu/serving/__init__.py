"""What vLLM and vllm-ascend need beside torch_npu. Nothing here takes effect in a process that imports neither."""

import errno
import functools
import importlib.abc
import importlib.machinery
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from cubesim import _core
from cubesim.torch_npu import backend, graphs, library

LOOPBACK = "127.0.0.1"
# Otherwise vLLM listens on the machine's outer address, and reports a simulated chip to its makers as a real one.
DEFAULT_VARIABLES = {"VLLM_HOST_IP": LOOPBACK, "GLOO_SOCKET_IFNAME": "lo", "VLLM_NO_USAGE_STATS": "1"}
# Compiled against CANN. The operators that they would define are in torch.ops._C_ascend already.
EMPTY_MODULES = ("vllm_ascend.vllm_ascend_C", "vllm_ascend.meta_registration")
BUILD_FOR_SOC_VERSION = {20: "_310P", 22: "A2", 25: "A3"}  # by all but its last digit


def store_on_loopback(host_name: str, port: int, world_size: int, is_master: bool, *given: Any, **named: Any) -> Any:
    """torch's store listens on every interface, whatever its host's name, unless it is given a socket."""
    if is_master and host_name == LOOPBACK:
        try:
            listener = socket.create_server((LOOPBACK, port))
            port, named["master_listen_fd"] = listener.getsockname()[1], listener.detach()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:  # torch then shares this process's store, or reports the clash
                raise
    return torch._C._distributed_c10d.TCPStore(host_name, port, world_size, is_master, *given, **named)


def stay_on_this_machine(_: ModuleType) -> None:
    os.environ.update(DEFAULT_VARIABLES | os.environ)
    vars(sys.modules["torch.distributed.rendezvous"])["TCPStore"] = store_on_loopback


def interpret_triton(importing: ModuleType) -> None:
    """Without Triton vllm-ascend calls torch_npu's operators. The kernels that vLLM calls even so are interpreted."""
    os.environ["TRITON_INTERPRET"] = "1"
    triton = importlib.import_module("triton")
    interpreted = importlib.import_module("triton.runtime.interpreter").InterpretedFunction
    run = interpreted.run

    def run_on_device(*given: Any, **named: Any) -> None:
        given, named = tree_map_only(Tensor, backend.host_view, (given, named))
        run(*given, **named)

    interpreted.run = lambda *given, **named: graphs.run_or_record(run_on_device, *given, **named)
    # If torch has imported Triton already, its library's own functions were made for the compiler.
    interpreted_as = functools.cache(interpreted)
    triton.JITFunction.__call__ = lambda self, *given, **named: interpreted_as(self.fn)(*given, **named)
    triton.JITFunction.__get__ = lambda self, tensor, _: self if tensor is None else functools.partial(self, tensor)
    vars(importing).update(
        HAS_TRITON=False, TritonPlaceholder=lambda: triton, TritonLanguagePlaceholder=lambda: triton.language
    )


def add_cann_packages(_: ModuleType) -> None:
    sys.path.append(str(Path(__file__).parent / "packages"))


def match_build_to_chip(build_info: ModuleType) -> None:
    """vllm-ascend is built for one family of chips, and its wheel for A2."""
    vars(build_info)["__device_type__"] = BUILD_FOR_SOC_VERSION[torch.get_device_module("npu").get_soc_version() // 10]


def multiply_and_add_in_torch(muls_add: ModuleType) -> None:
    """The compiler fuses into this Triton kernel, and the interpreter has no arithmetic in bfloat16."""

    def multiply_and_add(x: Tensor, y: Tensor, scale: float) -> Tensor:
        return (x.float() * scale + y).to(x.dtype)

    vars(muls_add)["muls_add_triton"] = multiply_and_add


def trust_uploads(_: ModuleType) -> None:
    """vLLM changes some pinned buffers without waiting for their uploads, such as the requests' lengths on the 310P."""
    _core.trust_uploads()


AFTER_IMPORT: dict[str, Callable[[ModuleType], None]] = {
    "vllm": stay_on_this_machine,
    "vllm.triton_utils.importing": interpret_triton,
    "vllm_ascend.platform": trust_uploads,
    "vllm_ascend": add_cann_packages,
    "vllm_ascend._build_info": match_build_to_chip,
    "vllm_ascend.ops.triton.muls_add": multiply_and_add_in_torch,
}


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.name not in EMPTY_MODULES:
            super().exec_module(module)
            AFTER_IMPORT[self.name](module)


class Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name in EMPTY_MODULES:
            return importlib.machinery.ModuleSpec(name, Loader(name, ""))
        if name == "vllm.cumem_allocator":  # vLLM tries it, and survives only its absence
            raise ModuleNotFoundError(f"{name} is compiled against CUDA", name=name)
        if name not in AFTER_IMPORT:
            return None
        found = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        if (spec := next(filter(None, found), None)) and spec.origin:
            spec.loader = Loader(name, spec.origin)
        return spec


def enable() -> None:
    printing = library.declare("_C_ascend::device_print(str msg) -> ()", lambda msg: None)
    library.library_of(printing).impl(printing, lambda msg: print(msg), "CompositeExplicitAutograd")
    library.define(
        "_C_ascend::device_print_tensor(Tensor tensor) -> ()", lambda tensor: print(tensor), lambda tensor: None
    )
    sys.meta_path.insert(0, Finder())
    if vllm := sys.modules.get("vllm"):  # in a spawned worker it is vLLM that imports torch, and torch that loads us
        stay_on_this_machine(vllm)
