"""A converted tensor, and where each of its rows came from."""

import errno
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import _native
from ._array import Array
from ._frame import Facts, Frame, contents
from ._view import CUDA, HOST, Layout, Memory, dense_strides

NOT_KEPT = "this batch has no frames: take it from batches(keep=True)"


@functools.lru_cache(maxsize=256)
def _dense(dtype: tuple[int, int], shape: tuple[int, ...]) -> Layout:
    return Layout(0, dtype, shape, dense_strides(shape, dtype[1] // 8))


class Row(Facts):
    """The frame behind one row of a batch: its ring's name, and the attributes of a Frame."""

    def __init__(
        self, batch: _native.Batch, position: int, name: str, index: int, frame: Frame | None
    ) -> None:
        self.name, self.index, self._frame = name, index, frame
        held, self.transform = batch.read_facts(position, self)
        self._desc = contents(*held)[0]

    @property
    def frame(self) -> Frame:
        """The frame itself, in a batch that keeps its frames."""
        if self._frame is None:
            raise AttributeError(NOT_KEPT)
        return self._frame

    def to_source(self, boxes: Any) -> Any:
        """Maps boxes from this row to the frame's pixels as they are stored, without clipping.

        A box is left, top, right, bottom. boxes is one, which gives a tuple, or a NumPy, PyTorch or
        CuPy array with boxes along its last axis. Further columns, such as scores, are kept. Numbers
        of 16 bits, which cannot count a large image's pixels, become float32.
        """
        if not any(self.transform[0]):
            raise ValueError(
                "this row was cut by a box on the GPU, so its place is not known here: to map"
                " from it, cut with boxes that are on the host"
            )
        if not hasattr(boxes, "shape"):
            return (*(boxes[i] * step + start for i, step, start in self._edges()), *boxes[4:])
        if str(boxes.dtype).endswith("float16"):
            boxes = boxes.float() if hasattr(boxes, "float") else boxes.astype("float32")
        mapped = boxes * 1.0
        for edge, (index, step, start) in enumerate(self._edges()):
            mapped[..., edge] = boxes[..., index] * step + start
        return mapped

    def _edges(self) -> list[tuple[int, float, float]]:
        """For each edge of a box in the frame: the edge that it comes from, a factor and a sum."""
        return [
            ((0 if x else 1) + (2 if (x + y < 0) != is_far else 0), x + y, start)
            for is_far in (False, True)
            for x, y, start in self.transform
        ]

    def __repr__(self) -> str:
        return f"<gpuring.Row {self.index}: {self.name!r}, frame {self.sequence}>"


class Batch(Array):
    """A dense tensor with a row for each frame. It holds no slot itself.

    Array libraries see it as they see a Frame. It stays valid while it or any such view lives.
    """

    readonly = False
    _unjoined: Mapping[str, str] = {}
    _frames: Mapping[str, Frame] | None = None
    #: In a batch of crops: for each row of the batch that they were cut from, its rows here.
    spans: tuple[slice, ...] = ()

    def __init__(self, batch: _native.Batch, names: Sequence[str]) -> None:
        gpu, self._failures, dtype, shape = batch.fields()
        self._batch, self._frame_names = batch, names
        self._storage: _native.Batch | _native.Buffer = batch
        self._device = HOST if gpu < 0 else (CUDA, gpu)
        self._layout = _dense(dtype, shape)

    def __len__(self) -> int:
        return self._layout.shape[0]

    @functools.cached_property
    def names(self) -> tuple[str | None, ...]:
        """For each row of the tensor, the ring that it shows, or None if it got no frame."""
        if not self._failures and len(self._frame_names) == len(self):
            return tuple(self._frame_names)
        taken = {index: name for name, (index, reason, _) in self._outcomes if reason is None}
        return tuple(map(taken.get, range(len(self))))

    @property
    def fresh(self) -> tuple[bool, ...]:
        """For each row of the tensor, whether it got a frame."""
        return tuple(name is not None for name in self.names)

    @functools.cached_property
    def rows(self) -> tuple[Row, ...]:
        """The rows that got a frame."""
        frames = self._frames or {}
        return tuple(
            Row(self._batch, position, name, index, frames.get(name))
            for position, (name, (index, reason, _)) in enumerate(self._outcomes)
            if reason is None
        )

    @property
    def frames(self) -> Mapping[str, Frame]:
        """With keep=True, the frames by ring. They are closed when the loop goes on."""
        if self._frames is None:
            raise AttributeError(NOT_KEPT)
        return self._frames

    @property
    def failed(self) -> dict[str, str]:
        """The rings that cannot be joined, or whose frames could not be taken, and why."""
        refused = {name: reason for name, (_, reason, _) in self._outcomes if reason is not None}
        return {**self._unjoined, **refused}

    @property
    def _left_out(self) -> dict[str, str]:
        """As failed, but for empty boxes, whose filled rows are what was asked for."""
        return {
            name: reason
            for name, (index, reason, code) in self._outcomes
            if reason is not None and not (code == errno.ERANGE and index < len(self))
        }

    @property
    def _outcomes(self) -> Iterator[tuple[str, tuple[int, str | None, int]]]:
        return zip(self._frame_names, self._batch.outcomes(), strict=True)

    def copy(self, memory: Memory | None = None) -> "Batch":
        """A private copy in host memory, which is complete on return."""
        if not self._copies_to_host(memory):
            raise BufferError("a batch is copied only to the host: on the GPU, clone its array")
        nbytes = math.prod(self.shape) * self._layout.dtype[1] // 8
        other, source = Batch(self._batch, self._frame_names), self._storage
        other._unjoined, other._frames, other.spans = self._unjoined, self._frames, self.spans
        other._storage, other._device = _native.Buffer(nbytes, None), HOST
        if isinstance(source, _native.Batch):
            source.download(other._storage.address, nbytes)
        else:
            _native.gather(other._storage.address, source.address, nbytes, (1,), (0,))
        return other

    def _owner(self, stream: int | None = None) -> _native.Batch | _native.Buffer:
        if stream and self._device != HOST:
            self._batch.lend(stream)
        return self._storage

    def __repr__(self) -> str:
        return f"<gpuring.Batch {self.shape} {self.dtype}, {self.memory}>"
