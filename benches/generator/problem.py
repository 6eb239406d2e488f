"""A drawn problem, and formulas as both gpupinn and NumPy read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import special

Array = np.typing.NDArray[Any]
Rng = np.random.Generator
T = TypeVar("T")

NAMES: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tanh", "exp", "sqrt", "abs", "pi"]
    },
    "ln": np.log,
    "atan2": np.arctan2,
    "where": np.where,
    "i": 1j,
    "bessely": special.yn,
}


def values(formula: str, points: Array) -> Array:
    """Of a formula that this package wrote."""
    text = formula.replace("^", "**").replace("if(", "where(")
    axes = dict(zip("xyz", points.T, strict=False))
    return np.asarray(eval(text, NAMES | axes) * np.ones(len(points)))


def pick(rng: Rng, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def decades(rng: Rng, low: float, high: float) -> float:
    """A number whose logarithm is uniform, to three digits."""
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")


def direction(rng: Rng, dims: int) -> Array:
    vector = rng.normal(size=dims)
    return np.asarray(vector / np.linalg.norm(vector))


def along(vector: Array) -> str:
    """The product of a vector and the position."""
    return "(" + " + ".join(f"({v})*{a}" for v, a in zip(vector, "xyz")) + ")"


def squared_distance(point: Array) -> str:
    return "(" + " + ".join(f"({a} - ({v}))^2" for v, a in zip(point, "xyz")) + ")"


@dataclass
class Problem:
    kind: list[str]
    """A few words that describe it."""
    exact: str
    statements: dict[str, str]
    """The other fields of its scenario."""
    probes: Array
    """Points spread evenly over its domain."""
    table: dict[str, Array] = field(default_factory=dict)
    """The columns of `data.csv`."""
    outliers: int = 0

    def write(self, folder: Path) -> Path:
        """The scenario, with its tables beside it."""
        probes = dict(zip("xyz", self.probes.T, strict=False))
        for name, columns in (("probes", probes), ("data", self.table)):
            rows = np.array(list(columns.values())).T
            header = ",".join(columns)
            np.savetxt(folder / f"{name}.csv", rows, "%.17g", ",", "\n", header, "", "")
        statements = self.statements | {"exact": f'"{self.exact}"'}
        lines = [f"    {name}: {text},\n" for name, text in statements.items()]
        path = folder / "problem.ron"
        path.write_text(f"// {', '.join(self.kind)}\n(\n{''.join(lines)})\n")
        return path
