"""What producers, consumers and sets have in common."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _exit, _native
from ._typing import Self
from ._wait import Taker, Tasks

_Native = TypeVar("_Native", bound=_native.Member)


class WithDropped:
    """Gives a named tuple of counts the frames that producers never published, up to the last frame
    or ending. They are no item of it, since its own counts add up to what was published.
    """

    dropped = 0

    @classmethod
    def _of(cls, *fields: Any) -> Self:
        counts = cls(*fields[:-1])
        counts.dropped = fields[-1]
        return counts

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, dropped={self.dropped})"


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
