//! The ways to write RON, the places of its faults, and the text that edits leave.

use std::path::Path;

use crate::error::Source;
use crate::io::{overrides, ron};
use crate::problem::{Problem, Scaling};

const PLAIN: &str = r#"domain: Box(x: (0, 1), y: (0, 1)), equation: "lap(u) = 0""#;

#[test]
fn comments_names_and_raw_strings_change_nothing() {
    let problem = Problem::from_text(
        r##"#![enable(implicit_some)] // (domain: "
        Scenario (
            /* nested /* ] */ */ domain /* : */ : Ball (center: (0, +1_0.0,), radius: 2e0/**/),
            r#equation: r#"lap(u) = 0"#, exact: None,
            boundary: [Boundary(holds: ["u = \u{31}",], points: Some(7))],
            training: (scaling: "false"),
        ) // The end."##,
    )
    .unwrap();
    assert_eq!((problem.domain.bounds.max.y, problem.borders[0].points), (12.0, Some(7)));
    assert_eq!(problem.training.scaling, Scaling::None);
}

#[test]
fn a_fault_starts_at_its_cause() {
    for (fields, place, says) in [
        ("exact: pi", "pi", "formula in quotes"),
        (r#"define: {"a": sin(x)}"#, "sin", "formula in quotes"),
        ("exact: 1, exact: 2", "exact: 2", "given twice"),
        ("data: [Sample(noise: 1)]", ")]", "`points` is missing"),
        ("data: [Sampel(points: 1)]", "Sampel", "unknown name"),
        ("data: [Sample(1)]", "1)]", "syntax error"),
        ("data: [File(path: 1)]", "1)]", "text in double quotes"),
        ("data: [Arrays(path: 1)]", "Arrays", "unknown name"),
        ("data: Sample(points: 1)", "Sample", "syntax error"),
        (r#"reference: File(path: "t", columns: 3)"#, "3", "a map or a list"),
        (r#"reference: Table(path: "t")"#, "Table", "unknown name"),
        (r#"regions: {"a": Domain(1)}"#, "Domain", "`Domain` alone"),
        (r#"regions: {"a": Box(x: [0, 1])}"#, "[0", "2 values in round brackets"),
        ("point_sources: [(at: (1), strength: 1)]", "(1)", "a point such as"),
        (r#"network: (activation: "Tanh")"#, "\"Tanh", "syntax error"),
        (r#"network: (depth: 1, exact: "x""#, "exact", "unknown field"),
        ("network: (depth: 1 width: 2)", "width", "Expected comma"),
        (r#"regions: {"a": Union([Domain], "b": Domain}"#, r#""b""#, "Expected closing `)`"),
        ("boundary: [(holds: u = 0)]", "u = 0", "text in double quotes"),
        ("network: (depth 1)", " 1)", "Expected colon"),
        (r#"regions: {"a": Box(x: (0 1))}"#, "1))", "Expected comma"),
        (r#"exact: "x"#, "x)", "syntax error"),
        ("network: (terms: 1)", "1)", "a boolean"),
    ] {
        let text = format!("({PLAIN}, {fields})");
        let fault = ron::spec(&text).unwrap_err();
        let at = &text[fault.span.unwrap().start..];
        assert!(at.starts_with(place) && fault.message.contains(says), "{fields}: {fault:?}");
    }
}

/// The fingerprints of released runs cover this text.
#[test]
fn set_quotes_a_word_wherever_a_formula_or_a_quoted_choice_may_stand() {
    let source = Source::new("s".into(), format!("(interfaces: [(shape: Domain)], {PLAIN})"));
    for (assignment, writes) in [
        ("exact=pi", r#"(exact: "pi", interfaces"#),
        ("exact=(x)", r#"(exact: "(x)", interfaces"#),
        ("domain.x=(0, 2)", "Box(x: (0, 2), y"),
        ("training.scaling=false", r#"(training: (scaling: "false"), interfaces"#),
        ("interfaces.0.method=Smeared", r#"[(method: "Smeared", shape"#),
        ("network.terms=false", "(network: (terms: false), interfaces"),
        ("network.activation=Tanh", "(network: (activation: Tanh), interfaces"),
    ] {
        let text = overrides::apply(&source, assignment).unwrap().text;
        assert!(text.contains(writes), "{assignment}: {text}");
    }
}

#[test]
fn only_the_paths_of_tables_are_made_absolute() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tables");
    let assignments = [r#"define={"path": "1"}"#, r#"reference=File(path: "nan.fld")"#];
    let problem = Problem::load(&folder.join("nan.ron"), &assignments.map(String::from)).unwrap();
    let moved = Problem::from_text(&problem.text_for_any_folder(&folder)).unwrap();
    assert_eq!(moved.scoring.reference.unwrap(), problem.scoring.reference.unwrap());
}
