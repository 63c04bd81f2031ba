"""Reading frames."""

import sys
import threading
import warnings
from typing import Generic, NamedTuple, Self, TypeVar

from ._errors import ClosedError, EndOfStream
from ._frame import Frame, WritableFrame
from ._member import Member
from ._wait import take, take_async

FrameT = TypeVar("FrameT", bound=Frame)

_LEFT_EARLY = "a stage's loop was left early, so its frame was dropped: close() it before break"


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
    its frame, unless that was closed.
    """

    _frame_class: type[FrameT]
    _early = False
    _current: FrameT | None = None
    _looper: object = None

    def acquire(self, timeout: float | None = None) -> FrameT:
        """Borrows the next frame. It raises EndOfStream after the last one."""
        return self._frame_class(take(self._member, timeout), self._early)

    async def acquire_async(self, timeout: float | None = None) -> FrameT:
        """As acquire(), for asyncio."""
        return self._frame_class(await take_async(self._member, timeout), self._early)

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
        if self._frame_class.readonly:
            self._current = None  # a stage's loop has yet to pass its frame on
        super().close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            # A loop in another thread or task may be in the middle of its frame.
            if self._looper == _whoever_runs():
                self._drop_unfinished(warn=kind is None)
                self._close_current()
        finally:
            self.close()

    def __iter__(self) -> Self:
        self._drop_unfinished()
        return self

    def __next__(self) -> FrameT:
        self._close_current()
        self._looper = _whoever_runs()
        try:
            frame = self._current = self.acquire()
        except (EndOfStream, ClosedError):
            raise StopIteration from None
        return frame

    def __aiter__(self) -> Self:
        self._drop_unfinished()
        return self

    async def __anext__(self) -> FrameT:
        self._close_current()
        self._looper = _whoever_runs()
        try:
            frame = self._current = await self.acquire_async()
        except (EndOfStream, ClosedError):
            raise StopAsyncIteration from None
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
                warnings.warn(_LEFT_EARLY, RuntimeWarning, stacklevel=3)
