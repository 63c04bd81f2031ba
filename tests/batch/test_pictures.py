"""The numbers in the tensor, against the reference."""

import errno
import itertools
import random

import numpy as np
import pytest
from library import *
from pictures import Picture
from reference import RED_AND_BLUE, TURNS, assert_close, reference

FITS = [LETTERBOX, STRETCH, COVER]


def check(ring, converter, pictures, size, crops=None, **options):
    rows = converter.array([ring.frame(picture) for picture in pictures], crops=crops)
    for row, picture, crop in zip(rows, pictures, crops or [None] * len(pictures), strict=True):
        try:
            assert_close(row, reference(picture, size, crop=crop, **options))
        except AssertionError as error:
            error.add_note(
                f"{picture.format} {picture.width}x{picture.height} {picture.fields} {crop}"
            )
            raise


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(23, 37), (11, 13), (50, 67), (32, 64)])
def test_every_format_in_one_batch(new_ring, new_converter, size, antialias):
    pictures = [Picture(name, range=levels) for name in FORMATS for levels in (0, 1, 2)]
    converter = new_converter(size, flags=ANTIALIAS * antialias)
    check(
        new_ring(slots=len(pictures), size=1 << 14), converter, pictures, size, antialias=antialias
    )


def test_every_matrix_range_and_siting(new_ring, new_converter):
    choices = itertools.product(["nv12", "yuv422p10"], RED_AND_BLUE, (1, 2), range(4))
    pictures = [Picture(name, matrix=m, range=r, siting=s) for name, m, r, s in choices]
    pictures += [Picture("nv12", 576, 4), Picture("nv12", 577, 4)]
    check(new_ring(slots=len(pictures), size=1 << 14), new_converter((30, 41)), pictures, (30, 41))


@pytest.mark.parametrize("fit", FITS)
def test_every_orientation(new_ring, new_converter, fit):
    names = ["rgb24", "nv12", "yuyv422", "bayer_grbg8"]
    pictures = [Picture(name, orientation=turn) for name in names for turn in TURNS]
    check(
        new_ring(slots=len(pictures)), new_converter((20, 27), fit=fit), pictures, (20, 27), fit=fit
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_mixtures(new_ring, new_converter, seed):
    pick = random.Random(seed)
    size, fit, antialias = (pick.randint(1, 70), pick.randint(1, 140)), FITS[seed % 3], seed % 2
    pictures, crops = [], []
    for index in range(45):
        name = pick.choice(list(FORMATS))
        least = 2 if "bayer" in name else 1
        height, width = (pick.choice([least, 2, 3, pick.randint(4, 90)]) for _ in range(2))
        fields = {
            "orientation": pick.randrange(9),
            "siting": pick.randrange(4),
            "range": pick.randrange(3),
            "interlace": pick.randrange(4),
            "aspect": pick.choice([(1, 1), (40, 33), (8, 9), (2, 1)]),
        }
        padding = pick.randrange(9) * (1 if name in ("nv12", "rgb24", "yuyv422") else 2)
        pictures.append(Picture(name, height, width, index, padding, **fields))
        x, y = pick.randrange(width), pick.randrange(height)
        crops.append(
            (x, y, pick.randint(1, width - x), pick.randint(1, height - y))
            if index % 2
            else (0, 0, width, height)
        )
    converter = new_converter(size, fit=fit, flags=ANTIALIAS * antialias)
    check(new_ring(slots=45), converter, pictures, size, crops, fit=fit, antialias=antialias)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("size", [(32, 128), (50, 202), (8, 2)])
def test_nv12_in_rows_of_even_width(new_ring, new_converter, size, fit):
    """These take the kernel's quicker path, where they can."""
    shapes = [(23, 37), (70, 301), (9, 3), (5, 2), (200, 60)]
    choices = list(itertools.product(shapes, (1, 2, 3, 4, 6), (0, 1)))
    pictures = [
        Picture(
            "nv12", *shape, padding=5, orientation=turn, siting=turn % 4, interlace=index % 3 + 1
        )
        for index, (shape, turn, _) in enumerate(choices)
    ]
    crops = [(cut, cut, width - cut, height - cut) for (height, width), _, cut in choices]
    check(
        new_ring(slots=len(pictures)), new_converter(size, fit=fit), pictures, size, crops, fit=fit
    )


def test_a_full_hd_frame_for_a_detector(new_ring, new_converter):
    picture = Picture("nv12", 1080, 1920, padding=0)
    row = new_converter((640, 640), element=FLOAT16).array([new_ring(size=4 << 20).frame(picture)])[
        0
    ]
    assert_close(row, reference(picture, (640, 640)), levels=0.2)


@pytest.mark.parametrize("size", [(21, 33), (24, 32), (72, 66)])
@pytest.mark.parametrize("flags", [0, BGR, NHWC, BGR | NHWC | ANTIALIAS])
def test_layouts_elements_and_normalising(new_ring, new_converter, flags, size):
    picture, ring, fill = Picture("nv12", 40, 37), new_ring(), (1, 128, 255)
    order = -1 if flags & BGR else 1
    levels = reference(picture, size, antialias=flags & ANTIALIAS, fill=fill[::order])[..., ::order]
    mean, deviation = (0.5, 0.25, 1), (0.25, 2, -0.5)
    for element, precision in [(FLOAT32, 0), (FLOAT16, 2**-11), (BFLOAT16, 2**-8)]:
        converter = new_converter(
            size,
            flags=flags,
            element=element,
            fill=bytes(fill),
            scale=2,
            mean=mean,
            deviation=deviation,
        )
        row = converter.array([ring.frame(picture)])[0]
        row = row if flags & NHWC else row.transpose(1, 2, 0)
        np.testing.assert_allclose(row, (levels * 2 - mean) / deviation, rtol=precision, atol=2e-4)
    row = new_converter(size, flags=flags, element=UINT8, fill=bytes(fill)).array(
        [ring.frame(picture)]
    )[0]
    np.testing.assert_allclose(
        row if flags & NHWC else row.transpose(1, 2, 0), levels * 255, atol=0.51
    )


@pytest.mark.parametrize("scale", [1e-6, 1e-4, 1, 1e5])
def test_float16_rounds_as_numpy_does(new_ring, new_converter, scale):
    ring, picture = new_ring(), Picture("gray16", 64, 64)
    exact, half = (
        new_converter(element=e, scale=scale).array([ring.frame(picture)])
        for e in (FLOAT32, FLOAT16)
    )
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(half, exact.astype(np.float16))


def test_uint8_saturates(new_ring, new_converter):
    picture = Picture("gray")
    row = new_converter(element=UINT8, scale=510, mean=(100,) * 3).array(
        [new_ring().frame(picture)]
    )[0]
    np.testing.assert_array_equal(row[0], (picture.channels[0] * 2 - 100).clip(0, 255))


def test_with_no_size_rgb_comes_out_unchanged_but_upright(new_ring, new_converter):
    picture = Picture("bgra", orientation=6)
    rows = new_converter(element=UINT8, flags=NHWC).array(
        [new_ring().frame(picture)], crops=[(3, 2, 20, 9)]
    )
    np.testing.assert_array_equal(rows[0], np.rot90(np.dstack(picture.channels)[2:11, 3:23], -1))


def test_a_crop_is_clipped_to_the_image(new_ring, new_converter):
    ring, picture, most = new_ring(slots=3), Picture("nv12"), 2**31 - 1
    crops = [(-5, -7, 16, 16), (30, 20, most, most), WHOLE]
    rows = new_converter((16, 16)).array([ring.frame(picture) for _ in crops], crops=crops)
    for row, crop in zip(rows, [(0, 0, 11, 9), (30, 20, 7, 3), None], strict=True):
        assert_close(row, reference(picture, (16, 16), crop=crop))


def test_a_box_is_rounded_and_clipped_and_an_empty_one_is_filled(new_ring, new_converter):
    frame, nan, inf = new_ring().frame(picture := Picture("nv12")), np.nan, np.inf
    boxes = {
        (2.6, 3.4, 12.5, 20.01): (3, 3, 10, 17),
        (-inf, -1e300, inf, 1e300): (0, 0, 37, 23),
        (30, -4, 50, 9): (30, 0, 7, 9),
    }
    empty = [(0, 0, 0, 0), (9, 9, 3, 20), (5.1, 5, 5.2, 9), (37, 0, 50, 9), (-9, 0, -1, 9)]
    empty += [(nan, 0, 9, 9), (0, 0, 9, nan)]
    converter = new_converter((16, 16), flags=KEEP_FRAMES)
    with converter.convert([frame] * 10, boxes=[*boxes, *empty]) as batch:
        assert [-row.error for row in batch.rows] == [0] * 3 + [errno.ERANGE] * 7
        for row, crop in itertools.zip_longest(batch.array(), boxes.values()):
            assert_close(row, reference(picture, (16, 16), crop=crop) if crop else 114 / 255)
    release(frame)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("turn", TURNS)
def test_pixels_that_are_not_square_keep_the_shape_that_is_shown(
    new_ring, new_converter, turn, fit
):
    """A block of 12 by 20 pixels of 5:3 is a square, and its box leads back to those pixels."""
    plane = np.zeros((70, 50), int)
    plane[25:45, 18:30] = 255
    picture = Picture("gray", 70, 50, channels=[plane], aspect=(5, 3), orientation=turn)
    converter = new_converter((120, 120), fit=fit, fill=bytes(3))
    crop = (6, 5, 36, 60) if fit == STRETCH else (6, 5, 36, 40 if fit == LETTERBOX else 60)
    with converter.convert([new_ring().frame(picture)], crops=[crop]) as batch:
        y, x = np.nonzero(batch.array()[0, 0] > 0.45)
        box = Box(x.min(), y.min(), x.max() + 1, y.max() + 1)
        assert (box.right - box.left, box.bottom - box.top) == (40, 40)
        box = lib.gpuring_box_to_source(byref(batch.rows[0]), box)
    assert (box.left, box.top, box.right, box.bottom) == pytest.approx((18, 25, 30, 45))


def test_a_wide_sub_stream_fills_360_of_640_rows(new_ring, new_converter):
    picture = Picture("gray", 480, 704, channels=[np.full((480, 704), 255)], aspect=(40, 33))
    row = new_converter((640, 640), element=UINT8).array([new_ring(size=1 << 19).frame(picture)])[0]
    assert np.flatnonzero(row[0, :, 0] == 255).tolist() == list(range(140, 500))


@pytest.mark.parametrize(("turn", "shape"), [(1, (200, 4)), (6, (4, 200))])
def test_with_no_size_the_pixels_become_square(new_ring, new_converter, turn, shape):
    picture = Picture("nv12", 200, 3, aspect=(40, 33), orientation=turn)
    (row,) = new_converter().array([new_ring().frame(picture)])
    assert_close(row, reference(picture, shape, STRETCH))


@pytest.mark.parametrize("fit", FITS)
def test_absurd_shapes_of_pixels(new_ring, new_converter, fit):
    ring, most = new_ring(), 2**32 - 1
    pictures = [
        Picture("gray", channels=[np.full((23, 37), 114)], aspect=aspect)
        for aspect in [(most, 1), (1, most)]
    ]
    for row in new_converter((9, 9), fit=fit).array(list(map(ring.frame, pictures))):
        assert_close(row, 114 / 255)
    with new_converter(fit=fit).convert(list(map(ring.frame, pictures))) as batch:
        assert [-row.error for row in batch.rows] == [errno.ENOTSUP, 0]
        assert batch.array().shape == (2, 3, 23, 1)


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("interlace", [TOP_FIRST, BOTTOM_FIRST])
def test_one_field_of_every_format(new_ring, new_converter, interlace, antialias):
    pictures = [Picture(name, interlace=interlace) for name in FORMATS]
    pictures += [
        Picture("yuv420p", height, interlace=interlace, siting=siting)
        for height in range(1, 9)
        for siting in (1, 3)
    ]
    converter = new_converter((16, 30), fit=STRETCH, flags=ANTIALIAS * antialias)
    ring = new_ring(slots=len(pictures), size=1 << 14)
    check(ring, converter, pictures, (16, 30), fit=STRETCH, antialias=antialias)


@pytest.mark.parametrize(("interlace", "later"), [(TOP_FIRST, 1), (BOTTOM_FIRST, 0)])
def test_a_field_lies_where_the_whole_picture_would(new_ring, new_converter, interlace, later):
    """Ramps are the same from either field, so only a shift or the later field would show."""
    ring, converter = new_ring(), new_converter()
    luma, chroma = np.indices((32, 8))[0] * 3 + 80, np.indices((16, 4))[0] * 4 + 100
    whole = reference(Picture("nv12", 32, 8, channels=[luma, chroma, chroma]))
    luma[later::2] = chroma[later::2] = 255
    picture = Picture("nv12", 32, 8, channels=[luma, chroma, chroma], interlace=interlace)
    assert_close(converter.array([ring.frame(picture)])[0][:, 3:-3], whole[3:-3])


def test_both_fields_can_be_kept(new_ring, new_converter):
    frame = new_ring().frame(Picture("nv12", interlace=BOTTOM_FIRST))
    assert_close(new_converter(flags=BOTH_FIELDS).array([frame])[0], reference(Picture("nv12")))


@pytest.mark.parametrize("fit", FITS)
def test_points_map_back_to_the_pixels_that_they_show(new_ring, new_converter, fit):
    """Enlarged by an odd ratio, some pixels of the row lie exactly on those of the image."""
    ring, converter = (
        new_ring(),
        new_converter((36, 108) if fit != LETTERBOX else (108, 108), fit=fit, flags=NHWC),
    )
    for turn in TURNS:
        picture = Picture("gray", 45, 45, orientation=turn)
        with converter.convert([ring.frame(picture)], crops=[(5, 3, 12, 36)]) as batch:
            row, matrix = batch.array()[0, ..., 0], np.reshape(batch.rows[0].to_source, (2, 3))
            down, across = np.indices(row.shape).reshape(2, -1)
            points = matrix @ [across + 0.5, down + 0.5, np.ones(row.size)] - 0.5
        x, y = points.round().astype(int)
        exact = np.isclose(points, [x, y]).all(0) & (x >= 5) & (x < 17) & (y >= 3) & (y < 39)
        assert exact.sum() >= 48
        np.testing.assert_allclose(
            row.ravel()[exact] * 255, picture.channels[0][y[exact], x[exact]], atol=0.01
        )
