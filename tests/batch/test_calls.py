"""Rows, failures, the caller's own tensor, and how long things live."""

import contextlib
import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from errno import ECHILD, EINVAL, ENODEV, ENOTSUP, ERANGE, EXDEV

import numpy as np
import pytest
from library import *
from pictures import Picture
from reference import assert_close, reference

SIZE = (12, 20)
PICTURE = Picture("nv12")
EXPECTED = reference(PICTURE, SIZE)
FILLED = np.full((*SIZE, 3), 114 / 255)
on_device = pytest.mark.parametrize("place", [pytest.param("device", marks=pytest.mark.device)])


@contextlib.contextmanager
def fails(code, match=None):
    with pytest.raises(OSError, match=match) as caught:
        yield
    assert caught.value.errno == code


def assert_released(*frames):
    for frame in frames:
        with fails(EINVAL, "already given back"):
            release(frame)


def test_a_row_keeps_its_frames_fields_after_the_slot_is_reused(new_ring, new_converter):
    ring, frames = new_ring(), []
    for number, text in enumerate([b"one", b"second" * 20]):
        frame = ring.write(PICTURE)
        ctypes.memmove(frame.contents.metadata, text, len(text))
        frame.contents.metadata_used, frame.contents.source_time_ns = len(text), 70 + number
        frames.append(ring.pass_on(frame))
    with new_converter(SIZE).convert(frames) as batch:
        assert_released(*frames)
        for _ in frames:
            frame = ring.write(PICTURE)
            ctypes.memset(frame.contents.metadata, 0, 256)
            release(ring.pass_on(frame))
        copies = [row.frame.contents for row in batch.rows]
        assert [ctypes.string_at(it.metadata, it.metadata_used) for it in copies] == [
            b"one",
            b"second" * 20,
        ]
        assert [(it.sequence, it.source_time_ns, it.data, it.metadata % 64) for it in copies] == [
            (0, 70, None, 0),
            (1, 71, None, 0),
        ]
        assert batch.fields.data % 256 == 0


def test_a_frame_that_cannot_be_taken_costs_the_others_nothing(new_ring, new_converter):
    ring = new_ring(slots=7)
    frames = [ring.pass_on(ring.reserve()), ring.frame(Picture("nv12", matrix=14))]
    frames += [ring.frame(PICTURE) for _ in range(5)]
    crops = [WHOLE] * 3 + [(37, 0, 5, 5), (9, 9, -3, 3), (0, 0, 0, 0), WHOLE]
    with new_converter(SIZE).convert(frames, crops=crops) as batch:
        assert [-row.error for row in batch.rows] == [
            ENOTSUP,
            ENOTSUP,
            0,
            ERANGE,
            ERANGE,
            ERANGE,
            0,
        ]
        assert batch.fields.failed == 5
        for index, (row, numbers) in enumerate(zip(batch.rows, batch.array(), strict=True)):
            assert (row.index, bool(row.reason)) == (index, bool(row.error))
            assert_close(numbers, FILLED if row.error else EXPECTED)
    assert_released(*frames)


def test_with_no_size_the_first_good_frame_decides(new_ring, new_converter):
    ring, converter = new_ring(slots=3), new_converter()
    with converter.convert([ring.pass_on(ring.reserve())]) as batch:
        assert batch.array().shape == (1, 3, 0, 0)
    frames = [ring.pass_on(ring.reserve()), ring.frame(Picture("gray", *SIZE)), ring.frame(PICTURE)]
    with converter.convert(frames) as batch:
        assert_close(batch.array()[0], FILLED)
        assert_close(batch.array()[2], EXPECTED)


def test_no_frames_give_an_empty_tensor(new_converter):
    assert new_converter(SIZE).array([]).shape == (0, 3, *SIZE)


def test_a_fixed_tensor_keeps_the_rows_that_get_no_frame(place, new_ring, new_converter):
    ring, converter = new_ring(slots=50), new_converter(SIZE)
    tensor, fresh = Own(place, np.full((71, 3, *SIZE), 7, "f4")), Own(place, np.full(71, 9, "u1"))
    request = {"tensor": tensor.ptr, "tensor_rows": 70, "fresh": fresh.ptr}
    good = list(range(69, 24, -1))
    frames = [ring.frame(PICTURE) for _ in range(47)] + [ring.pass_on(ring.reserve())]
    with converter.convert(frames, indexes=[*good, 70, 69, 3], **request) as batch:
        assert [-row.error for row in batch.rows] == [0] * 45 + [ERANGE, ERANGE, ENOTSUP]
        assert [row.index for row in batch.rows[:45]] == good
        assert (batch.fields.data, batch.fields.tensor.shape[0]) == (tensor.ptr, 70)
    assert fresh.read().tolist() == [0] * 25 + [1] * 45 + [9]
    for index, row in enumerate(tensor.read()):
        assert_close(row, EXPECTED if index in good else FILLED if index == 3 else 7)
    converter.convert([], indexes=[], **request).release()
    assert fresh.read().tolist() == [0] * 70 + [9]
    assert_close(tensor.read()[69], EXPECTED)


def test_without_indexes_no_row_of_a_fixed_tensor_keeps_an_old_picture(
    place, new_ring, new_converter
):
    ring, tensor = new_ring(), Own(place, np.full((46, 3, *SIZE), 7, "f4"))
    frames, crops = [ring.frame(PICTURE) for _ in range(2)], [(0, 0, 0, 0), WHOLE]
    new_converter(SIZE).convert(frames, crops=crops, tensor=tensor.ptr, tensor_rows=45).release()
    for row, expected in zip(tensor.read(), [FILLED, EXPECTED, *[FILLED] * 43, 7], strict=True):
        assert_close(row, expected)


def test_threads_that_share_a_converter_take_turns(new_ring, new_converter):
    def convert_often(ring, seed):
        picture = Picture("nv12", seed=seed)
        frame, expected = ring.frame(picture), reference(picture, SIZE)
        for _ in range(10):
            assert_close(converter.array([frame] * 100)[-1], expected)
        release(frame)

    converter = new_converter(SIZE, flags=KEEP_FRAMES)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(convert_often, [new_ring() for _ in range(3)], range(3)))


def test_a_fixed_tensor_need_only_be_aligned_to_its_elements(place, new_ring, new_converter):
    memory = Own(place, np.full(EXPECTED.size + 2, 7, "f4"))
    new_converter(SIZE).convert(
        [new_ring().frame(PICTURE)], tensor=memory.ptr + 4, tensor_rows=1
    ).release()
    before, *numbers, after = memory.read()
    assert before == after == 7
    assert_close(np.reshape(numbers, (3, *SIZE)), EXPECTED)


def test_the_most_rows_from_one_kept_frame(new_ring, new_converter):
    frame = new_ring().write(PICTURE)
    crops = [(index % 32, index // 64, 5, 7) for index in range(1024)]
    converter = new_converter((7, 5), flags=KEEP_FRAMES)
    rows, whole = converter.array([frame] * 1024, crops=crops), reference(PICTURE)
    expected = [whole[y : y + 7, x : x + 5] for x, y, _, _ in crops]
    np.testing.assert_allclose(rows.transpose(0, 2, 3, 1), expected, atol=1e-4)
    with fails(EINVAL, "up to 1024"):
        converter.convert([frame] * 1025)
    frame.contents.desc.image.height = 60000  # more than the slot holds
    with converter.convert([frame]) as batch:
        assert batch.rows[0].error == -ENOTSUP
    call("cancel", frame, handle_of(NO_STREAM))


@on_device
@pytest.mark.parametrize("flags", [0, KEEP_FRAMES])
def test_every_kind_of_ring_in_one_batch(new_ring, new_converter, flags):
    rings = [new_ring(kind) for kind in RING_KINDS] * 2 + [new_ring(flags=SYNC_STREAMS)]
    converter = new_converter(SIZE, flags=flags)
    for turn in range(5):
        pictures = [Picture("nv12", 20 + 9 * turn, seed=seed) for seed in range(len(rings))]
        frames = [ring.frame(picture) for ring, picture in zip(rings, pictures, strict=True)]
        times = 2 if flags else 1
        for row, picture in zip(converter.array(frames * times), pictures * times, strict=True):
            assert_close(row, reference(picture, SIZE))
        for frame in frames:
            (release if flags else assert_released)(frame)


@on_device
def test_the_cpu_reads_pinned_rings_but_not_device_rings(new_ring, closing):
    frames = [new_ring(kind).frame(PICTURE) for kind in ("device", "pinned")]
    with closing(Converter(HOST, SIZE)).convert(frames, stream=ALL_STREAMS) as batch:
        assert [-row.error for row in batch.rows] == [EXDEV, 0]
        assert batch.fields.gpu_ordinal == -1
        assert_close(batch.array()[1], EXPECTED)
    assert_released(*frames)


def test_a_refused_call_leaves_the_frames_held(new_ring, new_converter):
    ring, converter = new_ring(slots=3), new_converter(SIZE)
    gone, frame, reserved = ring.frame(PICTURE), ring.frame(PICTURE), ring.write(PICTURE)
    release(gone)
    for frames, request, message in [
        ([frame, frame], {}, "twice"),
        ([frame, reserved], {}, "producer"),
        ([frame, gone], {}, "already given back"),
        ([frame, None], {}, "NULL"),
        ([frame], {"crops": [WHOLE], "boxes": [WHOLE]}, "not both"),
        ([frame], {"indexes": [0]}, "need a tensor"),
        ([frame], {"tensor": 256}, "1 to 1024 rows"),
        ([frame], {"tensor": 256, "tensor_rows": 1025}, "1 to 1024 rows"),
        ([frame], {"tensor": 258, "tensor_rows": 1}, "multiple"),
    ]:
        with fails(EINVAL, message):
            converter.convert(frames, **request)
    with fails(EINVAL, "needs a height"):
        new_converter().convert([frame], tensor=256, tensor_rows=1)
    with fails(EINVAL, "1 TiB"):
        new_converter((65536, 65536)).convert([frame], tensor=256, tensor_rows=1024)
    assert_close(converter.array([frame])[0], EXPECTED)
    call("cancel", reserved, handle_of(NO_STREAM))


@pytest.mark.parametrize(
    "options",
    [
        {"size": (0, 5)},
        {"size": (65537, 5)},
        {"flags": 1 << 20},
        {"element": 4},
        {"fit": 3},
        {"memory": 2},
        {"scale": np.nan},
        {"mean": (0, np.inf, 0)},
        {"deviation": (1, 1, 1e-45)},
    ],
    ids=str,
)
def test_bad_options_are_refused(options):
    with fails(EINVAL):
        Converter(**{"memory": HOST} | options)


def test_a_missing_gpu_is_named():
    with fails(ENODEV):
        Converter(DEVICE, gpu=b"99")


def test_a_batch_outlives_its_converter_and_its_memory_is_reused(new_ring, new_converter):
    ring, converter = new_ring(), new_converter(SIZE)
    kept = converter.convert([ring.frame(PICTURE)])
    addresses = set()
    for count in (2, 1, 2, 1):
        with converter.convert([ring.frame(Picture("gray")) for _ in range(count)]) as batch:
            addresses.add(batch.fields.data)
    assert len(addresses) == 1
    with fails(EINVAL, "already given back"):
        batch.release()
    converter.close()
    with kept:
        assert_close(kept.array()[0], EXPECTED)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_use_the_parents_converter(new_converter):
    converter = new_converter(SIZE)
    with converter.convert([]) as batch:
        if not (child := os.fork()):
            results = [
                lib.gpuring_convert(converter.handle, None, 0, None, None, byref(c_void_p())),
                lib.gpuring_batch_release(batch.pointer, None),
            ]
            converter.close()
            os._exit(results != [-ECHILD] * 2)
        assert os.waitpid(child, 0)[1] == 0
