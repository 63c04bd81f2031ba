"""Clips of a camera's own video.

Each is written by `gpuring clip`, in a process of its own: FFmpeg stays out of the caller, and
neither a slow disk nor a bad packet can reach it.
"""

import concurrent.futures
import datetime
import errno
import json
import logging
import math
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

from ._frame import Facts, Origin, origin_for_result, origin_from
from ._tool import TOOL

_log = logging.getLogger("gpuring")


class ClipError(OSError):
    """No clip could be written."""

    __module__ = "gpuring"


class Gap(NamedTuple):
    """A stretch that a clip lacks, in seconds from the event."""

    start: float
    end: float
    damaged: bool  # it has frames, and they may be wrong


class Clip(NamedTuple):
    """A clip that has been written. Times are in seconds."""

    path: Path
    codec: str
    frames: int
    start: float  # of the file, counted from the event
    duration: float
    position: float | None  # of the event's frame in the file, if it is there
    complete: bool  # it has that frame, and no gaps
    gaps: tuple[Gap, ...]


Gap.__module__ = Clip.__module__ = "gpuring"


class PendingClip(concurrent.futures.Future[Clip]):
    """A clip that is being written. It can also be awaited."""

    __module__ = "gpuring"

    def wait(self, timeout: float | None = None) -> Clip:
        """Gives the clip once it is on the disk, or raises ClipError or TimeoutError."""
        try:
            return self.result(timeout)
        except concurrent.futures.TimeoutError:  # which is no TimeoutError before Python 3.11
            raise TimeoutError(errno.ETIMEDOUT, "the clip is still being written") from None

    def __await__(self) -> Generator[Any, None, Clip]:
        import asyncio  # slow to import, and most programs never need it

        return asyncio.wrap_future(self).__await__()


def clip(
    event: Origin | Facts | str,
    *,
    path: str | os.PathLike[str],
    before: float = 10,
    after: float = 5,
    overwrite: bool = False,
) -> PendingClip:
    """Starts to copy a camera's video around an event into a .mp4, .mov or .mkv file.

    The event is an origin, a frame or a batch's row, or a ring's name for this moment. The call
    returns at once, and the program waits for its clips before it ends. A clip that fails or has
    gaps is also logged, as a warning of the logger "gpuring".
    """
    name, when = _describe(event)
    target = Path(path).absolute()
    if target.suffix.lower() not in (".mp4", ".mov", ".mkv"):
        raise ValueError(f"the name {target.name!r} must end in .mp4, .mov or .mkv")
    flags = [f"--output={target}", _seconds("before", before), _seconds("after", after), *when]
    flags += ["--overwrite"] * bool(overwrite)
    command = [_find_tool(), "clip", "--json", *flags, "--", name]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    pending = PendingClip()
    pending.set_running_or_notify_cancel()
    threading.Thread(
        target=_finish, args=(process, target, pending), name="gpuring-clip", daemon=False
    ).start()
    return pending


def _find_tool() -> str:
    tool = shutil.which(str(TOOL)) or shutil.which("gpuring")
    if not tool:
        raise FileNotFoundError(
            errno.ENOENT, "clips need the gpuring command, which is not on PATH"
        )
    return tool


def _seconds(what: str, value: float) -> str:
    if not 0 <= value < math.inf:
        raise ValueError(f"{what} is {value}, but must be seconds from 0 up")
    return f"--{what}={abs(float(value)):.6f}"


def _at(time_ns: int) -> str:
    seconds, rest = divmod(time_ns, 10**9)
    day = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return f"--at={day:%Y-%m-%dT%H:%M:%S}.{rest:09}Z"


def _describe(event: Origin | Facts | str | None) -> tuple[str, list[str]]:
    """Gives the ring's name, and the flags that name the event."""
    if isinstance(event, str):
        return event, [_at(time.time_ns())]
    if event is not None and not isinstance(event, Origin | Facts):
        raise TypeError(f"the event is an Origin, a Frame, a Row or a ring's name, not {event!r}")
    origin = origin_from(origin_for_result(event))
    if origin is None:
        raise ValueError("there is no origin to clip: the result was published without one")
    frame = origin.source_id or origin.id
    flags = [f"--frame={frame.ring:016x}:{frame.sequence}"]
    # The time still gives what is left of the clip if the frame's own packet has gone.
    if origin.publish_time_ns is not None and not origin.source_id:
        flags.append(_at(time.time_ns() - time.monotonic_ns() + origin.publish_time_ns))
    return origin.ring, flags


def _finish(process: "subprocess.Popen[bytes]", path: Path, pending: PendingClip) -> None:
    output, messages = process.communicate()
    lines = messages.decode(errors="replace").splitlines()
    text = "; ".join(line.removeprefix("gpuring clip: ") for line in lines)
    text = text.replace("add --overwrite", "give overwrite=True")
    try:
        # The tool prints this last, and its status is lost where SIGCHLD is ignored.
        report = json.loads(output)
        report["gaps"] = tuple(Gap(*map(gap.get, Gap._fields)) for gap in report["gaps"])
        result = Clip(path, *(report[field] for field in Clip._fields[1:]))
    except (ValueError, KeyError):
        text = text or f"the command ended with status {process.returncode}"
        _log.warning("no clip %s: %s", path, text)
        pending.set_exception(ClipError(text))
        return
    if not result.complete:
        _log.warning("%s", text)
    pending.set_result(result)
