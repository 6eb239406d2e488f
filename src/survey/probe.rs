//! A formula's bounds over one box of a chart, beside what samples of it show.

use glam::DVec3;

use crate::formula::{Extent, Interval, Program, Surroundings};
use crate::geometry::{Atlas, Bounds, Chart, Spot, sobol};
use crate::site::Site;

const SAMPLES: usize = 16;
/// So many samples must show a thing for it to count as seen. Fewer may hit it by luck.
const WITNESSES: usize = 3;
/// Between its samples, a smooth formula strays at most this many times as far as at them.
const SMOOTH: f64 = 4.0;
/// A box is not halved below this many roundings across.
const LEAST_WIDTH: f64 = 8.0;

/// One output of the formula on a box.
pub(super) struct View {
    pub enclosure: Interval,
    /// What the samples make plausible.
    expected: Interval,
    /// The values at the samples that are in the set, if there are any.
    pub seen: Option<Interval>,
    /// A size that several of those reach.
    pub size: f64,
}

impl View {
    /// How far these values pass what the samples make plausible.
    pub fn excess(&self, values: Interval) -> f64 {
        (values.high - self.expected.high).max(self.expected.low - values.low).max(0.0)
    }
}

pub(super) struct Probe {
    pub chart: usize,
    /// The box, in the chart's coordinates.
    cube: Bounds,
    pub measure: f64,
    /// Its samples that are in the set.
    pub spot: Spot,
    pub views: Vec<View>,
}

pub(super) struct Prober<'a> {
    pub program: &'a Program,
    pub around: &'a dyn Surroundings,
    pub atlas: &'a Atlas<'a>,
}

impl Prober<'_> {
    /// `None` if the box misses the set.
    pub fn probe(&self, number: usize, cube: Bounds) -> Option<Probe> {
        let chart = &self.atlas.charts[number];
        let extent = self.extent(chart, cube);
        let bounds = Bounds { min: extent.low.point, max: extent.high.point };
        if !self.atlas.may_meet(bounds) {
            return None;
        }
        let shares: Vec<DVec3> = (0..SAMPLES as u64).map(|ix| cube.at(sobol(ix, 1))).collect();
        let members: Vec<Result<Site, Site>> =
            shares.iter().map(|&at| self.site(chart, at)).collect();
        let values: Vec<Vec<f64>> = (members.iter())
            .map(|&(Ok(site) | Err(site))| self.program.values(site, self.around))
            .collect();
        let slopes: Vec<Vec<f64>> =
            shares[..WITNESSES].iter().map(|&at| self.linear_widths(chart, cube, at)).collect();
        let view = |(output, enclosure): (usize, Interval)| {
            let finite =
                || values.iter().map(|all| all[output]).zip(&members).filter(|it| it.0.is_finite());
            let middle = ranked(finite().map(|it| it.0), finite().count() / 2);
            let spread = ranked(finite().map(|it| (it.0 - middle).abs()), WITNESSES - 1);
            let slope = ranked(slopes.iter().map(|all| all[output]), WITNESSES / 2);
            let reach = SMOOTH * spread.max(slope) + 1e-9 * middle.abs();
            let inside = || finite().filter(|it| it.1.is_ok()).map(|it| it.0);
            View {
                enclosure: finite().map(|it| it.0.into()).fold(enclosure, Interval::union),
                expected: Interval::hull([middle - reach, middle + reach]),
                seen: inside().map(Interval::from).reduce(Interval::union),
                size: ranked(inside().map(f64::abs), WITNESSES - 1),
            }
        };
        let views = self.program.enclose(&extent, self.around).into_iter().enumerate().map(view);
        let measure =
            chart.measure * cube.extent().to_array()[..chart.dims].iter().product::<f64>();
        let usable = members.iter().zip(&values).filter(|it| it.1.iter().all(|it| it.is_finite()));
        let sites = usable.filter_map(|(member, _)| member.ok()).collect();
        let spot = Spot { bounds, sites, cell: measure / SAMPLES as f64 };
        Some(Probe { chart: number, cube, measure, spot, views: views.collect() })
    }

    /// The box halved along each axis that matters to the bounds. A layer so costs a few long
    /// boxes, and not a row of square ones.
    pub fn halves(&self, Probe { chart, cube, views, .. }: &Probe) -> Vec<Bounds> {
        let chart = &self.atlas.charts[*chart];
        let is_wide = |&axis: &usize| {
            let ends = [0.0, 0.5].map(|at| (chart.at)(cube.at(off_center(axis, at))).point);
            2.0 * ends[0].distance(ends[1]) > LEAST_WIDTH * self.atlas.rounding()
        };
        let matters = |&axis: &usize| {
            [0.01, 0.99].into_iter().any(|share| {
                let slice = cube.slice(axis, cube.at(DVec3::splat(share))[axis]);
                let bounds = self.program.enclose(&self.extent(chart, slice), self.around);
                let mut outputs = views.iter().zip(bounds);
                outputs
                    .any(|(view, bounds)| view.excess(bounds) < view.excess(view.enclosure) / 2.0)
            })
        };
        let mut axes: Vec<usize> = (0..chart.dims).filter(matters).collect();
        if axes.is_empty() {
            axes.extend(0..chart.dims);
        }
        axes.retain(is_wide);
        let halve = |cubes: Vec<Bounds>, &axis: &usize| {
            cubes.into_iter().flat_map(|cube| cube.split(axis, cube.center()[axis])).collect()
        };
        axes.iter().fold(if axes.is_empty() { Vec::new() } else { vec![*cube] }, halve)
    }

    /// The site at these coordinates of a chart; as an error if it is not in the set.
    fn site(&self, chart: &Chart, at: DVec3) -> Result<Site, Site> {
        let site = (chart.at)(at);
        self.atlas.member(site).ok_or(site)
    }

    /// The widths that the bounds would have if each operation were linear, as it is at one point.
    /// They show how much of a wide bound is due to terms that cancel.
    fn linear_widths(&self, chart: &Chart, cube: Bounds, at: DVec3) -> Vec<f64> {
        const SHRUNK: f64 = 1e-3;
        let tiny = Bounds { min: at.lerp(cube.min, SHRUNK), max: at.lerp(cube.max, SHRUNK) };
        let bounds = self.program.enclose(&self.extent(chart, tiny), self.around);
        bounds.into_iter().map(|bounds| bounds.width() / SHRUNK).collect()
    }

    /// Bounds on the image of a box, from its corners, its middles and how far those bulge. A step
    /// on the very edge of the box is left out.
    fn extent(&self, chart: &Chart, cube: Bounds) -> Extent {
        const EDGE: f64 = 1e-9;
        let at = |shares: DVec3| (chart.at)(cube.at(EDGE + (1.0 - 2.0 * EDGE) * shares));
        let middle = at(DVec3::splat(0.5));
        let sign = match middle.normal == DVec3::ZERO {
            true => 1.0,
            false => self.atlas.member(middle).map_or(1.0, |site| site.normal.dot(middle.normal)),
        };
        let site = |site: Site| Site { normal: sign * site.normal, ..site };
        let corners = Bounds::unit(chart.dims).corners().map(|shares| site(at(shares)));
        let mut extent = corners
            .iter()
            .fold(Extent::from(site(at(DVec3::new(0.382, 0.755, 0.57)))), |all, &it| all.with(it));
        for axis in (0..chart.dims).filter(|_| chart.pieces > 1) {
            let ends = [0.0, 1.0].map(|end| at(off_center(axis, end)));
            let bulge =
                |of: fn(&Site) -> DVec3| (of(&ends[0]).midpoint(of(&ends[1])) - of(&middle)).abs();
            extent = extent.widened(bulge(|site| site.point), bulge(|site| site.normal));
        }
        extent
    }
}

/// The value that has `rank` larger ones, or 0 if there are too few.
fn ranked(values: impl Iterator<Item = f64>, rank: usize) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values.get(rank).copied().unwrap_or(0.0)
}

/// The centre of the unit cube, moved along one axis to this coordinate.
fn off_center(axis: usize, at: f64) -> DVec3 {
    0.5 + (at - 0.5) * DVec3::AXES[axis]
}
