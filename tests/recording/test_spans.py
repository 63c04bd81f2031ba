"""replay --start and --end."""

import struct

import bags
import pytest
from recordings import CHUNK, Counter, Source, frames, moment, records, replay


def record(tool, *options):
    """Records 12 frames, each in a chunk of its own. Gives the chunks' files, places and times."""
    recorder = tool.start("record", "cam", "-o", "run.mcap", *options)
    Source(tool, "create 4", "wait 1", "put 12 40000", "end", "close")
    recorder.finish()
    return [
        (path, start, struct.unpack_from("<Q", content)[0])
        for path in sorted(tool.folder.glob("run*.mcap"))
        for opcode, start, content in records(path.read_bytes())
        if opcode == CHUNK
    ]


def spoil(path, offset):
    with path.open("r+b") as file:
        file.seek(offset + 20000)
        file.write(b"spoilt")


def play(tool, *options, code=0):
    counter = Counter(tool, "old.cam")
    paths = sorted(path.name for path in tool.folder.glob("run*.mcap"))
    tool.run("replay", *paths, "--prefix=old.", "--wait-consumers=1", *options, code=code)
    return counter.result()


@pytest.mark.parametrize("kind", ["whole", "split", "killed"])
def test_a_span_reads_no_earlier_chunk(host, kind):
    chunks = record(host, *(["--split-size", "150K"] if kind == "split" else []))
    path, last, _ = chunks[-1]
    for earlier, start, _ in chunks[1:4]:
        spoil(earlier, start)
    if kind == "killed":
        path.write_bytes(path.read_bytes()[:last])
    seen = play(host, "--start", moment(chunks[4][2]), "--end", moment(chunks[7][2]))
    assert seen == [*frames(4, 4, size=40000), "ended 0"]


def test_seconds_count_from_the_beginning(host):
    times = [time for _, _, time in record(host, "--split-size", "150K")]
    seen = play(host, "--start", f"{(times[9] - times[0]) / 1e9:.9f}")
    assert seen == [*frames(9, 3, size=40000), "ended 0"]


def test_local_time_and_zones_agree(host):
    time = record(host)[10][2]
    host.env["TZ"] = "EAST-2"
    for text in (moment(time + 7200 * 10**9)[:-1], moment(time - 3600 * 10**9)[:-1] + "-01:00"):
        assert play(host, "--start", text.replace("T", " "))[0] == "10 0 40000"


def test_bad_spans_are_refused(host):
    record(host)
    for value in ("2026-02-30T08:00:00", "08:15", "2026-12-31", "2026-12-31T08:15:00 soon", "-1"):
        assert (
            "takes seconds" in host.run("replay", "run.mcap", f"--start={value}", code=2).messages
        )
    assert (
        "before --start" in host.run("replay", "run.mcap", "--start=2", "--end=1", code=2).messages
    )
    assert "no frame between" in host.run("replay", "run.mcap", "--start=9999", code=1).messages


@pytest.mark.parametrize("kind", ["indexed", "unindexed", "sqlite"])
def test_a_bag_has_spans_too(host, kind):
    messages = [bags.image(number) for number in range(12)]
    data = (
        bags.db3(host.folder, messages)
        if kind == "sqlite"
        else bags.mcap(messages, summary=kind == "indexed")
    )
    if "built without" in host.run("replay", host.file("x", data[:16]), code=1).messages:
        pytest.skip("needs libsqlite3")
    span = ("--start", 4 * bags.PERIOD / 1e9, "--end", moment(bags.START + 7 * bags.PERIOD))
    seen = replay(host, host.file("bag", data), *span, rings=["cam"])
    assert seen.field("time") == [bags.START + number * bags.PERIOD for number in range(4, 8)]
