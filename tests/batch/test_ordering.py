"""Order on streams. A gate holds a stream back, so nothing here depends on speed."""

import contextlib
import ctypes
import itertools
import threading
import time
from errno import EINVAL, EIO, ETIMEDOUT

import numpy as np
import pytest
from library import *
from pictures import Picture
from reference import assert_close, reference

import driver
from test_calls import EXPECTED, PICTURE, SIZE, assert_released, fails

pytestmark = [pytest.mark.device, pytest.mark.parametrize("place", ["device"])]

OTHER = Picture("nv12", seed=1)
LONGEST_GATE = 20  # seconds, after which a call that wrongly waits is let go


@pytest.fixture
def streams():
    made = driver.Stream(), driver.Stream()
    yield made
    for stream in made:
        stream.destroy()


@contextlib.contextmanager
def held_back(stream):
    address = c_void_p()
    driver.call("cuMemHostAlloc", byref(address), c_size_t(8), 2)
    word = u64.from_address(address.value)
    word.value = 0
    driver.call("cuStreamWaitValue64_v2", handle_of(stream), address, u64(1), 0)
    rescue = threading.Timer(LONGEST_GATE, setattr, (word, "value", 1))
    rescue.start()
    try:
        yield
        assert not word.value, "a call waited for the stream"
    finally:
        rescue.cancel()
        word.value = 1
        stream.sync()
        driver.call("cuMemFreeHost", address)


def warm_up(converter, ring, batches=1):
    """Growing the pool may wait for the GPU."""
    for _ in range(3):
        for batch in [converter.convert([ring.frame(OTHER)]) for _ in range(batches)]:
            batch.release()


def assert_waits(stream):
    time.sleep(0.05)
    assert not stream.is_idle()


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("kind", ["device", "pinned"])
def test_a_slot_is_not_reused_until_the_kernel_has_read_it(
    new_ring, new_converter, streams, kind, count
):
    ring, converter = new_ring(kind, slots=count), new_converter(SIZE)
    converter.array([ring.frame(OTHER) for _ in range(count)])
    frames = [ring.frame(PICTURE) for _ in range(count)]
    with held_back(streams[0]):
        batch = converter.convert(frames, streams[0])
        assert_released(*frames)
        with fails(ETIMEDOUT):
            ring.reserve(20_000_000)
    release(ring.frame(OTHER))
    with batch:
        assert_close(batch.array()[-1], EXPECTED)


def test_a_plain_host_slot_is_copied_and_free_at_once(new_ring, new_converter, streams):
    ring, converter = new_ring("host", slots=1), new_converter(SIZE)
    pictures = [Picture("nv12", seed=seed) for seed in range(5)]
    warm_up(converter, ring, len(pictures))
    streams[0].delay()  # so that the fourth copy finds the first still queued
    batches = [converter.convert([ring.frame(picture)], streams[0]) for picture in pictures]
    streams[0].sync()
    for batch, picture in zip(batches, pictures, strict=True):
        with batch:
            assert_close(batch.array()[0], reference(picture, SIZE))
    with held_back(streams[0]):
        batch = converter.convert([ring.frame(PICTURE)], streams[0])
        release(ring.frame(OTHER))
    with batch:
        assert_close(batch.array()[0], EXPECTED)


@pytest.mark.parametrize("release_on", ["reader", "all", "none"])
def test_a_tensor_is_not_reused_until_its_last_use(new_ring, new_converter, streams, release_on):
    ring, converter, (first, second) = new_ring(), new_converter(SIZE), streams
    warm_up(converter, ring)
    frames, copy = (
        [ring.frame(PICTURE), ring.frame(OTHER)],
        driver.Memory(np.zeros((3, *SIZE), "f4")),
    )
    with held_back(first):
        old = converter.convert(frames[:1], first if release_on == "none" else NO_STREAM)
        address = old.fields.data
        if release_on != "none":
            first.copy(copy.ptr, address, copy.nbytes)
        old.release({"reader": first, "all": ALL_STREAMS, "none": NO_STREAM}[release_on])
        new = converter.convert(frames[1:], second)
        assert new.fields.data == address
        assert_waits(second)
    second.sync()
    with new:
        assert_close(new.array()[0], reference(OTHER, SIZE))
    assert_close(copy.read(), 0 if release_on == "none" else EXPECTED)


def test_uploads_on_two_streams_take_turns(new_ring, new_converter, streams):
    ring, converter = new_ring("pinned"), new_converter(SIZE)
    warm_up(converter, ring, 2)
    frames = [ring.frame(PICTURE), ring.frame(OTHER)]
    with held_back(streams[0]):
        batches = [
            converter.convert([frame], stream)
            for frame, stream in zip(frames, streams, strict=True)
        ]
        assert_waits(streams[1])
    streams[1].sync()
    for batch, picture in zip(batches, [PICTURE, OTHER], strict=True):
        with batch:
            assert_close(batch.array()[0], reference(picture, SIZE))


@pytest.mark.parametrize(
    ("kind", "memory"), [("device", DEVICE), ("pinned", DEVICE), ("pinned", HOST)]
)
def test_a_frame_acquired_early_is_waited_for(new_ring, closing, streams, kind, memory):
    ring, converter = new_ring(kind, reader_flags=EARLY), closing(Converter(memory, SIZE))
    warm_up(converter, ring)
    source, frame = driver.Memory(np.frombuffer(PICTURE.data, "u1")), ring.write(OTHER)
    streams[0].delay()
    streams[0].copy(frame.contents.data, source.ptr, source.nbytes)
    call("publish", frame, handle_of(streams[0]))
    assert_close(converter.array([ring.acquire(streams[1])])[0], EXPECTED)


def test_a_capturing_stream_is_refused_and_others_are_not_disturbed(
    new_ring, new_converter, streams
):
    ring, converter = new_ring("host"), new_converter(SIZE)
    frame = ring.frame(PICTURE)
    with fails(EINVAL, "one stream"):
        converter.convert([frame], ALL_STREAMS)
    streams[0].begin_capture(driver.GLOBAL_CAPTURE)
    try:
        with fails(EINVAL, "capturing"):
            converter.convert([frame], streams[0])
        batch = converter.convert([frame])
        with fails(EINVAL, "capturing"):
            batch.release(streams[0])
    finally:
        streams[0].end_capture()
    with batch:
        assert_close(batch.array()[0], EXPECTED)


@pytest.fixture
def test_driver():
    if driver.is_real():
        pytest.skip("does not apply: only the test driver counts resources and fails on request")
    driver.load().test_driver_failed_call.restype = ctypes.c_char_p
    return driver.load()


def test_any_driver_call_may_fail_and_nothing_leaks(new_ring, streams, test_driver):
    rings = [new_ring(kind) for kind in ("device", "pinned", "host")]
    for ring in rings:
        release(ring.frame(PICTURE))
    before = [test_driver.test_driver_count(resource, 0) for resource in range(6)]
    for number in itertools.count(1):
        frames, converter = [ring.frame(PICTURE) for ring in rings], None
        test_driver.test_driver_fail(str(number).encode())
        try:
            converter = Converter(DEVICE, SIZE)
            batch, code = converter.convert(frames, streams[0]), 0
        except OSError as error:
            batch, code = None, error.errno
        failed = test_driver.test_driver_failed_call()
        test_driver.test_driver_fail(None)
        streams[0].sync()
        if batch:
            with batch:
                assert_close(batch.array()[2], EXPECTED)
        for frame in frames:
            (release if code == EINVAL or not converter else assert_released)(frame)
        if converter:
            assert code in (0, EINVAL, EIO)
            assert_close(converter.array([ring.frame(PICTURE) for ring in rings])[2], EXPECTED)
            converter.close()
        assert [test_driver.test_driver_count(resource, 0) for resource in range(6)] == before, (
            failed
        )
        if not failed:
            break
    assert number > 20


def test_boxes_on_the_gpu_are_read_behind_the_detector(new_ring, new_converter, streams):
    ring, converter, stream = new_ring(), new_converter(SIZE), streams[0]
    boxes, found = Own("device", np.zeros(4, "f")), Own("device", np.array([0, 0, 99, 99], "f"))
    cuts = ctypes.pointer(Cuts(boxes.ptr, 1, on_gpu=1))
    converter.convert([ring.frame(OTHER)], cuts=cuts).release()  # which loads the kernel
    frame = ring.frame(PICTURE)
    with held_back(stream):
        stream.copy(boxes.ptr, found.ptr, 16)
        batch = converter.convert([frame], stream, cuts=cuts)
    with batch:
        assert_close(batch.array()[0], EXPECTED)
