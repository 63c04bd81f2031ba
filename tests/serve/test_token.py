"""Where the token comes from, how a browser gets it, and that nobody else does."""

import contextlib
import os
import re
import stat
import subprocess
import tempfile
import traceback
from pathlib import Path

import pytest
from harness import eventually
from server import SERVE, TOKEN, Server, pattern, tickets

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be a second user")


def own_file(host):
    return Path(host.env["XDG_CONFIG_HOME"], "gpuring", "token")


def refusal(host, *arguments, code=1, **options):
    return host.run(
        "--listen", "127.0.0.1:0", *arguments, program=SERVE, code=code, **options
    ).messages


@pytest.fixture
def open_folder():
    """One that every user can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def test_servers_that_race_make_one_private_token_and_keep_it(host):
    racers = [host.start("--listen", "127.0.0.1:0", program=SERVE, umask=0) for _ in range(8)]
    for racer in racers:
        racer.says(f"the token in {own_file(host)}")
    token = own_file(host).read_text()
    assert re.fullmatch(r"[0-9a-f]{64}\n", token)
    assert stat.S_IMODE(own_file(host).stat().st_mode) == 0o600
    assert stat.S_IMODE(own_file(host).parent.stat().st_mode) == 0o700
    assert os.listdir(own_file(host).parent) == ["token"]
    with Server(host) as server:
        assert server.token == token.strip()
        for process in [server.process, *racers]:
            server.port = int(re.search(r":(\d+)/", process.messages)[1])
            assert server.ask("/metrics").status == 200


@pytest.mark.parametrize("config", ["", "relative"])
def test_the_token_is_in_the_home_folder_by_default(host, config):
    with Server(host, env={"XDG_CONFIG_HOME": config, "HOME": str(host.folder / "a b")}) as server:
        assert server.token.encode() in host.read("a b/.config/gpuring/token")


@pytest.mark.parametrize("saved", ["\ufeff{}\r\n", " \t{} \n\n", "{}"])
def test_a_file_is_read_as_users_save_it(host, saved):
    path = host.file("token", saved.format(TOKEN).encode())
    with Server(host, "--token-file", path, token=TOKEN) as server:
        assert server.ask("/metrics").status == 200
    assert not own_file(host).exists()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b"short\n", "16 to 256 characters"),
        (f"{TOKEN}\n{TOKEN}\n".encode(), "16 to 256 characters"),
        (TOKEN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_explained(host, saved, message):
    messages = refusal(host, "--token-file", host.file("token", saved), code=2)
    assert message in messages and TOKEN not in messages


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.chmod(0o640), "chmod 600"),
        (lambda path: path.chmod(0o602), "chmod 600"),
        (lambda path: path.write_text(""), "delete it"),
        (lambda path: path.unlink() or os.mkfifo(path, 0o600), "not a plain file"),
        pytest.param(lambda path: os.chown(path, NOBODY, -1), "another user", marks=as_root),
    ],
)
def test_a_default_file_that_is_not_private_is_refused(host, spoil, message):
    Server(host).process.interrupt()
    spoil(own_file(host))
    assert message in refusal(host)


def test_a_named_file_may_be_a_groups_but_not_everyones(host, open_folder):
    path = open_folder / "token"
    path.write_text(TOKEN)
    path.chmod(0o644)
    assert "chmod o-rw" in refusal(host, "--token-file", path)
    path.chmod(0o640)
    with Server(host, "--token-file", path, token=TOKEN) as server:
        assert server.ask("/metrics").status == 200


def test_without_a_home_the_flag_is_named(host):
    assert "give --token-file" in refusal(host, env={"XDG_CONFIG_HOME": "", "HOME": "/dev/null"})


def test_a_terminal_gets_addresses_that_each_work_once(host, terminal):
    with Server(host, terminal=terminal) as server:
        for count in (1, 2):
            eventually(lambda count=count: len(tickets(terminal)) == count)
            ticket = tickets(terminal)[-1]
            assert server.ask("/rings", Authorization=None, Gpuring_Token=ticket).status == 401
            assert server.ask("/login", Gpuring_Token=ticket[:-1]).status == 401
            answer = server.ask("/login", Authorization=None, Gpuring_Token=ticket)
            assert answer.body.decode() == server.token and "Set-Cookie" not in answer.headers
            assert server.ask("/login", Gpuring_Token=ticket).status == 401
    assert server.token not in terminal.read()


@pytest.mark.parametrize("log", [0o600, 0o640, "pipe"])
def test_a_log_that_others_may_read_gets_no_ticket(host, log):
    if log == "pipe":
        process = host.start("--listen", "127.0.0.1:0", program=SERVE, stderr=subprocess.PIPE)
        line = process.stderr.readline().decode()
    else:
        with (host.folder / "log").open("w") as file:
            os.fchmod(file.fileno(), log)
            host.start("--listen", "127.0.0.1:0", program=SERVE, stderr=file)
        line = eventually(lambda: host.read("log")).decode()
    assert "serving" in line and bool(re.search("[0-9a-f]{64}", line)) == (log == 0o600)


def as_nobody(work):
    """Gives the bytes that a function gives in a process of another user."""
    source, sink = os.pipe()
    if not (pid := os.fork()):
        try:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
            with open(sink, "wb") as out:
                out.write(work())
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(sink)
    with open(source, "rb") as result:
        data = result.read()
    assert os.waitpid(pid, 0)[1] == 0
    return data


@as_root
@pytest.mark.parametrize("environment", [{}, {"GPURING_TOKEN": TOKEN}])
def test_a_second_user_gets_nothing(host, open_folder, environment):
    pattern(host, "nursery")
    host.env["XDG_CONFIG_HOME"] = str(open_folder)
    with Server(host, env=environment, umask=0) as server:
        ring = server.ring("nursery")
        assert b"JFIF" in server.preview(ring)["jpeg"]

        def look_around():
            found = b""
            paths = ["/", "/login", "/rings", "/metrics", f"/previews?want={ring['id']}.160.0"]
            for path in paths:
                answer = server.ask(path, Authorization=None)
                found += f"<{answer.status}>{answer.getheaders()}".encode() + answer.body
            process = Path(f"/proc/{server.process.pid}")
            for file in (own_file(host), process / "cmdline", process / "environ"):
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    found += file.read_bytes()
            return found

        found = as_nobody(look_around)
    assert re.findall(rb"<(\d{3})>", found) == [b"200"] + [b"401"] * 4 and b"--listen" in found
    for secret in (server.token, "nursery", "JFIF"):
        assert secret.encode() not in found
    assert server.token not in server.process.messages
