"""Publishing frames."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _native
from ._desc import Desc, Image, Tensor
from ._errors import is_failure
from ._frame import Clock, Frame
from ._member import Member
from ._source import Description, Source, check_fit, copy_stream, sources_of
from ._wait import retry
from ._writable import WritableFrame, annotate, set_capture

_Reservation = Desc | Mapping[str, Image | Tensor] | None
_Descriptions = Description | Mapping[str, Description]

# What a frame has for each field that is not given.
_FIELDS: dict[str, Any] = {
    "metadata": b"",
    "source_number": 0,
    "source_time_ns": None,
    "damaged": False,
    "capture_time_ns": None,
    "capture_clock": None,
}


class ProducerCounts(NamedTuple):
    published: int
    dropped: int


class Producer(Member):
    """A writer, made by Ring.producer(). The stream ends when the last one is closed.

    An Exception that leaves its with block, or ends the program, makes that end a failure.
    """

    def reserve(self, desc: _Reservation = None, *, timeout: float | None = None) -> WritableFrame:
        """Borrows a free slot to write in, described as desc or else as the slot's bytes.

        A dict of descriptions gives the frame named parts. Leaving the frame's with block publishes
        it, and an exception cancels it.
        """
        self._check(desc)
        return _described(self._taker.get(0, timeout), desc)

    async def reserve_async(
        self, desc: _Reservation = None, *, timeout: float | None = None
    ) -> WritableFrame:
        """As reserve(), for asyncio."""
        self._check(desc)
        return _described(await self._taker.get_async(0, timeout), desc)

    def publish(
        self,
        array: object,
        desc: _Descriptions = None,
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
        keeps its description, its parts, and those of its other fields that are not given. A dict
        of arrays becomes a frame with named parts, and desc is then a dict too.
        """
        member = self._member
        sources = sources_of(member.ring, copy_stream(member.stream), array, desc)
        given = metadata, source_number, source_time_ns, damaged, capture_time_ns, capture_clock
        _publish(self._taker.get(0, timeout), sources, array, given)

    async def publish_async(
        self,
        array: object,
        desc: _Descriptions = None,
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
        member = self._member
        sources = sources_of(member.ring, copy_stream(member.stream), array, desc)
        given = metadata, source_number, source_time_ns, damaged, capture_time_ns, capture_clock
        _publish(await self._taker.get_async(0, timeout), sources, array, given)

    def drop(self) -> None:
        """Counts a frame of the source that will not be published, so that readers see the gap."""
        self._member.drop()

    def wait_consumers(self, count: int = 1, timeout: float | None = None) -> None:
        """Waits until at least count consumers have joined."""
        retry(lambda ns: self._member.wait_consumers(count, ns), timeout, not self._taker.spins)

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

    def _check(self, desc: _Reservation) -> None:
        if desc is not None and not isinstance(desc, Mapping):
            check_fit(desc, self._member.ring)


def _described(hold: _native.Hold, desc: _Reservation) -> WritableFrame:
    if isinstance(desc, Desc):
        hold.describe(desc._packed, desc.nbytes)
    frame = WritableFrame(hold)
    if isinstance(desc, Mapping):
        try:
            for name, part in desc.items():
                frame.add(name, part)
        except BaseException:
            frame.cancel()  # the traceback would keep the slot
            raise
    return frame


def _publish(
    hold: _native.Hold, sources: list[Source], content: object, given: tuple[Any, ...]
) -> None:
    """given has a value or None for each of _FIELDS."""
    everywhere, stream = hold.stream == _native.ALL_STREAMS, copy_stream(hold.stream)
    hold.stream = _native.NO_STREAM
    try:
        is_relayed = isinstance(content, Frame)
        if is_relayed or any(value is not None for value in given):
            values = [
                (getattr(content, name) if is_relayed else default) if value is None else value
                for (name, default), value in zip(_FIELDS.items(), given, strict=True)
            ]
            annotate(hold, *values[:4])
            set_capture(hold, *values[4:])
        for source in sources:
            if source.on_gpu:
                hold.stream = stream
            source.write(hold, stream)
        if everywhere and hold.stream == stream:
            # Whichever stream changes or reuses the array next must wait for the copy.
            hold.ring.order(stream, _native.ALL_STREAMS)
        hold.finish(True)
    except BaseException:
        hold.finish(False)
        raise
