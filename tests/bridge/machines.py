"""The bridge between two network namespaces, which need root. `.ci/run bridge` runs this."""

import os
import re
import signal
import subprocess

import pytest
from bridges import (
    Machine,
    Reader,
    check_a_group_gets_each_frame_once,
    check_every_byte_and_field_arrives,
    end,
)
from harness import MEDIA, eventually


def ip(words):
    return subprocess.check_output(["ip", *words.split()], text=True)


@pytest.fixture(params=["tls", "ucx"])
def pair(request, host):
    """Two machines with a cable between them, and a second one that the bridge must not use."""
    if request.param == "ucx":
        request.getfixturevalue("ucx")
    names = [f"gpuring-{os.getpid()}-{side}" for side in ("near", "far")]
    if subprocess.run(["ip", "netns", "add", names[0]], check=False).returncode:
        pytest.skip("needs root, to make network namespaces")
    ip(f"netns add {names[1]}")
    for network, cable in enumerate(["used", "other"]):
        ip(f"-n {names[0]} link add {cable} type veth peer name {cable} netns {names[1]}")
        for number, name in enumerate(names, 1):
            ip(f"-n {name} address add 10.9.{network}.{number}/24 dev {cable}")
            ip(f"-n {name} link set {cable} up")
            ip(f"-n {name} link set lo up")
    # Left to itself, UCX would find that the two share their memory.
    machines = [
        Machine(host, name, f"10.9.0.{number}", name, UCX_TLS="tcp")
        for number, name in enumerate(names, 1)
    ]
    for machine in machines:
        machine.flags = ["--ucx"] if request.param == "ucx" else []
    yield machines
    for machine in machines:
        machine.close()
        ip(f"netns delete {machine.namespace}")


class Stream:
    """A lossless import that is under way."""

    def __init__(self, near, far):
        self.near, self.far = near, far
        self.exporter = near.export()
        self.reader = Reader(far)
        self.importer = far.import_from(self.exporter.at)
        self.writer = near.write(size=1_000_000)
        self.reader.gets_more()

    def wait_for_the_producer_to_be_freed(self):
        self.near.ring_when(lambda ring: not ring["consumers"])
        before = self.near.published()
        eventually(lambda: self.near.published() > before + 30)

    def check_recovery(self):
        eventually(lambda: any(self.reader.dropped))
        self.reader.gets_more()
        count = end(self.writer)
        assert "while the connection was down" in self.importer.finish()
        assert self.reader.ending() == "ended"
        self.reader.check_every_gap_is_counted()
        assert len(self.reader.numbers) + sum(self.reader.dropped) == count


@pytest.fixture
def stream(pair):
    return Stream(*pair)


@pytest.mark.usefixtures("codecs")
def test_a_camera_clip_arrives_exact(pair):
    near, far = pair
    clip = MEDIA / "bottle-detection.mp4"
    source = [clip] if clip.exists() else ["--pattern"]
    readers = [machine.start("recv", "cam", "-o", "out.y4m") for machine in pair]
    far.import_from(near.export().at)
    near.run("send", "cam", *source, "--count", 90, "--wait-consumers", 2)
    assert all("received 90 frames" in reader.finish() for reader in readers)
    assert far.read("out.y4m") == near.read("out.y4m")


def test_every_byte_and_field_arrives(pair):
    check_every_byte_and_field_arrives(*pair)


def test_a_group_gets_each_frame_once(pair):
    check_a_group_gets_each_frame_once(*pair)


def test_nothing_listens_on_another_interface(stream):
    for machine in (stream.near, stream.far):
        sockets = ip(f"netns exec {machine.namespace} ss -Hlntu")
        listens = machine.flags or machine is stream.near
        assert set(re.findall(r"(\S+):\d+ ", sockets)) == ({machine.address} if listens else set())


def test_nothing_listens_on_another_address_of_the_interface(pair):
    near, far = pair
    ip(f"-n {near.namespace} address add 10.9.0.7/24 dev used")
    if near.flags:
        refused = near.run("export", "cam", "--listen", "10.9.0.7:0", "--ucx", code=2)
        assert "listen on 10.9.0.1:" in refused.messages
    else:
        near.address = "10.9.0.7"
        Stream(near, far)


def test_the_address_may_be_that_of_a_network_bridge(pair):
    near, far = pair
    for words in (
        "address flush dev used",
        "link add br0 type bridge",
        "link set used master br0",
        "address add 10.9.0.1/24 dev br0",
        "link set br0 up",
    ):
        ip(f"-n {near.namespace} {words}")
    eventually(lambda: "state UP" in ip(f"-n {near.namespace} link show br0"))
    Stream(near, far)


def test_a_killed_exporter_can_be_restarted(stream):
    stream.exporter.kill()
    stream.exporter.wait()
    stream.importer.says("lost the connection")
    stream.wait_for_the_producer_to_be_freed()
    stream.near.export(at=stream.exporter.at)
    stream.check_recovery()


def test_a_killed_importer_can_be_restarted(stream):
    stream.importer.kill()
    assert stream.reader.ending() == "failed"
    stream.wait_for_the_producer_to_be_freed()
    reader = Reader(stream.far)
    stream.far.import_from(stream.exporter.at)
    reader.gets_more()
    count = end(stream.writer)
    assert reader.ending() == "ended" and reader.numbers == list(range(reader.numbers[0], count))


def test_a_cut_cable_is_noticed_at_both_ends(stream):
    ip(f"-n {stream.far.namespace} link set used down")
    stream.exporter.says("silent for 3 s")
    stream.importer.says("lost the connection")
    stream.wait_for_the_producer_to_be_freed()
    ip(f"-n {stream.far.namespace} link set used up")
    stream.check_recovery()


def test_a_stopped_importer_frees_the_producer(stream):
    stream.importer.pause()
    stream.exporter.says("silent for 3 s")
    stream.wait_for_the_producer_to_be_freed()
    stream.importer.send_signal(signal.SIGCONT)
    stream.check_recovery()


def test_a_stream_that_ends_in_an_outage_is_a_failure(stream):
    stream.exporter.kill()
    stream.exporter.wait()
    end(stream.writer)
    stream.near.export(at=stream.exporter.at)
    assert "ended while the connection was down" in stream.importer.finish(4)
    assert stream.reader.ending() == "failed"
