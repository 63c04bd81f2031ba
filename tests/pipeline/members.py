"""Starts member.py, and reads what it says."""

import json
import sys
from pathlib import Path

from harness import eventually


class Member:
    def __init__(self, machine, role, ring="cam", order=None):
        self.role = role
        self.path = machine.folder / f"{len(machine.processes)}.{role}"
        with self.path.open("w") as output:
            script = Path(__file__).with_name("member.py")
            self.process = machine.start(script, role, ring, program=sys.executable, stdout=output)
        if order:
            self.order(order)

    def order(self, size):
        self.process.feed(b"%d\n" % size)

    @property
    def events(self):
        return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]

    @property
    def frames(self):
        return [event for event in self.events if event["event"] == "frame"]

    def until(self, condition):
        eventually(lambda: condition(self) or self.process.poll() is not None)
        assert condition(self), f"{self.role}: {self.process.messages}"
        return self

    def joined(self):
        return self.until(lambda member: member.events)

    def has(self, count):
        return self.until(lambda member: len(member.frames) >= count)

    def ending(self):
        """Waits for a clean one, and gives its counts."""
        return self.until(lambda member: member.events[-1]["event"] == "ended").events[-1]

    def end(self):
        self.process.stdin.close()
        self.process.finish()
