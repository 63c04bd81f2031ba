"""The page in a real Chromium. .ci/browser runs this, with what it needs."""

import os
import shutil
import signal

import pytest
from harness import eventually
from selenium import webdriver
from selenium.webdriver import Keys
from server import HOSTILE, TOKEN, Server, camera, pattern

TILES = """return [...document.querySelectorAll(".tile:not([hidden])")].map((tile) => {
    const canvas = tile.querySelector("canvas"), {width, height} = canvas;
    const pixel = (x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
    return {
        name: tile.querySelector(".name").textContent, text: tile.innerText,
        bottom: tile.getBoundingClientRect().bottom, stale: Boolean(tile.querySelector(".stale")),
        picture: canvas.hidden ? null : {width, height, corner: pixel(4, 4), stamp: tile.tile.stamp},
    };
})"""


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    flags = ["headless", "disable-gpu", "disable-dev-shm-usage", "window-size=1600,1000"]
    # Whatever Chromium would fetch for itself, it reaches only the test's server.
    flags += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["no-sandbox"] * (os.geteuid() == 0)  # which does not start for root
    for flag in flags:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as chromium:
        yield chromium


class Page:
    def __init__(self, chromium):
        self.chromium = chromium

    def find(self, selector):
        return self.chromium.find_element("css selector", selector)

    def tiles(self):
        return {tile["name"]: tile for tile in self.chromium.execute_script(TILES)}

    def tile(self, name, when=lambda tile: tile["picture"]):
        return eventually(lambda: (tile := self.tiles().get(name)) and when(tile) and tile)


@pytest.fixture
def page(chromium):
    """Fails on any exception in the script, or breach of the Content-Security-Policy."""
    yield Page(chromium)
    chromium.get("about:blank")
    assert [line for line in chromium.get_log("browser") if line["source"] != "network"] == []


def test_rings_come_and_go_upright_and_names_stay_text(host, page):
    with Server(host) as server:
        page.chromium.get(server.url)
        eventually(lambda: "no rings" in page.find("#empty").text)
        hostile = pattern(host, HOSTILE)
        camera(host, "sideways", orientation=6)
        camera(host, "__proto__")

        first = page.tile(HOSTILE, lambda tile: tile["picture"] and "streaming" in tile["text"])
        page.tile(HOSTILE, lambda tile: tile["picture"]["stamp"] != first["picture"]["stamp"])
        page.tile("__proto__")
        picture = page.tile("sideways")["picture"]
        red, _, blue, _ = picture["corner"]
        assert picture["width"] < picture["height"] and red < 10 and blue > 245

        page.chromium.find_element("partial link text", "onerror").click()
        eventually(lambda: list(page.tiles()) == [HOSTILE])
        assert f"pid {hostile.pid}" in page.tiles()[HOSTILE]["text"]
        assert not page.chromium.find_elements("tag name", "img")
        assert "owned" not in page.chromium.title
        page.find("body").send_keys(Keys.ESCAPE)
        hostile.interrupt()
        eventually(lambda: list(page.tiles()) == ["__proto__", "sideways"])


def test_troubles_are_named_and_old_pictures_are_marked(host, page):
    reader = host.start("recv", "cam", "--group", "<b>x")
    pattern(host, "cam", "--wait-consumers", 1)
    pattern(host, "tight", "--slots", 4)
    door = camera(host, "door")
    with Server(host) as server:
        page.chromium.get(server.url)
        page.tile("cam", lambda tile: tile["picture"] and "1 reader" in tile["text"])
        reader.pause()
        door.feed(b"\n")
        culprit = f"Held up by gpuring (worker of <b>x, pid {reader.pid}, stopped)"
        page.tile("cam", lambda tile: culprit in tile["text"] and tile["stale"])
        page.tile("door", lambda tile: "retrying" in tile["text"] and " s old" in tile["text"])
        page.tile("tight", lambda tile: "needs 5 slots" in tile["text"])
        assert "1 held up" in page.chromium.title
        reader.send_signal(signal.SIGCONT)
        page.tile("cam", lambda tile: "Held up" not in tile["text"] and not tile["stale"])


def test_a_lost_server_is_reported_and_found_again(host, page):
    pattern(host)
    token = {"GPURING_TOKEN": TOKEN}
    with Server(host, env=token) as server:
        page.chromium.get(server.url.replace("//", f"//anyone:{TOKEN}@"))
        page.tile("cam")
    eventually(lambda: "does not answer" in page.find("#alert").text)
    page.tile("cam", lambda tile: tile["stale"])
    with Server(host, listen=f"127.0.0.1:{server.port}", env=token):
        page.tile("cam", lambda tile: not tile["stale"])
        assert not page.find("#alert").is_displayed()


def test_many_cameras_need_no_more_connections(host, page):
    frame = b"FRAME\n" + bytes(range(96)) * 36
    clip = host.file("clip.y4m", b"YUV4MPEG2 W64 H36 F5:1 C420jpeg\n" + frame * 5)
    names = [f"cam{number}" for number in range(128)]
    host.start("cameras", "--memory", "host", "--loop", *(f"{name}={clip}" for name in names))
    with Server(host) as server:
        page.chromium.get(server.url)
        eventually(lambda: list(page.tiles()) == names)
        eventually(lambda: all(page.tiles()[name]["picture"] for name in names[:16]))
        assert not page.tiles()["cam127"]["picture"]  # nobody is looking at it
        page.chromium.execute_script("document.querySelector('main').lastChild.scrollIntoView()")
        page.tile("cam127")

        page.find("#filter").send_keys("cam12")
        eventually(lambda: len(page.tiles()) == 9)
        window = page.chromium.execute_script("return innerHeight")
        assert all(tile["bottom"] <= window for tile in page.tiles().values())
