"""Y4M files keep a frame's colours and orientation, and FFmpeg still reads them."""

import json

import pytest
from frames import decoded, ffmpeg

PIXELS = bytes(range(256)) + bytes(128)
START = b"YUV4MPEG2 W16 H16 F25:1 Ip A1:1 C420mpeg2"


def stream(header, *frame_tags):
    return header + b"\n" + b"".join(b"FRAME" + tags + b"\n" + PIXELS for tags in frame_tags)


@pytest.mark.parametrize(
    "data",
    [
        stream(START + b" XCOLORRANGE=LIMITED XCICP=9,16,9 XORIENT=6", b"", b""),
        stream(START + b" XORIENT=8", b"", b" XCICP=0,0,0", b" XCICP=1,1,1 XORIENT=3", b""),
        stream(START + b" XYSCSS=420MPEG2", b"", b" XCOLORRANGE=FULL XCICP=0,0,5"),
        stream(
            b"YUV4MPEG2 W16 H16 F3000000:100001 Ip A16000:9901 C420mpeg2 XCOLORRANGE=LIMITED",
            b" XCOLORRANGE=LIMITED XCICP=1,1,1 XORIENT=6",
        ),
    ],
    ids=["header", "changes", "late", "too long for FFmpeg's header"],
)
def test_the_tags_come_back_and_ffmpeg_reads_on(host, data):
    assert host.carry(data=data)[0] == data
    assert decoded(host.folder / "out.y4m") == PIXELS * data.count(b"FRAME")


def test_a_videos_colours_and_a_tags_orientation_reach_the_other_side(host, codecs):
    colours = ["-color_primaries", "bt709", "-color_trc", "smpte2084", "-colorspace", "bt470bg"]
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=64x48:d=0.1", *colours, host.folder / "a.mkv")
    assert b" XCICP=1,16,5" in host.carry("a.mkv")[0].split(b"\n")[0]

    sender = host.start(
        "send", "cam", host.file("a.y4m", stream(START + b" XORIENT=6", b"")), "--wait-consumers", 1
    )
    line = host.run("recv", "cam", "--json").output.splitlines()[0]
    assert json.loads(line)["orientation"] == "rotate-90"
    sender.finish()


@pytest.mark.parametrize("tag", [b"XCICP=1,1", b"XCICP=1,1,256", b"XCICP=1,1,1,", b"XORIENT=9"])
def test_another_programs_tag_of_the_same_name_is_passed_over(host, tag):
    out = host.carry(data=stream(START + b" " + tag, b""))[0]
    assert out == stream(START + b" XYSCSS=420MPEG2", b"")
