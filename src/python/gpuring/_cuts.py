"""A detector's boxes, as the converter reads them."""

import array
from typing import Any, NamedTuple

from . import _native
from ._borrow import from_dlpack
from ._desc import DTYPES
from ._view import CUDA, View

_ELEMENTS = {DTYPES[name]: name for name in ("float32", "float16", "bfloat16")}
_SHAPE = "for each row of the batch, boxes has a list or an array of (left, top, right, bottom)"


class Boxes(NamedTuple):
    """Those of one row. converter.c reads this."""

    address: int
    number: int
    element: str
    box_stride: int
    edge_stride: int
    on_gpu: bool
    owner: object


_NONE = Boxes(0, 0, "float32", 0, 0, False, None)


def _borrow(boxes: Any, converter: _native.Converter) -> View | None:
    """A view if the kernel can read them where they lie. Its stream then waits for them."""
    device = CUDA, converter.gpu
    if not hasattr(boxes, "__dlpack_device__") or tuple(boxes.__dlpack_device__()) != device:
        return None
    if getattr(boxes, "requires_grad", False):  # which PyTorch would refuse to lend
        boxes = boxes.detach()
    view = from_dlpack(boxes, device, stream=converter.stream)
    steps = (step for step, extent in zip(view.strides, view.shape, strict=True) if extent > 1)
    return view if view.dtype in _ELEMENTS and all(step > 0 for step in steps) else None


def _in_place(view: View, row: int) -> Boxes:
    """row matters only if the view has all of them."""
    *_, number, edges = view.shape
    if edges < 4:
        raise ValueError(f"{_SHAPE}, and not {edges} numbers in each")
    address = view.address + (row * view.strides[0] if len(view.shape) == 3 else 0)
    box_stride, edge_stride = (max(step, 0) // view.itemsize for step in view.strides[-2:])
    return Boxes(address, number, _ELEMENTS[view.dtype], box_stride, edge_stride, True, view)


def _on_host(boxes: Any) -> Boxes:
    edges = array.array("f")
    for box in boxes.tolist() if hasattr(boxes, "tolist") else boxes:
        if not hasattr(box, "__len__") or len(box) < 4:
            raise ValueError(f"{_SHAPE}, and not of {box!r}")
        edges.extend(box[:4])
    return Boxes(edges.buffer_info()[0], len(edges) // 4, "float32", 4, 1, False, edges)


def _of_one_row(boxes: Any, converter: _native.Converter | None) -> Boxes:
    if boxes is not None and not hasattr(boxes, "__len__"):
        raise ValueError(f"{_SHAPE}, and not {boxes!r}")
    if boxes is None or not len(boxes):
        return _NONE
    view = converter and _borrow(boxes, converter)
    return _in_place(view, 0) if view and len(view.shape) == 2 else _on_host(boxes)


def boxes_of_rows(
    boxes: Any, total: int, rows: list[int], converter: _native.Converter | None
) -> list[Boxes]:
    """Reads some rows of a total. converter is None unless it can read boxes on the GPU."""
    if boxes is None or len(boxes) != total:
        given = "none" if boxes is None else len(boxes)
        raise ValueError(f"{_SHAPE}: the batch has {total} rows, and boxes has {given}")
    shape = tuple(getattr(boxes, "shape", ()))
    if converter and len(shape) == 3 and all(shape) and (view := _borrow(boxes, converter)):
        return [_in_place(view, row) for row in rows]
    if hasattr(boxes, "tolist"):
        boxes = boxes.tolist()
    return [_of_one_row(boxes[row], converter) for row in rows]
