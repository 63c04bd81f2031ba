"""A camera, a stage, a durable group, a bridge, a recorder and a replay, through seeded faults."""

import os
import random
import signal
import time

from harness import eventually
from members import Member

SEED = int(os.environ.get("GPURING_CHAOS_SEED", "1"))
COUNTS = ("received", "skipped", "lost", "dropped")


def total(ending):
    return sum(ending[count] for count in COUNTS)


class Pipeline:
    def __init__(self, near, far):
        self.near, self.far = near, far
        self.size, self.workers, self.running = 1024, [], {}
        near.hold("--slots", 16, "--stages", 1)
        far.hold("--slots", 12)
        self.readers = [Member(near, role) for role in ("lossless", "lossy", "latest")]
        self.far_reader = Member(far, "lossless")
        for reader in (*self.readers, self.far_reader):
            reader.joined()
        self.at = None
        for part in (
            "stage",
            "worker",
            "other_worker",
            "recorder",
            "exporter",
            "importer",
            "camera",
        ):
            self.start(part)

    def start(self, part):
        self.running[part] = getattr(self, part)()

    def camera(self):
        self.source = Member(self.near, "camera", order=self.size).joined()
        return self.source.process

    def stage(self):
        return Member(self.near, "stage").joined().process

    def worker(self):
        self.workers.append(Member(self.near, "durable").joined())
        return self.workers[-1].process

    other_worker = worker

    def recorder(self):
        recorder = self.near.start(
            "record", "cam", "-o", "run.mcap", "--follow", "--split-time", 600
        )
        recorder.says("recording ring")
        return recorder

    def exporter(self):
        exporter = self.near.export(at=self.at)
        self.at = exporter.at
        return exporter

    def importer(self):
        importer = self.far.import_from(self.at, "--follow")
        eventually(lambda: self.far.stat()["producers"])
        return importer

    def kill(self, part):
        self.running[part].kill()
        self.running[part].wait()
        self.start(part)

    def grow(self):
        self.size *= 2
        self.source.order(self.size)

    def flows(self):
        for reader in (*self.readers, self.far_reader):
            reader.has(len(reader.frames) + 3)

    def disturb(self, dice):
        """Kills each part, and grows the ring, while something else is stopped."""
        faults = [*self.running, *["grow"] * 5] * 2
        dice.shuffle(faults)
        for fault in faults:
            others = [process for part, process in self.running.items() if part != fault]
            if fault in ("exporter", "importer"):  # each one's start waits for the other
                others.remove(self.running["importer" if fault == "exporter" else "exporter"])
            stopped = dice.choice(
                others + [reader.process for reader in (*self.readers, self.far_reader)]
            )
            stopped.send_signal(signal.SIGSTOP)
            self.grow() if fault == "grow" else self.kill(fault)
            time.sleep(dice.random() * 0.15)
            stopped.send_signal(signal.SIGCONT)
            self.flows()


def check_every_gap(reader, made, may_fail):
    """The counts must follow the camera's numbers. With may_fail, a failed ending excuses one gap."""
    expected, has_failed = None if may_fail else 0, False
    for event in reader.events:
        if event["event"] == "frame":
            if expected is not None and not has_failed:
                assert event["number"] == expected + event["missed"], (reader.path, event)
            assert event["number"] >= (expected or 0)
            expected, has_failed = event["number"] + 1, False
        has_failed |= may_fail and event["event"] == "failed"
    assert expected <= made


def test_every_reader_accounts_for_all_that_the_camera_made(tool, machines):
    near, far = machines(tool)
    dice, pipeline = random.Random(SEED), Pipeline(near, far)
    pipeline.flows()
    pipeline.disturb(dice)
    pipeline.source.end()
    ring = near.stat()
    made = ring["published"] + ring["dropped"]
    assert ring["slot_size"] >= 1 << 20

    for reader in pipeline.readers:
        assert total(reader.ending()) == made
        check_every_gap(reader, made, may_fail=False)
    assert sum(event["event"] == "failed" for event in pipeline.readers[0].events) == 2

    group = pipeline.workers[-1].ending()
    numbers = [frame["number"] for worker in pipeline.workers for frame in worker.frames]
    assert total(group) == made and len(set(numbers)) == len(numbers)
    assert group["received"] <= len(numbers) <= group["received"] + group["lost"]

    pipeline.far_reader.ending()
    check_every_gap(pipeline.far_reader, made, may_fail=True)

    pipeline.running["recorder"].interrupt()
    files = sorted(path.name for path in near.folder.glob("run*.mcap"))
    replay = ("replay", *files, "--prefix", "old.", "--wait-consumers", 1, "--speed", 0)
    near.hold(name="old.cam")
    cut = Member(near, "lossless", "old.cam").joined()
    player = near.start(*replay[:-2])
    cut.has(5)
    player.kill()
    cut.until(lambda reader: reader.events[-1]["event"] == "failed").process.kill()
    whole = Member(near, "lossless", "old.cam").joined()
    near.run(*replay, code=1)
    assert total(whole.ending()) == made
    check_every_gap(whole, made, may_fail=False)
