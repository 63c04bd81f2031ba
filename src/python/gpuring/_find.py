"""Finding the frame that an origin names."""

import functools
from typing import TYPE_CHECKING

from . import _native
from ._frame import Frame, Origin
from ._wait import retry


class FrameGoneError(LookupError):
    """The ring does not have that frame. If it was overwritten, slots_needed would have kept it."""

    __module__ = "gpuring"
    slots_needed: int | None = None


class Finder:
    """Gives consumers and sets their find()."""

    if TYPE_CHECKING:

        @property
        def _member(self) -> _native.Member: ...

    def find(self, origin: Origin | None, timeout: float | None = 1.0) -> Frame:
        """Borrows the frame that a result's origin names, or raises FrameGoneError.

        It counts against max_holds, moves no cursor and never slows a producer. timeout is for a
        frame that is still in a stage, on the GPU or yet to be imported. Not for stages and workers.
        """
        if origin is None:
            raise ValueError("there is no origin to find: the result was published without one")
        if not isinstance(origin, Origin):
            raise TypeError(f"find() takes a result's origin, not a {type(origin).__name__}")
        found = retry(functools.partial(_native.find, self._member, origin), timeout, False)
        if isinstance(found, _native.Hold):
            return Frame(found)
        error = FrameGoneError(found[0])
        error.slots_needed = found[1] or None
        raise error
