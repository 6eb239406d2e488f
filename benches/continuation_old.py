"""The estimated error over the true one, on problems of unique continuation.

The method was developed on the first group of cases, and not on the second. Errors and
estimates below 1e-10 count as that, since they may be the rounding of the data.
"""

from pathlib import Path
from statistics import median

from harness import (
    K5_DEFAULT,
    NONCONVEX,
    footer,
    header,
    median_error,
    parser,
    row,
    statuses,
    sweep,
)


def noise(level: float) -> str:
    return f"data.0.noise={level}"


ROUNDING = 1e-10
SIDE = "regions.omega=Box(x: (0.6, 1), y: (0, 1))"
DISC = "regions.omega=Ball(center: (0.5, 0.5), radius: 0.3)"
FRAME = "regions.omega=Difference([Domain, Box(x: (0.1, 0.9), y: (0.1, 0.9))])"
OTHER_SOURCE = "r=sqrt((x - 1.6)^2 + (y + 0.2)^2)"

CASES: dict[str, list[tuple[str, str | Path, list[str]]]] = {
    "tuned on": [
        ("convex, k = 1", "k1_convex", []),
        ("convex, k = 5", K5_DEFAULT, []),
        ("convex, k = 1, noise 0.01", "k1_convex_noisy", []),
        ("non-convex, k = 1", "k1_nonconvex", []),
        ("non-convex, k = 1, noise 0.01", "k1_nonconvex", [noise(0.01)]),
        ("non-convex, k = 5, noise 0.001", K5_DEFAULT, [NONCONVEX, noise(0.001)]),
        ("convex, Y0, k = 20", "k20_bessel", []),
        ("convex, Y0, k = 100", "k100_bessel", []),
        ("convex, Y0, k = 50, noise 0.003", "k50_bessel", [noise(0.003)]),
        ("non-convex, Y0, k = 20", "k20_bessel", [NONCONVEX]),
        (
            "non-convex, Y0, k = 20, noise 0.003",
            "k20_bessel",
            [NONCONVEX, noise(0.003)],
        ),
        ("convex, random waves, k = 50", "random_waves", []),
    ],
    "held out": [
        ("frame, Y0, k = 3", "k20_bessel", [FRAME, OTHER_SOURCE, "k=3"]),
        ("frame, Y0, k = 70", "k20_bessel", [FRAME, OTHER_SOURCE, "k=70"]),
        (
            "frame, random waves, k = 8, noise 0.2",
            "random_waves",
            [FRAME, "k=8", noise(0.2)],
        ),
        (
            "frame, random waves, k = 80, noise 0.05",
            "random_waves",
            [FRAME, "k=80", noise(0.05)],
        ),
        ("convex, variable k, noise 0.01", "variable_k", [noise(0.01)]),
        ("one side, n = k = 5", "k5_n5_convex", [SIDE]),
        ("one side, Y0, k = 6, noise 0.001", "k20_bessel", [SIDE, "k=6", noise(0.001)]),
        ("one side, random waves, k = 15", "random_waves", [SIDE, "k=15"]),
        ("disc, n = 5, k = 7", "k7_n5_convex", [DISC]),
        ("disc, n = 5, k = 7, noise 0.002", "k7_n5_convex", [DISC, noise(0.002)]),
        ("disc, Y0, k = 30", "k20_bessel", [DISC, OTHER_SOURCE, "k=30"]),
        (
            "disc, random waves, k = 25, noise 0.01",
            "random_waves",
            [DISC, "k=25", noise(0.01)],
        ),
    ],
}


def main() -> None:
    seeds = parser(__doc__, 3).parse_args().seeds
    for group, cases in CASES.items():
        header(group, "true L2", "estimate / true", "over the seeds", "status")
        close, least = 0, float("inf")
        for name, scenario, settings in cases:
            runs = sweep(scenario, settings, seeds, timed=False)
            ratios = [
                max(run.report["estimated_error"], ROUNDING)
                / max(run.error(), ROUNDING)
                for run in runs
            ]
            close += 1 / 3 <= median(ratios) <= 3
            least = min(least, *ratios)
            row(
                name,
                median_error(runs),
                f"{median(ratios):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}",
                statuses(runs),
            )
        print(f"\nWithin a factor of 3: {close} of {len(cases)}.", end=" ")
        print(f"The least ratio of any run: {least:.2f}.")
    footer(runs[0])


if __name__ == "__main__":
    main()
