"""The kinds of picture that ROS bags hold, and messages that give none."""

import io
import math
import shutil
import struct
import subprocess
from dataclasses import replace

import bags
import pytest
from bags import PERIOD, START, Message, compressed, image, mcap
from recordings import Counter, hash_of, replay

COUNT = 12


def play(host, messages, *options, rings=("cam",)):
    return replay(host, host.file("a.mcap", mcap(messages)), *options, rings=rings)


def hashes(seen, ring="cam"):
    return [line.split()[-1] for line in seen.lines[ring][:-1]]


def needs_decoder(host):
    name = host.file("a.mcap", mcap([compressed(0, b"\x89PNG", "png")]))
    if "FFmpeg" in host.run("replay", name, code=1).messages:
        pytest.skip("needs FFmpeg")


def ffmpeg(*arguments, data=b""):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    done = subprocess.run(
        ["ffmpeg", "-v", "error", *arguments, "-"], input=data, capture_output=True, check=False
    )
    if b"Unknown encoder" in done.stderr:
        pytest.skip(done.stderr.decode())
    assert not done.returncode, done.stderr
    return done.stdout


def encode(encoder, *options):
    """Gives the packets with their frames' numbers, in the order of decoding, and the frames' hashes."""
    source = ("-f", "lavfi", "-i", "testsrc2=size=64x48:rate=25", "-frames", str(COUNT))
    coded = ffmpeg(*source, "-c:v", encoder, *options, "-f", "mpegts" if "26" in encoder else "ivf")
    copy = ("-i", "-", "-c", "copy", "-f")
    lines = ffmpeg(*copy, "framecrc", data=coded).decode().splitlines()
    rows = [[int(cell) for cell in line.split(",")[2:5]] for line in lines if line[0] != "#"]
    data, times = io.BytesIO(ffmpeg(*copy, "rawvideo", data=coded)), sorted(row[0] for row in rows)
    pixels = ffmpeg("-i", "-", "-f", "rawvideo", data=coded)
    size = len(pixels) // COUNT
    frames = [hash_of(pixels[n * size : (n + 1) * size]) for n in range(COUNT)]
    return [(times.index(time), data.read(length)) for time, _, length in rows], frames


def test_a_bad_image_costs_one_counted_frame(host):
    short, torn = image(1, bytes(7)), replace(image(4), data=image(4).data[:20])
    messages = [image(0), short, image(2), image(3), torn, replace(short, topic="/other")]
    seen = play(host, messages, "--only", "cam")
    assert seen.numbers() == [0, 2, 3] and seen.field("dropped") == [0, 1, 0]
    assert seen.ending() == "ended" and "other" not in seen.messages
    assert "sizes disagree" in seen.messages and "2 messages of 5" in seen.messages

    counter = Counter(host, "cam")
    host.run(
        "replay", host.file("a.mcap", mcap([image(0, bytes(8)), short])), "--wait-consumers", 1
    )
    assert counter.result()[-1] == "ended 1"


def test_topics_of_pictures_that_are_left_out_are_named(host):
    others = [
        Message("/theora", START, b"", "theora_image_transport/msg/Packet"),
        Message("/json", START, b"{}", "foxglove.CompressedImage", "json"),
        compressed(0, b"abc", "zstd", "/zstd"),
        image(0, encoding="cmyk", topic="/cmyk"),
    ]
    said = play(
        host, [image(0), Message("/imu", START, b"", "sensor_msgs/msg/Imu"), *others]
    ).messages
    assert (
        all(said.count(f"leaving out topic {m.topic},") == 1 for m in others) and "imu" not in said
    )


@pytest.mark.parametrize("storage", ["mcap", "db3"])
@pytest.mark.parametrize(
    "topic, flags, reason",
    [
        ("/" + "x" * 201, [], "longer than 200 bytes"),
        ("x" * 201, [], "longer than 200 bytes"),
        ("/" + "x" * 5000, [], "longer than 200 bytes"),
        ("/" + "x" * 199, ["--prefix", "p."], "longer than 200 bytes"),
        ("/xxx\ty", [], "control character"),
    ],
    ids=["long", "no slash", "very long", "prefix", "tab"],
)
def test_a_name_that_no_ring_can_have_costs_only_its_topic(host, storage, topic, flags, reason):
    messages = [image(n, topic=name) for n in range(3) for name in (topic, "/cam")]
    bag = mcap(messages) if storage == "mcap" else bags.db3(host.folder, messages)
    ring = "".join(flags[1:]) + "cam"
    seen = replay(host, host.file(f"a.{storage}", bag), *flags, rings=[ring])
    assert hashes(seen, ring) == [hash_of(bytes([n]) * 8) for n in range(3)]
    (line,) = (line for line in seen.messages.splitlines() if "xxx" in line)
    assert f"leaving out topic {topic[:4]}" in line and reason in line


def test_the_longest_names_are_told_apart_by_their_last_byte(host):
    rings = ["x" * 199 + last for last in "ab"]
    seen = play(host, [image(n, topic="/" + ring) for n, ring in enumerate(rings)], rings=rings)
    assert [hashes(seen, ring) for ring in rings] == [[hash_of(bytes([n]) * 8)] for n in (0, 1)]


@pytest.mark.parametrize("second", ["/a.b", "a/b"])
def test_two_topics_never_share_a_ring(host, second):
    no_frames = image(0, encoding="cmyk", topic="//a/b")
    messages = [image(n, topic=second if n % 2 else "/a/b") for n in range(6)]
    seen = play(host, [no_frames, *messages], rings=["a.b"])
    assert hashes(seen, "a.b") == [hash_of(bytes([n]) * 8) for n in (0, 2, 4)]
    said = f"leaving out topic {second}, since its ring's name is taken by topic /a/b\n"
    assert seen.messages.count(said) == 1


def test_planes_of_chroma_come_in_the_rings_order(host):
    luma = bytes(range(8))
    messages = [
        image(0, luma + b"vuVU", encoding="nv21"),
        image(1, luma + b"vuVU", encoding="nv21", step=6),
        image(2, luma + b"uvUV", encoding="nv12", step=0),
        image(3, luma + b"uvUV" * 4, encoding="nv24"),
    ]
    planar = luma + b"uU" * 4 + b"vV" * 4
    assert hashes(play(host, messages)) == [hash_of(luma + b"uvUV")] * 3 + [hash_of(planar)]


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2", "nv21"])
def test_yuv_of_any_height_is_bt_601(host, encoding):
    step = 2 if encoding == "nv21" else 4
    name = host.file("a.mcap", mcap([image(0, bytes(2880), (2, 720), encoding, step)]))
    reader = host.start("recv", "cam", "-o", "out.y4m")
    host.run("replay", name, "--wait-consumers", 1)
    reader.finish()
    assert b"XCICP=0,0,6" in host.read("out.y4m").split(b"\n")[0]


@pytest.mark.parametrize("coding", ["png", "rvl", ""])
def test_compressed_depth_is_exact(host, coding):
    if coding != "rvl":
        needs_decoder(host)
    samples, size = [0, 0, 1234, 65535, 3, 0, 40000, 257], (4, 2)
    data = struct.pack("<Iff", 0, 10100, -1009) + (bags.rvl if coding == "rvl" else bags.png)(
        samples, size
    )
    messages = [
        compressed(n, data, f"{kind}; compressedDepth {coding}".strip())
        for n, kind in enumerate(["16UC1", "32FC1"])
    ]
    metres = [10100 / (sample + 1009) if sample else math.nan for sample in samples]
    seen = play(host, messages)
    assert hashes(seen) == [
        hash_of(struct.pack("<8H", *samples)),
        hash_of(struct.pack("<8f", *metres)),
    ]
    assert "gray16le 4x2" in seen.lines["cam"][0] and "tensor 2:32" in seen.lines["cam"][1]


def test_depth_needs_no_header(host):
    needs_decoder(host)
    message = compressed(0, bags.png([1, 258], (2, 1)), "16UC1; compressedDepth")
    assert hashes(play(host, [message])) == [hash_of(struct.pack("<2H", 1, 258))]


def test_stills_are_decoded_whatever_their_format_says(host):
    needs_decoder(host)
    jpeg = ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x48", "-frames", "1", "-f", "mjpeg")
    mosaic = bags.png(range(8), (4, 2), 8)
    huge = bags.png([0], (1, 1))
    huge = huge[:16] + struct.pack(">II", 9000, 9000) + huge[24:]
    kinds = [
        (jpeg, "bgr8; jpeg compressed bgr8"),
        (jpeg[: len(jpeg) * 2 // 3], "jpeg"),
        (jpeg, "png"),
        (huge, "png"),
        (mosaic, "bayer_rggb8; png compressed "),
    ]
    seen = play(host, [compressed(n, *kind) for n, kind in enumerate(kinds)])
    pixels = ffmpeg("-i", "-", "-f", "rawvideo", data=jpeg)
    assert hashes(seen) == [hash_of(pixels), hash_of(pixels), hash_of(bytes(range(8)))]
    assert seen.numbers() == [0, 2, 4] and "bayer_rggb8 4x2" in seen.lines["cam"][2]


@pytest.mark.parametrize(
    "encoder, form, message",
    [
        ("libx264", "h264", bags.video),
        ("libx264", "h264", compressed),
        ("libx265", "hevc_nvenc", bags.ffmpeg_packet),
        ("libvpx-vp9", "vp9", bags.protobuf_video),
    ],
)
def test_video_gives_every_frame_with_its_own_stamp(host, encoder, form, message):
    needs_decoder(host)
    packets, frames = encode(encoder)
    messages = [
        replace(message(number, data, form), time=START + n)
        for n, (number, data) in enumerate(packets)
    ]
    names = [host.file("b_0.mcap", mcap(messages[:4])), host.file("b_1.mcap", mcap(messages[4:]))]
    seen = replay(host, *names, rings=["cam"])
    assert hashes(seen) == frames and seen.numbers() == list(range(COUNT))
    assert seen.field("time") == [START + n * PERIOD for n in range(COUNT)]


def test_video_starts_at_a_key_frame_and_marks_what_follows_a_loss(host):
    needs_decoder(host)
    packets, frames = encode("libx264", "-bf", "0", "-g", "4")
    messages = [bags.video(number, data, "h264") for number, data in packets[2:]]
    messages[3].data = messages[3].data[:30]
    seen = play(host, messages)
    assert seen.field("time") == [START + n * PERIOD for n in (4, 6, 7, 8, 9, 10, 11)]
    assert seen.field("dropped") == [2, 1, 0, 0, 0, 0, 0]
    assert seen.field("damaged") == [0, 1, 1, 0, 0, 0, 0]
    assert hashes(seen)[3:] == frames[8:]


def units(data):
    return [b"\0\0\1" + unit for unit in data.split(b"\0\0\1")[1:]]


@pytest.mark.parametrize("encoder, form", [("libx264", "h264"), ("libx265", "h265")])
@pytest.mark.parametrize("per_message", ["unit", "three frames"])
def test_a_message_need_not_be_one_frame(host, encoder, form, per_message):
    needs_decoder(host)
    packets, frames = encode(encoder, "-g", "5")
    pieces = [data for _, data in packets]
    if per_message == "unit":
        pieces = units(b"".join(pieces))
    else:
        pieces = [b"".join(pieces[at : at + 3]) for at in range(0, COUNT, 3)]
    seen = play(host, [bags.video(n, data, form) for n, data in enumerate(pieces)])
    assert hashes(seen) == frames and "no frame" not in seen.messages
    assert seen.field("dropped") == seen.field("damaged") == [0] * COUNT


def test_av1_may_have_its_header_in_a_message_of_its_own(host):
    needs_decoder(host)
    packets, frames = encode("libaom-av1")
    first, *rest = (data for _, data in packets)
    assert first[:3] == b"\x12\0\x0a"
    pieces = [first[: 4 + first[3]], first[4 + first[3] :], *rest]
    seen = play(host, [bags.video(n, data, "av1") for n, data in enumerate(pieces)])
    assert hashes(seen) == frames and seen.field("dropped") == [0] * COUNT


def test_a_video_of_headers_alone_is_named(host):
    needs_decoder(host)
    seen = play(host, [image(0), bags.video(0, b"\0\0\1\x67\x42", "h264", "/bare")])
    assert "leaving out topic /bare, since its video has headers and no frame" in seen.messages


@pytest.mark.parametrize("encoder, form", [("libx264", "h264"), ("libx265", "h265")])
def test_what_follows_a_message_that_was_never_logged_is_marked(host, encoder, form):
    needs_decoder(host)
    packets, frames = encode(encoder, "-bf", "0", "-g", "6")
    seen = play(host, [bags.video(n, data, form) for n, data in packets if n != 2])
    whole = [h for h, damaged in zip(hashes(seen), seen.field("damaged")) if not damaged]
    assert whole == frames[:2] + frames[6:]


def test_a_conversion_is_mentioned_once(host):
    needs_decoder(host)
    assert (
        play(host, [compressed(0, bags.png([1], (1, 1)), "png")]).messages.count("converting") == 1
    )
