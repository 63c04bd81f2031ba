"""`gpuring cameras`, and what `gpuring send` shares with it: pacing, thinning and reconnecting."""

import fcntl
import itertools
import os
import re
import resource
import signal
import subprocess
import time

import pytest
from frames import clip, ffmpeg, pictures, y4m
from grey_camera import GreyCamera
from harness import eventually
from inputs import encoded, helper

pytestmark = pytest.mark.usefixtures("codecs")


def source_of(ring):
    return next(iter(ring["sources"]), {})


def ring_in_state(tool, state):
    return tool.ring_when(lambda ring: source_of(ring).get("state") == state)


def frames_flow(tool):
    published = ring_in_state(tool, "running")["published"]
    return tool.ring_when(lambda ring: ring["published"] > published + 2)


def test_files_play_at_their_own_rate_and_then_it_ends(tool):
    tool.hold()
    reader = tool.joined_reader("-o", "out.y4m")
    start = time.monotonic()
    tool.run("cameras", f"cam={tool.file('a.y4m', clip(10))}", "other=a.y4m")
    assert time.monotonic() - start >= 0.3
    reader.finish()
    assert tool.read("out.y4m") == clip(10)


def test_a_cut_file_fails_alone_and_its_readers_learn_of_it(host):
    host.hold()
    reader = host.joined_reader()
    host.file("cut.y4m", clip(3)[:-1])
    messages = host.run(
        "cameras", "cam=cut.y4m", f"b={host.file('b.y4m', clip(9))}", code=1
    ).messages
    assert re.search(r"cam: failed: .*cut off(.|\n)*b: ended", messages)
    reader.finish(4)
    assert reader.frames == 2


def test_a_stage_holds_its_camera_back_and_is_named_and_slows_no_other_camera(host, peer):
    host.hold("--stages", 1, "--slots", 3)
    stage = host.start("cam", "stage", program=peer)
    host.ring_when(lambda ring: ring["consumers"])
    host.file("a.y4m", clip(3))
    cameras = host.start("cameras", "cam=a.y4m", "b=a.y4m", "--loop", "--fps", 200)
    host.ring_when(lambda ring: ring["dropped"] > 20)
    other = host.stat("b")
    eventually(lambda: host.stat("b")["published"] > other["published"] + 20)
    assert host.stat()["published"] == 3 and host.stat("b")["dropped"] == 0
    (line,) = re.findall("cam: dropping frames.*", cameras.interrupt())
    assert "stage" in line and f"pid {stage.pid}" in line


def test_a_camera_of_send_names_the_stage_that_it_waits_for(host):
    sender = host.start("send", "cam", GreyCamera(host).start().url, "--stages", 1, "--slots", 2)
    sender.says("held up, waiting for a free slot: stage 0 has no member")
    sender.interrupt()


@pytest.mark.parametrize("stopped", ["record", "recv"])
@pytest.mark.parametrize("kind", ["cameras", "send a camera", "send --live"])
def test_a_stopped_reader_loses_its_own_frames_and_nobody_elses(host, kind, stopped):
    if kind == "cameras":
        words = ["cameras", "cam=" + host.file("a.y4m", clip(3)), "--loop", "--fps", 100]
    elif kind == "send a camera":
        words = ["send", "cam", GreyCamera(host, rate=100).start().url]
    else:
        words = ["send", "cam", "--pattern", "--size", "16x16", "--fps", 100, "--live"]
    host.hold("--slots", 32)
    slow = host.start(stopped, "cam", "-o", "slow.mcap" if stopped == "record" else "slow.raw")
    host.ring_when(lambda ring: ring["consumers"])
    slow.pause()
    other = host.joined_reader("--count", 60)
    camera = host.start(*words)
    other.finish()
    assert (other.frames, other.skipped) == (60, 0)
    camera.interrupt()
    ring = host.stat()
    slow.send_signal(signal.SIGCONT)
    slow.finish()
    assert slow.skipped > 0 and slow.frames + slow.skipped == ring["published"]
    assert ring["dropped"] == 0


@pytest.mark.parametrize("kind", ["--fps", "--realtime", "--backpressure"])
def test_send_waits_for_a_stopped_reader_of_a_paced_file_or_when_told_to(host, kind):
    if kind == "--backpressure":
        words = [GreyCamera(host, rate=100).start().url, kind]
    else:
        source = host.file("a.y4m", y4m("W16 H16 F100:1", pictures(20)))
        words = [source, kind] + ([100] if kind == "--fps" else [])
    host.hold("--slots", 3)
    reader = host.joined_reader()
    reader.pause()
    sender = host.start("send", "cam", *words, "--count", 20)
    host.ring_when(lambda ring: ring["held_up"] and ring["published"] == 3)
    reader.send_signal(signal.SIGCONT)
    sender.finish()
    reader.finish()
    assert (reader.frames, reader.skipped) == (20, 0)


def test_a_second_camera_of_one_name_is_refused_until_the_first_is_gone(host):
    host.hold()
    first = host.start("cameras", "cam=" + host.file("a.y4m", clip(3)), "--loop")
    before = ring_in_state(host, "running")
    larger = "cam=" + host.file("b.y4m", clip(1, 400, 300))
    for second in (larger, f"cam={GreyCamera(host).url}"):
        assert f"pid {first.pid}" in host.run("cameras", second, code=1).messages
    ring = frames_flow(host)
    assert (ring["producers"], ring["slot_size"]) == (1, before["slot_size"])
    first.kill()
    first.wait()
    assert "cam: ended" in host.run("cameras", larger).messages


def test_the_default_ring_has_room_for_a_batcher_a_preview_and_a_recorder(host):
    host.start("cameras", f"cam={host.file('a.y4m', clip(3))}", "--loop")
    # Three readers that hold the usual two frames each need as many slots as these six.
    readers = [host.start("recv", "cam", "--latest") for _ in range(6)]
    host.ring_when(lambda ring: ring["consumers"] == len(readers))
    assert frames_flow(host)["dropped"] == 0


def test_the_ring_options_apply(host):
    options = ["--slots", 5, "--slot-size", "1M", "--stages", 1, "--unix-group", os.getgid()]
    host.start("cameras", f"cam={host.file('a.y4m', clip(3))}", "--loop", *options)
    ring = ring_in_state(host, "running")
    assert (ring["slot_count"], ring["slot_size"], ring["stages"]) == (5, 1 << 20, 1)
    assert (host.rings / "gpuring.cam").stat().st_mode & 0o070 == 0o070


def test_a_ring_is_replaced_unasked_only_for_its_fixed_size(host):
    host.fixed_ring()
    argument = f"cam={host.file('a.y4m', clip(1, 400, 300))}"
    assert "--replace" in host.run("cameras", argument, "--slots", 4, code=1).messages
    assert host.stat()["slot_size"] == 4096
    assert "replacing the ring" in host.run("cameras", argument).messages


def test_a_camera_beyond_its_rings_limit_is_tried_until_it_fits(host):
    host.hold("--max-slot-size", "64K")
    camera = GreyCamera(host).start((320, 240))
    cameras = host.start("cameras", f"cam={camera.url}")
    cameras.says("retrying: the input changes to nv12 320x240")
    camera.kill()
    camera.start()
    assert frames_flow(host)["max_slot_size"] == 64 << 10


def test_a_camera_that_is_off_has_a_ring_and_its_reader_waits(tool):
    camera = GreyCamera(tool, shade=77)
    url = camera.url.replace("//", "//me:secret@")
    cameras = tool.start("cameras", "--list", tool.file("list", f"cam={url}".encode()), "--loop")
    ring = ring_in_state(tool, "retrying")
    assert (ring["slot_size"], ring["published"]) == (1920 * 1080 * 3 // 2, 0)
    reader = tool.joined_reader("--count", 1, "-o", "out")
    camera.start()
    assert "nv12 160x96" in reader.finish()
    assert tool.read("out") == bytes([77]) * 160 * 96 + bytes([128]) * 160 * 48
    source = source_of(tool.stat())
    assert (source["width"], source["height"], source["reconnections"]) == (160, 96, 0)
    messages = cameras.interrupt()
    assert messages.count("retrying") == 1 and "secret" not in messages


@pytest.mark.parametrize("command", ["cameras", "send"])
@pytest.mark.parametrize("fault", ["killed", "silent"])
def test_a_lost_camera_comes_back_to_the_same_reader_with_a_gap(host, peer, command, fault):
    camera = GreyCamera(host).start()
    words = [f"cam={camera.url}"] if command == "cameras" else ["cam", camera.url, "--reconnect"]
    process = host.start(command, *words, "--timeout", 1)
    reader = host.start("cam", program=peer, stdout=subprocess.PIPE)
    host.ring_when(lambda ring: ring["consumers"] == 1)
    assert frames_flow(host)["dropped"] == 0

    camera.kill() if fault == "killed" else camera.process.pause()
    ring_in_state(host, "retrying")
    camera.start() if fault == "killed" else camera.process.send_signal(signal.SIGCONT)
    ring = frames_flow(host)
    assert source_of(ring)["reconnections"] == 1
    process.interrupt()

    frames = [tuple(map(int, line.split())) for line in reader.communicate()[0].splitlines()]
    gaps = [b[0] - a[0] - 1 for a, b in itertools.pairwise(frames)]
    assert [gap for gap in gaps if gap] == [ring["dropped"]]
    assert all(a[1] < b[1] for a, b in itertools.pairwise(frames))


def test_a_camera_comes_back_with_larger_frames_to_the_same_reader(tool):
    camera = GreyCamera(tool).start()
    cameras = tool.start("cameras", f"cam={camera.url}", "--slots", 6)
    reader = tool.start("recv", "cam", "-o", "out")
    reader.says("160x96")
    camera.kill()
    camera.start((320, 240))
    reader.says("320x240")
    assert "replacing" not in cameras.interrupt()
    assert "dropped by the producer" in reader.finish()


def test_a_log_that_nobody_reads_stops_no_camera(host):
    camera = GreyCamera(host).start()
    cameras = host.start("cameras", f"cam={camera.url}", stderr=subprocess.PIPE)
    frames_flow(host)
    with open(f"/proc/{cameras.pid}/fd/2", "wb", buffering=0) as log:
        fcntl.fcntl(log, fcntl.F_SETFL, os.O_NONBLOCK)
        while log.write(b"x" * 4096) or log.write(b"x"):
            pass
    camera.kill()
    ring_in_state(host, "retrying")
    camera.start()
    frames_flow(host)
    cameras.interrupt()


def test_a_name_lookup_that_hangs_holds_up_neither_other_cameras_nor_the_end(host):
    env = {"LD_PRELOAD": str(helper("slow_lookup.so")), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    host.hold()
    reader = host.joined_reader()
    host.file("a.y4m", clip(3))
    cameras = host.start("cameras", "cam=rtsp://localhost/a", "b=a.y4m", "--loop", env=env)
    cameras.says("looking up localhost")
    eventually(lambda: "b" in cameras.cameras_that("running") and host.stat("b")["published"] > 3)
    ring_in_state(host, "connecting")
    cameras.interrupt()
    reader.finish()


def test_a_decoder_that_is_slow_to_close_does_not_spoil_the_end(host):
    env = {"LD_PRELOAD": str(helper("slow_close.so")), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    host.file("a.h264", encoded("h264") * 50)
    cameras = host.start("cameras", "cam=a.h264", env=env)
    reader = host.joined_reader()
    frames_flow(host)
    cameras.interrupt()
    reader.finish()


def test_a_terminal_shows_a_table_with_trouble_first(host, terminal):
    host.file("a.y4m", clip(3))
    many = [f"file{number}=a.y4m" for number in range(45)]
    few_descriptors = resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    cameras = host.start(
        *("cameras", *many, f"off={GreyCamera(host).url}", "--loop"),
        stderr=terminal.fd,
        preexec_fn=lambda: resource.setrlimit(*few_descriptors),
    )
    terminal.shows("45 of 46 cameras running; the window has room for 37")
    eventually(lambda: re.search(r"file0 +running +- +16x16 +[1-9][\d.]+ +0 +0", terminal.read()))
    assert re.search("CAMERA +STATE +DECODER +SIZE +FPS +DROPPED +RECONN", terminal.read())
    assert re.search("off +retrying", terminal.read())
    cameras.send_signal(signal.SIGINT)
    eventually(lambda: terminal.read() and cameras.poll() == 0)


def test_without_a_gpu_it_says_why_the_cpu_decodes_or_refuses(host):
    argument = f"cam={host.file('a.y4m', clip(1))}"
    assert "decoding on the CPU: " in host.run("cameras", argument).messages
    loaded = host.run("cameras", argument, "--memory", "host", env={"LD_DEBUG": "libs"}).messages
    assert "cam: ended" in loaded and "libcuda" not in loaded
    host.run("cameras", argument, "--decode", "gpu", code=1)
    host.run("send", "cam", "a.y4m", "--decode", "gpu", code=1)
    assert not list(host.rings.iterdir())


def test_a_live_source_is_thinned_and_not_paced(host):
    camera = GreyCamera(host, rate=50).start()
    frames = host.times(camera.url, "--fps", 25, "--count", 10)
    steps = {(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(frames[2:])}
    assert len(frames) == 10 and steps == {(2, 40_000_000)}


def test_a_lost_camera_is_a_failed_stream_without_reconnect(host):
    camera = GreyCamera(host).start()
    sender = host.start("send", "cam", camera.url)
    reader = host.joined_reader()
    camera.kill()
    sender.finish(1)
    reader.finish(4)


def test_realtime_follows_a_files_timestamps(host):
    frames = y4m("W16 H16 F100:1", pictures(3))
    ffmpeg("-i", "-", "-vf", "setpts=N*N*20", "-c:v", "ffv1", host.folder / "a.nut", data=frames)
    times = host.times("a.nut")
    start = time.monotonic()
    assert host.times("a.nut", "--realtime") == times
    assert time.monotonic() - start >= (times[-1][1] - times[0][1]) / 1e9 >= 0.8


def test_send_converts_when_asked_and_decodes_with_threads(host):
    camera = GreyCamera(host, shade=235).start()
    out, _ = host.carry(camera.url, "--convert", "rgb24", "--threads", 2, "--count", 1, to="out")
    assert len(out) == 160 * 96 * 3 and min(out) >= 253


def test_a_gpu_without_vulkan_is_explained_once_for_all_cameras(driver):
    driver.env["VK_DRIVER_FILES"] = driver.env["VK_ICD_FILENAMES"] = "/nonexistent"
    name = driver.file("a.y4m", clip(1))
    assert (
        driver.run("cameras", f"a={name}", f"b={name}").messages.count("through CUDA, which") == 1
    )
    assert "through CUDA" not in driver.run("cameras", f"a={name}", "--decode", "cuda").messages
    said = driver.run("cameras", f"a={name}", "--decode", "vulkan", code=1).messages
    assert "cannot decode through Vulkan" in said
