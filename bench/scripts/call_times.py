"""Times the Python package's own calls, in one process, with one frame in flight.

Each time is the median from the first call until the frame is complete and released. A publish is
shown beside PyTorch's copy of the same array, waited for in the same way.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import gpuring

Case = Callable[[], object]


def median_us(cases: dict[str, Case], frames: int, between: Case) -> dict[str, float]:
    """The cases take turns. between is not timed."""
    times: dict[str, list[int]] = {name: [] for name in cases}
    for _ in range(frames + frames // 4):
        for name, case in cases.items():
            start = time.monotonic_ns()
            case()
            times[name].append(time.monotonic_ns() - start)
            between()
    return {name: statistics.median(ns[-frames:]) / 1e3 for name, ns in times.items()}


def four_calls(ring: gpuring.Ring, stream: Any, frames: int) -> float:
    """Reserve, publish, acquire and release, with no work on the frame."""
    with ring.producer(stream=stream) as producer, ring.consumer(stream=stream) as consumer:

        def cycle() -> None:
            with producer.reserve():
                pass
            with consumer.acquire():
                pass

        return median_us({"": cycle}, frames, lambda: None)[""]


def publishing(ring: gpuring.Ring, source: Any, frames: int) -> dict[str, float]:
    tensor, on_gpu = torch.as_tensor(source), ring.memory == "device"
    # As many as there are slots, so that neither side has the caches to itself.
    targets = [tensor.to("cuda" if on_gpu else "cpu", copy=True) for _ in range(ring.slots)]
    wait = torch.cuda.synchronize if on_gpu else lambda: None

    def publish() -> None:
        producer.publish(source)
        wait()

    def copy() -> None:
        targets[0].copy_(tensor)
        wait()

    with ring.producer() as producer:
        cases: dict[str, Case] = {"publish": publish, "copy": copy}
        if isinstance(source, torch.Tensor):
            cases["export"] = source.__dlpack__
        return median_us(cases, frames, lambda: targets.append(targets.pop(0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=["device", "host"], default="device")
    parser.add_argument("--size", type=int, default=3 << 20, help="bytes (default 3 MiB)")
    parser.add_argument("--frames", type=int, default=1000, help="of each case (default 1,000)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    ring = gpuring.create(f"calls-{os.getpid()}", options.size, slots=9, memory=options.memory)
    tensor = torch.ones(options.size, dtype=torch.uint8)
    streams: dict[str, Any] = {"defaults": None}
    sources = {"NumPy": tensor.numpy()}
    if options.memory == "device":
        streams["stream="] = torch.cuda.current_stream()
        sources |= {"pinned": tensor.pin_memory(), "CUDA": tensor.cuda()}

    for name, stream in streams.items():
        print(f"four calls, {name}: {four_calls(ring, stream, options.frames):.1f} us")
    for name, source in sources.items():
        times = publishing(ring, source, options.frames)
        print(f"{name} array:", ", ".join(f"{case} {us:.1f} us" for case, us in times.items()))


if __name__ == "__main__":
    main()
