import os
import subprocess
from pathlib import Path

import pytest
from harness import Terminal, Tool

ON_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def library_path(first):
    return os.pathsep.join(filter(None, [str(first), os.environ.get("LD_LIBRARY_PATH")]))


def tool_on(backend, folder):
    """The backend is what --memory auto finds."""
    driver = Path(os.environ.get("GPURING_TEST_DRIVER", "/nonexistent"))
    if backend == "driver" and not (driver / "libcuda.so.1").exists():
        pytest.skip("needs the test driver")
    environment = {}
    if backend == "driver":
        environment = {"LD_LIBRARY_PATH": library_path(driver), "CUDA_VISIBLE_DEVICES": "0"}
    if backend == "host":
        environment = {"CUDA_VISIBLE_DEVICES": ""}
    tool = Tool(folder, "host" if backend == "host" else "device", environment)
    yield tool
    tool.close()


@pytest.fixture(params=["host", "driver", ON_GPU])
def tool(request, tmp_path):
    yield from tool_on(request.param, tmp_path)


@pytest.fixture(params=["driver", ON_GPU])
def device(request, tmp_path):
    yield from tool_on(request.param, tmp_path)


@pytest.fixture
def host(tmp_path):
    yield from tool_on("host", tmp_path)


@pytest.fixture
def driver(tmp_path):
    yield from tool_on("driver", tmp_path)


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


@pytest.fixture(scope="session")
def codecs():
    """Skips unless the tool can use FFmpeg's libraries."""
    command = [os.environ["GPURING_TOOL"], "send", "unused", "-"]
    message = subprocess.run(command, input=b"not video", capture_output=True, check=False).stderr
    if b"without FFmpeg" in message or b"libraries do not load" in message:
        pytest.skip("needs FFmpeg's libraries")


@pytest.fixture
def peer():
    return os.environ["GPURING_PEER"]
