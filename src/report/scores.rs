//! The error of a field against the exact solution or a reference table.

use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;
use serde::Serialize;

use super::norm::norm;
use crate::error::{Fault, Result};
use crate::geometry::Region;
use crate::problem::{Elliptic, Exact, Problem};
use crate::space::Field;

/// Cells of the midpoint rule on the domain: 200 x 200 on a square.
const CELLS: f64 = 40_000.0;
/// A small region gets finer cells.
const LEAST_CELLS: f64 = 2500.0;
const OUTLINE_POINTS: usize = 800;

/// Errors on one part of the domain. Each is relative to the same norm of the true field unless
/// its name says otherwise, and is NaN where that is zero.
#[derive(Clone, Debug, Serialize)]
pub struct Errors {
    pub l2: f64,
    pub max: f64,
    pub max_absolute: f64,
    pub points: usize,
    #[serde(flatten)]
    pub integrals: Option<Integrals>,
}

/// The figures that need the exact solution as a formula.
#[derive(Clone, Debug, Serialize)]
pub struct Integrals {
    pub h1: f64,
    pub h1_seminorm: f64,
    pub l2_absolute: f64,
    pub gradient_absolute: f64,
    /// `gradient_absolute` + k `l2_absolute`, if the equation has one wavenumber k.
    pub e_g: Option<f64>,
    pub exact_norm: f64,
    pub field_norm: f64,
}

/// The true field on one part of the domain.
struct Known {
    name: String,
    /// Points and values. With `cells`, the first are the cells' centres, and the rest lie on
    /// the outline, where the largest error often is.
    values: Vec<(DVec3, C)>,
    /// The gradient in each cell, and the part's area or volume.
    cells: Option<(Vec<[DVec3; 2]>, f64)>,
}

/// What a field is scored against. It is evaluated before training, so that a fault in `exact`
/// costs no time, and is looked at only after.
pub struct Truth {
    exact: Vec<Known>,
    reference: Vec<Known>,
    pub wavenumber: Option<f64>,
}

impl Truth {
    pub fn new(problem: &Problem) -> Result<Self> {
        let regions = problem
            .regions
            .iter()
            .filter_map(|region| Some((region.name.as_str(), region.within.as_ref()?)));
        let parts: Vec<(&str, &Region)> =
            [("domain", &problem.domain)].into_iter().chain(regions).collect();
        let exact = parts.iter().filter_map(|&(name, region)| {
            Some(Known::exact(problem, problem.scoring.exact.as_ref()?, name, region))
        });
        let exact =
            exact.collect::<Result<Vec<_>, _>>().map_err(|fault| problem.source.error(fault))?;
        let within = |&(name, region): &(&str, &Region)| {
            let rows = problem
                .scoring
                .reference
                .iter()
                .flat_map(|rows| rows.points.iter().copied().zip(rows.values.iter().copied()));
            let values =
                rows.filter(|(point, _)| name == "domain" || region.covers(*point)).collect();
            Known { name: name.into(), values, cells: None }
        };
        let filled = |known: &Known| !known.values.is_empty();
        Ok(Self {
            exact: exact.into_iter().filter(filled).collect(),
            reference: parts.iter().map(within).filter(filled).collect(),
            wavenumber: wavenumber(problem),
        })
    }

    /// The errors against the exact solution and against the reference, the domain's first.
    pub(super) fn errors(&self, field: &Field) -> [Vec<(String, Errors)>; 2] {
        let score = |known: &Known| (known.name.clone(), known.errors(field, self.wavenumber));
        [&self.exact, &self.reference].map(|parts| parts.iter().map(score).collect())
    }
}

impl Known {
    fn exact(problem: &Problem, exact: &Exact, name: &str, region: &Region) -> Result<Self, Fault> {
        let count = (CELLS * region.measure / problem.domain.measure).max(LEAST_CELLS);
        // A sliver gets fewer cells, so that finding them takes no longer than for any region.
        let mut centers = region.cell_centers(count.min(1e7 * region.fill()));
        let doubtful = |point: &DVec3| problem.sides.is_doubtful(*point);
        let aside =
            8.0 * problem.sides.rounding * DVec3::new(0.8, 0.6, (problem.dims - 2) as f64 * 0.7);
        centers.iter_mut().filter(|center| doubtful(center)).for_each(|center| *center += aside);
        let at = |center: &DVec3| {
            let on = |point: DVec3| Ok(((point, exact.at(point)?), exact.gradient_at(point)));
            // sin(r)/r has no value at the one point r = 0, which a centre may hit.
            on(*center).or_else(|_: Fault| on(center + aside))
        };
        let found: Vec<Result<_, Fault>> = centers.par_iter().map(at).collect();
        let (mut values, gradients): (Vec<_>, Vec<_>) =
            found.into_iter().collect::<Result<_, _>>()?;
        let rim = rim(problem, region).into_iter().filter_map(|point| at(&point).ok());
        values.extend(rim.map(|(value, _)| value));
        Ok(Self { name: name.into(), values, cells: Some((gradients, region.measure)) })
    }

    fn errors(&self, field: &Field, wavenumber: Option<f64>) -> Errors {
        let (points, truth): (Vec<DVec3>, Vec<C>) = self.values.iter().copied().unzip();
        let found = field.values(0, &points);
        let differences: Vec<C> =
            found.iter().zip(&truth).map(|(found, truth)| found - truth).collect();
        let count = self.cells.as_ref().map_or(points.len(), |(gradients, _)| gradients.len());
        let largest = |values: &[C]| values.iter().map(|value| value.norm()).fold(0.0, f64::max);
        let [error, exact, own] =
            [&differences, &truth, &found].map(|values| norm(&values[..count]));

        let integrals = self.cells.as_ref().map(|(gradients, area)| {
            // At the tip of a cone the gradient has no value, and one cell does not matter.
            let found = field.gradients(&points[..count]);
            let pairs = found
                .as_flattened()
                .iter()
                .zip(gradients.as_flattened())
                .filter(|(found, exact)| (*found - *exact).is_finite());
            let (errors, sizes): (Vec<_>, Vec<_>) =
                pairs.map(|(found, exact)| ((found - exact).to_array(), exact.to_array())).unzip();
            let (slope_error, slope) = (norm(errors.as_flattened()), norm(sizes.as_flattened()));
            let cell = (area / count as f64).sqrt();
            Integrals {
                h1: error.hypot(slope_error) / exact.hypot(slope),
                h1_seminorm: slope_error / slope,
                l2_absolute: cell * error,
                gradient_absolute: cell * slope_error,
                e_g: wavenumber.map(|k| cell * (slope_error + k * error)),
                exact_norm: cell * exact,
                field_norm: cell * own,
            }
        });
        let max_absolute = largest(&differences);
        Errors {
            l2: error / exact,
            max: max_absolute / largest(&truth),
            max_absolute,
            points: count,
            integrals,
        }
    }
}

/// Points where the largest error often is: on the region's outline, and on smeared curves in it.
fn rim(problem: &Problem, region: &Region) -> Vec<DVec3> {
    let sides = &problem.sides;
    let sites = region.outline.sites(OUTLINE_POINTS, region.bounds.size(), || 0.5);
    // Where an outline is an interface, it is looked at from just inside.
    let outline = sites.iter().map(|&site| {
        if sides.is_doubtful(site.point) { sides.beside(site, -2.0) } else { site.point }
    });
    let markers = problem.sources.smeared.iter().flat_map(|smeared| &smeared.smear.markers);
    let curves = markers.map(|marker| marker.0).filter(|&point| region.shape.contains(point));
    outline.chain(curves).filter(|&point| !sides.is_doubtful(point)).collect()
}

/// k, if the equation is a multiple of lap(u) + k^2 u = f throughout.
fn wavenumber(problem: &Problem) -> Option<f64> {
    let Elliptic { shape, square, .. } = problem.uniform_operator(&problem.domain)?;
    let is_plain = shape.abs_diff_eq(glam::DMat3::IDENTITY, 1e-12) && square.im == 0.0;
    (is_plain && square.re >= 0.0).then(|| square.re.sqrt())
}
