"""Ending streams with the program: as failed after an uncaught Exception or a status other than 0.

native/exit.c leaves the rings once the interpreter has gone. This module prepares for that.

Python hides a SystemExit that ends the program, even from exit handlers. So open producers stay
until the process exits, where the C library tells the status.
"""

import atexit
import functools
import os
import sys
import threading
from types import CodeType
from typing import Any, NoReturn

from . import _native
from ._errors import is_failing_status, is_failure

_exit_failed: bool | None = None  # by the main thread's last call of sys.exit()


def _uncaught() -> BaseException | None:
    """Prompts and test runners also set sys.last_value, for exceptions that ended nothing."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or traceback.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return None
    return getattr(sys, "last_value", None)


def _is_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def _status_decides() -> bool:
    """Not where the exception is known, nor in a program that embeds Python and may live on.

    After Ctrl-C, Python ends by the signal, with no status.
    """
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    return bool(sys.orig_argv) and not (interrupted or _is_child()) and _uncaught() is None


def _waits_for_others() -> bool:
    """Whether Python will join threads or processes before it exits."""
    process = sys.modules.get("multiprocessing.process")
    others = [*threading.enumerate(), *(process.active_children() if process else ())]
    return any(not other.daemon and other is not threading.main_thread() for other in others)


def collected_outside_python() -> None:
    """For an open producer in a function that SystemExit has left, which goes with the traceback.

    It cannot stay for the status if Python first waits for others, since they may be its readers.
    """
    if threading.get_ident() != threading.main_thread().ident or hasattr(sys, "ps1"):
        return
    if not _status_decides():
        return
    if _exit_failed is None and not _waits_for_others():
        _native.await_status()
    elif _exit_failed is not False:
        _native.fail_program()


@functools.cache
def _watch_sys_exit() -> None:
    """So that such a producer need not stay, in most programs."""

    @functools.wraps(usual := sys.exit)
    def exit(status: Any = None, /) -> NoReturn:
        global _exit_failed
        if threading.get_ident() == threading.main_thread().ident:
            _exit_failed = is_failing_status(status)
        usual(status)

    sys.exit = exit
    _native.watch_exit(sys.modules[__name__])


def _begin_exit(leaves_now: bool = False) -> None:
    if is_failure(_uncaught()):
        _native.fail_program()
    elif _status_decides():
        _native.await_status()
    _native.begin_exit(alone=threading.active_count() == 1, leaves_now=leaves_now)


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
    if is_failure(sys.exc_info()[1]):
        _native.fail_program()
    if not runs_exit_handlers:
        threading._shutdown()  # type: ignore[attr-defined]  # which joins the non-daemon threads
        _begin_exit(leaves_now=True)


@functools.cache
def _watch_child(pid: int) -> None:
    import multiprocessing.util

    def note_unwinding(code: CodeType, offset: int, error: BaseException) -> None:
        if code is run and is_failure(error):
            _native.fail_program()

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


def watch(produces: bool) -> None:
    """A child of multiprocessing catches its own exceptions, and may end with os._exit()."""
    if _is_child():
        _watch_child(os.getpid())
    elif produces:
        _watch_sys_exit()
