"""Halves the frames of image-writer with OpenCV, and checks every pixel.

./image-writer & python resize_opencv.py
"""

import sys

import cv2
import numpy as np

import gpuring

name = sys.argv[1] if len(sys.argv) > 1 else "image"
y, x, channel = np.ogrid[:360, :640, :3]

with gpuring.open(name, timeout=30) as ring, ring.consumer() as consumer:
    for frame in consumer:
        # OpenCV's wheels work on the CPU. This is the slot itself on a host ring, and one download
        # on a device ring.
        image = np.from_dlpack(frame, device="cpu")
        half = cv2.resize(image, (640, 360), interpolation=cv2.INTER_AREA)

        if not np.array_equal(half, (x + 2 * y + 64 * channel + frame.source_number) & 255):
            sys.exit(f"frame {frame.sequence} is wrong")
    received = consumer.counts.received

if received != 30:
    sys.exit(f"{received} of 30 frames came")
print(f"resized {received} frames")
