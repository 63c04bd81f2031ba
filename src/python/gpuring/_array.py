"""Lending memory to array libraries."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _native
from ._desc import choose, dtype_name
from ._view import HOST, LEGACY_STREAM, Layout, Memory


class Array(_native.Exporter):
    """What a frame, a part, a plane and a batch offer to array libraries.

    Exporting makes few calls, since each one is slow on a core that has just woken.
    """

    readonly: bool
    _device: tuple[int, int]
    _layout: Layout

    def _owner(self, stream: int | None = None) -> _native.Hold | _native.Buffer | _native.Batch:
        """What keeps the memory valid, for a borrower that may name its stream."""
        raise NotImplementedError

    def copy(self, memory: Memory | None = None) -> "Array":
        raise NotImplementedError

    def _copies_to_host(self, memory: Memory | None) -> bool:
        return choose("memory", memory or self.memory, ("device", "host")) == "host"

    @property
    def memory(self) -> Memory:
        return "host" if self._device == HOST else "device"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> str:
        """A name such as "uint8" or "float32"."""
        return dtype_name(self._layout.dtype)

    @property
    def data_ptr(self) -> int:
        """The first element's address, for your own kernels. It does not keep the slot."""
        return self._owner().address + self._layout.offset

    def _view(self, stream: int | None = None) -> tuple[object, ...]:
        """The fields of a View."""
        owner, (offset, dtype, shape, strides) = self._owner(stream), self._layout
        return owner, owner.address + offset, self.readonly, self._device, dtype, shape, strides

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        array, device = self, self._device
        if dl_device is not None and tuple(dl_device) != device:
            if tuple(dl_device) != HOST or copy is False:
                raise BufferError(f"the frame is on DLPack device {device}, not {dl_device}")
            array = self.copy("host")
            # A writer who did not ask for a copy would take this one for the slot.
            array.readonly = not (copy or self.readonly) and type(self._owner()) is _native.Hold
        elif copy:
            array = self.copy()
        versioned = max_version is not None and max_version[0] >= 1
        return _native.export_dlpack(
            array._view(stream or LEGACY_STREAM), versioned, array is not self
        )

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        # NumPy comes here when the buffer is refused. Otherwise it would hide the reason, and
        # make an array of one object.
        return importlib.import_module("numpy").array(memoryview(self), dtype, copy=copy)

    def __reduce__(self) -> Any:
        raise TypeError(f"{self!r} cannot be pickled: the other process must read it from a ring")

    if TYPE_CHECKING:

        def __buffer__(self, flags: int) -> memoryview: ...
