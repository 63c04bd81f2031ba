"""Cameras keep their packets, and `gpuring clip` copies them into files."""

import contextlib
import functools
import json
import os
import signal
import stat
import subprocess

import pytest
from clips import (
    PERIOD,
    RATE,
    FilmCamera,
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
from frames import ffmpeg
from grey_camera import GreyCamera
from harness import STRANGER, eventually, files_up_to
from inputs import GOP, SOURCE, encoded
from mock_cameras import RTP_RATE, RtspCamera, serving, website

pytestmark = pytest.mark.usefixtures("codecs")


def slices(codec, stream):
    """The units that hold pictures."""
    units = [unit.rstrip(b"\0") for unit in stream.split(b"\0\0\1")[1:]]
    return [unit for unit in units if (unit[0] & 31 <= 5 if codec == "h264" else unit[0] < 64)]


def looping(tool, *flags):
    return Studio(tool, tool.file("in.mkv", encoded("h264", "matroska")), "--loop", *flags)


@pytest.mark.parametrize(
    ("codec", "b_frames", "name"), [("h264", 3, "a.mp4"), ("hevc", 0, "a.mkv")]
)
def test_a_clip_has_the_cameras_own_bytes_from_the_key_frame_before(host, codec, b_frames, name):
    film = footage(codec, b_frames=b_frames)
    with filmed(host, (codec, film)) as (studio, frames):
        clip = studio.clip(frames[27], 0.5, 0.6, name)
    check_clip(clip, frames, frames[27], 0.5, 0.6)
    assert clip.complete and clip.codec == codec and clip.position == pytest.approx(17 * PERIOD)
    assert 33 <= clip.frames <= 33 + b_frames
    assert all_pictures(clip) == b"".join(frame.pixels for frame in frames[10:][: clip.frames])

    sent = b"".join(b"\0\0\1" + unit for _, units in film[10:][: clip.frames] for unit in units)
    copied = ffmpeg("-i", clip.path, "-c", "copy", "-f", codec, "-")
    assert slices(codec, copied) == slices(codec, sent)
    duration = float(probe(clip.path, "format=duration")["format"]["duration"])
    assert duration == pytest.approx(clip.duration, abs=0.002) == clip.frames * PERIOD


def test_mjpeg_is_copied_too(host):
    stream = ffmpeg(*SOURCE, "-frames", 20, "-f", "mjpeg", "-")
    jpegs = [b"\xff\xd8" + rest for rest in stream.split(b"\xff\xd8")[1:]]
    parts = [b"--x\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n" for jpeg in jpegs]
    pages = website({"/": [*parts, None]}, 0.02, "multipart/x-mixed-replace; boundary=x")
    with serving(pages) as port:
        studio = Studio(host, f"http://127.0.0.1:{port}/")
        event = studio.seen_when(19)[8]
        for name in ("a.mp4", "a.mkv"):
            clip = studio.clip(event, 0.05, 0.05, name)
            copied = ffmpeg("-i", clip.path, "-c", "copy", "-f", "mjpeg", "-")
            assert clip.codec == "mjpeg" and copied in stream
            shown = [
                packet["pts_time"] for packet in probe(clip.path, "packet=pts_time")["packets"]
            ]
            place = [float(at) for at in shown].index(clip.position)
            assert copied.split(b"\xff\xd8")[1 + place] == jpegs[event.source_number][2:]


def test_a_clip_crosses_losses_an_outage_and_a_change_of_size_and_says_so(host):
    def lose(reel, frame, packet):
        return reel == 0 and (frame == 33 or (frame, packet) == (44, 2))

    reels = ("h264", footage("h264")), ("h264", footage("h264", size="128x80", hue=90))
    with filmed(host, *reels, lose=lose) as (studio, frames):
        damaged = next(frame for frame in frames if frame.damaged)
        resized = [frame for frame in frames if frame.width == 128][-5]
        for event, after in [(damaged, 0.2), (resized, 0.5)]:
            clip = studio.clip(event, 5, after)
            check_clip(clip, frames, event, 5, after)
    assert [gap.damaged for gap in clip.gaps] == [False, False, True, False, True, False, False]
    assert "there is no video from" in clip.messages and "video is damaged" in clip.messages
    sizes = [frame["width"] for frame in probe(clip.path, "frame=width")["frames"]]
    assert sizes.count(128) == 6 * GOP and 96 in sizes


def test_clips_wait_for_the_future_and_a_stopped_one_delays_nobody(host):
    camera = FilmCamera(("h264", footage("h264")), hold_at=30)
    with camera.running() as url:
        studio = Studio(host, url)
        flags = ["--frame", studio.seen_when(25)[20].id, "--before", 0.4, "--after", 1]
        stopped, other, cut = (studio.start_clip(*flags, "--timeout", 60) for _ in range(3))
        for clip in (stopped, other, cut):
            wait_until_open(clip)
        stopped.pause()
        cut.send_signal(signal.SIGINT)
        early = report_of(cut)
        camera.go_on.set()
        frames = studio.seen_when(60)
        whole = report_of(other)
        stopped.send_signal(signal.SIGCONT)
        assert report_of(stopped).path.read_bytes() == whole.path.read_bytes()
    assert whole.complete and whole.frames == 36 and not any(frame.dropped for frame in frames)
    assert early.gaps[0].end == 1 and picture_at(early, frames[20]) == frames[20].pixels


def test_a_clip_that_is_killed_plays(host):
    with filmed(host, ("h264", footage("h264", b_frames=3))) as (studio, frames):
        flags = ["--frame", frames[5].id, "--after", 600]
        clips = [studio.start_clip(*flags, name=name) for name in ("a.mp4", "a.mkv")]
        start = b"".join(frame.pixels for frame in frames[:GOP])

        def plays(clip):
            with contextlib.suppress(subprocess.CalledProcessError):
                return all_pictures(clip).startswith(start)

        for clip in clips:
            eventually(functools.partial(plays, clip))
            clip.kill()
            clip.finish(-signal.SIGKILL)
            assert plays(clip)


def test_numbers_jump_over_each_frame_lost_among_b_frames(host, codec="h264", open_gop=0):
    film = footage(codec, 20 * GOP, b_frames=3, open_gop=open_gop)
    lost = range(GOP + 1, 18 * GOP, 2 * GOP + 1)  # most places in a group of pictures
    camera = RtspCamera(
        [units for _, units in film],
        codec,
        ticks=lambda number: film[number][0] * RTP_RATE // RATE,
        lose=lambda frame, packet: frame in lost and packet == 1,
    )
    with (host.folder / "seen.json").open("w") as facts, camera.running() as url:
        reader = host.waiting_reader("--json", stdout=facts)
        host.run("send", "cam", url, "--backpressure", "--wait-consumers", 1)
        reader.finish()
    *frames, totals = map(json.loads, host.read("seen.json").splitlines())
    places = [round(frame["source_time_ns"] / 1e9 * RATE) for frame in frames]
    assert [frame["source_number"] for frame in frames] == [at - places[0] for at in places]
    assert totals["dropped"] == len(film) - len(frames) >= len(lost)


def test_history_is_no_ring_to_others_and_files_follow_the_rules(host):
    studio = looping(host)
    event = studio.seen_when(8)[2]
    assert host.run("ls", "--names").output == b"cam\n"
    path = studio.clip(event, 0, 0.1).path
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    before, flags = path.read_bytes(), ["clip", "cam", "--frame", event.id, "--after", 0.2, "-o"]
    assert "--overwrite" in host.run(*flags, path, code=1).messages
    for more in ([path, "--overwrite"], ["full.mkv"]):
        assert "too large" in host.run(*flags, *more, code=1, preexec_fn=files_up_to(2000)).messages
    assert path.read_bytes() == before and not (host.folder / "full.mkv").exists()
    host.run(*flags, path, "--overwrite")
    host.run(*flags, "new.mp4", "--overwrite")
    assert len(path.read_bytes()) > len(before) and host.read("new.mp4") == path.read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stages", 1], "only if its camera's command has --history"),
        (["--history", 0], "keeps no history"),
        (["--stages", 1, "--history", 5], None),
    ],
)
def test_a_ring_with_stages_keeps_packets_only_if_asked(host, flags, message):
    source = host.file("in.mkv", encoded("h264", "matroska"))
    host.start("cameras", f"cam={source}", "--loop", *flags).says("running")
    host.ring_when(lambda ring: ring["published"])
    clip = host.run("clip", "cam", "-o", "a.mp4", "--after", 0, code=int(bool(message)))
    assert (message or "wrote a.mp4") in clip.messages
    foreign = host.run("clip", "cam", "-o", "b.mp4", "--frame", "1:0", code=1)
    assert (message or "another ring") in foreign.messages
    assert (host.rings / "gpuring-packets.cam").exists() == (not message)


def test_send_keeps_packets_of_a_live_source_and_of_a_file_only_if_asked(host):
    source = host.file("in.mkv", encoded("h264", "matroska"))
    for name, flags, code in [
        ("live", [GreyCamera(host).start().url], 0),
        ("file", [source, "--loop", "--realtime"], 1),
        ("asked", [source, "--loop", "--realtime", "--history", 5], 0),
    ]:
        host.start("send", name, *flags)
        host.run("recv", name, "--count", 2)
        host.run("clip", name, "-o", f"{name}.mkv", "--after", 0, code=code)
    host.start("send", "bars", "--pattern", "--fps", 5, "--history", 5).says("takes H.264")


@pytest.mark.parametrize("group", [None, STRANGER])
def test_history_is_as_private_as_its_ring(host, group):
    if group and os.geteuid() != 0:
        pytest.skip("needs root, to give a ring to another group")
    if group:
        host.hold("--slot-size", "64K", "--unix-group", group)
    source = host.file("in.mkv", encoded("h264", "matroska"))
    host.start("cameras", f"cam={source}", "--loop")
    host.ring_when(lambda ring: ring["published"])
    ring, packets = ((host.rings / name).stat() for name in ("gpuring.cam", "gpuring-packets.cam"))
    assert (packets.st_mode, packets.st_gid) == (ring.st_mode, ring.st_gid)
    assert stat.S_IMODE(packets.st_mode) == (0o770 if group else 0o700)
    host.run("clip", "cam", "-o", "a.mp4", "--after", 0)
    assert stat.S_IMODE((host.folder / "a.mp4").stat().st_mode) == (0o640 if group else 0o600)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clip cam", "-o FILE is missing"),
        ("clip cam -o a.avi", "must end in .mp4"),
        ("clip cam -o a.mp4 --frame 12", "a frame's id"),
        ("clip cam -o a.mp4 --frame 12:-1", "a frame's id"),
        ("clip cam -o a.mp4 --before 4000", "up to 3600"),
        ("clip cam -o a.mp4 --at 2199-01-01T00:00", "time zone"),
        ("clip cam -o a.mp4 --at 5", "--at takes a date and a time"),
        ("cameras a=b --history-size 4K", "from 1M to 64G"),
    ],
)
def test_bad_flags_are_named(host, arguments, message):
    assert message in host.run(*arguments.split(), code=2).messages
