"""Rings that use what a past release lacks, and facts that it can ignore."""

import signal
from pathlib import Path

import pytest
from programs import eventually

RING = "cam"
FEATURES = pytest.mark.parametrize(
    "feature", ['"worker", group="g", durable=True', "producers=2"], ids=["durable", "producers"]
)
HOLD = f"""
    ring = gpuring.create("{RING}", 64, memory="host")
    {{}}
    print("ready")
    sys.stdin.read()
"""
TRY = f"""
    try:
        gpuring.open("{RING}").consumer({{}})
    except OSError as error:
        print(error)
"""


def hold(side, statement="pass"):
    holder = side.python(HOLD.format(statement))
    holder.wait_for(b"ready")
    return holder


@FEATURES
def test_a_ring_that_needs_more_gives_the_version_error(old, new, feature):
    hold(new, f"member = ring.consumer({feature})")
    refused = old.tool("recv", RING, "--timeout", 5)
    refused.finish(1)
    assert "layout version 2 and this library has version 1" in refused.messages
    assert new.stat(RING)


@FEATURES
@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_turning_a_feature_on_names_the_old_member(old, new, feature, stopped):
    hold(new)
    member = hold(old, "member = ring.producer()")
    if stopped:
        member.send_signal(signal.SIGSTOP)
    message = new.python(TRY.format(feature)).finish().decode()
    assert f"producer 0 (python, pid {member.pid}) runs gpuring 0.1.0" in message

    # The refusal has not shut the old release out.
    assert old.stat(RING)
    member.kill()
    member.wait()
    assert new.python(TRY.format(feature)).finish() == b""


def test_an_old_process_with_no_member_counts_too(old, new):
    holder = hold(old)
    assert f"pid {holder.pid}" in new.python(TRY.format("producers=1")).finish().decode()


def test_an_old_reader_ignores_the_new_facts_and_an_old_producer_leaves_none(old, new):
    holder = new.python(f"""
        ring = gpuring.create("{RING}", 64, slots=1, memory="host")
        with ring.consumer() as consumer, ring.producer() as producer:
            producer.wait_consumers(2, PATIENCE)
            producer.publish(bytes(64), gpuring.Image("gray", 8, 8, orientation="rotate-90"), damaged=True)
            for _ in range(2):
                with consumer.acquire(PATIENCE) as frame:
                    print(frame.desc.orientation, frame.damaged)
    """)
    relay = old.python(f"""
        ring = gpuring.open("{RING}", PATIENCE)
        with ring.consumer() as consumer, consumer.acquire(PATIENCE) as frame:
            assert frame.desc == gpuring.Image("gray", 8, 8)
        with ring.producer() as producer:
            producer.publish(bytes(64), gpuring.Image("gray", 8, 8), timeout=PATIENCE)
    """)
    relay.finish()
    assert holder.finish() == b"rotate-90 True\nNone False\n"


def test_an_old_stage_sees_the_first_part_and_passes_on_the_rest(old, new):
    holder = new.python(f"""
        ring = gpuring.create("{RING}", 1024, slots=1, stages=1, memory="host")
        with ring.consumer() as consumer, ring.producer() as producer:
            producer.publish({{"image": b"abc", "boxes": b"de"}})
            for _ in range(2):
                with consumer.acquire(PATIENCE) as frame:
                    print(bytes(frame), {{name: bytes(part) for name, part in frame.parts.items()}})
    """)
    old.python(f"""
        ring = gpuring.open("{RING}", PATIENCE)
        with ring.stage() as stage, ring.producer() as producer:
            with stage.acquire(PATIENCE) as frame:
                assert frame.desc == gpuring.Tensor((3,), "uint8")
                memoryview(frame)[0] = ord("A")
            producer.publish(b"plain", timeout=PATIENCE)
            stage.acquire(PATIENCE).close()
    """).finish()
    assert holder.finish() == b"b'Abc' {'image': b'Abc', 'boxes': b'de'}\nb'plain' {}\n"


def test_an_old_reader_sees_a_failed_ending_as_a_crash(old, new):
    receiver = old.tool("recv", RING)
    new.python(f"""
        with gpuring.create("{RING}", 64, memory="host").producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            producer.fail()
    """).finish()
    receiver.finish(4)


def test_a_descriptor_costs_a_thread_only_while_an_old_member_is_there(old, new):
    poller = hold(new, "member = ring.consumer(); member.fileno()")

    def relays():
        threads = Path(f"/proc/{poller.pid}/task").glob("*/comm")
        return sum(name.read_text() == "gpuring-relay\n" for name in threads)

    assert relays() == 0
    member = hold(old)
    eventually(lambda: relays() == 1)
    member.finish()
    eventually(lambda: relays() == 0)
