"""The tool and the wheel of a past release share rings with the new ones, in both directions."""

import random

import pytest

RING = "cam"
WIDTH, HEIGHT = 64, 48
SIZE = WIDTH * HEIGHT
GRAY = "--format", "gray", "--size", f"{WIDTH}x{HEIGHT}"
EXIT_CRASHED = 4


def frames(count):
    return random.Random(count).randbytes(count * SIZE)


def create(side, memory, slots=4, stages=0):
    code = """
        name, size, slots, stages, memory = sys.argv[1:]
        ring = gpuring.create(name, int(size), slots=int(slots), stages=int(stages), memory=memory)
        print("ready")
        sys.stdin.read()
    """
    side.python(code, RING, SIZE, slots, stages, memory).wait_for(b"ready")


def send_with_tool(side, *options, consumers=1):
    """Publishes what the test feeds it."""
    return side.tool("send", RING, "-", *GRAY, "--wait-consumers", consumers, *options)


def send_with_wheel(side):
    code = f"""
        with gpuring.open("{RING}", PATIENCE).producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            while data := sys.stdin.buffer.read({SIZE}):
                producer.publish(data, gpuring.Image("gray", {WIDTH}, {HEIGHT}), timeout=PATIENCE)
    """
    return side.python(code)


def receive_with_tool(side, *options):
    return side.tool("recv", RING, "--raw", "-o", "-", *options)


def receive_with_wheel(side):
    code = f"""
        try:
            for frame in gpuring.open("{RING}", PATIENCE).consumer():
                sys.stdout.buffer.write(frame.copy("host"))
        except gpuring.ProducerCrashedError:
            sys.exit({EXIT_CRASHED})
    """
    return side.python(code)


any_sender = pytest.mark.parametrize("send", [send_with_tool, send_with_wheel])
any_receiver = pytest.mark.parametrize("receive", [receive_with_tool, receive_with_wheel])


def test_each_side_runs_its_own_release(old, new):
    for side in old, new:
        package = side.python("print(gpuring.__file__)").finish().decode()
        assert package.startswith(str(side.release.site))
        assert f"=> {side.library}.0 ".encode() in side.start("ldd", side.release.tool).finish()
    assert old.python("print(gpuring.__version__)").finish().decode().strip() == old.release.name


@any_sender
@any_receiver
@pytest.mark.parametrize("creator", ["writer", "reader"])
def test_frames_are_exact_and_the_stream_ends(sides, memory, creator, send, receive):
    writer, reader = sides
    create(writer if creator == "writer" else reader, memory)
    receiver, sender = receive(reader), send(writer)
    sender.feed(frames(20))
    sender.finish()
    assert receiver.finish() == frames(20)


def test_y4m_keeps_its_description(sides, memory):
    writer, reader = sides
    tags = b"W64 H32 F30000:1001 It A4:3 C420mpeg2"
    body = b"FRAME\n" + frames(1)
    receiver = reader.tool("recv", RING, "-o", "-")
    sender = writer.tool("send", RING, "-", "--memory", memory, "--wait-consumers", 1)
    sender.feed(b"YUV4MPEG2 " + tags + b"\n" + body)
    sender.finish()
    header, received = receiver.finish().split(b"\n", 1)
    assert set(tags.split()) <= set(header.split())
    assert received == body


def test_a_frame_keeps_its_metadata_and_counts(sides, memory):
    writer, reader = sides
    sender = writer.python(
        """
        with gpuring.create("x", 100, memory=sys.argv[1]).producer() as producer:
            producer.wait_consumers(1, PATIENCE)
            producer.publish(b"first")
            producer.drop()
            desc = gpuring.Tensor((2, 3), "int16")
            producer.publish(bytes(12), desc, metadata=b"gain=4", source_number=7, source_time_ns=-9)
        """,
        memory,
    )
    receiver = reader.python(
        """
        import time
        consumer = gpuring.open("x", PATIENCE).consumer()
        first, frame = consumer.acquire(PATIENCE), consumer.acquire(PATIENCE)
        assert first.desc == gpuring.Bytes(5) and frame.desc == gpuring.Tensor((2, 3), "int16")
        assert 0 < first.publish_time_ns <= frame.publish_time_ns <= time.monotonic_ns()
        print(bytes(frame.metadata), frame.source_number, frame.source_time_ns)
        print(frame.sequence, frame.skipped, frame.lost, frame.dropped)
        """
    )
    assert receiver.finish() == b"b'gain=4' 7 -9\n1 0 0 1\n"
    sender.finish()


@any_sender
@any_receiver
def test_a_crashed_producer_is_reported_after_its_frames(sides, memory, send, receive):
    writer, reader = sides
    create(reader, memory)
    receiver, sender = receive(reader), send(writer)
    sender.feed(frames(3))
    receiver.wait_for(frames(3))
    sender.kill()
    assert receiver.finish(EXIT_CRASHED) == frames(3)


def test_a_crashed_reader_gives_its_slots_back(sides, memory):
    writer, reader = sides
    create(writer, memory, slots=2)
    code = f"""
        frame = gpuring.open("{RING}").consumer().acquire(PATIENCE)
        print("holding")
        sys.stdin.read()
    """
    holder, receiver = reader.python(code), receive_with_tool(writer)
    sender = send_with_tool(writer, consumers=2)
    sender.feed(frames(8))
    holder.wait_for(b"holding")
    receiver.wait_for(frames(8)[: 2 * SIZE])
    holder.kill()
    sender.finish()
    assert receiver.finish() == frames(8)


def test_workers_of_one_group_take_each_frame_once(sides, memory):
    """Each keeps its first frame until both have one."""
    create(sides[0], memory)
    code = f"""
        for frame in gpuring.open("{RING}").consumer("worker", group="pool"):
            print(frame.sequence, bytes(frame.copy("host")).hex())
            sys.stdin.read()
    """
    workers = [side.python(code) for side in sides]
    sender = send_with_tool(sides[0], consumers=2)
    sender.feed(frames(20))
    for worker in workers:
        worker.wait_for(b"\n")
    for worker in workers:
        worker.stdin.close()
    sender.finish()
    lines = [line.split() for worker in workers for line in worker.finish().decode().splitlines()]
    lines.sort(key=lambda line: int(line[0]))
    assert bytes.fromhex("".join(data for _, data in lines)) == frames(20)


def test_a_stage_changes_frames_between_members_of_the_other_release(sides):
    ends, middle = sides
    create(ends, "host", stages=1)
    stage = middle.python(f"""
        with gpuring.open("{RING}").stage(0) as stage:
            for frame in stage:
                with memoryview(frame).cast("B") as view:
                    view[:] = bytes(255 - byte for byte in view)
    """)
    receiver = receive_with_tool(ends)
    ends.wait_consumers(RING, 2)
    sender = send_with_tool(ends)
    sender.feed(frames(20))
    sender.finish()
    stage.finish()
    assert receiver.finish() == bytes(255 - byte for byte in frames(20))


def test_a_consumers_descriptor_wakes_for_frames_and_the_end(sides, memory):
    writer, reader = sides
    create(writer, memory)
    receiver = reader.python(f"""
        import select
        consumer = gpuring.open("{RING}").consumer()
        while select.select([consumer], [], [], PATIENCE)[0]:
            try:
                while True:
                    with consumer.acquire(0) as frame:
                        sys.stdout.buffer.write(frame.copy("host"))
            except TimeoutError:
                pass
            except gpuring.EndOfStream:
                sys.exit(0)
        sys.exit("never woken")
    """)
    sender, data = send_with_tool(writer), frames(5)
    for start in range(0, len(data), SIZE):
        sender.feed(data[start : start + SIZE])
        receiver.wait_for(data[: start + SIZE])
    sender.finish()
    assert receiver.finish() == data


def test_a_producers_descriptor_wakes_for_a_free_slot(sides, memory):
    writer, reader = sides
    create(reader, memory, slots=1)
    holder = reader.python(f"""
        with gpuring.open("{RING}").consumer().acquire(PATIENCE):
            sys.stdin.read()
    """)
    sender = writer.python(f"""
        import select
        producer = gpuring.open("{RING}").producer()
        producer.wait_consumers(1, PATIENCE)
        producer.publish(b"first")
        descriptor = producer.fileno()
        while True:
            try:
                producer.publish(b"second", timeout=0)
                break
            except TimeoutError:
                print("full")
                assert select.select([descriptor], [], [], PATIENCE)[0], "never woken"
    """)
    sender.wait_for(b"full")
    holder.finish()
    sender.finish()


@pytest.mark.parametrize("replacer", ["writer", "reader"])
def test_a_follower_moves_to_the_ring_that_replaces_its_own(sides, memory, replacer):
    writer, reader = sides
    create(writer, memory)
    receiver = receive_with_tool(reader, "--follow", "--count", 5)
    sender = send_with_tool(writer)
    sender.feed(frames(3))
    sender.finish()
    receiver.wait_for(frames(3))

    side = writer if replacer == "writer" else reader
    larger = "--format", "gray", "--size", f"{WIDTH}x{4 * HEIGHT}"
    sender = side.tool("send", RING, "-", *larger, "--replace", "--wait-consumers", 1)
    sender.feed(frames(8))
    sender.finish()
    assert receiver.finish() == frames(3) + frames(8)


def test_both_tools_describe_a_mixed_ring_alike(sides, memory):
    writer, reader = sides
    create(writer, memory)
    receiver, sender = receive_with_tool(reader, "--group", "pool"), send_with_tool(writer)
    sender.feed(frames(3))
    receiver.wait_for(frames(3))
    for side in sides:
        ring = side.stat(RING)
        assert (ring["memory"], ring["slot_count"], ring["slot_size"]) == (memory, 4, SIZE)
        assert (ring["published"], ring["dropped"], ring["newest"]["sequence"]) == (3, 0, 2)
        members = {(member["kind"], member["pid"], member["group"]) for member in ring["members"]}
        assert members == {("producer", sender.pid, None), ("worker", receiver.pid, "pool")}
        assert RING.encode() in side.tool("ls").finish()
