"""What a row should be, in float64. It shares no method with the kernel: each axis is resized by
a matrix, the result is turned afterwards, and colour comes from inverting the standards' equations."""

import math
from fractions import Fraction

import numpy as np
from library import BOTTOM_FIRST, BT709, BT2020, COVER, HLG, LETTERBOX, P3, PQ, STRETCH, TOP_FIRST

LIMITED, FULL = 1, 2
LEFT, CENTER, TOP_LEFT = 1, 2, 3
RED_AND_BLUE = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 5: (0.299, 0.114), 6: (0.299, 0.114)}
RED_AND_BLUE |= {7: (0.212, 0.087), 9: (0.2627, 0.0593)}
PRIMARIES = {
    BT709: [(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)],
    BT2020: [(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)],
    P3: [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)],
}
TURNS = {
    0: lambda a: a,
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


def demosaic(picture):
    raw, pattern = picture.channels[0], np.array(list(picture.format[6:10])).reshape(2, 2)
    colours = np.tile(pattern, raw.shape)[: picture.height, : picture.width]
    planes = []
    for colour in "rgb":
        taps = np.array(
            [[0, 1, 0], [1, 4, 1], [0, 1, 0]] if colour == "g" else np.outer([1, 2, 1], [1, 2, 1])
        )
        sparse = np.pad(raw * (colours == colour), 1, "reflect")
        windows = np.lib.stride_tricks.sliding_window_view(sparse, (3, 3))
        planes.append((windows * taps).sum((2, 3)) / 4)
    return planes


def resizer(samples, start, length, resized, spacing, position, antialias):
    """The weight of each sample in each pixel. Sample k lies at pixel position + k x spacing."""
    centres = start + (np.arange(resized) + 0.5) * length / resized - 0.5
    places = position + spacing * np.arange(samples)
    reach = max(spacing, length / resized if antialias else 0)
    weights = np.maximum(0, 1 - abs(places - centres[:, None]) / reach)
    weights *= (places > start - spacing) & (places < start + length - 1 + spacing)
    return weights / weights.sum(1, keepdims=True)


def primaries_of(picture):
    is_hdr = picture.fields.get("transfer") in (PQ, HLG)
    return picture.fields.get("primaries") or (BT2020 if is_hdr else BT709)


def to_xyz(primaries):
    *colours, white = (
        [x / y, 1, (1 - x - y) / y] for x, y in [*PRIMARIES[primaries], (0.3127, 0.329)]
    )
    return np.transpose(colours) * np.linalg.solve(np.transpose(colours), white)


def to_sdr(picture, levels):
    """By BT.2100's equations as they are written, with BT.2408's white and BT.1886's curve."""
    transfer, primaries = picture.fields.get("transfer", 0), primaries_of(picture)
    if transfer == PQ:
        root = levels ** (32 / 2523)
        ratio = np.maximum(root - 3424 / 4096, 0) / (2413 / 128 - 2392 / 128 * root)
        light = 10000 * ratio ** (16384 / 2610) / 203
    elif transfer == HLG:
        a = 0.17883277
        b, c = 1 - 4 * a, 0.5 - a * math.log(4 * a)
        scene = np.where(levels <= 0.5, levels**2 / 3, (np.exp((levels - c) / a) + b) / 12)
        light = 1000 * (scene @ to_xyz(primaries)[1])[..., None] ** 0.2 * scene / 203
    elif transfer in (0, 1, 6, 14, 15) and primaries in (BT2020, P3):
        light = levels**2.4
    else:
        return levels
    return (light @ np.linalg.solve(to_xyz(BT709), to_xyz(primaries)).T).clip(0, 1) ** (1 / 2.4)


def to_rgb(picture, planes):
    top, step = (1 << picture.bits) - 1, 1 << picture.bits - 8
    limited = (picture.fields.get("range") or (LIMITED if picture.subsampling else FULL)) == LIMITED
    levels = (planes / step - 16) / 219 if limited else planes / top
    if not picture.subsampling:
        return levels * np.ones(3)
    levels[..., 1:] = (planes[..., 1:] - 128 * step) / (224 * step if limited else top)
    likely = 9 if primaries_of(picture) == BT2020 else 1 if picture.height > 576 else 6
    red, blue = RED_AND_BLUE[picture.fields.get("matrix") or likely]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    return levels @ np.linalg.inv(to_yuv).T


def rounded(shape):
    return tuple(max(1, math.floor(side + Fraction(1, 2))) for side in shape)


def resized_shape(shape, size, fit):
    if fit == STRETCH or rounded(shape) == size:
        return size
    ratio = {LETTERBOX: min, COVER: max}[fit](map(Fraction, size, shape))
    return rounded(side * ratio for side in shape)


def centre(image, size, fill):
    for axis, side in enumerate(size):
        extra = image.shape[axis] - side
        image = image.take(range(extra // 2, extra // 2 + side), axis) if extra > 0 else image
    row = np.ones((*size, 3)) * fill / 255
    top, left = (size[0] - image.shape[0]) // 2, (size[1] - image.shape[1]) // 2
    row[top : top + image.shape[0], left : left + image.shape[1]] = image
    return row


def reference(
    picture, size=None, fit=LETTERBOX, antialias=False, crop=None, fill=114, raw_levels=False
):
    """Levels from 0 to 1, as height x width x RGB. The crop lies inside the picture."""
    x, y, width, height = crop or (0, 0, picture.width, picture.height)
    orientation, siting = picture.fields.get("orientation", 0), picture.fields.get("siting") or LEFT
    order = -1 if orientation >= 5 else 1
    shown = height, width * Fraction(*picture.fields.get("aspect", (1, 1)))
    size = size or rounded(shown)[::order]
    tall, wide = resized_shape(shown, size[::order], fit)
    field = {TOP_FIRST: 0, BOTTOM_FIRST: 1}.get(picture.fields.get("interlace"))
    planes = []
    for index, plane in enumerate(
        demosaic(picture) if "bayer" in picture.format else picture.channels
    ):
        down, across = picture.subsampling if index and picture.subsampling else (1, 1)
        below, right = (down - 1) / 2 * (siting != TOP_LEFT), (across - 1) / 2 * (siting == CENTER)
        if field is not None and len(plane) > 1 and "bayer" not in picture.format:
            plane, below, down = plane[field::2], below + field * down, 2 * down
        rows = resizer(plane.shape[0], y, height, tall, down, below, antialias)
        columns = resizer(plane.shape[1], x, width, wide, across, right, antialias)
        planes.append(rows @ plane @ columns.T)
    levels = to_rgb(picture, np.dstack(planes)).clip(0, 1)
    return centre(TURNS[orientation](levels if raw_levels else to_sdr(picture, levels)), size, fill)


def assert_close(row, expected, levels=0.1):
    """row is channels first."""
    np.testing.assert_allclose(row.transpose(1, 2, 0), expected, rtol=0, atol=levels / 255)
