"""Taking a batch apart into its tensors and a pickle of the rest, which is its outline."""

import io
import pickle
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import PackedSequence

_ALIGN = 256


class Place(NamedTuple):
    """Where a tensor lies in a slot, with no gaps. The offset counts bytes."""

    offset: int
    nbytes: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.offset + -(-self.nbytes // _ALIGN) * _ALIGN

    def view(self, slot: torch.Tensor) -> torch.Tensor:
        elements = slot[self.offset : self.offset + self.nbytes].view(self.dtype)
        return elements.as_strided(self.shape, self.strides)


def is_ordinary(tensor: torch.Tensor) -> bool:
    """Whether its elements lie in host memory, where its strides say."""
    return bool(
        tensor.is_cpu
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
        and type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


def _dressed(tensor: torch.Tensor, kind: type, requires_grad: bool, attributes: Any) -> Any:
    dressed = torch.Tensor._make_subclass(kind, tensor, requires_grad)
    vars(dressed).update(attributes)
    return dressed


def _packed(kind: type, data: torch.Tensor, sizes: list[int], *indices: Any) -> Any:
    return kind(data, torch.tensor(sizes, dtype=torch.int64, device="cpu"), *indices)


class _Splitter(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: dict[int, tuple[int, torch.Tensor]] = {}  # by id, with their numbers

    def persistent_id(self, value: Any) -> int | bytes | None:
        if not isinstance(value, torch.Tensor):
            return None
        if not is_ordinary(value):
            return pickle.dumps(value)
        if type(value) is not torch.Tensor or value.requires_grad:
            return None  # for reducer_override
        return self.tensors.setdefault(id(value), (len(self.tensors), value))[0]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            plain = value.as_subclass(torch.Tensor).detach()
            return _dressed, (plain, type(value), value.requires_grad, vars(value))
        if isinstance(value, PackedSequence):  # whose sizes must stay on the CPU
            return _packed, (type(value), value.data, value.batch_sizes.tolist(), *value[2:])
        return NotImplemented


class _Joiner(pickle.Unpickler):
    def __init__(self, outline: bytes, tensors: list[torch.Tensor], device: torch.device) -> None:
        super().__init__(io.BytesIO(outline))
        self._tensors, self._device = tensors, device

    def persistent_load(self, key: int | bytes) -> torch.Tensor:
        return self._tensors[key] if isinstance(key, int) else pickle.loads(key).to(self._device)


def split(batch: object) -> tuple[bytes, list[torch.Tensor]]:
    """Tensors that are not ordinary, such as sparse ones, stay in the outline."""
    outline = io.BytesIO()
    splitter = _Splitter(outline)
    splitter.dump(batch)
    return outline.getvalue(), [tensor for _, tensor in splitter.tensors.values()]


def join(outline: bytes, tensors: list[torch.Tensor], device: torch.device) -> Any:
    return _Joiner(outline, tensors, device).load()
