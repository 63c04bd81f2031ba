"""Strided views of memory: of frames, and of the arrays that other libraries hand in."""

import dataclasses
import functools
import math
import sys
from typing import Any, Literal, NamedTuple

from . import _native
from ._desc import DTYPES, Desc, Image, Tensor

# DLPack's device types and stream numbers.
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
HOST = (CPU, 0)
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2

UINT8 = DTYPES["uint8"]

Memory = Literal["device", "host"]
MEMORIES: tuple[Memory, Memory] = ("device", "host")  # in the order of the C enum


def device_of(ring: _native.Ring) -> tuple[int, int]:
    return HOST if MEMORIES[ring.kind] == "host" else (CUDA, ring.gpu)


class Layout(NamedTuple):
    """Where an array lies in a frame. Offset and strides count bytes."""

    offset: int
    dtype: tuple[int, int]
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class View(NamedTuple):
    """Memory that stays valid while owner lives. Strides count bytes. export.c reads this."""

    owner: object
    address: int
    readonly: bool
    device: tuple[int, int]
    dtype: tuple[int, int]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def itemsize(self) -> int:
        return self.dtype[1] // 8

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape, self.itemsize)
        return 0 in self.shape or all(
            extent == 1 or stride == wanted
            for extent, stride, wanted in zip(self.shape, self.strides, dense, strict=True)
        )


@functools.lru_cache(maxsize=256)
def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def plane_layouts(desc: Desc) -> tuple[Layout, ...]:
    if not isinstance(desc, Image):
        return ()
    layouts = []
    for index, (offset, pitch) in enumerate(zip(desc.offsets, desc.pitches, strict=True)):
        rows, columns, channels, size = _native.image_plane(desc._packed, index)
        ndim = 2 if channels == 1 else 3
        shape, strides = (rows, columns, channels), (pitch, channels * size, size)
        layouts.append(Layout(offset, (UINT8[0], size * 8), shape[:ndim], strides[:ndim]))
    return tuple(layouts)


@functools.lru_cache(maxsize=256)
def frame_layout(desc: Desc) -> Layout:
    """A tensor or a single plane has a shape. Anything else is shown as its bytes."""
    if isinstance(desc, Tensor):
        dtype = DTYPES[desc.dtype]
        return Layout(0, dtype, desc.shape, tuple(s * dtype[1] // 8 for s in desc.strides))
    planes = plane_layouts(desc)
    return planes[0] if len(planes) == 1 else Layout(0, UINT8, (desc.nbytes,), (1,))


@functools.lru_cache(maxsize=256)
def without_padding(desc: Desc) -> Desc:
    return dataclasses.replace(desc, offsets=(), pitches=()) if isinstance(desc, Image) else desc


def _buffer_dtype(memory: memoryview) -> tuple[int, int]:
    letters = memory.format.lstrip("@=" + ("<" if sys.byteorder == "little" else ">"))
    kinds = {"int": "b h i l q n", "uint": "B H I L Q N c", "float": "e f d", "complex": "Zf Zd"}
    for kind, known in kinds.items():
        if letters in known.split():
            return DTYPES[f"{kind}{memory.itemsize * 8}"]
    if letters == "?":
        return DTYPES["bool"]
    raise TypeError(
        f"cannot publish an array of format {memory.format!r}: use a native number type"
    )


def _from_buffer(array: Any) -> View:
    memory = memoryview(array)
    dtype, address = _buffer_dtype(memory), _native.buffer_address(memory)
    return View(memory, address, True, HOST, dtype, memory.shape or (), memory.strides or ())


def _from_dlpack(array: Any, device: tuple[int, int], **options: object) -> View:
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    address, dtype, shape, strides = _native.read_dlpack(capsule)
    size = dtype[1] // 8
    strides = dense_strides(shape, size) if strides is None else tuple(s * size for s in strides)
    return View(capsule, address, True, device, dtype, shape, strides)


def view_of(array: Any, target: tuple[int, int], stream: int) -> View:
    """Borrows an array that is to be copied to target. If it is on the GPU, stream waits for it."""
    if not hasattr(array, "__dlpack_device__"):
        try:
            memoryview(array)
        except TypeError:
            raise TypeError(
                f"cannot publish a {type(array).__name__}: it offers neither DLPack nor a buffer"
            ) from None
        return _from_buffer(array)

    kind, ordinal = array.__dlpack_device__()
    if kind in (CPU, CUDA_HOST):
        try:
            memoryview(array)
        except (TypeError, BufferError, ValueError):
            return _from_dlpack(array, HOST)
        return _from_buffer(array)
    if target == HOST:
        return _from_dlpack(array, HOST, dl_device=HOST)
    if kind != CUDA_MANAGED and (kind, ordinal) != target:
        raise ValueError(
            f"the array is on DLPack device {(int(kind), ordinal)},"
            f" but the ring is on GPU {target[1]}: move it there first"
        )
    return _from_dlpack(array, target, stream=stream)


def _download(view: View, ring: _native.Ring, stream: int) -> View:
    """The same array in host memory, gaps and all."""
    reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    span = sum(map(abs, reaches)) + view.itemsize
    buffer = _native.Buffer(span, None)
    ring.sync(stream)
    ring.copy(buffer.address, view.address - before, span)
    return view._replace(owner=buffer, address=buffer.address + before, device=HOST)


def dense_view_of(array: Any, ring: _native.Ring, stream: int) -> View:
    """As view_of(), but packs a strided array first."""
    target = device_of(ring)
    view = view_of(array, target, stream)
    if view.nbytes > ring.slot_size:  # before packing, since a broadcast array can be any size
        raise ValueError(
            f"the array has {view.nbytes} bytes, but the ring's slot_size is {ring.slot_size}"
        )
    if view.device != HOST and not view.is_dense:
        # Packing on the GPU takes a kernel. PyTorch and CuPy have one.
        pack = getattr(array, "contiguous", None) or getattr(array, "copy", None)
        view = view if pack is None else view_of(pack(), target, stream)
    if view.is_dense:
        return view

    view = view if view.device == HOST else _download(view, ring, stream)
    packed = _native.Buffer(view.nbytes, None)
    _native.gather(packed.address, view.address, view.itemsize, view.shape, view.strides)
    strides = dense_strides(view.shape, view.itemsize)
    return view._replace(owner=packed, address=packed.address, strides=strides)
