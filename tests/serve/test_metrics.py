"""What /metrics and /rings say of the rings."""

import itertools
import signal

import pytest
from frames import Frames, tensor
from harness import eventually
from server import HOSTILE, Server, camera, pattern


def scrape_with(server, name, **labels):
    """On a busy machine, a ring may miss a scrape."""
    return eventually(lambda: (value := scrape(server))(name, **labels) and value)


def scrape(server):
    """Gives a function that finds the value of a metric with some labels, or None."""
    parser = pytest.importorskip("prometheus_client.parser")
    families = list(parser.text_string_to_metric_families(server.get("/metrics").decode()))
    samples = [sample for family in families for sample in family.samples]
    series = {(sample.name, *sorted(sample.labels.items())) for sample in samples}
    assert len(series) == len(samples)
    for family in families:
        assert family.name.startswith("gpuring_") and family.documentation
        assert family.type in ("gauge", "counter", "histogram")
    buckets = [sample for sample in samples if "le" in sample.labels]
    for one, following in itertools.pairwise(buckets):
        assert one.labels["le"] == "+Inf" or one.value <= following.value
    assert len(buckets) == 12 * sum(sample.name.endswith("_count") for sample in samples)
    for sample in samples:
        assert set(sample.labels) <= {"ring", "member", "role", "state", "memory", "label", "le"}

    def value(name, **labels):
        for sample in samples:
            if sample.name == f"gpuring_{name}" and labels.items() <= sample.labels.items():
                return sample.value
        return None

    return value


def test_a_reader_that_holds_a_ring_up_is_named(host):
    with Server(host) as server:
        assert scrape(server)("rings") == 0
        reader = host.start("recv", HOSTILE)
        pattern(host, HOSTILE, "--wait-consumers", 1, "--slots", 5)
        server.ring(HOSTILE)
        reader.pause()
        ring = server.ring(HOSTILE, lambda ring: ring["held_up"] and ring["rate"] == 0)
        value = scrape_with(server, "up")

    (culprit,) = [member for member in ring["members"] if member["id"] in ring["held_up_by"]]
    assert ring["state"] == "held up" and culprit["pid"] == reader.pid and culprit["stopped"]
    assert culprit["delay_ns"] > ring["newest"]["age_ns"]
    of_reader = {"ring": HOSTILE, "member": str(culprit["id"]), "role": "lossless"}
    for name in ("up", "held_up", "producers", "readers"):
        assert value(name, ring=HOSTILE) == 1
    assert value("published_frames_total", ring=HOSTILE) == ring["published"]
    assert value("memory_bytes", memory="host") == ring["size"]
    assert value("reader_blocking", **of_reader) == 1
    assert (
        value("reader_lag_frames", **of_reader) == culprit["lag"] == value("slots", state="unread")
    )
    assert value("reader_received_frames_total", **of_reader) == culprit["received"]
    assert value("reader_delay_seconds", **of_reader) > value("newest_frame_age_seconds") > 0


def test_each_worker_has_its_label_and_its_own_count(host):
    labels = HOSTILE[-40:], "other"
    for label in labels:
        host.start("recv", "cam", "--group", "g", env={"GPURING_LABEL": label})
    sender = Frames(host, "cam")
    host.ring_when(lambda ring: ring["consumers"] == 2)
    for _ in range(7):
        sender.publish(boxes=tensor([1]))
    with Server(host) as server:

        def all_counted():
            value = scrape_with(server, "up")
            return sum(value("member_frames_total", label=label) for label in labels) == 7 and value

        value = eventually(all_counted)
    assert value("member_frames_total", role="producer", label="frames") == 7
    for label in labels:
        assert value("member_info", label=label, role="worker") == 1
        own = value("member_frames_total", label=label)
        for name in "wait", "hold", "queue":
            assert value(f"member_{name}_seconds_count", label=label) == own
            assert value(f"member_{name}_seconds_bucket", label=label, le="+Inf") == own


def test_a_stall_names_its_member_while_it_lasts_and_afterwards(host):
    sender = Frames(host, "cam").publish(boxes=tensor([1]))
    with Server(host) as server:
        sender.process.feed(b"tensor boxes 1 8 0\n")  # which reserves a slot
        eventually(
            lambda: scrape_with(server, "up")("member_holding_seconds", label="frames") > 0.3
        )
        sender.publish()
        eventually(lambda: scrape_with(server, "up")("member_frames_total") == 2)
        value = scrape_with(server, "up")
    assert value("member_holding_seconds") == 0 and value("member_hold_seconds_sum") > 0.3
    assert value("member_hold_seconds_bucket", label="frames", le="0.268435456") <= 1
    assert value("member_hold_seconds_count", label="frames") == 2


def test_rings_come_and_go_and_cameras_have_a_state(host):
    with Server(host) as server:
        door = camera(host, "door")
        server.ring("door")
        assert scrape_with(server, "up")("source_state", ring="door", state="running") == 1
        door.feed(b"\n")
        server.ring("door", lambda ring: ring["state"] == "retrying")
        value = scrape_with(server, "up")
        assert [value("source_state", state=state) for state in ("running", "retrying")] == [0, 1]
        assert value("source_reconnections_total") == 1
        door.kill()
        eventually(lambda: not server.rings())
        assert scrape(server)("up") is None


def test_a_stopped_ring_leaves_the_others_their_figures_and_pictures(host):
    stopped = pattern(host, "stopped")
    pattern(host, "cam")
    with Server(host) as server:
        rings = server.ring("stopped"), server.ring("cam")
        stopped.pause()
        eventually(lambda: "error" in server.rings()["stopped"])
        server.ring("cam", lambda ring: ring["rate"] > 0)
        value = scrape_with(server, "up", ring="cam")
        assert value("up", ring="stopped") == 0 and value("readers", ring="stopped") is None
        eventually(lambda: server.previews(*rings)[1]["bytes"])
        assert not server.previews(*rings)[0]["bytes"]
        stopped.send_signal(signal.SIGCONT)
        assert server.ring("stopped")["id"] == rings[0]["id"]
