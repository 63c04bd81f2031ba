"""gpuring.torch.DataLoader beside PyTorch's. It skips without PyTorch."""

import contextlib
import copy
import dataclasses
import gc
import itertools
import multiprocessing
import os
import random
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import driver
import gpuring
from helpers import PATIENCE, SOURCE, finish, python, running, until

torch = pytest.importorskip("torch")

import loader_data as data
from gpuring.torch import DataLoader

pytestmark = [
    pytest.mark.filterwarnings("ignore:This DataLoader will create"),
    pytest.mark.filterwarnings("ignore:.*fork"),
    pytest.mark.filterwarnings("ignore:.*[Ss]parse"),
]
CYCLES = 200_000_000  # about 100 ms


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with a GPU")
    torch.zeros(1, device="cuda")  # workers are forked from a trainer that has started CUDA
    return "cuda"


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


@pytest.fixture(autouse=True)
def leaves_nothing():
    children = set(multiprocessing.active_children())
    yield
    if gpuring.ls():
        gc.collect()  # an exception's traceback
    until(lambda: not gpuring.ls() and set(multiprocessing.active_children()) <= children)


def assert_same(ours, theirs, device):
    assert type(ours) is type(theirs)
    if isinstance(ours, torch.Tensor):
        assert ours.device.type == device
        assert (ours.requires_grad, ours.layout) == (theirs.requires_grad, theirs.layout)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ours.is_sparse or ours.stride() == theirs.stride()
        assert device == "meta" or torch.equal(ours.cpu().to_dense(), theirs.to_dense())
        assert_same(vars(ours), vars(theirs), device)
    elif isinstance(ours, torch.nn.utils.rnn.PackedSequence):
        assert_same(ours.data, theirs.data, device)
        assert_same(ours.batch_sizes, theirs.batch_sizes, "cpu")
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()), device)
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, device)
    elif dataclasses.is_dataclass(ours):
        assert_same(vars(ours), vars(theirs), device)
    else:
        assert np.array_equal(ours, theirs)


@st.composite
def arguments(draw):
    """A function that makes a loader's arguments afresh."""
    length, workers = draw(st.integers(1, 14)), draw(st.sampled_from([2, 3, 1, 0]))
    order = draw(st.sampled_from(["shuffle", "stream", "plain", "lazy", "batches"]))
    collates, has_generator = draw(st.sampled_from([0, 0, 1, 2])), draw(st.booleans())
    options = {
        "num_workers": workers,
        "worker_init_fn": draw(st.sampled_from([None, data.note_start])),
    }
    if workers:
        options["persistent_workers"] = draw(st.booleans())
        options["prefetch_factor"] = draw(st.sampled_from([None, 1, 3]))
    if order == "batches":
        indexes = st.lists(st.integers(0, length - 1), min_size=1, max_size=9)
        options["batch_sampler"] = draw(st.lists(indexes, max_size=6))
    else:
        options["batch_size"] = draw(st.sampled_from([4, 1, 3, None]))
        options["drop_last"] = bool(options["batch_size"]) and draw(st.booleans())
        options["shuffle"] = order == "shuffle"
        options["sampler"] = data.LazySampler(length) if order == "lazy" else None
    return lambda: {
        "dataset": (data.Stream if order == "stream" else data.Samples)(length),
        "collate_fn": [None, data.as_they_are, data.WithPrevious()][collates],
        "generator": torch.Generator().manual_seed(length) if has_generator else None,
        **options,
    }


@settings(
    max_examples=int(os.environ.get("LOADER_EXAMPLES", "20")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(make=arguments(), seed=st.integers(0, 1000), first_epoch=st.sampled_from([None, 0, 2]))
def test_batches_are_pytorchs(device, make, seed, first_epoch):
    def train(kind, **more):
        torch.manual_seed(seed), random.seed(seed), np.random.seed(seed)
        loader = kind(**make(), **more)
        return [
            [
                (batch, random.random(), torch.rand(()).item())
                for batch in itertools.islice(loader, n)
            ]
            for n in (first_epoch, None)
        ]

    assert_same(train(DataLoader, device=device), train(torch.utils.data.DataLoader), device)


@pytest.mark.parametrize("workers", [0, 1])
def test_every_kind_of_tensor_arrives_wherever_it_is(device, workers):
    for target in device, "meta":
        samples = data.Samples(2, data.odd_tensors)
        loader = DataLoader(samples, None, num_workers=workers, device=target)
        batches = list(loader)
        assert_same(batches, [samples[0], samples[1]], target)
        assert batches[0].content["twice"][0] is batches[0].content["twice"][1]


def test_a_slice_travels_without_the_rest_of_its_tensor(device):
    whole = torch.arange(1 << 22).reshape(1 << 11, -1)
    loader = DataLoader(data.Samples(3, lambda i: whole[:, i]), None, num_workers=1, device=device)
    assert [column.tolist() for column in loader] == whole[:, :3].T.tolist()
    assert gpuring.stat(gpuring.ls()[0]).slot_size < 1 << 20


def test_subclasses_are_collated_as_by_pytorch(device):
    samples = data.Samples(4, lambda i: torch.full((3,), i).as_subclass(data.Tagged))
    theirs = list(torch.utils.data.DataLoader(samples, 2, num_workers=1))
    assert_same(list(DataLoader(samples, 2, num_workers=1, device=device)), theirs, device)


def test_batches_may_be_kept_and_written(device):
    loader = DataLoader(data.Samples(40, data.filled), 4, num_workers=2, device=device)
    kept = [(x.add_(1), y) for x, y in loader]
    assert len(loader) == 10
    del loader
    assert gpuring.ls() == []
    assert torch.cat([y for _, y in kept]).tolist() == list(range(40))
    assert all((x == y[:, None] + 1).all() and y.untyped_storage().nbytes() == 32 for x, y in kept)


def test_batches_that_keep_growing(device):
    samples = data.Samples(12, lambda i: (torch.tensor(i), torch.full((4 << i, 16), i), "x" * 3**i))
    assert_same(
        list(DataLoader(samples, num_workers=1, prefetch_factor=1, device=device)),
        list(torch.utils.data.DataLoader(samples)),
        device,
    )


def test_default_collation_is_straight_into_the_slot():
    class Address:
        """What default_collate makes of this is where it had put the tensor."""

    def where(samples, collate_fn_map):
        address = collate_fn_map[torch.Tensor]([torch.ones(9)]).data_ptr()
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            if start <= address < end:
                return line

    def register(worker):
        torch.utils.data._utils.collate.default_collate_fn_map[Address] = where

    samples = data.Samples(1, lambda i: Address())
    (mapping,) = DataLoader(samples, num_workers=1, worker_init_fn=register)
    assert "memfd:gpuring" in mapping


def test_out_of_order_gives_each_batch_once(device):
    samples = data.Samples(30, data.filled)
    batches = list(DataLoader(samples, num_workers=3, in_order=False, device=device))
    assert sorted(y.item() for _, y in batches) == list(range(30))
    assert all((x == y).all() for x, y in batches)


@pytest.mark.parametrize("persistent", [False, True])
def test_an_epoch_is_left_while_a_worker_waits_for_a_slot(device, persistent):
    stream = data.Stream(30, data.filled)  # the first worker's tasks soon go to the second
    loader = DataLoader(stream, num_workers=2, persistent_workers=persistent, device=device)
    for _ in range(2):
        batches = iter(loader)
        assert [next(batches)[1].item() for _ in range(6)] == [0, 0, 1, 2, 3, 4]
        workers = multiprocessing.active_children()
        del batches
        assert persistent or all(worker.exitcode == 0 for worker in workers)
    iter(loader), iter(loader)
    assert [x[0, -1].item() for x, _ in loader] == [0, *range(31)]


def test_epochs_share_rings_but_two_at_once_do_not(device):
    loader = DataLoader(data.Samples(6, data.filled), num_workers=1, device=device)
    list(loader)
    rings = gpuring.ls()
    list(loader)
    assert len(rings) == 1 and gpuring.ls() == rings
    together = zip(loader, loader, copy.deepcopy(loader), strict=True)
    assert [[x[0, 0].item() for x, _ in three] for three in together] == [[i] * 3 for i in range(6)]
    loader.num_workers = 2
    assert [y.item() for _, y in loader] == list(range(6))


def test_patterns_pass_its_rings_by_and_a_killed_trainers_are_cleared_away():
    with python("ring = gpuring.create('.loader-1-0-0', memory='host'); os._exit(0)") as killed:
        finish(killed)
    loader = DataLoader(range(2), num_workers=1)
    list(loader)
    assert len(os.listdir(os.environ["GPURING_DIR"])) == 1
    with gpuring.watch("*") as every:
        assert not every.rings


def test_a_workers_exception_has_its_traceback_and_the_epoch_goes_on(device):
    batches = iter(DataLoader(data.Samples(6, data.fails_at_3), num_workers=2, device=device))
    assert [next(batches).item() for _ in range(3)] == [0, 1, 2]
    with pytest.raises(KeyError, match=r"(?s)worker process 1.*in fails_at_3.*no such picture"):
        next(batches)
    assert [batch.item() for batch in batches] == [4, 5]


def test_a_batch_that_cannot_be_collated_or_pickled_costs_no_slot():
    samples = data.Samples(18, lambda i: torch.ones(1 + (i % 2 and i < 16)))
    batches = iter(DataLoader(samples, 2, num_workers=1))
    for _ in range(8):
        with pytest.raises(RuntimeError, match="equal size"):
            next(batches)
    assert [batch.tolist() for batch in batches] == [[[1], [1]]]
    batches = iter(DataLoader([1], num_workers=1, collate_fn=lambda s: (x for x in s)))
    with pytest.raises(TypeError, match="cannot pickle 'generator'"):
        next(batches)
    assert list(batches) == []


@pytest.mark.parametrize("when", ["before joining", "later"])
def test_a_workers_death_is_an_error(device, when):
    start = (lambda worker: worker and os._exit(1)) if when == "before joining" else None
    samples = data.Samples(9, data.killed_at_3)
    with pytest.raises(RuntimeError, match="DataLoader worker"):
        list(DataLoader(samples, num_workers=2, worker_init_fn=start, device=device))
    with contextlib.suppress(RuntimeError):  # PyTorch may tell of it twice
        gc.collect()


def test_timeout():
    wake = multiprocessing.Event()
    batches = iter(DataLoader(data.Samples(1, lambda i: wake.wait()), num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match="timed out"):
        next(batches)
    wake.set()


SPAWNING = """
import os
if __name__ != "__main__" and os.path.exists(__file__ + ".broken"):
    raise ImportError("only in a worker")
import gpuring.torch

loader = gpuring.torch.DataLoader(range(9), 5, num_workers=1, multiprocessing_context="spawn")
if __name__ == "__main__":
    print([batch.tolist() for batch in loader])
    open(__file__ + ".broken", "w").close()
    large = list(range(1 << 17))
    try:
        list(gpuring.torch.DataLoader(large, num_workers=1, multiprocessing_context="spawn"))
    except RuntimeError as error:
        print(error)
"""


def test_spawned_workers_and_one_that_dies_in_its_imports(tmp_path):
    (script := tmp_path / "train.py").write_text(SPAWNING)
    with running(sys.executable, script) as trainer:
        output, errors = finish(trainer, 3 * PATIENCE)
    assert output.startswith("[[0, 1, 2, 3, 4], [5, 6, 7, 8]]\nDataLoader worker")
    assert "only in a worker" in errors


def test_importing_gpuring_needs_no_pytorch():
    with python("print('torch' in sys.modules)") as process:
        assert finish(process)[0] == "False\n"


@pytest.fixture
def uploads(monkeypatch):
    """Gives PyTorch the test driver's streams, and a list of the uploads, which run on them."""
    if driver.is_real():
        pytest.skip("does not apply: a real GPU has the tests below")
    stream, started, empty = driver.Stream(), [], torch.empty_strided

    class Target:
        def __init__(self, *layout, dtype, **where):
            self.tensor = empty(*layout, dtype=dtype).fill_(-1)

        def copy_(self, source, non_blocking):
            stream.delay(2000)
            stream.copy(self.tensor.data_ptr(), source.data_ptr(), source.nbytes)
            started.append(self.tensor)
            return self.tensor

    for name in "Event", "device", "stream", "current_stream":
        monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: stream)
    monkeypatch.setattr(torch.Tensor, "record_stream", mock.Mock())
    monkeypatch.setattr(torch, "empty_strided", Target)
    yield stream, started
    stream.sync()


@pytest.mark.device
def test_uploads_start_a_batch_early_and_keep_their_slots(uploads):
    stream, started = uploads
    samples = data.Samples(20, lambda i: data.filled(i)[0])
    loader = DataLoader(samples, num_workers=2, device="cuda:0")
    for _ in range(2):
        batches = iter(loader)
        until(lambda: all(gpuring.stat(name).published % 10 == 2 for name in gpuring.ls()))
        started.clear()
        kept = [next(batches)]
        assert len(started) == 2
        kept += batches
        stream.sync()
        assert len(started) == 20
        assert [x.unique().tolist() for x in kept] == [[i] for i in range(20)]


@pytest.mark.gpu
def test_a_slow_step_keeps_its_batch_and_does_not_delay_uploads(cuda):
    loader = DataLoader(data.Samples(24, data.filled), 2, num_workers=2, device=cuda)
    right, stream = [], torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for x, y in loader:
            torch.cuda._sleep(CYCLES // 4)
            right.append((x == y[:, None]).all() & (y[0] == 2 * len(right)))
        assert torch.stack(right).all()

        batches = iter(loader)
        next(batches)
        stream.synchronize()
        torch.cuda._sleep(20 * CYCLES)
        x, _ = next(batches)
    time.sleep(0.1)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert x.cpu()[:, -1].tolist() == [2, 3]
    assert not stream.query()
    stream.synchronize()


@pytest.mark.gpu
def test_pin_memory_without_a_device(cuda):
    batches = list(DataLoader(data.Samples(4, data.filled), 2, num_workers=1, pin_memory=True))
    assert [(x.is_pinned(), y.tolist()) for x, y in batches] == [(True, [0, 1]), (True, [2, 3])]


def test_the_benchmark_runs():
    pytest.importorskip("torchvision")
    script = SOURCE / "bench/scripts/loader.py"
    options = ["--device=cpu", "--seconds=0.01", "--rounds=1", "--batch=2", "--side=32"]
    options += ["--workers=1", "--jpeg-workers=1", "--model=shufflenet_v2_x0_5"]
    with running(sys.executable, script, *options) as process:
        assert finish(process, 3 * PATIENCE)[0].count("batches/s") == 9
