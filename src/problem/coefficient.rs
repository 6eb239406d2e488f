//! `Table` in `define`: a measured coefficient or source, as a smooth function of position.

mod spline;

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use glam::DVec3;
use num_complex::Complex64 as C;
use rayon::prelude::*;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::reader::Reader;
use super::spec::{Definition, Text};
use super::table::{Content, Table};
use crate::error::{Checked, Fault, Span, shown};
use crate::formula::Formula;
use crate::geometry::{Bounds, Region};
use spline::Spline;

/// Nodes of the grid to which scattered values are brought, at most.
const MOST_NODES: f64 = 70_000.0;
/// A point of the domain may be this many typical steps from the nearest scattered row.
const SCATTERED_REACH: f64 = 4.0;

/// The rows' points as [`shares`], each with its row's number.
type Points = RTree<GeomWithData<[f64; 3], usize>>;

pub(super) struct Coefficient {
    pub name: Formula,
    /// Of the real part, and of the imaginary one if there is one.
    pub splines: Vec<Spline>,
    span: Span,
    bounds: Bounds,
    coverage: Coverage,
}

/// Where a table says enough.
enum Coverage {
    /// Up to this far past its bounds along each axis.
    Grid { margin: DVec3 },
    /// Up to this far from a row, in [`shares`].
    Scattered { points: Points, reach: f64 },
}

impl Coefficient {
    pub fn read_all(reader: &mut Reader) -> Checked<Vec<Self>> {
        let mut all = Vec::new();
        for (name, definition) in &reader.spec.define {
            if let Definition::Table(table) = definition {
                let table = reader.table(table, Content::Values(&name.value))?;
                all.push(Self::new(name, &table, reader.dims)?);
            }
        }
        Ok(all)
    }

    fn new(name: &Text, table: &Table, dims: usize) -> Checked<Self> {
        let (bounds, span) = (Bounds::around(table.points.iter().copied()), table.span);
        if bounds.extent().to_array()[..dims].contains(&0.0) {
            let fault = Fault::new(span, "the table's points must spread along every axis");
            return Err(fault.help("for a profile, repeat it at both ends of the other axis"));
        }
        let (Grid { axes, values }, coverage) =
            as_grid(table, bounds).unwrap_or_else(|| fitted_grid(table, bounds));
        let parts = [|z: &C| z.re, |z: &C| z.im].into_iter().take(1 + usize::from(table.complex));
        let splines =
            parts.map(|part| Spline::new(axes.clone(), values.iter().map(part).collect()));
        Ok(Self { name: name.formula(), splines: splines.collect(), span, bounds, coverage })
    }

    /// Refuses a domain that reaches where the table says nothing.
    pub fn check_covers(&self, domain: &Region) -> Checked<()> {
        let rim = domain.outline.sites(512, domain.bounds.size(), || 0.5);
        let mut probes =
            domain.cell_centers(2048.0).into_iter().chain(rim.iter().map(|it| it.point));
        let Some(point) = probes.find(|&point| self.is_far_from(point)) else { return Ok(()) };
        let at = shown(point, domain.bounds.dims());
        let message = format!("this table has no rows near {at}, which is in the domain");
        Err(Fault::new(self.span, message).help("a table must cover the domain; check its units"))
    }

    fn is_far_from(&self, point: DVec3) -> bool {
        match &self.coverage {
            Coverage::Grid { margin } => {
                (point - point.clamp(self.bounds.min, self.bounds.max)).abs().cmpgt(*margin).any()
            }
            Coverage::Scattered { points, reach } => {
                let point = shares(self.bounds, point);
                let nearest = points.nearest_neighbor(point.to_array());
                nearest.is_none_or(|row| point.distance((*row.geom()).into()) > *reach)
            }
        }
    }
}

/// The point in units of the table's extent along each axis, in which distances count.
fn shares(bounds: Bounds, point: DVec3) -> DVec3 {
    (point - bounds.min) / bounds.extent().max(DVec3::splat(f64::MIN_POSITIVE))
}

struct Grid {
    axes: [Vec<f64>; 3],
    /// x changes fastest.
    values: Vec<C>,
}

/// Scattered values, brought to a grid three times as fine as their typical step.
fn fitted_grid(table: &Table, bounds: Bounds) -> (Grid, Coverage) {
    let row = |(ix, &point)| GeomWithData::new(shares(bounds, point).to_array(), ix);
    let points = RTree::bulk_load(table.points.iter().enumerate().map(row).collect());
    let dims = bounds.dims();
    let across = (table.points.len() as f64).powf(1.0 / dims as f64);
    let count = (3.0 * across).min(MOST_NODES.powf(1.0 / dims as f64)) as usize + 2;
    let axes: [Vec<f64>; 3] = std::array::from_fn(|axis| {
        let node = |ix: usize| bounds.at(DVec3::splat(ix as f64 / (count - 1) as f64))[axis];
        (0..if axis < dims { count } else { 1 }).map(node).collect()
    });
    let fit = |ix: usize| {
        let [x, y, z] = &axes;
        let node = DVec3::new(x[ix % count], y[ix / count % count], z[ix / (count * count)]);
        local_fit(&points, &table.values, shares(bounds, node).to_array(), dims)
    };
    let values = (0..count.pow(dims as u32)).into_par_iter().map(fit).collect();
    (Grid { axes, values }, Coverage::Scattered { points, reach: SCATTERED_REACH / across })
}

/// `None` unless the rows fill a grid once, in any order. The domain may pass the grid by its
/// widest step, up to a tenth of its size.
fn as_grid(table: &Table, bounds: Bounds) -> Option<(Grid, Coverage)> {
    let slack = 1e-6 * bounds.extent();
    let axes: [Vec<f64>; 3] = std::array::from_fn(|axis| {
        let mut nodes: Vec<f64> = table.points.iter().map(|point| point[axis]).collect();
        nodes.sort_by(f64::total_cmp);
        nodes.dedup_by(|later, earlier| *later - *earlier <= slack[axis]);
        nodes
    });
    if axes.iter().map(|axis| axis.len() as f64).product::<f64>() != table.points.len() as f64 {
        return None;
    }
    let mut values = vec![None; table.points.len()];
    for (point, &value) in table.points.iter().zip(&table.values) {
        let [x, y, z] =
            [0, 1, 2].map(|axis| axes[axis].partition_point(|&node| node <= point[axis]) - 1);
        values[x + axes[0].len() * (y + axes[1].len() * z)] = Some(value);
    }
    let widest = |axis: &Vec<f64>| axis.windows(2).map(|it| it[1] - it[0]).fold(0.0, f64::max);
    let margin = DVec3::from(axes.each_ref().map(widest)).min(0.1 * bounds.extent());
    Some((
        Grid { axes, values: values.into_iter().collect::<Option<_>>()? },
        Coverage::Grid { margin },
    ))
}

/// Moving least squares: the value at `center` of the cubic that best fits the nearest rows, each
/// weighted by (1 - (r / reach)²)² at its distance r.
fn local_fit(points: &Points, values: &[C], center: [f64; 3], dims: usize) -> C {
    let all = (0..64).map(|ix| [ix % 4, ix / 4 % 4, ix / 16]);
    let powers: Vec<[i32; 3]> =
        all.filter(|[x, y, z]| x + y + z <= 3 && (dims == 3 || *z == 0)).collect();
    let near: Vec<_> = points.nearest_neighbor_iter(center).take(3 * powers.len()).collect();
    let offset = |row: usize| DVec3::from(*near[row].geom()) - DVec3::from(center);
    let reach = 1.05 * offset(near.len() - 1).length() + f64::MIN_POSITIVE;
    let weight = |row: usize| (1.0 - (offset(row) / reach).length_squared()).powi(2);
    let basis = Mat::from_fn(near.len(), powers.len(), |row, ix| {
        weight(row)
            * (0..3).map(|axis| (offset(row)[axis] / reach).powi(powers[ix][axis])).product::<f64>()
    });
    let targets = Mat::from_fn(near.len(), 2, |row, part| {
        weight(row) * [values[near[row].data].re, values[near[row].data].im][part]
    });
    // A slight ridge, rising with the degree, settles what rows on a line leave open.
    let mut normal = basis.transpose() * &basis;
    for (ix, power) in powers.iter().enumerate().skip(1) {
        normal[(ix, ix)] += normal[(0, 0)] * 1e-12 * 100f64.powi(power.iter().sum());
    }
    normal.llt(Side::Lower).map_or(values[near[0].data], |factor| {
        let fit = factor.solve(basis.transpose() * targets);
        C::new(fit[(0, 0)], fit[(0, 1)])
    })
}
