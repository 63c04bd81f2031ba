"""Reading frames."""

import sys
import threading
import warnings
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from ._errors import ClosedError, EndOfStream, ProducerCrashedError
from ._frame import Frame
from ._member import Member
from ._wait import Taker
from ._writable import WritableFrame

FrameT = TypeVar("FrameT", bound=Frame)

_LEFT_EARLY = "a stage's loop was left early, so its frame was dropped: close() it before break"
_TWO_LOOPS = (
    "another thread or task is looping over this stage, and each loop would pass on the other's"
    " unfinished frames: give each its own ring.stage(), or share this one through acquire()"
)


def _whoever_runs() -> object:
    """The current asyncio task, or else thread."""
    try:
        return id(sys.modules["asyncio"].current_task())
    except (KeyError, AttributeError, RuntimeError):  # not imported, half imported, or no loop
        return threading.get_ident()


class ConsumerCounts(NamedTuple):
    """Frames since joining, in every ring followed. Workers and stages show their group's totals."""

    received: int
    skipped: int
    lost: int


class Consumer(Member, Generic[FrameT]):
    """A reader or a stage, made by Ring.consumer() or Ring.stage().

    Iterating, with for or async for, closes each frame before it waits for the next. It stops at
    the end of the stream, or when the consumer is closed. A stage's loop that is left early drops
    its frame, unless that was closed. Only one thread or task at a time may loop over a stage.
    """

    _taker: Taker[Any, FrameT]
    _is_stage = False
    _current: FrameT | None = None
    _looper: object = None
    _loop: "weakref.ref[_StageLoop[FrameT]] | None" = None  # the one that advanced last
    _endings_told = 0

    def acquire(self, timeout: float | None = None) -> FrameT:
        """Borrows the next frame. After the last one, all who are waiting get EndOfStream."""
        try:
            return self._taker.get(self._endings_told, timeout)
        except (EndOfStream, ProducerCrashedError):
            self._endings_told = self._member.endings
            raise

    async def acquire_async(self, timeout: float | None = None) -> FrameT:
        """As acquire(), for asyncio."""
        try:
            return await self._taker.get_async(self._endings_told, timeout)
        except (EndOfStream, ProducerCrashedError):
            self._endings_told = self._member.endings
            raise

    def verify(self, sequence: int) -> bool:
        """Whether a frame acquired early is complete by now.

        It raises ProducerCrashedError if the frame never will be.
        """
        return self._member.verify(sequence)

    @property
    def counts(self) -> ConsumerCounts:
        return ConsumerCounts(*self._member.counts()[2:])

    def close(self) -> None:
        """Leaves the ring, and ends any loop. Frames and views stay valid."""
        if not self._is_stage:  # whose loop has yet to pass its frame on
            self._current = None
        super().close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            # A loop in another thread or task may be in the middle of its frame.
            if self._looper == _whoever_runs():
                self._drop_unfinished(warn=kind is None)
                self._close_current()
        finally:
            self.close()

    def __iter__(self) -> Iterator[FrameT]:
        return self._begin_loop()

    def __next__(self) -> FrameT:
        return self._next(None)

    def __aiter__(self) -> AsyncIterator[FrameT]:
        return self._begin_loop()

    async def __anext__(self) -> FrameT:
        return await self._next_async(None)

    def _begin_loop(self) -> "Consumer[FrameT] | _StageLoop[FrameT]":
        if not self._is_stage:
            return self
        self._refuse_second_loop(None)
        self._drop_unfinished()
        return _StageLoop(self)

    def _refuse_second_loop(self, loop: "_StageLoop[FrameT] | None") -> None:
        running = self._loop and self._loop()
        if running not in (None, loop) and self._looper != _whoever_runs():
            raise RuntimeError(_TWO_LOOPS)

    def _advance(self, loop: "_StageLoop[FrameT] | None") -> None:
        self._refuse_second_loop(loop)
        self._looper = _whoever_runs()
        if loop is not None:
            self._loop = weakref.ref(loop)
        self._close_current()

    def _next(self, loop: "_StageLoop[FrameT] | None") -> FrameT:
        self._advance(loop)
        try:
            frame = self._current = self.acquire()
        except (EndOfStream, ClosedError):
            self._loop = None
            raise StopIteration from None
        except BaseException:
            self._loop = None  # the traceback keeps it alive
            raise
        return frame

    async def _next_async(self, loop: "_StageLoop[FrameT] | None") -> FrameT:
        self._advance(loop)
        try:
            frame = self._current = await self.acquire_async()
        except (EndOfStream, ClosedError):
            self._loop = None
            raise StopAsyncIteration from None
        except BaseException:
            self._loop = None
            raise
        return frame

    def _close_current(self) -> None:
        frame, self._current = self._current, None
        if frame is not None:
            frame.__exit__(None)

    def _drop_unfinished(self, warn: bool = True) -> None:
        """From here, break looks the same as a caught exception that left half a frame."""
        frame = self._current
        if isinstance(frame, WritableFrame) and not frame.closed:
            frame.cancel()
            if warn:
                warnings.warn(_LEFT_EARLY, RuntimeWarning, stacklevel=4)


class _StageLoop(Generic[FrameT]):
    """One loop over a stage. It is freed as the loop is left, which shows that another may begin."""

    def __init__(self, stage: Consumer[FrameT]) -> None:
        self._stage = stage

    def __iter__(self) -> Iterator[FrameT]:
        return self._stage._begin_loop()

    def __next__(self) -> FrameT:
        return self._stage._next(self)

    def __aiter__(self) -> AsyncIterator[FrameT]:
        return self._stage._begin_loop()

    async def __anext__(self) -> FrameT:
        return await self._stage._next_async(self)
