"""The arguments and the list file of `gpuring cameras`, and SIGHUP."""

import re
import signal

import pytest
from frames import clip
from harness import eventually

CLEAN = "# two cameras\ndoor=a.y4m\nhof-süd=b#1.y4m\n"


def names(tool):
    return sorted(tool.run("ls", "--names").output.decode().splitlines())


@pytest.fixture
def files(host):
    host.file("a.y4m", clip(2))
    host.file("b#1.y4m", clip(2, 32, 16))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", " \t\n\n  \n  ").replace("=", " = "),
        CLEAN.replace("=", "\xa0=\u200b").replace("\n", "\xa0\n\ufeff"),
        CLEAN.replace("y4m", "y4m  # x=y"),
        "door=\"a.y4m\" # quoted\nhof-süd = 'b#1.y4m'",
        ";yard=a.y4m\n  ; x\n" + CLEAN.replace("y4m", "y4m ; x=y"),
        "\"door\" = “a.y4m”; quoted\n‘hof-süd’='b#1.y4m'",
    ],
    ids=["clean", "bom", "crlf", "cr", "unended", "spaces", "pasted", "#", "quotes", ";", "names"],
)
def test_the_way_a_list_is_saved_changes_nothing(host, files, text):
    messages = host.run("cameras", "--list", host.file("list", text.encode())).messages
    assert sorted(re.findall(r"cameras: (.*): running: (.*)", messages)) == [
        ("door", "yuv420p 16x16"),
        ("hof-süd", "yuv420p 32x16"),
    ]


@pytest.mark.parametrize(
    "line, cause",
    [
        (b"rtsp://me:secret@127.0.0.1/a", "not NAME=SOURCE"),
        (b"rtsp://me:secret@127.0.0.1/a?channel=1", "start with NAME="),
        (b"yard: rtsp://me:secret@127.0.0.1/a?channel=1", "start with NAME="),
        (b"me:secret@127.0.0.1?x=1", "start with NAME="),
        (b"secret@127.0.0.1?x=1", "start with NAME="),
        (b"Password = secret", "start with NAME="),
        (b"secret\x01=1", "control character"),
        (b"=rtsp://me:secret@127.0.0.1/a", "name is empty"),
        (b"yard=", "no source"),
        (b"yard= # later", "no source"),
        (b"yard=-", "standard input"),
        (b'yard="rtsp://me:secret@127.0.0.1/a', "quote"),
        (b'"yard=secret.y4m"', "a name that starts with a quote"),
        (b"door=rtsp://me:secret@127.0.0.1/a", "'door' is taken by line 2"),
        (b"s\xfcd=b.y4m", "not UTF-8"),
        (b"a\x1b[2J=b.y4m", "control character"),
        pytest.param(b"n" * 201 + b"=b.y4m", "200 bytes", id="long name"),
        pytest.param(b"yard=" + b"secret" * 700, "4095 bytes", id="long source"),
    ],
)
def test_a_bad_line_is_named_by_its_number_and_never_quoted(host, line, cause):
    host.file("list", b"\r\ndoor=a.y4m\r\n" + line + b"\r\n")
    messages = host.run("cameras", "--list", "list", code=1).messages
    assert "list, line 3: " in messages and cause in messages
    assert "secret" not in messages and "\x1b" not in messages and "door:" not in messages


@pytest.mark.parametrize(
    "data, cause",
    [
        (CLEAN.encode("utf-16"), "save the list as UTF-8"),
        (b"# nothing yet\n", "names no camera"),
        (b"".join(b"%d=a\n" % n for n in range(1025)), "line 1025: one process takes up to 1024"),
        (b"\n" * (9 << 20), "8 MiB"),
    ],
    ids=["utf-16", "empty", "many", "large"],
)
def test_a_list_that_cannot_be_used(host, data, cause):
    assert cause in host.run("cameras", "--list", host.file("list", data), code=1).messages


def test_a_missing_list_and_a_name_given_twice(host):
    assert "cannot open list" in host.run("cameras", "--list", "list", code=1).messages
    twice = host.run("cameras", "a=b", "--list", host.file("list", b"a=c"), code=1)
    assert "line 1: the name 'a' is taken by an argument" in twice.messages


def test_sighup_adds_and_removes_and_leaves_the_rest_alone(host, files):
    host.file("list", b"cam=a.y4m\nold=a.y4m\n")
    cameras = host.start("cameras", "fixed=a.y4m", "--list", "list", "--loop")
    readers = {name: host.start("recv", name) for name in ("cam", "old")}
    host.ring_when(lambda ring: ring["consumers"] == 1)
    eventually(lambda: "old" in names(host) and host.stat("old")["consumers"])

    host.file("list", b"new=a.y4m\ncam=a.y4m\n")
    cameras.send_signal(signal.SIGHUP)
    readers["old"].finish()
    eventually(lambda: names(host) == ["cam", "fixed", "new"])

    for number, bad in enumerate([b"cam=a.y4m\noops\n", b"\xff=a\n"], 1):
        host.file("list", bad)
        cameras.send_signal(signal.SIGHUP)
        eventually(lambda: cameras.messages.count("nothing was changed") == number)  # noqa: B023
    assert names(host) == ["cam", "fixed", "new"]

    messages = cameras.interrupt()
    assert "new: added" in messages and "old: removed" in messages and "list, line 2" in messages
    assert sorted(cameras.cameras_that("running")) == ["cam", "fixed", "new", "old"]
    readers["cam"].finish()


def test_a_camera_that_gets_another_source_keeps_its_ring_and_readers(host, files):
    cameras = host.start("cameras", "--list", host.file("list", b"cam=b#1.y4m"), "--loop")
    reader = host.start("recv", "cam", "-o", "out")
    reader.says("32x16")
    host.file("list", b"cam=a.y4m")
    cameras.send_signal(signal.SIGHUP)
    reader.says("16x16")
    host.ring_when(lambda ring: ring["producers"] == 1)
    assert "cam: the source has changed" in cameras.interrupt()
    reader.finish()


def test_sighup_starts_a_failed_camera_again(host, files):
    cameras = host.start("cameras", "--list", host.file("list", b"a=a.y4m\ncam=c.y4m"), "--loop")
    cameras.says("cam: failed: cannot open c.y4m")
    host.file("c.y4m", clip(2))
    cameras.send_signal(signal.SIGHUP)
    cameras.says("cam: running")
    cameras.interrupt()


def test_without_a_list_sighup_stops_it(host, files):
    cameras = host.start("cameras", "cam=a.y4m", "--loop")
    cameras.says("running")
    cameras.interrupt(signal.SIGHUP)
