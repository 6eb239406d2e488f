//! What a scenario states between the points, and parts of a domain that do not touch.

use crate::support::{Folder, assert_estimate, l2, number, problem};

/// A small network, so that a run that cannot succeed ends soon.
const SMALL: &str = "network=(depth: 2, width: 12)";

#[test]
fn a_feature_that_a_network_cannot_follow_is_named_with_its_place() {
    for (name, says) in [
        ("heater_wire", "`equation` has a feature at (0.0"),
        ("small_heater", "`equation` has a feature at (0.40"),
        ("hot_spot", "`equation` has a feature at (0.0"),
        ("flux_patch", "`boundary.0` has a feature at (0.540"),
        ("steep_coefficient", "at (0.49"),
    ] {
        Folder::new().run(&["train", &problem(name), "--set", SMALL]).failed(1, says);
    }
}

#[test]
fn parts_that_do_not_touch_each_get_a_network() {
    for (name, sides) in [("thin_wall", 3), ("iron_ring", 4), ("two_boxes", 2)] {
        let folder = Folder::new();
        folder.run(&["train", &problem(name), "--out", "out/s", "--set", SMALL]).succeeded();
        let report = folder.report("out/s");
        assert!(report["networks"] == sides && l2(&report) < 1e-5, "{report:#}");
        assert_estimate(&report);
        if name == "two_boxes" {
            let found = folder.values_at(&[(1.0, 0.5), (1.01, 0.5)]);
            assert!(found[0][2].abs() < 1e-6 && (found[1][2] - 1.0).abs() < 1e-6, "{found:?}");
        }
    }
}

#[test]
fn each_part_must_be_pinned_down() {
    let ran = Folder::new().run(&["check", &problem("second_disc")]);
    ran.failed(2, "nothing pins u down in the separate part of the domain at (1.7");
}

#[test]
fn clean_data_round_a_small_hole_are_not_called_noisy() {
    let folder = Folder::new();
    let few = "data.0.points=800";
    let ran = folder.run(&[
        "train",
        &problem("source_in_hole_3d"),
        "--out",
        "out/s",
        "--set",
        few,
        "--set",
        "training.max_seconds=4",
    ]);
    let report = folder.report("out/s");
    assert!(report["estimated_noise"].is_null(), "{}{report:#}", ran.stderr);
}

#[test]
fn a_guess_of_zero_is_scanned_from() {
    for unknown in ["Constant(guess: 0, range: (0, 50))", "Constant(guess: 0)"] {
        let (folder, unknowns) = (Folder::new(), format!("unknowns={{\"k\": {unknown}}}"));
        folder
            .run(&["train", &problem("guess_zero"), "--out", "out/s", "--set", &unknowns])
            .succeeded();
        let k = number(&folder.report("out/s"), "/unknowns/k/value");
        assert!((k - 40.0).abs() < 0.01, "{k}");
    }
}
