"""Rings that grow with their frames, under every command."""

import json
import signal

import pytest
from frames import clip
from harness import eventually

SMALL, LARGE = clip(3), clip(3, 400, 300)


def test_a_plain_reader_gets_frames_of_every_size_from_one_ring(tool):
    data = clip(30) + LARGE + clip(2) + clip(12, 1280, 720)
    out, sender = tool.carry(data=data)
    assert out == data and "replacing" not in sender.messages


def test_the_slot_size_is_only_where_a_ring_starts(host):
    data = SMALL + LARGE
    assert host.carry("--slot-size", 100, data=data)[0] == data


@pytest.mark.parametrize("shape", [["--slot-size", "4K"], ["--size", "16x16"], ["--slots", 4]])
def test_a_held_ring_grows_and_is_not_replaced(host, shape):
    holder = host.hold(*shape)
    before = host.stat()
    host.run("send", "cam", "--replace", data=LARGE)
    ring = host.stat()
    assert (ring["ring_id"], ring["generation"]) == (before["ring_id"], 1)
    assert holder.interrupt().count("holding") == 1


def test_a_stopped_reader_gets_the_frames_from_before_and_after(tool):
    tool.hold()
    reader = tool.joined_reader("-o", "out.y4m")
    reader.pause()
    tool.run("send", "cam", data=SMALL + LARGE)
    reader.send_signal(signal.SIGCONT)
    reader.finish()
    assert tool.read("out.y4m") == SMALL + LARGE
    assert tool.run("snapshot", "cam", "-o", "-").output.endswith(LARGE[-400 * 300 :])


@pytest.mark.parametrize("held", [False, True], ids=["its own ring", "a ring with no limit"])
def test_growth_stops_at_the_limit_after_the_frames_that_fit(tool, held):
    if held:
        tool.hold()
    limit = ["--max-slot-size", "100K", "--replace"]
    out, sender = tool.carry(*limit, data=SMALL + clip(2, 256, 256) + LARGE, code=1)
    assert "180000 bytes, more than --max-slot-size" in sender.messages
    assert out == SMALL + clip(2, 256, 256)


def test_a_first_frame_beyond_the_limit_makes_no_ring(host):
    sender = host.run("send", "cam", "--max-slot-size", 100, data=SMALL, code=1)
    assert "384 bytes, more than --max-slot-size" in sender.messages
    assert not list(host.rings.iterdir())


def test_a_sender_respects_the_limit_of_the_ring_that_it_joins(host):
    host.hold("--max-slot-size", "64K")
    out, sender = host.carry(data=SMALL + LARGE, code=1)
    assert "grow only to 65536; add --replace" in sender.messages and out == SMALL


def test_growth_that_finds_no_memory_fails_the_stream_and_spares_the_ring(driver):
    driver.hold()
    failing = {"TEST_DRIVER_FAIL": "cuMemCreate"}
    out, sender = driver.carry(data=SMALL + LARGE, env=failing, code=1)
    assert "cannot grow" in sender.messages and out == SMALL
    assert driver.carry(data=LARGE, to="again.y4m")[0] == LARGE


def test_stat_says_whether_a_ring_grows_and_how_far(host):
    keeper = host.fixed_ring()
    assert "growth  none: its slots are fixed" in host.run("stat", "cam").output.decode()
    assert host.stat()["max_slot_size"] == 4096
    keeper.communicate()

    host.hold("--max-slot-size", "8M")
    host.run("send", "cam", data=LARGE)
    assert "growth  up to slots of 8.0 MiB; grown 1 time" in host.run("stat", "cam").output.decode()
    (ring,) = json.loads(host.run("ls", "--json").output)
    assert (ring["grows"], ring["max_slot_size"], ring["generation"]) == (True, 8 << 20, 1)
    assert ring["slot_size"] >= ring["newest"]["bytes"] == 180000


def test_no_command_keeps_the_old_memory(host, terminal):
    holder = host.hold("--slot-size", "100K")
    old_size = host.stat()["size"]
    readers = [host.joined_reader("--follow", *flags) for flags in (["--latest"], ["-o", "out"])]
    sender = host.start("send", "cam")
    watcher = host.start("top", stdout=terminal.fd)

    def keepers():
        processes = [holder, sender, watcher, *readers]
        return [one for one in processes if old_size in dict(one.open_files()).values()]

    sender.feed(SMALL)
    terminal.shows("16x16")
    assert holder in keepers()
    sender.feed(clip(12, 400, 300))
    terminal.shows("400x300")
    eventually(lambda: not keepers())
    for process in (sender, holder, *readers):
        process.interrupt()


def test_the_demo_verifies_frames_that_grow(tool):
    source = tool.file("in.y4m", SMALL + LARGE)
    assert b"verified 6 frames" in tool.run("demo", source).output
