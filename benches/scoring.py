"""Runs a scenario that states its right answer, and finds the run's true error."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, isnan
from pathlib import Path
from typing import Any

from harness import ROOT, Ran, Run, execute, gpupinn, read_table

PROBLEMS = ROOT / "benches" / "problems"


@dataclass
class Scored:
    ran: Ran
    run: Run | None
    error: float
    estimate: float = inf
    """Of that error."""

    @property
    def report(self) -> dict[str, Any]:
        """Empty if the run failed."""
        return self.run.report if self.run else {}


def stated(scenario: Path, name: str) -> float | None:
    """The number in a comment such as `// ambient: 20`."""
    found = re.search(rf"^// {name}: *(\S+)", scenario.read_text(), re.MULTILINE)
    return float(found[1]) if found else None


def reference(scenario: Path) -> Path | None:
    """The table of right values, for a scenario with no `exact`."""
    text = re.sub(r"//.*", "", scenario.read_text())
    found = re.search(r'\breference:\s*File\(\s*path:\s*"(.*?)"', text)
    if not found or re.search(r"\bexact:", text):
        return None
    return scenario.parent / found[1]


def value(entries: Mapping[str, str]) -> complex:
    if "u" in entries:
        return float(entries["u"])
    return complex(float(entries["re"]), float(entries["im"]))


def at_points(run: Run, table: Path, ambient: float) -> tuple[float, float]:
    """The largest difference and uncertainty at some points, over their largest rise."""
    path = run.folder / "points.csv"
    options = [f"--points={table}", f"--out={path}"]
    ran = execute([os.environ["GPUPINN"], "eval", run.folder, *options])
    if ran.code != 0:
        print(ran.output, file=sys.stderr)
        return inf, inf
    truth, found = ([value(row) for row in read_table(file)] for file in (table, path))
    differences = [abs(a - b) for a, b in zip(found, truth, strict=True)]
    if any(map(isnan, differences)):
        return inf, inf
    deviation = max(float(row.get("uncertainty", inf)) for row in read_table(path))
    rise = max(abs(u - ambient) for u in truth)
    return max(differences) / rise, deviation / rise


def score(scenario: Path, settings: Iterable[str] = (), seed: int = 1) -> Scored:
    """One process. A run that fails has an infinite error, and ends no benchmark."""
    folder, ran = gpupinn("train", scenario, settings, ["--seed", seed])
    if not (folder / "report.json").exists():
        print(f"{scenario.name} ended with {ran.code}: {ran.output}", file=sys.stderr)
        return Scored(ran, None, inf)
    run = Run.read(folder, ran)
    if table := reference(scenario):
        ambient = stated(scenario, "ambient") or 0
        return Scored(ran, run, *at_points(run, table, ambient))
    both = run.report["errors"]["domain"]["l2"], run.report["estimated_error"]
    return Scored(ran, run, *(inf if figure is None else figure for figure in both))


def solving_seconds(report: Mapping[str, Any]) -> float:
    """The time in the stages, without the start, the scores and the pictures."""
    return float(sum(stage["seconds"] for stage in report["stages"]))
