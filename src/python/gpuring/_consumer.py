"""Reading frames."""

import sys
import threading
import warnings
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from . import _native
from ._convert import Options
from ._drive import Drive
from ._errors import ClosedError, EndOfStream, ProducerCrashedError
from ._find import Finder
from ._frame import Frame
from ._member import Member, WithDropped
from ._typing import Self, Unpack
from ._wait import Taker
from ._writable import WritableFrame

FrameT = TypeVar("FrameT", bound=Frame)

_LEFT_EARLY = "a stage's loop was left early, so its frame was dropped: close() it before break"
_TWO_LOOPS = (
    "another thread or task is looping over this stage, and each loop would pass on the other's"
    " unfinished frames: give each its own ring.stage(), or share this one through acquire()"
)


def whoever_runs() -> object:
    """The current asyncio task, or else thread."""
    try:
        return id(sys.modules["asyncio"].current_task())
    except (KeyError, AttributeError, RuntimeError):  # not imported, half imported, or no loop
        return threading.get_ident()


class _Published(NamedTuple):
    received: int
    skipped: int
    lost: int


class ConsumerCounts(WithDropped, _Published):
    """Frames since joining, in every ring followed. Workers and stages show their group's totals."""


class Consumer(Member[_native.RingMember], Finder, Generic[FrameT]):
    """A reader or a stage, made by Ring.consumer() or Ring.stage().

    Iterating, with for or async for, closes each frame before it waits for the next. It stops at
    the end of the stream, unless it was made with forever=True, or when the consumer is closed.
    """

    _taker: Taker[FrameT]
    _current: FrameT | None = None
    _looper: object = None  # whoever took that
    _endings_told = 0
    _drives: "tuple[weakref.ref[Drive], ...]" = ()
    _passes: tuple[type[Exception], ...] = ()  # the endings that its loop goes on after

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

    def drive(
        self,
        graph: object,
        into: object = None,
        *,
        cell: object = None,
        convert: bool = False,
        **options: Unpack[Options],
    ) -> Drive:
        """Gives the frames, each with a CUDA graph's run on it queued on the current stream.

        Each frame is first copied to into, the array that the graph reads. With convert=True, or any
        of a Converter's options, it is converted on the way. Or cell, an array of one int64, gets its
        address, and nothing is copied.

        graph is PyTorch's or CuPy's, a cudaGraph_t as a number, or any function. The producer's own
        stream starts it, but for a function, or PyTorch's without keep_graph=True.
        """
        drive = Drive(self, graph, into, cell, options if convert or options else None)
        self._drives = (*(known for known in self._drives if known()), weakref.ref(drive))
        return drive

    def verify(self, sequence: int) -> bool:
        """Whether a frame acquired early is complete by now.

        It raises ProducerCrashedError if the frame never will be.
        """
        return self._member.verify(sequence)

    @property
    def counts(self) -> ConsumerCounts:
        return ConsumerCounts._of(*self._member.counts())

    def close(self) -> None:
        """Leaves the ring, and ends any loop. Frames and views stay valid."""
        self._current = None
        super().close()
        for known in self._drives:
            if drive := known():
                drive._stop()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if self._looper == whoever_runs():  # another may be in the middle of its frame
                self._leave_loop(warn=kind is None)
        finally:
            self.close()

    def __iter__(self) -> Iterator[FrameT]:
        return self

    def __aiter__(self) -> AsyncIterator[FrameT]:
        return self

    def __next__(self) -> FrameT:
        return self._next_by(self.acquire)

    def _next_by(self, acquire: Callable[[], FrameT]) -> FrameT:
        self._advance()
        while True:
            try:
                frame = self._current = acquire()
            except self._passes:
                continue
            except (EndOfStream, ClosedError):
                raise StopIteration from None
            return frame

    async def __anext__(self) -> FrameT:
        self._advance()
        while True:
            try:
                frame = self._current = await self.acquire_async()
            except self._passes:
                continue
            except (EndOfStream, ClosedError):
                raise StopAsyncIteration from None
            return frame

    def _lasting(self, forever: bool) -> Self:
        self._passes = (EndOfStream, ProducerCrashedError) if forever else ()
        return self

    def _advance(self) -> None:
        frame, self._current, self._looper = self._current, None, whoever_runs()
        if frame is not None:
            frame.__exit__(None)

    def _leave_loop(self, warn: bool) -> None:
        self._advance()


class Stage(Consumer[WritableFrame]):
    """Its loop passes each frame on, and one that is left early drops its frame, unless that was
    closed. Only one thread or task at a time may loop over it.
    """

    _loop: "weakref.ref[_StageLoop] | None" = None  # the one that advanced last

    def close(self) -> None:
        Member.close(self)  # its loop has yet to pass its frame on

    def __iter__(self) -> "_StageLoop":
        self._refuse_second_loop()
        self._leave_loop(warn=True)
        return _StageLoop(self)

    __aiter__ = __iter__

    def _refuse_second_loop(self) -> None:
        if self._loop and self._loop() and self._looper != whoever_runs():
            raise RuntimeError(_TWO_LOOPS)

    def _advance(self) -> None:
        self._refuse_second_loop()
        super()._advance()

    def _leave_loop(self, warn: bool) -> None:
        """From here, break looks the same as a caught exception that left half a frame."""
        frame, self._current = self._current, None
        if frame is not None and not frame.closed:
            frame.cancel()
            if warn:
                warnings.warn(_LEFT_EARLY, RuntimeWarning, stacklevel=3)


class _StageLoop:
    """One loop over a stage. It is freed as the loop is left, which shows that another may begin."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def __iter__(self) -> "_StageLoop":
        return iter(self._stage)

    __aiter__ = __iter__

    def __next__(self) -> WritableFrame:
        with self:
            return next(self._stage)

    async def __anext__(self) -> WritableFrame:
        with self:
            return await anext(self._stage)

    def __enter__(self) -> None:
        stage = self._stage
        if stage._loop is not weakref.ref(self):  # which may go on in any thread
            stage._refuse_second_loop()
        stage._loop, stage._looper = weakref.ref(self), whoever_runs()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is not None:
            self._stage._loop = None  # the traceback keeps this loop alive
