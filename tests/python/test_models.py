"""Batches in PyTorch, CuPy and JAX, and in a pretrained model."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest

import gpuring
from helpers import PATIENCE, assert_same, camera, joined, pattern
from test_frameworks import CuPy, Jax, Torch, on_gpu

MODEL = "resnet18.a1_in1k"
in_torch = pytest.mark.parametrize(("library", "memory"), [(Torch, "host"), *on_gpu(Torch)])


@pytest.mark.parametrize(("library", "memory"), [(Jax, "host"), *on_gpu(Torch, CuPy, Jax)])
def test_slow_work_on_a_side_stream_sees_every_batch(library, memory):
    xp, producer, results = library(memory), camera("cam0", memory), []
    images = pattern(0, (5, 1, 48, 64, 3))
    xp.download(xp.slow_copy(xp.upload(images[0])))  # loading a kernel waits for the GPU
    with gpuring.watch("cam0", lossless=True) as cameras, xp.stream()[1]:
        joined(cameras, 1)
        with producer:
            for image in images:
                producer.publish(image[0], "rgb24")
        for batch in cameras.batches(dtype="uint8", layout="nhwc", memory=memory):
            results.append(xp.slow_copy(xp.borrow(batch)))
        assert xp.address(xp.borrow(batch)) == batch.data_ptr
        assert_same(np.stack([xp.download(result) for result in results]), images)


@in_torch
def test_bfloat16_and_boxes(library, memory):
    torch, producer = library(memory).lib, camera("cam0", memory)
    producer.publish(pattern(0), "rgb24")
    with gpuring.watch("cam0") as cameras:
        batch = next(cameras.batches((64, 64), dtype=torch.bfloat16, scale=255, memory=memory))
    tensor = torch.from_dlpack(batch)
    assert tensor.dtype == torch.bfloat16
    assert_same(tensor[0, :, 8:56].permute(1, 2, 0).byte().cpu().numpy(), pattern(0))
    boxes = torch.tensor([[1, 8, 3, 10]], device=tensor.device)
    assert batch.rows[0].to_source(boxes).tolist() == [[1, 0, 3, 2]]


@pytest.mark.gpu
def test_a_cuda_graph_reads_the_fixed_tensor_and_its_mask():
    torch, producers = Torch("device").lib, [camera(f"cam{i}", "device") for i in range(3)]
    images = torch.zeros(3, 48, 64, 3, dtype=torch.uint8, device="cuda")
    fresh = torch.zeros(3, dtype=torch.bool, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        torch.cuda._sleep(10_000_000)
        sums = images.sum((1, 2, 3)) * fresh
    with gpuring.watch("cam*") as cameras, torch.cuda.stream(torch.cuda.Stream()):
        batches, results = cameras.batches(out=images, fresh=fresh, layout="nhwc"), []
        for seed in range(6):
            producers[seed % 3].publish(pattern(seed), "rgb24")
            next(batches)
            graph.replay()
            results.append(sums.clone())
        for seed, result in enumerate(results):
            assert result.tolist() == [pattern(seed).sum() * (i == seed % 3) for i in range(3)]


@pytest.mark.gpu
def test_an_upload_from_a_host_ring_ends_before_its_slot_is_reused():
    xp, producer = Torch("device"), camera("cam0", slot_size=1 << 20, slots=1)
    with gpuring.open("cam0", for_gpu=True).consumer() as consumer:
        producer.publish(pattern(1, (1 << 20,)))
        with consumer.acquire(0) as frame:
            xp.delay()
            uploaded = xp.borrow(frame).to("cuda", non_blocking=True)
            assert xp.borrow(frame).is_pinned()
        producer.publish(pattern(2, (1 << 20,)), timeout=PATIENCE)
    assert_same(xp.download(uploaded), pattern(1, (1 << 20,)))


@functools.cache
def pretrained():
    """From Hugging Face, unless $GPURING_MEDIA has the weights, for a machine with no network."""
    timm = pytest.importorskip("timm")
    weights = Path(os.environ.get("GPURING_MEDIA", "/nonexistent"), f"{MODEL}.safetensors")
    overlay = {"file": str(weights)} if weights.exists() else None
    try:
        model = timm.create_model(MODEL, pretrained=True, pretrained_cfg_overlay=overlay)
    except OSError as error:
        pytest.skip(f"cannot download {MODEL}: {type(error).__name__}")
    config = timm.data.resolve_model_data_config(model)
    return model.eval().requires_grad_(False), config, timm.data.create_transform(**config)


@in_torch
def test_a_pretrained_model_agrees_with_its_own_preprocessing(library, memory):
    xp, (model, config, own) = library(memory), pretrained()
    cv2, data, pil = map(pytest.importorskip, ("cv2", "skimage.data", "PIL.Image"))
    producers, expected = [], []
    for photograph in (data.chelsea(), data.rocket()):
        height, width = (size // 2 * 2 for size in photograph.shape[:2])
        yuv = cv2.cvtColor(photograph[:height, :width], cv2.COLOR_RGB2YUV_I420)
        for array, desc in ((photograph, "rgb24"), (yuv, gpuring.Image("yuv420p", width, height))):
            producers.append(camera(f"cam{len(producers)}", memory, 1 << 20))
            producers[-1].publish(array, desc)
            expected.append(own(pil.fromarray(photograph)))
    options = {"mean": config["mean"], "std": config["std"], "fit": "cover", "antialias": True}
    with gpuring.watch("cam*") as cameras:
        batch = next(cameras.batches((224, 224), max_delay=PATIENCE, memory=memory, **options))
    model.to(xp.device)
    wanted = model(xp.lib.stack(expected).to(xp.device)).argmax(1).tolist()
    assert model(xp.borrow(batch)).argmax(1).tolist() == wanted
    assert wanted[0] in range(281, 286)  # ImageNet's cats
