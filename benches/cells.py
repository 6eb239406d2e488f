"""The errors of the default method, beside their targets.

An error is relative L2 or, for a scenario with only a `reference`, the largest
difference at its points over their largest rise above ambient (0, or as a comment
`// ambient: 20` says). It is the worst over the seeds, and the estimate is of that same
run; at listed points it is the largest uncertainty, over the same rise.
Seconds are medians of whole processes. Scenarios in problems/unseen were written
after the defaults were set, and give their target in a comment: `// target: 1e-6`.
"""

import sys
from math import isfinite
from pathlib import Path
from statistics import median

from harness import ROOT, SCRATCH, footer, header, parser, row, short
from microphones import Samples
from scoring import PROBLEMS, Scored, score, stated

TARGETS = [
    (1e-6, "octaves peak front layers peclet lens thin_wall two_boxes iron_ring"),
    (1e-6, "long_fin near_resonance weak_cooling"),
    (1e-5, "hot_spot heater_wire small_heater flux_patch steep_coefficient holes64"),
    (1e-5, "thin_plates airfoil"),
    (1e-4, "unconfined_well cavity_3d small_electrode steep_shell"),
    (1e-3, "heat_sink_3d pad_3d t4_3d plates_3d fichera room_resonance"),
    (1e-3, "source_in_hole_3d"),
    (1e-9, "k1_convex k5_convex k5_n5_convex k7_n5_convex"),
    (1e-4, "k1_nonconvex"),
    (1e-6, "k500 waves_3d"),
]
FREQUENCIES = (125, 250, 500)
REGRESSION_FACTOR = 1.2
"""The microphones' target, as a multiple of kernel ridge regression's error."""
COLUMNS = ("error", "target", "met", "estimated", "status", "cells", "seconds")


def cases() -> dict[str, tuple[Path, float]]:
    """Each scenario and its target, by name."""
    found = {}
    for target, names in TARGETS:
        for name in names.split():
            own, shipped = PROBLEMS / f"{name}.ron", ROOT / "scenarios" / f"{name}.ron"
            found[name] = (own if own.exists() else shipped, target)
    for path in sorted(PROBLEMS.glob("unseen/*.ron")):
        missing = f"{path} needs a comment such as `// target: 1e-6`"
        found[f"unseen/{path.stem}"] = (
            path,
            stated(path, "target") or sys.exit(missing),
        )
    return found


def figure(value: float | None) -> str:
    return short(value) if value is not None and isfinite(value) else "none"


def figures(runs: list[Scored], targets: list[float]) -> list[str]:
    """The `COLUMNS`, for the run that is furthest above its target."""
    pairs = zip(runs, targets, strict=True)
    worst, target = max(pairs, key=lambda pair: pair[0].error / pair[1])
    statuses = {run.report.get("status", "failed") for run in runs}
    return [
        figure(worst.error),
        short(target),
        "yes" if worst.error <= target and "unreliable" not in statuses else "**no**",
        figure(worst.estimate),
        ", ".join(sorted(statuses)),
        f"{worst.report.get('cells') or 0:,}",
        f"{median(run.ran.seconds for run in runs):.1f}",
    ]


def problems(chosen: dict[str, tuple[Path, float]], seeds: range) -> list[Scored]:
    header("problem", *COLUMNS)
    all_runs = []
    for name, (path, target) in chosen.items():
        runs = [score(path, seed=seed) for seed in seeds]
        row(f"`{name}`", *figures(runs, [target] * len(runs)))
        all_runs += runs
    return all_runs


def microphones(seeds: range) -> list[Scored]:
    """Both methods get the same table of noisy samples."""
    header("`microphones`, Hz", "over kernel ridge regression, by seed", *COLUMNS)
    table = Path(SCRATCH.name) / "microphones.csv"
    for frequency in FREQUENCIES:
        settings = [f"f={frequency}", f'data=[File(path: "{table}")]']
        runs, theirs = [], []
        for seed in seeds:
            samples = Samples.draw(frequency, seed)
            samples.write(table)
            runs.append(score(PROBLEMS / "microphones.ron", settings, seed))
            theirs.append(samples.regression_error())
        pairs = zip(runs, theirs, strict=True)
        row(
            frequency,
            ", ".join(f"{run.error / e:.2f} of {short(e)}" for run, e in pairs),
            *figures(runs, [REGRESSION_FACTOR * error for error in theirs]),
        )
    return runs


def main() -> None:
    known = cases()
    names = [*known, "microphones"]
    arguments = parser(__doc__, 3)
    arguments.add_argument(
        "--only",
        nargs="+",
        choices=[*names, "unseen"],
        default=names,
        metavar="NAME",
        help="these problems; `unseen` is that whole folder",
    )
    options = arguments.parse_args()
    seeds = range(1, options.seeds + 1)
    chosen = {
        name: case
        for name, case in known.items()
        if {name, name.partition("/")[0]} & set(options.only)
    }
    runs = problems(chosen, seeds) if chosen else []
    if "microphones" in options.only:
        runs += microphones(seeds)
    if run := next((scored.run for scored in runs if scored.run), None):
        footer(run)


if __name__ == "__main__":
    main()
