"""Publishing frames."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict

from . import _native
from ._desc import Desc, Image, Tensor
from ._errors import is_failure
from ._frame import Clock, Facts, Frame, Origin, origin_for_result
from ._member import Member
from ._source import (
    Description,
    Source,
    check_fit,
    check_parts_fit,
    copy_stream,
    part_desc,
    sources_of,
)
from ._typing import Unpack
from ._wait import retry
from ._writable import WritableFrame

_Reservation = Desc | Mapping[str, Image | Tensor] | None
_Source = Facts | Origin | None
_Descriptions = Description | Mapping[str, Description]


class WrittenFacts(TypedDict, total=False):
    """What publish() may say of a frame. None is the same as leaving one out."""

    metadata: bytes | None
    source_number: int | None
    source_time_ns: int | None
    capture_time_ns: int | None
    capture_clock: Clock | None
    damaged: bool | None


class ProducerCounts(NamedTuple):
    published: int
    dropped: int


class Writer:
    """What a producer and a client do before they take a slot."""

    _member: Any

    def _sources(
        self, array: object, desc: _Descriptions, facts: WrittenFacts
    ) -> tuple[list[Source], int]:
        """What to copy, and the bytes that a slot needs for it."""
        if facts and (unknown := facts.keys() - _native.WRITTEN_FACTS):
            raise TypeError(f"publish() got an unexpected keyword argument {min(unknown)!r}")
        ring = self._member.ring
        sources = sources_of(ring, copy_stream(self._member.stream), array, desc)
        if not ring.grows:
            return sources, 0
        return sources, check_parts_fit([(source.name, source.room) for source in sources], ring)

    def _room_for(self, desc: _Reservation) -> int:
        if desc is None:
            return 0
        ring = self._member.ring
        if isinstance(desc, Desc) or not isinstance(desc, Mapping):  # the first is quicker to ask
            return check_fit(desc, ring)
        return check_parts_fit([(name, part_desc(d).nbytes) for name, d in desc.items()], ring)


class Producer(Member[_native.RingMember], Writer):
    """A writer, made by Ring.producer(). The stream ends when the last one is closed.

    An Exception that leaves its with block, or ends the program, makes that end a failure. So
    does an exit status other than 0.
    """

    _produces = True

    def reserve(
        self, desc: _Reservation = None, *, origin: _Source = None, timeout: float | None = None
    ) -> WritableFrame:
        """Borrows a free slot to write in, described as desc or else as the slot's bytes.

        A dict of descriptions gives the frame named parts. The ring grows if it must. Leaving the
        frame's with block publishes it, and an exception cancels it. origin is as for publish().
        """
        fields = origin_for_result(origin)
        frame = described(self._taker.get(self._room_for(desc), timeout), desc)
        frame._origin = fields
        return frame

    async def reserve_async(
        self, desc: _Reservation = None, *, origin: _Source = None, timeout: float | None = None
    ) -> WritableFrame:
        """As reserve(), for asyncio."""
        fields = origin_for_result(origin)
        frame = described(await self._taker.get_async(self._room_for(desc), timeout), desc)
        frame._origin = fields
        return frame

    def publish(
        self,
        array: object,
        desc: _Descriptions = None,
        *,
        origin: _Source = None,
        timeout: float | None = None,
        **facts: Unpack[WrittenFacts],
    ) -> None:
        """Copies an array into a slot, and publishes it. The array is yours again on return.

        It may offer DLPack, a buffer or the CUDA array interface, on the host or the GPU, with any
        strides. It becomes a tensor, unless desc describes it or names its pixel format. A Frame
        keeps its description, its parts, and those of its facts that are not given. A dict
        of arrays becomes a frame with named parts, and desc is then a dict too. The ring grows if it
        must. origin is the Frame, or the batch's Row, that this is a result of.
        """
        sources, room = self._sources(array, desc, facts)
        written = facts if origin is None else {**facts, "_origin": origin_for_result(origin)}
        publish_content(self._taker.get(room, timeout), sources, array, written)

    async def publish_async(
        self,
        array: object,
        desc: _Descriptions = None,
        *,
        origin: _Source = None,
        timeout: float | None = None,
        **facts: Unpack[WrittenFacts],
    ) -> None:
        """As publish(), for asyncio. Only the wait for a slot lets other tasks run."""
        sources, room = self._sources(array, desc, facts)
        written = facts if origin is None else {**facts, "_origin": origin_for_result(origin)}
        publish_content(await self._taker.get_async(room, timeout), sources, array, written)

    def drop(self) -> None:
        """Counts a frame of the source that will not be published, so that readers see the gap."""
        self._member.drop()

    def wait_consumers(self, count: int = 1, timeout: float | None = None) -> None:
        """Waits until at least count consumers have joined."""
        retry(
            functools.partial(self._member.wait_consumers, count), timeout, not self._member.spins
        )

    def fail(self) -> None:
        """As close(), but readers get ProducerCrashedError after the frames already published."""
        self._member.fail()
        self.close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if details and is_failure(details[0]):
            self._member.fail()
        self.close()

    @property
    def counts(self) -> ProducerCounts:
        return ProducerCounts(*self._member.counts())


def described(
    hold: _native.Hold, desc: _Reservation, kind: type[WritableFrame] = WritableFrame
) -> WritableFrame:
    if isinstance(desc, Desc):
        hold.describe(desc._packed, desc.nbytes)
    frame = kind(hold)
    if isinstance(desc, Mapping):
        try:
            for name, part in desc.items():
                frame.add(name, part)
        except BaseException:
            frame.cancel()  # the traceback would keep the slot
            raise
    return frame


def publish_content(
    hold: _native.Hold,
    sources: list[Source],
    content: object,
    facts: Any,
    send: Callable[[_native.Hold], Any] | None = None,
) -> Any:
    """Gives what send does, which takes the place of publishing."""
    everywhere, stream = hold.stream == _native.ALL_STREAMS, copy_stream(hold.stream)
    hold.stream = _native.NO_STREAM
    try:
        if isinstance(content, Frame):
            own = vars(content).copy()
            if content._origin and content._ring_id:  # which is now one step further
                own["_origin"] = origin_for_result(content)
            facts = own | {name: v for name, v in facts.items() if v is not None}
        if facts:
            hold.write_facts(facts)
        for source in sources:
            if source.on_gpu:
                hold.stream = stream
            source.write(hold, stream)
        if everywhere and hold.stream == stream:
            # Whichever stream changes or reuses the array next must wait for the copy.
            hold.ring.order(stream, _native.ALL_STREAMS)
        return send(hold) if send else hold.finish(True)
    except BaseException:
        hold.finish(False)
        raise
