"""A loader's worker: collating a batch into a slot.

A frame holds the batch's tensors, and then a pickle of their places and the batch's outline. Its
metadata says where that pickle starts, and its source number is on the batch's ticket.
"""

import contextlib
import functools
import pickle
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import collate, collate_tensor_fn, default_collate_fn_map

from . import _ring
from ._desc import Bytes
from ._loader_pickle import Place, is_ordinary, split
from ._producer import Producer
from ._writable import WritableFrame


def _place(tensor: torch.Tensor, offset: int) -> Place:
    """It keeps the order of the axes, as in channels_last, but not a slice's gaps."""
    like = tensor if tensor.is_contiguous() else torch.empty_like(tensor, device="meta")
    return Place(offset, tensor.nbytes, tensor.dtype, tuple(tensor.shape), like.stride())


class _Slot:
    """A reserved frame, which is filled from its start."""

    def __init__(self, frame: WritableFrame) -> None:
        self.frame, self.bytes, self._used = frame, torch.from_dlpack(frame), 0
        self._stacked: dict[int, tuple[Place, torch.Tensor]] = {}  # by id

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype, device: str) -> torch.Tensor:
        """A tensor in the slot, if there is room."""
        place = _place(torch.empty(shape, dtype=dtype, device="meta"), self._used)
        if place.end > len(self.bytes):
            return torch.empty(shape, dtype=dtype, device=device)
        tensor, self._used = place.view(self.bytes), place.end
        self._stacked[id(tensor)] = place, tensor
        return tensor

    def write(self, outline: bytes, tensors: list[torch.Tensor]) -> int:
        """Copies in what is not there yet, and gives 0. Or else it gives the size that it needs."""
        places, end = [], self._used
        for tensor in tensors:
            stacked = self._stacked.get(id(tensor))
            places.append(stacked[0] if stacked else _place(tensor, end))
            end = max(end, places[-1].end)
        index = pickle.dumps(([tuple(place) for place in places], outline))
        size = end + len(index)
        if size > len(self.bytes):
            return size
        for tensor, place in zip(tensors, places, strict=True):
            if id(tensor) not in self._stacked:
                place.view(self.bytes).copy_(tensor)
        memoryview(self.frame)[end:size] = index
        self.frame.desc, self.frame.metadata = Bytes(size), b"%d" % end
        return 0


def _stack(empty: Callable[..., torch.Tensor], samples: Sequence[torch.Tensor], **how: Any) -> Any:
    """Stands in for PyTorch's way with tensors, which makes a shared file for each."""
    first = samples[0]
    if not is_ordinary(first):
        return collate_tensor_fn(samples, **how)
    out = empty((len(samples), *first.shape), dtype=first.dtype, device="cpu")
    return torch.stack(samples, out=out)


class Sender:
    """The workers' collate_fn. It gives a ticket: the worker's number, and the frame's."""

    _worker: int
    _number: int
    _stacks: bool  # unless the program has registered its own way with tensors

    def __init__(self, names: list[str], collate_fn: Callable[[Any], Any]) -> None:
        self._names, self._collate_fn = names, collate_fn
        self._producer: Producer | None = None

    def __call__(self, samples: Any) -> tuple[int, int]:
        producer = self._producer = self._producer or self._start()
        with contextlib.ExitStack() as frames:
            if self._collate_fn is default_collate and self._stacks:
                slot = _Slot(frames.enter_context(producer.reserve()))
                ways = default_collate_fn_map | {
                    torch.Tensor: functools.partial(_stack, slot.empty)
                }
                outline, tensors = split(collate(samples, collate_fn_map=ways))
            else:  # which may keep what it makes, so that cannot lie in a slot
                outline, tensors = split(self._collate_fn(samples))
                slot = _Slot(frames.enter_context(producer.reserve()))
            while size := slot.write(outline, tensors):
                # Some room to spare, or a longer string would double the ring.
                small, larger = slot.frame, Bytes(size + size // 16)
                tensors = [tensor.clone() for tensor in tensors]  # some lie in the small slot
                small.cancel()
                slot = _Slot(frames.enter_context(producer.reserve(larger)))
            self._number = slot.frame.source_number = self._number + 1
        return self._worker, self._number

    def _start(self) -> Producer:
        self._worker = get_worker_info().id
        self._number = secrets.randbits(62)  # unlike those of an earlier epoch's worker
        self._stacks = default_collate_fn_map[torch.Tensor] is collate_tensor_fn
        if self._stacks:  # for a collate_fn that calls default_collate
            default_collate_fn_map[torch.Tensor] = functools.partial(_stack, torch.empty)
        while True:
            with contextlib.suppress(TimeoutError):  # the trainer is stopped
                return _ring.open(self._names[self._worker], 0).producer()
