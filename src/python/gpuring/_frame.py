"""Frames, their parts and planes, and their copies."""

import functools
from typing import Any, Literal, NamedTuple

from . import _native
from ._array import Array
from ._desc import Desc, unpack
from ._typing import Self
from ._view import (
    CUDA,
    HOST,
    Layout,
    Memory,
    device_of,
    frame_layout,
    plane_layouts,
    without_padding,
)

Clock = Literal["arrival", "driver", "camera"]


@functools.lru_cache(maxsize=256)
def contents(packed: bytes, used: int) -> tuple[Desc, Layout]:
    desc = unpack(packed, used)
    return desc, frame_layout(desc)


class Plane(Array):
    """One plane of an image: rows x columns, with a third axis if it has several channels."""

    def __init__(self, frame: "Frame | Part", index: int, layout: Layout) -> None:
        self._frame, self._index = frame, index
        self._layout = layout._replace(offset=frame._offset + layout.offset)
        self.readonly, self._device = frame.readonly, frame._device

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer:
        return self._frame._owner(stream)

    def copy(self, memory: Memory | None = None) -> "Plane":
        """This plane of a copy of the frame."""
        return self._frame.copy(memory).planes[self._index]

    def __repr__(self) -> str:
        return f"<gpuring.Plane {self.shape} {self.dtype}>"


class Part(Array):
    """One named image or tensor of a frame. Its views keep the whole slot, as the frame's do."""

    def __init__(self, frame: "Frame", fields: "_native._PartFields") -> None:
        self._frame, self._fields = frame, fields
        self.readonly, self._device = frame.readonly, frame._device
        self.name, self._offset, used, packed, tensor = fields
        if tensor is None:
            layout = contents(packed, used)[1]
            self._layout = layout._replace(offset=self._offset + layout.offset)
        else:
            self._layout = Layout(self._offset, *tensor)

    @property
    def desc(self) -> Desc:
        """What the part holds."""
        return contents(self._fields[3], self._fields[2])[0]

    @property
    def planes(self) -> tuple[Plane, ...]:
        """An image's planes. A tensor has none."""
        return tuple(Plane(self, *entry) for entry in enumerate(plane_layouts(self.desc)))

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer:
        return self._frame._owner(stream)

    def copy(self, memory: Memory | None = None) -> "Part":
        """As Frame.copy(), for this part alone. An image keeps its padding."""
        name, offset, used, packed, tensor = self._fields
        copy, buffer = self._frame._blank_copy(self.desc, memory)
        self._frame._copy_bytes(buffer.address, offset, used)
        return Part(copy, (name, 0, used, packed, tensor))

    def __repr__(self) -> str:
        return f"<gpuring.Part {self.name!r}: {self.desc}>"


class FrameId(NamedTuple):
    """What no two frames share, whatever restarts."""

    ring: int  # random
    sequence: int


class Origin(NamedTuple):
    """The first frame of the chain that led to a result, such as a camera's."""

    ring: str  # its name
    id: FrameId
    capture_time_ns: int | None
    capture_clock: Clock | None
    publish_time_ns: int | None  # None if that was on another machine, or before a recording
    parent: FrameId  # the step before the result, which may be the first
    source_id: FrameId | None  # as the frame's


FrameId.__module__ = Origin.__module__ = "gpuring"  # which stored pickles name


class Facts:
    """What is known of a frame besides its bytes. native/facts.c sets these."""

    metadata: bytes
    source_number: int = 0
    source_time_ns: int | None
    capture_time_ns: int | None
    capture_clock: Clock | None
    damaged: bool
    slot: int
    sequence: int = 0
    publish_time_ns: int
    producer: int
    skipped: int = 0
    lost: int = 0
    dropped: int = 0
    _ring_id = 0
    _ring_name: str
    _source_id: tuple[int, int] | None = None
    _origin: tuple[Any, ...] | None = None
    _desc: Desc

    @property
    def id(self) -> FrameId:
        """The same for every reader of this frame, and for no other frame."""
        if not self._ring_id:
            raise AttributeError("a reserved frame has no id: it gets one when it is published")
        return FrameId(self._ring_id, self.sequence)

    @property
    def source_id(self) -> FrameId | None:
        """The id that a replayed or imported frame had where it was first published."""
        return self._source_id and FrameId(*self._source_id)

    @property
    def origin(self) -> Origin | None:
        """The frame that this is a result of, through any number of steps."""
        return origin_from(self._origin)

    @property
    def desc(self) -> Desc:
        """What the frame holds: an Image, a Tensor or Bytes."""
        return self._desc


def origin_from(fields: tuple[Any, ...] | None) -> Origin | None:
    if fields is None:
        return None
    ring, first, captured, clock, published, parent, source = fields
    ids = [found and FrameId(*found) for found in (first, parent, source)]
    return Origin(ring, ids[0], captured, clock, published, ids[1], ids[2])


def origin_for_result(source: Facts | Origin | None) -> tuple[Any, ...] | None:
    """As gpuring_origin_of(), but it needs no hold: the frame may be closed by now."""
    if source is None or isinstance(source, Origin):
        return source
    if not isinstance(source, Facts):
        raise TypeError(f"origin is a Frame, a Row or an Origin, not a {type(source).__name__}")
    if not source._ring_id:
        raise ValueError("a reserved frame cannot be an origin: it has no id until it is published")
    own = source._ring_id, source.sequence
    if first := source._origin:
        return *first[:5], own, first[6]
    times = source.capture_time_ns, source.capture_clock, source.publish_time_ns
    return source._ring_name, own, *times, own, source._source_id


class Frame(Facts, Array):
    """A read-only slot on hold, or a copy of one.

    Array libraries see it through DLPack, and in host memory through the buffer protocol too. The
    slot goes back when the frame is closed or collected, and the last such view is gone.
    """

    readonly = True
    _offset = 0
    # In a copy, the first part's name, and the other parts.
    _copied_parts: tuple[str, dict[str, Part]] | None = None

    def __init__(self, hold: _native.Hold, early: bool = False) -> None:
        self._storage: _native.Hold | _native.Buffer | None = hold
        self._device = device_of(hold.ring)
        self._early_stream = hold.stream if early and hold.ring.gpu >= 0 else None
        self._desc, self._layout = contents(*hold.read_facts(self))

    @property
    def planes(self) -> tuple[Plane, ...]:
        """An image's planes. Other content has none."""
        return tuple(Plane(self, *entry) for entry in enumerate(plane_layouts(self._desc)))

    @property
    def parts(self) -> dict[str, Part]:
        """The named parts, in order. The first is the frame itself, and may have the name ""."""
        owner = self._owner()
        if isinstance(owner, _native.Hold):
            parts: list[Part] = []
            while fields := owner.part(len(parts)):
                parts.append(Part(self, fields))
            return {part.name: part for part in parts}
        if self._copied_parts is None:
            return {}
        (name, others), desc = self._copied_parts, self._desc
        return {name: Part(self, (name, 0, desc.nbytes, desc._packed, None)), **others}

    def _find(self, name: str) -> Part | None:
        owner = self._owner()
        if not isinstance(name, str):
            raise TypeError(f"a frame is indexed by a part's name, not by {name!r}")
        if type(owner) is not _native.Hold:
            return self.parts.get(name)
        fields = owner.part(name)
        return fields and Part(self, fields)

    def __getitem__(self, name: str) -> Part:
        part = self._find(name)
        if part is None:
            raise KeyError(f"the frame has no part {name!r}, only {list(self.parts)}")
        return part

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    __iter__ = None  # or Python would try frame[0]

    @property
    def closed(self) -> bool:
        return self._storage is None

    def copy(self, memory: Memory | None = None) -> "Frame":
        """A private, writable copy that holds no slot. An image loses its padding.

        It lies in the same kind of memory unless memory says otherwise, and is complete on return.
        """
        source, desc = self._owner(), without_padding(self._desc)
        copy, buffer = self._blank_copy(desc, memory)
        if isinstance(source, _native.Hold):
            if not self.readonly:
                source.ring.sync(source.stream)
            source.copy_out(buffer.address, desc.nbytes)
        else:
            self._copy_bytes(buffer.address, 0, desc.nbytes)
        if parts := list(self.parts.values()):
            others = {part.name: part.copy(memory) for part in parts[1:]}
            copy._copied_parts = parts[0].name, others
        return copy

    def _blank_copy(self, desc: Desc, memory: Memory | None) -> tuple["Frame", _native.Buffer]:
        to_host = self._copies_to_host(memory)
        ring = self._owner().ring
        gpu = -1 if ring is None else ring.gpu
        if gpu < 0 and not to_host:
            raise ValueError("a frame in host memory has no GPU to be copied to")
        buffer, copy = _native.Buffer(desc.nbytes, None if to_host else ring), Frame.__new__(Frame)
        vars(copy).update(vars(self), _storage=buffer, _desc=desc, readonly=False)
        copy._device, copy._layout = HOST if to_host else (CUDA, gpu), frame_layout(desc)
        copy._copied_parts = None
        return copy, buffer

    def _copy_bytes(self, target: int, offset: int, size: int) -> None:
        source = self._owner()
        if source.ring is None:
            _native.gather(target, source.address + offset, size, (1,), (0,))
            return
        if isinstance(source, _native.Buffer):
            source.ring.sync(_native.ALL_STREAMS)
        elif not self.readonly:
            source.ring.sync(source.stream)
        elif self._early_stream is not None:
            source.ring.sync(self._early_stream)
        source.ring.copy(target, source.address + offset, size)

    def close(self) -> None:
        """Lets the slot go once its views have gone. The attributes stay readable."""
        self._storage = self._copied_parts = None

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

    def __repr__(self) -> str:
        state = "closed" if self.closed else self.memory
        return f"<gpuring.{type(self).__name__} {self.sequence}, {state}: {self._desc}>"
