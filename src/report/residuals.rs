//! How well a field meets each statement, in the units in which the statement was typed.

use serde::Serialize;

use super::norm::norm;
use super::trained::Trained;
use crate::collocation::{Block, Collocation, Cover};
use crate::problem::Problem;
use crate::space::Solution;

const FRESH_DATA_POINTS: usize = 4096;

#[derive(Clone, Debug, Serialize)]
pub struct Residuals {
    /// At the points that training used.
    pub training: Norms,
    /// At other points. For sampled data these are exact values, without noise.
    pub fresh: Option<Norms>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Norms {
    pub points: usize,
    pub rms: f64,
    /// The L2 norm over the volume, area or length that the points stand for, where that is known.
    pub l2: Option<f64>,
}

pub(super) fn of(problem: &Problem, trained: &Trained, seed: u64) -> Vec<(String, Residuals)> {
    let solution = &trained.fit.field.solution;
    let data = Collocation::fresh_data(problem, FRESH_DATA_POINTS, seed);
    let mut found: Vec<(String, Residuals)> = Vec::new();
    for Block { name, .. } in trained.fit.collocation.blocks.iter().map(|block| &**block) {
        if found.iter().any(|known| known.0 == *name) {
            continue;
        }
        let training =
            norms(solution, name, trained.fit.collocation.blocks.iter().map(|block| &**block));
        let fresh =
            norms(solution, name, trained.fresh.blocks.iter().map(|block| &**block).chain(&data));
        found.extend(training.map(|training| (name.clone(), Residuals { training, fresh })));
    }
    found
}

/// Of all the blocks of this name together.
fn norms<'a>(
    solution: &Solution,
    name: &str,
    blocks: impl Iterator<Item = &'a Block>,
) -> Option<Norms> {
    let (mut points, mut total, mut l2) = (0, 0f64, Some(0f64));
    for block in blocks.filter(|block| block.name == name) {
        let residuals = block.residuals(solution);
        points += if block.part == 0 { block.points.len() } else { 0 };
        total = total.hypot(norm(&residuals));
        l2 = l2.zip(block.cover).map(|(l2, Cover { points, measure })| {
            l2.hypot(norm(&residuals[..points]) * (measure / points as f64).sqrt())
        });
    }
    (points > 0).then(|| Norms { points, rms: total / (points as f64).sqrt(), l2 })
}
