"""Counts the dicts of four tensors that pass from one process to another in a second.

Their shapes change with every dict. The consumer makes a tensor of each, checks its shape, and
checks the values of the last dict in each turn. The methods take turns, and the medians are shown.
"""

import argparse
import os
import statistics
import struct
import time
from typing import Any

import torch
import torch.multiprocessing

import gpuring

Sample = dict[str, Any]
DTYPES = {"image": torch.uint8, "depth": torch.float16, "boxes": torch.float32, "ids": torch.int64}
SAMPLES, SLOTS, SLOT_SIZE, ROUNDS, TIMEOUT = 499, 10, 2 << 20, 5, 120


def shapes(number: int) -> list[tuple[int, ...]]:
    number %= SAMPLES
    height, width, boxes = 400 + number % 80, 560 + number % 79, 1 + number % 50
    return [(height, width, 3), (height, width), (boxes, 4), (boxes,)]


class Parts:
    def __init__(self, context: Any) -> None:
        self.name = f"parts-{os.getpid()}-{type(self).__name__}"

    def start(self, memory: Any) -> None:
        self.producer = gpuring.create(self.name, SLOT_SIZE, slots=SLOTS, memory=memory).producer()
        self.producer.wait_consumers(1, TIMEOUT)

    def join(self) -> None:
        self.consumer = gpuring.open(self.name, TIMEOUT).consumer()

    def send(self, sample: Sample) -> None:
        self.producer.publish(sample)

    def receive(self) -> Sample:
        return {name: torch.from_dlpack(part) for name, part in next(self.consumer).parts.items()}


class ByHand(Parts):
    """Packs the tensors into a frame of bytes. Names and dtypes are agreed, and metadata has shapes."""

    HEADER = struct.Struct("8i")

    def views(self, frame: gpuring.Frame, extents: tuple[int, ...]) -> Sample:
        memory, views, offset = torch.from_dlpack(frame), {}, 0
        each = extents[:3], extents[3:5], extents[5:7], extents[7:]
        for (name, dtype), shape in zip(DTYPES.items(), each, strict=True):
            size = torch.Size(shape).numel() * dtype.itemsize
            views[name] = memory[offset : offset + size].view(dtype).view(shape)
            offset += (size + 255) & -256
        return views

    def send(self, sample: Sample) -> None:
        extents = tuple(extent for tensor in sample.values() for extent in tensor.shape)
        with self.producer.reserve() as frame:
            frame.metadata = self.HEADER.pack(*extents)
            for name, view in self.views(frame, extents).items():
                view.copy_(sample[name])

    def receive(self) -> Sample:
        frame = next(self.consumer)
        return self.views(frame, self.HEADER.unpack(frame.metadata))


class Queue(Parts):
    def __init__(self, context: Any) -> None:
        self.queue = context.Queue(SLOTS)

    def start(self, memory: Any) -> None:
        pass

    def join(self) -> None:
        pass

    def send(self, sample: Sample) -> None:
        # The queue lends the memory itself, so a sender that goes on using it must copy.
        self.queue.put({name: tensor.clone() for name, tensor in sample.items()})

    def receive(self) -> Sample:
        return dict(self.queue.get(timeout=TIMEOUT))


def consume(methods: dict[str, Parts], frames: int, done: Any) -> None:
    for method in methods.values():
        method.join()
    for method in [*methods.values()] * (1 + ROUNDS):
        for number in range(frames):
            sample = method.receive()
            if [tensor.shape for tensor in sample.values()] != shapes(number):
                raise SystemExit("a shape is wrong")
        done.send(all((tensor == number % SAMPLES % 100).all() for tensor in sample.values()))
        del sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=["device", "host"], default="device")
    parser.add_argument("--frames", type=int, default=500, help="in each turn (default 500)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    context = torch.multiprocessing.get_context("fork")
    methods = {"parts": Parts(context), "by-hand": ByHand(context), "torch-queue": Queue(context)}
    done, writer = context.Pipe(duplex=False)
    consumer = context.Process(target=consume, args=(methods, options.frames, writer), daemon=True)
    consumer.start()
    writer.close()

    device = "cuda" if options.memory == "device" else "cpu"
    samples = [
        {
            name: torch.full(shape, number % 100, dtype=dtype, device=device)
            for (name, dtype), shape in zip(DTYPES.items(), shapes(number), strict=True)
        }
        for number in range(min(SAMPLES, options.frames))
    ]
    for method in methods.values():
        method.start(options.memory)
    rates: dict[str, list[float]] = {name: [] for name in methods}
    for name, method in [*methods.items()] * (1 + ROUNDS):
        start = time.monotonic()
        for number in range(options.frames):
            method.send(samples[number % SAMPLES])
        if not done.recv():
            raise SystemExit(f"{name} delivered a wrong tensor")
        rates[name].append(options.frames / (time.monotonic() - start))
    consumer.join()
    for name, (_, *warm) in rates.items():
        spread = f"{min(warm):.0f} to {max(warm):.0f}"
        print(f"{name:12} {statistics.median(warm):7.0f} dicts/s ({spread})")


if __name__ == "__main__":
    main()
