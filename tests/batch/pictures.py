"""Random images in every format, laid out from FFmpeg's definitions of their names."""

import re

import numpy as np

PACKED_RGB = {"rgb24": "rgb", "bgr24": "bgr", "rgb48": "rgb", "bgr48": "bgr"}
PACKED_RGB |= {"rgba": "rgba", "bgra": "bgra", "rgba64": "rgba", "bgra64": "bgra"}


def bits_of(name):
    if name in PACKED_RGB:
        return 16 if name[-2:] in ("48", "64") else 8
    digits = re.fullmatch(r"(?:gray|p0|yuv...p|bayer_....)(\d+)", name)
    return int(digits[1]) if digits else 8


def subsampling_of(name):
    """How many pixels share a chroma sample, (down, across); None if it is not YUV."""
    if "420" in name or name in ("nv12", "p010", "p016"):
        return 2, 2
    return (1, 2) if "422" in name else (1, 1) if "444" in name else None


class Picture:
    """`channels` has the samples, and `data` the same with padding of noise around every row.

    Noise is the hardest picture to get right: a sample that is misplaced shows in full."""

    def __init__(self, format, height=23, width=37, seed=0, padding=6, channels=None, **fields):
        self.format, self.height, self.width, self.fields = format, height, width, fields
        self.bits, self.subsampling = bits_of(format), subsampling_of(format)
        self._random = np.random.default_rng([seed, height, width])
        shapes = [(height, width)] * (3 if format in PACKED_RGB else 1)
        if self.subsampling:
            shapes += [(-(-height // self.subsampling[0]), -(-width // self.subsampling[1]))] * 2
        self.channels = channels or [self._noise(shape) for shape in shapes]
        self.data, self.offsets, self.pitches = b"", [], []
        for plane in self._planes():
            rows = plane.reshape(len(plane), -1).astype("<u2" if self.bits > 8 else "u1").view("u1")
            rows = np.hstack([rows, self._random.integers(0, 256, (len(rows), padding), "u1")])
            self.data += bytes(padding)
            self.offsets.append(len(self.data))
            self.pitches.append(rows.shape[1])
            self.data += rows.tobytes()

    def _noise(self, shape):
        return self._random.integers(0, 1 << self.bits, shape)

    def _planes(self):
        name, channels = self.format, self.channels
        if name in PACKED_RGB:
            named = dict(zip("rgba", [*channels, self._noise(channels[0].shape)], strict=True))
            return [np.dstack([named[letter] for letter in PACKED_RGB[name]])]
        if name in ("yuyv422", "uyvy422"):
            y, u, v = channels
            y = np.hstack([y, self._noise((self.height, self.width % 2))])
            even, odd = y[:, 0::2], y[:, 1::2]
            return [np.dstack([even, u, odd, v] if name == "yuyv422" else [u, even, v, odd])]
        if name in ("nv12", "p010", "p016"):
            shift = 6 if name == "p010" else 0
            return [channels[0] << shift, np.dstack(channels[1:]) << shift]
        return channels
