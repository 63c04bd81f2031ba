"""Cameras that bend the rules, and that a browser or a player shows all the same."""

import contextlib
import signal
import struct
import threading
import time

import pytest
from frames import decoded, ffmpeg
from inputs import FRAME_SIZE, SOURCE, access_units, encoded, encoders, logged, pixels, playlist
from mock_cameras import RtspCamera, serving, website

pytestmark = pytest.mark.usefixtures("codecs")

MULTIPART = "multipart/x-mixed-replace;boundary=cut"


@pytest.fixture(autouse=True)
def no_proxy(host):
    host.env["no_proxy"] = "*"


# tests/media/frame_clock.c has the rule's figures, with no real time to wait for.
@pytest.mark.parametrize(
    "ticks",
    [lambda n: 0, lambda n: n * 360, lambda n: n * 36000, lambda n: (n - n // 15 * 900) * 3600],
    ids=["stuck", "slow", "fast", "set back"],
)
def test_frames_are_timed_as_they_come_when_the_clock_is_wrong(host, ticks):
    with RtspCamera(access_units("h264"), ticks=ticks, pause=0.04).running() as url:
        began = time.monotonic()
        frames, _ = logged(host, url)
        passed = time.monotonic() - began
    times = [frame.time / 1e9 for frame in frames]
    assert len(times) == 30 and times == sorted(times)
    assert 0.5 < times[-1] - times[0] < passed + 0.5


def test_a_stuck_clock_does_not_stop_a_thinned_camera(host):
    with RtspCamera(access_units("h264"), ticks=lambda n: 0, pause=0.04).running() as url:
        assert 3 <= host.run("send", "cam", url, "--fps", 5).frames <= 12


@pytest.mark.parametrize("tcp_status", [None, 461], ids=["tcp", "udp"])
def test_sequence_numbers_may_start_again(host, tcp_status):
    camera = RtspCamera(
        access_units("h264"), renumber={0: 20000, 10: 5}, tcp_status=tcp_status, pause=0.01
    )
    with camera.running() as url:
        out, _ = pixels(host, url)
    whole = decoded(host.folder / host.file("in.h264", encoded("h264")))
    assert out.startswith(whole[: 9 * FRAME_SIZE]) and out.endswith(whole[20 * FRAME_SIZE :])
    assert sum(request.startswith("PLAY") for request in camera.requests) == 1


def test_what_a_restart_of_the_numbers_spoils_is_marked(host):
    with RtspCamera(access_units("h264"), renumber={0: 20000, 11: 5}).running() as url:
        frames, _ = logged(host, url)
    assert [frame.damaged for frame in frames[:10] + frames[-10:]] == [0] * 20
    assert all(frame.damaged for frame in frames[10:-10]) and len(frames) > 20


@pytest.mark.parametrize(
    "length, ending, code", [(60, "close", 1), (1.2, "close", 0), (60, "bye", 0)]
)
def test_a_recording_that_breaks_off_early_is_a_failure(host, length, ending, code):
    with RtspCamera(access_units("h264"), ending=ending, length=length).running() as url:
        sender = host.run("send", "cam", url, code=code)
    assert sender.frames == 30 and ("broke off" in sender.messages) == bool(code)


def test_a_slow_camera_gets_more_time_at_each_try(host):
    camera = RtspCamera(access_units("h264")[:4], answer_after=0.5, pause=0.5)
    with camera.running() as url:
        sender = host.run("send", "cam", url, "--reconnect", "--timeout", 0.3, "--count", 3)
    assert sender.frames == 3 and "for 300.0 ms; --timeout" in sender.messages


def pictures(codec="mjpeg", count=4):
    if codec == "libwebp" and codec not in encoders():
        pytest.skip("needs libwebp")
    data = ffmpeg(*SOURCE, "-frames", count, "-c:v", codec, "-f", "image2pipe", "-")
    return [data[:4] + rest for rest in data.split(data[:4])[1:]]


def part(picture, kind="image/jpeg", length=True):
    head = f"Content-Type: {kind}\r\n" * bool(kind) + f"Content-Length: {len(picture)}\r\n" * length
    return head.encode() + b"\r\n" + picture + b"\r\n"


def with_thumbnail(picture):
    return picture[:2] + b"\xff\xe1" + struct.pack(">H", len(picture) + 2) + picture + picture[2:]


FORMS = {
    "boundary last": lambda p: part(p) + b"--cut\r\n",
    "no dashes": lambda p: b"cut\r\n" + part(p),
    "type with more": lambda p: b"--cut\r\n" + part(p, "image/jpg;size=96x64"),
    "no headers": lambda p: b"--cut\r\n" + part(p, "", length=False),
    "wrong length": lambda p: b"--cut\nContent-Length: 9\n\n" + p + b"\0\0",
    "other parts": lambda p: b"--cut\r\n" + part(b"motion", "text/plain") + b"--cut\r\n" + part(p),
    "thumbnail": lambda p: b"--cut\r\n" + part(with_thumbnail(p)),
    "png": lambda p: b"--cut\r\n" + part(p, "image/png"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_multipart_gives_its_pictures(host, form):
    sent = pictures("png" if form == "png" else "mjpeg")
    body = b"".join(map(FORMS[form], sent))
    pieces = [body[at : at + 333] for at in range(0, len(body), 333)]
    with serving(website({"/": pieces}, content_type=MULTIPART)) as port:
        out, messages = pixels(host, f"http://127.0.0.1:{port}/", code=1)
    assert "broke off" in messages and out == decoded(host.folder / host.file("in", b"".join(sent)))


@pytest.mark.parametrize(
    "codec, kind", [("libwebp", MULTIPART), ("bmp", MULTIPART), ("mjpeg", "video/x-motion-jpeg")]
)
def test_other_streams_of_pictures_start_at_once(host, codec, kind):
    sent = pictures(codec, 3)
    pieces = [*map(part, sent)] if kind == MULTIPART else sent
    with serving(website({"/": pieces}, content_type=kind)) as port:
        frames, messages = logged(host, f"http://127.0.0.1:{port}/", code=1)
    assert [frame.size for frame in frames] == [[96, 64]] * 3 and "broke off" in messages


def test_a_page_in_place_of_its_stream_is_named(host):
    with serving(website({"/": b"<html><img src=video>"}, content_type="text/html")) as port:
        assert "web page" in host.run("send", "cam", f"http://127.0.0.1:{port}/", code=1).messages


def test_a_refused_password_comes_with_its_remedy(host):
    class Locked(website({})):
        def do_GET(self):
            self.send_error(401)

    with serving(Locked) as port:
        said = host.run("send", "cam", f"http://me:secret@127.0.0.1:{port}/", code=1).messages
    assert "check the user and password" in said and "secret" not in said


def test_a_picture_that_is_cut_short_costs_only_itself(host):
    sent = pictures()
    sent[1] = sent[1][: len(sent[1]) // 2]
    with serving(website({"/": [*map(part, sent)]}, content_type=MULTIPART)) as port:
        out, messages = pixels(host, f"http://127.0.0.1:{port}/", code=1)
    assert out == decoded(host.folder / host.file("in", b"".join(sent[:1] + sent[2:])))
    assert "1 frame could not be decoded" in messages


def test_a_multipart_stream_of_something_else_is_named(host):
    with serving(website({"/": [part(b"motion", "text/plain")]}, content_type=MULTIPART)) as port:
        sender = host.run("send", "cam", f"http://127.0.0.1:{port}/", code=1)
    assert "sends no JPEG, PNG" in sender.messages


@pytest.mark.parametrize(
    "codec, kind, has_length",
    [
        ("mjpeg", "image/jpeg", True),
        ("mjpeg", None, False),
        ("png", "image/png", True),
        ("bmp", None, True),
        ("libwebp", "image/webp", True),
    ],
)
def test_an_address_that_gives_one_picture_is_asked_again(host, codec, kind, has_length):
    picture, requests = pictures(codec, 1)[0], []
    pages = {"/now": picture if has_length else [picture]}
    with serving(website(pages, content_type=kind, requests=requests)) as port:
        url = f"http://127.0.0.1:{port}/now"
        if has_length:
            assert host.run("send", "once", url).frames == len(requests) == 1
        frames, messages = logged(host, url, "--reconnect", "--fps", 50, "--count", 12)
    assert len(frames) == 12 <= len(requests) and "retrying" not in messages
    assert sum(frame.dropped for frame in frames) == 0


def test_hls_fetches_only_its_largest_variant(host):
    pages, requests = {"/all.m3u8": b"#EXTM3U\n"}, []
    for size in ["48x32", "96x64"]:
        stream = ffmpeg(*SOURCE, "-t", 24, "-s", size, "-c:v", "mpeg2video", "-f", "mpegts", "-")
        step = (len(stream) // 188 // 8 + 1) * 188
        pages |= {f"/{size}-{n}.ts": stream[n * step :][:step] for n in range(8)}
        pages[f"/{size}.m3u8"] = playlist(*(f"{size}-{n}.ts" for n in range(8)))
        pages["/all.m3u8"] += f"#EXT-X-STREAM-INF:BANDWIDTH=1000\n{size}.m3u8\n".encode()
    del pages["/48x32-6.ts"]
    with serving(website(pages, requests=requests)) as port:
        frames, _ = logged(host, f"http://127.0.0.1:{port}/all.m3u8")
    assert [(frame.size, frame.damaged) for frame in frames] == [([96, 64], 0)] * 600
    assert "/48x32-6.ts" not in requests


def test_hls_that_lacks_its_last_segment_is_a_failure(host):
    pages = {"/a.m3u8": playlist(*["1.ts"] * 8, "2.ts"), "/1.ts": encoded("h264", "mpegts")}
    with serving(website(pages)) as port:
        assert host.run("send", "cam", f"http://127.0.0.1:{port}/a.m3u8", code=1).frames == 240


@contextlib.contextmanager
def camera_that_may_hang_up(kind):
    """It sends 25 frames a second. Gives its URL, and an event that breaks one connection."""
    hang_up = threading.Event()

    def stays(*_):
        if hang_up.is_set():
            hang_up.clear()
            raise ConnectionError
        return True

    class Parts:
        def __iter__(self):
            return filter(stays, picture * 3000)

    if kind == "rtsp":
        camera = RtspCamera(access_units("h264") * 100, pause=0.04, lose=lambda *_: not stays())
        with camera.running() as url:
            yield url, hang_up
    else:
        picture = [part(pictures("mjpeg", 1)[0])]
        with serving(website({"/": Parts()}, 0.04, MULTIPART)) as port:
            yield f"http://127.0.0.1:{port}/", hang_up


@pytest.mark.parametrize("kind", ["rtsp", "http"])
def test_a_stop_of_the_process_is_not_the_cameras_silence(host, kind):
    with camera_that_may_hang_up(kind) as (url, _):
        process = host.start("cameras", f"cam={url}", "--timeout", 1)
        # Until it has had some frames, a camera is given longer.
        before = host.ring_when(lambda ring: ring["published"] > 5)["published"]
        process.pause()
        time.sleep(1.5)
        process.send_signal(signal.SIGCONT)
        ring = host.ring_when(lambda ring: ring["published"] > before + 50)
    assert (ring["dropped"], ring["sources"][0]["reconnections"]) == (0, 0)


@pytest.mark.parametrize("kind", ["rtsp", "http"])
def test_an_outage_counts_from_when_the_last_frame_was_due_and_not_read(host, kind):
    with camera_that_may_hang_up(kind) as (url, hang_up):
        process = host.start("cameras", f"cam={url}")
        host.ring_when(lambda ring: ring["published"] > 30)
        began = time.monotonic()
        process.pause()
        time.sleep(0.5)
        hang_up.set()
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
        ring = host.ring_when(lambda ring: ring["dropped"])
        passed = time.monotonic() - began
    assert 0.6 * 2.5 * 25 < ring["dropped"] < 1.4 * passed * 25
