"""Listing rings, and looking inside one. Neither starts CUDA, or joins a ring."""

import os
from typing import Literal, NamedTuple, get_args

from . import _native
from ._view import MEMORIES, Memory

Role = Literal["lossless", "lossy", "latest", "worker", "stage", "producer"]
_ROLES: dict[int, Role] = dict(enumerate(get_args(Role)))  # in the order of the C enum


class MemberStatus(NamedTuple):
    """A producer or consumer. Workers and stages show their group's counts.

    process and group come from another process: escape them for display.
    """

    id: int
    role: Role | None  # None for a later release's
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
    return [os.fsdecode(name) for name in _native.list_rings().split(b"\n")[:-1]]


def stat(name: str) -> RingStatus:
    """Looks at a ring, or raises FileNotFoundError."""
    kind, fields, members = _native.inspect_ring(os.fsencode(name))
    statuses = tuple(MemberStatus(id, _ROLES.get(role), *rest) for id, role, *rest in members)
    return RingStatus(name, MEMORIES[kind], *fields, statuses)
