"""Compiles and links the targets of the Makefile.am files, as make and libtool would."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .makefile import Makefile

LIBRARY = Path("src/lib/libgpuring.la")
SYSTEM_LIBRARIES = ["-pthread", "-ldl", "-lrt"]  # outside libc.so before glibc 2.34


def user_flags(*names: str) -> list[str]:
    return [flag for name in names for flag in shlex.split(os.environ.get(name, ""))]


class Targets:
    """A target is named by its place in a build tree, such as src/cli/gpuring."""

    def __init__(self, compiler: list[str], work: Path, version: str, found: Mapping[str, str]):
        self.compiler, self.work = compiler, work
        defines = [f"-D{name}={value}" for name, value in found.items() if name.startswith("HAVE_")]
        self._flags = ["-fPIC", f"-I{work}", f'-DPACKAGE_VERSION="{version}"', *defines]
        self._found = {
            **found,
            "GPURING_CPPFLAGS": "-D_GNU_SOURCE -Iinclude",
            "GPURING_CFLAGS": "-std=c11 -pthread",
            "HAVE_PYTHON_HEADERS": "1",
        }
        self._objects: dict[Path, list[str]] = {}

    def listed(self, variable: str) -> list[Path]:
        """Gives the targets that a variable such as bin_PROGRAMS names, in all of src/."""
        folders = sorted(path.parent for path in Path("src").glob("*/Makefile.am"))
        makefiles = [Makefile(folder, self._found) for folder in folders]
        return [file.folder / name for file in makefiles for name in file.words(variable)]

    def setting(self, target: Path, kind: str) -> list[str]:
        name = re.sub(r"\W", "_", target.name)
        return Makefile(target.parent, self._found).words(f"{name}_{kind}", f"AM_{kind}")

    def sources(self, target: Path) -> list[Path]:
        names = self.setting(target, "SOURCES")
        return [target.parent / name for name in names if name.endswith(".c")]

    def objects(self, target: Path) -> list[str]:
        if target not in self._objects:
            flags = shlex.split(
                " ".join(self.setting(target, "CPPFLAGS") + self.setting(target, "CFLAGS"))
            )
            command = [*self.compiler, *self._flags, *flags, "-c"]
            with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
                made = pool.map(lambda source: self._compile(command, source), self.sources(target))
                self._objects[target] = list(made)
        return self._objects[target]

    def link(self, target: Path, output: Path, *flags: str) -> None:
        inputs = self._inputs(target)
        # A library outside the system's folders must be found at run time too.
        paths = [f"-Wl,-rpath,{flag[2:]}" for flag in inputs if flag.startswith("-L")]
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [*self.compiler, "-o", str(output), "-Wl,--as-needed", *inputs, *flags, *paths]
        subprocess.run([*command, *user_flags("LDFLAGS"), *SYSTEM_LIBRARIES], check=True)

    def _compile(self, command: list[str], source: Path) -> str:
        output = self.work / source.with_suffix(".o")
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, str(source), "-o", str(output)], check=True)
        return str(output)

    def _inputs(self, target: Path) -> list[str]:
        """Gives objects and then flags, for a target and its helper libraries but not libgpuring."""
        inputs = list(self.objects(target))
        for word in self.setting(target, "LIBADD") + self.setting(target, "LDADD"):
            helper = Path(word) if "/" in word else target.parent / word
            if not word.endswith(".la"):
                inputs.append(word)
            elif helper != LIBRARY:
                inputs += self._inputs(helper)
        objects = dict.fromkeys(word for word in inputs if word.endswith(".o"))
        return [*objects, *(word for word in inputs if word not in objects)]
