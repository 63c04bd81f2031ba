"""Signals, forks, crashes and exits."""

import errno
import signal
import time

import pytest

import gpuring
from helpers import PATIENCE, finish, python

WAITS = {
    "open": "gpuring.open('absent')",
    "acquire": "ring.consumer().acquire()",
    "for": "list(ring.consumer())",
    "reserve": "c, p = ring.consumer(), ring.producer(); [p.publish(b'a') for _ in range(11)]",
    "wait_consumers": "ring.producer().wait_consumers()",
    "asyncio": "import asyncio; asyncio.run(ring.consumer().acquire_async())",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_ctrl_c_ends_a_wait(host_ring, wait):
    code = f"""
        ring = gpuring.open("ring")
        print("waiting")
        {wait}
    """
    with python(code) as process:
        assert process.stdout.readline() == "waiting\n"
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=5)[1].endswith("KeyboardInterrupt\n")


def test_ctrl_c_ends_a_wait_for_a_stopped_member():
    owner = "ring = gpuring.create('x', 1, memory='host'); print(); input()"
    joiner = """
        print()
        gpuring.create("x", 1, memory="host", timeout=None)
    """
    with python(owner) as stopped:
        stopped.stdout.readline()
        stopped.send_signal(signal.SIGSTOP)
        with python(joiner) as process:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=5)[1].endswith("KeyboardInterrupt\n")


def test_importing_starts_nothing_so_a_forked_child_can(memory):
    code = """
        assert "libcuda" not in open("/proc/self/maps").read()
        if os.fork() == 0:
            with gpuring.open("ring").producer() as producer:
                producer.publish(b"from the child")
            os._exit(0)
        sys.exit(os.wait()[1] != 0)
    """
    with gpuring.create("ring", 100, memory=memory).consumer() as consumer, python(code) as process:
        finish(process)
        assert [bytes(frame.copy("host")) for frame in consumer] == [b"from the child"]


def test_a_forked_child_gets_errors_and_harms_nothing(ring):
    code = """
        import threading, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        ring = gpuring.open("ring")
        producer, consumer, idle = ring.producer(), ring.consumer(), ring.consumer()
        producer.publish(b"abc")
        frame, reserved = consumer.acquire(), producer.reserve()
        view, copy = frame.__dlpack__(), frame.copy()
        idle.acquire()
        threading.Thread(target=list, args=[idle]).start()
        time.sleep(0.1)  # a fork amid that thread's malloc would leave ASan's allocator locked
        if os.fork() == 0:
            calls = producer.reserve, idle.acquire, frame.copy, frame.__dlpack__, reserved.close
            for call in calls:
                try:
                    call()
                except OSError as error:
                    print(error.errno)
            del view, copy
            idle.close()
            sys.exit()
        assert os.wait()[1] == 0
        assert bytes(frame.copy("host")) == b"abc"
        reserved.close()
        assert consumer.acquire().sequence == 1
        producer.close()
    """
    with python(code) as process:
        assert finish(process) == (f"{errno.ECHILD}\n" * 5, "")


def test_views_that_live_until_exit_are_released(ring):
    code = """
        ring = gpuring.open("ring")
        producer, worker = ring.producer(), ring.consumer("worker", group="pool")
        with producer.reserve() as frame:
            written = frame.__dlpack__()
        frame = worker.acquire()
        view = np.from_dlpack(frame) if ring.memory == "host" else frame.__dlpack__()
    """
    with ring.consumer() as reader, ring.consumer("worker", group="pool") as fellow:
        with python(code) as process:
            assert finish(process) == ("", "")
        assert [frame.sequence for frame in reader] == [0]  # an end, and not a crash
        time.sleep(0.2)  # in which a frame that was still held would be counted as lost
        assert fellow.counts == (1, 0, 0)


def test_a_waiting_daemon_thread_does_not_stop_the_exit(host_ring):
    code = """
        import threading, time
        def main():
            with gpuring.open("ring").consumer() as consumer:
                threading.Thread(target=list, args=[consumer], daemon=True).start()
                yield
        suspended = main()  # closes the consumer while the interpreter shuts down
        next(suspended)
        time.sleep(0.1)
    """
    with python(code) as process:
        assert finish(process) == ("", "")


def test_a_crash_is_not_an_end(ring):
    code = """
        producer = gpuring.open("ring").producer()
        producer.publish(b"whole")
        unfinished = producer.reserve()
        os.kill(os.getpid(), 9)
    """
    with ring.consumer() as consumer, python(code):
        assert bytes(consumer.acquire(PATIENCE).copy("host")) == b"whole"
        with pytest.raises(gpuring.ProducerCrashedError):
            next(consumer)
        ring.producer().publish(b"next")
        assert bytes(next(consumer).copy("host")) == b"next"


def test_an_inherited_array_faults_whatever_the_child_maps(host_ring):
    code = """
        import resource, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        ring = gpuring.open("ring")
        consumer = ring.consumer()
        ring.producer().publish(np.full(1 << 20, 7, np.uint8))
        array = np.from_dlpack(consumer.acquire())
        if os.fork() == 0:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            rings = [gpuring.open("ring") for _ in range(6)]
            scratch = [np.ones(1 << 20, np.uint8) for _ in range(32)]
            print(array[0])
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), array[0])
    """
    with python(code) as process:
        output, errors = finish(process)
    assert output == f"{-signal.SIGSEGV} 7\n" or "AddressSanitizer: SEGV" in errors
