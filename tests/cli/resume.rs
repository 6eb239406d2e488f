//! Nothing is lost to a kill or to Ctrl-C, and nothing of the user's is touched.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{Folder, LAPLACE, Ran, example, l2, laplace_with, problem};

const CHECKPOINT: &str = "out/s/partial/checkpoint.json";

/// Starts a run, and returns once its checkpoint holds some work.
fn start(folder: &Folder, arguments: &[&str]) -> Child {
    let checkpoint = || std::fs::read_to_string(folder.path(CHECKPOINT));
    folder.start_until(arguments, || checkpoint().is_ok_and(|text| text.contains("parameters")))
}

#[cfg(unix)]
fn send(signal: &str, child: &Child) {
    let command = format!("kill -{signal} {}", child.id());
    Ran::of(std::process::Command::new("sh").args(["-c", &command])).succeeded();
}

/// The model and the report.
fn results(folder: &Folder) -> [Vec<u8>; 2] {
    [folder.model(), folder.read("out/s/report.json")]
}

#[test]
fn a_killed_run_resumes_to_the_same_bits_and_leaves_the_earlier_result_meanwhile() {
    let adam = "training=(stages: [Adam(steps: 20000, rate: 1e-3), Lm(steps: 15)], points: 200)";
    for (scenario, setting) in [(example("k5_convex"), "k=5"), (LAPLACE.into(), adam)] {
        let folder = Folder::with(&scenario);
        let arguments = ["train", "s.ron", "--set", setting, "--resume"];
        folder.run(&arguments).succeeded();
        let whole = results(&folder);

        let mut child = start(&folder, &arguments);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(results(&folder) == whole);
        folder.run(&[&arguments[..], &["--seed", "3"]].concat()).failed(2, "it has the seed 0");
        folder
            .run(&[&arguments[..], &["--set", "training.max_seconds=99"]].concat())
            .failed(2, "has changed");
        assert!(folder.run(&arguments).succeeded().stderr.is_empty());
        assert!(folder.model() == whole[0] && !folder.has("out/s/partial"));
    }
}

/// Equal pieces share the reduction of the first that a round meets, so the last bits may differ.
#[test]
fn a_killed_run_on_cells_resumes_to_the_same_field() {
    let folder = Folder::with(&std::fs::read_to_string(problem("front")).unwrap());
    let arguments = ["train", "s.ron", "--set", "training.tolerance=1e-8", "--resume"];
    folder.run(&arguments).succeeded();
    let whole = folder.report("out/s");
    let mut child = start(&folder, &arguments);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(folder.run(&arguments).succeeded().stderr.is_empty());
    let resumed = folder.report("out/s");
    assert!(resumed["cells"] == whole["cells"] && (l2(&resumed) - l2(&whole)).abs() < 1e-9);
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_reports_and_a_changed_table_is_not_resumed() {
    let endless = r#"data: [File(path: "d.csv")], training: (stages: [Adam(steps: 1e8)])"#;
    let folder = Folder::with(&laplace_with(endless));
    folder.write("d.csv", "0 0 1\n");
    let mut child = start(&folder, &["train", "s.ron"]);
    folder.run(&["train", "s.ron"]).failed(2, "another gpupinn");
    send("INT", &child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        folder.report("out/s/partial")["status"] == "interrupted"
            && !folder.has("out/s/report.json")
    );
    folder.run(&["eval", "out/s/partial", "--grid", "2"]).succeeded();

    folder.write("d.csv", "0 0 2\n");
    folder.run(&["train", "s.ron", "--resume"]).failed(2, "has changed");
    folder.write(CHECKPOINT, "{");
    folder.run(&["train", "s.ron", "--resume"]).failed(2, "damaged");
}

#[cfg(unix)]
#[test]
fn a_signal_during_an_export_leaves_no_draft() {
    let folder = crate::released::copy_of("k5_convex");
    std::fs::create_dir(folder.path("new")).unwrap();
    let entries = || folder.path("new").read_dir().unwrap().flatten();
    let is_writing = || entries().any(|entry| entry.metadata().is_ok_and(|file| file.len() > 0));
    for signal in ["INT", "TERM"] {
        let export = ["eval", "out/s", "--grid", "4000", "--out", "new/f.npy"];
        let mut child = folder.start_until(&export, is_writing);
        send(signal, &child);
        assert_eq!((child.wait().unwrap().code(), entries().count()), (Some(130), 0), "{signal}");
    }
}

/// A folder in the checkpoint's place fails the rename, as a reader of the file does on Windows.
#[test]
fn a_checkpoint_that_cannot_be_replaced_is_named_once_and_tried_again() {
    let folder = Folder::with(LAPLACE);
    std::fs::create_dir_all(folder.path(CHECKPOINT)).unwrap();
    let said = folder.run(&["train", "s.ron"]).succeeded().stderr;
    assert!(said.lines().count() == 1 && said.contains("checkpoint.json"), "{said}");

    let endless = ["train", "s.ron", "--set", "training.stages=[Adam(steps: 1e8)]"];
    let mut child = folder.command().args(endless).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut said).unwrap();
    std::fs::remove_dir(folder.path(CHECKPOINT)).unwrap();
    while !folder.has(CHECKPOINT) && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    stderr.read_to_string(&mut said).unwrap();
    assert!(folder.has(CHECKPOINT) && said.lines().count() == 1, "{said}");
}

#[test]
fn a_file_that_appears_during_training_is_spared_and_so_is_the_result() {
    let folder = Folder::with(LAPLACE);
    let mut child = folder.start_until(&["train", "s.ron"], || folder.has(CHECKPOINT));
    folder.write("out/s/u.png", "mine");
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(folder.read("out/s/u.png") == b"mine" && folder.has("out/s/partial/u.png"));
}

#[test]
fn a_file_that_no_run_wrote_is_never_replaced() {
    for name in ["u.png", "report.json"] {
        let folder = Folder::with(LAPLACE);
        folder.write(name, "mine");
        folder.run(&["train", "s.ron", "--out", "."]).failed(2, "would be replaced");
        assert_eq!(folder.read(name), b"mine");
    }
}

/// A limit on the size of files fails a write as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_is_named_and_costs_neither_the_earlier_result_nor_the_work() {
    let folder = Folder::new();
    folder.train(&example("ib1_square"), &["network=(depth: 1, width: 8)"]);
    let earlier = results(&folder);
    let arguments = ["train", "s.ron", "--set=network=(depth: 1, width: 9)"];
    let mut limited = std::process::Command::new("bash");
    limited.current_dir(folder.path("")).env("MESA_SHADER_CACHE_DISABLE", "true");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 24; exec \"$@\"", "-", env!("CARGO_BIN_EXE_gpupinn")])
        .args(arguments);
    Ran::of(&mut limited).failed(1, "cannot write out");
    assert!(results(&folder) == earlier);
    let resumed = folder.run(&[&arguments[..], &["--resume"]].concat()).succeeded();
    assert!(!resumed.stderr.contains("afresh"), "{}", resumed.stderr);
}
