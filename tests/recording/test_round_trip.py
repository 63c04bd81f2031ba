"""What is recorded comes back the same, on every kind of memory."""

import hashlib
import statistics
import time

from recordings import SAMPLE, needs_compression, record_streams, replay, sample


def test_every_byte_and_field_comes_back_in_order(tool, capsys):
    before = record_streams(tool, frames=36, size=(250, 120))
    start = time.monotonic_ns()
    after = replay(tool, "run.mcap", speed=1)
    assert after.lines == before.lines
    assert [ring for _, ring in after.times] == [ring for _, ring in before.times]

    assert before.numbers() == before.numbers("cloud") == list(range(1000, 1108, 3))
    assert before.field("dropped")[:6] == [0, 0, 2, 0, 0, 5]
    assert before.field("parts", "cloud")[:4] == [4, 5, 1, 0]
    assert (before.ending("cam"), before.ending("cloud")) == ("ended", "failed")
    assert f"6 {tool.memory} slots" in after.lines["cam"][-1]

    # A busy machine makes frames late, so how close they come is only reported.
    assert after.times[-1][0] - start > before.times[-1][0] - before.times[0][0]
    offsets = [b[0] - a[0] for a, b in zip(before.times, after.times, strict=True)]
    errors = [(offset - offsets[0]) / 1e6 for offset in offsets]
    with capsys.disabled():
        print(
            f"# pace on {tool.memory} memory: {statistics.median(map(abs, errors)):.3f} ms from "
            f"the original at the median, and {max(map(abs, errors)):.3f} ms at worst"
        )


def test_a_compressed_recording_comes_back(host):
    needs_compression(host)
    before = record_streams(host, "--compress", size=(250, 120))
    assert len(host.read("run.mcap")) < 100_000
    assert replay(host, "run.mcap").lines == before.lines


def test_a_device_recording_replays_to_the_host(device):
    before = record_streams(device)
    after = replay(device, "run.mcap", "--memory", "host")
    for ring, lines in before.lines.items():
        assert after.lines[ring] == [*lines[:-1], lines[-1].replace("device", "host")]


def test_a_file_of_version_1_replays(host):
    assert hashlib.sha256(SAMPLE.read_bytes()).hexdigest()[:16] == "aa37a3fff373208f"
    assert replay(host, SAMPLE).lines == sample().lines
