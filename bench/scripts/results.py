"""Reads the output of gpuring-bench --json."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    machine: dict[str, Any]
    results: list[Row]

    @property
    def on_device(self) -> bool:
        return bool(self.machine["memory"] == "device")

    @property
    def title(self) -> str:
        if not self.on_device:
            return "Host memory"
        return f"{self.machine['gpu']}, {'with' if self.machine['mps'] else 'without'} MPS"

    def rows(self, scenario: str, method: str | None = None) -> list[Row]:
        return [
            row
            for row in self.results
            if row["scenario"] == scenario and method in (None, row["method"])
        ]


def load(path: Path) -> Run:
    """Reads one file, or exits with the reason why it cannot."""
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        run = Run(document["machine"], document["results"])
        _ = run.title, run.rows("latency", "gpuring")
    except OSError as error:
        sys.exit(f"{path}: {error.strerror}")
    except (ValueError, KeyError, TypeError):
        sys.exit(f"{path}: not the output of gpuring-bench --json")
    return run
