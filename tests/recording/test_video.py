"""record --encoded, and what is made of its files."""

import concurrent.futures
import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from frames import ffmpeg
from harness import eventually, files_up_to
from inputs import GOP, SOURCE, access_units
from mock_cameras import RtspCamera
from recordings import (
    CHUNK,
    STREAMS,
    Watcher,
    moment,
    needs_compression,
    records,
    replay,
    send,
)
from videos import FRAMES, KINDS, camera, video, x264

pytestmark = pytest.mark.usefixtures("codecs")

# It makes each frame large enough for a chunk of its own.
FILLER = "bitrate=8000:vbv-maxrate=8000:vbv-bufsize=320:nal-hrd=cbr"
COPY = ("-c", "copy", "-f", "h264", "-")


def record(tool, data, *options, sending=()):
    """Gives the frames that a reader saw."""
    watcher = Watcher(tool, "cam")
    recorder = tool.start("record", "cam", "--encoded", "-o", "run.mcap", *options)
    camera(tool, data, *sending).finish()
    recorder.finish()
    return watcher.result().lines["cam"]


def play(tool, *arguments, code=0):
    return replay(tool, *(arguments or ["run.mcap"]), rings=["cam"], code=code).lines["cam"]


def number_of(line):
    return int(re.match(r"number=(\d+)", line)[1])


def without_gaps(lines):
    return [re.sub(r" dropped=\d+", "", line) for line in lines[:-1]]


def chunks_of(path):
    """The offset, size and first time of each."""
    found = [record for record in records(path.read_bytes()) if record[0] == CHUNK]
    return [(at, len(content), struct.unpack_from("<Q", content)[0]) for _, at, content in found]


@pytest.mark.parametrize("kind", KINDS)
def test_replay_gives_what_readers_saw(host, kind):
    seen = record(host, video(kind))
    assert len(seen) == FRAMES + 1
    assert play(host) == seen
    assert len(host.read("run.mcap")) < len(video(kind)) * 1.2 + 8000


@pytest.mark.parametrize("kind", ["real", "mjpeg"])
def test_a_device_ring_gets_the_same_pixels(device, kind):
    seen = record(device, video(kind), sending=["--decode", "auto", "--count", FRAMES])
    assert play(device) == seen
    if kind == "real":
        assert play(device, "run.mcap", "--decode", "cpu") == seen


@pytest.mark.gpu
@pytest.mark.parametrize("way", ["vulkan", "cuda"])
@pytest.mark.parametrize("tool", ["gpu"], indirect=True)
def test_the_gpu_decodes_what_the_cpu_first_did(tool, way):
    seen = record(tool, video("real"), sending=["--convert", "nv12", "--count", 200])
    assert play(tool, "run.mcap", "--decode", way) == seen
    assert play(tool, "run.mcap", "--decode", way, "--memory", "host")[:-1] == seen[:-1]


@pytest.mark.parametrize("sending", [[], ["--fps", 10], ["--convert", "rgb24"]], ids=str)
def test_losses_thinning_and_conversion_come_back(host, sending):
    lossy = RtspCamera(
        access_units("h264"), lose=lambda frame, part: frame == 4 or part == 1 == frame - 12
    )
    watcher = Watcher(host, "cam")
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap")
    with lossy.running() as url:
        host.run("send", "cam", url, "--wait-consumers", 2, "--backpressure", *sending)
    recorder.finish()
    seen = watcher.result().lines["cam"]
    assert any("damaged=1" in line for line in seen)
    assert play(host) == seen


@pytest.mark.parametrize("kind", ["h264", "open-gop"])
def test_each_split_file_plays_alone(host, kind):
    seen = record(host, video(kind), "--split-time", 0.035, sending=["--fps", 200])
    names = sorted(path.name for path in host.folder.glob("run-*.mcap"))
    assert len(names) > 3
    assert play(host, *names) == seen
    alone = [line for name in names for line in without_gaps(play(host, name))]
    assert sorted(alone, key=number_of) == without_gaps(seen)
    assert without_gaps(play(host, names[1], names[1])) == without_gaps(play(host, names[1])) * 2


@pytest.mark.parametrize("kind", ["h264", "hevc-b"])
def test_origins_still_match(host, kind):
    recorder = host.start("record", "cam", "boxes", "--encoded", "-o", "run.mcap")
    host.start("detect", program=STREAMS)
    camera(host, video(kind), "--slots", FRAMES + 8, "--fps", 200).finish()
    recorder.finish()
    host.start("replay", "run.mcap", "--wait-consumers", 1, "--speed", 0)
    matched = host.run("match", program=STREAMS).output.decode().splitlines()
    assert matched == [f"{number} {number} 1" for number in range(FRAMES)]


def test_a_ring_without_video_is_recorded_as_frames(host):
    watcher = Watcher(host, "cam")
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap")
    send(host, readers=2).finish()
    recorder.finish()
    assert play(host) == watcher.result().lines["cam"]
    at = moment(chunks_of(host.folder / "run.mcap")[0][2])
    clip = ["clip", "cam", "--from", "run.mcap", "--at", at, "-o", "a.mp4"]
    assert "--encoded" in host.run(*clip, code=1).messages


@pytest.mark.parametrize("settings", ["bitrate=64:bframes=0", "bitrate=150:bframes=2"])
def test_a_slow_camera_costs_a_tenth_more_at_most(host, settings):
    needs_compression(host)
    source = ("-f", "lavfi", "-i", "testsrc2=size=320x180:rate=10")
    data = x264(f"keyint=50:{settings}", 300, source)
    record(host, data)
    own = ffmpeg("-i", host.folder / "in.video", *COPY)
    assert len(host.read("run.mcap")) < 1.1 * len(own)


def test_foxglove_messages_hold_the_cameras_bytes(host):
    reader = pytest.importorskip("mcap.reader")
    typesys = pytest.importorskip("rosbags.typesys")
    types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    record(host, video("h264"))
    stream, stamps = b"", []
    with (host.folder / "run.mcap").open("rb") as file:
        for schema, _, message in reader.SeekingReader(file, True).iter_messages("/cam/video"):
            assert schema.name == "foxglove_msgs/msg/CompressedVideo"
            types.register(typesys.get_types_from_msg(schema.data.decode(), schema.name))
            fields = types.deserialize_cdr(message.data, schema.name)
            assert (fields.frame_id, fields.format) == ("cam", "h264")
            stream += fields.data.tobytes()
            stamps.append(fields.timestamp.sec * 10**9 + fields.timestamp.nanosec)
    assert len(stamps) == FRAMES
    assert stream == ffmpeg("-i", host.folder / "in.video", *COPY)


@pytest.mark.parametrize("kind", ["h264", "open-gop"])
def test_a_stopped_recorder_delays_no_camera_and_loses_nothing(host, kind):
    host.file("in.ts", video(kind))
    host.start("cameras", "cam=in.ts", "--loop", "--fps", 200, "--memory", "host")
    published = host.ring_when(lambda ring: ring["published"] > GOP + 3)["published"]
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap")
    recorder.says("writing to")
    recorder.pause()
    published = host.stat()["published"]
    published = host.ring_when(lambda ring: ring["published"] > published + 60)["published"]
    recorder.send_signal(signal.SIGCONT)
    recorder.interrupt()
    watcher = Watcher(host, "old.cam")
    host.run("replay", "run.mcap", "--prefix=old.", "--wait-consumers=1", "--speed=0")
    numbers = watcher.result().numbers("old.cam")
    assert numbers[0] > GOP and numbers[-1] >= published - 1
    assert numbers == list(range(numbers[0], numbers[0] + recorder.frames))


def test_a_recorder_that_sleeps_through_a_restart_loses_nothing(host):
    host.file("in.ts", video("h264"))
    command = ["cameras", "cam=in.ts", "--loop", "--fps", 200, "--memory", "host"]
    recorder = host.start("record", "cam", "--encoded", "--follow", "-o", "run.mcap")
    first = host.start(*command)
    recorder.says("writing to")
    host.hold("--slot-size", "64K")  # which lets the next camera in
    recorder.pause()
    published = host.stat()["published"]
    host.ring_when(lambda ring: ring["published"] > published + 20)
    first.kill()
    first.wait()
    second = host.start(*command)
    second.says("running")
    published = host.stat()["published"]
    host.ring_when(lambda ring: ring["published"] > published + 60)
    recorder.send_signal(signal.SIGCONT)
    recorder.says("crashed")
    second.interrupt()
    recorder.interrupt()
    old, both = (
        host.start("recv", "old.cam", "--json", *flags, stdout=subprocess.PIPE)
        for flags in ([], ["--follow", "--count", recorder.frames])
    )
    host.start("replay", "run.mcap", "--prefix=old.", "--wait-consumers=2", "--speed=0")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        old, both = pool.map(lambda reader: reader.communicate()[0].splitlines(), (old, both))
    numbers = [json.loads(line)["source_number"] for line in both[:-1]]
    assert numbers[len(old) - 1 :] == list(range(len(both) - len(old))) and numbers[-1] > 30
    assert json.loads(both[-1])["dropped"] <= 1  # the kill may come between a frame and its packet


def test_a_clip_takes_files_in_any_order_and_says_where_they_are(host):
    record(host, video("h264"), "--split-time", 0.05, sending=["--fps", 200])
    paths = sorted(host.folder.glob("run-*.mcap"))
    time_ns = chunks_of(paths[1])[0][2]

    def clip(paths, time_ns, **expected):
        flags = ["--at", moment(time_ns), "--before", 1, "--after", 2, "--overwrite"]
        return host.run("clip", "cam", "--from", *paths, *flags, "-o", "a.mp4", **expected).messages

    assert f"{FRAMES} frames" in (said := clip(paths, time_ns))
    assert clip(paths[::-1], time_ns) == clip(paths * 2, time_ns) == said
    assert re.search("start 3[56].* s after", clip(paths, time_ns - 3600 * 10**9, code=1))
    assert re.search("stop [45].* s before", clip(paths, time_ns + 50 * 10**9, code=1))


def test_new_connections_new_sizes_and_a_crash_come_back(host):
    watcher = Watcher(host, "cam")
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap")
    pretend = RtspCamera(access_units("h264"), ending="close")
    smaller = x264("aud=1:bframes=0", GOP, (*SOURCE, "-s", "48x32"))
    with pretend.running() as url:
        options = ("--reconnect", "--backpressure", "--wait-consumers", 2)
        sender = host.start("send", "cam", url, *options)
        host.ring_when(lambda ring: ring["published"] >= 3 * GOP)
        stream = ffmpeg("-i", host.folder / host.file("small.ts", smaller), *COPY)
        pretend.frames = [
            [b"\x09\xf0", *(unit.rstrip(b"\0") for unit in frame.split(b"\0\0\1")[1:])]
            for frame in stream.split(b"\0\0\1\x09")[1:]
        ]
        host.ring_when(lambda ring: ring["sources"][0]["reconnections"] >= 2)
        sender.kill()
    recorder.finish(4)
    seen, played = watcher.result().lines["cam"], play(host)
    assert len({line.split("parts=")[1][:20] for line in seen[:-1]}) > 1
    # The kill may come between a frame and its packet.
    assert played[-1] == seen[-1] and played[:-1] in (seen[:-1], seen[:-2])


def test_frames_are_recorded_until_the_history_has_a_key_frame(host):
    data = x264(f"keyint=100:bframes=0:{FILLER}", 110)
    watcher = Watcher(host, "cam")
    options = ("--history", 30, "--history-size", "1M", "--wait-consumers", 1)
    sender = host.start("send", "cam", "-", *options)
    sender.feed(data[: len(data) * 3 // 4])
    host.ring_when(lambda ring: ring["published"] > 40)
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap")
    recorder.says("recording ring")
    sender.communicate(data[len(data) * 3 // 4 :])
    recorder.finish()
    seen, played = watcher.result().lines["cam"], play(host)
    assert re.search(" dropped=[01] ", played[0]) and number_of(played[0]) < 99
    assert played[1:] == seen[number_of(played[0]) + 1 :]


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_cut_file_plays_its_whole_frames(host, fault):
    watcher = Watcher(host, "cam")
    limit = files_up_to(100_000) if fault == "full disk" else None
    recorder = host.start("record", "cam", "--encoded", "-o", "run.mcap", preexec_fn=limit)
    sender = camera(host, video("h264-b"), "--loop", "--fps", 200)
    if fault == "kill":
        eventually(lambda: len(host.read("run.mcap")) > 50_000)
        recorder.kill()
    recorder.finish(-signal.SIGKILL if fault == "kill" else 1)
    sender.interrupt()
    seen = without_gaps(watcher.result().lines["cam"])
    for _ in range(2):
        played = play(host, code=1)
        assert len(played) > GOP and played[-1].startswith("failed")
        assert played[-5].startswith(f"number={len(played) - 5} ")
        assert set(without_gaps(played)) <= set(seen)
        host.run("repair", "run.mcap")


def test_spans_and_clips_read_only_the_chunks_that_they_need(host):
    data = x264(f"keyint={GOP}:bframes=3:b-adapt=0:open-gop=1:{FILLER}", 12 * GOP)
    seen = record(host, data, sending=["--fps", 60])
    path = host.folder / "run.mcap"
    chunks = chunks_of(path)
    with path.open("r+b") as file:
        for at, size, _ in chunks[: 2 * GOP]:
            file.seek(at + size // 2)
            file.write(b"spoilt")
    start = moment(chunks[10 * GOP + 4][2])
    played = play(host, "run.mcap", "--start", start)
    assert 9 * GOP < number_of(played[0]) < 11 * GOP
    assert played == seen[number_of(played[0]) :]

    clip = ["clip", "cam", "--from", "run.mcap", "--at", start, "--before", 0, "--after", 0.03]
    report = json.loads(host.run(*clip, "-o", "a.mp4", "--json").output)
    assert report["complete"]
    sums = ["-fps_mode", "passthrough", "-f", "framemd5", "-"]
    whole, cut = (
        re.findall(rb"\w{32}", ffmpeg("-i", host.folder / name, *sums))
        for name in ("in.video", "a.mp4")
    )
    assert len(cut) > 3 and b"".join(cut[:4]) in b"".join(whole[9 * GOP :])


def rewrite(host, name, slower=1):
    """Copies run.mcap with MCAP's own library, into small chunks with no checksums."""
    readers, writers = pytest.importorskip("mcap.reader"), pytest.importorskip("mcap.writer")
    with (host.folder / "run.mcap").open("rb") as source, (host.folder / name).open("wb") as target:
        reader = readers.SeekingReader(source)
        summary = reader.get_summary()
        writer = writers.Writer(target, 700, writers.CompressionType.NONE, enable_crcs=False)
        writer.start("ros2")
        for schema in summary.schemas.values():
            writer.register_schema(schema.name, schema.encoding, b"")
        for channel in summary.channels.values():
            writer.register_channel(channel.topic, "cdr", channel.schema_id, channel.metadata)
        for _, channel, message in reader.iter_messages():
            time = (message.log_time - summary.statistics.message_start_time + 10**9) * slower
            data = bytearray(message.data)
            if channel.topic == "/cam/coded":
                struct.pack_into("<Q", data, 4, struct.unpack_from("<Q", data, 4)[0] * slower)
            writer.add_message(channel.id, time, data, message.publish_time, message.sequence)
        writer.finish()
    return name


def test_b_frames_that_are_seconds_apart_come_back(host):
    seen = record(host, x264("keyint=99:bframes=3:b-adapt=0", 17), sending=["--fps", 50])
    assert play(host, rewrite(host, "slow.mcap", slower=200)) == seen


def test_the_fuzzer_finds_nothing_in_video(host):
    fuzzer = Path(os.environ.get("GPURING_FUZZ_READER", "/nonexistent"))
    if not fuzzer.exists():
        pytest.skip("needs clang with libFuzzer")
    (host.folder / "seeds").mkdir()
    for b_frames in (0, 2):
        data = x264(f"keyint=4:bframes={b_frames}:crf=51", 9)
        record(host, data, "--overwrite", sending=["--fps", 500])
        seed = rewrite(host, f"seeds/{b_frames}")  # the fuzzer cannot see through zstd
        assert play(host, seed) == play(host)
    options = "-seed=1 -runs=700 -timeout=20 -malloc_limit_mb=64 -use_cmp=0 -print_funcs=0"
    assert "Done 700 runs" in host.run(*options.split(), "seeds", program=fuzzer).messages
