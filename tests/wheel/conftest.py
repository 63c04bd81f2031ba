"""Installs $GPURING_WHEEL in a new environment, outside the checkout, as a stranger would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PATIENCE = 120


class Environment:
    """Its programs have only its bin/ on PATH, and few of the caller's variables."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.variables = {"PATH": f"{folder}/venv/bin"}
        self.variables |= {"HOME": str(folder), "GPURING_DIR": str(folder)}
        # A container's driver may lie outside the system's folders.
        paths = os.environ.get("LD_LIBRARY_PATH", "").split(":")
        drivers = [path for path in paths if path and Path(path, "libnvcuvid.so.1").exists()]
        if drivers:
            self.variables["LD_LIBRARY_PATH"] = ":".join(drivers)
        of_driver = "VK_", "CUDA_", "NVIDIA_", "__EGL_", "XDG_DATA_DIRS", "XDG_CONFIG_DIRS"
        self.variables |= {k: v for k, v in os.environ.items() if k.startswith(of_driver)}

    def start(self, *words, variables=None, **options):
        env = self.variables | (variables or {})
        process = subprocess.Popen(
            list(map(str, words)), cwd=self.folder, env=env, text=True, **options
        )
        self.started.append(process)
        return process

    def run(self, *words, code=0, **variables):
        process = self.start(
            *words, variables=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = process.communicate(timeout=PATIENCE)[0]
        assert code in (None, process.returncode), output
        return output


@pytest.fixture(scope="session")
def wheel():
    return Path(os.environ["GPURING_WHEEL"]).resolve()


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("a b"))
    environment.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", environment.folder / "venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    return environment


@pytest.fixture
def fresh(installed):
    yield installed
    while installed.started:
        process = installed.started.pop()
        process.kill()
        process.wait()


@pytest.fixture
def is_bundle(wheel):
    return "manylinux" in wheel.name
