"""Files, URLs and snapshots through FFmpeg's libraries, and what happens without them."""

import functools
import hashlib
import http.server
import os
import re
import shutil
import socket
import threading
from pathlib import Path

import pytest
from frames import clip, decoded, ffmpeg, noise, split
from harness import MEDIA

NOT_PICTURES = ".md", ".safetensors"  # notes, and the weights that test_models.py may find there
MEDIA_FILES = sorted(path.name for path in MEDIA.glob("*") if path.suffix not in NOT_PICTURES)


def make(tool, name, *options, size="64x48", frames=10):
    path = tool.folder / name
    ffmpeg("-f", "lavfi", "-i", f"testsrc=size={size}", "-frames", frames, *options, f"file:{path}")
    return path


@pytest.mark.skipif(not MEDIA_FILES, reason="needs $GPURING_MEDIA")
@pytest.mark.parametrize("name", MEDIA_FILES or [""])
def test_public_files_give_ffmpegs_pixels(tool, request, name):
    path = MEDIA / name
    raw = path.suffix == ".nv12"
    if not raw and path.suffix != ".y4m":
        request.getfixturevalue("codecs")
    flags = ["--format", "nv12", "--size", re.search(r"\d+x\d+", name)[0]] if raw else []
    expected = hashlib.md5(path.read_bytes() if raw else decoded(path)).digest()
    assert hashlib.md5(tool.carry(path, *flags, to="out.raw")[0]).digest() == expected
    (tool.folder / "out.raw").unlink()


@pytest.mark.parametrize(
    "name, options, kept",
    [
        ("b-frames.mp4", "-c:v mpeg4 -bf 2", "yuv420p"),
        ("deep.mkv", "-c:v ffv1 -pix_fmt yuv422p10le", "yuv422p10le"),
        ("camera.avi", "-c:v rawvideo -pix_fmt yuyv422", "yuyv422"),
        ("camera.mjpeg", "-pix_fmt yuvj422p", "yuv422p"),
        ("alpha.png", "-pix_fmt rgba -frames 1", "rgba"),
        ("upside-down.bmp", "-frames 1", "bgr24"),
    ],
)
def test_the_sources_pixel_format_is_kept(host, codecs, name, options, kept):
    path = make(host, name, *options.split())
    assert host.carry(path, to="out.raw")[0] == decoded(path)
    assert f"writing {kept} 64x48" in host.processes[0].messages


@pytest.mark.parametrize("source, nearest", [("pal8", "rgb"), ("gray16be", "gray16le")])
def test_other_formats_are_converted_without_loss(host, codecs, source, nearest):
    path = make(host, "in.png", "-pix_fmt", source, frames=1, size="33x17")
    out, sender = host.carry(path, to="out.raw")
    chosen = re.search(rf"converting {source}, .* to ({nearest}\w*)", sender.messages)[1]
    assert out == decoded(path, "-pix_fmt", chosen)


def test_the_description_comes_from_the_file(host, codecs):
    options = "-r 30000/1001 -vf setsar=4/3,setfield=tff -c:v ffv1 -pix_fmt yuv420p -color_range pc"
    path = make(host, "in.mkv", *options.split(), "-chroma_sample_location", "left")
    line = b"YUV4MPEG2 W64 H48 F30000:1001 It A4:3 C420mpeg2 XYSCSS=420MPEG2 XCOLORRANGE=FULL\n"
    assert host.carry(path)[0].startswith(line)


def test_a_pipe_and_a_loop(host, codecs):
    path = make(host, "in.ts")
    assert host.carry(data=path.read_bytes(), to="o")[0] == decoded(path)
    assert host.carry(path, "--loop", "--count", 30, to="o")[0] == decoded(path) * 3


def test_times_are_the_files_and_run_on_evenly_in_a_loop(host, codecs):
    path = make(host, "in.mkv", "-c:v", "ffv1", "-output_ts_offset", 7, frames=3)
    times = host.times(path, "--loop", "--count", 8)
    assert times == [(number, 7 * 10**9 + number * 40 * 10**6) for number in range(8)]


@pytest.mark.parametrize(
    "name, frames, period_ms", [("in.png", 1, 10), ("in.mjpeg", 3, 10), ("in.m2v", 3, 40)]
)
def test_fps_is_the_rate_only_of_a_source_that_has_none(host, codecs, name, frames, period_ms):
    path = make(host, name, frames=frames)
    times = [time for _, time in host.times(path, "--loop", "--count", 2, "--fps", 100)]
    assert times[1] - times[0] == period_ms * 10**6


def test_a_size_change_in_mid_stream(host, codecs):
    parts = [make(host, f"{size}.mjpeg", size=size, frames=2) for size in ("64x48", "32x16")]
    out, _ = host.carry(data=b"".join(part.read_bytes() for part in parts), to="o")
    assert out == b"".join(map(decoded, parts))


@pytest.mark.parametrize("name", ["frame%03d.png", "concat:a|b", "pipe:0", "-x y.png"])
def test_a_files_name_is_only_a_name(host, codecs, name):
    path = make(host, "plain.png", frames=1)
    assert host.carry("--", host.file(name, path.read_bytes()), to="o")[0] == decoded(path)


def test_a_cut_off_video_delivers_its_whole_frames(host, codecs):
    path = make(host, "in.mp4", "-c:v", "mpeg4", "-g", 1, "-movflags", "faststart")
    out, sender = host.carry(host.file("cut.mp4", path.read_bytes()[:-3000]), to="o", code=1)
    assert "cut.mp4" in sender.messages
    assert 0 < len(split(out, 64 * 48 * 3 // 2)) < 10 and decoded(path).startswith(out)


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4"])
def test_a_video_that_is_cut_between_frames_is_an_error(host, codecs, name):
    data = make(host, name, "-c:v", "mpeg4", "-g", 1, "-movflags", "faststart").read_bytes()
    cut = [frame.start() for frame in re.finditer(b"\0\0\1\xb3", data)][6]
    out, sender = host.carry(data=data[:cut], to="o", code=1)
    assert "standard input" in sender.messages
    assert out == decoded(host.folder / name, "-frames", 6)
    assert "cut off" in host.run("send", "cam", host.file(name, data[:cut]), code=1).messages


def test_an_mp4_that_a_pipe_cannot_carry_is_explained(host, codecs):
    data = make(host, "in.mp4", "-c:v", "mpeg4", "-g", 1, "-q", 1, frames=300, size="640x480")
    assert "as FILE" in host.run("send", "cam", data=data.read_bytes(), code=1).messages


@pytest.mark.parametrize("slices", [1, 4])
def test_a_damaged_h264_frame_is_noticed_every_time(host, codecs, slices):
    if b"libx264" not in ffmpeg("-encoders"):
        pytest.skip("needs libx264")
    path = make(host, "in.h264", "-pix_fmt", "yuv420p", "-slices", slices, size="320x240")
    data = bytearray(path.read_bytes())
    start = data.index(b"\0\0\1\x65") + 100  # in the key frame's first slice
    data[start : start + 40] = b"U" * 40
    for source in [host.file("bad.h264", data)] * 5 + ["-"]:
        assert "damaged" in host.run("send", "cam", source, data=data, code=1).messages


@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.mp4"])
def test_half_a_file_is_not_published(host, codecs, name):
    data = make(host, name, frames=1, size="320x240").read_bytes()
    host.file(name, data[: len(data) // 2])
    assert name in host.run("send", "cam", name, "--wait-consumers", 1, code=1).messages


def test_a_file_with_no_video(host, codecs):
    ffmpeg("-f", "lavfi", "-i", "sine=duration=0.1", host.folder / "in.wav")
    assert "cannot find video in in.wav" in host.run("send", "cam", "in.wav", code=1).messages


def test_a_url(host, codecs):
    path = make(host, "in.ts")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=host.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/in.ts"
        out, _ = host.carry(url, to="o", env={"no_proxy": "*"})
        server.shutdown()
    assert out == decoded(path)


def test_a_silent_rtsp_camera_answers_ctrl_c_and_keeps_its_password(host, codecs):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"rtsp://admin:hunter2@127.0.0.1:{server.getsockname()[1]}/live"
        sender = host.start("send", "cam", url)
        with server.accept()[0] as connection:
            assert connection.recv(7) == b"OPTIONS"
            sender.interrupt()
        messages = host.run("send", "cam", url, "--timeout", 0.2, code=3).messages
    assert "127.0.0.1" in messages and "hunter2" not in messages


BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]


@pytest.mark.parametrize(
    "name, file",
    [(name, "o.png") for name in ("yuv420p", "p010", "uyvy422", "bgra", "rgb48", "bayer_grbg8")]
    + [("nv12", "o.jpg"), ("yuv444p12", "o.JPEG")],
)
def test_a_snapshot_of_the_pattern_shows_colour_bars(host, codecs, name, file):
    host.hold("--slot-size", "1M")
    host.run("send", "cam", "--pattern", "--format", name, "--size", "256x128", "--count", 1)
    host.run("snapshot", "cam", "-o", file)
    assert host.read(file).startswith(b"\x89PNG" if file == "o.png" else b"\xff\xd8")
    pixels = split(decoded(host.folder / file, "-pix_fmt", "rgb24"), 3)
    for index, color in enumerate(BARS):
        seen = list(pixels[6 * 256 + 32 * index + 16])
        assert seen == pytest.approx([255 * on for on in color], abs=5)


def test_a_png_comes_back_exactly(tool, codecs):
    path = make(tool, "in.png", frames=1, size="451x300")
    tool.hold("--slot-size", "1M")
    tool.run("send", "cam", path)
    tool.run("snapshot", "cam", "-o", "out.png")
    assert decoded(tool.folder / "out.png") == decoded(path)


@pytest.mark.parametrize("file", ["o.png", "o.jpg"])
def test_a_snapshot_uses_the_frames_matrix(host, codecs, file):
    convert = "format=rgb24,scale=out_color_matrix=bt709,format=yuv444p"
    source = ["-f", "lavfi", "-i", f"color=0x20c040:size=16x16,{convert}", "-frames", 1]
    ffmpeg(*source, "-colorspace", "bt709", "-c:v", "ffv1", host.folder / "in.mkv")
    host.hold()
    host.run("send", "cam", "in.mkv")
    host.run("snapshot", "cam", "-o", file)
    seen = list(decoded(host.folder / file, "-pix_fmt", "rgb24")[:3])
    assert seen == pytest.approx([0x20, 0xC0, 0x40], abs=4)


def test_what_cannot_be_a_png_is_refused(host, codecs, peer):
    host.hold("--slot-size", "4M", "--slots", 4)
    host.run("send", "cam", "--pattern", "--format", "bayer_rggb8", "--size", "5x5", "--count", 1)
    assert "even sides" in host.run("snapshot", "cam", "-o", "o.png", code=1).messages
    host.start("recv", "cam", "--follow")
    host.run("cam", "host", "bytes", program=peer, data=noise(9))
    assert "not an image" in host.run("snapshot", "cam", "-o", "o.png", code=1).messages
    assert not (host.folder / "o.png").exists()


def first_on_library_path(folder):
    return {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', folder)}"}


def copy_of_library(host, with_module):
    """An environment in which the tool takes libgpuring from a new folder."""
    listing = host.run(host.path, program="ldd").output.decode()
    library = Path(re.search(r"libgpuring\S* => (.*) \(", listing)[1])
    folder = host.folder / "moved lib"
    folder.mkdir()
    shutil.copy(library, folder)
    if with_module:
        shutil.copytree(library.parent / "gpuring", folder / "gpuring")
    return first_on_library_path(folder)


@pytest.fixture(params=["no libraries", "no module"])
def without_codecs(request, host):
    if request.param == "no module":
        return copy_of_library(host, with_module=False)
    for major in range(58, 80):
        host.file(f"libavformat.so.{major}", b"")
    return first_on_library_path(host.folder)


def test_the_module_moves_with_the_library_and_files_need_no_libavdevice(host, codecs):
    path = make(host, "in.png", frames=1)
    host.env.update(copy_of_library(host, with_module=True))
    sender = host.start("send", "cam", path, "--wait-consumers", 1)
    sender.says("host memory")
    mapped = Path(f"/proc/{sender.pid}/maps").read_text()
    assert "/moved lib/gpuring/ffmpeg.so" in mapped and "libavdevice" not in mapped
    assert host.run("recv", "cam", "--raw", "-o", "-").output == decoded(path)


def test_without_ffmpeg_y4m_works_and_the_rest_is_explained(host, without_codecs):
    host.env.update(without_codecs)
    host.hold()
    assert "yuv4mpegpipe" in host.run("send", "cam", host.file("a.mp4", noise(99)), code=1).messages
    host.run("send", "cam", data=clip(1))
    assert ".y4m" in host.run("snapshot", "cam", "-o", "o.png", code=1).messages
    assert ".y4m" in host.run("recv", "cam", "-o", "o.mp4", code=1).messages
    assert host.run("snapshot", "cam", "-o", "-").output == clip(1)
