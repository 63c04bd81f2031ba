"""Reading many rings from one thread."""

import functools
import os
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from . import _exit, _native
from ._batch import Batch
from ._convert import Conversion, Options, Size, checked_batch, like
from ._errors import ClosedError, EndOfStream
from ._frame import Frame
from ._member import count_or_zero, stream_handle
from ._request import Match, Request, make_request, nanoseconds_or_zero
from ._typing import Self, Unpack
from ._wait import Taker, Tasks

State = Literal["waiting", "running", "ended", "crashed", "failed"]
_STATES: tuple[State, ...] = get_args(State)  # in the order of the C enum


class RingState(NamedTuple):
    """One ring of a set. The counts cover the set's life, and reason says why it is not joined."""

    state: State
    last_frame_ns: int | None  # on the clock of time.monotonic_ns()
    received: int
    skipped: int
    lost: int
    reason: str


def _frames(holds: dict[str, _native.Hold]) -> dict[str, Frame]:
    return {name: Frame(hold) for name, hold in holds.items()}


class Batches:
    """The iterator that RingSet.batches() makes, for both for and async for.

    It ends when the set is closed, or when a lossless set's streams have all ended. After an
    exception, such as a timeout, it can go on.
    """

    def __init__(
        self, taker: Taker[_native.Batch, Batch], request: Request, timeout: float | None
    ) -> None:
        self._taker, self._request, self._timeout = taker, request, timeout

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        try:
            return self._taker.get(self._request, self._timeout)
        except (EndOfStream, ClosedError):
            raise StopIteration from None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch:
        try:
            return await self._taker.get_async(self._request, self._timeout)
        except (EndOfStream, ClosedError):
            raise StopAsyncIteration from None


class RingSet:
    """The rings that match some names, made by watch()."""

    def __init__(self, rings: _native.Set, lossless: bool, stream: object) -> None:
        self._rings, self._lossless, self._stream = rings, lossless, stream
        self._tasks = Tasks()
        self._frames = Taker(rings, self._tasks, rings.take, _frames, lossless)

    def newest(
        self,
        timeout: float | None = None,
        *,
        max_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
    ) -> dict[str, Frame]:
        """The newest unseen frame of each ring that has one, or in a lossless set the next.

        Once one is ready, it waits up to max_delay for the other running rings. Rings take turns
        when more than max_frames are ready. Frames published over max_age ago are skipped.
        """
        return self._frames.get(make_request(max_frames, max_delay, max_age), timeout)

    async def newest_async(
        self,
        timeout: float | None = None,
        *,
        max_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
    ) -> dict[str, Frame]:
        """As newest(), for asyncio."""
        return await self._frames.get_async(make_request(max_frames, max_delay, max_age), timeout)

    def matched(
        self,
        within: float,
        timeout: float | None = None,
        *,
        by: Match = "source",
        min_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
    ) -> dict[str, Frame]:
        """The newest frames, or the next, whose source or capture times lie within some seconds.

        It takes one from every ring, unless min_frames will do. The rest is as for newest().
        """
        request = make_request(None, max_delay, max_age, within, by, min_frames)
        return self._frames.get(request, timeout)

    async def matched_async(
        self,
        within: float,
        timeout: float | None = None,
        *,
        by: Match = "source",
        min_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
    ) -> dict[str, Frame]:
        """As matched(), for asyncio."""
        request = make_request(None, max_delay, max_age, within, by, min_frames)
        return await self._frames.get_async(request, timeout)

    def batches(
        self,
        size: Size | None = None,
        *,
        out: object = None,
        fresh: object = None,
        timeout: float | None = None,
        max_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
        within: float | None = None,
        by: Match = "source",
        min_frames: int | None = None,
        **options: Unpack[Options],
    ) -> Batches:
        """Converts what newest() would give, or with within what matched() would, batch by batch.

        size and options are those of Converter(). Each batch has a new tensor with a row for each
        frame, unless it is written to out: there each ring keeps the row that it has in rings.
        fresh then takes a bool for each row, to say which were written. timeout is for each batch.
        """
        request = make_request(max_frames, max_delay, max_age, within, by, min_frames)
        options.setdefault("stream", self._stream)
        conversion = Conversion(*like(out, size, options), keeps_frames=False)
        take = functools.partial(conversion.native.take, self._rings, conversion.target(out, fresh))
        taker = Taker(self._rings, self._tasks, take, checked_batch, self._lossless)
        return Batches(taker, request, timeout)

    @property
    def rings(self) -> dict[str, RingState]:
        """Every ring met so far, in an order that never changes. Any thread may ask."""
        rings: dict[str, RingState] = {}
        while info := self._rings.describe(len(rings)):
            name, state, last, received, skipped, lost, reason = info
            last_ns = None if last == _native.NO_TIME else last
            rings[name] = RingState(_STATES[state], last_ns, received, skipped, lost, reason)
        return rings

    @property
    def holds(self) -> int:
        """How many slots it has: open frames, and closed ones that still have views."""
        return self._rings.holds

    def fileno(self) -> int:
        """A descriptor for select or epoll. When it is readable, take with a timeout of 0."""
        return self._rings.fileno()

    @property
    def closed(self) -> bool:
        return self._rings.closed

    def close(self) -> None:
        """Leaves the rings, and ends every wait and loop. Frames and batches stay valid."""
        self._frames.unseen.clear()
        self._rings.close()
        self._tasks.wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def watch(
    names: str | Iterable[str],
    *,
    lossless: bool = False,
    for_gpu: bool | None = None,
    max_holds: int | None = None,
    linger: float | None = None,
    stream: object = None,
    sync_streams: bool = False,
) -> RingSet:
    """Starts to read the rings with these names or shell patterns, without waiting for any.

    Rings join as they appear, and are followed across crashes, restarts and changes of size. A
    lossless set gives every frame, and makes producers wait. for_gpu is as in open(), and by default
    true if there is a usable GPU. max_holds is for each ring, and it and stream are as in
    Ring.consumer(). linger is how long to stay in a ring that has no producer: 10 s by default.
    """
    paths = tuple(map(os.fsencode, [names] if isinstance(names, str | bytes) else names))
    limits = count_or_zero("max_holds", max_holds), nanoseconds_or_zero("linger", linger)
    handle = stream_handle(stream)
    gpu = _native.usable_gpu() if for_gpu is None or stream is not None else -1
    for_gpu = gpu >= 0 if for_gpu is None else for_gpu
    _exit.watch()
    rings = _native.Set(paths, lossless, for_gpu, sync_streams, *limits, handle, gpu, stream)
    return RingSet(rings, lossless, stream)
