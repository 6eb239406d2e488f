//! Nothing is lost to a kill or to Ctrl-C, and nothing of the user's is touched.

use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{Folder, LAPLACE, example};

const CHECKPOINT: &str = "out/s/partial/checkpoint.json";

/// Starts a run, and returns once its checkpoint holds some work.
fn start(folder: &Folder, arguments: &[&str]) -> Child {
    let mut child = folder
        .command()
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !std::fs::read_to_string(folder.path(CHECKPOINT))
        .is_ok_and(|text| text.contains("parameters"))
    {
        assert!(child.try_wait().unwrap().is_none(), "it ended with no checkpoint");
        std::thread::sleep(Duration::from_millis(5));
    }
    child
}

#[test]
fn a_killed_run_resumes_to_the_same_bits_and_leaves_the_earlier_result_meanwhile() {
    let adam = "training=(stages: [Adam(steps: 20000, rate: 1e-2), Lm(steps: 5)], points: 100)";
    for (scenario, setting) in [(example("k5_convex"), "k=5"), (LAPLACE.into(), adam)] {
        let folder = Folder::new();
        folder.write("s.ron", scenario);
        let arguments = ["train", "s.ron", "--set", setting, "--resume"];
        folder.run(&arguments).succeeded();
        let files = || {
            ["model.safetensors", "report.json"].map(|name| folder.read(&format!("out/s/{name}")))
        };
        let whole = files();

        let mut child = start(&folder, &arguments);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(files() == whole);
        folder.run(&[&arguments[..], &["--seed", "3"]].concat()).failed(2, "it has the seed 0");
        folder
            .run(&[&arguments[..], &["--set", "training.max_seconds=99"]].concat())
            .failed(2, "has changed");
        assert!(folder.run(&arguments).succeeded().stderr.is_empty());
        assert!(files()[0] == whole[0] && !folder.path("out/s/partial").exists());
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_reports_and_a_changed_table_is_not_resumed() {
    let folder = Folder::new();
    folder.write(
        "s.ron",
        LAPLACE.replace(
            "exact:",
            r#"data: [File(path: "d.csv")], training: (stages: [Adam(steps: 1e8)]), exact:"#,
        ),
    );
    folder.write("d.csv", "0 0 1\n");
    let mut child = start(&folder, &["train", "s.ron"]);
    folder.run(&["train", "s.ron"]).failed(2, "another gpupinn");
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        folder.report("out/s/partial")["status"] == "interrupted"
            && !folder.path("out/s/report.json").exists()
    );
    folder.run(&["eval", "out/s/partial", "--grid", "2"]).succeeded();

    folder.write("d.csv", "0 0 2\n");
    folder.run(&["train", "s.ron", "--resume"]).failed(2, "has changed");
    folder.write(CHECKPOINT, "{");
    folder.run(&["train", "s.ron", "--resume"]).failed(2, "damaged");
}

#[test]
fn a_file_that_no_run_wrote_is_never_replaced() {
    for name in ["u.png", "report.json"] {
        let folder = Folder::new();
        folder.write("s.ron", LAPLACE);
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
    folder.train(&crate::support::example("ib1_square"), &["network=(depth: 1, width: 8)"]);
    let earlier =
        ["report.json", "model.safetensors"].map(|name| folder.read(&format!("out/s/{name}")));
    let arguments = ["train", "s.ron", "--set=network=(depth: 1, width: 9)"];
    let mut limited = std::process::Command::new("bash");
    limited.current_dir(folder.path("")).env("MESA_SHADER_CACHE_DISABLE", "true");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 24; exec \"$@\"", "-", env!("CARGO_BIN_EXE_gpupinn")])
        .args(arguments);
    crate::support::Ran::of(&mut limited).failed(1, "cannot write out");
    assert!(
        earlier
            == ["report.json", "model.safetensors"]
                .map(|name| folder.read(&format!("out/s/{name}")))
    );
    let resumed = folder.run(&[&arguments[..], &["--resume"]].concat()).succeeded();
    assert!(!resumed.stderr.contains("afresh"), "{}", resumed.stderr);
}
