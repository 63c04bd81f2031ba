"""Without the key, nobody gets anything from a bridge, changes what it carries, or blocks it."""

import contextlib
import os
import select
import shutil
import socket
import ssl
import struct
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from bridges import Reader, connect, end
from harness import PATIENCE, eventually

NAME = "cam-in-the-vault"
NOBODY = 65534


class Relay:
    """Forwards one port, as an SSH tunnel does, and keeps all that passes."""

    def __init__(self, target):
        self.target, self.captures, self.flips = target, [], 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.at = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], connect(self.target)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.forward, args=pair, daemon=True).start()

    def forward(self, source, sink):
        self.captures.append(capture := bytearray())
        with contextlib.suppress(OSError):
            while data := bytearray(source.recv(65536)):
                if self.flips and len(data) > 10_000:
                    self.flips = 0
                    data[5000] ^= 1
                capture += data
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def listening_ports(process):
    own = {name for name, _ in process.open_files()}
    tables = (Path(f"/proc/{process.pid}/net/{name}") for name in ("tcp", "tcp6"))
    rows = [line.split() for path in tables if path.exists() for line in path.open()]
    return [int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def check_an_import_works(far, near, at):
    reader = Reader(far)
    importer = far.import_from(at)
    near.write(5).finish()
    assert reader.ending() == "ended" and reader.numbers == list(range(5))
    return importer.finish()


def test_a_capture_holds_no_pixel_and_no_name(tool, machines):
    near, far = machines(tool)
    pixels = b"a secret picture" * 4096
    with Relay(near.export("cam*").at) as relay:
        far.import_from(relay.at, "--group", "secret-models", name=NAME)
        reader = far.start("recv", NAME, "-o", "out.raw")
        source = ("--format", "gray8", "--size", "256x256", "--wait-consumers", 1)
        near.run("send", NAME, near.file("in.raw", pixels * 8), *source)
        reader.finish()
    assert far.read("out.raw") == pixels * 8
    captured = b"".join(relay.captures)
    assert len(captured) > len(pixels) * 8
    assert not any(word in captured for word in (b"secret", b"vault", b"GRBR", b"GRPK"))


def test_a_changed_bit_spoils_no_frame_and_is_counted(host, machines):
    near, far = machines(host)
    with Relay(near.export().at) as relay:
        reader, importer, writer = Reader(far), far.import_from(relay.at), near.write()
        reader.gets_more()
        relay.flips = 1
        importer.says("TLS has failed")
        eventually(lambda: any(reader.dropped))
        count = end(writer)
        assert reader.ending() == "ended"
    assert len(reader.numbers) + sum(reader.dropped) == count


def test_only_the_one_port_is_open(host, machines):
    near, far = machines(host)
    exporter, reader = near.export(), Reader(far)
    importer = far.import_from(exporter.at)
    near.write()
    reader.gets_more()
    assert listening_ports(exporter) == [int(exporter.at.split(":")[1])]
    assert listening_ports(importer) == []


def test_frames_go_in_the_clear_only_if_both_ends_ask(host, machines):
    near, far = machines(host, "ucx")
    near.flags = []
    exporter = near.export()
    assert "give --ucx to both ends" in far.import_from(exporter.at).finish(1)
    assert len(listening_ports(exporter)) == 1
    near.flags, far.flags = far.flags, []
    assert "through TLS" in check_an_import_works(far, near, near.export().at)


@pytest.mark.parametrize("transport", ["tls", "ucx"])
def test_a_wrong_key_is_told_at_once_and_learns_no_name(host, machines, transport):
    near, far = machines(host, transport)
    far.env["XDG_CONFIG_HOME"] = str(far.folder)
    exporter = near.export(NAME)
    answers = [far.import_from(exporter.at, name=name).finish(1) for name in (NAME, "other")]
    assert answers[0].splitlines()[-1] == answers[1].splitlines()[-1]
    assert f"another key than the one in {far.folder}/gpuring/key" in answers[0]
    assert "trying again" not in answers[0] and NAME not in answers[0]
    exporter.says("refused: it has another key")


def test_the_key_is_private_and_a_copy_opens_the_bridge(host, machines):
    near, far = machines(host)
    exporter = near.export()
    key = near.key.read_bytes().strip()
    assert "made a new key" in exporter.messages and key.decode() not in exporter.messages
    assert near.key.stat().st_mode & 0o777 == 0o600
    far.env["XDG_CONFIG_HOME"] = str(far.folder)
    far.flags = ["--key-file", far.file("copy", b"\xef\xbb\xbf" + key + b" \r\n")]
    (far.folder / "copy").chmod(0o600)
    check_an_import_works(far, near, exporter.at)
    assert not far.key.exists()


def test_a_certificate_is_no_substitute_for_the_key(host, machines, openssl):
    _, far = machines(host)
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1 -keyout pem -out certificate"
    far.run(*request.split(), program=openssl)
    far.env["SSL_CERT_FILE"] = str(far.folder / "certificate")
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(far.folder / "certificate", far.folder / "pem")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        importer = far.import_from(f"127.0.0.1:{listener.getsockname()[1]}")
        with listener.accept()[0] as peer, pytest.raises(OSError):
            server.wrap_socket(peer, server_side=True)
    assert "not a gpuring bridge with this key" in importer.finish(1)


def test_strangers_keep_no_importer_out_and_fill_no_log(host, machines):
    near, far = machines(host)
    exporter = near.export()
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(connect(exporter.at)) for _ in range(300)]
        for stranger in strangers[-150:]:
            stranger.sendall(b"\x16\3\1" + struct.pack(">H", 512) + b"\1")  # a handshake begins
        assert strangers[0].recv(1) == b""
        assert "trying again" not in check_an_import_works(far, near, exporter.at)
    for _ in range(100):
        with connect(exporter.at) as stranger:
            stranger.sendall(b"GET / HTTP")
            select.select([stranger], [], [], PATIENCE)
    assert exporter.interrupt().count("refused") == 20


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be a second user")
def test_a_second_user_gets_nothing(host, machines, public_folder):
    near, far = machines(host)
    near.env["XDG_CONFIG_HOME"] = far.env["XDG_CONFIG_HOME"] = str(public_folder)
    exporter, reader = near.export(), Reader(far)
    importer = far.import_from(exporter.at)
    near.write()
    reader.gets_more()

    # The build may lie where that user cannot go.
    maps = Path(f"/proc/{exporter.pid}/maps").read_text().split()
    library = next(word for word in maps if "/libgpuring.so" in word)
    shutil.copy(library, public_folder / ".".join(Path(library).name.split(".")[:3]))
    program = shutil.copy(f"/proc/{exporter.pid}/exe", public_folder)
    (home := public_folder / "home").mkdir()
    os.chown(home, NOBODY, NOBODY)
    env = {**near.env, "XDG_CONFIG_HOME": home, "GPURING_DIR": home}
    env["LD_LIBRARY_PATH"] = f"{public_folder}:{env.get('LD_LIBRARY_PATH', '')}"

    def run(*words):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": home, "env": env}
        return subprocess.run(words, capture_output=True, timeout=PATIENCE, check=False, **user)

    command = (program, "import", exporter.at, "cam")
    assert b"another key" in run(*command).stderr
    assert b"cannot read the key" in run(*command, "--key-file", near.key).stderr
    assert [path.name for path in home.iterdir()] == ["gpuring"]  # a key of its own, and no ring
    key = near.key.read_bytes().strip()
    for process in (exporter, importer):
        proc = Path(f"/proc/{process.pid}")
        assert key not in (proc / "cmdline").read_bytes() + (proc / "environ").read_bytes()
        for path in (proc / "mem", proc / "fd/0", proc / "root"):
            assert run("test", "-r", path).returncode == 1
    assert exporter.messages.count("exporting ring") == 1
