"""The reference and the converter, against FFmpeg and zimg, which is its zscale filter."""

import functools
import shutil
import subprocess

import numpy as np
import pytest
import zimg
from library import BOTTOM_FIRST, BT709, BT2020, HLG, NHWC, P3, PQ, TOP_FIRST
from pictures import Picture
from reference import centre, reference

NAMES = {PQ: "smpte2084", HLG: "arib-std-b67", 14: "2020_10"}
GAMUTS = {BT709: "709", BT2020: "2020", P3: "smpte432"}


@functools.cache
def has_zscale():
    listing = ["ffmpeg", "-v", "error", "-filters"]
    return shutil.which("ffmpeg") and b" zscale " in subprocess.check_output(listing)


@pytest.fixture
def place():
    """The other tests hold the GPU to the same reference."""
    if not has_zscale():
        pytest.skip("needs ffmpeg with the zscale filter")
    return "host"


def ffmpeg(picture, filters):
    """Levels from 0 to 1, as height x width x RGB. The filters must end in planar floats."""
    size = f"{picture.width}x{picture.height}"
    command = f"ffmpeg -v error -f rawvideo -pix_fmt {picture.format} -s {size} -i - "
    command += f"-filter_threads 1 -vf {filters} -f image2pipe -c:v pfm -"
    _, size, _, pixels = subprocess.check_output(command.split(), input=picture.data).split(
        b"\n", 3
    )
    width, height = map(int, size.split())
    return np.frombuffer(pixels, "<f4").reshape(height, width, 3).clip(0, 1)


@pytest.fixture
def results(new_ring, new_converter):
    def both(picture, size):
        converter = new_converter(size, flags=NHWC)
        return converter.array([new_ring().frame(picture)])[0], reference(picture, size)

    return both


@pytest.mark.parametrize("primaries", GAMUTS)
@pytest.mark.parametrize("transfer", NAMES)
def test_light_is_zimgs(results, transfer, primaries):
    picture = Picture("rgb48", 64, 64, transfer=transfer, primaries=primaries)
    red, green, blue = picture.channels
    planar = Picture("yuv444p16", 64, 64, padding=0, channels=[green, blue, red])
    planar.format = "gbrp16le"
    source = f"tin={NAMES[transfer]}:pin={GAMUTS[primaries]}:rin=full"
    filters = f"zscale={source}:t=709:p=709:npl=203:agamma=0,format=gbrpf32le"
    expected = ffmpeg(planar, filters)
    for ours in results(picture, (64, 64)):
        assert abs(ours - expected).max() * 255 <= 0.5


@pytest.mark.parametrize("siting", [1, 2, 3])
@pytest.mark.parametrize("interlace", [TOP_FIRST, BOTTOM_FIRST])
@pytest.mark.parametrize("name", ["yuv420p", "yuv422p"])
def test_a_field_is_zimgs(results, name, interlace, siting):
    try:
        lib = zimg.load()
    except OSError:
        pytest.skip("needs zimg as a shared library")
    picture = Picture(name, 48, 64, interlace=interlace, siting=siting, matrix=1)
    expected = zimg.field_as_picture(lib, picture, int(interlace == BOTTOM_FIRST))
    for ours in results(picture, (48, 64)):
        assert abs(ours - expected).max() * 255 <= 0.5


@pytest.mark.parametrize(("aspect", "turn"), [((40, 33), 1), ((8, 9), 1), ((4, 3), 6)])
def test_a_letterbox_has_the_shape_that_ffmpeg_shows(results, aspect, turn):
    picture = Picture("yuv444p", 48, 66, padding=0, aspect=aspect, orientation=turn, matrix=1)
    filters = "setsar={}/{},".format(*aspect) + "transpose=clock," * (turn == 6)
    filters += "zscale=w='round(min(160,160*dar))':h='round(min(160,160/dar))':min=709:rin=limited"
    planes = ffmpeg(picture, f"{filters},format=gbrpf32le")
    for ours in results(picture, (160, 160)):
        assert abs(ours - centre(planes, (160, 160), 114)).max() * 255 <= 0.5
