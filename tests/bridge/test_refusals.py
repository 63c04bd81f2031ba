"""What the two ends refuse, and what they say."""

import os
import re
import socket
import struct
from pathlib import Path

import pytest
from bridges import Machine, Reader
from harness import PATIENCE, SOURCE


@pytest.fixture
def machine(host):
    machine = Machine(host, "machine")
    yield machine
    machine.close()


def block(data):
    return struct.pack("<I", len(data)) + data


def greeting_body(ring=b"cam", role=0, group=b"", refusal=b"", address=b"unused"):
    return block(ring) + struct.pack("<I", role) + block(group) + block(refusal) + block(address)


def greeting(version=1, **fields):
    return b"GRBR" + struct.pack("<H", version) + block(greeting_body(**fields))


@pytest.mark.parametrize("command", ["export", "import"])
def test_help_agrees_with_the_manual(host, command):
    text = host.run(command, "--help").output.decode()
    manual = (SOURCE / "doc/man/gpuring-bridge.1").read_text().replace("\\-", "-")
    assert "no authentication" in text and max(map(len, text.splitlines())) <= 80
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


def test_a_bad_greeting_is_refused_and_harms_no_other_importer(machine):
    exporter = machine.export()
    for data, reason in [
        (b"GET / HTTP", b"not a gpuring bridge"),
        (greeting(version=2)[:10], b"different versions"),
        (b"GRBR\1\0\xff\xff\xff\xff", b"128 KiB"),
        (greeting(ring=b"x" * 201), b"damaged"),
        (greeting(role=4), b"not offered"),
        (greeting(ring=b"\x1b[2J"), b"not exported"),
    ]:
        with socket.create_connection(("127.0.0.1", exporter.at.split(":")[1]), PATIENCE) as peer:
            peer.sendall(data)
            assert reason in peer.makefile("rb").read()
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
    seeds = {
        "greeting": greeting_body(role=3, group=b"models"),
        "joined": ring + struct.pack("<QBB", 7, 1, 4),
        "frame": b"GRPK\1\0\1\0" + ring + block(frame) + block(part) + b"\5",
        "ending": b"GRPK\1\0\2\0" + ring + block(bytes(32) + struct.pack("<I", 1)) + b"\5",
        "failure": block(b"no") + b"\6",
    }
    (host.folder / "seeds").mkdir()
    for name, data in seeds.items():
        assert "sound" in host.run(host.file(f"seeds/{name}", data), program=fuzzer).messages, name
    options = "-seed=1 -runs=50000 -timeout=20 -malloc_limit_mb=64 -print_funcs=0 -close_fd_mask=2"
    assert "Done 50000 runs" in host.run(*options.split(), "seeds", program=fuzzer).messages
