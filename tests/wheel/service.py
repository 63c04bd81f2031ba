"""A user's program, with no package but gpuring: a camera's frame as a tensor, and a clip of it."""

import json
import os

import gpuring

os.environ["PATH"] = ""  # as in a service, which names only its interpreter

with gpuring.watch("cam*") as cameras:
    batches = cameras.batches((64, 64), dtype="uint8", fit="stretch", timeout=60)
    for _ in range(15):
        batch = next(batches)
    clip = gpuring.clip(batch.rows[0], before=0.2, after=0.2, path="event.mp4", overwrite=True)
    tensor = {"shape": batch.shape, "levels": sorted(set(bytes(batch.copy("host"))))}
    print(json.dumps({**tensor, "memory": batch.memory, "frames": clip.wait(60).frames}))
