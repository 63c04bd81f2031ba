import contextlib
import itertools

import pytest
from library import RING_KINDS, Converter, Ring

import driver

names = (f"ring{number}" for number in itertools.count())


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="skip device tests without a real GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("device") and config.getoption("--real-gpu"):
            item.add_marker(pytest.mark.gpu)


def pytest_runtest_setup(item):
    if item.get_closest_marker("device") and not driver.load():
        pytest.skip("needs a GPU or the test driver")


@pytest.fixture
def closing(tmp_path, monkeypatch):
    monkeypatch.setenv("GPURING_DIR", str(tmp_path))
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture(params=["host", pytest.param("device", marks=pytest.mark.device)])
def place(request):
    """Where the converter works, and where rings are unless a test says otherwise."""
    return request.param


@pytest.fixture
def new_ring(place, closing):
    return lambda kind=place, **options: closing(Ring(next(names), kind, **options))


@pytest.fixture
def new_converter(place, closing):
    return lambda *size, **options: closing(Converter(RING_KINDS[place][0], *size, **options))
