"""Three processes call one model, which answers them in batches."""

import multiprocessing

import torch

import gpuring

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Linear(512, 10).requires_grad_(False).to(DEVICE)


def serve() -> None:
    model = make_model()
    with gpuring.server("linear") as server:
        for requests in server.batches(max_size=16, max_delay=0.002):
            for request in requests:
                if request.shape != (512,):
                    request.fail(f"the shape must be (512,), not {request.shape}")
            if good := [request for request in requests if not request.closed]:
                batch = torch.stack([torch.from_dlpack(request) for request in good])
                for request, y in zip(good, model(batch), strict=True):
                    request.reply(y)


def ask(count: int) -> str:
    model = make_model()  # only to check the replies
    with gpuring.client("linear", memory="device" if DEVICE == "cuda" else "host") as client:
        for _ in range(count):
            x = torch.rand(512, device=DEVICE)
            y = torch.from_dlpack(client.call(x, timeout=60))
            torch.testing.assert_close(y, model(x), atol=0.01, rtol=0)
        try:
            client.call(torch.rand(3), timeout=60)
        except gpuring.CallFailedError as error:
            return f"{count} right replies, and one refusal: {error.strerror}"
    raise AssertionError("a request of the wrong shape was answered")


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    server = context.Process(target=serve, daemon=True)
    server.start()
    with context.Pool(3) as pool:
        print(*pool.map(ask, [100] * 3), sep="\n")
