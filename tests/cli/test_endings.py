"""Exit codes, Ctrl-C, closed pipes, full disks, and files that must not be harmed."""

import os
import signal
import subprocess

import pytest
from frames import clip, noise
from harness import eventually, files_up_to

SMALL_PATTERN = ["--pattern", "--size", "16x16"]


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_a_missing_ring_times_out(host, seconds):
    assert "'cam'" in host.run("recv", "cam", "--timeout", seconds, code=3).messages


def test_a_silent_ring_times_out(host):
    host.hold()
    assert "timed out" in host.run("recv", "cam", "--timeout", 0.05, code=3).messages


def test_send_times_out_on_input_and_on_readers(host):
    assert "standard input" in host.start("send", "cam", "--timeout", 0.05).finish(3)
    waiting = ["--wait-consumers", 2, "--timeout", 0.05]
    assert "2 consumers" in host.run("send", "cam", *SMALL_PATTERN, *waiting, code=3).messages


def test_a_send_that_times_out_names_the_reader(host):
    host.hold()
    reader = host.start("recv", "cam")
    host.ring_when(lambda ring: ring["consumers"] == 1)
    reader.pause()
    sender = host.run("send", "cam", *SMALL_PATTERN, "--timeout", 0.05, code=3)
    assert f"pid {reader.pid}" in sender.messages and sender.frames == 10


def test_a_crashed_producer_gives_4_after_its_frames(tool):
    reader = tool.start("recv", "cam", "-o", "out.y4m")
    sender = tool.start("send", "cam", "--wait-consumers", 1)
    sender.feed(clip(4)[:-10])
    eventually(lambda: tool.read("out.y4m") == clip(3))
    sender.kill()
    reader.finish(4)
    assert tool.read("out.y4m") == clip(3)


def test_a_replaced_ring_is_an_error_without_follow(host):
    host.hold()
    reader = host.start("recv", "cam")
    host.ring_when(lambda ring: ring["consumers"] == 1)
    host.run("send", "cam", "--replace", "--slots", 4, data=clip(1))
    assert "replaced" in reader.finish(1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_sender_ends_the_stream_cleanly(tool, number):
    reader = tool.start("recv", "cam", "-o", "out.raw")
    paced = ["--fps", 200, "--wait-consumers", 1]
    sender = tool.start("send", "cam", *SMALL_PATTERN, *paced)
    eventually(lambda: tool.read("out.raw"))
    sender.interrupt(number)
    reader.finish()
    assert len(tool.read("out.raw")) == 384 * sender.frames


@pytest.mark.parametrize(
    "arguments",
    [
        ["send", "cam"],
        ["send", "cam", "fifo"],
        ["send", "cam", *SMALL_PATTERN, "--wait-consumers", 1],
        ["send", "cam", *SMALL_PATTERN, "--fps", 0.001],
        ["recv", "cam"],
        ["recv", "cam", "-o", "fifo"],
        ["hold", "cam"],
    ],
    ids=lambda words: " ".join(map(str, words)),
)
def test_ctrl_c_ends_a_wait(host, arguments):
    os.mkfifo(host.folder / "fifo")
    process = host.start(*arguments)
    if "--pattern" in arguments:
        host.ring_when(lambda ring: ring["producers"] == 1)
    process.interrupt()
    assert not list(host.rings.iterdir())


def test_an_interrupted_snapshot_is_a_failure(host):
    snapshot = host.start("snapshot", "cam", "-o", "out.y4m", "--timeout", 600)
    assert "before a frame was saved" in snapshot.interrupt(code=1)
    assert not list(host.rings.iterdir())


def test_ctrl_c_in_the_middle_of_an_input_frame_is_no_error(host):
    reader = host.start("recv", "cam", "-o", "out.y4m")
    sender = host.start("send", "cam", "--wait-consumers", 1)
    sender.feed(clip(2)[:-10])
    eventually(lambda: host.read("out.y4m"))
    assert "cut off" not in sender.interrupt()
    reader.finish()
    assert host.read("out.y4m") == clip(1)


def test_ctrl_c_on_a_full_ring_and_on_a_pipe_that_nobody_reads(tool):
    reader = tool.start("recv", "cam", "-o", "-", stdout=subprocess.PIPE)
    sender = tool.start("send", "cam", "--pattern", "--size", "400x300", "--wait-consumers", 1)
    tool.ring_when(lambda ring: ring["published"] == 11)
    sender.interrupt()
    assert "is not being read" in reader.interrupt()


def test_ctrl_c_lets_a_slow_pipe_have_the_rest_of_the_frame(host):
    reader = host.start("recv", "cam", "-o", "-", stdout=subprocess.PIPE, bufsize=0)
    host.start("send", "cam", host.file("in.y4m", clip(3, 400, 300)), "--wait-consumers", 1)
    start = reader.stdout.read(1)
    reader.send_signal(signal.SIGINT)
    assert start + reader.stdout.read() == clip(1, 400, 300)
    reader.finish()


def test_ctrl_c_while_the_rings_only_member_is_stopped(host):
    host.hold().pause()
    host.start("recv", "cam").interrupt()
    host.start("send", "cam", *SMALL_PATTERN).interrupt()


def test_a_closed_pipe_ends_recv_and_frees_the_producer(host):
    reader = host.start("recv", "cam", "-o", "-", stdout=subprocess.PIPE)
    sender = host.start("send", "cam", *SMALL_PATTERN, "--count", 5000, "--wait-consumers", 1)
    assert reader.stdout.read(9) == b"YUV4MPEG2"
    reader.stdout.close()
    assert "received" in reader.finish()
    sender.finish()
    assert sender.frames == 5000


def test_fifos_carry_frames_both_ways(host):
    for name in ("in", "out.y4m"):
        os.mkfifo(host.folder / name)
    host.start("recv", "cam", "-o", "out.y4m")
    host.start("send", "cam", "in", "--wait-consumers", 1)
    with open(host.folder / "out.y4m", "rb") as out:
        host.file("in", clip(3, 400, 300))
        assert out.read() == clip(3, 400, 300)


def test_a_full_disk_is_an_error(host):
    host.start("send", "cam", *SMALL_PATTERN, "--count", 1, "--wait-consumers", 1)
    assert "No space left" in host.run("recv", "cam", "-o", "/dev/full", code=1).messages
    with open("/dev/full", "w") as full:
        assert "No space left" in host.start("ls", "--json", stdout=full).finish(1)


def test_a_file_that_fills_up_ends_at_a_whole_frame(host):
    limit = len(clip(5)) + 100
    reader = host.start("recv", "cam", "-o", "out.y4m", preexec_fn=files_up_to(limit))
    host.run("send", "cam", "--wait-consumers", 1, data=clip(9))
    assert "cannot write to out.y4m: File too large" in reader.finish(1)
    assert host.read("out.y4m") == clip(5)


def test_an_existing_file_stays_until_there_is_something_to_write(host):
    host.file("out.y4m", noise(9999))
    host.run("recv", "cam", "-o", "out.y4m", "--overwrite", "--timeout", 0, code=3)
    host.start("recv", "cam", "-o", "out.y4m", "--overwrite").interrupt()
    host.start(
        "send", "rgb", *SMALL_PATTERN, "--format", "rgb24", "--count", 1, "--wait-consumers=1"
    )
    assert "--raw" in host.run("recv", "rgb", "-o", "out.y4m", "--overwrite", code=1).messages
    assert host.read("out.y4m") == noise(9999)
    assert host.carry(data=clip(1))[0] == clip(1)


def test_no_frame_makes_no_file(host):
    host.run("recv", "cam", "-o", "new.y4m", "--timeout", 0, code=3)
    assert not (host.folder / "new.y4m").exists()


@pytest.mark.parametrize("path", ["absent/out.y4m", "rings", "absent/"])
def test_an_impossible_output_fails_before_any_wait(host, path):
    assert f"cannot write to {path}" in host.run("recv", "cam", "-o", path, code=1).messages


def test_frames_stay_off_a_terminal(host, terminal):
    assert "terminal" in host.start("recv", "cam", "-o", "-", stdout=terminal.fd).finish(2)
    assert "terminal" in host.start("send", "cam", stdin=terminal.fd).finish(2)


def test_closed_standard_descriptors_harm_nothing(host):
    closed = {"preexec_fn": lambda: [os.close(fd) for fd in range(3)]}
    reader = host.start("recv", "cam", "-o", "out.y4m", **closed)
    host.run("send", "cam", host.file("in.y4m", clip(9)), "--wait-consumers", 1, **closed)
    reader.finish()
    assert host.read("out.y4m") == clip(9)
