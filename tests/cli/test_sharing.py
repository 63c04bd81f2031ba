"""Kinds of reader, late joiners, hold, and the pace of a sender."""

import re
import signal
import time

import pytest
from frames import clip, header, pictures, split, y4m
from harness import eventually

RAW = ["--format", "yuv420p", "--size", "16x16"]
FRAMES = pictures(200)


def numbers(tool, name):
    return [FRAMES.index(frame) for frame in split(tool.read(name), len(FRAMES[0]))]


def test_two_readers_get_everything_beside_a_latest_one(tool):
    readers = [tool.start("recv", "cam", "-o", name) for name in ("a", "b")]
    preview = tool.start("recv", "cam", "--latest", "-o", "latest")
    tool.run("send", "cam", *RAW, "--wait-consumers", 3, data=b"".join(FRAMES))
    for reader in [*readers, preview]:
        reader.finish()
    assert numbers(tool, "a") == numbers(tool, "b") == list(range(200))
    seen = numbers(tool, "latest")
    assert seen == sorted(set(seen)) and seen[-1] == 199
    assert (preview.frames, preview.skipped) == (len(seen), 200 - len(seen))


@pytest.mark.parametrize("kind", ["--lossy", "--latest"])
def test_a_stopped_lossy_or_latest_reader_slows_nobody(tool, kind):
    tool.hold()
    reader = tool.start("recv", "cam", kind, "-o", "out")
    tool.ring_when(lambda ring: ring["consumers"] == 1)
    reader.pause()
    tool.run("send", "cam", *RAW, data=b"".join(FRAMES))
    reader.send_signal(signal.SIGCONT)
    reader.finish()
    first = 199 if kind == "--latest" else 190
    assert numbers(tool, "out") == list(range(first, 200))
    assert reader.skipped == first


def test_a_group_shares_the_frames(tool):
    workers = [tool.start("recv", "cam", "--group", "pool", "-o", name) for name in "abc"]
    tool.run("send", "cam", *RAW, "--wait-consumers", 3, data=b"".join(FRAMES))
    for worker in workers:
        worker.finish()
    assert sorted(number for name in "abc" for number in numbers(tool, name)) == list(range(200))


def test_drop_never_waits_and_the_reader_learns_of_the_gap(tool):
    reader = tool.start("recv", "cam", "-o", "out")
    sender = tool.start("send", "cam", *RAW, "--slots", 4, "--drop", "--wait-consumers", 1)
    sender.feed(FRAMES[0])
    eventually(lambda: tool.read("out"))
    reader.pause()
    sender.feed(b"".join(FRAMES[1:20]))
    tool.ring_when(lambda ring: ring["dropped"] == 15)
    reader.send_signal(signal.SIGCONT)
    eventually(lambda: len(tool.read("out")) == 5 * len(FRAMES[0]))
    sender.communicate(FRAMES[20])
    assert "15 dropped by the producer" in reader.finish()
    assert numbers(tool, "out") == [0, 1, 2, 3, 4, 20]
    assert (sender.frames, sender.skipped) == (6, 15)
    assert re.search(f"dropping frames.*pid {reader.pid}", sender.messages)


def test_one_slot_is_enough(tool):
    assert tool.carry("--slots", 1, data=clip(20))[0] == clip(20)


def test_three_slots_are_enough_for_a_latest_reader(host):
    reader = host.start("recv", "cam", "--latest", "-o", "out")
    host.run("send", "cam", *RAW, "--slots", 3, "--wait-consumers", 1, data=b"".join(FRAMES))
    reader.finish()
    assert numbers(host, "out")[-1] == 199


def test_a_held_frame_outlives_its_killed_producer(tool):
    sender = tool.start("send", "cam")
    sender.feed(clip(1, 161, 91))
    tool.ring_when(lambda ring: ring["newest"] and ring["slots"][0]["state"] == "free")
    holder = tool.start("hold", "cam")
    holder.says("holding")
    sender.kill()
    sender.wait()
    assert tool.run("recv", "cam", "--newest", "--count", 1, "-o", "-").output == clip(1, 161, 91)
    holder.interrupt()
    assert tool.run("ls", "--names").output == b""


def test_a_late_reader_starts_at_the_next_frame_or_the_newest(host):
    host.hold()
    host.run("send", "cam", *RAW, data=b"".join(FRAMES[:5]))
    late = host.start("recv", "cam", "--follow", "--count", 1, "-o", "next")
    newest = host.start("recv", "cam", "--follow", "--count", 2, "--newest", "-o", "newest")
    host.run("send", "cam", *RAW, "--wait-consumers", 2, data=FRAMES[5])
    late.finish()
    newest.finish()
    assert (numbers(host, "next"), numbers(host, "newest")) == ([5], [4, 5])


@pytest.mark.parametrize("kind", [[], ["--lossy"]])
def test_a_late_reader_starts_at_the_oldest_frame_that_is_left(host, kind):
    host.hold("--slot-size", "64K", "--slots", 4)
    host.run("send", "cam", *RAW, data=b"".join(FRAMES[:6]))
    reader = host.run("recv", "cam", "--oldest", *kind, "-o", "oldest")
    assert (numbers(host, "oldest"), reader.skipped) == ([2, 3, 4, 5], 2)


def test_hold_creates_the_ring_it_is_told_to(tool):
    tool.hold("--size", "640x360", "--format", "rgb24", "--slots", 3, "--stages", 2)
    ring = tool.stat()
    assert (ring["memory"], ring["slot_count"], ring["stages"]) == (tool.memory, 3, 2)
    assert ring["slot_size"] >= 640 * 360 * 3 and ring["members"] == []


def test_hold_waits_for_its_very_name_and_for_a_stopped_ring(host):
    host.hold(name="cam1")
    first = host.start("hold", "cam*")
    first.says("waiting for ring 'cam*'")
    creator = host.hold("--slot-size", "64K", "--slots", 3, name="cam*")
    first.says("holding 'cam*': 3 slots")
    creator.interrupt()
    first.pause()
    second = host.start("hold", "cam*")
    second.says("waiting for ring")
    first.send_signal(signal.SIGCONT)
    second.says("holding")
    assert "cam1" not in first.interrupt()
    assert host.stat("cam*")["slot_count"] == 3


def test_hold_moves_to_a_replacement(host):
    holder = host.hold("--max-slot-size", "64K")
    sender = host.start("send", "cam", "--replace")
    sender.feed(clip(1, 400, 300))
    eventually(lambda: holder.messages.count("holding") == 2)
    sender.communicate()
    assert host.run("snapshot", "cam", "-o", "-").output == clip(1, 400, 300)


def test_a_cut_off_first_frame_replaces_nothing(host):
    host.hold("--max-slot-size", "64K")
    host.run("send", "cam", data=clip(1))
    host.run("send", "cam", "--replace", data=clip(1, 400, 300)[:-1], code=1)
    assert host.run("snapshot", "cam", "-o", "-").output == clip(1)


def test_follow_carries_on_across_a_crash_and_an_end(tool):
    reader = tool.start("recv", "cam", "--follow", "-o", "out")
    sender = tool.start("send", "cam", *RAW, "--wait-consumers", 1)
    sender.feed(FRAMES[0])
    eventually(lambda: tool.read("out"))
    sender.kill()
    reader.says("crashed")
    tool.run("send", "cam", *RAW, data=FRAMES[1])
    reader.says("finished")
    reader.interrupt()
    assert numbers(tool, "out") == [0, 1]


def test_two_senders_share_a_ring(host):
    reader = host.start("recv", "cam", "--follow", "--count", 200, "-o", "out")
    for name, part in (("a", FRAMES[:100]), ("b", FRAMES[100:])):
        host.start("send", "cam", host.file(name, b"".join(part)), *RAW, "--wait-consumers", 1)
    reader.finish()
    assert sorted(numbers(host, "out"), key=lambda number: number >= 100) == list(range(200))


def test_fps_paces_and_leaves_the_files_rate_alone(host):
    start = time.monotonic()
    out, _ = host.carry("--fps", "100/3", data=clip(11))
    assert time.monotonic() - start >= 0.3
    assert out == y4m(header(16, 16), pictures(11))


def test_summaries_give_frames_rate_and_latency(host):
    reader = host.start("recv", "cam")
    sender = host.run("send", "cam", "--wait-consumers", 1, "--fps", 1000, data=clip(50))
    figures = r" 50 frames, 0 skipped, [\d.]+ frames/s \(.*/s\), latency p50 .*, p99 .*, max .*s\n$"
    assert re.search("received" + figures, reader.finish())
    assert re.search("sent" + figures, sender.messages)
    assert "\r" not in reader.log.read_bytes().decode() and sender.output == b""


def test_sending_to_nobody_is_pointed_out(host):
    assert "--wait-consumers" in host.run("send", "cam", data=clip(1)).messages


def test_progress_on_a_terminal_names_whoever_is_waited_for(host, terminal):
    reader = host.start("recv", "cam")
    sender = host.start(
        "send", "cam", "--pattern", "--size", "8x8", "--fps", 100, stderr=terminal.fd
    )
    terminal.shows("\x1b[?7lsent ")
    host.ring_when(lambda ring: ring["consumers"] == 1)
    reader.pause()
    terminal.shows(f"pid {reader.pid}")
    sender.interrupt()
    terminal.shows("\x1b[Kgpuring send: sent ")


def test_a_reader_on_a_terminal_says_what_it_waits_for_until_its_timeout(host, terminal):
    host.hold()
    reader = host.start("recv", "cam", "--timeout", 1.5, stderr=terminal.fd)
    terminal.shows("received 0; waiting for a frame: the ring has no producer")
    reader.finish(3)
