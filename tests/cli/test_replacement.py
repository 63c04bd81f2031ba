"""What --replace keeps, and what a follower counts."""

import contextlib
import resource
import signal
from pathlib import Path

import pytest
from frames import clip
from harness import eventually

LARGE = ["--pattern", "--size", "400x300", "--replace"]
LIMITED = ["--max-slot-size", "64K"]


@pytest.mark.parametrize(
    "kind", [[], ["--lossy"], ["--latest"]], ids=["lossless", "lossy", "latest"]
)
def test_a_slow_follower_accounts_for_every_frame(tool, kind):
    holder = tool.hold(*LIMITED)
    reader = tool.start("recv", "cam", "--follow", "-o", "out", *kind)
    tool.ring_when(lambda ring: ring["consumers"] == 1)
    reader.pause()
    tool.run("send", "cam", data=clip(8))
    sender = tool.start("send", "cam", *LARGE, "--count", 42)
    eventually(lambda: holder.messages.count("holding") == 2)
    sender.finish()
    reader.send_signal(signal.SIGCONT)
    reader.says("moving to the new one")
    eventually(lambda: reader.messages.count("finished") == 2)
    reader.interrupt()
    assert (reader.frames, reader.skipped) == ((2, 48) if kind == ["--latest"] else (18, 32))


def test_frames_after_the_last_one_received_are_counted(host):
    """They wait for a stage that never comes, until the ring is replaced."""
    host.hold(*LIMITED, "--stages", 1)
    reader = host.start("recv", "cam", "--follow")
    host.run("send", "cam", "--wait-consumers", 1, data=clip(5))
    host.start("hold", "cam", "--slot-size", "1M", "--replace")
    reader.says("moving to the new one")
    reader.interrupt()
    assert (reader.frames, reader.skipped) == (0, 5)


def test_a_follower_moves_to_another_kind_of_memory(device):
    reader = device.start("recv", "cam", "--follow", "--count", 6, "-o", "out.y4m")
    for memory in ("host", "device", "host"):
        device.run(
            "send", "cam", "--memory", memory, "--replace", "--wait-consumers", 1, data=clip(2)
        )
    reader.finish()
    assert device.read("out.y4m").split(b"FRAME")[1:] == clip(2).split(b"FRAME")[1:] * 3


def test_a_fixed_ring_is_replaced_only_if_asked_and_then_grows(host):
    host.fixed_ring()
    assert "--replace" in host.run("send", "cam", data=clip(1, 400, 300), code=1).messages
    out, sender = host.carry(data=clip(3) + clip(1, 400, 300), code=1)
    assert "400x300" in sender.messages and "fixed at 4096; add --replace" in sender.messages
    assert out == clip(3)

    data = clip(30) + clip(3, 400, 300) + clip(2) + clip(2, 800, 600)
    reader = host.joined_reader("--follow", "--count", 37, "-o", "all.y4m")
    host.run("send", "cam", "--wait-consumers", 1, "--replace", data=data)
    assert reader.finish().count("moving to the new one") == 1
    assert host.read("all.y4m") == data


@pytest.mark.parametrize("before", [0, 2], ids=["at the start", "in mid-stream"])
def test_a_sender_says_why_it_waits_once_its_reader_has_left_with_the_old_ring(host, before):
    host.fixed_ring()
    plain = host.joined_reader()
    source = host.file("in.y4m", (clip(before) if before else b"") + clip(3, 400, 300))
    sender = host.start("send", "cam", source, "--replace", "--wait-consumers", 1)
    plain.finish(1)
    sender.says("waiting for 1 reader of the new ring 'cam'; those of the old one move only with")
    assert (plain.frames, host.run("recv", "cam").frames) == (before, 3)
    sender.finish()


def test_a_replacement_inherits_the_metadata_size(host, peer):
    host.start("cam", "camera", program=peer)
    host.ring_when(lambda ring: ring["producers"])
    host.start("send", "cam", *LARGE, "--fps", 10)
    host.ring_when(lambda ring: ring["slot_size"] >= 400 * 300)
    assert host.run("cam", "metadata", program=peer).output == b"4096\n"


@contextlib.contextmanager
def undisturbed_stream(tool):
    reader = tool.start("recv", "cam", "-o", "out.y4m")
    sender = tool.start("send", "cam", *LIMITED, "--wait-consumers", 1)
    sender.feed(clip(1))
    eventually(lambda: tool.read("out.y4m"))
    yield
    assert tool.stat()["published"] == 1
    sender.communicate(clip(3)[len(clip(1)) :])
    reader.finish()
    assert tool.read("out.y4m") == clip(3)


def test_ctrl_c_while_allocating_leaves_the_old_ring_running(host):
    def is_allocating(process):
        with contextlib.suppress(FileNotFoundError):  # a descriptor has just closed
            files = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(file.stat().st_blocks * 512 > 4 << 20 for file in files)

    with undisturbed_stream(host):
        replacer = host.start("hold", "cam", "--slot-size", "100M", "--replace")
        eventually(lambda: is_allocating(replacer))
        replacer.send_signal(signal.SIGINT)
        assert "holding" not in replacer.finish()


def test_a_failed_mapping_leaves_the_old_ring_running(driver):
    with undisturbed_stream(driver):
        failing = {"TEST_DRIVER_FAIL": "cuMemMap"}
        assert "map" in driver.run("send", "cam", *LARGE, env=failing, code=1).messages.lower()


def test_too_little_address_space_leaves_the_old_ring_running(host):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))

    if host.start("--version", preexec_fn=limit).wait():
        pytest.skip("does not apply: a sanitizer needs the address space")
    with undisturbed_stream(host):
        replace = ["hold", "cam", "--slot-size", "20M", "--replace"]
        assert "cannot map" in host.run(*replace, preexec_fn=limit, code=1).messages


@pytest.mark.parametrize("command", [["stat", "cam"], ["ls"], ["top"]], ids=lambda words: words[0])
def test_a_stopped_inspector_blocks_no_replacement(host, terminal, command):
    """The holder is stopped meanwhile, so that the inspector is caught half-way through opening."""
    holder = host.hold(*LIMITED)
    holder.pause()
    inspector = host.start(*command, stdout=terminal.fd)
    eventually(lambda: len(list((host.rings / "gpuring.cam").iterdir())) == 2)
    inspector.pause()
    holder.send_signal(signal.SIGCONT)
    assert host.run("send", "cam", *LARGE, "--count", 1).frames == 1


def stop_while_opening(tool, holder):
    """Gives a reader that has asked the ring's only member for the ring, and no more."""

    def listeners():
        return sum(path.is_socket() for path in tool.rings.rglob("*"))

    def caught():
        opener.send_signal(signal.SIGCONT)
        eventually(lambda: listeners() == 2)
        opener.pause()
        return listeners() == 2

    holder.pause()
    opener = tool.start("recv", "cam")
    eventually(caught)
    holder.send_signal(signal.SIGCONT)
    return opener


def test_a_file_camera_outlasts_a_process_that_delays_its_larger_ring(host):
    holder = host.fixed_ring()
    opener = stop_while_opening(host, holder)
    cameras = host.start("cameras", "cam=" + host.file("in.y4m", clip(3, 128, 128)), "--loop")
    cameras.says("retrying: a process that is opening ring 'cam' does not go on")
    opener.kill()
    ring = host.ring_when(lambda ring: ring["slot_size"] > 4096 and ring["published"] >= 3)
    assert ring["dropped"] == 0
    assert "running: yuv420p 128x128" in cameras.interrupt()
