"""Films pretend cameras, and judges their clips by what a reader of the ring saw."""

import contextlib
import functools
import json
import shutil
import subprocess
import tempfile
import threading
import time
from types import SimpleNamespace

import pytest
from frames import decoded, ffmpeg
from harness import PATIENCE, eventually
from inputs import GOP, encoders
from mock_cameras import RTP_RATE, RtspCamera

RATE = 25
PERIOD = 1 / RATE


def probe(path, entries):
    if not shutil.which("ffprobe"):
        pytest.skip("needs the ffprobe program")
    command = ["ffprobe", "-v", "quiet", "-of", "json", "-show_entries", entries, path]
    return json.loads(subprocess.check_output(command))


@functools.cache
def footage(codec, frames=6 * GOP, b_frames=0, size="96x64", hue=0, open_gop=0):
    """Frames that all differ, in the order of decoding: each one's place in time, and its units.

    Parameter sets come only once, as they do from many cameras.
    """
    library = {"h264": "x264", "hevc": "x265"}[codec]
    if f"lib{library}" not in encoders():
        pytest.skip(f"needs lib{library}")
    settings = f"keyint={GOP}:min-keyint={GOP}:scenecut=0:aud=1:b-adapt=0:bframes={b_frames}"
    settings += f":open-gop={open_gop}" + ":log-level=none:info=0" * (codec == "hevc")
    source = ["-f", "lavfi", "-i", f"testsrc2=size={size}:rate={RATE},hue=h={hue}"]
    options = ["-c:v", f"lib{library}", f"-{library}-params", settings, "-crf", 14]
    with tempfile.NamedTemporaryFile() as listing:
        outputs = f"[f={codec}]pipe:1|[f=framecrc]{listing.name}"
        plain = ffmpeg(*source, "-frames", frames, *options, "-map", 0, "-f", "tee", outputs)
        lines = listing.read().splitlines()
    times = [int(line.split(b",")[2]) for line in lines if not line.startswith(b"#")]

    delimiter, sets = {"h264": (9, (0x67, 0x68)), "hevc": (70, (64, 66, 68))}[codec]
    units, header = [], {}
    for unit in (unit.rstrip(b"\0") for unit in plain.split(b"\0\0\1")[1:]):
        if unit[0] == delimiter:
            units.append([unit])
        elif unit[0] in sets:
            header[unit[0]] = unit
        elif units:
            units[-1].append(unit)
    units[0][1:1] = header.values()
    return [(sorted(times).index(at), frame) for at, frame in zip(times, units, strict=True)]


class FilmCamera(RtspCamera):
    """Plays one reel for each connection, and then falls silent. A reel is a codec and its footage.

    lose(reel, frame, packet) says what to leave out. It waits at the frame hold_at, for go_on.
    """

    def __init__(self, *reels, lose=lambda *_: False, pause=0.004, hold_at=None):
        super().__init__([], reels[0][0], "close", pause=pause)
        self.reels, self.played, self.lose_in_reel = reels, 0, lose
        self.hold_at, self.go_on, self.done = hold_at, threading.Event(), threading.Event()

    def packets(self, number):
        if number == self.hold_at:
            self.go_on.wait(PATIENCE)
        return super().packets(number)

    def play(self, send):
        if self.played == len(self.reels):
            self.done.set()
            self.ending = "silence"
            return
        film = self.reels[self.played][1]
        self.frames = [units for _, units in film]
        self.ticks = lambda number: film[number][0] * RTP_RATE // RATE
        self.lose = functools.partial(self.lose_in_reel, self.played)
        super().play(send)
        self.played += 1
        self.codec = self.reels[min(self.played, len(self.reels) - 1)][0]


class Studio:
    """`gpuring cameras` on one source, with a reader that stands for a detector."""

    def __init__(self, tool, source, *flags):
        self.tool, self.count = tool, 0
        tool.env["no_proxy"] = "*"
        with (tool.folder / "seen.json").open("w") as facts:
            self.reader = tool.waiting_reader("--follow", "--json", "-o", "seen.raw", stdout=facts)
        self.command = ["cameras", f"cam={source}", "--slots", 200, "--timeout", PATIENCE, *flags]
        self.cameras = tool.start(*self.command)

    def seen(self):
        """What the reader has got so far, with each frame's pixels."""
        lines = self.tool.read("seen.json").split(b"\n")[:-1]
        frames = [SimpleNamespace(**line) for line in map(json.loads, lines) if "id" in line]
        pixels, start = self.tool.read("seen.raw"), 0
        for frame in frames:
            size = frame.width * frame.height * 3 // 2
            frame.pixels, start = pixels[start : start + size], start + size
        return frames if start <= len(pixels) else frames[:-1]

    def seen_when(self, count):
        return eventually(lambda: len(frames := self.seen()) >= count and frames)

    def start_clip(self, *flags, name=None):
        self.count += 1
        name = name or f"{self.count}.mp4"
        process = self.tool.start(
            "clip", "cam", "-o", name, "--json", *flags, stdout=subprocess.PIPE
        )
        process.path = self.tool.folder / name
        return process

    def clip(self, frame, before, after, name=None):
        """For a camera that has played all that it will."""
        flags = ["--frame", frame.id, "--before", before, "--after", after, "--timeout", 0]
        return report_of(self.start_clip(*flags, name=name))


def report_of(process):
    output = process.communicate(timeout=PATIENCE)[0]
    messages = process.finish()
    report = json.loads(output, object_hook=lambda fields: SimpleNamespace(**fields))
    report.path, report.messages = process.path, messages
    return report


@contextlib.contextmanager
def filmed(tool, *reels, flags=(), **quirks):
    """Gives a studio whose camera has played its reels, with the frames that were seen."""
    camera = FilmCamera(*reels, **quirks)
    with camera.running() as url:
        studio = Studio(tool, url, *flags)
        assert camera.done.wait(PATIENCE), studio.cameras.messages
        yield studio, studio.seen_when(tool.stat()["published"])


def picture_at(clip, frame):
    """The picture that a player shows at the reported position, in the frame's own format."""
    wanted = f"select='lt(abs(t-{clip.position}),0.0005)'"
    command = ["-v", "quiet", "-threads", 1, "-copyts", "-i", clip.path, "-vf", wanted]
    command += ["-autoscale", 0, "-frames", 1, "-pix_fmt", frame.format]
    return ffmpeg(*command, "-f", "rawvideo", "-")


def all_pictures(clip):
    return decoded(clip.path, "-pix_fmt", "nv12")


def check_clip(clip, frames, event, before, after):
    """It has the event's frame and every other of its time, and is frank about the rest."""
    assert clip.position is not None and clip.position == pytest.approx(-clip.start, abs=0.002)
    assert picture_at(clip, event) == event.pixels
    times = [float(packet["pts_time"]) for packet in probe(clip.path, "packet=pts_time")["packets"]]
    wanted = [(frame.source_time_ns - event.source_time_ns) / 1e9 for frame in frames]

    def in_gap(at, damaged):
        gaps = [gap for gap in clip.gaps if gap.damaged == damaged]
        return any(gap.start - 0.002 <= at <= gap.end + 0.002 for gap in gaps)

    for frame, at in zip(frames, wanted, strict=True):
        if -before < at < after - 0.002:
            is_there = min(abs(shown + clip.start - at) for shown in times) < 0.002
            assert in_gap(at, is_there) if frame.damaged else is_there, (at, clip)
    for step in range(round((before + after) * 100)):
        at = step / 100 - before
        is_filmed = any(-0.002 <= at - shown <= 1.5 * PERIOD + 0.002 for shown in wanted)
        assert is_filmed or in_gap(at, False), (at, clip)
    assert clip.complete == (not clip.gaps)


def wait_until_open(process):
    """Until a clip has found the packets."""
    eventually(lambda: sum("gpuring-slots" in path for path, _ in process.open_files()) == 2)
    time.sleep(0.05)
