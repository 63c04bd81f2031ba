"""Builds past releases from git history."""

import os
import shutil
import subprocess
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


def unpack(name, target, folder="."):
    """Puts a folder of a release's source under target, and gives its path."""
    sh('git archive "$1" "$2" | tar -x -C "$3"', RELEASES[name]["commit"], folder, target)
    return target / folder


def past(name):
    """The build is kept, since a release never changes."""
    facts = RELEASES[name]
    tree = SOURCE / "build-compat" / facts["commit"][:12]
    if not (tree / "finished").exists():
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir(parents=True)
        script = """
            autoreconf -i
            ./configure --disable-static --without-ffmpeg NVCC=no CFLAGS="-O1 -g"
            export MAKEFLAGS=-j$(nproc)
            make -C src/lib libgpuring.la
            for folder; do make -C "$folder"; done
            make -C tests/lib conformance
            make -C doc/examples producer consumer
            touch finished
        """
        sh(script, "bench/kit", facts["test_driver"], *facts["tool"], cwd=unpack(name, tree))
    return Release(name, tree, tree, tree / facts["test_driver"] / ".libs")


def current():
    build = Path(os.environ.get("GPURING_BUILD", SOURCE / "build")).resolve()
    return Release("new", SOURCE, build, build / "tests/fake-cuda/.libs")


def conformance_tests(name):
    """The names of a release's tests that use its shared library, by topic."""
    commit = RELEASES[name]["commit"]
    makefile = sh('git show "$1:tests/lib/Makefile.am"', commit).replace("\\\n", " ")
    sources = makefile.split("conformance_SOURCES =")[1].splitlines()[0].split()
    script = r'git show "$1:tests/lib/$2" | sed -nE "s/^TEST(_EACH)?\((\w+).*/\2/p"'
    found = {source: sh(script, commit, source).split() for source in sources}
    return {Path(source).stem: tests for source, tests in found.items() if tests}
