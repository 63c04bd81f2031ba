"""The caller's own tensor, as the place for a batch."""

from typing import Any, NamedTuple

from . import _native
from ._borrow import from_dlpack
from ._desc import DTYPES, dtype_name
from ._view import CPU, CUDA, CUDA_HOST, HOST, UINT8, View


class Target(NamedTuple):
    """converter.c reads this."""

    address: int
    rows: int
    fresh_address: int
    views: tuple[View, ...]  # which keep the memory valid


def borrow_writable(what: str, array: Any, stream: int) -> View:
    """If the array is on the GPU, stream waits for it."""
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{what} is a {type(array).__name__}, which does not offer DLPack")
    kind, ordinal = array.__dlpack_device__()
    if kind in (CPU, CUDA_HOST):
        view = from_dlpack(array, HOST)
    else:
        view = from_dlpack(array, (int(kind), ordinal), stream=stream)
    if view.readonly or not view.is_dense or 0 in view.shape:
        raise ValueError(f"{what} must be writable, contiguous and not empty")
    return view


def _summary(dtype: tuple[int, int], shape: tuple[int, ...], device: tuple[int, int]) -> str:
    return f"{dtype_name(dtype)} {shape} on {'the host' if device == HOST else f'GPU {device[1]}'}"


def _check(what: str, view: View, *wanted: Any) -> None:
    found = view.dtype, view.shape, view.device
    if found != wanted:
        raise ValueError(f"{what} is {_summary(*found)}, but must be {_summary(*wanted)}")


def target_of(
    out: object, fresh: object, converter: _native.Converter, dtype: object, row: tuple[int, ...]
) -> Target:
    device = HOST if converter.gpu < 0 else (CUDA, converter.gpu)
    tensor = borrow_writable("out", out, converter.stream)
    rows = tensor.shape[0] if len(tensor.shape) == 4 else 1
    _check("out", tensor, dtype, (rows, *row), device)
    if fresh is None:
        return Target(tensor.address, rows, 0, (tensor,))
    mask = borrow_writable("fresh", fresh, converter.stream)
    _check("fresh", mask, UINT8 if mask.dtype == UINT8 else DTYPES["bool"], (rows,), device)
    return Target(tensor.address, rows, mask.address, (tensor, mask))
