"""The Python examples of a past release run on this tree's package.

They need PyTorch and OpenCV, so pytest runs this only when it is named: see the `frameworks` stage
of .ci/run."""

import sys

import pytest
from releases import RELEASES, current, sh, unpack

EXAMPLES = [(name, command) for name, facts in RELEASES.items() for command in facts["python"]]


@pytest.mark.parametrize(("name", "command"), EXAMPLES)
def test_the_example_runs_to_its_end(name, command, tmp_path, monkeypatch):
    monkeypatch.setenv("GPURING_DIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(current().build / "src/python/site"))
    folder = unpack(name, tmp_path, "doc/examples/python")
    assert sh('"$@"', sys.executable, *command.split(), cwd=folder)
