//! The estimate of the error, and what is said of problems and data that cannot be trusted.

use serde_json::Value;

use crate::support::{Folder, LAPLACE, csv, l2, number};

const WAVE: &str = r#"(domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) + 25*u = 0",
    exact: "cos(3*x + 4*y)", data: [File(path: "d.csv")])"#;

fn wave(x: f64, y: f64) -> f64 {
    (3.0 * x + 4.0 * y).cos()
}

/// A number in [0, 1) that looks random.
fn hash(ix: usize, salt: f64) -> f64 {
    ((ix as f64 * 12.9898 + salt).sin() * 43758.5453).rem_euclid(1.0)
}

/// Rows over the unit square up to `top`. `rest` gets each place, and noise of deviation 1.
fn table(header: &str, count: usize, top: f64, rest: impl Fn(f64, f64, f64) -> String) -> String {
    let row = |ix: usize| {
        let (x, y) = (hash(ix, 1.0), top * hash(ix, 2.0));
        format!("{x},{y},{}", rest(x, y, 12f64.sqrt() * (hash(ix, 3.0) - 0.5)))
    };
    csv(header, (0..count).map(row))
}

#[track_caller]
fn assert_within(factor: f64, report: &Value) {
    let ratio = number(report, "/estimated_error") / l2(report);
    assert!((1.0 / factor..factor).contains(&ratio), "{ratio}: {report:#}");
}

/// That most points of the square from `low` to 1 lie within two deviations, and not all within a tenth.
#[track_caller]
fn assert_covers(folder: &Folder, low: f64, exact: impl Fn(f64, f64) -> f64) {
    let place = |ix: usize, salt: f64| low + (1.0 - low) * hash(ix, salt);
    let rows =
        folder.values_at(&Vec::from_iter((0..200).map(|ix| (place(ix, 4.0), place(ix, 5.0)))));
    let within = |deviations: f64| {
        rows.iter()
            .filter(|row| (row[2] - exact(row[0], row[1])).abs() < deviations * row[3])
            .count()
    };
    assert!(within(2.0) >= 170 && within(0.1) < 100, "{} and {}", within(2.0), within(0.1));
}

#[test]
fn the_estimate_on_cells_holds_at_any_tolerance_and_at_points() {
    let folder = Folder::new();
    let peak = [
        "exact=exp(-90*((x - 0.3)^2 + y^2)) + x",
        "equation=lap(u) - 2*dx(u) = lap(exact) - 2*dx(exact)",
        r#"boundary=[(holds: "dn(u) + 0.1*u = dn(exact) + 0.1*exact")]"#,
    ];
    for tolerance in ["1e-2", "1e-4", "1e-7"] {
        let tolerance = format!("training.tolerance={tolerance}");
        assert_within(3.0, &folder.train(LAPLACE, &[&peak[..], &[&tolerance]].concat()));
        assert_covers(&folder, -1.0, |x, y| (-90.0 * ((x - 0.3).powi(2) + y * y)).exp() + x);
    }
}

#[test]
fn a_residual_that_the_nodes_of_cut_cells_miss_is_found() {
    let scenario = r#"(regions: {"core": Ball(center: (0.07, 0.09), radius: 0.35)},
        define: {"level": "(x - 0.07)^2 + (y - 0.09)^2 - 0.35^2", "b": "if(inside(core), 2.17, 1)",
            "flux": "level * cos(3.75 - 7.94*x - 5.67*y) * cos(6.45*x - 0.84*y + 3.93)"},
        domain: Ball(center: (0, 0), radius: 1), equation: "div(b * grad(u)) = lap(flux)",
        boundary: [(holds: "u = 0.3 + flux")], exact: "0.3 + flux / b")"#;
    let report = Folder::new().train(scenario, &[]);
    assert!(l2(&report) < 1e-6, "{report:#}");
    assert_within(3.0, &report);
}

/// A weak film turns the network's small residuals into a shift of the whole field.
#[test]
fn a_network_knows_its_error_after_any_stage() {
    let folder = Folder::new();
    let film = r#"boundary=[(holds: "dn(u) + 1e-3*u = dn(exact) + 1e-3*exact")]"#;
    for stage in ["Adam(steps: 200)", "Lbfgs(steps: 100)", "Lm(steps: 10)"] {
        let stages = format!("training.stages=[{stage}]");
        assert_within(1.5, &folder.train_poorly(LAPLACE, &[film, "network.width=8", &stages]));
        assert_covers(&folder, -1.0, |x, y| x.exp() * y.cos());
    }
}

#[test]
fn a_resonance_is_named_and_a_problem_beside_it_is_solved() {
    let scenario = r#"(define: {"k": 2.404825557695773}, domain: Ball(center: (0, 0), radius: 1),
        equation: "lap(u) + k^2*u = 0", boundary: [(holds: "u = 1")],
        exact: "besselj(0, k*sqrt(x^2 + y^2)) / besselj(0, k)")"#;
    let (folder, says) = (Folder::new(), "at a resonance, so it has no solution, or many");
    folder.try_train(scenario, &["exact=1"]).failed(1, says);
    folder.try_train(scenario, &["exact=1", r#"boundary=[(holds: "u = x")]"#]).failed(1, says);
    assert!(l2(&folder.train(scenario, &["k=2.40482"])) < 1e-6);
}

/// dn(u) is oblique for this operator, so the corners have fields that meet all statements without sources.
#[test]
fn a_first_field_of_amplified_residuals_meets_no_tolerance() {
    let scenario = r#"(domain: Polygon([(0.686, 0.18), (0.429, 0.561), (-0.446, 0.839), (-0.918, 0.231),
            (-0.678, -0.338), (-0.34, -0.656), (0.314, -0.57)]),
        equation: "lap(u - exact) + 1.43*dx(dx(u - exact)) + 0.8*dx(dy(u - exact)) = 0",
        boundary: [(holds: "dn(u) + 0.0682*u = dn(exact) + 0.0682*exact")],
        exact: "tanh(8.3 * (0.64*y - 0.77*x - 0.667))", training: (tolerance: 0.0215))"#;
    let report = Folder::new().train_poorly(scenario, &[]);
    // That field is off by 1e5. The last is one of the solutions.
    assert!(l2(&report) < 1.0, "{report:#}");
}

#[test]
fn outliers_are_named_by_their_lines_and_left_out() {
    let (folder, noisy) =
        (Folder::new(), |x, y, noise: f64| format!("{}", wave(x, y) + 1e-3 * noise));
    let good = table("A title\n\nx,y,u", 400, 0.5, noisy);
    folder.write("d.csv", &good);
    let clean = folder.train(WAVE, &[]);
    assert!(clean.get("outliers").is_none(), "{clean:#}");
    // The first lies far from the others, so the fit passes through it.
    for (rows, count) in [("0.5,0.95,3\n", 1), ("0.2,0.2,9999\n0.7,0.3,-0.9\n", 2)] {
        folder.write("d.csv", format!("{good}{rows}"));
        let ran = folder.try_train(WAVE, &[]).succeeded();
        assert!(ran.stdout.contains("outlier    d.csv:404 is off by"), "{}", ran.stdout);
        let report = folder.report("out/s");
        assert_eq!(
            (report["outliers"].as_array().unwrap().len(), l2(&report)),
            (count, l2(&clean))
        );
    }
    let report = folder.train(WAVE, &["network=(depth: 2, width: 10)"]);
    assert!(l2(&report) < 0.1 && report["outliers"][1]["line"] == 405, "{report:#}");
}

#[test]
fn many_outliers_a_scan_line_and_a_corner_are_found() {
    let folder = Folder::new();
    let cases: [fn(usize) -> bool; 4] =
        [|ix| hash(ix, 6.0) < 0.15, |ix| ix / 21 == 10, |ix| ix < 21, |ix| ix == 440];
    for is_wrong in cases {
        let row = |ix: usize| {
            let (x, y) = ((ix % 21) as f64 / 20.0, (ix / 21) as f64 / 20.0);
            let error = 0.03 * (hash(ix, 3.0) - 0.5) + 0.7 * f64::from(is_wrong(ix));
            format!("{x},{y},{}", wave(x, y) + error)
        };
        folder.write("d.csv", csv("x,y,u", (0..441).map(row)));
        let report = folder.train(WAVE, &[]);
        let lines = report["outliers"].as_array().unwrap().iter().map(|it| number(it, "/line"));
        let wrong = (0..441).filter(|&ix| is_wrong(ix)).map(|ix| ix as f64 + 2.0);
        assert!(lines.eq(wrong) && l2(&report) < 5e-3, "{report:#}");
    }
}

/// These data leave u itself wide open, since cos(5 y) has no slope along x.
#[test]
fn an_outlier_among_derivatives_is_found() {
    let folder = Folder::new();
    let slope =
        |x: f64, y: f64, noise: f64| format!("{}", -3.0 * (3.0 * x + 4.0 * y).sin() + 0.01 * noise);
    folder.write("d.csv", table("x,y,u", 400, 1.0, slope) + "0.5,0.5,3\n");
    let report = folder.train_poorly(WAVE, &[r#"data=[File(path: "d.csv", measures: "dx(u)")]"#]);
    assert_eq!(report["outliers"][0]["line"], 402, "{report:#}");
}

#[test]
fn rows_beside_a_source_are_no_outliers() {
    let folder = Folder::new();
    let source = |x: f64, y: f64, _| format!("{}", (x - 1.02).hypot(y - 0.5).ln());
    folder.write("d.csv", table("x,y,u", 300, 1.0, source));
    let settings = ["equation=lap(u) = 0", "exact=ln((x - 1.02)^2 + (y - 0.5)^2) / 2"];
    let report = folder.train(WAVE, &settings);
    assert!(report.get("outliers").is_none() && l2(&report) < 2e-2, "{report:#}");
    assert_within(3.0, &report);
}

#[test]
fn a_stated_sigma_counts_by_its_size() {
    let folder = Folder::new();
    let with = |count: usize, sigma: f64, error: fn(f64, f64, f64) -> f64| {
        let row = |x, y, noise| format!("{},{sigma}", wave(x, y) + error(x, y, noise));
        folder.write("d.csv", table("x,y,u,sigma", count, 1.0, row));
        let report = folder.train(WAVE, &[]);
        assert_within(3.0, &report);
        report["misfit_over_sigma"].as_f64()
    };
    assert_eq!(with(400, 0.05, |_, _, noise| 0.05 * noise), None);
    assert_eq!(with(12, 0.1, |_, _, noise| 0.1 * noise), None);
    assert!(
        with(400, 0.005, |_, _, noise| 0.05 * noise).is_some_and(|it| (9.0..11.0).contains(&it))
    );
    // This error solves the equation, so it leaves no misfit.
    assert!(with(400, 0.05, |x, _, _| 0.07 * (5.0 * x).sin()).is_some_and(|it| it < 1e-6));
    assert_covers(&folder, 0.0, wave);
}

#[test]
fn data_on_a_line_give_a_wide_estimate() {
    let folder = Folder::new();
    let row =
        |ix: u32| format!("{},0.5,{}", f64::from(ix) / 200.0, wave(f64::from(ix) / 200.0, 0.5));
    folder.write("d.csv", csv("x,y,u", (0..=200).map(row)));
    folder.try_train(WAVE, &[]).failed(1, "values on one line cannot show");
    assert_within(3.0, &folder.report("out/s"));
}

#[test]
fn fewer_rows_than_waves_give_a_wide_estimate() {
    let folder = Folder::new();
    folder.write("d.csv", table("x,y,u", 17, 1.0, |x, y, _| format!("{}", wave(9.0 * x, 9.0 * y))));
    let settings = ["equation=lap(u) + 45^2*u = 0", "exact=cos(27*x + 36*y)"];
    assert_within(3.0, &folder.train_poorly(WAVE, &settings));
}
