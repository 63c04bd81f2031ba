"""The README's snippets work with the installed tarball."""

import re
import sys
from pathlib import Path

import pytest
from snippets import is_excerpt, snippets


def test_c_snippets_come_from_the_programs_that_test_install_runs(source):
    programs = [source / "doc/examples/producer.c", source / "doc/examples/consumer.c"]
    for snippet in snippets(source / "README.md", "c"):
        assert any(is_excerpt(snippet, program) for program in programs), snippet


def test_python_snippets_run(sh, source):
    pytest.importorskip("numpy", "2.1")
    pytest.importorskip("setuptools", "70.1")
    pytest.importorskip("pip")
    install = 'CFLAGS=-O0 "$1" -m pip install --no-build-isolation --no-index --target site "$2"'
    sh(install, sys.executable, source)
    for snippet in snippets(source / "README.md", "python"):
        assert sh('PYTHONPATH=site timeout 120 "$1" -c "$2"', sys.executable, snippet)


def test_the_shell_snippet_records_a_stream(sh, source):
    (snippet,) = (text for text in snippets(source / "README.md", "sh") if "recording.y4m" in text)
    sh('timeout 120 sh -ec "$1"', snippet + "wait $!")
    recording = Path("recording.y4m")
    assert recording.read_bytes().count(b"FRAME\n") == int(re.search(r"--count (\d+)", snippet)[1])
    recording.unlink()
