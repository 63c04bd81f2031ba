"""The README's snippets work with the installed tarball."""

import re
import sys
from pathlib import Path

import pytest


def snippets(source, language):
    text = (source / "README.md").read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found
    return found


def is_excerpt(snippet, program):
    remaining = (line.strip() for line in program.read_text().splitlines())
    lines = (line.strip() for line in snippet.splitlines())
    return all(line in remaining for line in lines if line not in ("", "..."))


def test_c_snippets_come_from_the_programs_that_test_install_runs(source):
    programs = [source / "doc/examples/producer.c", source / "doc/examples/consumer.c"]
    for snippet in snippets(source, "c"):
        assert any(is_excerpt(snippet, program) for program in programs), snippet


def test_python_snippets_run(sh, source):
    pytest.importorskip("numpy", "2.1")
    pytest.importorskip("setuptools", "70.1")
    pytest.importorskip("pip")
    install = 'CFLAGS=-O0 "$1" -m pip install --no-build-isolation --no-index --target site "$2"'
    sh(install, sys.executable, source)
    for snippet in snippets(source, "python"):
        assert sh('PYTHONPATH=site timeout 120 "$1" -c "$2"', sys.executable, snippet)


def test_the_shell_snippet_records_a_stream(sh, source):
    (snippet,) = (text for text in snippets(source, "sh") if "recording.y4m" in text)
    sh('timeout 120 sh -ec "$1"', snippet + "wait $!")
    recording = Path("recording.y4m")
    assert recording.read_bytes().count(b"FRAME\n") == int(re.search(r"--count (\d+)", snippet)[1])
    recording.unlink()
