"""Durable groups, and readers that expect several producers."""

import re

from frames import pictures
from harness import eventually

RAW = ["--format", "yuv420p", "--size", "16x16"]
FRAMES = pictures(30)
DURABLE = ["recv", "cam", "--group", "pool", "--durable"]


def leave_a_group_behind(tool):
    """Gives a sender of FRAMES, which the group holds up after reading five."""
    worker = tool.start(*DURABLE, "--count", 5, "-o", "first")
    sender = tool.start(
        "send", "cam", tool.file("in", b"".join(FRAMES)), *RAW, "--wait-consumers", 1
    )
    worker.finish()
    tool.ring_when(lambda ring: ring["absent_groups"] and ring["published"] == 15)
    return sender


def test_a_durable_group_loses_nothing_while_its_worker_restarts(tool):
    sender = leave_a_group_behind(tool)
    assert tool.run(*DURABLE, "-o", "second").skipped == 0
    sender.finish()
    assert tool.read("first") + tool.read("second") == b"".join(FRAMES)


def test_an_absent_group_is_shown_and_can_be_removed(host, terminal):
    sender = leave_a_group_behind(host)
    ring = host.stat()
    (group,) = [member for member in ring["members"] if member["id"] in ring["held_up_by"]]
    absent = {"group": "pool", "durable": True, "absent": True, "pid": None, "lag": 10}
    assert absent.items() <= group.items() and ring["absent_groups"] == ["pool"]
    blame = "held up by durable group 'pool', which has no member"
    text = host.run("stat", "cam").output.decode()
    assert blame in text and "gpuring rmgroup" in text
    assert re.search(r"worker:pool +- +- +10 .* durable absent\n", text)
    host.start("top", stdout=terminal.fd)
    terminal.shows(blame)

    assert "no durable group 'poll'" in host.run("rmgroup", "cam", "poll", code=1).messages
    assert "no ring 'cum'" in host.run("rmgroup", "cum", "pool", code=1).messages
    host.run("rmgroup", "cam", "pool")
    sender.finish()
    assert sender.frames == len(FRAMES)


def test_a_reader_waits_for_a_late_producer(host):
    reader = host.start("recv", "cam", "--producers", 2, "-o", "out")
    for part in (FRAMES[:10], FRAMES[10:]):
        host.run("send", "cam", *RAW, "--wait-consumers", 1, data=b"".join(part))
    reader.finish()
    assert host.read("out") == b"".join(FRAMES)


def test_a_reader_reports_one_crash_and_reads_on(tool):
    reader = tool.start("recv", "cam", "--producers", 2, "-o", "out")
    senders = [tool.start("send", "cam", *RAW, "--wait-consumers", 1) for _ in range(2)]
    for number, sender in enumerate(senders):
        sender.feed(FRAMES[number])
        eventually(lambda n=number: tool.read("out").endswith(FRAMES[n]))
    senders[0].kill()
    reader.says("a producer crashed")
    senders[1].communicate(b"".join(FRAMES[2:]))
    assert reader.finish(4).count("crashed") == 1
    assert tool.read("out") == b"".join(FRAMES)
