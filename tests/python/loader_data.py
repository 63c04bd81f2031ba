"""Datasets for the loader's tests, where a spawned worker can import them."""

import collections
import dataclasses
import os
import random
import signal

import numpy as np
import torch
from torch.utils.data import IterableDataset, default_collate, get_worker_info

Pair = collections.namedtuple("Pair", "left right")
started_as = None


@dataclasses.dataclass
class Box:
    content: object


class Tagged(torch.Tensor):
    pass


def sample(index):
    """It shows every generator that PyTorch seeds, and who made it."""
    info = get_worker_info()
    return {
        "picture": torch.rand(3, 40, 50),  # three of these outgrow the first slots
        "array": np.random.randint(0, 255, (2, 3), np.uint8),
        "nested": (Pair(index, random.random()), [f"név {index}", b"\0", np.float16(index)]),
        "empty": torch.zeros(0, 4),
        "flag": index % 2 == 0,
        "worker": [info.id, info.num_workers, str(info.seed), started_as or ""] if info else [],
    }


class Samples:
    def __init__(self, length, make=sample):
        self.length, self.make = length, make

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(index)


class Stream(IterableDataset):
    """Later workers have far more to give."""

    def __init__(self, length, make=sample):
        self.length, self.make = length, make

    def __iter__(self):
        info = get_worker_info()
        return map(self.make, range(self.length * (info.id if info else 1) + 1))


class LazySampler:
    """It draws from the trainer's generator, so running it early would show."""

    def __init__(self, length):
        self.length = length

    def __iter__(self):
        return (int(torch.randint(self.length, ())) for _ in range(self.length))


def note_start(worker):
    global started_as
    started_as = f"worker {worker}"


def as_they_are(samples):
    return samples


class WithPrevious:
    """It keeps what it has collated for longer than a slot would."""

    def __init__(self):
        self.seen = []

    def __call__(self, samples):
        self.seen.append(default_collate(samples if isinstance(samples, list) else [samples]))
        return Box((self.seen[0], self.seen[-1]))


def filled(index):
    return torch.full((1 << 16,), index, dtype=torch.int32), index


def odd_tensors(index):
    whole = torch.arange(120.0).reshape(2, 3, 4, 5) + index
    tagged = whole.as_subclass(Tagged)
    tagged.tag = "tag", torch.ones(2)
    return Box(
        {
            "channels last": whole.contiguous(memory_format=torch.channels_last),
            "transposed": whole[0, 0].T,
            "twice": [whole, whole],
            "scalar": torch.tensor(index),
            "types": [whole.to(t) for t in (torch.bfloat16, torch.bool, torch.complex64)],
            "nine axes": torch.ones((2,) * 9),
            "many": [torch.full((n,), n) for n in range(100)],
            "subclass": tagged,
            "parameter": torch.nn.Parameter(whole),
            "with gradient": whole.clone().requires_grad_(),
            "sparse": torch.eye(3).to_sparse(),
            "packed": torch.nn.utils.rnn.pack_sequence([torch.ones(3), torch.ones(2)]),
            "array": np.arange(5),
        }
    )


def fails_at_3(index):
    if index == 3:
        raise KeyError("no such picture")
    return index


def killed_at_3(index):
    if index == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return index
