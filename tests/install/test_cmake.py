"""find_package(gpuring) works wherever the library was installed, or moved to."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

VERSION = os.environ["GPURING_VERSION"]
INSTALL = """make -j "$(nproc)" -C src/lib install-libLTLIBRARIES "$@"
make -C src/cmake install "$@"; make install-includeHEADERS "$@" """

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="no cmake")


@pytest.fixture(autouse=True)
def only_cmake_knows_the_prefix(outside, monkeypatch):
    for name in ("PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, os.environ[name].partition(":")[2])


def install(sh, source, *variables):
    sh('cd "$1"; shift; ' + INSTALL, source, *variables)


def build_and_run(sh, source, *options):
    """Gives the program's dynamic section."""
    sh(
        'cmake -B build "$@"; cmake --build build',
        "-S",
        source / "tests/install/outside-c",
        *options,
    )
    assert sh("build/version") == VERSION + "\n"
    return sh("readelf -d build/version")


def find(prefix, arguments="", *options):
    """Gives the target's include directory, or CMake's complaint."""
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(find NONE)\n"
        f"find_package(gpuring {arguments} REQUIRED PATHS [[{prefix}]] NO_DEFAULT_PATH)\n"
        "get_target_property(headers gpuring::gpuring INTERFACE_INCLUDE_DIRECTORIES)\n"
        'message("${headers}")\n'
    )
    shutil.rmtree("build", ignore_errors=True)
    command = ["cmake", "-S.", "-Bbuild", *options]
    return " ".join(
        subprocess.run(command, capture_output=True, text=True, check=False).stderr.split()
    )


def test_a_staged_tree_moved_to_a_path_with_spaces(sh, source, prefix, tmp_path):
    install(sh, source, f"DESTDIR={tmp_path}/stage")
    moved = tmp_path / "moved to here"
    Path(f"stage{prefix}").rename(moved)
    assert f"[{moved}/lib]" in build_and_run(sh, source, f"-DCMAKE_PREFIX_PATH={moved}")
    assert find(moved) == f"{moved}/include"


def test_a_static_build_with_its_own_layout(sh, source, tmp_path):
    libdir = "lib/" + sh("cc -print-multiarch").strip()
    sh('tar -xf "$GPURING_BUILD/$1.tar.gz"', source.name)
    options = f"--prefix=/opt/ring --libdir=/opt/ring/{libdir} --includedir=/opt/ring/include/ring"
    # The library and its CMake package need no C++ compiler.
    sh(f"cd {source.name}; ./configure {options} --disable-shared CFLAGS=-O0 CXX=no")
    install(sh, source.name, f"DESTDIR={tmp_path}")
    shutil.rmtree(source.name)
    assert "libgpuring" not in build_and_run(sh, source, f"-DCMAKE_PREFIX_PATH={tmp_path}/opt/ring")


def test_lib64_and_a_link_to_it(sh, source, tmp_path):
    install(sh, source, f"prefix={tmp_path}/usr", f"libdir={tmp_path}/usr/lib64")
    Path("lib").symlink_to("usr/lib64")
    assert find(tmp_path) == f"{tmp_path}/usr/include"
    Path("usr").rename("moved")
    assert find(tmp_path / "moved/lib64/cmake") == f"{tmp_path}/moved/include"
    Path("moved/include/gpuring.h").unlink()
    assert "gpuring.h is missing" in find(tmp_path / "moved/lib64/cmake")


@pytest.mark.parametrize("wanted", ["0.1", VERSION, f"{VERSION} EXACT", f"0.1...{VERSION}"])
def test_versions_that_suit(prefix, wanted):
    assert find(prefix, wanted) == f"{prefix}/include"


@pytest.mark.parametrize("wanted", [f"{VERSION}.1", "0.1 EXACT", f"0.1...<{VERSION}", "0...0.1"])
def test_versions_that_do_not_suit(prefix, wanted):
    assert f"version: {VERSION}" in find(prefix, wanted)


def test_another_word_size_or_a_component_is_refused(prefix):
    assert "-byte pointers" in find(prefix, "", "-DCMAKE_SIZEOF_VOID_P=2")
    assert "no component cuda" in find(prefix, "COMPONENTS cuda")


def test_a_cuda_project(sh, source, prefix, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/local/cuda/bin")
    project = source / "tests/install/outside-cuda"
    sh('cmake "$1" -DCMAKE_PREFIX_PATH="$2"; cmake --build .', project, prefix, needs="nvcc")
    if sh('"$1/run.sh" || { [ $? = 77 ] && echo absent; }', project) == "absent\n":
        assert os.environ.get("GPURING_REQUIRE_GPU") != "1", "there is no GPU"
        pytest.skip("needs a GPU")
