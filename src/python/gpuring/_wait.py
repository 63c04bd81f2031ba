"""Waiting for a frame, a slot or a batch.

The waiting itself is native, and a signal ends it. This module repeats it until a deadline, and
notices when the caller's own holds mean that nothing can come.
"""

import collections
import contextlib
import errno
import functools
import gc
import math
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._errors import EndOfStream, HoldLimitError, ProducerCrashedError

if TYPE_CHECKING:
    import asyncio

_Taken = TypeVar("_Taken")
_Result = TypeVar("_Result")

# Seconds. A signal is missed while the library spins, so a wait looks up once before it sleeps for
# good. That is also when it checks for a starved ring.
SLICE = 0.05
GRACE = 2.0  # for another thread, or JAX, to let go of views
NAP = 0.001
LONGEST_NS = 2**63 - 1

_AT_LIMIT = "so another needs a higher max_holds"
_NO_SLOT = "so another needs a ring with more slots"
_ADVICE = (
    "A frame keeps its slot until it is closed, and a reader's until every array made from it is"
    " gone too: delete old arrays and their slices, or keep frame.copy()"
)


class _Deadline:
    longest = math.inf  # of the next sleep

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout is {timeout}, but must be seconds from 0 up, or None")
        self._end = math.inf if timeout is None else time.monotonic() + timeout
        self._polls, self.longest = timeout == 0, SLICE

    def seconds(self) -> float:
        return max(0.0, min(self._end - time.monotonic(), self.longest))

    def nanoseconds(self) -> int:
        """0 for a poll, and 1 for a last try, after which the library says whom it waited for."""
        seconds = self.seconds()
        if seconds == 0:
            return 0 if self._polls else 1
        return LONGEST_NS if seconds > 9e9 else 2 + int(seconds * 1e9)


def retry(call: Callable[[int], _Result], timeout: float | None, signals_end_it: bool) -> _Result:
    """Repeats call(nanoseconds) for as long as it times out."""
    deadline = _Deadline(timeout)
    while True:
        try:
            return call(deadline.nanoseconds())
        except TimeoutError:
            if deadline.seconds() == 0:
                raise
        deadline.longest = math.inf if signals_end_it else SLICE


class _Wait(_Deadline):
    at_limit = False
    _stuck_since: float | None = None
    _collected = False

    def __init__(self, taker: "Taker[Any, Any]", request: object, timeout: float | None) -> None:
        super().__init__(timeout)
        self._taker, self._request = taker, request

    def attempt(self, results: list[Any], may_sleep: bool) -> bool:
        """What it takes goes in results, where a KeyboardInterrupt does not lose it."""
        taker, ns = self._taker, self.nanoseconds()
        try:
            if taker.unseen:
                taker.take_unseen(results)
            else:
                taker.take(self._request, ns if may_sleep or ns < 2 else 0, results)
        except HoldLimitError:
            self.at_limit = True
            self._bear(_NO_SLOT if self._starves_ring() else _AT_LIMIT)
        except TimeoutError:
            self.at_limit = False
            if ns < 2:
                raise
            self._after_timeout()
        return bool(results)

    def _starves_ring(self) -> bool:
        holder = self._taker.holder
        return isinstance(holder, _native.Member) and holder.starves_ring()

    def _after_timeout(self) -> None:
        holder = self._taker.holder
        is_crowded = isinstance(holder, _native.Member) and holder.crowds_ring()
        self.longest = SLICE if is_crowded or self._taker.spins else math.inf
        if is_crowded and self.seconds() > 0 and self._starves_ring():
            self._bear(_NO_SLOT)
        else:
            self._stuck_since = None

    def _bear(self, cause: str) -> None:
        """Gives the views time to go, collects those in reference cycles, and then gives up."""
        holder, now, is_late = self._taker.holder, time.monotonic(), self.seconds() == 0
        if self._stuck_since is None:
            self._stuck_since, self._taken = now, holder.taken
            gc.collect(1)
        elif self._taken != holder.taken and not is_late:
            self._stuck_since, self._taken = now, holder.taken  # others merely came first
        elif now - self._stuck_since > GRACE / 2 and not self._collected:
            self._collected = True
            gc.collect()
        elif now - self._stuck_since > GRACE or is_late:
            held = "1 frame is" if holder.holds == 1 else f"{holder.holds} frames are"
            raise HoldLimitError(errno.ENOBUFS, f"{held} still held, {cause}. {_ADVICE}") from None


class Tasks:
    """The asyncio tasks that wait on a member or a set. Its descriptor misses some of their news."""

    def __init__(self) -> None:
        self.wakers: set[Callable[[], object]] = set()

    def wake(self) -> None:
        for wake in self.wakers.copy():
            with contextlib.suppress(RuntimeError):  # its loop was closed around it
                wake()


class Taker(Generic[_Taken, _Result]):
    """Waits until a native call takes something, and wraps that for the caller.

    If keeps is set, what an interrupted call had taken goes to the next one.
    """

    spins = False  # for long, and so misses signals

    def __init__(
        self,
        holder: _native.Member | _native.Set,
        tasks: Tasks,
        take: Callable[[Any, int, list[_Taken]], None],
        wrap: Callable[[_Taken], _Result],
        keeps: bool,
    ) -> None:
        self.holder, self.take = holder, take
        self._tasks, self._wrap, self._keeps = tasks, wrap, keeps
        self.unseen: collections.deque[_Taken] = collections.deque()

    def get(self, request: object, timeout: float | None) -> _Result:
        wait = _Wait(self, request, timeout)
        results: list[_Taken] = []
        try:
            while not wait.attempt(results, True):
                if wait.at_limit:
                    time.sleep(NAP)
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise

    async def get_async(self, request: object, timeout: float | None) -> _Result:
        """Takes only in its last step, so cancelling the task loses nothing."""
        import asyncio  # slow to import, and most programs never need it

        wait, ready = _Wait(self, request, timeout), asyncio.Event()
        wake = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, ready.set)
        results: list[_Taken] = []
        try:
            self._tasks.wakers.add(wake)
            await asyncio.sleep(0)  # a ring that is always ready must not starve other tasks
            while not wait.attempt(results, False):
                await (asyncio.sleep(NAP) if wait.at_limit else self._sleep(ready, wait.seconds()))
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise
        finally:
            self._tasks.wakers.discard(wake)

    async def _sleep(self, ready: "asyncio.Event", seconds: float) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as cleanup:
            fd = os.dup(self.holder.fileno())  # since another task may wait on it, or close it
            cleanup.callback(os.close, fd)
            loop.add_reader(fd, ready.set)
            cleanup.callback(loop.remove_reader, fd)
            if seconds < math.inf:
                cleanup.callback(loop.call_later(seconds, ready.set).cancel)
            await ready.wait()
            ready.clear()

    def take_unseen(self, results: list[_Taken]) -> None:
        # One call into C, so that no signal handler runs between the two steps.
        with contextlib.suppress(IndexError):  # another thread came first
            results.extend(map(collections.deque.popleft, (self.unseen,)))

    def _after_error(self, error: BaseException, results: list[_Taken]) -> None:
        # Those would come again, however often the frames were shown.
        is_passing = not isinstance(error, TypeError | ValueError | Warning)
        if self._keeps and is_passing and not self.holder.closed:
            self.unseen.extendleft(results)
        results.clear()  # the traceback keeps the list
        if self.unseen or isinstance(error, EndOfStream | ProducerCrashedError):
            self._tasks.wake()
