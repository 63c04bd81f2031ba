"""Just enough of CUDA's driver API to stand in for an array library, real GPU or not."""

import ctypes
import functools
from ctypes import byref, c_size_t, c_void_p

import numpy as np

SLOW_US = 100_000
LEGACY = 1
GLOBAL_CAPTURE, RELAXED_CAPTURE = 0, 2


@functools.cache
def load():
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    context = c_void_p()
    if library.cuInit(0) or library.cuDevicePrimaryCtxRetain(byref(context), 0):
        return None
    library.context = context
    return library


def is_real():
    return load() is not None and not hasattr(load(), "test_driver_fail")


def call(name, *arguments):
    assert load().cuCtxSetCurrent(load().context) == 0
    assert getattr(load(), name)(*arguments) == 0, name


class Stream:
    """A non-blocking stream, which the legacy default stream does not wait for."""

    def __init__(self, handle=None):
        self._handle = c_void_p(handle)
        if handle is None:
            call("cuStreamCreate", byref(self._handle), 1)
        self.ptr = self._handle.value

    def delay(self, microseconds=SLOW_US):
        call("cuLaunchHostFunc", self._handle, ctypes.CDLL(None).usleep, c_void_p(microseconds))

    def copy(self, target, source, size):
        call("cuMemcpyAsync", c_void_p(target), c_void_p(source), c_size_t(size), self._handle)

    def sync(self):
        call("cuStreamSynchronize", self._handle)

    def is_idle(self):
        return load().cuStreamQuery(self._handle) == 0

    def begin_capture(self, mode=RELAXED_CAPTURE):
        call("cuStreamBeginCapture_v2", self._handle, mode)

    def end_capture(self):
        call("cuStreamEndCapture", self._handle, byref(c_void_p()))

    def destroy(self):
        call("cuStreamDestroy_v2", self._handle)


class Memory:
    """Device memory with the contents of a NumPy array. It is small, and never freed."""

    def __init__(self, array):
        self._like = array = np.ascontiguousarray(array)
        pointer = c_void_p()
        call("cuMemAlloc_v2", byref(pointer), c_size_t(array.nbytes))
        self.ptr, self.nbytes = pointer.value, array.nbytes
        self._copy(self.ptr, array.ctypes.data)

    def read(self):
        array = np.empty_like(self._like)
        self._copy(array.ctypes.data, self.ptr)
        return array

    def _copy(self, target, source):
        stream = Stream()
        stream.copy(target, source, self.nbytes)
        stream.sync()
        stream.destroy()


class Array:
    """Memory as a DLPack array, whose work is on one stream, as in PyTorch and CuPy."""

    def __init__(self, array, stream, ordinal=0, part=...):
        self.memory, self._stream, self._ordinal = Memory(array), stream, ordinal
        self._like = array[part]
        self._offset = self._like.ctypes.data - array.ctypes.data

    def __dlpack_device__(self):
        return (2, self._ordinal)

    def __dlpack__(self, stream=None):
        if stream != self._stream.ptr:
            event = c_void_p()
            call("cuEventCreate", byref(event), 2)
            call("cuEventRecord", event, c_void_p(self._stream.ptr))
            call("cuStreamWaitEvent", c_void_p(stream), event, 0)
            call("cuEventDestroy_v2", event)
        capsule = self._like.__dlpack__()
        tensor = DLTensor.inside(capsule)
        tensor.data, tensor.device_type = self.memory.ptr + self._offset, 2
        return capsule


class Exchanged(Array):
    """Offers DLPack's C exchange table too, as PyTorch does, and counts the loans through it."""

    loans = 0

    def __dlpack__(self, stream=None):
        self.took_the_slow_way = True
        return super().__dlpack__(stream)

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(c_void_p))
    def _borrow(self, result):
        self._capsule = self._like.__dlpack__(max_version=(1, 0))
        result[0] = pointer_in(self._capsule, b"dltensor_versioned")
        ctypes.pythonapi.PyCapsule_SetDestructor(ctypes.py_object(self._capsule), None)
        tensor = DLTensor.from_address(result[0] + 32)
        tensor.data, tensor.device_type = self.memory.ptr + self._offset, 2
        tensor.device_id, Exchanged.current = self._ordinal, self._stream
        self.loans += 1
        return 0

    @staticmethod
    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(c_void_p))
    def _current_stream(_kind, _ordinal, result):
        result[0] = Exchanged.current.ptr
        return 0

    _functions = (None, None, _borrow, None, None, _current_stream.__func__)
    _table = (c_void_p * 7)(1, *(ctypes.cast(function, c_void_p) for function in _functions))
    _name = b"dlpack_exchange_api"
    __dlpack_c_exchange_api__ = ctypes.PYFUNCTYPE(
        ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))(_table, _name, None)


def pointer_in(capsule, name):
    prototype = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


class DLTensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32))

    @classmethod
    def inside(cls, capsule):
        return cls.from_address(pointer_in(capsule, b"dltensor"))
