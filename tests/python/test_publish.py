"""Publishing arrays, and writing in place."""

import array as standard_array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import gpuring
from gpuring import Bytes, Image, Tensor
from helpers import PATIENCE, assert_same, contents, pattern

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "float32", "float64", "complex64", "complex128"]


@pytest.fixture
def producer(ring):
    with ring.producer() as producer:
        yield producer


@pytest.fixture
def consumer(ring):
    with ring.consumer() as consumer:
        yield consumer


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@st.composite
def strided_arrays(draw):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6))
    array = pattern(draw(st.integers(0, 99)), shape, draw(st.sampled_from(DTYPES)))
    array = array[(*(draw(st.slices(side)) for side in shape), ...)]
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    return np.broadcast_to(array, (2, *array.shape)) if draw(st.booleans()) else array


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(array=strided_arrays(), through_dlpack=st.booleans())
def test_any_strided_array_arrives(producer, consumer, array, through_dlpack):
    producer.publish(OnlyDLPack(array) if through_dlpack else array)
    with consumer.acquire(PATIENCE) as frame:
        assert frame.desc == Tensor(array.shape, array.dtype)
        assert_same(contents(frame), array)


@pytest.mark.parametrize("data", [b"", b"abc", bytearray(b"abc"), memoryview(b"aXbXc")[::2]])
def test_bytes_stay_bytes(producer, consumer, data):
    producer.publish(data)
    frame = consumer.acquire(PATIENCE)
    assert frame.desc == Bytes(len(data)) and frame.planes == ()
    assert bytes(frame.copy("host")) == bytes(data)


def test_any_buffer_keeps_its_type(producer, consumer):
    producer.publish(standard_array.array("d", [1.5, 2.5]))
    assert_same(contents(consumer.acquire(PATIENCE)), np.array([1.5, 2.5]))


def test_a_format_name_makes_an_image(producer, consumer):
    flipped = pattern(1, (20, 30, 3))[2:12, 5:25, ::-1]
    producer.publish(flipped, "bgr24")
    frame = consumer.acquire(PATIENCE)
    assert frame.desc == Image("bgr24", 20, 10)
    assert_same(contents(frame), flipped)


def test_the_fields_travel(producer, consumer):
    producer.drop()
    producer.publish(b"a", metadata=b"\0exposure", source_number=2**64 - 1, source_time_ns=-5)
    producer.publish(b"b")
    first, second = next(consumer), next(consumer)
    assert first.closed
    assert (first.metadata, first.source_number) == (b"\0exposure", 2**64 - 1)
    assert (first.source_time_ns, first.sequence, first.dropped) == (-5, 0, 1)
    assert (second.metadata, second.source_time_ns, second.sequence) == (b"", None, 1)
    assert 0 < first.publish_time_ns <= second.publish_time_ns
    assert producer.counts == (2, 1)


def test_the_type_hints_list_the_librarys_facts(producer, consumer):
    producer.publish(b"a")
    facts = {name for name in vars(consumer.acquire(PATIENCE)) if not name.startswith("_")}
    zeros = {name for name, value in vars(gpuring._frame.Facts).items() if value == 0}
    hinted = {name for name in gpuring._frame.Facts.__annotations__ if not name.startswith("_")}
    assert facts | zeros == hinted | {"_ring_id"}
    assert gpuring._producer.WrittenFacts.__optional_keys__ == gpuring._native.WRITTEN_FACTS


@pytest.mark.parametrize("other", ["host", pytest.param("device", marks=pytest.mark.device)])
@pytest.mark.parametrize("copied", [False, True])
def test_a_frame_is_relayed_with_its_description(producer, consumer, other, copied):
    data = pattern(1, (22103,))
    producer.publish(data, Image("yuv420p", 161, 91, pitch_align=256, rate=(25, 1)))
    frame = consumer.acquire(PATIENCE)
    with gpuring.create("next", 1 << 16, memory=other) as ring, ring.consumer() as reader:
        ring.producer().publish(frame.copy() if copied else frame)
        relayed = reader.acquire(PATIENCE)
        assert relayed.desc == Image("yuv420p", 161, 91, rate=(25, 1))
        assert_same(contents(relayed), data)


def test_a_relayed_frame_keeps_what_the_call_does_not_give(host_ring):
    producer, consumer = host_ring.producer(), host_ring.consumer()
    producer.publish(b"x", metadata=bytearray(b"note"), source_number=7, source_time_ns=9)
    with consumer.acquire(0) as frame:
        producer.publish(frame)
        producer.publish(frame, metadata=b"", source_number=0)
    for fields in (b"note", 7, 9), (b"", 0, 9):
        with consumer.acquire(0) as frame:
            assert (frame.metadata, frame.source_number, frame.source_time_ns) == fields


@pytest.mark.parametrize(
    ("array", "options", "error", "text"),
    [
        ([1, 2], {}, TypeError, "list"),
        (np.zeros(2, ">i4"), {}, TypeError, "format"),
        (np.zeros(2, object), {}, TypeError, "format"),
        (np.zeros((1,) * 9), {}, ValueError, "more than 8"),
        (bytes((1 << 20) + 1), {}, ValueError, "slot_size"),
        (np.broadcast_to(np.uint8(0), (1 << 30, 1 << 20)), {}, ValueError, "slot_size"),
        (pattern(1, (3, 8, 8)), {"desc": Image("rgb24", 8, 8)}, ValueError, r"\(8, 8, 3\)"),
        (pattern(1, (8, 8, 3), "float32"), {"desc": "rgb24"}, ValueError, "float32"),
        (pattern(1, (12, 8)), {"desc": "nv12"}, ValueError, "several planes"),
        (np.zeros(2, "float32"), {"desc": Tensor((2,), "int32")}, ValueError, "is float32"),
        (pattern(1, (3, 4, 4)), {"desc": Tensor((4, 4, 3), "uint8")}, ValueError, "takes uint8"),
        (pattern(1, (2, 3)), {"desc": Tensor((2, 3), "uint8", (1, 2))}, ValueError, "row-major"),
        (b"abc", {"desc": "gray"}, ValueError, "no width"),
        (b"abc", {"desc": Image("nv12", 8, 8)}, ValueError, "96"),
        (b"abc", {"desc": (3,)}, TypeError, "desc"),
        (b"abc", {"metadata": bytes(1 << 16)}, ValueError, "metadata_size"),
        (b"abc", {"metadata": "text"}, TypeError, "bytes"),
        (b"abc", {"sequence": 1}, TypeError, "keyword argument 'sequence'"),
        (b"abc", {"source_number": -1}, ValueError, "-1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_array_costs_nothing(producer, consumer, array, options, error, text):
    with pytest.raises(error, match=text):
        producer.publish(array, **options)
    assert producer.holds == 0
    producer.publish(b"next", timeout=PATIENCE)
    assert consumer.acquire(PATIENCE).sequence == 0


def test_a_written_frame_is_published_although_its_view_lives(host_ring):
    with host_ring.producer() as producer, host_ring.consumer() as consumer:
        for number in range(25):
            with producer.reserve(Tensor((4, 2), "int16"), timeout=0) as frame:
                view = np.from_dlpack(frame)
                view[:] = number
            assert_same(contents(consumer.acquire(0)), np.full((4, 2), number, np.int16))


def test_an_unfinished_frame_is_never_published(producer, consumer):
    with pytest.raises(KeyError), producer.reserve():
        raise KeyError
    with producer.reserve() as frame:
        frame.cancel()
    producer.reserve()  # never closed
    with producer.reserve() as frame:
        frame.desc = Bytes(7)
    assert consumer.acquire(PATIENCE).desc == Bytes(7)
    assert producer.counts.published == 1


def test_only_a_writable_frame_is_described_and_only_within_its_slot(ring, producer, consumer):
    with producer.reserve() as frame:
        assert frame.shape == (ring.slot_size,)
        with pytest.raises(ValueError, match="slot_size"):
            frame.desc = Tensor((ring.slot_size,), "int16")
    with pytest.raises(AttributeError):
        consumer.acquire(PATIENCE).desc = Bytes(1)


def test_a_full_ring_times_out(memory):
    with gpuring.create("x", 1, slots=2, memory=memory) as ring:
        producer, _consumer = ring.producer(), ring.consumer()
    producer.publish(b"a")
    producer.publish(b"b")
    for timeout in (0, 0.12):
        with pytest.raises(TimeoutError, match="lossless"):
            producer.publish(b"c", timeout=timeout)


def test_threads_can_share_a_producer(producer, consumer):
    with ThreadPoolExecutor(4) as pool:
        done = [pool.submit(producer.publish, bytes([number]) * 999) for number in range(100)]
        received = [bytes(consumer.acquire(PATIENCE).copy("host")) for _ in done]
    assert sorted(received) == [bytes([number]) * 999 for number in range(100)]


@pytest.mark.device
def test_a_download_of_a_writable_frame_refuses_writes_that_would_be_lost():
    with gpuring.create("x", 64) as ring, ring.producer().reserve(Image("gray", 4, 4)) as frame:
        for source in (frame, frame.planes[0]):
            with pytest.raises(ValueError, match="read-only"):
                np.from_dlpack(source, device="cpu")[:] = 7
            assert np.from_dlpack(source, device="cpu", copy=True).flags.writeable


def marks(frame):
    return frame.capture_time_ns, frame.capture_clock, frame.damaged


def test_orientation_damage_and_capture_time_survive_a_relay(ring):
    image = gpuring.Image("rgb24", 64, 48, pitch_align=256, orientation="rotate-90")
    with ring.producer() as producer, ring.consumer(max_holds=4) as consumer:
        producer.publish(pattern(0), image, capture_time_ns=0, capture_clock="camera", damaged=True)
        first = consumer.acquire(PATIENCE)
        producer.publish(first)
        producer.publish(first.copy(), capture_time_ns=5, damaged=False)
        producer.publish(pattern(0), "rgb24")
        frames = [first, *(consumer.acquire(PATIENCE) for _ in range(3))]
    assert [frame.desc.orientation for frame in frames] == ["rotate-90"] * 3 + [None]
    assert list(map(marks, frames)) == [
        (0, "camera", True),
        (0, "camera", True),
        (5, "camera", False),
        (None, None, False),
    ]


def test_a_stage_keeps_changes_or_clears_the_marks():
    with gpuring.create("x", 1, stages=1, memory="host") as ring, ring.producer() as producer:
        stage, reader = ring.stage(), ring.consumer()
        for _ in range(3):
            producer.publish(b"a", capture_time_ns=7, capture_clock="arrival")
    for frame in stage:
        if frame.sequence == 1:
            frame.capture_time_ns, frame.capture_clock, frame.damaged = 8, "driver", True
        if frame.sequence == 2:
            frame.capture_time_ns = None
    expected = [(7, "arrival", False), (8, "driver", True), (None, None, False)]
    assert list(map(marks, reader)) == expected


@pytest.mark.parametrize("clock", [None, "sundial"])
def test_a_capture_time_needs_a_known_clock(host_ring, clock):
    with host_ring.producer() as producer:
        with pytest.raises(ValueError, match="capture_clock"):
            producer.publish(b"a", capture_time_ns=1, capture_clock=clock)
        assert (producer.holds, producer.counts.published) == (0, 0)
