"""Files that are cut, damaged, absurd or no recording at all."""

import os
import struct
from pathlib import Path

import bags
import pytest
from recordings import (
    CHUNK,
    MAGIC,
    SAMPLE,
    record_streams,
    records,
    replay,
    sample,
    without_checksums,
)


def refusal(host, data):
    return host.run("replay", host.file("bad.mcap", data), "--speed", 0, code=1).messages


def chunks(data):
    return [(start, content) for opcode, start, content in records(data) if opcode == CHUNK]


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"", "is empty"),
        (b"YUV4MPEG2 W16 H16", "not an MCAP file"),
        (b"SQLite format 3\0", "bag"),
        (b"#ROSBAG V2.0\n", "rosbags-convert"),
        (MAGIC, "cut short, and has no whole frame"),
        (MAGIC + struct.pack("<BQ", CHUNK, 2**62), "runs past its end"),
        (MAGIC + bytes(100), "no record starts here"),
    ],
)
def test_other_files_are_refused(host, data, cause):
    assert cause in refusal(host, data)


def test_what_is_no_file_is_refused_before_anything_plays(host):
    os.mkfifo(host.folder / "fifo")
    for name, cause in [("gone", "No such file"), ("fifo", "regular"), (".", "regular")]:
        said = host.run("replay", SAMPLE, name, code=1).messages
        assert cause in said and "replaying" not in said


def test_the_frames_before_a_cut_or_a_flipped_bit_replay(host):
    before = record_streams(host, size=(250, 120)).lines["cam"]
    data = bytearray(host.read("run.mcap"))
    start = [start for start, content in chunks(data) if len(content) > 40_000][7]
    data[start + 2000] ^= 1
    for content, cause in [(data, f"at byte {start}: "), (data[: start + 3000], "cut short")]:
        seen = replay(host, host.file("bad.mcap", content), code=1)
        frames = seen.lines["cam"][:-1]
        assert len(frames) >= 3 and frames == before[: len(frames)]
        assert cause in seen.messages and seen.ending() == "failed"


def flipped(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


def test_a_flipped_bit_outside_the_chunks_loses_no_frame_in_silence(host):
    before = record_streams(host).lines
    data = host.read("run.mcap")
    for text in (b"gpuring_msgs/msg/Packet", b"sensor_msgs/msg/Image", b"cdr", b"cloud"):
        assert replay(host, host.file("bad.mcap", flipped(data, data.index(text)))).lines == before

    for bit in range(8):
        assert "damaged" in refusal(host, flipped(data, chunks(data)[0][0], bit)), bit

    seen = replay(host, host.file("bad.mcap", flipped(data, data.rindex(b"cloud"))), code=1)
    assert seen.lines == before and "summary has the wrong checksum" in seen.messages


def test_a_chunk_that_is_hidden_with_its_index_is_missed_by_the_count(host):
    data = bytearray(SAMPLE.read_bytes())
    for opcode, start, _ in list(records(data)):
        if opcode in (CHUNK, CHUNK + 1):
            data[start] |= 0x80
    assert "its summary counts" in refusal(host, data)


def patched(offset, kind, value):
    """The sample, with a number changed at an offset into its first packet."""
    data = without_checksums(SAMPLE.read_bytes())
    struct.pack_into(kind, data, data.index(b"GRPK") + offset, value)
    return data


def test_a_later_version_is_named_and_a_later_kind_is_passed_over(host):
    assert "newer gpuring" in refusal(host, patched(4, "<H", 3))
    data = without_checksums(SAMPLE.read_bytes())
    struct.pack_into("<H", data, data.rindex(b"GRPK") + 6, 99)
    seen = replay(host, host.file("later.mcap", data))
    assert seen.lines["cam"][:-1] == sample().lines["cam"][:-1]


def test_absurd_sizes_cost_little(host):
    data = without_checksums(SAMPLE.read_bytes())
    start = chunks(data)[0][0]
    claim = struct.pack("<QQQII4sQ", 0, 0, 2**50, 0, 4, b"zstd", 0)
    bomb = data[:start] + struct.pack("<BQ", CHUNK, len(claim)) + claim
    assert "beyond the limit" in refusal(host, bomb)
    assert "damaged name or size" in refusal(host, patched(20, "<I", 2**31))

    # After the ring's block come a length, the time and the count of skipped frames.
    assert "damaged fields" in refusal(host, patched(8 + 4 + 27 + 4 + 8, "<Q", 2**64 - 1))


def test_the_fuzzer_finds_nothing(host):
    fuzzer = Path(os.environ.get("GPURING_FUZZ_READER", "/nonexistent"))
    if not fuzzer.exists():
        pytest.skip("needs clang with libFuzzer")
    data = without_checksums(SAMPLE.read_bytes())
    start, content = chunks(data)[0]
    messages = [content[at : at + 9 + len(body)] for _, at, body in records(content, 40)]
    (host.folder / "seeds").mkdir()
    host.file("seeds/whole", data)
    host.file("seeds/unchunked", data[:start] + b"".join(messages[:9]))
    host.file("seeds/images", data[:start] + b"".join(m for m in messages[:9] if b"GRPK" not in m))
    for number, seed in enumerate(bags.seeds(host.folder)):
        host.file(f"seeds/bag{number}", seed)
    options = "-seed=1 -runs=4000 -timeout=20 -malloc_limit_mb=64 -use_cmp=0 -print_funcs=0"
    assert "Done 4000 runs" in host.run(*options.split(), "seeds", program=fuzzer).messages
