"""Waiting for a ring to be created.

Only one unbroken call of the library is sure of a new ring's first frames, and no signal ends that
call. So it runs on a thread of its own, while the caller waits in a way that can be interrupted.
"""

import array
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from . import _native
from ._wait import LAST_TRY, time_left

if TYPE_CHECKING:
    from concurrent.futures import Future

Attach = Callable[..., _native.Ring]


def _callers_context() -> Callable[[], object]:
    """A function that makes this thread's CUDA context another's, for the ring to bind."""
    import ctypes

    try:
        driver, context = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD), ctypes.c_void_p()
    except OSError:  # the program has not loaded it
        return lambda: None
    if driver.cuCtxGetCurrent(ctypes.byref(context)) or not context:
        return lambda: None
    return functools.partial(driver.cuCtxSetCurrent, context)


@contextlib.contextmanager
def _on_a_thread(attach: Attach, seconds: float) -> Iterator["Future[_native.Ring]"]:
    from concurrent.futures import Future  # slow to import

    def run() -> None:
        try:
            use_context()
            opened.set_result(attach(seconds, interrupt=interrupt.buffer_info()[0]))
        except Exception as error:  # noqa: BLE001 - the caller raises it
            opened.set_exception(error)

    opened: Future[_native.Ring] = Future()
    opened.set_running_or_notify_cancel()
    interrupt, use_context = array.array("i", [0]), _callers_context()
    thread = threading.Thread(target=run, name="gpuring-open", daemon=True)
    try:
        thread.start()
        yield opened
    finally:
        interrupt[0] = 1
        if opened.done():
            thread.join()  # it refers to the ring, which must go when the caller closes it


def wait_for_ring(attach: Attach, timeout: float | None) -> _native.Ring:
    lefts = time_left(timeout)
    left = next(lefts)
    try:
        return attach(0)
    except FileNotFoundError:
        if not left:
            raise
    except TimeoutError as error:  # which has no errno if it is a signal handler's
        if error.errno is None or next(lefts) <= LAST_TRY:
            raise
    with _on_a_thread(attach, next(lefts)) as opened:
        return opened.result()


async def wait_for_ring_async(attach: Attach, timeout: float | None) -> _native.Ring:
    import asyncio

    with _on_a_thread(attach, next(time_left(timeout))) as opened:
        return await asyncio.wrap_future(opened)
