"""Makes ROS messages, and bags of them, with every choice of layout left to the test."""

import contextlib
import sqlite3
import struct
import zlib
from dataclasses import dataclass

from recordings import MAGIC

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
VIDEO = "foxglove_msgs/msg/CompressedVideo"
START = 1_700_000_000 * 10**9
PERIOD = 10**6


@dataclass
class Message:
    topic: str
    time: int
    data: bytes
    type: str = IMAGE
    encoding: str = "cdr"


def serialize(*fields, ros1=False):
    """A field is a u32, a string, an array of bytes, or a struct code and its value."""
    out = b""
    for field in fields:
        if isinstance(field, str):
            field = field.encode() + (b"" if ros1 else b"\0")
        code, value = field if isinstance(field, tuple) else ("I", field)
        out += bytes(0 if ros1 else -len(out) % struct.calcsize(code))
        out += block(value) if isinstance(value, bytes) else struct.pack(f"<{code}", value)
    return out if ros1 else b"\0\1\0\0" + out


def stamp(number):
    return divmod(START + number * PERIOD, 10**9)


def image(number, data=None, size=(4, 2), encoding="mono8", step=None, topic="/cam", ros1=False):
    """By default it is flat, at a level that is its number."""
    width, height = size
    data = bytes([number % 256]) * width * height if data is None else data
    fields = (height, width, encoding, ("B", 0), width if step is None else step, data)
    body = serialize(*[number] * ros1, *stamp(number), "lens", *fields, ros1=ros1)
    kind = ("sensor_msgs/Image", "ros1") if ros1 else ()
    return Message(topic, START + number * PERIOD, body, *kind)


def compressed(number, data, form, topic="/cam"):
    body = serialize(*stamp(number), "lens", form, data)
    return Message(topic, START + number * PERIOD, body, COMPRESSED)


def video(number, data, form, topic="/cam"):
    body = serialize(*stamp(number), "lens", data, form)
    return Message(topic, START + number * PERIOD, body, VIDEO)


def ffmpeg_packet(number, data, form, topic="/cam"):
    body = serialize(*stamp(number), "lens", 0, 0, form, ("Q", number), ("B", 0), ("B", 0), data)
    return Message(
        topic, START + number * PERIOD, body, "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
    )


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def protobuf_video(number, data, form, topic="/cam"):
    seconds, rest = stamp(number)
    fields = [b"\x08" + varint(seconds) + b"\x10" + varint(rest), b"lens", data, form.encode()]
    body = b"".join(bytes([n << 3 | 2]) + varint(len(f)) + f for n, f in enumerate(fields, 1))
    return Message(topic, START + number * PERIOD, body, "foxglove.CompressedVideo", "protobuf")


def png(samples, size, bits=16):
    """A gray one."""
    width, height = size
    rows = [samples[at : at + width] for at in range(0, len(samples), width)]
    data = b"".join(struct.pack(f">x{width}{'H' if bits == 16 else 'B'}", *row) for row in rows)
    head = struct.pack(">IIB4x", width, height, bits)
    parts = [b"IHDR" + head, b"IDAT" + zlib.compress(data), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(part) - 4) + part + struct.pack(">I", zlib.crc32(part))
        for part in parts
    )


def rvl(samples, size):
    """Each sample is a run of its own."""
    numbers, last = [], 0
    for sample in samples:
        step, last = sample - last, sample or last
        numbers += [0, 1, 2 * step if step >= 0 else -2 * step - 1] if sample else [1, 0]
    digits = ""
    for number in numbers:
        *low, top = map(int, f"{number:o}"[::-1])
        digits += "".join(f"{digit | 8:x}" for digit in low) + str(top)
    digits += "0" * (-len(digits) % 8)
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    return struct.pack(f"<{2 + len(words)}I", *size, *words)


def zstd(data, zeros=0):
    """A frame of unstated size: the data as they are, and then a run of zeros."""
    most = 1 << 17
    blocks = [
        (0, len(data[at : at + most]), data[at : at + most]) for at in range(0, len(data), most)
    ]
    blocks += [(1, most, b"\0")] * (zeros // most)
    body = b"".join((size << 3 | kind << 1).to_bytes(3, "little") + b for kind, size, b in blocks)
    return b"\x28\xb5\x2f\xfd\0\x38" + body + b"\1\0\0"


def block(data):
    return struct.pack("<I", len(data)) + data


def record(opcode, content):
    return struct.pack("<BQ", opcode, len(content)) + content


def mcap(messages, per_chunk=3, compress=False, summary=True, ends=True):
    """The messages are stored as they are given. With per_chunk=0 there are no chunks."""
    out = [MAGIC + record(1, block(b"ros2") + block(b"test"))]
    ids, counts, definitions, indexes, offset = {}, {}, b"", [], len(out[0])
    for first in range(0, len(messages), per_chunk or 1):
        group, body = messages[first : first + (per_chunk or 1)], b""
        for m in group:
            if m.topic not in ids:
                n = ids[m.topic] = struct.pack("<H", len(ids) + 1)
                new = record(3, n + block(m.type.encode()) + block(b"ros2msg") + block(b""))
                new += record(
                    4, 2 * n + block(m.topic.encode()) + block(m.encoding.encode()) + bytes(4)
                )
                definitions, body = definitions + new, body + new
            counts[m.topic] = counts.get(m.topic, 0) + 1
            body += record(5, ids[m.topic] + struct.pack("<IQQ", 0, m.time, m.time) + m.data)
        if per_chunk:
            times = struct.pack("<QQ", min(m.time for m in group), max(m.time for m in group))
            method, stored = (b"zstd", zstd(body)) if compress else (b"", body)
            head = times + struct.pack("<QI", len(body), 0) + block(method)
            body = record(6, head + struct.pack("<Q", len(stored)) + stored)
            channels = block(b"".join({ids[m.topic] + bytes(8) for m in group}))
            place = struct.pack("<QQ", offset, len(body))
            indexes.append(
                record(8, times + place + channels + bytes(8) + block(method) + bytes(16))
            )
        out.append(body)
        offset += len(body)
    if not ends:
        return b"".join(out)
    out.append(record(0x0F, bytes(4)))
    if summary:
        each = block(b"".join(ids[topic] + struct.pack("<Q", n) for topic, n in counts.items()))
        times = [m.time for m in messages] or [0]
        totals = struct.pack("<Q18x2Q", len(messages), min(times), max(times))
        out += [definitions, *indexes]
        place, statistics = sum(map(len, out)), record(0x0B, totals + each)
        out += [statistics, record(0x0E, struct.pack("<BQQ", 0x0B, place, len(statistics)))]
    footer = record(
        2,
        struct.pack("<QQI", (offset + 13) * summary, place + len(statistics) if summary else 0, 0),
    )
    return b"".join([*out, footer, MAGIC])


def fill_database(database, messages, index=True):
    database.executescript(
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp INTEGER, data BLOB);"
        + "CREATE INDEX timestamp_idx ON messages (timestamp ASC);"
        * index
    )
    ids = {}
    for m in messages:
        if m.topic not in ids:
            ids[m.topic] = len(ids) + 1
            row = (ids[m.topic], m.topic, m.type, m.encoding)
            database.execute("INSERT INTO topics VALUES (?, ?, ?, ?)", row)
        database.execute(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?)", (ids[m.topic], m.time, m.data)
        )
    database.commit()


def db3(folder, messages, index=True):
    path = folder / "made.db3"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF")
        fill_database(database, messages, index)
    data = path.read_bytes()
    path.unlink()
    return data


def seeds(folder):
    """Small bags that reach each parser."""
    depth = bytes(4) + struct.pack("<ff", 100, 1) + rvl([0, 500, 7, 0], (2, 2))
    packed = image(1, topic="/packed")
    packed.data = zstd(packed.data)
    messages = [
        image(5, bytes(12), encoding="nv21"),
        image(4, bytes(24), encoding="nv24"),
        image(3, topic="/old", ros1=True),
        compressed(2, depth, "32FC1; compressedDepth rvl", "/depth"),
        packed,
        protobuf_video(0, b"\0\0\1", "h264", "/proto"),
        ffmpeg_packet(0, b"\0\0\1\x40\1\0\0\1\2\1\x80" * 2, "hevc", "/ffmpeg"),
        video(0, b"\x12\0\x0a\1\0", "av1", "/av1"),
    ]
    yield mcap(messages)
    yield mcap(messages, compress=True, summary=False)
    yield mcap([image(n * 7 % 16) for n in range(16)], 2, compress=True)
    yield zstd(mcap(messages, 0))
    yield db3(folder, messages)
