import os

import pytest

import driver
import gpuring

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", os.devnull)


def pytest_addoption(parser):
    parser.addoption("--real-gpu", action="store_true", help="run nothing unless there is a GPU")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--real-gpu") and not driver.is_real():
        for item in items:
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))


def pytest_sessionfinish(session, exitstatus):
    if session.config.getoption("--real-gpu") and exitstatus == 0 and not driver.is_real():
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not driver.is_real():
        pytest.skip("there is no GPU")
    if item.get_closest_marker("device") and not driver.load():
        pytest.skip("there is no GPU and no test driver")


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
