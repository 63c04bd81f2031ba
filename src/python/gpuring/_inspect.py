"""Listing rings, and looking inside one. Neither starts CUDA, or gets in a ring's way."""

import os
from typing import Any, Literal, NamedTuple

from . import _native
from ._view import Memory


class Histogram(NamedTuple):
    """Times, in nanoseconds."""

    sum_ns: int
    max_ns: int
    buckets: dict[int, int]  # how many lie below each end, and not below the one before


class Activity(NamedTuple):
    """A member's own frames since it joined, even in a group. Each counts once it is given back."""

    frames: int
    cancelled: int
    waits: Histogram  # for a slot or a frame
    holds: Histogram
    delays: Histogram  # from a frame's publishing until this consumer got it


class MemberStatus(NamedTuple):
    """A producer or consumer. Workers and stages show their group's counts.

    process, label and group come from another process: escape them for display.
    """

    id: int
    role: Literal["lossless", "lossy", "latest", "worker", "stage", "producer"]
    pid: int
    process: str
    group: str
    stage: int
    absent: bool  # it is no process, but a durable group that has no member
    blocking: bool  # it keeps the ring full
    holds: int
    next: int  # the sequence number that a consumer will take
    received: int
    skipped: int
    lost: int
    published: int
    dropped: int
    label: str = ""
    activity: Activity | None = None  # unless it is absent, or /dev/shm had no room for its history


class RingStatus(NamedTuple):
    """A ring at one moment."""

    name: str
    memory: Memory
    slots: int
    slot_size: int
    metadata_size: int
    stages: int
    published: int
    dropped: int
    full: bool  # a producer would find no free slot
    members: tuple[MemberStatus, ...]


def ls() -> list[str]:
    """The names of the rings that this process may reach, in order."""
    names: list[str] = []
    _native.list_rings(names)
    return names


def _member(fields: tuple[Any, ...]) -> MemberStatus:
    *plain, activity = fields
    if activity:
        activity = Activity._make((*activity[:2], *map(Histogram._make, activity[2:])))
    return MemberStatus._make((*plain, activity))


def stat(name: str) -> RingStatus:
    """Looks at a ring, or raises FileNotFoundError."""
    fields, members = _native.inspect_ring(os.fsencode(name))
    return RingStatus._make((name, *fields, tuple(map(_member, members))))
