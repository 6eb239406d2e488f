"""The problem, the timing and the output that the benchmark's peers share.

The unit of work is one full-batch Adam step, in f32, of a sine network v on
the convex unique continuation problem of Nechita (2023) with (n, k) = (7, 5):

    loss = mean over the square of (lap v + k^2 v)^2
         + mean over omega of (v - g)^2

where omega is the unit square minus [0, 0.875] x [0.125, 0.875].
"""

import argparse
import json
import math
import os
import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

DEPTH = 4
LEARNING_RATE = 1e-3
WAVENUMBER = 5.0
DATA_FREQUENCY = 7.0

ROUNDS = 9
# Adam's first steps may overshoot, so a shorter run need not lower the loss.
SETTLING_STEPS = 40


@dataclass
class Options:
    seconds: float
    width: int
    points: int

    @property
    def layers(self) -> list[int]:
        return [2, *[self.width] * DEPTH, 1]


def even_points(count: int) -> NDArray[np.float64]:
    """The R2 low-discrepancy sequence in the unit square, one point a row."""
    plastic = 1.324717957244746
    return np.asarray(
        (0.5 + np.outer(np.arange(count), [1 / plastic, plastic**-2])) % 1
    )


def in_omega(points: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((points[:, 0] > 0.875) | (np.abs(points[:, 1] - 0.5) > 0.375))


def equation_points(count: int) -> Floats:
    """Points of the unit square."""
    return even_points(count).astype(np.float32)


def data_points(count: int) -> Floats:
    """Points of omega, which is just over a third of the square."""
    points = even_points(3 * count + 100)
    return points[in_omega(points)][:count].astype(np.float32)


def data_values(points: Floats) -> Floats:
    """The exact solution g at each point."""
    x, y = points.astype(np.float64).T
    m = math.sqrt(DATA_FREQUENCY**2 - WAVENUMBER**2)
    g = np.sin(DATA_FREQUENCY * x) * np.sinh(m * y) / m
    return np.array(g, dtype=np.float32)


def initial_weights(layers: list[int]) -> list[Floats]:
    """Glorot normal matrices, each outputs by inputs. Biases start at zero."""
    rng = np.random.default_rng(0)
    return [
        rng.normal(0, math.sqrt(2 / (m + n)), (m, n)).astype(np.float32)
        for n, m in pairwise(layers)
    ]


def cores() -> int:
    """How many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def peak_mb() -> float:
    """The most resident memory that this process has had, in MiB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20, 1)


def parse_options(description: str | None) -> Options:
    """Read the command line."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=5.0, help="time to measure")
    parser.add_argument("--width", type=int, default=24, help="of each hidden layer")
    parser.add_argument(
        "--points", type=int, default=1600, help="for the equation, and again for data"
    )
    options = vars(parser.parse_args())
    for name, value in options.items():
        if not 0 < value < math.inf:
            parser.error(f"--{name} must be positive and finite")
    return Options(**options)


def benchmark(
    labels: dict[str, str],
    train: Callable[[int], float],
    loss: Callable[[], float],
    seconds: float,
) -> str:
    """Time a peer for about `seconds`, and return a line of JSON with its `labels`.

    `train(steps)` takes that many steps and returns the seconds they took. It is
    called at least twice. `loss()` evaluates the network as it stands. Exits
    with an error if training failed.
    """
    first_loss = loss()
    estimate = train(1)  # Compiles and warms up, so the first round is short.
    times: list[float] = []
    spent, taken = 0.0, 1
    while not times or spent + estimate < seconds:
        steps = max(1, round(min(seconds / ROUNDS, seconds - spent) / estimate))
        estimate = train(steps) / steps
        times.append(estimate)
        spent, taken = spent + steps * estimate, taken + steps
    last_loss = loss()
    if not last_loss < (first_loss if taken >= SETTLING_STEPS else math.inf):
        sys.exit(
            f"{labels['name']}: the loss did not fall: {first_loss} to {last_loss}"
        )
    result = {
        "step_ms": round(1e3 * statistics.median(times[1:] or times), 4),
        "best_ms": round(1e3 * min(times), 4),
        "first_loss": first_loss,
        "last_loss": last_loss,
        "peak_mb": peak_mb(),
    }
    return json.dumps(labels | result)
