"""Several named parts in a frame."""

import json
import subprocess
import sys

import numpy as np
import pytest

import gpuring
from helpers import PATIENCE, assert_same, built, contents, finish, pattern, running, sample


@pytest.fixture
def ends(ring):
    with ring.producer() as producer, ring.consumer() as consumer:
        yield producer, consumer


def assert_parts(frame, expected):
    assert list(frame.parts) == list(expected)
    for name, array in expected.items():
        assert_same(np.from_dlpack(frame[name], device="cpu"), array)


def test_a_dict_arrives_exact_whatever_its_shapes(ends):
    producer, consumer = ends
    for seed in range(25):
        producer.publish(sample(seed), source_number=seed)
        with consumer.acquire(PATIENCE) as frame:
            assert_parts(frame, sample(seed))
            assert all(part.data_ptr % 256 == 0 for part in frame.parts.values())
            assert frame.source_number == seed
            assert_same(contents(frame), sample(seed)["image"])


def test_a_plain_frame_has_no_parts_even_in_a_slot_that_had(memory):
    ring = gpuring.create("x", 1 << 16, slots=1, memory=memory)
    producer, consumer = ring.producer(), ring.consumer()
    producer.publish(sample(1))
    consumer.acquire(PATIENCE).close()
    producer.publish(b"abc", timeout=PATIENCE)
    frame = consumer.acquire(PATIENCE)
    assert frame.parts == frame.copy().parts == {} and "image" not in frame


def test_parts_may_be_images_bytes_and_strided(ends):
    producer, consumer = ends
    picture, nv12 = pattern(1), pattern(2, (72, 64))
    parts = {"left": picture[:, ::-1], "right": nv12, "note": b"hello"}
    producer.publish(parts, {"left": "rgb24", "right": gpuring.Image("nv12", 64, 48)})
    frame = consumer.acquire(PATIENCE)
    assert frame.desc == frame["left"].desc == gpuring.Image("rgb24", 64, 48)
    assert_same(contents(frame["left"]), picture[:, ::-1])
    luma, chroma = frame["right"].planes
    assert chroma.data_ptr == frame["right"].data_ptr + 64 * 48
    assert_same(contents(luma), nv12[:48])
    assert_same(contents(chroma), nv12[48:].reshape(24, 32, 2))
    assert bytes(frame["note"].copy("host")) == b"hello"


def test_parts_are_written_in_place(host_ring):
    producer, consumer = host_ring.producer(), host_ring.consumer()
    padded = gpuring.Image("rgb24", 64, 48, pitch_align=512)
    with producer.reserve({"boxes": gpuring.Tensor((2, 4), "float32"), "image": padded}) as frame:
        np.asarray(frame["boxes"])[:] = 7
        np.from_dlpack(frame["image"])[:] = pattern(1)
        np.asarray(frame.add("late", gpuring.Tensor((), "int64")))[...] = 9
    frame = consumer.acquire(0)
    expected = {"boxes": np.full((2, 4), 7, "float32"), "image": pattern(1), "late": np.array(9)}
    assert_parts(frame, expected)
    assert frame["image"].desc == padded
    assert not np.asarray(frame["boxes"]).flags.writeable


@pytest.mark.parametrize("first", ["", "image"])
def test_a_stage_adds_and_changes_parts_and_a_relay_keeps_them(memory, first):
    ring = gpuring.create("x", 1 << 16, stages=1, memory=memory)
    other = gpuring.create("y", 1 << 16, memory="host")
    producer, stage, consumer, far = (
        ring.producer(),
        ring.stage(),
        ring.consumer(),
        other.consumer(),
    )
    producer.publish({first: pattern(1)} if first else pattern(1), metadata=b"kept")
    with stage.acquire(PATIENCE) as frame:
        address = frame.data_ptr
        frame["boxes"] = np.zeros((1, 4), "float32")
        frame["scores"] = np.ones(3)
        frame["boxes"] = pattern(2, (100, 4), "float32")
        assert frame.data_ptr == address
    expected = {first: pattern(1), "boxes": pattern(2, (100, 4), "float32"), "scores": np.ones(3)}
    frame = consumer.acquire(PATIENCE)
    other.producer().publish(frame)
    relayed = far.acquire(0)
    assert relayed.metadata == b"kept"
    for each in frame, relayed:
        assert_parts(each, expected)


def test_changing_the_first_part_changes_the_frame(ends):
    with ends[0].reserve() as frame:
        frame["a"] = np.zeros(100, "int32")
        frame["a"] = np.ones((2, 3), "int16")
        assert (frame.shape, frame.desc) == ((2, 3), gpuring.Tensor((2, 3), "int16"))


def test_a_parts_view_keeps_the_slot_and_a_copy_does_not(ends):
    producer, consumer = ends
    producer.publish(sample(3))
    with consumer.acquire(PATIENCE) as frame:
        part, view = frame["boxes"], frame["boxes"].__dlpack__()
        copy, alone = frame.copy(), part.copy()
    assert consumer.holds == 1
    del view
    assert consumer.holds == 0
    with pytest.raises(ValueError, match="closed"):
        part.__dlpack__()
    for each in copy, copy.copy("host"):
        assert_parts(each, sample(3))
    assert_same(contents(alone), sample(3)["boxes"])


BYTE = np.zeros(1, "uint8")
PADDED = gpuring.Image("rgb24", 64, 48, pitch_align=512)


@pytest.mark.parametrize(
    ("content", "desc", "error", "words"),
    [
        ({}, None, ValueError, "at least one"),
        ({1: BYTE}, None, TypeError, "name is a str"),
        ({None: BYTE}, None, TypeError, "name is a str"),
        ({"": BYTE}, None, ValueError, "name"),
        ({"a\n": BYTE}, None, ValueError, "name"),
        ({"a" * 64: BYTE}, None, ValueError, "63"),
        ({"a": BYTE, "b": {"c": BYTE}}, None, TypeError, "cannot publish a dict"),
        ({"a": np.array([object()])}, None, (TypeError, BufferError), None),
        ({str(n): BYTE for n in range(65)}, None, ValueError, "may have 64"),
        ({"a": np.zeros(1 << 20, "uint8"), "b": BYTE}, None, ValueError, "'b' needs slots of"),
        ({"a": BYTE}, "gray", TypeError, "dict"),
        ({"a": BYTE}, {"b": "gray"}, ValueError, "'b'"),
        (BYTE, {"a": "gray"}, TypeError, "dict"),
        ({"a": pattern(1)}, {"a": PADDED}, ValueError, "padding"),
    ],
)
def test_bad_parts_are_named_and_cost_no_slot(host_ring, content, desc, error, words):
    producer, consumer = host_ring.producer(), host_ring.consumer()
    with pytest.raises(error, match=words):
        producer.publish(content, desc)
    assert producer.holds == 0
    producer.publish(b"next")
    assert consumer.acquire(0).sequence == 0


def test_a_reservation_that_does_not_fit_keeps_no_slot(host_ring):
    producer, half = host_ring.producer(), gpuring.Tensor((1 << 19,), "uint8")
    with pytest.raises(ValueError, match="'c' needs slots of") as kept:
        producer.reserve({"a": half, "b": half, "c": half})
    assert kept.traceback and producer.holds == 0


def test_a_full_dev_shm_is_an_os_error_and_costs_no_slot():
    code = """if True:
        import gpuring, os
        producer = gpuring.create("x", 4096, memory="host").producer()
        with open("/dev/shm/filler", "wb") as filler:
            room = os.statvfs("/dev/shm")
            os.posix_fallocate(filler.fileno(), 0, room.f_bavail * room.f_frsize)
        try:
            producer.publish({"a": b"x"})
        except OSError as error:
            print(error)
        os.unlink("/dev/shm/filler")
        producer.publish({"a": b"x"}, timeout=0)
    """
    mount = 'mount -t tmpfs -o size=8m tmpfs /dev/shm && GPURING_DIR=/dev/shm exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-"]
    if subprocess.call([*private, "true"], stderr=subprocess.DEVNULL) != 0:
        pytest.skip("needs a mount namespace")
    with running(*private, sys.executable, "-c", code) as process:
        assert "table of parts in /dev/shm" in finish(process)[0]


def test_a_missing_part_is_named_with_the_others(ends):
    ends[0].publish({"a": BYTE})
    frame = ends[1].acquire(PATIENCE)
    with pytest.raises(KeyError, match=r"no part 'b', only \['a'\]"):
        frame["b"]
    for misuse in (lambda: frame[0], lambda: list(frame)):
        with pytest.raises(TypeError):
            misuse()


@pytest.mark.parametrize("dtype", [name for name in gpuring._desc.DTYPES if "float8" in name])
def test_the_tool_shows_parts_and_8_bit_floats(host_ring, dtype):
    producer, consumer = host_ring.producer(), host_ring.consumer()
    producer.publish({"a": BYTE, "wéights": bytes(6)}, {"wéights": gpuring.Tensor((2, 3), dtype)})
    assert consumer.acquire(0)["wéights"].dtype == dtype
    stat = built("src/cli/gpuring"), "stat", "ring"
    text = subprocess.check_output(stat, encoding="utf-8")
    assert "wéights" in text and f"{dtype}[2,3]" in text
    assert dtype in str(json.loads(subprocess.check_output([*stat, "--json"])))
