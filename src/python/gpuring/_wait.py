"""Waiting on one ring. It goes in short slices, since no signal ends the library's waits."""

import errno
import gc
import math
import os
import time
from collections.abc import Callable
from typing import TypeVar

from . import _native
from ._errors import HoldLimitError

_T = TypeVar("_T")
_Holds = list[_native.Hold]

SLICE = 0.05  # seconds, and so the longest that Ctrl-C goes unanswered
GRACE = 2.0  # seconds for another thread, or JAX, to let go of views
NAP = 0.001

AT_LIMIT = "so another needs a higher max_holds"
_NO_SLOT = "so another needs a ring with more slots"
_ADVICE = (
    "A frame keeps its slot until it is closed, and a reader's until every array made from it is"
    " gone too: delete old arrays and their slices, or keep frame.copy()"
)


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"timeout is {timeout}, but must be seconds from 0 up, or None")
        self._end = math.inf if timeout is None else time.monotonic() + timeout

    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def next_slice(self) -> float:
        return min(SLICE, self.left())

    def has_passed(self) -> bool:
        return time.monotonic() >= self._end


def _nanoseconds(seconds: float) -> int:
    """Never 0, because after a mere poll the library does not say whom it waited for."""
    return max(1, int(seconds * 1e9))


def retry(call: Callable[[int], _T], timeout: float | None) -> _T:
    """Repeats call(nanoseconds) for as long as it times out."""
    deadline = Deadline(timeout)
    while True:
        try:
            return call(0 if timeout == 0 else _nanoseconds(deadline.next_slice()))
        except TimeoutError:
            if deadline.has_passed():
                raise


def poll(call: Callable[[int], _T], timeout: float | None) -> _T:
    """As retry(), but sleeps outside the library, so that other threads may wait on the handle."""
    deadline = Deadline(timeout)
    while True:
        try:
            return call(_nanoseconds(0))
        except TimeoutError:
            if deadline.has_passed():
                raise
        time.sleep(min(5 * NAP, deadline.next_slice()))


class HoldWait(Deadline):
    """A wait that the caller's own holds may stand in the way of."""

    def __init__(self, holder: _native.Member | _native.Set, timeout: float | None) -> None:
        super().__init__(timeout)
        self._holder, self._taken = holder, holder.taken
        self._stuck_since: float | None = None
        self._collected = False
        self.at_limit = False

    def _bear(self, cause: str) -> None:
        """Gives the views time to go, collects those in reference cycles, and then gives up."""
        now = time.monotonic()
        if self._stuck_since is None:
            self._stuck_since = now
            gc.collect(1)
        elif self._taken != self._holder.taken and not self.has_passed():
            self._stuck_since, self._taken = now, self._holder.taken  # others merely came first
        elif now - self._stuck_since > GRACE / 2 and not self._collected:
            self._collected = True
            gc.collect()
        elif now - self._stuck_since > GRACE or self.has_passed():
            holds = self._holder.holds
            held = "1 frame is" if holds == 1 else f"{holds} frames are"
            raise HoldLimitError(errno.ENOBUFS, f"{held} still held, {cause}. {_ADVICE}") from None


class _FrameWait(HoldWait):
    """A wait for a frame, which fails if the caller's own holds mean that none can come.

    It ends once the member has had more endings than are known. The frame is put in holds, where
    the caller can find it even after a KeyboardInterrupt.
    """

    def __init__(
        self, member: _native.Member, timeout: float | None, endings_known: int, holds: _Holds
    ) -> None:
        super().__init__(member, timeout)
        self._member, self._endings_known, self._holds = member, endings_known, holds

    def attempt(self, seconds: float) -> _native.Hold | None:
        try:
            self._member.take(_nanoseconds(seconds), self._endings_known, self._holds)
        except HoldLimitError:
            self.at_limit = True
            self._bear(_NO_SLOT if self._member.starves_ring() else AT_LIMIT)
        except TimeoutError:
            self.at_limit = False
            if self.has_passed():
                raise
            if self._member.starves_ring():
                self._bear(_NO_SLOT)
            else:
                self._stuck_since = None
        return self._holds[0] if self._holds else None


def take(
    member: _native.Member, timeout: float | None, endings_known: int, holds: _Holds
) -> _native.Hold:
    wait = _FrameWait(member, timeout, endings_known, holds)
    while (hold := wait.attempt(wait.next_slice())) is None:
        if wait.at_limit:
            time.sleep(NAP)
    return hold


async def take_async(
    member: _native.Member, timeout: float | None, endings_known: int, holds: _Holds
) -> _native.Hold:
    """Takes a frame only in its last step, so cancelling the task loses none."""
    import asyncio  # slow to import, and most programs never need it

    wait = _FrameWait(member, timeout, endings_known, holds)
    await asyncio.sleep(0)  # a ring that is always ready must not starve other tasks
    while (hold := wait.attempt(0)) is None:
        if wait.at_limit:
            await asyncio.sleep(NAP)
            continue
        # Our own descriptor, because another task may wait on the member, or close it.
        loop, ready, fd = asyncio.get_running_loop(), asyncio.Event(), os.dup(member.fileno())
        timer = loop.call_later(wait.next_slice(), ready.set)
        try:
            loop.add_reader(fd, ready.set)
            await ready.wait()
        finally:
            timer.cancel()
            loop.remove_reader(fd)
            os.close(fd)
    return hold
