"""The pictures, and what taking them costs a ring."""

import contextlib
import io
import signal
import threading
import time
from pathlib import Path

import pytest
from harness import eventually
from server import MEMBER, Server, camera, pattern

COLOURS = {"R": (255, 0, 0), "G": (0, 255, 0), "B": (0, 0, 255), "W": (255, 255, 255)}
# How EXIF's orientations 1 to 8 show the quarters R, G, B and W, in reading order.
UPRIGHT = ["RGBW", "GRWB", "WBGR", "BWRG", "RBGW", "BRWG", "WGBR", "GWRB"]


def decode(note):
    return pytest.importorskip("PIL.Image").open(io.BytesIO(note["jpeg"]))


def quarters(image):
    def colour(x, y):
        pixel = image.getpixel((image.width * x // 4, image.height * y // 4))
        for name, levels in COLOURS.items():
            if all(abs(a - b) <= 6 for a, b in zip(pixel, levels, strict=True)):
                return name
        return str(pixel)

    return "".join(colour(x, y) for y in (1, 3) for x in (1, 3))


def mapped(server):
    return Path(f"/proc/{server.process.pid}/maps").read_text()


@contextlib.contextmanager
def viewers(server, *rings, count=1):
    done = threading.Event()

    def view():
        while not done.wait(0.02):
            server.previews(*rings, side=640)

    threads = [threading.Thread(target=view) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_pictures_are_upright_and_in_their_colours(tool):
    turns = range(1, 9) if tool.memory == "host" else (1, 6)
    for turn in turns:
        camera(tool, f"cam{turn}", orientation=turn)
    with Server(tool) as server:
        for turn in turns:
            note = server.preview(server.ring(f"cam{turn}"))
            image = decode(note)
            assert image.size == ((160, 90) if turn < 5 else (90, 160))
            assert quarters(image) == UPRIGHT[turn - 1]
            assert note["capture_delay_ns"] > 39e6 and not note["problem"]
        assert ("libcuda" in mapped(server)) == (tool.memory == "device")


def test_sizes(host):
    camera(host, "cam")
    camera(host, "wide", size=(320, 360), aspect=2)
    camera(host, "thin", size=(2, 4000))
    with Server(host) as server:
        assert decode(server.preview(server.ring("wide"))).size == (160, 90)
        assert decode(server.preview(server.ring("thin"))).size == (1, 160)
        ring, stamp = server.ring(), 0
        for side, size in [(0, (160, 90)), (300, (320, 180)), (1 << 60, (640, 360))]:
            note = server.preview(ring, side=side, stamp=stamp)
            assert decode(note).size == size
            stamp = note["stamp"]
        (again,) = server.previews(ring, stamp=stamp)
        assert again["stamp"] == stamp and not again["bytes"] and again["age_ns"] > note["age_ns"]
        assert server.ask(f"/previews?want={ring['id']}.1.0,{ring['id']}.1.0").status == 400


def test_viewers_share_one_reader_and_leave_room_for_a_recorder(tool):
    pattern(tool, "cam", "--slots", 5, size="640x360")
    with Server(tool) as server:
        ring = server.ring()
        first = server.preview(ring)
        with viewers(server, ring, count=6):
            assert int(tool.run("cam", program=MEMBER).output) <= 1
            assert server.ring()["consumers"] == 0
        assert server.preview(ring, stamp=first["stamp"])["jpeg"] != first["jpeg"]


def test_a_preview_steps_aside_while_slots_are_short(host):
    pattern(host, "cam", "--slots", 5)
    with Server(host) as server:
        ring = server.ring()
        server.preview(ring)
        reader = host.start("recv", "cam", "--lossy")
        note = server.preview(ring, lambda note: note["problem"])
        assert note["problem"] == "a preview needs 3 spare slots, and the ring has 2"
        reader.interrupt()
        assert not server.preview(ring, stamp=note["stamp"])["problem"]


def test_a_viewer_is_not_the_consumer_that_a_producer_waits_for(host):
    host.hold("--slot-size", "1M")
    host.run("send", "cam", "--pattern", "--size", "320x180", "--count", 1)
    sender = pattern(host, "cam", "--wait-consumers", 1, "--count", 3)
    with Server(host) as server:
        ring = server.ring(when=lambda ring: ring["producers"])
        with viewers(server, ring):
            server.preview(ring)
            assert host.stat()["published"] == 1
            reader = host.start("recv", "cam")
            reader.finish()
            sender.finish()
    assert reader.frames == 3


def test_a_frame_is_converted_by_an_observer_that_the_metrics_leave_out(host):
    def is_converting(ring):
        ours = [member for member in ring["members"] if member["pid"] == server.process.pid]
        assert len(ours) <= 1 and all(member["observer"] for member in ours)
        assert ring["consumers"] == 0 and b'role="latest"' not in server.get("/metrics")
        return ours and ours[0]["holds"] == 1

    pattern(host, size="640x360")
    with Server(host) as server, viewers(server, server.ring(), count=3):
        host.ring_when(is_converting)


def test_a_watched_sender_restarts_with_larger_frames(tool):
    """The server is stopped, so that it is surely still attached."""
    first = pattern(tool)
    with Server(tool) as server:
        server.preview(server.ring())
        server.process.pause()
        first.interrupt()
        pattern(tool, size="360x640")
        tool.ring_when(lambda ring: ring["newest"] and ring["newest"]["height"] == 640)
        server.process.send_signal(signal.SIGCONT)
        server.preview(server.ring(), lambda note: note["bytes"] and decode(note).size == (90, 160))


def test_a_viewer_keeps_no_dead_ring_alive_and_sees_the_next(tool):
    sender = pattern(tool)
    with Server(tool) as server:
        ring = server.ring()
        server.preview(ring)
        with viewers(server, ring):
            sender.kill()
            eventually(lambda: not server.rings())
        camera(tool, size=(360, 640))
        server.preview(server.ring(), lambda note: note["bytes"] and decode(note).width < 400)


def test_a_replaced_ring_is_followed(host):
    pattern(host)
    with Server(host) as server:
        ring = server.ring()
        server.preview(ring)
        pattern(host, "cam", "--replace", "--slots", 12, size="360x640")
        server.preview(ring, lambda note: note["bytes"] and decode(note).size == (90, 160))


def test_a_preview_goes_on_across_growth_and_keeps_no_old_memory(tool):
    holder = tool.hold("--slot-size", "4M")
    first = pattern(tool)
    with Server(tool) as server:
        ring = server.ring()
        server.preview(ring)
        before = tool.stat()
        pattern(tool, size="2160x3840")
        first.interrupt()
        server.preview(ring, lambda note: note["bytes"] and decode(note).size == (90, 160))
        server.ring(when=lambda ring: ring["generation"] == 1)

        def is_freed():
            assert not server.preview(ring, bool)["problem"]
            files = server.process.open_files() + holder.open_files()
            return all(size != before["size"] for _, size in files)

        eventually(is_freed)


def test_nothing_is_left_once_nobody_looks(device):
    def threads():
        tasks = Path(f"/proc/{server.process.pid}/task").glob("*/comm")
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return [task.read_text().strip() for task in tasks]
        return ["gpuring"]

    pattern(device)
    with Server(device) as server:
        ring = server.ring()
        server.get("/metrics")
        assert "libcuda" not in mapped(server)
        server.preview(ring)
        assert "gpuring" in threads()  # the library's, which runs while any ring is attached
        eventually(lambda: time.sleep(0.1) or "gpuring" not in threads())
        assert device.stat()["consumers"] == 0
