"""A sweep beside as many `train` commands, and the search beside a random one."""

from statistics import mean, median

from harness import Run, footer, gpupinn, header, parser, read_table, row, short, train

SWEEPS = {
    "`k5_convex`, N = 400": ("k5_convex", ["data.0.points=400"]),
    "the paper's network, 1,000 Adam steps": (
        "k5_convex_paper",
        ["points=400", "adam_steps=1000", "lbfgs_steps=0"],
    ),
}
SPACE = ["--depth=4:8", "--width=20:48", "--rate=1e-4:1e-2"]


def sweeps(seeds: int) -> None:
    header(f"{seeds} seeds", "mean L2", "sweep, seconds", "`train`s", "ratio")
    for label, (name, settings) in SWEEPS.items():
        train(name, settings)  # Fills the driver's cache of shaders for both.
        out, ran = gpupinn("sweep", name, settings, ["--seed=1", f"--seeds={seeds}"])
        alone = [train(name, settings, n + 1) for n in range(seeds)]
        together = Run.read_sweep(out, ran, seeds)
        if [run.error() for run in together] != [run.error() for run, _ in alone]:
            raise ValueError("a seed gave another error in the sweep than alone")
        total = sum(each.seconds for _, each in alone)
        row(
            label,
            short(mean(run.error() for run in together)),
            f"{ran.seconds:.0f}",
            f"{total:.0f}",
            f"{total / ran.seconds:.2f}",
        )
    footer(together[0])


def searches(repeats: int, trials: int, steps: int) -> None:
    """With gpupinn's scaling: without it, no short run leaves the field u = 0."""
    header(f"{trials} trials of {steps} steps", "best score of each repeat", "median")
    settings = ["training.points=400", "data.0.points=400"]
    for label, options in {"Bayesian": [], "random": ["--random"]}.items():
        scores = []
        for seed in range(1, repeats + 1):
            budget = [f"--trials={trials}", f"--steps={steps}", f"--seed={seed}"]
            out, _ = gpupinn("search", "k5_convex", settings, SPACE + budget + options)
            rows = read_table(out / "trials.csv")
            scores.append(min(float(trial["score"] or "inf") for trial in rows))
        row(label, ", ".join(map(short, scores)), short(median(scores)))


def main() -> None:
    arguments = parser(__doc__, 30)
    arguments.add_argument("--repeats", type=int, default=3, help="of each search")
    arguments.add_argument("--trials", type=int, default=12, help="in a search")
    arguments.add_argument("--steps", type=int, default=300, help="in a trial")
    chosen = arguments.parse_args()
    sweeps(chosen.seeds)
    searches(chosen.repeats, chosen.trials, chosen.steps)


if __name__ == "__main__":
    main()
