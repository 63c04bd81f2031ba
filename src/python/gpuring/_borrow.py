"""Borrowing the arrays that other libraries hand in."""

import functools
import sys
from typing import Any

from . import _native
from ._desc import DTYPES
from ._view import CPU, CUDA_HOST, CUDA_MANAGED, HOST, LEGACY_STREAM, View, dense_strides, device_of

# An array with no gaps: its owner, address, bytes, whether it is on the GPU, dtype and shape, and
# its packed description as a tensor if that is known.
Dense = tuple[object, int, int, bool, tuple[int, int], tuple[int, ...], bytes | None]

# How PyTorch, CuPy and Numba copy an array to the host.
_DOWNLOADS = ("cpu", "get", "copy_to_host")
_NATIVE_ORDER = "<" if sys.byteorder == "little" else ">"
_TYPE_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


def is_array(source: object) -> bool:
    """As opposed to a mere buffer of bytes."""
    return hasattr(source, "__dlpack__") or hasattr(source, "__cuda_array_interface__")


@functools.lru_cache(maxsize=64)
def _buffer_dtype(format: str, itemsize: int) -> tuple[int, int]:
    letters = format.lstrip("@=" + _NATIVE_ORDER)
    kinds = {"int": "b h i l q n", "uint": "B H I L Q N c", "float": "e f d", "complex": "Zf Zd"}
    for kind, known in kinds.items():
        if letters in known.split():
            return DTYPES[f"{kind}{itemsize * 8}"]
    if letters == "?":
        return DTYPES["bool"]
    raise TypeError(f"cannot publish an array of format {format!r}: use a native number type")


def _has_buffer(array: Any) -> bool:
    try:
        memoryview(array)
    except TypeError:
        return False
    return True


def _from_buffer(array: Any) -> View:
    memory = memoryview(array)
    dtype, address = _buffer_dtype(memory.format, memory.itemsize), _native.buffer_address(memory)
    return View(memory, address, True, HOST, dtype, memory.shape or (), memory.strides or ())


def from_dlpack(array: Any, device: tuple[int, int], **options: object) -> View:
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    address, readonly, kind, dtype, shape, strides = _native.read_dlpack(capsule)
    if device == HOST and kind not in (CPU, CUDA_HOST, CUDA_MANAGED):
        raise BufferError(f"asked for host memory, the array gave DLPack device type {kind}")
    return View(capsule, address, readonly, device, dtype, shape, strides)


def _from_cuda_interface(array: Any, ring: _native.Ring, stream: int) -> View:
    interface = array.__cuda_array_interface__
    typestr = interface["typestr"]
    size = int(typestr[2:]) if typestr[2:].isdigit() else 0
    name = "bool" if typestr[1:] == "b1" else f"{_TYPE_KINDS.get(typestr[1])}{size * 8}"
    if name not in DTYPES or typestr[0] not in "|=" + _NATIVE_ORDER:
        raise TypeError(f"cannot publish an array of type {typestr!r}: use a native number type")
    if interface.get("mask") is not None:
        raise BufferError("cannot publish a masked array: fill it first")

    # Before version 3 there was no such entry, and the default stream was understood.
    busy = interface.get("stream", LEGACY_STREAM)
    if busy is not None:
        ring.order(busy or LEGACY_STREAM, stream)
    shape = tuple(interface["shape"])
    strides = tuple(interface.get("strides") or dense_strides(shape, size))
    return View(array, interface["data"][0], True, device_of(ring), DTYPES[name], shape, strides)


def _downloaded_by_its_library(array: Any, ring: _native.Ring, cause: Exception | None) -> View:
    """A host ring loads no CUDA, so it cannot read the GPU itself."""
    download = next((getattr(array, name) for name in _DOWNLOADS if hasattr(array, name)), None)
    if download is None:
        raise BufferError(
            f"the {type(array).__name__} is on a GPU and offers no copy in host memory, where the"
            " ring is: copy it to the host first, or use a device ring"
        ) from cause
    return view_of(download(), ring, _native.NO_STREAM)


def view_of(array: Any, ring: _native.Ring, stream: int) -> View:
    """Borrows an array that is to be copied to a ring. If it is on the GPU, stream waits for it."""
    target = device_of(ring)
    if not hasattr(array, "__dlpack_device__"):
        if _has_buffer(array):
            return _from_buffer(array)
        if not hasattr(array, "__cuda_array_interface__"):
            raise TypeError(
                f"cannot publish a {type(array).__name__}: it offers neither DLPack nor a buffer"
            )
        if target == HOST:
            return _downloaded_by_its_library(array, ring, None)
        return _from_cuda_interface(array, ring, stream)

    kind, ordinal = array.__dlpack_device__()
    if kind in (CPU, CUDA_HOST):
        try:
            memory = memoryview(array)
        except (TypeError, BufferError, ValueError):
            return from_dlpack(array, HOST)
        return _from_buffer(memory)
    if target == HOST:
        try:
            return from_dlpack(array, HOST, dl_device=HOST)
        except (TypeError, BufferError, NotImplementedError) as error:  # older than DLPack 1.0
            return _downloaded_by_its_library(array, ring, error)
    if kind != CUDA_MANAGED and (kind, ordinal) != target:
        raise ValueError(
            f"the array is on DLPack device {(int(kind), ordinal)},"
            f" but the ring is on GPU {target[1]}: move it there first"
        )
    return from_dlpack(array, target, stream=stream)


def _download(view: View, ring: _native.Ring, stream: int) -> View:
    """The same array in host memory, gaps and all."""
    reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = sum(map(abs, reaches)) + view.itemsize
    buffer = _native.Buffer(span, None)
    ring.sync(stream)
    ring.copy(buffer.address, view.address - before, span)
    return view._replace(owner=buffer, address=buffer.address + before, device=HOST)


def too_large(need: str, ring: _native.Ring) -> ValueError:
    limit = "max_slot_size" if ring.grows else "slot_size"
    return ValueError(f"{need} bytes, but the ring's {limit} is {ring.max_slot_size}")


def _dense_view_of(array: Any, ring: _native.Ring, stream: int) -> View:
    """As view_of(), but packs a strided array first."""
    view = view_of(array, ring, stream)
    if view.nbytes > ring.max_slot_size:  # before packing, since a broadcast array can be any size
        raise too_large(f"the array has {view.nbytes}", ring)
    if view.is_dense:
        return view
    if view.device != HOST:
        # Packing on the GPU takes a kernel. PyTorch and CuPy have one.
        pack = getattr(array, "contiguous", None) or getattr(array, "copy", None)
        view = view if pack is None else view_of(pack(), ring, stream)
    if view.is_dense:
        return view

    view = view if view.device == HOST else _download(view, ring, stream)
    packed = _native.Buffer(view.nbytes, None)
    _native.gather(packed.address, view.address, view.itemsize, view.shape, view.strides)
    strides = dense_strides(view.shape, view.itemsize)
    return view._replace(owner=packed, address=packed.address, strides=strides)


def borrow_dense(array: Any, ring: _native.Ring, stream: int) -> Dense:
    """Borrows an array in the quickest way that it offers, as view_of() does."""
    # A subclass may mean something else by its memory.
    table = vars(type(array)).get("__dlpack_c_exchange_api__")
    is_plain = table and not getattr(array, "requires_grad", False)
    if is_plain and (dense := _native.exchange(table, array, ring, stream)):
        return dense
    view = _dense_view_of(array, ring, stream)
    return view.owner, view.address, view.nbytes, view.device != HOST, view.dtype, view.shape, None
