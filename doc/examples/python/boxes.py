"""A stage attaches boxes to each frame without copying its picture, and a reader draws them.

python boxes.py OUT.png [device|host]
"""

import multiprocessing
import sys
from typing import Any

import cv2
import numpy as np
import torch

import gpuring

IMAGE = gpuring.Image("bgr24", 320, 240)


def film(ring: gpuring.Ring) -> None:
    with ring.producer() as producer:
        for left in range(20, 220, 10):
            picture = np.zeros((240, 320, 3), np.uint8)
            picture[100:140, left : left + 60] = 255
            producer.publish({"image": picture}, {"image": IMAGE})


def detect(ring: gpuring.Ring) -> None:
    with ring.stage() as stage:
        for frame in stage:
            y, x = (torch.from_dlpack(frame["image"]).amax(2) > 128).nonzero().T
            frame["boxes"] = torch.stack([x.min(), y.min(), x.max(), y.max()])[None]


def main(path: str, memory: Any = "device") -> None:
    ring = gpuring.create("boxes", stages=1, memory=memory)
    reader = ring.consumer()
    for step in detect, film:
        multiprocessing.get_context("spawn").Process(target=step, args=[ring]).start()

    for frame in reader:
        picture = np.from_dlpack(frame["image"].copy("host"))  # a reader's frame is read-only
        boxes = np.from_dlpack(frame["boxes"], device="cpu").tolist()
        for left, top, right, bottom in boxes:
            cv2.rectangle(picture, (left, top), (right, bottom), (0, 0, 255), 2)
    cv2.imwrite(path, picture)
    print(f"drew {boxes} in the last of {reader.counts.received} frames")


if __name__ == "__main__":
    main(*sys.argv[1:])
