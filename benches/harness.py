"""Runs gpupinn as a user would, and prints tables."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NONCONVEX = "regions.omega=Box(x: (0.25, 0.75), y: (0, 0.5))"
K5_DEFAULT = ROOT / "benches" / "problems" / "k5_convex.ron"
"""The shipped one asks for a trained network, and this one does not."""
COLD = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}
SCRATCH = tempfile.TemporaryDirectory()


@dataclass
class Ran:
    output: str
    """Both streams."""
    code: int
    seconds: float
    peak_mb: float


@dataclass
class Run:
    folder: Path
    report: dict[str, Any]

    @classmethod
    def read(cls, folder: Path, ran: Ran) -> "Run":
        """A result that is unreliable still counts."""
        if not (folder / "report.json").exists():
            sys.exit(ran.output)
        return cls(folder, json.loads((folder / "report.json").read_text()))

    @classmethod
    def read_sweep(cls, folder: Path, ran: Ran, seeds: int) -> list["Run"]:
        """The seeds from 1 up."""
        return [cls.read(folder / "runs" / f"seed_{n + 1}", ran) for n in range(seeds)]

    def error(self, region: str = "domain", norm: str = "l2") -> float:
        return float(self.report["errors"][region][norm])

    @property
    def seconds(self) -> float:
        return float(self.report["seconds"])

    def grid(self, count: int) -> Path:
        """A table of the model's values at `count` points along each side."""
        path = self.folder / "grid.csv"
        options = [f"--grid={count}", f"--out={path}"]
        execute([os.environ["GPUPINN"], "eval", self.folder, *options])
        return path

    def table(self, name: str) -> list[dict[str, str]]:
        return read_table(self.folder / name)


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def execute(
    command: Iterable[object], environment: Mapping[str, str] | None = None
) -> Ran:
    """Run a program, and measure it from its start to its end."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        env={**os.environ, **(environment or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    seconds = time.perf_counter() - start
    code = os.waitstatus_to_exitcode(status)
    return Ran(output, code, seconds, usage.ru_maxrss / megabyte)


def gpupinn(
    verb: str,
    scenario: str | Path,
    settings: Iterable[str] = (),
    options: Iterable[object] = (),
    environment: Mapping[str, str] | None = None,
) -> tuple[Path, Ran]:
    """Run a command on a file, or on a shipped scenario, into a new folder."""
    out = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    shipped = ROOT / "scenarios" / f"{scenario}.ron"
    path = scenario if isinstance(scenario, Path) else shipped
    command = [os.environ["GPUPINN"], verb, path, "--out", out, *options]
    return out, execute(command + [f"--set={text}" for text in settings], environment)


def train(
    scenario: str | Path,
    settings: Iterable[str] = (),
    seed: int = 1,
    environment: Mapping[str, str] | None = None,
) -> tuple[Run, Ran]:
    """One process, for when its own time or memory is the figure."""
    out, ran = gpupinn("train", scenario, settings, ["--seed", seed], environment)
    return Run.read(out, ran), ran


def sweep(
    scenario: str | Path, settings: Iterable[str], seeds: int, timed: bool = True
) -> list[Run]:
    """The seeds from 1 up. Timed runs take turns, so that each has all the cores."""
    options = ["--seed=1", f"--seeds={seeds}", *["--jobs=1"] * timed]
    return Run.read_sweep(*gpupinn("sweep", scenario, settings, options), seeds)


def parser(description: str | None, seeds: int) -> argparse.ArgumentParser:
    def count(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    result = argparse.ArgumentParser(description=description)
    result.add_argument("--seeds", type=count, default=seeds, help="runs of each case")
    return result


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def short(value: float) -> str:
    """Two digits, as in 4.2e-6."""
    digits, power = f"{value:.1e}".split("e")
    return f"{digits}e{int(power)}"


MEDIANS = ("L2", "estimated", "seconds", "status")


def medians(runs: list[Run]) -> list[str]:
    return [
        median_error(runs),
        short(median(run.report["estimated_error"] for run in runs)),
        median_seconds(runs),
        statuses(runs),
    ]


def median_error(runs: list[Run], region: str = "domain", norm: str = "l2") -> str:
    return short(median(run.error(region, norm) for run in runs))


def median_seconds(runs: list[Run]) -> str:
    return f"{median(run.seconds for run in runs):.1f}"


def statuses(runs: list[Run]) -> str:
    return ", ".join(sorted({run.report["status"] for run in runs}))


def footer(run: Run) -> None:
    print(f"\nAdapter: {run.report['adapter']}, {run.report['device']['driver']}.")
