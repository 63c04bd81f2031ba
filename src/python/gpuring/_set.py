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
from ._batches import Batches, KeptBatches
from ._convert import Conversion, Options, Size, checked_batch, like
from ._desc import choose
from ._find import Finder
from ._frame import Frame
from ._member import Member, WithDropped
from ._options import count_or_zero, nanoseconds, stream_handle
from ._typing import Unpack
from ._wait import Taker
from ._worker import WorkerFrame
from ._writable import WritableFrame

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


def _frames(kind: type[Frame], holds: dict[str, _native.Hold]) -> dict[str, Frame]:
    return {name: kind(hold) for name, hold in holds.items()}


def _states(rings: _native.Set) -> dict[str, RingState]:
    found = itertools.takewhile(bool, map(rings.describe, itertools.count()))
    return {name: RingState._of(*fields) for name, *fields in found}


class _Troubles:
    """Turns a set's warnings into Python's, and gives its batches the rings that it cannot join."""

    def __init__(self, rings: _native.Set, kind: type[Frame]) -> None:
        self._rings, self._kind, self._may_have_any = rings, kind, False

    def take(self, take: Callable[..., None], *arguments: Any) -> None:
        try:
            take(*arguments)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            self._may_have_any = True
            warnings.warn(str(error.strerror), RuntimeWarning, stacklevel=5)

    def batch(self, taken: tuple[_native.Batch, str, dict[str, _native.Hold] | None]) -> Batch:
        batch = checked_batch(taken)
        if taken[2] is not None:
            batch._frames = _frames(self._kind, taken[2])
        if self._may_have_any:
            states = _states(self._rings).items()
            batch._unjoined = {name: state.reason for name, state in states if state.reason}
            self._may_have_any = bool(batch._unjoined)
        return batch


class RingSet(Member[_native.Set], Finder):
    """The rings that match some names, made by watch()."""

    _taker: Taker[dict[str, Frame]]

    def __init__(
        self, rings: _native.Set, lossless: bool, stream: object, kind: type[Frame]
    ) -> None:
        wrap = functools.partial(_frames, kind)
        super().__init__(rings, wrap, keeps=lossless)
        self._lossless, self._stream, self._troubles = lossless, stream, _Troubles(rings, kind)
        self._shares = kind is not Frame
        take = functools.partial(self._troubles.take, rings.take)
        self._taker = Taker(rings, self._tasks, take, wrap, lossless)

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
        keep: bool = False,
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

        keep holds each batch's frames for the loop's body, as row.frame and for a Converter to cut
        from. A stage or a group always does, and passes them on or finishes them as the loop goes on.
        """
        keep = keep or self._shares
        request = _request(max_frames, max_delay, max_age, within, by, min_frames)
        options.setdefault("stream", self._stream)
        conversion = Conversion(*like(out, size, options), keeps_frames=keep)
        target = conversion.target(out, fresh)
        take = functools.partial(self._troubles.take, conversion.native.take, self._member, target)
        outdate = functools.partial(conversion.native.outdate, self._member, target)
        taker = Taker(self._member, self._tasks, take, self._troubles.batch, self._lossless)
        return (KeptBatches if keep else Batches)(taker, request, timeout, max_delay > 0, outdate)

    @property
    def rings(self) -> dict[str, RingState]:
        """The rings, in the order of their rows. Any thread may ask."""
        return _states(self._member)


def watch(
    names: str | Iterable[str],
    *,
    lossless: bool = False,
    stage: int | None = None,
    group: str | None = None,
    durable: bool = False,
    forever: bool = False,
    for_gpu: bool | None = None,
    max_holds: int | None = None,
    linger: float | None = None,
    stream: object = None,
    sync_streams: bool = False,
    label: str | None = None,
) -> RingSet:
    """Starts to read the rings with these names or shell patterns, without waiting for any.

    Rings join as they appear, and are followed across crashes, restarts and changes of size. A
    lossless set gives every frame, and makes producers wait. for_gpu is as in open(), and by default
    true if there is a usable GPU. max_holds is for each ring, and it, stream and label are as in
    Ring.consumer(). linger is how long to stay in a ring that has no producer: 10 s by default.

    With a stage's number, the set is that stage of each ring, and its frames are writable. With a
    group, which may be durable, it shares the frames with the group's other members. Both are
    lossless. A lossless set ends when all its streams have, unless forever is set.
    """
    if stage is not None and group is not None:
        raise ValueError("a set is a stage or a group, not both")
    if durable and group is None:
        raise ValueError("only a group can be durable")
    if isinstance(stage, bool):  # True would mean the second
        raise TypeError("stage is a number, counted from 0")
    kind: type[Frame] = Frame
    shared: dict[str, object] = {}
    if stage is not None:
        kind, shared = WritableFrame, {"role": "stage", "stage": stage}
    elif group is not None:
        kind, shared = WorkerFrame, {"role": "worker", "group": group, "durable": durable}
    gpu = _native.usable_gpu() if for_gpu is None or stream is not None else -1
    rings = _native.Set(
        names=tuple(map(os.fsencode, [names] if isinstance(names, str | bytes) else names)),
        lossless=lossless and not shared,
        for_gpu=gpu >= 0 if for_gpu is None else for_gpu,
        sync_streams=sync_streams,
        max_holds=count_or_zero("max_holds", max_holds),
        linger_ns=nanoseconds("linger", linger, for_zero=1),
        stream=stream_handle(stream),
        stream_gpu=gpu,
        stream_owner=stream,
        forever=forever,
        label=label,
        **shared,
    )
    return RingSet(rings, lossless or bool(shared), stream, kind)
