"""The service on gpuring, as in doc/examples/python/classify.py."""

import json
import os
from collections.abc import Callable, Iterator

import torch
from common import MEAN, SIZE, STD, Service, Sources, classifier
from feed import url

import gpuring


class OnDeviceRings(Service):
    """`gpuring cameras` decodes on the GPU, through Vulkan if it can."""

    options: tuple[str, ...] = ("--decode", "gpu")

    def camera_jobs(self) -> list[Callable[[], object]]:
        sources = [f"cam{camera}={url(port)}" for camera, port in enumerate(self.ports)]
        return [lambda: os.execvp("gpuring", ["gpuring", "cameras", *self.options, *sources])]

    def infer(self) -> None:
        images = torch.zeros(len(self.ports), 3, SIZE, SIZE, dtype=torch.half, device=self.device)
        classify = classifier(lambda: images, self.device)
        ring = gpuring.create("classes", 8 * len(images), memory="host", metadata_size=4096)
        with gpuring.watch([f"cam{camera}" for camera in range(len(images))]) as cameras:
            results = ring.producer()
            for batch in cameras.batches(out=images, mean=MEAN, std=STD):
                classes = classify()
                sources = [(row.index, row.source_number) for row in batch.rows]
                results.publish(classes, metadata=json.dumps(sources).encode())

    def results(self) -> Iterator[Sources]:
        for frame in gpuring.open("classes").consumer():
            yield json.loads(frame.metadata)


class ThroughCuda(OnDeviceRings):
    """The same, through CUDA."""

    options = ("--decode", "cuda")


class OnHostRings(OnDeviceRings):
    """`gpuring cameras` decodes on the CPU, and loads no CUDA."""

    options = ("--decode", "cpu", "--memory", "host")
