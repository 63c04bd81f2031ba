"""Runs the tool, the wheel and other programs of a release."""

import json
import os
import subprocess
import sys
import textwrap
import time

PATIENCE = 30  # seconds: reached only by a hang


def eventually(condition, explain=str):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)
    return result


class Process(subprocess.Popen):
    """Its output and messages go to files, so that it never waits for the test."""

    def __init__(self, command, stem, **options):
        self._output, self._messages = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._output.open("wb") as output, self._messages.open("wb") as messages:
            super().__init__(
                command, stdin=subprocess.PIPE, stdout=output, stderr=messages, bufsize=0, **options
            )

    @property
    def output(self):
        return self._output.read_bytes()

    @property
    def messages(self):
        return self._messages.read_text()

    def feed(self, data):
        self.stdin.write(data)

    def wait_for(self, expected):
        """Waits until the output holds these bytes."""
        eventually(lambda: self.poll() is not None or expected in self.output, self._explain)
        assert expected in self.output, self._explain()

    def finish(self, status=0, timeout=PATIENCE):
        """Ends the input, waits for this exit status, and gives the output."""
        self.stdin.close()
        assert self.wait(timeout) == status, self._explain()
        return self.output

    def _explain(self):
        return f"{self.args}\n{self.output[-3000:].decode(errors='replace')}\n{self.messages}"


class Side:
    """The programs of one release, which load `library` and `driver`."""

    def __init__(self, release, library, driver, folder):
        self.release, self.library, self._driver = release, library, driver
        self._folder, self._started = folder, []

    def start(self, *command):
        environment = {
            "GPURING_DIR": str(self._folder.parent / "rings"),
            "LD_LIBRARY_PATH": f"{self.library.parent}:{self._driver}",
            "PYTHONPATH": str(self.release.site),
            "CUDA_VISIBLE_DEVICES": "0",
        }
        stem = self._folder / str(len(self._started))
        process = Process(list(map(str, command)), stem, env=os.environ | environment)
        self._started.append(process)
        return process

    def tool(self, *arguments):
        return self.start(self.release.tool, *arguments)

    def python(self, code, *arguments):
        """Runs code with gpuring, sys and PATIENCE defined, and no other package in sight."""
        code = f"import gpuring, sys; PATIENCE = {PATIENCE}\n{textwrap.dedent(code)}"
        return self.start(sys.executable, "-uS", "-c", code, *arguments)

    def stat(self, ring):
        return json.loads(self.tool("stat", ring, "--json").finish())

    def wait_consumers(self, ring, count):
        eventually(lambda: self.stat(ring)["consumers"] == count, lambda: self.stat(ring))

    def close(self):
        for process in self._started:
            process.kill()
            process.stdin.close()
            process.wait()
