"""Domains within [-1, 1] on each axis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .problem import Array, Rng, direction, pick


@dataclass
class Shape:
    name: str
    dims: int
    text: str
    contains: Callable[[Array], Any]

    def points(self, rng: Rng, count: int) -> Array:
        found = np.empty((0, self.dims))
        while len(found) < count:
            tried = rng.uniform(-1, 1, (4 * count, self.dims))
            found = np.concatenate([found, tried[self.contains(tried)]])
        return found[:count]

    def outside(self, rng: Rng, gap: float) -> Array:
        """A point at about this distance beyond its outermost part in some direction."""
        towards, points = direction(rng, self.dims), self.points(rng, 20_000)
        return np.asarray(points[np.argmax(points @ towards)] + (gap + 0.03) * towards)


def listed(numbers: Array) -> str:
    return "(" + ", ".join(map(str, numbers)) + ")"


def box(name: str, low: Array, high: Array) -> Shape:
    sides = (f"{a}: ({v}, {w})" for a, v, w in zip("xyz", low, high, strict=False))
    text = f"Box({', '.join(sides)})"
    return Shape(name, len(low), text, lambda p: np.all((p > low) & (p < high), axis=1))


def ball(center: Array, radius: float) -> Shape:
    text = f"Ball(center: {listed(center)}, radius: {radius})"
    return Shape(
        "ball", len(center), text, lambda p: ((p - center) ** 2).sum(axis=1) < radius**2
    )


def without(name: str, whole: Shape, parts: list[Shape]) -> Shape:
    text = f"Difference([{', '.join(shape.text for shape in [whole, *parts])}])"

    def contains(points: Array) -> Array:
        within_parts = np.any([part.contains(points) for part in parts], axis=0)
        return np.asarray(whole.contains(points) & ~within_parts)

    return Shape(name, whole.dims, text, contains)


def polygon(rng: Rng) -> Shape:
    count = rng.integers(4, 9)
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.3, 0.3, count)) / count
    corners = np.round(rng.uniform(0.5, 1, count) * np.exp(1j * angles), 3)

    def contains(points: Array) -> Array:
        offsets = corners - (points @ [1, 1j])[:, None]
        return np.asarray(np.angle(np.roll(offsets, -1, 1) / offsets).sum(axis=1) > 1)

    text = ", ".join(f"({corner.real}, {corner.imag})" for corner in corners)
    return Shape("polygon", 2, f"Polygon([{text}])", contains)


def flower(rng: Rng) -> Shape:
    petals, depth = rng.integers(2, 7), round(rng.uniform(0.05, 0.22), 2)
    radius = f"(0.75 + {depth}*cos({petals}*t))"
    text = f'Curve(x: "{radius}*cos(t)", y: "{radius}*sin(t)", t: (0, "2*pi"))'

    def contains(points: Array) -> Array:
        z = points @ [1, 1j]
        return np.asarray(abs(z) < 0.75 + depth * np.cos(petals * np.angle(z)))

    return Shape("flower", 2, text, contains)


def shape(rng: Rng, dims: int, names: str) -> Shape:
    """One of those that `names` lists."""
    ones, name = np.ones(dims), pick(rng, names.split())
    cube = box("cube", -ones, ones)
    match name:
        case "box" | "strip":
            half = np.round(rng.uniform(0.5, 1, dims), 2)
            half[-1] *= 0.125 if name == "strip" else 1
            return box(name, -half, half)
        case "L":
            return without(name, cube, [box("", np.array([0, 0, -2][:dims]), 2 * ones)])
        case "holes":
            corners = np.array([[1, 1, 1], [-1, -1, 1], [1, -1, -1]])[:, :dims]
            centers = np.round(corners * rng.uniform(0.35, 0.55, corners.shape), 2)
            count = rng.integers(1, 4) if dims == 2 else 1
            holes = [ball(at, round(rng.uniform(0.08, 0.3), 2)) for at in centers]
            return without(name, cube, holes[:count])
        case "cylinder":
            text = "Cylinder(from: (0, 0, -0.7), to: (0, 0, 0.7), radius: 1)"
            return Shape(
                name, 3, text, lambda p: (np.hypot(*p.T[:2]) < 1) & (abs(p[:, 2]) < 0.7)
            )
        case "polygon":
            return polygon(rng)
        case "flower":
            return flower(rng)
    return ball(0 * ones, 1)
