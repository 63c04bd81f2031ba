"""Every frame is received or counted, and every failure looks like one."""

import json
import signal
import subprocess

import pytest
from frames import clip
from harness import PATIENCE

PATTERN = ["--pattern", "--size", "16x16"]
GAPS = ("skipped", "lost", "dropped")


def lines_of(reader):
    """The frames and the totals of `recv --json`."""
    *frames, totals = map(json.loads, reader.communicate(timeout=PATIENCE)[0].splitlines())
    assert totals["event"] == "totals" and all(frame["event"] == "frame" for frame in frames)
    return frames, totals


def test_a_reader_that_was_waiting_gets_every_frame(tool):
    source = tool.file("in.y4m", clip(60))
    for _ in range(3):
        reader = tool.waiting_reader("-o", "out.y4m", "--overwrite")
        tool.run("send", "cam", source)
        reader.finish()
        assert (reader.frames, tool.read("out.y4m")) == (60, clip(60))


@pytest.mark.parametrize("first_to_go", ["the killed one", "the other"])
def test_one_killed_producer_of_two_is_a_crash(host, first_to_go):
    host.hold()
    reader = host.joined_reader()
    victim, other = (host.start("send", "cam") for _ in range(2))
    for sender in (victim, other):
        sender.feed(clip(2))
    host.ring_when(lambda ring: ring["published"] == 4)
    if first_to_go == "the killed one":
        victim.kill()
        host.ring_when(lambda ring: ring["producers"] == 1)
    other.communicate()
    victim.kill()
    reader.finish(4)
    assert reader.frames == 4


def drop_at_the_end(host, peer, *flags):
    """The reader's ring is full of frames that wait for a stage, until the sender has gone."""
    host.hold("--slots", 3, "--stages", 1)
    reader = host.joined_reader("--json", *flags, stdout=subprocess.PIPE)
    host.run("send", "cam", *PATTERN, "--drop", "--count", 20)
    host.run("cam", "stage", program=peer)
    return reader


def test_the_totals_have_the_drops_just_before_an_ending(host, peer):
    reader = drop_at_the_end(host, peer)
    frames, totals = lines_of(reader)
    assert [frame["dropped"] for frame in frames] == [0, 0, 0]
    assert [totals[name] for name in ("received", *GAPS)] == [3, 0, 0, 17]
    assert "3 frames, 0 skipped, 17 dropped by the producer" in reader.finish()


def test_a_worker_gives_its_groups_totals_too(host, peer):
    reader = drop_at_the_end(host, peer, "--group", "pool")
    assert lines_of(reader)[1]["group"] == {"received": 3, "skipped": 0, "lost": 0, "dropped": 17}
    assert "3 frames in all, with 0 skipped, 0 lost and 17 dropped" in reader.finish()


@pytest.mark.parametrize("kind", [[], ["--lossy"], ["--latest"], ["--group", "pool"]], ids=str)
def test_a_stopped_reader_of_a_live_source_accounts_for_every_frame(host, kind):
    host.hold()
    reader = host.joined_reader("--json", *kind, stdout=subprocess.PIPE)
    reader.pause()
    host.run("send", "cam", *PATTERN, "--live", "--count", 50)
    reader.send_signal(signal.SIGCONT)
    frames, totals = lines_of(reader)
    assert frames[-1]["source_number"] == 49 and totals["received"] == len(frames)
    assert sum(1 + sum(frame[gap] for gap in GAPS) for frame in frames) == 50
    assert sum(totals[name] for name in ("received", *GAPS)) == 50


def test_no_two_frames_have_one_id_across_restarts(host):
    ids = []
    for _ in range(2):
        holder = host.hold()
        reader = host.joined_reader("--json", "--follow", "--count", 4, stdout=subprocess.PIPE)
        for data in (clip(2), clip(2, 400, 300)):
            host.run("send", "cam", data=data)
        frames, _ = lines_of(reader)
        ring_id = host.stat()["ring_id"]
        assert [frame["id"] for frame in frames] == [f"{ring_id}:{n}" for n in range(4)]
        assert [frame["width"] for frame in frames] == [16, 16, 400, 400]
        ids += [frame["id"] for frame in frames]
        holder.interrupt()
    assert len(set(ids)) == 8


@pytest.mark.parametrize("ending", ["closed", "interrupted"])
def test_json_that_nobody_reads_ends_cleanly(host, ending):
    host.start("send", "cam", *PATTERN)
    reader = host.start("recv", "cam", "--json", stdout=subprocess.PIPE)
    assert json.loads(reader.stdout.readline())["event"] == "frame"
    if ending == "closed":
        reader.stdout.close()
        reader.finish()
    else:
        host.ring_when(lambda ring: ring["held_up"] and not ring["rate"])
        reader.interrupt()
