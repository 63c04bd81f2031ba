"""gpuring trace. perfetto.py gives its files to Perfetto."""

import collections
import itertools
import json
import re
import signal
import statistics

from harness import eventually
from steps import HOSTILE, Step, service


class Trace:
    def __init__(self, data):
        self.events = json.loads(data)
        self.names = {
            event["tid"]: event["args"]["name"]
            for event in self.events
            if event["name"] == "thread_name"
        }
        self.tracks = collections.defaultdict(list)
        for event in self.events:
            if event["ph"] == "X":
                self.tracks[event["tid"]].append(event)
        for slices in self.tracks.values():
            slices.sort(key=lambda each: each["ts"])
            assert all(a["ts"] + a["dur"] < b["ts"] for a, b in itertools.pairwise(slices))

    def slices(self, name):
        return [each for slices in self.tracks.values() for each in slices if each["name"] == name]

    def arrows(self):
        """The name of each, and the slices that it joins."""
        ends = collections.defaultdict(dict)
        for end in (event for event in self.events if event["ph"] in "sf"):
            (around,) = (
                each for each in self.tracks[end["tid"]] if 0 < end["ts"] - each["ts"] < each["dur"]
            )
            ends[end["id"], end["name"]][end["ph"]] = around
        return [(name, pair["s"], pair["f"]) for (_, name), pair in ends.items()]


def trace_until(tool, text, count, *names):
    tracer = tool.start("trace", *names, "-o", "trace.json")
    eventually(lambda: tool.read("trace.json").count(text) >= count)
    return tracer


def test_each_member_has_a_track_and_each_hand_off_an_arrow(host):
    service(host)
    Step(host, HOSTILE, "boxes", keep=1, guess=1, out=HOSTILE)
    assert "missed 0" in trace_until(host, b'"hand-off"', 300).interrupt()
    trace = Trace(host.read("trace.json"))
    arrows = trace.arrows()
    assert {(name, trace.names[a["tid"]], trace.names[b["tid"]]) for name, a, b in arrows} == {
        ("hand-off", "cam: camera (producer)", "cam: blur (stage 0)"),
        ("hand-off", "cam: blur (stage 0)", "cam: detect (lossless)"),
        ("origin", "cam: detect (lossless)", "boxes: detect (producer)"),
        ("hand-off", "boxes: detect (producer)", "boxes: classify (worker)"),
        ("hand-off", "boxes: detect (producer)", f"boxes: {HOSTILE} (lossless)"),
        ("guess", f"boxes: {HOSTILE} (lossless)", f"{HOSTILE}: {HOSTILE} (producer)"),
        ("origin", "boxes: classify (worker)", "classes: classify (producer)"),
        ("hand-off", "classes: classify (producer)", "classes: view (lossless)"),
    }
    for name, a, b in arrows:
        if name == "hand-off":
            assert a["args"]["sequence"] == b["args"]["sequence"]
        elif name == "origin":
            first = a["args"].get("origin_sequence", a["args"]["sequence"])
            assert (b["args"]["origin_ring"], b["args"]["origin_sequence"]) == ("cam", first)
    assert len(trace.slices("change")) - 5 <= sum(b["name"] == "change" for _, _, b in arrows)
    assert [each for each in trace.slices("read") if "unfinished" in each["args"]]


def test_calls_are_traced_although_their_rings_start_with_a_dot(host):
    Step(host, "model", serves="model")
    Step(host, "camera", out="cam", period=10_000, slots=100)
    Step(host, "detect", "cam", calls="model", out="boxes")
    trace_until(host, b'"change"', 3).interrupt()
    names = Trace(host.read("trace.json")).names.values()
    assert any(re.fullmatch(r"\.call\.model\.\w+: model \(stage 0\)", name) for name in names)


def test_a_stopped_tracer_holds_nobody_up_and_counts_what_it_missed(host):
    Step(host, "camera", out="cam", period=200)
    tracer = trace_until(host, b'"write"', 1, "c*")
    tracer.pause()
    published = host.stat()["published"]
    host.ring_when(lambda ring: ring["published"] > published + 1000)
    tracer.send_signal(signal.SIGCONT)
    eventually(lambda: b'"missed"' in host.read("trace.json"))
    missed = int(re.search(r"missed (\d+)", tracer.interrupt())[1])

    trace = Trace(host.read("trace.json"))
    numbers = [
        each["args"]["sequence"] for each in trace.slices("write") if "sequence" in each["args"]
    ]
    assert 700 < missed == max(numbers) - min(numbers) + 1 - len(numbers)
    assert missed == sum(event["args"]["holds"] for event in trace.events if event["ph"] == "i")


def test_a_killed_tracer_leaves_whole_events_of_rings_that_came_later(host):
    tracer = host.start("trace", "-o", "trace.json")
    eventually(lambda: host.read("trace.json"))
    Step(host, "camera", out="cam", period=1000, count=50)
    eventually(lambda: b'"sequence": 49' in host.read("trace.json"))
    tracer.kill()
    writes = Trace(host.read("trace.json") + b"]").slices("write")
    assert [each["args"]["sequence"] for each in writes] == list(range(50))


def test_the_file_is_kept_unless_told_otherwise(host):
    host.file("trace.json", b"mine")
    assert "--overwrite" in host.run("trace", "-o", "trace.json", code=1).messages
    assert host.read("trace.json") == b"mine"
    host.run("trace", "-o", "trace.json", "--overwrite", "--seconds", 0)
    assert json.loads(host.read("trace.json")) == []
    assert "-o FILE" in host.run("trace", code=2).messages


def test_planted_gpu_work_appears_with_its_length(device, request):
    """The test driver's work is a thread's sleep, so only a real GPU can be judged closely."""
    is_real = bool(request.node.get_closest_marker("gpu"))
    planted = 200 if is_real else 5000
    Step(device, "camera", out="cam", period=planted * 4, gpu=planted)
    tracer = trace_until(device, b'"GPU write"', 1000 if is_real else 20)
    tracer.send_signal(signal.SIGINT)
    tracer.finish()
    work = Trace(device.read("trace.json")).slices("GPU write")
    lengths = [each["dur"] for each in work]
    ends = [each["dur"] + each["args"].get("finished_within_us", 0) for each in work]
    low, *_, high = statistics.quantiles(lengths, n=20)
    print(
        f"{planted} us of work: median {statistics.median(lengths):.1f}, 5% {low:.1f}, 95% {high:.1f}"
    )
    if is_real:
        assert abs(statistics.median(lengths) - planted) <= 20
    else:
        assert statistics.median(ends) >= planted / 2 and max(lengths) > 0


def test_gpu_reads_appear(device):
    Step(device, "camera", out="cam", period=10_000)
    Step(device, "view", "cam", gpu=1000)
    tracer = trace_until(device, b'"GPU read"', 5)
    tracer.send_signal(signal.SIGINT)
    tracer.finish()
    trace = Trace(device.read("trace.json"))
    assert {trace.names[each["tid"]] for each in trace.slices("GPU read")} == {
        "cam: view (lossless) GPU"
    }
