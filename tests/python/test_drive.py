"""Driving a graph. The library's own tests have the races; these have what Python adds."""

import ctypes
import os
import signal
import sys
import threading
import time
from unittest.mock import Mock

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, SOURCE, assert_same, finish, pattern, python, running

pytestmark = pytest.mark.device

CAMERA = """
    import time
    with gpuring.open("ring") as ring, ring.producer() as producer:
        for n in range(int(sys.argv[1])):
            time.sleep(0.01)
            producer.publish(np.full((48, 64, 3), n, "uint8"))
"""


@pytest.fixture(params=["device", "host"])
def ring(request):
    with gpuring.create("ring", memory=request.param, for_gpu=True) as ring:
        yield ring


class Copier:
    """A graph that copies its input, so that the output shows what it last ran on."""

    def __init__(self, like):
        self.stream = driver.Stream(driver.LEGACY)
        self.input, self._output = driver.Array(like, self.stream), driver.Memory(like)
        capturing, graph = driver.Stream(), ctypes.c_void_p()
        capturing.begin_capture()
        capturing.copy(self._output.ptr, self.input.memory.ptr, like.nbytes)
        driver.call("cuStreamEndCapture", ctypes.c_void_p(capturing.ptr), ctypes.byref(graph))
        capturing.destroy()
        self.graph = graph.value

    def output(self):
        self.stream.sync()
        return self._output.read()


def test_the_graph_has_run_on_each_frame(ring):
    copier, consumer = Copier(pattern(0)), ring.consumer()
    drive = consumer.drive(copier.graph, copier.input)
    with python(CAMERA, "20") as camera:
        for frame in drive:
            assert (copier.output() == frame.sequence).all()
        finish(camera)
    assert consumer.counts == (20, 0, 0) and consumer.holds == 0 and drive.ahead < 20


def test_a_function_runs_once_for_each_frame(ring):
    copier, producer, runs = Copier(pattern(0)), ring.producer(), []
    drive = ring.consumer().drive(lambda: runs.append(1), copier.input)
    producer.publish(pattern(1))
    drive.acquire(PATIENCE).close()
    with pytest.raises(TimeoutError):
        drive.acquire(0.06)
    copier.stream.sync()
    assert_same(copier.input.memory.read(), pattern(1))
    assert runs == [1]


def test_a_cell_gets_the_address():
    ring = gpuring.create("ring", memory="device")
    copier, producer = Copier(np.zeros(1, "int64")), ring.producer()
    drive = ring.consumer().drive(copier.graph, cell=copier.input)
    for seed in range(3):
        producer.publish(pattern(seed))
        with drive.acquire(PATIENCE) as frame:
            assert copier.output() == frame.data_ptr


def test_frames_are_converted_as_by_a_converter(ring):
    copier, producer = Copier(np.zeros((1, 3, 32, 32), "float16")), ring.producer()
    drive = ring.consumer().drive(copier.graph, copier.input, mean=0.5)
    producer.publish(pattern(1, (72 * 64,)), gpuring.Image("nv12", 64, 48))
    with drive.acquire(PATIENCE) as frame:
        batch = gpuring.Converter((32, 32), dtype="float16", mean=0.5)(frame)
    assert_same(copier.output(), np.asarray(batch.copy("host")))
    assert drive.to_source((0, 4, 32, 28)) == (0, 0, 64, 48)


def test_a_frame_of_another_shape_is_refused_and_counted(ring):
    copier, producer, consumer = Copier(pattern(0)), ring.producer(), ring.consumer()
    drive = consumer.drive(copier.graph, copier.input)
    producer.publish(pattern(1, (64, 48, 3)))
    producer.publish(pattern(2))
    with pytest.raises(ValueError, match=r"uint8 \(64, 48, 3\).*uint8 \(48, 64, 3\)"):
        drive.acquire(PATIENCE)
    assert_same(copier.output(), pattern(0))
    assert drive.acquire(PATIENCE).skipped == 1


@pytest.mark.parametrize("ending", ["ctrl-c", "close"])
def test_a_waiting_stream_is_freed(ring, ending):
    copier, producer, consumer = Copier(pattern(0)), ring.producer(), ring.consumer()
    drive = consumer.drive(copier.graph, copier.input)
    producer.publish(pattern(1))
    next(drive)
    if ending == "close":
        threading.Timer(0.03, consumer.close).start()
        assert list(drive) == []
    else:
        threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            next(drive)
    assert_same(copier.output(), pattern(1))


def test_forever_goes_on_after_endings(ring):
    copier, consumer = Copier(pattern(0)), ring.consumer(forever=True)
    drive = consumer.drive(copier.graph, copier.input)
    for seed, ending in enumerate(["close", "fail", "close"]):
        producer = ring.producer()
        producer.publish(pattern(seed))
        getattr(producer, ending)()
        assert next(drive).sequence == seed
        assert_same(copier.output(), pattern(seed))


def raising_once(error, calls):
    def function():
        calls.append(error)
        if len(calls) == 1:
            raise error

    return function


@pytest.mark.parametrize(("error", "sequence"), [(KeyboardInterrupt, 0), (RuntimeError, 1)])
def test_no_frame_comes_without_a_whole_call_of_the_function(ring, error, sequence):
    copier, producer, calls = Copier(pattern(0)), ring.producer(), []
    drive = ring.consumer().drive(raising_once(error, calls), copier.input)
    producer.publish(pattern(1))
    producer.publish(pattern(2))
    with pytest.raises(error):
        next(drive)
    assert next(drive).sequence == sequence and len(calls) == 2


@pytest.mark.parametrize("first", ["consumer", "drive"])
@pytest.mark.parametrize("then", ["consumer", "drive", "new drive"])
def test_an_interrupted_frame_goes_to_whoever_asks_next(ring, monkeypatch, first, then):
    copiers = {"drive": Copier(pattern(0)), "new drive": Copier(pattern(0))}
    producer, consumer = ring.producer(), ring.consumer()
    readers = {name: consumer.drive(it.graph, it.input) for name, it in copiers.items()}
    readers["consumer"] = consumer
    producer.publish(pattern(1))
    producer.publish(pattern(2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gpuring.Frame, "__init__", Mock(side_effect=KeyboardInterrupt))
        readers[first].acquire(PATIENCE)
    for sequence in range(2):
        assert readers[then].acquire(PATIENCE).sequence == sequence
        if then in copiers:
            assert_same(copiers[then].output(), pattern(sequence + 1))


def test_a_cell_expects_the_same_frames_on_another_stream():
    ring = gpuring.create("ring", 1 << 20, memory="device")
    copier, producer = Copier(np.zeros(1, "int64")), ring.producer()
    drive = ring.consumer().drive(copier.graph, cell=copier.input)
    producer.publish(pattern(1))
    producer.publish(pattern(2, (4, 4, 3)))
    next(drive)
    drive._current_stream = Mock(return_value=driver.Stream().ptr)
    with pytest.raises(ValueError, match="the graph expects"):
        next(drive)


def test_a_closed_consumers_drive_keeps_no_ring():
    copier = Copier(pattern(0))
    with gpuring.create("ring", memory="device") as ring, ring.consumer() as consumer:
        drive = consumer.drive(copier.graph, copier.input)
    assert gpuring.ls() == []
    assert list(drive) == [] and drive.ahead == 0


def test_mistakes_are_named(ring):
    copier, consumer = Copier(pattern(0)), ring.consumer()
    with pytest.raises(TypeError, match="input array, or else cell"):
        consumer.drive(copier.graph)
    with pytest.raises(TypeError, match="str is not a CUDA graph"):
        consumer.drive("graph", copier.input)
    with pytest.raises(ValueError, match="on the ring's GPU"):
        consumer.drive(copier.graph, pattern(0))
    with pytest.raises(ValueError, match="one int64"):
        consumer.drive(copier.graph, cell=copier.input)
    with pytest.raises(ValueError, match="lossless, lossy or latest"):
        ring.consumer("worker", group="group").drive(copier.graph, copier.input)
    with pytest.raises(OSError, match="for_gpu=True"):
        gpuring.create("plain", memory="host").consumer().drive(copier.graph, copier.input)


@pytest.mark.gpu
@pytest.mark.parametrize("keep_graph", [False, True])
def test_pytorch(ring, keep_graph):
    torch = pytest.importorskip("torch")
    image = torch.zeros(48, 64, 3, dtype=torch.uint8, device="cuda")
    runs, graph = torch.zeros((), device="cuda"), torch.cuda.CUDAGraph(keep_graph=keep_graph)
    image.sum()
    with torch.cuda.graph(graph):
        total = image.sum()
        runs += 1
    drive, streams = ring.consumer().drive(graph, image), [torch.cuda.Stream(), None]
    with python(CAMERA, "60") as camera:
        for n in range(60):
            with torch.cuda.stream(streams[n // 30]), drive.acquire(PATIENCE):
                assert total.item() == n * image.numel()
            time.sleep(0.1 * (n == 40))
        finish(camera)
    assert list(drive) == [] and runs.item() == 60 and drive.ahead > 0


@pytest.mark.gpu
def test_cupy(ring):
    cupy = pytest.importorskip("cupy")
    image, twice = cupy.zeros((48, 64, 3), "uint8"), cupy.zeros((48, 64, 3), "uint8")
    cupy.add(image, image, out=twice)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        cupy.add(image, image, out=twice)
        drive = ring.consumer().drive(stream.end_capture(), image)
        with python(CAMERA, "20") as camera:
            assert [twice.get().min() for _ in drive] == list(range(0, 40, 2))
            finish(camera)


@pytest.mark.gpu
def test_the_example():
    pytest.importorskip("torchvision")
    ring = gpuring.create("ring", memory="device")
    with running(sys.executable, SOURCE / "doc/examples/python/graph.py", "ring") as example:
        with ring.producer() as producer:
            producer.wait_consumers(1, 2 * PATIENCE)
            for seed in range(30):
                producer.publish(pattern(seed % 2), gpuring.Image("rgb24", 64, 48))
                time.sleep(0.02)
        lines = [line.split() for line in finish(example)[0].splitlines()]
    assert lines == [[str(n), lines[n % 2][1]] for n in range(30)]
