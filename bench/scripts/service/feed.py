"""Live cameras on loopback: each plays an H.264 clip to one client, and notes when it sends.

The stream is IVF over TCP. Each packet comes with its length, so no reader waits for the next one.
"""

import contextlib
import ctypes
import itertools
import math
import socket
import struct
import threading
import time
from collections.abc import Iterator
from typing import Any

import cv2

RATE = 30
REMEMBERED = 1024  # packets of each camera
_FILE_HEADER = struct.Struct("<4sHH4sHHIII4x")
_PACKET_HEADER = struct.Struct("<IQ")


class Feed:
    """Made before the fork. One process serves, and any may ask when a packet was sent."""

    def __init__(self, context: Any, clip: str, cameras: int) -> None:
        self._clip = clip
        self._listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(cameras)]
        self.ports = [listener.getsockname()[1] for listener in self._listeners]
        self._sent = context.RawArray(ctypes.c_double, cameras * REMEMBERED)
        self.in_step = context.RawValue(ctypes.c_bool)  # or else spread evenly over a period

    def sent_at(self, camera: int, number: int) -> float:
        return float(self._sent[camera * REMEMBERED + number % REMEMBERED])

    def serve(self) -> None:
        clip = cv2.VideoCapture(self._clip, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        size = int(clip.get(cv2.CAP_PROP_FRAME_WIDTH)), int(clip.get(cv2.CAP_PROP_FRAME_HEIGHT))
        header = _FILE_HEADER.pack(b"DKIF", 0, _FILE_HEADER.size, b"H264", *size, RATE, 1, 0)
        packets = []
        while (packet := clip.read()[1]) is not None:
            packets.append(packet.tobytes())
        for camera in range(len(self.ports)):
            threading.Thread(target=self._play, args=(camera, header, packets)).start()

    def _play(self, camera: int, header: bytes, packets: list[bytes]) -> None:
        with self._listeners[camera].accept()[0] as client, contextlib.suppress(ConnectionError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.sendall(header)
            first = math.ceil(time.monotonic() * RATE)
            for number, packet in enumerate(itertools.cycle(packets)):
                phase = 0 if self.in_step.value else camera / len(self.ports)
                time.sleep(max(0, (first + number + phase) / RATE - time.monotonic()))
                self._sent[camera * REMEMBERED + number % REMEMBERED] = time.monotonic()
                client.sendall(_PACKET_HEADER.pack(len(packet), number) + packet)


def url(port: int) -> str:
    return f"tcp://127.0.0.1:{port}"


def packets_from(port: int) -> Iterator[bytes]:
    with socket.create_connection(("127.0.0.1", port)).makefile("rb") as stream:
        stream.read(_FILE_HEADER.size)
        while header := stream.read(_PACKET_HEADER.size):
            yield stream.read(_PACKET_HEADER.unpack(header)[0])
