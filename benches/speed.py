"""The Adam step, and the time to an accuracy, beside DeepXDE and JAX.

The three take turns, so that a machine whose speed drifts treats them alike. Each
uses a GPU if it finds one.
"""

import json
import sys
import tempfile
from statistics import median
from typing import Any

from harness import (
    COLD,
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

PAPER_STEPS = 50_000
PAPER_SIZE = (24, 1600)
SIZES = [(width, 1600) for width in (16, 24, 32, 64, 128)]
SIZES += [(24, points) for points in (400, 16_000, 160_000)]
LEVELS = ("1e-2", "1e-4", "1e-6")
SECONDS = 3
"""The time for which a step is measured."""
LIMIT = 20
"""The seconds allowed for an accuracy."""


def peer(name: str, *options: object) -> dict[str, Any]:
    ran = execute([sys.executable, ROOT / "benches" / "peers" / f"{name}.py", *options])
    results = [line for line in ran.output.splitlines() if line.startswith("{")]
    if ran.code != 0:
        sys.exit(f"{name} ended with {ran.code}: {ran.output}")
    result: dict[str, Any] = json.loads(results[-1])
    return result


def adam(width: int, points: int, steps: int) -> tuple[float, float]:
    """The milliseconds of a step, and the peak memory. The first steps
    hold the compile time and the first submits, which are small."""
    settings = [f"adam_steps={steps}", "lbfgs_steps=0", f"points={points}"]
    settings += [
        f"network.width={width}",
        "training.sampler=Sobol",
        "data.0.sampler=Sobol",
    ]
    run, ran = train("k5_convex_paper", settings)
    counts = [block["training"]["points"] for block in run.report["residuals"].values()]
    if counts != [points, points]:
        sys.exit(f"the scenario is not the peers' workload: it has {counts} points")
    history = run.table("history.csv")
    # All steps of a submit have the time of its end, so the clock starts at its last.
    times = [float(step["seconds"]) for step in history]
    third = min(len(history) // 3, 500)
    start = max(range(third // 4, third + 1), key=lambda ix: times[ix + 1] - times[ix])
    first, last = history[start], history[-1]
    if steps >= 40 and not float(last["loss"]) < float(history[0]["loss"]):
        sys.exit("gpupinn: the loss did not fall")
    seconds = times[-1] - times[start]
    return 1e3 * seconds / (int(last["step"]) - int(first["step"])), ran.peak_mb


def steps_table(rounds: int) -> float:
    """Returns DeepXDE's step at the paper's size."""
    gflops = peer("sgemm")["gflops"]
    header(
        "width",
        "points",
        "ms a step",
        "DeepXDE over it",
        "JAX over it",
        f"of sgemm's {gflops:.0f} GFLOP/s",
        "peak MiB: ours, DeepXDE, JAX",
    )
    for width, points in SIZES:
        options = [f"--width={width}", f"--points={points}", f"--seconds={SECONDS}"]
        ours, peers = [], []
        for _ in range(rounds if (width, points) == PAPER_SIZE else 1):
            peers.append(
                [peer(name, *options) for name in ("deepxde_adam", "jax_adam")]
            )
            ours.append(
                adam(
                    width,
                    points,
                    max(12, round(1e3 * SECONDS / peers[-1][1]["step_ms"] / 2)),
                )
            )
        ms = median(ms for ms, _ in ours)
        theirs = [median(pair[ix]["step_ms"] for pair in peers) for ix in (0, 1)]
        # Three products in each of three square layers, on 4 + 1 channels.
        flops = 2 * 3 * 3 * width**2 * 5 * points
        memory = [ours[0][1], *(result["peak_mb"] for result in peers[0])]
        row(
            width,
            f"{points:,}",
            f"{ms:.3g}",
            *[f"{other / ms:.2f}" for other in theirs],
            f"{flops / ms / 1e6 / gflops:.0%}",
            ", ".join(f"{mb:.0f}" for mb in memory),
        )
        if (width, points) == PAPER_SIZE:
            paper_ms: float = theirs[0]
    print(
        "\nPeers:",
        "; ".join(
            "{name} {version} on {device}".format(**result) for result in peers[0]
        ),
    )
    return paper_ms


def accuracy_table() -> None:
    """gpupinn is asked for each level, and stops by its own estimate."""
    header(
        "seconds to",
        "cache",
        *[f"{level}: ours" for level in LEVELS],
        *[f"{level}: LM in JAX" for level in LEVELS],
    )
    for name in ("k5_convex", "k50_bessel", "ib4_square"):
        cache = tempfile.mkdtemp(dir=SCRATCH.name)
        train(name)  # Fills the driver's cache.
        for label, environment in {"cold": COLD, "warm": {}}.items():
            cells = []
            for level in LEVELS:
                settings = [
                    f"training.tolerance={level}",
                    f"training.max_seconds={LIMIT}",
                ]
                run, ran = train(name, settings, environment=environment)
                missed = f" (only {short(run.error())})" * (run.error() > float(level))
                cells.append(f"{ran.seconds:.1f}{missed}")
            result = peer(
                "jax_lm",
                f"--problem={name}",
                "--seed=1",
                f"--seconds={LIMIT}",
                f"--cache={cache}",
            )
            times = [result["reached"][level] for level in LEVELS]
            row(
                f"`{name}`",
                label,
                *cells,
                *[f"{time:.1f}" if time else "no" for time in times],
            )


def main_job_table(seeds: int, deepxde_ms: float) -> Run:
    paper_seconds = PAPER_STEPS * deepxde_ms / 1e3
    header(
        "k5_convex, cold",
        "relative L2",
        "seconds",
        f"of DeepXDE's {PAPER_STEPS:,} steps ({paper_seconds:.0f} s)",
    )
    for seed in range(1, seeds + 1):
        run, ran = train("k5_convex", seed=seed, environment=COLD)
        row(
            f"seed {seed}",
            short(run.error()),
            f"{ran.seconds:.1f}",
            f"1/{paper_seconds / ran.seconds:.0f}",
        )
    return run


def lm_table() -> Run:
    header("LM, 2x16, points", "ms an iteration", "peak MiB")
    for points in (16_000, 160_000):
        settings = [f"training.points={points}", f"data.0.points={points}"]
        settings += ["training.stages=[Lm(steps: 6)]", "network=(depth: 2, width: 16)"]
        run, ran = train("k5_convex", settings)
        seconds = [float(step["seconds"]) for step in run.table("history.csv")]
        row(
            f"{points:,}",
            f"{1e3 * (seconds[-1] - seconds[0]) / (len(seconds) - 1):.0f}",
            f"{ran.peak_mb:.0f}",
        )
    return run


def main() -> None:
    arguments = parser(__doc__, 3)
    arguments.add_argument(
        "--only", choices=["adam", "lm"], help="the tables beside one kind of peer"
    )
    options = arguments.parse_args()
    if options.only != "lm":
        run = main_job_table(options.seeds, steps_table(options.seeds))
    if options.only != "adam":
        accuracy_table()
        run = lm_table()
    footer(run)


if __name__ == "__main__":
    main()
