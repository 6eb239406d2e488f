//! The default method on problems that need many cells.

use std::f64::consts::PI;

use rand::{RngExt, SeedableRng};

use crate::support::{Folder, assert_solves, assert_values, l2, number, problem};

fn solve(name: &str, limit: f64) -> (Folder, serde_json::Value) {
    let folder = Folder::new();
    folder.run(&["train", &problem(name), "--out", "out/s"]).succeeded();
    let report = folder.report("out/s");
    assert!(l2(&report) <= limit && report["status"] == "converged", "{report:#}");
    (folder, report)
}

#[test]
fn peaks_fronts_layers_and_short_waves_need_no_setting() {
    for name in [
        "octaves",
        "peak",
        "front",
        "layers",
        "peclet",
        "lens",
        "long_fin",
        "unconfined_well",
        "near_resonance",
    ] {
        let (folder, report) = solve(name, 1e-6);
        assert!(
            report["stages"][0]["method"] == "cells" && folder.has("out/s/cells.png"),
            "{report:#}"
        );
    }
}

#[test]
fn small_features_and_thin_parts_are_resolved() {
    for name in [
        "hot_spot",
        "small_heater",
        "flux_patch",
        "steep_coefficient",
        "thin_wall",
        "iron_ring",
        "two_boxes",
        "thin_plates",
    ] {
        solve(name, 1e-5);
    }
}

#[test]
fn edges_and_holes_in_space_get_their_terms() {
    for name in ["pad_3d", "small_electrode"] {
        assert!(number(&solve(name, 2e-5).1, "/terms") > 0.0, "{name}");
    }
}

/// The sources are 2 over the square, 1000 over the disc, and 3 at a point.
#[test]
fn the_balance_has_the_sources_and_each_outflow_however_the_equation_is_typed() {
    let scenario = r#"(
        define: {"q": "2 + if(inside(wire), 1000, 0)"},
        regions: {"wire": Ball(center: (0.3, 0.6), radius: 0.02)},
        domain: Box(x: (0, 1), y: (0, 1)),
        equation: "-div(5 * grad(u)) = q",
        boundary: [(when: "x == 0", holds: "5 * dn(u) = 7"), (when: "x == 1", holds: "u = 20"), (holds: "dn(u) = 0")],
        point_sources: [(at: (0.7, 0.2), strength: 3)],
    )"#;
    let sources = 5.0 + 0.4 * PI;
    for settings in [&[][..], &["equation=div(5 * grad(u)) + q = 0", "point_sources.0.strength=-3"]]
    {
        let report = Folder::new().train(scenario, settings);
        for (key, expected) in [
            ("sources", sources),
            ("outflows/boundary.0", -7.0),
            ("outflows/boundary.1", sources + 7.0),
            ("imbalance", 0.0),
        ] {
            assert!(
                (number(&report, &format!("/balance/{key}")) - expected).abs() < 1e-5,
                "{key}: {report:#}"
            );
        }
    }
}

/// An L with its singular field and a peak, in the coordinates s and t.
#[test]
fn shifting_turning_and_scaling_keep_the_digits() {
    let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(14);
    for angle in [0.0, 1e-7, PI / 4.0, rng.random_range(0.0..6.0), rng.random_range(0.0..6.0)] {
        let (size, (sine, cosine)) = (10f64.powf(rng.random_range(-4.0..4.0)), f64::sin_cos(angle));
        let [x0, y0] = [(); 2].map(|()| size * rng.random_range(-50.0..50.0));
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (0.0, -1.0)];
        let corners = corners.map(|(s, t)| {
            (x0 + size * (cosine * s - sine * t), y0 + size * (sine * s + cosine * t))
        });
        let scenario = format!(
            r#"(define: {{"a": "(x - ({x0})) / {size}", "b": "(y - ({y0})) / {size}",
                    "s": "({cosine}) * a + ({sine}) * b", "t": "({cosine}) * b - ({sine}) * a",
                    "peak": "exp(-300 * ((s + 0.5)^2 + (t - 0.4)^2))"}},
                domain: Polygon({corners:?}), equation: "lap(u) = lap(peak)", boundary: [(holds: "u = exact")],
                exact: "(s^2 + t^2)^(1/3) * sin(2/3 * (atan2(-s - t, t - s) + 3*pi/4)) + peak")"#
        );
        let report = Folder::new().train(&scenario, &[]);
        assert!(l2(&report) < 2e-6, "{scenario}{report:#}");
    }
}

/// The peak makes cells whose faces lie at the halves and quarters of the square.
#[test]
fn borders_may_lie_on_the_faces_of_cells_and_very_near_them() {
    let scenario = r#"(
        define: {"gap": 0, "r": "sqrt((x - 0.5)^2 + (y - 0.5)^2)", "a": "0.25 + gap",
            "peak": "exp(-2000 * ((x - 0.8)^2 + (y - 0.45)^2))"},
        domain: Box(x: (0, 1), y: (0, 1)),
        equation: "lap(u) = lap(peak)",
        boundary: [(holds: "u = exact")],
        interfaces: [(shape: Ball(center: (0.5, 0.5), radius: "a"), force: "1/a"),
            (shape: Polyline([("0.875 + gap", 0), ("0.875 + gap", 1)]), force: 2)],
        exact: "ln(max(r, a)) + abs(x - 0.875 - gap) + peak",
    )"#;
    for gap in ["0", "1e-13", "-1e-9", "1e-7", "-3e-6", "1e-4"] {
        assert_solves(scenario, &[&format!("gap={gap}")], 1e-6);
    }
}

#[test]
fn a_model_of_many_cells_is_read_back_with_its_uncertainty() {
    let (folder, report) = solve("front", 1e-6);
    let exact = |x: f64, y: f64| (200.0 * ((x + 0.05).hypot(y + 0.05) - 0.7)).atan();
    let points: Vec<_> = (0..=64)
        .flat_map(|ix| [(f64::from(ix) / 64.0, 0.5), (1.0, f64::from(ix) / 64.0)])
        .collect();
    assert_values(&folder, &points, exact, 3e-5);
    assert!(
        number(&report, "/cells") > 50.0
            && folder.values_at(&points).iter().all(|row| row[3] > 0.0 && row[3] < 1e-4)
    );
}

#[test]
fn a_crack_of_no_width_and_a_corner_that_a_union_makes_have_their_fields() {
    solve("unseen/slanted_crack", 1e-5);
    let bent = r#"(domain: Polygon([(-1, -1), (1, -1), (1, 0), (0.5, 0), (0, 0), (0.5, 0), (1, 0), (1, 1), (-1, 1)]),
        equation: "lap(u) = 0", boundary: [(when: "abs(y) < 0.1 && nx < 0.5 && x > -0.1", holds: "dn(u) = 0"), (holds: "u = exact")],
        exact: "(x^2 + y^2)^0.25 * sin(atan2(y, -x) / 2)")"#;
    assert!(l2(&Folder::new().train(bent, &[])) < 1e-5);
    let report = Folder::new().train(
        r#"(domain: Union([Box(x: (-1, 1), y: (0, 1)), Box(x: (-1, 0), y: (-1, 1))]), equation: "lap(u) = 0",
            boundary: [(when: "x * y == 0", holds: "dn(u) = 0"), (holds: "u = exact")],
            exact: "(x^2 + y^2)^(1/3) * cos(2/3 * (atan2(-x - y, y - x) + 3*pi/4))")"#,
        &[],
    );
    assert!(l2(&report) < 1e-8, "{report:#}");
}

/// Nothing enters but through the top, so no net flow may pass there.
#[test]
fn a_tight_inclusion_does_not_leak_at_its_sharp_corners() {
    let scenario = r#"(regions: {"dyke": Polygon([(0.8, 0), (1, 0), (1.3, 0.5), (1.1, 0.5)])},
        domain: Box(x: (0, 2), y: (0, 1)), equation: "div(if(inside(dyke), 1e-4, 1) * grad(u)) = 0",
        boundary: [(when: "y == 1", holds: "u = x"), (holds: "dn(u) = 0")])"#;
    let report = Folder::new().train(scenario, &[]);
    assert!(number(&report, "/balance/outflows/boundary.0").abs() < 1e-5, "{report:#}");
}

#[test]
fn a_factor_that_vanishes_on_a_constant_field_does_not_stop_the_first_step() {
    let scenario = r#"(domain: Box(x: (1, 2), y: (1, 2)), boundary: [(holds: "u = exact")],
        equation: "div(sqrt(dx(u)^2 + dy(u)^2) * grad(u)) = 0", exact: "(x^2 + y^2)^0.25")"#;
    assert_solves(scenario, &[], 1e-6);
}

#[test]
fn arms_that_the_first_lines_miss_are_found() {
    assert_solves(TRIPOD, &[], 1e-6);
}

const TRIPOD: &str = r#"(
    define: {"w": 0.02},
    domain: Union([Box(x: (0, 1), y: (0, "w"), z: (0, "w")), Box(x: (0, "w"), y: (0, 1), z: (0, "w")), Box(x: (0, "w"), y: (0, "w"), z: (0, 1))]),
    equation: "lap(u) = 0", boundary: [(holds: "u = exact")], exact: "exp(x) * cos(y) + z",
)"#;

#[test]
fn a_first_tree_past_the_memory_budget_is_named_as_the_cause() {
    let scenario = r#"(domain: Box(x: (0, 1), y: (0, 1), z: (0, 1)), equation: "lap(u) + 4900 * u = 0",
        boundary: [(holds: "u = cos(70 * x)")])"#;
    Folder::new().try_train(scenario, &[]).failed(1, "limit of memory");
}
