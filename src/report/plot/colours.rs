//! Scales from values to colours.

use super::axis::{self, Tick};
use super::canvas::Colour;

/// The most powers of ten that a logarithmic scale spans.
const MOST_DECADES: i32 = 6;

#[derive(Clone, Copy, Debug)]
pub enum Colours {
    /// From blue through white to red.
    Diverging { low: f64, high: f64 },
    /// From dark to light.
    Sequential { low: f64, high: f64 },
    /// Degrees, in a ring of colours.
    Phase,
    /// Sizes from 10^`low` to 10^`high`.
    Logarithmic { low: i32, high: i32 },
}

impl Colours {
    /// White is zero if the field clearly takes both signs, and else the middle of its range.
    pub fn diverging(values: Vec<f64>) -> Self {
        let [low, high] = range(values);
        let size = low.abs().max(high.abs());
        match low < -0.02 * size && high > 0.02 * size {
            true => Self::Diverging { low: -size, high: size },
            false => Self::Diverging { low, high },
        }
    }

    pub fn sequential(values: Vec<f64>) -> Self {
        let [low, high] = range(values);
        Self::Sequential { low, high }
    }

    /// Covers all but the smallest twentieth of the sizes, which lie where an error changes sign.
    pub fn logarithmic(values: Vec<f64>) -> Self {
        let mut sizes: Vec<f64> =
            values.into_iter().map(f64::abs).filter(|&size| size > 0.0).collect();
        if sizes.is_empty() {
            return Self::Logarithmic { low: -16, high: -15 };
        }
        let high = sizes.iter().copied().fold(0.0, f64::max).log10().ceil() as i32;
        let twentieth = sizes.len() / 20;
        let low = sizes.select_nth_unstable_by(twentieth, f64::total_cmp).1.log10().floor() as i32;
        Self::Logarithmic { low: low.clamp(high - MOST_DECADES, high - 1), high }
    }

    pub(super) fn of(self, value: f64) -> Colour {
        self.along(match self {
            Self::Phase => value / 360.0 + 0.5,
            Self::Diverging { low, high } | Self::Sequential { low, high } => {
                (value - low) / (high - low)
            }
            Self::Logarithmic { low, high } => {
                (value.abs().log10() - f64::from(low)) / f64::from(high - low)
            }
        })
    }

    /// The colour at this share of the colour bar.
    pub(super) fn along(self, share: f64) -> Colour {
        let share = share.clamp(0.0, 1.0);
        match self {
            Self::Diverging { .. } => colorous::RED_BLUE.eval_continuous(1.0 - share),
            Self::Phase => colorous::SINEBOW.eval_continuous(share),
            Self::Sequential { .. } | Self::Logarithmic { .. } => {
                colorous::VIRIDIS.eval_continuous(share)
            }
        }
        .into_array()
    }

    pub(super) fn ticks(self) -> Vec<Tick> {
        match self {
            Self::Phase => (0..5)
                .map(|ix| {
                    (f64::from(ix) / 4.0, (90 * ix - 180).to_string().replace('-', "\u{2212}"))
                })
                .collect(),
            Self::Diverging { low, high } | Self::Sequential { low, high } => {
                axis::linear(low, high, 8)
            }
            Self::Logarithmic { low, high } => axis::logarithmic(low, high),
        }
    }
}

/// The least and the greatest value, kept apart.
fn range(values: Vec<f64>) -> [f64; 2] {
    let [low, high] =
        values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| {
            [low.min(value), high.max(value)]
        });
    match low.abs().max(high.abs()) {
        size if !size.is_normal() => [-1.0, 1.0],
        size if high - low < 1e-10 * size => [low - 1e-3 * size, high + 1e-3 * size],
        _ => [low, high],
    }
}
