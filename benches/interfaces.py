"""Interfaces, singular sources and corners, with gpupinn's default settings.

The examples are those of Itzá Balam et al. (2021). Beside them stand its smeared
method, its recipe, and classical solvers. Every figure is a median over seeds.
"""

from pathlib import Path

import numpy as np
from harness import (
    MEDIANS,
    Run,
    footer,
    header,
    median_error,
    median_seconds,
    medians,
    parser,
    row,
    short,
    sweep,
)
from meshes import exact, solvers

CASES = [
    *[(f"ib1_{domain}", []) for domain in ("square", "disc", "river")],
    ("ib2_mixed", []),
    ("ib3_variable", []),
    *[(f"ib4_{domain}", []) for domain in ("square", "disc", "river")],
    *[(f"ib5_{bubble}", []) for bubble in ("small", "medium", "large")],
    ("inclusion", ["inner=1000"]),
    ("inclusion", ["inner=0.001"]),
    ("open_segment", []),
    ("point_source", []),
    ("l_shape", []),
    ("bratu", []),
    ("poisson_boltzmann", []),
    ("flower_robin", []),
    ("drift_past_ellipse", []),
    ("keyhole_anisotropic", []),
]
FLOORS = {20: (1.57e-2, 9.30e-2), 40: (5.61e-3, 4.66e-2), 80: (1.98e-3, 2.33e-2)}
"""The errors of the smeared problem's own solution, by differences on 1280^2 nodes."""
RECIPES = [
    ("ib1_paper", ["n_u=80", "n_f=6400"], 3.16e-4),
    ("ib2_paper", [], 2.95e-4),
    ("ib3_paper", ["n_f=1600"], 7.44e-4),
]
RESOLUTIONS = {
    "five-point differences": (64, 512, 2048),
    "P1 elements": (16, 64, 256),
    "P2 elements": (16, 64, 128),
}


def label(name: str, settings: list[str]) -> str:
    return ", ".join([f"`{name}`", *settings])


def errors_on_grid(run: Run, cells: int) -> tuple[float, float]:
    """Example 4's errors as the paper takes them: relative L2, and the largest."""
    path = run.grid(cells + 1)
    x, y, u = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 2)).T
    truth = exact(4, x, y)
    return float(np.linalg.norm(u - truth) / np.linalg.norm(truth)), max(abs(u - truth))


def defaults(seeds: int, comsol: Path | None) -> Run:
    header("scenario", *MEDIANS)
    for name, settings in CASES:
        runs = sweep(name, settings, seeds)
        row(label(name, settings), *medians(runs))
    if comsol:
        reference = f'reference=File(path: "{comsol.resolve()}")'
        runs = sweep("four_holes", [reference], seeds)
        row("`four_holes`, against COMSOL", *medians(runs))
    return runs[0]


def smeared(seeds: int) -> None:
    header("smeared, N", "L2", "floor", "largest error", "floor", "seconds")
    for cells, (l2_floor, max_floor) in FLOORS.items():
        runs = sweep("ib4_smeared", [f"N={cells}"], seeds)
        l2, largest = np.median([errors_on_grid(run, cells) for run in runs], axis=0)
        figures = [f"{value:.2e}" for value in (l2, l2_floor, largest, max_floor)]
        row(cells, *figures, median_seconds(runs))


def recipes(seeds: int) -> None:
    header("the paper's recipe", "paper, L2", *MEDIANS)
    for name, settings, published in RECIPES:
        runs = sweep(name, settings, seeds)
        row(label(name, settings), short(published), *medians(runs))


def classical(seeds: int) -> None:
    header("Example", "method", "L2 in seconds, coarse", "finer", "finest")
    for example in (1, 4):
        for name, solve in solvers(example).items():
            solve(8)  # The first call loads code.
            found = [solve(cells) for cells in RESOLUTIONS[name]]
            row(example, name, *[f"{short(e)} in {time:.2g}" for e, time in found])
        cells = []
        for tolerance in (1e-3, 1e-6, 1e-8):
            runs = sweep(
                f"ib{example}_square", [f"training.tolerance={tolerance}"], seeds
            )
            cells.append(f"{median_error(runs)} in {median_seconds(runs)}")
        row(example, "gpupinn, to 1e-3, 1e-6 and 1e-8", *cells)


def main() -> None:
    arguments = parser(__doc__, 3)
    arguments.add_argument(
        "--comsol", type=Path, help="PINNacle's poisson1_cg_data.dat"
    )
    chosen = arguments.parse_args()
    run = defaults(chosen.seeds, chosen.comsol)
    smeared(chosen.seeds)
    recipes(chosen.seeds)
    classical(chosen.seeds)
    footer(run)


if __name__ == "__main__":
    main()
