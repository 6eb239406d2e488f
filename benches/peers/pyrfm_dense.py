"""Solve one problem with pyRFM on all cores, and print the figures as JSON.

pyRFM puts random features on a regular grid of subdomains, and solves by one dense QR.
Its sines are used here, with their weights widened to the field's frequencies.
"""

import argparse
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from math import ceil, pi, sqrt
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyrfm
import torch

Tensor: TypeAlias = Any
Formula: TypeAlias = Callable[[Tensor, Tensor], Tensor]
Rows: TypeAlias = tuple[Tensor, Tensor]

SCENARIOS = Path(__file__).resolve().parent.parent / "problems"
POINTS_PER_NEURON = 1.5
HOLE_POINTS = 24
LENS_K = 100


class Setup(NamedTuple):
    subdomains: int
    """Along a side."""
    neurons: int
    reach: float
    """The largest weight along an axis, on a subdomain mapped to [-1, 1]^2."""

    def __str__(self) -> str:
        return f"{self.subdomains}x{self.subdomains} subdomains of {self.neurons} sines"


SETUPS = {
    "octaves": Setup(1, 3200, 62),
    "peak": Setup(4, 250, 12),
    "front": Setup(4, 250, 12),
    "lens": Setup(1, 4000, 70),
    "holes64": Setup(1, 3000, 70),
}
"""The matrix is dense, so none has more than 4,000 columns. They were not searched."""


def octaves(x: Tensor, y: Tensor) -> Tensor:
    return sum((2**n * pi * x).sin() * (2**n * pi * y).sin() for n in range(1, 6))


def peak(x: Tensor, y: Tensor) -> Tensor:
    return torch.exp(-1e5 * ((x - 0.51) ** 2 + (y - 0.117) ** 2))


def front(x: Tensor, y: Tensor) -> Tensor:
    return torch.atan(200 * (torch.hypot(x + 0.05, y + 0.05) - 0.7))


def lens(x: Tensor, y: Tensor) -> Tensor:
    bend = 0.05 * torch.tanh(4 * (x - 0.5)) * torch.exp(-20 * (y - 0.5) ** 2)
    return torch.exp(1j * LENS_K * (x + bend))


EXACT: dict[str, Formula] = {
    "octaves": octaves,
    "peak": peak,
    "front": front,
    "lens": lens,
}


def derivative(formula: Formula, axis: int) -> Formula:
    def at(x: Tensor, y: Tensor) -> Tensor:
        u = formula(x.requires_grad_(), y.requires_grad_())
        along = (x, y)[axis]

        def of(part: Tensor) -> Tensor:
            return torch.autograd.grad(part.sum(), along, create_graph=True)[0]

        return of(u.real) + 1j * of(u.imag) if u.is_complex() else of(u)

    return at


@dataclass
class Operators:
    """Each gives what it makes of the features, and of the exact field if there is one."""

    model: Any
    exact: Formula

    def value(self, points: Tensor) -> Rows:
        return self.model.features(points).cat(dim=1), self.exact(*split(points))

    def laplacian(self, points: Tensor) -> Rows:
        second = self.model.features_second_derivative
        xx, yy = (second(points, axis, axis).cat(dim=1) for axis in (0, 1))
        formulas = [derivative(derivative(self.exact, axis), axis) for axis in (0, 1)]
        return xx + yy, sum(formula(*split(points)) for formula in formulas)

    def slope(self, points: Tensor, normals: Tensor) -> Rows:
        first = self.model.features_derivative
        pairs = list(enumerate(split(normals)))
        return (
            sum(n * first(points, axis).cat(dim=1) for axis, n in pairs),
            sum(n * derivative(self.exact, axis)(*split(points)) for axis, n in pairs),
        )


def split(points: Tensor) -> tuple[Tensor, Tensor]:
    return points[:, :1].clone(), points[:, 1:].clone()


def plus(rows: Rows, factor: Tensor, other: Rows) -> Rows:
    return rows[0] + factor * other[0], rows[1] + factor * other[1]


def nodes(subdomains: int, count: int) -> Tensor:
    """Gauss points in each of the equal parts of [0, 1]."""
    local = (torch.tensor(np.polynomial.legendre.leggauss(count)[0]) + 1) / 2
    return ((torch.arange(subdomains)[:, None] + local) / subdomains).flatten()


def walls(line: Tensor) -> tuple[Tensor, Tensor]:
    """Points on the square's outline, and their normals."""
    ends = torch.cartesian_prod(torch.tensor([0.0, 1.0]), line)
    normals = (2 * ends - 1) * torch.tensor([1.0, 0.0])
    return torch.cat([ends, ends.flip(1)]), torch.cat([normals, normals.flip(1)])


def plate_rows(model: Any, inner: Tensor, rim: Tensor, normals: Tensor) -> list[Rows]:
    ball = r"Ball\(center: \((.*?), (.*?)\), radius: (.*?)\)"
    found = re.findall(ball, (SCENARIOS / "holes64.ron").read_text())
    holes = torch.tensor([[float(entry) for entry in hole] for hole in found])
    centers, radii = holes[:, :2], holes[:, 2]
    angles = 2 * pi * torch.arange(HOLE_POINTS) / HOLE_POINTS
    circle = torch.stack([angles.cos(), angles.sin()], dim=1)
    on_holes = (centers[:, None] + radii[:, None, None] * circle).flatten(0, 1)
    is_outside = (torch.cdist(inner, centers) > radii).all(dim=1)
    is_fixed = normals[:, 0] != 0
    zero = Operators(model, lambda x, y: 0 * (x * y) ** 2)
    return [
        zero.laplacian(inner[is_outside]),
        zero.slope(on_holes, circle.repeat(len(holes), 1)),
        zero.slope(rim[~is_fixed], normals[~is_fixed]),
        Operators(model, lambda x, _: x).value(rim[is_fixed]),
    ]


def rows(name: str, model: Any, line: Tensor, wall_line: Tensor) -> list[Rows]:
    inner, (rim, normals) = torch.cartesian_prod(line, line), walls(wall_line)
    if name == "holes64":
        return plate_rows(model, inner, rim, normals)
    of = Operators(model, EXACT[name])
    if name != "lens":
        return [of.laplacian(inner), of.value(rim)]
    index = 1 + 0.5 * torch.exp(-20 * ((inner - 0.5) ** 2).sum(dim=1, keepdim=True))
    return [
        plus(of.laplacian(inner), LENS_K**2 * index, of.value(inner)),
        plus(of.slope(rim, normals), -1j * LENS_K, of.value(rim)),
    ]


def solve(name: str, setup: Setup) -> Any:
    subdomains, neurons, reach = setup
    model = pyrfm.RFMBase(
        2, neurons, [0, 1, 0, 1], subdomains, rf=pyrfm.RFSin, pou=pyrfm.PsiA
    )
    for layer in model.submodels.flat_data:
        layer.weights *= reach
        layer.biases *= pi
    count = ceil(sqrt(POINTS_PER_NEURON * neurons))
    blocks = rows(name, model, nodes(subdomains, count), nodes(subdomains, 2 * count))
    if subdomains > 1:
        faces = 2 * subdomains * (subdomains - 1)
        jumps = model.add_c_condition(faces * count).cat(dim=1)
        blocks.append((jumps, torch.zeros(len(jumps), 1)))
    matrix, targets = (torch.cat(parts).detach() for parts in zip(*blocks, strict=True))
    model.compute(matrix, use_complex=matrix.is_complex(), verbose=False).solve(targets)
    return model


def values(model: Any, points: Tensor) -> Tensor:
    """pyRFM's own evaluation refuses complex weights."""
    features = (model.features(part).cat(dim=1) for part in points.split(2000))
    return torch.cat([part.to(model.W.dtype) @ model.W for part in features])


def error(name: str, model: Any) -> float:
    """Relative L2, or the largest at the reference's points over its largest value."""
    if name == "holes64":
        path = SCENARIOS / "holes64.csv"
        table = torch.tensor(np.loadtxt(path, delimiter=",", skiprows=1))
        points, truth = table[:, :2], table[:, 2:]
        return float((values(model, points) - truth).abs().max() / truth.abs().max())
    line = (torch.arange(100) + 0.5) / 100
    points = torch.cartesian_prod(line, line)
    truth = EXACT[name](*split(points))
    return float((values(model, points) - truth).norm() / truth.norm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=SETUPS)
    parser.add_argument("--setup", type=json.loads, help="a Setup, as a JSON list")
    parser.add_argument("--score", action="store_true", help="add the true error")
    chosen = parser.parse_args()
    setup = Setup(*chosen.setup) if chosen.setup else SETUPS[chosen.problem]

    start = time.perf_counter()
    model = solve(chosen.problem, setup)
    result = {
        "seconds": time.perf_counter() - start,
        "error": error(chosen.problem, model) if chosen.score else None,
        "unknowns": model.W.numel(),
        "setup": str(setup),
        "version": version("pyrfm"),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
