"""Publishing frames."""

import functools
from typing import Any, NamedTuple

from . import _native
from ._borrow import dense_view_of, is_array
from ._desc import Bytes, Desc, Image, Tensor, dtype_name
from ._errors import is_failure
from ._frame import Clock, Frame, Plane, WritableFrame, check_fit
from ._member import Member
from ._view import (
    HOST,
    LEGACY_STREAM,
    UINT8,
    View,
    device_of,
    frame_layout,
    without_padding,
)
from ._wait import poll, take, take_async

_FIELDS = (
    "metadata",
    "source_number",
    "source_time_ns",
    "capture_time_ns",
    "capture_clock",
    "damaged",
)


class ProducerCounts(NamedTuple):
    published: int
    dropped: int


def _image_like(shape: tuple[int, ...], format: str) -> Image:
    if len(shape) < 2:
        raise ValueError(f"an array of shape {shape} has no width and height: pass an Image")
    image = Image(format, shape[1], shape[0])
    if len(image.pitches) > 1:
        raise ValueError(f"{format} has several planes: pass Image({format!r}, width, height)")
    return image


@functools.lru_cache(maxsize=256)
def _describe(shape: tuple[int, ...], dtype: tuple[int, int], desc: Desc | str | None) -> Desc:
    """The description for a dense array, after checking that the two agree."""
    array = Tensor(shape, dtype_name(dtype))
    if desc is None:
        return array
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


class _Source:
    """An array on its way into a slot. Whatever is wrong with it shows before a slot is taken."""

    def __init__(self, member: _native.Member, array: Any, desc: Desc | str | None) -> None:
        if not isinstance(desc, Desc | str | None):
            raise TypeError(f"desc is an Image, a Tensor, Bytes or a pixel format, not {desc!r}")
        self._everywhere = member.stream == _native.ALL_STREAMS
        self._stream = LEGACY_STREAM if self._everywhere else member.stream
        self._layout: tuple[bytes, ...] = ()
        self._relayed = array if isinstance(array, Frame) else None
        target = device_of(member.ring)

        if isinstance(array, Frame | Plane) and not array.readonly and target != HOST:
            member.ring.order(_native.ALL_STREAMS, self._stream)  # any of them may be writing it
        if isinstance(array, Frame) and desc is None:
            self.desc = without_padding(array.desc)
            self._view = self._view_of_frame(array, target)
        else:
            self._view = view = dense_view_of(array, member.ring, self._stream)
            if desc is None and view.dtype == UINT8 and len(view.shape) == 1:
                desc = None if is_array(array) else Bytes(view.nbytes)
            self.desc = _describe(view.shape, view.dtype, desc)
        check_fit(self.desc, member.ring)

    def _view_of_frame(self, frame: Frame, target: tuple[int, int]) -> View:
        if frame._device not in (HOST, target):
            frame = frame.copy("host")
        owner, self._layout = frame._owner(self._stream), (frame.desc._packed,)
        return View(owner, owner.address, True, frame._device, UINT8, (frame.desc.nbytes,), (1,))

    def publish(self, frame: WritableFrame, *values: object) -> None:
        """values are those of _FIELDS, with None for each that was not given."""
        with frame:
            origin = self._relayed or frame
            for name, value in zip(_FIELDS, values, strict=True):
                setattr(frame, name, getattr(origin, name) if value is None else value)
            hold, view = frame._hold(), self._view
            # The caller may change a host array as soon as we return, so that copy is waited for.
            stream = hold.stream = _native.NO_STREAM if view.device == HOST else self._stream
            if view.nbytes:
                hold.copy_in(view.address, view.nbytes, stream, *self._layout)
            if view.device != HOST and self._everywhere:
                # Whichever stream changes or reuses the array next must wait for the copy.
                hold.ring.order(stream, _native.ALL_STREAMS)


class Producer(Member):
    """A writer, made by Ring.producer(). The stream ends when the last one is closed.

    An Exception that leaves its with block, or ends the program, makes that end a failure.
    """

    def reserve(self, desc: Desc | None = None, *, timeout: float | None = None) -> WritableFrame:
        """Borrows a free slot to write in, described as desc or else as the slot's bytes.

        Leaving the frame's with block publishes it, and an exception cancels it.
        """
        self._check(desc)
        return self._wrap(take(self._member, timeout, 0, []), desc)

    async def reserve_async(
        self, desc: Desc | None = None, *, timeout: float | None = None
    ) -> WritableFrame:
        """As reserve(), for asyncio."""
        self._check(desc)
        return self._wrap(await take_async(self._member, timeout, 0, []), desc)

    def publish(
        self,
        array: object,
        desc: Desc | str | None = None,
        *,
        metadata: bytes | None = None,
        source_number: int | None = None,
        source_time_ns: int | None = None,
        capture_time_ns: int | None = None,
        capture_clock: Clock | None = None,
        damaged: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        """Copies an array into a slot, and publishes it. The array is yours again on return.

        It may offer DLPack, a buffer or the CUDA array interface, on the host or the GPU, with any
        strides. It becomes a tensor, unless desc describes it or names its pixel format. A Frame
        keeps its description, and those of its other fields that are not given.
        """
        source = _Source(self._member, array, desc)
        frame = self.reserve(source.desc, timeout=timeout)
        source.publish(
            frame, metadata, source_number, source_time_ns, capture_time_ns, capture_clock, damaged
        )

    async def publish_async(
        self,
        array: object,
        desc: Desc | str | None = None,
        *,
        metadata: bytes | None = None,
        source_number: int | None = None,
        source_time_ns: int | None = None,
        capture_time_ns: int | None = None,
        capture_clock: Clock | None = None,
        damaged: bool | None = None,
        timeout: float | None = None,
    ) -> None:
        """As publish(), for asyncio. Only the wait for a slot lets other tasks run."""
        source = _Source(self._member, array, desc)
        frame = await self.reserve_async(source.desc, timeout=timeout)
        source.publish(
            frame, metadata, source_number, source_time_ns, capture_time_ns, capture_clock, damaged
        )

    def drop(self) -> None:
        """Counts a frame of the source that will not be published, so that readers see the gap."""
        self._member.drop()

    def wait_consumers(self, count: int = 1, timeout: float | None = None) -> None:
        """Waits until at least count consumers have joined."""
        poll(lambda ns: self._member.wait_consumers(count, ns), timeout)

    def fail(self) -> None:
        """As close(), but readers get ProducerCrashedError after the frames already published."""
        self._member.fail()
        self.close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if is_failure(kind):
            self._member.fail()
        self.close()

    @property
    def counts(self) -> ProducerCounts:
        return ProducerCounts(*self._member.counts()[:2])

    def _check(self, desc: Desc | None) -> None:
        if desc is not None:
            check_fit(desc, self._member.ring)

    def _wrap(self, hold: _native.Hold, desc: Desc | None) -> WritableFrame:
        frame = WritableFrame(hold)
        if desc is not None:
            frame.desc = desc
        return frame
