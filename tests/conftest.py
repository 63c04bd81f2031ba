"""What every pytest suite shares: results in TAP, and the meaning of the gpu mark."""

import functools
import os
import signal
import subprocess
import sys

import pytest

# A background job ignores SIGINT, and nohup SIGHUP. The tests' programs would inherit that. Unlike
# the default action, a handler lets the run itself go on ignoring a hangup.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

EXIT_SKIPPED = 77


@functools.cache
def has_gpu():
    """Asks in another process, since CUDA does not survive fork."""
    code = """if True:
        import ctypes
        cuda = ctypes.CDLL("libcuda.so.1")
        assert cuda.cuInit(0) == 0 and not hasattr(cuda, "test_driver_fail")
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    return done.returncode == 0


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        if os.environ.get("GPURING_REQUIRE_GPU") == "1":
            pytest.fail("there is no GPU, and GPURING_REQUIRE_GPU is set", pytrace=False)
        pytest.skip("needs a GPU")


class Tap:
    """Prints a line for each test, in place of pytest's dots."""

    def __init__(self, config):
        self.config, self.reports, self.count, self.passed = config, [], 0, 0

    def write(self, line):
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        terminal.write_line(line)
        terminal.flush()

    def result(self, name, reports):
        self.count += 1
        line = f"ok {self.count} - {name.replace('#', '')}"
        skip = next((report for report in reports if report.skipped), None)
        if any(report.failed for report in reports):
            self.write(f"not {line}")
        elif skip and hasattr(skip, "wasxfail"):
            self.write(f"{line} # SKIP known to fail: {skip.wasxfail}")
        elif skip:
            self.write(f"{line} # SKIP {skip.longrepr[2].removeprefix('Skipped: ')}")
        else:
            self.passed += 1
            self.write(f"{line} ({sum(report.duration for report in reports):.2f} s)")

    def pytest_collectreport(self, report):
        if not report.passed:
            self.result(report.nodeid, [report])

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)
        if report.when == "teardown":
            self.result(report.nodeid, self.reports)
            self.reports = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_report_teststatus(self):
        outcome = yield
        category, _, word = outcome.get_result()
        outcome.force_result((category, "", word))

    def pytest_sessionfinish(self, session, exitstatus):
        self.write(f"1..{self.count}")
        if self.count and not self.passed and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = EXIT_SKIPPED


def pytest_configure(config):
    config.pluginmanager.register(Tap(config))
