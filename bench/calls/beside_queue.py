"""Times round trips from Python, beside torch.multiprocessing.Queue, in the same processes.

Each request is a float32 tensor of 16 KB to 4 MB, and its reply is 2x + 1. A time runs from a
finished request to a finished reply. Between calls, the client checks the reply and makes the next
request on the GPU. With no GPU, everything is in host memory.
"""

import argparse
import contextlib
import os
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.multiprocessing

import gpuring

CLIENTS = 4
SMALLEST, LARGEST = 4096, 1 << 20  # elements
SLOW_CYCLES = 400_000_000  # 200 ms
PATIENCE = 20
WARM_UP = 20

# What each client does. A neighbour's request follows a slow kernel. A bystander runs that kernel
# and never calls, which shows what the GPU's own time-slicing costs.
PLANS = {
    "1 client": ["any"],
    "4 clients": ["any"] * 4,
    "1 client, 16 KB": ["small"],
    "1 client, 4 MB": ["large"],
    "beside a neighbour's 200 ms kernel": ["any", "neighbour"],
    "beside a bystander's 200 ms kernel": ["any", "bystander"],
}


class Process:
    """What every process is given."""

    def __init__(self, context: Any, seconds: float) -> None:
        self.name, self.seconds = f"bench-{os.getpid()}", seconds
        self.requests, self.results = context.Queue(), context.Queue()
        self.replies = [context.Queue() for _ in range(CLIENTS)]
        self.orders = [context.Queue() for _ in range(CLIENTS + 1)]
        self.serving = context.RawValue("b")

    def start(self) -> None:
        torch.set_num_threads(1)
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.sync = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        model(torch.ones(1, device=self.device))

    def serve(self) -> None:
        self.start()
        with gpuring.server(self.name) as server:
            self.results.put(self.device)
            while method := self.orders[CLIENTS].get():
                if method == "queue":
                    self.serve_queue()
                while method == "gpuring" and self.serving.value:
                    with contextlib.suppress(TimeoutError):
                        for requests in server.batches(timeout=0.05):
                            for request in requests:
                                request.reply(model(torch.from_dlpack(request)))
                self.results.put(None)

    def serve_queue(self) -> None:
        while order := self.requests.get():
            self.replies[order[0]].put(model(order[1]))
            del order

    def be_client(self, index: int) -> None:
        def through_queue(x: torch.Tensor) -> Any:
            self.requests.put((index, x))
            return self.replies[index].get(timeout=PATIENCE)

        def through_gpuring(x: torch.Tensor) -> Any:
            return torch.from_dlpack(client.call(x, timeout=PATIENCE))

        self.start()
        with gpuring.client(
            self.name, memory="host" if self.device == "cpu" else "device"
        ) as client:
            self.results.put(self.device)
            while order := self.orders[index].get():
                call = through_queue if order[0] == "queue" else through_gpuring
                try:
                    self.results.put(self.time_calls(call, order[1]))
                except Exception as error:  # noqa: BLE001 - the other cases can still run
                    self.results.put(repr(error))

    def time_calls(self, call: Callable[[torch.Tensor], Any], role: str) -> list[float]:
        times: list[float] = []
        is_slow = role in ("neighbour", "bystander")
        end = time.monotonic() + self.seconds
        while len(times) < WARM_UP if role == "warm" else time.monotonic() < end:
            size = SMALLEST if role == "small" else random.randint(SMALLEST, LARGEST)
            value = float(random.randrange(1000))
            x = torch.full(
                (LARGEST if role in ("large", "warm") else size,), value, device=self.device
            )
            self.sync()
            if is_slow and self.device == "cuda":
                torch.cuda._sleep(SLOW_CYCLES)
            elif is_slow:
                time.sleep(0.2)
            if role == "bystander":
                self.sync()
                continue
            began = time.perf_counter()
            y = call(x)
            self.sync()
            times.append(time.perf_counter() - began)
            if y.shape != x.shape or bool((y != 2 * value + 1).any()):
                raise AssertionError("a reply is wrong")
            del y
        return [] if is_slow else times

    def run(self, method: str, roles: list[str]) -> list[float]:
        """Gives sorted milliseconds."""
        self.serving.value = 1
        self.orders[CLIENTS].put(method)
        for orders, role in zip(self.orders, roles, strict=False):
            orders.put((method, role))
        results = [self.results.get(timeout=self.seconds + 2 * PATIENCE) for _ in roles]
        self.serving.value = 0
        if method == "queue":
            self.requests.put(None)
        self.results.get(timeout=PATIENCE)
        for failure in filter(lambda result: isinstance(result, str), results):
            print(f"{method} failed: {failure}", flush=True)
        return sorted(1e3 * t for result in results if isinstance(result, list) for t in result)


def model(x: torch.Tensor) -> torch.Tensor:
    return x * 2 + 1


def compare(shared: Process) -> bool:
    """Gives whether every case ran."""
    for method in "gpuring", "queue":
        shared.run(method, ["warm"] * CLIENTS)
    for title, roles in PLANS.items():
        medians = []
        for method in "gpuring", "queue":
            if not (times := shared.run(method, roles)):
                return False
            medians.append(statistics.median(times))
            ratio = f"  gpuring takes {medians[0] / medians[1]:.2f} of that" if medians[1:] else ""
            print(
                f"{title:35} {method:8}{len(times):6} calls  p50 {medians[-1]:6.3f}"
                f"  p99 {times[len(times) * 99 // 100]:7.3f}  max {times[-1]:7.3f} ms{ratio}",
                flush=True,
            )
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each case and method")
    context = torch.multiprocessing.get_context("spawn")
    shared = Process(context, parser.parse_args().seconds)
    processes = [context.Process(target=shared.be_client, args=[i]) for i in range(CLIENTS)]
    processes.append(context.Process(target=shared.serve))
    try:
        for process in processes:
            process.start()
        devices = {shared.results.get(timeout=6 * PATIENCE) for _ in processes}
        print(f"PyTorch {torch.__version__} on {', '.join(devices)}", flush=True)
        return 0 if compare(shared) else 1
    finally:
        for orders in shared.orders:
            orders.put(None)
        for process in processes:
            process.join(3)
            process.kill()


if __name__ == "__main__":
    raise SystemExit(main())
