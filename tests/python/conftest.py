import os

import pytest

import driver
import gpuring

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", os.devnull)


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="device tests need a real GPU")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--real-gpu"):
        for item in items:
            if item.get_closest_marker("device"):
                item.add_marker(pytest.mark.gpu)


def pytest_runtest_setup(item):
    if item.get_closest_marker("device") and not driver.load():
        pytest.skip("needs a GPU or the test driver")


@pytest.fixture(autouse=True)
def private_directory(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GPURING_DIR", str(tmp_path_factory.mktemp("rings")))


@pytest.fixture(params=["host", pytest.param("device", marks=pytest.mark.device)])
def memory(request):
    return request.param


@pytest.fixture
def ring(memory):
    with gpuring.create("ring", 1 << 20, memory=memory) as ring:
        yield ring


@pytest.fixture
def host_ring():
    with gpuring.create("ring", 1 << 20, memory="host") as ring:
        yield ring


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(gpuring._wait, "GRACE", 0.2)
