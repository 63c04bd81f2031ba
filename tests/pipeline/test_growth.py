"""One ring grows from 1 KB to 256 MB frames under everything that can read it."""

from pathlib import Path

import pytest
from harness import eventually, gpu_memory
from members import Member

LARGEST = 256 << 20
GROWING = [1 << 10, 8 << 10, 64 << 10, 512 << 10, 4 << 20, 32 << 20, LARGEST]
SLOTS, FAR_SLOTS = 8, 3
SIZES = GROWING + [1 << 10] * SLOTS  # which moves every slot to the last memory


def slot_bytes(process):
    lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if "gpuring-slots" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


@pytest.mark.parametrize(
    "tool", ["host", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_no_frame_is_missed_and_only_the_last_memory_stays(tool, machines, request):
    near, far = machines(tool)
    near.hold("--slots", SLOTS, "--stages", 1)
    Member(near, "durable").joined().process.kill()
    stage, producer = Member(near, "stage"), Member(near, "publish")
    readers = [Member(near, role) for role in ("lossless", "lossy", "latest", "worker", "set")]
    readers.append(Member(far, "lossless"))
    recorder = near.start("record", "cam", "-o", "run.mcap")
    exporter = near.export()
    importer = far.import_from(exporter.at, "--slots", FAR_SLOTS)
    for member in (stage, producer, *readers):
        member.joined()
    recorder.says("recording ring")
    exporter.says("exporting ring")
    is_on_gpu = request.node.get_closest_marker("gpu")
    before = is_on_gpu and gpu_memory()

    for count, size in enumerate(SIZES, 1):
        producer.order(size)
        for reader in readers:
            reader.has(count)
        if size == LARGEST:
            readers.append(late := Member(near, "durable").has(count))

    assert near.stat()["slot_size"] == far.stat()["slot_size"] == LARGEST
    if is_on_gpu:
        late.process.kill()  # its context was not there before
        last = (SLOTS + FAR_SLOTS) * LARGEST
        eventually(lambda: abs(gpu_memory() - before - last) < 64 << 20)
    else:
        members = [member.process for member in (stage, producer, *readers)]
        for process in (*members, recorder, exporter, importer):
            is_far = process in far.processes
            eventually(
                lambda p=process, n=FAR_SLOTS if is_far else SLOTS: slot_bytes(p) == n * LARGEST
            )

    producer.end()
    importer.finish()
    assert f"recorded {len(SIZES)} frames, 0 skipped" in recorder.finish()
    readers.append(Member(near, "lossless", "old.cam"))
    near.run(
        "replay", "run.mcap", "--prefix", "old.", "--wait-consumers", 1, "--speed", 0, "--slots", 2
    )
    expected = [(number, size, 0) for number, size in enumerate(SIZES)]
    for reader in readers:
        seen = reader.has(len(SIZES)).frames
        assert [(frame["number"], frame["size"], frame["missed"]) for frame in seen] == expected
    (near.folder / "run.mcap").unlink()
