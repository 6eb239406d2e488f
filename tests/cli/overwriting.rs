//! No command replaces a file of the user's.

use std::fs;

use crate::released::copy_of;
use crate::support::{Folder, LAPLACE, Ran};

const LEDGER: &str = "out/s/written-by-gpupinn.txt";
const MINE: &str = "x,y\n0.5,0.5\n";

/// Puts a file of the user's at `name`, and expects the command to refuse and to leave it.
#[track_caller]
fn assert_spares(folder: &Folder, name: &str, command: &str) {
    fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    folder.write(name, MINE);
    run(folder, command).failed(2, "would be replaced");
    assert_eq!(folder.read(name), MINE.as_bytes());
}

fn run(folder: &Folder, command: &str) -> Ran {
    Ran::of(folder.command().args(command.split(' ')))
}

#[test]
fn eval_replaces_only_what_it_wrote_unless_forced() {
    let folder = copy_of("k5_convex");
    for name in ["f.csv", "f.npy", "f.vti", "f.png"] {
        assert_spares(&folder, name, &format!("eval out/s --grid 2 --out {name}"));
        folder.eval(&["--grid", "2", "--out", name, "--force"]);
        let first = folder.read(name);
        run(&folder, &format!("eval out/s/model.safetensors --grid 3 --out ./{name}")).succeeded();
        assert!(first != MINE.as_bytes() && folder.read(name) != first, "{name}");
    }
    assert_spares(&folder, "d.csv", "eval out/s --grid 2 --out new/../d.csv");

    // An export that the user has added to is no longer ours.
    let edited = [folder.read("f.csv"), b"# checked\n".to_vec()].concat();
    folder.write("f.csv", &edited);
    run(&folder, "eval out/s --grid 3 --out f.csv").failed(2, "add --force");
    assert_eq!(folder.read("f.csv"), edited);
}

#[test]
fn an_export_can_be_repeated_where_no_record_can_be_kept() {
    let folder = copy_of("k5_convex");
    // Permissions would not stop root.
    fs::create_dir(folder.path(LEDGER)).unwrap();
    for _ in 0..2 {
        folder.eval(&["--grid", "3", "--out", "f.npy"]);
    }
    run(&folder, "eval out/s --grid 4 --out f.npy").failed(2, "add --force");
}

#[test]
fn both_names_of_a_mean_share_their_exports() {
    let folder = copy_of("sweep");
    run(&folder, "eval out/s --grid 2 --out f.csv").succeeded();
    run(&folder, "eval out/s/runs --grid 3 --out f.csv").succeeded();
    assert_eq!(folder.table("f.csv").len(), 9);
}

#[test]
fn eval_never_replaces_its_input() {
    let folder = copy_of("k5_convex");
    folder.write("d.csv", MINE);
    folder.write("m.npy", folder.model());
    fs::hard_link(folder.path("d.csv"), folder.path("hard.csv")).unwrap();
    let mut commands = vec![
        "out/s --points d.csv --out new/../d.csv",
        "out/s --points d.csv --out out/new/deeper/../../../d.csv",
        "out/s --points d.csv --out hard.csv",
        "m.npy --grid 2 --out m.npy",
    ];
    #[cfg(unix)]
    for (target, link) in [("d.csv", "soft.csv"), (".", "here")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    if cfg!(unix) {
        commands.push("out/s --points soft.csv --out d.csv");
        commands.push("out/s --points d.csv --out new/../here/d.csv");
    }
    for command in commands {
        run(&folder, &format!("eval {command} --force")).failed(2, "would replace the input");
    }
    assert!(folder.read("d.csv") == MINE.as_bytes() && folder.read("m.npy") == folder.model());
    assert!(!folder.has("new"));
}

#[test]
fn check_replaces_only_its_own_picture() {
    let folder = Folder::with(LAPLACE);
    assert_spares(&folder, "out/s/check.png", "check s.ron");
    run(&folder, "check s.ron --force").succeeded();
    let first = folder.read("out/s/check.png");
    run(&folder, "check s.ron --seed 1").succeeded();
    assert!(folder.read("out/s/check.png") != first);
}

#[test]
fn train_spares_the_files_in_a_folder_named_partial() {
    for name in ["u.png", "report.json", "checkpoint.json", "lock"] {
        assert_spares(&Folder::with(LAPLACE), &format!("partial/{name}"), "train s.ron --out .");
    }
    assert_spares(&Folder::with(LAPLACE), "u.png", "train s.ron --out new/..");
    // What an unfinished run lists is ours in `partial`, and not beside it.
    let unfinished = copy_of("unfinished");
    unfinished.write("s.ron", LAPLACE);
    assert_spares(&unfinished, "out/s/model.safetensors", "train s.ron");
}

#[test]
fn a_folder_named_runs_does_not_make_files_a_sweeps() {
    for (name, more) in [
        ("runs.csv", ""),
        ("summary.csv", ""),
        ("errors.png", ""),
        ("runs/seed_0/history.csv", ""),
        ("runs/shards.txt", " --shard 1/2"),
        ("sweep.sbatch", " --slurm 2"),
    ] {
        let folder = Folder::with(LAPLACE);
        fs::create_dir(folder.path("runs")).unwrap();
        assert_spares(&folder, name, &format!("sweep s.ron --out .{more}"));
    }
}

#[test]
fn a_script_or_a_winner_is_replaced_until_the_user_edits_it() {
    let folder = Folder::with(LAPLACE);
    for shards in [2, 3] {
        run(&folder, &format!("sweep s.ron --slurm {shards}")).succeeded();
    }
    assert_spares(&folder, "out/s_sweep/sweep.sbatch", "sweep s.ron --slurm 4");

    let search = "search s.ron --depth 1 --width 4 --steps 5 --set training.points=50 --trials";
    run(&folder, &format!("{search} 1")).succeeded();
    assert_spares(&folder, "out/s_search/best.ron", &format!("{search} 2"));
    assert_eq!(folder.table("out/s_search/trials.csv").len(), 2);
}
