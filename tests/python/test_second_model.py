"""Batches that keep their frames: cutting boxes, and sets as stages and groups."""

import asyncio

import numpy as np
import pytest

import driver
import gpuring
from helpers import PATIENCE, assert_same, camera, contents, joined, pattern

SHAPES = {"a": (48, 64, 3), "b": (90, 40, 3)}
MODEL = (32, 32)
BOXES = np.array(
    [[[2, 9, 20, 25, 1], [-9, 0, 9, 99, 1]], [[10, 3, 19, 30, 1], [0, 0, 0, 0, 0]]], "f"
)


def cameras(memory, **options):
    return {name: camera(name, memory, **options) for name in SHAPES}


def shoot(producers, seed=0):
    for name, producer in producers.items():
        producer.publish(pattern(seed, SHAPES[name]), "rgb24")


def batches(rings, memory, **options):
    return rings.batches(MODEL, memory=memory, max_delay=PATIENCE, timeout=PATIENCE, **options)


@pytest.fixture
def kept(memory):
    producers = cameras(memory)
    shoot(producers)
    with gpuring.watch(SHAPES) as rings:
        joined(rings, 2)
        for batch in batches(rings, memory, keep=True):
            yield batch
            break


def cut_one_by_one(cut, batch, boxes):
    each = [cut(row.frame, boxes=row.to_source(boxes[row.index])) for row in batch.rows]
    return np.concatenate(list(map(contents, each)))


def test_one_call_cuts_every_box_of_every_row(kept, memory):
    cut = gpuring.Converter((8, 12), memory=memory)
    expected = cut_one_by_one(cut, kept, BOXES)
    crops = cut(kept, boxes=BOXES)
    assert_same(contents(crops), expected)
    assert crops.spans == (slice(0, 2), slice(2, 4))
    assert [row.id for row in crops.rows] == [kept.rows[i].id for i in (0, 0, 1)]

    crops = cut(kept, boxes=[None, BOXES[1, :1].tolist()])
    assert_same(contents(crops), expected[2:3])
    assert (crops.spans, crops.names) == ((slice(0, 0), slice(0, 1)), ("b",))
    assert cut(kept, boxes=np.zeros((2, 0, 4))).shape == (0, 3, 8, 12)
    for boxes in None, BOXES[:1], BOXES[0], BOXES[..., :3], [1, 2]:
        with pytest.raises(ValueError, match="for each row of the batch"):
            cut(kept, boxes=boxes)


class OnGpu(driver.Array):
    """It has no way to reach the host."""

    @property
    def shape(self):
        return self._like.shape

    def __len__(self):
        return len(self._like)


@pytest.mark.device
@pytest.mark.parametrize("memory", ["device"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_boxes_are_cut_while_they_are_on_the_gpu(kept, memory, dtype):
    cut, stream, boxes = gpuring.Converter((8, 12)), driver.Stream(), BOXES.astype(dtype)
    expected = cut_one_by_one(cut, kept, boxes)
    for given in OnGpu(boxes, stream), [OnGpu(boxes, stream, part=i) for i in range(2)]:
        crops = cut(kept, boxes=given)
        np.testing.assert_allclose(contents(crops), expected, atol=1e-4)
    with pytest.raises(ValueError, match="on the GPU"):
        crops.rows[0].to_source((0, 0, 1, 1))
    stream.destroy()


@pytest.mark.gpu
@pytest.mark.parametrize("memory", ["device"])
def test_pytorchs_boxes_are_cut_behind_the_kernel_that_finds_them(kept, memory):
    torch, cut = pytest.importorskip("torch"), gpuring.Converter((8, 12))
    expected = cut_one_by_one(cut, kept, BOXES)
    lines = torch.tensor(BOXES, device="cuda").transpose(1, 2).contiguous()
    for dtype in torch.float32, torch.bfloat16, torch.float64:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)
            crops = torch.from_dlpack(cut(kept, boxes=(lines + 0).to(dtype).transpose(1, 2)))
            np.testing.assert_allclose(crops.cpu(), expected, atol=1e-4)


def test_half_boxes_are_mapped_to_the_pixel(kept):
    row = kept.rows[0]
    row.transform = (127, 0, 0), (0, 127, 0)
    assert row.to_source(np.array([31, 0, 1, 1], "float16")).tolist() == [3937, 0, 127, 127]


def test_frames_are_kept_for_the_loops_body_and_no_longer(memory):
    producers, seen = cameras(memory), []
    with gpuring.watch(SHAPES, max_holds=1) as rings:
        joined(rings, 2)
        shoot(producers)
        for seed, batch in enumerate(batches(rings, memory, keep=True)):
            assert_same(contents(batch.rows[1].frame), pattern(seed, SHAPES["b"]))
            assert rings.holds == 2
            seen.append(batch)
            shoot(producers, seed + 1)
            if seed == 2:
                break
        assert rings.holds == 0
        cut = gpuring.Converter((8, 8), memory=memory)
        with pytest.raises(ValueError, match="closed"):
            cut(seen[0], boxes=BOXES)
        with pytest.raises(ValueError, match="keep=True"):
            cut(next(batches(rings, memory)), boxes=BOXES)


def test_a_batched_stage_attaches_its_boxes_in_place(memory):
    producers = cameras(memory, stages=1)
    reader = gpuring.open("b").consumer()
    for seed in range(4):
        shoot(producers, seed)
    with gpuring.watch(SHAPES, stage=0) as rings:
        joined(rings, 2)
        with pytest.raises(ZeroDivisionError):
            for batch in batches(rings, memory):
                for row in batch.rows:
                    row.frame["boxes"] = BOXES[row.index] / (1 // (1 - row.sequence))
        with pytest.warns(RuntimeWarning, match="left early"):  # noqa: PT031
            for _ in batches(rings, memory):
                break
        for producer in producers.values():
            producer.close()

        async def finish():
            return [batch.names async for batch in batches(rings, memory)]

        assert asyncio.run(finish()) == [("a", "b")]
    with reader.acquire(PATIENCE) as frame:
        assert_same(contents(frame), pattern(0, SHAPES["b"]))
        assert_same(contents(frame["boxes"]), BOXES[1])
    assert [(frame.sequence, frame.skipped) for frame in reader] == [(3, 2)]


def test_detectors_share_the_cameras_and_a_failed_batch_counts_as_lost(memory):
    producers = cameras(memory)
    with gpuring.watch(SHAPES, group="g") as first, gpuring.watch(SHAPES, group="g") as second:
        joined(first, 2)
        joined(second, 2)
        for seed in range(3):
            shoot(producers, seed)
        assert [row.sequence for row in next(batches(first, memory)).rows] == [0, 0]
        with pytest.raises(KeyError):
            for batch in batches(second, memory):
                raise KeyError(batch.names)
        frame = first.newest(PATIENCE, max_delay=PATIENCE)["a"]
        assert (frame.sequence, frame.lost) == (2, 1)


def test_a_lossless_set_can_outlive_its_producers():
    with gpuring.watch("a", lossless=True, forever=True) as rings:
        for seed, end in enumerate([gpuring.Producer.fail, gpuring.Producer.close] * 2):
            producer = camera("a")
            joined(rings, 1)
            shoot({"a": producer}, seed)
            end(producer)
            assert_same(contents(rings.newest(PATIENCE)["a"]), pattern(seed))
            with pytest.raises(TimeoutError):
                rings.newest(0.01)


@pytest.mark.parametrize("options", [{"stage": 0, "group": "g"}, {"durable": True}, {"group": ""}])
def test_a_set_has_one_role(options):
    with pytest.raises(ValueError, match="group"):
        gpuring.watch("a", **options)
