//! What each command prints and writes.

use std::process::Stdio;

use crate::support::{Folder, LAPLACE, Ran, example, laplace_with, number, reason, rows};

const WITH_HOLE: &str =
    "domain=Difference([Box(x: (-1, 1), y: (-0.5, 0.5)), Ball(center: (0, 0), radius: 0.25)])";

/// The left, right, top and bottom of a map's frame: its long dark lines.
fn frame(image: &image::RgbImage) -> [u32; 4] {
    let dark = |x: u32, y: u32| image.get_pixel(x, y).0 == [0; 3];
    let long_rows: Vec<u32> = (0..image.height())
        .filter(|&y| (0..image.width()).filter(|&x| dark(x, y)).count() > 700)
        .collect();
    let (top, bottom) = (long_rows[0], long_rows[long_rows.len() - 1]);
    let sides: Vec<u32> =
        (0..image.width()).filter(|&x| (top + 2..bottom - 2).all(|y| dark(x, y))).collect();
    let (left, right) = (sides[0], sides.iter().copied().find(|&x| x > sides[0] + 10).unwrap());
    [left, right, top, bottom]
}

#[test]
fn train_writes_its_files_and_a_summary() {
    let folder = Folder::new();
    let ran = folder.try_train(LAPLACE, &[]).succeeded();
    let report = folder.report("out/s");
    for fact in
        ["converged", "relative L2", " s\n", report["adapter"].as_str().unwrap(), reason(&report)]
    {
        assert!(ran.stdout.contains(fact), "{fact}: {}", ran.stdout);
    }
    let mut written: Vec<_> =
        folder.path("out/s").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    written.sort();
    assert_eq!(
        written,
        [
            "cells.png",
            "error.png",
            "exact.png",
            "history.csv",
            "loss.png",
            "model.safetensors",
            "report.json",
            "u.png",
            "uncertainty.png"
        ]
    );
    let steps = report["stages"].as_array().unwrap().iter().map(|stage| number(stage, "/steps"));
    assert_eq!(steps.sum::<f64>(), folder.table("out/s/history.csv").len() as f64);
}

#[test]
fn a_map_has_true_aspect_and_leaves_a_hole_white() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[WITH_HOLE]);
    folder.eval(&["--grid", "50", "--out", "new/field.PNG"]);
    for name in [
        "out/s/u.png",
        "out/s/error.png",
        "out/s/exact.png",
        "out/s/uncertainty.png",
        "new/field.PNG",
    ] {
        let image = folder.picture(name);
        let [left, right, top, bottom] = frame(&image);
        assert!((right - left).abs_diff(2 * (bottom - top)) <= 4, "{name}");
        let middle = |x: u32| image.get_pixel(x, top.midpoint(bottom)).0;
        assert_eq!(middle(left.midpoint(right)), [255; 3], "{name}");
        assert_ne!(middle(right - 20), [255; 3], "{name}");
    }
    let u = folder.picture("out/s/u.png");
    let [low, high] = [0.2, 0.75]
        .map(|share| u.get_pixel((share * f64::from(u.width())) as u32, u.height() / 2).0);
    assert!(low[2] > low[0] && high[0] > high[2], "u runs from blue to red: {low:?} {high:?}");
}

#[test]
fn eval_restores_the_trained_field_and_marks_points_outside() {
    let folder = Folder::new();
    let report = folder.train(LAPLACE, &[WITH_HOLE]);
    let points = [(0.5, 0.1), (0.0, 0.0), (1.0, 0.5), (3.0, 0.0), (0.25, 0.0), (0.5, 0.1)];
    for (row, (x, y)) in folder.values_at(&points).iter().zip(points) {
        assert_eq!(row[..2], [x, y]);
        if x == 0.0 || x == 3.0 {
            assert!(row[2].is_nan() && row[3].is_nan(), "{row:?}");
        } else {
            assert!((row[2] - x.exp() * y.cos()).abs() < 1e-5, "{row:?}");
        }
    }
    let ran = folder.eval(&["--points", "points.csv"]);
    assert!(
        ran.stdout.starts_with("x,y,u,uncertainty\n")
            && ran.stderr.contains("2 of 6 points are outside")
    );
    folder
        .run(&["eval", "out/s", "--points", "points.csv", "--out", "points.csv"])
        .failed(2, "would replace");

    // Scored against its own values from another process, the same run has no error at all.
    folder.eval(&["--grid", "4", "--out", "grid.csv"]);
    let grid = rows(&String::from_utf8(folder.read("grid.csv")).unwrap());
    assert_eq!(
        (grid.len(), &grid[0][..2], &grid[15][..2]),
        (16, &[-1.0, -0.5][..], &[1.0, 0.5][..])
    );
    let again = folder.train(&laplace_with("reference: File(path: \"grid.csv\")"), &[WITH_HOLE]);
    assert_eq!(again["reference_errors"]["domain"]["l2"], 0.0);
    assert_eq!(again["errors"], report["errors"]);
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let folder = Folder::new();
    folder.train(LAPLACE, &["network=(depth: 2, width: 16)"]);
    let model = folder.model();
    let changed = |old: &[u8], new: &[u8]| {
        let at = model.windows(old.len()).position(|window| window == old).unwrap();
        [&model[..at], new, &model[at + old.len()..]].concat()
    };
    for (bytes, says) in [
        (model[..model.len() - 9].to_vec(), "not a usable"),
        (changed(br#"version\":3"#, br#"version\":4"#), "version 4"),
        (changed(br#"width\":16"#, br#"width\":17"#), "layers.0.weight"),
        ([&model[..model.len() - 8], &f64::NAN.to_le_bytes()].concat(), "finite"),
    ] {
        folder.write("bad.safetensors", bytes);
        folder.run(&["eval", "bad.safetensors", "--grid", "2"]).failed(2, says);
    }
}

#[test]
fn a_new_run_removes_its_own_outdated_pictures_and_nothing_else() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[]);
    folder.write("out/s/notes.txt", "mine");
    let unscored = LAPLACE.replace("u = exact", "u = x").replace("exact: \"exp(x) * cos(y)\",", "");
    folder.train(&unscored, &[]);
    assert!(!folder.has("out/s/error.png"));
    folder.write("out/s/error.png", "mine too");
    folder.train(&unscored, &[]);
    assert_eq!(
        [folder.read("out/s/notes.txt"), folder.read("out/s/error.png")],
        [&b"mine"[..], b"mine too"]
    );
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[]);
    let mut child = folder
        .command()
        .args(["eval", "out/s", "--grid", "300"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn devices_lists_a_name_that_adapter_matches_in_any_case() {
    let folder = Folder::with(LAPLACE);
    let listed = folder.run(&["devices"]).succeeded().stdout;
    let name = listed.split('\t').next().unwrap();
    let part = name[1..].to_uppercase();
    folder.run(&["train", "s.ron", "--quiet", "--out", "here", "--adapter", &part]).succeeded();
    assert_eq!(folder.report("here")["adapter"], name);
}

#[test]
fn devices_ends_each_line_with_an_index_that_adapter_takes() {
    let folder = Folder::with(LAPLACE);
    let listed = folder.run(&["devices"]).succeeded().stdout;
    let indices: Vec<_> = listed.lines().map(|line| line.split('\t').nth(4).unwrap()).collect();
    assert_eq!(indices, (0..indices.len()).map(|index| index.to_string()).collect::<Vec<_>>());
    folder.run(&["sweep", "s.ron", "--adapter", indices[0]]).succeeded();
    assert_eq!(
        folder.report("out/s_sweep/runs/seed_0")["adapter"],
        listed.split('\t').next().unwrap()
    );
}

#[test]
fn with_no_adapter_it_says_what_to_install() {
    let folder = Folder::with(LAPLACE);
    let (absent, says) =
        if cfg!(target_os = "macos") { ("dx12", "macOS") } else { ("metal", "Install") };
    for arguments in [&["devices"][..], &["train", "s.ron"]] {
        Ran::of(folder.command().args(arguments).env("WGPU_BACKEND", absent)).failed(1, says);
    }
}

#[test]
fn examples_lists_and_prints_the_shipped_scenarios() {
    let listed = Folder::new().run(&["examples"]).succeeded().stdout;
    assert!(listed.lines().any(|line| line.starts_with("k5_convex ")), "{listed}");
    assert_eq!(example("k5_convex"), include_str!("../../scenarios/k5_convex.ron"));
}

#[test]
fn check_draws_the_points_without_an_adapter_and_refuses_what_train_would() {
    let folder = Folder::with(&example("k5_convex"));
    let ran = folder.run_without_adapter(&["check", "s.ron"]).succeeded();
    assert!(ran.stdout.contains("data.0       1600 points"), "{}", ran.stdout);
    // The data's colour is in the U along the top, and not in the square that the U encloses.
    let image = folder.picture("out/s/check.png");
    let has_data = |top: u32| {
        (300..500).any(|x| (top..top + 60).any(|y| image.get_pixel(x, y).0 == [242, 142, 44]))
    };
    assert!(has_data(80) && !has_data(400));
    folder.run(&["check", "s.ron", "--set", "n=5"]).failed(2, "not finite");
}
