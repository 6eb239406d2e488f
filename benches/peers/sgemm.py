"""Print the machine's best rate of f32 matrix products, on all its cores, as JSON."""

import json
import time

import numpy as np

SIZE = 2048
SECONDS = 1.0


def main() -> None:
    a, b, product = np.random.default_rng(0).random((3, SIZE, SIZE), dtype=np.float32)
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        start = time.perf_counter()
        np.matmul(a, b, out=product)
        times.append(time.perf_counter() - start)
    print(json.dumps({"gflops": round(2e-9 * SIZE**3 / min(times), 1)}))


if __name__ == "__main__":
    main()
