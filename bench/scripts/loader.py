"""Times gpuring.torch.DataLoader beside PyTorch's with pin_memory, each feeding a GPU.

First the samples cost nothing, so that transport is the limit. Then they are JPEG files, which are
decoded, cropped and given to a ResNet-50's training step. The loaders take turns, and the medians are
shown. The trainer's CPU is that of all its threads.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision import transforms

import gpuring.torch

Step = Callable[[torch.Tensor, torch.Tensor], None]
PHOTOS, CLASSES = 32, 10


class Blank:
    def __init__(self, side: int, dtype: torch.dtype) -> None:
        self.picture = torch.ones(3, side, side, dtype=dtype)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.picture.clone(), index


class Photos:
    """Files of about 100 KB, as ImageNet's are, with detail at every scale."""

    def __init__(self, folder: str, side: int) -> None:
        self.paths = [str(Path(folder, f"{number}.jpg")) for number in range(PHOTOS)]
        for path in self.paths:
            noises = [torch.rand(1, 3, 375 >> n, 500 >> n) for n in (0, 2, 4, 6)]
            mixed = sum(torch.nn.functional.interpolate(noise, (375, 500)) for noise in noises)
            transforms.ToPILImage()(torch.as_tensor(mixed)[0] / 4).save(path, quality=92)
        self.transform = transforms.Compose(
            [
                transforms.RandomResizedCrop(side),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(0.45, 0.225),
            ]
        )

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        picture = torchvision.datasets.folder.pil_loader(self.paths[index % PHOTOS])
        return self.transform(picture), index


def resnet_step(name: str, device: torch.device) -> Step:
    model = torchvision.models.get_model(name, num_classes=CLASSES).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    def step(pictures: torch.Tensor, labels: torch.Tensor) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            loss = torch.nn.functional.cross_entropy(model(pictures), labels % CLASSES)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # as a loop that logs it does

    return step


class Run:
    """One loader's endless epoch."""

    def __init__(self, loader: Any, step: Step | None, device: torch.device) -> None:
        self.batches: Iterator[Any] = iter(loader)
        self.step, self.device, self.workers = step, device, loader.num_workers
        self.labels: list[torch.Tensor] = []
        self.rates: list[float] = []
        self.cpus: list[float] = []

    def take(self) -> None:
        pictures, labels = (t.to(self.device, non_blocking=True) for t in next(self.batches))
        self.labels.append(labels)
        if self.step:
            self.step(pictures, labels)

    def wait_for_gpu(self) -> None:
        if self.device.type == "cuda":
            done = torch.cuda.Event(blocking=True)
            done.record()
            done.synchronize()

    def use_up_prefetched(self) -> None:
        for _ in range(2 * self.workers + 1):
            self.take()
        self.wait_for_gpu()

    def time(self, seconds: float) -> None:
        self.use_up_prefetched()
        start, cpu, count = time.perf_counter(), time.process_time(), 0
        # Whole turns of the workers, whose batches come in bursts.
        while not count or count % self.workers or time.perf_counter() - start < seconds:
            self.take()
            count += 1
        self.wait_for_gpu()
        self.rates.append(count / (time.perf_counter() - start))
        self.cpus.append((time.process_time() - cpu) / count)

    def check(self) -> None:
        labels = torch.cat(self.labels).cpu()
        if not torch.equal(labels, torch.arange(len(labels))):
            raise SystemExit("the batches are wrong or out of order")


def compare(title: str, data: Any, step: Step | None, options: argparse.Namespace) -> None:
    device, pins = options.device, options.device.type == "cuda"
    workers = options.jpeg_workers if step else options.workers
    kinds = {
        "PyTorch, pin_memory": (torch.utils.data.DataLoader, {"pin_memory": pins}),
        "gpuring, device": (gpuring.torch.DataLoader, {"device": device}),
        "gpuring, pin_memory": (gpuring.torch.DataLoader, {"pin_memory": pins}),
    }
    print(f"{title}, {workers} workers", flush=True)
    runs = {}
    for name, (kind, more) in kinds.items():
        loader = kind(data, options.batch, sampler=itertools.count(), num_workers=workers, **more)
        runs[name] = Run(loader, step, device)
        runs[name].use_up_prefetched()
    for _, run in itertools.product(range(options.rounds), runs.values()):
        run.time(options.seconds * (1.5 if step else 1))
    first = next(iter(runs.values()))
    for name, run in runs.items():
        run.check()
        rate, cpu = statistics.median(run.rates), statistics.median(run.cpus)
        print(
            f"  {name:20} {rate:7.1f} batches/s ({min(run.rates):.1f} to {max(run.rates):.1f}),"
            f" {rate / statistics.median(first.rates):5.2f}x;"
            f" trainer's CPU {cpu * 1e3:6.2f} ms each, {cpu / statistics.median(first.cpus):.2f}x",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--seconds", type=float, default=0.5, help="of a turn, at least")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--jpeg-workers", type=int, default=12)
    parser.add_argument("--model", default="resnet50")
    options = parser.parse_args()

    torch.set_num_threads(1)  # as torchrun does
    torch.zeros(1, device=options.device)
    shape = f"{options.batch}x3x{options.side}x{options.side}"
    for dtype in torch.uint8, torch.float32:
        compare(f"Transport of {shape} {dtype}", Blank(options.side, dtype), None, options)
    with tempfile.TemporaryDirectory() as folder:
        photos, step = Photos(folder, options.side), resnet_step(options.model, options.device)
        compare(f"JPEG to {shape} to {options.model}", photos, step, options)


if __name__ == "__main__":
    main()
