"""ls, stat, top and snapshot."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import termios

import pytest
from frames import clip, header, noise, pictures, y4m
from harness import Terminal, eventually, files_up_to

CAMERA = ["send", "cam", "--pattern", "--format", "nv12", "--size", "64x48"]


@pytest.fixture
def stopped_reader(tool):
    """A stream that one of three readers holds up."""
    tool.start("recv", "cam", "--latest")
    tool.start("recv", "cam")
    culprit = tool.start("recv", "cam")
    tool.start(*CAMERA, "--fps", 200, "--wait-consumers", 3)
    tool.ring_when(lambda ring: ring["published"])
    culprit.pause()
    tool.ring_when(lambda ring: len(ring["held_up_by"]) == 1 and ring["rate"] == 0)
    return culprit


def blame(process):
    return rf"held up by lossless reader \d+ \(gpuring recv, pid {process.pid}, stopped\)"


def test_stat_ls_and_top_name_a_stopped_lossless_reader(tool, stopped_reader, terminal):
    ring = tool.stat()
    (culprit,) = [member for member in ring["members"] if member["id"] in ring["held_up_by"]]
    assert (culprit["pid"], culprit["kind"]) == (stopped_reader.pid, "lossless")
    assert ring["held_up"] and culprit["stopped"] and culprit["lag"] >= 9
    assert {slot["state"] for slot in ring["slots"]} <= {"unread", "held"}

    text = tool.run("stat", "cam").output.decode()
    assert re.search(blame(stopped_reader), text) and text.count("held up by") == 1
    assert re.search(r"cam .* held up\n", tool.run("ls").output.decode())

    tool.start("top", "cam", stdout=terminal.fd)
    eventually(lambda: re.search(blame(stopped_reader), terminal.read()))
    stopped_reader.send_signal(signal.SIGCONT)
    terminal.shows("streaming")


def test_stat_names_an_absent_stage(host):
    host.start(*CAMERA, "--stages", 1)
    assert host.ring_when(lambda ring: ring["held_up"])["absent_stage"] == 0
    assert b"held up by stage 0, which has no member" in host.run("stat", "cam").output


def test_stat_gives_the_ring_and_its_members(tool):
    worker = tool.start("recv", "cam", "--group", 'a"b')
    sender = tool.start("send", "cam", "--slots", 5, "--wait-consumers", 1)
    sender.feed(clip(3))
    ring = tool.ring_when(
        lambda ring: [slot["state"] for slot in ring["slots"]] == ["free"] * 3 + ["empty"] * 2
    )
    assert (ring["name"], ring["memory"], ring["published"]) == ("cam", tool.memory, 3)
    assert (ring["gpu_uuid"] is None) == (tool.memory == "host")
    assert [slot["sequence"] for slot in ring["slots"]] == [0, 1, 2, None, None]
    picture = {"sequence": 2, "format": "yuv420p", "width": 16, "height": 16, "bytes": 384}
    assert picture.items() <= ring["newest"].items()
    members = {member["pid"]: member for member in ring["members"]}
    assert {"kind": "producer", "published": 3}.items() <= members[sender.pid].items()
    reading = {"kind": "worker", "group": 'a"b', "received": 3, "lag": 0, "holds": 0}
    assert reading.items() <= members[worker.pid].items()
    assert b"slots   . . . _ _\n" in tool.run("stat", "cam").output


def test_the_rate_is_the_senders_and_falls_to_zero(host):
    sender = host.start(*CAMERA, "--fps", 50)
    host.start("hold", "cam").says("holding")
    host.ring_when(lambda ring: 45 < ring["rate"] < 55)
    sender.pause()
    host.ring_when(lambda ring: ring["rate"] == 0)


def test_stat_describes_a_tensor(host, peer):
    host.start("recv", "cam", "--follow")
    host.run("cam", "host", "tensor", 5, 3, program=peer, data=noise(60))
    assert {"dtype": "float32", "shape": [5, 3]}.items() <= host.stat()["newest"].items()
    assert b"float32[5,3]" in host.run("ls").output


def test_a_source_and_its_damaged_sideways_frame_are_shown(host, peer, terminal):
    reader = host.start("recv", "cam")
    camera = host.start("cam", "camera", program=peer)
    ring = host.ring_when(lambda ring: ring["sources"])
    (producer,) = [member["id"] for member in ring["members"] if member["pid"] == camera.pid]
    source = {"producer": producer, "state": "retrying", "decoder": "cpu", "width": 64}
    source |= {"height": 48, "rate": 12.5, "dropped": 1, "reconnections": 3, "decoder_api": None}
    assert ring["sources"] == json.loads(host.run("ls", "--json").output)[0]["sources"] == [source]
    assert ring["newest"]["orientation"] == "rotate-90"

    line = "source  retrying, cpu decoder, 64x48, 12.5 frames/s, 1 dropped, 3 reconnections"
    text = host.run("stat", "cam").output.decode()
    assert line in text and "gray 64x48, orientation rotate-90" in text
    assert host.run("ls").output.endswith(b"retrying\n")
    host.start("top", stdout=terminal.fd)
    terminal.shows(line)
    camera.communicate()
    assert "1 dropped by the producer, 1 damaged" in reader.finish()


def test_ls_with_no_rings(host):
    assert host.run("ls", "--json").output == b"[]\n"
    assert "no rings" in host.run("ls").messages
    assert "'cam'" in host.run("stat", "cam", code=1).messages


def test_names_stay_text(host):
    names = sorted(["-x", '"\\', "a b", "caméra", "%s%n", "$(x)", "right\u202eleft"])
    for name in names:
        host.hold(name=name)
    assert [ring["name"] for ring in json.loads(host.run("ls", "--json").output)] == names
    assert host.run("ls", "--names").output.decode().split("\n")[:-1] == names
    table = host.run("ls").output.decode()
    assert r"right\xe2\x80\xaeleft" in table and "%s%n" in table and "caméra" in table
    assert host.stat("-x")["name"] == "-x"


def test_a_ring_whose_members_are_all_stopped_hides_no_other(host):
    host.hold(name="asleep").pause()
    host.hold(name="awake")
    asleep, awake = json.loads(host.run("ls", "--json").output)
    assert "stopped" in asleep["error"] and awake["memory"] == "host"
    assert "stopped" in host.run("stat", "asleep", code=3).messages


def descriptors(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def test_ls_waits_for_all_stopped_rings_at_once(host):
    """More rings than the soft limit has descriptors for are all being asked at one moment."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    holders = [host.start("hold", f"cam{i}", "--slot-size", 1) for i in range(40)]
    for holder in holders:
        holder.says("holding")
        holder.pause()
    ls = host.start("ls", "--json", stdout=subprocess.PIPE, preexec_fn=descriptors(32, hard))

    def all_are_being_asked():
        assert ls.poll() is None
        return all(len(list(ring.iterdir())) == 2 for ring in host.rings.iterdir())

    eventually(all_are_being_asked)
    assert ["stopped" in ring["error"] for ring in json.load(ls.stdout)] == [True] * 40


def test_ls_shows_every_ring_when_descriptors_are_scarce(host):
    for holder in [host.start("hold", f"cam{i}", "--slot-size", 1) for i in range(20)]:
        holder.says("holding")
    rings = json.loads(host.run("ls", "--json", preexec_fn=descriptors(32, 32)).output)
    assert [ring.get("error") for ring in rings] == [None] * 20


@pytest.mark.parametrize("how", ["q", "Ctrl-C"])
def test_top_puts_the_terminal_back(host, terminal, how):
    before = termios.tcgetattr(terminal.fd)
    top = host.start("top", stdin=terminal.fd, stdout=terminal.fd)
    terminal.shows("No rings")
    assert termios.tcgetattr(terminal.fd) != before
    if how == "q":
        os.write(terminal.master, b"q")
    else:
        top.send_signal(signal.SIGINT)
    top.finish()
    assert terminal.read().endswith("\x1b[?25h\x1b[?1049l")
    assert termios.tcgetattr(terminal.fd) == before


def test_top_keeps_no_ring_alive(host, terminal):
    holder = host.hold("--slot-size", 1, "--slots", 1024)
    host.start("top", stdout=terminal.fd)
    terminal.shows("1024 slots")
    holder.interrupt()
    terminal.shows("No rings")


def test_top_fits_a_small_window(host):
    host.hold(name="é" * 50)
    with contextlib.closing(Terminal(rows=4, columns=30)) as terminal:
        host.start("top", stdout=terminal.fd)
        terminal.shows("There is more")
        screen = terminal.read().split("\x1b[H")[1]
    lines = re.sub(r"\x1b\[[\d;]*\w", "", screen).splitlines()
    assert lines[0] == "é" * 30 and len(lines) == 4 and max(map(len, lines)) == 30


def test_top_needs_a_terminal(host):
    assert "terminal" in host.run("top", code=2).messages


@pytest.mark.parametrize("slots", [1, 10])
def test_snapshot_saves_the_newest_frame(tool, slots):
    tool.hold("--size", "161x91", "--slots", slots)
    tool.run("send", "cam", data=clip(3, 161, 91))
    tool.run("snapshot", "cam", "-o", "now.y4m")
    assert tool.read("now.y4m") == y4m(header(161, 91), pictures(3, 161, 91)[2:])


def test_snapshot_of_a_stalled_stream(tool, stopped_reader):
    tool.run("snapshot", "cam", "-o", "now.raw")
    assert len(tool.read("now.raw")) == 64 * 48 * 3 // 2


def test_a_failed_snapshot_keeps_the_old_file(host):
    host.hold()
    host.run("snapshot", "cam", "-o", host.file("now.y4m", b"old"), "--timeout", 0.05, code=3)
    assert host.read("now.y4m") == b"old"


def test_a_snapshot_that_fills_the_disk_keeps_the_old_file(host):
    host.hold()
    host.run("send", "cam", data=clip(1))
    host.file("now.y4m", b"old")
    snapshot = host.run("snapshot", "cam", "-o", "now.y4m", preexec_fn=files_up_to(200), code=1)
    assert "File too large" in snapshot.messages
    assert host.read("now.y4m") == b"old"
    assert [path.name for path in host.folder.glob("now*")] == ["now.y4m"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_snapshot_keeps_the_files_links(host, link):
    host.hold()
    host.run("send", "cam", data=clip(1))
    host.file("old.y4m", b"old")
    (host.folder / "old.y4m").chmod(0o640)
    link(host.folder / "old.y4m", host.folder / "now.y4m")
    host.run("snapshot", "cam", "-o", "now.y4m")
    assert host.read("old.y4m") == clip(1)
    assert (host.folder / "now.y4m").stat().st_mode & 0o777 == 0o600


def test_a_snapshot_is_written_into_a_mounted_file(host):
    host.hold()
    host.run("send", "cam", data=clip(1))
    host.file("real.y4m", b"old")
    host.file("now.y4m", b"")
    mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind real.y4m now.y4m && exec "$@"', "-"]
    if subprocess.run([*mounted, "true"], cwd=host.folder, check=False).returncode:
        pytest.skip("needs a mount namespace")
    command = [*mounted, host.path, "snapshot", "cam", "-o", "now.y4m"]
    subprocess.run(command, cwd=host.folder, env=host.env, check=True)
    assert host.read("real.y4m") == clip(1)
