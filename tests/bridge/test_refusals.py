"""What the two ends refuse, and what they say."""

import hashlib
import os
import re
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from bridges import Machine, Reader, connect
from harness import PATIENCE, SOURCE


@pytest.fixture
def machine(host):
    machine = Machine(host, "machine")
    yield machine
    machine.close()


def block(data):
    return struct.pack("<I", len(data)) + data


def greeting_body(ring=b"cam", role=0, group=b"", refusal=b"", address=b"", kind=0, lane=0):
    names = block(ring) + struct.pack("<I", role) + block(group)
    return names + block(refusal) + block(address) + bytes([kind, lane])


def greeting(version=2, **fields):
    return b"GRBR" + struct.pack("<H", version) + block(greeting_body(**fields))


@pytest.mark.parametrize("command", ["export", "import"])
def test_help_agrees_with_the_manual(host, command):
    text = host.run(command, "--help").output.decode()
    manual = (SOURCE / "doc/man/gpuring-bridge.1").read_text().replace("\\-", "-")
    assert "encrypted" in text and max(map(len, text.splitlines())) <= 80
    assert set(re.findall("--[a-z-]+", text)) <= set(re.findall("--[a-z-]+", manual))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export cam", "there is no default"),
        ("export cam --listen 0.0.0.0:4953", "not of all"),
        ("export cam --listen [::]:4953", "not of all"),
        ("import 127.0.0.1:1", "and then a ring's NAME"),
        ("import 127.0.0.1:1 cam --latest --lossy", "choose one"),
        (f"import 127.0.0.1:1 cam --group {'x' * 64}", "1 to 63 bytes"),
    ],
)
def test_bad_usage(host, words, message):
    assert message in host.run(*words.split(), code=2).messages


def test_only_the_named_rings_are_offered(machine):
    machine.hold(name="secret")
    exporter = machine.export("cam*")
    importer = machine.import_from(exporter.at, "--as", "copy", name="secret")
    assert "ring 'secret' is not exported" in importer.finish(1)


def test_an_importer_gives_up_at_its_timeout(machine):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        at = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "timed out" in machine.import_from(at, "--timeout", 0.3).finish(3)


def test_an_import_does_not_join_a_ring_that_has_a_producer(machine):
    machine.write(readers=0)
    machine.ring_when(lambda ring: ring["published"])
    assert "--as gives" in machine.import_from(machine.export().at).finish(1)


def test_an_importer_without_tls_is_told_to_upgrade(machine):
    exporter = machine.export()
    with connect(exporter.at) as peer:
        peer.sendall(greeting(version=1))
        reply = peer.makefile("rb").read()
    assert reply.startswith(b"GRBR\1\0") and b"upgrade both ends" in reply
    exporter.says("upgrade both ends")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (greeting(version=1, refusal=b"no"), "upgrade both ends"),
        (b"SSH-2.0-OpenSSH\r\n", "not a gpuring bridge"),
    ],
    ids=["older", "foreign"],
)
def test_an_importer_says_what_answers_in_place_of_tls(machine, reply, message):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        importer = machine.import_from(f"127.0.0.1:{listener.getsockname()[1]}")
        with listener.accept()[0] as peer:
            peer.recv(10)
            peer.sendall(reply)
    assert message in importer.finish(1)


def test_a_bad_greeting_is_refused_and_harms_no_other_importer(machine, openssl):
    """It also shows that another client can follow the manual's account of the handshake."""
    exporter = machine.export()
    key = hashlib.sha256(machine.key.read_bytes().strip()).hexdigest()
    words = f"s_client -connect {exporter.at} -psk {key} -psk_identity gpuring -brief -ign_eof"
    for data, reason in [
        (b"GET / HTTP", "not a gpuring bridge"),
        (greeting(version=3)[:10], "upgrade both ends"),
        (b"GRBR\2\0\xff\xff\xff\xff", "128 KiB"),
        (greeting(ring=b"x" * 201), "damaged"),
        (greeting(kind=2, address=bytes(16), lane=6), "damaged"),
        (greeting(kind=2, address=bytes(16)), "no import is waiting"),
        (greeting(kind=3, address=bytes(16)), "transport that is not offered"),
        (greeting(role=4), "reader that is not offered"),
        (greeting(ring=b"\x1b[2J"), "not exported"),
    ]:
        client = machine.start(*words.split(), program=openssl, stdout=subprocess.PIPE)
        reply = client.communicate(data, PATIENCE)[0]
        assert reason.encode() in reply or reason == "no import is waiting"
        exporter.says(reason)
        assert all(word in client.messages for word in ("TLSv1.3", "AES_128_GCM", "Temp Key"))
    reader = Reader(machine, "copy")
    machine.import_from(exporter.at, "--as", "copy")
    machine.write(5).finish()
    assert reader.ending() == "ended" and reader.numbers == list(range(5))
    assert "\x1b" not in exporter.interrupt()


def test_the_fuzzer_finds_nothing(host):
    fuzzer = Path(os.environ.get("GPURING_FUZZ_WIRE", "/nonexistent"))
    if not fuzzer.exists():
        pytest.skip("needs clang with libFuzzer")
    ring = block(struct.pack("<QIII", 4096, 10, 256, 0) + block(b"cam"))
    frame = struct.pack("<qQQQQQqqIIII", *range(8), 0, 0, 0, 0) + block(b"metadata")
    part = struct.pack("<QQ", 0, 9) + block(b"") + struct.pack("<IQQ", 1, 0, 9) + block(bytes(4))
    video = block(struct.pack("<IIQQ", 1, 1, 7, 0) + block(bytes(4)))
    whole = struct.pack("<QQ", 0, 3) + block(b"") + bytes(4) + block(bytes(4))
    seeds = {
        "greeting": greeting_body(role=3, group=b"models"),
        "ucx": greeting_body(kind=1, address=b"worker"),
        "lane": greeting_body(ring=b"", kind=2, address=bytes(16), lane=5),
        "header": greeting(),
        "joined": ring + struct.pack("<QBQQQQB", 7, 1, 9, 7, 0, 0, 4),
        "frame": b"GRPK\1\0\1\0" + ring + block(frame) + block(part) + b"\5",
        "ending": b"GRPK\1\0\2\0" + ring + block(bytes(32) + struct.pack("<I", 1)) + b"\5",
        "video message": struct.pack("<IB", 9, 8),
        "video": block(b"GRPK\2\0\3\0" + ring + block(frame) + video + block(whole) + b"abc"),
        "failure": block(b"no") + b"\6",
    }
    (host.folder / "seeds").mkdir()
    for name, data in seeds.items():
        assert "sound" in host.run(host.file(f"seeds/{name}", data), program=fuzzer).messages, name
    options = "-seed=1 -runs=50000 -timeout=20 -malloc_limit_mb=64 -print_funcs=0 -close_fd_mask=2"
    assert "Done 50000 runs" in host.run(*options.split(), "seeds", program=fuzzer).messages
