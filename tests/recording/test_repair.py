"""The file of a recorder that was killed gets its index, and loses no frame."""

import io
import struct

import pytest
from harness import PATIENCE, eventually
from recordings import CHUNK, MAGIC, SAMPLE, needs_compression, records, replay, send

DATA_END = 15


def recording(host, *options):
    """Has a chunk for each of its three frames."""
    send(host, count=3, size="256x256")
    host.run("record", "cam", "-o", "whole.mcap", *options)
    return host.read("whole.mcap")


def chunks(data):
    return [(start, content) for opcode, start, content in records(data) if opcode == CHUNK]


def indexed_messages(data):
    reader = pytest.importorskip("mcap.reader").make_reader(io.BytesIO(data), validate_crcs=True)
    count = sum(1 for _ in reader.iter_messages())
    assert reader.get_summary().statistics.message_count == count
    return count


@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_a_cut_anywhere_leaves_every_whole_chunk_and_an_index(host, options):
    if options:
        needs_compression(host)
    whole = recording(host, *options)
    starts = [start for _, start, _ in records(whole)][1:]
    cuts = sorted({start + step for start in starts for step in (0, 1, 12, 60)} - {len(whole)})
    names = [host.file(f"{cut}.mcap", whole[:cut]) for cut in cuts if cut < len(whole)]
    host.run("repair", *names)

    data_end = next(start for opcode, start, _ in records(whole) if opcode == DATA_END)
    for name, cut in zip(names, cuts, strict=False):
        data = host.read(name)
        assert chunks(data) == chunks(whole[:cut]) and data.endswith(MAGIC)
        assert data == whole if cut >= data_end + 9 else b"gpuring.cut" in data
        assert indexed_messages(data) == len(chunks(data))


def test_a_stored_file_gets_the_very_summary_that_it_had(host):
    whole = SAMPLE.read_bytes()
    host.run("repair", host.file("run.mcap", whole[:-1]))
    assert host.read("run.mcap") == whole
    assert "needs no repair" in host.run("repair", "run.mcap").messages


@pytest.mark.parametrize("into_chunk", [0, 1000])
def test_zeros_that_a_power_cut_left_are_dropped(host, into_chunk):
    whole = recording(host)
    cut = chunks(whole)[2][0] + into_chunk
    host.run("repair", host.file("run.mcap", whole[:cut] + bytes(200_000)))
    seen = replay(host, "run.mcap", rings=["cam"], code=1)
    assert seen.numbers() == [0, 1] and seen.ending() == "failed"


@pytest.mark.parametrize("fault", ["content", "length", "foreign"])
def test_a_file_that_would_lose_frames_is_left_as_it_is(host, fault):
    data = bytearray(recording(host)[:-1])
    start = chunks(data)[1][0]
    if fault == "content":
        data[start + 1000] ^= 1
    elif fault == "length":
        struct.pack_into("<Q", data, start + 1, 1 << 20)
    else:
        data = data.replace(b"gpuring ", b"another ", 1)
    said = host.run("repair", host.file("run.mcap", data), code=1).messages
    assert ("not a recording" if fault == "foreign" else "damaged") in said
    assert host.read("run.mcap") == data


def test_the_next_run_of_a_series_finishes_a_killed_recorders_file(host):
    record = ["record", "cam", "-o", "run.mcap", "--split-time", 600]
    recorder = host.start(*record)
    sender = send(host, "cam", "--fps", 100, count=None)
    eventually(lambda: len(chunks(host.read("run-000001.mcap"))) > 1)
    assert "being written" in host.run("repair", "run-000001.mcap", code=1).messages
    recorder.kill()
    recorder.wait(PATIENCE)
    sender.interrupt()
    before = replay(host, "run-000001.mcap", rings=["cam"], code=1)

    host.start(*record).says("run-000001.mcap was unfinished")
    assert (
        replay(host, "run-000001.mcap", "--prefix", "a.", rings=["a.cam"], code=1).numbers("a.cam")
        == before.numbers()
    )
    assert indexed_messages(host.read("run-000001.mcap")) == len(before.numbers())
