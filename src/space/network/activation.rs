//! The activations in f64, written so that the compiler can vectorise a loop over them.

use std::f64::consts::{FRAC_1_PI, PI};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activation {
    Sin,
    Tanh,
}

impl Activation {
    /// Replaces each z by s(z), and gives s'(z) and s''(z).
    #[inline(always)]
    pub(super) fn apply(self, values: &mut [f64], derivatives: &mut [f64], curvatures: &mut [f64]) {
        let each = values.iter_mut().zip(derivatives).zip(curvatures);
        match self {
            Activation::Sin => {
                for ((value, derivative), curvature) in each {
                    (*value, *derivative) = sin_cos(*value);
                    *curvature = -*value;
                }
            }
            Activation::Tanh => {
                for ((value, derivative), curvature) in each {
                    let gap = 2.0 / ((2.0 * *value).exp() + 1.0);
                    (*value, *derivative) = (1.0 - gap, gap * (2.0 - gap));
                    *curvature = -2.0 * *value * *derivative;
                }
            }
        }
    }
}

/// The coefficients of the series for cos and for sin, by power: 1, 1, -1/2!, -1/3!, 1/4!, ...
const SERIES: [f64; 22] = {
    let mut terms = [1.0; 22];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64 * if n % 2 == 0 { -1.0 } else { 1.0 };
        n += 1;
    }
    terms
};

/// Good to 1e-15 below 1e8. The library's `sin_cos` took a third of an iteration's time.
#[inline(always)]
fn sin_cos(z: f64) -> (f64, f64) {
    // Adding this rounds to a whole number, and leaves its parity in the last bit.
    const ROUND: f64 = (3u64 << 51) as f64;
    // Its products with whole numbers are exact. The rest of pi includes what f64 drops.
    const PI_HEAD: f64 = PI as f32 as f64;
    const PI_TAIL: f64 = (PI - PI_HEAD) + 1.2246467991473532e-16;
    let shifted = z * FRAC_1_PI + ROUND;
    let half_turns = shifted - ROUND;
    let rest = (z - half_turns * PI_HEAD) - half_turns * PI_TAIL;
    let (mut sin, mut cos) = (0.0, 0.0);
    for terms in SERIES.chunks_exact(2).rev() {
        cos = cos * (rest * rest) + terms[0];
        sin = sin * (rest * rest) + terms[1];
    }
    let flip = |value: f64| f64::from_bits(value.to_bits() ^ (shifted.to_bits() << 63));
    (flip(rest * sin), flip(cos))
}

#[test]
fn sin_cos_matches_the_library() {
    for z in (-100_000..100_000).map(|ix| f64::from(ix) * 0.0137).chain([1e7, -3.3e7]) {
        let (sin, cos) = sin_cos(z);
        assert!((sin - z.sin()).abs() < 1e-15 && (cos - z.cos()).abs() < 1e-15, "at {z}");
    }
}
