"""Creating, opening and closing rings, and the errors on the way."""

import asyncio
import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import driver
import gpuring
from helpers import PATIENCE, finish, python, until


def test_open_sees_what_create_made(memory):
    with gpuring.create("a b\u00e9", 5000, slots=3, metadata_size=1000, memory=memory):
        ring = gpuring.open("a b\u00e9")
    assert (ring.name, ring.memory, ring.slots) == ("a b\u00e9", memory, 3)
    assert ring.slot_size >= 5000 and ring.metadata_size >= 1000
    assert ring.gpu == (0 if memory == "device" else None)


def test_open_waits_for_the_creator():
    rings = []
    creator = threading.Timer(0.2, lambda: rings.append(gpuring.create("x", 1, memory="host")))
    creator.start()
    assert gpuring.open("x", PATIENCE).slots == 10
    creator.join()


def open_in_asyncio(*arguments, **options):
    return asyncio.run(gpuring.open_async(*arguments, **options))


def someone_waits():
    """A waiting reader has a lock on the directory."""
    inode = os.stat(os.environ["GPURING_DIR"]).st_ino
    return f":{inode} " in Path("/proc/locks").read_text()


@pytest.mark.parametrize("opens", [gpuring.open, open_in_asyncio])
def test_a_waiting_reader_gets_the_first_frames(memory, opens):
    def read():
        with opens("x", PATIENCE) as ring, ring.consumer() as consumer:
            return [frame.sequence for frame in consumer], consumer.counts

    for count in 1, 30, 3:
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(read)
            until(someone_waits)
            with gpuring.create("x", memory=memory) as ring, ring.producer() as producer:
                for _ in range(count):
                    producer.publish(b"x", timeout=PATIENCE)
        assert seen.result() == (list(range(count)), (count, 0, 0))
        assert gpuring.ls() == []


def test_a_cancelled_open_stops_waiting():
    async def main():
        task = asyncio.create_task(gpuring.open_async("x"))
        await asyncio.to_thread(until, someone_waits)
        task.cancel()

    asyncio.run(main())
    until(lambda: not someone_waits())


@pytest.mark.device
def test_a_waiting_open_takes_the_callers_gpu(monkeypatch):
    if driver.is_real():
        pytest.skip("does not apply: it needs two GPUs")
    monkeypatch.setenv("TEST_DRIVER_GPUS", "2")
    code = """
        import asyncio, ctypes
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1)
        cuda.cuCtxSetCurrent(context)
        ring = gpuring.create("x", memory="host")
        print(asyncio.run(gpuring.open_async("x", for_gpu=True)).gpu)
    """
    with python(code) as process:
        assert finish(process)[0] == "1\n"


@pytest.mark.parametrize("opens", [gpuring.open, open_in_asyncio])
def test_open_gives_up(opens):
    with pytest.raises(FileNotFoundError, match="absent"):
        opens("absent", 0)
    with pytest.raises(TimeoutError, match="absent"):
        opens("absent", 0.12)


def test_the_name_is_free_once_everything_is_closed(memory):
    with (
        gpuring.create("x", 100, memory=memory) as ring,
        ring.producer() as producer,
        ring.consumer() as consumer,
    ):
        producer.publish(b"abc")
        frame = next(consumer)
    assert frame.closed and consumer.closed and producer.closed and ring.closed
    with pytest.raises(FileNotFoundError):
        gpuring.open("x", 0)


def test_members_outlive_the_ring_handle(ring):
    producer, consumer = ring.producer(), ring.consumer()
    ring.close()
    producer.publish(b"abc")
    assert bytes(consumer.acquire(PATIENCE).copy("host")) == b"abc"
    with pytest.raises(ValueError, match="closed"):
        ring.consumer()


def test_an_incompatible_ring_is_refused_or_replaced(host_ring):
    consumer = host_ring.consumer()
    with pytest.raises(FileExistsError):
        gpuring.create("ring", 1 << 22, memory="host")
    with (
        gpuring.create("ring", 1 << 22, memory="host", replace=True),
        pytest.raises(gpuring.RingReplacedError),
    ):
        consumer.acquire(PATIENCE)


def test_only_auto_falls_back_to_host_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = """
        print(gpuring.create("a", 1, memory="auto").memory)
        try:
            gpuring.create("b", 1)
        except OSError as error:
            print(error.errno)
    """
    with python(code) as process:
        assert finish(process)[0].split() == ["host", str(errno.ENODEV)]


@pytest.mark.device
def test_auto_takes_the_gpu():
    assert gpuring.create("x", 1, memory="auto").memory == "device"


@pytest.mark.device
def test_auto_with_sync_streams_takes_a_gpu_that_lacks_stream_operations(monkeypatch):
    if driver.is_real():
        pytest.skip("does not apply: a real driver has stream memory operations")
    monkeypatch.setenv("TEST_DRIVER_NO_STREAM_OPS", "1")
    code = """
        print(gpuring.create("a", 1, memory="auto").memory)
        print(gpuring.create("b", 1, memory="auto", sync_streams=True).memory)
    """
    with python(code) as process:
        assert finish(process)[0].split() == ["host", "device"]


def test_inherit_takes_what_is_left_unsaid(memory):
    def shape(**options):
        ring = gpuring.create("x", memory=memory, **options)
        rings.append(ring)
        return ring.slots, ring.metadata_size

    rings = []
    assert shape(slot_size=1, inherit=True) == (10, 256)
    assert shape(slot_size=1, slots=3, stages=1, metadata_size=4096, replace=True) == (3, 4096)
    assert shape(slot_size=1, inherit=True) == (3, 4096)
    assert shape(slot_size=1 << 16, inherit=True, replace=True) == (3, 4096)
    rings[-1].stage(0).close()
    assert shape(slot_size=1 << 17, slots=5, inherit=True, replace=True) == (5, 4096)
    assert shape(slot_size=1 << 18, replace=True) == (10, 256)


def test_create_joins_a_ring_with_little_metadata_unless_it_asks_for_more():
    with gpuring.create("x", 1, metadata_size=64, memory="host"):
        assert gpuring.create("x", 1, memory="host").metadata_size == 64
        with pytest.raises(FileExistsError):
            gpuring.create("x", 1, metadata_size=256, memory="host")


def test_auto_joins_a_ring_of_either_kind(ring):
    assert gpuring.create("ring", 1, memory="auto").memory == ring.memory


def test_auto_does_not_fall_back_from_a_named_gpu():
    with pytest.raises(OSError):
        gpuring.create("x", 1, memory="auto", gpu=99)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "a/b"},
        {"name": "a\0b"},
        {"name": ""},
        {"name": "a" * 1000},
        {"slot_size": 0},
        {"slot_size": -1},
        {"slot_size": 1 << 64},
        {"slots": 0},
        {"slots": (1 << 32) + 2},
        {"stages": 16},
        {"memory": "gpu"},
        {"timeout": -1},
        {"timeout": float("nan")},
    ],
    ids=lambda options: str(options)[:30],
)
def test_bad_ring_options(options):
    with pytest.raises(ValueError):
        gpuring.create(**{"name": "x", "slot_size": 1, "memory": "host", **options})


@pytest.mark.parametrize(
    "options",
    [
        {"role": "newest"},
        {"role": "worker"},
        {"group": "a"},
        {"max_holds": 0},
        {"stream": 0},
        {"spin": -1},
        {"role": "latest", "early": True},
        {"role": "latest", "oldest": True},
        {"newest": True, "oldest": True},
        {"role": "stage"},
    ],
    ids=str,
)
def test_bad_consumer_options(host_ring, options):
    with pytest.raises(ValueError):
        host_ring.consumer(**options)


def test_a_closed_member_says_so(host_ring):
    with host_ring.producer() as producer, host_ring.consumer() as consumer:
        pass
    for call in (producer.reserve, producer.drop, producer.fileno, consumer.acquire):
        with pytest.raises(ValueError, match="closed"):
            call()
    assert list(consumer) == []
    consumer.close()


def test_nothing_leaks(memory):
    def cycle():
        with gpuring.create("x", 100, memory=memory) as ring:
            producer, consumer = ring.producer(), ring.consumer()
            producer.publish(b"abc")
            consumer.fileno()
            consumer.acquire(PATIENCE).copy().__dlpack__()
        del producer, consumer
        return len(os.listdir("/proc/self/fd"))

    assert cycle() >= [cycle() for _ in range(20)][-1]
