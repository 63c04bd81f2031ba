"""Times batches of 1080p NV12 frames as letterboxed 640x640 float16 tensors, from Python.

This is the twin of `gpuring-bench batch`. CPU time runs from ready frames to released ones, and
includes giving the previous batch back. GPU time lies between two events, on a stream that is kept
busy until everything is queued. Each figure is a median, in microseconds.
"""

import argparse
import contextlib
import json
import os
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.functional import interpolate

import gpuring

IMAGE = gpuring.Image("nv12", 1920, 1080, range="limited", matrix=1)
SIZE, PICTURE_ROWS = 640, 360
SLOTS = 4
WARM_UP = 10
BUSY_CYCLES = 4_000_000  # about 2 ms
TIMEOUT = 120


class Cameras:
    """Producers in this process, whose slots all hold the same picture."""

    def __init__(self, count: int, memory: Any) -> None:
        self.memory, prefix = memory, f"batch-{os.getpid()}-{memory}-{count}"
        self.names = [f"{prefix}-{index}" for index in range(count)]
        rings = [gpuring.create(n, IMAGE.nbytes, slots=SLOTS, memory=memory) for n in self.names]
        self.producers = [ring.producer() for ring in rings]
        picture = (torch.linspace(0, 5, IMAGE.nbytes).sin() * 30 + 128).to(torch.uint8)
        for producer in self.producers * SLOTS:
            producer.publish(picture, IMAGE)

    def publish(self) -> None:
        for producer in self.producers:
            producer.reserve(IMAGE, timeout=TIMEOUT).close()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    @contextlib.contextmanager
    def watched(self, **options: Any) -> Iterator[gpuring.RingSet]:
        with gpuring.watch(self.names, **options) as rings:
            rings.newest(TIMEOUT, max_delay=TIMEOUT)  # which waits until all are joined
            yield rings


def batches(rings: gpuring.RingSet, **options: Any) -> Iterator[gpuring.Batch]:
    return rings.batches((SIZE, SIZE), dtype="float16", timeout=0, **options)


def cpu_time(cameras: Cameras, step: Callable[[], Any], rounds: int) -> float:
    times = []
    for _ in range(WARM_UP + rounds):
        cameras.publish()
        start = time.perf_counter_ns()
        result = step()  # the previous one goes back here, as in a loop
        times.append(time.perf_counter_ns() - start)
        assert len(result) == len(cameras.names)
    return statistics.median(times[WARM_UP:]) / 1e3


def gpu_time(cameras: Cameras, step: Callable[[], Any], rounds: int) -> float:
    times = []
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(WARM_UP + rounds):
        cameras.publish()
        torch.cuda._sleep(BUSY_CYCLES)
        start.record()
        result = step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
        assert len(result) == len(cameras.names)
        del result
    return float(statistics.median(times[WARM_UP:])) * 1e3


def with_operators(frames: list[Any], out: Any, matrix: Any, offset: Any) -> Any:
    """Stacks first, resizes before it converts, and leaves the border as it is."""
    stacked = torch.stack(frames).view(len(frames), -1, IMAGE.width)
    luma = stacked[:, None, : IMAGE.height]
    chroma = stacked[:, IMAGE.height :].unflatten(2, (-1, 2)).permute(0, 3, 1, 2)
    planes = [interpolate(p.half(), (PICTURE_ROWS, SIZE), mode="bilinear") for p in (luma, chroma)]
    rgb = torch.baddbmm(offset, matrix.expand(len(frames), 3, 3), torch.cat(planes, 1).flatten(2))
    top = (SIZE - PICTURE_ROWS) // 2
    torch.clamp(rgb.unflatten(2, (-1, SIZE)), 0, 1, out=out[:, :, top : top + PICTURE_ROWS])
    return out


def operators(rings: gpuring.RingSet, out: Any) -> Callable[[], Any]:
    chroma = torch.tensor([[0, 1.5748], [-0.1873, -0.4681], [1.8556, 0]]) / 224  # BT.709
    matrix = torch.cat([torch.full((3, 1), 1 / 219), chroma], 1)
    offset = -matrix @ torch.tensor([[16.0], [128], [128]])
    constants = matrix.to(out), offset.to(out)
    return lambda: with_operators(
        [torch.from_dlpack(frame) for frame in rings.newest(0).values()], out, *constants
    )


def measure_cpu(cameras: Cameras, rounds: int) -> Iterator[tuple[str, float]]:
    memory, device = cameras.memory, "cuda" if cameras.memory == "device" else "cpu"
    out = torch.empty(len(cameras.names), 3, SIZE, SIZE, dtype=torch.half, device=device)
    promises = {"": None}
    if memory == "device":
        promises[", stream="] = torch.cuda.current_stream()
    for label, stream in promises.items():
        with cameras.watched(stream=stream, for_gpu=memory == "device") as rings:
            pooled, fixed = batches(rings, memory=memory), batches(rings, out=out)
            yield f"batches{label}", cpu_time(cameras, pooled.__next__, rounds)
            yield f"batches{label}, out=", cpu_time(cameras, fixed.__next__, rounds)
            if stream is None:
                tensors = map(torch.from_dlpack, pooled)
                yield "batches, and from_dlpack", cpu_time(cameras, tensors.__next__, rounds)
                yield "PyTorch operators", cpu_time(cameras, operators(rings, out), rounds)


def measure_gpu(count: int, rounds: int) -> Iterator[tuple[str, float]]:
    stream, cameras = torch.cuda.current_stream(), Cameras(count, "device")
    out = torch.full((count, 3, SIZE, SIZE), 114 / 255, dtype=torch.half, device="cuda")
    with cameras.watched(stream=stream) as rings:
        pooled = batches(rings)
        yield "batches", gpu_time(cameras, pooled.__next__, rounds)
        yield "PyTorch operators", gpu_time(cameras, operators(rings, out), rounds)
        cameras.publish()
        ours = torch.from_dlpack(next(pooled))
        assert (ours - out).abs().max() < 2 / 255, "the two disagree"
        yield "a copy of the output", gpu_time(cameras, lambda: out.copy_(ours), rounds)

    cameras = Cameras(count, "host")
    pinned = torch.empty(count, IMAGE.nbytes, dtype=torch.uint8, pin_memory=True)
    with cameras.watched(stream=stream) as rings:
        yield "batches from host rings", gpu_time(cameras, batches(rings).__next__, rounds)
        yield "a pinned upload", gpu_time(cameras, lambda: pinned.cuda(non_blocking=True), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=["device", "host"], default="device")
    parser.add_argument("--rings", type=int, nargs="+", default=[16, 32, 64, 128])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(*options.rings, options.rounds) < 1:
        parser.error("it takes at least one ring and one round")
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    torch.set_num_threads(1)
    gpu = torch.cuda.get_device_name() if options.memory == "device" else None

    first, rounds = options.rings[0], options.rounds
    rows = [("gpu", first, *row) for row in measure_gpu(first, rounds)] if gpu else []
    for count in options.rings:
        rows += [("cpu", count, *r) for r in measure_cpu(Cameras(count, options.memory), rounds)]
    if options.json:
        results = [dict(zip(("time", "rings", "method", "p50_us"), r, strict=True)) for r in rows]
        print(json.dumps({"machine": {"gpu": gpu, "torch": torch.__version__}, "results": results}))
        return
    print(f"{gpu or 'host memory'}, PyTorch {torch.__version__}, in us")
    for kind, count, method, microseconds in rows:
        print(f"{kind.upper()} time {count:4} rings  {method:26}{microseconds:10.1f}")


if __name__ == "__main__":
    main()
