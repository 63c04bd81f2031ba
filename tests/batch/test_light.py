"""HDR and wide-gamut images, which become SDR BT.709."""

import errno
import itertools

import numpy as np
import pytest
from library import *
from pictures import Picture
from reference import assert_close, reference

KINDS = list(itertools.product((PQ, HLG, 0, 14, 13), (0, BT709, BT2020, P3)))


def assert_same_light(row, expected):
    """Within a tenth of a level, or 0.05% of white's light. Only that holds for a channel which is
    nearly black in a bright pixel, since it is then a small difference of large numbers."""
    row = row.transpose(1, 2, 0)
    assert ((row >= 0) & (row <= 1)).all()
    wrong = (abs(row - expected) > 0.1 / 255) & (abs(row**2.4 - expected**2.4) > 5e-4)
    assert not wrong.any(), (row[wrong], expected[wrong])


@pytest.mark.parametrize(("transfer", "white"), [(PQ, 0.5807), (HLG, 0.75)])
def test_every_gray_and_reference_white(new_ring, new_converter, transfer, white):
    ramp = np.arange(65536).reshape(256, 256)
    picture = Picture("gray16", 256, 256, channels=[ramp], transfer=transfer)
    (row,) = new_converter().array([new_ring(size=1 << 18).frame(picture)])
    assert_close(row, reference(picture), levels=0.01)
    assert (row[:, 0, 0] == 0).all()
    assert ramp[row[1] > 0.9999].min() / 65535 == pytest.approx(white, abs=2e-4)


@pytest.mark.parametrize("flags", [0, BGR, ANTIALIAS, RAW_LEVELS])
def test_every_curve_and_primaries_in_one_batch(new_ring, new_converter, flags):
    pictures = [
        Picture(name, transfer=transfer, primaries=primaries, interlace=turn % 4, orientation=turn)
        for name, turn in [("p010", 1), ("nv12", 2), ("rgb48", 6), ("bayer_rggb16", 0)]
        for transfer, primaries in KINDS
    ]
    ring, size = new_ring(slots=len(pictures), size=1 << 13), (30, 64)
    rows = new_converter(size, flags=flags).array(list(map(ring.frame, pictures)))
    for row, picture in zip(rows, pictures, strict=True):
        expected = reference(
            picture, size, antialias=flags & ANTIALIAS, raw_levels=flags & RAW_LEVELS
        )
        assert_same_light(row[::-1] if flags & BGR else row, expected)


def test_more_hdr_frames_than_a_launch_takes(new_ring, new_converter):
    picture, ring = Picture("p010", transfer=HLG), new_ring(slots=42)
    frames = [ring.frame(picture) for _ in range(41)] + [
        ring.frame(Picture("p010", transfer=PQ, primaries=11))
    ]
    with new_converter((8, 8)).convert(frames) as batch:
        assert [-row.error for row in batch.rows] == [0] * 41 + [errno.ENOTSUP]
        *rows, last = batch.array()
    for row in rows:
        assert_same_light(row, reference(picture, (8, 8)))
    assert_close(last, 114 / 255)


@pytest.mark.parametrize("transfers", [(PQ, HLG), (HLG, 0)])
def test_a_fixed_tensor_and_its_mask_span_the_launches(place, new_ring, new_converter, transfers):
    ring, pictures = new_ring(), [Picture("p010", transfer=transfer) for transfer in transfers]
    tensor, fresh = Own(place, np.full((3, 3, 8, 8), 7, "f4")), Own(place, np.full(3, 9, "u1"))
    request = {"tensor": tensor.ptr, "tensor_rows": 3, "fresh": fresh.ptr, "indexes": [2, 0]}
    new_converter((8, 8)).convert(list(map(ring.frame, pictures)), **request).release()
    assert fresh.read().tolist() == [1, 0, 1]
    assert_close(tensor.read()[1], 7)
    for row, picture in zip(tensor.read()[::-2], pictures, strict=True):
        assert_same_light(row, reference(picture, (8, 8)))
