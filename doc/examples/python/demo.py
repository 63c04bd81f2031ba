"""Runs service.py on four pretend cameras, shows it in a browser, and checks every result.

The detector and the classifier see only pixels. This program knows what each frame showed.
"""

import argparse
import collections
import contextlib
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import service

import gpuring

STARTS = {"cam0": 0, "cam1": 40, "cam2": 80, "cam3": 120}  # each camera's place in the scene
PATIENCE = 60  # seconds that a camera may go without a result


@contextlib.contextmanager
def running(*command: str) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that Ctrl-C does not reach, and that ends with this one, even if that is killed."""
    tied = ["setpriv", "--pdeathsig", "KILL", *command]
    with subprocess.Popen(tied, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def check(result: gpuring.Frame) -> str:
    """Compares a result with what its frame showed, and gives the camera's name."""
    origin = result.origin
    assert origin
    box, channel = service.scene(STARTS[origin.ring] + origin.id.sequence)
    boxes, labels = np.asarray(result["boxes"]), np.asarray(result["labels"]).tolist()
    if labels != [channel] or boxes.shape != (1, 4) or not np.allclose(boxes, box, atol=1):
        sys.exit(
            f"demo: frame {origin.id.sequence} of {origin.ring} showed class {channel} at {box},"
            f" but its result is {labels} at {boxes.tolist()}"
        )
    return origin.ring


class Service:
    """The service's processes, and the number of each camera's results that were right."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack = stack
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.checked: collections.Counter[str] = collections.Counter()
        self.stopping = False

    def stop(self, *_: object) -> None:
        self.stopping = True

    def start(self, *role: str) -> None:
        process = running(sys.executable, service.__file__, *role)
        self.processes[" ".join(role[:2])] = self.stack.enter_context(process)

    def goes_on(self) -> bool:
        for name, process in self.processes.items():
            if process.poll() is not None:
                sys.exit(f"demo: the process `{name}` ended, with status {process.returncode}")
        return not self.stopping

    def results(self) -> Iterator[None]:
        """Starts the processes, and pauses after each result that it has checked."""
        self.start("detect")
        self.start("classify")
        while not {"crops", "classes"} <= set(gpuring.ls()):
            if not self.goes_on():
                return
            time.sleep(0.05)
        # It joins before there is a camera, and is lossless, so no result escapes it.
        reader = self.stack.enter_context(gpuring.open("classes", PATIENCE).consumer())
        for name, start in STARTS.items():
            self.start("camera", name, str(start))
        heard = dict.fromkeys(STARTS, time.monotonic())
        while self.goes_on():
            for name, last in heard.items():
                if time.monotonic() - last > PATIENCE:
                    sys.exit(f"demo: {name} has had no result for {PATIENCE} s")
            try:
                with reader.acquire(0.2) as result:
                    name = check(result)
            except (TimeoutError, gpuring.ProducerCrashedError):  # goes_on() names the dead
                continue
            heard[name] = time.monotonic()
            self.checked[name] += 1
            yield


def show(demo: Service, tool: str, folder: Path, seconds: float, keep_running: bool) -> None:
    print("Four cameras -> detect (a box around what is bright) -> classify (its colour)")
    results = demo.results()
    if not any(len(demo.checked) == len(STARTS) for _ in results):
        sys.exit("demo: stopped before every camera had a result")
    on_gpu = gpuring.stat("cam0").memory == "device"
    print("The frames are", "on the GPU." if on_gpu else "in host memory, for want of a GPU.")
    print(f"Checking results for {seconds:g} s. This page shows the pictures and their boxes:")

    token = folder / ".token"
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    page = running(tool, "serve", "--listen", "127.0.0.1:0", "--token-file", str(token))
    demo.stack.enter_context(page)  # it prints its address, or why it cannot run

    start = time.monotonic()
    for _ in results:
        if time.monotonic() - start > seconds:
            break
    print("\n$ gpuring why")
    recent = f"{time.monotonic() - start + 0.1:.1f}"  # which leaves out the processes' start
    with running(tool, "why", "--seconds", recent) as why:
        for _ in results:  # or this reader would be the stall that it reports
            if why.poll() is not None:
                break
        if why.wait():
            sys.exit("demo: gpuring why failed")
    if keep_running and demo.goes_on():
        print("\nIt runs until Ctrl-C. In another terminal, try:\n")
        print(f"    GPURING_DIR={shlex.quote(str(folder))} {shlex.quote(tool)} top")
        for _ in results:
            pass
    counts = ", ".join(f"{demo.checked[name]} of {name}" for name in STARTS)
    print(f"\nAll {demo.checked.total()} results had the right box and colour: {counts}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="how long to run (default 20)")
    parser.add_argument("--keep-running", action="store_true", help="then go on, until Ctrl-C")
    options = parser.parse_args()
    if not options.seconds >= 0:
        parser.error("--seconds must be 0 or more")
    tool = shutil.which("gpuring") or sys.exit("demo: the gpuring command is not on the PATH")
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    # In a folder of their own, the demo's rings do not mix with real cameras.
    with tempfile.TemporaryDirectory(prefix="gpuring-") as folder, contextlib.ExitStack() as stack:
        os.environ["GPURING_DIR"] = folder
        gpuring.label_process("check")
        demo = Service(stack)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, demo.stop)
        show(demo, tool, Path(folder), options.seconds, options.keep_running)


if __name__ == "__main__":
    main()
