"""What a reader sees when a Python producer ends, in each way that one can."""

import asyncio
import concurrent.futures
import contextlib
import sys
import textwrap

import pytest

import gpuring
from helpers import PATIENCE, running

CLEAN, FAILED = gpuring.EndOfStream, gpuring.ProducerCrashedError


def read_all(consumer):
    """How many frames came, and what ended them."""
    count = 0
    try:
        while True:
            consumer.acquire(PATIENCE).close()
            count += 1
    except (CLEAN, FAILED) as ending:
        return count, type(ending)


def test_fail_ends_the_stream_after_its_frames(ring):
    consumer, producer = ring.consumer(), ring.producer()
    producer.publish(b"whole")
    producer.fail()
    producer.fail()
    assert producer.closed and read_all(consumer) == (1, FAILED)
    ring.producer().publish(b"next")
    assert read_all(consumer) == (1, CLEAN)


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (KeyError, FAILED),
        (concurrent.futures.BrokenExecutor, FAILED),
        (KeyboardInterrupt, CLEAN),
        (SystemExit, CLEAN),
        (GeneratorExit, CLEAN),
        (asyncio.CancelledError, CLEAN),
        (gpuring.EndOfStream, CLEAN),
    ],
)
def test_an_exception_that_leaves_the_block(host_ring, error, ending):
    consumer = host_ring.consumer()
    with contextlib.suppress(error), host_ring.producer() as producer:
        producer.publish(b"whole")
        with producer.reserve():
            raise error
    assert read_all(consumer) == (1, ending)


PRELUDE = """
import atexit, multiprocessing, sys, threading, time

def start():
    global producer
    import gpuring
    producer = gpuring.open("ring").producer()
    producer.publish(b"whole")

def idle():
    time.sleep(1000)

def thread(target, daemon=True):
    threading.Thread(target=target, daemon=daemon).start()

def publish_later():
    time.sleep(0.1)
    producer.publish(b"late")
"""


def run_program(ring, folder, body, method=None):
    """Runs body as a program's main function, or as a child of multiprocessing."""
    child = f"multiprocessing.get_context({method!r}).Process(target=main).start()"
    program = folder / "program.py"
    program.write_text(
        f"{PRELUDE}\ndef main():\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
        f"if __name__ == '__main__':\n    {child if method else 'main()'}\n"
    )
    with ring.consumer() as consumer, running(sys.executable, program) as process:
        outcome = read_all(consumer)
        return *outcome, process.communicate(timeout=PATIENCE)[1]


PROGRAMS = {
    "a daemon thread": ("start(); thread(idle)", 1, CLEAN),
    "sys.exit": ("start(); thread(idle); sys.exit(3)", 1, CLEAN),
    "a frame left reserved": (
        "global frame; start(); thread(idle); frame = producer.reserve(); producer.close()",
        1,
        CLEAN,
    ),
    "a later exit handler": ("atexit.register(publish_later); start(); thread(idle)", 2, CLEAN),
    "a thread that outlives main": ("start(); thread(publish_later, daemon=False)", 2, CLEAN),
    "Ctrl-C": ("start(); thread(idle); raise KeyboardInterrupt", 1, CLEAN),
    "an exception": ("start(); 1 / 0", 1, FAILED),
    "an exception beside a daemon thread": ("start(); thread(idle); 1 / 0", 1, FAILED),
    "an exception that is caught": (
        """
        start()
        try:
            (lambda: 1 / 0)()
        except ZeroDivisionError:
            pass
        """,
        1,
        CLEAN,
    ),
    "an exception after close": ("start(); producer.close(); 1 / 0", 1, CLEAN),
    "an exception that a test runner caught": (
        """
        start()
        try:
            1 / 0
        except ZeroDivisionError:
            sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
        """,
        1,
        CLEAN,
    ),
}


@pytest.mark.parametrize(("body", "frames", "ending"), PROGRAMS.values(), ids=PROGRAMS)
def test_how_a_program_ends(host_ring, tmp_path, body, frames, ending):
    assert run_program(host_ring, tmp_path, body)[:2] == (frames, ending)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize(
    "case",
    [
        "a daemon thread",
        "sys.exit",
        "Ctrl-C",
        "a thread that outlives main",
        "an exception",
        "an exception that is caught",
    ],
)
def test_how_a_child_of_multiprocessing_ends(host_ring, tmp_path, method, case):
    body, frames, ending = PROGRAMS[case]
    assert run_program(host_ring, tmp_path, body, method)[:2] == (frames, ending)


@pytest.mark.parametrize("method", [None, "fork"])
@pytest.mark.parametrize(
    "step", ["producer.publish(bytes(1 << 20))", "with producer.reserve(): time.sleep(0.01)"]
)
def test_a_daemon_thread_that_is_publishing_ends_cleanly(ring, tmp_path, method, step):
    body = f"""
        def publish():
            while True:
                {step}
        start(); thread(publish); time.sleep(0.05)
    """
    assert run_program(ring, tmp_path, body, method)[1:] == (CLEAN, "")


def test_a_slot_that_a_daemon_thread_is_stuck_in_is_not_given_away(host_ring, tmp_path):
    body = """
        def stick():
            with producer.reserve():
                reserved.set()
                idle()
        start(); reserved = threading.Event(); thread(stick); reserved.wait()
    """
    assert run_program(host_ring, tmp_path, body) == (1, FAILED, "")


def test_a_workers_last_frame_is_not_lost_beside_a_daemon_thread(host_ring, tmp_path):
    body = """
        global frame, worker
        import gpuring
        worker = gpuring.open("ring").consumer("worker", group="pool")
        start(); frame = worker.acquire(); thread(idle)
    """
    with host_ring.consumer("worker", group="pool") as fellow:
        assert run_program(host_ring, tmp_path, body) == (1, CLEAN, "")
        with pytest.raises(CLEAN):
            fellow.acquire(PATIENCE)
        with pytest.raises(TimeoutError):
            fellow.acquire(0.2)  # in which a frame that was still held would be counted as lost
        assert fellow.counts == (1, 0, 0)
