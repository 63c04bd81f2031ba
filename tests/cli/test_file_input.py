"""Video files and still images as cameras, phones and other programs really write them."""

import itertools
import struct

import pytest
from frames import decoded, ffmpeg, header, noise, split, y4m
from inputs import (
    FRAME_SIZE,
    GOP,
    SOURCE,
    access_units,
    annex_b,
    encoded,
    is_ffmpeg_4,
    logged,
    pixels,
)

pytestmark = pytest.mark.usefixtures("codecs")

TS_PACKET = 188


def save(host, name, data):
    return host.folder / host.file(name, data)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_frames_before_the_first_key_frame_are_left_out(host, codec):
    frames = access_units(codec)
    parameter_sets = frames[0][:-1]
    host.file("late", annex_b([parameter_sets + frames[4][1:], *frames[5:]]))
    out, messages = pixels(host, "late")
    assert out == decoded(save(host, "whole", encoded(codec)))[GOP * FRAME_SIZE :]
    assert "starts between key frames" in messages


@pytest.mark.parametrize("container", [None, "mpegts", "matroska"])
@pytest.mark.parametrize("codec, b_frames", [("h264", 0), ("h264", 2), ("hevc", 2)])
def test_each_pass_of_a_loop_is_the_same(host, codec, b_frames, container):
    """On one thread, most of these keep their codec from pass to pass."""
    path = save(host, "clip", encoded(codec, container, b_frames=b_frames))
    send = [path, "--loop", "--threads", 1, "--count", 9 * GOP]
    assert pixels(host, *send)[0] == decoded(path) * 3
    frames, _ = logged(host, *send)
    assert not any(frame.damaged or frame.dropped for frame in frames)
    assert {b.time - a.time for a, b in itertools.pairwise(frames)} == {40_000_000}


@pytest.mark.parametrize("codec, b_frames", [("h264", 2), ("hevc", 0)])
def test_joined_segments_are_whole(host, codec, b_frames):
    segment = encoded(codec, "mpegts", b_frames=b_frames)
    out, _ = pixels(host, host.file("joined.ts", segment * 2))
    assert out == decoded(save(host, "one.ts", segment)) * 2


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_hole_in_mpeg_ts_leaves_a_gap_and_marks_what_is_wrong(host, codec):
    if is_ffmpeg_4():
        pytest.skip("does not apply: FFmpeg 4 does not pass on a break in the counters")
    packets = split(encoded(codec, "mpegts"), TS_PACKET)
    starts = [index for index, packet in enumerate(packets) if packet[1:3] == b"\x41\0"]
    del packets[starts[13] + 1]
    host.file("hole.ts", b"".join(packets))
    frames, messages = logged(host, "hole.ts", code=1)
    assert "damaged" in messages and len(frames) < 30 and frames[-1].number == 29

    right = split(decoded(save(host, "whole.ts", encoded(codec, "mpegts"))), FRAME_SIZE)
    seen = split(pixels(host, "hole.ts", code=1)[0], FRAME_SIZE)
    for frame, picture in zip(frames, seen, strict=True):
        assert frame.damaged == (12 < frame.number < 20)
        assert frame.damaged or picture == right[frame.number]


@pytest.mark.parametrize("source", ["file", "pipe"])
@pytest.mark.parametrize("name", ["in.ts", "in.m2ts", "in.gif", "in.avi"])
def test_a_cut_file_is_a_failure(host, name, source):
    ffmpeg(*SOURCE, "-frames", 6, host.folder / name)
    data = host.read(name)
    cuts = {
        "in.ts": lambda: data.rindex(b"\x47\x41\0") + 5,
        "in.m2ts": lambda: data.rindex(b"\x47\x50\x11") + 5,
        "in.gif": lambda: data.rindex(b"!\xf9\4"),
        "in.avi": lambda: data.rindex(b"00dc", 0, data.index(b"idx1")),
    }

    def send(data, code):
        path = host.file(name, data) if source == "file" else "-"
        return host.run("send", "cam", path, data=data, code=code)

    assert send(data + (b"\n" if name == "in.gif" else b""), 0).frames == 6
    assert "cut off" in send(data[: cuts[name]()], 1).messages


def jpeg(size="32x16", *segments):
    data = ffmpeg(*SOURCE, "-frames", 1, "-s", size, "-pix_fmt", "yuvj444p", "-f", "mjpeg", "-")
    added = [
        struct.pack(">BBH", 0xFF, 0xE0 + kind, len(body) + 2) + body for kind, body in segments
    ]
    return data[:2] + b"".join(added) + data[2:]


def tiff(order, tag, kind, value):
    """A directory of one entry, whose kind is 3 for 16 bits or 4 for 32."""
    layout = f"{order}HIHHHI{'Hxx' if kind == 3 else 'I'}I"
    return (b"II" if order == "<" else b"MM") + struct.pack(
        layout, 42, 8, 1, tag, kind, 1, value, 0
    )


@pytest.mark.parametrize(
    "segment",
    [
        (2, b"MPF\0" + tiff("<", 0xB001, 4, 3)),
        (2, b"MPF\0" + tiff(">", 0xB001, 4, 3)),
        (1, b'http://ns.adobe.com/xap/1.0/\0<x GCamera:MotionPhoto="1"/>'),
    ],
    ids=["little-endian", "big-endian", "motion photo"],
)
def test_what_is_attached_to_a_photo_is_no_frame(host, segment):
    photo = jpeg("32x16", segment) + jpeg("16x8") * 2
    out, _ = pixels(host, host.file("two.jpg", photo * 2))
    assert out == decoded(save(host, "plain.jpg", jpeg())) * 2


def snapshot(host, source, name="out.png"):
    host.run("send", "cam", source)
    host.run("snapshot", "cam", "-o", name)
    return decoded(host.folder / name, "-pix_fmt", "rgb24")


def test_a_snapshot_follows_each_exif_orientation(host):
    host.hold()
    stored = [split(row, 3) for row in split(snapshot(host, host.file("a.jpg", jpeg())), 32 * 3)]
    swapped = list(zip(*stored, strict=True))
    mirrors = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    for value, (rows, (across, down)) in enumerate(
        itertools.product([stored, swapped], mirrors), 1
    ):
        host.file("a.jpg", jpeg("32x16", (1, b"Exif\0\0" + tiff(">", 0x112, 3, value))))
        assert snapshot(host, "a.jpg") == b"".join(b"".join(row[::across]) for row in rows[::down])
    assert "anticlockwise" in host.run("snapshot", "cam", "-o", "out.y4m").messages


@pytest.mark.parametrize(
    "matrix, orientation, notice",
    [
        ((0, 1, -1, 0), 6, "rotate 90 degrees clockwise to"),
        ((0, -1, 1, 0), 8, "rotate 90 degrees anticlockwise"),
        ((-1, 0, 0, 1), 2, "flip left to right"),
    ],
)
def test_a_turned_video_keeps_its_pixels_and_says_so(host, matrix, orientation, notice):
    path = host.folder / "plain.mp4"
    ffmpeg(*SOURCE, "-frames", 2, "-c:v", "mpeg4", path)
    data = bytearray(path.read_bytes())
    start = data.index(b"tkhd") + 44
    data[start : start + 20] = struct.pack(">ii4xii", *(entry << 16 for entry in matrix))
    frames, messages = logged(host, host.file("turned.mp4", data))
    assert [frame.orientation for frame in frames] == [orientation] * 2
    assert messages.count(notice) == 1
    assert pixels(host, "turned.mp4")[0] == decoded(path)


@pytest.mark.parametrize("height, color", [(576, [19, 255, 8]), (578, [0, 255, 1])])
def test_untagged_video_is_bt709_above_576_rows(host, height, color):
    green_in_bt709 = b"".join(bytes([sample]) * 2 * height for sample in (173, 42, 26))
    host.hold()
    host.file("in.y4m", y4m(header(2, height).split(" C")[0] + " C444", [green_in_bt709]))
    assert list(snapshot(host, "in.y4m")[:3]) == pytest.approx(color, abs=2)


@pytest.mark.parametrize("largest, code", [(1.0, 0), (12.0, 1), (-3.0, 1), (float("nan"), 1)])
def test_floats_are_not_clipped(host, largest, code):
    host.file("depth.pfm", b"Pf\n2 2\n-1.0\n" + struct.pack("<4f", 0, 0.5, 0.25, largest))
    messages = host.run("send", "cam", "depth.pfm", code=code).messages
    assert ("outside 0 to 1" in messages) == bool(code)


@pytest.mark.parametrize(
    "start, note",
    [
        (b"P5\n# 255\n2 2\n4095\n", "up to 4095 (its maxval), and are rescaled to go up to 65535"),
        (b"P5\n4 2\n15\n", "up to 15 (its maxval), and are rescaled to go up to 255"),
        (b"P5\n2 2\n65535\n", None),
    ],
)
def test_rescaled_samples_are_mentioned(host, start, note):
    messages = host.run("send", "cam", host.file("in.pgm", start + b"\1\2" * 4)).messages
    assert note in messages if note else "rescaled" not in messages


@pytest.mark.parametrize(
    "start",
    [
        b"P5 6 2 255\n",
        b"P6\t2 2 255 ",
        b"P7\nWIDTH 2\nHEIGHT 2\nDEPTH 3\nMAXVAL 255\nTUPLTYPE RGB\nENDHDR\n",
    ],
)
def test_netpbm_headers_in_any_layout(host, start):
    assert pixels(host, data=start + noise(12))[0] == noise(12)


@pytest.mark.parametrize("name", ["in.tga", "100%d.TGA"])
def test_an_image_that_is_known_only_by_its_name(host, name):
    ffmpeg(*SOURCE, "-frames", 1, "-pix_fmt", "bgr24", host.folder / "made.tga")
    out, _ = pixels(host, host.file(name, host.read("made.tga")))
    assert out == decoded(host.folder / "made.tga")


def test_a_series_of_numbered_images(host):
    pattern = host.folder / "shot-%03d.png"
    ffmpeg(*SOURCE, "-frames", 3, "-start_number", 41, pattern)
    right = b"".join(decoded(host.folder / f"shot-04{n}.png") for n in (1, 2, 3))
    assert pixels(host, pattern.name)[0] == right
    assert pixels(host, pattern.name, "--loop", "--count", 6)[0] == right * 2
    assert "No such file" in host.run("send", "cam", "other-%03d.png", code=1).messages
