"""A snapshot never passes off a dead camera's last picture as a fresh one."""

import re
import time

import pytest
from frames import clip
from inputs import access_units
from mock_cameras import RtspCamera

SNAPSHOT = ["snapshot", "cam", "-o", "now.y4m"]


def test_a_snapshot_gives_the_age_of_a_finished_streams_picture(host):
    host.hold()
    start = time.monotonic()
    host.run("send", "cam", data=clip(1))
    time.sleep(0.2)
    number, unit = re.search(r"picture is (\S+) (m?s) old", host.run(*SNAPSHOT).messages).groups()
    assert 0.2 <= float(number) / (1000 if unit == "ms" else 1) <= time.monotonic() - start + 0.1


@pytest.mark.parametrize("slots", [1, 10])
def test_a_snapshot_of_a_crashed_source_fails_until_another_has_published(host, slots):
    host.hold("--slots", slots)
    sender = host.start("send", "cam")
    sender.feed(clip(1))
    host.ring_when(lambda ring: ring["published"])
    sender.kill()
    host.ring_when(lambda ring: not ring["producers"])
    host.file("now.y4m", b"old")
    assert re.search("crashed.* old", host.run(*SNAPSHOT, code=4).messages)
    assert host.read("now.y4m") == b"old"

    host.run(*SNAPSHOT, "--allow-stale")
    assert host.read("now.y4m") == clip(1)
    host.run("send", "cam", data=clip(2))
    host.run(*SNAPSHOT)


@pytest.mark.parametrize("command", ["cameras cam=URL", "send cam URL --reconnect"])
def test_a_snapshot_of_a_camera_that_is_off_fails(host, codecs, command):
    camera = RtspCamera(access_units("h264"), ending="close")
    with camera.running() as url:
        host.start(*command.replace("URL", url).split()).says("running")
        camera.answer = lambda *_: (503, "", "")
        host.ring_when(lambda ring: any(s["state"] == "retrying" for s in ring["sources"]))
        assert re.search("is off.* old", host.run(*SNAPSHOT, code=1).messages)
    assert not (host.folder / "now.y4m").exists()
