//! Scales from values to colours.

use super::canvas::Colour;
use super::ticks::{self, Tick};

/// The most powers of ten that a logarithmic scale spans.
const MOST_DECADES: i32 = 6;
/// The colours that a map takes from its scale. The eye cannot tell neighbours apart.
const LEVELS: usize = 1024;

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

    /// The colour of a value, from a table: a scale's spline costs more than all else in a pixel.
    pub(super) fn lookup(self) -> impl Fn(f64) -> Colour {
        let table =
            Vec::from_iter((0..LEVELS).map(|ix| self.along((ix as f64 + 0.5) / LEVELS as f64)));
        move |value| table[((self.share(value) * LEVELS as f64) as usize).min(LEVELS - 1)]
    }

    fn share(self, value: f64) -> f64 {
        match self {
            Self::Phase => value / 360.0 + 0.5,
            Self::Diverging { low, high } | Self::Sequential { low, high } => {
                (value - low) / (high - low)
            }
            Self::Logarithmic { low, high } => {
                (value.abs().log10() - f64::from(low)) / f64::from(high - low)
            }
        }
    }

    /// The colour at this share of the colour bar.
    pub(super) fn along(self, share: f64) -> Colour {
        let colour = match self {
            Self::Diverging { .. } => colorous::RED_BLUE.eval_continuous(1.0 - share),
            Self::Phase => colorous::SINEBOW.eval_continuous(share),
            _ => colorous::VIRIDIS.eval_continuous(share),
        };
        colour.into_array()
    }

    pub(super) fn ticks(self) -> Vec<Tick> {
        match self {
            Self::Phase => ticks::multiples([-180.0, 180.0], 90.0),
            Self::Diverging { low, high } | Self::Sequential { low, high } => {
                ticks::linear([low, high], 8)
            }
            Self::Logarithmic { low, high } => ticks::logarithmic(low, high),
        }
    }
}

/// The least and the greatest value, kept apart.
fn range(values: Vec<f64>) -> [f64; 2] {
    let [low, high] = ticks::ends(values).unwrap_or_default();
    match low.abs().max(high.abs()) {
        size if !size.is_normal() => [-1.0, 1.0],
        size if high - low < 1e-10 * size => [low - 1e-3 * size, high + 1e-3 * size],
        _ => [low, high],
    }
}
