"""Which rings and frames the recorder takes, and when it ends."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import eventually
from recordings import MAGIC, STREAMS, replay, send


def test_a_pattern_finds_rings_as_they_come(host):
    recorder = host.start("record", "cam*", "-o", "run.mcap", "--follow")
    other = send(host, "other")
    for name in ("cam 1", "cam.1"):
        send(host, name).finish()
    assert "recorded 10 frames" in recorder.interrupt()
    assert other.poll() is None

    seen = replay(host, "run.mcap", rings=["cam 1", "cam.1"])
    assert seen.numbers("cam 1") == seen.numbers("cam.1") == list(range(5))
    assert "other" not in seen.messages


def test_a_wildcard_does_not_match_a_leading_dot(host):
    recorder = host.start("record", "*", ".b*", "-o", "run.mcap", "--follow")
    hidden = send(host, ".a")
    for name in ("a", ".b"):
        send(host, name).finish()
    assert "recorded 10 frames" in recorder.interrupt()
    assert hidden.poll() is None
    assert "replayed 5 frames" in host.run("replay", "run.mcap", "--only", "*").messages


def test_a_new_ring_is_recorded_from_its_first_frame(host):
    recorder = host.start("record", "cam*", "-o", "run.mcap")
    eventually((host.folder / "run.mcap").exists)
    recorder.pause()
    host.hold()
    send(host, readers=0).finish()
    recorder.send_signal(signal.SIGCONT)
    recorder.finish()
    assert replay(host, "run.mcap", rings=["cam"]).numbers() == list(range(5))


def test_a_ring_that_was_there_is_recorded_from_its_next_frame(host):
    host.hold()
    send(host, readers=0).finish()
    recorder = host.start("record", "cam", "-o", "run.mcap")
    send(host, count=3).finish()
    assert "recorded 3 frames, 0 skipped" in recorder.finish()


def test_it_waits_for_every_named_ring_and_a_stopped_one_holds_up_no_other(host):
    stopped = host.hold(name="late")
    stopped.pause()
    recorder = host.start("record", "late", "cam", "-o", "run.mcap")
    send(host, count=30).finish()
    stopped.send_signal(signal.SIGCONT)
    send(host, "late").finish()
    assert "recorded 35 frames" in recorder.finish()


def test_restarts_crashes_and_replacements_are_followed_and_replayed(host):
    recorder = host.start("record", "cam", "-o", "run.mcap", "--follow")
    send(host, count=2).finish()
    crashing = send(host, "cam", "--fps", 0.01)
    host.ring_when(lambda ring: ring["published"] == 3)
    crashing.kill()
    recorder.says("crashed")
    send(host, "cam", "--replace", "--slots", 8, count=2, size="64x64").finish()
    assert "recorded 5 frames" in recorder.interrupt()

    reader = host.start("recv", "cam", "--follow", "--count", 5, "-o", "out.raw")
    host.run("replay", "run.mcap", "--wait-consumers", 1, "--speed", 0)
    said = reader.finish()
    assert said.index("finished") < said.index("crashed") and "replaced" not in said
    assert len(host.read("out.raw")) == (3 * 16 * 16 + 2 * 64 * 64) * 3 // 2


def test_a_lossy_recorder_slows_nobody_and_its_gaps_replay_as_dropped(host):
    host.hold("--slot-size", "64K", "--slots", 4)
    recorder = host.start("record", "cam", "-o", "run.mcap", "--lossy")
    recorder.says("recording ring")
    recorder.pause()
    send(host, count=50).finish()
    recorder.send_signal(signal.SIGCONT)
    assert "recorded 4 frames, 46 skipped" in recorder.finish()

    seen = replay(host, "run.mcap", rings=["cam"])
    assert (seen.numbers(), seen.field("dropped")) == ([46, 47, 48, 49], [46, 0, 0, 0])


def test_an_interrupt_keeps_the_frames_that_were_published_before_it(host):
    host.hold()
    recorder = host.start("record", "cam", "-o", "run.mcap", "--follow")
    recorder.says("recording ring")
    recorder.pause()
    send(host, count=8).finish()
    recorder.send_signal(signal.SIGINT)
    recorder.send_signal(signal.SIGCONT)
    assert "recorded 8 frames" in recorder.finish()
    assert host.read("run.mcap").endswith(MAGIC)


def test_a_ring_that_cannot_be_joined_is_reported(host):
    host.hold("--slot-size", "64K", "--slots", 1)
    sender = send(host)
    host.ring_when(lambda ring: ring["producers"])
    said = host.run("record", "cam", "-o", "run.mcap", "--lossy", code=1).messages
    assert "cannot record ring 'cam'" in said and "slots" in said

    recorder = host.start("record", "cam*", "-o", "run.mcap", "--lossy")
    recorder.says("cannot record ring 'cam' yet")
    send(host, "cam2").finish()
    assert "recorded 5 frames" in recorder.finish(1)
    assert sender.poll() is None


def test_a_pattern_lets_finished_rings_go_and_has_no_limit_on_names(host):
    recorder = host.start("record", "job*", "-o", "run.mcap", "--follow")
    host.run("jobs", 0, 1000, 0, program=STREAMS)
    eventually(lambda: not any(host.rings.iterdir()))
    host.run("jobs", 1000, 100, 0, program=STREAMS)
    assert "recorded 1100 frames" in recorder.interrupt()
    assert "replayed 1100 frames" in host.run("replay", "run.mcap", "--speed", 0).messages


@pytest.mark.parametrize("names", [["cam*"], ["cam", "cam2"]])
def test_a_replacement_that_cannot_be_joined_stops_no_other_ring(host, names):
    recorder = host.start("record", *names, "-o", "run.mcap", "--lossy", "--follow")
    send(host).finish()
    send(host, "cam", "--replace", "--slots", 2)
    recorder.says("cannot record ring 'cam' yet")
    send(host, "cam2").finish()
    said = recorder.interrupt(code=1)
    assert "recorded 10 frames" in said and "some rings could not be recorded" in said


def test_a_replacement_that_came_and_went_unseen_is_a_failed_ending(host):
    recorder = host.start("record", "cam", "-o", "run.mcap")
    first = send(host, "cam", "--fps", 0.01)
    recorder.says("writing to")
    recorder.pause()
    send(host, "cam", "--replace", "--slots", 8, readers=0).finish()
    first.kill()
    recorder.send_signal(signal.SIGCONT)
    assert "recorded 1 frame" in recorder.finish(4)
    assert replay(host, "run.mcap", rings=["cam"]).ending() == "failed"


def test_an_idle_recorder_sleeps(host):
    def switches():
        tasks = Path(f"/proc/{recorder.pid}/task").glob("*/status")
        return [re.findall(r"ctxt_switches:\s*\d+", task.read_text()) for task in tasks]

    def sleeps_for_a_second():
        with contextlib.suppress(OSError):  # a thread has ended
            before = switches()
            time.sleep(1)
            return switches() == before

    if "libtsan" in Path(f"/proc/{host.hold().pid}/maps").read_text():
        pytest.skip("does not apply: TSan has a thread that wakes")
    recorder = host.start("record", "cam*", "late", "-o", "run.mcap")
    send(host, "cam", "--fps", 0.001)
    recorder.says("writing to")
    eventually(sleeps_for_a_second)


def test_memory_does_not_grow_with_the_file(host):
    def peak_after(frames):
        send(host, count=frames).finish()
        with open(f"/proc/{recorder.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))

    if re.search("lib[at]san", Path(f"/proc/{host.hold().pid}/maps").read_text()):
        pytest.skip("does not apply: a sanitizer holds freed memory back")
    recorder = host.start("record", "cam", "-o", os.devnull, "--follow")
    early = peak_after(3000)
    assert peak_after(30000) - early < 200  # KiB, which 8 bytes a frame would pass
