"""Times one PyTorch tensor's way from a producer process to a consumer process.

The producer fills a tensor with a kernel and hands it over. The consumer sums it, reads the sum and
checks it. "launch" runs from the fill's launch to that result, and "total" also counts getting the
memory to fill. "arrival" runs from the launch until the consumer has the tensor, so the rest is the
consumer's own sum. The methods take turns in the same two processes, with one frame in flight.
"""

import argparse
import importlib.util
import json
import os
import statistics
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy
import torch
import torch.multiprocessing

import gpuring

TURN = 50  # frames of one method in a row; the first turn of each does not count
LEAD_IN = 10  # frames before each turn, in which its stream becomes regular again
LEGACY_STREAM = 1  # PyTorch's default one, as DLPack names it
PAUSE = 0.001  # seconds between frames, in which the consumer falls asleep
TIMEOUT = 120
SLOTS = 10
COLUMNS = {
    "launch p50": "p50_us",
    "launch p99": "p99_us",
    "total p50": "total_p50_us",
    "arrival p50": "arrival_p50_us",
}
now = time.monotonic_ns  # one clock for all processes


class Sample(NamedTuple):
    launch_ns: int
    total_ns: int
    arrival_ns: int


class Method:
    """Made before the fork, so it starts no CUDA. The consumer calls join() and receive()."""

    keeps_last = True  # the last tensor lives until the next has come, as in a plain loop

    def __init__(self, context: Any, memory: Any, elements: int) -> None:
        self.memory, self.elements = memory, elements
        self.device = "cuda" if memory == "device" else "cpu"

    def start(self) -> None:
        """Runs in the producer."""

    def join(self) -> None:
        """Runs in the consumer."""

    def send(self, value: int) -> int:
        """Fills and sends a tensor, and gives the time of the launch."""
        raise NotImplementedError

    def receive(self) -> Any:
        raise NotImplementedError

    def result(self, tensor: Any) -> float:
        return float(tensor.sum().item())

    def empty(self) -> Any:
        return torch.empty(self.elements, device=self.device)


class Ring(Method):
    """Writes in the slot, with the default options."""

    early = False
    spin: float | None = None

    def __init__(self, context: Any, memory: Any, elements: int) -> None:
        super().__init__(context, memory, elements)
        self.name = f"handoff-{os.getpid()}-{type(self).__name__}"
        self.desc = gpuring.Tensor((elements,), "float32")

    def stream(self) -> Any:
        return None

    def start(self) -> None:
        ring = gpuring.create(self.name, self.desc.nbytes, slots=SLOTS, memory=self.memory)
        self.producer = ring.producer(stream=self.stream())
        self.producer.wait_consumers(1, TIMEOUT)

    def join(self) -> None:
        ring = gpuring.open(self.name, TIMEOUT)
        self.consumer = ring.consumer(stream=self.stream(), early=self.early, spin=self.spin)

    def send(self, value: int) -> int:
        with self.producer.reserve(self.desc) as frame:
            tensor = torch.from_dlpack(frame)
            launch = now()
            tensor.fill_(value)
        return launch

    def receive(self) -> Any:
        return torch.from_dlpack(next(self.consumer))


class RingOnStream(Ring):
    """Promises that only the current stream uses the frames."""

    def stream(self) -> Any:
        return torch.cuda.current_stream() if self.memory == "device" else None


class RingEarly(RingOnStream):
    """Also queues the consumer's kernel while the producer's is still to run."""

    early = True


class RingSpinning(RingEarly):
    """Also spends a core on never sleeping, which no rival here does."""

    spin = 1.0


class RingGraph(Ring):
    """The consumer's sum is a CUDA graph, which the frame starts."""

    keeps_graph = True

    def join(self) -> None:
        super().join()
        tensor, self.total = self.empty(), torch.zeros(()).pin_memory()
        tensor.sum()
        graph = torch.cuda.CUDAGraph(keep_graph=self.keeps_graph)
        with torch.cuda.graph(graph):
            self.total.copy_(tensor.sum(), non_blocking=True)
        self.drive, self.own_stream = (
            self.consumer.drive(graph, tensor),
            torch.cuda.current_stream(),
        )

    def receive(self) -> Any:
        return next(self.drive)

    def result(self, tensor: Any) -> float:
        self.own_stream.synchronize()
        return float(self.total.item())


class RingReplay(RingGraph):
    """The same with PyTorch's default graph, which only its replay() can start."""

    keeps_graph = False


class RingPublish(Ring):
    """Copies in a tensor that already exists."""

    def send(self, value: int) -> int:
        tensor = self.empty()
        launch = now()
        self.producer.publish(tensor.fill_(value))
        return launch


class Queue(Method):
    """torch.multiprocessing.Queue, as its manual uses it."""

    def __init__(self, context: Any, memory: Any, elements: int) -> None:
        super().__init__(context, memory, elements)
        self.queue = context.Queue()

    def send(self, value: int) -> int:
        tensor = self.empty()
        launch = now()
        self.queue.put(tensor.fill_(value))
        return launch

    def receive(self) -> Any:
        return self.queue.get(timeout=TIMEOUT)


class Pool(Method):
    """The tuned PyTorch way: share tensors once, then synchronise and send an index.

    It is spared the message that would give each tensor back.
    """

    def __init__(self, context: Any, memory: Any, elements: int) -> None:
        super().__init__(context, memory, elements)
        self.reader, self.writer = context.Pipe(duplex=False)
        self.index = 0

    def start(self) -> None:
        self.tensors = [self.empty().share_memory_() for _ in range(SLOTS)]
        self.writer.send(self.tensors)

    def join(self) -> None:
        self.tensors = self.reader.recv()

    def send(self, value: int) -> int:
        self.index = (self.index + 1) % SLOTS
        launch = now()
        self.tensors[self.index].fill_(value)
        if self.memory == "device":
            torch.cuda.current_stream().synchronize()
        self.writer.send_bytes(bytes([self.index]))
        return launch

    def receive(self) -> Any:
        return self.tensors[self.reader.recv_bytes()[0]]


class HoloMQ(Method):
    """NVIDIA's library for the same job, with its defaults. It writes in a lent buffer."""

    keeps_last = False  # which might be over its limit of borrowed samples

    def __init__(self, context: Any, memory: Any, elements: int) -> None:
        super().__init__(context, memory, elements)
        self.topic, self.started = f"handoff{os.getpid()}", context.Event()

    def connect(self, publishes: bool) -> Any:
        import holomq

        self.empty().sum().item()  # PyTorch makes the CUDA context
        self.client = holomq.Client(self.topic, self.elements, publishes)
        return self.client.endpoint

    def start(self) -> None:
        self.publisher = self.connect(publishes=True)
        self.started.set()
        self.publisher.wait_for_subscribers(TIMEOUT)

    def join(self) -> None:
        self.started.wait(TIMEOUT)
        self.subscriber = self.connect(publishes=False)

    def send(self, value: int) -> int:
        loan = self.publisher.loan((self.elements,), numpy.float32)
        with loan.write(stream=LEGACY_STREAM) as buffer:
            tensor = torch.from_dlpack(buffer)
            launch = now()
            tensor.fill_(value)
            del tensor
        self.publisher.emit(loan)
        return launch

    def receive(self) -> Any:
        return torch.from_dlpack(self.subscriber.receive(TIMEOUT).data)


METHODS = {
    "gpuring": Ring,
    "gpuring-stream": RingOnStream,
    "gpuring-early": RingEarly,
    "gpuring-spin": RingSpinning,
    "gpuring-graph": RingGraph,
    "gpuring-replay": RingReplay,
    "gpuring-publish": RingPublish,
    "torch-queue": Queue,
    "torch-pool": Pool,
    "holomq": HoloMQ,
}


def schedule(names: Iterable[str], frames: int) -> Iterator[tuple[str, int, bool]]:
    """Each frame's method and value, and whether it counts. No slot gets a value twice running."""
    for start in range(-TURN, frames, TURN):
        for name in names:
            for number in range(start - LEAD_IN, min(start + TURN, frames)):
                yield name, number % 13 + 1, number >= start >= 0


def consume(methods: dict[str, Method], frames: int, results: Any) -> None:
    for method in methods.values():
        method.join()
    for name, _, _ in schedule(methods, frames):
        tensor = methods[name].receive()
        arrival = now()
        total = methods[name].result(tensor)
        results.send((arrival, now(), total))
        if not methods[name].keeps_last:
            del tensor
    methods.clear()


def measure(
    names: list[str], memory: str, elements: int, frames: int, rate: float | None
) -> list[dict[str, Any]]:
    torch.set_num_threads(1)
    context = torch.multiprocessing.get_context("fork")
    methods = {name: METHODS[name](context, memory, elements) for name in names}
    results, writer = context.Pipe(duplex=False)
    consumer = context.Process(target=consume, args=(methods, frames, writer), daemon=True)
    consumer.start()
    writer.close()
    if memory == "device" and not torch.cuda.is_available():  # asking must follow the fork
        raise SystemExit("PyTorch finds no GPU: try --memory host")
    for method in methods.values():
        method.start()

    times: dict[str, list[Sample]] = {name: [] for name in methods}
    for name, value, counts in schedule(methods, frames):
        # As with a camera, the next frame is due at a time that does not depend on the last.
        time.sleep(PAUSE if rate is None else -time.monotonic() % (1 / rate))
        begin = now()
        launch = methods[name].send(value)
        arrival, end, total = results.recv()
        if abs(total / elements - value) > 1e-4:
            raise SystemExit(f"{name} delivered a wrong tensor")
        if counts:
            times[name].append(Sample(end - launch, end - begin, arrival - launch))
    consumer.join(5)
    return [summarise(name, samples) for name, samples in times.items()]


def summarise(name: str, samples: list[Sample]) -> dict[str, Any]:
    launch, total, arrival = ([ns / 1e3 for ns in column] for column in zip(*samples, strict=True))
    return {
        "scenario": "python",
        "method": name,
        "p50_us": round(statistics.median(launch), 1),
        "p99_us": round(statistics.quantiles(launch, n=100, method="inclusive")[98], 1),
        "total_p50_us": round(statistics.median(total), 1),
        "arrival_p50_us": round(statistics.median(arrival), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", choices=["device", "host"], default="device")
    parser.add_argument("--size", type=int, default=3 << 20, help="bytes (default 3 MiB)")
    parser.add_argument("--frames", type=int, default=500, help="of each method (default 500)")
    parser.add_argument("--rate", type=float, help="frames a second (default: 1 ms apart)")
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, help="default: all, and holomq if it is installed"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.size < 4 or options.frames < 2:
        parser.error("it takes at least 4 bytes and 2 frames")

    if options.rate is not None and not options.rate > 0:
        parser.error("the rate must be above 0")
    left_out = set() if importlib.util.find_spec("holoscan") else {"holomq"}
    if options.memory == "host":
        left_out = {"gpuring-graph", "gpuring-replay", "holomq"}
    names = options.methods or [name for name in METHODS if name not in left_out]

    results = measure(names, options.memory, options.size // 4, options.frames, options.rate)
    gpu = torch.cuda.get_device_name() if options.memory == "device" else None
    machine = {"gpu": gpu, "torch": torch.__version__, "size": options.size}
    if options.json:
        print(json.dumps({"machine": machine, "results": results}, indent=2))
        return
    print(f"{gpu or 'host memory'}, PyTorch {torch.__version__}, {options.size} bytes, in us")
    print(f"{'':16}" + "".join(f"{title:>13}" for title in COLUMNS))
    for row in results:
        print(f"{row['method']:16}" + "".join(f"{row[field]:13}" for field in COLUMNS.values()))


if __name__ == "__main__":
    main()
