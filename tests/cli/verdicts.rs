//! Results that look right and are not: each is refused or named.

use crate::support::{Folder, csv, example, l2, number, reason};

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
    let report = Folder::new().train(&example("ib4_smeared"), &["N=10", "training.tolerance=3e-3"]);
    assert!(l2(&report) > 3e-3 && !reason(&report).contains("within"), "{report:#}");
}

#[test]
fn a_zero_field_at_a_resonance_is_not_called_the_solution() {
    let scenario = r#"(domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) + 2*pi^2*u = 0", boundary: [(holds: "u = 0")])"#;
    let report = Folder::new().train(scenario, &[]);
    assert!(reason(&report).contains("no unique solution"), "{report:#}");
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
    assert!(said.contains("corner"), "{said}");
}
