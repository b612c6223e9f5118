"""The drop-in library, called from Python as a C program would call it."""

import ctypes
import os
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p
from unittest import mock

import numpy as np
from product import BUILD, blocked

ACL_TYPES = {"float32": 0, "float16": 1, "int8": 2, "int32": 3, "int64": 9, "bfloat16": 27}
ND, NZ = 2, 29
TO_DEVICE, TO_HOST = 1, 2


def matmul_through_the_c_api(soc, x1, x2, x2_scale, out_dtype, x1_scale=None, bias=None, transpose_x2=False):
    """The bytes that aclnnQuantMatmulWeightNz writes, for a 16-bit output."""
    acl = ctypes.CDLL(BUILD / "lib64/libopapi.so")
    acl.aclCreateTensor.restype = c_void_p

    def allocate(size):
        memory = c_void_p()
        assert acl.aclrtMalloc(byref(memory), c_size_t(size), 0) == 0
        return memory

    def copy(target, source, size, kind):
        assert acl.aclrtMemcpy(target, c_size_t(size), source, c_size_t(size), kind) == 0

    def describe(memory, view, storage, dtype, layout=ND):
        view, storage = [((c_int64 * len(shape))(*shape), c_uint64(len(shape))) for shape in (view, storage)]
        return c_void_p(acl.aclCreateTensor(*view, ACL_TYPES[dtype], None, c_int64(0), layout, *storage, memory))

    def upload(array, layout=ND):
        if array is None:
            return None
        stored = blocked(array) if layout == NZ else np.ascontiguousarray(array)
        memory = allocate(stored.nbytes)
        copy(memory, c_void_p(stored.ctypes.data), stored.nbytes, TO_DEVICE)
        return describe(memory, array.shape, stored.shape, array.dtype.name, layout)

    with mock.patch.dict(os.environ, CUBESIM_SOC=soc, CUBESIM_ALLOW_CANN9="1"):
        assert acl.aclInit(None) == acl.aclrtSetDevice(0) == 0
    out = np.zeros((len(x1), len(x2_scale)), np.uint16)
    result, size, executor = allocate(out.nbytes), c_uint64(), c_void_p()
    inputs = [upload(x1), upload(x2, NZ), upload(x1_scale), upload(x2_scale), *[None] * 4, upload(bias)]
    tail = [describe(result, out.shape, out.shape, out_dtype), byref(size), byref(executor)]
    assert acl.aclnnQuantMatmulWeightNzGetWorkspaceSize(*inputs, False, transpose_x2, c_int64(0), *tail) == 0
    assert acl.aclnnQuantMatmulWeightNz(allocate(max(size.value, 1)), size, executor, None) == 0
    assert acl.aclrtSynchronizeDevice() == 0
    copy(c_void_p(out.ctypes.data), result, out.nbytes, TO_HOST)
    assert acl.aclrtResetDevice(0) == acl.aclFinalize() == 0
    return out.tobytes()
