"""The wheel is the whole product. A manylinux one needs none of this machine's FFmpeg."""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
import time
import urllib.request
import zipfile
from pathlib import Path

import pytest

TESTS = Path(__file__).absolute().parent.parent
sys.path.insert(0, str(TESTS / "cli"))
from grey_camera import bound_to, group_of_pictures
from mock_cameras import RtspCamera

SHADE, LEVEL = 100, 98  # luma from 16 to 235, and RGB from 0 to 255
FROM_THE_SYSTEM = r"ld-linux|lib(c|m|dl|rt|pthread|z|ssl|crypto|nss_\w+)\.so"


@pytest.fixture
def camera(fresh):
    with bound_to(0) as taken:
        port = taken.getsockname()[1]
        words = [TESTS / "cli/grey_camera.py", port, SHADE, 25, 320, 240]
        assert (
            "listening" in fresh.start("python", *words, stderr=subprocess.PIPE).stderr.readline()
        )
        yield f"rtsp://127.0.0.1:{port}/cam"


def foreign_libraries(fresh, process):
    """Those that the process has loaded from outside the environment, and not every system has."""
    paths = re.findall(r"(?m) (/.*\.so[.\d]*)$", Path(f"/proc/{process.pid}/maps").read_text())
    assert any("libgpuring" in path for path in paths)
    names = {Path(path).name for path in paths if not Path(path).is_relative_to(fresh.folder)}
    return {name for name in names if not re.match(FROM_THE_SYSTEM, name)}


def watch_in_a_browser(fresh):
    """Gives the server, once it has shown the page and a picture."""
    server = fresh.start("gpuring", "serve", "--listen=127.0.0.1:0", stderr=subprocess.PIPE)
    address = next(found[0] for line in server.stderr if (found := re.search(r"http\S+:\d+", line)))
    token = (fresh.folder / ".config/gpuring/token").read_text().strip()

    def get(path):
        request = urllib.request.Request(address + path, None, {"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.read()

    page = get("/")
    assert (
        b"@include" not in page and (TESTS.parent / "src/serve/page/start.js").read_bytes() in page
    )
    for _ in range(600):
        for ring in json.loads(get("/rings"))["rings"]:
            picture = get(f"/previews?want={ring['id']}.160.0").partition(b"\n")[2]
            if ring["name"] == "cam0" and picture.startswith(b"\xff\xd8"):
                return server
        time.sleep(0.1)
    pytest.fail("the page got no picture")


@pytest.mark.parametrize(
    ("decode", "memory"), [("cpu", "host"), pytest.param("vulkan", "device", marks=pytest.mark.gpu)]
)
def test_a_camera_to_a_tensor_a_clip_and_the_page(fresh, camera, is_bundle, decode, memory):
    cameras = fresh.start(
        "gpuring", "cameras", f"cam0={camera}", f"--decode={decode}", f"--memory={memory}"
    )
    shutil.copy(TESTS / "wheel/service.py", fresh.folder)
    result = json.loads(fresh.run("python", "service.py").splitlines()[-1])
    assert result["shape"] == [1, 3, 64, 64] and result["levels"] == [LEVEL]
    assert memory == "host" or result["memory"] == "device"

    server = watch_in_a_browser(fresh)
    if is_bundle:
        foreign = foreign_libraries(fresh, cameras) | foreign_libraries(fresh, server)
        # A GPU's driver brings libraries of its own.
        if shutil.which("nvidia-smi"):
            foreign = {name for name in foreign if re.match("lib(av|sw|vulkan|microhttpd)", name)}
        assert not foreign
    cameras.send_signal(signal.SIGINT)
    assert cameras.wait(60) == 0

    reader = fresh.start("gpuring", "recv", "clip", "-o", "clip.y4m", "--overwrite")
    fresh.run("gpuring", "send", "clip", "event.mp4", "--wait-consumers=1", f"--decode={decode}")
    assert reader.wait(60) == 0
    frames = (fresh.folder / "clip.y4m").read_bytes().split(b"FRAME\n")[1:]
    assert len(frames) == result["frames"] >= 10
    assert all(frame.startswith(bytes([SHADE]) * 320 * 240) for frame in frames)


def test_a_cameras_certificate_is_checked(fresh):
    fresh.run(
        *(shutil.which("openssl") or pytest.skip("needs openssl"), "req", "-x509", "-nodes"),
        *("-newkey", "rsa:2048", "-keyout", "key.pem", "-out", "camera.pem", "-subj", "/CN=camera"),
        *("-addext", "subjectAltName=DNS:localhost"),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(fresh.folder / "camera.pem", fresh.folder / "key.pem")
    with RtspCamera(group_of_pictures(320, 240, SHADE, 25) * 3).running(tls) as numeric:
        named = numeric.replace("127.0.0.1", "localhost")
        send = ["gpuring", "send", "--memory=host", "--decode=cpu", "secure"]
        assert "is untrusted" in fresh.run(*send, named, code=1)
        assert "is untrusted" in fresh.run(*send, numeric, code=1, SSL_CERT_FILE="camera.pem")
        assert "30 frames" in fresh.run(*send, named, SSL_CERT_FILE="camera.pem")


def test_only_ucx_and_gstreamer_may_be_left_out(fresh):
    doctor = fresh.run("gpuring", "doctor", code=None)
    assert re.search(r"ok +sharing", doctor) and re.search(r"ok +ffmpeg", doctor), doctor
    missing = set(re.findall(r"left out .*: install ([\w.-]+)", doctor))
    assert missing - {"libucx-dev"} == {"libgstreamer-plugins-base1.0-dev"}
    assert "gpuring export" in fresh.run("python", "-m", "gpuring", "export", "--help")


def test_c_programs_build_with_cmake_and_pkg_config(fresh):
    if not all(map(shutil.which, ["cmake", "pkg-config", "cc", "make"])):
        pytest.skip("needs CMake, pkg-config and a compiler")
    script = """
        prefix=$(python -m gpuring --prefix)
        cmake -S "$1" -B c -DCMAKE_PREFIX_PATH="$prefix" >/dev/null && cmake --build c >/dev/null
        eval cc '"$1/version.c"' "$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs gpuring)"
        c/version && ./a.out && python -c 'import gpuring; print(gpuring.__version__)'
    """
    path = fresh.variables["PATH"] + ":" + os.environ["PATH"]
    versions = fresh.run("sh", "-ec", script, "sh", TESTS / "install/outside-c", PATH=path).split()
    assert len(versions) == 3 and len(set(versions)) == 1


def test_a_bundle_is_small_and_has_a_notice_for_each_library(wheel, is_bundle):
    if not is_bundle:
        pytest.skip("does not apply: this wheel uses the system's libraries")
    assert wheel.stat().st_size < 20_000_000
    archive = zipfile.ZipFile(wheel)
    names = archive.namelist()
    pattern = r"(?m)^gpuring(?:\.libs|/lib/gpuring)/(lib.*?)(?:-[0-9a-f]{8})?\.so"
    libraries = set(re.findall(pattern, "\n".join(names)))
    assert {"libavcodec", "libavdevice", "libvulkan", "libmicrohttpd"} <= libraries
    for library in libraries:
        owner = "ffmpeg" if library.startswith(("libav", "libsw")) else library
        assert b"source package" in archive.read(f"gpuring/notices/{owner}/SOURCE")
    assert "gpuring/notices/ffmpeg/COPYING.LGPLv2.1" in names
    codecs = archive.read(next(name for name in names if "/libavcodec.so" in name))
    assert b"license: LGPL version 2.1 or later" in codecs
