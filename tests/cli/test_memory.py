"""Which memory and GPU a ring gets, and what the tool asks of the driver."""

import grp
import os
from pathlib import Path

import pytest
from frames import clip

NO_STREAM_OPS = {"TEST_DRIVER_NO_STREAM_OPS": "1"}


def test_auto_says_what_it_chose_and_why(tool):
    holder = tool.hold()
    assert f"using {tool.memory} memory: " in holder.messages
    assert tool.stat()["memory"] == tool.memory


def test_auto_joins_the_memory_of_an_existing_ring(driver):
    driver.hold("--memory", "host", "--slot-size", "1K")
    out, sender = driver.carry(data=clip(3))
    assert "using host memory, as the existing ring 'cam' does" in sender.messages
    assert out == clip(3)


@pytest.mark.parametrize("choice", [("--memory", "device"), ("--gpu", "0")])
def test_asking_for_a_gpu_never_falls_back(host, choice):
    assert "host memory" not in host.run("send", "cam", *choice, data=clip(1), code=1).messages
    assert not list(host.rings.iterdir())


def test_a_device_ring_is_not_swapped_for_host_memory_by_a_sender_with_no_gpu(driver):
    driver.hold()
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    driver.run("send", "cam", "--replace", data=clip(1), env=hidden, code=1)
    assert driver.stat()["memory"] == "device"


def test_gpu_picks_the_card(driver):
    driver.env.update(TEST_DRIVER_GPUS="2", CUDA_VISIBLE_DEVICES="0,1")
    driver.hold("--gpu", 1, "--slot-size", "1K")
    ring = driver.stat()
    assert ring["gpu_name"] == "Test GPU 1"
    assert ring["gpu_uuid"] == "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
    assert driver.carry(data=clip(2))[0] == clip(2)


def test_sync_streams_is_offered_and_works(driver):
    driver.env.update(NO_STREAM_OPS)
    messages = driver.run("send", "cam", data=clip(1)).messages
    assert "using host memory" in messages and "--sync-streams" in messages
    out, sender = driver.carry("--sync-streams", data=clip(30))
    assert "using device memory" in sender.messages and out == clip(30)


def test_send_keeps_the_stages_and_group_of_a_ring_that_it_joins(host):
    group = grp.getgrgid(os.getgid())
    host.hold("--slot-size", "1K", "--stages", 1, "--unix-group", group.gr_name)
    assert (host.rings / "gpuring.cam").stat().st_mode & 0o070 == 0o070
    host.run("send", "cam", data=clip(2))
    ring = host.stat()
    assert (ring["stages"], ring["published"]) == (1, 2)


def test_a_replacement_keeps_the_slots_gpu_and_group(driver):
    driver.env.update(TEST_DRIVER_GPUS="2", CUDA_VISIBLE_DEVICES="0,1")
    driver.hold("--max-slot-size", "1K", "--slots", 3, "--gpu", 1, "--unix-group", os.getgid())
    driver.run("send", "cam", "--replace", data=clip(1, 400, 300))
    ring = driver.stat()
    assert (ring["slot_count"], ring["gpu_name"], ring["published"]) == (3, "Test GPU 1", 1)
    assert (driver.rings / "gpuring.cam").stat().st_mode & 0o070 == 0o070


def test_an_unknown_unix_group_is_named(host):
    sender = host.run("send", "cam", "--unix-group", "no-such-group", data=clip(1), code=1)
    assert "no-such-group" in sender.messages


def test_counting_holding_and_watching_load_no_cuda(device, terminal):
    sender = device.start("send", "cam", "--pattern", "--size", "16x16", "--fps", 50)
    holder = device.start("hold", "cam")
    watchers = [holder, device.start("recv", "cam"), device.start("top", stdout=terminal.fd)]
    holder.says("holding")
    device.ring_when(lambda ring: any(member.get("received") for member in ring["members"]))
    terminal.shows("streaming")
    assert "libcuda" in Path(f"/proc/{sender.pid}/maps").read_text()
    for watcher in watchers:
        assert "libcuda" not in Path(f"/proc/{watcher.pid}/maps").read_text()
    for command in (["ls"], ["stat", "cam"]):
        loaded = device.run(*command, env={"LD_DEBUG": "libs"}).messages
        assert "libc.so" in loaded and "libcuda" not in loaded and "libav" not in loaded


def test_a_failed_upload_still_delivers_the_frames_before_it(driver):
    out, sender = driver.carry(data=clip(9), env={"TEST_DRIVER_FAIL": "cuMemcpyAsync:4"}, code=1)
    assert "cuMemcpyAsync" in sender.messages
    assert out == clip(3)


def test_small_frames_get_room_for_a_large_upload_unless_told_otherwise(device):
    device.hold("--size", "16x16")
    assert device.stat()["slot_size"] >= 64 << 10
    device.hold("--slot-size", 384, name="small")
    device.run("send", "small", "--gpu", 0, data=clip(2))
    ring = device.stat("small")
    assert ring["slot_size"] <= 4096 and ring["newest"]["bytes"] == 384


def test_an_upload_is_one_copy(driver):
    out, _ = driver.carry(data=clip(5, 161, 91), env={"TEST_DRIVER_FAIL": "cuMemcpyAsync:6"})
    assert out == clip(5, 161, 91)
