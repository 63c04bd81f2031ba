"""recv -o with the name of a video, and FFmpeg as its player."""

import re
import struct

import pytest
from frames import clip, decoded, ffmpeg, frame_rate_option, header, noise, split, y4m
from harness import PATIENCE, eventually, files_up_to
from inputs import SOURCE, encoders
from test_ffmpeg import BARS

pytestmark = pytest.mark.usefixtures("codecs")
AS_RGB = ("-pix_fmt", "rgb24", "-sws_flags", "accurate_rnd+full_chroma_int")


def save(tool, name, *send, recv=(), **options):
    reader = tool.start("recv", "cam", "-o", name, *recv)
    tool.run("send", "cam", "--wait-consumers", 1, *send, **options)
    reader.finish()
    return tool.folder / name


def milliseconds(path):
    """The time of each frame, from the first."""
    listing = ffmpeg("-i", path, "-c", "copy", "-f", "framecrc", "-").decode()
    num, den = map(int, re.search(r"#tb 0: (\d+)/(\d+)", listing).groups())
    times = sorted(map(int, re.findall(r"^0, *-?\d+, *(-?\d+)", listing, re.MULTILINE)))
    return [round((time - times[0]) * 1000 * num / den) for time in times]


@pytest.mark.parametrize("encoder", [[], ["--encoder", "mpeg4"]], ids=["default", "mpeg4"])
def test_every_pixel_format_keeps_its_colours_in_one_video(host, encoder):
    names = host.run("send", "--help").output.decode().split("Formats:")[1].split("Examples:")[0]
    names = sorted(names.split(), key=lambda name: name != "rgb24")
    host.hold("--slot-size", "1M")
    reader = host.start("recv", "cam", "-o", "a.mp4", "--follow", "--count", len(names), *encoder)
    for name in names:
        pattern = ["--pattern", "--format", name, "--size", "256x128", "--count", 1]
        host.run("send", "cam", *pattern, "--wait-consumers", 1)
    assert "as yuv420p 256x128" in reader.finish()
    assert host.read("a.mp4")[4:8] == b"ftyp"

    frames = split(decoded(host.folder / "a.mp4", *AS_RGB), 256 * 128 * 3)
    for name, frame in zip(names, frames, strict=True):
        for index, color in enumerate(BARS):
            start = 3 * (6 * 256 + 32 * index + 16)
            if not name.startswith("gray") or len(set(color)) == 1:
                expected = pytest.approx([255 * on for on in color], abs=12)
                assert list(frame[start : start + 3]) == expected, name


def test_the_colour_description_and_the_aspect_are_kept(host):
    tags = ["-colorspace", "bt709", "-color_primaries", "bt2020", "-color_trc", "smpte2084"]
    green = "color=0x00ff00:size=32x32,format=rgb24,scale=out_color_matrix=bt709,format=yuv420p"
    green += ",setparams=color_primaries=bt2020:color_trc=smpte2084,setsar=4/3"
    ffmpeg("-f", "lavfi", "-i", green, "-frames", 1, *tags, "-c:v", "ffv1", host.folder / "in.mkv")
    path = save(host, "a.mkv", "in.mkv")
    said = host.run("-i", path, program="ffmpeg", code=1).messages
    assert "bt709/bt2020/smpte2084" in said and "SAR 4:3" in said


@pytest.mark.parametrize(("name", "encoder"), [("a.mp4", "libx264"), ("a.mkv", "ffv1")])
@pytest.mark.parametrize("order", ["It", "Ib"])
def test_fields_are_kept(host, name, encoder, order):
    if encoder not in encoders():
        pytest.skip(f"needs {encoder}")
    data = f"YUV4MPEG2 W32 H32 F25:1 {order} C420jpeg\n".encode() + (b"FRAME\n" + bytes(1536)) * 2
    save(host, name, recv=["--encoder", encoder], data=data)
    save(host, "again.y4m", name)
    assert order.encode() in host.read("again.y4m").split(b"\n")[0].split()


def test_a_snapshot_of_hdr_white_is_white(tool):
    header = b"YUV4MPEG2 W64 H48 F25:1 C420p10 XCICP=9,16,9\nFRAME\n"
    tool.hold()
    tool.run("send", "cam", data=header + struct.pack("<4608H", *[573] * 3072, *[512] * 1536))
    tool.run("snapshot", "cam", "-o", "a.png")
    assert min(decoded(tool.folder / "a.png", *AS_RGB)) > 250


def test_a_change_of_range_or_size_is_converted(host):
    def white(side, level, tag):
        planes = bytes([level]) * side**2 + b"\x80" * (side**2 // 2)
        return y4m(f"{header(side, side)} XCOLORRANGE={tag}", [planes])

    data = white(32, 235, "LIMITED") + white(32, 255, "FULL") + white(16, 235, "LIMITED")
    data += white(400, 235, "LIMITED")  # which makes the ring grow
    path = save(host, "a.mkv", recv=["--encoder", "ffv1"], data=data)
    assert [frame[100] for frame in split(decoded(path), 32 * 32 * 3 // 2)] == [235] * 4


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_uneven_times_are_kept(host, name):
    uneven = "select='lt(n,10)+not(mod(n,5))'"
    source = host.folder / "in.mkv"
    ffmpeg(*SOURCE, "-t", 3, "-vf", uneven, frame_rate_option(), "vfr", "-c:v", "ffv1", source)
    times = [*range(0, 400, 40), *range(400, 3000, 200)]
    assert milliseconds(save(host, name, source)) == times


def test_y4m_warns_once_when_its_rate_misleads(host):
    source = host.folder / "in.mkv"
    uneven = ["-vf", "select='not(mod(n,5))'", frame_rate_option(), "vfr"]
    ffmpeg(*SOURCE, "-t", 3, *uneven, "-c:v", "ffv1", source)
    for send, warnings in [(source, 1), (host.file("in.y4m", clip(60)), 0)]:
        reader = host.start("recv", "cam", "-o", "out.y4m", "--overwrite")
        host.run("send", "cam", send, "--wait-consumers", 1)
        assert reader.finish().count("Y4M has no timestamps") == warnings


@pytest.mark.parametrize("name", ["nv12", "uyvy422"])
def test_a_turned_video_is_upright(host, name):
    path = host.folder / "in.mp4"
    ffmpeg(*SOURCE, "-frames", 1, "-c:v", "mpeg4", path)
    upright = decoded(path, "-vf", "transpose=clock")
    data = bytearray(path.read_bytes())
    start = data.index(b"tkhd") + 44
    data[start : start + 20] = struct.pack(">ii4xii", 0, 1 << 16, -1 << 16, 0)
    host.file("in.mp4", data)
    lossless = ["--encoder", "ffv1:pixel_format=yuv420p"]
    seen = decoded(save(host, "a.mkv", "in.mp4", "--convert", name, recv=lossless))
    exact = len(upright) * 2 // 3 if name == "uyvy422" else None  # its chroma is resampled
    assert seen[:exact] == upright[:exact]


def test_a_lossless_encoder_loses_nothing(driver):
    frame = noise(15 * 9 * 4)
    raw = ["--format", "bgra", "--size", "15x9"]
    path = save(driver, "a.mkv", *raw, recv=["--encoder", "ffv1"], data=frame)
    assert decoded(path, "-pix_fmt", "bgra") == frame


@pytest.mark.parametrize(
    "encoder, size",
    [("mpeg4", "255x127"), ("mjpeg", "256x128"), ("libx265:pixel_format=yuv420p10le", "255x127")],
)
def test_other_encoders_and_odd_sides(host, encoder, size):
    if encoder.split(":")[0] not in encoders():
        pytest.skip(f"needs {encoder}")
    if encoder.startswith("libx265"):
        host.env["ASAN_OPTIONS"] = "detect_leaks=0"  # it leaks its own settings
    pattern = ["--pattern", "--size", size, "--fps", 1000, "--count", 2]
    path = save(host, "a.MOV", *pattern, recv=["--encoder", encoder])
    first, _ = split(decoded(path, *AS_RGB), 256 * 128 * 3)
    start = 3 * (6 * 256 + 32 * 3 + 16)
    assert list(first[start : start + 3]) == pytest.approx([255 * on for on in BARS[3]], abs=12)


@pytest.mark.parametrize("name, ending", [("a.mp4", "kill"), ("a.mkv", "kill"), ("a.mp4", "full")])
def test_what_was_written_before_a_kill_or_a_full_disk_plays(host, name, ending):
    limit = files_up_to(30_000) if ending == "full" else None
    reader = host.start("recv", "cam", "-o", name, preexec_fn=limit)
    host.start("send", "cam", host.file("in.y4m", clip(30, 32, 32)), "--loop")
    if limit:
        assert f"cannot write to {name}" in reader.finish(1)
    else:
        eventually(lambda: len(host.read(name)) > 30_000)
        reader.kill()
        reader.wait(PATIENCE)
    assert len(split(decoded(host.folder / name), 32 * 32 * 3 // 2)) >= 8


def test_what_cannot_be_encoded_leaves_an_old_file_alone(host, peer):
    recv = ["recv", "cam", "-o", host.file("a.mp4", b"old"), "--overwrite"]
    for encoder, cause in [("aac", "no video encoder"), ("mpeg4:no=1", "does not take 'no=1'")]:
        assert cause in host.run(*recv, "--encoder", encoder, code=2).messages
    reader = host.start(*recv)
    host.run("cam", "host", "bytes", program=peer, data=noise(9))
    assert "gpuring record" in reader.finish(1)
    assert host.read("a.mp4") == b"old"


def test_raw_frames_may_still_have_such_a_name(host):
    save(host, "a.mp4", "--format", "gray", "--size", "3x3", recv=["--raw"], data=noise(9))
    assert host.read("a.mp4") == noise(9)


@pytest.mark.parametrize("name, start", [("a.png", b"\x89PNG"), ("a.JPG", b"\xff\xd8")])
def test_a_pictures_name_gives_a_picture(host, name, start):
    assert "--count 1" in host.run("recv", "cam", "-o", name, code=2).messages
    assert save(host, name, recv=["--count", 1], data=clip(1)).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["a.avi", "a.webm", "a.tiff", "a.mcap"])
def test_raw_frames_do_not_pass_for_another_format(host, name):
    assert "--raw" in host.run("recv", "cam", "-o", name, code=2).messages
    assert not (host.folder / name).exists()


def test_openh264_gets_a_bit_rate_that_suits_the_size(host):
    if "libopenh264" not in encoders():
        pytest.skip("needs libopenh264")
    source = ["-f", "lavfi", "-i", "testsrc2=size=1280x720:rate=60", "-frames", 12]
    data = ffmpeg(*source, "-f", "yuv4mpegpipe", "-")
    by_default, at_its_own_default = (
        save(host, f"{n}.mp4", recv=["--encoder", f"libopenh264{option}"], data=data).stat().st_size
        for n, option in enumerate(["", ":b=2M"])
    )
    assert by_default > 1.5 * at_its_own_default
