"""A ring that is passed to another process opens its name again there."""

import pickle
import sys

import pytest

from helpers import finish, running

PROGRAM = """
import multiprocessing, sys, gpuring

def work(ring):
    with ring.producer() as producer:
        producer.publish(b"%d slots" % ring.slots)

if __name__ == "__main__":
    ring = gpuring.create("x", 100, slots=3, memory="host")
    consumer = ring.consumer()
    child = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=[ring])
    child.start()
    print([bytes(frame) for frame in consumer])
    child.join()
    sys.exit(child.exitcode)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_child_uses_its_parents_ring(method, tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM)
    with running(sys.executable, tmp_path / "main.py", method) as process:
        assert finish(process)[0] == "[b'3 slots']\n"


FOR_GPU = """
import multiprocessing, sys, gpuring

def work(ring, stream):
    with ring.producer(stream=stream) as producer:
        producer.publish(b"whole")
    print(ring.gpu, "libcuda" in open("/proc/self/maps").read(), flush=True)

if __name__ == "__main__":
    ring = gpuring.create("x", 100, memory="host", for_gpu=True, gpu=0)
    consumer, context = ring.consumer(), multiprocessing.get_context(sys.argv[1])
    child = context.Process(target=work, args=[ring, 0 if sys.argv[2:] else None])
    child.start()
    child.join()
    print(bytes(consumer.acquire(0)), ring.gpu)
"""


@pytest.mark.device
@pytest.mark.parametrize(
    ("arguments", "in_child"),
    [(["fork"], "None True"), (["spawn"], "None False"), (["spawn", "stream"], "0 True")],
    ids=str,
)
def test_for_gpu_stays_behind_unless_the_child_names_a_stream(arguments, in_child, tmp_path):
    (tmp_path / "main.py").write_text(FOR_GPU)
    with running(sys.executable, tmp_path / "main.py", *arguments) as process:
        assert finish(process)[0] == f"{in_child}\nb'whole' 0\n"


def test_an_unpickled_ring_is_a_handle_of_its_own(ring):
    twin = pickle.loads(pickle.dumps(ring))
    with twin, twin.consumer() as consumer:
        ring.producer().publish(b"abc")
        assert bytes(consumer.acquire().copy("host")) == b"abc"
    assert twin.closed and not ring.closed


def test_a_ring_that_has_gone_or_is_closed_says_so(host_ring):
    twin = pickle.loads(pickle.dumps(host_ring))
    host_ring.close()
    with pytest.raises(FileNotFoundError, match="no ring 'ring'"):
        twin.producer()
    with pytest.raises(ValueError, match="closed"):
        pickle.loads(pickle.dumps(host_ring)).producer()
