use std::path::Path;

use glam::DVec3;

use crate::error::Source;
use crate::formula::Face;
use crate::io::EXAMPLES;
use crate::problem::{Data, Points, Problem, Stage};
use crate::space::Activation;

pub(super) fn parse(text: &str, assignments: &[&str]) -> Result<Problem, String> {
    let assignments: Vec<String> = assignments.iter().map(|text| text.to_string()).collect();
    Problem::parse(Source::new("s.ron".into(), text.into()), Path::new(""), &assignments)
        .map_err(|error| error.to_string())
}

fn example(name: &str) -> &'static str {
    EXAMPLES.iter().find(|example| example.0 == name).unwrap().1
}

#[test]
fn every_shipped_scenario_is_built_in_and_reads() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    assert_eq!(folder.read_dir().unwrap().count(), EXAMPLES.len());
    for (name, text) in EXAMPLES {
        assert!(text.starts_with("// "), "{name}");
        let problem = parse(text, &[]).unwrap_or_else(|error| panic!("{error}"));
        crate::analysis::Prepared::new(&problem, 0).map(drop).unwrap();
    }
}

#[test]
fn set_reaches_definitions_and_settings() {
    let problem = parse(
        example("k5_convex"),
        &[
            "k=2*pi/4",
            "n = 3",
            "training.max_seconds=30",
            "training.stages=[Lm(steps: 7)]",
            "training.points=10*n",
            "network.activation=Tanh",
            "data.0.points=400",
            "data.0.noise=1e-2",
            "domain.x=(0, 2)",
        ],
    )
    .unwrap();
    assert_eq!(
        problem.equation_at(DVec3::ZERO).unwrap().value().re,
        -std::f64::consts::FRAC_PI_2.powi(2)
    );
    let training = &problem.training;
    assert_eq!((training.max_seconds, &training.points), (Some(30.0), &Some(Points::Count(30))));
    assert_eq!(training.stages.as_deref(), Some(&[Stage::Lm { steps: 7 }][..]));
    assert_eq!(problem.network.activation, Some(Activation::Tanh));
    assert!(matches!(problem.data[0].0, Data::Sample { points: 400, noise: 0.01, .. }));
    assert_eq!(problem.domain.bounds.max.x, 2.0);

    let problem = parse(
        example("k5_convex_paper"),
        &["adam_steps=5", "training.stages.0.rate=0.5", "network.width=8"],
    )
    .unwrap();
    assert!(matches!(problem.training.stages.unwrap()[0], Stage::Adam { steps: 5, rate: 0.5, .. }));
    assert_eq!(problem.network.size, Some((4, 8)));
}

#[test]
fn set_refuses_what_is_not_there() {
    for (assignment, says) in [
        ("kk=1", "did you mean `k`"),
        ("k", "NAME=VALUE"),
        ("training.max_second=1", "did you mean `max_seconds`"),
        ("trainig.max_seconds=1", "did you mean `training`"),
        ("data.1.points=1", "no `1`"),
        ("network.activation=Relu", "unknown name `Relu`"),
        ("k=1, \"q\": 2", "cannot hold the character"),
    ] {
        let error = parse(example("k5_convex"), &[assignment]).err().unwrap();
        assert!(error.contains(says), "{assignment}: {error}");
    }
}

#[test]
fn the_first_matching_entry_takes_a_point_and_normals_point_into_holes() {
    let problem = parse(
        r#"(
            regions: {"hole": Ball(center: (0.7, 0.7), radius: 0.1)},
            domain: Difference([Box(x: (-1, 1), y: (-1, 1)), Region("hole")]),
            equation: "lap(u) = 0",
            boundary: [
                (on: "hole", holds: "dn(u) = 1"),
                (when: "x == 1 && y > 0.5", holds: ["u = 0", "dn(u) = 0"]),
                (when: "x >= 1 || ny == -1", holds: []),
                (holds: "u = 0"),
            ],
        )"#,
        &[],
    )
    .unwrap();
    for (part, length) in problem.borders.iter().zip([0.2 * std::f64::consts::PI, 0.5, 3.5, 4.0]) {
        assert!((part.outline.measure() - length).abs() < 1e-5, "{length}");
    }
    let hole = &problem.borders[0];
    for site in hole.outline.sites(8, 2.0, || 0.5) {
        let ([form], _) = problem.forms_at(&hole.holds[0], site, [Face::Here]).unwrap();
        assert!(
            (site.point + 0.1 * form.0[0].gradient).distance(DVec3::new(0.7, 0.7, 0.0)) < 1e-12
        );
    }
}

#[test]
fn a_step_under_a_derivative_is_refused_unless_it_is_continuous() {
    let with = |a: &str| {
        let regions = r#"regions: {"film": Box(x: (0.5, 0.5001), y: (-1, 2))}"#;
        parse(&format!(r#"({regions}, domain: Box(x: (0, 1), y: (0, 1)), equation: "div(({a}) * grad(u)) = 0")"#), &[]).err()
    };
    for jumps in [
        "if(x < 0.5, 1, 10)",
        "1 + 9 * (y > 0.3)",
        "if(y > 0.9 && x > 0.9, 2, 1)",
        "1 + (x > 0.1) * (x < 0.13) * (y > 0.1) * (y < 0.13)",
        "2 + sqrt((x - 0.5)^2) / (x - 0.5)",
        "9 + atan2(y - 0.5, x - 0.5)",
    ] {
        assert!(with(jumps).is_some_and(|error| error.contains("needs an interface")), "{jumps}");
    }
    for continuous in [
        // A region's outline becomes an interface.
        "1 + inside(film)",
        "if(x < 0.5, 1, 2 * x)",
        "1 + abs(x - 0.5)",
        "if(x < 2, 1, 10)",
        "max(x, 0.5)",
        "2 + tanh(1e4 * (x - 0.5))",
        "sqrt(x)",
    ] {
        assert_eq!(with(continuous), None, "{continuous}");
    }
}
