"""A real camera clip, to several readers at once."""

import hashlib
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from frames import decoded, header, split
from harness import MEDIA

CLIP = MEDIA / "bottle-detection.mp4"
WIDTH, HEIGHT, FRAMES = 640, 360, 1189
FRAME_SIZE = WIDTH * HEIGHT * 3 // 2


def camera_frames():
    """Either decoder will do, since the frames are compared only with themselves."""
    if shutil.which("ffmpeg"):
        return split(memoryview(decoded(CLIP)), FRAME_SIZE)
    cv2 = pytest.importorskip("cv2", reason="needs the ffmpeg program or OpenCV")
    video, frames = cv2.VideoCapture(str(CLIP)), []
    while (picture := video.read()[1]) is not None:
        frames.append(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420).tobytes())
    return frames


def digest(frame):
    return hashlib.md5(frame).digest()


def digests_from(reader):
    return list(map(digest, iter(lambda: reader.stdout.read(FRAME_SIZE), b"")))


@pytest.mark.skipif(not CLIP.exists(), reason="needs $GPURING_MEDIA")
def test_every_frame_reaches_two_readers_beside_a_latest_one(tool):
    frames = camera_frames()
    assert len(frames) == FRAMES
    readers = [
        tool.start("recv", "cam", "--raw", "-o", "-", *kind, stdout=subprocess.PIPE)
        for kind in ([], [], ["--latest"])
    ]
    sender = tool.start("send", "cam", "--wait-consumers", len(readers))
    with ThreadPoolExecutor(len(readers)) as pool:
        try:
            received = pool.map(digests_from, readers)
            sender.feed(f"YUV4MPEG2 {header(WIDTH, HEIGHT)}\n".encode())
            for frame in frames:
                sender.feed(b"FRAME\n" + frame)
            sender.stdin.close()
            for process in [sender, *readers]:
                process.finish()
        finally:
            tool.close()  # or a failure would leave the pool's threads reading
    first, second, latest = received

    sent = list(map(digest, frames))
    assert first == second == sent
    unseen = iter(sent)
    assert all(frame in unseen for frame in latest) and latest[-1] == sent[-1]
    assert f"{tool.memory} memory" in sender.messages
