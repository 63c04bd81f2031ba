"""Pipelines made of step.c, for the tests of why and trace."""

import os
import select
import subprocess

from harness import PATIENCE

STALL_NS = 400_000_000
HOSTILE = 'a"\\ %s$(x)<b>\u202e\u00e9'


class Step:
    def __init__(self, tool, label, reads=None, **settings):
        settings = {"memory": tool.memory, **settings, **({"in": reads} if reads else {})}
        self.process = tool.start(
            *(f"{name}={value}" for name, value in settings.items()),
            program=os.environ["GPURING_STEP"],
            env={"GPURING_LABEL": label},
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.label, self.pid = label, self.process.pid
        self.answers()

    def answers(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0]
        assert self.process.stdout.read(1), self.process.messages

    def stall(self, letter):
        self.process.feed(letter.encode())
        self.answers()


def service(tool, **settings):
    """A camera, a stage, a detector, two workers and a view, by their labels."""
    settings = {"slots": 100, **settings}
    steps = [
        Step(tool, "camera", out="cam", period=10_000, stages=1, **settings),
        Step(tool, "blur", "cam", role="stage"),
        Step(tool, "detect", "cam", out="boxes", **settings),
        Step(tool, "classify", "boxes", role="worker", out="classes", **settings),
        Step(tool, "classify", "boxes", role="worker", out="classes", **settings),
        Step(tool, "view", "classes"),
    ]
    return {step.label: step for step in reversed(steps)}
