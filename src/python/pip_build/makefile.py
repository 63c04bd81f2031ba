"""Reads the variables of a Makefile.am, so that pip builds from the same lists as make."""

import re
from collections.abc import Mapping
from pathlib import Path

REFERENCE = re.compile(r"\$\((\w+)\)")


class Makefile:
    """Knows assignments, `if`, `include` and plain references. Rules and functions are left alone.

    `found` has what configure would substitute, and "1" for each condition that holds.
    """

    def __init__(self, folder: Path, found: Mapping[str, str]) -> None:
        self.folder = folder
        self._values = {**found, "srcdir": str(folder), "top_srcdir": ".", "top_builddir": "."}
        self._read(folder / "Makefile.am")

    def words(self, *names: str) -> list[str]:
        """Gives the first of these variables that is set."""
        name = next((name for name in names if name in self._values), "")
        return self._expand(self._values.get(name, "")).split()

    def _expand(self, text: str) -> str:
        return REFERENCE.sub(lambda match: self._expand(self._values.get(match[1], "")), text)

    def _read(self, path: Path) -> None:
        conditions: list[bool] = []
        for line in path.read_text("utf-8").replace("\\\n", " ").splitlines():
            if match := re.match(r"if (!?)(\w+)", line):
                conditions.append((self._values.get(match[2]) == "1") != bool(match[1]))
            elif re.match(r"else\b", line):
                conditions[-1] = not conditions[-1]
            elif re.match(r"endif\b", line):
                conditions.pop()
            elif not all(conditions):
                continue
            elif match := re.match(r"include (\S+)", line):
                self._read(Path(self._expand(match[1])))
            elif match := re.match(r"(\w+) *(\+?)=([^#]*)", line):
                before = self._values.get(match[1], "") if match[2] else ""
                self._values[match[1]] = f"{before} {match[3]}".strip()
