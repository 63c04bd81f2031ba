#!/usr/bin/env python3
"""Decodes a clip flat out with NVIDIA's PyNvVideoCodec, for gpuring-bench decode --peer.

Usage: nvidia_decoder.py CLIP THREADS SECONDS

The threads share one CUDA context, have a stream each, and leave their frames on the GPU. It prints
the frames a second and the CPUs in use. It needs the packages PyNvVideoCodec and cuda-bindings.
"""

import importlib
import os
import sys
import threading
import time
import traceback

codec = importlib.import_module("PyNvVideoCodec")
cuda = importlib.import_module("cuda.bindings.driver")


def decode(clip: str, counts: list[int], index: int) -> None:
    _, context = cuda.cuDevicePrimaryCtxRetain(0)
    cuda.cuCtxSetCurrent(context)
    _, stream = cuda.cuStreamCreate(cuda.CUstream_flags.CU_STREAM_NON_BLOCKING)
    demuxer = codec.CreateDemuxer(filename=clip)
    decoder = codec.CreateDecoder(
        codec=demuxer.GetNvCodecId(),
        cudacontext=int(context),
        cudastream=int(stream),
        usedevicememory=True,
    )
    while True:
        for packet in demuxer:
            if packet.bsl:  # an empty packet would end the decoder's stream
                counts[index] += len(decoder.Decode(packet))
        demuxer = codec.CreateDemuxer(filename=clip)


def give_up(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    clip, counts, seconds = sys.argv[1], [0] * int(sys.argv[2]), float(sys.argv[3])
    answer = os.dup(1)
    os.dup2(2, 1)  # the library prints too
    threading.excepthook = give_up
    cuda.cuInit(0)
    for index in range(len(counts)):
        threading.Thread(target=decode, args=(clip, counts, index), daemon=True).start()
    while not all(counts):
        time.sleep(0.01)

    time.sleep(seconds / 3)
    frames, cpu, start = sum(counts), time.process_time(), time.monotonic()
    time.sleep(seconds)
    frames, cpu, elapsed = sum(counts) - frames, time.process_time() - cpu, time.monotonic() - start
    os.write(answer, f"{frames / elapsed} {cpu / elapsed}\n".encode())
    os._exit(0)  # the threads never end


if __name__ == "__main__":
    main()
