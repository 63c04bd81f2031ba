"""Cameras that go silent, lose packets and keep their own time."""

import os
import socket
import time

import pytest
from frames import decoded, ffmpeg, split
from harness import eventually
from inputs import (
    FRAME_SIZE,
    GOP,
    SOURCE,
    access_units,
    encoded,
    helper,
    is_ffmpeg_4,
    logged,
    pixels,
    playlist,
)
from mock_cameras import RtspCamera, serving, website

pytestmark = pytest.mark.usefixtures("codecs")

ARRIVAL, DRIVER, CAMERA = 1, 2, 3
MS = 10**6


@pytest.fixture(autouse=True)
def no_proxy(host):
    host.env["no_proxy"] = "*"


def reference(host, codec):
    return decoded(host.folder / host.file(f"reference.{codec}", encoded(codec)))


@pytest.mark.parametrize("tcp_status", [None, 200, 461], ids=["tcp", "udp offered", "tcp refused"])
def test_rtsp_gives_every_frame_over_tcp_or_udp(host, tcp_status):
    with RtspCamera(access_units("h264"), tcp_status=tcp_status, pause=0.01).running() as url:
        assert pixels(host, url)[0] == reference(host, "h264")


def test_a_camera_that_hangs_up_is_a_failure(host):
    with RtspCamera(access_units("hevc"), "hevc", "close").running() as url:
        out, messages = pixels(host, url, code=1)
    assert f"lost {url.removesuffix('/live')}" in messages and out == reference(host, "hevc")


def test_silence_is_noticed_without_being_asked(host):
    with RtspCamera(access_units("h264"), ending="silence").running() as url:
        assert (
            f"nothing came from {url.removesuffix('/live')} for 10.0 s"
            in host.run("send", "cam", url, code=3).messages
        )


def test_the_first_frame_needs_no_long_probe_and_the_session_is_ended(host):
    camera = RtspCamera(access_units("h264")[:5], ending="silence")
    with camera.running() as url:
        assert host.run("send", "cam", url, "--count", 1, "--timeout", 600).frames == 1
        eventually(lambda: camera.requests[-1].startswith("TEARDOWN"))


def test_waiting_for_a_key_frame_is_not_silence(host):
    frames = access_units("hevc")
    late = [frames[0][:-1] + frames[1][1:], *frames[2:GOP] * 5, *frames[GOP:]]
    with RtspCamera(late, "hevc", pause=0.03).running() as url:
        out, _ = pixels(host, url, "--timeout", 1)
    assert out == reference(host, "hevc")[GOP * FRAME_SIZE :]


def test_a_camera_of_which_nothing_can_be_decoded_is_a_failure(host):
    without_parameter_sets = access_units("h264")[0][-1:]
    with RtspCamera([without_parameter_sets] * 1000, pause=0.01).running() as url:
        sender = host.run("send", "cam", url, "--timeout", 1, code=1)
    assert f"cannot decode any frame of {url.removesuffix('/live')}" in sender.messages


@pytest.mark.parametrize(
    "codec, tcp_status, lose, missing",
    [
        ("h264", None, lambda frame, packet: (frame, packet) == (13, 2), {13}),
        ("hevc", None, lambda frame, packet: (frame, packet) == (13, 2), {13}),
        ("h264", 461, lambda frame, packet: (frame, packet) == (13, 2), {13}),
        # Nothing shows whether the frame before a loss had more to come.
        ("h264", None, lambda frame, packet: frame in (14, 15), {13, 14, 15}),
    ],
    ids=["h264", "hevc", "udp", "whole frames"],
)
def test_a_loss_leaves_a_gap_and_marks_frames_until_the_key_frame(
    host, codec, tcp_status, lose, missing
):
    camera = RtspCamera(access_units(codec), codec, lose=lose, tcp_status=tcp_status, pause=0.015)
    with camera.running() as url:
        frames, _ = logged(host, url)
    assert [frame.number for frame in frames] == [n for n in range(30) if n not in missing]
    assert [frame.number for frame in frames if frame.damaged] == [*range(max(missing) + 1, 20)]
    assert sum(frame.dropped for frame in frames) == len(missing)


def test_capture_times_are_arrival_until_the_camera_tells_its_own(host):
    noon = 1_700_000_000
    wraps_at_frame_15 = 2**32 - 15 * 3600 + 1
    camera = RtspCamera(
        access_units("h264"), reports={5: noon, 20: noon + 60}, first_time=wraps_at_frame_15
    )
    before = time.time_ns()
    with camera.running() as url:
        frames, _ = logged(host, url)
    assert [frame.clock for frame in frames] == [ARRIVAL] * 4 + [CAMERA] * 26
    assert all(before < frame.captured < time.time_ns() for frame in frames[:4])
    second_report = 600 if is_ffmpeg_4() else 60_000  # which follows only the first
    expected = [40 * n for n in range(-1, 15)] + [second_report + 40 * n for n in range(10)]
    assert [round((frame.captured - noon * 10**9) / MS) for frame in frames[4:]] == expected


@pytest.mark.parametrize("rate", [25, 10])
def test_the_rate_is_the_one_that_the_camera_keeps(host, rate):
    with RtspCamera(access_units("h264"), rate=rate).running() as url:
        frames, _ = logged(host, url)
    assert {frame.rate[0] / frame.rate[1] for frame in frames} == {rate}
    assert [frame.time for frame in frames] == [n * 10**9 // rate for n in range(30)]


def test_mjpeg_over_http_is_timed_by_arrival_and_its_end_is_a_loss(host):
    stream = ffmpeg(*SOURCE, "-frames", 12, "-f", "mpjpeg", "-")
    parts = [b"--ffmpeg" + part for part in stream.split(b"--ffmpeg")[1:-1]]
    with serving(website({"/video": parts}, pause=0.01)) as port:
        frames, messages = logged(host, f"http://127.0.0.1:{port}/video", code=1)
    assert len(frames) == 12 and "lost http" in messages
    assert {frame.clock for frame in frames} == {ARRIVAL}
    for frame in frames:
        assert frame.time == pytest.approx(frame.captured - frames[0].captured, abs=100 * MS)


def test_mpeg_ts_over_http_needs_no_long_probe_and_may_go_silent(host):
    with serving(website({"/video": [encoded("h264", "mpegts", b_frames=2), None]})) as port:
        out, messages = pixels(host, f"http://127.0.0.1:{port}/video", "--timeout", 1, code=3)
    whole = decoded(host.folder / host.file("in.ts", encoded("h264", "mpegts", b_frames=2)))
    assert "nothing came" in messages and len(split(out, FRAME_SIZE)) >= 27
    assert whole.startswith(out[: 25 * FRAME_SIZE])


def test_hls(host):
    segment = encoded("h264", "mpegts")
    pages = {"/a.m3u8": playlist("1.ts", "2.ts"), "/1.ts": segment, "/2.ts": segment}
    with serving(website(pages)) as port:
        out, _ = pixels(host, f"http://127.0.0.1:{port}/a.m3u8")
    assert out == reference(host, "h264") * 2


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\nhttp://127.0.0.1:PORT/1.ts\n",
        "\ufeff#EXTM3U\r\nhttp://127.0.0.1:PORT/1.ts\r\n",
        "ffconcat version 1.0\nfile http://127.0.0.1:PORT/1.ts\n",
        "v=0\ns=-\nc=IN IP4 127.0.0.1\nt=0 0\nm=video PORT RTP/AVP 26\n",
    ],
    ids=["hls", "m3u", "concat", "sdp"],
)
def test_a_local_file_opens_no_address(host, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host.file("list.m3u8", text.replace("PORT", str(server.getsockname()[1])).encode())
        assert "is a playlist" in host.run("send", "cam", "list.m3u8", code=1).messages
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def webcam(host):
    """Gives send's frames and messages for some flags."""
    if b"v4l2" not in ffmpeg("-devices"):
        pytest.skip("needs FFmpeg's Video4Linux input")
    jpeg = ffmpeg(*SOURCE, "-frames", 1, "-s", "64x48", "-pix_fmt", "yuvj422p", "-f", "mjpeg", "-")
    env = {
        "WEBCAM": host.file("video0", b""),
        "WEBCAM_JPEG": host.file("frame.jpg", jpeg),
        "LD_PRELOAD": str(helper("fake_webcam.so")),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    return lambda flags: logged(host, "video0", "--count", 8, *flags.split(), env=env)


@pytest.mark.parametrize(
    "flags, pixel_format, rate, difference",
    [
        ("--size 64x48 --fps 50", "yuyv422", 50, None),
        ("--size 64x48 --fps 100", "yuv422p", 100, None),
        ("--size 64x48 --format mjpeg", "yuv422p", 100, None),
        ("--size 64x48 --fps 200", "yuv422p", 100, "gives mjpeg 64x48 at 100 frames/s"),
        ("--size 640x480", "yuyv422", 50, "not offer 640x480, and gives yuyv422 64x48"),
        ("--size 64x48 --format nv12", "yuyv422", 50, "not offer nv12 64x48, and gives yuyv422"),
    ],
)
def test_a_webcam_gives_the_mode_that_meets_the_request(
    webcam, flags, pixel_format, rate, difference
):
    frames, messages = webcam(flags)
    assert (frames[0].format, frames[0].size, frames[0].rate) == (pixel_format, [64, 48], [rate, 1])
    assert difference in messages if difference else "offer" not in messages


def test_a_webcam_has_its_drivers_times_and_gaps(webcam):
    before = time.time_ns()
    frames, _ = webcam("")
    assert [frame.number for frame in frames] == [0, 1, 2, 4, 5, 8, 9, 10]
    assert {(frame.clock, frame.damaged) for frame in frames} == {(DRIVER, 0)}
    assert before < frames[0].captured < frames[-1].captured < time.time_ns()
