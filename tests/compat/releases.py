"""Builds past releases from git history, and the wheel of this tree."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tomllib

SOURCE = Path(__file__).resolve().parents[2]
RELEASES = tomllib.loads(Path(__file__).with_name("releases.toml").read_text())


@dataclass(frozen=True)
class Release:
    name: str
    source: Path
    build: Path
    site: Path  # where its wheel is installed
    test_driver: Path  # the directory of its libcuda.so.1

    @property
    def library(self):
        return self.build / "src/lib/.libs/libgpuring.so"

    @property
    def tool(self):
        return self.build / "src/cli/.libs/gpuring"


def sh(script, *arguments, cwd=SOURCE):
    """Runs a script that must succeed, with further arguments as $1 and so on."""
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script, "bash", *arguments],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def install_wheel(tree):
    script = """
        offline="--no-index --no-deps --no-cache-dir --quiet"
        CFLAGS="-O1 -g0" "$1" -m pip wheel $offline --no-build-isolation .
        "$1" -m pip install $offline --target site gpuring-*.whl
    """
    sh(script, sys.executable, cwd=tree)
    return tree / "site"


def past(name):
    """The build is kept, since a release never changes."""
    commit, driver = RELEASES[name]["commit"], RELEASES[name]["test_driver"]
    tree = SOURCE / "build-compat" / commit[:12]
    if not (tree / "finished").exists():
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        script = """
            git -C "$1" archive "$2" | tar -x
            autoreconf -i
            ./configure --disable-static --without-ffmpeg NVCC=no CFLAGS="-O1 -g"
            export MAKEFLAGS=-j$(nproc)
            make -C src/lib libgpuring.la
            for directory in bench/kit "$3" src/cli; do make -C "$directory"; done
            make -C tests/lib conformance
            make -C doc/examples producer consumer
        """
        sh(script, SOURCE, commit, driver, cwd=tree)
        install_wheel(tree)
        (tree / "finished").touch()
    return Release(name, tree, tree, tree / "site", tree / driver / ".libs")


def current(scratch):
    """The library and the tool are those in $GPURING_BUILD. pip builds in a copy of the tree."""
    build = Path(os.environ.get("GPURING_BUILD", SOURCE / "build")).resolve()
    files = "git ls-files -z --cached --others --exclude-standard"
    sh(f'{files} | tar -c --null --ignore-failed-read -T - | tar -x -C "$1"', scratch)
    return Release("new", SOURCE, build, install_wheel(scratch), build / "tests/fake-cuda/.libs")


def conformance_tests(name):
    """The names of a release's tests that use its shared library, by topic."""
    commit = RELEASES[name]["commit"]
    makefile = sh('git show "$1:tests/lib/Makefile.am"', commit).replace("\\\n", " ")
    sources = makefile.split("conformance_SOURCES =")[1].splitlines()[0].split()
    script = r'git show "$1:tests/lib/$2" | sed -nE "s/^TEST(_EACH)?\((\w+).*/\2/p"'
    return {Path(source).stem: sh(script, commit, source).split() for source in sources}
