"""Runs compiled libraries on a GPU through the runtime's C API."""

import ctypes
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BenchmarkError

DEVICE_ERROR = 10


# The first fields of the structs of headrace-c/abi.h.
class Entry(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("invoke", ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)),
        ("measure", c_void_p),
        ("symbol_count", c_int64),
        ("symbols", c_void_p),
        ("input_count", c_int64),
    )


class Descriptor(Structure):
    _fields_ = (
        ("abi_version", c_int64),
        ("error", ctypes.CFUNCTYPE(c_char_p, c_int)),
        ("entry_count", c_int64),
        ("entries", POINTER(POINTER(Entry))),
    )


class Gpu:
    def __init__(self, folder: Path) -> None:
        self.api = ctypes.CDLL(str(folder / "libheadrace_runtime.so"))
        self.api.headrace_last_error.restype = self.api.headrace_device_name.restype = c_char_p
        self.api.headrace_session_context.restype = c_void_p
        self.context = c_void_p()
        self.check(self.api.headrace_context_create_cuda(0, 1, ctypes.byref(self.context)))
        self.name: str = self.api.headrace_device_name(self.context).decode()

    def check(self, status: int) -> None:
        if status:
            raise BenchmarkError(self.api.headrace_last_error().decode())

    def allocate(self, size: int) -> int:
        block = c_void_p()
        self.check(self.api.headrace_device_allocate(self.context, c_size_t(size), ctypes.byref(block)))
        return block.value or 0

    def release(self, block: int) -> None:
        self.api.headrace_device_release(self.context, c_void_p(block))

    def copy(self, to: int, source: int, size: int) -> None:
        self.check(self.api.headrace_device_copy(self.context, c_void_p(to), c_void_p(source), c_size_t(size)))


class Model:
    """A library in a session of its own."""

    def __init__(self, gpu: Gpu, path: Path) -> None:
        self.gpu = gpu
        self.descriptor = Descriptor.in_dll(ctypes.CDLL(str(path)), "headrace_default_model")
        entry = self.descriptor.entries[0][0]
        self.invoke, self.input_count = entry.invoke, entry.input_count
        self.session = c_void_p()
        gpu.check(
            gpu.api.headrace_session_create(ctypes.byref(self.descriptor), gpu.context, ctypes.byref(self.session))
        )
        self.context = gpu.api.headrace_session_context(self.session)

    def set(self, name: str, value: NDArray[Any]) -> None:
        dense = np.ascontiguousarray(value)
        data, size = c_void_p(dense.ctypes.data), c_size_t(dense.nbytes)
        self.gpu.check(self.gpu.api.headrace_session_set(self.session, name.encode(), data, size))

    def run(self, buffers: list[int]) -> None:
        """Takes the addresses of the inputs and the outputs, on the host or on the GPU."""
        if status := self.invoke(self.context, None, (c_void_p * len(buffers))(*buffers)):
            self.gpu.check(status == DEVICE_ERROR)
            raise BenchmarkError(self.descriptor.error(status).decode())

    def close(self) -> None:
        self.gpu.api.headrace_session_destroy(self.session)
