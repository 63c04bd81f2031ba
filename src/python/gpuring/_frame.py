"""Frames, their planes and their copies."""

import functools
import importlib
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from . import _native
from ._desc import Desc, choose, dtype_name, unpack
from ._view import (
    CUDA,
    HOST,
    LEGACY_STREAM,
    MEMORIES,
    Layout,
    Memory,
    device_of,
    frame_layout,
    plane_layouts,
    without_padding,
)

Clock = Literal["arrival", "driver", "camera"]
_CLOCKS: tuple[Clock, ...] = get_args(Clock)  # in the order of the C enum, from 1


@functools.lru_cache(maxsize=256)
def _contents(packed: bytes, used: int) -> tuple[Desc, Layout]:
    desc = unpack(packed, used)
    return desc, frame_layout(desc)


class Array(_native.Exporter):
    """What a frame, a plane and a batch offer to array libraries.

    Exporting makes few calls, since each one is slow on a core that has just woken.
    """

    readonly: bool
    _device: tuple[int, int]
    _layout: Layout

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer | _native.Batch:
        """What keeps the memory valid, for a borrower that may name its stream."""
        raise NotImplementedError

    def copy(self, memory: Memory | None = None) -> "Array":
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> str:
        """A name such as "uint8" or "float32"."""
        return dtype_name(self._layout.dtype)

    @property
    def data_ptr(self) -> int:
        """The first element's address, for your own kernels. It does not keep the slot."""
        return self._owner().address + self._layout.offset

    def _view(self, stream: int | None = None) -> tuple[object, ...]:
        """The fields of a View."""
        owner, (offset, dtype, shape, strides) = self._owner(stream), self._layout
        return owner, owner.address + offset, self.readonly, self._device, dtype, shape, strides

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        array, device = self, self._device
        if dl_device is not None and tuple(dl_device) != device:
            if tuple(dl_device) != HOST or copy is False:
                raise BufferError(f"the frame is on DLPack device {device}, not {dl_device}")
            array = self.copy("host")
            # A writer who did not ask for a copy would take this one for the slot.
            array.readonly = not (copy or self.readonly) and type(self._owner()) is _native.Hold
        elif copy:
            array = self.copy()
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(
            array._view(stream or LEGACY_STREAM), versioned, array is not self
        )

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        # NumPy comes here when the buffer is refused. Otherwise it would hide the reason, and
        # make an array of one object.
        return importlib.import_module("numpy").array(memoryview(self), dtype, copy=copy)

    if TYPE_CHECKING:

        def __buffer__(self, flags: int) -> memoryview: ...


class Plane(Array):
    """One plane of an image: rows x columns, with a third axis if it has several channels."""

    def __init__(self, frame: "Frame", index: int, layout: Layout) -> None:
        self._frame, self._index, self._layout = frame, index, layout
        self.readonly, self._device = frame.readonly, frame._device

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer:
        return self._frame._owner(stream)

    def copy(self, memory: Memory | None = None) -> "Plane":
        """This plane of a copy of the frame."""
        return self._frame.copy(memory).planes[self._index]

    def __repr__(self) -> str:
        return f"<gpuring.Plane {self.shape} {self.dtype}>"


class Fields:
    """What is known of a frame besides its bytes."""

    metadata: bytes
    source_number: int
    source_time_ns: int | None
    capture_time_ns: int | None
    capture_clock: Clock | None
    damaged: bool
    slot: int
    sequence: int
    publish_time_ns: int
    producer: int
    skipped: int
    lost: int
    dropped: int

    def _read(self, fields: "_native._Fields") -> None:
        (
            packed,
            used,
            self.metadata,
            self.source_number,
            time,
            self.slot,
            self.sequence,
            self.publish_time_ns,
            self.producer,
            self.skipped,
            self.lost,
            self.dropped,
            captured,
            clock,
            damaged,
        ) = fields
        self.damaged = damaged != 0
        self._capture = (
            (captured, _CLOCKS[clock - 1]) if 0 < clock <= len(_CLOCKS) else (None, None)
        )
        self.capture_time_ns, self.capture_clock = self._capture
        self.source_time_ns = None if time == _native.NO_TIME else time
        self._desc, self._layout = _contents(packed, used)

    @property
    def desc(self) -> Desc:
        """What the frame holds: an Image, a Tensor or Bytes."""
        return self._desc


class Frame(Fields, Array):
    """A read-only slot on hold, or a copy of one.

    Array libraries see it through DLPack, and in host memory through the buffer protocol too. The
    slot goes back when the frame is closed or collected, and the last such view is gone.
    """

    readonly = True

    def __init__(self, hold: _native.Hold, early: bool = False) -> None:
        self._storage: _native.Hold | _native.Buffer | None = hold
        self._device = device_of(hold.ring)
        self._early_stream = hold.stream if early and hold.ring.gpu >= 0 else None
        self._read(hold.fields())

    @property
    def planes(self) -> tuple[Plane, ...]:
        """An image's planes. Other content has none."""
        return tuple(Plane(self, *entry) for entry in enumerate(plane_layouts(self._desc)))

    @property
    def memory(self) -> Memory:
        return "host" if self._device == HOST else "device"

    @property
    def closed(self) -> bool:
        return self._storage is None

    def copy(self, memory: Memory | None = None) -> "Frame":
        """A private, writable copy that holds no slot. An image loses its padding.

        It lies in the same kind of memory unless memory says otherwise, and is complete on return.
        """
        source, desc = self._owner(), without_padding(self._desc)
        to_host = MEMORIES[choose("memory", memory or self.memory, MEMORIES)] == "host"
        ring = source.ring
        gpu = -1 if ring is None else ring.gpu
        if gpu < 0 and not to_host:
            raise ValueError("a frame in host memory has no GPU to be copied to")
        buffer = _native.Buffer(desc.nbytes, None if to_host else ring)
        if isinstance(source, _native.Hold):
            if not self.readonly:
                source.ring.sync(source.stream)
            source.copy_out(buffer.address, desc.nbytes)
        elif ring is not None:
            ring.sync(_native.ALL_STREAMS)
            ring.copy(buffer.address, source.address, desc.nbytes)
        else:
            _native.gather(buffer.address, source.address, desc.nbytes, (1,), (0,))

        copy = Frame.__new__(Frame)
        vars(copy).update(vars(self), _storage=buffer, _desc=desc, readonly=False)
        copy._device, copy._layout = HOST if to_host else (CUDA, gpu), frame_layout(desc)
        return copy

    def close(self) -> None:
        """Lets the slot go once its views have gone. The attributes stay readable."""
        self._storage = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.close()

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer:
        owner = self._storage
        if owner is None:
            raise ValueError(
                "the frame is closed: to keep its contents, copy() it while it is open"
            )
        if (
            stream
            and self._device != HOST
            and type(owner) is _native.Hold
            and stream != owner.stream
        ):
            self._use_on_another_stream(owner, stream)
        return owner

    def _use_on_another_stream(self, hold: _native.Hold, stream: int) -> None:
        if self._early_stream is not None and stream != -1:  # which asks for no ordering
            hold.ring.order(self._early_stream, stream)
        # The handle is not kept, because the stream may be destroyed before the view is.
        hold.stream = _native.ALL_STREAMS

    def __reduce__(self) -> Any:
        raise TypeError("a frame cannot be pickled: open the ring in the other process")

    def __repr__(self) -> str:
        state = "closed" if self.closed else self.memory
        return f"<gpuring.{type(self).__name__} {self.sequence}, {state}: {self._desc}>"


class WritableFrame(Frame):
    """A producer's or a stage's frame.

    desc, metadata, damaged, and the source's and the capture's fields may be set.

    Closing hands it on at once. Views that remain stay mapped, but must not be used again.
    """

    readonly = False

    @property
    def desc(self) -> Desc:
        """What the frame holds. Setting it changes no bytes."""
        return self._desc

    @desc.setter
    def desc(self, desc: Desc) -> None:
        hold = self._hold()
        check_fit(desc, hold.ring)
        hold.describe(desc._packed, desc.nbytes)
        self._desc, self._layout = _contents(desc._packed, desc.nbytes)

    def close(self) -> None:
        """Publishes the frame, or passes it on, after the GPU work queued so far."""
        hold, time = self._storage, self.source_time_ns
        if type(hold) is _native.Hold:
            metadata = bytes(memoryview(self.metadata))  # it may be any buffer
            time = _native.NO_TIME if time is None else time
            hold.annotate(metadata, self.source_number, time, self.damaged)
            capture = (self.capture_time_ns, self.capture_clock)
            if capture != self._capture:  # so that a later release's clock passes through
                hold.set_capture(*_pack_capture(*capture))
            hold.finish(True)
            self._storage = None

    def cancel(self) -> None:
        """Gives a producer's slot back unpublished, or drops a stage's frame from the stream."""
        if not self.closed:
            self._hold().finish(False)
            self._storage = None

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self.close()
        finally:
            self.cancel()  # after an exception, or if publishing was refused

    def _hold(self) -> _native.Hold:
        hold = self._owner()
        assert isinstance(hold, _native.Hold)
        return hold


def _pack_capture(time_ns: int | None, clock: Clock | None) -> tuple[int, int]:
    if time_ns is None:
        return 0, 0
    return time_ns, 1 + choose("capture_clock", clock, _CLOCKS)


def check_fit(desc: Desc, ring: _native.Ring) -> None:
    if not isinstance(desc, Desc):
        raise TypeError(f"a description is an Image, a Tensor or Bytes, not {desc!r}")
    if desc.nbytes > ring.slot_size:
        raise ValueError(
            f"{desc} needs {desc.nbytes} bytes, but the ring's slot_size is {ring.slot_size}"
        )
