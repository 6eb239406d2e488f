"""The noisy samples of problems/microphones.ron, and kernel ridge regression on them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[np.complex128]

SPEED_OF_SOUND = 343
SOURCES = np.array(
    [(2.1, 0.4, 0.3), (-1.2, 1.7, -0.5), (0.3, -2.2, 0.9), (-0.9, -0.6, -1.8)]
)
STRENGTHS = np.array([1, 0.8, 0.6, 0.9])
COUNT = 64
NOISE = 0.015
"""The standard deviation of each part."""
RIDGES = np.logspace(-10, 0, 101)
SIDE = 34
"""Cells along a side for the midpoint rule, as in gpupinn's own score."""


def distances(points: Floats, others: Floats) -> Floats:
    result: Floats = np.linalg.norm(points[:, None] - others, axis=2)
    return result


def exact(k: float, points: Floats) -> Complexes:
    r = distances(points, SOURCES)
    result: Complexes = (np.exp(1j * k * r) / r) @ STRENGTHS
    return result


@dataclass
class Samples:
    k: float
    points: Floats
    values: Complexes

    @classmethod
    def draw(cls, frequency: float, seed: int) -> "Samples":
        rng = np.random.default_rng(seed)
        k = 2 * np.pi * frequency / SPEED_OF_SOUND
        points = rng.uniform(-0.5, 0.5, (COUNT, 3))
        noise = rng.normal(0, NOISE, (COUNT, 2)) @ np.array([1, 1j])
        return cls(k, points, exact(k, points) + noise)

    def write(self, path: Path) -> None:
        table = np.column_stack([self.points, self.values.real, self.values.imag])
        np.savetxt(path, table, "%.17g", ",", header="x,y,z,re,im", comments="")

    def kernel(self, points: Floats) -> Floats:
        """sin(kr) / kr, from each point to each sample."""
        return np.sinc(self.k * distances(points, self.points) / np.pi)

    def regression_error(self) -> float:
        """Relative L2 on the cube, at the ridge that makes this true error least."""
        line = (np.arange(SIDE) + 0.5) / SIDE - 0.5
        grid = np.stack(np.meshgrid(line, line, line), axis=-1).reshape(-1, 3)
        grams = self.kernel(self.points) + RIDGES[:, None, None] * np.eye(COUNT)
        fields = np.linalg.solve(grams, self.values) @ self.kernel(grid).T
        truth = exact(self.k, grid)
        errors = np.linalg.norm(fields - truth, axis=1)
        return float(errors.min() / np.linalg.norm(truth))
