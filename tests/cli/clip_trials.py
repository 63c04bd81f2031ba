"""Rarer clips, a hundred of cameras that lose packets and connections, and some in a real Chromium.
These take a minute, so pytest runs them only when it is named: .ci/browser does."""

import base64
import datetime
import random
import resource
import signal
import subprocess
import time

import pytest
from chromium import start_chromium
from clips import (
    PERIOD,
    Studio,
    all_pictures,
    check_clip,
    filmed,
    footage,
    picture_at,
    probe,
    report_of,
    wait_until_open,
)
from frames import decoded, ffmpeg
from grey_camera import GreyCamera
from harness import eventually
from inputs import GOP, encoded

import test_clips

pytestmark = pytest.mark.usefixtures("codecs")


def test_a_frame_that_leads_its_key_frame_gets_the_one_before(host):
    with filmed(host, ("hevc", footage("hevc", b_frames=3, open_gop=1))) as (studio, frames):
        leading, later = studio.clip(frames[29], 0, 0), studio.clip(frames[31], 0, 0.2)
    assert picture_at(leading, frames[29]) == frames[29].pixels and leading.start == -0.36
    assert all_pictures(later) == b"".join(frame.pixels for frame in frames[30:][: later.frames])


def test_a_connection_that_starts_in_an_open_group_of_pictures_loses_no_frame(host):
    first, second = (footage("hevc", b_frames=3, hue=hue, open_gop=1) for hue in (0, 90))
    key = next(place for place, (shown, _) in enumerate(second) if shown == 10)
    (delimiter, *picture), sets = second[key][1], second[0][1][1:4]
    joined = [(10, [delimiter, *sets, *picture]), *second[key + 1 :]]
    with filmed(host, ("hevc", first), ("hevc", joined)) as (studio, frames):
        clip = studio.clip(frames[-1], 10, 0)
    assert all_pictures(clip) == b"".join(frame.pixels for frame in frames)


def test_a_clip_keeps_to_the_codec_of_its_event(host):
    with filmed(host, ("h264", footage("h264")), ("hevc", footage("hevc"))) as (studio, frames):
        first, second = studio.clip(frames[50], 1, 2), studio.clip(frames[65], 2, 1)
    assert (first.codec, first.gaps[0].start, first.gaps[0].end) == ("h264", 0.4, 2)
    assert (second.codec, second.gaps[0].start, second.gaps[0].end) == ("hevc", -2, -0.2)
    assert picture_at(second, frames[65]) == frames[65].pixels


def test_a_clip_goes_on_when_the_cameras_process_starts_again(host):
    studio = Studio(host, GreyCamera(host).start().url)
    event = studio.seen_when(12)[11]
    clip = studio.start_clip("--frame", event.id, "--before", 0.4, "--after", 600)
    wait_until_open(clip)
    # With the reader the ring lives on, and without it the next camera makes another.
    for gone in (studio.cameras, studio.reader):
        gone.kill()
        studio.cameras.kill()
        studio.cameras.wait()
        gone.wait()
        if gone is studio.cameras:
            refusal = host.run("clip", "cam", "-o", "late.mp4", code=1).messages
            assert "camera's process has gone" in refusal
        studio.cameras = host.start(*studio.command)
        studio.cameras.says("running")
        time.sleep(0.6)
    clip.send_signal(signal.SIGTERM)
    clip = report_of(clip)
    assert picture_at(clip, event) == event.pixels and len(clip.gaps) >= 3
    assert len(probe(clip.path, "frame=width")["frames"]) == clip.frames > 30
    studio.cameras.kill()
    studio.cameras.wait()
    host.run("ls")
    assert not list(host.rings.iterdir())


def test_frames_that_fps_leaves_out_stay_in_the_clip(host):
    with filmed(host, ("h264", footage("h264")), flags=["--fps", 5]) as (studio, frames):
        clip = studio.clip(frames[6], 0.4, 0.4)
    assert len(frames) < 15 and clip.complete and clip.frames >= 21
    assert picture_at(clip, frames[6]) == frames[6].pixels


def test_the_event_may_be_now_or_a_time_and_history_has_an_end(host):
    studio = test_clips.looping(host, "--history", 0.5)
    first = studio.seen_when(1)[0]
    began = datetime.datetime.now().isoformat()
    studio.seen_when(4 * GOP)
    now = report_of(studio.start_clip("--before", 0.2, "--after", 0.1))
    assert now.position == pytest.approx(-now.start, abs=2 * PERIOD) and now.start <= -0.2

    old = report_of(studio.start_clip("--frame", first.id, "--at", began, "--after", 3))
    assert old.position is None and old.start > 0.5 and old.gaps[0].end == old.start
    assert "the event's frame is not in it" in old.messages and not old.complete
    yesterday = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(1, 5)
    for flags, message in [
        (["--frame", first.id], "not among the packets"),
        (["--at", began, "--after", 0], "no video from that time: it starts"),
        (["--at", f" {yesterday:%F %T} UTC\n"], "it starts 864"),
        (["--frame", "1:0"], "from another ring"),
        (["--frame", first.id + "9999999"], "no such frame"),
    ]:
        assert message in host.run("clip", "cam", "-o", "none.mp4", *flags, code=1).messages
    studio.cameras.pause()
    stopped = host.run("clip", "cam", "-o", "none.mp4", "--after", 0, "--timeout", 0, code=1)
    assert "process is stopped" in stopped.messages
    assert not (host.folder / "none.mp4").exists()


def test_a_file_keeps_its_orientation_and_loops(driver):
    plain = driver.folder / driver.file("plain.mkv", encoded("h264", "matroska", GOP, 2))
    turned = driver.folder / "in.mp4"
    try:
        ffmpeg("-display_rotation", 90, "-i", plain, "-c", "copy", turned)
    except subprocess.CalledProcessError:  # before FFmpeg 6
        ffmpeg("-i", plain, "-c", "copy", "-metadata:s:v", "rotate=90", turned)
    studio = Studio(driver, turned, "--loop", "--decode", "cpu")
    frames = studio.seen_when(2 * GOP + 5)
    clip = studio.clip(frames[GOP + 2], 0.3, 0.3)
    assert clip.complete and clip.start == pytest.approx(-(GOP + 2) * PERIOD)
    assert all_pictures(clip)[: len(once := decoded(turned, "-pix_fmt", "nv12"))] == once


@pytest.mark.parametrize("hard_limit", [1024, 4096])
def test_histories_keep_none_of_128_cameras_from_starting(host, hard_limit):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < hard_limit:
        pytest.skip("needs a higher limit on descriptors")
    source = host.file("in.mkv", encoded("h264", "matroska"))
    cameras = host.start(
        *["cameras", *(f"{name}={source}" for name in range(128)), "--loop", "--fps", 1],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard_limit)),
    )
    eventually(lambda: len(cameras.cameras_that("running")) == 128)
    expected = 128 if hard_limit > 1024 else 0
    eventually(lambda: len(list(host.rings.glob("gpuring-packets.*"))) == expected)
    assert ("keep no history" in cameras.interrupt()) == (not expected)


@pytest.mark.parametrize(
    ("codec", "b_frames", "name"),
    [("h264", 0, "a.mp4"), ("h264", 3, "a.mkv"), ("hevc", 3, "a.mp4"), ("hevc", 3, "a.mov")],
)
def test_other_streams_and_containers_have_the_cameras_own_bytes(host, codec, b_frames, name):
    test_clips.test_a_clip_has_the_cameras_own_bytes_from_the_key_frame_before(
        host, codec, b_frames, name
    )


@pytest.mark.parametrize(("codec", "open_gop"), [("h264", 1), ("hevc", 0), ("hevc", 1)])
def test_numbers_jump_in_other_streams_too(host, codec, open_gop):
    test_clips.test_numbers_jump_over_each_frame_lost_among_b_frames(host, codec, open_gop)


def rough_reels(codec, b_frames):
    """Three connections, the last at another size. One frame in 25 loses a packet or all."""
    chance = random.Random(f"{codec} {b_frames}")
    losses = {
        (reel, frame): chance.choice([None, 1, 2])
        for reel in range(3)
        for frame in chance.sample(range(1, 100), 4)
    }
    reels = [
        (codec, footage(codec, 100, b_frames, size, hue))
        for size, hue in [("96x64", 0), ("96x64", 120), ("128x80", 240)]
    ]
    return reels, lambda reel, frame, packet: losses.get((reel, frame), -1) in (None, packet)


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_every_clip_has_the_frame_that_the_detector_saw(host, codec, b_frames):
    reels, lose = rough_reels(codec, b_frames)
    chance = random.Random(1)
    with filmed(host, *reels, lose=lose) as (studio, frames):
        events = chance.sample(frames, 25)
        assert any(event.damaged for event in events)
        for event in events:
            before, after = chance.choice([0, 0.3, 1, 5]), chance.choice([0, 0.3, 1, 5])
            name = f"{event.sequence}.{chance.choice(['mp4', 'mkv'])}"
            clip = studio.clip(event, before, after, name)
            check_clip(clip, frames, event, before, after)
            if not b_frames:
                times = [packet["pts"] for packet in probe(clip.path, "packet=pts")["packets"]]
                assert times == sorted(times)


LOAD = """const [bytes, done] = arguments;
    const video = window.video = document.body.appendChild(document.createElement("video"));
    video.muted = true;
    video.onloadeddata = video.onerror = () => done(video.error?.message);
    video.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(bytes), (c) => c.charCodeAt())]));"""
SEEK = """const [position, done] = arguments;
    video.onseeked = video.onerror = () => done(video.error?.message);
    video.currentTime = position;"""
BRIGHTNESS = """const [done] = arguments;
    const frame = new VideoFrame(video), pixels = new Uint8Array(frame.allocationSize());
    const count = frame.visibleRect.width * frame.visibleRect.height;
    frame.copyTo(pixels).then(() => (frame.close(), done([...pixels.slice(0, count)])));"""
PLAY = """const [done] = arguments;
    video.onended = video.onerror = () => done(video.error?.message);
    video.playbackRate = 8;
    video.play();"""


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as chromium:
        yield chromium


def check_in_browser(chromium, clip, event):
    run = chromium.execute_async_script
    assert not run(LOAD, base64.b64encode(clip.path.read_bytes()).decode())
    assert chromium.execute_script("return video.duration") == pytest.approx(
        clip.duration, abs=0.05
    )
    assert not run(SEEK, clip.position)
    eventually(lambda: bytes(run(BRIGHTNESS)) == event.pixels[: event.width * event.height])
    assert not run(SEEK, 0) and not run(PLAY)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("rough", [False, True], ids=["whole", "with losses"])
def test_a_browser_plays_a_clip_and_shows_the_frame_at_its_position(
    host, chromium, rough, b_frames, name
):
    reels, lose = rough_reels("h264", b_frames)
    with filmed(host, *reels, lose=lose if rough else lambda *_: False) as (studio, frames):
        event = next(frame for frame in frames[-35:] if not frame.damaged)
        clip = studio.clip(event, 8, 1, name)
    check_in_browser(chromium, clip, event)


def test_a_browser_finds_a_position_that_is_no_exact_float(host, chromium):
    with filmed(host, ("h264", footage("h264", 210))) as (studio, frames):
        clip = studio.clip(frames[201], 9, 0.2)
    assert round(clip.position, 3) == 8.04 and int(8.04 * 1e6) < 8040000
    check_in_browser(chromium, clip, frames[201])
    sought = ffmpeg(
        "-ss",
        clip.position,
        "-i",
        clip.path,
        "-frames",
        1,
        "-pix_fmt",
        "nv12",
        "-f",
        "rawvideo",
        "-",
    )
    assert sought == frames[201].pixels
