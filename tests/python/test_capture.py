"""Graph captures on other streams. Each test has its own process, since it may spoil one."""

import os
from pathlib import Path

import pytest

from helpers import finish, python

pytestmark = pytest.mark.device


@pytest.fixture(autouse=True)
def strict_driver(monkeypatch):
    monkeypatch.setenv("TEST_DRIVER_STRICT_CAPTURE", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


@pytest.mark.parametrize("sync_streams", [False, True])
def test_a_capture_survives_frames_that_move_on_a_promised_stream(sync_streams):
    code = f"""
        import driver
        own, capturing = driver.Stream(), driver.Stream()
        ring = gpuring.create("x", 1 << 16, sync_streams={sync_streams})
        producer, consumer = ring.producer(stream=own), ring.consumer(stream=own)
        capturing.begin_capture(driver.GLOBAL_CAPTURE)
        producer.publish(b"during")
        with consumer.acquire(60) as frame:
            frame.copy("device").close()
            print(bytes(frame.copy("host")).decode())
        capturing.end_capture()
    """
    with python(code) as process:
        assert finish(process)[0] == "during\n"


@pytest.mark.parametrize("how", ["producer.reserve().close()", "frame.close()", "private.copy()"])
def test_spoiling_a_capture_names_gpuring_and_the_remedy(how):
    code = f"""
        import driver
        capturing = driver.Stream()
        ring = gpuring.create("x", 1 << 16)
        producer, consumer = ring.producer(), ring.consumer()
        producer.publish(b"before")
        frame = consumer.acquire(60)
        private = frame.copy()
        capturing.begin_capture(driver.GLOBAL_CAPTURE)
        try:
            {how}
        except ValueError as error:
            print(error)
        os._exit(0)
    """
    with python(code) as process:
        told = "".join(finish(process))
    assert "gpuring waited for all streams" in told and "stream=" in told
