use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

/// An empty working folder.
pub struct Folder(TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_gpupinn"));
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command().args(arguments))
    }

    /// Trains the scenario into `out/s`, with each of `settings` after a `--set`.
    pub fn try_train(&self, scenario: &str, settings: &[&str]) -> Ran {
        self.write("s.ron", scenario);
        Ran::of(
            self.command()
                .args(["train", "s.ron"])
                .args(settings.iter().flat_map(|setting| ["--set", setting])),
        )
    }

    /// The report of a run that must succeed.
    pub fn train(&self, scenario: &str, settings: &[&str]) -> Value {
        self.try_train(scenario, settings).succeeded();
        self.report("out/s")
    }

    pub fn report(&self, folder: &str) -> Value {
        serde_json::from_slice(&self.read(&format!("{folder}/report.json"))).unwrap()
    }

    /// The rows that `eval` prints for these points of the model in `out/s`.
    pub fn eval(&self, points: &[(f64, f64)]) -> Vec<Vec<f64>> {
        self.write(
            "points.csv",
            points.iter().fold("x,y\n".to_string(), |text, (x, y)| text + &format!("{x},{y}\n")),
        );
        rows(&self.run(&["eval", "out/s", "--points", "points.csv"]).succeeded().stdout)
    }
}

impl Ran {
    pub fn of(command: &mut std::process::Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { code: output.status.code().expect("no signal ends it"), stdout, stderr }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(&self, code: i32, says: &str) {
        assert!(
            self.code == code && self.stderr.contains(says),
            "expected {code} and {says:?}, got {}: {}{}",
            self.code,
            self.stdout,
            self.stderr
        );
    }
}

pub fn rows(csv: &str) -> Vec<Vec<f64>> {
    csv.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

pub fn example(name: &str) -> String {
    Folder::new().run(&["examples", name]).succeeded().stdout
}

pub fn l2(report: &Value) -> f64 {
    report["errors"]["domain"]["l2"].as_f64().unwrap()
}

/// Trains with the defaults, and checks the error and that its estimate is not far below it.
#[track_caller]
pub fn assert_solves(scenario: &str, settings: &[&str], limit: f64) -> Value {
    let report = Folder::new().train(scenario, settings);
    assert!(l2(&report) <= limit, "{report:#}");
    assert!(report["estimated_error"].as_f64().unwrap() >= l2(&report) / 5.0, "{report:#}");
    report
}

/// Checks u at some points of the model in `out/s`.
#[track_caller]
pub fn assert_values(
    folder: &Folder,
    points: &[(f64, f64)],
    expected: impl Fn(f64, f64) -> f64,
    limit: f64,
) {
    for row in folder.eval(points) {
        assert!(
            (row[2] - expected(row[0], row[1])).abs() < limit,
            "{row:?}, expected {}",
            expected(row[0], row[1])
        );
    }
}

/// Laplace's equation on a square: the quickest problem to solve.
pub const LAPLACE: &str = r#"(
    domain: Box(x: (-1, 1), y: (-1, 1)),
    equation: "lap(u) = 0",
    boundary: [(holds: "u = exact")],
    exact: "exp(x) * cos(y)",
)"#;
