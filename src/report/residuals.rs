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
    let (blocks, known) = (&trained.fit.collocation.blocks, &trained.fit.residuals);
    let training = norms(solution, blocks.iter().map(|block| &**block).collect(), known);
    let fresh = norms(
        solution,
        trained.fresh.blocks.iter().map(|block| &**block).chain(&data).collect(),
        &[],
    );
    let find = |all: &[(String, Norms)], name: &str| {
        all.iter().find(|it| it.0 == name).map(|it| it.1.clone())
    };
    // Cells come in the order of the tree, and fresh points in that of the scenario.
    let mut names: Vec<&String> = fresh.iter().chain(&training).map(|it| &it.0).collect();
    names.sort_by_key(|name| name.starts_with("data"));
    let mut found: Vec<(String, Residuals)> = Vec::new();
    for name in names {
        let both =
            find(&training, name).map(|training| Residuals { training, fresh: find(&fresh, name) });
        found.extend(
            both.filter(|_| found.iter().all(|it| it.0 != *name)).map(|it| (name.clone(), it)),
        );
    }
    found
}

/// Of all the blocks of each name together. Those with residuals at hand have them in `known`.
fn norms(solution: &Solution, blocks: Vec<&Block>, known: &[Vec<f64>]) -> Vec<(String, Norms)> {
    let mut all: Vec<(String, Norms)> = Vec::new();
    for (ix, block) in blocks.into_iter().enumerate() {
        let residuals = known
            .get(ix)
            .filter(|it| !it.is_empty())
            .cloned()
            .unwrap_or_else(|| block.residuals(solution));
        let place = all.iter().position(|it| it.0 == block.name).unwrap_or_else(|| {
            all.push((block.name.clone(), Norms { points: 0, rms: 0.0, l2: Some(0.0) }));
            all.len() - 1
        });
        let Norms { points, rms, l2 } = &mut all[place].1;
        *points += if block.part == 0 { block.points.len() } else { 0 };
        *rms = rms.hypot(norm(&residuals));
        *l2 = l2.zip(block.cover).map(|(l2, Cover { points, measure })| {
            let weighted =
                residuals[..points].iter().zip(&block.shares).map(|(r, share)| r * share.sqrt());
            l2.hypot(norm(&weighted.collect::<Vec<_>>()) * (measure / points as f64).sqrt())
        });
    }
    all.iter_mut().for_each(|(_, norms)| norms.rms /= (norms.points as f64).sqrt());
    all
}
