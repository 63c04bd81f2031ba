"""PyTorch, CuPy and JAX. Each test skips without its library, and most without a real GPU."""

import contextlib
import gc
import os
import signal
import subprocess

import numpy as np
import pytest

import driver
import gpuring
from helpers import (
    PATIENCE,
    assert_same,
    built,
    contents,
    finish,
    pattern,
    publishing,
    python,
    running,
    sample,
    until,
)

SHAPE = (512, 1024)
SIZE = 512 * 1024 * 4
CYCLES = 200_000_000  # about 100 ms


class Torch:
    def __init__(self, memory):
        self.lib = pytest.importorskip("torch")
        self.device = "cuda" if memory == "device" else "cpu"
        self.borrow = self.lib.from_dlpack

    def stream(self):
        stream = self.lib.cuda.Stream()
        return stream, self.lib.cuda.stream(stream)

    def upload(self, array):
        return self.lib.from_numpy(array).to(self.device)

    def download(self, array):
        return array.cpu().numpy()

    def address(self, array):
        return array.data_ptr()

    def delay(self):
        self.lib.cuda._sleep(CYCLES)

    def slow_copy(self, array):
        self.delay()
        return array + 0


class CuPy(Torch):
    def __init__(self, memory):
        self.lib = pytest.importorskip("cupy")
        self.borrow, self.upload = self.lib.from_dlpack, self.lib.asarray
        self.download = self.lib.asnumpy
        code = """extern "C" __global__ void spin(long long cycles)
                  { for (long long start = clock64(); clock64() - start < cycles;) {} }"""
        self._spin = self.lib.RawKernel(code, "spin")

    def stream(self):
        stream = self.lib.cuda.Stream(non_blocking=True)
        return stream, stream

    def address(self, array):
        return array.data.ptr

    def delay(self):
        self._spin((1,), (1,), (np.int64(CYCLES),))


class Jax:
    def __init__(self, memory):
        if not driver.is_real():
            os.environ["JAX_PLATFORMS"] = "cpu"
        jax = self.lib = pytest.importorskip("jax")
        device = jax.devices("gpu" if memory == "device" else "cpu")[0]
        self.borrow, self.download = jax.numpy.from_dlpack, np.asarray
        self.upload = lambda array: jax.device_put(array, device)
        side = 8192 if memory == "device" else 256

        @jax.jit
        def slow_copy(array, matrix):
            for _ in range(24):
                matrix = matrix @ matrix
            return array + matrix[0, 0].astype(array.dtype) + matrix.max().astype(array.dtype)

        zeros = self.upload(np.zeros((side, side), np.float32))
        self.slow_copy = lambda array: slow_copy(array, zeros)

    def stream(self):
        return None, contextlib.nullcontext()

    def address(self, array):
        return array.unsafe_buffer_pointer()


def on_gpu(*libraries):
    return [pytest.param(library, "device", marks=pytest.mark.gpu) for library in libraries]


everywhere = pytest.mark.parametrize(
    ("library", "memory"), [(Torch, "host"), (Jax, "host"), *on_gpu(Torch, CuPy, Jax)]
)
with_streams = pytest.mark.parametrize(("library", "memory"), on_gpu(Torch, CuPy))


def frames(count):
    return [pattern(seed, SHAPE, "int32") for seed in range(count)]


@everywhere
def test_from_c_without_a_copy(library, memory, tmp_path):
    xp, images = library(memory), pattern(1, (20, 300, 451, 3))
    images.tofile(tmp_path / "in.rgb")
    options = f"--format rgb24 --size 451x300 --wait-consumers 1 --memory {memory}".split()
    with running(built("src/cli/gpuring"), "send", "x", tmp_path / "in.rgb", *options) as sender:
        with gpuring.open("x", PATIENCE).consumer() as consumer:
            for frame in consumer:
                array = xp.borrow(frame)
                assert xp.address(array) == frame.data_ptr
                assert_same(xp.download(array), images[frame.sequence])
            assert consumer.counts.received == 20
        finish(sender)


@everywhere
def test_strided_arrays_to_c(library, memory):
    xp, images = library(memory), pattern(1, (20, 3, 90, 160))
    command = built("src/cli/gpuring"), "recv", "x", "--raw", "-o", "-"
    with running(*command, text=False, stdin=subprocess.DEVNULL) as receiver:
        with gpuring.create("x", 1 << 16, slots=20, memory=memory).producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            for image in images:
                turned = xp.upload(image).swapaxes(0, 1).swapaxes(1, 2)
                producer.publish(turned[1::2, 3:], "rgb24")
        assert finish(receiver)[0] == images.transpose(0, 2, 3, 1)[:, 1::2, 3:].tobytes()


@pytest.mark.parametrize(("library", "memory"), on_gpu(Torch, CuPy, Jax))
def test_a_gpu_array_goes_into_a_host_ring(library, memory, host_ring):
    with host_ring.producer() as producer, host_ring.consumer() as consumer:
        producer.publish(library(memory).upload(pattern(1)))
        assert_same(np.asarray(consumer.acquire(0)), pattern(1))


@everywhere
def test_padded_planes_and_copies(library, memory):
    xp, data = library(memory), pattern(1, (864, 722))
    ring = gpuring.create("x", 1 << 20, memory=memory)
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(data, gpuring.Image("nv12", 722, 576, pitch_align=512))
        frame = consumer.acquire(PATIENCE)
        for source in [frame.copy()] if library is Jax else [frame, frame.copy()]:
            luma, chroma = (xp.download(xp.borrow(plane)) for plane in source.planes)
            assert_same(luma, data[:576])
            assert_same(chroma, data[576:].reshape(288, 361, 2))


@pytest.mark.parametrize(
    ("writer", "reader", "memory"),
    [
        (Torch, Torch, "host"),
        pytest.param(Torch, CuPy, "device", marks=pytest.mark.gpu),
        pytest.param(CuPy, Torch, "device", marks=pytest.mark.gpu),
    ],
)
def test_dicts_pass_through_c_with_no_copy_at_the_end(writer, reader, memory):
    writer, reader, samples = writer(memory), reader(memory), list(map(sample, range(40)))
    dicts = [{name: writer.upload(array) for name, array in each.items()} for each in samples]
    first, second = (
        gpuring.create(name, 1 << 16, slots=3, memory=memory) for name in ("in", "out")
    )
    with second.consumer() as consumer, running(built("tests/python/relay_parts")) as relay:
        until(lambda: gpuring.stat("in").members)
        with publishing(first, dicts):
            for frame in consumer:
                assert list(frame.parts) == list(reversed(samples[0]))
                for name, expected in samples[frame.sequence].items():
                    array = reader.borrow(frame[name])
                    assert not expected.size or reader.address(array) == frame[name].data_ptr
                    assert_same(reader.download(array), expected)
            assert consumer.counts.received == len(samples)
        finish(relay)


@with_streams
def test_a_stage_attaches_a_result_that_is_still_being_made(library, memory):
    xp, cloud = library(memory), frames(1)[0]
    ring = gpuring.create("x", 2 * SIZE, slots=1, stages=1)
    with ring.producer() as producer, ring.stage() as stage, ring.consumer() as consumer:
        producer.publish({"cloud": cloud})
        with xp.stream()[1], stage.acquire(PATIENCE) as frame:
            result = xp.slow_copy(xp.borrow(frame["cloud"]))
            frame["result"] = result
            result[...] = -1
        assert_same(contents(consumer.acquire(PATIENCE)["result"]), cloud)


@pytest.mark.parametrize(("library", "memory"), [(Torch, "host"), *on_gpu(Torch)])
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dtypes_that_numpy_lacks(library, memory, name):
    torch = library(memory).lib
    tensor = library(memory).upload(np.arange(12.0)).to(getattr(torch, name))
    ring = gpuring.create("x", 100, memory=memory)
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(tensor)
        frame = consumer.acquire(PATIENCE)
        assert frame.desc == gpuring.Tensor((12,), tensor.dtype)
        assert torch.equal(torch.from_dlpack(frame).float(), tensor.float())


def test_tensors_that_pytorch_will_not_export_are_refused(ring):
    torch, producer = pytest.importorskip("torch"), ring.producer()
    plain = torch.ones(4)
    for tensor in [plain.clone().requires_grad_(), (plain * 1j).conj(), plain.to_sparse()]:
        with pytest.raises((BufferError, RuntimeError), match="export"):
            producer.publish(tensor)


def test_dataloader_workers_open_the_ring_again():
    pytest.importorskip("torch")
    code = """
        import torch
        ring = gpuring.create("x", 100, memory="host")
        class Numbers(torch.utils.data.Dataset):
            def __getitem__(self, index):
                with ring.producer() as producer:
                    producer.publish({"index": np.array(index)})
                return index
        consumer = ring.consumer(producers=6)
        context = "fork"
        list(torch.utils.data.DataLoader(Numbers(), sampler=range(6), num_workers=2, multiprocessing_context=context))
        print(sorted(int(np.asarray(frame["index"])) for frame in consumer))
    """
    with python(code) as process:
        assert finish(process)[0] == "[0, 1, 2, 3, 4, 5]\n"


@pytest.mark.gpu
def test_a_pinned_tensor_is_ours_again_on_return():
    torch = Torch("device").lib
    ring, tensor = gpuring.create("x", SIZE), torch.from_numpy(frames(1)[0]).pin_memory()
    with ring.producer() as producer, ring.consumer() as consumer:
        torch.cuda._sleep(CYCLES)
        producer.publish(tensor)
        tensor.zero_()
        assert_same(contents(consumer.acquire(PATIENCE)), frames(1)[0])


@pytest.mark.parametrize(("library", "memory"), [(Jax, "host"), *on_gpu(Torch, CuPy, Jax)])
@pytest.mark.parametrize("style", ["inside", "outside", "promised"])
def test_the_obvious_loop_releases_nothing_too_soon(library, memory, style):
    """The array is made inside or outside the block that chooses the stream."""
    xp, expected, results = library(memory), frames(6), []
    stream, scope = xp.stream()
    if library is Jax and style != "inside":
        pytest.skip("does not apply: JAX chooses its own streams")
    xp.download(xp.slow_copy(xp.upload(expected[0])))  # loading a kernel waits for the GPU
    ring = gpuring.create("x", SIZE, slots=2, memory=memory)
    consumer = ring.consumer(stream=stream if style == "promised" else None)
    with consumer, publishing(ring, expected):
        for frame in consumer:
            with contextlib.nullcontext() if style == "outside" else scope:
                array = xp.borrow(frame)
            with scope:
                results.append(xp.slow_copy(array))
    with scope:
        assert_same(np.stack([xp.download(result) for result in results]), np.stack(expected))


@with_streams
@pytest.mark.parametrize("promised", [False, True])
def test_nothing_is_published_too_soon(library, memory, promised):
    xp, expected = library(memory), frames(3)
    sources = [xp.upload(array) for array in expected]
    stream, scope = xp.stream()
    ring = gpuring.create("x", SIZE)
    with ring.producer(stream=stream if promised else None) as producer, scope:
        consumer = ring.consumer()
        for source, wanted in zip(sources, expected, strict=True):
            with producer.reserve(gpuring.Tensor(SHAPE, "int32")) as frame:
                slot = xp.borrow(frame)
                xp.delay()
                slot[...] = source
            assert_same(contents(consumer.acquire(PATIENCE)), wanted)

            result = xp.slow_copy(source)
            producer.publish(result)
            result[...] = -1
            assert_same(contents(consumer.acquire(PATIENCE)), wanted)


@with_streams
def test_a_stage_works_in_place(library, memory):
    xp, cloud = library(memory), frames(1)[0]
    ring = gpuring.create("x", SIZE, slots=1, stages=1)
    with ring.producer() as producer, ring.stage() as stage, ring.consumer() as consumer:
        producer.publish(cloud)
        with xp.stream()[1], stage.acquire(PATIENCE) as frame:
            points = xp.borrow(frame)
            xp.delay()
            points += 1
        gc.collect()  # CuPy's stream is destroyed by now
        assert_same(contents(consumer.acquire(PATIENCE)), cloud + 1)


@pytest.mark.parametrize("memory", ["host", pytest.param("device", marks=pytest.mark.gpu)])
def test_writing_to_a_readers_frame_harms_only_the_writer(ring, memory):
    pytest.importorskip("torch")
    code = """
        import resource, torch
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        frame = gpuring.open("ring").consumer(newest=True).acquire()
        print(torch.from_dlpack(frame).zero_().sum().item())
    """
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(pattern(1))
        with python(code) as process:
            errors = process.communicate(timeout=PATIENCE)[1]
        if memory == "device":
            assert "illegal memory access" in errors
        else:
            assert process.returncode == -signal.SIGSEGV or "SEGV" in errors  # from a sanitizer
        assert_same(contents(consumer.acquire(PATIENCE)), pattern(1))


@pytest.mark.parametrize("memory", ["host"])
def test_jax_narrows_a_64_bit_frame_unless_told_not_to(ring):
    xp, consumer = Jax("host"), ring.consumer()
    ring.producer().publish(np.float64([1, 2]))
    frame = consumer.acquire(0)
    assert xp.borrow(frame).dtype == np.float32
    xp.lib.config.update("jax_enable_x64", True)
    try:
        array = xp.borrow(frame)
        assert (array.dtype, xp.address(array)) == (np.float64, frame.data_ptr)
    finally:
        xp.lib.config.update("jax_enable_x64", False)


@pytest.mark.parametrize(("library", "memory"), on_gpu(Torch, CuPy, Jax))
def test_a_gpu_array_is_published_to_a_host_ring(library, memory, host_ring):
    consumer = host_ring.consumer()
    host_ring.producer().publish(library(memory).upload(pattern(1)))
    assert_same(contents(consumer.acquire(0)), pattern(1))
