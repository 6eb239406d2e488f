"""The paper's five tables, and short waves, with gpupinn's default settings.

Beside them stands a Fourier-Bessel fit to the very data that each run drew. Its error
is taken at the cell centres of a 100 x 100 grid. Every figure is a median over seeds.
"""

import re
from collections.abc import Callable
from functools import cache
from statistics import median

import numpy as np
from fourier_bessel import Floats, continue_field
from harness import (
    K5_DEFAULT,
    ROOT,
    Run,
    footer,
    header,
    median_error,
    median_seconds,
    parser,
    row,
    short,
    sweep,
)
from published import TABLES
from scipy.special import y0

Field = Callable[[Floats, Floats], Floats]

CENTRES = (np.arange(100) + 0.5) / 100
GRID = np.array([(x, y) for x in CENTRES for y in CENTRES])


def hadamard(k: float, n: float) -> Field:
    m = np.sqrt(n * n - k * k)
    return lambda x, y: np.sin(n * x) * np.sinh(m * y) / m


def point_source(k: float) -> Field:
    return lambda x, y: y0(k * np.hypot(x + 0.3, y - 0.4))


def random_waves(k: float) -> Field:
    text = (ROOT / "scenarios" / "random_waves.ron").read_text()
    found = re.findall(r"([+-]) (\S+) \* cos\(k \* \(x\*cos\((\S+)\).* (\S+)\)", text)
    waves = [(float(s + a), float(t), float(phase)) for s, a, t, phase in found]
    return lambda x, y: np.sum(
        [a * np.cos(k * (x * np.cos(t) + y * np.sin(t)) + p) for a, t, p in waves],
        axis=0,
    )


def variable_k_field(x: Floats, y: Floats) -> Floats:
    return np.asarray(np.sin(7 * x + 2 * y**2) * np.cos(5 * y) + x * np.exp(y))


def classical_error(run: Run, k: float, exact: Field, region: str) -> float:
    x, y = GRID.T
    at = GRID[(x > 0.125) | (abs(y - 0.5) > 0.375)] if region == "B" else GRID
    truth = exact(*at.T)
    norm = np.sqrt(np.sum(truth**2) / len(GRID))
    if abs(norm / run.report["errors"][region]["exact_norm"] - 1) > 0.02:
        raise ValueError(f"{run.report['scenario']} has another exact solution")
    data = np.loadtxt(run.folder / "samples.csv", delimiter=",", skiprows=1)
    found = continue_field(data[:, :2], data[:, 2], k, at)
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


FIGURES = ("L2", "H1", "seconds", "Fourier-Bessel, L2")


def figures(
    runs: list[Run], k: float, exact: Field, region: str = "domain"
) -> list[str]:
    return [
        median_error(runs, region),
        median_error(runs, region, "h1"),
        median_seconds(runs),
        short(median(classical_error(run, k, exact, region) for run in runs)),
    ]


def paper_tables(seeds: int) -> None:
    @cache  # Tables 1 and 2 score the same runs.
    def runs_of(scenario: str, points: int) -> list[Run]:
        path = K5_DEFAULT if scenario == "k5_convex" else scenario
        return sweep(path, [f"data.0.points={points}"], seeds)

    header("table", "N", "paper, L2", "paper, H1", *FIGURES)
    for number, table in TABLES.items():
        k, n = (5, 7) if table.scenario == "k5_convex" else (1, 5)
        for points, published in table.errors.items():
            runs = runs_of(table.scenario, points)
            found = figures(runs, k, hadamard(k, n), table.region)
            row(number, points, *map(short, published), *found)


def short_waves(seeds: int) -> Run:
    header("convex, N = 1600", "k", *FIGURES)
    for k in (20, 50, 100):
        runs = sweep(f"k{k}_bessel", [], seeds)
        row("Bessel Y0", k, *figures(runs, k, point_source(k)))
    for k in (20, 50, 100):
        runs = sweep("random_waves", [f"k={k}"], seeds)
        row("40 random plane waves", k, *figures(runs, k, random_waves(k)))
    # The series has no room for a source or a varying k. It gets k's mean.
    runs = sweep("variable_k", [], seeds)
    row("variable k, a source", "8 to 12", *figures(runs, 9.7, variable_k_field))
    return runs[0]


def main() -> None:
    seeds = parser(__doc__, 3).parse_args().seeds
    paper_tables(seeds)
    footer(short_waves(seeds))


if __name__ == "__main__":
    main()
