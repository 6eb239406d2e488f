//! Bad input exits 2, points at the place, names the cause, and writes nothing.

use crate::support::{Folder, LAPLACE, laplace_with};

/// `LAPLACE` with one piece of text replaced must be refused at this line.
#[track_caller]
fn assert_refused(old: &str, new: &str, line: usize, says: &str) {
    assert!(LAPLACE.contains(old), "{old}");
    let folder = Folder::new();
    let ran = folder.try_train(&LAPLACE.replacen(old, new, 1), &[]);
    ran.failed(2, says);
    ran.failed(2, &format!("s.ron:{line}:"));
    assert!(
        ran.stdout.is_empty() && ran.stderr.len() < 2000 && !folder.has("out"),
        "{}",
        ran.stderr
    );
}

/// `LAPLACE` with more entries must be refused at their line.
#[track_caller]
fn assert_entries_refused(entries: &str, says: &str) {
    assert_refused("exact:", &format!("{entries}, exact:"), 5, says);
}

const SQUARE: &str = "Box(x: (-1, 1), y: (-1, 1))";
const DIRICHLET: &str = r#"(holds: "u = exact")"#;

#[test]
fn a_message_underlines_the_slip() {
    let ran = Folder::new().try_train(&LAPLACE.replace("cos(y)", "cos(yy)"), &[]);
    let expected = "\
error: s.ron:5:26: unknown name `yy`
  |
5 |     exact: \"exp(x) * cos(yy)\",
  |                          ^^
  |
  = help: did you mean `y`?
";
    assert_eq!(ran.stderr, expected);
}

#[test]
fn syntax_and_names() {
    assert_refused("(-1, 1)),", "(-1, 1))", 3, "syntax error");
    assert_refused("equation", "equaton", 3, "did you mean `equation`");
    assert_refused("Box", "box", 2, "did you mean `Box`");
    assert_refused("    equation: \"lap(u) = 0\",\n", "", 5, "`equation` is missing");
    assert_refused("(-1, 1),", "(-1, pi),", 2, "formula in quotes");
    assert_entries_refused("define: {\"a\": 1, \"a\": 2}", "defined twice");
    assert_entries_refused("training: (max_second: 1)", "did you mean `max_seconds`");
    assert_entries_refused("version: 2", "version 1");
    assert_refused("(holds", "(on: \"hole\", holds", 4, "unknown region `hole`");
    assert_refused("lap(u) = 0", "lap(u)", 3, "needs `=`");
    assert_entries_refused("unknowns: {\"k\": Constant(guess: 1)}", "appears in no statement");
    assert_entries_refused("training: (loss: L1)", "Mse only");
    assert_entries_refused("regions: {\"b\": Ball(center: (0, 0, 0), radius: 1)}", "2 dimensions");
    assert_refused("lap(u) = 0", "dn(u) = 0", 3, "boundary only");
    assert_refused("    exact: \"exp(x) * cos(y)\",\n", "", 4, "no `exact`");
}

#[test]
fn formulas_that_are_not_finite() {
    assert_refused("lap(u) = 0", "lap(u) = sqrt(x)", 3, "not finite");
    assert_refused("u = exact", "u = 1 / (x - 1)", 4, "not finite");
    assert_refused("exp(x) * cos(y)", "sqrt(x^2 + y^2 - 0.25)", 5, "not finite");
    assert_refused("(-1, 1),", "(-1, \"1/0\"),", 2, "not finite");
}

#[test]
fn geometry() {
    assert_refused(SQUARE, "Box(x: (0, 1e300), y: (0, 1))", 2, "past the limit of 1e50");
    for path in [
        "Polyline([(-1e300, 0), (0.5, 0)])",
        "Polyline([(0, 0), (0, 0)])",
        r#"Curve(x: "1e300 * t", y: 0, t: (0, 1))"#,
    ] {
        assert_entries_refused(
            &format!("interfaces: [(shape: {path}, force: 1)]"),
            "past the limit of 1e50",
        );
    }
    assert_refused("(-1, 1),", "(1, -1),", 2, "empty");
    assert_refused(
        SQUARE,
        "Difference([Ball(center: (0, 0), radius: 1), Ball(center: (0, 0), radius: 2)])",
        2,
        "the domain is empty",
    );
    assert_entries_refused("regions: {\"gap\": Difference([Domain, Domain])}", "`gap` is empty");
    assert_entries_refused(
        "regions: {\"far\": Ball(center: (9, 9), radius: 1)}, data: [Sample(region: \"far\", points: 9)]",
        "`far` is empty",
    );
    assert_refused(SQUARE, "Polygon([(0, 0), (1, 0), (0, 1), (1, 1)])", 2, "cross at (0.5, 0.5)");
    assert_refused(SQUARE, "Union([Domain])", 2, "cycle");
    assert_refused(SQUARE, "Curve(x: \"cos(t)\", y: \"sin(t)\", t: (0, 6))", 2, "not closed");
    assert_refused("(holds", "(when: \"x == 2\", holds: \"u = 0\"), (holds", 4, "matches no part");
    assert_refused("(holds", "(when: \"x < 1\", holds", 4, "no `boundary` entry matches");
    assert_refused("lap(u)", "div(if(x < 0, 1, 10) * grad(u))", 3, "interface");
}

#[test]
fn nothing_pins_u_down() {
    assert_refused(DIRICHLET, "", 3, "no `boundary` condition and no `data`");
    assert_refused(DIRICHLET, "(holds: [])", 3, "nothing pins u down");
    assert_refused(DIRICHLET, "(holds: \"dn(u) = 0\")", 3, "any constant");
    assert_refused("(holds", "(when: \"x == 1\", holds: []), (holds", 3, "is free");
}

#[test]
fn limits() {
    assert_refused(
        "exp(x)",
        &format!("{}x{}", "(".repeat(100_000), ")".repeat(100_000)),
        5,
        "limit of 32",
    );
    assert_refused(
        SQUARE,
        &format!("{}{SQUARE}{}", "Union([".repeat(100_000), "])".repeat(100_000)),
        2,
        "limit of 32",
    );
    assert_refused("exp(x)", &"x*y+".repeat(300_000), 5, "limit of 200000");
    assert_entries_refused("data: [Sample(points: 1e12)]", "limit of 4000000");
    assert_entries_refused("network: (width: 100000)", "limit of 256");
    assert_entries_refused("network: (depth: 8, width: 200)", "limit of 8000");
    let doubling: String = (1..60)
        .map(|ix| format!("\"r{ix}\": Union([Region(\"r{0}\"), Region(\"r{0}\")]), ", ix - 1))
        .collect();
    assert_entries_refused(&format!("regions: {{\"r0\": Domain, {doubling}}}"), "limit of 1000");
}

#[test]
fn data_files() {
    let folder = Folder::new();
    let scenario = laplace_with("data: [File(path: \"d.csv\")]");
    folder.try_train(&scenario, &[]).failed(2, "s.ron:5:24: cannot read \"d.csv\"");
    folder
        .try_train(&scenario.replace("d.csv", r"scans\tank.csv"), &[])
        .failed(2, "write paths with `/`");
    folder.write("d.csv", "x,y,u\n0,0,1\n0,2,1\n");
    folder.try_train(&scenario, &[]).failed(2, "d.csv:3:1: the point (0, 2) is outside the domain");
}

#[test]
fn arguments() {
    let folder = Folder::with(LAPLACE);
    folder.run(&["train", "missing.ron"]).failed(2, "cannot read missing.ron");
    folder.run(&["train", "s.ron", "--adapter", "no such card"]).failed(2, "the adapters are");
    folder.run(&["train", "s.ron", "--out", "s.ron"]).failed(2, "cannot write in the folder");
    folder.run(&["examples", "k5_convx"]).failed(2, "did you mean `k5_convex`");
    folder.run(&["eval", ".", "--grid", "3"]).failed(2, "model.safetensors");
    folder.run(&["eval", "s.ron", "--grid", "3"]).failed(2, "not a usable gpupinn model");
    folder.run(&["train", "s.ron"]).succeeded();
    folder.run(&["eval", "out/s", "--grid", "100000"]).failed(2, "the limit is");
    folder.run(&["eval", "out/s", "--line", "0,0:1"]).failed(2, "X0,Y0:X1,Y1");
    folder.run(&["eval", "out/s", "--grid", "3", "--slice", "z=0"]).failed(2, "plane");
}

#[test]
fn a_step_is_refused_beside_a_far_larger_coefficient() {
    let equation = "equation=div(if(y > 0, 1e5, if(x < 0, 1, 10)) * grad(u)) = 0";
    let interfaces = "interfaces=[(shape: Polyline([(-1, 0), (1, 0)]))]";
    Folder::new().try_train(LAPLACE, &[equation, interfaces]).failed(2, "needs an interface");
}

#[test]
fn helmholtz_with_no_condition_and_no_data_is_refused() {
    Folder::new()
        .try_train(LAPLACE, &["equation=lap(u) + 400 * u = 0", "boundary=[]"])
        .failed(2, "no `boundary` condition and no `data`");
}

#[test]
fn a_message_points_past_comments() {
    let empty = "// The domain: a square.\n    domain: Difference([Box(x: (0, 1), y: (0, 1)), Box(x: (-1, 2), y: (-1, 2))])";
    assert_refused(&format!("domain: {SQUARE}"), empty, 3, "empty");
}

#[test]
fn a_field_keeps_off_the_names_of_columns() {
    for name in ["uncertainty", "du_dx", "a_re"] {
        let unknown = format!("unknowns: {{\"{name}\": Field(guess: 1)}}, equation:");
        assert_refused("equation:", &unknown, 3, "name the field otherwise");
    }
}
