"""Waiting on a set. Its descriptor says when to look again, so an idle wait never wakes."""

import contextlib
import functools
import math
import os
import time
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeVar

from . import _native
from ._desc import choose
from ._errors import HoldLimitError
from ._member import count_or_zero
from ._wait import AT_LIMIT, NAP, HoldWait

_Taken = TypeVar("_Taken")
_Result = TypeVar("_Result")

Match = Literal["source", "capture"]
_MATCHES = ("source", "capture")  # in the order of the C enum, from 1
_LONGEST_NS = 2**63 - 1

Request = tuple[int, ...]  # set.c reads this
Wakers = set[Callable[[], object]]  # of the tasks that wait on a set, for closing it


def nanoseconds(what: str, seconds: float) -> int:
    if not seconds >= 0:
        raise ValueError(f"{what} is {seconds}, but must be seconds from 0 up")
    return round(min(seconds * 1e9, _LONGEST_NS))


def nanoseconds_or_zero(what: str, seconds: float | None) -> int:
    """The library takes 0 for its default."""
    return 0 if seconds is None else max(1, nanoseconds(what, seconds))


@functools.lru_cache(maxsize=64)
def make_request(
    max_frames: int | None,
    max_delay: float,
    max_age: float | None,
    within: float | None = None,
    by: Match = "source",
    min_frames: int | None = None,
) -> Request:
    match = 1 + choose("by", by, _MATCHES)
    return (
        count_or_zero("max_frames", max_frames),
        nanoseconds("max_delay", max_delay),
        nanoseconds_or_zero("max_age", max_age),
        0 if within is None else match,
        0 if within is None else nanoseconds("within", within),
        count_or_zero("min_frames", min_frames),
    )


class _Wait(HoldWait):
    def __init__(
        self,
        rings: _native.Set,
        take: Callable[[Request, int, list[Any]], None],
        request: Request,
        timeout: float | None,
    ) -> None:
        super().__init__(rings, timeout)
        self._take, self._request, self._polls = take, request, timeout == 0

    def attempt(self, results: list[Any]) -> bool:
        is_last = self.has_passed()
        try:
            # A timeout cuts max_delay short, and the library then says what it waited for.
            self._take(self._request, int(is_last and not self._polls), results)
        except HoldLimitError:
            self.at_limit = True
            self._bear(AT_LIMIT)
        except TimeoutError:
            self.at_limit, self._stuck_since = False, None
            if is_last:
                raise
        return bool(results)


class Taker(Generic[_Taken, _Result]):
    """Waits until a native call takes something from a set, and wraps that for the caller."""

    def __init__(
        self,
        rings: _native.Set,
        wakers: Wakers,
        lossless: bool,
        take: Callable[[Request, int, list[_Taken]], None],
        wrap: Callable[[_Taken], _Result],
    ) -> None:
        self._rings, self._wakers, self._lossless = rings, wakers, lossless
        self._take, self._wrap = take, wrap
        self.unseen: tuple[_Taken, ...] = ()  # taken by calls that were then interrupted

    def get(self, request: Request, timeout: float | None) -> _Result:
        wait = _Wait(self._rings, self._take, request, timeout)
        results: list[_Taken] = []
        try:
            while not (self._take_unseen(results) or wait.attempt(results)):
                if wait.at_limit:
                    time.sleep(NAP)
                else:
                    self._rings.wait(nanoseconds("timeout", wait.left()))
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise

    async def get_async(self, request: Request, timeout: float | None) -> _Result:
        """Takes only in its last step, so cancelling the task loses nothing."""
        import asyncio  # slow to import, and most programs never need it

        wait = _Wait(self._rings, self._take, request, timeout)
        results: list[_Taken] = []
        await asyncio.sleep(0)  # a set that is always ready must not starve other tasks
        try:
            while not (self._take_unseen(results) or wait.attempt(results)):
                await (asyncio.sleep(NAP) if wait.at_limit else self._readable(wait.left()))
            return self._wrap(results[0])
        except BaseException as error:
            self._after_error(error, results)
            raise

    async def _readable(self, seconds: float) -> None:
        import asyncio

        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        wake = functools.partial(loop.call_soon_threadsafe, ready.set)
        with contextlib.ExitStack() as cleanup:
            self._wakers.add(wake)
            cleanup.callback(self._wakers.discard, wake)
            # Our own descriptor, because another task may wait on the set, or close it.
            fd = os.dup(self._rings.fileno())
            cleanup.callback(os.close, fd)
            loop.add_reader(fd, ready.set)
            cleanup.callback(loop.remove_reader, fd)
            if seconds < math.inf:
                cleanup.callback(loop.call_later(seconds, ready.set).cancel)
            await ready.wait()

    def _take_unseen(self, results: list[_Taken]) -> bool:
        # With no call in this line, neither a signal handler nor another thread can split it.
        results[:], self.unseen = self.unseen[:1], self.unseen[1:]
        return bool(results)

    def _after_error(self, error: BaseException, results: list[_Taken]) -> None:
        # Those would come again, however often the frames were shown.
        if self._lossless and not isinstance(error, TypeError | ValueError | Warning):
            self.unseen = (*results, *self.unseen)
        results.clear()  # the traceback keeps the list
