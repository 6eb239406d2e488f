//! Results that look right and are not: each is refused or named.

use crate::support::{Folder, LAPLACE, csv, example, l2, laplace_with, number, problem, reason};

/// A table of `value` on a grid over the unit square, with an error that alternates in sign.
fn table(value: impl Fn(f64, f64) -> f64, error: f64) -> String {
    let row = |ix: usize| {
        let (x, y) = ((ix % 21) as f64 / 20.0, (ix / 21) as f64 / 20.0);
        let sign = if (ix * ix * 7919 % 1009).is_multiple_of(2) { 1.0 } else { -1.0 };
        format!("{x},{y},{}", value(x, y) + sign * error)
    };
    csv("x,y,u", (0..441).map(row))
}

#[test]
fn derivatives_alone_leave_a_constant_free_and_their_noise_has_their_units() {
    let folder = Folder::new();
    folder.write("dx.csv", table(|x, y| x.exp() * y.sin(), 0.01));
    let scenario = r#"(domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) = 0", exact: "exp(x) * sin(y)",
        data: [File(path: "dx.csv", measures: "dx(u)")])"#;
    folder.try_train(scenario, &[]).failed(2, "any constant can be added");
    let pinned = r#"boundary=[(when: "x == 0", holds: "u = exact"), (when: "y == 0", holds: "u = 0"), (holds: [])]"#;
    let noise = number(&folder.train(scenario, &[pinned]), "/estimated_noise");
    assert!((0.008..0.012).contains(&noise), "{noise}");
}

#[test]
fn an_unknown_at_the_end_of_its_range_is_named() {
    let folder = Folder::new();
    folder.write("u.csv", table(|x, _| 1.05 * x * x, 0.0));
    let scenario = r#"(domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) = a",
        unknowns: {"a": Constant(guess: 1, range: (0, 2))}, data: [File(path: "u.csv")],
        network: (depth: 1, width: 8))"#;
    folder.try_train(scenario, &[]).failed(1, "`a` is held at 2, the end of its `range`");
}

#[test]
fn a_smeared_run_claims_no_tolerance_below_its_floor() {
    let folder = Folder::new();
    let ran = folder.try_train(&example("ib4_smeared"), &["N=10", "training.tolerance=3e-3"]);
    ran.failed(1, "the tolerance of 3e-3 was not met: what limits the error is the smearing");
    let report = folder.report("out/s");
    assert!(l2(&report) > 3e-3 && report["status"] == "stalled", "{report:#}");
}

#[test]
fn the_status_follows_the_estimate_and_the_exit_code_the_tolerance() {
    let folder = Folder::new();
    let tiny = "network=(depth: 1, width: 6)";
    let report =
        folder.train(LAPLACE, &[tiny, "network.terms=false", "training.stages=[Lm(steps: 2000)]"]);
    assert!(
        number(&report, "/estimated_error") > 1e-4 && report["status"] == "stalled",
        "{report:#}"
    );

    let short = ["network=(depth: 2, width: 8)", "training.stages=[Lm(steps: 15)]"];
    folder
        .try_train(LAPLACE, &[short[0], short[1], "training.tolerance=1e-12"])
        .failed(1, "was not met: the steps ran out");
    assert_eq!(folder.report("out/s")["status"], "budget");
}

#[test]
fn an_ambient_does_not_flatter_a_poor_field_and_no_resonance_is_blamed() {
    let folder = Folder::new();
    let poor =
        ["network=(depth: 1, width: 3)", "network.terms=false", "exact=293 + exp(x) * cos(y)"];
    let ran = folder.try_train(LAPLACE, &poor);
    ran.failed(1, "make `network` larger");
    assert!(!ran.stderr.contains("resonance") && !ran.stdout.contains("within the tolerance"));
    assert!(number(&folder.report("out/s"), "/estimated_error") < 1e-2);
    assert!(folder.eval(&["--grid", "2"]).stderr.contains("unreliable"));
}

#[test]
fn a_zero_field_that_misses_its_source_is_all_error() {
    let patch = "equation=lap(u) = 1e4 * (abs(x - 0.31) < 1e-3 && abs(y) < 1e-3)";
    let settings = [patch, "exact=0", "training.points=100", "network=(depth: 2, width: 8)"];
    let folder = Folder::new();
    folder.try_train(LAPLACE, &settings).failed(1, "has a feature at (0.3");
    assert!((number(&folder.report("out/s"), "/estimated_error") - 1.0).abs() < 0.05);
}

#[test]
fn an_unknown_is_judged_by_its_value_unless_it_is_known_to_be_zero() {
    let folder = Folder::new();
    let small = "network=(depth: 2, width: 12)";
    folder
        .run(&["train", &problem("ratio"), "--set", small])
        .failed(1, "the data cannot determine `a`");
    let source = laplace_with(
        r#"unknowns: {"q": Constant(guess: 1)}, data: [Sample(points: 200, noise: 1e-3)]"#,
    );
    let report = folder.train(&source, &[small, "equation=lap(u) = q"]);
    assert!(number(&report, "/unknowns/q/value").abs() < 1e-2, "{report:#}");
}

#[test]
fn a_tiny_h_and_a_tiny_field_are_not_blamed_on_the_driver() {
    let (folder, smeared) = (Folder::new(), example("ib4_smeared"));
    let short = "training.stages=[Lm(steps: 1)]";
    let with_h = |h: &str| {
        folder.try_train(
            &smeared,
            &[&format!("interfaces.0.method=Smeared(markers: 40, h: {h})"), short],
        )
    };
    with_h("5e-6").failed(1, "is too small for its markers");
    with_h("1e-12").failed(2, "`h` is below the limit");
    folder
        .try_train(LAPLACE, &["exact=0", "equation=lap(u) = 1e-300"])
        .failed(2, "state them in other units");
}

#[test]
fn skipped_rows_are_counted_on_stderr_and_in_the_report() {
    let folder = Folder::new();
    folder.write("u.csv", table(|x, _| if x > 0.99 { f64::NAN } else { x }, 0.0));
    let ran = folder.try_train(&laplace_with(r#"reference: File(path: "u.csv")"#), &[]).succeeded();
    assert!(ran.stderr.contains("u.csv: skipped 21 rows"), "{}", ran.stderr);
    assert_eq!(folder.report("out/s")["skipped_rows"]["u.csv"], 21);
}

#[test]
fn the_library_gives_the_bits_of_the_binary_and_pins_no_thread() {
    let folder = Folder::new();
    let report = folder.train(&example("k50_bessel"), &[]);
    let problem = gpupinn::Problem::from_text(&example("k50_bessel")).unwrap();
    let gpu = gpupinn::Gpu::open(None).unwrap();
    let results = gpupinn::solve(&problem, &gpu, 0).unwrap();
    assert_eq!(results.report.loss, number(&report, "/loss"));
    if cfg!(target_os = "linux") {
        let allowed = |task: std::fs::DirEntry| {
            let status = std::fs::read_to_string(task.path().join("status")).ok()?;
            status.lines().find(|line| line.starts_with("Cpus_allowed_list")).map(String::from)
        };
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let masks: std::collections::BTreeSet<String> = tasks.filter_map(allowed).collect();
        assert_eq!(masks.len(), 1, "{masks:?}");
    }
}

#[test]
fn a_zero_field_at_a_resonance_is_not_called_the_solution() {
    let scenario = r#"(domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) + 2*pi^2*u = 0", boundary: [(holds: "u = 0")])"#;
    Folder::new().try_train(scenario, &[]).failed(1, "at a resonance");
    let report = Folder::new().train(scenario, &["equation=lap(u) + 19*u = 0"]);
    assert!(reason(&report).contains("u = 0 satisfies every statement"), "{report:#}");
}

#[test]
fn many_equal_corners_keep_their_lowest_power() {
    let square = |ix: usize| {
        let (x, y) = ((ix % 6) as f64 + 0.25, (ix / 6) as f64 + 0.25);
        format!("Box(x: ({x}, {}), y: ({y}, {})),", x + 0.5, y + 0.5)
    };
    let folder = Folder::with(&format!(
        r#"(domain: Box(x: (0, 6), y: (0, 5)), regions: {{"all": Union([{}])}}, interfaces: [(shape: Region("all"))],
        equation: "div(if(inside(all), 10, 1) * grad(u)) = 0", boundary: [(holds: "u = x")])"#,
        (0..27).map(square).collect::<String>()
    ));
    let said = folder.run(&["check", "s.ron"]).succeeded().stdout;
    assert_eq!(said.matches("a corner with powers from 0.7").count(), 2 * 4 * 27, "{said}");
}
