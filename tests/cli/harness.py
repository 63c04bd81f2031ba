"""Runs the real tool as separate processes, in a ring directory of its own."""

import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
MEDIA = Path(os.environ.get("GPURING_MEDIA", "/nonexistent"))
PATIENCE = 60  # seconds; only a hang gets near it
STRANGER = 65534  # a user and a group


def eventually(condition):
    """Gives the condition's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def files_up_to(size):
    """A preexec_fn that stands in for a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def gpu_memory():
    """The bytes in use on the whole card."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query).split())) << 20


def as_stranger(*command, groups=(), **options):
    """Runs a command as another user, to its end."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as a second user")
    identity = {"user": STRANGER, "group": STRANGER, "extra_groups": groups}
    return subprocess.run(command, capture_output=True, check=False, **identity, **options)


class Process(subprocess.Popen):
    log: Path

    @property
    def messages(self):
        return self.log.read_text()

    def finish(self, code=0):
        """Waits for the exit code, and gives what went to standard error."""
        assert self.wait(PATIENCE) == code, self.messages
        assert not re.search("Sanitizer|runtime error", self.messages)  # which also exit with 1
        return self.messages

    def says(self, text):
        eventually(lambda: text in self.messages or self.poll() is not None)
        assert text in self.messages

    def camera_events(self):
        """What `gpuring cameras` has said, as pairs of a camera's name and a text."""
        lines = r"^gpuring cameras: (?:\d+ cameras: (.*) \[(.*)\]|(\S+): (.*))\n"
        return [
            (name, shared or own)
            for shared, names, single, own in re.findall(lines, self.messages, re.MULTILINE)
            for name in (names or single).split(", ")
        ]

    def cameras_that(self, text):
        """A camera's name, for each time that this was said of it."""
        return [name for name, said in self.camera_events() if text in said]

    def feed(self, data):
        self.stdin.write(data)
        self.stdin.flush()

    def _status(self, field):
        return re.search(rf"{field}:\s*(\S+)", Path(f"/proc/{self.pid}/status").read_text())[1]

    def interrupt(self, number=signal.SIGINT, code=0):
        """Sends Ctrl-C once the process is ready for it and asleep, and expects a clean end."""
        eventually(lambda: int(self._status("SigCgt"), 16) >> (signal.SIGALRM - 1) & 1)
        eventually(lambda: self._status("State") == "S")
        self.send_signal(number)
        return self.finish(code)

    def open_files(self):
        """The path and size of each."""
        files = []
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # it has just closed
                files.append((os.readlink(link), link.stat().st_size))
        return files

    def pause(self):
        self.send_signal(signal.SIGSTOP)
        eventually(lambda: self._status("State") == "T")

    @property
    def frames(self):
        """The count in the closing summary."""
        return int(re.search(r"(?:sent|received|recorded) (\d+) frame", self.messages)[1])

    @property
    def skipped(self):
        return int(re.search(r"(\d+) skipped", self.messages)[1])


class Terminal:
    """A pseudo-terminal, and everything that has been written to it."""

    def __init__(self, rows=40, columns=100):
        self.master, self.fd = pty.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.seen = b""

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.seen += os.read(self.master, 65536)
        return self.seen.decode(errors="replace")

    def shows(self, text):
        eventually(lambda: text in self.read())

    def close(self):
        os.close(self.master)
        os.close(self.fd)


class Tool:
    def __init__(self, folder, memory, environment):
        self.path = os.environ["GPURING_TOOL"]
        self.folder = folder
        self.memory = memory
        self.rings = folder / "rings"
        self.rings.mkdir()
        self.env = {**os.environ, "GPURING_DIR": str(self.rings), "TERM": "xterm", **environment}
        self.env["XDG_CONFIG_HOME"] = str(folder / "config")
        self.processes = []

    def start(self, *arguments, program=None, env=None, **options):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as messages:
            options = {"stdin": subprocess.PIPE, "stderr": messages, **options}
            words = [word if isinstance(word, bytes) else str(word) for word in arguments]
            process = Process(
                [program or self.path, *words],
                env={**self.env, **(env or {})},
                cwd=self.folder,
                **options,
            )
        process.log = log
        self.processes.append(process)
        return process

    def run(self, *arguments, code=0, data=b"", **options):
        """Runs a command to its end. Its standard output is in .output."""
        process = self.start(*arguments, stdout=subprocess.PIPE, **options)
        process.output = process.communicate(data, PATIENCE)[0]
        process.finish(code)
        return process

    def file(self, name, data):
        (self.folder / name).write_bytes(data)
        return name

    def read(self, name):
        path = self.folder / name
        return path.read_bytes() if path.exists() else b""

    def carry(self, *send, to="out.y4m", code=0, **options):
        """Sends to one reader. Gives the bytes that it wrote, and the sender."""
        reader = self.start("recv", "cam", "-o", to, "--overwrite")
        sender = self.run("send", "cam", "--wait-consumers", 1, *send, code=code, **options)
        reader.finish(4 if code else 0)
        return self.read(to), sender

    def times(self, *send):
        """The source number and time of each frame that is sent."""
        self.start("send", "cam", "--wait-consumers", 1, *send)
        lines = self.run("cam", program=os.environ["GPURING_PEER"]).output.splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def hold(self, *shape, name="cam"):
        holder = self.start("hold", *(shape or ("--slot-size", "64K")), "--", name)
        holder.says("holding")
        return holder

    def fixed_ring(self):
        """Starts a program whose ring has three slots of 4,096 bytes, and does not grow."""
        keeper = self.start("cam", "fixed", program=os.environ["GPURING_PEER"])
        self.ring_when(lambda ring: not ring["grows"])
        return keeper

    def joined_reader(self, *flags, **options):
        before = self.ring_when(bool)["consumers"]
        reader = self.start("recv", "cam", *flags, **options)
        self.ring_when(lambda ring: ring["consumers"] > before)
        return reader

    def waiting_reader(self, *flags, **options):
        """Starts a reader of a ring that does not exist, and gives it once it waits."""
        reader = self.start("recv", "cam", *flags, **options)
        eventually(lambda: str(self.rings) in dict(reader.open_files()))
        return reader

    def stat(self, name="cam"):
        return json.loads(self.run("stat", "--json", "--", name).output)

    def ring_when(self, condition):
        """Waits until stat's answer for the ring "cam" meets a condition."""

        def look():
            process = self.start("stat", "--json", "cam", stdout=subprocess.PIPE)
            output = process.communicate(timeout=PATIENCE)[0]
            ring = json.loads(output) if process.returncode == 0 else None
            return ring if ring and condition(ring) else None

        return eventually(look)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
