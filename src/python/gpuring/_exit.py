"""Ending streams when the program ends: as failed after an uncaught Exception, and else cleanly.

native/exit.c leaves the rings once the interpreter has gone. This module prepares for that.
"""

import atexit
import functools
import os
import sys
import threading
import time
from types import FrameType

from . import _native
from ._errors import is_failure

GRACE = 1.0  # seconds for daemon threads to finish the frames that they are writing

_child_failed = False


def _main_failed() -> bool:
    """Prompts and test runners also set sys.last_value, for exceptions that ended nothing."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or traceback.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return False
    return is_failure(getattr(sys, "last_type", None))


def _begin_exit() -> None:
    """From here on, other threads stop at their next wait for a frame or a slot."""
    _native.begin_exit(_child_failed or _main_failed(), threading.active_count() == 1)
    deadline = time.monotonic() + GRACE
    while _native.others_are_writing() and time.monotonic() < deadline:
        time.sleep(0.001)


class _AfterExitHandlers:
    """Other handlers may still publish, or join a thread that does. atexit lets go of its handlers
    only when all have run, which puts this one last.
    """

    called = False

    def __call__(self) -> None:
        self.called = True

    def __del__(self) -> None:
        if self.called:
            _begin_exit()


atexit.register(_AfterExitHandlers())


def _end_child(bootstrap: FrameType | None, runs_exit_handlers: bool) -> None:
    global _child_failed
    kind = sys.exc_info()[0]
    # Newer Pythons have handled the exception by now, in a branch that imports traceback.
    hidden = kind is None and bootstrap is not None and "traceback" in bootstrap.f_locals
    _child_failed = hidden or is_failure(kind)
    if not runs_exit_handlers:
        threading._shutdown()  # type: ignore[attr-defined]  # which joins the non-daemon threads
        _begin_exit()
        _native.leave_all()


@functools.cache
def _watch_child(pid: int) -> None:
    import multiprocessing.process
    import multiprocessing.util

    bootstrap = multiprocessing.process.BaseProcess._bootstrap.__code__  # type: ignore[attr-defined]
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and frame.f_code is not bootstrap:
        frame = frame.f_back
    spawned = multiprocessing.get_start_method(allow_none=True) == "spawn"
    multiprocessing.util.Finalize(None, _end_child, (frame, spawned), exitpriority=-sys.maxsize)


def watch() -> None:
    """A child of multiprocessing catches its own exceptions, and may end with os._exit()."""
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.parent_process() is not None:
        _watch_child(os.getpid())
