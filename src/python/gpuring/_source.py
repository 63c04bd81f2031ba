"""Arrays on their way into a slot. Whatever is wrong with one shows before a slot is taken."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._borrow import borrow_dense, is_array, too_large
from ._desc import Bytes, Desc, Image, Tensor, dtype_name
from ._frame import Frame, Part, Plane
from ._view import HOST, LEGACY_STREAM, UINT8, device_of, frame_layout, without_padding

Description = Desc | str | None


def _image_like(shape: tuple[int, ...], format: str) -> Image:
    if len(shape) < 2:
        raise ValueError(f"an array of shape {shape} has no width and height: pass an Image")
    image = Image(format, shape[1], shape[0])
    if len(image.pitches) > 1:
        raise ValueError(f"{format} has several planes: pass Image({format!r}, width, height)")
    return image


@functools.lru_cache(maxsize=256)
def _describe(shape: tuple[int, ...], dtype: tuple[int, int], desc: Desc | str) -> Desc:
    """The description for a dense array, after checking that the two agree."""
    array = Tensor(shape, dtype_name(dtype))
    wanted = _image_like(shape, desc) if isinstance(desc, str) else desc
    packed = without_padding(wanted)
    layout = frame_layout(packed)
    if isinstance(wanted, Image) and len(wanted.pitches) == 1 and len(shape) > 1:
        # Counting bytes would let channels-first or floating-point pixels through.
        agrees = shape in (layout.shape, (*layout.shape, 1)) and dtype == layout.dtype
    elif isinstance(wanted, Tensor) and (shape, dtype) == (layout.shape, layout.dtype):
        steps = zip(shape, array.strides, wanted.strides, strict=True)
        if array.nbytes and any(extent > 1 and ours != theirs for extent, ours, theirs in steps):
            raise ValueError(
                f"an array is published in row-major order, which {wanted} is not:"
                " leave out the strides, or pass the tensor's bytes in a row"
            )
        agrees = True
    elif isinstance(wanted, Tensor):
        in_a_row = len(shape) == 1 and dtype in (UINT8, layout.dtype)
        agrees = in_a_row and array.nbytes == packed.nbytes
    else:
        agrees = array.nbytes == packed.nbytes
    if not agrees:
        raise ValueError(
            f"the array is {array.dtype} {shape}, but {wanted} takes"
            f" {dtype_name(layout.dtype)} {layout.shape}, or its {packed.nbytes} bytes in a row"
        )
    return wanted


def check_fit(desc: Desc, ring: _native.Ring) -> int:
    """Gives the bytes that a slot needs for this description."""
    if not isinstance(desc, Desc):
        raise TypeError(f"a description is an Image, a Tensor or Bytes, not {desc!r}")
    if desc.nbytes > ring.max_slot_size:
        raise too_large(f"{desc} needs {desc.nbytes}", ring)
    return desc.nbytes


def check_parts_fit(parts: Iterable[tuple[str | None, int]], ring: _native.Ring) -> int:
    """The same for parts, from their names and sizes, so that the ring grows before any is added."""
    end = 0
    for name, size in parts:
        if size:
            end += -end % _native.PART_ALIGN + size
        if end > ring.max_slot_size:
            raise too_large(f"part {name!r} needs slots of {end}", ring)
    return end


def part_desc(desc: object) -> Image | Tensor:
    if not isinstance(desc, (Image, Tensor)):
        raise TypeError(f"a part's description is an Image or a Tensor, not {desc!r}")
    return desc


def copy_stream(promised: int) -> int:
    """The stream that copies run on, for a member's promise."""
    return LEGACY_STREAM if promised == _native.ALL_STREAMS else promised


def part_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a part's name is a str, not {name!r}")
    return name


class Source:
    """One array, which becomes a whole frame or, if it has a name, a part."""

    room: int  # bytes that it takes in a slot
    _layout: tuple[bytes, ...] = ()  # of a source image that is not packed tightly

    def __init__(
        self, ring: _native.Ring, stream: int, name: str | None, array: Any, desc: Description
    ) -> None:
        if desc is not None and not isinstance(desc, Description):
            raise TypeError(f"desc is an Image, a Tensor, Bytes or a pixel format, not {desc!r}")
        self.name = name
        is_ours = isinstance(array, (Frame, Part, Plane))
        if is_ours and not array.readonly and device_of(ring) != HOST:
            ring.order(_native.ALL_STREAMS, stream)  # any of them may be writing it
        if is_ours and desc is None and not isinstance(array, Plane):
            desc = self._borrow_ours(ring, stream, array)
        else:
            dense = borrow_dense(array, ring, stream)
            self._owner, self._address, self._nbytes, self.on_gpu, dtype, shape, packed = dense
            if desc is not None:
                desc = _describe(shape, dtype, desc)
                self._check_padding(desc)
            elif dtype == UINT8 and len(shape) == 1 and not is_array(array):
                desc = Bytes(self._nbytes)
            else:  # with no Tensor, which is slow to make for every new shape
                dtype_name(dtype)
                self.room = self._nbytes
                self._packed = packed or _native.pack_tensor(dtype, shape, None)[0]
                return

        if name is not None and isinstance(desc, Bytes):
            desc = Tensor((desc.nbytes,), "uint8")
        self.room, self._packed = check_fit(desc, ring), desc._packed

    def _borrow_ours(self, ring: _native.Ring, stream: int, array: Frame | Part) -> Desc:
        if array._device not in (HOST, device_of(ring)):
            array = array.copy("host")
        owner, desc = array._owner(stream), array.desc
        self._owner, self._address, self._nbytes = owner, owner.address + array._offset, desc.nbytes
        self.on_gpu = array._device != HOST
        if self.name is not None:
            return desc
        self._layout = (desc._packed,)
        return without_padding(desc)

    def _check_padding(self, desc: Desc) -> None:
        if self.name is not None and desc != without_padding(desc):
            raise ValueError(
                f"part {self.name!r} is copied as it lies, so its Image cannot have padding:"
                " leave that out, or reserve the part and write in it"
            )

    def write(self, hold: _native.Hold, stream: int) -> None:
        """The caller may change a host array as soon as we return, so that copy is waited for."""
        stream = stream if self.on_gpu else _native.NO_STREAM
        hold.copy_in(self.name, self._packed, self._address, self._nbytes, stream, *self._layout)


def sources_of(
    ring: _native.Ring, stream: int, content: object, desc: Description | Mapping[str, Description]
) -> list[Source]:
    """For an array, a mapping of them, or a frame with or without parts."""
    if isinstance(content, Frame) and desc is None and (parts := content.parts):
        return [Source(ring, stream, name or None, part, None) for name, part in parts.items()]
    if not isinstance(content, Mapping):
        if isinstance(desc, Mapping):
            raise TypeError("desc names parts, so the content must be a dict of arrays")
        return [Source(ring, stream, None, content, desc)]

    descs = {} if desc is None else desc
    if not isinstance(descs, Mapping):
        raise TypeError(f"desc for a dict of arrays is a dict with the same names, not {desc!r}")
    if not content:
        raise ValueError("a frame needs at least one part")
    if descs and (unknown := [name for name in descs if name not in content]):
        raise ValueError(f"desc has {unknown[0]!r}, which is not among the parts")
    return [Source(ring, stream, part_name(n), array, descs.get(n)) for n, array in content.items()]
