"""Frames as a model's input. The library's own tests check every format's arithmetic."""

import asyncio
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, camera, contents, joined, pattern

SIZE = (48, 64)  # of a pattern


def planar(seed):
    return pattern(seed).transpose(2, 0, 1)


def frame_of(ring, array, desc="rgb24"):
    with ring.consumer() as consumer, ring.producer() as producer:
        producer.publish(array, desc)
        return consumer.acquire(PATIENCE)


class Tensor:
    """The caller's own array, in either kind of memory."""

    def __init__(self, memory, array, stream=None):
        self.array = array if memory == "host" else driver.Array(array, stream or driver.Stream())

    def read(self):
        if isinstance(self.array, np.ndarray):
            return self.array
        driver.call("cuCtxSynchronize")
        return self.array.memory.read()


@pytest.fixture
def rig(memory):
    """Three cameras, and a lossless set of them."""
    producers = [camera(f"cam{index}", memory) for index in range(3)]
    with gpuring.watch("cam*", lossless=True, for_gpu=memory == "device") as cameras:
        joined(cameras, 3)
        yield cameras, producers


def publish(producers, *indexes):
    """Each camera sends the pattern of its index."""
    for index in indexes:
        producers[index].publish(pattern(index), "rgb24", metadata=bytes([index]))
    if driver.load():
        driver.call("cuCtxSynchronize")


def test_the_loop_gives_rgb_nchw_from_0_to_1_in_a_letterbox(rig, memory):
    cameras, producers = rig
    publish(producers, 0, 2, 2)
    for producer in producers:
        producer.close()
    first, second = cameras.batches((64, 64), dtype="float16", memory=memory)
    assert (first.names, second.names, cameras.holds) == (("cam0", "cam2"), ("cam2",), 0)
    assert (first.shape, first.dtype, first.memory) == ((2, 3, 64, 64), "float16", memory)
    expected = np.pad([planar(0), planar(2)], ((0,), (0,), (8,), (0,)), constant_values=114) / 255
    np.testing.assert_allclose(np.from_dlpack(first, device="cpu"), expected, atol=1e-3)

    row = second.rows[0]
    assert (row.name, row.index, row.sequence, row.metadata) == ("cam2", 0, 1, b"\2")
    assert row.desc == gpuring.Image("rgb24", 64, 48)
    assert row.to_source((0, 8, 64, 56, 0.5)) == (0, 0, 64, 48, 0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"dtype": np.uint8}, planar(1)),
        ({"dtype": "uint8", "layout": "nhwc", "channels": "bgr"}, pattern(1)[..., ::-1]),
        ({"scale": 255, "mean": (1, 2, 3), "std": 2}, (planar(1) - [[[1]], [[2]], [[3]]]) / 2),
        ({"size": (48, 32), "fit": "cover"}, planar(1)[..., 16:48] / 255),
        ({"size": (48, 32), "fit": "stretch"}, planar(1).reshape(3, 48, 32, 2).mean(3) / 255),
        ({"size": (48, 65), "fill": (0, 0, 0)}, np.pad(planar(1), ((0, 0), (0, 0), (0, 1))) / 255),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_options(ring, memory, options, expected):
    frame = frame_of(ring, pattern(1))
    batch = gpuring.Converter(memory=memory, **options)(frame)
    np.testing.assert_allclose(contents(batch), expected[None], atol=1e-3)
    assert_same(contents(frame), pattern(1))


def test_antialiasing_sees_what_lies_between_the_samples(ring, memory):
    frame = frame_of(ring, np.tile(np.uint8([240, 0, 0, 0]), (32, 8)), "gray8")
    plain, smooth = (
        contents(gpuring.Converter((8, 8), dtype="uint8", antialias=on, memory=memory)(frame))
        for on in (False, True)
    )
    assert (plain[0, 0, 4, 4], smooth[0, 0, 4, 4]) == (0, 60)


def test_crops_of_one_frame(ring, memory):
    convert = gpuring.Converter((8, 16), dtype="uint8", memory=memory)
    batch = convert(frame_of(ring, pattern(1)), crops=[(0, 0, 16, 8), (5, 30, 16, 8)])
    assert_same(contents(batch), np.stack([planar(1)[:, :8, :16], planar(1)[:, 30:38, 5:21]]))
    assert batch.rows[1].to_source([1, 2, 3, 4]) == (6, 32, 8, 34)


def test_boxes_from_to_source_cut_what_they_enclose(ring, memory):
    frame, cut = (
        frame_of(ring, pattern(1)),
        gpuring.Converter((8, 16), dtype="uint8", memory=memory),
    )
    row = gpuring.Converter((24, 32), memory=memory)(frame).rows[0]
    boxes = row.to_source(np.float32([[2.5, 15, 10.5, 19, 0.9]]))
    for given in (boxes, boxes.astype(int), boxes.tolist(), [row.to_source((2.5, 15, 10.5, 19))]):
        assert_same(contents(cut(frame, boxes=given)), planar(1)[None, :, 30:38, 5:21])
        with pytest.raises(TypeError, match="use boxes="):
            cut(frame, crops=given)
    with pytest.raises(TypeError, match="use boxes="):
        cut(frame, crops=boxes[:, :4].astype(int).tolist())
    with pytest.raises(TypeError, match="not both"):
        cut(frame, crops=[None], boxes=[None])
    with pytest.raises(ValueError, match="must be a list of"):
        cut(frame, boxes=boxes[0])
    assert cut(frame, boxes=boxes[:0]).shape == (0, 3, 8, 16)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("keyword", ["crops", "boxes"])
def test_empty_boxes_and_spare_rows_are_filled(ring, memory, keyword):
    frame, cut = frame_of(ring, pattern(1)), gpuring.Converter(SIZE, dtype="uint8", memory=memory)
    out, filled = Tensor(memory, np.zeros((3, 3, *SIZE), np.uint8)), np.full((3, *SIZE), 114, "u1")
    for box in [(0, 0, 0, 0), (700, 10, 720, 20)]:
        assert_same(contents(cut(frame, **{keyword: [box]}))[0], filled)
    batch = cut(frame, out=out.array, **{keyword: [(0, 0, 0, 0), None]})
    assert batch.fresh == (False, True, False)
    assert_same(out.read(), np.stack([filled, planar(1), filled]))
    with pytest.warns(RuntimeWarning, match="frame '3' was left out") as caught:
        cut(frame, out=out.array, **{keyword: [None] * 4})
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("fields", "option", "expected"),
    [
        ({"transfer": 18}, "raw_levels", [255, 0]),
        ({"interlace": "top-first"}, "both_fields", [200] * 2),
    ],
)
def test_hdr_and_fields_can_be_left_as_they_are(ring, memory, fields, option, expected):
    frame = frame_of(ring, np.uint8([[200], [0]]), gpuring.Image("gray8", 1, 2, **fields))
    for options, column in ({}, expected), ({option: True}, [200, 0]):
        batch = gpuring.Converter(dtype="uint8", memory=memory, **options)(frame)
        assert contents(batch)[0, 0, :, 0].tolist() == column


@pytest.mark.parametrize("orientation", gpuring._desc.Orientation.__args__)
def test_boxes_map_back_to_the_stored_pixels(host_ring, orientation):
    image = np.zeros(SIZE, np.uint8)
    image[4:12, 16:40] = 200
    frame = frame_of(host_ring, image, gpuring.Image("gray8", 64, 48, orientation=orientation))
    batch = gpuring.Converter((32, 32), dtype="uint8", memory="host")(frame)
    y, x = np.nonzero(np.asarray(batch)[0, 0] == 200)
    boxes = np.array([[x.min(), y.min(), x.max() + 1, y.max() + 1, 7]] * 2)
    assert batch.rows[0].to_source(boxes).tolist() == [[16, 4, 40, 12, 7]] * 2
    assert batch.rows[0].to_source(list(boxes[0])) == (16, 4, 40, 12, 7)


def test_a_frame_that_cannot_be_taken_is_named_and_costs_the_others_nothing(rig, memory):
    cameras, producers = rig
    producers[1].publish(b"no image")
    publish(producers, 0, 2)
    with pytest.warns(RuntimeWarning, match="ring 'cam1' was left out") as caught:
        batch = next(cameras.batches(SIZE, dtype="uint8", memory=memory))
    assert caught[0].filename == __file__
    assert (batch.names, list(batch.failed)) == (("cam0", None, "cam2"), ["cam1"])
    assert [row.index for row in batch.rows] == [0, 2]
    assert_same(contents(batch), np.stack([planar(0), np.full_like(planar(0), 114), planar(2)]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_warning_that_is_an_error_comes_once(rig, memory):
    cameras, producers = rig
    batches = cameras.batches(SIZE, memory=memory)
    producers[1].publish(b"no image")
    with pytest.raises(RuntimeWarning):
        next(batches)
    publish(producers, 0)
    assert next(batches).names == ("cam0",)


def test_a_lone_frame_that_cannot_be_taken_is_an_error(host_ring):
    frame, convert = frame_of(host_ring, b"bytes", None), gpuring.Converter(SIZE, memory="host")
    for boxes in (None, [None, None]):
        with pytest.raises(ValueError, match="image"):
            convert(frame, boxes=boxes)
    with pytest.warns(RuntimeWarning, match="frame 'lidar' was left out"):
        assert list(convert({"lidar": frame}).failed) == ["lidar"]
    assert convert({}).shape == (0, 3, *SIZE)


def test_each_camera_keeps_its_row_of_a_fixed_tensor(rig, memory):
    cameras, producers = rig
    out, fresh = Tensor(memory, np.zeros((2, 3, *SIZE), np.uint8)), Tensor(memory, np.ones(2, bool))
    batches = cameras.batches(out=out.array, fresh=fresh.array)
    publish(producers, 1)
    batch = next(batches)
    assert (batch.names, batch.fresh, batch.rows[0].index) == ((None, "cam1"), (False, True), 1)
    assert fresh.read().tolist() == [False, True]
    assert_same(out.read(), np.stack([0 * planar(0), planar(1)]))

    publish(producers, 0, 2)
    with pytest.warns(RuntimeWarning, match="ring 'cam2' was left out"):
        batch = next(batches)
    assert (batch.names, fresh.read().tolist()) == (("cam0", None), [True, False])
    assert_same(contents(batch), np.stack([planar(0), planar(1)]))


def test_a_view_keeps_its_batch_and_the_pool_reuses_the_rest(rig, memory):
    cameras, producers = rig
    batches, addresses = cameras.batches(SIZE, dtype="uint8", memory=memory), set()
    publish(producers, 0)
    batch = next(batches)
    capsule, address = batch.__dlpack__(), batch.data_ptr
    del batch
    for _ in range(8):
        publish(producers, 1)
        addresses.add(next(batches).data_ptr)
    assert address not in addresses and len(addresses) < 4

    cameras.close()
    del batches
    gc.collect()
    assert driver.DLTensor.inside(capsule).data == address
    kept = np.empty_like(planar(0), order="C")
    if memory == "device":
        driver.call(
            "cuMemcpyAsync", *map(driver.c_void_p, (kept.ctypes.data, address, kept.nbytes, 0))
        )
        driver.call("cuCtxSynchronize")
    else:
        driver.ctypes.memmove(kept.ctypes.data, address, kept.nbytes)
    assert_same(kept, planar(0))


def test_a_timeout_does_not_end_the_batches_but_closing_does(rig, memory):
    cameras, producers = rig
    batches = cameras.batches(SIZE, timeout=0, memory=memory)
    with pytest.raises(TimeoutError):
        next(batches)
    publish(producers, 1)
    assert next(batches).names == ("cam1",)
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, cameras.batches(SIZE, memory=memory))
        while not rest.running():
            pass
        cameras.close()
    assert rest.exception() is None and rest.result() == []


def test_matched_batches_with_asyncio(rig, memory):
    async def times():
        batches = cameras.batches(SIZE, within=1e-9, memory=memory)
        return [[row.source_time_ns for row in batch.rows] async for batch in batches]

    cameras, producers = rig
    for producer, stamps in zip(producers, [(0, 10, 20), (11, 20), (10, 15, 21)], strict=True):
        with producer:
            for stamp in stamps:
                producer.publish(pattern(0), "rgb24", source_time_ns=stamp)
    assert asyncio.run(times()) == [[10, 11, 10], [20, 20, 21]]


def test_the_default_is_the_gpu_if_there_is_one(host_ring):
    batch = gpuring.Converter()(frame_of(host_ring, pattern(0)))
    assert batch.memory == ("device" if driver.load() else "host")
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(batch)


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": 640}, ValueError, "height, width"),
        ({"size": (0, 0)}, ValueError, "height, width"),
        ({"size": (-1, 8)}, ValueError, "-1"),
        ({"size": (1 << 17, 8)}, ValueError, "65"),
        ({"dtype": "int8"}, ValueError, "one of"),
        ({"fit": "crop"}, ValueError, "one of"),
        ({"mean": (1, 2)}, ValueError, "one number or three"),
        ({"std": (1, 0, 1)}, ValueError, "cannot be 0"),
        ({"std": float("nan")}, ValueError, "finite"),
        ({"fill": 256}, ValueError, "0 to 255"),
        ({"dtpye": "uint8"}, TypeError, "dtpye"),
        ({"out": [0]}, TypeError, "DLPack"),
        ({"out": zeros(3, 8, 8)}, ValueError, "four axes"),
        ({"out": zeros(1, 8, 8, 3)}, ValueError, r"must be float32 \(1, 3, 8, 3\)"),
        ({"out": zeros(1, 3, 8, 8), "dtype": "uint8"}, ValueError, "must be uint8"),
        ({"out": zeros(1, 3, 8, 8), "size": (9, 9)}, ValueError, "9, 9"),
        ({"out": zeros(1, 3, 8, 16)[..., ::2]}, ValueError, "contiguous"),
        ({"out": np.frombuffer(bytes(3), "uint8").reshape(1, 3, 1, 1)}, ValueError, "writable"),
        ({"out": zeros(2, 3, 8, 8), "fresh": zeros(1, dtype=bool)}, ValueError, r"bool \(2,\)"),
        ({"fresh": zeros(1, dtype=bool)}, ValueError, "goes with out"),
    ],
)
def test_bad_options(options, error, message):
    with gpuring.watch("cam*") as cameras, pytest.raises(error, match=message):
        cameras.batches(**options)


def test_only_open_frames_are_converted(host_ring):
    frame, convert = frame_of(host_ring, pattern(0)), gpuring.Converter(memory="host")
    for frames in (frame.copy(), [pattern(0)]):
        with pytest.raises(TypeError, match="converted"):
            convert(frames)
    with pytest.raises(ValueError, match="2 crops for 1"):
        convert([frame], crops=[None, None])
    with pytest.raises(ValueError, match="at most 1024"):
        convert([frame] * 1025)
    frame.close()
    with pytest.raises(ValueError, match="closed"):
        convert(frame)


@pytest.mark.device
class TestStreams:
    @pytest.fixture
    def memory(self):
        return "device"

    @pytest.mark.parametrize("for_gpu", [False, True])
    def test_host_and_device_rings_share_a_batch(self, for_gpu):
        producers = [camera("cam0", "host"), camera("cam1", "device")]
        with gpuring.watch("cam*", for_gpu=for_gpu) as cameras:
            joined(cameras, 2)
            publish(producers, 0, 1)
            batch = next(cameras.batches(dtype="uint8"))
        assert_same(contents(batch), np.stack([planar(0), planar(1)]))

    @pytest.mark.parametrize("promised", [False, True])
    def test_a_borrower_waits_for_the_kernel_and_the_pool_for_the_borrower(self, rig, promised):
        cameras, producers = rig
        ours, theirs = driver.Stream(None if promised else driver.LEGACY), driver.Stream()
        batches = cameras.batches(SIZE, dtype="uint8", stream=ours if promised else None)
        result = driver.Memory(0 * planar(0))
        publish(producers, 0, 0)
        publish(producers, 1)
        for delayed, expected in ((ours, 0), (theirs, 0)):
            delayed.delay()
            capsule = next(batches).__dlpack__(stream=theirs.ptr)
            theirs.copy(result.ptr, driver.DLTensor.inside(capsule).data, result.nbytes)
            del capsule
            if delayed is theirs:
                producers[2].publish(pattern(2), "rgb24")
                next(batches)
            theirs.sync()
            assert_same(result.read(), planar(expected))

    def test_a_fixed_tensor_is_ordered_with_every_stream(self, rig):
        cameras, producers = rig
        out, theirs = Tensor("device", planar(1)[None].copy()), driver.Stream()
        batches, address = cameras.batches(out=out.array), out.array.memory.ptr
        before, after = driver.Memory(0 * planar(0)), driver.Memory(0 * planar(0))
        publish(producers, 0)
        theirs.delay()
        theirs.copy(before.ptr, address, before.nbytes)
        next(batches)
        theirs.copy(after.ptr, address, after.nbytes)
        theirs.sync()
        assert_same(before.read(), planar(1))
        assert_same(after.read(), planar(0))

    @pytest.mark.parametrize("kind", ["device", "host"])
    def test_a_frame_is_not_reused_before_it_is_converted(self, kind):
        ours, ring = (
            driver.Stream(),
            gpuring.create("x", 1 << 16, slots=1, memory=kind, for_gpu=True),
        )
        convert = gpuring.Converter(dtype="uint8", stream=ours)
        with ring.consumer(stream=driver.Stream()) as consumer, ring.producer() as producer:
            producer.publish(pattern(0), "rgb24")
            with consumer.acquire(PATIENCE) as frame:
                convert(frame)  # which fills the pool
                ours.delay()
                batch = convert(frame)
            producer.publish(pattern(1), "rgb24", timeout=PATIENCE)
        assert_same(contents(batch)[0], planar(0))

    def test_a_batch_that_dies_during_a_capture_goes_back_later(self, rig):
        cameras, producers = rig
        stream = driver.Stream()
        batches = cameras.batches(SIZE, stream=stream)
        publish(producers, 0, 0)
        batch = next(batches)
        address = batch.data_ptr
        stream.sync()
        stream.begin_capture()
        del batch
        stream.end_capture()
        assert next(batches).data_ptr == address
