"""Waiting for a frame, a slot or a batch.

The library does the waiting. This module repeats a wait that was cut short, by a signal or another
thread, and gives up when the caller's own holds mean that nothing can come.
"""

import collections
import contextlib
import errno
import functools
import gc
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from . import _native
from ._errors import EndOfStream, HoldLimitError, ProducerCrashedError

_Result = TypeVar("_Result")

# Seconds. A signal is missed while the library spins, so a wait looks up once before it sleeps for
# good. That is also when it checks for a starved ring.
SLICE = 0.05
GRACE = 2.0  # for another thread, or JAX, to let go of views
_NAP = 0.001
LAST_TRY = 1e-9  # which is no poll, so the library says whom it waited for

_ADVICE = (
    "A frame keeps its slot until it is closed, and a reader's until every array made from it is"
    " gone too: delete old arrays and their slices, or keep frame.copy()"
)


def time_left(timeout: float | None) -> Iterator[float]:
    """The timeout for each try."""
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout is {timeout}, but must be seconds from 0 up, or None")
    left = math.inf if timeout is None else timeout
    end = time.monotonic() + left
    while True:
        yield left
        left = left and max(end - time.monotonic(), LAST_TRY)


def _ends_wait(error: OSError, was_last_try: bool) -> bool:
    """By errno, since a signal handler may raise a TimeoutError of its own."""
    return was_last_try if error.errno == errno.ETIMEDOUT else error.errno != errno.EINTR


def retry(call: Callable[[float], _Result], timeout: float | None, signals_end_it: bool) -> _Result:
    """Repeats call(seconds) until the timeout."""
    lefts, longest = time_left(timeout), SLICE
    while True:
        left = next(lefts)
        try:
            return call(min(left, longest))
        except OSError as error:
            if _ends_wait(error, left <= longest):
                raise
        longest = math.inf if signals_end_it else SLICE


class _Stuck:
    """Gives a member's views time to go, collects those in reference cycles, and then gives up."""

    def __init__(self, member: _native.Member) -> None:
        self._member, self._taken, self._since = member, member.taken, time.monotonic()
        self._collected = False
        gc.collect(1)

    def check(self, is_late: bool) -> None:
        member, waited = self._member, time.monotonic() - self._since
        if self._taken != member.taken and not is_late:  # others merely came first
            self._taken, self._since = member.taken, time.monotonic()
        elif waited > GRACE / 2 and not self._collected:
            self._collected = True
            gc.collect()
        elif waited > GRACE or is_late:
            held = "1 frame is" if member.holds == 1 else f"{member.holds} frames are"
            need = "a ring with more slots" if member.starves_ring() else "a higher max_holds"
            message = f"{held} still held, so another needs {need}. {_ADVICE}"
            raise HoldLimitError(errno.ENOBUFS, message) from None


class Tasks(set[Callable[[], object]]):
    """Wakes the asyncio tasks that wait on a member, whose descriptor misses some of their news."""

    def wake(self) -> None:
        for wake in self.copy():
            with contextlib.suppress(RuntimeError):  # its loop was closed around it
                wake()


class Taker(Generic[_Result]):
    """Waits until take(request, seconds, results) adds something, and wraps that for the caller.

    If keeps is set, what an interrupted call had taken goes to the next one.
    """

    def __init__(
        self,
        member: _native.Member,
        tasks: Tasks,
        take: Callable[[Any, float, list[Any]], None],
        wrap: Callable[[Any], _Result],
        keeps: bool,
    ) -> None:
        self._member, self._tasks = member, tasks
        self._take, self._wrap, self._keeps = take, wrap, keeps
        self.unseen: collections.deque[Any] = collections.deque()

    def get(self, request: object, timeout: float | None, unbroken: bool = False) -> _Result:
        """unbroken says that an earlier timeout would change what is taken."""
        results: list[Any] = []
        try:
            for _ in self._tries(request, timeout, results, math.inf if unbroken else SLICE):
                time.sleep(_NAP)
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise

    async def get_async(self, request: object, timeout: float | None) -> _Result:
        """Takes only in its last step, so cancelling the task loses nothing."""
        import asyncio  # slow to import, and most programs never need it

        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        wake = functools.partial(loop.call_soon_threadsafe, ready.set)
        results: list[Any] = []
        try:
            self._tasks.add(wake)
            await asyncio.sleep(0)  # a ring that is always ready must not starve other tasks
            for seconds in self._tries(request, timeout, results, 0):
                with contextlib.ExitStack() as cleanup:
                    if seconds > _NAP:
                        fd = os.dup(self._member.fileno())  # another task may use it, or close it
                        cleanup.callback(os.close, fd)
                        loop.add_reader(fd, ready.set)
                        cleanup.callback(loop.remove_reader, fd)
                    if seconds < math.inf:
                        cleanup.callback(loop.call_later(seconds, ready.set).cancel)
                    await ready.wait()
                    ready.clear()
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise
        finally:
            self._tasks.discard(wake)

    def _tries(
        self, request: object, timeout: float | None, results: list[Any], longest: float
    ) -> Iterator[float]:
        """Tries until results has something, where a KeyboardInterrupt does not lose it.

        It yields a time whenever the caller must wait: at the hold limit, or if longest is 0.
        """
        stuck = None
        for left in time_left(timeout):
            is_late = left <= LAST_TRY
            try:
                if self.unseen:
                    self._take_unseen(results)
                else:
                    self._take(request, left if is_late or left < longest else longest, results)
                if results:
                    return
                continue
            except OSError as error:
                at_limit = isinstance(error, HoldLimitError)
                if not at_limit and _ends_wait(error, is_late or left < longest):
                    raise
            if not at_limit and not self._member.starves_ring():
                stuck = None
            elif stuck:
                stuck.check(is_late)
            else:
                stuck = _Stuck(self._member)
            if at_limit or not longest:
                yield _NAP if at_limit else min(left, SLICE) if stuck else left
            else:
                longest = SLICE if stuck or self._member.spins else math.inf

    def _take_unseen(self, results: list[Any]) -> None:
        # One call into C, so that no signal handler runs between the two steps.
        with contextlib.suppress(IndexError):  # another thread came first
            results.extend(map(collections.deque.popleft, (self.unseen,)))

    def _after_error(self, error: BaseException, results: list[Any]) -> None:
        # Those would come again, however often the frames were shown.
        is_passing = not isinstance(error, TypeError | ValueError | Warning)
        if self._keeps and is_passing and not self._member.closed:
            self.unseen.extendleft(results)
        results.clear()  # the traceback keeps the list
        if self.unseen or isinstance(error, EndOfStream | ProducerCrashedError):
            self._tasks.wake()
