"""What a reader sees when a Python producer ends, in each way that one can."""

import asyncio
import concurrent.futures
import contextlib
import os
import sys
import textwrap

import pytest

import gpuring
from helpers import PATIENCE, finish, python, running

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
        (SystemExit(0), CLEAN),
        (SystemExit(3), FAILED),
        (SystemExit("no"), FAILED),
        (GeneratorExit, CLEAN),
        (asyncio.CancelledError, CLEAN),
        (gpuring.EndOfStream, CLEAN),
    ],
)
def test_an_exception_that_leaves_the_block(host_ring, error, ending):
    consumer = host_ring.consumer()
    with contextlib.suppress(BaseException), host_ring.producer() as producer:
        producer.publish(b"whole")
        with producer.reserve():
            raise error
    assert read_all(consumer) == (1, ending)


PRELUDE = """
import atexit, contextlib, multiprocessing, sys, threading, time

def start():
    global producer
    import gpuring
    producer = gpuring.open("ring").producer()
    producer.publish(b"whole")

def local():
    start()
    return globals().pop("producer")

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
    "sys.exit": ("start(); thread(idle); sys.exit()", 1, CLEAN),
    "status 0": ("start(); raise SystemExit(0)", 1, CLEAN),
    "status 3": ("start(); thread(idle); sys.exit(3)", 1, FAILED),
    "an exit with a message": ("start(); raise SystemExit('no')", 1, FAILED),
    "a local and sys.exit(0)": ("mine = local(); sys.exit(0)", 1, CLEAN),
    "a local and sys.exit('no')": ("mine = local(); sys.exit('no')", 1, FAILED),
    "a local and status 0": ("mine = local(); raise SystemExit", 1, CLEAN),
    "a local and status 3": ("mine = local(); raise SystemExit(3)", 1, FAILED),
    "a local and an exception": ("mine = local(); 1 / 0", 1, FAILED),
    "an exit after close": ("start(); producer.close(); sys.exit(3)", 1, CLEAN),
    "an exit that is caught": (
        "start()\nwith contextlib.suppress(SystemExit): sys.exit(3)",
        1,
        CLEAN,
    ),
    "a relay's source ends": ("start(); import gpuring; raise gpuring.EndOfStream", 1, CLEAN),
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
        "a local and sys.exit('no')",
        "Ctrl-C",
        "a thread that outlives main",
        "an exception",
        "an exception that is caught",
    ],
)
def test_how_a_child_of_multiprocessing_ends(host_ring, tmp_path, method, case):
    body, frames, ending = PROGRAMS[case]
    assert run_program(host_ring, tmp_path, body, method)[:2] == (frames, ending)


@pytest.mark.parametrize(
    ("exit", "ending"),
    [("sys.exit(0)", CLEAN), ("sys.exit(3)", FAILED), ("raise SystemExit(3)", FAILED)],
)
def test_an_exit_ends_the_stream_for_a_thread_that_python_waits_for(
    host_ring, tmp_path, exit, ending
):
    body = f"""
        import gpuring
        reader = gpuring.open("ring").consumer()
        mine = local(); thread(lambda: list(reader), daemon=False); {exit}
    """
    assert run_program(host_ring, tmp_path, body)[:2] == (1, ending)


def test_a_producer_that_stays_for_the_status_leaves_nothing_behind():
    with python("producer = gpuring.create('x', memory='host').producer()") as process:
        finish(process)
    assert os.listdir(os.environ["GPURING_DIR"]) == []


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
