//! How well the other data predict each row of high leverage. Such a row drags the field to itself, so
//! its misfit is small even if it is wrong. It shows by how much of the amplitudes it alone calls for.

use faer::{Mat, MatRef};
use rand::Rng;

use crate::adapt::POLICY;
use crate::collocation::{Block, TableRow};
use crate::lsq::ridge::Choice;
use crate::lsq::{Modes, normal_draws};

/// A row that has less than this share in its own fitted value cannot hide its misfit.
const HIGH_LEVERAGE: f64 = 0.3;
/// What a row cannot take up of its own error counts as at least this, since samples give it roughly.
const LEAST_SLACK: f64 = 0.2;

pub struct Surprise {
    /// The rows of tables that may be wrong, in order.
    pub suspects: Vec<TableRow>,
    /// The factor by which the worst prediction misses beyond chance, or 1. The field is that much
    /// wilder than the prior, as near a source, just where it is least known.
    pub excess: f64,
}

impl Default for Surprise {
    fn default() -> Self {
        Self { suspects: Vec::new(), excess: 1.0 }
    }
}

/// Rows of one block of data, or of each of its twins, with the matrix and a right side for each.
pub struct Observed<'a> {
    pub blocks: Vec<&'a Block>,
    pub matrix: Mat<f64>,
    pub right: Mat<f64>,
}

/// `combinations` take the right sides to those that were fitted.
pub fn find(
    observed: &[Observed],
    (modes, choice): (&Modes, Choice),
    combinations: MatRef<f64>,
    rng: &mut impl Rng,
) -> Surprise {
    let (Choice { ridge, deviation, .. }, mut found) = (choice, Surprise::default());
    // A wrong row widens the prior until it misses by only the root of the determined parameters.
    let least = (choice.determined.sqrt() / 2.0).clamp(POLICY.suspect, POLICY.outlying[0]);
    let amplitudes = modes.solve(ridge) * combinations;
    let draws = normal_draws(amplitudes.nrows(), POLICY.samples, rng);
    let (pulls, chance) = modes.pulls(ridge, draws.clone());
    let (pulls, samples) = (pulls * combinations, modes.samples(ridge, draws));
    for Observed { blocks, matrix, right } in observed {
        let residuals = right * combinations - matrix * &amplitudes;
        let [pulls, chance, samples] = [&pulls, &chance, &samples].map(|it| matrix * it);
        for (copy, block) in blocks.iter().enumerate() {
            for row in 0..block.points.len() {
                let leverage = samples.row(row).squared_norm_l2();
                let misfit =
                    residuals[(row, copy)].abs() / (1.0 - leverage).max(LEAST_SLACK).sqrt();
                let pull = pulls[(row, copy)].abs() / chance.row(row).norm_l2();
                let miss = f64::from(leverage > HIGH_LEVERAGE) * misfit.max(pull) / deviation;
                found.suspects.extend(block.origins.get(row).filter(|_| miss > least));
                found.excess = found.excess.max(miss / POLICY.suspect);
            }
        }
    }
    found.suspects.sort_unstable();
    found
}
