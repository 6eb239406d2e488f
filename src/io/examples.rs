//! The scenarios that are built into the binary.

macro_rules! examples {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../scenarios/", $name, ".ron")))),*]
    };
}

/// Each name with its text, whose first line is a comment that says what it shows.
pub const EXAMPLES: &[(&str, &str)] = examples! {
    "k5_convex" "k5_convex_paper" "k1_convex" "k1_convex_noisy" "k1_nonconvex"
    "k5_n5_convex" "k7_n5_convex"
    "k20_bessel" "k50_bessel" "k100_bessel" "random_waves" "variable_k"
    "flower_robin" "drift_past_ellipse" "keyhole_anisotropic"
    "ib1_square" "ib1_disc" "ib1_river" "ib1_paper"
    "ib2_mixed" "ib2_paper" "ib3_variable" "ib3_paper"
    "ib4_square" "ib4_disc" "ib4_river" "ib4_smeared" "ib4_paper"
    "ib5_small" "ib5_medium" "ib5_large" "ib5_paper"
    "inclusion" "open_segment" "point_source" "l_shape" "four_holes"
    "bratu" "poisson_boltzmann" "duct" "scatterer" "shell_to_ball" "sphere_interface"
    "unknown_k" "unknown_coefficient"
};
