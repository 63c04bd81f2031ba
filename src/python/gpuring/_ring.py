"""Creating, opening and joining rings."""

import functools
import os
from typing import Any, Literal

from . import _native
from ._consumer import Consumer
from ._desc import choose
from ._frame import Frame
from ._producer import Producer
from ._typing import Self
from ._view import MEMORIES, Memory
from ._wait import retry
from ._writable import WritableFrame

_Cuda = tuple[bool, bool, str | None]  # sync_streams, for_gpu and gpu

_ROLES = ("lossless", "lossy", "latest", "worker")  # in the order of the C enum
_STAGE = len(_ROLES)
_ANSWER_NS = 1_000_000_000  # for a ring's members to answer, as in opening


class Ring:
    """An attachment to a ring, made by create() or open().

    It can be passed to another process, by fork or by pickle. There it opens its name again when it
    is first used, so some process must keep the ring alive until then.
    """

    def __init__(self, name: str, ring: _native.Ring, cuda: _Cuda = (False, False, None)) -> None:
        self.name, self._cuda, self._closed = name, cuda, False
        self._attach(ring)

    def _attach(self, ring: _native.Ring) -> None:
        self._ring: _native.Ring | None = ring
        self.memory: Memory = MEMORIES[ring.kind]
        self.gpu = ring.gpu if ring.gpu >= 0 else None
        self.slots = ring.slots
        self.slot_size = ring.slot_size
        self.metadata_size = ring.metadata_size

    def producer(
        self, *, max_holds: int = 1, stream: object = None, spin: float | None = None
    ) -> Producer:
        """Joins as a producer.

        By default a frame is handed on after the work on every CUDA stream of this process. stream
        is a promise that only that one matters. spin is seconds to poll before sleeping.
        """
        return Producer(self._open(), stream, max_holds, spin)

    def consumer(
        self,
        role: Literal["lossless", "lossy", "latest", "worker"] = "lossless",
        *,
        group: str | None = None,
        durable: bool = False,
        producers: int = 0,
        follow: bool = False,
        newest: bool = False,
        early: bool = False,
        max_holds: int | None = None,
        stream: object = None,
        spin: float | None = None,
    ) -> Consumer[Frame]:
        """Joins as a reader. max_holds defaults to 2. stream and spin are as for producer().

        A worker needs a group, which keeps its frames while it has no member if it is durable.
        producers is how many must come and go before the stream ends. follow moves to the ring that
        replaces this one. newest starts at the newest frame and not the next. early takes a frame
        before its GPU work ends, and makes stream wait for that work.
        """
        if (role == "worker") != (group is not None):
            raise ValueError('the role "worker" and a group go together')
        if early and stream is None and self.gpu is not None:
            raise ValueError("early=True needs the stream that is to wait for each frame")
        if early and follow:
            raise ValueError("early and follow do not go together: verify() knows only one ring")
        if durable and group is None:
            raise ValueError("only a group can be durable")
        options = (
            choose("role", role, _ROLES),
            group,
            0,
            producers,
            follow,
            newest,
            early,
            durable,
        )
        wrap = functools.partial(Frame, early=True) if early else Frame
        keeps = role != "latest"  # which wants the newest frame, not an interrupted call's
        return Consumer(self._open(), stream, max_holds, spin, *options, wrap=wrap, keeps=keeps)

    def stage(
        self,
        number: int = 0,
        *,
        producers: int = 0,
        follow: bool = False,
        max_holds: int | None = None,
        stream: object = None,
        spin: float | None = None,
    ) -> Consumer[WritableFrame]:
        """Joins as a stage, which changes each frame in place before later stages and readers.

        The options are those of consumer().
        """
        options = (_STAGE, None, number, producers, follow)
        stage: Consumer[WritableFrame] = Consumer(
            self._open(), stream, max_holds, spin, *options, wrap=WritableFrame, keeps=True
        )
        stage._is_stage = True
        return stage

    def remove_group(self, group: str) -> None:
        """Makes a durable group a plain one, for which producers do not wait while it is empty."""
        self._open().remove_group(group)

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        """Gives up this handle. Members and views stay valid, and the last of them detaches."""
        self._closed, self._ring = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> _native.Ring:
        ring = self._ring
        if self._closed:
            raise ValueError("the ring is closed")
        if ring is None or ring.pid != os.getpid():
            ring = _native.Ring(os.fsencode(self.name), 0, *self._cuda)
            self._attach(ring)
        return ring

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ring": None}

    def __repr__(self) -> str:
        return f"<gpuring.Ring {self.name!r}: {self.slots} x {self.slot_size} bytes, {self.memory}>"


def create(
    name: str,
    slot_size: int,
    *,
    slots: int | None = None,
    stages: int = 0,
    metadata_size: int | None = None,
    memory: Literal["device", "host", "auto"] = "device",
    gpu: int | str | None = None,
    unix_group: int | str | None = None,
    replace: bool = False,
    inherit: bool = False,
    for_gpu: bool = False,
    sync_streams: bool = False,
    timeout: float | None = 10,
) -> Ring:
    """Creates a ring of slots (10 by default), or joins a compatible one of this name.

    An incompatible one raises FileExistsError, unless replace is set. With inherit, the slots,
    stages, metadata size, GPU and Unix group are an existing ring's unless they are given.
    metadata_size is otherwise 256. "auto" takes an existing ring's kind, else the GPU if there is a
    usable one, else host memory. gpu is an ordinal or "GPU-<uuid>", and with it "auto" never falls
    back. for_gpu is as in open().
    """
    choose("memory", memory, (*MEMORIES, "auto"))
    if slots is not None and slots < 1:
        raise ValueError(f"slots is {slots}, but must be at least 1")
    gpu_name, group = (None if value is None else str(value) for value in (gpu, unix_group))
    path = os.fsencode(name)
    if metadata_size is None:
        metadata_size = 0 if inherit else 256
    host = memory == "host"
    settings = (slot_size, slots or 0, stages, metadata_size, host, memory == "auto")
    cuda = (sync_streams, for_gpu, None if host and not for_gpu else gpu_name)
    attach = functools.partial(
        _native.Ring, path, _ANSWER_NS, *cuda, *settings, group, replace, inherit
    )
    ring = retry(lambda _: attach(), timeout, signals_end_it=False)
    return Ring(name, ring, (sync_streams, for_gpu, gpu_name if for_gpu else None))


def open(
    name: str,
    timeout: float | None = None,
    *,
    for_gpu: bool = False,
    gpu: int | str | None = None,
    sync_streams: bool = False,
) -> Ring:
    """Attaches to a ring, waiting for it to be created.

    With a timeout of 0, a ring that does not exist raises FileNotFoundError. for_gpu pins a host
    ring's slots, and orders its frames after this process's GPU work, as on a device ring. gpu is
    then as in create().
    """
    if gpu is not None and not for_gpu:
        raise ValueError("gpu goes with for_gpu=True: a device ring already has its GPU")
    path, cuda = os.fsencode(name), (sync_streams, for_gpu, None if gpu is None else str(gpu))
    ring = retry(lambda ns: _native.Ring(path, ns, *cuda), timeout, signals_end_it=False)
    return Ring(name, ring, cuda)
