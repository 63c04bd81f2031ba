"""Creating, opening and joining rings."""

import contextlib
import functools
import math
import os
from typing import Any, Literal, get_args

from . import _native
from ._consumer import Consumer, Stage
from ._desc import choose
from ._frame import Frame
from ._inspect import stat
from ._opening import Attach, wait_for_ring, wait_for_ring_async
from ._options import count_or_zero, nanoseconds, stream_handle, text_or_none
from ._producer import Producer
from ._typing import Self
from ._view import Memory
from ._wait import retry
from ._worker import Worker, WorkerFrame
from ._writable import WritableFrame

Role = Literal["lossless", "lossy", "latest", "worker"]


class Ring:
    """An attachment to a ring, made by create() or open().

    It can be passed to another process, by fork or by pickle. There it opens its name again when it
    is first used, so some process must keep the ring alive until then. for_gpu stays behind, unless
    a member is given a stream there.
    """

    def __init__(self, name: str, ring: _native.Ring, cuda: dict[str, Any]) -> None:
        self.name, self._cuda, self._closed = name, cuda, False
        self._attach(ring)

    def _attach(self, ring: _native.Ring) -> None:
        self._ring: _native.Ring | None = ring
        self.memory: Memory = "host" if ring.on_host else "device"
        self.gpu = ring.gpu if ring.gpu >= 0 else None
        self.slots = ring.slots
        self.max_slot_size = ring.max_slot_size
        self.metadata_size = ring.metadata_size
        self._slot_size = ring.slot_size

    @property
    def slot_size(self) -> int:
        """Bytes of each slot now, or when this handle was closed."""
        ring = self._ring
        if ring is not None and ring.pid == os.getpid():
            self._slot_size = ring.slot_size
        elif not self._closed and self._slot_size < self.max_slot_size:
            with contextlib.suppress(FileNotFoundError):  # opening it here might start CUDA
                self._slot_size = stat(self.name).slot_size
        return self._slot_size

    def producer(
        self,
        *,
        live: bool = False,
        max_holds: int = 1,
        stream: object = None,
        spin: float | None = None,
        label: str | None = None,
    ) -> Producer:
        """Joins as a producer.

        A live one cannot wait, as a camera cannot: a lossless reader or group that is a ring behind
        loses its own oldest frames, and counts them as skipped.

        By default a frame is handed on after the work on every CUDA stream of this process. stream
        is a promise that only that one matters. spin is seconds to poll before sleeping. label
        names the member in the tools, in place of the script.
        """
        member = self._join("producer", max_holds, stream, spin, live=live, label=label)
        return Producer(member, lambda hold: hold, keeps=False)

    def consumer(
        self,
        role: Role = "lossless",
        *,
        group: str | None = None,
        durable: bool = False,
        producers: int = 0,
        follow: bool = False,
        forever: bool = False,
        newest: bool = False,
        oldest: bool = False,
        early: bool = False,
        max_holds: int | None = None,
        stream: object = None,
        spin: float | None = None,
        label: str | None = None,
    ) -> Consumer[Frame]:
        """Joins as a reader. max_holds defaults to 2. The last three are as for producer().

        A worker needs a group, which keeps its frames while it has no member if it is durable.
        producers is how many must come and go before the stream ends. follow moves to the ring that
        replaces this one. newest and oldest start at that frame of the ring, and not the next. early
        takes a frame before its GPU work ends, and makes stream wait for that work. With forever, a
        loop goes on through every ending, crash and replacement.
        """
        choose("role", role, get_args(Role))
        if early and stream is None and self._open().gpu >= 0:
            raise ValueError("early=True needs the stream that is to wait for each frame")
        member = self._join(
            role,
            max_holds,
            stream,
            spin,
            group=group,
            durable=durable,
            producers=producers,
            follow=follow or (forever and not early),
            newest=newest,
            oldest=oldest,
            early=early,
            label=label,
        )
        reader, frame = (Worker, WorkerFrame) if role == "worker" else (Consumer[Frame], Frame)
        wrap = functools.partial(frame, early=True) if early else frame
        # A latest reader wants the newest frame, not an interrupted call's.
        return reader(member, wrap, keeps=role != "latest")._lasting(forever)

    def stage(
        self,
        number: int = 0,
        *,
        producers: int = 0,
        follow: bool = False,
        forever: bool = False,
        max_holds: int | None = None,
        stream: object = None,
        spin: float | None = None,
        label: str | None = None,
    ) -> Consumer[WritableFrame]:
        """Joins as a stage, which changes each frame in place before later stages and readers.

        The options are those of consumer().
        """
        member = self._join(
            "stage",
            max_holds,
            stream,
            spin,
            stage=number,
            producers=producers,
            follow=follow or forever,
            label=label,
        )
        return Stage(member, WritableFrame, keeps=True)._lasting(forever)

    def remove_group(self, group: str) -> None:
        """Makes a durable group a plain one, for which producers do not wait while it is empty."""
        self._open().remove_group(group)

    @property
    def closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        """Gives up this handle. Members and views stay valid, and the last of them detaches."""
        if self._ring is not None and self._ring.pid == os.getpid():
            self._slot_size = self._ring.slot_size
        self._closed, self._ring = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _join(
        self, role: str, holds: int | None, stream: object, spin: float | None, **options: object
    ) -> _native.RingMember:
        ring = self._open(stream)
        if ring.gpu < 0 and stream is not None:
            raise ValueError("a ring in host memory takes no CUDA stream, unless it is for_gpu")
        spin_ns = nanoseconds("spin", spin, for_zero=_native.NO_SPIN)
        return _native.RingMember(
            ring=ring,
            role=role,
            stream=_native.NO_STREAM if ring.gpu < 0 else stream_handle(stream),
            stream_owner=stream,
            max_holds=count_or_zero("max_holds", holds),
            spin_ns=_native.FOREVER if spin == math.inf else spin_ns,
            **options,
        )

    def _open(self, stream: object = None) -> _native.Ring:
        if self._closed:
            raise ValueError("the ring is closed")
        ring, for_gpu = self._ring, stream is not None and self._cuda["for_gpu"]
        if ring is None or ring.pid != os.getpid() or (for_gpu and ring.gpu < 0):
            cuda = self._cuda if for_gpu else {"sync_streams": self._cuda["sync_streams"]}
            self._attach(ring := _native.Ring(os.fsencode(self.name), 0, **cuda))
        return ring

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_ring": None}

    def __repr__(self) -> str:
        return f"<gpuring.Ring {self.name!r}: {self.slots} x {self.slot_size} bytes, {self.memory}>"


def create(
    name: str,
    slot_size: int | None = None,
    *,
    grow: bool = False,
    max_slot_size: int | None = None,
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

    The slots grow with the frames, up to max_slot_size. A slot_size fixes them, unless grow is set:
    then it is where they start.

    An incompatible ring raises FileExistsError, unless replace is set. With inherit, the slots,
    stages, metadata size, GPU and Unix group are an existing ring's unless they are given. A new
    ring's metadata_size is otherwise 256. "auto" takes an existing ring's kind, else the GPU if
    there is a usable one, else host memory. gpu is an ordinal or "GPU-<uuid>", and with it "auto"
    never falls back. for_gpu and sync_streams are as in open().
    """
    choose("memory", memory, ("device", "host", "auto"))
    if slot_size is not None and max_slot_size is not None and not grow:
        raise ValueError("a ring with a slot_size is fixed: add grow=True to use max_slot_size")
    gpu = None if memory == "host" and not for_gpu else text_or_none(gpu)
    cuda: dict[str, Any] = {"sync_streams": sync_streams, "for_gpu": for_gpu, "gpu": gpu}
    attach = functools.partial(
        _native.Ring,
        os.fsencode(name),
        timeout=1,  # for a ring's members to answer, as in opening
        memory="host" if memory == "host" else "device",
        automatic=memory == "auto",
        slot_size=count_or_zero("slot_size", slot_size),
        grow=grow,
        max_slot_size=count_or_zero("max_slot_size", max_slot_size),
        slots=count_or_zero("slots", slots),
        stages=stages,
        metadata_size=metadata_size or 0,
        unix_group=text_or_none(unix_group),
        replace=replace,
        inherit=inherit,
    )
    return Ring(name, retry(lambda _: attach(**cuda), timeout, signals_end_it=False), cuda)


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
    then as in create(). With sync_streams, publishing and releasing wait for the GPU, for a driver
    that has no stream memory operations.

    If the call had to wait, the first reader that is made from the ring starts at its first frame.
    """
    attach, cuda = _opener(name, for_gpu, gpu, sync_streams)
    return Ring(name, wait_for_ring(attach, timeout), cuda)


async def open_async(
    name: str,
    timeout: float | None = None,
    *,
    for_gpu: bool = False,
    gpu: int | str | None = None,
    sync_streams: bool = False,
) -> Ring:
    """As open(), for asyncio."""
    attach, cuda = _opener(name, for_gpu, gpu, sync_streams)
    return Ring(name, await wait_for_ring_async(attach, timeout), cuda)


def _opener(
    name: str, for_gpu: bool, gpu: int | str | None, sync_streams: bool
) -> tuple[Attach, dict[str, Any]]:
    if gpu is not None and not for_gpu:
        raise ValueError("gpu goes with for_gpu=True: a device ring already has its GPU")
    cuda: dict[str, Any] = {
        "sync_streams": sync_streams,
        "for_gpu": for_gpu,
        "gpu": text_or_none(gpu),
    }
    return functools.partial(_native.Ring, os.fsencode(name), **cuda), cuda
