"""Measured, complex and 3D fields, unknowns, and large tables, with the defaults."""

from pathlib import Path
from statistics import median

import numpy as np
from harness import (
    K5_DEFAULT,
    MEDIANS,
    SCRATCH,
    Run,
    footer,
    header,
    medians,
    parser,
    row,
    short,
    sweep,
    train,
)

HORN_K = 0.1718593
"""Per mm, at 8.2 GHz in air."""
SCANS = {
    "2D": ("x: (-150, 150), y: (0, 285)", "2d_frame", "2d_inside"),
    "3D": ("x: (-150, 150), y: (-150, 150), z: (0, 285)", "3d_ends", "3d_between"),
}


def scratch(name: str, text: str) -> Path:
    path = Path(SCRATCH.name) / name
    path.write_text(text)
    return path


def horn(folder: Path, scan: str, k: str) -> Path:
    box, fitted, held_out = SCANS[scan]
    return scratch(
        "horn.ron",
        f"""({k}, domain: Box({box}), equation: "lap(u) + k^2 * u = 0",
        data: [File(path: "{folder / fitted}.csv")],
        reference: File(path: "{folder / held_out}.csv"))""",
    )


def horns(folder: Path, seeds: int) -> None:
    header("horn", *MEDIANS, "k over the nominal one")
    for scan in SCANS:
        runs = sweep(horn(folder, scan, f'define: {{"k": {HORN_K}}}'), [], seeds)
        row(scan, *medians(runs), "")
    for share in (0.85, 0.5):
        unknown = f'unknowns: {{"k": Constant(guess: {share * HORN_K})}}'
        runs = sweep(horn(folder, "2D", unknown), [], seeds)
        k = median(run.report["unknowns"]["k"]["value"] for run in runs)
        row(f"2D, k guessed {1 - share:.0%} low", *medians(runs), f"{k / HORN_K:.4f}")


def coefficient_error(run: Run) -> float:
    grid = np.genfromtxt(run.grid(101), delimiter=",", names=True)
    x, y = grid["x"], grid["y"]
    truth = 1 / (1 + x**2 + y**2 + (x - 1) ** 2 + (y - 1) ** 2)
    return float(np.linalg.norm(grid["a"] - truth) / np.linalg.norm(truth))


def shipped(seeds: int) -> None:
    header("scenario", *MEDIANS)
    for name in (
        "duct",
        "shell_to_ball",
        "sphere_interface",
        "unknown_k",
        "unknown_coefficient",
    ):
        runs = sweep(name, [], seeds)
        row(f"`{name}`", *medians(runs))
    error = median(map(coefficient_error, runs))
    print(f"\nThe last one's coefficient has a relative error of {error:.2%}.")


def large_tables() -> Run:
    """k5_convex from a file, with noise of 0.01."""
    header("rows", "L2", "seconds", "peak MiB")
    rng, m = np.random.default_rng(1), np.sqrt(7**2 - 5**2)
    for rows in (100_000, 300_000, 1_000_000):
        path = scratch("large.csv", "x,y,u\n")
        with path.open("a") as file:
            # In pieces, since a child starts out with its parent's peak of memory.
            for _ in range(rows // 10_000):
                x, y = rng.random((2, 40_000))
                within = (x > 0.875) | (abs(y - 0.5) > 0.375)
                x, y = x[within][:10_000], y[within][:10_000]
                u = np.sin(7 * x) * np.sinh(m * y) / m + rng.normal(0, 0.01, len(x))
                np.savetxt(file, np.stack([x, y, u], axis=1), "%.9g", ",")
        run, ran = train(K5_DEFAULT, [f'data=[File(path: "{path}")]'])
        row(f"{rows:,}", short(run.error()), f"{ran.seconds:.1f}", f"{ran.peak_mb:.0f}")
    return run


def main() -> None:
    arguments = parser(__doc__, 3)
    arguments.add_argument("--horn", type=Path, help="the folder of the horn's scans")
    chosen = arguments.parse_args()
    if chosen.horn:
        horns(chosen.horn.resolve(), chosen.seeds)
    shipped(chosen.seeds)
    footer(large_tables())


if __name__ == "__main__":
    main()
