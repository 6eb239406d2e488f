//! The linear solve on many cells: reduce each, factor the shared unknowns, and expand.

use std::sync::Arc;

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::discretisation::Discretisation;
use super::elements::{self, Element, Joined, Links, Values};
use super::newton::{Linear, Step, constant_changes};
use super::rows::{Around, Weights, parameter};
use super::surprise::Surprise;
use crate::adapt::POLICY;
use crate::backend::host::product;
use crate::collocation::Role;
use crate::error::Result;
use crate::lsq::{Cost, Fronts, Link, RowValues, Sparse, normal_draws};
use crate::seed::{self, Purpose};

pub struct Many {
    pub ridge: f64,
    pub doubt: Doubt,
    /// The most that the factor may take.
    pub bytes: f64,
}

/// What to find out beside the solution.
#[derive(Clone, Copy)]
pub enum Doubt {
    None,
    /// For rows whose errors have at least this standard deviation, and at least their own.
    Posterior(f64),
    Amplification,
}

/// The elements of each patch and the links of each joint. Those of an earlier round are kept,
/// unless the rows vary.
struct Reduced {
    elements: Vec<Arc<[Element]>>,
    links: Vec<Arc<Links>>,
    /// Those of the groups that were linearised.
    weights: Vec<Weights>,
}

impl Reduced {
    fn new(
        discretisation: &Discretisation,
        around: Around,
        ridge: f64,
        values: Values,
    ) -> Result<Self> {
        let (interiors, joints, may_keep) =
            (discretisation.interiors(), discretisation.joints(), values.is_empty());
        let (mut rest, mut weights) = (values, Vec::new());
        let mut next = |count: usize| rest.split_off(..count).unwrap_or_default();
        let new = interiors.iter().filter(|it| it.elements.get().is_none());
        let new: Vec<_> = new.map(|&interior| (interior, next(interior.groups.len()))).collect();
        let mut found = elements::reduce(around, ridge, &new)?.into_iter();
        let mut elements = Vec::new();
        for interior in &interiors {
            elements.push(kept_or_new(&interior.elements, may_keep, &mut found, &mut weights));
        }
        let new =
            joints.iter().filter(|it| it.1.links.get().is_none()).map(|&(patches, joint)| Joined {
                joint,
                ends: patches.map(|patch| (interiors[patch], &*elements[patch])),
                values: next(joint.groups.len()),
            });
        let link = || elements::link(around, &new.collect::<Vec<_>>());
        let mut found = around.setting.algebra.on_host("links", link)?.into_iter();
        let links = joints
            .iter()
            .map(|it| kept_or_new(&it.1.links, may_keep, &mut found, &mut weights))
            .collect();
        Ok(Self { elements, links, weights })
    }
}

fn kept_or_new<T: ?Sized, N: Into<Arc<T>>>(
    place: &std::sync::OnceLock<Arc<T>>,
    may_keep: bool,
    found: &mut impl Iterator<Item = (N, Vec<Weights>)>,
    weights: &mut Vec<Weights>,
) -> Arc<T> {
    let mut new = || {
        let (new, own) = found.next().expect("each that was lacking was made");
        weights.extend(own.into_iter().filter(|_| !may_keep));
        new.into()
    };
    if may_keep { place.get_or_init(new).clone() } else { new() }
}

impl Linear for Many {
    fn solve(
        &self,
        discretisation: &Discretisation,
        around: Around,
        values: Values,
    ) -> Result<Option<Step>> {
        let Reduced { elements, links, weights } =
            Reduced::new(discretisation, around, self.ridge, values)?;
        let (joints, mut starts) = (discretisation.joints(), vec![0]);
        elements.iter().for_each(|own| starts.push(starts[starts.len() - 1] + own.len()));
        let blocks: Vec<&Element> = elements.iter().flat_map(|own| own.iter()).collect();
        let each = joints
            .iter()
            .enumerate()
            .flat_map(|(ix, _)| links[ix].iter().map(move |link| (ix, link)));
        let each: Vec<_> = each
            .map(|(ix, link)| {
                let blocks =
                    link.elements.iter().map(|&(end, number)| starts[joints[ix].0[end]] + number);
                (ix, link, blocks.collect::<Vec<_>>())
            })
            .collect();
        let sparse = Sparse {
            diagonals: blocks.iter().map(|it| &it.reduction.shared.weights[..]).collect(),
            links: each
                .iter()
                .map(|(_, link, blocks)| Link { blocks, matrix: link.matrix.as_ref() })
                .collect(),
        };
        let mut fronts =
            Fronts::plan(&sparse, &discretisation.dissection(&starts), &around.setting.algebra);
        let cost: Cost = fronts.cost();
        if cost.bytes > self.bytes {
            return Ok(None);
        }
        fronts.factor(&sparse)?;

        let diagonal = Mat::zeros(fronts.unknowns(), 1 + around.solution.space.constants.len());
        let right =
            RowValues { diagonal, links: each.iter().map(|it| it.1.right.clone()).collect() };
        let (shared, residuals) = sparse.solve(&fronts, right)?;
        let unmet = blocks.iter().map(|block| block.reduction.unmet.as_ref());
        let parts = unmet
            .chain([residuals.diagonal.as_ref()])
            .chain(residuals.links.iter().map(Mat::as_ref));
        let (changes, constants) = constant_changes(parts, around.solution);

        let square = |part: MatRef<f64>| product(part, changes.as_ref()).squared_norm_l2();
        let own = |ix: usize| {
            square(blocks[ix].reduction.unmet.as_ref())
                + square(residuals.diagonal.get(fronts.range(ix), ..))
        };
        let own: Vec<f64> =
            starts.array_windows().map(|&[first, end]| (first..end).map(own).sum()).collect();
        let (mut squares, mut misfit, mut data) = (own.clone(), 0.0, 0);
        for ((joint, ..), residual) in each.iter().zip(&residuals.links) {
            let ([behind, ahead], square) = (joints[*joint].0, square(residual.as_ref()));
            if joints[*joint].1.groups[0].block.role == Role::Data {
                (misfit, data) = (misfit + square, data + residual.nrows());
                continue;
            }
            let share = blame(own[behind], own[ahead]);
            squares[behind] += share * square;
            squares[ahead] += (1.0 - share) * square;
        }
        let loss = squares.iter().sum::<f64>() + misfit;

        let expand = |shared: Mat<f64>, changes: MatRef<f64>| {
            let space = &discretisation.zero.space;
            let of_patch = |(patch, own): (usize, &Arc<[Element]>)| {
                let mut amplitudes = Mat::zeros(space.range(patch).len(), shared.ncols());
                for (Element { outputs, reduction }, ix) in own.iter().zip(starts[patch]..) {
                    let found = product(reduction.particular.as_ref(), changes)
                        + product(
                            reduction.shared.basis.as_ref(),
                            shared.get(fronts.range(ix), ..),
                        );
                    let width = found.nrows() / outputs.len();
                    for (row, found) in found.row_iter().enumerate() {
                        let place = parameter(
                            &space.patches()[patch],
                            outputs.start + row / width,
                            row % width,
                        );
                        amplitudes.row_mut(place).copy_from(found);
                    }
                }
                amplitudes
            };
            let all: Vec<Mat<f64>> = elements.par_iter().enumerate().map(of_patch).collect();
            let mut parameters = Mat::zeros(space.count(), shared.ncols());
            all.iter()
                .enumerate()
                .for_each(|(ix, own)| parameters.get_mut(space.range(ix), ..).copy_from(own));
            parameters
                .get_mut(space.constant_range(), ..)
                .copy_from(changes.subrows(1, changes.nrows() - 1));
            parameters
        };
        let rows = if data > 0 { data } else { fronts.unknowns().max(1) };
        let least = if let Doubt::Posterior(noise) = self.doubt { noise } else { 0.0 };
        let deviation = (loss / rows as f64).sqrt().max(least);
        let rng = &mut seed::stream(around.setting.seed, Purpose::PriorDraws);
        let (mut posterior, mut amplification) = (None, 0.0);
        match self.doubt {
            Doubt::None => {}
            Doubt::Posterior(_) => {
                let mut samples = normal_draws(fronts.unknowns(), POLICY.samples, rng);
                fronts.backward(samples.as_mut())?;
                let moved = constants.draws(rng);
                posterior = Some(deviation * expand(samples + &shared * &moved, moved.as_ref()));
            }
            Doubt::Amplification => {
                let loosest = sparse.loosest(&fronts, normal_draws(fronts.unknowns(), 1, rng))?;
                let loosest = expand(loosest, Mat::zeros(changes.nrows(), 1).as_ref());
                let sizes = discretisation.sizes(loosest.as_ref());
                amplification = discretisation.root_mean_square(&sizes)
                    * (sizes.len() as f64).sqrt()
                    / around.setting.scales.unit;
            }
        }
        let found = expand(product(shared.as_ref(), changes.as_ref()), changes.as_ref());
        let reductions: f64 = discretisation
            .zero
            .space
            .patches()
            .iter()
            .map(|it| 8.0 * (it.parameters() as f64).powi(3))
            .sum();
        Ok(Some(Step {
            solution: Step::solution(discretisation, around.solution, found.col_as_slice(0)),
            constant_deviations: constants.deviations(deviation, around.solution),
            operations: cost.operations + reductions,
            evidence: None,
            surprise: Surprise::default(),
            scatter: None,
            has_failed: false,
            squares,
            loss,
            weights,
            posterior,
            amplification,
        }))
    }
}

/// The share of a jump that counts against the piece behind it. The piece whose own rows have the
/// larger squares is the likelier cause.
pub fn blame(behind: f64, ahead: f64) -> f64 {
    Some(behind / (behind + ahead)).filter(|it| it.is_finite()).unwrap_or(0.5)
}
