"""Programs that were built against a past release run on the new shared library."""

import re
import subprocess
from pathlib import Path

import pytest
from releases import RELEASES, SOURCE, conformance_tests, sh

TOPICS = {name: conformance_tests(name) for name in RELEASES}
EXIT_SKIPPED = 77
# A line of 0.1.0's runner, or the TAP of a later one.
PASSED = re.compile(r"^(?:PASS|ok \d+ -) (\w+) \(", re.MULTILINE)
SKIPPED = re.compile(
    r"^(?:SKIP|ok \d+ -) (\w+)(?::| # SKIP(?: does not apply:)?) (.*)", re.MULTILINE
)
# The only reasons for a skip that hold on every machine.
INAPPLICABLE = {"host": {"needs CUDA", "needs the test driver"}, "driver": set()}


@pytest.mark.parametrize(
    "program", ["src/cli/.libs/gpuring", "doc/examples/.libs/consumer", "tests/lib/conformance"]
)
def test_they_load_the_new_library(upgraded, program):
    loaded = upgraded.start("ldd", "-r", upgraded.release.build / program).finish()
    assert f"=> {upgraded.library}.0 " in loaded
    assert "undefined symbol" not in loaded and "not found" not in loaded


def test_the_tool_passes_its_own_checks(upgraded, memory):
    upgraded.tool("doctor").finish()
    upgraded.tool("demo", "--memory", memory, "--count", 30).finish()


def test_the_examples(upgraded, memory):
    upgraded.run_plain_examples(upgraded.release.build / "doc/examples/.libs", memory)


def test_a_changed_constants_old_value_keeps_its_meaning_or_is_refused(new, tmp_path):
    source, program = Path(__file__).with_name("old_values.c"), tmp_path / "old_values"
    sh('cc -I "$1" "$2" "$3" -o "$4"', SOURCE / "include", source, new.library, program)
    process = new.start(program)
    process.says("waiting")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    new.tool("hold", "late", "--slot-size", "64K", "--memory", "host")
    assert process.finish() == "0: float32\n1: refused\n2: refused\n3: refused\n"


@pytest.mark.parametrize("backend", ["host", "driver"])
@pytest.mark.parametrize(
    ("old_release", "topic"),
    [(name, topic) for name, topics in TOPICS.items() for topic in topics],
    indirect=["old_release"],
    scope="session",
)
def test_the_conformance_suite(upgraded, backend, topic):
    release = upgraded.release
    tests = set(TOPICS[release.name][topic]) - set(RELEASES[release.name]["excluded"])
    if not tests:
        pytest.skip("does not apply: releases.toml excludes the whole topic")
    suite = upgraded.start(release.build / "tests/lib/conformance", backend, *sorted(tests))
    assert suite.wait(600) in (0, EXIT_SKIPPED), suite.explain()

    passed, skipped = set(PASSED.findall(suite.output)), dict(SKIPPED.findall(suite.output))
    assert passed | skipped.keys() == tests, suite.explain()
    if missing := set(skipped.values()) - INAPPLICABLE[backend]:
        pytest.skip(", ".join(sorted(missing)))
    if not passed:
        pytest.skip("does not apply: needs CUDA")


@pytest.mark.parametrize("name", RELEASES)
def test_only_real_tests_are_left_out(name):
    tests = {test for topic in TOPICS[name].values() for test in topic}
    assert set(RELEASES[name]["excluded"]) < tests
