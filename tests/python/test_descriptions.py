"""Shapes, dtypes, strides and planes, as array libraries see them."""

import dataclasses
import hashlib
import io
import pickle

import numpy as np
import pytest

import gpuring
from gpuring import Bytes, Image, Tensor
from helpers import PATIENCE, assert_same, contents, pattern


def round_trip(ring, array, desc=None):
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(array, desc)
        return consumer.acquire(PATIENCE)


class LegacyBorrower:
    """Sends no max_version, as JAX does."""

    def __init__(self, frame):
        self.__dlpack_device__ = frame.__dlpack_device__
        self._frame = frame

    def __dlpack__(self, **options):
        return self._frame.__dlpack__()


@pytest.mark.parametrize(
    "borrow", [np.asarray, np.from_dlpack, lambda frame: np.from_dlpack(LegacyBorrower(frame))]
)
def test_numpy_sees_the_slot_itself(host_ring, borrow):
    frame = round_trip(host_ring, pattern(1, (5, 7), "float32"))
    array = borrow(frame)
    assert_same(array, pattern(1, (5, 7), "float32"))
    assert array.ctypes.data == frame.data_ptr
    assert not array.flags.writeable


def test_capsules_follow_max_version(host_ring):
    frame = round_trip(host_ring, b"abc")
    assert '"dltensor"' in repr(frame.__dlpack__())
    assert '"dltensor"' in repr(frame.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(frame.__dlpack__(max_version=(1, 2)))


@pytest.mark.parametrize(
    ("desc", "shapes", "dtype"),
    [
        (Image("gray", 1, 1), [(1, 1)], "uint8"),
        (Image("rgb24", 451, 300, pitch_align=256), [(300, 451, 3)], "uint8"),
        (Image("rgba64le", 9, 4, pitch_align=64), [(4, 9, 4)], "uint16"),
        (Image("yuv420p", 161, 91), [(91, 161), (46, 81), (46, 81)], "uint8"),
        (Image("nv12", 722, 576, pitch_align=512), [(576, 722), (288, 361, 2)], "uint8"),
        (Image("p010le", 6, 4, pitch_align=32), [(4, 6), (2, 3, 2)], "uint16"),
    ],
    ids=lambda value: getattr(value, "format", ""),
)
def test_planes(ring, desc, shapes, dtype):
    planes = [pattern(seed, shape, dtype) for seed, shape in enumerate(shapes)]
    packed = b"".join(plane.tobytes() for plane in planes)
    frame = round_trip(ring, packed, desc)
    assert frame.desc == desc
    assert bytes(frame.copy("host")) == packed
    for plane, expected, offset, pitch in zip(
        frame.planes, planes, desc.offsets, desc.pitches, strict=True
    ):
        assert (plane.shape, plane.dtype) == (expected.shape, dtype)
        assert plane.data_ptr == frame.data_ptr + offset
        assert_same(contents(plane), expected)
        if ring.memory == "host":
            assert_same(np.from_dlpack(plane), expected)
            assert np.asarray(plane).strides[0] == pitch


def test_an_image_keeps_its_details(ring):
    desc = Image(
        "yuv420p",
        4,
        2,
        offsets=(64, 0, 32),
        pitches=(8, 4, 4),
        rate=(30000, 1001),
        aspect=(4, 3),
        interlace="top-first",
        range="full",
        siting="center",
        matrix=1,
        primaries=9,
        transfer=16,
    )
    frame = round_trip(ring, bytes(range(12)), desc)
    assert frame.desc == desc and frame.desc.rate == (30000, 1001)
    assert frame.copy().desc == dataclasses.replace(desc, offsets=(), pitches=())
    assert pickle.loads(pickle.dumps(desc)) == desc


def test_sizes():
    assert Image("yuv420p", 161, 91).nbytes == 22103
    assert Tensor((2, 3), np.float32).nbytes == 24
    assert Tensor([2, 3], np.dtype("int16")) == Tensor((2, 3), "int16", (3, 1))
    assert Tensor((), "complex128").nbytes == 16


def test_a_strided_tensor_is_seen_with_its_strides(host_ring):
    data = pattern(1, (4, 3), "int32")
    frame = round_trip(host_ring, data.ravel(), Tensor((3, 4), "int32", strides=(1, 3)))
    assert_same(np.from_dlpack(frame), data.T)
    assert_same(contents(frame), data.T)


@pytest.mark.parametrize(
    "describe",
    [
        lambda: Image("rgb25", 1, 1),
        lambda: Image("rgb24", 0, 1),
        lambda: Image("rgb24", (1 << 32) + 1, 1),
        lambda: Image("rgb24", 10, 10, pitches=(29,)),
        lambda: Image("rgb24", 10, 10, offsets=(-1,)),
        lambda: Image("nv12", 10, 10, pitches=(10,)),
        lambda: Image("rgb24", 1, 1, range="wide"),
        lambda: Tensor((1,) * 9, "uint8"),
        lambda: Tensor((-1,), "uint8"),
        lambda: Tensor((1 << 40, 1 << 40), "uint8"),
        lambda: Tensor((2,), "uint8", (-1,)),
        lambda: Tensor((2,), "uint8", (1, 1)),
        lambda: Tensor((2,), "float"),
        lambda: Bytes(-1),
    ],
)
def test_bad_descriptions(describe):
    with pytest.raises(ValueError):
        describe()


def test_buffer_requests(host_ring):
    image = pattern(1, (3, 5, 3))
    tight = round_trip(host_ring, image, "rgb24")
    assert hashlib.sha1(tight).digest() == hashlib.sha1(image).digest()
    with pytest.raises(TypeError):
        io.BytesIO(b"x").readinto(tight)

    padded = round_trip(host_ring, image, Image("rgb24", 5, 3, pitch_align=64))
    assert bytes(padded) == image.tobytes()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha1(padded)


@pytest.mark.device
def test_device_memory_is_never_shown_to_the_cpu():
    frame = round_trip(gpuring.create("x", 1 << 16), pattern(1))
    assert frame.__dlpack_device__() == (2, 0)
    for borrow in (memoryview, np.asarray, lambda f: np.from_dlpack(f, device="cpu", copy=False)):
        with pytest.raises(BufferError):
            borrow(frame)
    assert_same(np.from_dlpack(frame, device="cpu"), pattern(1))


def test_dlpack_can_ask_for_a_copy(host_ring):
    frame = round_trip(host_ring, pattern(1))
    for source in (frame, frame.copy()):
        array = np.from_dlpack(source, copy=True)
        assert_same(array, pattern(1))
        assert array.flags.writeable and array.ctypes.data != source.data_ptr


def test_a_frame_cannot_be_pickled(host_ring):
    with pytest.raises(TypeError, match="other process"):
        pickle.dumps(round_trip(host_ring, b"abc"))


def test_planes_with_pitches_and_no_offsets_follow_one_another(ring):
    desc = Image("yuv420p", 4, 4, pitches=(8, 8, 4))
    assert desc.offsets == (0, 32, 48)
    assert bytes(round_trip(ring, bytes(range(24)), desc).copy("host")) == bytes(range(24))
