"""The installed gpuring.hpp suits every compiler, and its manual's examples are real."""

import os
from pathlib import Path

import pytest
from snippets import is_excerpt, snippets

STRICT = "-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Werror"
COMPILERS = {
    "g++": f"-x c++ -fsyntax-only {STRICT}",
    "clang++": f"-x c++ -fsyntax-only {STRICT}",
    "nvcc": "-x cu -c -Werror all-warnings -Xcompiler -Wall,-Wextra,-Wshadow,-Werror",
}
ALONE = """#include <gpuring.hpp>
#include <gpuring.hpp>
#if __cplusplus >= 202002L
static_assert(std::input_iterator<gpuringxx::consumer::iterator>);
static_assert(std::sentinel_for<gpuringxx::consumer::sentinel, gpuringxx::consumer::iterator>);
#endif
"""


# test_a_cuda_project has nvcc with C++17.
@pytest.mark.parametrize(
    ("compiler", "standard"),
    [("g++", 17), ("g++", 20), ("clang++", 17), ("clang++", 20), ("nvcc", 20)],
)
def test_the_header_compiles_alone(sh, compiler, standard, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/local/cuda/bin")
    Path("alone").write_text(ALONE)
    flags = f"-std=c++{standard} {COMPILERS[compiler]} $(pkg-config --cflags gpuring)"
    sh(f"{compiler} {flags} alone", needs=compiler)


def test_the_manuals_example(sh, source, prefix):
    manual = source / "doc/cpp.md"
    Path("CMakeLists.txt").write_text(*snippets(manual, "cmake"))
    Path("hello.cpp").write_text(snippets(manual, "cpp")[0])
    build = 'CXXFLAGS=$2 cmake -B build -DCMAKE_PREFIX_PATH="$1"; cmake --build build'
    sh(build, prefix, STRICT, needs="cmake")
    output = sh("timeout 60 build/hello send & timeout 60 build/hello; wait $!")
    assert [output] == snippets(manual, "text")


def test_the_manuals_batches_compile(sh, source):
    Path("batches.cpp").write_text(snippets(source / "doc/cpp.md", "cpp")[1])
    sh(f"g++ -std=c++17 {COMPILERS['g++']} $(pkg-config --cflags gpuring) batches.cpp", needs="g++")


def test_the_manuals_cuda_comes_from_a_tested_program(source):
    for snippet in snippets(source / "doc/cpp.md", "cuda"):
        assert is_excerpt(snippet, source / "tests/install/outside-cuda/samples.cu"), snippet
