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
use super::syntax::{self, Scenario};
use super::table::Table;
use crate::error::{Fault, Span, shown};
use crate::formula::{Given, Interval, Part};
use crate::geometry::{Bounds, Region};
use spline::Spline;

/// Nodes of the grid to which scattered values are brought, at most.
const MOST_NODES: f64 = 70_000.0;
/// A point of the domain may be this many typical steps from the nearest row: on a grid, and
/// among scattered points, where gaps are uneven.
const REACH: [f64; 2] = [1.0, 4.0];

type Points = RTree<GeomWithData<[f64; 3], usize>>;

pub(super) struct Measured {
    span: Span,
    /// Of the real part, and of the imaginary one if there is one.
    splines: Vec<Spline>,
    /// For scattered rows, their points.
    scattered: Option<Points>,
    bounds: Bounds,
    /// The typical step between rows along each axis.
    step: DVec3,
}

impl Measured {
    /// Reads the tables, and makes their names known.
    pub fn read_all(reader: &mut Reader, scenario: &Scenario) -> Result<Vec<Self>, Fault> {
        let mut all = Vec::new();
        for &(name, raw) in
            scenario.define.0.iter().filter(|(_, raw)| syntax::starts_with(raw, "Table"))
        {
            let (name, syntax::Table::Table { path, columns }) =
                (reader.string(name)?, reader.parse(raw)?);
            let table = reader.table(path, columns, Some(&name.text))?;
            reader.scope.give(&name, Given::Table(all.len()), table.complex)?;
            all.push(Self::new(&table, reader.dims, reader.span(path))?);
        }
        Ok(all)
    }

    fn new(table: &Table, dims: usize, span: Span) -> Result<Self, Fault> {
        let bounds = Bounds::around(table.points.iter().copied());
        if bounds.extent().to_array()[..dims].contains(&0.0) {
            let fault = Fault::new(span, "the table's points must spread along every axis");
            return Err(fault.help("for a profile, repeat it at both ends of the other axis"));
        }
        let (Grid { axes, values }, scattered, step) = match as_grid(table, bounds) {
            Some(grid) => {
                let widest = |axis: &Vec<f64>| {
                    axis.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max)
                };
                let step = grid.axes.each_ref().map(widest).into();
                (grid, None, step)
            }
            None => {
                let rows = table.points.iter().enumerate();
                let rows = rows
                    .map(|(ix, &point)| GeomWithData::new(shares(bounds, point).to_array(), ix));
                let points = RTree::bulk_load(rows.collect());
                let across = (table.points.len() as f64).powf(1.0 / dims as f64);
                let count = (3.0 * across).min(MOST_NODES.powf(1.0 / dims as f64)) as usize + 2;
                (
                    fitted_grid(&points, &table.values, bounds, count),
                    Some(points),
                    bounds.extent() / across,
                )
            }
        };
        let parts = [|z: &C| z.re, |z: &C| z.im].into_iter().take(1 + usize::from(table.complex));
        let splines =
            parts.map(|part| Spline::new(axes.clone(), values.iter().map(part).collect()));
        Ok(Self { span, splines: splines.collect(), scattered, bounds, step })
    }

    pub fn at(&self, output: usize, part: Part, point: DVec3) -> f64 {
        self.splines[output].at(part, point)
    }

    pub fn over(&self, output: usize, part: Part, corners: [DVec3; 2]) -> Interval {
        self.splines[output].over(part, corners)
    }

    /// Refuses a domain that reaches where the table says nothing.
    pub fn check_covers(&self, domain: &Region) -> Result<(), Fault> {
        let marks = domain.outline.marks(512, domain.bounds.size(), || 0.5);
        let mut probes =
            domain.cell_centers(2048.0).into_iter().chain(marks.iter().map(|mark| mark.point));
        let Bounds { min, max } = self.bounds;
        let is_far = |&point: &DVec3| match &self.scattered {
            None => (point - point.clamp(min, max))
                .abs()
                .cmpgt((REACH[0] * self.step).min(0.1 * (max - min)))
                .any(),
            Some(points) => {
                let unit = shares(self.bounds, point);
                let nearest = points
                    .nearest_neighbor(unit.to_array())
                    .map_or(DVec3::MAX, |row| (*row.geom()).into());
                unit.distance(nearest) > REACH[1] * self.step.x / (max.x - min.x)
            }
        };
        probes.find(is_far).map_or(Ok(()), |point| {
            let at = shown(point, domain.bounds.dims());
            Err(Fault::new(
                self.span,
                format!("this table has no rows near {at}, which is in the domain"),
            )
            .help("a table must cover the domain; check its units"))
        })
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

/// Scattered values, brought to a grid of `count` nodes along each axis.
fn fitted_grid(points: &Points, values: &[C], bounds: Bounds, count: usize) -> Grid {
    let dims = bounds.dims();
    let axes: [Vec<f64>; 3] = std::array::from_fn(|axis| {
        let node = |ix: usize| bounds.at(DVec3::splat(ix as f64 / (count - 1) as f64))[axis];
        (0..if axis < dims { count } else { 1 }).map(node).collect()
    });
    let fit = |ix: usize| {
        let [x, y, z] = &axes;
        let node = DVec3::new(x[ix % count], y[ix / count % count], z[ix / (count * count)]);
        local_fit(points, values, shares(bounds, node).to_array(), dims)
    };
    Grid { values: (0..count.pow(dims as u32)).into_par_iter().map(fit).collect(), axes }
}

/// `None` unless the rows fill a grid once, in any order.
fn as_grid(table: &Table, bounds: Bounds) -> Option<Grid> {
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
    Some(Grid { axes, values: values.into_iter().collect::<Option<_>>()? })
}

/// The value at `center` of the cubic that best fits the nearest rows, the nearer the better.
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
