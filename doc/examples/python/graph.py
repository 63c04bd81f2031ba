"""Classifies each picture of a ring with a CUDA graph that the frame itself starts: graph.py RING"""

import sys

import torch
import torchvision

import gpuring

model = torchvision.models.resnet18().half().cuda().eval()  # give it your own weights
image = torch.zeros(1, 3, 224, 224, dtype=torch.float16, device="cuda")
graph = torch.cuda.CUDAGraph(keep_graph=True)
with torch.no_grad():
    model(image).argmax()  # PyTorch sets itself up on the first run, which cannot be captured
    with torch.cuda.graph(graph):
        label = model(image).argmax()

with gpuring.open(sys.argv[1]) as ring, ring.consumer() as consumer:
    for frame in consumer.drive(graph, image, fit="cover", mean=0.45, std=0.225):
        print(frame.sequence, label.item())  # the graph has run on this frame
