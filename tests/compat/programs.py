"""Runs the tool and other programs of a release."""

import os
import subprocess
import time

PATIENCE = 30  # seconds: reached only by a hang


class Process(subprocess.Popen):
    """Its output and messages go to files, so that it never waits for the test."""

    def __init__(self, command, stem, **options):
        self._output, self._messages = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._output.open("wb") as output, self._messages.open("wb") as messages:
            super().__init__(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=messages, **options
            )

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    @property
    def messages(self):
        return self._messages.read_text()

    def says(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in self.messages:
            assert self.poll() is None and time.monotonic() < deadline, self.explain()
            time.sleep(0.01)

    def finish(self, status=0):
        """Waits for this exit status, and gives the output."""
        assert self.wait(PATIENCE) == status, self.explain()
        return self.output

    def explain(self):
        return f"{self.args}\n{self.output[-3000:]}\n{self.messages}"


class Side:
    """The programs of one release, which load `library` and the release's test driver."""

    def __init__(self, release, library, folder):
        self.release, self.library = release, library
        self._folder, self._started = folder, []

    def start(self, *command):
        environment = {
            "GPURING_DIR": str(self._folder.parent / "rings"),
            "LD_LIBRARY_PATH": f"{self.library.parent}:{self.release.test_driver}",
            "CUDA_VISIBLE_DEVICES": "0",
        }
        stem = self._folder / str(len(self._started))
        process = Process(list(map(str, command)), stem, env=os.environ | environment)
        self._started.append(process)
        return process

    def tool(self, *arguments):
        return self.start(self.release.tool, *arguments)

    def run_plain_examples(self, folder, memory):
        """The consumer starts first, so that it has to wait for ever for the ring."""
        consumer = self.start(folder / "consumer")
        producer = self.start(folder / "producer", *(["host"] if memory == "host" else []))
        assert consumer.finish() == "100 frames, 0 wrong pixels\n"
        producer.finish()

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
