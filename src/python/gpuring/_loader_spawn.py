"""Starting a loader's workers by "spawn", without hanging if one dies as it starts.

Python writes a child's arguments into a pipe whose other end it also keeps open. A dataset fills
that pipe, so a child that fails in its imports leaves the write waiting for ever. Here the arguments
go in a file.
"""

import functools
import multiprocessing
import pickle
import tempfile
from collections.abc import Callable
from multiprocessing import reduction
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any


def _load(descriptor: Any) -> Any:
    with open(descriptor.detach(), "rb") as file:
        return pickle.load(file)


class _InFile(functools.partial[object]):
    def __reduce__(self) -> Any:
        # It must stay open until the child starts, when the process lets go of its target.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        reduction.dump(functools.partial(self.func, *self.args), self._file)
        self._file.seek(0)
        return _load, (reduction.DupFd(self._file.fileno()),)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


class _Context(SpawnContext):
    def Process(self, target: Callable[..., object], args: Any) -> SpawnProcess:  # type: ignore[override]
        return SpawnProcess(target=_InFile(target, *args))


def never_hanging(context: Any) -> Any:
    """What to use in place of a context, which is None for the default one."""
    usual = context or multiprocessing.get_context()
    return _Context() if type(usual) is SpawnContext else context
