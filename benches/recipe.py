"""The paper's own recipe, beside its figures. It takes about four minutes a seed."""

from statistics import mean

from harness import NONCONVEX, footer, header, parser, row, short, sweep
from published import TABLES

CELLS = [(4, 400, []), (4, 1600, []), (5, 400, ["k=1", "n=5", NONCONVEX])]


def main() -> None:
    seeds = parser(__doc__, 3).parse_args().seeds
    header("table", "N", "paper, L2", "mean L2", "each seed", "L-BFGS steps", "seconds")
    for table, points, settings in CELLS:
        settings = [*settings, f"points={points}"]
        runs = sweep("k5_convex_paper", settings, seeds)
        row(
            table,
            points,
            short(TABLES[table].errors[points][0]),
            short(mean(run.error() for run in runs)),
            ", ".join(short(run.error()) for run in runs),
            ", ".join(str(run.report["stages"][-1]["steps"]) for run in runs),
            f"{mean(run.seconds for run in runs):.0f}",
        )
    footer(runs[0])


if __name__ == "__main__":
    main()
