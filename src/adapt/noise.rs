//! Tells noise in the data from a misfit of the field. Noise differs from one point to its
//! neighbour; a field that is wrong is wrong in the same way at both.

use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::analysis::Scales;
use crate::backend::host::root_mean_square;
use crate::collocation::{Collocation, Role};

/// Enough pairs to know a correlation to 2%.
const MOST_PAIRS: usize = 2048;
const LEAST_PAIRS: usize = 100;
/// Waves at points this many radians apart are hardly alike.
const FAR: f64 = 2.0;

/// Some data points, each with its nearest neighbour, by their numbers among all the data.
pub struct Neighbours {
    pairs: Vec<(usize, usize)>,
    /// The median distance within a pair, in the frame of its side.
    pub spacing: f64,
}

/// The root mean square of the data's residuals, and its two parts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Misfit {
    pub total: f64,
    pub white: f64,
    /// What neighbours share, beyond what chance explains.
    pub shared: f64,
}

impl Neighbours {
    pub fn new(collocation: &Collocation, scales: &Scales) -> Self {
        let stride = collocation.count(Role::Data).div_ceil(MOST_PAIRS).max(1);
        let (mut pairs, mut distances, mut first) = (Vec::new(), Vec::new(), 0);
        for block in collocation.with_role(Role::Data) {
            let place = |row: usize| {
                scales.patches[block.sides[0]].frame.to_local(block.points[row]).to_array()
            };
            let tree = RTree::bulk_load(
                (0..block.points.len()).map(|row| GeomWithData::new(place(row), row)).collect(),
            );
            for row in (0..block.points.len()).step_by(stride) {
                // A repeated row shares its noise too, so it is no neighbour.
                let mut near = tree.nearest_neighbor_iter_with_distance_2(place(row)).take(256);
                let Some((other, square)) = near.find(|&(_, square)| square > 0.0) else {
                    continue;
                };
                pairs.push((first + row, first + other.data));
                distances.push(square.sqrt());
            }
            first += block.points.len();
        }
        distances.sort_by(f64::total_cmp);
        Self {
            pairs,
            spacing: distances.get(distances.len() / 2).copied().unwrap_or(f64::INFINITY),
        }
    }

    /// Whether there are enough pairs, near enough for a wrong field to show.
    pub fn are_decisive(&self, scales: &Scales) -> bool {
        self.pairs.len() >= LEAST_PAIRS && scales.wavenumber() * self.spacing < FAR
    }

    pub fn split(&self, residuals: &[f64]) -> Misfit {
        let total = root_mean_square(residuals);
        let sum = |term: fn(f64, f64) -> f64| {
            self.pairs.iter().map(|&(a, b)| term(residuals[a], residuals[b])).sum::<f64>()
        };
        let correlation = sum(|a, b| a * b) / sum(|a, b| (a * a + b * b) / 2.0);
        // Many pairs are counted from both ends, so chance reaches this at two deviations.
        let chance = 3.0 / (self.pairs.len() as f64).sqrt();
        let share = if correlation > chance { correlation } else { 0.0 };
        Misfit { total, white: total * (1.0 - share).sqrt(), shared: total * share.sqrt() }
    }
}
