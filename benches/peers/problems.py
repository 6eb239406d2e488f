"""Three shipped scenarios as least-squares rows, drawn and scaled as gpupinn does.

A row is factors . (u, u_x, u_y, lap u) - target. See docs/networks.md.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import workload
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Rng: TypeAlias = np.random.Generator

EQUATION_WEIGHT = 0.2
# Rows are measured by what they make of a wave of this frequency, or a higher one.
FREQUENCY = 3.3
DATA_POINTS = 1600
RADIUS = 0.5
HOLE_ORDERS = 8
VALUE, LAPLACIAN = np.eye(4)[[0, 3]]


class Side(NamedTuple):
    """The rows of one network, in its frame [-1, 1]^2. Those of the jumps come last."""

    points: Floats
    factors: Floats
    terms: Floats
    """What each row makes of each fixed function that is added to the network."""
    rows: NDArray[np.int64]


@dataclass
class System:
    sides: list[Side]
    targets: Floats
    jumps: int = 0
    """The number of rows that two sides share."""
    data: int = 0
    """The number of rows of data, which come first."""


@dataclass
class Problem:
    """u is `offset` + `unit` times the networks, both found from the stated values."""

    system: System
    offset: float
    unit: float
    probes: System
    """Rows whose residuals are the errors of u, for the score alone."""

    def error(self, residuals: Floats) -> float:
        truth = self.offset + self.unit * self.probes.targets
        return float(self.unit * np.linalg.norm(residuals) / np.linalg.norm(truth))


def sample(
    count: int, inside: Callable[[Floats], NDArray[np.bool_]], rng: Rng
) -> Floats:
    """Evenly spread points of a region that fills a third or more of [-1, 1]^2."""
    points = 2 * ((workload.even_points(3 * count + 100) + rng.random(2)) % 1) - 1
    return points[inside(points)][:count]


def anywhere(points: Floats) -> NDArray[np.bool_]:
    return np.ones(len(points), dtype=bool)


def cell_centres() -> Floats:
    line = (np.arange(100) + 0.5) / 50 - 1
    return np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)


def side(rows: NDArray[np.int64], *blocks: tuple[Floats, Floats]) -> Side:
    """Join blocks, each of points and their factors."""
    points = np.concatenate([points for points, _ in blocks])
    factors = np.concatenate([np.broadcast_to(f, (len(p), 4)) for p, f in blocks])
    return Side(points, factors, np.zeros((len(points), 0)), rows)


def continuation(
    k: float, exact: Callable[[Floats, Floats], Floats], count: int, rng: Rng
) -> Problem:
    """Helmholtz's equation at `count` points of the unit square, and data in omega."""
    observed = sample(DATA_POINTS, lambda p: workload.in_omega((p + 1) / 2), rng)
    values = exact(*(observed.T + 1) / 2) / math.sqrt(DATA_POINTS)
    unit, k2 = float(np.linalg.norm(values)), (k / 2) ** 2
    weight = EQUATION_WEIGHT / (k2 + max(k2, FREQUENCY**2)) / math.sqrt(max(count, 1))
    rows = side(
        np.arange(DATA_POINTS + count),
        (observed, VALUE / math.sqrt(DATA_POINTS)),
        (sample(count, anywhere, rng), weight * (LAPLACIAN + k2 * VALUE)),
    )
    system = System([rows], np.r_[values / unit, np.zeros(count)], data=DATA_POINTS)
    grid = cell_centres()
    probes = [side(np.arange(len(grid)), (grid, VALUE))]
    return Problem(system, 0, unit, System(probes, exact(*(grid.T + 1) / 2) / unit))


def k5_convex(count: int, rng: Rng) -> Problem:
    m = math.sqrt(7**2 - 5**2)
    return continuation(5, lambda x, y: np.sin(7 * x) * np.sinh(m * y) / m, count, rng)


def k50_bessel(count: int, rng: Rng) -> Problem:
    from scipy.special import y0  # Only this problem should pay for the import.

    return continuation(
        50, lambda x, y: y0(50 * np.hypot(x + 0.3, y - 0.4)), count, rng
    )


def with_hole_terms(rows: Side) -> Side:
    """Add ln |z| and both parts of z^-n. They are harmonic."""
    z, n = rows.points @ [[1], [1j]] / RADIUS, np.arange(1, HOLE_ORDERS + 1)
    values = np.hstack([np.log(z), z**-n])
    slopes = np.hstack([1 / z, -n * z ** (-n - 1)]) / RADIUS
    value, x, y, _ = rows.factors.T[:, :, None]
    terms = value * values + (x + 1j * y) * slopes
    return rows._replace(terms=np.hstack([terms.real, terms.imag[:, 1:]]))


def ib4_square(count: int, rng: Rng) -> Problem:
    """A force on a circle, with `count` equation points on each side of it."""

    def exact(points: Floats) -> Floats:
        return np.asarray(1 + np.log(2 * np.maximum(np.hypot(*points.T), RADIUS)))

    density = 2.5 * math.sqrt(count)
    edge, jumps = int(1.25 * density), int((math.pi + 1) * density)
    walls = np.outer([1, 1j, -1, -1j], 1 + 1j * ((2 * np.arange(edge) + 1) / edge - 1))
    outline = np.c_[walls.real.ravel(), walls.imag.ravel()]
    angles = math.tau * (np.arange(jumps) + 0.5) / jumps
    normals = np.c_[np.cos(angles), np.sin(angles)]
    flux = np.pad(normals, ((0, 0), (1, 1))) / FREQUENCY
    held = 1 / math.sqrt(4 * edge + 2 * jumps)
    equation = LAPLACIAN * EQUATION_WEIGHT / FREQUENCY**2 / math.sqrt(2 * count)

    offset, first = float(exact(outline).mean()), 4 * edge + count
    stated = [exact(outline) - offset, np.zeros(2 * count + jumps)]
    targets = held * np.concatenate([*stated, np.full(jumps, 1 / FREQUENCY)])
    unit, rows = float(np.linalg.norm(targets)), np.arange(len(targets))
    outer = side(
        np.r_[rows[:first], rows[-2 * jumps :]],
        (outline, held * VALUE),
        (sample(count, lambda p: np.hypot(*p.T) > RADIUS, rng), equation),
        (RADIUS * normals, held * VALUE),
        (RADIUS * normals, held * RADIUS * flux),
    )
    inner = side(
        rows[first:],
        (sample(count, lambda p: np.hypot(*p.T) < 1, rng), equation),
        (normals, -held * VALUE),
        (normals, -held * flux),
    )
    system = System([with_hole_terms(outer), inner], targets / unit, jumps=2 * jumps)

    grid = cell_centres()
    out = np.hypot(*grid.T) > RADIUS
    probes = [
        with_hole_terms(side(np.flatnonzero(out), (grid[out], VALUE))),
        side(np.flatnonzero(~out), (grid[~out] / RADIUS, VALUE)),
    ]
    return Problem(system, offset, unit, System(probes, (exact(grid) - offset) / unit))
