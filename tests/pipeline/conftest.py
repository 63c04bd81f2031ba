"""The fixtures of the bridge's tests, which give two machines."""

import runpy
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "bridge"))
fixtures = runpy.run_path(str(TESTS / "bridge/conftest.py"))
tool, host, machines = (fixtures[name] for name in ("tool", "host", "machines"))
