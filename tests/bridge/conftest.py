"""The fixtures of the tool's tests: each gives the tool, and a ring directory of its own."""

import runpy
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cli"), str(TESTS / "recording")]
fixtures = runpy.run_path(str(TESTS / "cli/conftest.py"))
tool, device, host, codecs = (fixtures[name] for name in ("tool", "device", "host", "codecs"))

pytest.register_assert_rewrite("bridges", "recordings")


@pytest.fixture
def machines():
    from bridges import Machine  # once the path has its imports

    made = []

    def make(tool, **environment):
        made.extend(Machine(tool, name, **environment) for name in ("near", "far"))
        return made

    yield make
    for machine in made:
        machine.close()
