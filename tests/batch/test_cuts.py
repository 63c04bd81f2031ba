"""Cutting all boxes of all rows, which must equal cutting each by its mapped edges."""

import ctypes
from errno import EINVAL

import numpy as np
import pytest
from library import *
from pictures import Picture

from test_calls import fails

MODEL, CROP = (32, 48), (10, 70)
PICTURES = [
    Picture("nv12", 40, 90),
    Picture("rgb24", orientation=6),
    Picture("p010", 30, 44, transfer=PQ),
    Picture("bayer_rggb8", 24, 36, orientation=3),
    Picture("yuyv422", aspect=(2, 1)),
]
ODD = [(9, 9, 3, 20), (np.nan, 0, 9, 9), (-np.inf, -50, np.inf, 500), (900, 0, 999, 9)]


def random_boxes(seed, count):
    """Every element type holds these exactly."""
    random = np.random.default_rng(seed)
    corners = random.integers(-8, 60, (count, 2)) / 2
    return np.hstack([corners, corners + random.integers(2, 50, (count, 2)) / 2]).astype("f")


def stored_as(element, boxes):
    if element == BFLOAT16:
        return (boxes.view("u4") >> 16).astype("u2")
    return boxes.astype("f2" if element == FLOAT16 else "f4")


@pytest.mark.parametrize(
    "element, fit", [(FLOAT32, LETTERBOX), (FLOAT16, STRETCH), (BFLOAT16, COVER)]
)
def test_boxes_in_the_models_coordinates_are_cut_wherever_they_lie(
    place, new_ring, new_converter, element, fit
):
    ring = new_ring(slots=len(PICTURES))
    frames = [ring.frame(picture) for picture in PICTURES]
    frames += frames[:1] * 12  # more than one launch takes
    boxes = [random_boxes(i, [3, 4, 2, 2, 0, 1][min(i, 5)]) for i in range(len(frames))]
    boxes[0] = np.vstack([boxes[0], np.array(ODD, "f")])
    cut = new_converter(CROP, flags=KEEP_FRAMES, fit=fit)
    with new_converter(MODEL, flags=KEEP_FRAMES).convert(frames) as whole:
        pairs = [
            (frame, lib.gpuring_box_to_source(ctypes.byref(row), Box(*box)))
            for frame, row, own in zip(frames, whole.rows, boxes, strict=True)
            for box in own
        ]
        with cut.convert([frame for frame, _ in pairs], boxes=[box for _, box in pairs]) as each:
            expected = each.array()
            assert 3 <= each.fields.failed < len(pairs) / 2

        # As YOLO leaves them: a line for each edge, and then the scores.
        lines = [stored_as(element, np.vstack([own.T, own.T[:1]]).copy()) for own in boxes]
        for where in {place, "host"}:
            memory = [Own(where, array) if array.size else None for array in lines]
            cuts = [
                Cuts(m and m.ptr, len(own), element, 1, len(own), ctypes.addressof(row))
                for m, own, row in zip(memory, boxes, whole.rows, strict=True)
            ]
            for one in cuts:
                one.on_gpu = where == "device"
            with cut.convert(frames, cuts=(Cuts * len(cuts))(*cuts)) as batch:
                np.testing.assert_allclose(batch.array(), expected, atol=1e-4)
                sequences = [row.frame.contents.sequence for row in batch.rows]
                assert sequences == [frame.contents.sequence for frame, _ in pairs]
    for frame in frames[: len(PICTURES)]:
        release(frame)


def test_bad_cuts_are_refused_and_the_frame_stays_held(new_ring, new_converter):
    frame, boxes = new_ring().frame(PICTURES[0]), random_boxes(0, 2)
    address = boxes.ctypes.data
    for size, cuts, message in [
        (CROP, Cuts(address, 1025), "up to 1024 boxes"),
        (CROP, Cuts(None, 2), "NULL"),
        (CROP, Cuts(address + 2, 1), "multiple"),
        (CROP, Cuts(address, 2, UINT8), "float32"),
        ((0, 0), Cuts(address, 2, on_gpu=1), "a height and a width"),
    ]:
        with fails(EINVAL, message):
            new_converter(size).convert([frame], cuts=ctypes.pointer(cuts))
    assert len(new_converter(CROP).array([frame], cuts=ctypes.pointer(Cuts(address, 2)))) == 2
    with fails(EINVAL, "already given back"):
        release(frame)
