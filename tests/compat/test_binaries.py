"""Programs that were built against a past release run on the new shared library."""

import re

import pytest
from releases import RELEASES, conformance_tests

EXIT_SKIPPED = 77
TOPICS = {name: conformance_tests(name) for name in RELEASES}


@pytest.mark.parametrize(
    "program", ["src/cli/.libs/gpuring", "doc/examples/.libs/consumer", "tests/lib/conformance"]
)
def test_they_load_the_new_library(upgraded, program):
    loaded = upgraded.start("ldd", "-r", upgraded.release.build / program).finish().decode()
    assert f"=> {upgraded.library}.0 " in loaded
    assert "undefined symbol" not in loaded and "not found" not in loaded


def test_the_tool_passes_its_own_checks(upgraded, memory):
    upgraded.tool("doctor").finish()
    upgraded.tool("demo", "--memory", memory, "--count", 30).finish()


def test_the_examples(upgraded, memory):
    examples = upgraded.release.build / "doc/examples/.libs"
    producer = upgraded.start(examples / "producer", *(["host"] if memory == "host" else []))
    assert b"100 frames, 0 wrong pixels" in upgraded.start(examples / "consumer").finish()
    producer.finish()


@pytest.mark.parametrize("backend", ["host", "driver"])
@pytest.mark.parametrize(
    ("old_release", "topic"),
    [(name, topic) for name, topics in TOPICS.items() for topic in topics],
    indirect=["old_release"],
    scope="session",
)
def test_the_conformance_suite(upgraded, backend, topic):
    release = upgraded.release
    excluded = RELEASES[release.name]["excluded"]
    assert TOPICS[release.name][topic]
    tests = [test for test in TOPICS[release.name][topic] if test not in excluded]
    if not tests:
        pytest.skip("does not apply: releases.toml excludes the whole topic")
    suite = upgraded.start(release.build / "tests/lib/conformance", backend, *tests)
    if suite.wait(600) == EXIT_SKIPPED:
        missing = re.search(r"needs (root|the right).*", suite.output.decode())
        pytest.skip(missing[0] if missing else "does not apply: needs CUDA")
    suite.finish()


@pytest.mark.parametrize("name", RELEASES)
def test_only_real_tests_are_left_out(name):
    tests = {test for topic in TOPICS[name].values() for test in topic}
    assert set(RELEASES[name]["excluded"]) <= tests
