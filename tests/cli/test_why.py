"""gpuring why, with stalls planted in a pipeline. $GPURING_STALLS is how many in each place."""

import json
import os
import re
import signal
import time

import pytest
from harness import eventually
from steps import HOSTILE, STALL_NS, Step, service

ROUNDS = int(os.environ.get("GPURING_STALLS", "0"))


def why(tool, *words):
    return json.loads(tool.run("why", "--json", *words).output)


def cause_of(frame):
    cause = frame["cause"]
    return cause["kind"], cause["member"]["label"], cause["member"]["pid"]


def worst(tool, *words):
    """The slowest frame's cause, once that is as long as a stall."""
    slowest = why(tool, *words)["slowest"]
    return slowest and slowest[0]["ns"] >= STALL_NS * 0.9 and cause_of(slowest[0])


def is_calm(tool):
    found = why(tool, "--seconds", 0.05)
    return found["typical"] and found["slowest"][0]["ns"] < STALL_NS / 8


def plant(tool, step, letter):
    eventually(lambda: is_calm(tool))
    began = time.monotonic()
    step.stall(letter)
    time.sleep(0.05 + STALL_NS / 1e9 * (letter == "g"))
    return eventually(lambda: worst(tool, "--seconds", f"{time.monotonic() - began:.3f}"))


def expect_named(tool, step, letter, kind):
    expected = kind, step.label, step.pid
    if ROUNDS:
        assert [plant(tool, step, letter) for _ in range(ROUNDS)] == [expected] * ROUNDS
    else:  # a busy machine plants stalls of its own
        assert expected in (plant(tool, step, letter) for _ in range(3))


def test_it_names_the_stall_in_each_place(host):
    steps = service(host)
    expect_named(host, steps["camera"], "s", "source")
    expect_named(host, steps["blur"], "h", "hold")
    expect_named(host, steps["detect"], "h", "hold")
    expect_named(host, steps["classify"], "h", "hold")
    expect_named(host, steps["view"], "q", "queue")


def test_it_names_gpu_work(device):
    Step(device, "camera", out="cam", period=10_000, slots=100)
    detect = Step(device, "detect", "cam", out="boxes", slots=100)
    Step(device, "view", "boxes")
    expect_named(device, detect, "g", "gpu")


@pytest.mark.parametrize("guess", [0, 1])
def test_a_typical_frames_steps_add_up_from_capture_to_the_last_reader(host, guess):
    steps = service(host, guess=guess)
    expect_named(host, steps["detect"], "h", "hold")
    way = next(way for way in why(host)["typical"] if way["steps"][-1]["ring"] == "classes")
    assert way["ring"] == "cam" and not way["ongoing"]
    assert sum(step["ns"] for step in way["steps"]) == way["ns"]
    seen = [(step["kind"], step["member"]["label"], step["guess"]) for step in way["steps"]]
    assert [step for step in seen if step[0] != "back-pressure"] == [
        ("source", "camera", False),
        ("hold", "camera", False),
        ("queue", "blur", False),
        ("hold", "blur", False),
        ("queue", "detect", False),
        ("hold", "detect", False),
        ("queue", "classify", bool(guess)),
        ("hold", "classify", False),
        ("queue", "view", bool(guess)),
        ("hold", "view", False),
    ]
    text = host.run("why", "class*", "--count", 10).output.decode()
    assert re.search(rf"\n    detect\[{steps['detect'].pid}\] held cam #\d+ for \d\d\d+ ms", text)
    assert re.search(r"\n  cam #\d+  \S+ ms  source \S+ \| camera.* \| stage 0 blur\[", text)
    assert (" ~ queue" in text) == ("is a guess" in text) == bool(guess)


@pytest.mark.parametrize("guess", [0, 1])
def test_a_slow_call_is_the_servers_stall(host, guess):
    server = Step(host, "model", serves="model")
    Step(host, "camera", out="cam", period=10_000, slots=100)
    Step(host, "detect", "cam", calls="model", out="boxes", guess=guess)
    Step(host, "view", "boxes")
    expect_named(host, server, "h", "hold")


@pytest.mark.parametrize("guess", [0, 1])
def test_guesses_make_no_loop(host, guess):
    Step(host, "keeper", out="ping", period=10**9)
    Step(host, "a", "ping", out="pong", guess=guess, gpu=1000)
    Step(host, "b", "pong", out="ping", guess=1, gpu=1000)
    Step(host, "start", out="ping", count=1)
    way = eventually(lambda: [way for way in why(host)["typical"] if way["frames"] > 20])[0]
    assert [step["member"]["label"] for step in way["steps"] if step["kind"] == "queue"] in (
        ["a", "b"],
        ["b", "a"],
    )


def test_a_pipeline_may_end_in_a_ring_that_nobody_reads(host):
    Step(host, "camera", out="cam", period=1000)
    Step(host, "detect", "cam", out="boxes")
    way = eventually(lambda: why(host, "boxes")["typical"])[0]
    assert (way["ring"], way["steps"][-1]["member"]["label"]) == ("cam", "detect")


def test_back_pressure_names_the_reader_behind_it(host):
    Step(host, "camera", out="cam", period=10_000, slots=100)
    detect = Step(host, "detect", "cam", out="boxes", slots=2)
    record = Step(host, "record", "boxes")
    record.stall("q")

    def pressed():
        causes = {cause_of(frame): frame["cause"] for frame in why(host, "--count", 20)["slowest"]}
        cause = causes.get(("back-pressure", "detect", detect.pid))
        return ("queue", "record", record.pid) in causes and cause and cause["blocker"]

    assert eventually(pressed)["pid"] == record.pid


def test_a_stall_is_named_after_thousands_of_later_frames(host):
    Step(host, "camera", out="cam", period=100, slots=4096)
    reader = Step(host, "reader", "cam", role="latest")
    reader.stall("h")
    seen = host.stat()["members"][1]["activity"]["frames"]
    host.ring_when(lambda ring: ring["members"][1]["activity"]["frames"] > seen + 2000)
    assert worst(host) == ("hold", "reader", reader.pid)


def test_a_stall_that_has_not_ended_is_named(host):
    Step(host, "camera", out="cam", period=10_000, stages=1)
    Step(host, "view", "cam")
    assert eventually(lambda: worst(host)) == ("queue", "nobody", None)
    stage = Step(host, "blur", "cam", role="stage")
    stage.process.feed(b"H")
    eventually(lambda: worst(host, "--seconds", 0.2) == ("hold", "blur", stage.pid))
    assert "until now" in host.run("why", "--seconds", 0.2).output.decode()
    stage.process.kill()

    Step(host, "blur", "cam", role="stage")
    stopped = Step(host, "stopped", "cam")
    stopped.process.send_signal(signal.SIGSTOP)
    eventually(lambda: (worst(host, "--seconds", 0.2) or ())[1:] == ("stopped", stopped.pid))


def test_a_member_that_was_killed_for_hanging_is_named_after_its_restart(host):
    Step(host, "camera", out="cam", period=10_000, slots=200)
    hung = Step(host, "detect", "cam")
    hung.process.feed(b"H")
    eventually(lambda: worst(host) == ("hold", "detect", hung.pid))
    hung.process.kill()
    host.ring_when(lambda ring: len(ring["members"]) == 1)
    Step(host, "detect", "cam")
    assert host.stat()["members"][1]["id"] == 1
    causes = [frame["cause"] for frame in why(host, "--count", 20)["slowest"]]
    (death,) = (cause for cause in causes if cause["died"])
    assert death["member"]["pid"] == hung.pid and death["ns"] >= STALL_NS * 0.9
    text = host.run("why", "--count", 20).output.decode()
    assert re.search(rf"detect\[{hung.pid}\] held cam #\d+ for \d+ ms, and died .* ago", text)


def test_a_replay_is_not_blamed_for_keeping_its_pace(host):
    if "ISA-L" in host.run("replay", "/dev/null", code=1).messages:
        pytest.skip("needs ISA-L")
    recorder = host.start("record", "cam", "-o", "run.mcap")
    pattern = "--pattern", "--size", "16x16", "--fps", 20, "--count", 3
    host.run("send", "cam", *pattern, "--wait-consumers", 1)
    recorder.finish()
    host.start("replay", "run.mcap", "--loop")
    Step(host, "view", "cam")
    way = eventually(lambda: why(host)["typical"])[0]
    assert {step["member"]["label"] for step in way["steps"] if step["kind"] == "hold"} == {"view"}


def test_labels_and_names_stay_text(host):
    Step(host, HOSTILE + "\033[2J", out=HOSTILE, period=1000)
    Step(host, "view", HOSTILE)
    way = eventually(lambda: why(host, HOSTILE)["typical"])[0]
    assert (way["ring"], way["steps"][0]["member"]["label"]) == (HOSTILE, HOSTILE + "?[2J")
    for text in host.run("why").output.decode(), host.run("stat", HOSTILE).output.decode():
        assert "%s$(x)<b>" in text and not re.search("[\033\u202e]", text)


def test_with_nothing_to_show_it_says_so(host):
    assert "no rings" in host.run("why").messages
    assert why(host) == {"typical": [], "slowest": []}
    host.hold()
    assert "no recent frames" in host.run("why", "cam").messages
    assert "no ring 'other'" in host.run("why", "cam", "other", code=1).messages


def test_stat_shows_labels_and_each_workers_own_times(host):
    host.start("send", "cam", "--pattern", "--size", "16x16", "--fps", 100)
    slow, quick = (Step(host, label, "cam", role="worker") for label in ("slow", "quick"))
    slow.stall("h")

    def own(ring):
        return {member["label"]: member["activity"] for member in ring["members"]}

    ring = host.ring_when(lambda ring: own(ring)["slow"]["holds"]["max_ns"] >= STALL_NS)
    assert set(own(ring)) == {"gpuring send", "slow", "quick"}
    holds = own(ring)["slow"]["holds"]
    assert sum(count for _, count in holds["buckets"]) == own(ring)["slow"]["frames"]
    assert holds["buckets"][-1][0] > holds["max_ns"] >= holds["p99_ns"] >= holds["p50_ns"]
    host.processes[0].interrupt()
    host.ring_when(
        lambda ring: (
            sum(activity["frames"] for activity in own(ring).values())
            == ring["members"][0]["received"]
        )
    )
    text = host.run("stat", "cam").output.decode()
    assert re.search(rf"worker:group +quick +{quick.pid}", text) and "HOLD p50" in text
