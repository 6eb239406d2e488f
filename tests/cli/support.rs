//! Runs the binary in a folder of its own, and reads what it leaves there.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

/// A working folder. Its scenario is `s.ron`, which trains into `out/s`.
pub struct Folder(TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The rows of a CSV file, each by the names of its columns.
pub type Table = Vec<HashMap<String, String>>;

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(scenario: &str) -> Self {
        let folder = Self::new();
        folder.write("s.ron", scenario);
        folder
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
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

    pub fn table(&self, name: &str) -> Table {
        csv::Reader::from_reader(&self.read(name)[..]).deserialize().map(Result::unwrap).collect()
    }

    pub fn picture(&self, name: &str) -> image::RgbImage {
        image::load_from_memory(&self.read(name)).unwrap().to_rgb8()
    }

    /// The bytes of the model in `out/s`.
    pub fn model(&self) -> Vec<u8> {
        self.read("out/s/model.safetensors")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpupinn"));
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command().args(arguments))
    }

    pub fn run_without_adapter(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command().args(arguments).env("WGPU_BACKEND", "noop"))
    }

    /// Starts a command, and returns once it has come so far. It must not end before.
    pub fn start_until(&self, arguments: &[&str], reached: impl Fn() -> bool) -> Child {
        let mut command = self.command();
        command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        while !reached() {
            assert!(child.try_wait().unwrap().is_none(), "{arguments:?} ended too early");
            std::thread::sleep(Duration::from_millis(1));
        }
        child
    }

    /// Trains the scenario into `out/s`, with each of `settings` after a `--set`.
    pub fn try_train(&self, scenario: &str, settings: &[&str]) -> Ran {
        self.write("s.ron", scenario);
        let settings = settings.iter().flat_map(|setting| ["--set", setting]);
        Ran::of(self.command().args(["train", "s.ron"]).args(settings))
    }

    /// The report of a run that must succeed.
    pub fn train(&self, scenario: &str, settings: &[&str]) -> Value {
        self.try_train(scenario, settings).succeeded();
        self.report("out/s")
    }

    /// The report of a run that must finish, however poor its field is.
    pub fn train_poorly(&self, scenario: &str, settings: &[&str]) -> Value {
        let ran = self.try_train(scenario, settings);
        assert!(ran.stdout.contains("results    out"), "{}", ran.stderr);
        self.report("out/s")
    }

    pub fn report(&self, folder: &str) -> Value {
        serde_json::from_slice(&self.read(&format!("{folder}/report.json"))).unwrap()
    }

    /// An `eval` of the model in `out/s` that must succeed.
    #[track_caller]
    pub fn eval(&self, options: &[&str]) -> Ran {
        self.run(&[&["eval", "out/s"], options].concat()).succeeded()
    }

    /// The rows that `eval` prints for these points, which it reads from `points.csv`.
    pub fn values_at(&self, points: &[(f64, f64)]) -> Vec<Vec<f64>> {
        self.write("points.csv", csv("x,y", points.iter().map(|(x, y)| format!("{x},{y}"))));
        let found = rows(&self.eval(&["--points", "points.csv"]).stdout);
        assert_eq!(found.len(), points.len());
        found
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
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

pub fn csv(header: &str, rows: impl Iterator<Item = String>) -> String {
    rows.fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

/// The numbers below the header.
pub fn rows(csv: &str) -> Vec<Vec<f64>> {
    csv.lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect()
}

pub fn column(table: &Table, name: &str) -> Vec<String> {
    table.iter().map(|row| row[name].clone()).collect()
}

pub fn numbers(table: &Table, name: &str) -> Vec<f64> {
    table.iter().map(|row| row[name].parse().unwrap()).collect()
}

pub fn example(name: &str) -> String {
    Folder::new().run(&["examples", name]).succeeded().stdout
}

/// The number at a JSON pointer, which must be there.
#[track_caller]
pub fn number(report: &Value, pointer: &str) -> f64 {
    match report.pointer(pointer).and_then(Value::as_f64) {
        Some(number) => number,
        None => panic!("no number at {pointer}: {report:#}"),
    }
}

#[track_caller]
pub fn l2(report: &Value) -> f64 {
    number(report, "/errors/domain/l2")
}

/// That the first stage formed J'J on the device, if it is of a kind that has 64-bit integers.
#[track_caller]
pub fn assert_device_algebra(report: &Value) {
    let may_lack = report["device"]["backend"] != "Vulkan"
        || report["adapter"].as_str().unwrap().contains("SwiftShader");
    assert!(report["stages"][0]["algebra"] == "device" || may_lack, "{report:#}");
}

/// Why training stopped.
pub fn reason(report: &Value) -> &str {
    report["reason"].as_str().unwrap()
}

/// The path of a scenario in `benches/problems`.
pub fn problem(name: &str) -> String {
    format!("{}/benches/problems/{name}.ron", env!("CARGO_MANIFEST_DIR"))
}

/// That the estimate is neither far below the error nor, unless it is a tenth of the usual aim,
/// far above it. Errors under 1e-10 may be the rounding of the formulas.
#[track_caller]
pub fn assert_estimate(report: &Value) {
    let (error, estimate) = (l2(report).max(1e-10), number(report, "/estimated_error").max(1e-10));
    assert!((error / 5.0..=(30.0 * error).max(1e-7)).contains(&estimate), "{report:#}");
}

/// Trains, and checks the error and its estimate.
#[track_caller]
pub fn assert_solves(scenario: &str, settings: &[&str], limit: f64) -> Value {
    let report = Folder::new().train(scenario, settings);
    assert!(l2(&report) <= limit, "{report:#}");
    assert_estimate(&report);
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
    for row in folder.values_at(points) {
        let expected = expected(row[0], row[1]);
        assert!((row[2] - expected).abs() < limit, "{row:?}, expected {expected}");
    }
}

/// Laplace's equation on a square: the quickest problem to solve.
pub const LAPLACE: &str = r#"(
    domain: Box(x: (-1, 1), y: (-1, 1)),
    equation: "lap(u) = 0",
    boundary: [(holds: "u = exact")],
    exact: "exp(x) * cos(y)",
)"#;

/// `LAPLACE` with more entries, which start its fifth line.
pub fn laplace_with(entries: &str) -> String {
    LAPLACE.replace("exact:", &format!("{entries}, exact:"))
}
