"""Help, version, the manual, and command lines that make no sense."""

import re
import shutil

import pytest
from harness import SOURCE

COMMANDS = [
    "send",
    "cameras",
    "recv",
    "record",
    "replay",
    "repair",
    "export",
    "import",
    "hold",
    "rmgroup",
    "ls",
    "stat",
    "top",
    "why",
    "trace",
    "snapshot",
    "clip",
    "serve",
    "doctor",
    "demo",
]


def test_version(host):
    header = (SOURCE / "include/gpuring.h").read_text()
    version = ".".join(re.findall(r"#define GPURING_VERSION_\w+ (\d+)", header))
    assert host.run("--version").output.decode() == f"gpuring {version}\n"


def test_the_main_help_lists_the_commands(host):
    assert (
        re.findall(r"^  ([a-z]+)  ", host.run("--help").output.decode(), re.MULTILINE) == COMMANDS
    )
    assert "Usage" in host.run(code=2).messages


def test_serve_runs_the_program_beside_the_tool(host):
    tool = shutil.copy(host.path, host.folder)
    assert "libmicrohttpd" in host.run("serve", program=tool, code=1).messages

    host.file("gpuring-serve", b'#!/bin/sh\nprintf "%s\\n" "$@"\nexit 3\n')
    (host.folder / "gpuring-serve").chmod(0o755)
    assert host.run("serve", "--listen", "a b", program=tool, code=3).output == b"--listen\na b\n"
    assert host.run("help", "serve", program=tool, code=3).output == b"--help\n"


@pytest.mark.parametrize("command", ["export", "import"])
def test_the_bridge_is_a_program_beside_the_tool(host, command):
    tool = shutil.copy(host.path, host.folder)
    assert "building it needs OpenSSL" in host.run(command, program=tool, code=1).messages


@pytest.mark.parametrize("command", sorted({*COMMANDS} - {"serve", "export", "import"}))
def test_help_has_examples_and_agrees_with_the_manual(host, command):
    text = host.run(command, "--help").output.decode()
    assert text == host.run("help", command).output.decode()
    assert f"gpuring {command}" in text.split("Examples:")[1]
    assert max(map(len, text.splitlines())) <= 80

    manual = (SOURCE / "doc/man/gpuring.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"\.SS (\w+).*?\n(.*?)(?=\n\.S[SH] )", manual, re.DOTALL))
    section = sections[command] + (
        sections["Ring"] if command in ("send", "cameras", "replay", "hold") else ""
    )
    documented = set(re.findall(r"^\.TP\n.*?(--[a-z-]+)", section, re.MULTILINE))
    assert documented | {"--help"} == set(
        re.findall(r"^  (?:-., )?(--[a-z-]+)", text, re.MULTILINE)
    )


@pytest.mark.parametrize(
    "line, cause",
    [
        ("sned cam", "unknown command 'sned'"),
        ("send", "NAME is missing"),
        ("send cam a b", "unexpected argument 'b'"),
        ("ls cam", "unexpected argument 'cam'"),
        ("send cam --bogus", "unknown option --bogus"),
        ("send cam -x", "unknown option -x"),
        ("send cam --loop=yes", "--loop takes no value"),
        ("send cam --count", "--count needs a value"),
        ("send cam --count 0", "--count"),
        ("send cam --count -1", "--count"),
        ("send cam --count 1e3", "--count"),
        ("send cam --count 99999999999999999999", "--count"),
        ("send cam --slots 4097", "from 1 to 4096"),
        ("send cam --size 0x10", "from 1 to 65536"),
        ("send cam --size 100000x100000", "from 1 to 65536"),
        ("send cam --size 640", "WIDTHxHEIGHT"),
        ("send cam --format yuv", "pixel format"),
        ("send cam --fps 0", "--fps"),
        ("send cam --fps nan", "--fps"),
        ("send cam --fps 29,97", "29.97"),
        ("send cam --fps 30/0", "--fps"),
        ("send cam --slot-size 2T", "--slot-size"),
        ("send cam --memory gpu", "auto, device or host"),
        ("send cam --pattern --memory host --gpu 0", "--gpu"),
        ("send cam --pattern in.y4m", "either --pattern or a FILE"),
        ("send cam --format gray", "both --format and --size"),
        ("send cam --loop", "regular file"),
        ("send cam --decode nvdec", "gpu, vulkan or cuda"),
        ("send cam --threads 65", "from 1 to 64"),
        ("send cam --convert mjpeg", "pixel format"),
        ("send cam --realtime --fps 5", "either --fps or --realtime"),
        ("send cam --pattern --reconnect", "a camera or a URL"),
        ("cameras", "NAME=SOURCE"),
        ("cameras a=b clip.mp4", "camera 2 of the command line: it is not NAME=SOURCE"),
        ("cameras a=b a=c", "'a' is taken"),
        ("cameras a=b --timeout 0", "--timeout"),
        ("cameras a=b --memory host --gpu 0", "--gpu"),
        ("recv cam --lossy --latest", "only one of"),
        ("recv cam --latest --group a", "only one of"),
        ("recv cam --timeout -1", "seconds"),
        ("recv cam --timeout 5s", "seconds"),
        ("recv cam --newest --oldest", "either --newest or --oldest"),
        ("recv cam --oldest --latest", "--oldest does not go with"),
        ("recv cam --oldest --group a", "--oldest does not go with"),
        ("recv cam --durable", "--group"),
        ("recv cam --producers 63", "from 1 to 62"),
        ("rmgroup cam", "GROUP is missing"),
        ("recv cam --raw", "-o"),
        ("recv cam -o a.y4m --encoder ffv1", ".mkv"),
        ("recv cam --output=", "needs a value"),
        ("record -o run.mcap", "NAME is missing"),
        ("record cam", "-o FILE"),
        ("record cam -o run.mcap --keep 3", "--split-size or --split-time"),
        ("record cam -o - --split-size 1G", "cannot be split"),
        ("replay", "FILE is missing"),
        ("replay run.mcap --speed -1", "--speed"),
        ("replay run.mcap --memory host --gpu 0", "--gpu"),
        ("hold cam --slot-size 2M --max-slot-size 1M", "more than --max-slot-size"),
        ("send cam --live --backpressure", "either --live or --backpressure"),
        ("recv cam --json -o -", "standard output"),
        ("hold cam --format gray", "--size"),
        ("snapshot cam", "-o FILE"),
        ("snapshot cam -o now.bmp", ".png"),
    ],
)
def test_usage_errors(host, line, cause):
    process = host.run(*line.split(), code=2)
    assert cause in process.messages and "--help" in process.messages
    assert process.output == b""
