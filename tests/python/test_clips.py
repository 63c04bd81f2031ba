"""gpuring.clip() and gpuring.packets(), on a file that `gpuring cameras` plays."""

import asyncio
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuring

BUILD = Path(os.environ.get("GPURING_BUILD", "/nonexistent"))
PATIENCE = 60


def ffmpeg(*words):
    return subprocess.check_output(["ffmpeg", "-v", "error", *map(str, words)])


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    if not (BUILD / "src/media/ffmpeg.la").exists():
        pytest.skip("needs the tool, with FFmpeg")
    if not shutil.which("ffmpeg") or b"libx264" not in ffmpeg("-encoders"):
        pytest.skip("needs the ffmpeg program, with libx264")
    path = tmp_path_factory.mktemp("video") / "in.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=96x64:rate=50", "-frames", 100, "-g", 10, path)
    return path


@pytest.fixture
def cameras(video, monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}/src/cli{os.pathsep}{os.environ['PATH']}")
    command = [
        "gpuring",
        "cameras",
        "--loop",
        "--memory=host",
        "--decode=cpu",
        "--",
        f"-cam={video}",
    ]
    with subprocess.Popen(command) as process:
        yield process
        process.terminate()


@pytest.fixture
def seen(cameras):
    """The origin and the brightness of a frame that is well into the stream."""
    with gpuring.open("-cam", PATIENCE) as ring, ring.consumer() as consumer:
        frame = next(itertools.islice(consumer, 15, None))
        brightness = np.from_dlpack(frame.planes[0]).tobytes()
        with gpuring.create("results", 64, memory="host") as results, results.consumer() as reader:
            results.producer().publish(np.zeros(1), origin=frame)
            with reader.acquire(PATIENCE) as result:
                return result.origin, brightness


def test_a_clip_of_a_results_origin_has_its_frame(seen, tmp_path, monkeypatch):
    origin, brightness = seen
    monkeypatch.chdir(tmp_path)
    pending = gpuring.clip(origin, before=0.2, after=0.1, path="-a b.mp4")
    clip = pending.wait(PATIENCE)
    assert pending.done() and clip.path == tmp_path / "-a b.mp4"
    assert clip.complete and not clip.gaps and clip.codec == "h264" and clip.start <= -0.2
    shown = ffmpeg("-ss", clip.position, "-i", clip.path, "-frames", 1, "-f", "rawvideo", "-")
    assert shown.startswith(brightness)

    with pytest.raises(gpuring.ClipError, match="exists; give overwrite=True"):
        gpuring.clip(origin, path=clip.path).wait(PATIENCE)


def test_a_clip_returns_at_once_and_tells_what_it_lacks(seen, tmp_path, caplog):
    async def film():
        pending = gpuring.clip("-cam", before=600, after=0.3, path=tmp_path / "a.mkv")
        with pytest.raises(TimeoutError):
            pending.wait(0)
        return await pending

    clip = asyncio.run(film())
    assert not clip.complete and clip.gaps[0] == (-600, clip.start, False)
    assert "there is no video from -600.000 s" in caplog.text


def test_a_program_waits_for_its_clips(seen, tmp_path):
    code = "import gpuring; gpuring.clip('-cam', before=0, after=0.2, path='a.mp4')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=PATIENCE)
    assert ffmpeg("-i", tmp_path / "a.mp4", "-f", "rawvideo", "-")


def test_packets_name_their_frames_and_end_with_the_camera(seen, cameras, tmp_path):
    origin, brightness = seen
    packets = gpuring.packets("-cam", timeout=PATIENCE)
    kept = list(itertools.takewhile(lambda packet: packet.id != origin.id, packets))
    assert kept[0].key and kept[0].first and (kept[0].codec, kept[0].width) == ("h264", 96)
    assert next(gpuring.packets("-cam", newest=True)).id.sequence >= 10
    cameras.terminate()
    assert not any(packet.skipped or packet.damaged for packet in packets)

    (tmp_path / "a.h264").write_bytes(b"".join(packet.data for packet in kept[:10]))
    assert len(ffmpeg("-i", tmp_path / "a.h264", "-f", "rawvideo", "-")) == 15 * len(brightness)


def test_mistakes_are_raised_at_once(host_ring, monkeypatch):
    with pytest.raises(FileNotFoundError, match="keeps no packets"):
        next(gpuring.packets("ring"))
    with pytest.raises(ValueError, match="no origin"):
        gpuring.clip(None, path="a.mp4")
    with pytest.raises(ValueError, match="must end in"):
        gpuring.clip("ring", path="a.avi")
    with pytest.raises(ValueError, match="from 0 up"):
        gpuring.clip("ring", before=-1, path="a.mp4")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(FileNotFoundError, match="gpuring command"):
        gpuring.clip("ring", path="a.mp4")
