"""Large problems with their dense algebra in each place, and the octaves beside jaxhps.

Times are medians of whole processes on all cores, after one run that fills the caches.
The device is busy while its timestamps run, which a software adapter is not asked for.
"""

import sys
from statistics import median

from elements import PEERS, TARGET, VARIANTS, marked, peer, unscored
from harness import Run, footer, header, parser, row, short, train
from scoring import PROBLEMS, score, solving_seconds

LARGE = ("octaves7", "lens400", "cavity_3d", "waves_3d")
PLACES = {
    "default": [],
    "Host": ["training.algebra=Host"],
    "Device": ["training.algebra=Device"],
}
OCTAVES = {"octaves": 5, "octaves7": 7}


def busy_share(run: Run) -> str:
    phases = run.report["phases"]
    busy = sum(phase.get("busy_seconds", 0) for phase in phases)
    return f"{busy / sum(phase['seconds'] for phase in phases):.0%}" if busy else "-"


def compare(name: str, seeds: int) -> tuple[Run, float]:
    """Prints a row for each place, and returns the default's run and seconds."""
    stem, settings = VARIANTS.get(name, (name, []))
    scenario, timed = PROBLEMS / f"{stem}.ron", {}
    for place, chosen in PLACES.items():
        error = score(scenario, settings + chosen).error
        runs = [train(unscored(scenario), settings + chosen) for _ in range(seeds)]
        timed[place] = (runs[0][0], median(ran.seconds for _, ran in runs), error)
    for place, (run, seconds, error) in timed.items():
        phases = sorted(run.report["phases"], key=lambda phase: -phase["seconds"])
        row(
            f"`{name}`",
            place,
            f"{seconds:.2f}",
            f"{timed['Host'][1] / seconds:.2f}",
            short(error),
            busy_share(run),
            ", ".join(f"{p['name']} ({p['place']}) {p['seconds']:.2f}" for p in phases),
        )
    return timed["default"][:2]


def beside_jaxhps(name: str, run: Run, seconds: float) -> None:
    """With the fewest levels that reach the target."""
    command: list[object] = [sys.executable, PEERS / "jaxhps_octaves.py", OCTAVES[name]]
    for levels in range(OCTAVES[name] - 3, OCTAVES[name] + 1):
        result, process = peer([*command, levels], {})
        if result["error"] <= TARGET:
            break
    cold, training = process - result["seconds"], solving_seconds(run.report)
    row(
        f"`{name}`",
        f"{cold:.1f}",
        f"{cold / seconds:.2f}",
        f"{result['seconds']:.2f}",
        f"{result['seconds'] / training:.2f}",
        marked(result["error"]),
        levels,
    )


def main() -> None:
    arguments = parser(__doc__, 1)
    arguments.add_argument("--only", nargs="+", default=LARGE, help="these problems")
    chosen = arguments.parse_args()
    columns = ["seconds", "Host over it", "error", "device busy", "seconds by phase"]
    header("problem", "algebra", *columns)
    timed = {name: compare(name, chosen.seeds) for name in chosen.only}
    columns = ["cold seconds", "over our run", "second call", "over our stages"]
    header("jaxhps", *columns, "error", "levels")
    for name in sorted(OCTAVES.keys() & timed.keys()):
        beside_jaxhps(name, *timed[name])
    footer(timed[chosen.only[0]][0])


if __name__ == "__main__":
    main()
