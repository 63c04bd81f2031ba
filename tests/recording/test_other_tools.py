"""MCAP's own library and rosbags, as readers of recordings and as writers of what is replayed."""

import numpy as np
import pytest
from recordings import (
    SAMPLE,
    hash_of,
    needs_compression,
    record_streams,
    replay,
    sample,
    send,
)

IMAGE = "sensor_msgs/msg/Image"


@pytest.fixture
def mcap():
    pytest.importorskip("mcap.reader")
    pytest.importorskip("mcap.writer")
    return pytest.importorskip("mcap")


@pytest.fixture(scope="module")
def types():
    typesys = pytest.importorskip("rosbags.typesys")
    return typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)


def slot_bytes(frame, start, size):
    return bytes((i + 7 * frame) % 251 for i in range(start, start + size))


@pytest.mark.parametrize("options", [[], ["--compress"]], ids=["plain", "zstd"])
def test_mcap_reads_a_recording_by_its_index_and_as_a_stream(host, mcap, options):
    if options:
        needs_compression(host)
    record_streams(host, *options, size=(250, 120))
    with (host.folder / "run.mcap").open("rb") as file:
        reader = mcap.reader.SeekingReader(file, validate_crcs=True)
        summary = reader.get_summary()
        indexed = [(channel.topic, message) for _, channel, message in reader.iter_messages()]
        assert reader.get_header().profile == "ros2"
        file.seek(0)
        reader = mcap.reader.NonSeekingReader(file, validate_crcs=True)
        assert indexed == [
            (channel.topic, message) for _, channel, message in reader.iter_messages()
        ]

    counts = summary.statistics.channel_message_counts
    assert {channel.topic: counts[key] for key, channel in summary.channels.items()} == {
        "/cam/packets": 9,
        "/cam/image": 6,
        "/cloud/packets": 9,
        "/cloud/left_eye/image": 4,
        "/cloud/right_/image": 4,
    }
    assert summary.statistics.message_count == len(indexed) == 32


def test_rosbags_reads_the_images_with_the_files_own_schemas(host, types):
    from rosbags.highlevel import AnyReader

    record_streams(host, size=(250, 120))
    with AnyReader([host.folder / "run.mcap"]) as reader:
        messages = [
            (connection.topic, reader.deserialize(raw, connection.msgtype), raw)
            for connection, _, raw in reader.messages()
        ]
    rgb, nv12 = [message for topic, message, _ in messages if topic == "/cam/image"][:2]
    assert (rgb.encoding, rgb.width, rgb.height, rgb.step) == ("rgb8", 250, 120, 752)
    assert rgb.data.tobytes() == slot_bytes(0, 0, 752 * 120)
    assert (nv12.encoding, nv12.step, nv12.header.frame_id) == ("nv12", 256, "cam")
    assert nv12.data.tobytes() == slot_bytes(1, 16, 256 * 120) + slot_bytes(1, 30768, 256 * 60)
    assert (nv12.header.stamp.sec, nv12.header.stamp.nanosec) == (1700000000, 1)
    for topic, message, raw in messages:
        if topic.endswith("image"):
            assert types.deserialize_cdr(raw, IMAGE).step == message.step
        else:
            assert message.data.tobytes().startswith(b"GRPK")


def test_names_that_ros_cannot_spell_get_topics_of_their_own(host, mcap):
    names = ["1 a", "1.a"]
    recorder = host.start("record", *names, "-o", "run.mcap")
    for name in names:
        send(host, name).finish()
    recorder.finish()
    with (host.folder / "run.mcap").open("rb") as file:
        channels = mcap.reader.make_reader(file).get_summary().channels.values()
    assert {channel.topic: channel.metadata["gpuring.ring"] for channel in channels} == {
        "/_1_a/packets": "1 a",
        "/_1_a/packets_2": "1.a",
    }


def rewrite(host, mcap, keep=lambda topic: True, metadata=True, **options):
    with SAMPLE.open("rb") as source, (host.folder / "new.mcap").open("wb") as target:
        writer, schemas, channels = mcap.writer.Writer(target, **options), {}, {}
        writer.start("ros2")
        for schema, channel, message in mcap.reader.make_reader(source).iter_messages():
            if not keep(channel.topic):
                continue
            if schema.id not in schemas:
                schemas[schema.id] = writer.register_schema(schema.name, "ros2msg", schema.data)
            if channel.id not in channels:
                channels[channel.id] = writer.register_channel(
                    channel.topic, "cdr", schemas[schema.id], channel.metadata if metadata else {}
                )
            writer.add_message(channels[channel.id], message.log_time, message.data, 0)
        writer.finish()
    return "new.mcap"


@pytest.mark.parametrize(
    "compression, options",
    [
        ("ZSTD", {"chunk_size": 1}),
        ("LZ4", {"chunk_size": 3000}),
        ("NONE", {"use_chunking": False, "metadata": False}),
        ("NONE", {"repeat_channels": False, "repeat_schemas": False, "enable_crcs": False}),
    ],
)
def test_a_rechunked_recording_replays(host, mcap, compression, options):
    if compression != "NONE":
        needs_compression(host)
    name = rewrite(host, mcap, compression=mcap.writer.CompressionType[compression], **options)
    assert replay(host, name).lines == sample().lines


def test_a_filtered_recording_replays_or_says_what_it_lacks(host, mcap):
    plain = {"compression": mcap.writer.CompressionType.NONE}
    name = rewrite(host, mcap, lambda topic: topic.startswith("/cloud"), **plain)
    assert replay(host, name, rings=["cloud"]).lines["cloud"] == sample().lines["cloud"]
    name = rewrite(host, mcap, lambda topic: topic == "/cam/image", **plain)
    assert len(replay(host, name, rings=["cam.image"]).numbers("cam.image")) == 6
    name = rewrite(host, mcap, lambda topic: topic.endswith("packets"), **plain)
    assert "lacks its image" in host.run("replay", name, code=1).messages


def write_bag(host, types, images):
    """images has a topic, an encoding, an array and whether it is big-endian."""
    from rosbags.rosbag2 import StoragePlugin, Writer

    make, connections = types.types, {}
    with Writer(host.folder / "bag", version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        chatter = writer.add_connection("/chatter", "std_msgs/msg/String", typestore=types)
        for n, (topic, encoding, array, big) in enumerate(images):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, IMAGE, typestore=types)
            stamp = make["builtin_interfaces/msg/Time"](1700000000, n)
            data = np.frombuffer((array.byteswap() if big else array).tobytes(), np.uint8)
            header = make["std_msgs/msg/Header"](stamp, "optical")
            image = make[IMAGE](header, *array.shape[:2], encoding, big, array.strides[0], data)
            text = make["std_msgs/msg/String"]("hello")
            writer.write(chatter, 10**9 + n, types.serialize_cdr(text, chatter.msgtype))
            writer.write(connections[topic], 10**9 + n, types.serialize_cdr(image, IMAGE))
    return "bag/bag.mcap"


def test_a_bag_replays(host, types):
    random = np.random.default_rng(0)
    color = [random.integers(0, 255, (6, 5, 3), np.uint8) for _ in range(3)]
    mono, depth = random.integers(0, 65535, (4, 3), np.uint16), random.random((4, 7), np.float32)
    images = [("/camera/image_raw", "bgr8", array, False) for array in color]
    images += [("/ir", "mono16", mono, True), ("/depth", "32FC1", depth, False)]
    images += [("/odd", "cmyk", color[0], False)]

    seen = replay(host, write_bag(host, types, images), rings=["camera.image_raw", "ir", "depth"])
    for ring, what, arrays in [
        ("camera.image_raw", "bgr24 5x6", color),
        ("ir", "gray16le 3x4", [mono]),
        ("depth", "tensor 2:32", [depth]),
    ]:
        for line, array in zip(seen.lines[ring][:-1], arrays, strict=True):
            assert what in line and line.endswith(f" {array.nbytes} {hash_of(array.tobytes())}")
        assert seen.ending(ring) == "ended"
    assert seen.field("time", "camera.image_raw") == [1700000000 * 10**9 + n for n in range(3)]
    assert "leaving out topic /odd" in seen.messages and "chatter" not in seen.messages
