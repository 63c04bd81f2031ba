"""The numbers in the tensor, against the libraries that models are trained with."""

import numpy as np
import pytest
from library import ANTIALIAS, NHWC, STRETCH, UINT8
from pictures import Picture

SIZES = [
    ((481, 641), (224, 224)),
    ((37, 23), (101, 77)),
    ((720, 1280), (360, 640)),
    ((333, 517), (97, 1001)),
]


@pytest.fixture
def convert(new_ring, new_converter):
    def run(picture, size=(0, 0), flags=0, **options):
        converter = new_converter(size, element=UINT8, flags=NHWC | flags, **options)
        return converter.array([new_ring(size=4 << 20).frame(picture)])[0].astype(int)

    return run


@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_bilinear_is_opencvs(convert, shape, size):
    cv2, picture = pytest.importorskip("cv2"), Picture("rgb24", *shape, padding=5)
    expected = cv2.resize(np.dstack(picture.channels).astype("u1"), size[::-1])
    assert abs(convert(picture, size, fit=STRETCH) - expected).max() <= 1


def test_letterboxing_is_what_detectors_do_with_opencv(convert):
    cv2, picture = pytest.importorskip("cv2"), Picture("rgb24", 481, 853)
    small = cv2.resize(np.dstack(picture.channels).astype("u1"), (640, 361))
    expected = cv2.copyMakeBorder(small, 139, 140, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    assert abs(convert(picture, (640, 640)) - expected).max() <= 1


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "grbg", "gbrg"])
def test_demosaicing_is_opencvs_inside_the_border(convert, pattern):
    cv2, picture = pytest.importorskip("cv2"), Picture(f"bayer_{pattern}8")
    code = getattr(cv2, f"COLOR_Bayer{pattern.upper()}2RGB")
    expected = cv2.cvtColor(picture.channels[0].astype("u1"), code)
    assert abs(convert(picture) - expected)[1:-1, 1:-1].max() <= 1


@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_antialiasing_is_pillows(convert, shape, size):
    pillow, picture = pytest.importorskip("PIL.Image"), Picture("rgb24", *shape)
    image = pillow.fromarray(np.dstack(picture.channels).astype("u1"))
    expected = np.asarray(image.resize(size[::-1], pillow.Resampling.BILINEAR))
    assert abs(convert(picture, size, ANTIALIAS, fit=STRETCH) - expected).max() <= 1
