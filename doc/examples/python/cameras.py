"""Four cameras feed one PyTorch process, beside a preview and a recorder. Each is a process.

python cameras.py [device|host]
"""

import multiprocessing
import os
import sys
import tempfile
import time
from typing import Any

import numpy as np

import gpuring

FRAMES = 60
PATIENCE = 60  # seconds for the others to start
IMAGE = gpuring.Image("rgb24", 1280, 720, rate=(60, 1))
NAMES = [f"cameras-{os.getpid()}-{index}" for index in range(4)]


def shade(index: int, number: int) -> int:
    return index * FRAMES + number


def camera(index: int, memory: Any) -> None:
    with gpuring.create(NAMES[index], IMAGE.nbytes, memory=memory).producer() as producer:
        producer.wait_consumers(3 if index == 0 else 1, PATIENCE)
        for number in range(FRAMES):
            picture = np.full((IMAGE.height, IMAGE.width, 3), shade(index, number), np.uint8)
            producer.publish(picture, IMAGE, source_number=number)
            time.sleep(1 / 60)


def detector() -> None:
    """Lossless readers, so the cameras stay in step. The batch is the only copy."""
    import torch

    consumers = [gpuring.open(name, PATIENCE).consumer() for name in NAMES]
    means = []
    for frames in zip(*consumers, strict=True):
        batch = torch.stack([torch.from_dlpack(frame) for frame in frames])
        means.append(batch.mean(dim=(1, 2, 3), dtype=torch.float32))  # your model goes here

    expected = [[shade(index, number) for index in range(4)] for number in range(FRAMES)]
    assert torch.stack(means).round().tolist() == expected
    print(f"batched {len(means)} x 4 frames on {batch.device}")


def preview() -> None:
    """Shows the newest frame ten times a second, and slows nobody."""
    with gpuring.open(NAMES[0], PATIENCE).consumer("latest") as consumer:
        for frame in consumer:
            assert (np.from_dlpack(frame, device="cpu") == shade(0, frame.source_number)).all()
            time.sleep(0.1)
        assert consumer.counts.received + consumer.counts.skipped == FRAMES
        print(f"previewed {consumer.counts.received} frames")


def recorder() -> None:
    """Writes frames in order. If the disk stalls it loses the oldest, and slows nobody."""
    ring = gpuring.open(NAMES[0], PATIENCE)
    with ring.consumer("lossy") as consumer, tempfile.TemporaryFile() as file:
        numbers = []
        for frame in consumer:
            file.write(frame.copy("host"))
            numbers.append(frame.source_number)

        file.seek(0)
        for number in numbers:
            assert file.read(IMAGE.nbytes) == bytes([shade(0, number)]) * IMAGE.nbytes
        assert len(numbers) + consumer.counts.skipped == FRAMES
        print(f"recorded {len(numbers)} frames")


if __name__ == "__main__":
    memory = sys.argv[1] if len(sys.argv) > 1 else "auto"
    jobs: list[Any] = [(camera, index, memory) for index in range(4)]
    jobs += [(detector,), (preview,), (recorder,)]
    # Forking is safe, because this process has started neither CUDA nor a ring.
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=job[0], args=job[1:]) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))
