//! Markers, and what is refused of interfaces and point sources.

use std::f64::consts::PI;

use super::reading::parse;
use crate::problem::Problem;

fn with(fields: &str) -> Result<Problem, String> {
    let equation = if fields.contains("equation:") { "" } else { "equation: \"lap(u) = 0\"," };
    parse(&format!("(domain: Box(x: (-1, 1), y: (-1, 1)), {equation} {fields})"), &[])
}

/// The length and the sum of the weighted forces are those of the bubble z0 = 0.3 in Example 5 of
/// Itzá Balam et al. (2021), computed apart from this code.
#[test]
fn markers_carry_the_force_times_their_share_of_the_length() {
    let bubble = r#"Curve(x: "sqrt(0.375 + 0.348209707*cos(t))", y: "sqrt(0.375 + 0.348209707*sin(t))", t: (0, "2*pi"))"#;
    let circle = "Ball(center: (0, 0), radius: 0.5)";
    let square = "Polygon([(0, 0), (0, 0.5), (0.5, 0.5), (0.5, 0)])";
    for (shape, force, method, count, sum) in [
        (bubble, "1", "markers: 160", 160, 2.10746),
        (
            bubble,
            "4 * 0.348209707 * sqrt((x*cos(t))^2 + (y*sin(t))^2)",
            "markers: 160",
            160,
            1.54002,
        ),
        (circle, "2", "markers: 6", 6, 2.0 * PI),
        (circle, "2", "markers: 6, weights: Chord", 6, 6.0),
        (square, "1", "weights: Chord", 4, 2.0),
        (
            r#"Curve(x: "sin(t)/2", y: "cos(t)/2", t: (0, "2*pi"))"#,
            "x*nx + y*ny",
            "markers: 9",
            9,
            PI / 2.0,
        ),
        ("Polyline([(0, 0), (0.5, 0), (0.5, 0.25)])", "x", "markers: 30", 30, 0.25),
        ("Polyline([(0, 0), (0.5, 0)])", "ny", "h: 0.05", 10, -0.5),
    ] {
        let problem = with(&format!(
            r#"interfaces: [(shape: {shape}, force: "{force}", method: Smeared({method}))]"#
        ))
        .unwrap();
        let markers = &problem.sources.smeared[0].smear.markers;
        let found: f64 = markers.iter().map(|marker| marker.1.re).sum();
        assert!(markers.len() == count && (found - sum).abs() < 1e-5, "{shape}, {method}: {found}");
    }
}

#[test]
fn faults_of_interfaces_and_sources_name_their_cause() {
    let (ball, segment) =
        ("shape: Ball(center: (0, 0), radius: 0.5)", "shape: Polyline([(0, 0), (0.5, 0)])");
    let step = r#"define: {"b": "if(x^2 + y^2 < 0.25, 5, 1)"}"#;
    for (fields, says) in [
        (format!(r#"interfaces: [({ball}, force: 1, holds: "jump(u) = 0")]"#), "not both"),
        (format!(r#"interfaces: [({ball}, holds: "jump(u) = 0")]"#), "two conditions"),
        (
            "interfaces: [(shape: Ball(center: (5, 0), radius: 1), force: 1)]".into(),
            "does not run through",
        ),
        ("interfaces: [(shape: Domain, force: 1)]".into(), "does not run through"),
        (
            "interfaces: [(shape: Polyline([(3, 0), (4, 0)]), force: 1)]".into(),
            "does not run through",
        ),
        (format!(r#"interfaces: [({segment}, force: "u")]"#), "may depend on u"),
        (
            format!(r#"interfaces: [({segment}, holds: ["u = 0", "jump(u) = 0"])]"#),
            "must give jump(u) and",
        ),
        (
            format!(
                r#"interfaces: [({ball}, holds: ["jump(u) = 1", "jump(dn(u)) = 0"], method: Smeared)]"#
            ),
            "cannot be smeared",
        ),
        (
            format!("interfaces: [({ball}, force: 1, method: Smeared(marker: 3))]"),
            "did you mean `markers`",
        ),
        (
            format!("interfaces: [({ball}, force: 1, method: Smeared(markers: 1e9))]"),
            "limit of 20000",
        ),
        (format!(r#"interfaces: [({ball}, force: "t")]"#), "unknown name `t`"),
        (
            format!(r#"{step}, equation: "lap(b * u) = 0", interfaces: [({ball})]"#),
            "differentiates twice",
        ),
        (
            format!(
                r#"{step}, equation: "div(b * grad(u)) = 0", interfaces: [({ball}, method: Smeared)]"#
            ),
            "needs an interface",
        ),
        (
            format!(
                r#"{step}, equation: "div(b * grad(u)) = 0", interfaces: [(shape: Ball(center: (0, 0), radius: 0.51))]"#
            ),
            "needs an interface",
        ),
        ("point_sources: [(at: (1, 0), strength: 1)]".into(), "must lie inside"),
        ("point_sources: [(at: (0, 0, 0), strength: 1)]".into(), "2 dimensions"),
        (r#"boundary: [(holds: "jump(u) = 0")]"#.into(), "`interfaces`"),
    ] {
        let error = with(&fields).err().unwrap_or_default();
        assert!(
            error.starts_with("error: s.ron:1:") || error.starts_with("s.ron:1:"),
            "{fields}: {error}"
        );
        assert!(error.contains(says), "{fields}: {error}");
    }
}
