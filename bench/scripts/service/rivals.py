"""The same service without gpuring, tuned for this one model.

Cameras shrink their frames to the model's size before they share them, in buffers that are mapped
once. They announce each on one pipe. They are spared any message that gives a buffer back, and any
handling of crashes, new cameras or changes of size.
"""

import ctypes
import functools
import importlib
import itertools
import mmap
import os
import struct
import threading
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import torch
from common import MEAN, SIZE, STD, Service, Sources, classifier
from feed import packets_from, url
from torch.nn.functional import interpolate

SLOTS = 8
_NOTICE = struct.Struct("II")  # camera and packet number


def _picture_rows(height: int, width: int) -> slice:
    rows = round(SIZE * height / width)
    return slice((SIZE - rows) // 2, (SIZE + rows) // 2)


class _Rival(Service):
    def __init__(self, context: Any, ports: list[int], device: str) -> None:
        super().__init__(context, ports, device)
        self._notices, self._notify = os.pipe()
        self._results, self._report = context.Pipe(duplex=False)

    def announce(self, camera: int, number: int) -> None:
        os.write(self._notify, _NOTICE.pack(camera, number))

    def serve(self, pool: Any, as_nchw: Callable[[Any], Any]) -> None:
        """pool has cameras x slots pictures, with levels from 0 to 255."""
        pictures = torch.zeros_like(pool[:, 0], device=self.device)
        mean, std = (
            255 * torch.tensor(v).view(3, 1, 1).half().to(self.device) for v in (MEAN, STD)
        )
        classify = classifier(lambda: (as_nchw(pictures) - mean) / std, self.device)
        rows, slots = list(pictures), [list(camera) for camera in pool]
        while True:
            newest = dict(_NOTICE.iter_unpack(os.read(self._notices, 8192 * _NOTICE.size)))
            for camera, number in newest.items():
                rows[camera].copy_(slots[camera][number % SLOTS], non_blocking=True)
            self._report.send((list(newest.items()), classify().tolist()))

    def results(self) -> Iterator[Sources]:
        while True:
            yield self._results.recv()[0]


class OnTorchMultiprocessing(_Rival):
    """One process decodes with NVIDIA's PyNvVideoCodec, with a thread and a stream for each camera,
    and writes into a CUDA tensor that torch.multiprocessing has shared.
    """

    def __init__(self, context: Any, ports: list[int], device: str) -> None:
        super().__init__(context, ports, device)
        self._pools = context.SimpleQueue()

    def camera_jobs(self) -> list[Callable[[], object]]:
        return [self._decode_all]

    def _decode_all(self) -> None:
        shape = (len(self.ports), SLOTS, 3, SIZE, SIZE)
        pool = torch.full(shape, 114, dtype=torch.half, device="cuda")
        self._pools.put(pool)
        codec = importlib.import_module("PyNvVideoCodec")
        _, context = importlib.import_module("cuda.bindings.driver").cuCtxGetCurrent()
        for camera, slots in enumerate(pool):
            threading.Thread(target=self._decode, args=(codec, int(context), camera, slots)).start()

    def _decode(self, codec: Any, context: int, camera: int, slots: Any) -> None:
        stream, done, numbers = (
            torch.cuda.Stream(),
            torch.cuda.Event(blocking=True),
            itertools.count(),
        )
        torch.cuda.set_stream(stream)
        stream.synchronize()  # which makes the context current
        decoder = codec.CreateDecoder(
            codec=codec.cudaVideoCodec.H264,
            cudacontext=context,
            cudastream=stream.cuda_stream,
            usedevicememory=True,
            outputColorType=codec.OutputColorType.RGBP,
            latency=codec.DisplayDecodeLatencyType.ZERO,
        )
        for data in packets_from(self.ports[camera]):
            packet = codec.PacketData()
            packet.bsl_data, packet.bsl = (
                ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value,
                len(data),
            )
            packet.decode_flag = codec.VideoPacketFlag.ENDOFPICTURE
            for frame in decoder.Decode(packet):
                image, number = torch.from_dlpack(frame), next(numbers)
                picture = slots[number % SLOTS, None, :, _picture_rows(*image.shape[1:])]
                picture.copy_(interpolate(image[None].half(), picture.shape[2:], mode="bilinear"))
                done.record()
                done.synchronize()
                self.announce(camera, number)

    def infer(self) -> None:
        self.serve(self._pools.get(), lambda pictures: pictures)


class OnSharedMemory(_Rival):
    """A process for each camera decodes with OpenCV on one thread, into pinned shared memory."""

    def __init__(self, context: Any, ports: list[int], device: str) -> None:
        super().__init__(context, ports, device)
        memory = mmap.mmap(-1, len(ports) * SLOTS * SIZE * SIZE * 3)
        self._pool = torch.frombuffer(memory, dtype=torch.uint8).view(-1, SLOTS, SIZE, SIZE, 3)
        self._pool.fill_(114)

    def camera_jobs(self) -> list[Callable[[], object]]:
        return [functools.partial(self._decode, camera) for camera in range(len(self.ports))]

    def _decode(self, camera: int) -> None:
        cv2.setNumThreads(1)
        source = cv2.VideoCapture(
            url(self.ports[camera]), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]
        )
        slots, image = self._pool[camera].numpy(), None
        for number in itertools.count():
            image = source.read(image)[1]
            picture = slots[number % SLOTS, _picture_rows(*image.shape[:2])]
            cv2.cvtColor(cv2.resize(image, picture.shape[1::-1]), cv2.COLOR_BGR2RGB, picture)
            self.announce(camera, number)

    def infer(self) -> None:
        if self.device == "cuda":
            pool = self._pool
            torch.cuda.check_error(
                torch.cuda.cudart().cudaHostRegister(pool.data_ptr(), pool.nbytes, 0)
            )
        self.serve(self._pool, lambda pictures: pictures.permute(0, 3, 1, 2).contiguous())
