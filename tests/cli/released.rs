//! The files that the first release wrote, in `tests/released`, keep their meaning.

use std::path::{Path, PathBuf};

use crate::support::{Folder, column, rows};

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

fn copy_tree(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &target);
        } else {
            std::fs::write(target, std::fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}

/// A working folder with a copy of a released one as `out/s`. It gives a model without training.
pub fn copy_of(name: &str) -> Folder {
    let folder = Folder::new();
    copy_tree(&released(name), &folder.path("out/s"));
    folder
}

/// Rounding is judged against each column's largest value, since sums cancel near a zero.
#[track_caller]
fn assert_reads_back(name: &str, model: &str) {
    let folder = copy_of(name);
    let model = format!("out/s/{model}");
    let arguments = ["eval", &model, "--points", "out/s/points.csv", "--gradient"];
    let found = folder.run_without_adapter(&arguments).succeeded().stdout;
    let expected = String::from_utf8(folder.read("out/s/values.csv")).unwrap();
    assert_eq!(found.lines().next(), expected.lines().next(), "{name}");
    let (found, expected) = (rows(&found), rows(&expected));
    assert!(found.len() == expected.len() && expected.len() > 10, "{name}");
    for ix in 0..expected[0].len() {
        let size = expected.iter().map(|row| row[ix].abs()).fold(0.0, f64::max);
        for (new, old) in found.iter().zip(&expected).map(|(new, old)| (new[ix], old[ix])) {
            let agree = (new - old).abs() <= 1e-9 * size + 1e-13 || new.is_nan() && old.is_nan();
            assert!(agree, "{name}, column {ix}: {new} was {old}");
        }
    }
}

#[test]
fn every_released_model_reads_back_the_same() {
    let entries = released("").read_dir().unwrap().map(Result::unwrap);
    let runs: Vec<_> =
        entries.filter(|entry| entry.path().join("model.safetensors").exists()).collect();
    assert_eq!(runs.len(), 9);
    for run in runs {
        assert_reads_back(run.file_name().to_str().unwrap(), "");
    }
    assert_reads_back("sweep", "runs");
    assert_reads_back("sweep", "");
    assert_reads_back("unfinished", "partial");
}

#[test]
fn a_released_sweep_goes_on() {
    let folder = copy_of("sweep");
    let before = column(&folder.table("out/s/runs.csv"), "l2");
    folder.run(&["sweep", "out/s/ib1_disc.ron", "--out", "out/s", "--seeds", "3"]).succeeded();
    let after = column(&folder.table("out/s/runs.csv"), "l2");
    assert!(after.len() == 3 && after[..2] == before, "{after:?}");
    assert!(folder.eval(&["--line", "0,0:0.5,0"]).stderr.is_empty());
}

#[test]
fn a_released_checkpoint_is_refused_and_its_training_starts_again() {
    let folder = copy_of("unfinished");
    let train = ["train", "out/s/s.ron", "--out", "out/s", "--set=training.stages=[Lm(steps: 50)]"];
    let resume = [&train[..], &["--resume"]].concat();
    folder.run(&resume).failed(2, "it is from gpupinn 0.1.0, and this is");
    let said = folder.run(&["eval", "out/s/partial", "--grid", "2"]).succeeded().stderr;
    assert!(said.contains("partial was interrupted"), "{said}");

    // Whether so small a network is reliable does not matter here.
    let ran = folder.run(&train);
    assert!(ran.stderr.contains("starting afresh"), "{}", ran.stderr);
    assert!(folder.report("out/s")["version"] != "0.1.0" && !folder.has("out/s/partial"));
}
