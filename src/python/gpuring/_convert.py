"""Turning frames into a model's input."""

import errno
import functools
import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _native
from ._batch import NOT_KEPT, Batch
from ._cuts import boxes_of_rows
from ._desc import DTYPES, choose, dtype_name, name_of_dtype
from ._frame import Frame
from ._options import stream_handle, text_or_none
from ._target import Target, borrow_writable, target_of
from ._typing import Unpack
from ._view import HOST, LEGACY_STREAM

Size = tuple[int, int]
Crop = tuple[int, int, int, int]
Box = tuple[float, ...]
_WHOLE = (0, 0, math.inf, math.inf)
_CHANNELS = {"mean", "std", "fill"}  # the options that have a value for each


class Options(TypedDict, total=False):
    """The keywords of Converter(), which RingSet.batches() takes too."""

    dtype: object
    fit: Literal["letterbox", "stretch", "cover"]
    antialias: bool
    raw_levels: bool
    both_fields: bool
    channels: Literal["rgb", "bgr"]
    layout: Literal["nchw", "nhwc"]
    scale: float
    mean: float | Iterable[float]
    std: float | Iterable[float]
    fill: int | Iterable[int]
    memory: Literal["device", "host", "auto"]
    gpu: int | str | None
    stream: object


def _for_each_channel(what: str, value: Any) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, Iterable) else (value,) * 3
    if len(values) != 3:
        raise ValueError(f"{what} is {value}, but must be one number or three")
    return values


def _start(memory: str = "auto", gpu: int | str | None = None, **options: Any) -> _native.Converter:
    options |= {name: _for_each_channel(name, options[name]) for name in _CHANNELS & options.keys()}
    if options.get("scale") == 0 or 0 in options.get("std", ()):  # the library's word for defaults
        raise ValueError("scale and std cannot be 0")
    if "fill" in options:
        if not all(0 <= level <= 255 for level in options["fill"]):
            raise ValueError(f"fill is {options['fill']}, but its levels must be from 0 to 255")
        options["fill"] = bytes(options["fill"])
    stream = options.pop("stream", None)
    options |= {
        "stream": stream_handle(stream),
        "stream_owner": stream,
        "scale": options.get("scale") or 0,
    }
    if choose("memory", memory, ("device", "host", "auto")) != "host":
        try:
            return _native.Converter("device", gpu=text_or_none(gpu), **options)
        except OSError as error:
            if error.errno != errno.ENODEV or memory == "device" or gpu is not None:
                raise
    return _native.Converter("host", **options)


class Conversion:
    """A native converter, and what its tensors are like."""

    def __init__(self, size: Size | None, options: Options, keeps_frames: bool) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if size is not None and not (isinstance(size, Sequence) and len(size) == 2 and all(size)):
            raise ValueError(f"size is {size!r}, but must be (height, width), or None")
        dtype = name_of_dtype(options.get("dtype", "float32"))
        given: Any = {**options, "dtype": dtype}
        self.native = _start(size=size or (0, 0), keeps_frames=keeps_frames, **given)
        self._dtype, self.has_size = DTYPES[dtype], size is not None
        self._row_shape = size and ((*size, 3) if options.get("layout") == "nhwc" else (3, *size))

    def target(self, out: object, fresh: object) -> Target | None:
        if out is None:
            if fresh is not None:
                raise ValueError("fresh goes with out: without it, see batch.fresh")
            return None
        if self._row_shape is None:
            raise ValueError("out needs a converter that has a size")
        return target_of(out, fresh, self.native, self._dtype, self._row_shape)


def like(out: object, size: Size | None, options: Options) -> tuple[Size | None, Options]:
    """Takes what the caller has left out from their tensor."""
    if out is None:
        return size, options
    view = borrow_writable("out", out, LEGACY_STREAM)
    if len(view.shape) != 4:
        raise ValueError(f"out has the shape {view.shape}, but must have four axes")
    shown: Options = {"dtype": dtype_name(view.dtype), "memory": "host"}
    if view.device != HOST:
        shown.update({"memory": "device", "gpu": view.device[1]})
    height, width = view.shape[1:3] if options.get("layout") == "nhwc" else view.shape[2:]
    return size or (height, width), {**shown, **options}


def checked_batch(taken: tuple[_native.Batch, str, object]) -> Batch:
    """Nobody may be looking at batch.failed, and a camera must not go missing in silence."""
    batch = Batch(taken[0], taken[1].split("/"))
    if batch._failures:
        _warn_of_failures(batch, "a frame of ring", stacklevel=6)
    return batch


def _warn_of_failures(batch: Batch, what: str, stacklevel: int) -> None:
    for name, reason in batch._left_out.items():
        message = f"{what} {name!r} was left out of its batch: {reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=stacklevel)


def _box_of_crop(crop: object) -> Box:
    """Corners come as floats, or in arrays and their lists, and would cut the wrong place here."""
    if crop is None:
        return _WHOLE
    if not (
        isinstance(crop, tuple)
        and len(crop) == 4
        and all(isinstance(number, numbers.Integral) for number in crop)
    ):
        raise TypeError(
            f"crops takes tuples of four integers, (x, y, width, height), and not {crop!r}: for "
            "(left, top, right, bottom), as to_source() gives, use boxes="
        )
    x, y, width, height = map(int, crop)
    return x, y, x + width, y + height


def _box_of(box: Any) -> Box:
    if box is None:
        return _WHOLE
    if not isinstance(box, Iterable) or len(edges := tuple(box)) < 4:
        raise ValueError(f"boxes has {box!r}, but must be a list of (left, top, right, bottom)")
    return edges[:4]


def _boxes_of(crops: Iterable[object] | None, boxes: Any) -> list[Box] | None:
    if boxes is None:
        return None if crops is None else list(map(_box_of_crop, crops))
    if crops is not None:
        raise TypeError("give crops or boxes, not both")
    return list(map(_box_of, boxes.tolist() if hasattr(boxes, "tolist") else boxes))


class Converter:
    """Crops, turns upright, converts to RGB, resizes and normalises frames, in one kernel.

    size is (height, width), or None for that of each call's first frame. The defaults are
    dtype="float32", fit="letterbox", antialias=False, channels="rgb" and layout="nchw". An element is
    (level * scale - mean) / std, where levels run from 0 to 1, and scale is 1, or 255 for uint8. fill
    is the border's colour, 114 of 255. memory="auto" works on the GPU if there is one, and else on
    the CPU. gpu is as in create(), and stream as in Ring.consumer().

    HDR and wide-gamut frames become SDR BT.709, unless raw_levels=True. Of an interlaced frame only
    the earlier field is read, unless both_fields=True.
    """

    def __init__(self, size: Size | None = None, **options: Unpack[Options]) -> None:
        self._conversion = Conversion(size, options, keeps_frames=True)

    def __call__(
        self,
        frames: Batch | Frame | Sequence[Frame] | Mapping[str, Frame],
        *,
        boxes: Any = None,
        crops: Sequence[Crop | None] | None = None,
        out: object = None,
        fresh: object = None,
    ) -> Batch:
        """Converts open frames, which stay open. A lone frame that cannot be taken raises an error.

        boxes has (left, top, right, bottom) for each frame, or for each row to make from a lone
        frame, as Row.to_source() gives them. crops has tuples of (x, y, width, height) in their
        place. None is the whole frame, and an empty box gives a filled row. out and fresh are as in
        RingSet.batches(), but frames go to the rows in their order, and the rest are filled.

        frames may also be a Batch from batches(keep=True). boxes then has any number of boxes for
        each of its rows, in that batch's coordinates, and they may stay on the GPU. The result has
        a row for each box, and its spans say which came from which.
        """
        if isinstance(frames, Batch):
            if crops is not None:
                raise TypeError("a batch is cut by boxes, not by crops")
            return self._cut(frames, boxes, self._conversion.target(out, fresh))
        cuts = _boxes_of(crops, boxes)
        if isinstance(frames, Mapping):
            names, chosen = tuple(frames), list(frames.values())
        else:
            copies = 1 if cuts is None else len(cuts)
            chosen = [frames] * copies if isinstance(frames, Frame) else list(frames)
            names = tuple(map(str, range(len(chosen))))
        if cuts is None:
            cuts = [_WHOLE] * len(chosen)
        if len(cuts) != len(chosen):
            what = "boxes" if crops is None else "crops"
            raise ValueError(f"there are {len(cuts)} {what} for {len(chosen)} frames")

        native, target = self._conversion.native, self._conversion.target(out, fresh)
        holds = map(functools.partial(_hold_for, native.stream), chosen)
        batch = Batch(native.convert(tuple(zip(holds, cuts, strict=True)), target), names)
        if batch._failures:
            if isinstance(frames, Frame) and "0" in batch._left_out:
                raise ValueError(batch.failed["0"])
            _warn_of_failures(batch, "frame", stacklevel=3)
        return batch

    def _cut(self, source: Batch, boxes: Any, target: Target | None) -> Batch:
        if source._frames is None:
            raise ValueError(NOT_KEPT)
        native = self._conversion.native
        rows = sorted(
            (index, position, name)
            for position, (name, (index, reason, _)) in enumerate(source._outcomes)
            if reason is None
        )
        reader = native if self._conversion.has_size else None
        found = boxes_of_rows(boxes, len(source), [index for index, _, _ in rows], reader)
        counts, cuts, names = [0] * len(source), [], []
        for (index, position, name), own in zip(rows, found, strict=True):
            if own.number:
                counts[index] = own.number
                cuts.append((_hold_for(native.stream, source._frames[name]), position, own))
                names += [name] * own.number
        if target and len(names) > target.rows:
            raise ValueError(f"there are {len(names)} boxes, and out has {target.rows} rows")
        batch = Batch(native.cut(source._batch, tuple(cuts), target), names)
        ends = itertools.accumulate(counts, initial=0)
        batch.spans = tuple(itertools.starmap(slice, itertools.pairwise(ends)))
        if batch._failures:
            _warn_of_failures(batch, "a box of ring", stacklevel=4)
        return batch


def _hold_for(stream: int, frame: Frame) -> _native.Hold:
    """The frame's hold, which must now last until the work on stream is done."""
    if not isinstance(frame, Frame):
        raise TypeError(f"only a Frame can be converted, not a {type(frame).__name__}")
    hold = frame._owner()
    if not isinstance(hold, _native.Hold):
        raise TypeError("a copy cannot be converted: convert the frame while it is open")
    if stream != _native.NO_STREAM and hold.stream not in (stream, _native.NO_STREAM):
        frame._use_on_another_stream(hold, stream)
    return hold
