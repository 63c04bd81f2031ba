"""What the services share: the model, and the shape of a service."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision

SIZE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Sources = list[tuple[int, int]]  # the camera and the packet number behind each fresh row


class Service:
    """Made before the fork, so it starts no CUDA. Each of its jobs gets a process."""

    def __init__(self, context: Any, ports: list[int], device: str) -> None:
        self.ports, self.device = ports, device

    def camera_jobs(self) -> list[Callable[[], object]]:
        raise NotImplementedError

    def infer(self) -> None:
        """Takes whatever frames are ready, runs the model, and sends the classes on."""
        raise NotImplementedError

    def results(self) -> Iterator[Sources]:
        """Runs in the process that receives the classes."""
        raise NotImplementedError


def classifier(images: Callable[[], Any], device: str) -> Callable[[], Any]:
    """ResNet-50 with random weights, in one CUDA graph together with images()."""
    torch.set_grad_enabled(False)
    if device == "cpu":  # only to try the services out
        return lambda: images().mean((2, 3)).argmax(1)
    model = torchvision.models.resnet50().eval().half().cuda()
    model(images())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        classes = model(images()).argmax(1)

    def replay() -> Any:
        graph.replay()
        return classes

    replay.model = model  # type: ignore[attr-defined]  # the graph reads its weights
    return replay
