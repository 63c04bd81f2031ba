"""nvh264dec's frames through rings, between processes. `run` starts this, and it prints TAP.

    pipelines.py LOG_DIRECTORY SECONDS

The cases run side by side, since every process takes a second or two to start on a real GPU.
"""

import os
import re
import shlex
import subprocess
import sys
import threading
import time
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LOGS = Path(sys.argv[1])
DEADLINE = time.monotonic() + float(sys.argv[2])
PACK = Path(os.environ["PACK"])
ON_GPU = "ON_TEST_DRIVER" not in os.environ
CLIP = PACK / "clip.h264"
REPEATS = 25
FRAME_BYTES = 640 * 360 * 3 // 2
NOISE = re.compile(r" slot \d|cudaloader|nvenc")
CUDA = "video/x-raw(memory:CUDAMemory)"
DOWNLOAD = "cudadownload ! video/x-raw ! fdsink sync=false"
DECODE = f"filesrc location={shlex.quote(str(CLIP))} ! h264parse ! nvh264dec"
REPEAT = "filesrc location=repeated.h264 ! h264parse ! nvh264dec"
CONVERT = f"cudaconvertscale ! {CUDA},format=RGBA,colorimetry=sRGB,width=320,height=180"

PYTORCH_READER = """
import sys, gpuring, torch
torch.zeros(1, device="cuda")
with gpuring.open(sys.argv[1], timeout=None) as ring:
    for frame in ring.consumer():
        pixels = torch.from_dlpack(frame)
        assert pixels.is_cuda
        sys.stdout.buffer.write(pixels.cpu().numpy())
        del pixels
"""


class DoesNotApplyError(Exception):
    pass


class Process:
    """Keeps the CRC of each frame that a program writes to its output."""

    case = threading.local()

    def __init__(self, name, command, frame_bytes=FRAME_BYTES, **environment):
        self.log = LOGS / f"{name}.log"
        self.frames = []
        self.killed = False
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=os.environ | environment
            )
        self.case.started.append(self)
        self.reader = threading.Thread(target=self.read, args=(frame_bytes,), daemon=True)
        self.reader.start()

    def read(self, frame_bytes):
        while len(frame := self.process.stdout.read(frame_bytes)) == frame_bytes:
            self.frames.append(zlib.crc32(frame))

    def explain(self):
        lines = [line for line in self.log.read_text().splitlines() if not NOISE.search(line)]
        head = f"{self.log.name}: status {self.process.poll()}, {len(self.frames)} frames"
        return "\n".join([head, *(line[:250] for line in lines[-8:])])

    def wait_until(self, condition):
        while not condition():
            assert time.monotonic() < DEADLINE, f"timed out on {self.log.name}"
            for other in self.case.started:
                assert other.killed or not other.process.poll(), f"{other.log.name} has failed"
            running = self.reader.is_alive() or self.process.poll() is None
            assert running or condition(), f"{self.log.name} has ended"
            time.sleep(0.01)

    def succeed(self):
        self.wait_until(lambda: self.process.poll() is not None and not self.reader.is_alive())
        assert self.process.returncode == 0, f"{self.log.name} has failed"
        return self

    def kill(self):
        assert self.process.poll() is None, f"{self.log.name} has ended"
        self.killed = True
        self.process.kill()
        self.process.wait()
        self.reader.join()

    def counts(self):
        log = self.log.read_text()
        counts = {name: int(value) for name, value in re.findall(r"(\w+_bytes|waits)=(\d+)", log)}
        return counts | {"in_place": log.count(" in place"), "copied": log.count(" copying ")}


def launch(name, pipeline, frame_bytes=FRAME_BYTES, traced=False):
    libraries = os.environ["GST_LIBRARIES"]
    if traced:
        libraries = f"{PACK}/trace:{Path.cwd()}:{libraries}"
    command = [PACK / "bin/gst-launch-1.0", "-q", "--no-fault", *shlex.split(pipeline)]
    return Process(name, command, frame_bytes, GST_DEBUG="2,gpuring*:6", LD_LIBRARY_PATH=libraries)


def assert_same(frames, expected):
    wrong = [n for n, pair in enumerate(zip(frames, expected, strict=False)) if len(set(pair)) > 1]
    assert expected and frames == expected, f"{len(frames)} of {len(expected)}; wrong: {wrong[:9]}"


def need_gpu():
    if not ON_GPU:
        raise DoesNotApplyError


def the_clip_reaches_pytorch_exactly(expected):
    need_gpu()
    reader = Process(
        "torch-reader",
        [sys.executable, "-B", "-c", PYTORCH_READER, "torch"],
        PYTHONPATH=f"{PACK}/python",
        LD_LIBRARY_PATH=f"{PACK}/python:{os.environ.get('LD_LIBRARY_PATH', '')}",
    )
    writer = launch("torch-writer", f"{DECODE} ! gpuringsink ring=torch wait-consumers=1")
    writer.succeed()
    assert_same(reader.succeed().frames, expected)
    return writer.counts()


def cudaconvertscale_gives_what_it_gives_with_no_ring(expected):
    need_gpu()
    direct = launch("convert-direct", f"{DECODE} ! {CONVERT} ! {DOWNLOAD}", 320 * 180 * 4)
    reader = launch(
        "convert-reader", f"gpuringsrc ring=convert ! {CONVERT} ! {DOWNLOAD}", 320 * 180 * 4
    )
    launch("convert-writer", f"{DECODE} ! gpuringsink ring=convert wait-consumers=1").succeed()
    assert_same(reader.succeed().frames, direct.succeed().frames)
    assert len(reader.frames) == len(expected) and len(set(reader.frames)) > 10
    return reader.counts()


def no_frame_passes_through_the_host(expected):
    tail = CONVERT if ON_GPU else CUDA
    reader = launch("trace-reader", f"gpuringsrc ring=trace ! {tail} ! fakesink", traced=True)
    # A frame is copied when the ring stays full, which this one never is.
    sink = f"gpuringsink ring=trace wait-consumers=1 slots={len(expected) + 1}"
    writer = launch("trace-writer", f"{DECODE} ! {sink}", traced=True)
    wrote, read = writer.succeed().counts(), reader.succeed().counts()
    counts = {"writer": wrote, "reader": read}
    assert wrote["in_place"] + wrote["copied"] == len(expected), counts
    assert read["in_place"] + read["copied"] == len(expected), counts
    assert wrote["copied"] < 10 and read["copied"] < 10, counts
    # NVDEC is sent the compressed stream, and a kernel its constants.
    assert wrote["host_bytes"] < CLIP.stat().st_size + 4 * FRAME_BYTES, counts
    assert read["host_bytes"] < FRAME_BYTES, counts
    assert read["device_bytes"] == read["copied"] * FRAME_BYTES, counts
    # The decoder's own copy shows that the trace sees GStreamer's calls.
    copies = (len(expected) + wrote["copied"]) * FRAME_BYTES
    assert wrote["device_bytes"] >= copies, counts
    # The real libnvcuvid may copy and wait for itself.
    assert ON_GPU or (wrote["device_bytes"] == copies and wrote["waits"] < 20), counts
    return counts


def long_queues_at_both_ends_neither_hang_nor_tear(expected):
    queue = "queue max-size-buffers=40 max-size-bytes=0 max-size-time=0"
    slow = f"{queue} ! identity sleep-time=3000"
    reader = launch("queue-reader", f"gpuringsrc ring=queue ! {CUDA} ! {slow} ! {DOWNLOAD}")
    writer = launch("queue-writer", f"{DECODE} ! {queue} ! gpuringsink ring=queue wait-consumers=1")
    assert_same(reader.succeed().frames, expected)
    return {"writer": writer.succeed().counts(), "reader": reader.counts()}


def a_killed_writer_can_be_restarted(expected):
    reader = launch("kill-w-reader", f"gpuringsrc ring=w keep-waiting=true ! {CUDA} ! {DOWNLOAD}")
    sink = "gpuringsink ring=w wait-consumers=1"
    first = launch("kill-w-first", f"{REPEAT} ! identity sleep-time=50000 ! {sink}")
    reader.wait_until(lambda: len(reader.frames) >= 5)
    first.kill()
    launch("kill-w-second", f"{DECODE} ! {sink}").succeed()
    reader.wait_until(
        lambda: len(reader.frames) > len(expected) and reader.frames[-len(expected) :] == expected
    )
    reader.kill()
    before = len(reader.frames) - len(expected)
    assert_same(reader.frames[:before], (expected * REPEATS)[:before])
    return {"frames_before_the_kill": before}


def a_killed_reader_can_be_restarted(expected):
    source = f"gpuringsrc ring=r ! {CUDA}"
    first = launch("kill-r-first", f"{source} ! queue ! identity sleep-time=100000 ! {DOWNLOAD}")
    sink = "identity sleep-time=5000 ! gpuringsink ring=r wait-consumers=1"
    writer = launch("kill-r-writer", f"{REPEAT} ! {sink}")
    first.wait_until(lambda: len(first.frames) >= 2)
    first.kill()
    second = launch("kill-r-second", f"{source} ! {DOWNLOAD}")
    second.wait_until(lambda: len(second.frames) >= 30)
    second.kill()
    writer.kill()
    assert_same(first.frames, (expected * REPEATS)[: len(first.frames)])
    frames = second.frames[:30]
    assert any((expected * 2)[n : n + 30] == frames for n in range(len(expected)))
    return {"frames_before_the_kill": len(first.frames)}


CASES = [
    the_clip_reaches_pytorch_exactly,
    cudaconvertscale_gives_what_it_gives_with_no_ring,
    no_frame_passes_through_the_host,
    long_queues_at_both_ends_neither_hang_nor_tear,
    a_killed_writer_can_be_restarted,
    a_killed_reader_can_be_restarted,
]


def report(number, case, expected):
    name = f"{number} - {case.__name__.replace('_', ' ')}"
    start = time.monotonic()
    Process.case.started = []
    try:
        counts = case(expected)
    except DoesNotApplyError:
        return f"ok {name} # SKIP does not apply: the test driver runs no kernels"
    except Exception:  # noqa: BLE001 (it is reported, with the logs)
        details = [traceback.format_exc(limit=-3), *map(Process.explain, Process.case.started)]
        return f"not ok {name}\n" + re.sub("(?m)^", "# ", "\n".join(details))
    finally:
        for process in Process.case.started:
            process.process.kill()
    return f"ok {name}\n# {time.monotonic() - start:.1f} s: {counts}"


def expected_frames():
    """FFmpeg's, or those of fake-nvcuvid.c."""
    decoded = [int(crc, 16) for crc in Path(f"{CLIP}.crc").read_text().split()]
    if ON_GPU:
        return decoded
    return [zlib.crc32(bytes([n % 100]) * FRAME_BYTES) for n in range(len(decoded))]


def main():
    expected = expected_frames()
    Path("repeated.h264").write_bytes(CLIP.read_bytes() * REPEATS)
    failed = False
    print(f"1..{len(CASES)}", flush=True)
    with ThreadPoolExecutor(len(CASES)) as pool:
        for result in [pool.submit(report, n, case, expected) for n, case in enumerate(CASES, 1)]:
            print(result.result(), flush=True)
            failed |= result.result().startswith("not")
    return failed


if __name__ == "__main__":
    sys.exit(main())
