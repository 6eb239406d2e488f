use glam::{DVec3, dvec3};
use proptest::prelude::*;

use crate::geometry::Spot;
use crate::problem::Problem;
use crate::seed::property_config;

const SQUARE: &str = "Box(x: (0, 1), y: (0, 1))";
const CUBE: &str = "Box(x: (0, 1), y: (0, 1), z: (0, 1))";

fn problem(domain: &str, source: &str, boundary: &str) -> Problem {
    let text =
        format!(r#"(domain: {domain}, equation: "lap(u) = {source}", boundary: [{boundary}])"#);
    Problem::from_text(&text).unwrap()
}

fn source_spots(domain: &str, source: &str) -> Vec<Spot> {
    problem(domain, source, r#"(holds: "u = 0")"#).spots
}

/// The integral of a function over the spots, by their sites.
fn integral(spots: &[Spot], function: impl Fn(DVec3) -> f64) -> f64 {
    let each = spots.iter().flat_map(|spot| spot.sites.iter().map(|site| (site.point, spot.cell)));
    each.map(|(point, cell)| cell * function(point)).sum()
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((0.6..1.6).contains(&(found / expected)), "{found}, expected {expected}");
}

proptest! {
    #![proptest_config(property_config(12))]

    #[test]
    fn the_spots_hold_a_narrow_peak_wherever_it_is(
        x in 0.05..0.95, y in 0.05..0.95, digits in 2.0..4.5f64, in_space: bool
    ) {
        let (width, center) = (10f64.powf(-digits), dvec3(x, y, if in_space { 0.3 } else { 0.0 }));
        let mass = (width * std::f64::consts::PI.sqrt()).powi(2 + i32::from(in_space));
        let height = if in_space { "+ (z - 0.3)^2" } else { "" };
        let source = format!("1 + x + exp(-((x - {x})^2 + (y - {y})^2 {height}) / {width}^2) / {mass:e}");
        let spots = source_spots(if in_space { CUBE } else { SQUARE }, &source);
        let peak = |point: DVec3| (-point.distance_squared(center) / (width * width)).exp();
        assert_near(integral(&spots, peak), mass);
    }
}

#[test]
fn a_thin_layer_takes_a_few_long_spots() {
    let spots = source_spots(SQUARE, "1 + 1e4 * (abs(x - 0.37) < 2e-5)");
    assert_near(integral(&spots, |point| f64::from((point.x - 0.37).abs() < 2e-5)), 4e-5);
    assert!(spots.len() < 8, "{}", spots.len());
}

#[test]
fn smooth_formulas_and_terms_that_cancel_have_no_spots() {
    for source in [
        "x * y",
        "sin(100*x) * cos(70*y)",
        "lap(exp(3*x) * cos(3*y))",
        "besselj(2, 9*x) + (x < 0.5)",
    ] {
        assert_eq!(source_spots(SQUARE, source).len(), 0, "{source}");
    }
}

#[test]
fn a_spike_in_a_measured_table_is_a_spot() {
    let folder = tempfile::tempdir().unwrap();
    let row = |ix: usize| {
        let (x, y) = (ix % 201, ix / 201);
        format!(
            "{},{},{}\n",
            x as f64 / 200.0,
            y as f64 / 200.0,
            if (x, y) == (61, 143) { 1e4 } else { 1.0 }
        )
    };
    let table: String = (0..201 * 201).map(row).collect();
    std::fs::write(folder.path().join("q.csv"), format!("x,y,q\n{table}")).unwrap();
    let text = format!(
        r#"(define: {{"q": Table(path: "q.csv")}}, domain: {SQUARE}, equation: "lap(u) = q", boundary: [(holds: "u = 0")])"#
    );
    std::fs::write(folder.path().join("s.ron"), text).unwrap();
    let spots = Problem::load(&folder.path().join("s.ron"), &[]).unwrap().spots;
    let near = |spot: &Spot| spot.bounds.center().distance(dvec3(0.305, 0.715, 0.0)) < 0.03;
    assert!(!spots.is_empty() && spots.iter().all(near), "{spots:?}");
}

#[test]
fn a_thin_ring_that_a_source_uses_has_points_all_round() {
    let ring = "Difference([Ball(center: (0.5, 0.5), radius: 0.3), Ball(center: (0.5, 0.5), radius: 0.29999)])";
    let text = format!(
        r#"(regions: {{"ring": {ring}}}, domain: {SQUARE}, equation: "lap(u) = inside(ring)", boundary: [(holds: "u = 0")])"#
    );
    let problem = Problem::from_text(&text).unwrap();
    let sites = || problem.spots.iter().flat_map(|spot| &spot.sites);
    for way in [DVec3::X, DVec3::Y, -DVec3::X, -DVec3::Y] {
        let on_ring = sites().filter(|site| problem.regions[0].shape.contains(site.point));
        assert!(on_ring.filter(|site| (site.point - 0.5).dot(way) > 0.25).count() > 8, "{way}");
    }
}

#[test]
fn a_narrow_part_of_the_outline_is_found_by_a_condition_or_by_when() {
    let plane = (SQUARE, "y == 0 && abs(x - 0.613) < 1e-5", 2e-5);
    let space = (CUBE, "y == 0 && abs(x - 0.613) < 5e-4 && abs(z - 0.2) < 5e-4", 1e-6);
    for (domain, patch, measure) in [plane, space] {
        let stated = problem(domain, "0", &format!(r#"(holds: "dn(u) + u = 1e6 * ({patch})")"#));
        let is_on = |point: DVec3| (point - dvec3(0.613, 0.0, 0.2)).with_z(0.0).length() < 1e-3;
        assert!(
            integral(&stated.borders[0].spots, |point| f64::from(is_on(point))) >= measure / 2.0
        );

        let entries = format!(r#"(when: "x == 0 || ({patch})", holds: "u = 1"), (holds: "u = 0")"#);
        let picked = &problem(domain, "0", &entries).borders[0].outline;
        assert_near(picked.measure() - 1.0, measure);
    }
}

#[test]
fn a_narrow_force_on_an_open_curve_has_its_field() {
    let text = format!(
        r#"(domain: {SQUARE}, equation: "lap(u) = 0", boundary: [(holds: "u = 0")],
        interfaces: [(shape: Polyline([(0.2, 0.5), (0.8, 0.5)]), force: "1 + exp(-((x - 0.437)/1e-4)^2) / (1e-4*sqrt(pi))")])"#
    );
    let problem = Problem::from_text(&text).unwrap();
    let known: crate::space::Known = problem.sources.known.into_iter().map(|it| it.1).collect();
    // Far away, the field is the total force times ln(r) / 2 pi.
    let far = known.at(1e9 * DVec3::Y, crate::space::Order::Value)[0].value;
    assert!((far * std::f64::consts::TAU / 1e9f64.ln() - 1.6).abs() < 1e-6, "{far}");
}
