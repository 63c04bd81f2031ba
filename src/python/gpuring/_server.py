"""Answering calls from other processes."""

import contextlib
import errno
import functools
import os
import time
import traceback
import warnings
import weakref
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, overload

from . import _native
from ._borrow import is_array
from ._client import spin_ns
from ._desc import Bytes, Desc, Image, Tensor
from ._errors import ClosedError
from ._frame import Frame, Part
from ._member import Member
from ._options import count_or_zero, nanoseconds, stream_handle
from ._producer import WrittenFacts
from ._source import Description, Source, check_fit, copy_stream, part_desc, part_name, sources_of
from ._typing import Self, Unpack
from ._wait import Taker

_Item = TypeVar("_Item")

_NO_REPLY = "the server gave the request no reply"


def _why(error: object) -> str:
    if not isinstance(error, BaseException):
        return _NO_REPLY
    return " ".join("".join(traceback.format_exception_only(error)).split())


def _is_bytes(content: Any, desc: object) -> bool:
    if desc is not None or isinstance(content, Frame):
        return isinstance(desc or content.desc, Bytes)
    if is_array(content):
        return False
    view = memoryview(content)
    return view.ndim == 1 and view.format[-1] in "Bc"


class Request(Frame):
    """A client's frame, which is borrowed as any other. Answer it once, with reply() or fail().

    Either closes it, and arrays that were made from it stay valid. Closing or dropping it with no
    answer fails the call, and so does an exception in its with block.
    """

    _storage: _native.Hold | _native.Buffer | None = None  # for __del__, if __init__ fails
    _is_reserved = False

    @overload
    def reserve(self, desc: Desc) -> Part: ...
    @overload
    def reserve(self, desc: Mapping[str, Image | Tensor]) -> dict[str, Part]: ...
    def reserve(self, desc: Desc | Mapping[str, Image | Tensor]) -> Part | dict[str, Part]:
        """Makes room for the reply, or for its named parts, to be written in place.

        reply() then sends it, after which those arrays must not be used.
        """
        if isinstance(desc, Mapping):
            return {name: self._add(part_name(name), part_desc(it)) for name, it in desc.items()}
        return self._add(None, desc)

    def reply(
        self,
        content: object = None,
        desc: Description | Mapping[str, Description] = None,
        **facts: Unpack[WrittenFacts],
    ) -> None:
        """Sends what was reserved, or copies in anything that Producer.publish() takes.

        The reply has the request's metadata and other facts, unless they are given.
        """
        hold = self._hold()
        if facts:
            if unknown := facts.keys() - _native.WRITTEN_FACTS:
                raise TypeError(f"reply() got an unexpected keyword argument {min(unknown)!r}")
            hold.write_facts(vars(self) | {name: v for name, v in facts.items() if v is not None})
        ring, promised, stream = hold.ring, hold.stream, copy_stream(hold.stream)
        on_gpu = content is not None and self._copy_reply(hold, stream, content, desc)
        # The client need not wait for whatever else this process has on the GPU.
        after = promised if self._is_reserved else stream if on_gpu else _native.NO_STREAM
        _native.reply_send(hold, after)
        try:
            if on_gpu and promised == _native.ALL_STREAMS:
                ring.order(stream, promised)  # whichever stream reuses the array next
        finally:
            self._storage = None

    def fail(self, why: str | BaseException) -> None:
        """Makes the call raise CallFailedError, with up to 767 bytes of a message on one line."""
        message = _why(why) if isinstance(why, BaseException) else why
        if not isinstance(message, str):
            raise TypeError(f"a call fails with a message or an exception, not {why!r}")
        text = message.replace("\0", "?").encode(errors="replace")
        _native.reply_send(self._hold(), _native.NO_STREAM, text)
        self._storage = None

    def close(self) -> None:
        """Fails the call, unless it has been answered."""
        self.__exit__(None)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._storage is not None:
            with contextlib.suppress(ValueError):  # Ctrl-C came just after its answer was sent
                self.fail(_why(details[0] if details else None))
            self._storage = None

    def __del__(self) -> None:
        if self._storage is not None:
            with contextlib.suppress(OSError, ValueError):  # after a fork, or at exit
                self.close()

    def _hold(self) -> _native.Hold:
        hold = self._storage
        if type(hold) is not _native.Hold:
            raise ValueError("the request has been answered")
        return hold

    def _add(self, name: str | None, desc: Desc) -> Part:
        hold = self._hold()
        size, packed = check_fit(desc, hold.ring), None if isinstance(desc, Bytes) else desc._packed
        part = Part(self, _native.reply_add(hold, name, packed, size))
        part.name, part.readonly, self._is_reserved = name or "", False, True
        return part

    def _copy_reply(self, hold: _native.Hold, stream: int, content: Any, desc: Any) -> bool:
        """Gives whether any of it is left to the stream."""
        ring, on_gpu = hold.ring, False
        if isinstance(content, Mapping) or (
            isinstance(content, Frame) and desc is None and content.parts
        ):
            sources, is_bytes = sources_of(ring, stream, content, desc), False
            if sources[0].name is None:  # a part is copied as it lies, and a whole frame is not
                sources[0] = Source(ring, stream, "", content, None)
        else:
            sources, is_bytes = [Source(ring, stream, "", content, desc)], _is_bytes(content, desc)
        for source in sources:
            on_gpu |= source.on_gpu
            _native.reply_copy(
                hold,
                source.name or None,
                None if is_bytes else source._packed,
                source.room,
                source._address,
                stream if source.on_gpu else _native.NO_STREAM,
            )
        return on_gpu


def _requests(holds: list[_native.Hold]) -> list[Request]:
    return list(map(Request, holds))


def _take(member: _native.Server, wanted: object, seconds: float, results: list[Any]) -> None:
    try:
        member.take(wanted, seconds, results)
    except OSError as error:
        if error.errno != errno.ENXIO:  # which is for a client that cannot be served
            raise
        warnings.warn(str(error.strerror), RuntimeWarning, stacklevel=5)


def _wanted(max_size: int, max_delay: float) -> tuple[int, int]:
    return count_or_zero("max_size", max_size), nanoseconds("max_delay", max_delay)


class ServerLoop(Generic[_Item]):
    """A server's loop, for both for and async for. It ends when the server is closed.

    Each step first fails the calls of the step before that have no answer. After an exception, such
    as a timeout, it can go on.
    """

    def __init__(
        self, server: "Server", wanted: tuple[int, int], timeout: float | None, singly: bool
    ) -> None:
        self._server, self._wanted, self._timeout, self._singly = server, wanted, timeout, singly
        self._current: list[Request] = []

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> _Item:
        self._advance()
        try:
            return self._lend(self._server._taker.get(self._wanted, self._timeout))
        except ClosedError:
            raise StopIteration from None

    async def __anext__(self) -> _Item:
        self._advance()
        try:
            return self._lend(await self._server._take_async(self._wanted, self._timeout))
        except ClosedError:
            raise StopAsyncIteration from None

    def _advance(self) -> None:
        for request in self._current:
            request.__exit__(None)

    def _lend(self, requests: list[Request]) -> _Item:
        self._current = requests
        self._server._in_loop = list(map(weakref.ref, requests))
        item: Any = requests[0] if self._singly else requests.copy()
        return item  # type: ignore[no-any-return]


class Server(Member[_native.Server]):
    """Made by server(). Iterating over it gives one request at a time, as batches() gives lists.

    An exception that leaves its with block becomes the failure of the calls in its loop.
    """

    _taker: Taker[list[Request]]

    def __init__(self, member: _native.Server) -> None:
        super().__init__(member, _requests, keeps=True)
        take = functools.partial(_take, member)
        self._taker = Taker(member, self._tasks, take, _requests, keeps=True)
        self._in_loop: list[weakref.ref[Request]] = []

    def take(
        self, timeout: float | None = None, *, max_size: int = 1, max_delay: float = 0
    ) -> list[Request]:
        """Borrows up to max_size finished requests, oldest first, to be answered at any time.

        Once it has one, it waits for more until that one is max_delay seconds old.
        """
        return self._taker.get(_wanted(max_size, max_delay), timeout)

    async def take_async(
        self, timeout: float | None = None, *, max_size: int = 1, max_delay: float = 0
    ) -> list[Request]:
        """As take(), for asyncio."""
        return await self._take_async(_wanted(max_size, max_delay), timeout)

    def batches(
        self, max_size: int = 16, max_delay: float = 0, *, timeout: float | None = None
    ) -> ServerLoop[list[Request]]:
        """Loops over what take() gives. Answer each batch before the next. timeout is for each."""
        return ServerLoop(self, _wanted(max_size, max_delay), timeout, singly=False)

    def __iter__(self) -> ServerLoop[Request]:
        return ServerLoop(self, (1, 0), None, singly=True)

    __aiter__ = __iter__

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            for reference in self._in_loop:
                if (request := reference()) is not None:
                    request.__exit__(kind, *details)
        finally:
            self.close()

    async def _take_async(self, wanted: tuple[int, int], timeout: float | None) -> list[Request]:
        """The library would block while it fills a batch."""
        most, fill_ns = wanted
        requests = await self._taker.get_async((most, 0), timeout)
        end = requests[0].publish_time_ns + fill_ns
        try:
            with contextlib.suppress(TimeoutError, ClosedError):
                while len(requests) < most and (left := end - time.monotonic_ns()) > 0:
                    requests += await self._taker.get_async((most - len(requests), 0), left / 1e9)
        except BaseException:  # a cancelled task leaves them to the next
            self._taker.unseen.extendleft([request._hold()] for request in reversed(requests))
            for request in requests:
                request._storage = None
            self._tasks.wake()
            raise
        return requests


def server(
    name: str,
    *,
    for_gpu: bool = False,
    stream: object = None,
    sync_streams: bool = False,
    spin: float | None = None,
) -> Server:
    """Starts to serve the clients of a name, in whichever memory each has chosen.

    Servers of one name share the requests. for_gpu is as in open(), and stream and spin are as in
    Ring.producer(). By default a server spins only while requests come close together.
    """
    return Server(
        _native.Server(
            name=os.fsencode(name),
            for_gpu=for_gpu,
            sync_streams=sync_streams,
            spin_ns=spin_ns(spin),
            stream=stream_handle(stream),
            stream_gpu=-1 if stream is None else _native.usable_gpu(),
            stream_owner=stream,
        )
    )
