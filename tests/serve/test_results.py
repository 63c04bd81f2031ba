"""Boxes over the picture that they were found in, and the scale of depth images."""

import math
import random
import time

import pytest
from frames import BLUE, GREEN, HEIGHT, RED, WIDTH, Frames, depth, picture, tensor, texts
from harness import eventually
from server import Server
from test_previews import decode

BOX, SHARES = [32, 16, 96, 80], [0.1, 0.1, 0.3, 0.5]


def colour(note):
    return tuple(255 * (level > 127) for level in decode(note).getpixel((2, 2)))


def next_note(server, name, last=None):
    return server.preview(server.ring(name), stamp=last["stamp"] if last else 0)


def test_boxes_are_over_their_origin_and_not_the_newest_picture(tool):
    camera = Frames(tool, "cam").publish(image=picture(RED))
    results = Frames(tool, "found")
    results.publish("cam", boxes=tensor([BOX]), scores=tensor([0.875]), labels=tensor([17], "q"))
    camera.publish(image=picture(GREEN))
    with Server(tool) as server:
        note = next_note(server, "found")
        assert (note["origin"], colour(note), note["problem"]) == ("cam", RED, "")
        assert note["boxes"] == [[*SHARES, 0.88, "17"]] and note["capture_delay_ns"] > 0
        assert "boxes" not in next_note(server, "cam")

        results.publish("cam", boxes=tensor([], shape=(0, 4)))
        note = next_note(server, "found", note)
        assert (colour(note), note["boxes"], note["boxes_problem"]) == (GREEN, [], None)
        assert [server.ring(name)["consumers"] for name in ("cam", "found")] == [0, 0]


@pytest.mark.parametrize("age", [5, 86400])
def test_an_imports_age_is_latency_and_a_recordings_is_not(host, age):
    camera = Frames(host, "cam")
    camera.process.feed(f"carried {int(time.time()) - age}\n".encode())
    camera.publish(image=picture(RED))
    Frames(host, "found").publish("cam", boxes=tensor([BOX]))
    with Server(host) as server:
        own, result = (next_note(server, name).get("capture_delay_ns") for name in ("cam", "found"))
    assert 5e9 <= own <= result if age == 5 else own is None and 0 < result < 60e9


def test_results_on_the_host_for_a_picture_on_the_gpu(device):
    Frames(device, "cam").publish(image=picture(BLUE))
    Frames(device, "found", "host").publish("cam", boxes=tensor([BOX]))
    with Server(device) as server:
        note = next_note(server, "found")
    assert (colour(note), note["boxes"]) == (BLUE, [[*SHARES, None, ""]])


def test_boxes_turn_with_a_frames_own_picture(host):
    camera, note = Frames(host, "cam"), None
    with Server(host) as server:
        for turn in range(1, 9):
            camera.publish(image=picture((0, 0, 0), turn, patch=BOX), boxes=tensor([BOX]))
            note = next_note(server, "cam", note)
            white = decode(note).convert("L").point(lambda level: level > 127)
            drawn = [
                edge * side for edge, side in zip(note["boxes"][0], white.size * 2, strict=False)
            ]
            assert drawn == pytest.approx(white.getbbox(), abs=1) and note["origin"] == ""


def test_parts_of_every_type_and_of_wrong_shapes(host):
    one, drawn = tensor([BOX]), [*SHARES, None, ""]
    whole = [[-5, -5, 9999, 9999]]
    cases = [({"boxes": tensor([BOX], code)}, [drawn], None) for code in [*"edBhIq", "bfloat"]]
    cases += [
        ({"boxes": tensor([[*BOX, 0.5, 3]] * 2)}, [drawn] * 2, None),
        (
            {"boxes": tensor(whole, "h"), "labels": tensor([-1], "b")},
            [[0, 0, 1, 1, None, "-1"]],
            None,
        ),
        (
            {"boxes": tensor([[0] * 4, [math.nan, 0, 9, 9], [0, 0, math.inf, 9], BOX])},
            [drawn],
            None,
        ),
        ({"boxes": one, "labels": texts('<b>"é\n')}, [[*SHARES, None, '<b>"é\n']], None),
        ({"boxes": one, "labels": texts("é" * 40)}, [[*SHARES, None, "é" * 15 + "\ufffd"]], None),
        ({"boxes": tensor([BOX] * 301)}, [drawn] * 300, "first 300"),
        ({"boxes": tensor([[1, 2, 3]])}, [], '"boxes" needs'),
        ({"boxes": tensor(BOX, shape=(1, 1, 4))}, [], '"boxes" needs'),
        ({"boxes": picture()}, [], '"boxes" needs'),
        ({"boxes": one, "scores": tensor([1, 1])}, [drawn], '"scores" needs'),
        ({"boxes": one, "labels": tensor([[1, 2]])}, [drawn], '"labels" needs'),
    ]
    camera, note = Frames(host, "cam"), None
    with Server(host) as server:
        for parts, boxes, problem in cases:
            camera.publish(image=picture(), **parts)
            note = next_note(server, "cam", note)
            assert note["boxes"] == boxes, parts
            assert problem in note["boxes_problem"] if problem else not note["boxes_problem"]


def test_cameras_that_share_a_ring_of_results_take_turns(host):
    colours = {"red": RED, "green": GREEN, "blue": BLUE}
    results, seen, note = Frames(host, "found"), [], None
    for name, level in colours.items():
        Frames(host, name).publish(image=picture(level))
    with Server(host) as server:
        while len(seen) < 9:
            for name in colours:
                results.publish(name, boxes=tensor([BOX]), labels=texts(name))
            note = next_note(server, "found", note)
            assert colour(note) == colours[note["origin"]] == colours[note["boxes"][0][5]]
            seen.append(note["origin"])
    assert set(seen) == set(colours)


def test_a_picture_that_is_gone_is_explained_and_no_other_is_shown(host):
    camera = Frames(host, "cam").publish(image=picture())
    results = Frames(host, "found").publish(boxes=tensor([BOX]))
    with Server(host) as server:
        ring = server.ring("found")
        server.preview(ring, lambda note: "no origin" in note["problem"])
    results.publish("cam", boxes=tensor([BOX]))
    for _ in range(14):
        camera.publish(image=picture())
    with Server(host) as server:
        ring = server.ring("found")
        note = server.preview(ring, lambda note: note["problem"])
        assert note["problem"].startswith("in cam, ") and "slots" in note["problem"]
        assert not note["bytes"]
        results.publish("cam", boxes=tensor([BOX]))
        assert not server.preview(ring)["problem"]
        camera.process.kill()
        eventually(lambda: server.previews(ring) and "cam" not in server.rings())


def test_depth_fills_the_greys_whatever_its_holes_and_outliers(tool):
    chance = random.Random(1).random

    def millimetres(x, y):
        if y >= HEIGHT * 3 // 4:
            return 0
        return 60000 if y < 8 and chance() < 0.02 else 500 + 2000 * x // WIDTH

    camera = Frames(tool, "cam").publish(image=depth(millimetres))
    with Server(tool) as server:
        note = next_note(server, "cam")
        assert note["scale"] == pytest.approx([540, 2470], abs=30)
        greys = [
            decode(note).getpixel(point)[0] for point in [(80, 75), (0, 30), (80, 30), (159, 30)]
        ]
        assert greys == pytest.approx([0, 40, 147, 255], abs=5)
        for level, scale in (0, None), (65535, [65535] * 2):
            camera.publish(image=depth(lambda x, y, level=level: level))
            note = next_note(server, "cam", note)
            assert (note.get("scale"), colour(note)) == (scale, (level % 256,) * 3)
