"""Fills the package's folder with bin/, lib/ and include/, laid out as by `make install`."""

import re
import shutil
import struct
from pathlib import Path

from .targets import LIBRARY, SYSTEM_LIBRARIES, Targets

FOLDERS = ("bin", "lib", "include")


def install_library(targets: Targets, prefix: Path, version: str) -> Path:
    """Installs what C and CMake users need, and gives the library's path."""
    flags = targets.setting(LIBRARY, "LDFLAGS")
    current, _, age = map(int, flags[flags.index("-version-info") + 1].split(":"))
    library = prefix / f"lib/libgpuring.so.{current - age}"
    script = [flag for flag in flags if flag.startswith("-Wl,")]
    targets.link(LIBRARY, library, "-shared", f"-Wl,-soname,{library.name}", *script)
    # A wheel cannot hold a symbolic link, and the linker takes this in place of one.
    (prefix / "lib/libgpuring.so").write_text(f"INPUT({library.name})\n")

    (prefix / "include").mkdir()
    for header in Path("include").glob("gpuring*"):
        shutil.copyfile(header, prefix / "include" / header.name)

    for template in Path("src/cmake").glob("*.cmake.in"):
        # These files find a tree that has moved, so any prefix will do.
        _fill_in(
            template,
            prefix / "lib/cmake/gpuring",
            cmakedir="/wheel/lib/cmake/gpuring",
            libdir="/wheel/lib",
            includedir="/wheel/include",
            soname=library.name,
            libs="",
            version=version,
            pointer_size=str(struct.calcsize("P")),
        )
    description = _fill_in(
        Path("src/lib/gpuring.pc.in"),
        prefix / "lib/pkgconfig",
        prefix="${pcfiledir}/../..",
        exec_prefix="${prefix}",
        libdir="${prefix}/lib",
        includedir="${prefix}/include",
        PACKAGE_VERSION=version,
        LIBS=" ".join(SYSTEM_LIBRARIES),
    )
    # nvcc refuses -Wl.
    text = description.read_text().replace("Libs:", "Libs: -Xlinker -rpath=${libdir}")
    description.write_text(text)
    return library


def install_tool(targets: Targets, prefix: Path, library: Path) -> None:
    def link(target: Path, output: Path, way_to_library: str, *flags: str) -> None:
        # The old kind of path comes before LD_LIBRARY_PATH, which may have another libgpuring.
        search = f"-Wl,--disable-new-dtags,-rpath,$ORIGIN/{way_to_library}"
        targets.link(target, output, str(library), search, *flags)

    _write_page(targets.work / "page.inc")
    for program in targets.listed("bin_PROGRAMS"):
        link(program, prefix / "bin" / program.name, "../lib")

    exports = targets.work / "module.map"
    exports.write_text("{ global: gpuring_*; local: *; };\n")
    for module in targets.listed("pkglib_LTLIBRARIES"):
        output = prefix / f"lib/gpuring/{module.stem}.so"
        link(module, output, "..", "-shared", f"-Wl,--version-script={exports}")


def _fill_in(template: Path, folder: Path, **values: str) -> Path:
    output = folder / template.stem
    folder.mkdir(parents=True, exist_ok=True)
    text = re.sub(r"([%@])(\w+)\1", lambda match: values[match[2]], template.read_text())
    output.write_text(text)
    return output


def _write_page(output: Path) -> None:
    """As the rule for page.inc in src/serve/Makefile.am."""
    folder = Path("src/serve/page")
    page = re.sub(
        rb"(?m)^[ \t]*@include +(\S+).*\n",
        lambda match: (folder / match[1].decode()).read_bytes(),
        (folder / "page.html").read_bytes(),
    )
    output.write_text(",".join(map(str, page)) + ",\n")
