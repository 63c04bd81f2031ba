"""What producers, consumers and sets have in common."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _exit, _native
from ._typing import Self
from ._wait import Taker, Tasks

_Native = TypeVar("_Native", bound=_native.Member)


class Member(Generic[_Native]):
    _produces = False

    def __init__(self, member: _Native, wrap: Callable[[Any], Any], keeps: bool) -> None:
        """wrap and keeps are a Taker's."""
        _exit.watch(self._produces)
        self._member, self._tasks = member, Tasks()
        self._taker = Taker(member, self._tasks, member.take, wrap, keeps)

    @property
    def closed(self) -> bool:
        return self._member.closed

    @property
    def holds(self) -> int:
        """How many slots it has: open frames, and closed ones that still have views."""
        return self._member.holds

    def fileno(self) -> int:
        """A descriptor for select or epoll. When it is readable, take with a timeout of 0."""
        return self._member.fileno()

    def close(self) -> None:
        """Leaves the ring, and ends every wait and loop. Frames, batches and views stay valid."""
        self._taker.unseen.clear()
        self._member.close()
        self._tasks.wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.close()
