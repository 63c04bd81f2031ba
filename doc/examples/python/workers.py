"""A pool of workers sends training batches, each a dict of tensors, to the process that trains.

python workers.py [device|host]
"""

import multiprocessing
import sys
from typing import Any

import torch

import gpuring

WORKERS, BATCHES = 2, 20


def load(index: int, device: str) -> dict[str, Any]:
    """Stands for decoding and augmenting. Shapes may differ from one batch to the next."""
    return {
        "images": torch.full((8, 3, 64, 64), index, dtype=torch.uint8, device=device),
        "boxes": torch.ones((index % 5, 4), device=device),
    }


def work(ring: gpuring.Ring, first: int) -> None:
    device = "cuda" if ring.memory == "device" else "cpu"
    with ring.producer() as producer:  # the ring is opened again here, by its name
        for index in range(first, BATCHES, WORKERS):
            producer.publish(load(index, device), source_number=index)


def main(memory: Any = "device") -> None:
    ring = gpuring.create("batches", slots=4, memory=memory)
    consumer = ring.consumer(producers=WORKERS)  # so the first to finish does not end the stream
    for first in range(WORKERS):
        multiprocessing.get_context("spawn").Process(target=work, args=(ring, first)).start()

    for frame in consumer:  # a worker's crash raises ProducerCrashedError
        batch = {name: torch.from_dlpack(part) for name, part in frame.parts.items()}
        index = frame.source_number
        if (batch["images"] != index).any() or batch["boxes"].shape != (index % 5, 4):
            sys.exit(f"batch {index} is wrong")
    print(f"trained on {consumer.counts.received} batches")


if __name__ == "__main__":
    main(*sys.argv[1:])
