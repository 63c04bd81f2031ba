"""The recorder's files: existing ones, split ones, kills and full disks."""

import os
import struct
import subprocess
import zlib

import pytest
from harness import PATIENCE, eventually, files_up_to
from recordings import (
    CHUNK,
    MAGIC,
    SAMPLE,
    STREAMS,
    copy_sample,
    record_streams,
    records,
    replay,
    send,
)

LARGE = "256x256"  # of which each frame has a chunk to itself


def files(host):
    return sorted(path.name for path in host.folder.glob("*.mcap"))


def test_an_existing_file_is_replaced_only_on_request_and_for_a_frame(host):
    old = b"old" * 100_000
    host.file("run.mcap", old)
    assert "--overwrite" in host.run("record", "cam", "-o", "run.mcap", code=1).messages
    assert (
        "no frame came" in host.start("record", "cam", "-o", "run.mcap", "--overwrite").interrupt()
    )
    assert host.read("run.mcap") == old

    before = record_streams(host, "--overwrite")
    assert replay(host, "run.mcap").lines == before.lines


def test_a_recording_of_nothing_leaves_no_file(host):
    host.start("record", "cam", "-o", "run.mcap").interrupt()
    assert "has a slash" in host.run("record", "a/b", "-o", "run.mcap", code=1).messages
    assert "No such file" in host.run("record", "cam", "-o", "no/run.mcap", code=1).messages
    assert files(host) == []


def test_a_pipe_gets_a_whole_file(host):
    send(host, size=LARGE)
    host.file("run.mcap", host.run("record", "cam", "-o", "-").output)
    assert replay(host, "run.mcap", rings=["cam"]).numbers() == list(range(5))


@pytest.mark.parametrize("size", ["18x10", LARGE, "1280x720"])
def test_every_chunk_has_its_checksum(host, size):
    send(host, count=2, size=size)
    host.run("record", "cam", "-o", "run.mcap")
    chunks = [content for opcode, _, content in records(host.read("run.mcap")) if opcode == CHUNK]
    assert chunks
    for chunk in chunks:
        assert struct.unpack_from("<I", chunk, 24)[0] == zlib.crc32(chunk[40:])


def test_a_closed_pipe_ends_the_recorder(host):
    recorder = host.start("record", "cam", "-o", "-", stdout=subprocess.PIPE)
    recorder.stdout.close()
    send(host)
    assert "Broken pipe" in recorder.finish(1)


def test_a_pipe_that_nobody_reads_does_not_outlast_an_interrupt(host):
    recorder = host.start("record", "cam", "-o", "-", stdout=subprocess.PIPE)
    send(host, size=LARGE)
    recorder.says("writing to")
    assert "not being read" in recorder.interrupt(code=1)


def test_split_files_keep_to_their_size_and_replay_together_or_alone(host):
    before = record_streams(host, "--split-size", "400K", size=(250, 120))
    names = files(host)
    assert len(names) > 2 and names[:2] == ["run-000001.mcap", "run-000002.mcap"]
    assert all(len(host.read(name)) <= 400 * 1024 for name in names)
    assert replay(host, *names).lines == before.lines

    alone = replay(host, names[1], "--only", "cam", rings=["cam"]).lines["cam"][:-1]
    assert alone and set(alone) < set(before.lines["cam"])


def test_a_file_takes_new_rings_when_its_topics_are_used_up(host):
    recorder = host.start("record", "job*", "-o", "run.mcap", "--follow")
    host.run("jobs", 0, 130, 64, program=STREAMS)
    assert "recorded 130 frames" in recorder.interrupt()
    assert b"/job125/packets" in host.read("run.mcap")
    assert b"/job129/packets" not in host.read("run.mcap")
    for name in ("job0", "job129"):
        assert replay(host, "run.mcap", "--only", name, rings=[name]).field("parts", name) == [64]


def test_only_its_own_oldest_files_are_removed(host):
    strangers = ["run-000007.mcap", "run-notes.mcap", "run.mcap"]
    for name in strangers:
        host.file(name, b"mine")
    recorder = host.start("record", "cam", "-o", "run.mcap", "--split-time", 1e-06, "--keep", 2)
    send(host, "cam", "--fps", 500, count=6).finish()
    recorder.finish()
    kept = ["run-000012.mcap", "run-000013.mcap"]
    assert files(host) == sorted(strangers + kept)
    assert all(host.read(name) == b"mine" for name in strangers)
    assert replay(host, *kept, rings=["cam"]).numbers() == [4, 5]


def test_keep_counts_the_files_of_earlier_runs(host):
    host.file("run-000001.mcap", MAGIC + b"another program's")
    os.symlink(SAMPLE, host.folder / "run-000002.mcap")
    copy_sample(host, "run-0000003.mcap")
    copy_sample(host, "run-20261231.mcap")
    send(host)
    host.run("record", "cam", "-o", "other.mcap", "--split-time", 60)
    (host.folder / "other-000001.mcap").rename(host.folder / "run-20261230.mcap")
    strangers = files(host)
    for _ in range(3):
        send(host, "cam", "--fps", 500, count=2)
        host.run("record", "cam", "-o", "run.mcap", "--split-time", 1e-06, "--keep", 3)
    assert files(host) == sorted(strangers + [f"run-00000{n}.mcap" for n in (6, 7, 8)])


def test_a_series_has_one_recorder_and_an_idle_ones_kill_costs_no_file(host):
    record = ["record", "cam", "-o", "run.mcap", "--split-time", 60, "--keep", 2]
    send(host)
    host.run(*record)
    idle = host.start(*record)
    eventually(lambda: any("/.gpuring-" in path for path, _ in idle.open_files()))
    assert "being written by another" in host.run(*record, code=1).messages
    idle.kill()
    idle.wait(PATIENCE)
    assert "replayed 5 frames" in host.run("replay", *files(host), "--speed", 0, code=1).messages

    send(host)
    host.run(*record)
    assert files(host) == ["run-000001.mcap", "run-000003.mcap"]
    assert "replayed 10 frames" in host.run("replay", *files(host), "--speed", 0).messages


@pytest.mark.parametrize("size", ["16x16", LARGE])
def test_the_frames_before_a_kill_replay(host, size):
    recorder = host.start("record", "cam", "-o", "run.mcap")
    send(host, "cam", "--fps", 100, count=None, size=size)
    eventually(lambda: sum(record[0] == CHUNK for record in records(host.read("run.mcap"))) > 2)
    recorder.kill()
    recorder.wait(PATIENCE)

    seen = replay(host, "run.mcap", "--prefix", "old.", rings=["old.cam"], code=1)
    numbers = seen.numbers("old.cam")
    assert len(numbers) > 2 and numbers == list(range(len(numbers)))
    assert "cut short" in seen.messages and seen.ending("old.cam") == "failed"


def test_a_full_disk_leaves_a_valid_file_of_the_whole_frames(host):
    recorder = host.start("record", "cam", "-o", "run.mcap", preexec_fn=files_up_to(350_000))
    sender = send(host, count=20, size=LARGE)
    said = recorder.finish(1)
    assert "cannot write to run.mcap" in said and "recorded 3 frames" in said
    sender.finish()
    assert host.read("run.mcap").endswith(MAGIC)
    assert replay(host, "run.mcap", rings=["cam"], code=1).numbers() == [0, 1, 2]


def test_a_device_that_is_full_is_an_error(host):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    send(host)
    assert "No space left" in host.run("record", "cam", "-o", "/dev/full", code=1).messages
