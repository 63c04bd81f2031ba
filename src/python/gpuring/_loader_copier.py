"""Copying a batch's tensors out of a slot, beside the training step.

Each tensor gets its own memory, so that keeping the labels does not keep the pictures.
"""

import collections
import ctypes
import threading
from typing import Any

import torch

from ._loader_pickle import Place
from ._ring import Ring, create

_FIRST_SLOT_SIZE = 1 << 16
_WORTH_A_THREAD = 1 << 20  # bytes
_STEPS_AHEAD = 4  # of the GPU, at most. Each keeps a batch's memory there.


class Copier:
    """For any device. Its copies have finished when they return."""

    stream: torch.cuda.Stream | None = None

    def __init__(self, device: torch.device, pin_memory: bool) -> None:
        self._device, self._pin_memory = device, pin_memory

    def create_ring(self, name: str, slots: int, **cuda: Any) -> Ring:
        return create(name, _FIRST_SLOT_SIZE, grow=True, slots=slots, memory="host", **cuda)

    def copy(self, slot: torch.Tensor, places: list[Place]) -> list[torch.Tensor]:
        return [self._empty(place).copy_(place.view(slot)) for place in places]

    def hand_over(self, tensors: list[torch.Tensor]) -> None:
        """Makes copies safe to use."""

    def _empty(self, place: Place) -> torch.Tensor:
        where = {"device": self._device, "pin_memory": self._pin_memory}
        return torch.empty_strided(place.shape, place.strides, dtype=place.dtype, **where)


class _HostCopier(Copier):
    """Copies on a thread, whose view keeps the slot."""

    _thread: threading.Thread | None = None

    def copy(self, slot: torch.Tensor, places: list[Place]) -> list[torch.Tensor]:
        def fill() -> None:
            for tensor, place in zip(tensors, places, strict=True):
                ctypes.memmove(tensor.data_ptr(), slot.data_ptr() + place.offset, place.nbytes)

        tensors = [self._empty(place) for place in places]
        self.hand_over([])
        if len(slot) < _WORTH_A_THREAD:
            fill()
        else:
            thread = threading.Thread(target=fill, name="gpuring-copy")
            thread.start()
            self._thread = thread
        return tensors

    def hand_over(self, tensors: list[torch.Tensor]) -> None:
        if self._thread:
            self._thread.join()


class _Uploader(Copier):
    """Copies on a stream of its own, for which the ring waits before it reuses the slot."""

    stream: torch.cuda.Stream

    def __init__(self, device: torch.device, pin_memory: bool) -> None:
        super().__init__(device, pin_memory)
        self.stream = torch.cuda.Stream(device)
        self._steps = collections.deque(
            torch.cuda.Event(blocking=True) for _ in range(_STEPS_AHEAD)
        )

    def create_ring(self, name: str, slots: int, **cuda: Any) -> Ring:
        with torch.cuda.device(self._device):
            return super().create_ring(name, slots, for_gpu=True, gpu=self._device.index)

    def copy(self, slot: torch.Tensor, places: list[Place]) -> list[torch.Tensor]:
        with torch.cuda.stream(self.stream):
            return [self._empty(p).copy_(p.view(slot), non_blocking=True) for p in places]

    def hand_over(self, tensors: list[torch.Tensor]) -> None:
        trainer, oldest = torch.cuda.current_stream(self._device), self._steps[0]
        oldest.synchronize()
        oldest.record(trainer)
        self._steps.rotate(-1)
        trainer.wait_stream(self.stream)
        for tensor in tensors:
            tensor.record_stream(trainer)  # or a later upload could reuse it under the step


def copier_for(device: torch.device, pin_memory: bool) -> Copier:
    return {"cpu": _HostCopier, "cuda": _Uploader}.get(device.type, Copier)(device, pin_memory)
