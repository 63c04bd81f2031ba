"""What to take from a set."""

import functools
from typing import Literal

from ._desc import choose
from ._member import count_or_zero
from ._wait import LONGEST_NS

Match = Literal["source", "capture"]
_MATCHES = ("source", "capture")  # in the order of the C enum, from 1

Request = tuple[int, ...]  # set.c reads this


def nanoseconds(what: str, seconds: float) -> int:
    if not seconds >= 0:
        raise ValueError(f"{what} is {seconds}, but must be seconds from 0 up")
    return round(min(seconds * 1e9, LONGEST_NS))


def nanoseconds_or_zero(what: str, seconds: float | None) -> int:
    """The library takes 0 for its default."""
    return 0 if seconds is None else max(1, nanoseconds(what, seconds))


@functools.lru_cache(maxsize=64)
def make_request(
    max_frames: int | None,
    max_delay: float,
    max_age: float | None,
    within: float | None = None,
    by: Match = "source",
    min_frames: int | None = None,
) -> Request:
    match = 1 + choose("by", by, _MATCHES)
    return (
        count_or_zero("max_frames", max_frames),
        nanoseconds("max_delay", max_delay),
        nanoseconds_or_zero("max_age", max_age),
        0 if within is None else match,
        0 if within is None else nanoseconds("within", within),
        count_or_zero("min_frames", min_frames),
    )
