"""Time and peak memory against the count of cells, in the plane with default settings.

A front gets steeper, so that it needs more cells with narrow layers. Ripples of one
wavelength cover more ground, and need wide layers. Figures are medians of whole
processes. A growth is from the row above, as a power law taken to ten times the cells.
"""

from dataclasses import dataclass
from math import log10
from statistics import median

from harness import Run, footer, header, parser, row, short, train
from scoring import PROBLEMS, solving_seconds

FRONT = "exact=atan2({} * (sqrt((x + 0.05)^2 + (y + 0.05)^2) - 0.7), 1)"
SERIES = {
    "front": {f"slope {slope:,}": [FRONT.format(slope)] for slope in (40, 400, 4000)},
    "ripples": {
        f"{side} wavelengths square": [f"width={side}", f"height={side}"]
        for side in (10, 40, 80)
    },
}


@dataclass
class Cost:
    cells: float
    seconds: float
    solving: float
    peak_mb: float

    def figures(self) -> tuple[float, float, float]:
        return self.seconds, self.solving, self.peak_mb

    def growth(self, smaller: "Cost | None") -> list[str]:
        if smaller is None or smaller.cells == self.cells:
            return [""] * 3
        decades = log10(self.cells / smaller.cells)
        pairs = zip(self.figures(), smaller.figures(), strict=True)
        return [f"{(new / old) ** (1 / decades):.1f}" for new, old in pairs]


def measure(name: str, settings: list[str], seeds: int) -> tuple[Cost, Run]:
    scenario = PROBLEMS / f"{name}.ron"
    results = [train(scenario, settings, seed + 1) for seed in range(seeds)]
    cost = Cost(
        median(run.report["cells"] for run, _ in results),
        median(ran.seconds for _, ran in results),
        median(solving_seconds(run.report) for run, _ in results),
        median(ran.peak_mb for _, ran in results),
    )
    return cost, max((run for run, _ in results), key=Run.error)


def main() -> None:
    seeds = parser(__doc__, 1).parse_args().seeds
    names = ("seconds", "seconds in the stages", "peak MiB")
    growths = [f"growth of {name}" for name in names]
    header("problem", "cells", "parameters", "L2", "status", *names, *growths)
    for name, sizes in SERIES.items():
        smaller = None
        for size, settings in sizes.items():
            cost, run = measure(name, settings, seeds)
            row(
                f"`{name}`, {size}",
                f"{cost.cells:,.0f}",
                f"{run.report['parameters']:,}",
                short(run.error()),
                run.report["status"],
                f"{cost.seconds:.1f}",
                f"{cost.solving:.1f}",
                f"{cost.peak_mb:,.0f}",
                *cost.growth(smaller),
            )
            smaller = cost
    footer(run)


if __name__ == "__main__":
    main()
