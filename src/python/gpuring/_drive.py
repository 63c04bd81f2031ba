"""Running a CUDA graph on each frame."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._batch import Row
from ._convert import Conversion, Options, like
from ._desc import DTYPES, Tensor, dtype_name
from ._errors import ClosedError, EndOfStream, ProducerCrashedError
from ._frame import Frame
from ._options import stream_handle
from ._target import borrow_writable
from ._view import CUDA, LEGACY_STREAM, View
from ._wait import Taker

if TYPE_CHECKING:
    from ._consumer import Consumer


def _split(graph: Any) -> tuple[int, Callable[[], object] | None]:
    """A graph's handle, or else how to run it."""
    if hasattr(graph, "replay"):
        # PyTorch keeps only the instantiated graph, unless it was asked for more.
        with contextlib.suppress(AttributeError, RuntimeError):
            return graph.raw_cuda_graph(), None
        return 0, graph.replay
    if callable(graph):
        return 0, graph
    try:
        return operator.index(getattr(graph, "graph", graph)), None
    except TypeError:
        raise TypeError(f"a {type(graph).__name__} is not a CUDA graph or a function") from None


def _stream_finder(array: Any, member: _native.RingMember) -> Callable[[], object]:
    """Gives the stream on which the array's library now works."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
    if "torch" in libraries:
        return functools.partial(sys.modules["torch"].cuda.current_stream, array.device)
    if "cupy" in libraries:
        return functools.partial(sys.modules["cupy"].cuda.get_current_stream, array.device.id)
    stream = member.stream if member.stream > 0 else LEGACY_STREAM
    return lambda: stream


def _input(into: object, cell: object, view: View, options: Options | None) -> dict[str, object]:
    """Says how frames reach the graph, as the native drive takes it."""
    if cell is not None:
        if view.nbytes != 8 or view.dtype not in (DTYPES["int64"], DTYPES["uint64"]):
            raise ValueError("cell must be an array of one int64")
        return {"cell": view.address}
    buffer: dict[str, object] = {"buffer": view.address, "size": view.nbytes}
    if options is None:
        return {**buffer, "desc": Tensor(view.shape, dtype_name(view.dtype))._packed}
    conversion = Conversion(*like(into, None, options), keeps_frames=True)
    conversion.target(into, None)  # which checks its shape
    return {**buffer, "converter": conversion.native}


class _Running(NamedTuple):
    """A drive on one stream."""

    native: _native.Drive
    stream: int
    taker: Taker[Frame]


class Drive:
    """A consumer's frames, each with the graph's run on it queued. Consumer.drive() makes it.

    Iterating is as for the consumer. A frame that does not fit the graph's input raises ValueError,
    and counts as skipped.
    """

    _running: _Running | None = None

    def __init__(
        self,
        consumer: "Consumer[Any]",
        graph: object,
        into: object,
        cell: object,
        options: Options | None,
    ) -> None:
        if (into is None) == (cell is None) or (cell is not None and options is not None):
            raise TypeError("give the graph's input array, or else cell, which converts nothing")
        what, array = ("cell", cell) if into is None else ("the graph's input", into)
        self._consumer: Consumer[Frame] = consumer
        member = consumer._member
        self._current_stream = _stream_finder(array, member)
        view = borrow_writable(what, array, stream_handle(self._current_stream()))
        gpu = member.ring.gpu
        if gpu >= 0 and view.device != (CUDA, gpu):
            raise ValueError(f"{what} must be on the ring's GPU, number {gpu}")
        self._handle, self._function = _split(graph)
        self._owners, self._input = (graph, view), _input(into, cell, view, options)
        self._earlier_ahead = 0
        self._start(self._current_stream())

    def _start(self, stream: object) -> None:
        consumer, handle, way = self._consumer, stream_handle(stream), self._input
        member, function = consumer._member, self._function
        native = _native.Drive(member, (self._owners, stream), self._handle, handle, **way)

        def take(endings: int, seconds: float, holds: list[Any]) -> None:
            member.take(endings, seconds, holds, native)

        def wrap(hold: _native.Hold) -> Frame:
            member.finish_run(native, hold, function)
            frame = Frame(hold)
            if "cell" in way:  # on another stream, the graph still expects its first frame's kind
                way.setdefault("desc", frame.desc._packed)
            return frame

        taker = Taker(member, consumer._tasks, take, wrap, keeps=True)
        taker.unseen = consumer._taker.unseen  # whoever asks next gets an interrupted call's frame
        self._stop()
        self._running = _Running(native, handle, taker)

    def _stop(self) -> None:
        """Lets go of the native drive, which keeps the ring open."""
        self._earlier_ahead, self._running = self.ahead, None

    def acquire(self, timeout: float | None = None) -> Frame:
        """As Consumer.acquire(), with the graph's run queued."""
        consumer, stream = self._consumer, self._current_stream()
        unseen = consumer._taker.unseen
        while not (running := self._running) or (
            stream_handle(stream) != running.stream and not unseen
        ):
            self._start(stream)  # which raises if the consumer is closed
        try:
            return running.taker.get(consumer._endings_told, timeout)
        except (EndOfStream, ProducerCrashedError):
            consumer._endings_told = consumer._member.endings
            raise
        except Exception:
            if unseen and unseen[0].call_failed:
                unseen.popleft()
            raise

    def __iter__(self) -> "Drive":
        return self

    def __next__(self) -> Frame:
        return self._consumer._next_by(self.acquire)

    @property
    def ahead(self) -> int:
        """How many of the frames so far were started by their producer. The others took longer."""
        return self._earlier_ahead + (running.native.ahead if (running := self._running) else 0)

    def to_source(self, boxes: Any) -> Any:
        """As Row.to_source(), from the graph's input to the last frame that was converted."""
        if not (running := self._running):
            raise ClosedError("the consumer is closed")
        row = Row.__new__(Row)
        row.transform = running.native.transform
        return row.to_source(boxes)
