//! The linear solve on one cell: all rows in one dense matrix, and the ridge by their evidence.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::columns::Columns;
use super::discretisation::Discretisation;
use super::elements::Values;
use super::evaluate;
use super::newton::{Linear, Step, constant_changes};
use super::rows::{Around, Rows};
use super::surprise::{self, Observed, Surprise};
use crate::adapt::POLICY;
use crate::collocation::Role;
use crate::error::Result;
use crate::lsq::{Dense, normal_draws};
use crate::seed::{self, Purpose};

pub struct One {
    /// Whether the unknown constants may change.
    pub moves_constants: bool,
    /// Whether more than the evidence is wanted.
    pub is_final: bool,
}

/// The mean over some rows of the variance that their tables state.
fn stated_variance<'a>(groups: impl Iterator<Item = &'a Rows<'a>>) -> f64 {
    let (mut sum, mut count) = (0.0, 0);
    for Rows { block, weights, .. } in groups {
        sum += block.sigmas.iter().zip(&weights.rows).map(|(a, b)| (a * b).powi(2)).sum::<f64>();
        count += block.points.len();
    }
    sum / count.max(1) as f64
}

impl Linear for One {
    fn solve(
        &self,
        discretisation: &Discretisation,
        around: Around,
        values: Values,
    ) -> Result<Option<Step>> {
        let (interiors, groups) = (discretisation.interiors(), discretisation.groups());
        let linearise = |(ix, &(patches, group)): (usize, &([usize; 2], _))| {
            let values = values.get(ix).map_or(&[][..], Vec::as_slice);
            (patches, Rows::new(around, group, patches.map(|it| interiors[it]), values))
        };
        let rows: Vec<([usize; 2], Rows)> = groups.par_iter().enumerate().map(linearise).collect();
        let columns = Columns::new(around.setting, discretisation, &rows);
        let (count, copies) = (columns.count(), columns.copies);
        if count > crate::limits::DENSE_NEURONS {
            return Ok(None);
        }
        let each = if self.moves_constants { rows[0].1.right.ncols() } else { 1 };
        let twins: Vec<Vec<_>> = (0..copies)
            .map(|copy| {
                rows.iter().filter(|it| copies == 1 || it.1.terms[0].output == copy).collect()
            })
            .collect();

        // Data are the observations, and all other rows part of the prior. Without data the conditions are.
        let observed = if around.setting.data.is_empty() { Role::Boundary } else { Role::Data };
        let mut dense = Dense::new(count, copies * each, &around.setting.algebra);
        let mut tables = Vec::new();
        for is_observed in [false, true] {
            for (ix, (patches, rows)) in twins[0]
                .iter()
                .enumerate()
                .filter(|it| (it.1.1.block.role == observed) == is_observed)
            {
                let probes: Vec<_> = rows.probes().collect();
                let mut stack = Mat::zeros(rows.weights.count(), count + copies * each);
                for (term, neurons) in rows.terms.iter().zip(around.setting.layers.rows(&probes)?) {
                    let matrix = rows.matrix(term, neurons);
                    let left = columns.starts[patches[term.end]] + term.output * matrix.ncols();
                    let scales = columns.scales.subrows(left, matrix.ncols()).as_diagonal();
                    stack.subcols_mut(left, matrix.ncols()).copy_from(matrix * scales);
                }
                for (copy, twin) in twins.iter().enumerate() {
                    stack
                        .subcols_mut(count + copy * each, each)
                        .copy_from(twin[ix].1.right.subcols(0, each));
                }
                if self.is_final && rows.block.role == Role::Data {
                    let (matrix, right) = stack.split_at_col(count);
                    let blocks = twins.iter().map(|twin| twin[ix].1.block).collect();
                    tables.push(Observed {
                        blocks,
                        matrix: matrix.cloned(),
                        right: right.cloned(),
                    });
                }
                dense.add(stack)?;
            }
            if !is_observed {
                dense.take_as_prior()?;
            }
        }
        let Some(modes) = dense.modes()? else { return Ok(None) };
        let of_copy = |all: MatRef<f64>, copy: usize| {
            Mat::from_fn(all.nrows(), rows[0].1.right.ncols(), |i, j| {
                if j < each { all[(i, copy * each + j)] } else { 0.0 }
            })
        };
        let unchanged = Mat::from_fn(rows[0].1.right.ncols(), 1, |i, _| f64::from(i == 0));
        let combined = |changes: &Mat<f64>| {
            Mat::from_fn(copies * each, copies * changes.ncols(), |i, j| {
                if i / each == j % copies { changes[(i % each, j / copies)] } else { 0.0 }
            })
        };
        let stated =
            stated_variance(rows.iter().map(|it| &it.1).filter(|it| it.block.role == observed));
        let mut evidence = modes.spectrum(combined(&unchanged).as_ref(), stated).choose();
        let residuals = modes.residuals(evidence.ridge);
        let residuals: Vec<Mat<f64>> =
            (0..copies).map(|copy| of_copy(residuals.as_ref(), copy)).collect();
        let (changes, constants) =
            constant_changes(residuals.iter().map(Mat::as_ref), around.solution);
        if each > 1 {
            evidence = crate::lsq::ridge::Choice {
                ridge: evidence.ridge,
                ..modes.spectrum(combined(&changes).as_ref(), stated).choose()
            };
        }
        let loss: f64 = residuals.iter().map(|it| (it * &changes).squared_norm_l2()).sum();
        let amplitudes = modes.solve(evidence.ridge);

        let expand =
            |found, changes: &_| columns.expand(&discretisation.zero.space, found, changes);
        let samples = self.is_final.then(|| {
            let rng = &mut seed::stream(around.setting.seed, Purpose::PriorDraws);
            let moved = f64::from(each > 1) * constants.draws(rng);
            let mut draws =
                || normal_draws(count, copies * POLICY.samples, rng) * (copies as f64).sqrt();
            let fitted = &amplitudes * combined(&changes);
            let prior =
                columns.prior(discretisation, fitted.as_ref(), &modes.determined(evidence.ridge));
            // The prior's size is itself estimated from the determined parameters, as in Student's t.
            let student = (1.0 - 2.0 / evidence.determined.max(4.0)).sqrt().recip();
            let tail = modes.spectrum(combined(&changes).as_ref(), stated).tail(evidence);
            let widening = student * if tail > 1.0 { tail.min(POLICY.most_tail) } else { 1.0 };
            let held_back =
                widening * modes.held_back(evidence.ridge, prior.as_diagonal() * draws());
            let scatter = modes.scatter(evidence.ridge, draws()) + &amplitudes * combined(&moved);
            let [all, scatter] =
                [held_back + &scatter, scatter].map(|it| evidence.deviation * expand(it, &moved));
            (all, scatter)
        });
        let (posterior, scatter) = samples.unzip();
        let surprise = match tables.is_empty() {
            true => Surprise::default(),
            false => {
                let rng = &mut seed::stream(around.setting.seed, Purpose::RowErrors);
                surprise::find(&tables, (&modes, evidence), combined(&changes).as_ref(), rng)
            }
        };
        let found = expand(&amplitudes * combined(&changes), &changes);
        let deviations = constants.deviations(evidence.deviation, around.solution);
        let solution = Step::solution(discretisation, around.solution, found.col_as_slice(0));
        let (mut squares, own) = (
            vec![0.0; interiors.len()],
            groups.iter().take_while(|it| it.1.block.role != Role::Data).count(),
        );
        let own = if self.is_final { &groups[..own] } else { &[] };
        for ((patches, rows), values) in
            rows.iter().zip(evaluate::values(around.setting, &solution, own)?)
        {
            let factor =
                if rows.block.role == Role::Equation { around.emphasis.equation } else { 1.0 };
            squares[patches[0]] +=
                rows.weights.loss(&rows.block.residuals_at(&values)) / (factor * factor);
        }
        Ok(Some(Step {
            solution,
            squares,
            weights: rows.into_iter().map(|it| it.1.weights).collect(),
            constant_deviations: if each > 1 { deviations } else { Vec::new() },
            evidence: Some(evidence),
            operations: 0.0,
            has_failed: false,
            amplification: 0.0,
            surprise,
            scatter,
            loss,
            posterior,
        }))
    }
}
