"""Time and peak memory against the count of cells, in the plane with default settings.

The field has one wavelength, and the domain grows. Figures are medians of whole
processes. A growth is from the row above, as a power law taken to ten times the cells.
"""

from dataclasses import dataclass
from math import log10
from statistics import median

from harness import Run, footer, header, parser, row, short, train
from scoring import PROBLEMS, solving_seconds

SIZES = [(20, 10), (40, 40), (160, 80)]
"""In wavelengths. Cells are halved, so their counts are near powers of two."""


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


def measure(width: int, height: int, seeds: int) -> tuple[Cost, Run]:
    scenario, settings = (
        PROBLEMS / "ripples.ron",
        [f"width={width}", f"height={height}"],
    )
    results = [train(scenario, settings, seed + 1) for seed in range(seeds)]
    cost = Cost(
        median(run.report["cells"] for run, _ in results),
        median(ran.seconds for _, ran in results),
        median(solving_seconds(run.report) for run, _ in results),
        median(ran.peak_mb for _, ran in results),
    )
    return cost, max((run for run, _ in results), key=Run.error)


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.split("x"))
    return width, height


def main() -> None:
    arguments = parser(__doc__, 1)
    arguments.add_argument(
        "--sizes", nargs="+", type=size, default=SIZES, help="wavelengths, as in 20x10"
    )
    chosen = arguments.parse_args()
    names = ("seconds", "seconds in the stages", "peak MiB")
    growths = [f"growth of {name}" for name in names]
    header("wavelengths", "cells", "parameters", "L2", "status", *names, *growths)
    costs: list[Cost] = []
    for width, height in chosen.sizes:
        cost, run = measure(width, height, chosen.seeds)
        row(
            f"{width} x {height}",
            f"{cost.cells:,.0f}",
            f"{run.report['parameters']:,}",
            short(run.error()),
            run.report["status"],
            f"{cost.seconds:.1f}",
            f"{cost.solving:.1f}",
            f"{cost.peak_mb:,.0f}",
            *cost.growth(costs[-1] if costs else None),
        )
        costs.append(cost)
    if len(costs) > 1 and costs[-2].cells != cost.cells:
        slope = (cost.peak_mb - costs[-2].peak_mb) / (cost.cells - costs[-2].cells)
        gib = (cost.peak_mb + slope * (10_000 - cost.cells)) / 1024
        print(
            f"\nOn the line through the last two rows, 10,000 cells take {gib:.1f} GiB."
        )
    footer(run)


if __name__ == "__main__":
    main()
