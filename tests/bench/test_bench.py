"""gpuring-bench works and tells the truth. Nothing here asserts on speed."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

BUILD = Path(os.environ["BUILD"])
SCRIPTS = Path(__file__).resolve().parents[2] / "bench/scripts"
BENCH = BUILD / "bench/gpuring-bench"
TEST_DRIVER = {
    "LD_LIBRARY_PATH": str(BUILD / "tests/fake-cuda/.libs"),
    "LD_PRELOAD": str(BUILD / "tests/bench/.libs/kernels.so"),
}
NO_GPU = TEST_DRIVER | {"TEST_DRIVER_GPUS": "0"}
RING = ["gpuring", "gpuring-early", "gpuring-spin"]
CADENCE = ["gpuring-graph", "gpuring-stage"]
RIVALS = [
    "floor",
    "write-value",
    "write-wake",
    "same-calls",
    "stream-sync",
    "host-copy",
    "one-process",
]
ON_BOTH = {
    "latency",
    "throughput",
    "fanout",
    "size",
    "cpu",
    "cadence",
    "idle",
    "attach",
    "growth",
    "slots",
    "soak",
    "scale",
    "rings",
}
ON_DEVICE = ON_BOTH | {"upload", "busy", "jitter", "switches", "batch"}


@pytest.fixture(scope="module", autouse=True)
def rings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        directory = tmp_path_factory.mktemp("rings")
        patch.setenv("GPURING_DIR", str(directory))
        patch.setenv("PATH", str(BUILD / "src/cli"), prepend=os.pathsep)
        yield directory


def run(*command, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    environment = os.environ | (env or {})
    return subprocess.run(command, env=environment, text=True, timeout=300, check=False, **options)


def only(*methods):
    return [f"--method={method}" for method in methods]


def measure(*arguments, env=None, status=0):
    done = run(BENCH, "--quick", "--json", *arguments, env=env)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def methods(entries, scenario):
    return [entry["method"] for entry in entries if entry["scenario"] == scenario]


@pytest.fixture(scope="module")
def host():
    return measure("--memory=host", "all")


@pytest.fixture(scope="module")
def device():
    """Everything but ipc-event, whose calls the test driver lacks."""
    chosen = only(*RING, *RIVALS, "gpuring-send", "gpuring-kernel", *CADENCE)
    return measure("--memory=device", *chosen, "all", env=TEST_DRIVER)


def test_every_host_scenario_runs(host):
    assert host["machine"]["memory"] == "host"
    assert host["machine"]["mps"] is False
    assert {entry["scenario"] for entry in host["results"] + host["skipped"]} == ON_BOTH
    assert {"gpuring", "gpuring-sleep", "floor", "socket"} <= set(
        methods(host["results"], "latency")
    )


def test_iceoryx_runs(host):
    for entry in host["skipped"]:
        if entry["method"] == "iceoryx":
            pytest.skip(entry["reason"])
    assert "iceoryx" in methods(host["results"], "latency")


def test_every_device_scenario_runs(device):
    assert device["machine"]["gpu"] == "Test GPU 0"
    assert {entry["scenario"] for entry in device["results"]} == ON_DEVICE
    assert methods(device["results"], "latency") == RING + RIVALS
    assert methods(device["results"], "cadence") == [*RING, *CADENCE, "floor"] * 4
    assert methods(device["results"], "switches") == [
        "gpuring",
        "gpuring-send",
        "gpuring-kernel",
    ]


@pytest.mark.parametrize("memory", ["host", "device"])
def test_figures_are_consistent(memory, request):
    streamed = [row for row in request.getfixturevalue(memory)["results"] if "drops" in row]
    assert streamed
    for row in streamed:
        assert 0 < row["p50_us"] <= row["p99_us"] <= row["p999_us"] <= row["max_us"], row
        assert row["frames"] >= 5 and row["drops"] == 0, row
        if row["period_us"]:
            assert row["result_p50_us"] >= row["p50_us"], row


def rows(report, scenario):
    return [row for row in report["results"] if row["scenario"] == scenario]


@pytest.mark.parametrize("memory", ["host", "device"])
def test_each_scale_case_reports_two_sizes(memory, request):
    found = rows(request.getfixturevalue(memory), "scale")
    sizes = ["slots", "consumers", "attachments"]
    assert [(row["case"], key, row[key]) for row in found for key in sizes if key in row] == [
        (case, key, size)
        for case, key, pair in [
            ("plain", "slots", (16, 4096)),
            ("half-held", "slots", (16, 4096)),
            ("stage-backlog", "slots", (16, 4096)),
            ("idle-workers", "consumers", (1, 6)),
            ("open-close", "attachments", (3, 10)),
        ]
        for size in pair
    ]
    assert all(0 < row["p50_us"] <= row["max_us"] for row in found)


def test_each_batch_case_is_timed_beside_its_floor(device):
    found = rows(device, "batch")
    assert [(row["case"], row["method"]) for row in found] == [
        ("kernel", "gpuring"),
        ("kernel", "floor"),
        ("antialias", "gpuring"),
        ("pq", "gpuring"),
        ("hlg", "gpuring"),
        ("stream", "gpuring"),
        ("cpu", "gpuring"),
        ("pinned-rings", "gpuring"),
        ("pinned-rings", "floor"),
        ("host-rings", "gpuring"),
    ]
    assert all(row["rings"] == 16 and row["p50_us"] <= row["max_us"] > 0 for row in found)


@pytest.mark.parametrize("memory", ["host", "device"])
def test_growth_is_timed_for_both_sides(memory, request):
    found = rows(request.getfixturevalue(memory), "growth")
    assert [(row["bytes"], row["slots"], row["case"]) for row in found] == [
        (size, 10, case) for size in (65536, 3110400) for case in ("reserve", "acquire")
    ]
    assert all(row["p50_us"] <= row["max_us"] > 0 for row in found)


def test_many_rings_are_counted_and_timed(host):
    idle, kill, close = rows(host, "rings")
    assert [row["case"] for row in (idle, kill, close)] == ["idle", "kill", "close"]
    assert idle["rings"] == close["rings"] == kill["rings"] == 8
    assert idle["threads"] >= 2 and idle["descriptors"] > 2 * idle["rings"]
    assert idle["wakeups_per_s"] >= 0 and idle["p50_us"] is None
    # A difference of two clock readings, the wrong way round, would pass any deadline.
    assert 0 < close["p50_us"] < 300e6 and 0 < kill["p50_us"] < 300e6


def test_the_table_names_each_case():
    lines = run(BENCH, "--quick", "--memory=host", "rings").stdout.splitlines()
    heading, *found = (line.split() for line in lines[-4:])
    assert [row[1] for row in (heading, *found)] == ["case", "idle", "kill", "close"]
    assert all(len(row) == len(heading) for row in found)


def rings_with_descriptors(soft, hard):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    done = run(BENCH, "--quick", "--json", "--memory=host", "rings", preexec_fn=limit)
    return json.loads(done.stdout)


def test_the_soft_descriptor_limit_is_raised():
    assert rows(rings_with_descriptors(16, 1024), "rings")[0]["descriptors"] > 16


def test_too_few_descriptors_give_no_figure(rings):
    report = rings_with_descriptors(16, 16)
    assert not report["results"] and methods(report["failed"], "rings") == ["gpuring"]
    assert not list(rings.iterdir())


@pytest.mark.gpu
def test_every_scenario_runs_on_a_real_gpu():
    done = run(BENCH, "--quick", "--json", "--memory=device", "all")
    if (done.returncode, done.stdout) == (1, ""):
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    assert "ipc-event" in methods(json.loads(done.stdout)["results"], "latency")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("corrupt", "1 frames arrived with wrong bytes"), ("crash", "")],
)
def test_a_fault_gives_no_figure_and_the_run_goes_on(fault, reason):
    env = TEST_DRIVER | {"BENCH_FAULT": fault}
    report = measure(*only("gpuring", "floor"), "latency", "attach", env=env, status=1)
    assert methods(report["failed"], "latency") == ["gpuring", "floor"]
    assert all(reason in entry["reason"] for entry in report["failed"])
    assert [row["scenario"] for row in report["results"]] == ["attach"]


def test_a_missing_driver_call_is_named():
    report = measure(*only("ipc-event"), "latency", env=TEST_DRIVER, status=1)
    assert "cuIpcGetMemHandle" in report["failed"][0]["reason"]


@pytest.mark.parametrize(("knob", "words"), [({}, "MPS off"), ({"TEST_DRIVER_MPS": "1"}, "MPS on")])
def test_the_table_says_whether_mps_is_on(knob, words):
    env = TEST_DRIVER | knob
    lines = run(BENCH, "--quick", *only("gpuring"), "latency", env=env).stdout.splitlines()
    assert words in lines[0]
    heading, row = lines[-2].split(), lines[-1].split()
    assert heading[:5] == ["method", "p50", "p99", "p99.9", "max"]
    assert row[0] == "gpuring" and len(row) == len(heading)


def test_without_a_gpu_auto_says_so_and_device_fails():
    done = run(BENCH, "--quick", "--json", "attach", "upload", env=NO_GPU)
    assert done.returncode == 0 and "using host memory" in done.stderr
    assert methods(json.loads(done.stdout)["skipped"], "upload") == ["all"]
    done = run(BENCH, "--memory=device", env=NO_GPU)
    assert (done.returncode, done.stdout) == (1, "") and done.stderr


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("--rounds=0", "not '0'"),
        ("--rounds=1001", "not '1001'"),
        ("--rounds=2x", "not '2x'"),
        ("--rounds", "--rounds needs a value"),
        ("--memory=x", "not 'x'"),
        ("--method=x", "no method is called 'x'"),
        ("-x", "unknown option -x"),
        ("x", "no scenario is called 'x'"),
    ],
)
def test_bad_usage_is_named(argument, words):
    done = run(BENCH, argument)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr and "Try 'gpuring-bench --help'" in done.stderr


def test_the_help_lists_every_scenario():
    done = run(BENCH, "--help")
    assert done.returncode == 0 and done.stdout.startswith("Usage: gpuring-bench [OPTION]")
    assert ON_DEVICE <= {line.split()[0] for line in done.stdout.splitlines() if line}
    assert "float16 tensor\n" in done.stdout  # the last title is whole


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = run(BENCH, "--quick", "--memory=host", "attach", stdout=full)
    assert done.returncode == 1 and "cannot write" in done.stderr


@pytest.mark.parametrize(
    ("method", "scenario"), [("gpuring-sleep", "latency"), ("gpuring", "rings")]
)
def test_a_signal_ends_every_worker(method, scenario, rings):
    command = [
        BENCH,
        "--memory=host",
        "--rounds=1000",
        *only(method),
        scenario,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as bench:
        deadline = time.monotonic() + 60
        while (
            not any(path.is_socket() for path in rings.rglob("*")) and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        bench.terminate()
        bench.communicate(timeout=60)  # every worker holds stderr open
    assert bench.returncode == -signal.SIGTERM
    assert not list(rings.iterdir())


def script(name, tmp_path, *reports, options=()):
    paths = [tmp_path / f"{index}.json" for index in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(json.dumps(report))
    return run(sys.executable, "-B", SCRIPTS / name, *paths, *options)


def test_other_json_is_refused(tmp_path):
    pytest.importorskip("matplotlib")
    done = script("chart.py", tmp_path, {"results": []}, options=["-o", tmp_path / "charts"])
    assert done.returncode == 1 and "not the output of gpuring-bench" in done.stderr


def test_charts_are_drawn(device, host, tmp_path):
    pytest.importorskip("matplotlib")
    done = script("chart.py", tmp_path, device, host, options=["-o", tmp_path / "charts"])
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == 6
    words = set(ElementTree.parse(tmp_path / "charts/latency.svg").getroot().itertext())
    assert {
        "Host memory",
        "Test GPU 0, without MPS",
        "gpuring-early",
        "socket",
    } <= words
