"""Times round trips from Python in host memory, beside iceoryx2 (pip install iceoryx2).

Requests and replies are 16 KB, and are written in place, where only their first word is touched.
iceoryx2's calls cannot wait, so both of its ends poll.
"""

import argparse
import contextlib
import ctypes
import importlib
import math
import multiprocessing
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gpuring

WORDS = 2048
DESC = gpuring.Tensor((WORDS,), "uint64")
WARM_UP = 100


class Payload(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint64 * WORDS),)


def serve_gpuring(name: str, spin: float | None) -> None:
    for request in gpuring.server(name, spin=spin):
        memoryview(request.reserve(DESC))[0] = memoryview(request)[0] + 1
        request.reply()


def gpuring_caller(name: str, spin: float | None) -> Callable[[int], int]:
    def call(number: int) -> int:
        request = client.reserve(DESC)
        memoryview(request)[0] = number
        return memoryview(client.call(request))[0]

    client = gpuring.client(name, memory="host", spin=spin)
    return call


def iceoryx_service(name: str) -> Any:
    iceoryx = importlib.import_module("iceoryx2")
    iceoryx.set_log_level(iceoryx.LogLevel.Error)
    config = iceoryx.config.default()
    config.global_cfg.root_path = iceoryx.Path.new(os.environ["ICEORYX_ROOT"])
    node = iceoryx.NodeBuilder.new().config(config).create(iceoryx.ServiceType.Ipc)
    builder = node.service_builder(iceoryx.ServiceName.new(name))
    return builder.request_response(Payload, Payload).open_or_create()


def serve_iceoryx(name: str, spin: float | None) -> None:
    server = iceoryx_service(name).server_builder().create()
    while True:
        if request := server.receive():
            reply = request.loan_uninit()
            reply.payload().contents.words[0] = request.payload().contents.words[0] + 1
            reply.assume_init().send()
            request.delete()


def iceoryx_caller(name: str, spin: float | None) -> Callable[[int], int]:
    def call(number: int) -> int:
        request = client.loan_uninit()
        request.payload().contents.words[0] = number
        pending = request.assume_init().send()
        while not (reply := pending.receive()):
            pass
        return int(reply.payload().contents.words[0])

    service = iceoryx_service(name)
    client = service.client_builder().create()
    while not service.dynamic_config.number_of_servers:
        time.sleep(0.01)
    return call


def serve_until_interrupted(serve: Callable[..., None], *arguments: object) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        serve(*arguments)


def measure(title: str, serve: Any, caller: Any, spin: float | None, seconds: float) -> None:
    name, times = f"bench-{os.getpid()}", list[float]()
    server = multiprocessing.get_context("spawn").Process(
        target=serve_until_interrupted, args=(serve, name, spin), daemon=True
    )
    server.start()
    call, end = caller(name, spin), math.inf
    while (began := time.perf_counter()) < end:
        if call(len(times)) != len(times) + 1:
            raise AssertionError("a reply is wrong")
        times.append(1e6 * (time.perf_counter() - began))
        if len(times) == WARM_UP:
            end = began + seconds
    assert server.pid
    os.kill(server.pid, signal.SIGINT)
    server.join(5)
    server.kill()
    quantiles = statistics.quantiles(times[WARM_UP:], n=100)
    print(f"{title:20} p50 {quantiles[49]:7.1f} us  p99 {quantiles[98]:7.1f} us", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each method")
    seconds = parser.parse_args().seconds
    measure("gpuring", serve_gpuring, gpuring_caller, None, seconds)
    measure("gpuring, polling", serve_gpuring, gpuring_caller, math.inf, seconds)
    with tempfile.TemporaryDirectory() as os.environ["ICEORYX_ROOT"]:
        measure("iceoryx2, polling", serve_iceoryx, iceoryx_caller, None, seconds)


if __name__ == "__main__":
    main()
