"""Listing rings, and looking inside one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpuring
from helpers import finish, python, until


def test_rings_are_listed_in_order_while_they_live():
    assert gpuring.ls() == []
    names = ["b", "a b", "é\u2028"]
    rings = [gpuring.create(name, 1, memory="host") for name in names]
    assert gpuring.ls() == sorted(names)
    rings[0].close()
    assert gpuring.ls() == sorted(names[1:])
    with pytest.raises(FileNotFoundError):
        gpuring.stat("b")


def test_the_status_names_who_keeps_a_ring_full(memory):
    ring = gpuring.create("x", 100, slots=2, memory=memory)
    with ring.producer() as producer, ring.consumer("worker", group="slow"):
        producer.publish(b"a")
        producer.drop()
        producer.publish(b"b")
        status = gpuring.stat("x")
    assert status[:9] == ("x", memory, 2, ring.slot_size, 256, 0, 2, 1, True)
    writer, worker = status.members
    assert (writer.role, writer.pid, writer.published) == ("producer", os.getpid(), 2)
    assert (worker.role, worker.group, worker.blocking, worker.next) == ("worker", "slow", True, 0)


def test_looking_starts_no_cuda(ring):
    code = """
        print(gpuring.ls(), gpuring.stat("ring").memory)
        assert "libcuda" not in open("/proc/self/maps").read()
    """
    with python(code) as process:
        assert finish(process)[0] == f"['ring'] {ring.memory}\n"


def test_a_stopped_inspector_keeps_no_name():
    def stops_in_the_ring():
        process.send_signal(signal.SIGCONT)
        time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        return "gpuring-slots" in Path(f"/proc/{process.pid}/maps").read_text()

    ring = gpuring.create("x", 1, memory="host")
    with python("print()\nwhile True: gpuring.stat('x')") as process:
        process.stdout.readline()
        until(stops_in_the_ring)
        ring.close()
        assert gpuring.ls() == []
        assert gpuring.create("x", 1, slots=3, memory="host").slots == 3


def test_members_have_labels_and_their_own_times(host_ring):
    producer = host_ring.producer(label="é <b>")
    first, second = (host_ring.consumer("worker", group="g", label=label) for label in "ab")
    for worker in (first, first, second):
        producer.publish(b"x")
        with worker.acquire():
            time.sleep(0.01)
    members = {member.label: member for member in gpuring.stat(host_ring.name).members}
    assert {label: member.activity.frames for label, member in members.items()} == {
        "é <b>": 3,
        "a": 2,
        "b": 1,
    }
    holds = members["a"].activity.holds
    assert holds.sum_ns >= 20e6 and sum(holds.buckets.values()) == 2
    assert max(holds.buckets) > holds.max_ns
    with pytest.raises(ValueError, match="label"):
        host_ring.consumer(label="\n")


@pytest.mark.parametrize("kind", [{}, {"lossless": True}, {"group": "g"}])
def test_a_set_has_its_label_in_each_ring(host_ring, kind):
    def labels():
        return [member.label for member in gpuring.stat(host_ring.name).members]

    with gpuring.watch(host_ring.name, label="détecteur", for_gpu=False, **kind):
        until(lambda: labels() == ["détecteur"])
    with pytest.raises(ValueError, match="label"):
        gpuring.watch(host_ring.name, label="\n", for_gpu=False, **kind)


@pytest.mark.parametrize(
    ("words", "label"),
    [
        (["app/__main__.py"], "__main__.py"),
        (["app/"], "app"),
        (["-m", "app", "-m"], "app"),
        (["-m", "app.detect"], "app.detect"),
        (["-c", "import gpuring; gpuring.label_process('mine'); import app.detect"], "mine"),
    ],
)
def test_the_default_label_is_the_scripts_name(host_ring, tmp_path, words, label):
    code = f"""import gpuring
with gpuring.open({host_ring.name!r}).consumer():
    print(gpuring.stat({host_ring.name!r}).members[0].label)"""
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("import gpuring" if "app" in words else "")
    for name in ("__main__.py", "detect.py"):
        (tmp_path / "app" / name).write_text(code)
    output = subprocess.check_output([sys.executable, *words], cwd=tmp_path, text=True)
    assert output == f"{label}\n"
