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
