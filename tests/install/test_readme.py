"""The snippets of the README and the tutorial work, as printed, after pip installs from git."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from snippets import save_programs, snippet_with, snippets


@pytest.fixture(scope="module")
def git_url(sh, source, tmp_path_factory):
    """A repository of the tarball's files, less those that git ignores, such as configure."""
    directory = tmp_path_factory.mktemp("repository")
    script = """
        tar -C "$1" --strip-components 1 -xf "$GPURING_BUILD/$2.tar.gz"
        cd "$1"
        unset $(git rev-parse --local-env-vars)
        export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        git init -q
        git add -A
        git -c user.name=test -c user.email=test@localhost commit -qm Test
        git ls-files
    """
    assert "configure" not in sh(script, directory, source.name, needs="git").split()
    yield "git+" + directory.as_uri()
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def site(sh, git_url, tmp_path_factory):
    pytest.importorskip("numpy", "2.1")
    pytest.importorskip("setuptools", "70.1")
    pytest.importorskip("pip")
    directory = tmp_path_factory.mktemp("site")
    offline = "--no-build-isolation --no-index --no-cache-dir"
    install = f'CFLAGS=-O0 "$1" -m pip install {offline} --target "$3" "$2"'
    sh(install, sys.executable, git_url, directory)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture
def bash(sh, site, prefix, monkeypatch):
    """Runs a script whose `python` and `gpuring` are pip's, and then stops its jobs."""
    libraries = os.environ["LD_LIBRARY_PATH"].removeprefix(str(prefix / "lib"))
    monkeypatch.setenv("LD_LIBRARY_PATH", libraries.removeprefix(":"))
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("PATH", str(site / "bin"), prepend=":")
    assert shutil.which("gpuring") == str(site / "bin/gpuring")
    tidy = "trap 'kill $(jobs -p) || true; wait' EXIT\n"
    return lambda script, *words: sh('timeout 120 bash -ec "$@"', tidy + script, "bash", *words)


@pytest.fixture
def ffmpeg(prefix):
    if not (prefix / "lib/gpuring/ffmpeg.so").exists() or not shutil.which("ffmpeg"):
        pytest.skip("needs FFmpeg")


@pytest.mark.parametrize("installer", ["make", "pip"])
def test_the_cuda_programs_build(sh, source, monkeypatch, installer, request):
    """on-gpu.sh runs them."""
    if installer == "pip":
        folder = request.getfixturevalue("bash")("python -m gpuring --prefix").strip()
        monkeypatch.setenv("PKG_CONFIG_PATH", folder + "/lib/pkgconfig")
        monkeypatch.delenv("LD_LIBRARY_PATH")
    monkeypatch.setenv("PATH", "/usr/local/cuda/bin", prepend=":")
    save_programs(source / "README.md", "cuda")
    sh(snippet_with(source / "README.md", "sh", "nvcc").splitlines()[0], needs="nvcc")
    assert sh("ldd writer reader").count("libgpuring.so.0 => /") == 2


def test_the_camera_loop_gets_both_cameras(ffmpeg, bash, source):
    videos = "ffmpeg -v error -f lavfi -i testsrc2=d=1 door.mp4; cp door.mp4 yard.mp4\n"
    cameras = snippet_with(source / "README.md", "sh", "gpuring cameras")
    loop = snippet_with(source / "README.md", "python", "batches")
    # The loop has no end of its own: it stops when its output is closed.
    until_both = 'python -uc "$1" | while [[ $all != *cam0* || $all != *cam1* ]] && read -r line; '
    until_both += 'do all+=$line; echo "$line"; done'
    output = bash(videos + cameras + until_both, loop)
    assert "cam0" in output and "cam1" in output and ", 3, 640, 640)" in output


def test_the_python_snippet_reads_its_frame(bash, source):
    snippet = snippet_with(source / "README.md", "python", "publish")
    assert bash('python -c "$1"', snippet).endswith(" (1080, 1920, 3) 7\n")


def test_no_program_of_the_readme_is_left_out(source):
    languages = re.findall(r"^```(\w+)", (source / "README.md").read_text(), re.MULTILINE)
    assert sorted(name for name in languages if name != "sh") == ["cuda"] * 2 + ["python"] * 2


def test_the_shell_snippet_records_a_stream(sh, source):
    snippet = snippet_with(source / "README.md", "sh", "recording.y4m")
    sh('timeout 120 sh -ec "$1"', snippet + "wait $!")
    recording = Path("recording.y4m")
    assert recording.read_bytes().count(b"FRAME\n") == int(re.search(r"--count (\d+)", snippet)[1])
    recording.unlink()


def test_the_tutorial_ends_with_a_clip_and_a_trace(ffmpeg, bash, source):
    tutorial = source / "doc/tutorial.md"
    save_programs(tutorial, "python")
    output = bash("".join(snippets(tutorial, "sh")))
    position = re.search(r"cam[01] saw it (\S+) s into \S*alarm\.mp4", output)[1]
    middle = 'ffmpeg -v error -ss "$1" -i alarm.mp4 -frames 1 -vf format=rgb24,crop=8:1:316:180'
    bash(middle + " -f rawvideo pixels", position)
    assert max(Path("pixels").read_bytes()[::3]) > 200  # the red square is there
    assert re.search(r"cam[01] #\d+ .* models\.py\[\d+\] held", output)
    assert "models.py" in json.dumps(json.loads(Path("trace.json").read_text()))
