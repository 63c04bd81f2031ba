"""The Python examples of a past release run on this tree's package.

They need PyTorch and OpenCV, so pytest runs this only when it is named: see the `frameworks` stage
of .ci/run."""

import sys

import pytest
from programs import PATIENCE
from releases import RELEASES, current, sh, unpack

EXAMPLES = [(name, command) for name, facts in RELEASES.items() for command in facts["python"]]

# Does on host memory what image-writer.cu does on a GPU.
IMAGE_WRITER = f"""
import gpuring, numpy as np
y, x, channel = np.ogrid[:720, :1280, :3]
desc = gpuring.Image("rgb24", 1280, 720, pitch_align=512)
with gpuring.create("image", desc.nbytes, memory="host").producer() as producer:
    producer.wait_consumers(1, {PATIENCE})
    for number in range(30):
        image = (x // 2 + 2 * (y // 2) + 64 * channel + number).astype(np.uint8)
        producer.publish(image, desc, source_number=number, timeout={PATIENCE})
"""


@pytest.fixture
def examples(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GPURING_DIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(current().build / "src/python/site"))
    return unpack(name, tmp_path, "doc/examples/python")


@pytest.mark.parametrize(("name", "command"), EXAMPLES)
def test_the_example_runs_to_its_end(examples, command):
    assert sh('"$@"', sys.executable, *command.split(), cwd=examples)


@pytest.mark.parametrize("name", RELEASES)
def test_the_opencv_example_checks_every_frame(examples):
    script = f'"$1" -c "$2" & timeout {PATIENCE} "$1" resize_opencv.py; wait $!'
    assert "30 frames" in sh(script, sys.executable, IMAGE_WRITER, cwd=examples)
