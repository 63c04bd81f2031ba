"""Every output has one writer, keeps what it holds, is synced, and is as private as its rings."""

import os
import stat
import subprocess

import pytest
from frames import clip
from harness import STRANGER, as_stranger, eventually
from inputs import helper

WRITERS = ["recv -o a.y4m", "recv -o a.mp4", "record -o a.mcap"]
GROUP, OTHER_GROUP = 4242, 4243
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as a second user")


@pytest.fixture
def words(host, request):
    """A command line that reads the ring "cam", and ends with the file's name."""
    command, *options = request.param.split()
    if options[-1].endswith((".mp4", ".png")):
        request.getfixturevalue("codecs")
    if command == "record" and "ISA-L" in host.run("replay", "/dev/null", code=1).messages:
        pytest.skip("needs ISA-L")
    return [command, "cam", *options]


def each(*commands):
    return pytest.mark.parametrize("words", commands, indirect=True)


def write(host, words, *ring_options, **options):
    sender = host.start("send", "cam", "--wait-consumers", 1, *ring_options)
    writer = host.start(*words, **options)
    sender.communicate(clip(3))
    sender.finish()
    return writer.finish()


def claims(process, name):
    return f" {process.pid} " in open_locks() and any(
        path.endswith(name) for path, _ in process.open_files()
    )


def open_locks():
    with open("/proc/locks") as locks:
        return locks.read()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def stranger_reads(path, *groups):
    """From within the folder, since those above it are the tester's alone."""
    path.parent.chmod(0o755)
    return bool(as_stranger("cat", path.name, groups=groups, cwd=path.parent).stdout)


@each(*WRITERS)
def test_a_second_run_keeps_the_first_ones_file(host, words):
    host.file(words[-1], b"")
    write(host, words)
    first = host.read(words[-1])
    assert "add --overwrite" in host.run(*words, code=1).messages
    assert "no frame came" in host.start(*words, "--overwrite").interrupt()
    assert first and host.read(words[-1]) == first

    host.file(words[-1], b"old" * 100_000)
    write(host, [*words, "--overwrite"])
    assert 0 < len(host.read(words[-1])) < 100_000


@each(*WRITERS)
def test_a_file_has_one_writer_even_before_its_first_frame(host, words):
    first = host.start(*words)
    eventually(lambda: claims(first, words[-1]))
    os.symlink(words[-1], host.folder / "link.raw")
    for second in ([*words, "--overwrite"], ["snapshot", "cam", "-o", "link.raw"]):
        assert "being written by another" in host.run(*second, code=1).messages
    assert (host.folder / words[-1]).exists()
    first.interrupt()
    assert not (host.folder / words[-1]).exists()


@each("recv -o a.y4m", "record -o a.mcap")
def test_an_idle_writer_leaves_a_file_that_has_taken_the_name(host, words):
    idle = host.start(*words)
    eventually(lambda: claims(idle, words[-1]))
    os.replace(host.folder / host.file("other", b"footage"), host.folder / words[-1])
    idle.interrupt()
    assert host.read(words[-1]) == b"footage"


def test_a_device_takes_any_number_of_writers(host):
    readers = [host.start("recv", "cam", "-o", "/dev/null") for _ in range(2)]
    host.run("send", "cam", "--wait-consumers", 2, data=clip(3))
    assert all("received 3 frames" in reader.finish() for reader in readers)


@each(*WRITERS, "snapshot -o a.png", "snapshot -o a.y4m")
@pytest.mark.parametrize("exists", [False, True])
def test_a_private_rings_file_is_private(host, words, exists):
    path = host.folder / words[-1]
    if exists:
        path.touch()
        path.chmod(0o666)
    write(host, words, umask=0)
    assert path.stat().st_size and mode(path) == 0o600


def test_a_file_that_the_shell_made_is_private_too(host):
    path = host.folder / "a.y4m"
    with path.open("wb") as output:
        path.chmod(0o644)
        write(host, ["recv", "cam", "-o", "-"], stdout=output)
    assert path.read_bytes() == clip(3) and mode(path) == 0o600


@needs_root
@each(*WRITERS, "snapshot -o a.y4m")
@pytest.mark.parametrize("shared", [False, True])
def test_another_user_reads_the_file_only_through_the_rings_group(host, words, shared):
    write(host, words, *["--unix-group", GROUP] * shared, umask=0)
    path = host.folder / words[-1]
    assert not stranger_reads(path) and not stranger_reads(path, os.getegid())
    assert stranger_reads(path, GROUP) == shared


@needs_root
@each("record -o a.mcap")
@pytest.mark.parametrize("second", [GROUP, OTHER_GROUP, None])
def test_several_rings_make_the_file_as_private_as_the_most_private(host, words, second):
    recorder = host.start(*words, "late", "--follow")
    host.run("send", "cam", "--wait-consumers", 1, "--unix-group", GROUP, data=clip(1))
    eventually(lambda: host.read("a.mcap"))
    assert not stranger_reads(host.folder / "a.mcap", GROUP)  # who could then keep it open
    sharing = ["--unix-group", second] if second else []
    host.run("send", "late", "--wait-consumers", 1, *sharing, data=clip(1))
    assert "recorded 2 frames" in recorder.interrupt()
    assert stranger_reads(host.folder / "a.mcap", GROUP, OTHER_GROUP) == (second == GROUP)


@needs_root
def test_a_file_that_another_user_has_put_there_gets_no_frame(host):
    path = host.folder / host.file("a.y4m", b"")
    os.chown(path, STRANGER, STRANGER)
    assert "another user" in host.run("recv", "cam", "-o", "a.y4m", "--overwrite", code=1).messages
    write(host, ["snapshot", "cam", "-o", "a.y4m"])
    assert path.stat().st_size and not stranger_reads(path)


@needs_root
@each("recv -o a.y4m", "record -o a.mcap", "snapshot -o a.y4m")
@pytest.mark.parametrize("kind", ["fifo", "link"])
def test_another_users_fifo_or_link_gets_no_frame(host, words, kind):
    path = host.folder / words[-1]
    os.mkfifo(path) if kind == "fifo" else path.symlink_to(host.file("notes", b""))
    os.lchown(path, STRANGER, STRANGER)
    assert "another user" in host.run(*words, code=1).messages


@each(*WRITERS)
def test_whoever_has_an_old_readable_file_open_gets_no_frame(host, words):
    path = host.folder / host.file(words[-1], b"old")
    path.chmod(0o644)
    with path.open("rb") as old:
        write(host, [*words, "--overwrite"])
        assert old.read() == b"old" and path.stat().st_size > 100


@needs_root
def test_a_sender_says_so_when_its_ring_is_shared_already(host):
    host.hold("--unix-group", GROUP)
    assert f"shared with Unix group {GROUP}" in host.run("send", "cam", data=clip(1)).messages


def on_slow_disk():
    return {"LD_PRELOAD": str(helper("slow_sync.so")), "ASAN_OPTIONS": "verify_asan_link_order=0"}


@each("recv -o a.y4m", "record -o a.mcap")
def test_frames_are_written_during_a_sync_and_its_failure_is_reported(host, words):
    sender = host.start("send", "cam", "--pattern", "--size", "16x16", "--fps", 100)
    writer = host.start(*words, env=on_slow_disk())
    writer.says("syncing")
    size = len(host.read(words[-1]))
    eventually(lambda: len(host.read(words[-1])) > size + 4000)
    host.file("broken", b"")
    assert "Input/output error" in writer.finish(1)
    sender.interrupt()


@each("record --split-time 1e-06 -o a.mcap")
def test_the_next_file_does_not_wait_for_the_last_ones_sync(host, words):
    recorder = host.start(*words, env=on_slow_disk())
    host.run("send", "cam", "--wait-consumers", 1, "--fps", 100, data=clip(2))
    eventually(lambda: host.read("a-000002.mcap"))
    host.file("synced", b"")
    assert recorder.finish().count("syncing") >= 2


@each("record -o a.mcap")
@pytest.mark.parametrize("tmpdir", ["", "rings"])
def test_a_recorder_needs_no_tmp(host, words, tmpdir):
    script = """mount --bind . /mnt && cd /mnt && mount --rbind /tmp /tmp &&
                mount -o remount,bind,ro /tmp && ! touch /tmp/. 2>&- && exec "$@" """
    confined = ["-rm", "sh", "-c", script, "-"]
    if subprocess.run(["unshare", *confined, "true"], cwd=host.folder, check=False).returncode:
        pytest.skip("needs a mount namespace")
    env = {"TMPDIR": tmpdir, "GPURING_DIR": "/mnt/rings"}
    said = write(host, [*confined, host.path, *words], program="unshare", env=env)
    assert "recorded 3 frames" in said and not list(host.folder.glob("**/.gpuring-index*"))
