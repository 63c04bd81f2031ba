"""pip builds a package that stands alone, with only a C compiler. tests/wheel has the rest."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

import gpuring
from helpers import SOURCE


def test_one_abi3_wheel_works_outside_the_checkout(tmp_path):
    pytest.importorskip("pip")
    if sys.version_info < (3, 11) or sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("does not apply: this Python has no stable ABI that will do")
    if not any(map(can_import, ["setuptools.command.bdist_wheel", "wheel.bdist_wheel"])):
        pytest.skip("setuptools cannot build wheels")
    source = tmp_path / "source"  # pip writes into the tree that it builds
    for name in ("include", "m4", "src"):
        shutil.copytree(SOURCE / name, source / name, copy_function=shutil.copyfile)
    for directory in source.glob("**/"):
        directory.chmod(0o755)
    (source / "doc").mkdir()
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "doc/python.md"):
        shutil.copyfile(SOURCE / name, source / name)

    inherited = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "CC", "LDFLAGS", "CPPFLAGS")
    env = {name: value for name, value in os.environ.items() if name not in inherited}

    def run(*arguments, **more):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=env | more, text=True)

    offline = "--no-index", "--no-deps", "--no-cache-dir", "--quiet"
    # No library is found but this one, and its headers are not, as with conda's compiler.
    machine = {"PKG_CONFIG": "false", "ISAL_CFLAGS": "-nostdinc", "ISAL_LIBS": "-lisal"}
    run("-m", "pip", "wheel", *offline, "--no-build-isolation", source, CFLAGS="-O0 -g0", **machine)
    (wheel,) = tmp_path.glob(f"gpuring-{gpuring.__version__}-cp311-abi3-*.whl")
    run("-m", "pip", "install", *offline, "--target", "site", wheel)
    shutil.rmtree(source)

    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"gpuring/py.typed", "gpuring/_native.pyi", "gpuring/_native.abi3.so"} <= names
    code = """if True:
        import ctypes, gpuring
        assert not hasattr(ctypes.CDLL(gpuring._native.__file__), "gpuring_open")
        with gpuring.create("x", 100, memory="host") as ring, ring.consumer() as consumer:
            ring.producer().publish(b"alone")
            print(bytes(next(consumer)).decode())
    """
    assert run("-S", "-c", code, PYTHONPATH="site") == "alone\n"  # -S hides every other package

    assert "verified 3 frames" in run("site/bin/gpuring", "demo", "--count=3", PYTHONPATH="site")
    doctor = subprocess.getoutput(f"{shlex.quote(str(tmp_path))}/site/gpuring/bin/gpuring doctor")
    for package in ("libavformat-dev", "libmicrohttpd-dev", "libssl-dev", "libisal-dev"):
        assert f"install {package}" in doctor


def can_import(module):
    return subprocess.call([sys.executable, "-c", f"import {module}"]) == 0
