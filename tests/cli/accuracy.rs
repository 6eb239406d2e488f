//! The main job, and the default method, against exact solutions.

use crate::support::{
    Folder, LAPLACE, assert_estimate, assert_solves, assert_values, csv, example, l2, number,
};

#[test]
fn the_main_job_reaches_five_digits_for_five_seeds() {
    let folder = Folder::new();
    folder.write("k5_convex.ron", example("k5_convex"));
    for seed in ["1", "2", "3", "4", "5"] {
        folder.run(&["train", "k5_convex.ron", "--seed", seed]).succeeded();
        let report = folder.report("out/k5_convex");
        assert!(l2(&report) <= 1e-5, "{report:#}");
        assert_estimate(&report);
        assert_eq!(report["status"], "converged");
        assert_eq!(report["stages"][0]["ran_on"], "device");
        // The norm of this solution, from the formula: 2.980.
        assert!((number(&report, "/errors/domain/exact_norm") - 2.980).abs() < 1e-3);
    }
}

#[test]
fn other_shapes_sources_and_conditions_need_no_tuning() {
    for name in ["flower_robin", "drift_past_ellipse", "keyhole_anisotropic"] {
        assert_solves(&example(name), &[], 1e-4);
    }
}

/// Nothing here is derived from `exact` by the program, so a wrong sign cannot cancel.
#[test]
fn conditions_written_out_by_hand_give_the_right_field() {
    let folder = Folder::new();
    let scenario = r#"(
        regions: {"hole": Ball(center: (0, 0), radius: 0.5)},
        domain: Difference([Ball(center: (0, 0), radius: 1), Region("hole")]),
        equation: "-div((2 + x) * grad(u)) + u = x^2 + y^2 - 8 - 6*x",
        boundary: [(on: "hole", holds: "dn(u) = -1"), (holds: "dn(u) + 3*u = 5")],
    )"#;
    let report = folder.train(scenario, &[]);
    assert!(report["errors"].as_object().unwrap().is_empty() && !folder.has("out/s/error.png"));
    assert_values(&folder, &[(0.5, 0.0), (0.0, -1.0), (-0.6, 0.5)], |x, y| x * x + y * y, 1e-5);
}

#[test]
fn mixed_conditions_meet_in_a_corner_of_a_polygon_in_either_order() {
    for vertices in [
        "(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)",
        "(0, 2), (1, 2), (1, 1), (1, 1), (2, 1), (2, 0), (0, 0)",
    ] {
        let scenario = format!(
            r#"(domain: Polygon([{vertices}]), equation: "lap(u) = 0", exact: "exp(x) * sin(y)",
                boundary: [(when: "y == 1 && x > 1", holds: "dn(u) = exp(x) * cos(y)"), (holds: "u = exact")])"#
        );
        assert_solves(&scenario, &[], 1e-5);
    }
}

#[test]
fn mixed_derivatives_and_drift() {
    let equation = "equation=2*dx(dx(u)) + dx(dy(u)) + dy(dy(u)) + y*dx(u) = exp(x) * ((1 + y) * cos(y) - sin(y))";
    assert_solves(LAPLACE, &[equation], 1e-5);
}

#[test]
fn units_and_offsets_do_not_matter() {
    let scenario = r#"(
        define: {"length": 1, "size": 1, "x0": 0, "u0": 0, "s": "(x - x0) / length", "t": "y / length"},
        domain: Box(x: ("x0", "x0 + length"), y: (0, "length")),
        equation: "-lap(u) = 2 * size * (pi / length)^2 * sin(pi*s) * sin(pi*t)",
        boundary: [(holds: "u = u0")],
        exact: "u0 + size * sin(pi*s) * sin(pi*t)",
    )"#;
    for (size, others) in [
        (1e-6, ["length=1e3", "x0=5e6"]),
        (1e6, ["length=1e-6", "u0=0"]),
        (0.01, ["length=1", "u0=293.15"]),
    ] {
        let report =
            Folder::new().train(scenario, &[&format!("size={size}"), others[0], others[1]]);
        assert!(number(&report, "/errors/domain/max_absolute") < 1e-5 * size, "{report:#}");
    }
}

#[test]
fn a_field_that_is_zero_or_constant_is_found() {
    for value in ["0", "293.15"] {
        let report = Folder::new().train(LAPLACE, &[&format!("exact={value}")]);
        assert!(number(&report, "/errors/domain/max_absolute") < 1e-9, "{report:#}");
        assert_eq!(report["status"], "converged");
    }
}

#[test]
fn a_trained_network_gets_more_points_at_a_peak() {
    let report = assert_solves(
        LAPLACE,
        &[
            "exact=exp(-40 * ((x - 0.2)^2 + y^2))",
            "equation=lap(u) = lap(exact)",
            "training.tolerance=1e-3",
            "network.activation=Sin",
        ],
        1e-3,
    );
    assert!(report["network"]["depth"] == 3 && report["cells"].is_null(), "{report:#}");
}

#[test]
fn data_and_a_reference_come_from_files() {
    let folder = Folder::new();
    let row = |(x, y): (f64, f64)| format!("{x};{y};{}", x * x - y * y);
    let ring = (0..100).map(|ix| (f64::from(ix) / 15.9).sin_cos());
    let inside = (0..20).map(|ix| (f64::from(ix) / 25.0, 0.1));
    std::fs::create_dir(folder.path("case")).unwrap();
    folder.write("case/ring.csv", csv("X;Y;U", ring.map(row)));
    folder.write("case/inside.csv", csv("X;Y;U", inside.map(row)));
    folder.write(
        "case/disc.ron",
        r#"(domain: Ball(center: (0, 0), radius: 1), equation: "lap(u) = 0",
            data: [File(path: "ring.csv")], reference: File(path: "inside.csv"))"#,
    );
    folder.run(&["train", "case/disc.ron"]).succeeded();
    let report = folder.report("out/disc");
    assert!(l2(&report) < 1e-5 && report["errors"]["domain"]["points"] == 20, "{report:#}");
    assert!(folder.has("out/disc/error.png"));
}

#[test]
fn the_exact_solution_only_scores() {
    let folder = Folder::new();
    let boundary = "boundary.0.holds=u = exp(x) * cos(y)";
    let right = folder.train(LAPLACE, &[boundary]);
    let model = folder.model();
    let wrong = folder.train(LAPLACE, &[boundary, "exact=2 * exp(x) * cos(y)"]);
    assert!(folder.model() == model);
    assert_eq!(number(&right, "/estimated_error"), number(&wrong, "/estimated_error"));
    for norm in ["l2", "h1", "h1_seminorm", "max"] {
        assert!((number(&wrong, &format!("/errors/domain/{norm}")) - 0.5).abs() < 1e-4, "{norm}");
    }
}
