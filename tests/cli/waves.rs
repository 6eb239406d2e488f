//! Wave fields from data, and how far the results say that they can be trusted.

use crate::support::{Folder, LAPLACE, assert_solves, example, l2, laplace_with, number};

const PLANE_WAVE: &str = r#"(
    define: {"k": 20, "wave": 20, "size": 1, "length": 1},
    domain: Box(x: (0, "length"), y: (0, "length")),
    equation: "lap(u) + (k / length)^2 * u = 0",
    data: [Sample(points: 200)],
    exact: "size * cos(wave * x / length)",
)"#;

#[test]
fn data_are_not_ignored_in_favour_of_zero_in_any_units() {
    for settings in
        [["size=1", "length=1"], ["size=1e-6", "length=1e3"], ["size=1e6", "length=1e-3"]]
    {
        assert_solves(PLANE_WAVE, &settings, 1e-5);
    }
}

#[test]
fn a_wrong_wavenumber_is_unreliable_and_names_the_misfit() {
    let folder = Folder::new();
    folder.try_train(PLANE_WAVE, &["k=12"]).failed(1, "misfit");
    assert_eq!(folder.report("out/s")["status"], "unreliable");
}

#[test]
fn a_plane_wave_is_solved_over_1_4_and_16_wavelengths() {
    for wavelengths in [1, 4, 16] {
        let scenario = format!(
            r#"(domain: Box(x: (0, {wavelengths}), y: (0, {wavelengths})), equation: "lap(u) + (2*pi)^2 * u = 0",
                regions: {{"frame": Difference([Domain, Ball(center: ("{wavelengths}/2", "{wavelengths}/2"), radius: "0.45*{wavelengths}")])}},
                data: [Sample(region: "frame", points: 1000)], exact: "cos(2*pi * (0.6*x + 0.8*y) + 1)")"#
        );
        assert_solves(&scenario, &[], 1e-5);
    }
}

/// The real part of a wave down a duct with rigid walls, with the Robin outlet that it obeys.
#[test]
fn a_duct_with_rigid_walls_and_an_outlet() {
    let scenario = r#"(
        define: {"k": 7},
        domain: Box(x: (0, 4), y: (0, 0.3)),
        equation: "lap(u) + k^2 * u = 0",
        boundary: [(when: "x == 0", holds: "u = 1"), (when: "x == 4", holds: "dn(u) + k * tan(4*k) * u = 0"), (holds: "dn(u) = 0")],
        exact: "cos(k*x)",
    )"#;
    assert_solves(scenario, &[], 1e-5);
}

#[test]
fn short_waves_are_continued() {
    assert_solves(&example("k20_bessel"), &[], 3e-4);
    assert_solves(&example("k100_bessel"), &[], 3e-4);
    assert_solves(&example("random_waves"), &["k=100"], 3e-4);
}

#[test]
fn a_variable_wavenumber_with_a_source() {
    assert_solves(&example("variable_k"), &[], 1e-4);
}

#[test]
fn noise_is_measured_and_is_not_unreliable() {
    for (noise, limit) in [(0.01, 2e-3), (1.0, 0.2)] {
        let report =
            assert_solves(&example("k1_convex_noisy"), &[&format!("noise={noise}")], limit);
        assert!((number(&report, "/estimated_noise") / noise - 1.0).abs() < 0.1, "{report:#}");
        let residual = |points: &str| number(&report, &format!("/residuals/data.0/{points}/rms"));
        assert!(residual("fresh") < residual("training") / 3.0, "{report:#}");
    }
}

#[test]
fn beyond_the_convex_hull_the_uncertainty_follows_the_error() {
    let folder = Folder::new();
    let report = folder.train(&example("k1_nonconvex"), &[]);
    let ratio = number(&report, "/estimated_error") / l2(&report);
    assert!(l2(&report) < 5e-2 && (0.2..5.0).contains(&ratio), "{report:#}");
    let rows = folder.values_at(&[(0.5, 0.25), (0.5, 0.75), (0.0, 1.0)]);
    assert!(
        rows[0][3] > 0.0 && 100.0 * rows[0][3] < rows[1][3] && rows[1][3] < rows[2][3],
        "{rows:?}"
    );
}

#[test]
fn the_report_holds_the_terms_of_the_stability_theorem() {
    let report = Folder::new().train(&example("k5_convex"), &["training.tolerance=1e-3"]);
    let number = |pointer: &str| number(&report, pointer);
    let parts = number("/errors/B/gradient_absolute") + 5.0 * number("/errors/B/l2_absolute");
    assert!((number("/errors/B/e_g") / parts - 1.0).abs() < 1e-12);
    // On omega the fresh residual and the error are two quadratures of one integral.
    assert!(
        (number("/residuals/data.0/fresh/l2") / number("/errors/omega/l2_absolute") - 1.0).abs()
            < 0.05
    );
    let ratio = number("/residuals/equation/fresh/l2") / number("/residuals/equation/training/l2");
    assert!((0.3..3.0).contains(&ratio), "{ratio}");
}

#[test]
fn a_misfit_to_sparse_data_does_not_pass_for_noise() {
    Folder::new().try_train(PLANE_WAVE, &["k=12", "data.0.points=60"]).failed(1, "unreliable");
}

#[test]
fn a_field_that_the_problem_does_not_determine_is_unreliable() {
    let resonant = ["equation=lap(u) + pi^2 / 2 * u = 0", "exact=cos(pi * x / sqrt(2))"];
    Folder::new().try_train(LAPLACE, &resonant).failed(1, "at a resonance");
    let one_point = ["boundary=[]", "exact=1"];
    Folder::new()
        .try_train(&laplace_with("data: [Sample(points: 1)]"), &one_point)
        .failed(1, "undetermined");
}

#[test]
fn a_wave_problem_with_nothing_to_drive_it_gives_zero() {
    for equation in ["equation=lap(u) + u = 0", "equation=lap(u) + 400 * u = 0"] {
        assert_eq!(
            Folder::new().train(LAPLACE, &[equation, "exact=0"])["errors"]["domain"]["max_absolute"],
            0.0
        );
    }
}
