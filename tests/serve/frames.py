"""Publishes pictures and results, through frames.c."""

import struct
import subprocess
from pathlib import Path

from server import MEMBER

WIDTH, HEIGHT = 320, 160
RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (90, 90, 90)


def picture(colour=GREY, orientation=1, patch=None):
    """patch is a box of it that is white."""
    pixels = bytearray(bytes(colour) * WIDTH * HEIGHT)
    left, top, right, bottom = patch or (0, 0, 0, 0)
    for y in range(top, bottom):
        pixels[3 * (y * WIDTH + left) : 3 * (y * WIDTH + right)] = b"\xff" * 3 * (right - left)
    return f"rgb24 {WIDTH} {HEIGHT} {orientation}", "image", bytes(pixels)


def depth(at):
    samples = [at(x, y) for y in range(HEIGHT) for x in range(WIDTH)]
    return f"gray16 {WIDTH} {HEIGHT} 1", "image", struct.pack(f"{len(samples)}H", *samples)


def tensor(values, code="f", shape=None):
    """code is the struct module's, or "bfloat"."""
    has_rows = values and isinstance(values[0], list | bytes)
    flat = [value for row in values for value in row] if has_rows else values
    shape = shape or ((len(values), len(values[0])) if has_rows else (len(values),))
    if code == "bfloat":
        kind, data = "4 16", b"".join(struct.pack("f", value)[2:] for value in flat)
    else:
        dtype = 2 if code in "efd" else 1 if code.isupper() else 0
        kind, data = (
            f"{dtype} {8 * struct.calcsize(code)}",
            struct.pack(f"{len(flat)}{code}", *flat),
        )
    return f"{kind} {' '.join(map(str, shape))}", "tensor", data


def texts(*labels):
    encoded = [label.encode() for label in labels]
    return tensor([label.ljust(max(map(len, encoded)), b"\0") for label in encoded], "B")


class Frames:
    def __init__(self, tool, name, memory=None):
        program = Path(MEMBER).with_name("frames")
        self.process = tool.start(
            name, memory or tool.memory, program=program, stdout=subprocess.PIPE
        )

    def publish(self, origin=None, **parts):
        """The origin is a ring's newest frame, and by default the same as last time."""
        if origin:
            self.process.feed(f"origin {origin}\n".encode())
        for name, (description, kind, data) in parts.items():
            self.process.feed(f"{kind} {name} {description}\n".encode() + data)
        self.process.feed(b"publish\n")
        assert self.process.stdout.readline(), self.process.messages
        return self
