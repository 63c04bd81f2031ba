"""The page in a real Chromium. .ci/browser runs this, with what it needs."""

import http.server
import re
import signal
import threading

import pytest
from chromium import start_chromium
from frames import BLUE, RED, Frames, depth, picture, tensor, texts
from harness import eventually
from selenium.webdriver import Keys
from server import HOSTILE, Server, camera, pattern, tickets

TILES = """return [...document.querySelectorAll(".tile:not([hidden])")].map((tile) => {
    const canvas = tile.querySelector(".pictures:not([hidden]) canvas");
    const {width, height} = canvas ?? {};
    const pixel = (x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
    return {
        name: tile.querySelector(".name").textContent, text: tile.innerText,
        bottom: tile.getBoundingClientRect().bottom, stale: Boolean(tile.querySelector(".stale")),
        picture: canvas && {width, height, corner: pixel(4, 4), stamp: tile.tile.stamp},
    };
})"""
# For each picture: its caption, and its colours at the middle of the box's left edge and inside it.
PICTURES = """return [...document.querySelectorAll("figure")].map((figure) => {
    const canvas = figure.querySelector("canvas");
    const pixel = (x, y) => [...canvas.getContext("2d")
        .getImageData(x * canvas.width, y * canvas.height, 1, 1).data.slice(0, 3)];
    return {text: figure.innerText.trim(), label: canvas.ariaLabel, edge: pixel(0.25, 0.5),
        inside: pixel(0.5, 0.5)};
})"""
CHARTS = """return [...document.querySelectorAll(".minute .line")].map((line) =>
    [...line.getAttribute("d").matchAll(/,([\\d.]+)/g)].map((y) => 10 - y[1]))"""


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as chromium:
        yield chromium


class Page:
    def __init__(self, chromium):
        self.chromium = chromium

    def open(self, server):
        self.chromium.get(f"{server.url}#token={server.token}")

    def asks_for_token(self):
        return eventually(lambda: self.find("#login").is_displayed())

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


def test_the_printed_address_logs_in_once_and_leaves_the_address_bar(host, page, terminal):
    pattern(host)
    with Server(host, terminal=terminal) as server:
        address = f"{server.url}#token={tickets(terminal)[0]}"
        assert address in terminal.read()
        page.chromium.get(address)
        page.tile("cam")
        assert page.chromium.current_url == server.url
        page.chromium.refresh()
        page.tile("cam")
        page.find("#metrics").click()
        eventually(lambda: 'gpuring_up{ring="cam"}' in page.chromium.page_source)

        page.chromium.get(server.url)
        page.tile("cam")
        page.find("#leave").click()
        eventually(lambda: "Log in" in page.chromium.title)
        page.chromium.get(address)
        eventually(lambda: "has been used" in page.find("#refusal").text)
        assert not page.tiles()
        page.chromium.get(f"{server.url}#token={tickets(terminal)[1]}")
        page.tile("cam")


def test_the_form_takes_the_token(host, page):
    pattern(host)
    with Server(host, env={"GPURING_TOKEN": '<odd>%41"token"&#=+'}) as server:
        page.chromium.get(server.url + "#cam")
        page.asks_for_token()
        page.find("#token").send_keys("wrong €", Keys.ENTER)
        eventually(lambda: "not the token" in page.find("#refusal").text)
        page.find("#token").send_keys(f" {server.token} ", Keys.ENTER)
        page.tile("cam")
        assert page.chromium.current_url == server.url + "#cam"
        assert not page.find("#login").is_displayed()
    with Server(host, listen=f"127.0.0.1:{server.port}"):  # with another token
        page.asks_for_token()
        assert not page.find("main").is_displayed()


def test_a_server_on_another_port_gets_no_token(host, page):
    heard = []

    class Neighbour(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_error(404)

    pattern(host)
    with (
        Server(host) as server,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as other,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.open(server)
        page.tile("cam")
        page.chromium.execute_script(f"location = 'http://127.0.0.1:{other.server_port}/'")
        eventually(lambda: "404" in page.chromium.page_source and heard)
        stored = page.chromium.execute_script(
            "return JSON.stringify([localStorage, document.cookie])"
        )
        other.shutdown()
    assert server.token not in f"{heard} {stored}"


def test_rings_come_and_go_upright_and_names_stay_text(host, page):
    with Server(host) as server:
        page.open(server)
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
    reader = host.start("recv", "cam", "--group", "<b>x", env={"GPURING_LABEL": "<i>y"})
    pattern(host, "cam", "--wait-consumers", 1)
    pattern(host, "tight", "--slots", 4)
    door = camera(host, "door")
    with Server(host) as server:
        page.open(server)
        page.tile("cam", lambda tile: tile["picture"] and "1 reader" in tile["text"])
        reader.pause()
        door.feed(b"\n")
        culprit = f"Held up by <i>y (worker of <b>x, pid {reader.pid}, stopped)"
        page.tile("cam", lambda tile: culprit in tile["text"] and tile["stale"])
        page.tile("door", lambda tile: "retrying" in tile["text"] and " s old" in tile["text"])
        page.tile("tight", lambda tile: "needs 3 spare slots" in tile["text"])
        assert "1 held up" in page.chromium.title
        reader.send_signal(signal.SIGCONT)
        page.tile("cam", lambda tile: "Held up" not in tile["text"] and not tile["stale"])


def test_results_are_drawn_over_each_camera_and_their_labels_stay_text(host, page):
    cameras, label = {"a<b>": RED, "cam": BLUE}, "<img src=x onerror=alert(1)>"
    results = Frames(host, "found")
    for name, colour in cameras.items():
        Frames(host, name).publish(image=picture(colour))

    def both_drawn():
        for name in cameras:
            results.publish(name, boxes=tensor([[80, 40, 240, 120]]), labels=texts(label))
        pictures = page.chromium.execute_script(PICTURES)
        return [one for one in pictures if one["text"]] if len(pictures) == 4 else None

    with Server(host) as server:
        page.open(server)
        pictures = eventually(both_drawn)
    for one, (name, colour) in zip(pictures, cameras.items(), strict=True):
        assert one["text"] == name and one["label"].endswith(f"Boxes: 1. {label}")
        assert one["inside"] == pytest.approx(colour, abs=5)
        assert one["edge"] != pytest.approx(colour, abs=40)
    assert not page.chromium.find_elements("tag name", "img")


def test_depth_has_its_scale_and_wrong_boxes_are_explained(host, page):
    Frames(host, "depth").publish(image=depth(lambda x, y: 700 if x < 160 else 3200))
    wrong = Frames(host, "wrong")
    with Server(host) as server:
        page.open(server)
        page.tile("depth", lambda tile: "700\n3,200" in tile["text"])
        page.tile(
            "wrong",
            lambda tile: (
                wrong.publish(image=picture(), boxes=tensor([1, 2]))
                and "left, top, right, bottom" in tile["text"]
            ),
        )


def test_a_past_stall_stays_in_the_minute_and_members_have_their_own_figures(host, page):
    slow = host.start("recv", "cam", "--lossy", env={"GPURING_LABEL": "<b>slow"})
    host.start("recv", "cam", "--group", "g", env={"GPURING_LABEL": "helper"})
    pattern(host, "cam", "--wait-consumers", 2)
    with Server(host) as server:
        page.open(server)
        page.tile("cam", lambda tile: "Its own" in tile["text"])
        slow.pause()
        server.ring(when=lambda ring: any(member.get("lag", 0) > 30 for member in ring["members"]))
        slow.send_signal(signal.SIGCONT)

        def has_passed():
            rate, latency, drops = page.chromium.execute_script(CHARTS)
            return max(rate) == max(latency) == max(drops) == 10 and latency[-1] < 5 > drops[-1]

        eventually(has_passed)
        text = page.tiles()["cam"]["text"]
    assert int(re.search(r"(\d+) drops", text)[1]) >= 20
    assert "<b>slow, lossy reader" in text and "helper, worker of g" in text
    assert len(re.findall(r"Hold\s+median .*, p99 .*, longest", text)) == 3


def test_a_lost_server_is_reported_and_found_again(host, page):
    pattern(host)
    with Server(host) as server:
        page.open(server)
        page.tile("cam")
    eventually(lambda: "does not answer" in page.find("#alert").text)
    page.tile("cam", lambda tile: tile["stale"])
    with Server(host, listen=f"127.0.0.1:{server.port}"):
        page.tile("cam", lambda tile: not tile["stale"])
        assert not page.find("#alert").is_displayed()


def test_many_cameras_need_no_more_connections(host, page):
    frame = b"FRAME\n" + bytes(range(96)) * 36
    clip = host.file("clip.y4m", b"YUV4MPEG2 W64 H36 F5:1 C420jpeg\n" + frame * 5)
    names = [f"cam{number}" for number in range(128)]
    host.start("cameras", "--memory", "host", "--loop", *(f"{name}={clip}" for name in names))
    with Server(host) as server:
        page.open(server)
        eventually(lambda: list(page.tiles()) == names)
        eventually(lambda: all(page.tiles()[name]["picture"] for name in names[:16]))
        assert not page.tiles()["cam127"]["picture"]  # nobody is looking at it
        page.chromium.execute_script("document.querySelector('main').lastChild.scrollIntoView()")
        page.tile("cam127")

        page.find("#filter").send_keys("cam12")
        eventually(lambda: len(page.tiles()) == 9)
        window = page.chromium.execute_script("return innerHeight")
        assert all(tile["bottom"] <= window for tile in page.tiles().values())
