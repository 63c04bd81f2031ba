#!/usr/bin/env python3
"""Holds the output of gpuring-bench --json against the project's targets, as a Markdown table."""

import argparse
import operator
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from results import Run, load

Measure = Callable[[Run], float]
RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    name: str
    measure: Measure
    relation: str
    bound: float


def value(scenario: str, method: str, field: str = "p50_us") -> Measure:
    return lambda run: float(run.rows(scenario, method)[0][field])


def ratio(scenario: str, method: str, rival: str, field: str = "p50_us") -> Measure:
    ours, theirs = value(scenario, method, field), value(scenario, rival, field)
    return lambda run: ours(run) / theirs(run)


def excess(scenario: str, rival: str, field: str) -> Measure:
    ours, theirs = value(scenario, "gpuring", field), value(scenario, rival, field)
    return lambda run: ours(run) - theirs(run)


def spread(scenario: str, method: str) -> Measure:
    def measure(run: Run) -> float:
        medians = sorted(float(row["p50_us"]) for row in run.rows(scenario, method))
        return medians[-1] / medians[0]

    return measure


def growth_with_slots(run: Run) -> float:
    rows = run.rows("slots")
    return float(rows[-1]["p50_us"] / rows[0]["p50_us"])


def case_values(run: Run, scenario: str, case: str, field: str) -> list[float]:
    return [float(row[field]) for row in run.rows(scenario) if row["case"] == case]


def growth(case: str) -> Measure:
    """The median at a scale case's larger size, over that at its smaller."""

    def measure(run: Run) -> float:
        medians = case_values(run, "scale", case, "p50_us")
        return medians[1] / medians[0]

    return measure


def with_many_rings(case: str, field: str = "p50_us") -> Measure:
    return lambda run: case_values(run, "rings", case, field)[0]


EARLY = ratio("latency", "gpuring-early", "floor")
RATE = "frames_per_s"
CPU = "consumer_cpu_percent"

UNDER_MPS = [
    Target("Gap, early mode ÷ floor", EARLY, "≤", 1.25),
    Target("Gap at 60 frames/s, µs", value("cadence", "gpuring"), "≤", 55),
    Target("Gap at 60 frames/s, early mode, µs", value("cadence", "gpuring-early"), "≤", 55),
]

# fmt: off
ON_DEVICE = [
    Target("Gap ÷ floor", ratio("latency", "gpuring", "floor"), "≤", 1.10),
    Target("Gap ÷ floor, p99", ratio("latency", "gpuring", "floor", "p99_us"), "≤", 1.25),
    Target("Gap, early mode ÷ floor", EARLY, "≤", 1.02),
    Target("Gap, worst ÷ best of 64 KB to 256 MB", spread("size", "gpuring"), "≤", 1.05),
    Target("Upload ÷ one process", ratio("upload", "gpuring", "one-process"), "≤", 1.20),
    Target("Context switches per upload", value("switches", "gpuring", "switches_per_frame"),
           "<", 0.05),
    Target("Context switches per frame of `gpuring send`",
           value("switches", "gpuring-send", "switches_per_frame"), "<", 0.05),
    Target("Throughput ÷ write-value", ratio("throughput", "gpuring", "write-value", RATE),
           "≥", 0.9),
    Target("Throughput ÷ stream-sync", ratio("throughput", "gpuring", "stream-sync", RATE), "≥", 7),
    Target("Publish flat out, µs above write-value",
           excess("throughput", "write-value", "publish_us"), "≤", 1),
    Target("Release flat out, µs above write-value",
           excess("throughput", "write-value", "release_us"), "≤", 1),
    Target("Publish with a wake-up, µs above same-calls",
           excess("latency", "same-calls", "publish_us"), "≤", 1),
    Target("Consumer at 60 frames/s, % of a CPU", value("cpu", "gpuring", CPU), "≤", 3),
    Target("Gap at 60 frames/s ÷ floor", ratio("cadence", "gpuring", "floor"), "≤", 1.30),
    Target("Gap at 60 frames/s, early mode ÷ floor", ratio("cadence", "gpuring-early", "floor"),
           "≤", 1.02),
    Target("Consumer that wakes ahead, % of a CPU", value("cadence", "gpuring", CPU), "≤", 3.5),
]

ON_HOST = [
    Target("Gap ÷ iceoryx", ratio("latency", "gpuring", "iceoryx"), "<", 1),
    Target("Gap ÷ bare counter", ratio("latency", "gpuring", "floor"), "≤", 3),
]

ON_BOTH = [
    Target("Wake-ups a second on an idle ring", value("idle", "gpuring", "wakeups_per_s"), "≤", 0),
    Target("Attach, µs", value("attach", "gpuring"), "≤", 5000),
    Target("Control block, bytes", value("slots", "gpuring", "control_bytes"), "≤", 1 << 20),
    Target("Bytes grown over 10 million frames", value("soak", "gpuring", "growth_bytes"),
           "≤", 1 << 16),
    Target("Time per frame, 1,000 ÷ 10 slots", growth_with_slots, "≤", 1.10),
    Target("Time per frame, 4,096 ÷ 16 slots, half held", growth("half-held"), "≤", 2),
    Target("Time per frame, 4,096 ÷ 16 slots, stage backlog", growth("stage-backlog"), "≤", 2),
    Target("Publish, 60 ÷ 1 idle workers", growth("idle-workers"), "≤", 2),
    Target("Open and close, 300 ÷ 30 attachments", growth("open-close"), "≤", 10),
    Target("256 rings: wake-ups a second", with_many_rings("idle", "wakeups_per_s"), "≤", 0),
    Target("256 rings: closing them all, µs", with_many_rings("close"), "<", 500_000),
    Target("256 rings: a kill noticed on all, µs", with_many_rings("kill"), "≤", 20_000),
]
# fmt: on


def targets_of(run: Run) -> list[Target]:
    if run.machine["mps"]:
        return UNDER_MPS
    return (ON_DEVICE if run.on_device else ON_HOST) + ON_BOTH


def number(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 100 or not amount else f"{amount:.2f}"


def table(run: Run) -> str:
    lines = [f"| {run.title} | Target | Measured | |", "|---|--:|--:|---|"]
    for target in targets_of(run):
        try:
            measured = target.measure(run)
        except LookupError:
            shown, outcome = "", "not run"
        else:
            holds = RELATIONS[target.relation](measured, target.bound)
            shown, outcome = number(measured), "holds" if holds else "**missed**"
        goal = f"{target.relation} {number(target.bound)}"
        lines.append(f"| {target.name} | {goal} | {shown} | {outcome} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON")
    print("\n\n".join(table(load(path)) for path in parser.parse_args().files))


if __name__ == "__main__":
    main()
