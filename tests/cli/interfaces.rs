//! Sharp and smeared interfaces.

use crate::support::{
    Folder, assert_solves, assert_values, example, l2, laplace_with, number, numbers, rows,
};

const QUICK: &str = "training.tolerance=1e-5";

#[test]
fn the_papers_examples_need_no_tuning() {
    for name in ["ib1_river", "ib2_mixed", "ib3_variable", "ib4_square", "ib4_river", "ib5_large"] {
        assert_solves(&example(name), &[], 2e-6);
    }
}

#[test]
fn a_contrast_of_1000_either_way_round() {
    for inner in ["inner=1000", "inner=0.001"] {
        assert_solves(&example("inclusion"), &[inner], 1e-5);
    }
}

/// Nothing here is derived from `exact`, so a wrong sign or factor cannot cancel. `jump` holds the
/// factors of the slope of u(x) on the left and on the right.
#[test]
fn a_force_is_the_delta_of_the_equation_as_typed() {
    for (equation, shape, jump) in [
        ("lap(u) = 0", "Polyline([(1, 0), (1, 1)])", [1.0, 1.0]),
        ("-lap(u) = 0", "Polyline([(1, 2), (1, -1)])", [-1.0, -1.0]),
        ("0 = operator", "Box(x: (0, 1), y: (0, 1))", [-1.0, -5.0]),
        ("2 * dx(b * dx(u)) + dy(dy(u)) = 0", "Box(x: (1, 9), y: (-9, 9))", [2.0, 10.0]),
    ] {
        let folder = Folder::new();
        let scenario = format!(
            r#"(define: {{"b": "if(x < 1, 1, 5)", "operator": "div(b * grad(u))"}}, domain: Box(x: (0, 2), y: (0, 1)), equation: "{equation}",
                boundary: [(when: "ny == 0", holds: "u = 0"), (holds: "dn(u) = 0")], interfaces: [(shape: {shape}, force: 3)])"#
        );
        folder.train(&scenario, &[QUICK]);
        let peak = -3.0 / (jump[0] + jump[1]);
        assert_values(
            &folder,
            &[(0.5, 0.2), (1.0, 0.5), (1.8, 1.0)],
            |x, _| peak * (1.0 - (x - 1.0).abs()),
            1e-4,
        );
    }
}

/// A contact resistance of 0.5 between conductances of 1 and 4 lets a flux of 1 / 1.75 through.
#[test]
fn a_jump_of_u_points_along_the_normal_and_may_follow_the_flux() {
    let folder = Folder::new();
    let scenario = r#"(
        define: {"b": "if(inside(left), 1, 4)"},
        regions: {"left": Box(x: (0, 1), y: (0, 1))},
        domain: Box(x: (0, 2), y: (0, 1)),
        equation: "div(b * grad(u)) = 0",
        boundary: [(when: "x == 0", holds: "u = 0"), (when: "x == 2", holds: "u = 1"), (holds: "dn(u) = 0")],
        interfaces: [(shape: Region("left"), holds: ["jump(b * dn(u)) = 0", "jump(u) = 0.5 * b * dn(u)"])],
    )"#;
    folder.train(scenario, &[QUICK]);
    let expected = |x: f64, _| if x <= 1.0 { x / 1.75 } else { 1.0 - (2.0 - x) / 7.0 };
    assert_values(&folder, &[(0.5, 0.5), (1.0, 0.3), (1.001, 0.3), (1.5, 0.0)], expected, 1e-4);
}

#[test]
fn interfaces_nest_and_meet_the_boundary() {
    let scenario = r#"(
        define: {"r": "sqrt(x^2 + y^2)"},
        domain: Box(x: (-0.5, 1), y: (-1, 1)),
        equation: "lap(u) = 0",
        boundary: [(holds: "u = exact")],
        interfaces: [(shape: Ball(center: (0, 0), radius: 0.25), force: 4), (shape: Ball(center: (0, 0), radius: 0.8), force: -2.5)],
        exact: "ln(max(r, 0.25)) - 2 * ln(max(r, 0.8))",
    )"#;
    assert_solves(scenario, &[], 1e-6);
    let trained = ["training.tolerance=3e-5", "network.depth=2"];
    assert_eq!(assert_solves(scenario, &trained, 1e-4)["networks"], 3);
}

#[test]
fn both_jumps_vary_along_a_star() {
    let scenario = r#"(
        define: {"b": "if(inside(star), 3, 1)"},
        regions: {"star": Curve(x: "(0.5 + 0.1*cos(5*t)) * cos(t)", y: "(0.5 + 0.1*cos(5*t)) * sin(t)", t: ("2*pi", 0))},
        domain: Box(x: (-1, 1), y: (-1, 1)),
        equation: "div(b * grad(u)) = if(inside(star), 6, -4 * y * cos(2*x))",
        boundary: [(holds: "u = exact")],
        interfaces: [(shape: Region("star"), holds: ["jump(u) = y*cos(2*x) - x^2", "jump(b * dn(u)) = dn(y*cos(2*x)) - 6*x*nx"])],
        exact: "if(inside(star), x^2, y * cos(2*x))",
    )"#;
    let report = assert_solves(scenario, &[], 1e-5);
    assert!(number(&report, "/errors/star/max_absolute") < 1e-4, "{report:#}");
}

/// That is Keller's theorem (1964). The field is singular where the four squares meet.
#[test]
fn a_chequerboard_has_the_geometric_mean_of_its_conductances() {
    let folder = Folder::new();
    let scenario = r#"(
        regions: {"dark": Union([Box(x: (0, 1), y: (0, 1)), Box(x: (-1, 0), y: (-1, 0))])},
        domain: Box(x: (-1, 1), y: (-1, 1)),
        equation: "div(if(inside(dark), 4, 1) * grad(u)) = 0",
        boundary: [(when: "ny == 0", holds: "u = x"), (holds: "dn(u) = 0")],
        interfaces: [(shape: Region("dark"))],
    )"#;
    folder.train(scenario, &["training.tolerance=1e-4"]);
    let edge = folder.eval(&["--line", "1,-0.995:1,0.995", "--samples", "200", "--gradient"]);
    let density = |row: Vec<f64>| row[4] * if row[1] > 0.0 { 4.0 } else { 1.0 };
    let flux = rows(&edge.stdout).into_iter().map(density).sum::<f64>() / 200.0;
    assert!((flux - 2.0).abs() < 2e-3, "{flux}");
}

#[test]
fn a_sphere_in_a_cube() {
    assert_solves(&example("sphere_interface"), &["training.tolerance=5e-5"], 1e-4);
}

/// The figures are those of an exact solve of the smeared problem at N = 20.
#[test]
fn a_smeared_force_has_the_error_of_its_delta_and_reports_it() {
    let folder = Folder::new();
    let report = folder.train(&example("ib4_smeared"), &["N=20"]);
    assert_eq!(report["status"], "stalled");
    let near = |found: f64, expected: f64| (found / expected - 1.0).abs() < 0.2;
    for pointer in ["/errors/domain/l2", "/smearing_error", "/estimated_error"] {
        assert!(near(number(&report, pointer), 1.57e-2), "{pointer}: {report:#}");
    }
    assert!(near(number(&report, "/errors/domain/max_absolute"), 9.3e-2), "{report:#}");
    let rows = folder.values_at(&[(0.5, 0.0), (0.0, 0.0)]);
    assert!(near(rows[0][3], 9.3e-2) && rows[1][3] < 1e-2, "{rows:?}");
    assert!(folder.has("out/s/source.png"));
}

#[test]
fn points_round_the_markers_do_not_inflate_a_residuals_norm() {
    let norm = |points: &[&str]| {
        let folder = Folder::new();
        let untrained =
            ["N=80", "training.stages=[Adam(steps: 1, rate: 1e-12)]", "network.depth=2"];
        folder.try_train(&example("ib4_smeared"), &[&untrained, points].concat());
        number(&folder.report("out/s"), "/residuals/equation/fresh/l2")
    };
    let (clustered, even) = (norm(&[]), norm(&["training.points=1000"]));
    assert!((clustered / even - 1.0).abs() < 0.01, "{clustered} and {even}");
}

#[test]
fn a_corner_lies_exactly_where_an_interface_ends() {
    let interface = r#"interfaces: [(shape: Polyline([(0.5, -1), (0.5, 1)]), force: 1)]"#;
    let ran = Folder::with(&laplace_with(interface)).run(&["check", "s.ron"]).succeeded();
    assert!(ran.stdout.contains("(0.5, 1)") && !ran.stdout.contains("0.50000"), "{}", ran.stdout);
}

#[test]
fn an_h_that_the_markers_or_the_points_cannot_resolve_is_unreliable() {
    for (setting, says) in [
        ("interfaces.0.method.markers=20", "too small for its markers"),
        ("training.points=300", "too small for the equation's points"),
    ] {
        let folder = Folder::new();
        folder
            .try_train(
                &example("ib4_smeared"),
                &[setting, "training.stages=[Lm(steps: 2)]", "network.depth=2"],
            )
            .failed(1, says);
        assert_eq!(folder.report("out/s")["status"], "unreliable");
    }
}

#[test]
fn every_gradient_method_and_loss_trains_two_networks_with_terms() {
    let small = ["network.depth=2", "network.width=8", "network.terms=true", "training.points=200"];
    for (stages, loss, limit) in
        [("[Lbfgs(steps: 400, memory: 20)]", "LogCosh", 1e-2), ("[Bfgs(steps: 400)]", "Mse", 1e-3)]
    {
        let (stages, loss) = (format!("training.stages={stages}"), format!("training.loss={loss}"));
        let report =
            Folder::new().train(&example("ib4_square"), &[&small[..], &[&stages, &loss]].concat());
        assert!(l2(&report) < limit, "{report:#}");
    }
    // Adam needs far more steps than a test can take, so it only has to descend.
    let (folder, adam) =
        (Folder::new(), ["training.stages=[Adam(steps: 200, rate: 3e-2)]", "training.loss=L1"]);
    folder.try_train(&example("ib4_square"), &[&small[..], &adam].concat());
    let losses = numbers(&folder.table("out/s/history.csv"), "loss");
    assert!(losses[199] < 0.2 * losses[0], "{losses:?}");
}

#[test]
fn check_names_the_sides_the_sources_and_the_terms() {
    let source = "point_sources: [(at: (0.7, 0.7), strength: 1)], exact:";
    let folder = Folder::with(&example("ib4_square").replace("exact:", source));
    let said = folder.run(&["check", "s.ron"]).succeeded().stdout;
    for fact in ["interfaces.0.holds.1", "sides        2", "point_sources.0 sharp", "a hole"] {
        assert!(said.contains(fact), "{said}");
    }
}
