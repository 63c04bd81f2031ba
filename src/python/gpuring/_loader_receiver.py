"""A loader's trainer: taking batches from the workers' rings, one ring for each."""

import contextlib
import pickle
import secrets
from typing import Any, NamedTuple

import torch

from ._consumer import Consumer
from ._errors import EndOfStream, ProducerCrashedError
from ._frame import Frame
from ._inspect import ls
from ._loader_copier import Copier, copier_for
from ._loader_pickle import Place, join


class Settings(NamedTuple):
    pid: int
    workers: int
    slots: int
    device: torch.device
    pin_memory: bool


class _Arrival:
    """A batch that has been taken from a ring."""

    def __init__(self, worker: int, frame: Frame) -> None:
        self.worker, self.number, self._frame = worker, frame.source_number, frame

    def unload(self, copier: Copier) -> None:
        """Starts the copy, after which the slot goes back. It may be called again."""
        frame = self._frame
        if not frame.closed:
            places, self.outline = pickle.loads(memoryview(frame)[int(frame.metadata) :])
            self.tensors = copier.copy(torch.from_dlpack(frame), [Place(*p) for p in places])
            frame.close()


class Receiver:
    """Workers wait for it only between join() and leave(). The rings last as long as it does."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        ls()  # clears away what killed trainers left, whose names never come again
        prefix = f".loader-{settings.pid}-{secrets.token_hex(4)}"  # which "*" does not match
        self.names = [f"{prefix}-{worker}" for worker in range(settings.workers)]
        self._copier = copier_for(settings.device, settings.pin_memory)
        self._rings = [self._copier.create_ring(name, settings.slots) for name in self.names]
        self._consumers: list[Consumer[Frame]] = []
        self._ahead: _Arrival | None = None
        # Whose batch came after each worker's, last time. Workers drop out as their data ends.
        self._successors = [*range(1, settings.workers), 0]
        self._last = settings.workers - 1

    def join(self) -> None:
        if not self._consumers:
            stream = self._copier.stream
            # A failed copy's traceback may hold a frame.
            self._consumers = [r.consumer(stream=stream, max_holds=r.slots) for r in self._rings]

    def leave(self) -> None:
        consumers, self._consumers, self._ahead = self._consumers, [], None
        for consumer in consumers:
            consumer.close()

    def receive(self, worker: int, number: int) -> Any:
        """The batch of a ticket, which was published before the ticket was sent."""
        arrival = self._take(worker)
        while arrival.number != number:  # its ticket was lost, as to Ctrl-C
            arrival = self._take(worker)
        arrival.unload(self._copier)
        self._copier.hand_over(arrival.tensors)
        self._successors[self._last], self._last = worker, worker
        if self._ahead is None:
            self._look_ahead(self._successors[worker])
        return join(arrival.outline, arrival.tensors, self.settings.device)

    def _take(self, worker: int) -> _Arrival:
        if self._ahead and self._ahead.worker == worker:
            arrival, self._ahead = self._ahead, None
            return arrival
        while True:
            # PyTorch tells of deaths. An ending here is that of an earlier epoch's worker.
            with contextlib.suppress(EndOfStream, ProducerCrashedError):
                return _Arrival(worker, self._consumers[worker].acquire(0))

    def _look_ahead(self, worker: int) -> None:
        """Starts the next copy, so that it overlaps the step, even one that waits for the GPU.

        It asks PyTorch for nothing, which would run the sampler early.
        """
        with contextlib.suppress(TimeoutError, torch.cuda.OutOfMemoryError):
            self._ahead = self._take(worker)
            self._ahead.unload(self._copier)
