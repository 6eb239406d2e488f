//! Fields that are singular just past the outline: at thin holes, necks, scatterers and sources.

use crate::support::{
    Folder, LAPLACE, assert_solves, assert_values, example, laplace_with, number,
};

#[test]
fn a_thin_elliptic_hole_has_its_known_field() {
    let settings = [
        "domain=Difference([Box(x: (-1, 1), y: (-1, 1)), Ellipse(center: (0, 0), radii: (0.6, 0.1))])",
        "exact=ln(s + sqrt(s^2 - c^2))",
    ];
    let foci = r#"define: {"c": "sqrt(0.35)", "s": "(sqrt((x - c)^2 + y^2) + sqrt((x + c)^2 + y^2)) / 2"}"#;
    assert_solves(&laplace_with(foci), &settings, 2e-6);
}

/// Each disc is a level line of two opposite charges, which lie close to the gap.
#[test]
fn two_discs_that_nearly_touch() {
    let settings = [
        "domain=Difference([Box(x: (-1, 1), y: (-1, 1)), Ball(center: (-0.305, 0), radius: 0.3), Ball(center: (0.305, 0), radius: 0.3)])",
        "exact=ln(((x - 0.055)^2 + y^2) / ((x + 0.055)^2 + y^2))",
    ];
    assert_solves(LAPLACE, &settings, 2e-6);
}

#[test]
fn a_point_source_close_to_a_wall() {
    let image = "exact=ln(((x - 0.3)^2 + (y + 0.98)^2) / ((x - 0.3)^2 + (y + 1.02)^2)) / (4*pi)";
    let scenario = laplace_with("point_sources: [(at: (0.3, -0.98), strength: 1)]");
    assert_solves(&scenario, &[image], 5e-6);
}

/// With its source just inside a wing of the kite, the wave has every order.
#[test]
fn waves_go_round_a_scatterer() {
    let radiating = [
        "wave=besselj(0, k * sqrt((x + 1.1)^2 + (y - 1.3)^2)) + i * bessely(0, k * sqrt((x + 1.1)^2 + (y - 1.3)^2))",
        "boundary.0.holds=u = wave",
        "exact=wave",
    ];
    assert_solves(&example("scatterer"), &radiating, 1e-5);
    let folder = Folder::new();
    let shipped = folder.train(&example("scatterer"), &[]);
    assert_values(&folder, &[(1.0, 0.0), (-1.3, 1.5), (-1.0, 0.0)], |_, _| 0.0, 1e-4);
    assert!(number(&shipped, "/estimated_error") < 1e-5, "{shipped:#}");
}

#[test]
fn noisy_data_round_a_hidden_source_have_an_honest_estimate() {
    let scenario = r#"(
        define: {"r": "sqrt((x - 0.1)^2 + y^2)"},
        domain: Difference([Box(x: (-1, 1), y: (-1, 1)), Ball(center: (0, 0), radius: 0.3)]),
        regions: {"scan": Difference([Domain, Ball(center: (0, 0), radius: 0.6)])},
        equation: "lap(u) + 400 * u = 0",
        data: [Sample(region: "scan", points: 1500, noise: 0.001)],
        exact: "bessely(0, 20*r) + 0.2 * cos(20*y)",
    )"#;
    let report = assert_solves(scenario, &[], 3e-3);
    assert!(number(&report, "/estimated_error") < 6e-3, "{report:#}");
}
