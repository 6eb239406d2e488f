//! Sweeps, their shards, and the search.

use crate::released::copy_of;
use crate::support::{
    Folder, LAPLACE, Ran, column, csv, example, l2, laplace_with, number, numbers, rows,
};

/// Where the least value is.
fn least(values: &[f64]) -> usize {
    (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap()
}

/// The fit is good to six digits and `exact` is off by 1 / n^2, so the order is 2.
fn study() -> Folder {
    let scenario = LAPLACE
        .replace("u = exact", "u = x")
        .replace(r#"exact: "exp(x) * cos(y)""#, r#"define: {"n": 1}, exact: "x / (1 + 1/n^2)""#);
    Folder::with(&scenario)
}

const SWEEP: [&str; 8] =
    ["sweep", "s.ron", "--seeds", "3", "--vary", "n=2,4,8", "--set", "network.depth=2"];

fn sweep(folder: &Folder, more: &[&str]) -> Ran {
    folder.run(&[&SWEEP, more].concat())
}

#[test]
fn a_sweep_tabulates_its_runs_and_their_order_and_keeps_what_is_done() {
    let folder = study();
    let said = sweep(&folder, &[]).succeeded().stdout;
    assert!(
        said.contains("order in n: 2.00 (relative L2)") && folder.has("out/s_sweep/errors.png"),
        "{said}"
    );
    let (runs, cells) =
        (folder.table("out/s_sweep/runs.csv"), folder.table("out/s_sweep/summary.csv"));
    assert_eq!(
        (column(&runs, "n").concat(), column(&runs, "seed").concat()),
        ("222444888".into(), "012012012".into())
    );
    let (errors, losses) = (numbers(&runs, "l2"), numbers(&runs, "loss"));
    assert_eq!(numbers(&cells, "l2_mean")[1], errors[3..6].iter().sum::<f64>() / 3.0);
    assert_eq!(cells[0]["best_seed"], least(&losses[..3]).to_string());
    assert!((cells[2]["l2_order"].parse::<f64>().unwrap() - 2.0).abs() < 1e-3);

    // A run is the one that `train` gives.
    folder
        .run(&["train", "s.ron", "--seed", "1", "--set", "network.depth=2", "--set", "n=4"])
        .succeeded();
    assert!(folder.model() == folder.read("out/s_sweep/runs/n=4/seed_1/model.safetensors"));
    // With nothing left to do, it needs no adapter.
    folder.run_without_adapter(&SWEEP).succeeded();
    assert_eq!(folder.table("out/s_sweep/runs.csv"), runs);
    sweep(&folder, &["--set", "network.width=8"]).failed(2, "another scenario");

    let value = |model: &str| {
        let path = format!("out/s_sweep/runs/n=2{model}");
        rows(&folder.run(&["eval", &path, "--grid", "2"]).succeeded().stdout)[3][2]
    };
    let each = ["/seed_0", "/seed_1", "/seed_2"].map(value);
    assert!(each[0] != each[1] && (value("") - each.iter().sum::<f64>() / 3.0).abs() < 1e-15);
    folder.run(&["eval", "out/s_sweep", "--grid", "2"]).failed(2, "one of its cells");
}

#[test]
fn three_shards_one_of_them_killed_merge_to_the_unsplit_errors() {
    let folder = study();
    sweep(&folder, &["--out", "whole"]).succeeded();
    let shard = [&SWEEP[..], &["--shard", "2/3", "--jobs", "1"]].concat();
    let mut killed =
        folder.start_until(&shard, || folder.has("out/s_sweep/runs/n=2/seed_1/report.json"));
    killed.kill().unwrap();
    killed.wait().unwrap();
    sweep(&folder, &["--shard", "1/3"]).succeeded();
    sweep(&folder, &["--merge"]).failed(1, "from shard 2/3, 3/3");
    for shard in ["3/3", "2/3"] {
        sweep(&folder, &["--shard", shard]).succeeded();
    }
    sweep(&folder, &["--merge"]).succeeded();
    assert_eq!(
        column(&folder.table("out/s_sweep/runs.csv"), "l2"),
        column(&folder.table("whole/runs.csv"), "l2")
    );
}

#[test]
fn a_failed_run_is_a_row_and_an_unreliable_one_counts() {
    let folder = study();
    let equations = "equation=lap(u) = 0,-lap(u) = sqrt(x),-lap(u) = 1000 * sin(300*x)";
    let quick = ["--set", "training.stages=[Lm(steps: 15)]", "--set", "network.depth=2"];
    Ran::of(folder.command().args(["sweep", "s.ron", "--vary", equations]).args(quick))
        .failed(1, "1 of the runs failed");
    let runs = folder.table("out/s_sweep/runs.csv");
    assert_eq!(column(&runs, "status")[1..], ["failed", "unreliable"]);
    assert!(
        runs[1]["cause"].contains("not finite") && runs[1]["equation"].starts_with("'-lap"),
        "{runs:?}"
    );
    assert_eq!(folder.table("out/s_sweep/summary.csv")[2]["l2_mean"], runs[2]["l2"]);
    let cell = format!("out/s_sweep/{}", folder.table("out/s_sweep/summary.csv")[2]["folder"]);
    for model in
        [cell.clone(), format!("{cell}/seed_0"), format!("{cell}/seed_0/model.safetensors")]
    {
        let said = folder.run(&["eval", &model, "--grid", "2"]).succeeded().stderr;
        assert!(said.contains(&format!("seed_0 is unreliable: {}", runs[2]["cause"])), "{said}");
    }

    folder.run(&["sweep", "s.ron", "--vary", "m=1,2"]).failed(2, "`define` has no `m`");
    folder.run(&["sweep", "s.ron", "--seeds", "999999999"]).failed(2, "the limit is");
    folder.write("runs.csv", "mine");
    folder.run(&["sweep", "s.ron", "--out", "."]).failed(2, "would be replaced");
}

#[test]
fn new_seeds_of_a_changed_problem_are_refused() {
    let folder = Folder::with(&laplace_with(r#"data: [File(path: "d.csv")]"#));
    folder.write("d.csv", "0 0 1\n");
    folder.run(&["sweep", "s.ron"]).succeeded();
    let refused = |more: &[&str]| {
        let ran = folder.run(&[&["sweep", "s.ron", "--seed", "1"], more].concat());
        ran.failed(2, "seed_0 is a run of another scenario");
    };
    refused(&["--set", "equation=lap(u) = 1"]);
    folder.write("d.csv", "0 0 2\n");
    refused(&[]);
    refused(&["--slurm", "2"]);
    assert_eq!(folder.path("out/s_sweep/runs").read_dir().unwrap().count(), 1);
}

#[test]
fn eval_takes_no_mean_of_runs_that_may_be_of_different_problems() {
    let folder = copy_of("sweep");
    let path = "out/s/runs/seed_1/report.json";
    let mut report = folder.report("out/s/runs/seed_1");
    report["fingerprint"] = "0123456789abcdef".into();
    folder.write(path, report.to_string());
    folder.run(&["eval", "out/s", "--grid", "2"]).failed(2, "different problems");
    std::fs::remove_file(folder.path(path)).unwrap();
    folder.run(&["eval", "out/s", "--grid", "2"]).failed(2, "seed_1 has no readable report.json");
    folder.run(&["eval", "out/s/runs/seed_1", "--grid", "2"]).succeeded();
}

#[test]
fn a_slurm_array_stays_within_the_default_limit() {
    let folder = study();
    folder.run(&["sweep", "s.ron", "--seeds", "5000", "--slurm", "1001"]).failed(2, "1 to 1000");
    assert!(!folder.has("out"));
    folder.run(&["sweep", "s.ron", "--seeds", "5000", "--slurm", "1000"]).succeeded();
    let script = String::from_utf8(folder.read("out/s_sweep/sweep.sbatch")).unwrap();
    assert!(script.contains("#SBATCH --array=1-1000\n"), "{script}");
}

#[test]
fn a_frequency_picks_its_column() {
    let folder = Folder::new();
    let row = |ix: i32| {
        let (x, y) = (f64::from(ix) / 200.0, (f64::from(ix) * 0.618).fract());
        format!("{x},{y},{},{}", (12.0 * x).cos(), (15.5 * x).cos())
    };
    folder.write("d.csv", csv("x,y,p_12,p_15.5", (0..200).map(row)));
    folder.write("s.ron", r#"(define: {"k": 1}, domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) + k^2*u = 0", exact: "cos(k*x)", data: [File(path: "d.csv", columns: {"u": "p_{k}"})])"#);
    folder.run(&["sweep", "s.ron", "--vary", "k=12,15.5"]).succeeded();
    let errors = numbers(&folder.table("out/s_sweep/runs.csv"), "l2");
    assert!(errors.len() == 2 && errors.iter().all(|&error| error < 1e-5), "{errors:?}");
}

#[test]
fn seeds_that_take_their_adam_steps_together_give_what_they_would_alone() {
    let folder = Folder::with(&example("k5_convex_paper"));
    let settings =
        ["adam_steps=1200", "lbfgs_steps=20", "points=100", "network.depth=2", "network.width=8"]
            .map(|setting| format!("--set={setting}"));
    Ran::of(folder.command().args(["sweep", "s.ron", "--seeds", "3"]).args(&settings)).succeeded();
    Ran::of(folder.command().args(["train", "s.ron", "--seed", "2"]).args(&settings));
    assert!(folder.model() == folder.read("out/s_sweep/runs/seed_2/model.safetensors"));
    let losses = |run: &str| column(&folder.table(&format!("{run}/history.csv")), "loss");
    assert_eq!(losses("out/s"), losses("out/s_sweep/runs/seed_2"));
}

#[cfg(unix)]
#[test]
fn the_slurm_script_runs_a_shard_from_anywhere_and_keeps_text_as_text() {
    let folder = study();
    let out = "it's $(touch owned) `here`";
    folder
        .run(&["sweep", "s.ron", "--vary", "n=(2),max(3, 4)", "--out", out, "--slurm", "2"])
        .succeeded();
    std::fs::create_dir(folder.path("elsewhere")).unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.arg(folder.path(out).join("sweep.sbatch")).current_dir(folder.path("elsewhere"));
    Ran::of(shell.env("SLURM_ARRAY_TASK_ID", "2")).succeeded();
    assert_eq!(
        column(&folder.table(&format!("{out}/runs.csv")), "status"),
        ["missing", "converged"]
    );
    assert_eq!(folder.path("elsewhere").read_dir().unwrap().count(), 0);
}

#[test]
fn a_search_ignores_the_exact_solution_goes_on_and_writes_a_winner_that_runs() {
    let folder = Folder::new();
    let rows = (0..60)
        .map(|ix| (f64::from(ix) / 9.5).sin_cos())
        .map(|(x, y)| format!("{x} {y} {}\n", x * y));
    folder.write("d.csv", rows.collect::<String>());
    folder.write(
        "s.ron",
        LAPLACE.replace(
            r#"boundary: [(holds: "u = exact")]"#,
            r#"data: [File(path: "d.csv")], training: (points: 100)"#,
        ),
    );
    let command =
        "search s.ron --depth 2 --width 5:8 --activation sin --steps 400 --rate 1e-4:3e-2";
    let search = |more: &[&str]| Ran::of(folder.command().args(command.split(' ')).args(more));
    search(&["--trials", "5"]).succeeded();
    search(&["--trials", "7"]).succeeded();
    search(&["--trials", "7", "--out", "right", "--set", "exact=x*y"]).succeeded();
    let trials = folder.table("right/trials.csv");
    assert_eq!(column(&trials, "score"), column(&folder.table("out/s_search/trials.csv"), "score"));
    search(&["--random"]).failed(2, "another search");

    let best = least(&numbers(&trials, "score"));
    folder.run(&["train", "right/best.ron"]).succeeded();
    let report = folder.report("out/best");
    assert_eq!(number(&report, "/network/width"), numbers(&trials, "width")[best]);
    assert!(l2(&report) < 0.2, "{report:#}");
}

#[test]
fn completions_name_the_commands() {
    assert!(Folder::new().run(&["completions", "bash"]).succeeded().stdout.contains("--shard"));
}
