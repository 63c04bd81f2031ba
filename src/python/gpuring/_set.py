"""Reading many rings from one thread."""

import errno
import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from . import _native
from ._batch import Batch
from ._convert import Conversion, Options, Size, checked_batch, like
from ._desc import choose
from ._errors import ClosedError, EndOfStream
from ._frame import Frame
from ._member import Member, WithDropped
from ._options import count_or_zero, nanoseconds, stream_handle
from ._typing import Self, Unpack
from ._wait import Taker

Match = Literal["source", "capture"]


class _State(NamedTuple):
    state: Literal["waiting", "running", "retrying", "ended", "crashed", "failed"]
    last_frame_ns: int | None  # on the clock of time.monotonic_ns()
    received: int
    skipped: int
    lost: int
    reason: str


class RingState(WithDropped, _State):
    """One ring of a set. The counts run from when the set met it, and reason says why it is not joined."""


@functools.lru_cache(maxsize=64)
def _request(
    max_frames: int | None,
    max_delay: float,
    max_age: float | None,
    within: float | None = None,
    by: Match = "source",
    min_frames: int | None = None,
) -> bytes:
    choose("by", by, ("source", "capture"))
    return _native.pack_request(
        max_frames=count_or_zero("max_frames", max_frames),
        fill_ns=nanoseconds("max_delay", max_delay),
        max_age_ns=nanoseconds("max_age", max_age, for_zero=1),
        by=None if within is None else by,
        within_ns=nanoseconds("within", within),
        min_frames=count_or_zero("min_frames", min_frames),
    )


def _frames(holds: dict[str, _native.Hold]) -> dict[str, Frame]:
    return {name: Frame(hold) for name, hold in holds.items()}


def _states(rings: _native.Set) -> dict[str, RingState]:
    found = itertools.takewhile(bool, map(rings.describe, itertools.count()))
    return {name: RingState._of(*fields) for name, *fields in found}


class _Troubles:
    """Turns a set's warnings into Python's, and gives its batches the rings that it cannot join."""

    def __init__(self, rings: _native.Set) -> None:
        self._rings, self._may_have_any = rings, False

    def take(self, take: Callable[..., None], *arguments: Any) -> None:
        try:
            take(*arguments)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            self._may_have_any = True
            warnings.warn(str(error.strerror), RuntimeWarning, stacklevel=5)

    def batch(self, taken: tuple[_native.Batch, str]) -> Batch:
        batch = checked_batch(taken)
        if self._may_have_any:
            states = _states(self._rings).items()
            batch._unjoined = {name: state.reason for name, state in states if state.reason}
            self._may_have_any = bool(batch._unjoined)
        return batch


class Batches:
    """The iterator that RingSet.batches() makes, for both for and async for.

    It ends when the set is closed, or when a lossless set's streams have all ended. After an
    exception, such as a timeout, it can go on.
    """

    def __init__(
        self,
        taker: Taker[Batch],
        request: bytes,
        timeout: float | None,
        delays: bool,
        outdate: Callable[[], None],
    ) -> None:
        self._outdate = outdate
        self._taker, self._request, self._timeout, self._delays = taker, request, timeout, delays

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        try:
            return self._taker.get(self._request, self._timeout, self._delays)
        except (EndOfStream, ClosedError):
            raise StopIteration from None
        except TimeoutError:
            self._outdate()
            raise

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch:
        try:
            return await self._taker.get_async(self._request, self._timeout)
        except (EndOfStream, ClosedError):
            raise StopAsyncIteration from None
        except TimeoutError:
            self._outdate()
            raise


class RingSet(Member[_native.Set]):
    """The rings that match some names, made by watch()."""

    _taker: Taker[dict[str, Frame]]

    def __init__(self, rings: _native.Set, lossless: bool, stream: object) -> None:
        super().__init__(rings, _frames, keeps=lossless)
        self._lossless, self._stream, self._troubles = lossless, stream, _Troubles(rings)
        take = functools.partial(self._troubles.take, rings.take)
        self._taker = Taker(rings, self._tasks, take, _frames, lossless)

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
        when more than max_frames are ready. Frames published over max_age ago are skipped, and by
        default those of a stale ring.
        """
        return self._taker.get(_request(max_frames, max_delay, max_age), timeout, max_delay > 0)

    async def newest_async(
        self,
        timeout: float | None = None,
        *,
        max_frames: int | None = None,
        max_delay: float = 0,
        max_age: float | None = None,
    ) -> dict[str, Frame]:
        """As newest(), for asyncio."""
        return await self._taker.get_async(_request(max_frames, max_delay, max_age), timeout)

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
        request = _request(None, max_delay, max_age, within, by, min_frames)
        return self._taker.get(request, timeout, max_delay > 0)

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
        request = _request(None, max_delay, max_age, within, by, min_frames)
        return await self._taker.get_async(request, timeout)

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
        request = _request(max_frames, max_delay, max_age, within, by, min_frames)
        options.setdefault("stream", self._stream)
        conversion = Conversion(*like(out, size, options), keeps_frames=False)
        target = conversion.target(out, fresh)
        take = functools.partial(self._troubles.take, conversion.native.take, self._member, target)
        outdate = functools.partial(conversion.native.outdate, self._member, target)
        taker = Taker(self._member, self._tasks, take, self._troubles.batch, self._lossless)
        return Batches(taker, request, timeout, max_delay > 0, outdate)

    @property
    def rings(self) -> dict[str, RingState]:
        """The rings, in the order of their rows. Any thread may ask."""
        return _states(self._member)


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
    gpu = _native.usable_gpu() if for_gpu is None or stream is not None else -1
    rings = _native.Set(
        names=tuple(map(os.fsencode, [names] if isinstance(names, str | bytes) else names)),
        lossless=lossless,
        for_gpu=gpu >= 0 if for_gpu is None else for_gpu,
        sync_streams=sync_streams,
        max_holds=count_or_zero("max_holds", max_holds),
        linger_ns=nanoseconds("linger", linger, for_zero=1),
        stream=stream_handle(stream),
        stream_gpu=gpu,
        stream_owner=stream,
    )
    return RingSet(rings, lossless, stream)
