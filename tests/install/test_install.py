"""Outside projects find and use what `make install` leaves."""

import os
import shutil
from pathlib import Path

import abi
import pytest

VERSION = os.environ["GPURING_VERSION"]
CHECKOUT = Path(__file__).resolve().parents[2]
FLAGS = {
    "shared": "$(pkg-config --cflags --libs gpuring)",
    "static": "$(pkg-config --static --cflags --libs gpuring | sed s/-lgpuring/-l:libgpuring.a/)",
}


def assert_linked(sh, program, linking):
    assert ("libgpuring.so" in sh('readelf -d "$1"', program)) == (linking == "shared")


@pytest.mark.parametrize("linking", FLAGS)
def test_c(sh, source, linking):
    for name in ("producer", "consumer"):
        sh(f'cc "$1/doc/examples/{name}.c" -o {name} {FLAGS[linking]}', source)
        assert_linked(sh, name, linking)
    output = sh("timeout 60 ./producer host & timeout 60 ./consumer; wait $!")
    assert output == "100 frames, 0 wrong pixels\n"


@pytest.mark.parametrize("linking", FLAGS)
def test_cpp(sh, source, linking):
    sh(f'c++ "$1/tests/install/outside/round-trip.cpp" {FLAGS[linking]}', source, needs="c++")
    assert_linked(sh, "a.out", linking)
    assert sh("./a.out") == VERSION + "\n"


def test_cmake_through_pkg_config(sh, source):
    sh('cmake "$1/tests/install/outside"; cmake --build .', source, needs="cmake")
    for linking in FLAGS:
        assert_linked(sh, linking, linking)
        assert sh(f"./{linking}") == VERSION + "\n"


def test_versions_agree(sh):
    macros = "GPURING_VERSION_MAJOR GPURING_VERSION_MINOR GPURING_VERSION_PATCH"
    Path("version.c").write_text(f"#include <gpuring.h>\n{macros}\n")
    assert sh("cc -E -P version.c $(pkg-config --cflags gpuring)").split()[-3:] == VERSION.split(
        "."
    )
    assert sh("pkg-config --modversion gpuring").strip() == VERSION
    assert VERSION in sh("gpuring --version")


def test_gstreamer_finds_the_plugin(sh, prefix):
    if not (prefix / "lib/gstreamer-1.0").exists():
        pytest.skip("the plugin was not built")
    script = 'GST_REGISTRY=registry GST_PLUGIN_PATH="$1/lib/gstreamer-1.0" gst-inspect-1.0 gpuring'
    output = sh(script, prefix, needs="gst-inspect-1.0")
    assert "gpuringsink" in output and "gpuringsrc" in output


def test_every_call_and_program_has_a_man_page(prefix):
    pages = {page.name for page in prefix.glob("share/man/man*/*")}
    assert {f"{call}.3" for call in abi.calls(abi.INCLUDE)} <= pages
    assert {f"{program.name}.1" for program in prefix.glob("bin/*")} | {"gpuring.7"} <= pages


def test_a_man_page_is_named_by_what_its_call_does(prefix):
    page = (prefix / "share/man/man3/gpuring_get_source.3").read_text()
    assert "gpuring_get_source \\- gives what the producer with an id last said" in page
    assert "#include <gpuring.h>" in page


def test_man_pages_are_well_formed(sh, prefix):
    sh('mandoc -T lint -W warning "$1"/share/man/man*/*', prefix, needs="mandoc")


def test_the_tarball_has_every_tracked_file(sh, source):
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    tracked = sh('git -C "$1" ls-files -z', CHECKOUT).split("\0")
    assert [name for name in tracked if not (source / name).exists()] == []
