"""The caller's own tensor, as the place for a batch."""

from typing import Any, NamedTuple

from ._borrow import from_dlpack
from ._desc import DTYPES, dtype_name
from ._view import CPU, CUDA_HOST, HOST, View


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


def _check(
    what: str, view: View, dtype: tuple[int, int], shape: tuple[int, ...], device: tuple[int, int]
) -> None:
    if (view.dtype, view.shape, view.device) != (dtype, shape, device):
        raise ValueError(
            f"{what} is {_summary(view.dtype, view.shape, view.device)},"
            f" but must be {_summary(dtype, shape, device)}"
        )


def target_of(
    out: View,
    fresh: View | None,
    dtype: tuple[int, int],
    row_shape: tuple[int, ...],
    device: tuple[int, int],
) -> Target:
    rows = out.shape[0] if len(out.shape) == 4 else 1
    _check("out", out, dtype, (rows, *row_shape), device)
    if fresh is None:
        return Target(out.address, rows, 0, (out,))
    mask_dtype = DTYPES["uint8"] if fresh.dtype == DTYPES["uint8"] else DTYPES["bool"]
    _check("fresh", fresh, mask_dtype, (rows,), device)
    return Target(out.address, rows, fresh.address, (out, fresh))
