//! The files that a scenario reads: mapped columns, arrays, polygons, meshes and coefficients.

use std::path::Path;

use glam::{DVec3, dvec3};
use npyz::WriterBuilder;
use num_complex::Complex64 as C;

use crate::problem::{Data, Points, Problem};

/// Reads a scenario on the unit square with these further fields, beside a file `t` or `t.msh`.
fn read(fields: &str, file: impl AsRef<[u8]>) -> Result<Problem, String> {
    let folder = tempfile::tempdir().unwrap();
    let domain = if fields.contains("domain:") { "" } else { "domain: Box(x: (0, 1), y: (0, 1))," };
    let equation = if fields.contains("equation:") { "" } else { "equation: \"lap(u) = 0\"," };
    for name in ["t", "t.msh"] {
        std::fs::write(folder.path().join(name), &file).unwrap();
    }
    std::fs::write(folder.path().join("s.ron"), format!("({domain} {equation} {fields})")).unwrap();
    Problem::load(&folder.path().join("s.ron"), &[]).map_err(|error| error.to_string())
}

fn first_row(problem: &Problem) -> (DVec3, f64, f64) {
    let Data::Measured(rows) = &problem.data[0].0 else { panic!("the data are a file") };
    (rows.points[0], rows.values[0].re, rows.values[0].im)
}

#[test]
fn columns_go_by_name_by_number_or_in_order() {
    let named = "Scan 3\nT,X_mm,Depth (mm),p 100,p 200,u\n7,0.25,0.5,1,3,9\n";
    for (columns, text) in [
        (r#"{"x": "x_MM", "y": "depth", "u": "p 200"}"#, named),
        (r#"(x: "X_mm", y: 3, u: "p {2*f}")"#, named),
        (r#"{"x": 2, "y": 3, "u": 5}"#, named),
        (r#"["", "x", "y", "", "u"]"#, named),
        (r#"["", "x", "y", "", "u"]"#, "7 0.25 0.5 1 3 9\n"),
        (r#"{"u": 4}"#, "0.25 0.5 1 3 9\n"),
        (r#"{"u": "re"}"#, "x,y,re,im\n0.25,0.5,3,4\n"),
        (r#"{"y": "z"}"#, "x,z,p\n0.25,0.5,3\n"),
        (r#"{"y": "z"}"#, "x,y,z,u\n0.25,0,0.5,3\n"),
        (r#"{"x": 1, "y": 2, "u": 4}"#, "x,y,z,u,sigma\n0.25,0.5,7,3,0\n"),
        (r#"{"x": 1, "y": 2}"#, "a,b,c,u\n0.25,0.5,7,3\n"),
        (r#"["x", "y", "u"]"#, "Points 21 21\nStep (mm): 5\n0.25 0.5 3\n"),
        (r#"{"u": "SPL"}"#, "x,y,SPL [dB],p_im\n0.25,0.5,3,4\n"),
        (r#"{"u": "E_{i} {x} {a}"}"#, "x,y,u,E_{i} {x} {a}\n0.25,0.5,7,3\n"),
        (r#"{"u": "E_{{f}}"}"#, "x,y,E_{1},E_{100}\n0.25,0.5,7,3\n"),
    ] {
        let problem = read(
            &format!(r#"define: {{"f": 100}}, data: [File(path: "t", columns: {columns})]"#),
            text,
        );
        assert_eq!(
            problem.as_ref().map(first_row),
            Ok((dvec3(0.25, 0.5, 0.0), 3.0, 0.0)),
            "{columns}"
        );
    }
    for (columns, says) in [
        (r#"{"x": "x_mm", "y": "depth", "u": "p 300"}"#, "no column `p 300`"),
        (r#"{"x": "x_mm", "y": "depth", "sigms": "u"}"#, "did you mean `sigma`"),
        (r#"{"x": 0}"#, "number from 1"),
        (r#"{"x": 2, "y": 3, "u": 9}"#, "column 9"),
    ] {
        let error =
            read(&format!(r#"data: [File(path: "t", columns: {columns})]"#), named).err().unwrap();
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn arrays_read_in_either_order_and_a_bad_one_is_refused() {
    let array = |order: npyz::Order, shape: &[u64], numbers: &[f32]| {
        let mut bytes = Vec::new();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(shape)
            .order(order)
            .writer(&mut bytes)
            .begin_nd()
            .unwrap();
        writer.extend(numbers.iter().copied()).unwrap();
        writer.finish().unwrap();
        bytes
    };
    let data = r#"data: [File(path: "t")]"#;
    let whole = array(npyz::Order::C, &[2, 4], &[0.25, 0.5, 3.0, 4.0, 1.0, 1.0, 0.0, 0.0]);
    for bytes in
        [&whole, &array(npyz::Order::Fortran, &[2, 4], &[0.25, 1.0, 0.5, 1.0, 3.0, 0.0, 4.0, 0.0])]
    {
        assert_eq!(first_row(&read(data, bytes).unwrap()), (dvec3(0.25, 0.5, 0.0), 3.0, 4.0));
    }
    for (bytes, says) in [
        (whole[..whole.len() - 1].to_vec(), "shorter than its header"),
        (array(npyz::Order::C, &[3], &[0.0; 3]), "its shape is [3]"),
        (
            array(npyz::Order::C, &[2, 3], &[0.0, 0.0, 0.0, 1.0, 1.0, f32::INFINITY]),
            "t: row 2: column 3 (u)",
        ),
        (
            array(npyz::Order::C, &[2, 3], &[0.0, 0.0, f32::NAN, 2.0, 1.0, 0.0]),
            "t: row 2: the point (2, 1) is outside",
        ),
    ] {
        let error = read(data, bytes).err().unwrap();
        assert!(error.contains(says), "{error}");
    }
    // Through text, the float32 nearest to 0.1 would become 0.1.
    let bytes = array(npyz::Order::C, &[1, 3], &[0.0, 1.0, 0.1]);
    assert_eq!(first_row(&read(data, bytes).unwrap()), (DVec3::Y, f64::from(0.1f32), 0.0));
}

#[test]
fn the_fields_of_an_array_are_its_header() {
    let header = "{'descr': [('tag', '|S2'), ('p', '<c16'), ('y', '>f4'), ('x', '<i2')], \
        'fortran_order': False, 'shape': (1,), }\n";
    let length = (header.len() as u16).to_le_bytes();
    let value = [3.0, 0.0].map(f64::to_le_bytes).concat();
    let bytes = [
        b"\x93NUMPY\x01\0",
        &length[..],
        header.as_bytes(),
        b"ab",
        &value,
        &0.5f32.to_be_bytes(),
        &[1, 0],
    ];
    let problem = read(r#"data: [File(path: "t", columns: {"u": "p"})]"#, bytes.concat()).unwrap();
    assert!(problem.is_complex() && first_row(&problem) == (dvec3(1.0, 0.5, 0.0), 3.0, 0.0));
}

#[test]
fn numbered_columns_drop_no_row_and_ignore_no_unit() {
    let data = r#"data: [File(path: "t", columns: ["", "x", "y", "magnitude", "phase"])]"#;
    let problem = read(data, "No,X,Y,Level,Angle\n,mm,mm,V,pi rad\n1,0,0,2,1\n").unwrap();
    assert_eq!(first_row(&problem).1, -2.0);
    for (text, says) in [
        ("No,X,Y,Level [dBm],Angle [deg]\n1,0,0,2,1\n", "column 4 is in decibels"),
        ("No,X,Y,V,deg\n1,0,O.5,2,1\n2,0,0,?,1\n3,0,0,2,1\n", "t:2:1: column 3 (y)"),
    ] {
        let error = read(data, text).err().unwrap();
        assert!(error.contains(says), "{error}");
    }
    for (text, says) in [
        ("x,y,p (Pa) @ f=1,p (Pa) @ f=2\n0,0,1,2\n", "two columns"),
        ("x,y,p\nm,m,dB\n0,0,1\n", "in decibels"),
    ] {
        let error = read(r#"data: [File(path: "t", columns: {"u": "p"})]"#, text).err().unwrap();
        assert!(error.contains(says), "{error}");
    }
}

fn samples() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tables"))
}

#[test]
fn the_exports_of_solvers_and_scanners_are_read() {
    let load = |name: &str| Problem::load(&samples().join(format!("{name}.ron")), &[]).unwrap();
    for (name, count, im) in
        [("braces", 9, 1.0), ("nan", 8, 0.0), ("numbered", 8, 1.0), ("zone", 9, 0.0)]
    {
        let Data::Measured(rows) = &load(name).data[0].0 else { panic!("the data are a file") };
        let expected = rows.points.iter().map(|point| C::new(1.0 + point.x, im * point.y));
        assert_eq!((rows.points.len(), &rows.values), (count, &expected.collect()), "{name}");
    }
    assert_eq!(load("decibels").scoring.reference.unwrap().values, [C::from(1000.0); 2]);
}

#[test]
fn skipped_rows_are_listed_once_for_each_file() {
    let twice = r#"reference=File(path: "nan.fld")"#.into();
    let problem = Problem::load(&samples().join("nan.ron"), &[twice]).unwrap();
    let skipped: Vec<_> = problem.skipped.iter().map(|it| (it.file.clone(), it.count)).collect();
    assert_eq!(skipped, [(samples().join("nan.fld").display().to_string(), 1)]);
}

/// The check starts again when a late formula makes u complex, and the hash sees both rounds.
#[test]
fn fingerprints_are_those_of_earlier_releases() {
    for (force, expected) in [("2", 0x2267d39fc264b243), ("\"2*i\"", 0xb7bccadb20c56671)] {
        let fields = format!(
            r#"interfaces: [(shape: Polyline(File(path: "t")), force: {force})], boundary: [(holds: "u = 0")], network: (depth: 1, width: 2)"#
        );
        assert_eq!(read(&fields, "0.2 0.5\n0.6 0.5\n").unwrap().fingerprint, expected, "{force}");
    }
}

#[test]
fn a_scenario_may_have_any_line_ends() {
    for end in ["\r", "\r\n"] {
        let fields = format!("// A comment.{end}exact: \"x\",{end}");
        assert!(read(&fields, "").unwrap().scoring.exact.is_some());
        let error = read(&format!("{fields}version: 2"), "").err().unwrap();
        assert!(error.contains("s.ron:3:10:"), "{error}");
    }
}

#[test]
fn a_polygon_comes_from_a_table() {
    let problem =
        read(r#"domain: Polygon(File(path: "t"))"#, "Outline\nX;Y\n0;0\n2;0\n0;0,5\n").unwrap();
    assert!((problem.domain.measure - 0.5).abs() < 1e-12);
}

/// Node 9 is the centre of an arc, and no vertex of the mesh.
#[test]
fn a_mesh_gives_the_vertices_of_its_triangles() {
    let old = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n1 0 0 0\n9 5 5 0\n2 1 0 0\n4 0 0.5 0\n$EndNodes\n\
        $Elements\n3\n1 15 2 0 1 9\n2 1 2 0 1 1 2\n3 2 2 0 9 1 2 4\n$EndElements\n";
    let new = "$MeshFormat\r\n4.1 0 8\r\n$EndMeshFormat\n$Nodes\n2 4 1 9\n0 1 0 1\n9\n5 5 0\n2 1 0 3\n1\n2\n4\n0 0 0\n1 0 0\n0 0.5 0\n$EndNodes\n\
        $Elements\n2 2 1 2\n0 1 15 1\n1 9\n2 1 2 1\n9 1 2 4\n$EndElements\n";
    let mesh = r#"training: (points: File(path: "t.msh"))"#;
    let expected = Some(Points::Listed(vec![DVec3::ZERO, DVec3::X, dvec3(0.0, 0.5, 0.0)]));
    let rounded = old.replace("2 1 0 0", "2 1 0 -6.1e-17");
    for text in [old, new, &rounded, &old.replace('\n', "\r")] {
        assert_eq!(read(mesh, text).unwrap().training.points, expected);
    }
    assert_eq!(
        read(r#"training: (points: File(path: "t"))"#, "0 0\n1 0\n0 0.5\n")
            .unwrap()
            .training
            .points,
        expected
    );
    for (text, says) in [
        (old.replace("2.2 0", "2.2 1"), "ASCII"),
        (old.replace("2.2 0 8\n", "2.2 1 8\n\x01\0\0\0\n"), "gmsh -0 -format msh41"),
        (old.replace("2 1 0 0", "2 1 0 1e-4"), "t.msh:8:1: a plane domain needs z = 0"),
        (old.replace("2 1 0 0", "2 1 zero 0"), "t.msh:8:1"),
        (old.replace("2 1 0 0", "2 3 0 0"), "outside the domain"),
        (new[..new.find("1 0 0\n").unwrap()].to_string(), "ends here"),
        ("x,y\n0,0\n".into(), "no Gmsh mesh"),
    ] {
        let error = read(mesh, text).err().unwrap();
        assert!(error.contains(says), "{error}");
    }
}

const COEFFICIENT: &str = r#"define: {"a": Table(path: "t")}, equation: "div(a * grad(u)) = 0""#;

fn table(points: impl Iterator<Item = (f64, f64)>, value: impl Fn(f64, f64) -> f64) -> String {
    points.fold("x,y,a\n".into(), |text, (x, y)| text + &format!("{x},{y},{}\n", value(x, y)))
}

#[test]
fn a_measured_coefficient_is_interpolated_with_its_gradient() {
    let a = |x: f64, y: f64| 2.0 + (3.0 * x).sin() * y.exp() / 3.0;
    let grid = || {
        (0..31 * 21)
            .rev()
            .map(|ix| ((f64::from(ix / 21) / 30.0).powf(1.2), f64::from(ix % 21) / 20.0))
    };
    let scattered = (0..2000)
        .map(|ix| ((f64::from(ix) * 0.7548776662).fract(), (f64::from(ix) * 0.569840291).fract()));
    for text in [table(grid(), a), table(scattered, a)] {
        let problem = read(COEFFICIENT, text).unwrap();
        for point in problem.domain.cell_centers(500.0) {
            let (form, DVec3 { x, y, .. }) = (problem.equation_at(point).unwrap().0[0], point);
            assert!((form.hessian.x_axis.x - a(x, y)).abs() < 2e-5, "{point}");
            assert!(
                form.gradient
                    .distance(dvec3((3.0 * x).cos(), (3.0 * x).sin() / 3.0, 0.0) * y.exp())
                    < 2e-3,
                "{point}"
            );
        }
    }
    let error = read(COEFFICIENT, table(grid().map(|(x, y)| (x / 2.0, y)), a)).err().unwrap();
    assert!(error.contains("no rows near"), "{error}");

    let layered =
        read(COEFFICIENT, table(grid(), |x, _| if x < 0.5 { 1.0 } else { 1000.0 })).unwrap();
    let values = layered
        .domain
        .cell_centers(20_000.0)
        .into_iter()
        .map(|point| layered.equation_at(point).unwrap().0[0].hessian.x_axis.x);
    assert!(values.into_iter().all(|value| (0.999..1000.001).contains(&value)));
}
