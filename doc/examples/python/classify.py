"""Up to 16 cameras go through ResNet-50, in one CUDA graph. Their classes go on to a ring."""

import json

import torch
import torchvision

import gpuring

torch.set_grad_enabled(False)
model = torchvision.models.resnet50().eval().half().cuda()  # with random weights
images = torch.zeros(16, 3, 224, 224, dtype=torch.half, device="cuda")
model(images)  # cuDNN starts up outside the graph
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    classes = model(images).argmax(1)

mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
ring = gpuring.create("classes", memory="host", metadata_size=4096)
with gpuring.watch("cam*") as cameras, ring.producer() as results:
    for batch in cameras.batches(out=images, mean=mean, std=std):
        graph.replay()
        results.publish(classes, metadata=json.dumps(batch.names).encode())
