//! Problems that a program states, with no text and no files.

use glam::dvec3;

use crate::problem::spec::{
    self, Boundary, Definition, Expression, Rows, Shape, Spanned, Spec, Table, Vertices,
};
use crate::problem::{Data, Measurements, Problem};

const CORNERS: [(&str, &[f64]); 2] = [("x", &[0.0, 2.0, 2.0, 0.0]), ("y", &[0.0, 0.0, 1.0, 1.0])];
const SPEED: [(&str, &[f64]); 3] = [CORNERS[0], CORNERS[1], ("c", &[1.0, 2.0, 4.0, 3.0])];
const SCAN: [(&str, &[f64]); 5] = [
    ("x", &[0.5, 1.0, 1.5]),
    ("y", &[0.25, 0.5, 0.75]),
    ("re", &[1.0, f64::NAN, 3.0]),
    ("im", &[-1.0, f64::NAN, 0.5]),
    ("sigma", &[0.1, 0.1, 0.2]),
];

fn arrays(columns: &[(&str, &[f64])]) -> Spanned<Rows> {
    Rows::Arrays(columns.iter().map(|&(name, array)| (name.into(), array.into())).collect()).into()
}

fn table(columns: &[(&str, &[f64])]) -> Table {
    Table { path: arrays(columns), columns: None }
}

fn data(columns: &[(&str, &[f64])]) -> Vec<spec::Data> {
    vec![spec::Data::File { path: arrays(columns), columns: None, measures: None }]
}

fn holds(when: Option<Expression>, condition: &str) -> Boundary {
    Boundary { when, holds: vec![condition.into()].into(), ..Boundary::default() }
}

fn spec() -> Spec {
    Spec {
        define: vec![
            ("c".into(), Definition::Table(table(&SPEED))),
            ("w".into(), Definition::Value(3.0.into())),
        ],
        domain: Shape::Polygon(Vertices::File(table(&CORNERS)).into()).into(),
        equation: "lap(u) + (w / c)^2 * u = 0".into(),
        boundary: vec![holds(Some("x == 2".into()), "dn(u) = i*u"), holds(None, "u = 0")].into(),
        data: data(&SCAN),
        reference: Some(table(&SCAN)),
        ..Spec::default()
    }
}

fn csv(columns: &[(&str, &[f64])]) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let row = |ix: usize| line(columns.iter().map(|column| column.1[ix].to_string()).collect());
    let header = line(columns.iter().map(|column| column.0.into()).collect());
    header + &(0..columns[0].1.len()).map(row).collect::<String>()
}

fn measured(problem: &Problem) -> &Measurements {
    let Data::Measured(rows) = &problem.data[0].0 else { panic!("the data are a table") };
    rows
}

#[test]
fn arrays_give_the_problem_that_files_give() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = r#"(
        define: {"c": Table(path: "speed"), "w": 3},
        domain: Polygon(File(path: "corners")),
        equation: "lap(u) + (w / c)^2 * u = 0",
        boundary: [(when: "x == 2", holds: "dn(u) = i*u"), (holds: "u = 0")],
        data: [File(path: "scan")],
        reference: File(path: "scan"),
    )"#;
    for (name, text) in [
        ("speed", csv(&SPEED)),
        ("corners", csv(&CORNERS)),
        ("scan", csv(&SCAN)),
        ("s.ron", scenario.into()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let read = Problem::load(&folder.path().join("s.ron"), &[]).unwrap();
    let built = Problem::from_spec(spec()).unwrap();

    assert!(built.is_complex() && built.domain.measure == read.domain.measure);
    let rows = |problem: &Problem| {
        let tables = [measured(problem), problem.scoring.reference.as_ref().unwrap()];
        tables.map(|it| (it.points.clone(), it.values.clone(), it.sigmas.clone()))
    };
    assert_eq!(rows(&built), rows(&read));
    assert_eq!(measured(&built).sigmas, [0.1, 0.2]);
    let lengths = |problem: &Problem| -> Vec<f64> {
        problem.borders.iter().map(|border| border.outline.measure()).collect()
    };
    assert_eq!(lengths(&built), lengths(&read));
    let point = dvec3(1.0, 0.5, 0.0);
    assert_eq!(built.equation_at(point).unwrap(), read.equation_at(point).unwrap());
    assert!((built.equation_at(point).unwrap().value().re - 1.44).abs() < 1e-12);
}

#[test]
fn a_fault_names_the_field_and_shows_the_formula() {
    let error = |spec: Spec| Problem::from_spec(spec).err().unwrap().to_string();
    let boundary = vec![holds(Some("x == 2".into()), "u = 0"), holds(None, "u = cos(yy)")].into();
    let message = error(Spec { boundary, ..spec() });
    let lines: Vec<&str> = message.lines().collect();
    assert_eq!(lines[0], "boundary.1.holds.0: unknown name `yy`");
    assert!(lines[2].ends_with("u = cos(yy)") && lines[2].find("yy") == lines[3].find("^^"));

    let training = spec::Training { tolerance: Some(f64::NAN.into()), ..Default::default() };
    let scan = |u| data(&[SCAN[0], SCAN[1], ("re", u), ("im", &[0.0; 3])]);
    for (spec, says) in [
        (Spec { training, ..spec() }, "training.tolerance: `NaN` is not a finite number"),
        (Spec { domain: Default::default(), ..spec() }, "domain: the domain has an empty list"),
        (Spec { data: scan(&[1.0]), ..spec() }, "data.0.path: row 2: column 3 (re) has no value"),
        (Spec { data: data(&SCAN[1..]), ..spec() }, "data.0.path: the table has no column x"),
    ] {
        let message = error(spec);
        assert!(message.starts_with(says), "{message}");
    }
}

#[test]
fn the_fingerprint_changes_with_a_value_a_choice_or_an_array() {
    let fingerprint = |spec: Spec| Problem::from_spec(spec).unwrap().fingerprint;
    assert_eq!(fingerprint(spec()), fingerprint(spec()));
    let network = spec::Network { terms: Some(false), ..Default::default() };
    for changed in [
        Spec { equation: "lap(u) + (w / c)^2 * u = 1".into(), ..spec() },
        Spec { network, ..spec() },
        Spec { data: data(&[SCAN[0], SCAN[1], SCAN[2], SCAN[3], ("sigma", &[0.1; 3])]), ..spec() },
    ] {
        assert_ne!(fingerprint(changed), fingerprint(spec()));
    }
}

#[test]
fn a_spec_comes_from_any_format_of_serde() {
    let spec = serde_json::json!({
        "domain": {"Ball": {"center": [0, 0], "radius": "sqrt(2)"}},
        "equation": "lap(u) = 0",
        "data": [{"File": {"path": {"Arrays": {"x": [1], "y": [0.5], "u": [7]}}}}],
    });
    let problem = Problem::from_spec(serde_json::from_value(spec).unwrap()).unwrap();
    assert_eq!(problem.domain.bounds.max.x, 2f64.sqrt());
    assert_eq!(measured(&problem).values, [7.0.into()]);
}
