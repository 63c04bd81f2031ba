"""The fixtures of the tool's tests: each gives the tool, and a ring directory of its own."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cli"), str(TESTS / "recording")]
fixtures = runpy.run_path(str(TESTS / "cli/conftest.py"))
tool, device, host, codecs = (fixtures[name] for name in ("tool", "device", "host", "codecs"))

pytest.register_assert_rewrite("bridges", "recordings")


@pytest.fixture(scope="session")
def ucx():
    """Skips unless the bridge has --ucx. With no key, the command ends before it connects."""
    words = ["import", "127.0.0.1:0", "cam", "--ucx", "--key-file", "/nonexistent"]
    result = subprocess.run([os.environ["GPURING_TOOL"], *words], capture_output=True, check=False)
    if b"built with UCX" in result.stderr:
        pytest.skip("needs UCX")


@pytest.fixture
def openssl():
    return shutil.which("openssl") or pytest.skip("needs the openssl program")


@pytest.fixture
def machines(request):
    from bridges import Machine  # once the path has its imports

    made = []

    def make(tool, transport="tls", **environment):
        """The transport is tls, ucx, or ucx-tcp, which keeps UCX from sharing memory."""
        if transport != "tls":
            request.getfixturevalue("ucx")
            environment["UCX_TLS"] = "tcp,cuda_copy" if transport == "ucx-tcp" else "all"
        made.extend(Machine(tool, name, **environment) for name in ("near", "far"))
        for machine in made:
            machine.flags = [] if transport == "tls" else ["--ucx"]
        return made

    yield make
    for machine in made:
        machine.close()
