"""Many rings, read by one thread."""

import asyncio
import errno
import math
import os
import resource
import select
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, camera, contents, finish, joined, pattern, python, until

MS = 1_000_000


def numbers(frames):
    return {name: frame.source_number for name, frame in frames.items()}


def send(producer, *source_numbers, **fields):
    for number in source_numbers:
        producer.publish(b"x", source_number=number, **fields)


def send_at(producer, *milliseconds):
    for ms in milliseconds:
        send(producer, ms, source_time_ns=ms * MS)


def test_rings_join_as_they_appear(memory):
    first, other = camera("cam0", memory), camera("other", memory)
    with gpuring.watch("cam*") as cameras:
        second = camera("cam1", memory)
        joined(cameras, 2)
        for seed, producer in enumerate([first, first, second, other]):
            producer.publish(pattern(seed), "rgb24")
        frames = cameras.newest(PATIENCE, max_delay=PATIENCE)
        assert list(frames) == ["cam0", "cam1"]
        assert (frames["cam0"].skipped, frames["cam0"].memory, cameras.holds) == (1, memory, 2)
        assert cameras.rings["cam0"] == ("running", frames["cam0"].publish_time_ns, 1, 1, 0, "")
        with pytest.raises(TimeoutError, match="no ring of the set has a new frame"):
            cameras.newest(0.01)
    assert cameras.closed
    assert_same(contents(frames["cam0"]), pattern(1))
    assert_same(contents(frames["cam1"]), pattern(2))


def test_names_keep_their_order_before_they_exist():
    with gpuring.watch(["vänster", "höger"]) as pair:
        assert pair.rings == dict.fromkeys(["vänster", "höger"], ("waiting", None, 0, 0, 0, ""))
        assert list(pair.rings) == ["vänster", "höger"]


def test_a_crash_shows_and_the_restart_is_followed():
    code = """
        producer = gpuring.create("cam0", 64, memory="host").producer()
        producer.publish(b"old")
        input()
    """
    steady = camera("cam1")
    with gpuring.watch("cam*") as cameras:
        with python(code):
            assert bytes(cameras.newest(PATIENCE)["cam0"]) == b"old"
        until(lambda: cameras.rings["cam0"].state == "crashed")
        send(steady, 1)
        assert numbers(cameras.newest(PATIENCE, max_delay=10 * PATIENCE)) == {"cam1": 1}

        larger = camera("cam0", replace=True)
        larger.publish(pattern(0))
        assert_same(contents(cameras.newest(PATIENCE)["cam0"]), pattern(0))


def test_a_ring_that_takes_over_an_index_has_its_own_name():
    with gpuring.watch("job*", lossless=True, for_gpu=False, linger=0) as jobs:
        batches = jobs.batches((1, 1), memory="host", timeout=PATIENCE)
        with camera("job-last") as keeper:  # so that the set's streams never all end
            joined(jobs, 1)
            for name in (f"job{number}" for number in range(1040)):
                with camera(name, slot_size=64, slots=4) as producer:
                    for _ in range(2):
                        producer.publish(pattern(0, (1, 1)), "gray")
                    assert list(jobs.newest(PATIENCE)) == [name]
                    assert next(batches).names == (name,)
            assert name in jobs.rings and "job0" not in jobs.rings and not keeper.closed


def test_a_ring_that_cannot_be_joined_says_why():
    producer = camera("cam0", slots=2)
    with gpuring.watch("cam0", max_holds=2) as cameras, producer:
        until(lambda: cameras.rings["cam0"].state == "failed")
        assert "slots" in cameras.rings["cam0"].reason


def test_limits_on_a_batch():
    producers = [camera(f"cam{index}") for index in range(3)]
    with gpuring.watch("cam*") as cameras:
        joined(cameras, 3)
        turns = []
        for _ in range(3):
            for producer in producers:
                send(producer, 0)
            turns += cameras.newest(0, max_frames=1)
        assert turns == ["cam0", "cam1", "cam2"]

        time.sleep(0.002)
        with pytest.raises(TimeoutError):
            cameras.newest(0, max_age=0.001)
        send(producers[0], 1)
        with pytest.raises(TimeoutError):
            cameras.newest(0, max_delay=PATIENCE)
        assert numbers(cameras.newest(0.01, max_delay=PATIENCE)) == {"cam0": 1}


def test_signals_do_not_lengthen_the_delay():
    code = """
        import signal
        with gpuring.watch("cam*", for_gpu=False) as cameras:
            while [ring.state for ring in cameras.rings.values()] != ["running"] * 2:
                pass
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
            print(*cameras.newest(max_delay=0.5))
            signal.setitimer(signal.ITIMER_REAL, 0)
    """
    with camera("cam0") as producer, camera("cam1"), python(code) as process:
        producer.wait_consumers(1, PATIENCE)
        send(producer, 0)
        assert finish(process)[0] == "cam0\n"


def test_matching_passes_over_frames_with_no_partner():
    left, right = camera("left"), camera("right")
    with gpuring.watch(["left", "right"]) as pair:
        joined(pair, 2)
        send_at(left, 0, 33, 66)
        send_at(right, 34, 90)
        assert numbers(pair.matched(0.002, 0)) == {"left": 33, "right": 34}
        with pytest.raises(TimeoutError, match="'left' has no frame that matches"):
            pair.matched(0.002, 0.01)
        assert pair.rings["left"].skipped == 2
        assert numbers(pair.matched(0.002, 0, min_frames=1)) == {"right": 90}


def test_matching_refuses_clocks_that_cannot_be_compared():
    left, right = camera("left"), camera("right")
    with gpuring.watch(["left", "right"]) as pair:
        joined(pair, 2)
        send(left, 0, capture_time_ns=5, capture_clock="camera")
        send(right, 0, capture_time_ns=5, capture_clock="arrival")
        with pytest.raises(OSError, match="cannot be compared") as caught:
            pair.matched(1, 0, by="capture")
        assert caught.value.errno == errno.EDOM


@pytest.mark.parametrize(
    ("ending", "error"), [("close", gpuring.EndOfStream), ("fail", gpuring.ProducerCrashedError)]
)
def test_a_lossless_set_gives_every_frame_and_then_the_end(ending, error):
    short, long = camera("a"), camera("b")
    with gpuring.watch("?", lossless=True) as files:
        joined(files, 2)
        send(short, 1)
        send(long, 2, 3)
        short.close()
        getattr(long, ending)()
        assert [numbers(files.newest(0)) for _ in range(2)] == [{"a": 1, "b": 2}, {"b": 3}]
        with pytest.raises(error):
            files.newest(PATIENCE)


def test_keeping_too_many_frames_is_an_error_that_loses_none(short_grace):
    producer = camera("cam0")
    with gpuring.watch("cam0", lossless=True) as cameras:
        joined(cameras, 1)
        send(producer, 0, 1, 2)
        kept = [cameras.newest(0), cameras.newest(0)]
        with pytest.raises(gpuring.HoldLimitError, match="2 frames are still held"):
            cameras.newest()
        kept.clear()
        assert numbers(cameras.newest(0)) == {"cam0": 2}


def test_the_descriptor_is_readable_only_when_there_may_be_frames():
    producer = camera("cam0")
    with gpuring.watch("cam0", for_gpu=False) as cameras, select.epoll() as epoll:
        epoll.register(cameras, select.EPOLLIN)
        joined(cameras, 1)
        for number in range(3):
            while epoll.poll(0):
                with pytest.raises(TimeoutError):
                    cameras.newest(0)
            send(producer, number)
            assert epoll.poll(PATIENCE)
            assert numbers(cameras.newest(0)) == {"cam0": number}


def test_asyncio():
    async def main():
        left, right = camera("left"), camera("right")
        with gpuring.watch(["left", "right"], lossless=True) as pair:
            joined(pair, 2)
            with pytest.raises(TimeoutError):
                await pair.newest_async(0.01)
            cancelled = asyncio.create_task(pair.newest_async())
            waiting = asyncio.create_task(pair.matched_async(0))
            await asyncio.sleep(0.01)
            send_at(left, 7)
            send_at(right, 7)
            cancelled.cancel()
            assert numbers(await waiting) == {"left": 7, "right": 7}

            waiting = asyncio.create_task(pair.newest_async())
            await asyncio.sleep(0.01)
        with pytest.raises(ValueError, match="closed"):
            await waiting

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_threads_share_a_set_until_it_is_closed():
    def read():
        with pytest.raises(ValueError, match="closed"):
            while True:
                seen.extend(numbers(cameras.newest()).values())

    producer, seen = camera("cam0"), []
    with ThreadPoolExecutor(3) as pool, gpuring.watch("cam0", lossless=True) as cameras:
        readers = [pool.submit(read) for _ in range(3)]
        send(producer, *range(8))
        joined(cameras, 1)
        send(producer, *range(8, 200))
        until(lambda: len(seen) == 200)
    assert [reader.result() for reader in readers] == [None] * 3
    assert sorted(seen) == list(range(200))


def test_an_idle_wait_sleeps_until_ctrl_c():
    code = """
        with gpuring.watch("cam*", for_gpu=False) as cameras:
            try:
                print(*cameras.newest())
                cameras.newest()
            except KeyboardInterrupt:
                print("interrupted")
    """

    def sleeps_undisturbed():
        before = status.read_text()
        time.sleep(0.25)
        return "ctxt_switches" in before and status.read_text() == before

    with camera("cam0") as producer, python(code) as process:
        send(producer, 0)
        assert process.stdout.readline() == "cam0\n"
        status = Path(f"/proc/{process.pid}/status")
        until(sleeps_undisturbed)
        process.send_signal(signal.SIGINT)
        assert finish(process)[0] == "interrupted\n"


@pytest.mark.parametrize(("lossless", "then"), [(True, 0), (False, 1)])
def test_only_a_lossless_set_keeps_interrupted_frames(lossless, then, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    producer = camera("cam0")
    with gpuring.watch("cam0", lossless=lossless) as cameras:
        send(producer, 0)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(gpuring._frame, "contents", interrupt)
            cameras.newest(PATIENCE)
        send(producer, 1)
        assert numbers(cameras.newest(0)) == {"cam0": then}


def test_a_program_ends_while_a_thread_waits():
    code = """
        import threading
        cameras = gpuring.watch("cam*")
        frames = cameras.newest()
        threading.Thread(target=cameras.newest, daemon=True).start()
    """
    with camera("cam0") as producer, python(code) as process:
        send(producer, 0)
        assert finish(process) == ("", "")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_set_does_not_survive_fork():
    with gpuring.watch("cam*", for_gpu=False) as cameras:
        if (child := os.fork()) == 0:
            try:
                cameras.newest(0)
            except ChildProcessError:
                cameras.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: gpuring.watch([]), "1 to 1024 names"),
        (lambda _: gpuring.watch(map(str, range(2000))), "1 to 1024 names"),
        (lambda _: gpuring.watch("a/b"), "slash"),
        (lambda _: gpuring.watch("a\0"), "null"),
        (lambda _: gpuring.watch("a", max_holds=0), "max_holds is 0"),
        (lambda _: gpuring.watch("a", linger=-1), "linger is -1"),
        (lambda _: gpuring.watch("a", lossless=True).newest(max_age=1), "however old"),
        (lambda rings: rings.newest(-1), "timeout is -1"),
        (lambda rings: rings.newest(max_frames=0), "max_frames is 0"),
        (lambda rings: rings.newest(max_delay=float("nan")), "max_delay is nan"),
        (lambda rings: rings.matched(-1), "within is -1"),
        (lambda rings: rings.matched(1, by="wall"), "one of"),
    ],
)
def test_bad_arguments(call, message):
    with gpuring.watch("cam*") as rings, pytest.raises(ValueError, match=message):
        call(rings)


@pytest.mark.device
@pytest.mark.parametrize("promised", [False, True])
@pytest.mark.parametrize("reader", ["consumer", "set"])
def test_a_host_slot_is_not_reused_before_the_gpu_has_read_it(reader, promised):
    upload, target, producer = driver.Stream(), driver.Memory(pattern(0)), camera("cam0", slots=1)
    stream = upload if promised else None
    if reader == "set":
        source = gpuring.watch("cam0", lossless=True, stream=stream)
    else:
        source = gpuring.open("cam0", for_gpu=True).consumer(stream=stream)
    with source:
        producer.publish(pattern(1))
        with source.newest(PATIENCE)["cam0"] if reader == "set" else source.acquire(0) as frame:
            assert frame.memory == "host"
            assert_same(contents(frame.copy("device")), pattern(1))
            upload.delay()
            upload.copy(target.ptr, frame.data_ptr, target.nbytes)
        producer.publish(pattern(2), timeout=PATIENCE)
        upload.sync()
    assert_same(target.read(), pattern(1))


@pytest.mark.device
def test_only_a_handle_for_a_gpu_has_one():
    with gpuring.create("x", 64, memory="host", for_gpu=True, gpu=0) as ring:
        assert (ring.memory, ring.gpu, gpuring.open("x").gpu) == ("host", 0, None)
        assert gpuring.open("x", for_gpu=True, gpu=0).gpu == 0
        with pytest.raises(ValueError, match="for_gpu"):
            gpuring.open("x", gpu=0)


def test_a_set_counts_the_drops_before_an_ending():
    with camera("cam") as producer, gpuring.watch("cam", lossless=True) as cameras:
        joined(cameras, 1)
        producer.publish(b"x")
        producer.drop()
        producer.close()
        cameras.newest(PATIENCE)
        with pytest.raises(gpuring.EndOfStream):
            cameras.newest(PATIENCE)
        assert (cameras.rings["cam"].received, cameras.rings["cam"].dropped) == (1, 1)


def test_a_frozen_ring_is_stale_and_a_slow_one_is_not():
    frozen, slow = camera("frozen"), camera("slow")
    send(slow, 0)
    send(frozen, 0, 1)
    time.sleep(1.5)
    send(slow, 1)
    with gpuring.watch("*") as fresh, gpuring.watch("*") as patient:
        joined(fresh, 2)
        joined(patient, 2)
        time.sleep(2.05)
        assert numbers(fresh.newest(PATIENCE)) == {"slow": 1}
        assert fresh.rings["frozen"].skipped == 1
        assert numbers(patient.newest(PATIENCE, max_age=math.inf)) == {"frozen": 1, "slow": 1}


def test_a_frame_that_was_long_in_a_stage_is_not_stale():
    ring = gpuring.create("cam", stages=1, memory="host")
    stage, producer = ring.stage(), ring.producer()
    with gpuring.watch("cam") as cameras, ThreadPoolExecutor() as pool:
        joined(cameras, 1)
        waiting = pool.submit(cameras.newest, PATIENCE)
        send(producer, 7)
        with stage.acquire(PATIENCE):
            time.sleep(2.2)
        assert numbers(waiting.result()) == {"cam": 7}


def test_a_ring_that_cannot_be_joined_is_in_every_batch_and_warned_of_once(recwarn):
    good, small = camera("cam0"), gpuring.create("cam1", slots=1, memory="host").producer()
    with gpuring.watch("cam*") as cameras:
        until(lambda: cameras.rings["cam1"].state == "failed")
        batches = cameras.batches((4, 4), timeout=PATIENCE, memory="host")
        for _ in range(3):
            good.publish(pattern(0), "rgb24")
            batch = next(batches)
            assert batch.names == ("cam0",) and "slots" in batch.failed["cam1"]
    assert [str(each.message)[:23] for each in recwarn] == ["ring 'cam1' is left out"]
    assert recwarn[0].filename == __file__
    small.close()


def test_names_that_match_nothing_are_warned_of_during_the_wait():
    with camera("cam0") as producer, gpuring.watch(["cam*", "yard*", "cam0", "door"]) as cameras:
        told = []

        def note(message, *details):
            told.append(str(message))
            send(producer, 0)

        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = note
            cameras.newest()
    assert told == ["there is still no ring 'door'", "no ring matches 'yard*' so far"]


@pytest.mark.parametrize("count", [128, 180])
def test_1024_descriptors_serve_128_cameras_and_leave_the_program_room(count):
    code = f"""
        import resource, time, warnings
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        warnings.simplefilter("ignore")
        with gpuring.watch("cam*", for_gpu=False) as cameras:
            seen = set()
            for batch in cameras.batches((4, 4), memory="host"):
                seen |= set(batch.names)
                if len(seen | batch.failed.keys()) == {count} and len(seen) >= 128:
                    break
            time.sleep(0.3)  # for the last answers, which bring descriptors
            own = [os.dup(0) for _ in range({200 if count == 128 else 20})]
            assert all("ulimit -n" in reason for reason in batch.failed.values())
            assert (len(seen) == {count}) == ({count} == 128)
    """
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    producers = [gpuring.create(f"cam{n}", memory="host").producer() for n in range(count)]
    with python(code) as reader:
        while reader.poll() is None:
            for producer in producers:
                producer.publish(pattern(0), "rgb24")
            time.sleep(0.1)
        finish(reader)


def test_a_fixed_tensor_loses_the_pictures_of_dead_cameras():
    names = ["live", "ended", "crashed", "frozen", "never"]
    producers = {name: camera(name) for name in names}
    black, out = np.zeros((4, 4, 3), np.uint8), np.full((5, 3, 4, 4), 7, np.uint8)

    def levels_after(*senders):
        for name in senders:
            producers[name].publish(black, "rgb24")
        next(batches)
        return out.max(axis=(1, 2, 3)).tolist()

    with gpuring.watch(names) as cameras:
        joined(cameras, 5)
        batches = cameras.batches(out=out, timeout=PATIENCE)
        assert levels_after(*names[:4]) == [0, 0, 0, 0, 7]
        producers["ended"].close()
        producers["crashed"].fail()
        assert levels_after("live")[:3] == [0, 114, 114]
        time.sleep(2.05)
        assert levels_after("live") == [0, 114, 114, 114, 7]
        assert levels_after("frozen")[3] == 0


def test_a_timeout_takes_the_last_cameras_picture_from_a_fixed_tensor():
    only, out, fresh = camera("only"), np.zeros((1, 3, 4, 4), np.uint8), np.zeros(1, bool)
    with gpuring.watch("only") as cameras:
        joined(cameras, 1)
        only.publish(np.zeros((4, 4, 3), np.uint8), "rgb24")
        next(cameras.batches(out=out, fresh=fresh, timeout=PATIENCE))
        for level in (0, 114):
            with pytest.raises(TimeoutError):
                next(cameras.batches(out=out, fresh=fresh, timeout=0.05))
            assert out.max() == level and not fresh[0]
            if not level:
                only.fail()


def test_a_later_producer_hides_no_crash_from_a_lossless_set():
    ring = gpuring.create("job", memory="host")
    with gpuring.watch("job", lossless=True) as jobs:
        for fails, ending in [(True, gpuring.ProducerCrashedError), (False, gpuring.EndOfStream)]:
            first = ring.producer()
            first.wait_consumers(1, PATIENCE)
            first.fail() if fails else first.close()
            with ring.producer() as second:
                send(second, 1)
            assert numbers(jobs.newest(PATIENCE)) == {"job": 1}
            with pytest.raises(ending):
                jobs.newest(PATIENCE)


def test_a_ring_whose_new_memory_is_out_of_reach_costs_only_its_own_frames():
    code = """
        import resource, warnings
        with gpuring.watch(["grows", "stays"], for_gpu=False) as cameras:
            while len(cameras.newest(max_delay=1)) < 2:
                pass
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
            print("full")
            with warnings.catch_warnings(record=True) as told:
                while not told:
                    cameras.newest()
            assert list(cameras.newest()) == ["stays"] and "grows" in str(told[0].message)
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            while "grows" not in cameras.newest():
                pass
            assert not cameras.rings["grows"].reason
    """
    grows, stays = gpuring.create("grows", memory="host").producer(), camera("stays")
    with python(code) as reader:
        while reader.poll() is None:
            is_full = select.select([reader.stdout], [], [], 0)[0]
            grows.publish(bytes(100_000 if is_full else 1))
            send(stays, 0)
            time.sleep(0.02)
        finish(reader)
