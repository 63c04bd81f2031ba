"""Rings cross a bridge on one machine, on every kind of memory."""

import os
import signal
from pathlib import Path

import pytest
from bridges import (
    Reader,
    check_a_group_gets_each_frame_once,
    check_every_byte_and_field_arrives,
    end,
)
from harness import eventually

# Set where UCX is known to have CUDA, so that quietly staging frames is a failure.
HAS_CUDA = "GPURING_UCX_HAS_CUDA" in os.environ
TRANSPORTS = pytest.mark.parametrize("transport", ["tls", "ucx", "ucx-tcp"])
BOTH_TRANSPORTS = pytest.mark.parametrize("transport", ["tls", "ucx"])


@TRANSPORTS
def test_every_byte_and_field_arrives(tool, machines, transport):
    messages = check_every_byte_and_field_arrives(*machines(tool, transport))
    is_staged = transport == "tls" or not HAS_CUDA
    assert ("through pinned memory" in messages) == (tool.memory == "device" and is_staged)
    assert ("no authentication" in messages) == (transport != "tls")


@TRANSPORTS
def test_large_frames_arrive_exact_across_a_replacement(tool, machines, transport):
    near, far = machines(tool, transport)
    reader = Reader(far)
    importer = far.import_from(near.export().at)
    near.write(40, size=3_000_000, pause_us=0, grow_at=[25]).finish()
    assert reader.ending() == "ended"
    assert reader.numbers == list(range(40)) and not any(reader.dropped)
    assert reader.sizes == [3_000_000] * 25 + [6_000_000] * 15
    assert "imported 40 frames" in importer.finish()


@pytest.mark.parametrize("transport", ["tls", "ucx"])
def test_only_ucx_sends_from_writable_slots_as_rdma_needs(host, machines, transport):
    near, far = machines(host, transport)
    reader, exporter = Reader(far), near.export()
    far.import_from(exporter.at)
    near.write(size=100_000)
    reader.gets_more()
    lines = Path(f"/proc/{exporter.pid}/maps").read_text().splitlines()
    modes = {line.split()[1] for line in lines if "gpuring-slots" in line}
    assert modes and ("rw-s" in modes) == (transport == "ucx")


@BOTH_TRANSPORTS
def test_a_frame_of_whole_pieces_arrives_exact(tool, machines, transport):
    near, far = machines(tool, transport)
    reader, piece = Reader(far), 4 << 20
    far.import_from(near.export().at)
    near.write(12, size=piece, pause_us=0, grow_at=[6]).finish()
    assert reader.ending() == "ended" and reader.numbers == list(range(12))
    assert reader.sizes == [piece] * 6 + [2 * piece] * 6


def test_a_lossless_import_follows_to_a_ring_with_fewer_slots(host, machines):
    near, far = machines(host)
    reader = Reader(far)
    importer = far.import_from(near.export().at)
    near.write(150, pause_us=0, grow_at=[50, 2]).finish()
    assert reader.ending() == "ended" and not any(reader.dropped)
    assert reader.numbers == list(range(150))
    assert "lost the connection" not in importer.finish()


def test_a_device_ring_can_become_a_host_ring(device, machines):
    near, far = machines(device)
    importer = far.import_from(near.export().at, "--memory", "host")
    writer = near.write()
    reader = Reader(far)
    reader.gets_more()
    assert far.stat()["memory"] == "host" and near.stat()["memory"] == "device"
    count = end(writer)
    importer.finish()
    assert reader.ending() == "ended" and reader.numbers == list(range(count))


def test_a_group_gets_each_frame_once(host, machines):
    check_a_group_gets_each_frame_once(*machines(host))


def test_a_lossless_importer_carries_back_pressure(host, machines):
    near, far = machines(host)
    reader = Reader(far)
    far.import_from(near.export().at)
    writer = near.write(pause_us=0)
    reader.gets_more()
    reader.process.pause()
    eventually(lambda: far.stat()["held_up"] and near.stat()["held_up"])
    assert near.published() <= len(reader.numbers) + 2 * 12 + 1
    reader.process.send_signal(signal.SIGCONT)
    count = end(writer)
    assert reader.ending() == "ended" and reader.numbers == list(range(count))


@pytest.mark.parametrize("kind", ["--latest", "--lossy"])
def test_other_importers_never_slow_the_producer(host, machines, kind):
    near, far = machines(host)
    reader = Reader(far)
    far.import_from(near.export().at, kind)
    writer = near.write(pause_us=500)
    reader.gets_more()
    reader.process.pause()
    eventually(lambda: near.published() > len(reader.numbers) + 200)
    reader.process.send_signal(signal.SIGCONT)
    count = end(writer)
    assert reader.ending() == "ended" and reader.numbers[-1] == count - 1
    assert sum(reader.dropped) > 100
    reader.check_every_gap_is_counted()


def test_a_killed_producer_is_a_failure_at_the_far_end(host, machines):
    near, far = machines(host)
    reader = Reader(far)
    importer = far.import_from(near.export().at)
    writer = near.write()
    reader.gets_more()
    writer.kill()
    assert reader.ending() == "failed"
    assert "crashed or failed" in importer.finish(4)


@BOTH_TRANSPORTS
@pytest.mark.parametrize("victim", ["exporter", "importer"])
def test_a_kill_tears_no_frame(tool, machines, victim, transport):
    near, far = machines(tool, transport)
    exporter, reader = near.export(), Reader(far)
    importer = far.import_from(exporter.at)
    writer = near.write(size=5_000_000, pause_us=0)
    reader.gets_more()
    if victim == "exporter":
        exporter.kill()
        exporter.wait()
        importer.says("lost the connection")
        near.export(at=exporter.at)
    else:
        importer.kill()
        assert reader.ending() == "failed"
        reader = Reader(far)
        far.import_from(exporter.at)
    reader.gets_more(30)
    count = end(writer)
    assert reader.ending() == "ended" and reader.numbers[-1] == count - 1
    reader.check_every_gap_is_counted()


def test_following_carries_one_stream_after_another(host, machines):
    near, far = machines(host)
    importer = far.import_from(near.export().at, "--follow")
    for count in (7, 9):
        reader = Reader(far)
        if count == 9:
            far.ring_when(lambda ring: ring["consumers"])
        near.write(count).finish()
        assert reader.ending() == "ended" and reader.numbers == list(range(count))
    assert "imported 16 frames" in importer.interrupt()


def test_the_importer_may_start_first(host, machines):
    near, far = machines(host)
    exporter = near.export()
    exporter.interrupt()
    reader = Reader(far)
    importer = far.import_from(exporter.at)
    importer.says("cannot reach")
    near.export(at=exporter.at)
    importer.says("waiting for the ring")
    near.write(10).finish()
    assert reader.ending() == "ended" and reader.numbers == list(range(10))


def test_nohup_keeps_an_exporter_through_a_hangup(host, machines):
    near, far = machines(host)
    exporter = near.export(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    exporter.send_signal(signal.SIGHUP)
    far.import_from(exporter.at, "--timeout", 5).says("waiting for the ring")
    assert exporter.poll() is None
    near.export().interrupt(signal.SIGHUP)
