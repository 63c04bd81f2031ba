"""A bridge counts every frame of its source or ends as failed, through growth and outages."""

import signal

import pytest
from harness import eventually
from inputs import access_units
from mock_cameras import RtspCamera
from recordings import Counter, Source, frames, old_memory_is_freed


class Bridge:
    """An import that has carried three frames."""

    def __init__(self, near, far, *options, endings=1):
        self.near = near
        self.source = Source(near, "create 10")
        self.counter = Counter(far, "cam", endings)
        self.exporter = near.export()
        self.importer = far.import_from(self.exporter.at, *options)
        self.source("wait 1")
        for count in (1, 2, 3):
            self.source("put 1 8")
            self.carries(count)

    def carries(self, count):
        eventually(lambda: len(self.counter.lines) == count)

    def outage(self, *orders):
        self.exporter.kill()
        self.exporter.wait()
        self.importer.says("lost the connection")
        self.source(*orders)
        self.exporter = self.near.export(at=self.exporter.at)
        self.exporter.says("exporting ring")


@pytest.mark.parametrize("transport", ["tls", "ucx", "ucx-tcp"])
def test_both_rings_grow_in_place(tool, machines, transport):
    near, far = machines(tool, transport)
    bridge, expected = Bridge(near, far), frames(0, 3)
    for size in (5000, 100, 70_000, 100, 5_000_000):
        bridge.source(f"put 12 {size}")
        expected += frames(len(expected), 12, size=size)
    bridge.carries(len(expected))
    old_memory_is_freed(near, bridge.exporter)
    old_memory_is_freed(far, bridge.importer)
    bridge.source("drop 7", "end")
    assert bridge.counter.result() == [*expected, "ended 7"]
    assert "7 dropped" in bridge.importer.finish()


def test_only_more_metadata_replaces_the_far_ring(tool, machines):
    bridge = Bridge(*machines(tool))
    bridge.source("create 5", "put 1 100000", "create 5 1024", "put 1 8", "end")
    assert bridge.counter.result() == [*frames(0, 3), "3 0 100000", "replaced", "4 0 8", "ended 0"]


@pytest.mark.parametrize(
    "meanwhile, expected",
    [
        (["put 20 8", "drop 30"], ["53 50 8"]),
        (["put 20 8", "create 5", "put 30 8"], ["53 50 8"]),
        (["put 5 8", "create 5", "put 15 8", "create 6", "put 30 8"], ["53 50 8"]),
        (["put 20 8", "fail", "close", "create 10", "put 30 8"], ["failed 0", "53 30 8"]),
        (["put 5 8", "drop 15", "create 5", "put 30 8"], ["53 50 8"]),
        (["put 20 8", "fail", "put 30 8"], ["failed 0", "53 50 8"]),
        (["end", "put 20 8", "create 5", "put 30 8"], ["failed 0", "53 50 8"]),
    ],
    ids=["dropped", "replaced", "replaced-twice", "restarted", "both", "crashed", "ended"],
)
def test_an_outage_is_counted_exactly(host, machines, meanwhile, expected):
    bridge = Bridge(*machines(host), "--follow", endings=len(expected))
    bridge.outage(*meanwhile)
    bridge.source("put 1 8", "end")
    assert bridge.counter.result() == [*frames(0, 3), *expected, "ended 0"]


def test_an_outage_of_ucx_is_counted_exactly(host, machines):
    bridge = Bridge(*machines(host, "ucx-tcp"))
    bridge.outage("put 5 8", "drop 15", "create 5", "put 30 8")
    bridge.source("put 1 8", "end")
    assert bridge.counter.result() == [*frames(0, 3), "53 50 8", "ended 0"]


def test_a_restart_in_an_outage_ends_an_import_as_failed(host, machines):
    bridge = Bridge(*machines(host))
    bridge.outage("end", "close", "create 10", "put 30 8")
    assert "ended while the connection was down" in bridge.importer.finish(4)
    assert bridge.counter.result() == [*frames(0, 3), "failed 0"]


def test_an_exporter_that_comes_late_to_a_new_ring_counts_its_first_frames_once(host, machines):
    near, far = machines(host)
    exporter, counter = near.export(), Counter(far, "cam")
    far.import_from(exporter.at).says("waiting for the ring")
    exporter.pause()
    source = Source(near, "create 4", "drop 2", "put 20 8")
    exporter.send_signal(signal.SIGCONT)
    source("wait 1", "end")
    assert counter.result() == [*frames(18, 4, missed=18), "ended 0"]


@pytest.mark.parametrize("has_outage", [False, True])
def test_an_import_outlasts_a_replacement_that_cannot_be_joined(host, machines, has_outage):
    near, far = machines(host)
    bridge = Bridge(near, far, "--lossy")
    bridge.source("create 1", "put 5 8")
    bridge.exporter.says("cannot export ring 'cam' yet")
    if has_outage:
        bridge.exporter.kill()
        bridge.exporter.wait()
        near.export(at=bridge.exporter.at)
        bridge.importer.says("the exporter says")
    bridge.source("create 10", "wait 1", "put 1 8", "end")
    assert bridge.counter.result() == [*frames(0, 3), "8 5 8", "ended 0"]


def test_a_slow_reader_of_a_lossy_import_starves_no_other(host, machines):
    near, far = machines(host)
    bridge, slow = Bridge(near, far, "--lossy"), Counter(far, "cam")
    far.ring_when(lambda ring: ring["consumers"] == 2)
    slow.process.pause()
    for count in range(4, 34):
        bridge.source("put 1 8")
        bridge.carries(count)
    bridge.source("end")
    slow.process.send_signal(signal.SIGCONT)
    assert bridge.counter.result() == [*frames(0, 33), "ended 0"]
    seen = [line.split() for line in slow.result()]
    assert len(seen) < 30 == len(seen) - 1 + sum(int(words[1]) for words in seen)


@pytest.mark.parametrize("transport", ["tls", "ucx"])
def test_a_group_counts_the_frames_of_a_lost_connection(host, machines, transport):
    near, far = machines(host, transport)
    bridge = Bridge(near, far, "--group", "models")
    near.ring_when(lambda ring: not any(member["holds"] for member in ring["members"]))
    bridge.importer.pause()
    bridge.source("put 2 8")
    near.ring_when(lambda ring: sum(member["holds"] for member in ring["members"]) == 2)
    worker = near.start("recv", "cam", "--group", "models", "--count", 1)
    bridge.source("wait 2")
    bridge.importer.kill()
    bridge.exporter.says("2 were in flight")
    bridge.source("put 1 8")
    assert "2 lost" in worker.finish()


def test_a_camera_that_is_off_is_off_at_the_far_end(host, machines, codecs):
    near, far = machines(host)
    camera = RtspCamera(access_units("h264"), ending="close")
    answer = camera.answer

    def far_state_becomes(state):
        far.ring_when(lambda r: r["published"] and [s["state"] for s in r["sources"]] == [state])

    with camera.running() as url:
        far.start("import", near.export().at, "cam")
        near.start("cameras", f"cam={url}")
        far_state_becomes("running")
        camera.answer = lambda *_: (503, "", "")
        far_state_becomes("retrying")
        assert "is off" in far.run("snapshot", "cam", "-o", "a.y4m", code=1).messages
        camera.answer = answer
        far_state_becomes("running")
