"""Tying results to their frames."""

import asyncio
import contextlib
import pickle
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuring
from helpers import (
    PATIENCE,
    SOURCE,
    assert_same,
    built,
    camera,
    contents,
    finish,
    joined,
    pattern,
    running,
    until,
)


def hop(name, memory="host", **options):
    """A ring's producer, and a reader that may hold what it gets."""
    producer = camera(name, memory, **options)
    return producer, gpuring.open(name).consumer()


def test_an_origin_names_the_first_frame_through_any_number_of_steps(memory):
    (cam, pictures), (boxes, found), (tracks, followed) = hop("cam é", memory), hop("b"), hop("t")
    cam.publish(pattern(0), "rgb24", capture_time_ns=77, capture_clock="camera")
    with pictures.acquire(PATIENCE) as picture:
        assert picture.origin is None
    boxes.publish(b"1", origin=picture)
    first = found.acquire(PATIENCE)
    times = 77, "camera", picture.publish_time_ns
    assert first.origin == gpuring.Origin("cam é", picture.id, *times, picture.id, None)

    with tracks.reserve(origin=first) as reserved, pytest.raises(ValueError, match="no id"):
        tracks.publish(b"", origin=reserved)
    with tracks.reserve() as reserved:
        reserved.origin = first
    tracks.publish(first)
    tracks.publish(b"", origin=pickle.loads(pickle.dumps(first.origin)))
    tracks.publish(picture.metadata)
    tracks.close()
    further = first.origin._replace(parent=first.id)
    assert [frame.origin for frame in followed] == [further] * 3 + [first.origin, None]
    with pytest.raises(TypeError, match="a Frame, a Row or an Origin"):
        boxes.publish(b"", origin=picture.id)


def test_a_row_is_an_origin_and_a_stage_keeps_one(memory):
    cam, (out, results) = camera("cam", memory), hop("out", stages=1)
    cam.publish(pattern(0), "rgb24")
    with gpuring.watch("cam") as rings:
        joined(rings, 1)
        row = next(rings.batches((8, 8), memory=memory, timeout=PATIENCE)).rows[0]
    out.publish({"boxes": pattern(0)}, origin=row)
    with gpuring.open("out").stage() as stage:
        stage.acquire(PATIENCE).close()
    origin = results.acquire(PATIENCE).origin
    assert (origin.ring, origin.id, origin.capture_time_ns) == ("cam", row.id, None)


@pytest.fixture(params=["consumer", "set"])
def finder(request):
    """Makes a reader of the ring "cam", which must exist."""
    if request.param == "set":
        return lambda: gpuring.watch("ca?")
    return lambda: gpuring.open("cam").consumer("latest", follow=True)


def shoot(cam, out, seed, name="cam"):
    """Publishes a picture, and a result of it that holds its seed."""
    with gpuring.open(name).consumer() as pictures:
        cam.publish(pattern(seed), "rgb24", capture_time_ns=seed, capture_clock="camera")
        out.publish(bytes([seed]), origin=pictures.acquire(PATIENCE))


def assert_finds(reader, result):
    with reader.find(result.origin, PATIENCE) as picture:
        assert_same(contents(picture), pattern(bytes(result)[0]))
        assert picture.capture_time_ns == result.origin.capture_time_ns
        return picture.id


def test_a_frame_is_found_until_it_is_overwritten(memory, finder):
    cam, (out, results) = camera("cam", memory, slots=5), hop("out")
    shoot(cam, out, 1)
    result, reader = results.acquire(PATIENCE), finder()
    with reader.find(result.origin, PATIENCE), reader.find(result.origin):
        assert assert_finds(reader, result) == result.origin.id
    for _ in range(40):
        cam.publish(b"later")
    with pytest.raises(gpuring.FrameGoneError, match="5 slots, and 42 would") as caught:
        reader.find(result.origin)
    assert (caught.value.slots_needed, reader.holds) == (42, 0)
    with pytest.raises(ValueError, match="no origin"):
        reader.find(None)


def test_a_new_ring_of_the_same_name_is_never_taken_for_the_old(finder):
    out, results = hop("out")
    with camera("cam") as cam:
        shoot(cam, out, 1)
    with camera("cam") as cam, finder() as reader:
        shoot(cam, out, 2)
        old, new = results.acquire(0), results.acquire(0)
        assert old.origin.id.sequence == new.origin.id.sequence
        assert_finds(reader, new)
        with pytest.raises(gpuring.FrameGoneError, match="gone") as caught:
            reader.find(old.origin)
        assert caught.value.slots_needed is None


def test_finding_does_not_queue_behind_a_thread_that_waits():
    cam, (out, results) = camera("cam"), hop("out")
    shoot(cam, out, 1)
    with ThreadPoolExecutor(1) as pool, gpuring.open("cam").consumer() as reader:
        waiting = pool.submit(reader.acquire, PATIENCE)
        until(waiting.running)
        assert_finds(reader, results.acquire(0))
        cam.publish(b"next")
        assert waiting.result().sequence == 1


def test_a_loop_can_outlive_its_producers_and_its_ring():
    with camera("cam") as cam:
        loop = iter(gpuring.open("cam").consumer(forever=True))
        cam.publish(b"ended")
    with camera("cam") as cam:
        cam.publish(b"failed")
        cam.fail()
    assert [bytes(next(loop)), bytes(next(loop))] == [b"ended", b"failed"]
    with camera("cam", slots=3, replace=True) as cam:
        cam.publish(b"replaced")
        assert bytes(asyncio.run(next_of(loop))) == b"replaced"


async def next_of(loop):
    return await anext(loop)


def test_after_a_replay_origins_name_the_replayed_frames(tmp_path):
    tool, path = built("src/cli/gpuring"), tmp_path / "run.mcap"
    cam, out = camera("cam"), camera("out")
    with running(tool, "record", "cam", "out", "-o", path) as recorder:
        cam.wait_consumers(1, PATIENCE)
        out.wait_consumers(1, PATIENCE)
        cam.drop()
        for seed in range(2):
            shoot(cam, out, seed)
        cam.close()
        with camera("cam", slots=6, replace=True) as cam:  # whose numbers start again
            cam.wait_consumers(1, PATIENCE)
            for seed in range(2, 4):
                shoot(cam, out, seed)
            out.close()
        finish(recorder)

    replay = tool, "replay", path, "--prefix", "again.", "--speed", "0", "--wait-consumers", "1"
    with running(*replay) as player:
        pictures = gpuring.open("again.cam", PATIENCE).consumer("latest")
        for seed, result in enumerate(gpuring.open("again.out", PATIENCE).consumer()):
            origin = result.origin
            assert assert_finds(pictures, result) == origin.id == origin.parent
            assert (origin.ring, origin.id.sequence) == ("again.cam", seed)
            assert origin.source_id.sequence == seed % 2
        assert seed == 3
        finish(player)


def test_origins_cross_the_bridge_and_back(tmp_path, monkeypatch):
    """A model on another machine: its result finds the picture both there and here."""
    tool = built("src/cli/gpuring")
    built("src/bridge/gpuring-bridge")
    monkeypatch.setenv("PATH", str(built("src/bridge")), prepend=":")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with contextlib.ExitStack() as stack:

        def bridge(name, producer):
            exporter = stack.enter_context(running(tool, "export", name, "--listen", "127.0.0.1:0"))
            address = next(
                filter(None, map(re.compile(r"listening on (\S+)").search, exporter.stderr))
            )
            stack.enter_context(running(tool, "import", address[1], name, "--as", f"far.{name}"))
            reader = gpuring.open(f"far.{name}", PATIENCE).consumer()
            producer.wait_consumers(1, PATIENCE)
            return reader

        cam, out = camera("cam"), camera("out")
        cam.publish(b"before the bridge")
        far_pictures, results = bridge("cam", cam), bridge("out", out)
        cam.publish(pattern(7), "rgb24")
        picture = far_pictures.acquire(PATIENCE)
        out.publish(bytes([7]), origin=picture)
        result = results.acquire(PATIENCE)
        assert result.origin.publish_time_ns is None
        assert assert_finds(far_pictures, result) == picture.id
        assert assert_finds(gpuring.watch("cam"), result) == picture.source_id != picture.id


@pytest.mark.parametrize("memory", ["host", pytest.param("device", marks=pytest.mark.gpu)])
def test_the_example_service_survives_its_detectors_death(memory, monkeypatch):
    if memory == "host":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    else:
        pytest.importorskip("torch")
    with contextlib.ExitStack() as stack:

        def start(*role):
            script = SOURCE / "doc/examples/python/service.py"
            return stack.enter_context(running(sys.executable, script, *role, stderr=None))

        def expect_tracks_after(time_ns):
            names = set()
            while names != {"cam0", "cam1"}:
                with tracks.acquire(PATIENCE) as frame:
                    origin, left = frame.origin, frame.origin.id.sequence % 50 * 10
                    np.testing.assert_allclose(
                        frame["boxes"], [[left, 120, left + 100, 220]], atol=5
                    )
                    assert np.asarray(frame["labels"]) == origin.id.sequence // 50 % 3
                    if origin.capture_time_ns > time_ns:
                        names.add(origin.ring)

        tracker, detector = start("track"), start("detect")
        start("classify"), start("camera", "cam0"), start("camera", "cam1")
        tracks = gpuring.open("tracks", PATIENCE).consumer("lossy")
        expect_tracks_after(0)
        assert gpuring.stat("crops").memory == memory
        detector.kill()
        detector.wait()
        start("detect")
        expect_tracks_after(time.time_ns())
        alarm = next(line for line in tracker.stdout if "would have kept it" not in line)
        label, colour = re.fullmatch(r"frame \d+: class (\d) at .* is (.*)\n", alarm).groups()
        assert colour == str([255 * (channel == int(label)) for channel in range(3)])
