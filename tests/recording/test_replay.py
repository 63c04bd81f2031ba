"""The player's options, and the rings that it finds in its way."""

import signal
import time

from recordings import SAMPLE, Watcher, replay, ring_names, sample, send


def duration(seen):
    return seen.times[-1][0] - seen.times[0][0]


def test_a_lower_speed_takes_longer(host):
    start = time.monotonic_ns()
    assert replay(host, SAMPLE, speed=0.25).times[-1][0] - start > 4 * duration(sample())


def test_names_are_chosen_and_prefixed(host):
    seen = replay(host, SAMPLE, "--only", "cl*", "--prefix", "old.", rings=["old.cloud"])
    assert seen.lines == {"old.cloud": sample().lines["cloud"]}
    assert "'old.cam'" not in seen.messages
    assert "--only" in host.run("replay", SAMPLE, "--only", "nothing", code=1).messages


def test_a_loop_never_ends_the_streams(host):
    watcher = Watcher(host)
    player = host.start("replay", SAMPLE, "--loop", "--speed", 8, "--wait-consumers", 1)
    host.ring_when(lambda ring: ring["published"] > 24)
    player.interrupt()
    seen = watcher.result()
    for ring, lines in sample().lines.items():
        assert seen.lines[ring][:24] == lines[:-1] * 3
        assert seen.ending(ring) == "ended"


def test_a_slow_reader_gets_every_frame_and_no_burst_follows(host):
    watcher = Watcher(host, "cam")
    player = host.start("replay", SAMPLE, "--only", "cam", "--slots", 2, "--wait-consumers", 2)
    slow = host.start("recv", "cam", "--group", "slow", "--durable", "--count", 1)
    slow.finish()
    host.ring_when(lambda ring: ring["held_up"] and ring["newest"]["age_ns"] > 4e8)
    resumed = time.monotonic_ns()
    host.run("rmgroup", "cam", "slow")
    player.finish()
    seen = watcher.result()
    assert seen.lines["cam"][:-1] == sample().lines["cam"][:-1]

    original = [when for when, ring in sample().times if ring == "cam"]
    early = sum(when < resumed for when, _ in seen.times)
    assert early <= 4 and seen.times[-1][0] - resumed > original[-1] - original[early]


def test_a_ring_is_made_when_it_is_due_and_freed_when_it_is_done(host):
    recorder = host.start("record", "*", "-o", "run.mcap", "--follow")
    for name in ("before", "cam", "later"):
        send(host, name).finish()
    recorder.interrupt()

    host.hold("--slot-size", "64K", "--slots", 2)
    reader = host.start("recv", "cam")
    host.ring_when(lambda ring: ring["consumers"])
    reader.pause()
    player = host.start("replay", "run.mcap", "--speed", 0)
    host.ring_when(lambda ring: ring["held_up"])
    assert ring_names(host) == ["cam"]
    reader.send_signal(signal.SIGCONT)
    assert "replayed 15 frames" in player.finish()


def test_a_ring_that_was_freed_comes_back_for_its_reader(host):
    recorder = host.start("record", "cam", "other", "-o", "run.mcap", "--follow")
    other = send(host, "other", "--fps", 0.01)
    recorder.says("writing to")
    for size in ("16x16", "16x16", "512x512"):
        send(host, count=2, size=size).finish()
    assert "recorded 7 frames" in recorder.interrupt()
    other.interrupt()

    reader = host.start("recv", "cam", "--follow", "--count", 6)
    host.start("recv", "other")
    host.run("replay", "run.mcap", "--wait-consumers", 1, "--speed", 0)
    assert "received 6 frames" in reader.finish()


def test_waits_end_at_an_interrupt(host):
    player = host.start("replay", SAMPLE, "--wait-consumers", 1)
    player.says("replaying ring 'cloud'")
    player.interrupt(signal.SIGTERM)
    player = host.start("replay", SAMPLE, "--speed", 0.001)
    host.ring_when(lambda ring: ring["published"])
    player.interrupt()


def test_a_live_ring_is_left_alone(host):
    send(host)
    host.ring_when(lambda ring: ring["producers"])
    assert "--prefix" in host.run("replay", SAMPLE, code=1).messages
    assert host.stat()["published"] == 0


def test_a_ring_that_is_too_small_is_replaced_only_on_request(host):
    host.hold("--slot-size", "100")
    assert "--replace" in host.run("replay", SAMPLE, code=1).messages
    host.run("replay", SAMPLE, "--replace", "--speed", 0)


def test_a_terminal_gets_a_progress_bar(host, terminal):
    player = host.start("replay", SAMPLE, "--loop", stderr=terminal.fd, start_new_session=True)
    terminal.shows("%  0:00  ")
    assert "[#" in terminal.read()
    player.interrupt()
