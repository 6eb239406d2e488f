"""Print the best rate of f32 matrix products as JSON: on a GPU, or on all cores."""

import json
import time
from collections.abc import Callable

import numpy as np
import torch

SECONDS = 1.0


def on_host(size: int) -> Callable[[], object]:
    a, b, product = np.random.default_rng(0).random((3, size, size), dtype=np.float32)
    return lambda: np.matmul(a, b, out=product)


def on_gpu(size: int) -> Callable[[], object]:
    a, b = torch.rand((2, size, size), device="cuda")
    return lambda: (a @ b)[0, 0].item()


def main() -> None:
    size, prepare = (8192, on_gpu) if torch.cuda.is_available() else (2048, on_host)
    multiply = prepare(size)
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        multiply()
        times.append(time.perf_counter() - start)
    print(json.dumps({"gflops": round(2e-9 * size**3 / min(times), 1)}))


if __name__ == "__main__":
    main()
