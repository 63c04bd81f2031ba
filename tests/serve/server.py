"""Runs gpuring-serve on a free loopback port, and asks it what the page asks."""

import http.client
import json
import os
import re
from pathlib import Path

from harness import PATIENCE, eventually

SERVE = os.environ["GPURING_SERVE"]
MEMBER = os.environ["GPURING_MEMBER"]
HOSTILE = '<img src=x onerror="document.title=\'owned\'">\\"},a="&amp;{nonce}%s#é'
TOKEN = "correct-horse-battery-staple"


def pattern(tool, name="cam", *more, size="320x180"):
    return tool.start("send", name, "--pattern", "--size", size, "--fps", 50, *more)


def camera(tool, name="cam", size=(640, 360), orientation=1, aspect=1):
    return tool.start(name, tool.memory, *size, orientation, aspect, program=MEMBER)


def tickets(terminal):
    return re.findall(r"/#token=(\w+)\s", terminal.read())


class Server:
    def __init__(
        self, tool, *arguments, listen="127.0.0.1:0", token=None, terminal=None, **options
    ):
        if terminal:
            options["stderr"] = terminal.fd
        self.process = tool.start("--listen", listen, *arguments, program=SERVE, **options)
        (terminal.shows if terminal else self.process.says)("token in")
        said = eventually(
            lambda: re.search(
                r"(?s):(\d+)/.*token in (.*?)\r?\n",
                terminal.read() if terminal else self.process.messages,
            )
        )
        self.port = int(said[1])
        self.url = f"http://127.0.0.1:{self.port}/"
        token = token or options.get("env", {}).get("GPURING_TOKEN")
        self.token = token or Path(said[2]).read_text().strip()

    def __enter__(self):
        return self

    def __exit__(self, kind, *details):
        if not kind and self.process.poll() is None:
            self.process.interrupt()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def ask(self, path, method="GET", body=None, **headers):
        """Gives the response, with its bytes in .body. Authorization=None leaves the token out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        headers = {k.replace("_", "-"): v for k, v in headers.items() if v is not None}
        connection = self.connect()
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def get(self, path):
        response = self.ask(path)
        assert response.status == 200, response.body
        return response.body

    def rings(self):
        return {ring["name"]: ring for ring in json.loads(self.get("/rings"))["rings"]}

    def ring(self, name="cam", when=lambda ring: ring["published"]):
        def look():
            ring = self.rings().get(name)
            return ring if ring and "error" not in ring and when(ring) else None

        return eventually(look)

    def previews(self, *rings, side=160, stamp=0):
        """A note for each ring, with its picture in "jpeg"."""
        wishes = ",".join(f"{ring['id']}.{side}.{stamp}" for ring in rings)
        line, _, pictures = self.get(f"/previews?want={wishes}").partition(b"\n")
        notes = json.loads(line)
        for note in notes:
            note["jpeg"], pictures = pictures[: note["bytes"]], pictures[note["bytes"] :]
        assert not pictures
        return notes

    def preview(self, ring, when=lambda note: note["bytes"], **wish):
        return eventually(lambda: next(filter(when, self.previews(ring, **wish)), None))
