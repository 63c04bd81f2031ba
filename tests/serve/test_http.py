"""Who is answered, and the limits on what they may ask."""

import base64
import contextlib
import re
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PATIENCE, eventually
from server import SERVE, TOKEN, Server

PATHS = ["/", "/rings", "/metrics", "/previews?want="]


def basic(password):
    return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()


def test_the_page_is_whole_and_runs_only_its_own_script(host):
    with Server(host) as server:
        first, second = server.ask("/"), server.ask("/")
        for path in [*PATHS, "/missing"]:
            headers = server.ask(path).headers
            assert "default-src 'none'" in headers["Content-Security-Policy"]
            assert headers["X-Content-Type-Options"] == "nosniff"
    policy, page = first.headers["Content-Security-Policy"], first.body.decode()
    nonce = re.search(r"script-src 'nonce-(\w{32})';", policy)[1]
    assert "unsafe" not in policy and nonce not in second.body.decode()
    source = Path(__file__).parents[2] / "src/serve/page"
    text = (source / "page.html").read_text()
    text = re.sub(r"@include (.*)\n", lambda line: (source / line[1]).read_text(), text)
    assert page == text.replace("{nonce}", nonce)


def test_only_loopback_names_are_answered_on_loopback(host):
    ours = ["localhost", "LOCALHOST:8000", "127.0.0.1", "127.9.9.9:1", "[::1]:9470"]
    foreign = ["", "evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "10.0.0.1"]
    foreign += ["localhost:80@evil.example", "localhost:", "[::1", "[::1]x", "[::2]", "a" * 300]
    with Server(host) as server:
        for name in ours + foreign:
            for path in PATHS:
                assert server.ask(path, Host=name).status == (200 if name in ours else 403), name


def test_another_site_may_only_link_to_the_page(host):
    with Server(host) as server:
        answers = [server.ask(path, Sec_Fetch_Site="cross-site").status for path in PATHS]
    assert answers == [200, 403, 403, 403]


@pytest.mark.parametrize("way", ["file", "environment"])
def test_a_token_guards_all_but_the_empty_page_and_is_never_shown(host, way):
    arguments = ["--token-file", host.file("token", f"{TOKEN}\r\n".encode())] * (way == "file")
    environment = {"GPURING_TOKEN": TOKEN if way == "environment" else "another-token-altogether"}
    wrong = ["", TOKEN, "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Basic !", "Basic "]
    wrong += [basic(""), basic(TOKEN.upper()), f"Bearer {TOKEN * 20}"]
    with Server(host, *arguments, env=environment, token=TOKEN) as server:
        assert server.ask("/", Authorization=None).status == 200
        for path in PATHS[1:]:
            assert (
                server.ask(path, Authorization=None)
                .headers["WWW-Authenticate"]
                .startswith("Basic ")
            )
            refused = server.ask(path, Authorization=None, Gpuring_Token=TOKEN[:-1])
            assert refused.headers["WWW-Authenticate"].startswith("Bearer ")
            assert server.ask(path, Authorization=basic("proxy"), Gpuring_Token=TOKEN).status == 200
            assert {server.ask(path, Authorization=guess).status for guess in wrong} == {401}
            for right in (f"Bearer {TOKEN}", basic(TOKEN)):
                assert server.ask(path, Authorization=right).status == 200
    assert TOKEN not in server.process.messages


def test_metrics_alone_can_be_made_public(host):
    with Server(host, "--public-metrics") as server:
        answers = [server.ask(path, Authorization=None).status for path in [*PATHS, "/login"]]
        assert server.ask("/metrics", Authorization=None, Host="evil.example").status == 403
    assert answers == [200, 401, 200, 401, 401]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--listen", "9470"], 2, "is HOST:PORT"),
        (["--listen", ":9470"], 2, "is HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], 2, "is HOST:PORT"),
        (["--listen", "::1:9470"], 2, "is HOST:PORT"),
        (["--token-file", "/dev/null"], 2, "16 to 256 characters"),
        (["--token-file", "/dev/zero"], 2, "16 to 256 characters"),
        (["--token-file", TOKEN], 1, "cannot read the token's file"),
        (["cam"], 2, "unexpected argument"),
    ],
)
def test_bad_arguments(host, arguments, code, message):
    messages = host.run("--listen", "127.0.0.1:0", *arguments, program=SERVE, code=code).messages
    assert message in messages and TOKEN not in messages


def test_a_port_that_is_taken(host):
    with Server(host) as server:
        second = host.run("--listen", f"127.0.0.1:{server.port}", program=SERVE, code=1)
    assert "choose another port" in second.messages


# In a network of its own, which has only a loopback device.
ON_EVERY_ADDRESS = """
import fcntl, http.client, os, socket, struct, subprocess, sys
serve, token = sys.argv[1:]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

def start(*arguments, **environment):
    server = subprocess.Popen([serve, *arguments], env=os.environ | environment, stderr=subprocess.PIPE)
    return server, server.stderr.readline()

def status(**headers):
    connection = http.client.HTTPConnection("127.0.0.1", 80, timeout=60)
    connection.request("GET", "/metrics", headers={"Host": "cameras.example", **headers})
    return connection.getresponse().status

default, said = start()
server, said_by_other = start("--listen", "0.0.0.0:80", GPURING_TOKEN=token)
try:
    assert b"http://127.0.0.1:9470/" in said, said
    assert (status(), status(Authorization=f"Bearer {token}")) == (401, 200)
    assert f"http://{socket.gethostname()}:80/".encode() in said_by_other, said_by_other
finally:
    default.kill()
    server.kill()
"""


def test_other_addresses_take_any_host_name(host):
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a network namespace")
    host.run(*isolated[1:], sys.executable, "-c", ON_EVERY_ADDRESS, SERVE, TOKEN, program="unshare")


def test_requests_have_limits(host):
    wishes = [f"{number}.160.0" for number in range(1, 514)]
    with Server(host) as server:
        assert server.ask("/", "POST").status == 405
        assert server.ask("/", Content_Length=str(1 << 40)).status == 400
        assert server.ask("/", "HEAD").status == 200
        assert server.ask("/../etc/passwd").status == 404
        assert server.ask("/", Cookie="a" * 8000).status == 200
        with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ".ljust(32 << 10, b"a"))
            assert client.recv(12) in (b"HTTP/1.1 431", b"")
        assert server.get("/previews?want=" + ",".join(wishes[:-1])) == b"[]\n"
        for want in ["x", "1", "1.2", "1.2.3.4", "-1.2.3", "9" * 30 + ".1.1", ",".join(wishes)]:
            assert server.ask(f"/previews?want={want}").status == 400, want


def test_connections_have_a_limit(host):
    def answers(connection):
        try:
            connection.request("HEAD", "/", headers={"Authorization": f"Bearer {server.token}"})
            return connection.getresponse().status == 200
        except ConnectionError:
            return False

    def one_too_many_is_refused():
        """On a busy machine, the first may be cut off for idleness before the last connects."""
        crowd = [server.connect() for _ in range(257)]
        answered = [answers(connection) for connection in crowd]
        for connection in crowd:
            connection.close()
        return answered == [True] * 256 + [False]

    with Server(host) as server:
        eventually(one_too_many_is_refused)
        eventually(lambda: answers(server.connect()))


def trickle(clients):
    """Sends each client's next byte, and gives those that are still connected."""
    for client in clients:
        with contextlib.suppress(ConnectionError):
            client.send(b"a")
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLRDHUP)
    closed = dict(poll.poll(0))
    time.sleep(0.1)
    return [client for client in clients if client.fileno() not in closed]


def test_strangers_who_trickle_keep_nobody_out_and_are_cut_off(host):
    whole, begun = b"HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"GET / HTTP/1.1\r\nX: "
    with Server(host) as server, contextlib.ExitStack() as stack:
        crowd = []
        for number in range(300):
            client = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
            crowd.append(stack.enter_context(client))
            client.sendall(whole * (number % 2) + begun)
        assert server.ask("/metrics").status == 200

        # A client that keeps asking keeps its one connection, which is older than the deadline.
        viewer = server.connect()
        viewer.connect()

        def all_are_gone():
            viewer.request("GET", "/rings", headers={"Authorization": f"Bearer {server.token}"})
            assert b"rings" in viewer.getresponse().read()
            return not trickle(crowd)

        crowd.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
        eventually(all_are_gone)
        assert all_are_gone()


def test_the_tool_runs_the_server(host):
    text = host.run("serve", "--help").output.decode()
    assert text == host.run("help", "serve").output.decode()
    assert "--token-file" in text and max(map(len, text.splitlines())) <= 80

    server = host.start("serve", "--listen", "127.0.0.1:0")
    server.says("serving")
    server.interrupt()
