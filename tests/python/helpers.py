import contextlib
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpuring

SOURCE = Path(__file__).resolve().parents[2]
PATIENCE = 60  # seconds: reached only by a hang


def pattern(seed, shape=(48, 64, 3), dtype="uint8"):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(seed).integers(0, 2 if dtype == "bool" else 100, size, np.uint8)
    return data.view(dtype).reshape(shape)


def sample(seed):
    """Four tensors whose shapes vary. Some are empty, and one has no axes."""
    return {
        "image": pattern(seed, (30 + seed % 7, 41 + seed % 5, 3)),
        "boxes": pattern(seed, (seed % 4 * 5, 4), "float32"),
        "depth": pattern(seed, (17, 3 + seed), "float16"),
        "label": np.array(seed, "int64"),
    }


def contents(frame):
    """A frame or a plane, in either kind of memory, as a private NumPy array."""
    return np.asarray(frame.copy("host"))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def camera(name, memory="host", slot_size=1 << 16, **options):
    return gpuring.create(name, slot_size, memory=memory, **options).producer()


def joined(rings, count):
    """Waits until a set has so many running rings."""
    until(lambda: [ring.state for ring in rings.rings.values()].count("running") == count)


def built(path):
    program = Path(os.environ.get("GPURING_BUILD", "/nonexistent"), path)
    if not program.exists():
        pytest.skip(f"{path} is not built")
    return program


@contextlib.contextmanager
def running(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **{**pipes, "text": True, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def python(code, *arguments):
    """Runs code in another process, with gpuring and NumPy imported."""
    code = "import os, sys, gpuring, numpy as np\n" + textwrap.dedent(code)
    return running(sys.executable, "-u", "-c", code, *arguments)


def finish(process, timeout=PATIENCE):
    """Waits for a process that must succeed, and gives its output and errors."""
    output, errors = process.communicate(timeout=timeout)
    assert process.returncode == 0, (output, errors)
    return output, errors


@contextlib.contextmanager
def publishing(ring, arrays):
    """Publishes flat out on another thread, and then ends the stream."""
    with ThreadPoolExecutor(1) as pool, ring.producer() as producer:

        def publish():
            with producer, contextlib.suppress(ValueError):  # closed early
                for array in arrays:
                    producer.publish(array, timeout=PATIENCE)

        done = pool.submit(publish)
        yield
    done.result()
