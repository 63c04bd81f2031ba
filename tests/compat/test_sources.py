"""The examples of a past release build against this tree's headers, with no warning."""

import shutil

import pytest
from releases import SOURCE, sh

CC = "cc -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror"


def build(release, library, compiler, source, target, libraries=""):
    script = f'{compiler} -I "$1" "$2" -o "$3" -L "$4" -lgpuring {libraries}'
    sh(script, SOURCE / "include", release.source / "doc/examples" / source, target, library.parent)


def test_the_plain_examples_build_and_run(old_release, new, memory, tmp_path):
    for name in ("producer", "consumer"):
        build(old_release, new.library, CC, f"{name}.c", tmp_path / name)
    new.run_plain_examples(tmp_path, memory)


def test_the_opengl_example_builds(old_release, new_release, tmp_path):
    libraries = "$(pkg-config --cflags --libs egl opengl) -ldl"
    build(old_release, new_release.library, CC, "gl-renderer.c", tmp_path / "gl", libraries)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_cuda_examples_build(old_release, new_release, tmp_path):
    sources = list(old_release.source.glob("doc/examples/*.cu"))
    assert sources
    nvcc = "nvcc -Werror all-warnings"
    for source in sources:
        build(old_release, new_release.library, nvcc, source.name, tmp_path / source.stem)
