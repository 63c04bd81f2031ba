"""GPU arrays from exporters that are old, lax, or offer only the CUDA array interface."""

import sys
import types

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, contents, pattern

UNMAPPED = 4096


class Old:
    """Knows no dl_device, as in PyTorch before 2.9."""

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None):
        capsule = pattern(0).__dlpack__()
        tensor = driver.DLTensor.inside(capsule)
        tensor.data, tensor.device_type = UNMAPPED, 2
        return capsule


class Lax(Old):
    def __dlpack__(self, **ignored):
        return super().__dlpack__()


class InterfaceOnly:
    @property
    def __cuda_array_interface__(self):
        return {"shape": (4,), "typestr": "|u1", "data": (UNMAPPED, False), "version": 3}


@pytest.mark.parametrize("exporter", [Old, Lax, InterfaceOnly])
@pytest.mark.parametrize("method", ["cpu", "get", "copy_to_host"])
def test_a_host_ring_has_the_arrays_library_download_it(host_ring, exporter, method):
    array, consumer = exporter(), host_ring.consumer()
    setattr(array, method, lambda: pattern(1))
    host_ring.producer().publish(array)
    assert_same(contents(consumer.acquire(0)), pattern(1))


@pytest.mark.parametrize("exporter", [Old, Lax, InterfaceOnly])
def test_a_host_ring_refuses_an_array_that_stays_on_the_gpu(host_ring, exporter):
    with pytest.raises(BufferError, match=f"{exporter.__name__} is on a GPU.*copy it to the host"):
        host_ring.producer().publish(exporter())


def interface_of(array, memory, part=..., **entries):
    like = array[part]
    address = memory.ptr + like.ctypes.data - array.ctypes.data
    interface = {**like.__array_interface__, "data": (address, False), "stream": None, **entries}
    return types.SimpleNamespace(__cuda_array_interface__=interface)


@pytest.mark.device
@pytest.mark.parametrize(
    ("dtype", "part"),
    [("uint8", np.s_[0, 0]), ("float32", ...), ("bool", ...), ("int16", np.s_[::-2, 4])],
    ids=str,
)
def test_a_device_ring_reads_the_interface_after_its_stream(dtype, part):
    old, new, work = pattern(0, dtype=dtype), pattern(1, dtype=dtype), driver.Stream()
    memory, later = driver.Memory(old), driver.Memory(new)
    with gpuring.create("x", 1 << 16) as ring, ring.consumer() as consumer:
        with ring.producer() as producer:
            work.delay()
            work.copy(memory.ptr, later.ptr, later.nbytes)
            producer.publish(interface_of(old, memory, part, stream=work.ptr))
        frame = consumer.acquire(PATIENCE)
        assert frame.desc == gpuring.Tensor(new[part].shape, dtype)
        assert_same(contents(frame), new[part])


@pytest.mark.device
@pytest.mark.parametrize(
    ("entries", "error"),
    [
        ({"typestr": ">i2"}, TypeError),
        ({"typestr": "<M8[s]"}, TypeError),
        ({"mask": 1}, BufferError),
    ],
)
def test_an_interface_that_no_frame_can_hold(entries, error):
    array = pattern(0)
    with pytest.raises(error, match="cannot publish"):
        gpuring.create("x", 1 << 16).producer().publish(
            interface_of(array, driver.Memory(array), **entries)
        )


@pytest.mark.device
@pytest.mark.parametrize(
    ("dtype", "part", "is_quick"),
    [
        ("float32", ..., True),
        ("uint8", np.s_[3:4], True),
        ("uint8", np.s_[:, 1:], False),
        ("complex64", ..., False),
    ],
    ids=str,
)
def test_plain_arrays_come_through_the_exchange_table(dtype, part, is_quick):
    values = pattern(1, dtype=dtype)
    array = driver.Exchanged(values, driver.Stream(), part=part)
    references = sys.getrefcount(array._like)
    with gpuring.create("x", 1 << 20) as ring, ring.consumer() as consumer:
        with ring.producer() as producer:
            producer.publish(array)
            producer.publish({"first": array, "second": array})
        assert_same(contents(consumer.acquire(PATIENCE)), values[part])
        assert_same(contents(consumer.acquire(PATIENCE)["second"]), values[part])
    leaked = sys.getrefcount(array._like) - references
    assert (array.loans, leaked) == (3, 0)
    assert hasattr(array, "took_the_slow_way") != is_quick


@pytest.mark.device
def test_the_exchange_table_gets_no_array_past_the_checks():
    producer = gpuring.create("x", 64).producer()
    with pytest.raises(ValueError, match="slot_size"):
        producer.publish(driver.Exchanged(np.zeros(65, np.uint8), driver.Stream()))
    with pytest.raises(ValueError, match="move it there"):
        producer.publish(driver.Exchanged(np.zeros(8, np.uint8), driver.Stream(), ordinal=1))
