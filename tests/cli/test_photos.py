"""Pictures that are stored in tiles, with a margin, or with samples that no pixel format has."""

import re
import struct
import zlib

import pytest
from frames import decoded, ffmpeg
from inputs import SOURCE, encoded, encoders, logged, pixels

pytestmark = pytest.mark.usefixtures("codecs")

TILE = 64


def has_ffmpeg(major, minor):
    """By libavformat's number: 61.1 is release 7.0, and 61.7 is 7.1."""
    found = re.search(rb"libavformat +(\d+)\. *(\d+)", ffmpeg("-version"))
    return (int(found[1]), int(found[2])) >= (major, minor)


def box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind.encode()) + b"".join(contents)


def contents(data, kind):
    start = data.index(kind.encode())
    return data[start + 4 : start - 4 + int.from_bytes(data[start - 4 : start], "big")]


def heic(tiles, settings, size, turns):
    """A grid of two by two. Item 1 is the grid, and the rest are its tiles."""
    items = [struct.pack(">4B2H", 0, 0, 1, 1, *size), *tiles]
    properties = [
        box("hvcC", settings),
        box("ispe", struct.pack(">3I", 0, TILE, TILE)),
        box("ispe", struct.pack(">3I", 0, *size)),
        *(box(kind, bytes([value])) for kind, value in turns),
    ]
    links = [bytes(range(3, len(properties) + 1)), *[b"\x81\2"] * 4]

    def head(start):
        infos, places, linked = [], [], []
        for number, item in enumerate(items, 1):
            kind = b"grid" if number == 1 else b"hvc1"
            infos.append(box("infe", struct.pack(">I2H4sx", 2 << 24, number, 0, kind)))
            places.append(struct.pack(">3H2I", number, 0, 1, start, len(item)))
            linked.append(struct.pack(">HB", number, len(links[number - 1])) + links[number - 1])
            start += len(item)
        return box("ftyp", b"heic\0\0\0\0mif1heic") + box(
            "meta",
            bytes(4),
            box("hdlr", bytes(8), b"pict", bytes(13)),
            box("pitm", struct.pack(">IH", 0, 1)),
            box("iloc", struct.pack(">I2H", 0, 0x4400, 5), *places),
            box("iinf", struct.pack(">IH", 0, 5), *infos),
            box("iref", bytes(4), box("dimg", struct.pack(">6H", 1, 4, 2, 3, 4, 5))),
            box("iprp", box("ipco", *properties), box("ipma", struct.pack(">2I", 0, 5), *linked)),
        )

    return head(len(head(0)) + 8) + box("mdat", *items)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """Four coded tiles, their decoder's settings, and the video that they come from."""
    if "libx265" not in encoders():
        pytest.skip("needs libx265")
    path = tmp_path_factory.mktemp("tiles") / "tiles.mp4"
    options = ["-c:v", "libx265", "-x265-params", "keyint=1:info=0:log-level=none"]
    ffmpeg(*SOURCE, "-frames", 4, "-s", f"{TILE}x{TILE}", *options, path)
    data = path.read_bytes()
    samples, coded = contents(data, "mdat"), []
    for size in struct.unpack(">4I", contents(data, "stsz")[12:]):
        coded.append(samples[:size])
        samples = samples[size:]
    return coded, contents(data, "hvcC"), path


def test_the_tiles_of_a_photo_are_joined_or_it_is_refused_by_name(host, tiles):
    coded, settings, video = tiles
    data = heic(coded, settings, (100, 90), [])
    if not has_ffmpeg(61, 1):
        assert "heif-convert" in host.run("send", "cam", host.file("a", data), code=1).messages
        return
    assert pixels(host, host.file("a", data))[0] == decoded(
        video, "-vf", "tile=2x2,crop=100:90:0:0"
    )
    assert "tiles" in host.run("send", "cam", host.file("a", data[:-40]), code=1).messages


@pytest.mark.parametrize(
    "turns, orientation",
    [([("irot", 3)], 6), ([("imir", 0)], 4), ([("irot", 3), ("imir", 1)], 5)],
)
def test_a_tiled_photo_says_which_way_is_up(host, tiles, turns, orientation):
    if not has_ffmpeg(61, 1):
        pytest.skip("needs FFmpeg 7")
    frames, _ = logged(host, host.file("a", heic(*tiles[:2], (100, 90), turns)))
    assert [(frame.size, frame.orientation) for frame in frames] == [([100, 90], orientation)]


def test_a_containers_crop_is_applied(host):
    if not has_ffmpeg(61, 7):
        pytest.skip("needs FFmpeg 7.1")
    source, path = host.folder / host.file("in.h264", encoded("h264")), host.folder / "in.mov"
    ffmpeg("-i", source, "-c", "copy", path)
    data = bytearray(path.read_bytes())
    aperture = box("clap", struct.pack(">8i", 80, 1, 40, 1, -2, 1, 4, 1))
    place = data.rindex(b"avcC") - 4
    for parent in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"]:
        at = data.rindex(parent, 0, place) - 4
        struct.pack_into(">I", data, at, struct.unpack_from(">I", data, at)[0] + len(aperture))
    data[place:place] = aperture
    out, _ = pixels(host, host.file("in.mov", data))
    assert out == decoded(source, "-vf", "crop=80:40:6:16")


def tiff(code, values, order="<", more=None, next_page=False):
    """One row of grey samples, of a type that is named as in the struct module."""
    samples = struct.pack(f"{order}{len(values)}{code}", *values)
    kind = 3 if code in "efd" else 2 if code.islower() else 1
    tags = {256: len(values), 257: 1, 258: 8 * struct.calcsize(code), 259: 1, 262: 1, 273: 8}
    tags |= {277: 1, 278: 1, 279: len(samples), 339: kind} | (more or {})
    entries = [
        struct.pack(f"{order}2HIH2x", tag, 3, 1, value) for tag, value in sorted(tags.items())
    ]
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(samples))
    page = struct.pack(f"{order}H", len(tags)) + b"".join(entries)
    link = struct.pack(f"{order}I", 12 + len(samples) + len(page)) + page if next_page else b""
    return b"".join([head, samples, page, link, bytes(4)])


@pytest.mark.parametrize(
    "code, order, value, cause",
    [
        ("f", "<", 2.5, "floating-point"),
        ("e", ">", 0.5, "floating-point"),
        ("d", "<", 0.5, "floating-point"),
        ("h", ">", -5, "negative"),
        ("I", "<", 5, "more than 16 bits"),
    ],
)
def test_a_tiff_whose_samples_would_be_wrong_is_refused(host, code, order, value, cause):
    name = host.file("a", tiff(code, [0, value] * 8, order))
    said = host.run("send", "cam", name, code=1).messages
    assert cause in said and "tifffile.imread" in said


def test_signed_samples_that_are_not_negative_are_kept(host):
    out, _ = pixels(host, host.file("a", tiff("h", [0, 32767] * 8, "<")))
    assert out == struct.pack("<2H", 0, 32767) * 8


@pytest.mark.parametrize(
    "data, form",
    [
        (tiff("B", [9] * 16, more={322: 16, 323: 16, 324: 8, 325: 16}), "in tiles"),
        (tiff("B", [9] * 16, more={259: 7}), "holds JPEG"),
        (b"II+\0\x08\0\0\0\x10" + bytes(64), "BigTIFF"),
    ],
    ids=["tiles", "jpeg", "big"],
)
def test_a_tiff_that_would_come_out_black_is_refused_by_name(host, data, form):
    said = host.run("send", "cam", host.file("a.tif", data), code=1).messages
    assert form in said and "tiffcp" in said


@pytest.mark.parametrize(
    "next_page, subfile_type, told", [(True, 0, True), (True, 1, False), (False, 0, False)]
)
def test_further_pages_are_mentioned_but_a_preview_is_not(host, next_page, subfile_type, told):
    data = tiff("B", range(16), ">", {254: subfile_type}, next_page)
    out, said = pixels(host, host.file("a", data))
    assert out == bytes(range(16)) and ("several pages" in said) == told


@pytest.mark.parametrize("order, orientation", [("<", 6), (">", 3)])
def test_tiff_and_png_say_which_way_is_up(host, order, orientation):
    exif = tiff("B", range(16), order, {274: orientation})
    png, chunk = (
        ffmpeg(*SOURCE, "-frames", 1, "-c:v", "png", "-f", "image2pipe", "-"),
        b"eXIf" + exif,
    )
    at = png.index(b"IDAT") - 4
    chunk = struct.pack(">I", len(exif)) + chunk + struct.pack(">I", zlib.crc32(chunk))
    for data in (exif, png[:at] + chunk + png[at:]):
        frames, _ = logged(host, host.file("a", data))
        assert [frame.orientation for frame in frames] == [orientation]
