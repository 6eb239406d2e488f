"""The time to a true error of 1e-6, beside NGSolve at its best order, and pyRFM.

Times are medians of whole processes on all cores, which take turns. They hold meshing,
and gpupinn's pictures, but no scoring: the errors come from one more run of each, which
also fills the caches. gpupinn has its default settings and stops by its own estimate.
NGSolve has the fastest setup that a search on the true error found.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from harness import (
    ROOT,
    SCRATCH,
    Run,
    execute,
    footer,
    header,
    parser,
    row,
    short,
    train,
)
from scoring import PROBLEMS, score, solving_seconds

TARGET = 1e-6
PEERS = ROOT / "benches" / "peers"
SMALL = ("octaves", "peak", "front", "lens", "holes64")
LARGE = ("octaves7", "lens400", "cavity_3d")
VARIANTS = {
    "lens400": ("lens", ["k=400"]),
    # In space the default may settle for less.
    "cavity_3d": ("cavity_3d", [f"training.tolerance={TARGET}"]),
}
SERIAL_BLAS = {"OPENBLAS_NUM_THREADS": "1"}
"""NGSolve calls BLAS from each of its own threads, and more threads only slow it."""


@dataclass
class Timing:
    process: float
    solving: float
    """Without the start and the imports; for gpupinn, without its pictures too."""

    @classmethod
    def median(cls, timings: list["Timing"]) -> "Timing":
        return cls(
            median(timing.process for timing in timings),
            median(timing.solving for timing in timings),
        )


def peer(
    command: list[object], environment: dict[str, str]
) -> tuple[dict[str, Any], float]:
    """What the peer printed, and the seconds of its process."""
    ran = execute(command, environment)
    if ran.code != 0:
        sys.exit(f"{command[1]} ended with {ran.code}: {ran.output}")
    results = [line for line in ran.output.splitlines() if line.startswith("{")]
    return json.loads(results[-1]), ran.seconds


def ngsolve(script: str, *options: object) -> tuple[dict[str, Any], float]:
    return peer([sys.executable, PEERS / f"ngsolve_{script}.py", *options], SERIAL_BLAS)


def unscored(scenario: Path) -> Path:
    """A copy with no `reference`, whose `exact` is only a definition for its data."""
    text = re.sub(r"\breference: File\(.*?\),", "", scenario.read_text())
    if exact := re.search(r'\bexact: (".*?"),', text):
        text = re.sub(r"\bexact\b", "field", text.replace(exact[0], ""))
        if "define: {" not in text:
            text = text.replace("\n(\n", "\n(\n    define: {},\n")
        text = re.sub(
            r"define: \{(.*?)\}", lambda old: defining(old[1], exact[1]), text
        )
    path = Path(SCRATCH.name) / scenario.name
    path.write_text(text)
    return path


def defining(others: str, field: str) -> str:
    return "define: {" + ", ".join(filter(None, [others, f'"field": {field}'])) + "}"


def marked(error: float) -> str:
    return short(error) + " (**missed**)" * (error > TARGET)


def compare(name: str, seeds: int, search: bool) -> tuple[Timing, Timing, Run]:
    """Prints one row, and returns gpupinn's timing and NGSolve's."""
    stem, settings = VARIANTS.get(name, (name, []))
    scenario, options = PROBLEMS / f"{stem}.ron", [name]
    if search:
        options.append(f"--setup={json.dumps(ngsolve('search', name)[0]['setup'])}")
        print(*options, file=sys.stderr)
    result, _ = ngsolve("fem", *options, "--score")
    scored = score(scenario, settings)
    if not scored.run:
        sys.exit(1)

    our_runs, their_runs = [], []
    for _ in range(seeds):
        run, ran = train(unscored(scenario), settings)
        if run.report["cells"] != scored.report["cells"]:
            sys.exit(f"{name}: the timed run is not the one that was scored")
        our_runs.append(Timing(ran.seconds, solving_seconds(run.report)))
        timed, seconds = ngsolve("fem", *options)
        their_runs.append(Timing(seconds, timed["seconds"]))
    ours, theirs = Timing.median(our_runs), Timing.median(their_runs)
    row(
        f"`{name}`",
        f"{ours.process:.2f}",
        f"{theirs.process:.2f}",
        f"{theirs.solving:.2f}",
        f"{ours.process / theirs.process:.2f}",
        f"{ours.process / theirs.solving:.2f}",
        f"{ours.solving:.2f}",
        marked(scored.error),
        marked(result["error"]),
        f"NGSolve {result['version']}: {result['setup']}",
    )
    return ours, theirs, scored.run


def ngsolve_table(names: list[str], seeds: int, search: bool) -> Run:
    header(
        "seconds to 1e-6",
        "gpupinn",
        "NGSolve",
        "NGSolve without Python's start",
        "ratio",
        "ratio without it",
        "gpupinn's stages alone",
        "gpupinn's error",
        "NGSolve's error",
        "setup",
    )
    rows = [compare(name, seeds, search) for name in names]
    whole = geometric_mean(ours.process / theirs.process for ours, theirs, _ in rows)
    bare = geometric_mean(ours.process / theirs.solving for ours, theirs, _ in rows)
    row("geometric mean", *[""] * 3, f"{whole:.2f}", f"{bare:.2f}", *[""] * 4)
    return rows[0][2]


def pyrfm_table(names: list[str]) -> None:
    """One timed run of each. pyRFM needs PyTorch, so it has its own environment."""
    script, requirements = ROOT / "scripts/python-env", PEERS / "requirements-pyrfm.txt"
    folder = subprocess.check_output([script, "pyrfm", requirements], text=True).strip()
    header("problem", "pyRFM, seconds", "without Python's start", "error", "setup")
    for name in names:
        command: list[object] = [f"{folder}/bin/python", PEERS / "pyrfm_dense.py", name]
        result, _ = peer([*command, "--score"], {})
        timed, seconds = peer(command, {})
        row(
            f"`{name}`",
            f"{seconds:.1f}",
            f"{timed['seconds']:.1f}",
            marked(result["error"]),
            f"pyRFM {result['version']}: {result['setup']}",
        )


def main() -> None:
    arguments = parser(__doc__, 5)
    flags = {
        "--search": "find NGSolve's best setups again, which takes minutes",
        "--large": "seven octaves, the lens at k = 400 and cavity_3d instead",
        "--pyrfm": "add pyRFM's table; this installs PyTorch",
    }
    for flag, meaning in flags.items():
        arguments.add_argument(flag, action="store_true", help=meaning)
    arguments.add_argument(
        "--only", nargs="+", choices=SMALL + LARGE, help="just these"
    )
    chosen = arguments.parse_args()
    names = chosen.only or list(LARGE if chosen.large else SMALL)
    run = ngsolve_table(names, chosen.seeds, chosen.search)
    if chosen.pyrfm:
        pyrfm_table([name for name in names if name in SMALL])
    footer(run)


if __name__ == "__main__":
    main()
