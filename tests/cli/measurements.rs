//! Complex and measured fields, in the plane and in space, and unknowns.

use serde_json::Value;

use crate::support::{
    Folder, LAPLACE, assert_solves, csv, example, l2, laplace_with, number, rows,
};

/// Points that spread evenly over the unit square.
fn spread(count: u32) -> impl Iterator<Item = (f64, f64)> {
    (0..count)
        .map(|ix| ((f64::from(ix) * 0.7548776662).fract(), (f64::from(ix) * 0.569840291).fract()))
}

/// A number from -1 to 1 that looks random.
fn noise(x: f64, y: f64) -> f64 {
    2.0 * ((12345.678 * x + 4321.9 * y).sin() * 43758.5453).rem_euclid(1.0) - 1.0
}

#[test]
fn a_complex_wave_leaves_a_duct_in_either_time_convention() {
    let folder = Folder::new();
    assert!(l2(&folder.train(&example("duct"), &[])) < 1e-6);
    let row = &folder.values_at(&[(0.3, 0.1)])[0];
    assert!((row[2] - 6f64.cos()).abs() < 1e-6 && (row[3] - 6f64.sin()).abs() < 1e-6, "{row:?}");
    assert!(folder.eval(&["--grid", "2"]).stdout.starts_with("x,y,re,im,uncertainty\n"));
    assert!(folder.has("out/s/magnitude.png") && folder.has("out/s/phase.png"));
    assert_solves(
        &example("duct"),
        &["k=2", "boundary.1.holds=dn(u) = -i*k*u", "exact=exp(-i*k*x)"],
        1e-5,
    );
}

#[test]
fn a_complex_coefficient_may_stretch_one_axis() {
    let settings = [
        "equation=dx(dx(u)) / (1 + 0.5*i)^2 + dy(dy(u)) + 5 * u = 0",
        "exact=exp(i * ((1 + 0.5*i) * x + 2*y))",
        "training.tolerance=1e-5",
    ];
    assert_solves(LAPLACE, &settings, 1e-4);
}

#[test]
fn a_field_is_continued_from_a_shell_into_a_ball() {
    let folder = Folder::new();
    assert!(l2(&folder.train(&example("shell_to_ball"), &[])) < 1e-4);
    folder.write("p.csv", "z,y,x\n-0.2,0.3,0.6\n1,1,1\n");
    let found = rows(&folder.eval(&["--points", "p.csv"]).stdout);
    assert!(
        (found[0][3] + 1.0).abs() < 1e-4 && found[0][4].abs() < 1e-4 && found[1][3].is_nan(),
        "{found:?}"
    );
    let size = |name: &str| folder.picture(name).width();
    folder.eval(&["--grid", "20", "--slice", "y=0.5", "--out", "one.png"]);
    assert!(size("out/s/u.png") > 2 * size("one.png"));
}

const MEASURED: &str = r#"(
    domain: Box(x: (0, 1), y: (0, 1)),
    equation: "lap(u) + 100 * u = 0",
    data: [File(path: "d.csv")],
    exact: "cos(6*x + 8*y)",
)"#;

fn table(header: &str, count: u32, row: impl Fn(f64, f64) -> String) -> String {
    csv(header, spread(count).map(|(x, y)| row(x, y)))
}

#[test]
fn rows_count_by_their_sigma() {
    let folder = Folder::new();
    let error = |header: &str| {
        let row = |x: f64, y: f64| {
            let sigma = if noise(y, x) > 0.0 { 0.1 } else { 1e-4 };
            format!("{x},{y},{},{sigma}", (6.0 * x + 8.0 * y).cos() + 1.73 * sigma * noise(x, y))
        };
        folder.write("d.csv", table(header, 600, row));
        l2(&folder.train(MEASURED, &[]))
    };
    let (weighted, plain) = (error("x,y,u,sigma"), error("x,y,u,note"));
    assert!(weighted < 2e-4 && plain > 1e-2, "{weighted} and {plain}");
}

#[test]
fn a_derivative_is_measured() {
    let folder = Folder::new();
    folder.write(
        "d.csv",
        table("x,y,velocity", 300, |x, y| format!("{x},{y},{}", -8.0 * (6.0 * x + 8.0 * y).sin())),
    );
    let settings = [
        "data.0.measures=dy(u)",
        r#"boundary=[(when: "y == 0", holds: "u = exact"), (holds: [])]"#,
    ];
    assert!(l2(&folder.train(MEASURED, &settings)) < 1e-5);
}

#[test]
fn magnitudes_and_phases_give_the_same_field_in_any_units_and_at_any_offset() {
    let folder = Folder::new();
    let error = |length: f64, start: f64, size: f64| {
        let row = |x: f64, y: f64| {
            format!(
                "{};{};{};{}",
                start + length * x,
                length * y,
                size * (1.0 + 0.01 * noise(x, y)),
                (6.0 * x + 8.0 * y).to_degrees()
            )
        };
        folder.write("d.csv", table("X;Y;Magnitude;Phase [deg]", 300, row));
        let settings = [
            format!("domain=Box(x: ({start}, {}), y: (0, {length}))", start + length),
            format!("equation=lap(u) + (10 / {length})^2 * u = 0"),
            format!("exact={size} * exp(i * (6*(x - {start}) + 8*y) / {length})"),
        ];
        l2(&folder.train(MEASURED, &settings.each_ref().map(String::as_str)))
    };
    let plain = error(1.0, 0.0, 1.0);
    for other in [error(1e3, 5e6, 1e-6), error(1e-3, -1.0, 1e6)] {
        assert!(plain < 5e-3 && (other / plain - 1.0).abs() < 0.01, "{plain} and {other}");
    }
}

#[test]
fn real_values_of_a_complex_field_must_say_what_they_are() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y,u\n0.5,0.5,1\n");
    folder.try_train(MEASURED, &["exact=exp(10*i*x)"]).failed(2, "re(u)");
}

#[test]
fn a_measured_coefficient_and_source() {
    let folder = Folder::new();
    let grid =
        (0..41 * 41).map(|ix| (f64::from(ix % 41) / 20.0 - 1.0, f64::from(ix / 41) / 20.0 - 1.0));
    let row = |(x, y): (f64, f64)| format!("{x},{y},{},{}", x.exp(), x.exp() * (2.0 * x + 4.0));
    folder.write("m.csv", csv("x,y,a,f", grid.map(row)));
    let scenario =
        laplace_with(r#"define: {"a": Table(path: "m.csv"), "f": Table(path: "m.csv")}"#);
    let settings = ["equation=div(a * grad(u)) = f", "exact=x^2 + y^2", "training.tolerance=1e-5"];
    assert!(l2(&folder.train(&scenario, &settings)) < 1e-4);
}

#[test]
fn every_row_of_large_data_counts() {
    let error = |points: &str| {
        assert_solves(
            &example("k20_bessel"),
            &["data.0.noise=0.05", "data.0.region=omega", points],
            1.0,
        )
    };
    let (few, many) = (error("data.0.points=12000"), error("data.0.points=300000"));
    let on_data = |report: &Value| number(report, "/errors/omega/l2");
    assert!(on_data(&many) < on_data(&few) / 3.0, "{few:#} {many:#}");
    assert!(
        many["residuals"]["data.0"]["training"]["points"] == 300_000
            && (number(&many, "/estimated_noise") - 0.05).abs() < 0.003
    );
}

#[track_caller]
fn assert_found(report: &Value, name: &str, truth: f64, share: f64) {
    let [value, sd] = ["value", "sd"].map(|key| number(report, &format!("/unknowns/{name}/{key}")));
    assert!((value - truth).abs() < 4.0 * sd && sd < share * truth, "{report:#}");
}

#[test]
fn a_wavenumber_is_found_from_poor_guesses() {
    for guess in ["unknowns.k.guess=1", "unknowns.k.guess=10"] {
        assert_found(&Folder::new().train(&example("unknown_k"), &[guess]), "k", 5.0, 3e-3);
    }
    let short = ["unknowns.k.guess=17", "exact=cos(24*x + 32*y) + sin(40*y)"];
    assert_found(&Folder::new().train(&example("unknown_k"), &short), "k", 40.0, 1e-3);
}

#[test]
fn a_complex_wavenumber_gives_the_absorption() {
    let settings = [
        "unknowns.k.guess=9 + 0*i",
        "exact=exp(i * (12 + 0.8*i) * (0.6*x + 0.8*y)) + 0.3 * exp(i * (12 + 0.8*i) * (1 - x))",
    ];
    let report = Folder::new().train(&example("unknown_k"), &settings);
    assert!(
        (number(&report, "/unknowns/k/value") - 12.0).abs() < 0.05
            && (number(&report, "/unknowns/k/im") - 0.8).abs() < 0.05,
        "{report:#}"
    );
}

#[test]
fn an_unknown_eight_decades_from_its_guess_is_found() {
    let settings = [
        "equation=-k * lap(u) = 2e8 * pi^2 * exact",
        "exact=sin(pi*x) * sin(pi*y)",
        r#"boundary=[(holds: "u = 0")]"#,
    ];
    assert_found(&Folder::new().train(&example("unknown_k"), &settings), "k", 1e8, 1e-2);
}

#[test]
fn an_unknown_that_the_data_cannot_tell_is_unreliable() {
    let two = r#"unknowns={"a": Constant(guess: 2), "b": Constant(guess: 2)}"#;
    for settings in [
        &["equation=lap(u) + k * dy(u) = 0", "exact=x"][..],
        &[two, "equation=lap(u) + a * b * u = 0"],
    ] {
        Folder::new()
            .try_train(&example("unknown_k"), settings)
            .failed(1, "the data cannot determine");
    }
}

#[test]
fn a_coefficient_is_recovered_to_two_percent() {
    let folder = Folder::new();
    folder.train(&example("unknown_coefficient"), &[]);
    let ran = folder.eval(&["--grid", "30"]);
    assert!(
        ran.stdout.starts_with("x,y,u,uncertainty,a,a_uncertainty\n")
            && folder.has("out/s/unknown_a.png")
    );
    let (mut errors, mut sizes, mut deviations) = (0f64, 0f64, 0f64);
    for row in rows(&ran.stdout) {
        let truth = 1.0 / (3.0 + 2.0 * (row[0] * (row[0] - 1.0) + row[1] * (row[1] - 1.0)));
        (errors, sizes, deviations) =
            (errors.hypot(row[4] - truth), sizes.hypot(truth), deviations.hypot(row[5]));
    }
    assert!(
        errors < 0.02 * sizes && (0.2..5.0).contains(&(deviations / errors)),
        "{errors}, {sizes}, {deviations}"
    );
}
