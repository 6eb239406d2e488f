//! Each optimiser and each place of work, end to end, and how they stop.

use crate::support::{
    Folder, LAPLACE, Ran, assert_device_algebra, assert_solves, csv, example, l2, laplace_with,
    number, numbers, reason,
};

const SMALL: [&str; 2] = ["network.depth=2", "network.width=8"];

/// These settings, on a small network.
fn small<'a>(settings: &[&'a str]) -> Vec<&'a str> {
    [&SMALL, settings].concat()
}

#[test]
fn adam_alone_solves_under_the_usual_schedule_and_the_portable_one() {
    let stages = "training.stages=[Adam(steps: 2000, rate: 3e-2, decay: Cosine(to: 1e-4))]";
    let kernels = |settings: &[&'static str]| {
        let settings = small(&[&[stages, "training.points=100"], settings].concat());
        let report = Folder::new().train_poorly(LAPLACE, &settings);
        assert!(l2(&report) < 1e-2, "{report:#}");
        assert!(reason(&report).contains("steps ran out") && report["stages"][0]["steps"] == 2000);
        report["stages"][0]["kernels"].clone()
    };
    assert!(kernels(&[]).is_string());
    assert_eq!(kernels(&["training.kernels=Portable"]), "Portable");
}

#[test]
fn lbfgs_improves_on_adam() {
    let error = |stages| l2(&Folder::new().train_poorly(LAPLACE, &small(&[stages])));
    let adam = error("training.stages=[Adam(steps: 1000, rate: 1e-2)]");
    let both = error("training.stages=[Adam(steps: 1000, rate: 1e-2), Lbfgs(steps: 1000)]");
    assert!(both < adam / 10.0 && both < 1e-3, "{adam} and {both}");
}

/// What a GPU runs by default. With J'J summed in f32, it stops near 1e-3 on this problem.
#[test]
fn lm_solves_the_main_job_with_its_algebra_on_the_device() {
    let settings = [
        "training.algebra=Device",
        "training.kernels=Portable",
        "data.0.points=200",
        "training.points=300",
        "network.width=12",
        "network.depth=2",
        "training.stages=[Lm(steps: 45)]",
    ];
    let report = Folder::new().train(&example("k5_convex"), &settings);
    assert!(l2(&report) < 2e-4, "{report:#}");
    assert_device_algebra(&report);
}

#[test]
fn lm_solves_with_fewer_rows_than_parameters() {
    let lm = ["training.stages=[Lm(steps: 45)]", "network.depth=4", "network.width=16"];
    let points = ["training.points=300", "data.0.points=300"];
    assert_solves(&example("k5_convex"), &[&lm[..], &points].concat(), 1e-4);
    // Singular terms, and rows that change at every step.
    assert_solves(&example("bratu"), &[&lm[..], &points[..1]].concat(), 1e-4);
}

/// Early rounds see a thousand rows of the data, whose noise alone would leave more than this.
#[test]
fn many_rows_all_count_in_the_end() {
    let noisy = ["data.0.points=12000", "data.0.noise=0.01"];
    assert_solves(&example("k5_convex"), &noisy, 7e-4);
    assert_solves(
        &example("k5_convex"),
        &["training.points=10000", "training.tolerance=3e-5"],
        1e-4,
    );
}

/// The one wrong row is most likely not among those of the early rounds.
#[test]
fn a_row_that_early_rounds_leave_out_still_counts() {
    let row = |ix: i32| {
        let (x, y) = (f64::from(ix % 60) / 30.0 - 1.0, f64::from(ix / 60) / 30.0 - 1.0);
        format!("{x},{y},{}", x.exp() * y.cos() + if ix == 1234 { 5e-4 } else { 0.0 })
    };
    let folder = Folder::new();
    folder.write("u.csv", csv("x,y,u", (0..3600).map(row)));
    let scenario = laplace_with(r#"data: [File(path: "u.csv")]"#);
    folder.train_poorly(&scenario, &["network=(depth: 2, width: 12)", "training.tolerance=1e-9"]);
    // That row alone, too close to be an outlier, leaves a loss of some 1e-11.
    let losses = numbers(&folder.table("out/s/history.csv"), "loss");
    assert!((1e-11..1e-9).contains(&losses[losses.len() - 1]), "{losses:?}");
}

#[test]
fn lm_solves_with_tanh() {
    assert!(l2(&Folder::new().train(LAPLACE, &["network.activation=Tanh"])) < 1e-5);
}

#[test]
fn one_seed_gives_the_same_bits_and_another_does_not() {
    let folder = Folder::with(LAPLACE);
    for stages in [
        "training.stages=[Lm(steps: 20)]",
        "training.stages=[Adam(steps: 700, rate: 1e-2), Lbfgs(steps: 400)]",
    ] {
        let model = |seed| {
            let settings = small(&[stages]).into_iter().flat_map(|setting| ["--set", setting]);
            let mut command = folder.command();
            Ran::of(command.args(["train", "s.ron", "--seed", seed]).args(settings)).succeeded();
            folder.model()
        };
        let first = model("1");
        assert!(model("1") == first && model("2") != first, "{stages}");
    }
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() {
    let folder = Folder::new();
    for name in ["k5_convex", "variable_k"] {
        folder.write("s.ron", example(name));
        let model = |threads| {
            let mut command = folder.command();
            command.args(["train", "s.ron", "--set", "training.tolerance=1e-3"]);
            Ran::of(command.env("RAYON_NUM_THREADS", threads).env("LP_NUM_THREADS", threads))
                .succeeded();
            folder.model()
        };
        assert!(model("1") == model("3"), "{name}");
    }
}

#[test]
fn training_far_past_convergence_keeps_the_best_state() {
    for stage in [
        "Adam(steps: 300, rate: 1e30)",
        "Adam(steps: 300, rate: 1)",
        "Lbfgs(steps: 100000)",
        "Lm(steps: 100000)",
    ] {
        let stages = format!("training.stages=[Lm(steps: 30), {stage}]");
        let report =
            Folder::new().train_poorly(LAPLACE, &small(&[&stages, "training.tolerance=1e-30"]));
        assert!(l2(&report) < 1e-4, "{stage}: {report:#}");
        assert_eq!(reason(&report).contains("finite"), stage.contains("1e30"), "{report:#}");
    }
}

#[test]
fn a_tolerance_trades_digits_for_steps() {
    let run = |tolerance| Folder::new().train(&example("k5_convex"), &[tolerance]);
    let (loose, tight) = (run("training.tolerance=1e-2"), run("training.tolerance=2e-5"));
    assert!(l2(&loose) < 1e-2 && l2(&tight) < 1e-4);
    assert!(number(&loose, "/stages/0/steps") < number(&tight, "/stages/0/steps"));
    assert!(reason(&loose).contains("tolerance"));
}

#[test]
fn time_that_runs_out_is_named_and_a_poor_fit_is_unreliable() {
    for stages in [
        "training.tolerance=1e-6",
        "training.stages=[Adam(steps: 1e8)]",
        "training.stages=[Lbfgs(steps: 1e8)]",
    ] {
        let folder = Folder::new();
        folder
            .try_train(LAPLACE, &small(&[stages, "training.max_seconds=1e-9"]))
            .failed(1, "ran out before the field fitted");
        let report = folder.report("out/s");
        assert!(
            reason(&report).contains("max_seconds") && report["status"] == "unreliable",
            "{report:#}"
        );
    }
}

#[test]
fn an_optimiser_says_whether_it_ran_out_or_stalled() {
    for (stages, says) in [
        ("training.stages=[Adam(steps: 3)]", "steps ran out"),
        ("training.stages=[Lbfgs(steps: 3)]", "steps ran out"),
        ("training.stages=[Lm(steps: 30), Lbfgs(steps: 100000)]", "stopped falling"),
    ] {
        let ran = Folder::new().try_train(LAPLACE, &small(&[stages, "training.tolerance=1e-30"]));
        assert!(ran.stdout.contains(says), "{}", ran.stdout);
    }
}
