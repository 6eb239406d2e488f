//! Whole runs on devices that lack features, compute wrongly or fail.

use std::path::Path;
use std::time::Instant;

use super::{Run, solve};
use crate::backend::device::{Fault, Gpu};
use crate::error::{Error, Result};
use crate::placement::{Place, Schedule};
use crate::problem::Problem;
use crate::progress::{Control, Journal, Progress};
use crate::report::{Results, Truth};

/// Gives tanh, or sin, a wrong third derivative.
const WRONG_CURVATURE: [&str; 2] = ["c.y * dot(bent", "0.9 * c.y * dot(bent"];
const SHORT_ADAM: &str = "training.stages=[Adam(steps: 20, rate: 1e-3)]";

fn problem(name: &str, settings: &[&str]) -> Problem {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("scenarios/{name}.ron"));
    Problem::load(&path, &settings.iter().map(|text| text.to_string()).collect::<Vec<_>>()).unwrap()
}

fn faulty(fault: Fault) -> Gpu {
    let gpu = Gpu::open(None).unwrap();
    gpu.inject(fault);
    gpu
}

fn error(results: &Results) -> f64 {
    serde_json::from_slice::<serde_json::Value>(&results.report.to_json()).unwrap()["errors"]["domain"]["l2"].as_f64().unwrap()
}

fn gram_place(gpu: &Gpu) -> Place {
    if gpu.has_long_integers() { Place::Device } else { Place::Host }
}

#[test]
fn the_main_job_needs_no_optional_feature() {
    let problem = problem("k5_convex", &["training.tolerance=2e-5"]);
    let results = solve(&problem, &Gpu::without_optional_features(), 1).unwrap();
    assert!(results.report.stages.iter().any(|stage| stage.kernels == Some(Schedule::Portable)));
    assert!(error(&results) < 1e-4, "{}", error(&results));
}

#[test]
fn a_gpus_own_choices_solve_and_its_sum_of_many_shares_is_tested() {
    let stages = "training.stages=[Adam(steps: 5, rate: 1e-3), Lm(steps: 30)]";
    let problem =
        problem("ib1_square", &[stages, "network=(depth: 2, width: 8)", "training.points=200"]);
    let gpu = Gpu::posing_as_hardware();
    let results = solve(&problem, &gpu, 1).unwrap();
    for (stage, place) in results.report.stages.iter().zip([Place::Device, gram_place(&gpu)]) {
        assert_eq!((stage.kernels, stage.algebra), (Some(Schedule::Portable), place));
    }
    assert!(error(&results) < 1e-4, "{}", error(&results));

    let gpu = Gpu::posing_as_hardware();
    gpu.inject(Fault::Miscompiled("network/reduce", ["slice = 1u", "slice = 2u"]));
    match solve(&problem, &gpu, 1) {
        Ok(results) => assert_eq!(results.report.stages[0].kernels, Some(Schedule::Layered)),
        Err(error) => assert!(error.to_string().contains("failed its self-test"), "{error}"),
    }

    // Only a team's second row has this.
    let gpu = Gpu::posing_as_hardware();
    gpu.inject(Fault::Miscompiled("network/portable", ["seeds[1] * last_h_bar", "last_h_bar"]));
    let plainer = solve(&problem, &gpu, 1).unwrap();
    assert_eq!(plainer.report.stages[0].kernels, Some(Schedule::Portable));
}

#[test]
fn a_schedule_that_is_wrong_or_refused_gives_way_to_another() {
    for stages in [SHORT_ADAM, "training.stages=[Lm(steps: 2)]"] {
        let problem = problem("ib1_square", &[stages, "network=(depth: 2, width: 8)"]);
        let sound = Gpu::open(None).unwrap();
        let first = solve(&problem, &sound, 1).unwrap().report.stages[0].kernels;
        let file = if first.unwrap() == Schedule::Subgroup {
            "network/subgroup"
        } else {
            "network/portable"
        };
        for (fault, said) in [
            (Fault::Miscompiled(file, WRONG_CURVATURE), ""),
            (Fault::Miscompiled(file, ["fn main", "fn mane"]), "entry point"),
            (Fault::Refused(file), "lost"),
        ] {
            let message = match solve(&problem, &faulty(fault), 1) {
                Ok(Results { report, .. }) => {
                    assert!(report.stages[0].kernels.is_some_and(|second| Some(second) != first));
                    report.refused_kernels.concat()
                }
                Err(error) => {
                    assert!(!sound.offers(Schedule::Subgroup), "{fault:?}: {error}");
                    assert!(error.to_string().contains("failed its self-test"), "{error}");
                    error.to_string()
                }
            };
            assert!(message.contains(said), "{fault:?}: {message}");
        }
    }
}

#[test]
fn an_integrated_gpu_leaves_the_gram_matrix_to_the_host() {
    let problem =
        problem("ib1_square", &["training.stages=[Lm(steps: 1)]", "network=(depth: 2, width: 8)"]);
    let gpu = Gpu::posing_as(wgpu::DeviceType::IntegratedGpu);
    assert_eq!(solve(&problem, &gpu, 1).unwrap().report.stages[0].algebra, Place::Host);
}

#[test]
fn a_run_that_is_overdue_at_once_still_gives_a_field() {
    let gpu = Gpu::open(None).unwrap();
    for (name, setting) in
        [("k50_bessel", "k=50"), ("unknown_k", "version=1"), ("ib1_square", SHORT_ADAM)]
    {
        let mut problem = problem(name, &[setting]);
        problem.training.max_seconds = Some(1.0);
        let mut journal = Journal::new(None, &problem, 1);
        journal.pretend_spent(10.0);
        let (truth, control) = (
            Truth::new(&problem).unwrap(),
            Control { journal: Some(journal), ..Control::default() },
        );
        let results =
            Run::new(&problem, &truth, 1, Instant::now()).unwrap().train(&gpu, control).unwrap();
        let Results { report, model, .. } = results;
        assert!(
            report.reason.contains("max_seconds") && report.estimated_error.is_none(),
            "{report}"
        );
        assert!(model.values(&[[0.5, 0.5, 0.0]])[0].is_finite());
    }
}

#[test]
fn a_header_too_long_for_the_metadata_is_stored_as_a_tensor() {
    let problem = problem(
        "open_segment",
        &["training.stages=[Lm(steps: 1)]", "network=(depth: 2, width: 8)"],
    );
    let model = solve(&problem, &Gpu::open(None).unwrap(), 1).unwrap().model;
    let [short, long] = [usize::MAX, 100].map(|longest| model.to_bytes_with(longest).unwrap());
    let metadata = |bytes: &[u8]| safetensors::SafeTensors::read_metadata(bytes).unwrap().0;
    assert!(metadata(&long) < metadata(&short) / 2);
    assert!(crate::Model::from_bytes(&long).unwrap().to_bytes().unwrap() == short);
}

/// With two sides and fixed terms, in space and with complex values, a whole try stays on the device. With
/// terms whose columns change, or with an unknown constant, only J'J does.
#[test]
fn the_device_and_the_host_take_the_same_steps() {
    let gpu = Gpu::open(None).unwrap();
    for name in ["ib4_disc", "sphere_interface", "duct", "bratu", "unknown_k"] {
        let [(host, _), (device, place)] = ["Host", "Device"].map(|place| {
            let training =
                format!("training=(stages: [Lm(steps: 4)], points: 100, algebra: {place})");
            let problem = problem(name, &[&training, "network=(depth: 2, width: 8)"]);
            let report = solve(&problem, &gpu, 1).unwrap().report;
            (report.loss, report.stages[0].algebra)
        });
        assert_eq!(place, gram_place(&gpu));
        assert!((device / host - 1.0).abs() < 1e-4, "{name}: {device} and {host}");
    }
}

#[test]
fn a_wrong_gram_matrix_gives_way_to_the_host() {
    let problem = problem(
        "bratu",
        &[
            "training.stages=[Lm(steps: 2)]",
            "training.algebra=Device",
            "network=(depth: 2, width: 8)",
        ],
    );
    let place = |gpu: &Gpu| solve(&problem, gpu, 1).unwrap().report.stages[0].algebra;
    let sound = Gpu::open(None).unwrap();
    assert_eq!(place(&sound), gram_place(&sound));
    for (file, slip) in [
        ("gram/matrix", ["+= sum", "= sum"]),
        ("gram/columns", ["slice = 1u", "slice = 2u"]),
        ("gram/round", ["i32(round(", "1 + i32(round("]),
    ] {
        assert_eq!(place(&faulty(Fault::Miscompiled(file, slip))), Place::Host, "{file}");
    }
    assert_eq!(place(&Gpu::without_optional_features()), Place::Host);
}

#[test]
fn a_device_with_no_right_kernel_is_refused() {
    for (problem, fault) in [
        (
            problem("ib1_square", &["network=(depth: 2, width: 8)"]),
            Fault::Miscompiled("", WRONG_CURVATURE),
        ),
        (
            problem("ib4_smeared", &["N=20"]),
            Fault::Miscompiled("spread", ["product * product", "product"]),
        ),
    ] {
        let Err(Error::Run(message)) = solve(&problem, &faulty(fault), 1) else {
            panic!("{fault:?} passed")
        };
        assert!(message.contains("failed its self-test"), "{message}");
    }
}

#[test]
fn a_device_that_fails_midway_is_named_and_the_run_resumes_to_the_same_result() {
    let stages = "training.stages=[Adam(steps: 10, rate: 1e-3), Lm(steps: 3), Lbfgs(steps: 5), Adam(steps: 400, rate: 1e-6)]";
    let problem =
        problem("ib1_square", &[stages, "network=(depth: 2, width: 8)", "training.points=100"]);
    let (truth, folder) = (Truth::new(&problem).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("checkpoint.json");
    let train = |gpu: &Gpu, journal: Journal, progress: &dyn Fn(Progress)| -> Result<Results> {
        let control = Control { progress: Some(progress), interrupt: None, journal: Some(journal) };
        Run::new(&problem, &truth, 1, Instant::now())?.train(gpu, control)
    };
    let (journal, sound) =
        (|| Journal::new(Some(path.clone()), &problem, 1), Gpu::open(None).unwrap());
    let expected = error(&solve(&problem, &sound, 1).unwrap());
    for (fault, limit, cause) in [
        (Fault::Loss, 3, "failed"),
        (Fault::OutOfMemory, 3, "too much"),
        (Fault::DroppedSubmit, 3, "dropped a submit"),
        (Fault::DroppedPasses, 5, "dropped a submit"),
        (Fault::DroppedSubmit, 400, "dropped a submit"),
        (Fault::Loss, 400, "failed"),
    ] {
        let gpu = Gpu::open(None).unwrap();
        let strike = |progress: Progress| _ = (progress.limit == limit).then(|| gpu.inject(fault));
        let Err(Error::Run(message)) = train(&gpu, journal(), &strike) else {
            panic!("{fault:?} went unseen")
        };
        assert!(
            [&gpu.adapter().name, cause, "--resume"].iter().all(|part| message.contains(part)),
            "{message}"
        );
        let resumed = train(&sound, journal().resume(&path).unwrap(), &|_| ()).unwrap();
        assert_eq!(error(&resumed), expected, "{fault:?} in the stage of {limit} steps");
        assert!(resumed.report.stages.iter().all(|stage| stage.ran_on == Place::Device));
    }
}

#[test]
fn cells_fall_back_from_a_wrong_kernel_to_pairs_and_then_to_the_host() {
    let problem = problem("drift_past_ellipse", &[]);
    let wrong = |texts| faulty(Fault::Miscompiled("layer/neurons", texts));
    // Without its guard, a compiler may cancel the rounding error of a sum.
    let inexact = Gpu::without_optional_features();
    inexact.inject(Fault::Miscompiled("numbers/exactness", ["opaque(b - part)", "0.0"]));
    for (gpu, place) in [
        (wrong(["return a * b;", "return a * b * 1.000001;"]), Place::Device),
        (wrong(["add(shift, step)", "sub(shift, step)"]), Place::Host),
        (inexact, Place::Host),
    ] {
        let results = solve(&problem, &gpu, 1).unwrap();
        assert!(results.report.stages.iter().all(|stage| stage.ran_on == place));
        assert!(error(&results) < 1e-6, "{}", error(&results));
    }
}

#[test]
fn cells_need_no_f64_on_the_device() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/problems/peak.ron");
    let problem = Problem::load(&path, &[]).unwrap();
    let results = solve(&problem, &Gpu::without_optional_features(), 1).unwrap();
    assert!(results.report.stages.iter().all(|stage| stage.ran_on == Place::Device));
    assert!(error(&results) < 1e-7, "{}", error(&results));
}

/// One of each kind: on one cell by data, with an interface, with a corner, nonlinear, complex and in space.
#[test]
fn cells_reach_the_hosts_digits_with_their_algebra_on_the_device() {
    let gpu = Gpu::posing_as_hardware();
    for name in ["k5_n5_convex", "ib1_disc", "l_shape", "bratu", "duct", "sphere_interface"] {
        let [host, device] = ["Host", "Device"].map(|place| {
            let settings = [&format!("training.algebra={place}"), "training.tolerance=1e-5"];
            solve(&problem(name, &settings), &gpu, 1).unwrap()
        });
        assert!(error(&device) < (2.0 * error(&host)).max(1e-10), "{name}: {}", error(&device));
        for (Results { report, .. }, place) in [(host, Place::Host), (device, Place::Device)] {
            assert!(report.stages.iter().all(|stage| stage.algebra == place), "{name}");
            let dense = ["dense rows", "reductions", "fronts", "substitutions"];
            for phase in report.phases.iter().filter(|it| dense.contains(&it.name)) {
                assert_eq!(phase.place, place, "{name}: {phase:?}");
            }
            let layers = report.phases.iter().find(|it| it.name == "layers").unwrap();
            assert!(layers.busy_seconds.is_some_and(|busy| busy > 0.0), "{layers:?}");
        }
    }
}

#[test]
fn a_whole_try_needs_no_gram_kernel_and_gives_way_if_its_residuals_are_wrong() {
    for activation in ["Sin", "Tanh"] {
        let network = format!("network=(depth: 2, width: 8, activation: {activation})");
        let training = "training=(stages: [Lm(steps: 3)], points: 100, algebra: Device)";
        let problem = problem("ib1_square", &[training, &network]);
        let ran = |slip| solve(&problem, &faulty(Fault::Miscompiled("", slip)), 1).unwrap().report;
        let (whole, partly) = (ran(["+= sum", "= sum"]), ran(["mul(curvature, square)", "square"]));
        assert_eq!(whole.stages[0].algebra == Place::Device, Gpu::open(None).unwrap().has_f64());
        assert!((whole.loss / partly.loss - 1.0).abs() < 1e-4, "{whole} and {partly}");
    }
}

#[test]
fn a_device_evaluates_a_wide_layer_as_the_host_does() {
    let gpu = Gpu::open(None).unwrap();
    let mut model = solve(&problem("k20_bessel", &[]), &gpu, 1).unwrap().model;
    let place = |ix: usize| glam::dvec3(crate::seed::golden(ix), ix as f64 / 12_000.0, 0.0);
    let points = Vec::from_iter((0..12_000).map(place));
    let (values, deviations) = (model.mean(0, &points), model.uncertainties(0, &points));
    model.accelerate(&gpu, None, points.len());
    assert!(model.field.accelerator.is_none() && model.work(4_000_000).is_large());
    model.accelerate(&gpu, Some(Place::Device), points.len());
    let (found, spread) = (model.mean(0, &points), model.uncertainties(0, &points));
    assert!(found != values && spread != deviations, "the device was not used");
    assert!(found.iter().zip(values).all(|(a, b)| (a - b).norm() < 1e-9));
    let largest = deviations.iter().copied().fold(0.0, f64::max);
    assert!(spread.iter().zip(deviations).all(|(a, b)| (a - b).abs() < 1e-2 * largest));
}
