"""Looping over a set's batches."""

import warnings
from collections.abc import AsyncIterator, Callable, Iterator

from . import _native
from ._batch import Batch
from ._errors import ClosedError, EndOfStream
from ._frame import Frame
from ._wait import Taker

_LEFT_EARLY = (
    "a stage's loop was left early, so its batch's frames were dropped: close() them before break"
)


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

    def __iter__(self) -> Iterator[Batch]:
        return self

    def __next__(self) -> Batch:
        try:
            return self._taker.get(self._request, self._timeout, self._delays)
        except (EndOfStream, ClosedError):
            raise StopIteration from None
        except TimeoutError:
            self._outdate()
            raise

    def __aiter__(self) -> AsyncIterator[Batch]:
        return self

    async def __anext__(self) -> Batch:
        try:
            return await self._taker.get_async(self._request, self._timeout)
        except (EndOfStream, ClosedError):
            raise StopAsyncIteration from None
        except TimeoutError:
            self._outdate()
            raise


class KeptBatches(Batches):
    """Closes each batch's frames before it waits for the next, as a consumer's loop does."""

    _frames: tuple[Frame, ...] = ()

    def __iter__(self) -> "_native.Loop[Batch]":
        self._leave_loop()
        return _native.Loop(self)

    __aiter__ = __iter__

    def __next__(self) -> Batch:
        self._close_frames(None)
        return self._keep(super().__next__())

    async def __anext__(self) -> Batch:
        self._close_frames(None)
        return self._keep(await super().__anext__())

    def _keep(self, batch: Batch) -> Batch:
        self._frames = tuple(batch.frames.values())
        return batch

    def _close_frames(self, failure: type[BaseException] | None) -> None:
        while self._frames:  # one at a time, so that an error leaves the rest for the next call
            frame, self._frames = self._frames[0], self._frames[1:]
            frame.__exit__(failure)

    def _fail_job(self) -> None:
        """An exception has ended the loop: a stage drops its frames, and a group loses them."""
        self._close_frames(Exception)

    def __del__(self) -> None:
        self._leave_loop()

    def _leave_loop(self) -> None:
        """After break, a stage may not have finished with its frames."""
        is_unfinished = any(not (frame.readonly or frame.closed) for frame in self._frames)
        self._close_frames(Exception if is_unfinished else None)
        if is_unfinished:
            warnings.warn(_LEFT_EARLY, RuntimeWarning, stacklevel=3)
