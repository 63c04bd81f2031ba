"""An idle wait wakes nobody, and threads that share a member neither poll nor hold each other up."""

import asyncio
import math
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpuring
from helpers import PATIENCE, finish, python, until

WAITS = {
    "acquire": "consumer.acquire()",
    "with a view": "producer.publish(b'a'); view = memoryview(next(consumer)); next(consumer)",
    "reserve": "[producer.publish(b'a') for _ in range(11)]",
    "wait_consumers": "producer.wait_consumers(2)",
    "asyncio": "import asyncio; asyncio.run(consumer.acquire_async())",
    "behind a thread": """
        import threading
        threading.Thread(target=consumer.acquire, daemon=True).start()
        time.sleep(0.1)
        consumer.acquire()""",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_an_idle_wait_sleeps_until_ctrl_c(wait):
    code = f"""
        import time
        ring = gpuring.create("x", 1, memory="host")
        consumer, producer = ring.consumer(), ring.producer()
        print("waiting")
        {wait}
    """

    def switches():
        return [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status")]

    def sleeps_undisturbed():
        before = switches()
        time.sleep(0.25)
        return "ctxt_switches" in before[0] and switches() == before

    with python(code) as process:
        assert process.stdout.readline() == "waiting\n"
        until(sleeps_undisturbed)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")


def test_a_handler_that_returns_neither_ends_nor_lengthens_a_wait():
    code = """
        import signal
        consumer, calls = gpuring.create("x", 1, memory="host").consumer(), []
        signal.signal(signal.SIGALRM, lambda *_: calls.append(consumer.holds))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            consumer.acquire(0.3)
        except TimeoutError as error:
            signal.setitimer(signal.ITIMER_REAL, 0)
            print(bool(calls), error)
    """
    with python(code) as process:
        assert finish(process)[0].endswith("the ring has no producer\n")


@pytest.mark.parametrize("wait", ["ring.consumer().acquire()", "gpuring.open('absent')"])
def test_a_handlers_own_timeout_ends_a_wait(wait):
    code = f"""
        import signal
        def give_up(*_):
            raise TimeoutError("the handler's")
        ring = gpuring.create("x", 1, memory="host")
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        {wait}
    """
    with python(code) as process:
        assert process.communicate(timeout=PATIENCE)[1].endswith("TimeoutError: the handler's\n")


def test_a_wait_that_never_sleeps_still_times_out_and_takes_frames(host_ring):
    with host_ring.consumer(spin=math.inf) as consumer, host_ring.producer(spin=0) as producer:
        with pytest.raises(TimeoutError):
            consumer.acquire(0.12)
        threading.Timer(0.12, producer.publish, [b"a"]).start()
        assert bytes(consumer.acquire(PATIENCE)) == b"a"


def test_threads_share_every_frame_once(ring):
    def read():
        numbers = []
        while True:
            with consumer.acquire(PATIENCE) as frame:
                if frame.source_number:
                    return numbers
                numbers.append(frame.sequence)

    with ThreadPoolExecutor(4) as pool, ring.producer() as producer:
        consumer = ring.consumer(max_holds=4)
        readers = [pool.submit(read) for _ in range(4)]
        for number in range(1004):
            producer.publish(b"", source_number=int(number >= 1000), timeout=PATIENCE)
        assert sorted(n for reader in readers for n in reader.result()) == list(range(1000))


def test_a_descriptor_can_be_had_while_threads_sleep_on_the_member(host_ring):
    with ThreadPoolExecutor(2) as pool, host_ring.producer() as producer:
        consumer = host_ring.consumer()
        waits = [pool.submit(consumer.acquire) for _ in range(2)]
        time.sleep(0.2)
        assert consumer.fileno() >= 0
        producer.publish(b"a")
        producer.publish(b"b")
        assert {bytes(wait.result(PATIENCE)) for wait in waits} == {b"a", b"b"}


def test_a_task_hears_of_an_ending_that_a_thread_took(host_ring):
    def end_and_take():
        producer.close()
        with pytest.raises(gpuring.EndOfStream):
            consumer.acquire(PATIENCE)

    async def main():
        task = asyncio.create_task(consumer.acquire_async(PATIENCE))
        await asyncio.sleep(0.2)
        thread = threading.Thread(target=end_and_take)
        thread.start()
        thread.join()  # so the loop never sees the descriptor readable
        with pytest.raises(gpuring.EndOfStream):
            await asyncio.wait_for(task, PATIENCE / 2)

    producer, consumer = host_ring.producer(), host_ring.consumer()
    asyncio.run(main())
