"""A camera's password reaches no message, no other user and no server that is not trusted."""

import http.server
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
from frames import ffmpeg
from harness import PATIENCE, as_stranger
from inputs import access_units, encoded, playlist
from mock_cameras import RtspCamera, serving, website

pytestmark = pytest.mark.usefixtures("codecs")


@pytest.mark.parametrize(
    "spelling",
    [
        "rtsp://HOST/user=viewer&password=SECRET&channel=1",
        "rtsp://HOST/user=viewer_password=SECRET_channel=1",
        "rtsp://HOST/login/admin/pass/SECRET",
        "http://HOST/video?u=admin&p=SECRET",
        "http://HOST/video?p=x@SECRET",
        "http://HOST/video;SECRET",
        "rtsp://HOST/SECRET",
        "http://HOST#SECRET",
        "rtsp//HOST/SECRET",
        "http://admin:SECRET@HOST/video?again=SECRET",
        "http://admin:SECRET@SECRET@HOST/",
        "rtsp://HOST/SECRET@HOST/",
        "rtsp://HOST?SECRET@HOST/",
        "RTSP://admin:SECRET@HOST/",
        " rtsp://admin:SECRET@HOST/\r",
        "rtps://admin:SECRET@HOST/",
        "rtps://admin:SECRET%40HOST/",
        "rtsp:/admin:SECRET@HOST/",
        "rtsp:\\\\admin:SECRET@HOST/",
        "'rtsp://admin:SECRET@HOST/'",
        "admin:SECRET@HOST/%d",
        "HOST/video?p=SECRET",
        "HOST/user=viewer_password=SECRET_channel=1",
        "HOST/login/admin/pass/SECRET",
    ],
)
def test_no_spelling_of_an_address_shows_its_password(host, spelling):
    with serving(website({})) as port:
        url = spelling.replace("HOST", f"127.0.0.1:{port}")
        messages = host.run("send", "cam", url, code=1).messages
    assert "cannot open" in messages and "SECRET" not in messages


def test_ffmpegs_own_words_show_no_password(host):
    with serving(website({"/a.m3u8": playlist("1.exe?p=SECRET")})) as port:
        messages = host.run("send", "cam", f"http://127.0.0.1:{port}/a.m3u8", code=1).messages
    assert f"127.0.0.1:{port}:" in messages and "SECRET" not in messages


@pytest.mark.parametrize(
    "words",
    [
        "send URL --pattern",
        "send cam clip.y4m URL",
        "send cam --url=URL",
        "send cam --timeout URL",
        "send cam --size=URL",
        "recv URL",
        "replay URL",
        "cameras URL",
        "cameras --list URL",
        "URL",
    ],
)
def test_an_address_in_the_wrong_place_is_not_quoted(host, words):
    with serving(website({})) as port:
        url = f"rtsp://admin:SECRET@127.0.0.1:{port}/SECRET"
        process = host.start(*words.replace("URL", url).split())
        assert process.wait(PATIENCE) in (1, 2)
    assert process.messages and "SECRET" not in process.messages


@pytest.mark.parametrize("reader", ["owner", "stranger"])
@pytest.mark.parametrize("command", ["send cam URL --reconnect", "cameras cam=URL"])
def test_a_running_camera_shows_only_its_host(host, command, reader):
    camera = RtspCamera(access_units("h264"), ending="silence")
    with camera.running() as plain:
        url = plain.replace("//", "//admin:SECRET@") + "/SECRET?x=SECRET"
        process = host.start(*command.replace("URL", url).split())
        process.says("running")
        path = Path(f"/proc/{process.pid}/cmdline")
        words = as_stranger("cat", path).stdout if reader == "stranger" else path.read_bytes()
        state = str(host.stat())
    assert "/live/SECRET?x=SECRET" in camera.requests[0]
    assert plain.removesuffix("/live").encode() + b"\0" in words and b"SECRET" not in words
    assert "SECRET" not in state + process.interrupt()


@pytest.mark.parametrize("path", ["user=admin_password=SECRET_channel=1", "login/admin/SECRET"])
def test_an_address_that_lacks_its_scheme_leaves_the_command_line_too(host, path):
    with serving(website({})) as port:
        process = host.start("cameras", f"a=http://127.0.0.1:{port}", f"b=127.0.0.1:{port}/{path}")
        process.says("cannot open")
        words = Path(f"/proc/{process.pid}/cmdline").read_bytes()
    assert b"b=127.0.0.1" in words and b"SECRET" not in words


@pytest.fixture
def certificate(host):
    """Makes a server's TLS context for a name. The tool trusts it unless told not to."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl program")
    trusted = host.folder / "trusted.pem"
    host.env["SSL_CERT_FILE"] = str(trusted)

    def make(name="DNS:localhost", trust=True):
        key, public = host.folder / "key.pem", host.folder / "public.pem"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-nodes"]
        curve = ["-pkeyopt", "ec_paramgen_curve:prime256v1"]
        subject = ["-subj", "/CN=camera", "-addext", f"subjectAltName={name}"]
        files = ["-keyout", key, "-out", public]
        subprocess.run([*command, *curve, *subject, *files], check=True, capture_output=True)
        if trust:
            trusted.write_bytes(public.read_bytes())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(public, key)
        return context

    make("DNS:somebody-else")
    return make


@pytest.mark.parametrize(
    "name, trust, address, is_good",
    [
        ("DNS:localhost", True, "localhost", True),
        ("IP:127.0.0.1", True, "127.0.0.1", True),
        ("DNS:localhost", False, "localhost", False),
        ("DNS:elsewhere", True, "localhost", False),
        ("DNS:localhost", True, "127.0.0.1", False),
    ],
)
@pytest.mark.parametrize("protocol", ["https", "rtsps"])
def test_send_refuses_a_bad_certificate(host, certificate, protocol, name, trust, address, is_good):
    tls, camera = certificate(name, trust), RtspCamera(access_units("h264"))
    with (
        serving(website({"/a.ts": encoded("h264", "mpegts")}), tls) as port,
        camera.running(tls) as rtsps,
    ):
        url = rtsps if protocol == "rtsps" else f"https://127.0.0.1:{port}/a.ts"
        send = ["send", "cam", url.replace("127.0.0.1", address)]
        if not is_good:
            assert "is untrusted" in host.run(*send, code=1).messages
            assert not camera.requests
            send.append("--insecure")
        assert host.run(*send).frames == 30


def test_cameras_refuses_a_bad_certificate_before_it_gives_a_password(host, certificate):
    camera = RtspCamera(access_units("h264"), ending="silence")
    with camera.running(certificate(trust=False)) as url:
        source = "cam=" + url.replace("127.0.0.1", "admin:SECRET@localhost")
        strict = host.start("cameras", source)
        strict.says("a certificate for rtsps://localhost")
        strict.interrupt()
        assert not camera.requests

        lenient = host.start("cameras", source, "--insecure")
        lenient.says("running")
    assert "certificate" not in lenient.messages and "SECRET" not in lenient.messages


def redirect_to(url):
    """A handler that answers HTTP and RTSP alike."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            version = self.rfile.readline().split()[-1].decode()
            while self.rfile.readline().strip():
                pass
            answer = f"{version} 302 Moved\r\nCSeq: 1\r\nLocation: {url}\r\n\r\n"
            self.wfile.write(answer.encode())

    return Handler


@pytest.mark.parametrize("trust", [True, False])
@pytest.mark.parametrize("way", ["http", "rtsp", "segment", "encrypted segment"])
def test_the_certificate_behind_a_redirect_or_a_playlist(host, certificate, way, trust):
    tls, camera = certificate(trust=trust), RtspCamera(access_units("h264"))
    video, key = encoded("h264", "mpegts"), ""
    if way == "encrypted segment":
        cipher = ["openssl", "aes-128-cbc", "-K", "00" * 16, "-iv", "00" * 16]
        video = subprocess.run(cipher, input=video, capture_output=True, check=True).stdout
        key = f'#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x{"00" * 16}\n'
    with serving(website({"/1.ts": video}), tls) as port, camera.running(tls) as rtsps:
        target = f"https://localhost:{port}/1.ts"
        text = playlist(target).replace(b"#EXTINF", key.encode() + b"#EXTINF")
        handler = website({"/a.m3u8": text, "/key": bytes(16)})
        if way in ("http", "rtsp"):
            target = target if way == "http" else rtsps.replace("127.0.0.1", "localhost")
            handler = redirect_to(target)
        with serving(handler) as first:
            url = f"{'rtsp' if way == 'rtsp' else 'http'}://127.0.0.1:{first}/a"
            sender = host.run("send", "cam", url + ".m3u8" * ("segment" in way), code=1 - trust)
    assert sender.frames == 30 if trust else "is untrusted" in sender.messages
    assert trust or not camera.requests


@pytest.mark.parametrize("scheme", ["tls", "rtmps", "rtmpts", "gophers"])
def test_no_other_scheme_says_a_word_to_an_untrusted_server(host, certificate, scheme):
    heard = []
    with serving(lambda link, *_: heard.append(link.recv(9)), certificate(trust=False)) as port:
        said = host.run("send", "cam", f"{scheme}://localhost:{port}/9/a", code=1).messages
    if "Protocol not found" in said:
        pytest.skip(f"needs an FFmpeg with {scheme}")
    assert "--insecure" in said and not any(heard)


def test_segments_whose_certificate_ffmpeg_would_not_check_are_refused(host, certificate):
    source = ["-f", "lavfi", "-i", "testsrc2=s=64x48:r=10:d=1", "-c:v", "mpeg4"]
    ffmpeg(*source, "-f", "dash", host.folder / "a.mpd")
    pages = {f"/{path.name}": path.read_bytes() for path in host.folder.glob("*.m4s")}
    with serving(website(pages), certificate(trust=False)) as other:
        base = f"<BaseURL>https://localhost:{other}/</BaseURL><Period"
        pages["/a.mpd"] = host.read("a.mpd").replace(b"<Period", base.encode())
        with serving(website(pages)) as port:
            send = ["send", "cam", f"http://127.0.0.1:{port}/a.mpd"]
            assert host.run(*send, "--insecure").frames == 10
            assert "add --insecure" in host.run(*send, code=1).messages
