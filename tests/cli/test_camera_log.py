"""`gpuring cameras` says each thing once, however many cameras it concerns."""

import contextlib
import resource
import signal

import pytest
from frames import clip
from harness import eventually
from inputs import access_units
from mock_cameras import RtspCamera


def numbered(count):
    return [f"cam{number}" for number in range(count)]


def start(tool, sources, *flags, **options):
    lines = "".join(f"{name}={source}\n" for name, source in sources.items())
    return tool.start("cameras", "--list", tool.file("list", lines.encode()), *flags, **options)


def lines_with(process, text):
    return [line for line in process.messages.splitlines() if text in line]


def assert_said_briefly(process, text, names, times=1):
    """A busy machine may spread one event over a few lines."""
    eventually(lambda: len(process.cameras_that(text)) >= times * len(names))
    assert sorted(process.cameras_that(text)) == sorted(names * times)
    assert len(lines_with(process, text)) <= 4 * times


class SwitchedCamera(RtspCamera):
    on = True

    def packets(self, number):
        if not self.on:
            raise ConnectionError
        return super().packets(number)

    def talk(self, link, udp):
        if self.on:
            super().talk(link, udp)


class LockedCamera(RtspCamera):
    def answer(self, request, udp_port):
        return 401, "", ""


@pytest.mark.parametrize("count", [16, 100])
def test_files_take_a_few_lines_and_the_missing_gpu_one(host, count):
    names = numbered(count)
    cameras = start(host, {name: host.file(f"{name}.y4m", clip(2)) for name in names})
    cameras.finish()
    assert_said_briefly(cameras, "running: yuv420p 16x16", names)
    assert_said_briefly(cameras, "ended", names)
    (decoder,) = lines_with(cameras, "decoding on the CPU: ")
    assert lines_with(cameras, decoder.partition("CPU: ")[2]) == [decoder]
    assert lines_with(cameras, "memory") == [
        "gpuring cameras: using host memory, for want of a GPU"
    ]


def test_the_choice_of_memory_is_not_said_again_for_a_later_camera(tool):
    source = tool.file("a.y4m", clip(2))
    cameras = start(tool, {"a": source, "b": source}, "--loop", "--decode", "cpu")
    assert_said_briefly(cameras, "running", ["a", "b"])
    tool.file("list", b"a=a.y4m\nc=a.y4m\n")
    cameras.send_signal(signal.SIGHUP)
    cameras.says("c: running")
    (line,) = lines_with(cameras, " memory")
    assert line.startswith(f"gpuring cameras: using {tool.memory} memory: ")


def test_each_cause_has_a_line_that_names_its_cameras(host):
    sources = {name: f"{name}.y4m" for name in ("cam10", "cam9", "lone", "x", "y")}
    host.file("lone.y4m", b"")
    sources["x"] = sources["y"] = host.file("cut.y4m", clip(1)[:-1])
    cameras = start(host, sources, "--memory", "host")
    messages = cameras.finish(1)
    assert (
        "2 cameras: failed: cannot open SOURCE: No such file or directory [cam9, cam10]" in messages
    )
    assert "lone: failed: lone.y4m is empty" in messages
    assert cameras.cameras_that("cut.y4m") == ["x", "y"]


def test_rings_that_exist_already_take_one_line(host):
    names = numbered(6)
    for name in names:
        host.hold(name=name)
    cameras = start(host, dict.fromkeys(names, host.file("a.y4m", clip(1))))
    cameras.finish()
    assert_said_briefly(cameras, "using host memory, as the existing ring ", names)


def test_a_folder_that_no_ring_can_use_takes_one_line(host):
    names = numbered(6)
    for name in names:
        (host.rings / f"gpuring.{name}").touch()
    cameras = start(host, dict.fromkeys(names, host.file("a.y4m", clip(1))))
    cameras.finish(1)
    assert_said_briefly(cameras, "failed: ", names)


def test_no_name_is_lost_when_they_fill_several_lines(host):
    names = [name.ljust(200, "x") for name in numbered(100)]
    cameras = start(host, dict.fromkeys(names, "missing.y4m"))
    cameras.finish(1)
    assert sorted(cameras.cameras_that("cannot open missing.y4m")) == sorted(names)


def test_the_want_of_descriptors_is_not_said_again_at_a_hangup(host):
    sources = dict.fromkeys(numbered(16), host.file("a.y4m", clip(2)))
    limit = resource.RLIMIT_NOFILE, (240, 240)
    cameras = start(host, sources, "--loop", preexec_fn=lambda: resource.setrlimit(*limit))
    cameras.says("running")
    cameras.send_signal(signal.SIGHUP)
    cameras.says("reread list")
    assert cameras.interrupt().count("keep no history") == 1


@pytest.mark.usefixtures("codecs")
def test_cameras_that_are_off_are_told_from_those_with_a_wrong_password(host):
    locked, off = numbered(16)[:8], numbered(16)[8:]
    with contextlib.ExitStack() as servers:
        sources = {name: servers.enter_context(LockedCamera([]).running()) for name in locked}
        with contextlib.ExitStack() as gone:
            sources |= {name: gone.enter_context(RtspCamera([]).running()) for name in off}
        secret = {name: url.replace("//", "//me:secret@") for name, url in sources.items()}
        cameras = start(host, secret, "--slot-size", "64K")
        assert_said_briefly(cameras, "401 Unauthorized", locked)
        assert_said_briefly(cameras, "Connection refused", off)
        assert "secret" not in cameras.interrupt()


@pytest.mark.usefixtures("codecs")
def test_an_outage_of_all_cameras_takes_a_few_lines_in_order(host):
    names = numbered(16)
    mocks = {name: SwitchedCamera(access_units("h264") * 100, pause=0.04) for name in names}
    with contextlib.ExitStack() as servers:
        sources = {name: servers.enter_context(mock.running()) for name, mock in mocks.items()}
        cameras = start(host, sources, "--slot-size", "64K", "--timeout", 60)
        assert_said_briefly(cameras, "running", names)
        for mock in mocks.values():
            mock.on = False
        assert_said_briefly(cameras, "retrying: lost ", names)
        for mock in mocks.values():
            mock.on = True
        assert_said_briefly(cameras, "running", names, times=2)
        cameras.interrupt()
    last_words = dict(cameras.camera_events())
    assert all(last_words[name].startswith("running") for name in names)


def test_a_terminal_gets_the_line_above_its_table(host, terminal):
    sources = dict.fromkeys("ab", host.file("a.y4m", clip(2)))
    start(host, sources, "--loop", stderr=terminal.fd)
    terminal.shows("2 cameras: running: yuv420p 16x16 [a, b]")
    eventually(lambda: "2 of 2 cameras running" in terminal.read().partition("[a, b]")[2])
