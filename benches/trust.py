"""The estimated error beside the true one, on problems that a seeded generator draws.

Each problem runs with the default settings, and again cut short: on cells by
`max_seconds` or a loose `tolerance`, and on a trained network by few steps. The estimate
was developed on numbers below 6000.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import inf
from pathlib import Path

import numpy as np
from generator import Problem, draw
from generator.problem import decades, values
from harness import SCRATCH, Run, execute, footer, header, row
from matplotlib.figure import Figure
from scoring import Scored, score, solving_seconds

ROUNDING = 1e-10
"""Smaller errors count for nothing."""
NETWORK = "network.width=16"


@dataclass
class Outcome:
    number: int
    group: str
    problem: Problem
    settings: list[str]
    scored: Scored
    covered: float
    """The share of the probes within two stated deviations of the truth."""

    @property
    def estimate(self) -> float:
        return float(self.scored.report.get("estimated_error") or 0)

    @property
    def left_out(self) -> int:
        return len(self.scored.report.get("outliers", []))

    @property
    def counts(self) -> bool:
        return self.scored.error > ROUNDING and self.estimate > 0

    @property
    def ratio(self) -> float:
        return self.estimate / self.scored.error if self.scored.error else inf

    @property
    def misleads(self) -> bool:
        is_low = self.scored.error > max(5 * self.estimate, ROUNDING)
        return is_low and self.scored.ran.code == 0

    def __str__(self) -> str:
        report = self.scored.report
        return (
            f"{self.number} {self.group}: error {self.scored.error:.1e}, "
            f"ratio {self.ratio:.2f}, covered {self.covered:.2f}, "
            f"{self.left_out} left out, "
            f"{report.get('status')} in {self.scored.ran.seconds:.1f} s; "
            + ", ".join(self.problem.kind + self.settings)
        )


def coverage(run: Run, problem: Problem, probes: Path) -> float:
    out = run.folder / "probes.csv"
    options = [f"--points={probes}", f"--out={out}"]
    execute([os.environ["GPUPINN"], "eval", run.folder, *options])
    table = np.genfromtxt(out, delimiter=",", names=True)
    names = table.dtype.names or ()
    found = table["u"] if "u" in names else table["re"] + 1j * table["im"]
    errors = abs(found - values(problem.exact, problem.probes))
    return (
        float(np.mean(errors <= 2 * table["uncertainty"]))
        if "uncertainty" in names
        else 0
    )


def cut_short(number: int, is_trained: bool, whole: Scored) -> list[str]:
    rng = np.random.default_rng(number)
    if is_trained:
        stages = [("Lm", 3, 30), ("Adam", 300, 3000), ("Lbfgs", 100, 1000)]
        name, least, most = stages[number % 3]
        return [f"training.stages=[{name}(steps: {decades(rng, least, most):.0f})]"]
    if number % 3 == 0:
        return [f"training.tolerance={decades(rng, 1e-4, 3e-2)}"]
    seconds = solving_seconds(whole.report) if whole.run else 1
    return [f"training.max_seconds={seconds * rng.uniform(0.1, 0.7):.3g}"]


def outcomes(number: int, is_trained: bool, keep: Path) -> Iterator[Outcome]:
    problem = draw(number, is_trained)
    folder = keep / f"{'network' if is_trained else 'cells'}_{number}"
    folder.mkdir(exist_ok=True)
    scenario, method = problem.write(folder), [NETWORK] * is_trained
    settings = method
    for length in ("default", "cut short"):
        scored = score(scenario, settings, number)
        covered = (
            coverage(scored.run, problem, folder / "probes.csv") if scored.run else 0
        )
        group = f"{'network' if is_trained else 'cells'}, {problem.kind[0]}, {length}"
        yield Outcome(number, group, problem, settings, scored, covered)
        settings = method + cut_short(number, is_trained, scored)


def summary(name: str, runs: Iterable[Outcome]) -> None:
    runs = list(runs)
    if counted := [run for run in runs if run.counts]:
        ratios = np.array([run.ratio for run in counted])
        passed = [run.ratio for run in counted if run.scored.ran.code == 0]
        row(
            name,
            f"{len(counted)} of {len(runs)}",
            f"{np.mean((ratios >= 1 / 3) & (ratios <= 3)):.0%}",
            f"{np.median(ratios):.2f}",
            f"{min(passed, default=inf):.2f}",
            sum(run.misleads for run in runs),
            f"{np.mean([run.covered for run in counted]):.0%}",
        )


def plot(runs: list[Outcome], path: Path) -> None:
    figure = Figure(figsize=(7, 6.4), layout="constrained")
    axes, ends = figure.subplots(), np.array([ROUNDING, 3])
    axes.fill_between(ends, ends / 3, 3 * ends, color="0.9", label="a factor of 3")
    axes.plot(ends, ends / 5, "k--", linewidth=0.8, label="a fifth of the error")
    kinds = {
        "cells, conditions": "cells: boundary value problems",
        "cells, data": "cells: fields from data",
        "network": "trained networks",
    }
    for number, (group, label) in enumerate(kinds.items()):
        for failed, marker in ((False, "o"), (True, "x")):
            own = [run for run in runs if run.counts and run.group.startswith(group)]
            own = [run for run in own if bool(run.scored.ran.code) == failed]
            axes.scatter(
                [run.scored.error for run in own],
                [run.estimate for run in own],
                14,
                f"C{number}",
                marker=marker,
                label=None if failed else label,
            )
    axes.scatter([], [], 14, "0.3", marker="x", label="exit code 1")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    axes.set(xlabel="true relative L2 error", ylabel="estimated error")
    axes.legend(loc="upper left")
    figure.savefig(path, dpi=110)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--first", type=int, default=6000, help="the first number")
    arguments.add_argument("--cells", type=int, default=200, help="problems on cells")
    arguments.add_argument("--networks", type=int, default=30, help="on a network")
    arguments.add_argument(
        "--only", default="", help="those with this word, such as 3D"
    )
    arguments.add_argument("--jobs", type=int, default=1, help="runs at a time")
    arguments.add_argument("--keep", type=Path, help="a folder for the scenarios")
    arguments.add_argument("--plot", type=Path, help="a PNG file to draw")
    chosen = arguments.parse_args()
    keep = chosen.keep or Path(tempfile.mkdtemp(dir=SCRATCH.name))
    keep.mkdir(parents=True, exist_ok=True)
    jobs = [
        (number, is_trained, keep)
        for is_trained, count in ((False, chosen.cells), (True, chosen.networks))
        for number in range(chosen.first, chosen.first + count)
        if set(chosen.only.split()) <= set(draw(number, is_trained).kind)
    ]
    runs: list[Outcome] = []
    with ThreadPoolExecutor(chosen.jobs) as pool:
        for pair in pool.map(lambda job: list(outcomes(*job)), jobs):
            print(*pair, sep="\n", file=sys.stderr, flush=True)
            runs += pair
    columns = ["counted", "within a factor of 3", "median of estimate / error"]
    columns += ["least, of exit code 0", "of those, under 1/5", "points within 2 sd"]
    header("runs", *columns)
    for group in sorted({run.group for run in runs}):
        summary(group, (run for run in runs if run.group == group))
    for method in ("cells", "network"):
        summary(f"**{method}**", (run for run in runs if run.group.startswith(method)))
    counts = [(run.problem.outliers, run.left_out) for run in runs]
    print(
        f"\nOf {sum(wrong for wrong, _ in counts)} wrong rows, "
        f"{sum(max(wrong - found, 0) for wrong, found in counts)} were missed; "
        f"{sum(max(found - wrong, 0) for wrong, found in counts)} more were left out."
    )
    if chosen.plot:
        plot(runs, chosen.plot)
    footer(next(run.scored.run for run in runs if run.scored.run))


if __name__ == "__main__":
    main()
