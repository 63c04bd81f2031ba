"""Callers' options as the library takes them, where 0 asks for the default."""

import operator
from typing import Any

from . import _native
from ._view import LEGACY_STREAM, PER_THREAD_STREAM


def stream_handle(stream: Any) -> int:
    """The handle of a promised stream. With no promise, it stands for every stream."""
    if stream is None:
        return _native.ALL_STREAMS
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    if handle < 0 or handle == PER_THREAD_STREAM:
        raise ValueError(f"{handle} is not a CUDA stream that every thread can use")
    return handle or LEGACY_STREAM


def text_or_none(value: int | str | None) -> str | None:
    return None if value is None else str(value)


def count_or_zero(what: str, count: int | None) -> int:
    if count is not None and count < 1:
        raise ValueError(f"{what} is {count}, but must be at least 1")
    return count or 0


def nanoseconds(what: str, seconds: float | None, for_zero: int = 0) -> int:
    """None gives 0, so an option that has a default says what to give for no time at all."""
    if seconds is None:
        return 0
    if not seconds >= 0:
        raise ValueError(f"{what} is {seconds}, but must be seconds from 0 up")
    return round(min(seconds * 1e9, 2**63 - 1)) or for_zero
