//! The outline of a plane shape: those stretches of its primitives' outlines that have the shape
//! on exactly one side.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};

use super::outline::facing;
use super::{Bounds, Chart, Ellipse, Overlap, Polygon, Segment, Shape, Spot};
use crate::gauss::Nodes;
use crate::line;
use crate::site::Site;

/// Paths are scanned for changes in steps of this share of the shape's size, or finer.
const SCAN_STEP: f64 = 1.0 / 4096.0;
/// A long outline, such as a comb's, gets longer steps.
const MOST_SCANS: f64 = 131_072.0;
const LEAST_SCANS: f64 = 8.0;

/// A part of a primitive's outline, with a parameter from 0 to 1.
#[derive(Clone, Debug)]
enum Path {
    Edge(DVec2, DVec2),
    Ellipse(Ellipse),
    Curve(Polygon),
}

impl Path {
    fn all_of(primitive: &Shape) -> Vec<Path> {
        match primitive {
            Shape::Ellipse(ellipse) => vec![Path::Ellipse(*ellipse)],
            Shape::Polygon(curve) if curve.is_curve() && curve.length() > 0.0 => {
                vec![Path::Curve(curve.clone())]
            }
            Shape::Polygon(polygon) => polygon.edges().map(|(a, b)| Path::Edge(a, b)).collect(),
            _ => Vec::new(),
        }
    }

    /// The greatest distance that the point moves per unit of the parameter.
    fn speed(&self) -> f64 {
        match self {
            Path::Edge(a, b) => a.distance(*b),
            Path::Ellipse(ellipse) => TAU * ellipse.radii.max_element(),
            Path::Curve(curve) => curve.length(),
        }
    }
}

/// A path between two values of its parameter.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    path: Path,
    from: f64,
    to: f64,
    /// 1 if the path's own normal points out of the shape, else -1.
    side: f64,
}

impl Stretch {
    fn whole(path: Path) -> Self {
        Self { path, from: 0.0, to: 1.0, side: 1.0 }
    }

    /// The whole outline of a plane primitive.
    pub fn charts(primitive: &Shape) -> Vec<Chart<'static>> {
        let chart = |path: Path| {
            let pieces = match path {
                Path::Edge(..) => 1,
                Path::Ellipse(_) => 8,
                Path::Curve(_) => 64,
            };
            let (measure, whole) = (path.speed(), Stretch::whole(path));
            Chart { dims: 1, measure, pieces, at: Box::new(move |shares| whole.at(shares.x)) }
        };
        Path::all_of(primitive).into_iter().map(chart).collect()
    }

    pub fn all_of(shape: &Shape) -> Vec<Stretch> {
        let (bounds, primitives) = (shape.rough_bounds(), shape.primitives());
        let near = |primitive: &Shape| primitive.rough_bounds().meets(bounds, bounds.rounding());
        let wholes: Vec<Vec<Stretch>> = (primitives.iter())
            .map(|primitive| if near(primitive) { Path::all_of(primitive) } else { Vec::new() })
            .map(|paths| paths.into_iter().map(Stretch::whole).collect())
            .collect();
        let scan = Scan::new(bounds, wholes.iter().flatten());
        let mut stretches = Vec::new();
        for (ix, wholes) in wholes.iter().enumerate() {
            let near = primitives[ix].rough_bounds().widened(bounds.rounding());
            let local = [shape.restricted(near)];
            let mut earlier = primitives[..ix].to_vec();
            earlier.retain(|earlier| earlier.overlap(near) == Overlap::Partly);
            let mut others = [&primitives[..ix], &primitives[ix + 1..]].concat();
            others.retain(|other| other.overlap(near) == Overlap::Partly);
            let (rounding, fine) = (bounds.rounding(), bounds.resolution());
            // Outlines of two primitives a rounding apart are one. A primitive's own notch may be thinner.
            let side = |site: Site| {
                let is_shared = others.iter().any(|other| other.borders(site.point, rounding));
                facing(&local[0], &earlier, site, if is_shared { rounding / 4.0 } else { fine })
            };
            let scan = Scan { cutters: if others.is_empty() { &[] } else { &local }, ..scan };
            let pieces = wholes.iter().flat_map(|whole| whole.split(scan, &side));
            stretches
                .extend(pieces.filter_map(|(side, piece)| Some(Stretch { side: side?, ..piece })));
        }
        stretches
    }

    /// Moves its start, 0, or its end, 1, along the path to a point that is near.
    pub fn move_end(&mut self, end: usize, to: DVec3) {
        let (share, site) = (end as f64, self.at(end as f64));
        let onward = (self.at(share + 1e-4 * (0.5 - share)).point - site.point) * (0.5 - share);
        let tangent = site.normal.truncate().perp().extend(0.0);
        let step =
            (to - site.point).dot(tangent) * tangent.dot(onward).signum() / self.speed(share);
        let moved = (self.from + (share + step) * (self.to - self.from)).clamp(0.0, 1.0);
        *[&mut self.from, &mut self.to][end] = moved;
    }

    /// The site at this share, with more of them towards the ends, where a fit is least held.
    pub fn crowded(&self, share: f64) -> Site {
        let crowded = 0.25 * share + 0.375 * (1.0 - (PI * share).cos());
        self.at(if self.is_closed() { share } else { crowded })
    }

    pub fn ends(&self, rounding: f64) -> Vec<End> {
        if self.is_closed() {
            return Vec::new();
        }
        let step = (32.0 * rounding / self.reach()).min(0.25);
        let end = |(share, near): (f64, f64)| {
            let (site, beside) = (self.at(share), self.at(near));
            let tangent = site.normal.truncate().perp();
            let direction = tangent * tangent.dot((beside.point - site.point).truncate()).signum();
            // Cutting by labels leaves an end a rounding error short of its vertex.
            let vertex = match self.path {
                Path::Edge(a, b) => [a, b]
                    .map(|vertex| vertex.extend(0.0))
                    .into_iter()
                    .find(|vertex| vertex.distance(site.point) < 16.0 * rounding),
                _ => None,
            };
            End { point: vertex.unwrap_or(site.point), direction, beside }
        };
        [(0.0, step), (1.0, 1.0 - step)].map(end).to_vec()
    }

    fn at(&self, share: f64) -> Site {
        let at = self.from + share * (self.to - self.from);
        let site = match &self.path {
            Path::Edge(a, b) => Site::plane(*a + at * (*b - *a), -(*b - *a).perp().normalize()),
            Path::Ellipse(ellipse) => ellipse.at(at),
            Path::Curve(curve) => curve.at(at),
        };
        Site { normal: self.side * site.normal, ..site }
    }

    fn part(&self, from: f64, to: f64) -> Stretch {
        let at = |share: f64| self.from + share * (self.to - self.from);
        Stretch { from: at(from), to: at(to), ..self.clone() }
    }

    /// An upper bound on the length.
    pub fn reach(&self) -> f64 {
        self.path.speed() * (self.to - self.from)
    }

    pub fn is_closed(&self) -> bool {
        !self.is_straight() && self.to - self.from == 1.0
    }

    /// Sites that draw the stretch, both ends included.
    pub fn trace(&self) -> Vec<Site> {
        let pieces = if self.is_straight() { 1 } else { 1024 };
        (0..=pieces).map(|ix| self.at(f64::from(ix) / f64::from(pieces))).collect()
    }

    /// Cuts the stretch wherever `label` changes, and drops pieces as short as a rounding error.
    fn split<L: PartialEq>(&self, scan: Scan, label: &impl Fn(Site) -> L) -> Vec<(L, Stretch)> {
        let mut pieces = self.broken(scan, label);
        pieces.retain(|(_, piece)| piece.reach() > 8.0 * scan.bounds.rounding());
        pieces
    }

    /// The same, but that the pieces beside those that are dropped close the gaps.
    pub fn share_out<L: PartialEq>(
        &self,
        scan: Scan,
        label: &impl Fn(Site) -> L,
    ) -> Vec<(L, Stretch)> {
        let mut pieces = self.split(scan, label);
        let joins =
            pieces.array_windows().map(|[first, second]| first.1.to.midpoint(second.1.from));
        let ends: Vec<f64> = [self.from].into_iter().chain(joins).chain([self.to]).collect();
        for ((_, piece), &[from, to]) in pieces.iter_mut().zip(ends.array_windows()) {
            (piece.from, piece.to) = (from, to);
        }
        pieces
    }

    /// The pieces between the changes of `label`, however short.
    pub fn broken<L: PartialEq>(
        &self,
        scan: Scan,
        label: &impl Fn(Site) -> L,
    ) -> Vec<(L, Stretch)> {
        let runs = line::labels(self.scans(scan), |share| label(self.at(share)));
        let changes = runs.iter().skip(1).map(|run| run.0);
        let ends: Vec<f64> = [0.0].into_iter().chain(changes).chain([1.0]).collect();
        let piece = |((_, label), &[from, to]): (_, &[f64; 2])| (label, self.part(from, to));
        runs.into_iter().zip(ends.array_windows()).map(piece).collect()
    }

    /// Its pieces along which neither coordinate turns back.
    pub fn monotone(&self, scan: Scan) -> Vec<Stretch> {
        if self.is_straight() {
            return vec![self.clone()];
        }
        let quadrant = |site: Site| site.normal.cmpgt(DVec3::splat(1e-12));
        self.broken(scan, &quadrant).into_iter().map(|(_, piece)| piece).collect()
    }

    pub fn is_straight(&self) -> bool {
        matches!(self.path, Path::Edge(..))
    }

    pub fn corners(&self) -> [Site; 2] {
        [0.0, 1.0].map(|share| self.at(share))
    }

    /// The parts of a monotone stretch below and above a line across an axis. One that runs along
    /// the line, to within `slack`, goes with what lies behind it.
    pub fn halves(&self, axis: usize, at: f64, slack: f64) -> [Option<Stretch>; 2] {
        let [start, end] = self.corners().map(|site| site.point[axis] - at);
        let across = self.at(0.5).normal[axis];
        let mut halves = [None, None];
        if start.abs().max(end.abs()) <= slack && across.abs() > 0.5 {
            halves[usize::from(across < 0.0)] = Some(self.clone());
        } else if start * end >= 0.0 {
            halves[usize::from(start + end > 0.0)] = Some(self.clone());
        } else {
            let crossing = line::labels([0.0, 1.0], |share| self.at(share).point[axis] > at);
            let crossing = crossing.last().map_or(0.0, |run| run.0);
            halves[usize::from(start > 0.0)] = Some(self.part(0.0, crossing));
            halves[usize::from(end > 0.0)] = Some(self.part(crossing, 1.0));
        }
        halves.map(|half| half.filter(|half| half.reach() > 1e-6 * slack))
    }

    /// Quadrature on a monotone stretch, where a line across `extent`, or half a turn, needs
    /// `count` nodes.
    pub fn nodes(&self, extent: DVec3, count: Nodes) -> impl Iterator<Item = (Site, f64)> {
        let [start, end] = self.corners();
        let length = ((end.point - start.point) / extent).truncate().length();
        let turn = start.normal.angle_between(end.normal) / PI;
        let nodes = count.for_share(length.max(turn * turn)).between([0.0, 1.0]);
        nodes.map(|(at, weight)| (self.at(at), weight * self.speed(at)))
    }

    /// The distance that the point moves per unit of the share.
    fn speed(&self, share: f64) -> f64 {
        let Path::Ellipse(Ellipse { radii, .. }) = self.path else { return self.reach() };
        let unit = DVec2::from_angle(TAU * (self.from + share * (self.to - self.from)));
        TAU * (self.to - self.from) * (unit.perp() * radii).length()
    }

    /// Rising shares at which to look: dense near `bounds`, sparse far from it.
    fn scans(&self, Scan { bounds, step, spots, cutters }: Scan) -> Vec<f64> {
        let mut shares = Vec::new();
        let mut open = vec![(0.5, 1.0)];
        while let Some((middle, width)) = open.pop() {
            let (reach, point) = (self.reach() * width, self.at(middle).point);
            let is_coarse = |bounds: Bounds, step: f64| {
                reach > step && width > f64::EPSILON && bounds.reaches(point, reach)
            };
            if width * LEAST_SCANS > 1.0
                || is_coarse(bounds, step)
                || spots.iter().any(|spot| is_coarse(spot.bounds, spot.cell / 2.0))
            {
                open.extend([
                    (middle + width / 4.0, width / 2.0),
                    (middle - width / 4.0, width / 2.0),
                ]);
            } else {
                shares.push(middle);
            }
        }
        if !cutters.is_empty() {
            shares.extend(self.between_crossings(&shares, cutters));
            shares.sort_by(f64::total_cmp);
        }
        shares
    }

    /// A share in each gap that the `cutters` leave between two scans, as a thin slit does.
    fn between_crossings(&self, scans: &[f64], cutters: &[Shape]) -> Vec<f64> {
        let ends = [0.0].iter().chain(scans).chain(&[1.0]);
        let ends: Vec<(f64, DVec3)> = ends.map(|&share| (share, self.at(share).point)).collect();
        let (mut shares, mut cuts) = (Vec::new(), Vec::new());
        for &[(start, from), (end, to)] in ends.array_windows() {
            cuts.clear();
            cuts.extend([0.0, 1.0].into_iter().filter(|&t| start + t * (end - start) == t));
            cutters.iter().for_each(|cutter| cutter.add_crossings(Segment { from, to }, &mut cuts));
            cuts.retain(|t| (0.0..=1.0).contains(t));
            cuts.sort_by(f64::total_cmp);
            let gaps = cuts.array_windows().filter(|[a, b]| b - a > 1e-3);
            shares.extend(gaps.map(|[a, b]| start + a.midpoint(*b) * (end - start)));
        }
        shares
    }
}

/// Where and how finely to look along stretches.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub bounds: Bounds,
    pub step: f64,
    pub spots: &'a [Spot],
    /// Shapes on whose outlines the label may change.
    pub cutters: &'a [Shape],
}

impl Scan<'_> {
    pub fn new<'a>(bounds: Bounds, stretches: impl IntoIterator<Item = &'a Stretch>) -> Self {
        // Of a huge primitive, only what passes the bounds is scanned finely.
        let length: f64 =
            stretches.into_iter().map(|stretch| stretch.reach().min(32.0 * bounds.size())).sum();
        Self {
            bounds,
            step: (SCAN_STEP * bounds.size()).max(length / MOST_SCANS),
            spots: &[],
            cutters: &[],
        }
    }
}

/// Where a stretch of an outline ends.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub point: DVec3,
    /// The unit vector along which the stretch leaves it.
    pub direction: DVec2,
    /// A site of the stretch, just far enough from the end to tell which side it is on.
    pub beside: Site,
}
