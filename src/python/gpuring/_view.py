"""Strided views of memory, and where a frame's arrays lie."""

import dataclasses
import functools
import math
from typing import Literal, NamedTuple

from . import _native
from ._desc import DTYPES, Desc, Image, Tensor

# DLPack's device types and stream numbers.
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
HOST = (CPU, 0)
LEGACY_STREAM, PER_THREAD_STREAM = 1, 2

UINT8 = DTYPES["uint8"]

Memory = Literal["device", "host"]


def device_of(ring: _native.Ring) -> tuple[int, int]:
    return HOST if ring.on_host else (CUDA, ring.gpu)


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
        dense = dense_strides(self.shape, self.dtype[1] // 8)
        return (
            self.strides == dense
            or 0 in self.shape
            or all(
                extent == 1 or stride == wanted
                for extent, stride, wanted in zip(self.shape, self.strides, dense, strict=True)
            )
        )


@functools.lru_cache(maxsize=256)
def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple([itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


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
