"""Makes encoded inputs, and shows what a reader learns of their frames."""

import functools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from frames import ffmpeg

WIDTH, HEIGHT = 96, 64
FRAME_SIZE = WIDTH * HEIGHT * 3 // 2
SOURCE = ["-f", "lavfi", "-i", f"testsrc2=size={WIDTH}x{HEIGHT}:rate=25"]
GOP = 10


@functools.cache
def encoders():
    return ffmpeg("-encoders").decode()


def is_ffmpeg_4():
    return b"libavformat    58." in ffmpeg("-version")


@functools.cache
def encoded(codec, container=None, frames=3 * GOP, b_frames=0):
    """H.264 or HEVC, with a key frame and its parameter sets every GOP frames."""
    library = {"h264": "x264", "hevc": "x265"}[codec]
    if f"lib{library}" not in encoders():
        pytest.skip(f"needs lib{library}")
    settings = f"keyint={GOP}:scenecut=0:bframes={b_frames}:open-gop=0:aud=1:repeat-headers=1"
    quiet = ":log-level=none:info=0" if codec == "hevc" else ""
    options = ["-c:v", f"lib{library}", f"-{library}-params", settings + quiet, "-crf", 10]
    return ffmpeg(*SOURCE, "-frames", frames, *options, "-f", container or codec, "-")


def access_units(codec, **options):
    """Each frame of such a stream, as a list of NAL units."""
    units = []
    for unit in encoded(codec, **options).split(b"\0\0\1")[1:]:
        if unit[0] == {"h264": 9, "hevc": 35 << 1}[codec]:
            units.append([])
        units[-1].append(unit.rstrip(b"\0"))
    return units


def annex_b(frames):
    return b"".join(b"\0\0\0\1" + unit for frame in frames for unit in frame)


def helper(name):
    """A program or a library that is built beside the peer."""
    folder = Path(os.environ["GPURING_PEER"]).parent
    found = [path for path in (folder / ".libs" / name, folder / name) if path.exists()]
    if not found:
        pytest.skip(f"needs {name}")
    return found[0]


def logged(tool, *send, code=0, **options):
    """Sends to one reader. Gives what it learnt of each frame, and the sender's messages."""
    sender = tool.start("send", "cam", "--wait-consumers", 1, "--slots", 40, *send, **options)
    lines = tool.run("cam", program=helper("frame_log")).output.splitlines()
    return [SimpleNamespace(**json.loads(line)) for line in lines], sender.finish(code)


def pixels(tool, *send, code=0, **options):
    """The same, for the frames' bytes. The reader's own ending does not matter."""
    reader = tool.start("recv", "cam", "-o", "out.raw", "--overwrite")
    flags = ["--wait-consumers", 1, "--slots", 40]
    sender = tool.run("send", "cam", *flags, *send, code=code, **options)
    reader.wait()
    return tool.read("out.raw"), sender.messages


def playlist(*segments):
    entries = "".join(f"#EXTINF:1.2,\n{segment}\n" for segment in segments)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{entries}#EXT-X-ENDLIST\n".encode()
