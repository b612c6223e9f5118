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


class Device:
    """From aclInit to the download of one output."""

    def __init__(self, soc):
        self.acl = ctypes.CDLL(BUILD / "lib64/libopapi.so")
        self.acl.aclCreateTensor.restype = self.acl.aclCreateTensorList.restype = c_void_p
        with mock.patch.dict(os.environ, CUBESIM_SOC=soc, CUBESIM_ALLOW_CANN9="1"):
            assert self.acl.aclInit(None) == self.acl.aclrtSetDevice(0) == 0

    def allocate(self, size):
        memory = c_void_p()
        assert self.acl.aclrtMalloc(byref(memory), c_size_t(size), 0) == 0
        return memory

    def copy(self, target, source, size, kind):
        assert self.acl.aclrtMemcpy(target, c_size_t(size), source, c_size_t(size), kind) == 0

    def describe(self, memory, view, storage, dtype, layout=ND, strides=None, offset=0):
        view, storage = [((c_int64 * len(shape))(*shape), c_uint64(len(shape))) for shape in (view, storage)]
        steps = strides and (c_int64 * len(strides))(*strides), c_int64(offset)
        return c_void_p(self.acl.aclCreateTensor(*view, ACL_TYPES[dtype], *steps, layout, *storage, memory))

    def upload(self, array, layout=ND):
        if array is None:
            return None
        stored = np.ascontiguousarray(array)
        if layout == NZ:
            stored = blocked(array) if array.ndim == 2 else np.stack([blocked(matrix) for matrix in array])
        memory = self.allocate(stored.nbytes)
        self.copy(memory, c_void_p(stored.ctypes.data), stored.nbytes, TO_DEVICE)
        return self.describe(memory, array.shape, stored.shape, array.dtype.name, layout)

    def listed(self, tensor):
        return tensor and c_void_p(self.acl.aclCreateTensorList(byref(tensor), c_uint64(1)))

    def run(self, name, shape, dtype, arguments):
        """The bytes of a 16-bit output that starts as zeros. `arguments` puts its tensor among the others."""
        out = np.zeros(shape, np.uint16)
        result, size, executor = self.allocate(out.nbytes), c_uint64(), c_void_p()
        self.copy(result, c_void_p(out.ctypes.data), out.nbytes, TO_DEVICE)
        given = arguments(self.describe(result, shape, shape, dtype))
        assert self.acl[f"{name}GetWorkspaceSize"](*given, byref(size), byref(executor)) == 0
        assert self.acl[name](self.allocate(max(size.value, 1)), size, executor, None) == 0
        assert self.acl.aclrtSynchronizeDevice() == 0
        self.copy(c_void_p(out.ctypes.data), result, out.nbytes, TO_HOST)
        assert self.acl.aclrtResetDevice(0) == self.acl.aclFinalize() == 0
        return out.tobytes()


def matmul_through_the_c_api(soc, x1, x2, x2_scale, out_dtype, x1_scale=None, bias=None, transpose_x2=False):
    """The bytes that aclnnQuantMatmulWeightNz writes."""
    device = Device(soc)
    upload = device.upload
    inputs = [upload(x1), upload(x2, NZ), upload(x1_scale), upload(x2_scale), *[None] * 4, upload(bias)]
    shape, attributes = (len(x1), len(x2_scale)), [False, transpose_x2, c_int64(0)]
    return device.run("aclnnQuantMatmulWeightNz", shape, out_dtype, lambda out: [*inputs, *attributes, out])


def grouped_matmul_through_the_c_api(soc, x1, x2, x2_scale, x1_scale, group_list, list_type, out_dtype):
    """The bytes that aclnnGroupedMatmulWeightNz writes."""
    device = Device(soc)
    upload = device.upload
    lists = map(device.listed, [upload(x1), upload(x2, NZ), None, upload(x2_scale), *[None] * 3, upload(x1_scale)])
    inputs = [*lists, upload(group_list), *[None] * 3, *map(c_int64, (2, 0, list_type, 0)), None, c_int64(0)]
    shape = (len(x1), x2.shape[-1])
    return device.run(
        "aclnnGroupedMatmulWeightNz", shape, out_dtype, lambda out: [*inputs, device.listed(out), None, None]
    )
