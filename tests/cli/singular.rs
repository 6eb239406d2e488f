//! Corners, point sources, open curves and nonlinear equations.

use std::f64::consts::PI;

use crate::support::{
    Folder, LAPLACE, assert_device_algebra, assert_solves, assert_values, example, l2,
    laplace_with, number, rows,
};

#[test]
fn the_shipped_singular_problems_need_no_tuning() {
    for name in ["l_shape", "point_source", "open_segment"] {
        assert_solves(&example(name), &[], 1e-5);
    }
}

#[test]
fn an_l_shape_with_one_neumann_edge_in_either_order() {
    for vertices in [
        "(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1)",
        "(0, -1), (-1, -1), (-1, 1), (1, 1), (1, 1), (1, 0), (0, 0)",
    ] {
        let settings = [
            &format!("domain=Polygon([{vertices}])"),
            r#"boundary=[(when: "x == 0 && y < 0", holds: "dn(u) = 0"), (when: "y == 0 && x > 0", holds: "u = 0"), (holds: "u = exact")]"#,
            "exact=r^(1/3) * sin(theta/3) + r^(5/3) * sin(5*theta/3)",
        ];
        assert_solves(&example("l_shape"), &settings, 1e-5);
    }
}

#[test]
fn a_change_of_condition_on_a_straight_edge_under_anisotropy() {
    let scenario = r#"(
        define: {"r": "sqrt(x^2 / 4 + y^2)"},
        domain: Box(x: (-1, 1), y: (0, 1)),
        equation: "4 * dx(dx(u)) + dy(dy(u)) = 0",
        boundary: [(when: "y == 0 && x > 0", holds: "u = 0"), (when: "y == 0", holds: "dn(u) = 0"), (holds: "u = exact")],
        exact: "sqrt(max(r - x/2, 0))",
    )"#;
    assert_solves(scenario, &[], 1e-6);
}

/// By symmetry, the four rotations of this field add up to 1.
#[test]
fn boundary_values_that_jump_in_a_corner() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[r#"boundary=[(when: "y == 1", holds: "u = 1"), (holds: "u = 0")]"#]);
    let sum: f64 = folder
        .values_at(&[(0.99, 0.98), (-0.98, 0.99), (-0.99, -0.98), (0.98, -0.99)])
        .iter()
        .map(|row| row[2])
        .sum();
    assert!((sum - 1.0).abs() < 1e-5, "{sum}");
    assert_values(&folder, &[(0.0, 0.0)], |_, _| 0.25, 1e-6);
}

/// The flux between squares of side ratio 1/2 is 10.2340926, by conformal mapping.
#[test]
fn a_four_sided_hole_has_its_known_flux_and_takes_a_neumann_condition() {
    let folder = Folder::new();
    let scenario = r#"(
        regions: {"hole": Polygon([(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)])},
        domain: Difference([Box(x: (-1, 1), y: (-1, 1)), Region("hole")]),
        equation: "lap(u) = 0",
        boundary: [(on: "hole", holds: "u = 0"), (holds: "u = 1")],
    )"#;
    folder.train(scenario, &[]);
    let edge = folder.eval(&["--line", "1,-0.999:1,0.999", "--samples", "1000", "--gradient"]);
    let flux = 8.0 * rows(&edge.stdout).iter().map(|row| row[4]).sum::<f64>() / 1000.0;
    assert!((flux - 10.2340926).abs() < 3e-4, "{flux}");
    let neumann = [
        "exact=exp(x) * sin(y)",
        "boundary.0.holds=dn(u) = dn(exact)",
        "boundary.1.holds=u = exact",
    ];
    assert_solves(scenario, &neumann, 1e-5);
}

#[test]
fn point_sources_under_other_operators() {
    for (equation, exact) in [
        ("lap(u) + 400 * u = 0", "bessely(0, 20*r) / 4 + sin(20*x) / 10"),
        ("-3 * lap(u) - 3 * u = 0", "-bessely(0, r) / 12 + sin(x) / 10"),
        ("div((2 + x)^2 * grad(u)) = 0", "ln(r) / (2*pi * 2.2 * (2 + x))"),
        ("4 * dx(dx(u)) + dy(dy(u)) = 0", "ln((x - 0.2)^2 / 4 + y^2) / (8*pi) + x * y / 10"),
    ] {
        let scenario = laplace_with(
            r#"define: {"r": "sqrt((x - 0.2)^2 + y^2)"}, point_sources: [(at: (0.2, 0), strength: 1)]"#,
        );
        assert_solves(
            &scenario,
            &[&format!("equation={equation}"), &format!("exact={exact}")],
            1e-5,
        );
    }
}

#[test]
fn a_screened_point_source_in_space() {
    let scenario = r#"(
        define: {"r": "sqrt((x - 0.2)^2 + y^2 + z^2)"},
        domain: Cylinder(from: (0, 0, -1), to: (0, 0, 1), radius: 1),
        equation: "-lap(u) + 4 * u = 0",
        boundary: [(when: "nz == 1", holds: "dn(u) = dn(exact)"), (holds: "u = exact")],
        point_sources: [(at: (0.2, 0, 0), strength: 2)],
        exact: "exp(-2*r) / (2*pi*r) + 0.01 * exp(2*z)",
    )"#;
    assert_solves(scenario, &["training.tolerance=1e-5"], 1e-4);
}

/// The angle that the segment subtends jumps by 2 pi across it.
#[test]
fn u_jumps_towards_the_right_of_an_open_curve() {
    let folder = Folder::new();
    let settings = [
        r#"interfaces=[(shape: Curve(x: "t", y: 0, t: (-0.5, 0.5)), holds: ["jump(u) = 1", "2 * jump(dn(u)) = 0"])]"#,
        "boundary.0.holds=u = -angle / (2*pi)",
    ];
    folder.train(&example("open_segment"), &settings);
    let angle = |x: f64, y: f64| -(y.atan2(x - 0.5) - y.atan2(x + 0.5)) / (2.0 * PI);
    assert!(angle(0.0, -1e-4) > 0.49);
    assert_values(&folder, &[(0.0, -1e-4), (0.2, 1e-4), (0.6, 0.1)], angle, 1e-6);
}

#[test]
fn an_open_curve_under_a_variable_coefficient_has_an_honest_estimate() {
    let settings = [
        "equation=div((3 + x)^2 * grad(u)) = 0",
        "interfaces.0.force=3 + x",
        "exact=layer / (3 + x)",
        "network.depth=2",
    ];
    assert_solves(&example("open_segment"), &settings, 2e-3);
}

#[test]
fn a_source_with_no_known_field_is_smeared_and_says_so() {
    let settings = [
        "equation=div((1 + u^2) * grad(u)) = 0",
        "boundary.0.holds=u = 0",
        "interfaces=[]",
        "point_sources=[(at: (0, 0), strength: 1)]",
        "training.stages=[Lm(steps: 1)]",
        "network.depth=2",
    ];
    let folder = Folder::new();
    folder.try_train(&example("open_segment"), &settings);
    assert!(number(&folder.report("out/s"), "/smearing_error") > 0.0);
    assert!(folder.has("out/s/source.png"));
}

#[test]
fn nonlinear_equations_and_conditions() {
    assert_solves(&example("bratu"), &[], 1e-6);
    assert_solves(&example("poisson_boltzmann"), &["training.tolerance=2e-5"], 1e-4);
    let surface = [
        "equation=div(grad(u) / sqrt(1 + dx(u)^2 + dy(u)^2)) = 0",
        "exact=ln(cos(y) / cos(x))",
        "training.tolerance=1e-4",
    ];
    assert_solves(LAPLACE, &surface, 1e-4);
    let radiating = [
        "exact=300 + 20 * exp(x) * cos(y)",
        r#"boundary=[(when: "x == 1", holds: "dn(u) + 1e-8 * u^4 = dn(exact) + 1e-8 * exact^4"), (holds: "u = exact")]"#,
    ];
    assert_solves(LAPLACE, &radiating, 1e-6);
}

#[test]
fn bratus_equation_past_its_fold_is_unreliable() {
    let scenario =
        example("bratu").replace("exact:", "// exact:").replace("lambda * exp", "3 * exp");
    Folder::new().try_train(&scenario, &["network.depth=2"]).failed(1, "unreliable");
    let barely = scenario.replace("3 * exp", "2.01 * exp");
    Folder::new().try_train(&barely, &[]).failed(1, "there may be none, as past a fold");
}

/// Each function enters through u, and so through the Jacobian that the kernels give.
#[test]
fn every_function_of_u_trains() {
    let of = |u: &str| {
        "sin(U) + cos(U) + tan(U/4) + sinh(U) + cosh(U) + tanh(U) + exp(U) + ln(U) + log10(U) + sqrt(U) + abs(U) + min(U, 9) + max(U, 0) \
         + atan2(U, 2) + besselj(1, U) + bessely(0, U) + U^1.5 + 2^U + if(U > 0, 1/U, 0)".replace('U', u)
    };
    let equation = format!("equation=lap(u) - ({}) = -({})", of("u"), of("exact"));
    let settings = [&equation, "exact=2 + 0.3 * exp(x) * cos(y)"];
    assert_solves(LAPLACE, &settings, 1e-6);
    let device = [
        "training.algebra=Device",
        "network=(depth: 2, width: 8)",
        "training.points=150",
        "training.stages=[Lm(steps: 40)]",
    ];
    let report = Folder::new().train(LAPLACE, &[&settings[..], &device].concat());
    assert_device_algebra(&report);
    assert!(l2(&report) < 1e-3, "{report:#}");
    Folder::new().try_train(LAPLACE, &["equation=lap(u) = ln(u - 50)"]).failed(2, "not finite");
}

/// The flux is written out, so a normal that points the wrong way cannot cancel.
#[test]
fn a_neumann_hole_in_either_order() {
    for vertices in [
        "(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)",
        "(-0.5, -0.5), (-0.5, 0.5), (0.5, 0.5), (0.5, -0.5)",
    ] {
        let scenario = format!(
            r#"(regions: {{"hole": Polygon([{vertices}])}},
                domain: Difference([Box(x: (-1, 1), y: (-1, 1)), Region("hole")]),
                equation: "lap(u) = 0", exact: "x^2 - y^2",
                boundary: [(on: "hole", holds: "dn(u) = if(abs(x) > abs(y), -1, 1)"), (holds: "u = exact")])"#
        );
        assert_solves(&scenario, &["training.tolerance=1e-4"], 1e-3);
    }
}
