"""A group's workers, whose failed jobs count as lost."""

from . import _native
from ._consumer import Consumer, whoever_runs
from ._frame import Frame


def _is_failure(kind: type[BaseException] | None) -> bool:
    """Even Ctrl-C leaves a job undone. A generator's closing is only a break."""
    return kind is not None and kind is not GeneratorExit


class WorkerFrame(Frame):
    """If an exception leaves its with block, the group counts it as lost once its views have gone."""

    def close(self) -> None:
        self.__exit__(None)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        hold = self._storage
        if type(hold) is _native.Hold:
            hold.end_job(kind is not None and _is_failure(kind))
        self._storage = None


class Worker(Consumer[Frame]):
    """An exception that ends its loop or its with block fails the loop's frame, unless that was
    closed.
    """

    def __iter__(self) -> "_native.Loop[Frame]":
        return _native.Loop(self)

    __aiter__ = __iter__

    def close(self) -> None:
        for hold in self._taker.unseen.copy():  # an interrupted call took these
            hold.end_job(True)
        super().close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if _is_failure(kind):
            self._fail_job()
        super().__exit__(kind, *details)

    def _fail_job(self) -> None:
        frame = self._current
        if frame is not None and self._looper == whoever_runs():
            frame.__exit__(Exception)
