"""Time gpupinn's default method in JAX, from the start of the process to each error.

Levenberg-Marquardt with corrected steps, as in docs/networks.md, on a ladder of sine
networks, with J in f32 and all else in f64; or, for short waves, a linear solve
for a layer of fixed plane waves. The clock stops while the error is scored.
"""

import time

# So far the process has only computed, so its CPU time is its age.
START = time.perf_counter() - time.process_time()

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

sys.dont_write_bytecode = True

import jax
import jax.numpy as jnp
import numpy as np
import problems
import workload
from jax import Array
from jax.scipy.linalg import cho_solve
from problems import Floats, Problem, Rng, Side, System

# The widths of a network's layers, from its inputs to its output.
Layers = tuple[int, ...]

PROBLEMS = {
    "k5_convex": problems.k5_convex,
    "k50_bessel": problems.k50_bessel,
    "ib4_square": problems.ib4_square,
}
GOALS = ("1e-2", "1e-4", "1e-6")
# The depth, the width and the most rounds of each network.
LADDER = [(2, 16, 20), (4, 10, 8), (4, 16, 10), (4, 24, 8)]
ROUND = 15
# A network is left after two rounds in a row that shrink the objective less.
SLOW = 0.6

jit: Callable[[Callable[..., Array]], Callable[..., Array]] = jax.jit


def starting_weights(layers: Layers, rng: Rng) -> Floats:
    """Layer by layer, the matrix and then the biases."""
    first, *hidden, (last, _) = pairwise(layers)
    limits = [np.full(math.prod(first), 3.0), np.full(first[1], math.pi)]
    for n, m in hidden:
        limits += [np.full(n * m, math.sqrt(2 / n)), np.ones(m)]
    limit = np.concatenate([*limits, np.full(last, 0.1 * math.sqrt(2 / last)), [0]])
    return np.asarray(rng.uniform(-limit, limit))


def size(layers: Layers) -> int:
    return sum((n + 1) * m for n, m in pairwise(layers))


def unpack(layers: Layers, flat: Array) -> tuple[list[tuple[Array, Array]], Array]:
    """A side's network, and the amplitudes of its fixed terms."""
    network = []
    for n, m in pairwise(layers):
        w, b, flat = jnp.split(flat, [n * m, n * m + m])
        network.append((w.reshape(n, m), b))
    return network, flat


def row(network: list[tuple[Array, Array]], point: Array, factors: Array) -> Array:
    """One row. The gradient and the Laplacian are carried forwards."""
    (w, b), *others = network
    z, (z_x, z_y), z_lap = point @ w + b, w, jnp.zeros_like(b)
    for w, b in others:
        s, c = jnp.sin(z), jnp.cos(z)
        z_lap = (c * z_lap - s * (z_x * z_x + z_y * z_y)) @ w
        z, z_x, z_y = s @ w + b, (c * z_x) @ w, (c * z_y) @ w
    return factors @ jnp.concatenate([z, z_x, z_y, z_lap])


def by_side(layers: Layers, sides: list[Side], flat: Array) -> list[Array]:
    ends = np.cumsum([size(layers) + side.terms.shape[1] for side in sides])
    return list(jnp.split(flat, ends[:-1]))


@partial(jax.jit, static_argnums=0)
def residuals(layers: Layers, sides: list[Side], targets: Array, flat: Array) -> Array:
    found = -targets
    for side, own in zip(sides, by_side(layers, sides, flat), strict=True):
        network, amplitudes = unpack(layers, own)
        values = jax.vmap(row, (None, 0, 0))(network, side.points, side.factors)
        found = found.at[side.rows].add(values + side.terms @ amplitudes)
    return found


@partial(jax.jit, static_argnums=(0, 1))
def linearise(
    layers: Layers, jumps: int, sides: list[Side], flat: Array
) -> tuple[list[Array], Array]:
    """Each side's block of J, and J'J. Only the jumps couple two sides."""
    blocks = []
    for side, own in zip(sides, by_side(layers, sides, flat), strict=True):
        network, _ = unpack(layers, own.astype(jnp.float32))
        rows = side.points.astype(jnp.float32), side.factors.astype(jnp.float32)
        slopes = jax.tree.leaves(jax.vmap(jax.grad(row), (None, 0, 0))(network, *rows))
        blocks.append(
            jnp.hstack([*(s.reshape(len(s), -1) for s in slopes), side.terms])
        )
    products = [
        [a.T @ a if a is b else a[-jumps:].T @ b[-jumps:] for b in blocks]
        for a in blocks
    ]
    return blocks, jnp.block(products)


@jit
def damped_factor(square: Array, damping: float) -> Array:
    damped = square + damping * jnp.eye(len(square))
    return jnp.asarray(jnp.linalg.cholesky(damped, symmetrize_input=False))


@jit
def solve(
    sides: list[Side],
    normal: tuple[list[Array], Array],
    factor: Array,
    pull: Array,
    last: tuple[Array, Array],
) -> Array:
    """The damped step, corrected by the `last` step and the residuals at its end."""
    (blocks, square), (step, found) = normal, last
    parts = [found[side.rows] @ j for side, j in zip(sides, blocks, strict=True)]
    return -cho_solve((factor, True), jnp.concatenate(parts) - square @ step + pull)


class State(NamedTuple):
    weights: Floats
    residuals: Floats

    def objective(self, decay: float) -> float:
        return float(np.sum(self.residuals**2) + decay * np.sum(self.weights**2))


def descend(layers: Layers, system: System, weights: Floats) -> Iterator[State]:
    """The state after each iteration, until no step will do."""
    sides, targets = jax.device_put((system.sides, system.targets))

    def evaluate(weights: Floats) -> State:
        return State(weights, np.asarray(residuals(layers, sides, targets, weights)))

    def try_step(state: State, normal: Any, damping: float, decay: float) -> State:
        factor, pull = damped_factor(normal[1], damping + decay), decay * state.weights
        step, best, least = np.zeros_like(pull), state, math.inf
        for _ in range(5):
            step = np.asarray(
                solve(sides, normal, factor, pull, (step, best.residuals))
            )
            trial = evaluate(state.weights + step)
            gain = trial.objective(decay) / least
            if gain < 1 or best is state:
                best, least = trial, trial.objective(decay)
            if not gain <= 0.97:
                break
        return best

    state, damping, bold = evaluate(weights), 0.0, system.data == 0
    while True:
        misfit = float(np.sum(state.residuals[: system.data] ** 2))
        decay = min(misfit, 0.01) / max(system.data, 1000)
        normal = linearise(layers, system.jumps, sides, state.weights)
        trace = float(np.trace(np.asarray(normal[1])))
        damping = max(damping or (1e-3 if bold else 1e-2) * trace, 1e-19 * trace)
        for retry in range(16):
            trial = try_step(state, normal, damping, decay)
            gain = trial.objective(decay) / state.objective(decay)
            if gain < 1.05:
                fast = bold and retry == 0 and gain < 0.7
                damping *= 1 / 30 if fast else 0.25 if gain < 1 else 2
                break
            damping *= 4
        else:
            return
        yield (state := trial)


def climb(
    draw: Callable[[int, Rng], Problem], rng: Rng
) -> Iterator[Callable[[], float] | None]:
    """After each iteration, a way to score it; or None if an earlier fit was better."""
    record = math.inf
    for depth, width, rounds in LADDER:
        layers = (2, *[width] * depth, 1)
        problem = draw(2 * size(layers), rng)
        weights = np.concatenate(
            [
                np.r_[starting_weights(layers, rng), np.zeros(side.terms.shape[1])]
                for side in problem.system.sides
            ]
        )
        least, before, slow = math.inf, math.inf, 0
        for count, state in enumerate(descend(layers, problem.system, weights), 1):
            least = min(least, state.objective(0))
            yield (
                partial(score, layers, problem, state.weights)
                if least < record
                else None
            )
            record = min(record, least)
            if count % ROUND == 0:
                slow, before = slow + 1 if least > SLOW * before else 0, least
                if slow == 2 or count == rounds * ROUND:
                    break


def score(layers: Layers, problem: Problem, weights: Floats) -> float:
    probes = problem.probes
    return problem.error(
        np.asarray(residuals(layers, probes.sides, probes.targets, weights))
    )


def waves(k: float, rows: Side) -> Array:
    """What each row makes of the sine and cosine of each wave of length k in the frame."""
    orders = k * math.sqrt(2)
    count = int(orders + 6 * orders ** (1 / 3) + 12)
    angles = math.pi * np.arange(count) / count
    phases = jnp.dot(rows.points, k * np.array([np.cos(angles), np.sin(angles)]))
    return jnp.hstack([jnp.sin(phases), jnp.cos(phases)]) * rows.factors[:, :1]


@partial(jax.jit, static_argnums=0)
def fit_waves(k: float, rows: Side, targets: Array) -> Array:
    """The amplitudes, with the ridge of greatest evidence."""
    design = waves(k, rows)
    values, basis = jnp.linalg.eigh(design.T @ design)
    values = jnp.maximum(values, 0)
    ridges = values[-1] * np.logspace(-15, 1, 65)[:, None]
    fits = (targets @ design @ basis / (values + ridges)) @ basis.T
    objectives = ((fits @ design.T - targets) ** 2).sum(1) + (ridges * fits**2).sum(1)
    surprise = len(targets) * jnp.log(objectives) + jnp.log1p(values / ridges).sum(1)
    return jnp.asarray(fits[jnp.argmin(surprise)])


def plane_waves(k: float, problem: Problem) -> Iterator[Callable[[], float] | None]:
    """Every wave solves the equation, so the data are the only rows."""
    system, probes = problem.system, problem.probes
    amplitudes = np.asarray(fit_waves(k, system.sides[0], system.targets))
    yield lambda: problem.error(
        np.asarray(waves(k, probes.sides[0])) @ amplitudes - probes.targets
    )


def race(fits: Iterator[Callable[[], float] | None], seconds: float) -> dict[str, Any]:
    """Score the fits until the last goal is met, the time is up or there are no more."""
    reached: dict[str, float | None] = dict.fromkeys(GOALS)
    start, error = START, None
    for scorer in fits:
        elapsed = time.perf_counter() - start
        if elapsed > seconds:
            break
        if scorer:
            error = scorer()
            met = [goal for goal in GOALS if not reached[goal] and error <= float(goal)]
            reached |= dict.fromkeys(met, round(elapsed, 3))
        if reached[GOALS[-1]]:
            break
        start = time.perf_counter() - elapsed
    return {"reached": reached, "error": error}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problem", choices=PROBLEMS, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60.0, help="the time limit")
    parser.add_argument("--cache", help="a folder for JAX's compilation cache")
    options = parser.parse_args()
    if options.seed < 0 or not options.seconds > 0:
        parser.error("--seed must be at least 0, and --seconds positive")
    configure: Callable[[str, object], None] = jax.config.update
    configure("jax_enable_x64", True)
    configure("jax_default_matmul_precision", "highest")
    configure("jax_compilation_cache_dir", options.cache)
    configure("jax_persistent_cache_min_compile_time_secs", 0)

    draw, rng = PROBLEMS[options.problem], np.random.default_rng(options.seed)
    if draw is problems.k50_bessel:
        fits = plane_waves(50 / 2, draw(0, rng))
    else:
        fits = climb(draw, rng)
    result = race(fits, options.seconds)
    labels = {"version": jax.__version__, "device": jax.devices()[0].device_kind}
    print(json.dumps(labels | {"peak_mb": workload.peak_mb()} | result))


if __name__ == "__main__":
    main()
