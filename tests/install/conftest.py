"""Installs the `make dist` tarball in a temporary prefix, as a stranger would."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["GPURING_BUILD"])
RELEASE = "gpuring-" + os.environ["GPURING_VERSION"]


@pytest.fixture(scope="session")
def sh():
    """Runs a shell script, with further arguments as $1 and so on, and gives its output."""
    for inherited in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "DESTDIR"):
        os.environ.pop(inherited, None)

    def sh(script, *arguments, needs=None):
        if needs and not shutil.which(needs):
            pytest.skip(f"no {needs}")
        result = subprocess.run(
            ["sh", "-ec", script, "sh", *arguments],
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout

    return sh


@pytest.fixture(scope="session")
def source(sh, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tarball")
    sh('make -C "$1" dist; tar -C "$2" -xf "$1/$3.tar.gz"', BUILD, directory, RELEASE)
    yield directory / RELEASE
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def prefix(sh, source, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    script = 'cd "$1"; ./configure --prefix="$2" CFLAGS=-O0; make -j "$(nproc)"; make install'
    sh(script, source, directory)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(autouse=True)
def outside(prefix, tmp_path, monkeypatch):
    """Each test works in an empty directory, and knows of nothing but the prefix."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPURING_DIR", str(tmp_path))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"), prepend=":")
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
