"""Calling a server in another process."""

import errno
import itertools
import math
import os
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any, Literal

from . import _native
from ._desc import Desc, Image, Tensor, choose
from ._errors import HoldLimitError
from ._frame import Facts, Frame, Origin, origin_for_result
from ._member import Member
from ._options import count_or_zero, nanoseconds, stream_handle, text_or_none
from ._producer import Writer, WrittenFacts, described, publish_content
from ._source import Description
from ._typing import Unpack
from ._wait import LAST_TRY, Taker, Tasks
from ._writable import WritableFrame

_Descriptions = Description | Mapping[str, Description]

_NO_SLOT = (
    "replies have all of the client's slots. A reply keeps its slot until it is closed and every"
    " array made from it is gone: delete old ones, keep reply.copy(), or ask for more slots"
)


class CallFailedError(OSError):
    """The server failed a call, or gave it no reply. strerror is the server's message."""

    __module__ = "gpuring"


class ServerDiedError(OSError):
    """The server that took a call died, or the last one went while the call was waiting."""

    __module__ = "gpuring"


def _reply(outcome: _native.Hold | tuple[int, str]) -> Frame:
    if isinstance(outcome, tuple):
        raise (ServerDiedError if outcome[0] == errno.EOWNERDEAD else CallFailedError)(*outcome)
    return Frame(outcome)


def _rest_of(timeout: float | None, began: float) -> float | None:
    return timeout and max(timeout - (time.monotonic() - began), LAST_TRY)


def _with_origin(facts: WrittenFacts, origin: Facts | Origin | None) -> object:
    return facts if origin is None else {**facts, "_origin": origin_for_result(origin)}


def spin_ns(spin: float | None) -> int:
    return _native.FOREVER if spin == math.inf else nanoseconds("spin", spin, _native.NO_SPIN)


class _Draft(WritableFrame):
    """A request that is written in place. Only a call sends it."""

    def close(self) -> None:
        self.cancel()


class Call:
    """A call that is under way, made by Client.submit(). Dropping it cancels it."""

    def __init__(self, client: "Client", call: _native.Call) -> None:
        self._client, self._call, self._number = client, call, call.number
        self._reply: Frame | None = None

    def result(self, timeout: float | None = None) -> Frame:
        """Waits for the reply, as Client.call() does. After a timeout the call goes on."""
        if self._reply is None:
            self._keep(self._client._outcomes.get(self._call, timeout))
        assert self._reply is not None
        return self._reply

    async def result_async(self, timeout: float | None = None) -> Frame:
        """As result(), for asyncio."""
        if self._reply is None:
            self._keep(await self._client._outcomes.get_async(self._call, timeout))
        return self.result()

    def done(self) -> bool:
        """Whether result() would not wait."""
        outcomes: list[Any] = []
        try:
            if self._call.number:
                self._call.take(0, outcomes)
        except (TimeoutError, InterruptedError):
            return False
        return True

    def cancel(self) -> None:
        """Gives the call up. No server starts on it, and a late reply is thrown away."""
        self._client._submitted.forget(self)
        self._call.abandon()

    def _keep(self, outcome: _native.Hold | tuple[int, str]) -> None:
        self._client._submitted.forget(self)
        self._reply = _reply(outcome)
        self._call.abandon()  # so that closing the reply frees its slot


class _Submitted:
    """The submitted calls whose results have yet to be taken. It keeps no client or call alive."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks, self._lock = tasks, threading.Lock()
        self._calls: weakref.WeakValueDictionary[int, Call] = weakref.WeakValueDictionary()
        self._newest_told = 0

    def add(self, call: Call) -> Call:
        with self._lock:
            return self._calls.setdefault(call._number, call)

    def forget(self, call: Call) -> None:
        with self._lock:
            self._calls.pop(call._number, None)

    def done(self) -> list[Call]:
        with self._lock:
            calls = [call for _, call in sorted(self._calls.items())]
        return list(itertools.takewhile(Call.done, calls))

    def take(self, call: _native.Call, seconds: float, outcomes: list[Any]) -> None:
        """Takes any call's outcome, for a Taker."""
        try:
            call.take(seconds, outcomes)
        except TimeoutError:
            # The descriptor stays readable until the earlier calls are received too.
            if self._tasks and (done := self.done()) and done[-1]._number > self._newest_told:
                self._newest_told = done[-1]._number
                self._tasks.wake()
            raise


class Client(Member[_native.Client], Writer):
    """Made by client(). Threads and tasks may share it."""

    def __init__(self, member: _native.Client) -> None:
        super().__init__(member, lambda hold: hold, keeps=False)
        self._submitted = _Submitted(self._tasks)
        self._outcomes: Taker[Any] = Taker(
            member, self._tasks, self._submitted.take, lambda outcome: outcome, keeps=False
        )
        self._queues: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()

    def call(
        self,
        request: object,
        desc: _Descriptions = None,
        *,
        origin: Facts | Origin | None = None,
        timeout: float | None = None,
        **facts: Unpack[WrittenFacts],
    ) -> Frame:
        """Sends a request, and borrows its reply as Consumer.acquire() borrows a frame.

        The request is anything that Producer.publish() takes, and is copied, or else a frame from
        reserve(). It raises CallFailedError, ServerDiedError or TimeoutError, and the call is then
        over. With no server, it waits for one. origin is as for publish(), and the reply has it too.
        """
        began = time.monotonic()
        call = self._send(request, desc, origin, timeout, facts)
        try:
            return _reply(self._outcomes.get(call, _rest_of(timeout, began)))
        finally:
            call.abandon()  # a traceback would keep it

    async def call_async(
        self,
        request: object,
        desc: _Descriptions = None,
        *,
        origin: Facts | Origin | None = None,
        timeout: float | None = None,
        **facts: Unpack[WrittenFacts],
    ) -> Frame:
        """As call(), for asyncio. Cancelling the task cancels the call."""
        began = time.monotonic()
        if isinstance(request, _Draft):
            call = self._send(request, desc, origin, timeout, facts)
        else:
            sources, room = self._sources(request, desc, facts)
            written = _with_origin(facts, origin)
            hold = await self._reserve_async(room, timeout)
            call = publish_content(hold, sources, request, written, self._member.send)
        try:
            return _reply(await self._outcomes.get_async(call, _rest_of(timeout, began)))
        finally:
            call.abandon()

    def submit(
        self,
        request: object,
        desc: _Descriptions = None,
        *,
        origin: Facts | Origin | None = None,
        timeout: float | None = None,
        **facts: Unpack[WrittenFacts],
    ) -> Call:
        """Sends a request as call() does, and does not wait for the reply. timeout is for a slot."""
        return self._submitted.add(Call(self, self._send(request, desc, origin, timeout, facts)))

    def finished(self) -> list[Call]:
        """The submitted calls that have ended, in order. Ask when fileno() is readable.

        Each is given once, and none whose result() has been taken.
        """
        self._member.look()
        calls = self._submitted.done()
        for call in calls:
            self._submitted.forget(call)
        return calls

    def reserve(
        self, desc: Desc | Mapping[str, Image | Tensor], *, timeout: float | None = None
    ) -> WritableFrame:
        """Borrows a request to write in place, for call() or submit(). Closing it sends nothing."""
        return described(self._reserve(self._room_for(desc), timeout), desc, _Draft)

    async def reserve_async(
        self, desc: Desc | Mapping[str, Image | Tensor], *, timeout: float | None = None
    ) -> WritableFrame:
        """As reserve(), for asyncio."""
        return described(await self._reserve_async(self._room_for(desc), timeout), desc, _Draft)

    def _send(
        self,
        request: object,
        desc: _Descriptions,
        origin: Facts | Origin | None,
        timeout: float | None,
        facts: WrittenFacts,
    ) -> _native.Call:
        if not isinstance(request, _Draft):
            sources, room = self._sources(request, desc, facts)
            written = _with_origin(facts, origin)
            hold = self._reserve(room, timeout)
            call: _native.Call = publish_content(hold, sources, request, written, self._member.send)
            return call
        if desc is not None or origin is not None or facts:
            raise TypeError("a reserved request has its own description and facts: set them on it")
        request._hold().write_facts(vars(request))
        call = self._member.send(request._hold())
        request._storage = None
        return call

    def _reserve(self, size: int, timeout: float | None) -> _native.Hold:
        try:
            hold: _native.Hold = self._taker.get(size, timeout)
        except HoldLimitError:
            raise HoldLimitError(errno.ENOBUFS, _NO_SLOT) from None
        return hold

    async def _reserve_async(self, size: int, timeout: float | None) -> _native.Hold:
        """No descriptor shows a free slot. So tasks queue, and only the first keeps looking."""
        import asyncio

        began, holds = time.monotonic(), list[_native.Hold]()
        queue = self._queues.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        try:
            await (
                asyncio.wait_for(queue.acquire(), timeout) if queue.locked() else queue.acquire()
            )
        except asyncio.TimeoutError:
            raise TimeoutError(errno.ETIMEDOUT, "timed out behind other tasks' calls") from None
        try:
            for _ in self._taker._tries(size, _rest_of(timeout, began), holds, 0):
                await asyncio.sleep(0.001)
        except HoldLimitError:
            raise HoldLimitError(errno.ENOBUFS, _NO_SLOT) from None
        finally:
            queue.release()
        return holds.pop()


def client(
    name: str,
    *,
    memory: Literal["device", "host", "auto"] = "device",
    slots: int | None = None,
    metadata_size: int | None = None,
    gpu: int | str | None = None,
    unix_group: int | str | None = None,
    for_gpu: bool = False,
    stream: object = None,
    sync_streams: bool = False,
    spin: float | None = None,
) -> Client:
    """Makes a client of the servers with this name, without waiting for one.

    It has a ring of its own, which grows with its requests and replies. Each call takes one of the
    slots, 8 by default, until its reply has gone. The other options are those of create() and
    Ring.producer().
    """
    choose("memory", memory, ("device", "host", "auto"))
    on_host = memory == "host" and not for_gpu
    if on_host and stream is not None:
        raise ValueError("a client in host memory takes no CUDA stream, unless it is for_gpu")
    return Client(
        _native.Client(
            name=os.fsencode(name),
            memory="host" if memory == "host" else "device",
            automatic=memory == "auto",
            gpu=None if on_host else text_or_none(gpu),
            for_gpu=for_gpu,
            sync_streams=sync_streams,
            slots=count_or_zero("slots", slots),
            metadata_size=metadata_size or 0,
            unix_group=text_or_none(unix_group),
            spin_ns=spin_ns(spin),
            stream=stream_handle(stream),
            stream_owner=stream,
        )
    )
