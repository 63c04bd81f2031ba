"""Ending streams when the program ends: as failed after an uncaught Exception, and else cleanly.

native/exit.c leaves the rings once the interpreter has gone. This module prepares for that.
"""

import atexit
import functools
import os
import sys
import threading
from types import CodeType

from . import _native
from ._errors import is_failure

_child_failed = False


def _main_failed() -> bool:
    """Prompts and test runners also set sys.last_value, for exceptions that ended nothing."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or traceback.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return False
    return is_failure(getattr(sys, "last_type", None))


def _begin_exit(leaves_now: bool = False) -> None:
    failed, alone = _child_failed or _main_failed(), threading.active_count() == 1
    _native.begin_exit(failed=failed, alone=alone, leaves_now=leaves_now)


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


def _end_child(runs_exit_handlers: bool) -> None:
    global _child_failed
    _child_failed = _child_failed or is_failure(sys.exc_info()[0])
    if not runs_exit_handlers:
        threading._shutdown()  # type: ignore[attr-defined]  # which joins the non-daemon threads
        _begin_exit(leaves_now=True)


@functools.cache
def _watch_child(pid: int) -> None:
    import multiprocessing.util

    def note_unwinding(code: CodeType, offset: int, error: BaseException) -> None:
        global _child_failed
        if code is run:
            _child_failed = is_failure(type(error))

    run = getattr(multiprocessing.current_process().run, "__code__", None)
    if sys.version_info >= (3, 12):  # which may have handled the exception before the finalizer
        # The other ids are set aside for debuggers, profilers and the like.
        for tool in [id for id in (4, 3) if sys.monitoring.get_tool(id) in (None, __name__)][:1]:
            sys.monitoring.free_tool_id(tool)  # which a fork may have brought along
            sys.monitoring.use_tool_id(tool, __name__)
            sys.monitoring.register_callback(tool, sys.monitoring.events.PY_UNWIND, note_unwinding)
            sys.monitoring.set_events(tool, sys.monitoring.events.PY_UNWIND)
    spawned = multiprocessing.get_start_method(allow_none=True) == "spawn"
    multiprocessing.util.Finalize(None, _end_child, (spawned,), exitpriority=-sys.maxsize)


def watch() -> None:
    """A child of multiprocessing catches its own exceptions, and may end with os._exit()."""
    process = sys.modules.get("multiprocessing.process")
    if process is not None and process.parent_process() is not None:
        _watch_child(os.getpid())
