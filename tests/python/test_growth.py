"""Rings that grow with their frames, and the frames' ids."""

import asyncio
import errno
import pickle
import time
from pathlib import Path

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, contents, finish, joined, pattern, python, until

SIDES = [8, 100, 100, 30, 400, 1000, 8]
BIG = gpuring.Tensor((300, 300), "uint8")


def flat(frame):
    return contents(frame).reshape(-1)


def fill(target, array):
    """Writes in place, in either kind of memory, at an address that was taken earlier."""
    memory, address = target
    if memory == "host":
        gpuring._native.gather(address, array.ctypes.data, array.nbytes, (1,), (0,))
    else:
        stream = driver.Stream()
        stream.copy(address, array.ctypes.data, array.nbytes)
        stream.sync()


def place(array):
    return array.memory, array.data_ptr


def test_every_reader_gets_every_frame_and_held_ones_stay_good(memory):
    ring = gpuring.create("x", slots=16, memory=memory)
    other = gpuring.open("x")
    keeper = other.consumer(max_holds=len(SIDES))
    readers = [other.consumer(), other.consumer("lossy"), other.consumer("latest")]
    readers.append(other.consumer("worker", group="pool"))
    producer, kept = ring.producer(), []
    for seed, side in enumerate(SIDES):
        producer.publish(pattern(seed, (side, side)))
        kept.append(keeper.acquire(PATIENCE))
        for reader in readers:
            with reader.acquire(PATIENCE) as frame:
                assert_same(contents(frame), pattern(seed, (side, side)))
    for seed, side in enumerate(SIDES):
        assert_same(contents(kept[seed]), pattern(seed, (side, side)))
    assert all(reader.counts == (len(SIDES), 0, 0) for reader in readers)


@pytest.mark.parametrize("lossless", [True, False])
def test_sets_and_batches_need_no_flag(memory, lossless):
    producer = gpuring.create("cam", memory=memory).producer()
    with gpuring.watch("cam", lossless=lossless) as cameras:
        joined(cameras, 1)
        batches = cameras.batches((4, 4), dtype="uint8", timeout=PATIENCE)
        for level, side in enumerate(SIDES):
            picture = np.full((side, side, 3), level, "uint8")
            producer.publish(picture, "rgb24")
            assert (contents(next(batches)) == level).all()
            producer.publish(picture, "rgb24")
            assert_same(contents(cameras.newest(PATIENCE)["cam"]), picture)
        assert cameras.rings["cam"][2:5] == (2 * len(SIDES), 0, 0)


def reserved(producer, desc):
    producer.reserve(desc).close()


def described_late(producer):
    with producer.reserve() as frame:
        frame.desc = BIG


def added_late(producer):
    with producer.reserve() as frame:
        frame["a"] = pattern(1, BIG.shape)


WRITES = {
    "bytes": lambda p: p.publish(bytes(BIG.nbytes)),
    "strided": lambda p: p.publish(pattern(1, BIG.shape).T),
    "padded": lambda p: p.publish(bytes(300), gpuring.Image("gray", 1, 300, pitch_align=512)),
    "parts": lambda p: p.publish({"a": b"x", "b": bytes(BIG.nbytes), "c": b""}),
    "async": lambda p: asyncio.run(p.publish_async(bytes(BIG.nbytes))),
    "reserve": lambda p: reserved(p, BIG),
    "reserve parts": lambda p: reserved(p, {"a": BIG, "b": BIG}),
    "reserve async": lambda p: asyncio.run(p.reserve_async(BIG)).close(),
    "described late": described_late,
    "added late": added_late,
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_each_way_of_writing_grows_a_ring_up_to_its_limit(memory, write):
    ring = gpuring.create("x", memory=memory)
    consumer, first = ring.consumer(), ring.slot_size
    write(ring.producer())
    assert first < BIG.nbytes <= ring.slot_size and consumer.acquire(PATIENCE).sequence == 0

    for word, options in {"max_slot_size": {"grow": True, "max_slot_size": 50_000}, "": {}}.items():
        ring = gpuring.create(f"small {word}", 1000, memory=memory, **options)
        producer, consumer = ring.producer(), ring.consumer()
        with pytest.raises(ValueError, match=word or "1000"):
            write(producer)
        producer.publish(b"next")
        assert ring.slot_size == 1000 and consumer.acquire(PATIENCE).sequence == 0


@pytest.mark.device
def test_an_array_on_the_gpu_and_another_rings_frame_grow_a_ring():
    near, far = gpuring.create("near"), gpuring.create("far")
    relay, consumer, producer = near.consumer(), far.consumer(), near.producer()
    parts = {"a": pattern(1), "b": pattern(2, BIG.shape)}
    producer.publish({name: driver.Array(array, driver.Stream()) for name, array in parts.items()})
    far.producer().publish(relay.acquire(PATIENCE))
    frame = consumer.acquire(PATIENCE)
    for name, array in parts.items():
        assert_same(contents(frame[name]), array)


def test_running_out_of_memory_costs_nothing(memory):
    ring = gpuring.create("x", memory=memory)
    producer, consumer = ring.producer(), ring.consumer()
    huge = gpuring.Tensor((1 << 39,), "uint8")
    with pytest.raises(OSError, match="cannot grow") as error:
        producer.reserve(huge)
    assert error.value.errno == errno.ENOMEM
    with producer.reserve() as frame:
        frame["small"] = b"kept"
        with pytest.raises(OSError, match="cannot grow"):
            frame.add("huge", huge)
    assert bytes(consumer.acquire(PATIENCE).copy("host")) == b"kept"


def test_slot_size_is_never_stale(memory):
    ring = gpuring.create("x", 100, grow=True, max_slot_size=1 << 20, memory=memory)
    other, passed = gpuring.open("x"), pickle.loads(pickle.dumps(ring))
    assert (other.slot_size, other.max_slot_size) == (100, 1 << 20)
    ring.producer().publish(bytes(50_000))
    other.close()
    sizes = {each.slot_size for each in (ring, other, passed, gpuring.stat("x"))}
    assert sizes == {50_000} and "50000" in repr(ring)
    assert gpuring.create("x", 1 << 20, memory=memory).slot_size == ring.slot_size == 1 << 20


@pytest.mark.parametrize("keeps_a_view", [False, True])
def test_old_memory_is_freed_once_no_view_is_left(keeps_a_view):
    def generations():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "gpuring-slots" in line} - others

    others = set()
    others = generations()
    ring = gpuring.create("x", slots=3, memory="host")
    producer, consumer = ring.producer(), gpuring.open("x").consumer()
    with producer.reserve(gpuring.Bytes(10)) as frame:
        np.asarray(frame)[:] = 7
        view = np.asarray(frame) if keeps_a_view else None
    for size in [10_000, 100_000, *[1_000_000] * 4]:
        next(consumer)
        producer.publish(bytes(size))
    next(consumer).close()
    if keeps_a_view:
        time.sleep(0.1)  # in which it would be unmapped
        assert len(generations()) > 1 and view.tolist() == [7] * 10
    del view
    until(lambda: len(generations()) == 1)


@pytest.mark.parametrize("adder", ["producer", "stage"])
def test_a_part_that_does_not_fit_leaves_earlier_arrays_good(memory, adder):
    ring = gpuring.create("x", stages=int(adder == "stage"), memory=memory)
    producer, consumer, small = ring.producer(), ring.consumer(), gpuring.Tensor((100,), "uint8")
    frame = producer.reserve({"first": small, "second": small})
    if adder == "stage":
        stage = ring.stage()
        frame.close()
        frame = stage.acquire(PATIENCE)
    with frame:
        places = {name: place(part) for name, part in frame.parts.items()}
        places["third"] = place(frame.add("third", BIG))
        frame["fourth"] = pattern(4, (1 << 20,))
        expected = {n: pattern(i, (frame[n].desc.nbytes,)) for i, n in enumerate(places)}
        for name, array in expected.items():
            fill(places[name], array)
        expected["fourth"], copy = pattern(4, (1 << 20,)), frame.copy("host")
    for each in copy, consumer.acquire(PATIENCE):
        assert list(each.parts) == list(expected)
        for name, array in expected.items():
            assert_same(flat(each[name]), array)


def test_a_part_that_grew_the_ring_keeps_its_bytes_when_it_shrinks():
    ring = gpuring.create("x", stages=1, memory="host")
    stage, consumer = ring.stage(), ring.consumer()
    ring.producer().publish(b"picture")
    with stage.acquire(0) as frame:
        np.asarray(frame.add("boxes", gpuring.Tensor((10_000, 4), "int32")))[:3] = 7
        frame.add("boxes", gpuring.Tensor((3, 4), "int32"))
    assert_same(contents(consumer.acquire(0)["boxes"]), np.full((3, 4), 7, "int32"))


def test_reserved_bytes_are_not_taken_for_a_blank_frame():
    ring = gpuring.create("x", memory="host")
    producer, consumer = ring.producer(), ring.consumer()
    with producer.reserve(gpuring.Bytes(1 << 16)) as frame:
        np.asarray(frame)[:] = 7
        frame["note"] = b"hello"
    frame = consumer.acquire(0)
    assert frame.desc == gpuring.Bytes(1 << 16) and bytes(frame) == b"\7" * (1 << 16)
    assert bytes(frame["note"]) == b"hello"


def test_a_frame_that_may_have_been_written_does_not_move():
    ring = gpuring.create("x", memory="host")
    size = ring.slot_size
    with ring.producer().reserve() as frame:
        np.asarray(frame)[:] = 7
        with pytest.raises(ValueError, match="cannot move"):
            frame.desc = BIG
        frame["first"] = b"x"
        with pytest.raises(ValueError, match="'first' needs slots"):
            frame.add("first", BIG)
    assert ring.slot_size == size


@pytest.mark.parametrize("adder", ["producer", "stage"])
def test_a_frame_cannot_be_described_over_its_other_parts(adder):
    ring = gpuring.create("x", 1 << 16, stages=1, memory="host")
    producer, stage, consumer = ring.producer(), ring.stage(), ring.consumer()
    parts, rgb = {"image": pattern(1, (16, 16))}, gpuring.Image("rgb24", 16, 16)
    for drops in False, True:
        producer.publish(parts | ({"boxes": b"four"} if adder == "producer" else {}))
        with stage.acquire(0) as frame:
            if adder == "stage":
                frame["boxes"] = b"four"
            with pytest.raises(ValueError, match="overwrite its part 'boxes'"):
                frame.desc = rgb
            assert frame.shape == (16, 16)
            if drops:
                frame.drop_parts()
                frame.desc = rgb
    assert bytes(consumer.acquire(0)["boxes"]) == b"four"
    frame = consumer.acquire(0)
    assert (frame.desc, list(frame.parts)) == (rgb, ["image"])


@pytest.mark.parametrize(
    "options",
    [{"max_slot_size": 0}, {"slot_size": 1, "max_slot_size": 2}, {"max_slot_size": 1 << 41}],
    ids=str,
)
def test_bad_limits(options):
    with pytest.raises(ValueError, match="max_slot_size"):
        gpuring.create("x", memory="host", **options)


def test_ids_are_shared_by_readers_and_never_come_again():
    ids, convert = [], gpuring.Converter((2, 2), memory="host")
    for _ in range(3):
        with gpuring.create("x", memory="host") as ring, ring.producer() as producer:
            first, second = ring.consumer(), ring.consumer("lossy")
            for side in 8, 100:
                producer.publish(pattern(1, (side, side, 3)), "rgb24")
                with first.acquire(0) as frame, second.acquire(0) as same:
                    assert same.id == frame.copy().id == convert(frame).rows[0].id
                assert frame.id.sequence == frame.sequence
                ids.append(frame.id)
            assert not hasattr(producer.reserve(), "id")
            del first, second
    assert len(set(ids)) == 6 and pickle.loads(pickle.dumps(ids)) == ids


def test_an_id_is_the_same_in_another_process(host_ring):
    host_ring.producer().publish(b"x")
    code = "print(*gpuring.open('ring').consumer(oldest=True).acquire(0).id)"
    with python(code) as process:
        theirs = gpuring.FrameId(*map(int, finish(process)[0].split()))
    assert theirs == host_ring.consumer(oldest=True).acquire(0).id
