"""Runs one service in several ways: live H.264 cameras, through ResNet-50, to a third process.

Latency runs from the sending of a frame's packet until the third process has its class. CPUs are
those of the decoding and the inference processes, and GPU memory is the whole card's. Each service
is measured with its cameras spread evenly over a frame's period, and then with them in step.

The clip must be H.264 in landscape, with no B-frames. It needs `gpuring` on the PATH, PyTorch,
torchvision, OpenCV and psutil, and for a GPU nvidia-ml-py and PyNvVideoCodec.
"""

import argparse
import contextlib
import importlib
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import psutil
import torch.multiprocessing
from common import Service, Sources
from feed import RATE, Feed
from on_gpuring import OnDeviceRings, OnHostRings, ThroughCuda
from rivals import OnSharedMemory, OnTorchMultiprocessing

SERVICES: dict[str, type[Service]] = {
    "gpuring": OnDeviceRings,
    "gpuring-cuda": ThroughCuda,
    "torch.multiprocessing": OnTorchMultiprocessing,
    "gpuring-host": OnHostRings,
    "shared-memory": OnSharedMemory,
}
PATIENCE = 60  # seconds for a service to start
SETTLE = 0.5  # seconds
CAUGHT_UP = 0.25  # seconds of latency
_CONTEXT = torch.multiprocessing.get_context("fork")


def gpu_mib(device: str) -> int:
    if device == "cpu":
        return 0
    nvml = importlib.import_module("pynvml")
    nvml.nvmlInit()
    return int(nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByIndex(0)).used) >> 20


@contextlib.contextmanager
def running(jobs: list[Callable[[], object]]) -> Iterator[Callable[[], float]]:
    """Starts a process for each job, and gives a function for their CPU time so far."""
    processes = [_CONTEXT.Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    watched = [psutil.Process(process.pid) for process in processes]
    try:
        yield lambda: sum(sum(process.cpu_times()[:2]) for process in watched)
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def latencies(feed: Feed, results: Iterator[Sources]) -> Iterator[dict[int, float]]:
    for sources in results:
        now = time.monotonic()
        yield {camera: now - feed.sent_at(camera, number) for camera, number in sources}


def gather(batches: Iterator[dict[int, float]], seconds: float) -> list[dict[int, float]]:
    end = time.monotonic() + seconds
    gathered = [next(batches), next(batches)]  # the fewest that have percentiles
    while time.monotonic() < end:
        gathered.append(next(batches))
    return gathered


def measure(name: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    feed, idle_mib = Feed(_CONTEXT, options.clip, options.cameras), gpu_mib(options.device)
    service = SERVICES[name](_CONTEXT, feed.ports, options.device)
    with (
        running([feed.serve]),
        running(service.camera_jobs()) as decoding,
        running([service.infer]) as inference,
        contextlib.closing(service.results()) as results,  # type: ignore[type-var]
    ):
        batches, ready = latencies(feed, results), set[int]()
        while len(ready) < options.cameras:
            ready.update(camera for camera, late in next(batches).items() if late < CAUGHT_UP)
        for feed.in_step.value in (False, True):
            gather(batches, SETTLE)
            before = time.monotonic(), decoding(), inference()
            gathered = gather(batches, options.seconds)
            seconds = time.monotonic() - before[0]
            times = [late * 1e3 for batch in gathered for late in batch.values()]
            yield {
                "service": name,
                "cameras": "in step" if feed.in_step.value else "spread",
                "p50_ms": round(statistics.median(times), 2),
                "p99_ms": round(statistics.quantiles(times, n=100, method="inclusive")[98], 2),
                "served": round(len(times) / (seconds * RATE * options.cameras), 3),
                "batch": round(len(times) / len(gathered), 1),
                "decode_cpus": round((decoding() - before[1]) / seconds, 2),
                "model_cpus": round((inference() - before[2]) / seconds, 2),
                "gpu_mib": gpu_mib(options.device) - idle_mib,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip")
    parser.add_argument("--services", nargs="+", choices=SERVICES, default=list(SERVICES))
    parser.add_argument("--cameras", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    if not os.path.isfile(options.clip) or options.cameras < 1 or not 0.1 <= options.seconds <= 600:
        parser.error("it takes a clip, at least one camera, and from 0.1 to 600 seconds")

    torch.set_num_threads(1)
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("the service gave no results in time"))
    for name in options.services:
        signal.alarm(PATIENCE + round(2 * options.seconds))
        with tempfile.TemporaryDirectory() as os.environ["GPURING_DIR"]:
            for result in measure(name, options):
                print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
