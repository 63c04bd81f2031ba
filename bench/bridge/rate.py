#!/usr/bin/env python3
"""Compares the bridge's transports, and bare UCX, on loopback, for frames of 1080p NV12.

    bench/bridge/rate.py BUILD host|device [ROUNDS]

All take turns in each round. A ratio is the median of the rounds' own, with their range.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

PATIENCE = 60  # seconds
# The bridge's own tuning, which bare UCX gets too.
TUNING = {
    "UCX_TCP_TX_SEG_SIZE": "512K",
    "UCX_TCP_RX_SEG_SIZE": "512K",
    "UCX_RNDV_FRAG_ALLOC_COUNT": "host:128,cuda:4",
}


class Method(NamedTuple):
    flags: list[str] | None  # of both ends of the bridge, or None for bare UCX
    ucx_transports: str
    rivals: list[str]


TCP = "tcp,cuda_copy"
METHODS = {
    "bare UCX, TCP": Method(None, TCP, []),
    "--ucx, TCP": Method(["--ucx"], TCP, ["bare UCX, TCP"]),
    "TLS": Method([], TCP, ["bare UCX, TCP", "--ucx, TCP"]),
    "bare UCX, its choice": Method(None, "all", []),
    "--ucx, its choice": Method(["--ucx"], "all", ["bare UCX, its choice"]),
}


def run_ends(build: Path, method: str, memory: str) -> float:
    command = [str(build / "bench/bridge/ends"), method, memory]
    return float(subprocess.check_output(command, timeout=PATIENCE).splitlines()[-1])


def bridge_rate(build: Path, memory: str, flags: list[str]) -> float:
    tool = str(build / "src/cli/gpuring")
    export = [tool, "export", "near", "--listen", "127.0.0.1:0", *flags]
    with subprocess.Popen(export, stderr=subprocess.PIPE, text=True) as exporter:
        assert exporter.stderr
        found = (re.search(r"listening on (\S+)", line) for line in exporter.stderr)
        address = next(match[1] for match in found if match)
        options = ["--as", "far", "--memory", memory, "--wait-consumers", "1"]
        command = [tool, "import", address, "near", *options, *flags]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as importer:
            try:
                return run_ends(build, "bridge", memory)
            finally:
                importer.terminate()
                exporter.terminate()


def rate(build: Path, memory: str, method: Method) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TUNING, UCX_TLS=method.ucx_transports)
        os.environ.update(GPURING_DIR=folder, XDG_CONFIG_HOME=folder)
        if method.flags is None:
            return run_ends(build, "bare", memory)
        return bridge_rate(build, memory, method.flags)


def main(build: str, memory: str, rounds: str = "5") -> None:
    results = [
        {name: rate(Path(build), memory, method) for name, method in METHODS.items()}
        for _ in range(int(rounds))
    ]
    print(f"{memory + ' rings':22}{'frames/s':>9}  ratio (range)")
    for name, method in METHODS.items():
        line = f"{name:22}{statistics.median(rates[name] for rates in results):9.0f}"
        for rival in method.rivals:
            ratios = [rates[name] / rates[rival] for rates in results]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            line += f"  {statistics.median(ratios):.2f} ({spread}) of {rival};"
        print(line.rstrip(";"))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
