"""Installs $GPURING_WHEEL in a new environment, outside the checkout, as a stranger would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PATIENCE = 120


def driver_folders(folder):
    """A container's driver may lie outside the system's folders, and its Vulkan needs libegl1."""
    paths = [Path(path) for path in os.environ.get("LD_LIBRARY_PATH", "").split(":") if path]
    drivers = [path for path in paths if (path / "libnvcuvid.so.1").exists()]
    egl = next((path for path in paths if (path / "libEGL.so.1").exists()), None)
    if egl:
        drivers.append(folder / "egl")  # without the FFmpeg that lies beside it
        drivers[-1].mkdir()
        for name in ("libEGL.so.1", "libGLdispatch.so.0"):
            (drivers[-1] / name).symlink_to(egl / name)
    return drivers


class Environment:
    """Its programs have only its bin/ on PATH, and few of the caller's variables."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.variables = {"PATH": f"{folder}/venv/bin"}
        self.variables |= {"HOME": str(folder), "GPURING_DIR": str(folder)}
        if drivers := driver_folders(folder):
            self.variables["LD_LIBRARY_PATH"] = ":".join(map(str, drivers))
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
