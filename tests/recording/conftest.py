"""The fixtures of the tool's tests: each gives the tool, and a ring directory of its own."""

import runpy
import sys
from pathlib import Path

import pytest

CLI = Path(__file__).resolve().parents[1] / "cli"
sys.path.append(str(CLI))
fixtures = runpy.run_path(str(CLI / "conftest.py"))
tool, device, host, terminal = (fixtures[name] for name in ("tool", "device", "host", "terminal"))
codecs = fixtures["codecs"]

pytest.register_assert_rewrite("recordings")
