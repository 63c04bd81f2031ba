"""doctor and demo."""

import itertools
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from frames import clip
from harness import eventually


def verdicts(doctor):
    lines = doctor.output.decode().split("\n\n")[0].splitlines()
    for line, following in itertools.pairwise(lines):
        assert not line.startswith("FAIL") or "remedy: " in following
    return {line[6:20].strip(): line[:5].strip() for line in lines if line[0] != " "}


def failures(doctor):
    return [topic for topic, verdict in verdicts(doctor).items() if verdict == "FAIL"]


def test_doctor_passes_with_a_gpu(device):
    doctor = device.run("doctor")
    passed = {topic for topic, verdict in verdicts(doctor).items() if verdict == "ok"}
    assert {"driver", "gpu", "export", "stream ops", "directory", "sharing"} <= passed
    assert b"two processes through device memory, exact" in doctor.output
    assert not list(device.rings.iterdir())


def test_doctor_explains_a_machine_with_no_gpu(host):
    doctor = host.run("doctor", code=1)
    assert failures(doctor) in (["driver"], ["gpu"])
    assert b"two processes through host memory, exact" in doctor.output


def test_a_machine_with_no_gpu_is_told_how_to_decode(host, codecs):
    assert re.search(rb"decoding +on the CPU", host.run("doctor", code=1).output)
    for way in ("gpu", "vulkan", "cuda"):
        said = host.run(
            "cameras", "cam=a.mp4", "--decode", way, "--memory", "auto", code=1
        ).messages
        assert "cannot decode" in said and "--decode auto" in said


@pytest.mark.parametrize(
    "variable, value, topic, memory",
    [
        ("CUDA_VISIBLE_DEVICES", "", "gpu", "host"),
        ("TEST_DRIVER_NO_EXPORT", "1", "export", "host"),
        ("TEST_DRIVER_NO_STREAM_OPS", "1", "stream ops", "device"),
        ("TEST_DRIVER_FAIL", "cuDevicePrimaryCtxRetain", "gpu", "host"),
        ("TEST_DRIVER_FAIL", "cuMemImportFromShareableHandle", "sharing", "device"),
    ],
)
def test_doctor_finds_the_fault(driver, variable, value, topic, memory):
    doctor = driver.run("doctor", env={variable: value}, code=1)
    assert failures(doctor) == [topic]
    assert f"through {memory} memory".encode() in doctor.output


def test_doctor_checks_mps_the_directory_and_limits(driver):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (50, 50))

    env = {"TEST_DRIVER_MPS": "1", "GPURING_DIR": driver.file("a-file", b"")}
    doctor = driver.run("doctor", env=env, preexec_fn=few_descriptors, code=1)
    assert failures(doctor) == ["directory", "descriptors"]
    assert (verdicts(doctor)["mps"], verdicts(doctor)["sharing"]) == ("ok", "skip")


def test_doctor_says_mps_is_off_only_when_the_driver_does(driver):
    assert re.search(rb"mps +off", driver.run("doctor").output)
    old_driver = {"TEST_DRIVER_NO_MPS_QUERY": "1"}
    assert re.search(rb"mps +unknown", driver.run("doctor", env=old_driver).output)


def test_demo_runs_three_processes(tool):
    demo = tool.run("demo", "--count", 20)
    report = demo.output.decode()
    rows = re.findall(
        r"^(?:producer|consumer \d) +(\d+) +20 +[\d.]+ frames/s", report, re.MULTILINE
    )
    assert len({*rows, str(demo.pid)}) == 4
    assert report.count("p50") == 2 and "verified 20 frames" in report
    assert f"using {tool.memory} memory" in demo.messages
    assert not list(tool.rings.iterdir())


def test_demo_plays_a_file(tool):
    demo = tool.run("demo", tool.file("in.y4m", clip(7, 161, 91)))
    assert b"verified 7 frames of yuv420p 161x91" in demo.output


@pytest.mark.parametrize("data", [b"", clip(3)[:-1]], ids=["empty", "cut off"])
def test_demo_of_a_bad_file_claims_nothing(host, data):
    demo = host.run("demo", host.file("in.y4m", data), code=1)
    assert "in.y4m" in demo.messages and demo.output == b""


@pytest.fixture
def running_demo(host):
    """A demo that would go on for long, and the pids of its producer and consumers."""
    demo = host.start("demo", "--count", 1000000, "--fps", 100, stdout=subprocess.PIPE)
    name = eventually(lambda: host.run("ls", "--names").output.decode().strip())
    eventually(lambda: host.stat(name)["published"])
    members = sorted(host.stat(name)["members"], key=lambda member: member["kind"] != "producer")
    return demo, name, [member["pid"] for member in members]


def test_demo_notices_one_wrong_byte(host, running_demo):
    demo, name, (producer, consumer, _) = running_demo
    os.kill(consumer, signal.SIGSTOP)
    eventually(lambda: host.stat(name)["held_up"])
    ring = host.stat(name)
    slot = [slot["sequence"] for slot in ring["slots"]].index(ring["newest"]["sequence"])
    (slots,) = [fd for fd in Path(f"/proc/{producer}/fd").iterdir() if "slots" in os.readlink(fd)]
    with slots.open("r+b", buffering=0) as memory:
        at = slot * (ring["size"] // ring["slot_count"]) + 1234
        os.pwrite(memory.fileno(), bytes([os.pread(memory.fileno(), 1, at)[0] ^ 1]), at)
    os.kill(consumer, signal.SIGCONT)
    assert f"frame {ring['newest']['sequence']} differs" in demo.finish(1)
    assert demo.stdout.read() == b""


def test_demo_fails_when_a_consumer_dies(running_demo):
    demo, _, pids = running_demo
    os.kill(pids[2], signal.SIGKILL)
    assert f"process {pids[2]} died" in demo.finish(1)


def test_ctrl_c_leaves_nothing_of_the_demo(host, running_demo):
    demo, _, pids = running_demo
    demo.interrupt()
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)
    assert not list(host.rings.iterdir())
