"""Turning frames into a model's input."""

import errno
import functools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

from . import _native
from ._batch import Batch
from ._desc import DTYPES, choose, dtype_name, name_of_dtype
from ._frame import Frame
from ._member import stream_handle
from ._target import Target, borrow_writable, target_of
from ._typing import Unpack
from ._view import CUDA, HOST, LEGACY_STREAM, MEMORIES

Size = tuple[int, int]
Crop = tuple[int, int, int, int]
Fit = Literal["letterbox", "stretch", "cover"]  # in the order of the C enum
_ELEMENTS = ("float32", "float16", "bfloat16", "uint8")
_WHOLE = (0, 0, 0, 0)


class Options(TypedDict, total=False):
    """The keywords of Converter(), which RingSet.batches() takes too."""

    dtype: object
    fit: Fit
    antialias: bool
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


def _numbers(options: Options) -> tuple[object, ...]:
    """The library would take a zero for its default."""
    scale, std = options.get("scale"), _for_each_channel("std", options.get("std", 1))
    fill = _for_each_channel("fill", options.get("fill", 114))
    if scale == 0 or 0 in std:
        raise ValueError("scale and std cannot be 0")
    if not all(0 <= level <= 255 for level in fill):
        raise ValueError(f"fill is {fill}, but its levels must be from 0 to 255")
    return scale or 0, _for_each_channel("mean", options.get("mean", 0)), std, fill


class Conversion:
    """A native converter, and what its tensors are like."""

    def __init__(self, size: Size | None, options: Options, keeps_frames: bool) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if size is not None and not (isinstance(size, Sequence) and len(size) == 2 and all(size)):
            raise ValueError(f"size is {size!r}, but must be (height, width), or None")
        dtype = name_of_dtype(options.get("dtype", "float32"))
        nhwc = choose("layout", options.get("layout", "nchw"), ("nchw", "nhwc"))
        choose("dtype", dtype, _ELEMENTS)
        code, bits = DTYPES[dtype]
        settings = (
            keeps_frames,
            size or (0, 0),
            bits * 256 + code,
            choose("fit", options.get("fit", "letterbox"), get_args(Fit)),
            choose("channels", options.get("channels", "rgb"), ("rgb", "bgr")),
            nhwc,
            options.get("antialias", False),
            *_numbers(options),
        )
        self.native = _start(options, settings)
        self._dtype = DTYPES[dtype]
        self._row_shape = size and ((*size, 3) if nhwc else (3, *size))

    def target(self, out: object, fresh: object) -> Target | None:
        if out is None:
            if fresh is not None:
                raise ValueError("fresh goes with out: without it, see batch.fresh")
            return None
        if self._row_shape is None:
            raise ValueError("out needs a converter that has a size")
        gpu, stream = self.native.gpu, self.native.stream
        tensor = borrow_writable("out", out, stream)
        mask = None if fresh is None else borrow_writable("fresh", fresh, stream)
        device = HOST if gpu < 0 else (CUDA, gpu)
        return target_of(tensor, mask, self._dtype, self._row_shape, device)


def _start(options: Options, settings: tuple[object, ...]) -> _native.Converter:
    memory, gpu, stream = options.get("memory", "auto"), options.get("gpu"), options.get("stream")
    choose("memory", memory, (*MEMORIES, "auto"))
    cuda = (None if gpu is None else str(gpu), stream_handle(stream), stream)
    if memory != "host":
        try:
            return _native.Converter(MEMORIES.index("device"), *cuda, *settings)
        except OSError as error:
            if error.errno != errno.ENODEV or memory == "device" or gpu is not None:
                raise
    return _native.Converter(MEMORIES.index("host"), None, _native.NO_STREAM, None, *settings)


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


def checked_batch(native: _native.Batch) -> Batch:
    """Nobody may be looking at batch.failed, and a camera must not go missing in silence."""
    batch = Batch(native)
    if batch._failures:
        for name, reason in batch.failed.items():
            message = f"a frame of ring {name!r} was left out of its batch: {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
    return batch


class Converter:
    """Crops, turns upright, converts to RGB, resizes and normalises frames, in one kernel.

    size is (height, width), or None for that of each call's first frame. The defaults are
    dtype="float32", fit="letterbox", antialias=False, channels="rgb" and layout="nchw". An element is
    (level * scale - mean) / std, where levels run from 0 to 1, and scale is 1, or 255 for uint8. fill
    is the border's colour, 114 of 255. memory="auto" works on the GPU if there is one, and else on
    the CPU. gpu is as in create(), and stream as in Ring.consumer().
    """

    def __init__(self, size: Size | None = None, **options: Unpack[Options]) -> None:
        self._conversion = Conversion(size, options, keeps_frames=True)

    def __call__(
        self,
        frames: Frame | Sequence[Frame] | Mapping[str, Frame],
        *,
        crops: Sequence[Crop | None] | None = None,
        out: object = None,
        fresh: object = None,
    ) -> Batch:
        """Converts open frames, which stay open. A lone frame that cannot be taken raises an error.

        crops has (x, y, width, height) for each frame, or for each row to make from a lone frame.
        out and fresh are as in RingSet.batches(), but frames go to the rows in their order.
        """
        if isinstance(frames, Mapping):
            names, chosen = tuple(frames), list(frames.values())
        else:
            copies = 1 if crops is None else len(crops)
            chosen = [frames] * copies if isinstance(frames, Frame) else list(frames)
            names = tuple(map(str, range(len(chosen))))
        if crops is None:
            crops = [None] * len(chosen)
        if len(crops) != len(chosen):
            raise ValueError(f"there are {len(crops)} crops for {len(chosen)} frames")

        native, target = self._conversion.native, self._conversion.target(out, fresh)
        holds = map(functools.partial(_hold_for, native.stream), chosen)
        sources = tuple(zip(holds, (_WHOLE if c is None else tuple(c) for c in crops), strict=True))
        batch = Batch(native.convert(sources, names, target))
        if isinstance(frames, Frame) and len(chosen) == batch._failures == 1:
            raise ValueError(batch.failed["0"])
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
