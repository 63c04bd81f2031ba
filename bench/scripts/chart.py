#!/usr/bin/env python3
"""Draws the output of gpuring-bench --json: one SVG a scenario, with a panel for each file."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

OURS, RIVAL, REFERENCE = "#1668b0", "#9a9a9a", "#d3d3d3"
REFERENCES = ("floor", "one-process")
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, and the file small
    "svg.hashsalt": "gpuring",  # the same data gives the same file
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    machine: dict[str, Any]
    results: list[Row]

    @property
    def title(self) -> str:
        if self.machine["memory"] != "device":
            return "Host memory"
        return f"{self.machine['gpu']}, {'with' if self.machine['mps'] else 'without'} MPS"

    def rows(self, scenario: str) -> list[Row]:
        return [row for row in self.results if row["scenario"] == scenario]


def load(path: Path) -> Run:
    """Reads one file, or exits with the reason why it cannot."""
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        run = Run(document["machine"], document["results"])
        _ = run.title, run.rows("latency")
    except OSError as error:
        sys.exit(f"{path}: {error.strerror}")
    except (ValueError, KeyError, TypeError):
        sys.exit(f"{path}: not the output of gpuring-bench --json")
    return run


def colour(method: str) -> str:
    if method.startswith("gpuring"):
        return OURS
    return REFERENCE if method in REFERENCES else RIVAL


def number(amount: float) -> str:
    return (
        f"{amount:,.0f}" if amount >= 100 else f"{amount:.1f}" if amount >= 2 else f"{amount:.2f}"
    )


def bars(axes: Axes, rows: list[Row], field: str, label: Callable[[Row], str]) -> None:
    methods = [row["method"] for row in rows]
    lengths = [row[field] for row in rows]
    drawn = axes.barh(methods, lengths, color=[colour(method) for method in methods])
    axes.bar_label(drawn, [label(row) for row in rows], padding=3)
    axes.set_xlim(0, 1.4 * max(lengths))
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)


def times(what: str) -> Callable[[Axes, list[Row]], None]:
    def draw(axes: Axes, rows: list[Row]) -> None:
        rows = sorted(rows, key=lambda row: row["p50_us"])
        bars(
            axes,
            rows,
            "p50_us",
            lambda row: f"{number(row['p50_us'])} ({number(row['p99_us'])})",
        )
        axes.set_xlabel(f"{what}, µs: median (p99)")

    return draw


def rates(axes: Axes, rows: list[Row]) -> None:
    rows = sorted(rows, key=lambda row: -row["frames_per_s"])
    bars(axes, rows, "frames_per_s", lambda row: number(row["frames_per_s"]))
    axes.set_xlabel("frames a second")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.locator_params(axis="x", nbins=4)


def curves(field: str, tick: Callable[[int], str]) -> Callable[[Axes, list[Row]], None]:
    def draw(axes: Axes, rows: list[Row]) -> None:
        for method, marker in zip(dict.fromkeys(row["method"] for row in rows), "osx^vD"):
            own = [row for row in rows if row["method"] == method]
            points = [row[field] for row in own], [row["p50_us"] for row in own]
            axes.loglog(*points, marker=marker, fillstyle="none", linewidth=1, label=method)
        steps = sorted({row[field] for row in rows})
        axes.set_xticks(steps, [tick(step) for step in steps])
        axes.xaxis.set_minor_locator(NullLocator())
        for set_formatter in (
            axes.yaxis.set_major_formatter,
            axes.yaxis.set_minor_formatter,
        ):
            set_formatter(lambda y, _: f"{y:,g}" if f"{y:e}"[0] in "125" else "")
        axes.set_xlabel(field)
        axes.set_ylabel("median gap, µs")
        axes.legend(frameon=False)

    return draw


def size(count: int) -> str:
    return f"{count / 2**20:.0f} MB" if count >= 2**20 else f"{count / 2**10:.0f} KB"


CHARTS = {
    "latency": times("Gap from producer to consumer"),
    "upload": times("From upload to result"),
    "busy": times("Gap on a busy GPU"),
    "throughput": rates,
    "fanout": curves("consumers", str),
    "size": curves("bytes", size),
}


def chart(scenario: str, runs: list[Run]) -> Figure:
    figure = Figure(figsize=(4.6 * len(runs), 3), layout="constrained")
    for index, run in enumerate(runs, 1):
        axes = figure.add_subplot(1, len(runs), index)
        axes.set_title(run.title, loc="left")
        CHARTS[scenario](axes, run.rows(scenario))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="DIRECTORY")
    arguments = parser.parse_args()
    runs = [load(path) for path in arguments.files]
    matplotlib.style.use(STYLE)
    for scenario in CHARTS:
        if measured := [run for run in runs if run.rows(scenario)]:
            path = arguments.output / f"{scenario}.svg"
            try:
                arguments.output.mkdir(parents=True, exist_ok=True)
                chart(scenario, measured).savefig(path, metadata={"Date": None, "Creator": None})
            except OSError as error:
                sys.exit(f"{path}: {error.strerror}")
            print(path)


if __name__ == "__main__":
    main()
