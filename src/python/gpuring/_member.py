"""What producers and consumers have in common."""

import operator
from collections.abc import Callable
from typing import Any

from . import _exit, _native
from ._typing import Self
from ._view import LEGACY_STREAM, PER_THREAD_STREAM
from ._wait import Taker, Tasks


def stream_handle(stream: Any) -> int:
    """The handle of a promised stream. With no promise, it stands for every stream."""
    if stream is None:
        return _native.ALL_STREAMS
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    if handle < 0 or handle == PER_THREAD_STREAM:
        raise ValueError(f"{handle} is not a CUDA stream that every thread can use")
    return handle or LEGACY_STREAM


def count_or_zero(what: str, count: int | None) -> int:
    """The library takes 0 for its default."""
    if count is not None and count < 1:
        raise ValueError(f"{what} is {count}, but must be at least 1")
    return count or 0


def _spin_ns(spin: float | None) -> int:
    if spin is None:
        return 0
    if not 0 <= spin <= 3600:
        raise ValueError(f"spin is {spin}, but must be seconds from 0 to 3600, or None")
    return int(spin * 1e9) or -1


class Member:
    def __init__(
        self,
        ring: _native.Ring,
        stream: object,
        max_holds: int | None,
        spin: float | None,
        *role: Any,
        wrap: Callable[[_native.Hold], Any] = lambda hold: hold,
        keeps: bool = False,
    ) -> None:
        """wrap and keeps are a Taker's."""
        if ring.gpu < 0 and stream is not None:
            raise ValueError("a ring in host memory takes no CUDA stream, unless it is for_gpu")
        handle = _native.NO_STREAM if ring.gpu < 0 else stream_handle(stream)
        holds = count_or_zero("max_holds", max_holds)
        _exit.watch()
        self._member = _native.Member(ring, handle, stream, holds, _spin_ns(spin), *role)
        self._tasks = Tasks()
        self._taker = Taker(self._member, self._tasks, self._member.take, wrap, keeps)
        self._taker.spins = bool(spin)

    @property
    def closed(self) -> bool:
        return self._member.closed

    @property
    def holds(self) -> int:
        """How many slots it has: open frames, and closed ones that still have views."""
        return self._member.holds

    def fileno(self) -> int:
        """A descriptor for select or epoll, readable when there is a frame or an error to take."""
        return self._member.fileno()

    def close(self) -> None:
        """Leaves the ring, and ends other threads' waits. Frames and views stay valid."""
        self._taker.unseen.clear()
        self._member.close()
        self._tasks.wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.close()
