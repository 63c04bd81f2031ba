"""Nothing is published or released too soon, whichever streams do the work."""

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, contents, pattern, publishing

pytestmark = pytest.mark.device

SHAPE = (256, 256)
DESC = gpuring.Tensor(SHAPE, "uint8")

# The stream that the member is promised, and the one that __dlpack__ is told of. The work is always
# on "work".
USES = {
    "told": (None, "work"),
    "not told": (None, "other"),
    "promised": ("work", "work"),
    "promised another": ("other", "work"),
}


@pytest.fixture
def streams():
    return {None: None, "work": driver.Stream(), "other": driver.Stream()}


@pytest.fixture
def ring():
    return gpuring.create("ring", DESC.nbytes, slots=2)


def write_slowly(producer, work, told, seed):
    source = driver.Memory(pattern(seed, SHAPE))
    with producer.reserve(DESC, timeout=PATIENCE) as frame:
        view = frame.__dlpack__(stream=told.ptr)
        work.delay()
        work.copy(driver.DLTensor.inside(view).data, source.ptr, source.nbytes)


def read_slowly(ring, consumer, work, told):
    """Runs the obvious loop against a producer that is flat out, and counts the exact frames."""
    results = [driver.Memory(np.zeros(SHAPE, np.uint8)) for _ in range(4)]
    with consumer, publishing(ring, [pattern(seed, SHAPE) for seed in range(4)]):
        for frame in consumer:
            view = frame.__dlpack__(stream=told.ptr)
            work.delay()
            work.copy(results[frame.sequence].ptr, driver.DLTensor.inside(view).data, DESC.nbytes)
    work.sync()
    return sum(np.array_equal(r.read(), pattern(seed, SHAPE)) for seed, r in enumerate(results))


@pytest.mark.parametrize(("promised", "told"), USES.values(), ids=USES)
def test_not_published_too_soon(ring, streams, promised, told):
    with ring.producer(stream=streams[promised]) as producer, ring.consumer() as consumer:
        write_slowly(producer, streams["work"], streams[told], 1)
        assert_same(contents(consumer.acquire(PATIENCE)), pattern(1, SHAPE))


@pytest.mark.parametrize(("promised", "told"), USES.values(), ids=USES)
def test_not_released_too_soon(ring, streams, promised, told):
    consumer = ring.consumer(stream=streams[promised])
    assert read_slowly(ring, consumer, streams["work"], streams[told]) == 4


def test_control_a_broken_promise_publishes_too_soon(ring, streams):
    work, other = streams["work"], streams["other"]
    with ring.producer(stream=other) as producer, ring.consumer() as consumer:
        work.delay(1_000_000)
        with producer.reserve(DESC) as frame:
            frame.__dlpack__(stream=other.ptr)
        consumer.acquire(PATIENCE)
        assert not work.is_idle()


def test_control_a_broken_promise_releases_too_soon(ring, streams):
    work, other = streams["work"], streams["other"]
    work.delay(1_000_000)
    assert read_slowly(ring, ring.consumer(stream=other), work, other) < 4


def test_closing_does_not_wait_for_the_gpu(ring, streams):
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(b"abc")
        frame = consumer.acquire(PATIENCE)
        streams["work"].delay(1_000_000)
        frame.close()
        producer.reserve().close()
        assert not streams["work"].is_idle()


def test_a_view_may_outlive_its_stream(ring, streams):
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(b"abc")
        view = consumer.acquire(PATIENCE).__dlpack__(stream=streams["work"].ptr)
        streams["work"].destroy()
        del view
        assert consumer.holds == 0


@pytest.mark.parametrize("promised", [None, "work"])
@pytest.mark.parametrize("kind", [driver.Array, driver.Exchanged])
def test_a_published_array_is_read_after_earlier_work_and_before_later(
    ring, streams, promised, kind
):
    work = streams["work"]
    array = kind(pattern(0, SHAPE), work)
    before, after = driver.Memory(pattern(1, SHAPE)), driver.Memory(pattern(2, SHAPE))
    with ring.producer(stream=streams[promised]) as producer, ring.consumer() as consumer:
        driver.Stream(driver.LEGACY).delay(3 * driver.SLOW_US)
        work.delay()
        work.copy(array.memory.ptr, before.ptr, before.nbytes)
        producer.publish(array)
        work.copy(array.memory.ptr, after.ptr, after.nbytes)
        assert_same(contents(consumer.acquire(PATIENCE)), pattern(1, SHAPE))


@pytest.mark.parametrize("part", [np.s_[3:9, 5:20], np.s_[::-2, 4, ::-1], np.s_[..., 1]], ids=str)
def test_a_strided_array_needs_no_help_from_its_library(ring, streams, part):
    array, later = driver.Array(pattern(0), streams["work"], part=part), driver.Memory(pattern(1))
    with ring.producer() as producer, ring.consumer() as consumer:
        streams["work"].delay()
        streams["work"].copy(array.memory.ptr, later.ptr, later.nbytes)
        producer.publish(array)
        assert_same(contents(consumer.acquire(PATIENCE)), pattern(1)[part])


def test_an_array_on_another_gpu_is_refused(ring, streams):
    with pytest.raises(ValueError, match="GPU 0"):
        ring.producer().publish(driver.Array(pattern(0), streams["work"], ordinal=1))


def test_copying_a_written_frame_waits_for_the_writing(ring, streams):
    source = driver.Memory(pattern(1, SHAPE))
    with ring.producer() as producer, producer.reserve(DESC) as frame:
        streams["work"].delay()
        streams["work"].copy(frame.data_ptr, source.ptr, source.nbytes)
        assert_same(contents(frame), pattern(1, SHAPE))


@pytest.mark.parametrize("published", [True, False])
def test_reading_a_copy_waits_for_the_work_on_it(ring, streams, published):
    source = driver.Memory(pattern(1, SHAPE))
    with ring.producer() as producer, ring.consumer() as consumer:
        producer.publish(pattern(0, SHAPE))
        copy = consumer.acquire(PATIENCE).copy()
        streams["work"].delay()
        streams["work"].copy(copy.data_ptr, source.ptr, source.nbytes)
        if published:
            producer.publish(copy)
            copy = consumer.acquire(PATIENCE)
        assert_same(contents(copy), pattern(1, SHAPE))


@pytest.mark.parametrize("told", ["promised", "another"])
def test_an_early_frame_makes_its_borrowers_wait(ring, streams, told):
    own = driver.Stream()
    reading = own if told == "promised" else streams["other"]
    result = driver.Memory(np.zeros(SHAPE, np.uint8))
    with ring.producer(stream=streams["work"]) as producer:
        consumer = ring.consumer(early=True, stream=own)
        write_slowly(producer, streams["work"], streams["work"], 1)
        with consumer.acquire(PATIENCE) as frame:
            view = frame.__dlpack__(stream=reading.ptr)
            reading.copy(result.ptr, driver.DLTensor.inside(view).data, result.nbytes)
        reading.sync()
        assert consumer.verify(frame.sequence)
    assert_same(result.read(), pattern(1, SHAPE))


def test_a_view_that_dies_in_a_graph_capture_is_released_later(ring, streams):
    work = streams["work"]
    with ring.producer() as producer, ring.consumer(stream=work, max_holds=1) as consumer:
        producer.publish(b"first")
        producer.publish(b"second")
        view = consumer.acquire(PATIENCE).__dlpack__(stream=work.ptr)
        work.begin_capture()
        del view
        work.end_capture()
        assert consumer.holds == 1
        assert consumer.acquire(PATIENCE).sequence == 1
