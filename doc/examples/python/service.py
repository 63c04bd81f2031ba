"""A site monitor: cameras -> detect -> classify (any number of workers) -> track.

python service.py camera cam0 &    # or `gpuring cameras`, for real ones
python service.py detect &
python service.py classify &
python service.py track

They start in any order, and any may be killed and restarted. `gpuring serve` draws the tracks on
their pictures, and `gpuring why` says where the time goes. demo.py runs and checks it.
"""

import importlib.util
import itertools
import sys
import time
from typing import Any

import numpy as np

import gpuring


def as_array(content: gpuring.Batch | gpuring.Part) -> tuple[Any, Any]:
    """An array library, and its array. PyTorch stays on the GPU, where NumPy has to download."""
    if content.memory == "device" and importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        return torch, torch.from_dlpack(content)
    return np, np.from_dlpack(content, device="cpu")


def scene(number: int) -> tuple[tuple[int, int, int, int], int]:
    """A bright square of one colour crosses a dark picture. This gives its box and its channel."""
    left = number % 50 * 10
    return (left, 120, left + 100, 220), number // 50 % 3


def camera(name: str, start: str = "0") -> None:
    """Films the scene, from that frame on."""
    with gpuring.create(name, slots=16, memory="auto").producer(live=True) as out:
        for number in itertools.count(int(start)):
            (left, top, right, bottom), channel = scene(number)
            picture = np.zeros((360, 640, 3), np.uint8)
            picture[top:bottom, left:right, channel] = 255
            out.publish(picture, "rgb24", capture_time_ns=time.time_ns(), capture_clock="arrival")
            time.sleep(0.1)


def find_boxes(xp: Any, images: Any) -> Any:
    """Stands in for a detector: one box for each image, around whatever is bright."""
    bright = (xp.amax(images, 1) > 0.7) * 1
    lines = xp.amax(bright, 1), xp.amax(bright, 2)
    near = [xp.argmax(line, 1) for line in lines]
    far = [line.shape[1] - xp.argmax(xp.flip(line, (1,)), 1) for line in lines]
    return xp.stack(near + far, 1)[:, None] * 1.0


def detect() -> None:
    cut = gpuring.Converter((32, 32), fit="stretch")
    with (
        gpuring.create("crops", slots=32, memory="auto").producer() as out,
        gpuring.watch("cam*") as cameras,
    ):
        for batch in cameras.batches((128, 128), keep=True, max_delay=0.005):
            boxes = find_boxes(*as_array(batch))
            crops = cut(batch, boxes=boxes)
            _, pixels = as_array(crops)
            for row in batch.rows:
                found = row.to_source(boxes[row.index])
                out.publish({"boxes": found, "crops": pixels[crops.spans[row.index]]}, origin=row)


def classify() -> None:
    """Stands in for a classifier: it gives each crop's strongest colour."""
    with gpuring.create("classes", slots=32, memory="host").producer() as out:
        for frame in gpuring.open("crops").consumer("worker", group="classify", forever=True):
            xp, crops = as_array(frame["crops"])
            labels = xp.argmax(crops.mean((2, 3)), 1)
            out.publish({"boxes": frame["boxes"], "labels": labels}, origin=frame)


def track() -> None:
    """Raises an alarm when a camera sees something new, with the very picture that showed it."""
    last: dict[str, tuple[int, list[int]]] = {}
    with (
        gpuring.create("tracks", memory="host").producer() as out,
        gpuring.watch("cam*") as cameras,
    ):
        for result in gpuring.open("classes").consumer(forever=True):
            origin, labels = result.origin, np.asarray(result["labels"]).tolist()
            assert origin and origin.capture_time_ns
            seen_at, seen = last.get(origin.ring, (0, []))
            if origin.capture_time_ns < seen_at:  # another worker has overtaken this one
                continue
            last[origin.ring] = origin.capture_time_ns, labels
            out.publish(result)
            if labels != seen:
                try:
                    alarm(cameras.find(origin).copy("host"), result)
                except gpuring.FrameGoneError as error:
                    print("no picture:", error, flush=True)


def alarm(picture: gpuring.Frame, result: gpuring.Frame) -> None:
    left, top, right, bottom = np.asarray(result["boxes"])[0].round().astype(int).tolist()
    colour = np.asarray(picture)[(top + bottom) // 2, (left + right) // 2].tolist()
    label = np.asarray(result["labels"])[0]
    print(f"frame {picture.sequence}: class {label} at {left},{top} is {colour}", flush=True)


if __name__ == "__main__":
    roles: dict[str, Any] = {role.__name__: role for role in (camera, detect, classify, track)}
    if len(sys.argv) < 2 or sys.argv[1] not in roles:
        sys.exit(__doc__)
    gpuring.label_process(sys.argv[1])  # or the tools would call all four service.py
    roles[sys.argv[1]](*sys.argv[2:])
