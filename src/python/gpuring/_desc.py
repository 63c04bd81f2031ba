"""What a frame holds: an image, a tensor or plain bytes."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Literal, TypeVar

from . import _native

_T = TypeVar("_T")

_FLOAT8 = ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")

# DLPack's type code, and bits.
DTYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    **{f"complex{bits}": (5, bits) for bits in (32, 64, 128)},
    "bool": (6, 8),
    **{f"float8_{kind}": (code, 8) for code, kind in enumerate(_FLOAT8, 7)},
}
_DTYPE_NAMES = {value: name for name, value in DTYPES.items()}

Orientation = Literal[
    "upright",
    "flip-left-right",
    "rotate-180",
    "flip-top-bottom",
    "transpose",
    "rotate-90",
    "transverse",
    "rotate-270",
]


def choose(what: str, value: _T, choices: Sequence[_T]) -> _T:
    if value not in choices:
        raise ValueError(f"{what} is {value!r}, but must be one of {list(choices)}")
    return value


def dtype_name(dtype: tuple[int, int]) -> str:
    if dtype not in _DTYPE_NAMES:
        raise TypeError(f"DLPack type {dtype[0]} with {dtype[1]} bits is not supported")
    return _DTYPE_NAMES[dtype]


def name_of_dtype(dtype: object) -> str:
    """For a name, or a NumPy, PyTorch, CuPy or JAX dtype."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def _integers(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(map(operator.index, values))


@dataclass(frozen=True)
class Bytes:
    """Plain bytes."""

    nbytes: int
    _packed = bytes(_native.DESC_SIZE)

    def __post_init__(self) -> None:
        if operator.index(self.nbytes) < 0:
            raise ValueError(f"a frame cannot hold {self.nbytes} bytes")


@dataclass(frozen=True, init=False)
class Tensor:
    """An array of up to 8 dimensions. Strides count elements, and are row-major by default.

    dtype is a name such as "float32", or a NumPy, PyTorch, CuPy or JAX dtype.
    """

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...]
    nbytes: int = field(init=False, repr=False, compare=False)
    _packed: bytes = field(init=False, repr=False, compare=False)

    def __init__(
        self, shape: Iterable[int], dtype: object, strides: Iterable[int] | None = None
    ) -> None:
        # A Python type is not a dtype, so "float" and "int" are refused too.
        name = choose("dtype", name_of_dtype(dtype), list(DTYPES))
        strides = None if strides is None else _integers(strides)
        packed, nbytes = _native.pack_tensor(DTYPES[name], _integers(shape), strides)
        vars(self).update(_native.unpack(packed)[1], dtype=name, nbytes=nbytes, _packed=packed)


@dataclass(frozen=True)
class Image:
    """A picture in one of FFmpeg's pixel formats, such as "rgb24" or "nv12".

    Planes follow one another with their rows padded to pitch_align, unless offsets and pitches
    (in bytes) place them. None and 0 mean unknown. matrix, primaries and transfer are ITU-T H.273
    codes. orientation is what to do to the pixels to see them upright; rotations are clockwise.
    """

    format: str
    width: int
    height: int
    _: KW_ONLY
    pitch_align: InitVar[int] = 0
    offsets: tuple[int, ...] = ()
    pitches: tuple[int, ...] = ()
    rate: tuple[int, int] = (0, 0)
    aspect: tuple[int, int] = (0, 0)
    interlace: Literal["progressive", "top-first", "bottom-first"] | None = None
    range: Literal["limited", "full"] | None = None
    siting: Literal["left", "center", "top-left"] | None = None
    matrix: int = 0
    primaries: int = 0
    transfer: int = 0
    orientation: Orientation | None = None
    nbytes: int = field(init=False, repr=False, compare=False)
    _packed: bytes = field(init=False, repr=False, compare=False)

    def __post_init__(self, pitch_align: int) -> None:
        offsets, pitches = _integers(self.offsets) or None, _integers(self.pitches) or None
        fields = vars(self) | {"offsets": offsets, "pitches": pitches, "pitch_align": pitch_align}
        packed, nbytes = _native.pack_image(**fields)
        vars(self).update(_native.unpack(packed)[1], nbytes=nbytes, _packed=packed)


Desc = Image | Tensor | Bytes


def unpack(packed: bytes, used: int) -> Desc:
    content, fields = _native.unpack(packed)
    if content == "tensor":
        return Tensor(fields["shape"], dtype_name(fields["dtype"]), fields["strides"])
    return Image(**fields) if content == "image" else Bytes(used)
