"""ROS bags as they lie on disk: their files, their order, their clocks and their limits."""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import sqlite3
import struct
import sys
from dataclasses import replace
from pathlib import Path

import bags
import pytest
from bags import PERIOD, START, image, mcap, zstd
from recordings import hash_of, needs_compression, replay


def numbers(seen, ring="cam"):
    """By each frame's stamp, which its pixels must bear out."""
    found = [(time - START) // PERIOD for time in seen.field("time", ring)]
    for number, line in zip(found, seen.lines[ring]):
        assert line.endswith(hash_of(bytes([number % 256]) * 8))
    return found


def played(host, *paths, **options):
    return numbers(replay(host, *paths, rings=["cam"], **options))


def needs_sqlite(host):
    if "built without" in host.run("replay", host.file("x", b"SQLite format 3\0"), code=1).messages:
        pytest.skip("needs libsqlite3")


def needs_yaml(host):
    if "built without" in host.run("replay", host.file("metadata.yaml", b""), code=1).messages:
        pytest.skip("needs libyaml")


def description(names):
    listed = "".join(f"    - {json.dumps(name)}\n" for name in names)
    return f"rosbag2_bagfile_information:\n  version: 8\n  relative_file_paths:\n{listed}".encode()


def make_bag(host, files, described=None):
    (host.folder / "bag").mkdir()
    for name, data in {**files, "metadata.yaml": description(described or files)}.items():
        host.file(f"bag/{name}", data)
    return sorted(f"bag/{name}" for name in os.listdir(host.folder / "bag"))


def stereo(count):
    """Topic by topic. The left eye has the even numbers."""
    return [
        image(n, topic=t) for k, t in enumerate(["/left", "/right"]) for n in range(k, count, 2)
    ]


def assert_takes_turns(host, count, *paths):
    seen = replay(host, *paths, rings=["left", "right"])
    assert [ring for _, ring in seen.times] == ["left", "right"] * (count // 2)
    assert numbers(seen, "left") == list(range(0, count, 2))
    assert numbers(seen, "right") == list(range(1, count, 2))


def test_a_bag_plays_in_order_however_its_files_are_named(host):
    names = make_bag(host, {f"bag_{n}.mcap": mcap([image(n)]) for n in range(12)})
    for paths in (names, names[::-1], ["bag"], ["bag/metadata.yaml"]):
        seen = replay(host, *paths, rings=["cam"])
        assert numbers(seen) == seen.numbers() == list(range(12))
    assert played(host, host.file("a.mcap", mcap([image(20)])), names[1]) == [1, 20]


@pytest.mark.parametrize("lost", [0, 2, 3])
def test_a_piece_that_is_missing_fails_the_stream_in_its_place(host, lost):
    needs_yaml(host)
    files = {f"é #_{n}.mcap": mcap([image(n)]) for n in range(4) if n != lost}
    names = make_bag(host, files, [f"old/é #_{n}.mcap.zstd" for n in range(4)])
    for paths in (["bag"], names):
        reader = host.start("recv", "cam", "--producers", 1 + (lost == 2))
        player = host.run("replay", *paths, "--wait-consumers", 1, code=1)
        assert f"#_{lost}.mcap.zstd is missing; the rest" in player.messages
        assert "replayed 3 frames" in player.messages
        reader.finish(code=4)


def test_a_missing_piece_outside_the_span_costs_nothing(host):
    needs_yaml(host)
    files = {f"b_{n}.mcap": mcap([image(n * 20_000), image(n * 20_000 + 1)]) for n in (0, 1, 3)}
    make_bag(host, files, [f"b_{n}.mcap" for n in range(4)])
    assert played(host, "bag", "--end", 1) == [0, 1]
    assert (
        "b_2.mcap is missing; "
        in host.run("replay", "bag", "--speed", 0, "--end", 50, code=1).messages
    )


def test_a_hole_in_the_numbers_is_mentioned(host):
    names = [host.file(f"b_{n}.mcap", mcap([image(n)])) for n in (0, 1, 3)]
    assert "b_3.mcap follows b_1.mcap" in host.run("replay", *names).messages
    assert "follows" not in host.run("replay", *names[:2]).messages


def test_a_stray_copy_in_a_bag_is_left_out(host):
    needs_yaml(host)
    files = {f"b_{n}.mcap": mcap([image(n)]) for n in range(3)}
    make_bag(host, {**files, "b_1 (copy).mcap": files["b_1.mcap"]}, ["b_0.mcap", "b_1.mcap"])
    seen = replay(host, "bag", rings=["cam"])
    assert numbers(seen) == [0, 1, 2] and "leaving out bag/b_1 (copy).mcap" in seen.messages


@pytest.mark.parametrize(
    "text, cause",
    [
        (b"", "relative_file_paths"),
        (b"a:\n\tb: 1", "line 2"),
        (b"[" * 10**6, "relative_file_paths"),
        (description(["renamed_0.mcap"]), "kept its name"),
    ],
    ids=["empty", "tab", "deep", "renamed"],
)
def test_a_bag_plays_without_a_description_that_fits(host, text, cause):
    needs_yaml(host)
    make_bag(host, {"b_0.mcap": mcap([image(0)])})
    host.file("bag/metadata.yaml", text)
    seen = replay(host, "bag", rings=["cam"])
    assert numbers(seen) == [0] and cause in seen.messages


def test_bags_with_the_same_times_play_in_turn(host):
    runs = {
        run: [host.file(f"{run}_{n}.mcap", mcap([image(3 * n + k)])) for n in range(3)]
        for k, run in enumerate("abc")
    }
    assert played(host, *runs["a"], *runs["b"], *runs["c"]) == [0, 3, 6, 1, 4, 7, 2, 5, 8]
    assert played(host, *runs["a"], *runs["a"]) == [0, 3, 6] * 2


def test_files_that_overlap_are_merged_unless_they_are_two_runs(host):
    left, right = stereo(8)[:4], stereo(8)[4:]
    assert_takes_turns(host, 8, host.file("r.mcap", mcap(right)), host.file("l.mcap", mcap(left)))
    make_bag(host, {"b_0.mcap": mcap(left + right[:1]), "b_1.mcap": mcap(right[1:])})
    assert_takes_turns(host, 8, "bag")
    runs = [host.file(name, mcap([image(0), image(1)])) for name in ("one.mcap", "two.mcap")]
    assert played(host, *runs) == [0, 1, 0, 1]


@pytest.mark.parametrize(
    "layout",
    [{}, {"compress": True}, {"per_chunk": 0}, {"per_chunk": 99}, {"summary": False}],
    ids=str,
)
def test_messages_play_by_time_however_they_are_stored(host, layout):
    if "compress" in layout:
        needs_compression(host)
    assert_takes_turns(host, 20, host.file("a.mcap", mcap(stereo(20), **layout)))
    shuffled = random.Random(1).sample(stereo(120), 120)
    assert_takes_turns(host, 120, host.file("a.mcap", mcap(shuffled, **layout)))


def test_a_bag_that_is_cut_or_damaged_plays_what_comes_before(host):
    messages = [image(n) for n in (2, 1, 0, 3, 4, 5)]
    seen = replay(host, host.file("a.mcap", mcap(messages, ends=False)[:-9]), rings=["cam"], code=1)
    assert numbers(seen) == [0, 1, 2] and seen.ending() == "failed" and "cut" in seen.messages

    data = bytearray(mcap(messages))
    data[data.index(struct.pack("<QQ", messages[3].time, messages[5].time)) - 9] = 0x86
    seen = replay(host, host.file("a.mcap", data), rings=["cam"], code=1)
    assert numbers(seen) == [0, 1, 2] and "damaged" in seen.messages


def test_chunks_of_other_topics_are_not_read(host):
    data = mcap(stereo(12))
    at = data.index(struct.pack("<QQ", START + 7 * PERIOD, START + 11 * PERIOD)) + 16
    name = host.file("a.mcap", data[:at] + b"\xff" + data[at + 1 :])
    assert len(replay(host, name, "--only", "left", rings=["left"]).numbers("left")) == 6
    assert "damaged" in host.run("replay", name, "--speed", 0, code=1).messages


@pytest.mark.parametrize("early", [0, 12 * 10**9, START - 86400 * 10**9])
def test_a_clock_that_starts_late_makes_no_pause(host, early):
    messages = [replace(image(0), time=early), replace(image(1), time=early), image(2), image(3)]
    assert played(host, host.file("a.mcap", mcap(messages)), speed=1) == [0, 1, 2, 3]


@pytest.mark.parametrize("index", [True, False])
def test_sqlite_plays_by_time_and_is_left_as_it_was(host, index):
    needs_sqlite(host)
    names = make_bag(host, {"file:?#%41 _0.db3": bags.db3(host.folder, stereo(20), index)})
    assert_takes_turns(host, 20, "bag")
    assert len(os.listdir(host.folder / "bag")) == len(names)


def test_sqlite_that_is_cut_plays_what_it_can_and_fails(host):
    needs_sqlite(host)
    data = bags.db3(host.folder, [image(n) for n in range(200)])
    found = played(host, host.file("cut.db3", data[:-2100]), code=1)
    assert 100 < len(found) < 200 and found == list(range(len(found)))
    make_bag(host, {"b_0.db3": bags.db3(host.folder, [image(0)]), "b_1.db3": data[:200]})
    assert played(host, "bag", code=1) == [0]


def test_sqlite_keeps_what_a_killed_recorder_left_in_its_log(host):
    needs_sqlite(host)
    (host.folder / "bag").mkdir()
    with contextlib.closing(sqlite3.connect(host.folder / "a.db3")) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
        bags.fill_database(database, [image(0), image(1)])
        for name in ("a.db3", "a.db3-wal"):
            shutil.copy(host.folder / name, host.folder / "bag")
    before = {path: path.read_bytes() for path in (host.folder / "bag").iterdir()}
    assert played(host, "bag") == played(host, "a.db3") == [0, 1]
    assert before == {path: path.read_bytes() for path in (host.folder / "bag").iterdir()}


def test_a_view_in_place_of_a_table_is_refused(host):
    needs_sqlite(host)
    with contextlib.closing(sqlite3.connect(host.folder / "a.db3")) as database:
        database.execute(
            "CREATE VIEW messages AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r)"
            "SELECT n AS rowid, n AS topic_id, n AS timestamp FROM r"
        )
    assert "as a ROS 2 bag" in host.run("replay", "a.db3", code=1).messages


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_both_zstd_modes_play_as_rosbags_writes_them(host, storage, mode):
    rosbag2 = pytest.importorskip("rosbags.rosbag2")
    from rosbags.typesys import Stores, get_typestore

    needs_compression(host)
    if storage == "SQLITE3":
        needs_sqlite(host)
    plugin = rosbag2.StoragePlugin[storage]
    writer = rosbag2.Writer(host.folder / "bag", version=9, storage_plugin=plugin)
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        link = writer.add_connection("/cam", bags.IMAGE, typestore=get_typestore(Stores.LATEST))
        for message in map(image, range(4)):
            writer.write(link, message.time, message.data)
    assert played(host, "bag") == [0, 1, 2, 3]


def test_packed_files_play_once_each_and_a_cut_one_fails(host):
    needs_compression(host)
    files = {f"b_{n}.mcap.zstd": zstd(mcap([image(n)])) for n in range(12)}
    names = make_bag(host, {**files, "b_3.mcap": mcap([image(3)])})
    assert played(host, "bag") == played(host, *names) == list(range(12))
    name = host.file("cut.zstd", zstd(mcap([image(n) for n in range(5)], ends=False))[:-20])
    assert played(host, name, code=1) == [0, 1, 2]


def test_the_advice_for_a_ros_1_bag_works(host):
    rosbag1 = pytest.importorskip("rosbags.rosbag1")
    from rosbags.typesys import Stores, get_typestore

    needs_sqlite(host)
    old = [image(n, ros1=True) for n in range(3)]
    assert played(host, host.file("old.mcap", mcap(old))) == [0, 1, 2]

    with rosbag1.Writer(host.folder / "old.bag") as writer:
        types = get_typestore(Stores.ROS1_NOETIC)
        link = writer.add_connection("/cam", bags.IMAGE, typestore=types)
        for message in old:
            writer.write(link, message.time, message.data)
    assert "rosbags-convert --src" in host.run("replay", "old.bag", code=1).messages
    host.run("-m", "rosbags.convert", "--src", "old.bag", "--dst", "new", program=sys.executable)
    assert played(host, "new") == [0, 1, 2]


def little_memory(host):
    """Gives a preexec_fn."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))

    if host.start("--version", preexec_fn=limit).wait():
        pytest.skip("does not apply: a sanitizer needs the address space")
    return limit


def test_what_expands_past_the_limit_is_refused_in_little_memory(host):
    needs_compression(host)
    bomb, limit = zstd(b"", 2 << 30), little_memory(host)
    stated = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", 2**40) + b"\1\0\0"
    chunk = mcap([image(0)], compress=True, ends=False)
    start = chunk.index(b"zstd") + 4
    chunk = chunk[: start - 45] + bags.record(
        6, chunk[start - 36 : start] + struct.pack("<Q", len(bomb)) + bomb
    )
    for data, cause in [
        (mcap([replace(image(0), data=bomb)]), "more than the limit"),
        (mcap([replace(image(0), data=stated)]), "more than the limit"),
        (chunk, "zstd data is damaged"),
        (bomb, "more than the limit"),
    ]:
        name = host.file("bomb", data)
        assert (
            cause in host.run("replay", name, "--memory", "host", code=1, preexec_fn=limit).messages
        )


def peak_kib(host, name):
    player = host.start("replay", name, "--speed", 0, "--loop", "--slots", 3)
    host.ring_when(lambda ring: ring["published"] > 1000)
    status = Path(f"/proc/{player.pid}/status").read_text()
    player.terminate()
    player.finish()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def test_memory_does_not_follow_the_size_even_if_every_chunk_overlaps(host):
    needs_compression(host)
    little_memory(host)
    peaks = []
    for count in (100, 1000):
        order = [n for first in range(count // 2) for n in (first, first + count // 2)]
        data = mcap([image(n, size=(160, 120)) for n in order], 2, compress=True)
        peaks.append(peak_kib(host, host.file("a.mcap", data)))
    assert peaks[1] < peaks[0] + 2000
