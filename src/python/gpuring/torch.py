"""PyTorch's DataLoader, with rings to carry the batches.

PyTorch's own iterator still starts, seeds, feeds and watches the workers, so the order and the
batches are its own. Only a ticket for each batch goes through its queue.
"""

import copy
import os
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import torch
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter, _SingleProcessDataLoaderIter

from ._loader_pickle import join, split
from ._loader_receiver import Receiver, Settings
from ._loader_sender import Sender
from ._loader_spawn import never_hanging

__all__ = ["DataLoader"]

_T_co = TypeVar("_T_co", covariant=True)


class DataLoader(torch.utils.data.DataLoader, Generic[_T_co]):  # type: ignore[misc]
    """Takes the arguments of torch.utils.data.DataLoader, and gives the same batches.

    Every tensor of a batch arrives on device, ready for the stream that is current. "cuda" is the
    GPU that is current when an epoch starts. The default is the CPU, where pin_memory applies.
    """

    def __init__(
        self,
        dataset: Any,
        *args: Any,
        device: torch.device | str | int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dataset, *args, **kwargs)
        self.device = torch.device("cpu" if device is None else device)
        self._idle: list[Receiver] = []  # kept between epochs, since pinning is slow

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def _get_iterator(self) -> Iterator[Any]:
        device = torch.device(self.device)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        if self.num_workers == 0:
            return _WithoutWorkers(self, device)
        self.check_worker_number_rationality()
        return _WithWorkers(self, device)


class _WithoutWorkers(_SingleProcessDataLoaderIter):  # type: ignore[misc]
    def __init__(self, loader: DataLoader[Any], device: torch.device) -> None:
        super().__init__(loader)
        self._device = device

    def _next_data(self) -> Any:
        batch, device = super()._next_data(), self._device
        if device.type == "cpu":
            return batch
        outline, tensors = split(batch)
        return join(outline, [t.to(device, non_blocking=self._pin_memory) for t in tensors], device)


class _WithWorkers(_MultiProcessingDataLoaderIter):  # type: ignore[misc]
    _receiver: Receiver | None = None

    def __init__(self, loader: DataLoader[Any], device: torch.device) -> None:
        pins = loader.pin_memory and device.type == "cpu" and torch.cuda.is_available()
        slots = loader.prefetch_factor + 1  # one is being uploaded
        settings = Settings(os.getpid(), loader.num_workers, slots, device, pins)
        self._idle = loader._idle
        idle = self._idle.pop() if self._idle else None
        self._receiver = idle if idle and idle.settings == settings else Receiver(settings)

        inner = copy.copy(loader)
        inner.collate_fn = Sender(self._receiver.names, loader.collate_fn)
        inner.multiprocessing_context = never_hanging(loader.multiprocessing_context)
        inner.pin_memory = False
        super().__init__(inner)

    def _reset(self, loader: DataLoader[Any], first_iter: bool = False) -> None:
        if self._receiver:
            self._receiver.leave()  # persistent workers first finish the batches that nobody wants
        super()._reset(loader, first_iter)

    def _next_index(self) -> Any:
        if self._receiver:
            self._receiver.join()  # they have, and get the new epoch's first task after this
        return super()._next_index()

    def _next_data(self) -> Any:
        ticket = super()._next_data()
        if not self._receiver:
            raise StopIteration
        return self._receiver.receive(*ticket)

    def _shutdown_workers(self) -> None:
        receiver, self._receiver = self._receiver, None
        if receiver and receiver.settings.pid == os.getpid():
            try:
                receiver.leave()  # a worker may be waiting for a slot
            finally:
                super()._shutdown_workers()
            self._idle[:] = [receiver]
