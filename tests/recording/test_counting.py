"""Whatever happens to a ring or its recorder, a replay counts every frame or ends as failed."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PATIENCE, eventually, files_up_to
from recordings import (
    CHUNK,
    MAGIC,
    STREAMS,
    Counter,
    Source,
    frames,
    old_memory_is_freed,
    records,
)

SPLIT = ("--split-time", 600)


def record(tool, source, *options, **popen):
    recorder = tool.start("record", "cam", "-o", "run.mcap", *options, **popen)
    source("wait 1")
    return recorder


def files(tool):
    return sorted(path.name for path in tool.folder.glob("run*.mcap"))


def replayed(tool, *arguments, endings=1, code=0):
    counter = Counter(tool, "old.cam", endings)
    words = ("--prefix", "old.", "--wait-consumers", 1, "--speed", 0)
    tool.run("replay", *(arguments or files(tool)), *words, code=code)
    return counter.result()


def has_written(tool, count):
    eventually(lambda: b"".join(map(tool.read, files(tool))).count(b"GRPK") == count)


def test_a_ring_grows_under_the_recorder_and_on_replay(tool):
    sizes = [1000, 5000, 100, 70_000, 100, 3_000_000]
    source = Source(tool, "create 4")
    recorder = record(tool, source)
    for number, size in enumerate(sizes, 1):
        source(f"put 5 {size}")
        has_written(tool, 5 * number)
    old_memory_is_freed(tool, recorder)
    source("end")
    assert "recorded 30 frames, 0 skipped" in recorder.finish()
    expected = [line for n, size in enumerate(sizes) for line in frames(5 * n, 5, size=size)]
    assert replayed(tool) == [*expected, "ended 0"]
    assert replayed(tool, "run.mcap", "--slot-size", "1K") == [*expected, "ended 0"]
    said = tool.run("replay", "run.mcap", "--speed", 0, "--max-slot-size", "1M", code=1).messages
    assert "more than --max-slot-size" in said and "replayed 25 frames" in said


def test_a_waiting_reader_gets_the_first_frames_of_a_replay(tool):
    source = Source(tool, "create 4")
    recorder = record(tool, source)
    source("put 30 8", "end")
    recorder.finish()
    counter = Counter(tool, "old.cam")
    eventually(
        lambda: f":{tool.rings.stat().st_ino} " in Path("/proc/locks").read_text()
    )  # it waits
    tool.run("replay", "run.mcap", "--prefix", "old.", "--speed", 0)
    assert counter.result() == [*frames(0, 30), "ended 0"]


@pytest.mark.parametrize("ending", ["end", "fail"])
def test_gaps_of_any_size_replay_even_before_an_ending(host, ending):
    source = Source(host, "create 4")
    recorder = record(host, source)
    source("put 1 8", f"drop {2**48}", "drop 3", "put 1 8", "drop 7", ending)
    assert f"{2**48 + 10} dropped" in recorder.finish(0 if ending == "end" else 4)
    assert replayed(host) == ["0 0 8", f"{2**48 + 4} {2**48 + 3} 8", f"{ending}ed 7"]

    counter = Counter(host, "old.cam")
    player = host.start("replay", "run.mcap", "--prefix", "old.", "--wait-consumers", 1, "--loop")
    eventually(lambda: len(counter.lines) > 2)
    player.interrupt()
    assert counter.result()[2] == "0 7 8"


def test_a_killed_recorder_is_a_failure_and_its_absence_a_gap(host):
    source = Source(host, "create 10")
    recorder = record(host, source, *SPLIT)
    source("put 10 8")
    has_written(host, 10)
    recorder.kill()
    source("put 45 8", "drop 5")
    host.ring_when(lambda ring: not ring["consumers"])
    recorder = record(host, source, *SPLIT)
    recorder.says("recording ring")
    source("put 10 8", "end")
    recorder.finish()
    expected = [*frames(0, 10), "failed 0", *frames(60, 10, missed=50), "ended 0"]
    assert replayed(host, endings=2, code=1) == expected


@pytest.mark.parametrize(
    "meanwhile, expected",
    [
        (["put 20 8", "create 5", "put 30 8"], ["53 50 8"]),
        (["put 20 8", "end", "close", "create 10", "put 30 8"], ["failed 0", "53 30 8"]),
        (["put 5 8", "drop 15", "create 5", "put 30 8"], ["53 50 8"]),
        (["put 20 8", "fail", "put 30 8"], ["failed 0", "53 50 8"]),
    ],
    ids=["replaced", "restarted", "dropped", "crashed"],
)
def test_what_happens_between_two_recorders_is_shown(host, meanwhile, expected):
    source = Source(host, "create 10")
    recorder = record(host, source, *SPLIT)
    source("put 3 8")
    recorder.interrupt()
    source(*meanwhile)
    recorder = record(host, source, *SPLIT)
    source("put 1 8", "end")
    recorder.finish()
    assert replayed(host, endings=len(expected)) == [*frames(0, 3), *expected, "ended 0"]


@pytest.mark.parametrize("name", ["cam", "cam2"], ids=["replacement", "new"])
def test_an_interrupt_keeps_the_frames_of_a_ring_that_is_being_joined(host, name):
    source = Source(host, "create 10")
    recorder = host.start("record", "cam*", "-o", "run.mcap", "--follow")
    source("wait 1", "put 1 8")
    has_written(host, 1)
    recorder.pause()
    (source if name == "cam" else Source(host, name=name))("create 8", "put 5 8")
    recorder.send_signal(signal.SIGTERM)
    recorder.send_signal(signal.SIGCONT)
    assert "recorded 6 frames" in recorder.finish()


def test_a_file_that_is_left_out_is_a_gap_and_one_that_repeats_is_none(host):
    source = Source(host, "create 10")
    recorder = record(host, source, "--split-size", 1)
    source("put 3 8", "end")
    recorder.finish()
    first, _, last = files(host)
    assert replayed(host, first, first, last) == ["0 0 8", "0 0 8", "2 1 8", "ended 0"]


@pytest.mark.parametrize("room", [20, 100, 5000])
def test_a_full_disk_replays_as_a_failure_however_little_room_is_left(host, room):
    source = Source(host, "create 10")
    recorder = record(host, source)
    source("put 2 50000")
    has_written(host, 2)
    recorder.interrupt()
    data_end = next(at for opcode, at, _ in records(host.read("run.mcap")) if opcode == 0x0F)

    recorder = record(host, source, "--overwrite", preexec_fn=files_up_to(data_end + room))
    source("put 5 50000")
    assert "recorded 2 frames" in recorder.finish(1)
    assert host.read("run.mcap").endswith(MAGIC) == (room > 20)
    assert replayed(host, code=1) == [*frames(2, 2, size=50000), "failed 0"]


def test_a_disk_that_fills_between_two_files_replays_as_a_failure(host):
    source = Source(host, "create 10")
    recorder = record(host, source, "--split-size", 1)
    source("put 1 8")
    has_written(host, 1)
    source("put 1 8")
    has_written(host, 2)
    recorder.interrupt()
    host.file(files(host)[1], b"")
    assert replayed(host, code=1) == ["0 0 8", "failed 0"]


def test_a_producer_in_another_time_namespace_keeps_its_pace(host):
    unshare = ["unshare", *(["-c"] if os.geteuid() else []), "-T", "--monotonic=100000", "--fork"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs time namespaces")
    began = time.time_ns()
    recorder = host.start("record", "cam", "far", "-o", "run.mcap")
    orders = b"create 4\nwait 1\nput 2 8\n"
    host.run(*unshare[1:], STREAMS, "script", "far", "host", program="unshare", data=orders)
    host.run("script", "cam", "host", program=STREAMS, data=orders)
    recorder.finish()
    assert all(began < when < time.time_ns() for pair in times(host, "run.mcap") for when in pair)


def times(host, name):
    """The log time and the publish time of each message."""
    chunks = [content for opcode, _, content in records(host.read(name)) if opcode == CHUNK]
    bodies = [body for chunk in chunks for _, _, body in records(chunk, 40)]
    assert bodies
    return [tuple(int.from_bytes(b[at : at + 8], "little") for at in (6, 14)) for b in bodies]


@pytest.mark.parametrize("split", [(), SPLIT], ids=["single", "split"])
@pytest.mark.parametrize("wrong_by", [-365 * 86400, 365 * 86400])
def test_a_clock_that_is_set_later_dates_later_frames_and_bends_no_pace(host, split, wrong_by):
    shim = Path(os.environ.get("GPURING_WRONG_CLOCK", "/nonexistent"))
    source = Source(host, "create 10")
    if not shim.exists() or "san.so" in Path(f"/proc/{source.process.pid}/maps").read_text():
        pytest.skip("needs a library to preload, and so no sanitizer")
    os.symlink(str(wrong_by), host.folder / "clock-is-wrong-by")
    recorder = record(host, source, *split, env={"LD_PRELOAD": str(shim)})
    source("put 1 8")
    has_written(host, 1)
    os.unlink(host.folder / "clock-is-wrong-by")
    source("put 1 8", "end")
    recorder.finish()

    def is_near(when, seconds):
        return abs(when / 1e9 - time.time() - seconds) < PATIENCE

    before, after, _ = [pair for name in files(host) for pair in times(host, name)]
    assert is_near(before[0], wrong_by) and is_near(before[1], wrong_by)
    assert is_near(after[0], 0 if split else wrong_by) and is_near(after[1], 0)
    assert "replayed 2 frames" in host.run("replay", *files(host), "--prefix", "old.").messages


def test_a_producer_that_came_between_two_streams_is_left_alone(host):
    source, other = Source(host, "create 10"), Source(host, "create 4", name="other")
    recorder = host.start("record", "cam", "other", "-o", "run.mcap", "--follow")
    source("wait 1", "put 1 8", "end")
    has_written(host, 2)
    other("wait 1", "put 20 8", "end")
    source("put 1 8", "end")
    recorder.interrupt()

    counter, slow = Counter(host, "cam"), Counter(host, "other")
    host.ring_when(lambda ring: ring["consumers"])
    eventually(lambda: host.stat("other")["consumers"])
    slow.process.pause()
    player = host.start("replay", "run.mcap", "--speed", 0)
    assert counter.result() == ["0 0 8", "ended 0"]
    source("wait 0")
    slow.process.send_signal(signal.SIGCONT)
    assert "has a producer already" in player.finish(1)
