"""The installed headers and library: what programs built against them come to rely on."""

import re
import sys
from pathlib import Path

import abi
import pytest


def test_the_library_exports_the_headers_calls_and_nothing_else(sh, prefix):
    table = sh('nm -D --defined-only "$1/lib/libgpuring.so"', prefix)
    symbols = [name for _, kind, name in map(str.split, table.splitlines()) if kind != "A"]
    assert all("@@GPURING_" in symbol for symbol in symbols)
    assert {symbol.split("@")[0] for symbol in symbols} == abi.calls(prefix / "include")


def test_the_static_library_keeps_to_its_own_names(sh, prefix):
    table = sh('nm --defined-only --extern-only "$1/lib/libgpuring.a"', prefix)
    names = re.findall(r"^\w+ \w (\S+)$", table, re.MULTILINE)
    assert "gpuring_create" in names
    assert [name for name in names if not name.startswith(("gpuring_", "gr_"))] == []


def test_the_library_links_only_libc(sh, prefix):
    needed = re.findall(r"NEEDED.*\[(.*)\]", sh('readelf -d "$1/lib/libgpuring.so"', prefix))
    assert "libc.so.6" in needed
    # Before glibc 2.34, libc came in pieces.
    assert [name for name in needed if not re.match(r"lib(c|dl|rt|pthread)\.so|ld-", name)] == []


@pytest.mark.skipif(sys.maxsize < 2**32, reason="does not apply: abi.txt is for 64-bit machines")
def test_sizes_offsets_and_values_are_pinned(prefix):
    pinned = Path(__file__).with_name("abi.txt").read_text()
    assert abi.describe(prefix / "include") == pinned, abi.__doc__


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -x c -std=c11",
        "clang -x c -std=c17",
        "g++ -x c++ -std=c++11",
        "clang++ -x c++ -std=c++20",
    ],
)
@pytest.mark.parametrize("header", [header.name for header in abi.headers(abi.INCLUDE)])
def test_the_header_compiles_alone(sh, header, compiler):
    Path("alone").write_text(f"#include <{header}>\n" * 2)
    warnings = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror"
    command = f"{compiler} {warnings} -fsyntax-only alone $(pkg-config --cflags gpuring)"
    sh(command, needs=compiler.split()[0])
