"""import --encoded."""

import itertools
import signal

import pytest
from harness import eventually
from recordings import Watcher, send
from videos import FRAMES, camera, video

pytestmark = pytest.mark.usefixtures("codecs")


def check_the_same_frames_arrive(near, far, start_source):
    exporter = near.export()
    before, after = Watcher(near, "cam"), Watcher(far, "cam")
    importer = far.import_from(exporter.at, "--encoded")
    start_source().finish()
    messages = importer.finish()
    seen = after.result().lines["cam"]
    assert seen == before.result().lines["cam"]
    return seen, messages


@pytest.mark.parametrize(
    ("kind", "transport"),
    [("h264", "tls"), ("hevc-b", "tls"), ("mjpeg", "tls"), ("open-gop", "ucx")],
)
def test_the_far_end_decodes_the_same_frames(host, machines, kind, transport):
    near, far = machines(host, transport)
    seen, messages = check_the_same_frames_arrive(near, far, lambda: camera(near, video(kind)))
    assert len(seen) == FRAMES + 1 and "no video" not in messages


def test_a_device_ring_gets_the_same_pixels(device, machines):
    near, far = machines(device)
    sending = ("--decode", "auto", "--count", FRAMES)
    check_the_same_frames_arrive(near, far, lambda: camera(near, video("real"), *sending))


def test_a_ring_without_video_comes_as_frames(host, machines):
    near, far = machines(host)
    _, messages = check_the_same_frames_arrive(near, far, lambda: send(near, readers=2))
    assert "has no video" in messages
    assert (
        "every packet" in far.run("import", "a:1", "cam", "--encoded", "--latest", code=2).messages
    )


def test_a_stall_loses_nothing_and_an_outage_is_counted(host, machines):
    near, far = machines(host)
    before, after = Watcher(near, "cam"), Watcher(far, "cam")
    cameras = near.start(
        "cameras", f"cam={near.file('in.ts', video('open-gop'))}", "--loop", "--fps", 100
    )
    exporter = near.export()
    importer = far.import_from(exporter.at, "--encoded")

    def passes(machine, frames):
        published = machine.ring_when(bool)["published"]
        eventually(lambda: machine.published() > published + frames)

    passes(far, 5)
    importer.pause()
    passes(near, 30)
    importer.send_signal(signal.SIGCONT)
    passes(far, 40)
    assert far.stat()["dropped"] == 0
    exporter.kill()
    passes(near, 15)
    near.export(at=exporter.at)
    importer.says("missed")
    passes(far, 15)
    cameras.interrupt()
    importer.finish()

    seen = after.result()
    assert seen.field("dropped")[1:] == [b - a - 1 for a, b in itertools.pairwise(seen.numbers())]
    pixels = {
        line.split()[0]: line.split("parts=")[1] for line in before.result().lines["cam"][:-1]
    }
    for line in seen.lines["cam"][:-1]:
        assert pixels.get(line.split()[0], line.split("parts=")[1]) == line.split("parts=")[1]
